"""Short excerpts of a file for a model: a huge line cut down, and the place that a failed edit probably meant."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence

LINE_CHARS = 2000
CUT = re.compile(r"\[… [\d,]+ characters cut\]")
"""What stands for the part of a line that a model was not shown."""

_COMPARED_CHARS = 200
_SHOWN_LINES = 60


def shortened(line: str, width: int = LINE_CHARS, around: int = 0) -> str:
    """At most `width` characters of the line, with the position `around` among them."""
    text = line.removesuffix("\n")
    if len(text) <= width:
        return line
    start = min(max(around - width // 3, 0), len(text) - width)
    return _cut(start) + text[start : start + width] + _cut(len(text) - start - width) + line[len(text) :]


def both_ends(text: str, limit: int) -> str:
    """About `limit` characters of a long text, in whole lines from its start and its end."""
    text = "\n".join(map(shortened, text.split("\n")))
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2].rpartition("\n")[0], text[-limit // 2 :].partition("\n")[2]
    left_out = text.count("\n") - head.count("\n") - tail.count("\n") - 1
    return f"{head}\n[… {left_out:,} lines left out]\n{tail}"


def nearest_match(lines: Sequence[str], wanted: Sequence[str]) -> str:
    """A sentence that quotes the lines most like `wanted`. Empty if none is like them."""
    anchor = max((line.strip() for line in wanted), key=len, default="")
    start = _by_equal_lines(lines, wanted)
    if start is None:
        found = _most_like(lines, anchor)
        if found is None:
            return ""
        start = found - [line.strip() for line in wanted].index(anchor)
    start = max(start, 0)
    shown = (line.removesuffix("\n") for line in lines[start : start + min(len(wanted), _SHOWN_LINES)])
    quoted = "\n".join(shortened(line, around=line.find(anchor[:20])) for line in shown)
    return f"The nearest match is at line {start + 1}:\n{quoted}"


def _cut(count: int) -> str:
    return f"[… {count:,} characters cut]" if count else ""


def _by_equal_lines(lines: Sequence[str], wanted: Sequence[str]) -> int | None:
    """Where the most text agrees, spacing aside. A brace or `else:` alone shows nothing."""
    offsets = {"".join(line.split()): offset for offset, line in enumerate(wanted)}
    votes: Counter[int] = Counter()
    for number, line in enumerate(lines):
        text = "".join(line.split())
        if text and text in offsets:
            votes[number - offsets[text]] += len(text)
    if not votes:
        return None
    [(start, agreeing)] = votes.most_common(1)
    return start if 4 * agreeing >= sum(map(len, offsets)) else None


def _most_like(lines: Sequence[str], anchor: str) -> int | None:
    if not anchor:
        return None
    for number, line in enumerate(lines):
        if anchor in line:
            return number
    beginnings = [line.strip()[:_COMPARED_CHARS] for line in lines]
    alike = difflib.get_close_matches(anchor[:_COMPARED_CHARS], set(beginnings), n=1)
    return beginnings.index(alike[0]) if alike else None
