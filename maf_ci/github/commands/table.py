"""The action's commands. To add one, write `VERB.py` in this folder with a function `answer`, and list it here."""

from collections.abc import Callable

from maf_ci.core.store import Store
from maf_ci.github.client.api import Api
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.request import ActionRequest, Verb
from maf_ci.github.publish.status_comment import StatusComment

Answer = Callable[[ActionRequest, Runner, Api, StatusComment, Store], int]
"""A command's `answer`. It writes the `outcome` output, and returns the exit status. What it raises is reported.

One that starts no run, as `help` does, ends with `return runner.skip(why)`. One that only replies to a comment is
listed with `as_input=False`.
"""

COMMANDS = {
    "fix": Verb("Makes the failing checks pass, and clears blocking findings", argument="[instruction]"),
    "run": Verb("Plans and does any task. Checks that passed must still pass", argument="<task>"),
    "ask": Verb("Answers, and changes nothing. A plain question needs no `ask`", argument="<question>"),
    "review": Verb("Runs the security gate on the change", guards_itself=True),
    "prove": Verb("Signs what the tests show about the change, whoever wrote it", guards_itself=True),
    "approve": Verb("Approves the change that a stopped run shows, and goes on", argument="<id>", as_input=False),
    "dismiss": Verb("Lifts a finding while its code is unchanged", argument="<id> [reason]", as_input=False),
    "help": Verb("Shows this", as_input=False),
    "unasked": Verb(in_comments=False, as_input=False, guards_itself=True),
    "verify": Verb(in_comments=False, guards_itself=True),
    "doctor": Verb(in_comments=False, guards_itself=True),
    "goldens": Verb(in_comments=False, guards_itself=True),
    "evolve": Verb(in_comments=False, guards_itself=True),
}
