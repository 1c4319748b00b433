"""Offers a run's change as one-click suggestions, and as a diff where GitHub allows none."""

import itertools
from collections.abc import Iterator

from maf_ci.core.errors import MafError
from maf_ci.core.ids import digest
from maf_ci.core.record import RunRecord
from maf_ci.github.client.api import Api
from maf_ci.github.client.comments import MARKER
from maf_ci.github.event.pulls import Pull
from maf_ci.github.publish.hunks import PullDiff
from maf_ci.github.publish.reviews import Remark, post_review
from maf_ci.report import escape
from maf_ci.security.redaction import Redactor
from maf_ci.tools.textfile import split_lines
from maf_ci.workspace.git.diffs import Hunk
from maf_ci.workspace.repo import Repo

_MAX_FILES = 100
_SHOWN_CHARS = 20_000


def suggest(api: Api, repo: Repo, pull: Pull, record: RunRecord, heading: str) -> None:
    assert record.finished is not None
    if record.finished.patch_withheld:
        raise MafError("The change lies beside a secret, so maf cannot show it.", "Remove the secret, and ask again.")
    head, tree = pull.head, record.finished.tree
    diff, files = PullDiff(repo, record.started.base, head), record.finished.changed_files
    remarks = [remark for path in files[:_MAX_FILES] for remark in _remarks(repo, diff, tree, path)]
    if len(files) > _MAX_FILES:
        more = f"{len(files) - _MAX_FILES:,} more files are changed only in the patch."
        remarks.append(Remark(digest([head, tree])[:16], "", more))
    advice = f"The change was checked as a whole, so take all of it: `git apply {record.run_id}.patch`, from the run's"
    post_review(api, pull.number, head, f"{heading}\n\n{advice} artifact, does that at once.", remarks)


def _remarks(repo: Repo, diff: PullDiff, tree: str, path: str) -> Iterator[Remark]:
    """A file is suggested whole or not at all: half of its change would be worse than none."""
    old, new = _lines(repo.read(diff.head, path)), _lines(repo.read(tree, path))
    change = Redactor().text(repo.diff(diff.head, tree, [path]))
    hunks = repo.diffs.hunks(diff.head, tree, [path], 0) if old and new and "\nnew mode " not in change else []
    edits = [_edit(hunk, old, new) for hunk in hunks]
    apart = all(before[1] < after[0] for before, after in itertools.pairwise(edits))
    # A suggestion cannot hold a marker, which would be committed in place of the secret.
    redacted = [split_lines(Redactor().text("".join(lines))) for lines in (old, new)]
    shows_secret = edits != [_edit(hunk, *redacted) for hunk in hunks]
    in_sight = all(diff.shows(path, first, last) and MARKER not in text for first, last, text in edits)
    if edits and apart and in_sight and not shows_secret:
        for first, last, text in edits:
            place = escape.code(f"{path}:{first}-{last}" if last > first else f"{path}:{first}")
            block = escape.fence(text[:-1], "suggestion") if text else "```suggestion\n```"
            in_body = f"Replace {place} with:\n\n{escape.block(text)}" if text else f"Delete {place}."
            yield Remark(digest([diff.head, path, first, last, text])[:16], block, in_body, path, (first, last))
    else:
        fits = len(change) <= _SHOWN_CHARS and "\0" not in change
        shown = f":\n\n{escape.block(change, 'diff')}" if fits else "; the patch holds its change."
        yield Remark(digest([diff.head, change])[:16], "", f"GitHub takes no suggestion for {escape.code(path)}{shown}")


def _edit(hunk: Hunk, old: list[str], new: list[str]) -> tuple[int, int, str]:
    """The first and last line to replace, and their replacement. An insertion takes in the line beside it."""
    added = "".join(new[number - 1] for number in hunk.new)
    if hunk.old:
        return hunk.old[0], hunk.old[-1], added
    after = hunk.old.start
    return (after, after, old[after - 1] + added) if after else (1, 1, added + old[0])


def _lines(data: bytes | None) -> list[str]:
    """Empty unless a suggestion can carry the file exactly: UTF-8, with a line feed alone after every line."""
    if not data or not data.endswith(b"\n") or b"\r" in data or b"\0" in data:
        return []
    try:
        return [f"{line}\n" for line in data.decode()[:-1].split("\n")]
    except UnicodeDecodeError:
        return []
