"""Marks the findings that maf posted earlier as gone, dismissed or back. It edits them, which notifies nobody."""

import re

from maf_ci.core.events import GateRan
from maf_ci.core.findings import Dismissal, KnownFinding
from maf_ci.core.record import RunRecord
from maf_ci.core.text import utf16_length
from maf_ci.github.client.api import Api
from maf_ci.github.client.comments import MARKER, marker
from maf_ci.github.event.discussion import Discussion, Post
from maf_ci.github.event.findings import PostedFinding, State, finding_marker, findings_in
from maf_ci.github.publish.reviews import remark_keys
from maf_ci.report import escape
from maf_ci.security.anchors import Anchors

_GITHUBS_LIMIT = 65_536


class FindingStates:
    """Each finding's text begins with its markers and, once its state has changed, a line that says how."""

    def __init__(self, api: Api, number: int, discussion: Discussion) -> None:
        self._api = api
        self._number = number
        self._posts = [post for post in discussion.posts if post.key.startswith(("remark ", "review "))]
        self._posted = {one.known.key: one for post in self._posts for one in findings_in(post)}
        self._bodies = {post.id: post.body for post in self._posts}

    def follow(self, record: RunRecord, head: str, tree: str, anchors: Anchors) -> None:
        """Takes the states from what the run's gate made of the pull request at `head`, whose tree is `tree`."""
        if not self._posts:
            return
        gate = next((one for one in record.gates if one.subject == "pull-request" and one.tree == tree), None)
        found = {one.key: one for gate in record.gates if gate.tree == tree for one in gate.findings}
        dismissed = {one.key: one for one in record.started.dismissals if gate and one.id in gate.dismissed}
        for finding in found.values():
            self._mark_open(anchors.as_known(finding), anchors, head)
        for key, posted in self._posted.items():
            if key in dismissed and key not in found:
                self._mark_dismissed(dismissed[key])
            elif key not in found and _has_gone(posted, gate, anchors):
                self._mark(posted.known, "gone", f"✅ **Gone** as of {head}.")
        self._write()

    def dismiss(self, dismissals: list[Dismissal]) -> None:
        for dismissal in dismissals:
            self._mark_dismissed(dismissal)
        self._write()

    def _mark_open(self, now: KnownFinding, anchors: Anchors, head: str) -> None:
        then = self._posted.get(now.key)
        if then and (then.state, then.known.severity) == ("open", now.severity) and anchors.holds(then.known):
            return
        self._mark(now, "open", f"**Open** as of {head}, rated {now.severity}. Its id is `{now.id}`.")

    def _mark_dismissed(self, dismissal: Dismissal) -> None:
        posted = self._posted.get(dismissal.key)
        if posted and posted.state != "dismissed":
            because = f": {escape.prose(dismissal.reason)}" if dismissal.reason else "."
            self._mark(posted.known, "dismissed", f"☑️ **Dismissed** by {escape.text(dismissal.by)}{because}")

    def _mark(self, known: KnownFinding, state: State, words: str) -> None:
        start = f"{marker(f'remark {known.key}')}\n"
        old = re.compile(rf"^{re.escape(start)}(?:{MARKER}finding .*\n)?(?:> .*\n\n)?", re.MULTILINE)
        new = f"{start}{finding_marker(known, state)}\n> {words}\n\n"
        for post in self._posts:
            if known.key in remark_keys(post.body):
                edited = old.sub(lambda _: new, self._bodies[post.id], count=1)
                if utf16_length(edited) <= _GITHUBS_LIMIT:
                    self._bodies[post.id] = edited

    def _write(self) -> None:
        for post in self._posts:
            if self._bodies[post.id] != post.body:
                self._edit(post, self._bodies[post.id])

    def _edit(self, post: Post, body: str) -> None:
        if post.kind == "review":
            self._api.write("PUT", f"/pulls/{self._number}/reviews/{post.id}", {"body": body})
        else:
            self._api.write("PATCH", f"/pulls/comments/{post.id}", {"body": body})


def _has_gone(posted: PostedFinding, gate: GateRan | None, anchors: Anchors) -> bool:
    """Since it was last marked: its line is no longer there, or the stage that found it has looked again in vain."""
    looked_again = gate is not None and posted.known.source in (stage.partition(" ")[0] for stage in gate.stages)
    return posted.state != "gone" and (not anchors.holds(posted.known) or (looked_again and posted.state == "open"))
