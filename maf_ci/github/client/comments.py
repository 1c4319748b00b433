"""maf's comments, which it finds again by a hidden marker on their first line."""

import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from maf_ci.core.errors import MafError
from maf_ci.core.events import BaseEvent
from maf_ci.core.record import RunRecord
from maf_ci.github.client.api import Api, ApiError, Json
from maf_ci.github.client.transport import ATTEMPTS

MARKER = "<!-- maf:"
MAX_BODY_CHARS = 64_000
"""GitHub takes 65,536."""

EDIT_SECONDS = 4

_KEY = re.compile(rf"{MARKER}(.+?) -->")


def marker(key: str) -> str:
    return f"{MARKER}{key} -->"


def key_of(item: Json) -> str:
    """The key of the marker that begins a comment, whoever typed it."""
    found = _KEY.match(item.get("body") or "")
    return found[1] if found else ""


def is_marked(api: Api, item: Json, key: str) -> bool:
    return key_of(item) == key and api.is_own(item)


class Comment:
    """The one comment with this key on an issue or pull request: made once, and edited from then on."""

    def __init__(self, api: Api, number: int, key: str, *, thread: int | None = None, is_new: bool = False) -> None:
        """With `thread`, the id of a review thread's first comment, it is a reply there. `is_new` saves a search."""
        self._api = api
        self._kind = "pulls" if thread else "issues"
        self._list = f"/{self._kind}/{number}/comments"
        self._path = f"{self._list}/{thread}/replies" if thread else self._list
        self._key = key
        self._is_new = is_new
        self._known: Json | None = None

    def show(self, markdown: str, *, attempts: int = ATTEMPTS) -> None:
        body = f"{marker(self._key)}\n{markdown}"
        known = self._known if self._is_new else self._known or self._find()
        if known:
            try:
                if known.get("body") != body:
                    # Until the reply comes, what the comment says is unknown.
                    self._known = {**known, "body": ""}
                    path = f"/{self._kind}/comments/{known['id']}"
                    self._api.write("PATCH", path, {"body": body}, attempts=attempts)
                self._known = {**known, "body": body}
                return
            except ApiError as error:
                if error.status != 404:
                    raise
        self._known = self._api.create(self._path, {"body": body}, self._find)

    def delete(self) -> None:
        known, self._known = self._known or self._find(), None
        try:
            if known:
                self._api.delete(f"/{self._kind}/comments/{known['id']}")
        except ApiError as error:
            # An attempt whose reply was lost has done it already.
            if error.status != 404:
                raise

    def _find(self) -> Json | None:
        comments = self._api.visible_items(self._list)
        return next((each for each in comments if is_marked(self._api, each, self._key)), None)


class LiveComment:
    """A subscriber that edits the comment as the run goes, at a pace that GitHub's limits allow."""

    def __init__(self, comment: Comment, render: Callable[[RunRecord], str], earlier: Sequence[BaseEvent]) -> None:
        self._comment, self._render, self._events = comment, render, list(earlier)
        self._changed, self._closed = threading.Event(), threading.Event()
        self._editor = threading.Thread(target=self._edit, daemon=True)
        self._editor.start()

    def __call__(self, event: BaseEvent) -> None:
        self._events.append(event)
        if getattr(event, "type", "") in ("run.started", "checks.ran", "planned", "node.started", "node.finished"):
            self._changed.set()

    def close(self) -> None:
        """Waits for an edit in flight, which would otherwise overwrite the result."""
        self._closed.set()
        self._changed.set()
        self._editor.join()

    def _edit(self) -> None:
        while self._changed.wait() and not self._closed.is_set():
            self._changed.clear()
            record = RunRecord(list(self._events))
            # The ending is shown only once it has been delivered.
            if not record.finished:
                with suppress(MafError):
                    self._comment.show(self._render(record), attempts=1)
            if self._closed.wait(EDIT_SECONDS):
                return
