"""Joins a command to the question of maf's that it answers, and to the task that the question interrupted."""

from dataclasses import dataclass

from maf_ci.core.text import shorten
from maf_ci.github.event.conversation import Conversation, quoted, words_of
from maf_ci.github.event.discussion import Post
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.slash import parse_command

_MAX_ROUNDS = 3
_CHARS = 4000
_CARRY_ON = "You stopped this task to ask for a decision. Carry on with it, unless the answer sets another."


@dataclass(frozen=True)
class _Round:
    """A command's argument, and the question that its run ended in."""

    argument: str
    question: str


def question_key(asked: ActionRequest, run_id: str) -> str:
    return f"question {asked.comment['id'] if asked.comment else 0} {run_id}"


def with_earlier_task(argument: str, conversation: Conversation) -> str:
    """The argument as it is, unless maf's last run ended in a question."""
    rounds = _open_rounds(conversation)
    said = [*(shorten(one.argument, _CHARS) for one in rounds), argument]
    # A plain fix stays one. Its question, and any comment that answers it, are in the conversation.
    if not (rounds and any(said)):
        return argument
    parts = [next(filter(None, said)), _CARRY_ON]
    for one, answer in zip(rounds, said[1:], strict=True):
        parts += [f"You asked:\n{quoted(one.question)}", f"The answer: {answer or 'see the conversation.'}"]
    return "\n\n".join(parts)


def _open_rounds(conversation: Conversation) -> list[_Round]:
    """The latest commands that each ended in a question, oldest first."""
    rounds: list[_Round] = []
    questions: dict[str, str] = {}
    for post in reversed(conversation.before.posts):
        if post.kind != "comment":
            continue
        if post.key.startswith("question "):
            command_id, question = post.key.split()[1], shorten(words_of(post), _CHARS)
            questions[command_id] = question
            if command_id == "0":
                # No comment started that run.
                rounds.append(_Round("", question))
                break
        argument = _argument_of(post, conversation)
        if argument is None:
            continue
        if str(post.id) not in questions:
            break
        rounds.append(_Round(argument, questions[str(post.id)]))
    oldest_first = rounds[::-1]
    return oldest_first[:1] + oldest_first[1:][-_MAX_ROUNDS:]


def _argument_of(post: Post, conversation: Conversation) -> str | None:
    """None unless the post is a maintainer's command to change something."""
    command = parse_command(post.body)
    if command and command.verb in ("fix", "run") and conversation.may_direct(post):
        return command.argument
    return None
