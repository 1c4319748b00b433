"""What a pull request remembers of findings: those that maf posted, and those that people dismissed.

Both are kept in markers in maf's comments, which count only while nobody else has edited them.
"""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, TypeVar

from maf_ci.core.findings import Dismissal, KnownFinding
from maf_ci.engine.interface.request import RunRequest
from maf_ci.github.client.api import Api
from maf_ci.github.client.comments import MARKER, key_of, marker
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.access import can_write
from maf_ci.github.event.ci import REVIEW_STATUS
from maf_ci.github.event.discussion import Discussion, Post
from maf_ci.github.event.slash import parse_command

K = TypeVar("K", bound=KnownFinding)
State = Literal["open", "gone", "dismissed"]

_FINDING = re.compile(rf"^{MARKER}finding (open|gone|dismissed) (\S+) -->$", re.MULTILINE)
_DISMISSAL = re.compile(rf"^{MARKER}dismissal (\S+) -->$", re.MULTILINE)
_RECEIPT = re.compile(r"dismissed (comment|thread) (\d+) ([0-9a-f]+)")


@dataclass(frozen=True)
class PostedFinding:
    """A finding, with the review or review comment that shows it."""

    known: KnownFinding
    state: str
    post: Post


@dataclass(frozen=True)
class Ledger:
    """A pull request's findings and dismissals."""

    posted: tuple[PostedFinding, ...] = ()
    dismissals: tuple[Dismissal, ...] = ()

    def added_to(self, request: RunRequest) -> RunRequest:
        known = tuple(one.known for one in self.posted)
        return replace(request, known_findings=known, dismissals=self.dismissals)


def read_ledger(runner: Runner, api: Api, discussion: Discussion) -> Ledger:
    posted = {one.known.key: one for post in discussion.posts for one in findings_in(post)}
    dismissals: list[Dismissal] = []
    is_writer = cache(partial(can_write, api))
    for post in discussion.posts:
        with runner.warn_on_failure("maf could not check a dismissal, so it does not count"):
            dismissals += _dismissals_in(post, discussion, api, is_writer)
    return Ledger(tuple(posted.values()), tuple(dismissals))


def findings_in(post: Post) -> list[PostedFinding]:
    if not post.key.startswith(("remark ", "review ")):
        return []
    found = ((state, _unpacked(KnownFinding, data)) for state, data in _FINDING.findall(post.body))
    return [PostedFinding(known, state, post) for state, known in found if known]


def finding_marker(known: KnownFinding, state: State) -> str:
    return marker(f"finding {state} {_packed(known)}")


def dismissal_marker(dismissal: Dismissal) -> str:
    return marker(f"dismissal {_packed(dismissal)}")


def receipt_key(command_id: int, in_thread: bool, commit: str) -> str:
    """The key of maf's answer to `/maf dismiss`."""
    return f"dismissed {'thread' if in_thread else 'comment'} {command_id} {commit}"


def _dismissals_in(post: Post, discussion: Discussion, api: Api, is_writer: Callable[[str], bool]) -> list[Dismissal]:
    """maf's receipt says which code was accepted. The authority is the person's own comment, while it stands."""
    receipt = _RECEIPT.fullmatch(key_of(post.fields))
    if not receipt:
        return []
    command = discussion.find("thread" if receipt[1] == "thread" else "comment", int(receipt[2]))
    if not command or command.by_bot or command.edited_at or key_of(command.fields):
        return []
    order = parse_command(command.body)
    if not (order and order.verb == "dismiss" and is_writer(command.author)):
        return []
    if not post.key:
        could_hold_a_token = post.by_bot or is_writer(post.author)
        if not (could_hold_a_token and _is_from_another_token(post, receipt[3], api)):
            return []
    listed = filter(None, (_unpacked(Dismissal, data) for data in _DISMISSAL.findall(post.body)))
    return [one for one in listed if one.by == command.author and one.id in order.argument.lower()]


def _is_from_another_token(receipt: Post, commit: str, api: Api) -> bool:
    """One workflow may have an App's token and the next not. An account that sets maf's status is maf's."""
    if receipt.edited_at:
        return False
    statuses = (status for status in api.items(f"/commits/{commit}/statuses") if status["context"] == REVIEW_STATUS)
    return any((status.get("creator") or {}).get("login") == receipt.author for status in statuses)


def _packed(known: KnownFinding) -> str:
    """A file's name or a reason may hold anything, `-->` included."""
    return base64.b64encode(known.model_dump_json().encode()).decode()


def _unpacked(kind: type[K], data: str) -> K | None:
    with suppress(ValueError):
        return kind.model_validate_json(base64.b64decode(data))
    return None
