"""Answers to the comment that gave a command."""

from maf_ci.github.client.api import Api
from maf_ci.github.client.comments import Comment
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.threads import thread_of


def react(runner: Runner, api: Api, asked: ActionRequest) -> None:
    """Shows at once that maf has seen the comment."""
    if asked.comment:
        kind = "pulls" if asked.in_thread else "issues"
        with runner.warn_on_failure("maf could not react to the comment"):
            api.write("POST", f"/{kind}/comments/{asked.comment['id']}/reactions", {"content": "eyes"})


def reply(api: Api, asked: ActionRequest, markdown: str, *, key: str = "") -> None:
    """Answers where the command was given, apart from the status comment, which may still await an approval.

    A later reply with the same `key` replaces it. By default, each command has a key of its own.
    """
    if asked.comment and asked.number:
        # A key that several commands share belongs in the conversation, where all of them can see it.
        thread = thread_of(asked.comment) if asked.in_thread and not key else None
        Comment(api, asked.number, key or f"reply {asked.comment['id']}", thread=thread).show(markdown)
