"""All that has been written on a pull request or an issue, with who wrote it and who edited it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from maf_ci.core.errors import MafError
from maf_ci.github.client.api import Api, Json, is_bot
from maf_ci.github.client.comments import key_of
from maf_ci.github.client.graphql import History, read_history, rest_login
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.request import ActionRequest

Kind = Literal["comment", "review", "thread"]


@dataclass(frozen=True, kw_only=True)
class Post:
    """A comment in the conversation, the text of a review, or a comment in a review thread."""

    kind: Kind
    id: int
    author: str
    by_bot: bool
    body: str
    published_at: str
    edited_at: str
    """Empty if it was never edited."""
    editor: str
    """Who edited it last. Empty if nobody did, or if GitHub does not say."""
    hidden: bool
    """A maintainer has folded it away, or its thread is resolved."""
    key: str
    """The key in its marker, if maf wrote it and nobody else has edited it. Otherwise empty."""
    fields: Json
    """As the REST API gives it."""

    @property
    def thread(self) -> int:
        """The id of its thread's first comment."""
        return int(self.fields.get("in_reply_to_id") or self.id)

    def stood_at(self, moment: str) -> bool:
        """Whether it read then as it does now. Times are whole seconds, so an edit in that second counts as later."""
        return self.published_at <= moment and self.edited_at < moment


@dataclass(frozen=True)
class Discussion:
    """The posts, oldest first."""

    posts: tuple[Post, ...] = ()
    knows_resolved: bool = True
    """False if GitHub did not say which threads are resolved."""

    def find(self, kind: Kind, id: int) -> Post | None:
        return next((post for post in self.posts if (post.kind, post.id) == (kind, id)), None)

    def threads(self) -> dict[int, list[Post]]:
        """By the id of each one's first comment."""
        threads = defaultdict(list)
        for post in self.posts:
            if post.kind == "thread":
                threads[post.thread].append(post)
        return dict(threads)


def read_discussion(runner: Runner, api: Api, asked: ActionRequest) -> Discussion:
    """Of the pull request or issue that the command is about. What cannot be read is a warning, and is left out."""
    number, is_pull = asked.number, not asked.issue
    if number is None:
        return Discussion()
    paths: dict[Kind, str] = {"comment": f"/issues/{number}/comments"}
    if is_pull:
        paths |= {"review": f"/pulls/{number}/reviews", "thread": f"/pulls/{number}/comments"}
    listed: list[tuple[Kind, Json]] = []
    with runner.warn_on_failure("maf could not read the conversation"):
        for kind, path in paths.items():
            listed += [(kind, item) for item in api.items(path) if item.get("state") != "PENDING"]
    # The history is read second, so that it knows of every edit that the texts show.
    history = _history(runner, api, number) if is_pull and listed else None
    posts = [_as_post(api, kind, item, history or History()) for kind, item in listed]
    return Discussion(tuple(sorted(posts, key=lambda post: (post.published_at, post.id))), history is not None)


def _history(runner: Runner, api: Api, number: int) -> History | None:
    try:
        return read_history(api, number)
    except (MafError, LookupError, TypeError) as error:
        runner.log(f"maf could not read who edited the comments, and goes by their times: {error}")
        return None


def _as_post(api: Api, kind: Kind, item: Json, history: History) -> Post:
    author = item.get("user") or {}
    written_at = item.get("created_at") or item.get("submitted_at") or ""
    known = {"comment": history.comments, "review": history.reviews, "thread": history.in_threads}[kind].get(item["id"])
    if known:
        # A comment that is part of a review is dated from its draft, and is published with the review.
        published_at = max(written_at, known["publishedAt"] or "")
        edited_at, editor = known["lastEditedAt"] or "", rest_login(known["editor"])
    else:
        # More than an edit can move this time, which errs towards distrust.
        updated_at = item.get("updated_at") or written_at
        published_at, edited_at, editor = written_at, updated_at if updated_at != written_at else "", ""
    key = key_of(item)
    untouched = not edited_at or (bool(editor) and api.is_own({"user": {"login": editor}}))
    return Post(
        kind=kind,
        id=item["id"],
        author=author.get("login", ""),
        by_bot=is_bot(author),
        body=item.get("body") or "",
        published_at=published_at,
        edited_at=edited_at,
        editor=editor,
        hidden=bool(known and known["isMinimized"]) or (kind == "thread" and item["id"] in history.resolved),
        key=key if key and api.is_own(item) and untouched else "",
        fields=item,
    )
