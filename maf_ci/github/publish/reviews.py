"""Posts one review: inline where GitHub accepts it, and in the body where it does not."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from maf_ci.core.ids import digest
from maf_ci.core.text import utf16_length
from maf_ci.github.client.api import Api, ApiError, Json
from maf_ci.github.client.comments import MARKER, MAX_BODY_CHARS, is_marked, marker

MAX_INLINE = 30
_REMARK_KEY = re.compile(rf"^{MARKER}remark (\w+) -->$", re.MULTILINE)


@dataclass(frozen=True)
class Remark:
    """One point of a review, worded both for a line of the diff and for the review's body."""

    key: str
    """The same for the same remark in any run, so that it is made once."""
    inline: str
    in_body: str
    path: str = ""
    lines: tuple[int, int] | None = None
    """Set only where the pull request's diff shows them."""


def post_review(
    api: Api, number: int, commit: str, heading: str, remarks: Sequence[Remark], made: Collection[str] | None = None
) -> None:
    """`made` holds the keys of the remarks that are there already, if the caller has read them."""
    reviews = f"/pulls/{number}/reviews"
    if made is None:
        made = _already_made(api, number) if remarks else set()
    fresh = list({remark.key: remark for remark in remarks if remark.key not in made}.values())
    if not fresh:
        return
    key = f"review {digest([commit, [remark.key for remark in fresh]])[:16]}"

    def find() -> Json | None:
        return next((review for review in api.items(reviews) if is_marked(api, review, key)), None)

    def review(inline: list[Remark]) -> Json:
        rest = [remark for remark in fresh if remark not in inline]
        return {"event": "COMMENT", "body": _body(f"{marker(key)}\n{heading}", rest)}

    inline = [remark for remark in fresh if remark.lines and utf16_length(remark.inline) < MAX_BODY_CHARS][:MAX_INLINE]
    try:
        api.create(reviews, {**review(inline), "commit_id": commit, "comments": list(map(_comment, inline))}, find)
    except ApiError as error:
        # One anchor that GitHub dislikes rejects them all, and it does not say which.
        if error.status != 422:
            raise
        api.create(reviews, review([]), find)


def remark_keys(body: str) -> list[str]:
    return _REMARK_KEY.findall(body)


def _already_made(api: Api, number: int) -> set[str]:
    posted = (*api.visible_items(f"/pulls/{number}/reviews"), *api.visible_items(f"/pulls/{number}/comments"))
    own = (item["body"] for item in posted if (item.get("body") or "").startswith(MARKER) and api.is_own(item))
    return {key for body in own for key in remark_keys(body)}


def _comment(remark: Remark) -> Json:
    assert remark.lines is not None
    first, last = remark.lines
    span = {"start_line": first, "start_side": "RIGHT"} if first < last else {}
    return {"path": remark.path, "line": last, "side": "RIGHT", **span, "body": _marked(remark, remark.inline)}


def _body(start: str, remarks: Sequence[Remark]) -> str:
    parts, room = [start], MAX_BODY_CHARS - utf16_length(start)
    for remark in remarks:
        text = _marked(remark, remark.in_body)
        size = utf16_length(f"\n\n{text}")
        if size <= room:
            parts.append(text)
            room -= size
    left_out = len(remarks) + 1 - len(parts)
    if left_out:
        parts.append(f"… and {left_out:,} more, which the run's artifact holds.")
    return "\n\n".join(parts)


def _marked(remark: Remark, text: str) -> str:
    return f"{marker(f'remark {remark.key}')}\n{text}"
