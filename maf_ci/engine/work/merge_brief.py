"""What a role is told about the merge that it works in: the conflicts, and what each side meant."""

from collections.abc import Iterator, Sequence

from maf_ci.checks.describe import clip
from maf_ci.config.roles import Role
from maf_ci.core.text import listed, shorten
from maf_ci.engine.agent.prompts import prompt
from maf_ci.engine.agent.quoting import quoted
from maf_ci.engine.runtime.changes import Changes
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.merge import Merge, is_opaque
from maf_ci.policy.rules import Policy
from maf_ci.tools.textfile import TextFile
from maf_ci.workspace.git.merges import BASE, BRANCH, Conflict
from maf_ci.workspace.repo import Repo

_CONTEXT_LINES = 6
_FILE_CHARACTERS = 12_000
_ALL_FILES_CHARACTERS = 40_000
_COMMITS_PER_SIDE = 12
_MESSAGE_CHARACTERS = 500


class MergeBrief:
    """Writes the part of a first message that is about the merge."""

    def __init__(self, repo: Repo, policy: Policy, changes: Changes, journal: Journal) -> None:
        self._repo = repo
        self._policy = policy
        self._changes = changes
        self._journal = journal

    def for_role(self, role: Role) -> str:
        """Empty in a run that merges nothing."""
        merge = self._changes.merge
        if merge is None:
            return ""
        # An earlier node may have resolved some.
        changed = set(self._changes.paths())
        conflicts = [one for one in merge.for_models if one.path not in changed and self._may_see(role, one)]
        parts = [f"## The merge\n{prompt('merge-conflicts' if merge.for_models else 'merge-failing')}"]
        if merge.generated:
            parts.append(
                quoted("Generated files that maf will rebuild: leave them alone", listed(list(merge.generated)))
            )
        parts += self._intents(merge, [path for one in conflicts for path in one.related])
        room = _ALL_FILES_CHARACTERS
        for number, conflict in enumerate(conflicts):
            if room <= 0:
                parts.append(quoted("More conflicts", "\n".join(one.path for one in conflicts[number:])))
                break
            shown = clip(
                "\n".join([conflict.path, conflict.account, *self._versions(merge, conflict)]), _FILE_CHARACTERS
            )
            parts.append(quoted("Conflict" if conflict.path in merge.marked else "Conflict with no markers", shown))
            room -= len(shown)
        return "\n\n".join(parts)

    def _may_see(self, role: Role, conflict: Conflict) -> bool:
        return all(self._policy.readable(role.role, path) for path in conflict.related)

    def _intents(self, merge: Merge, paths: Sequence[str]) -> Iterator[str]:
        base = merge.base
        for side, tip, other in ((BRANCH, base.branch, base.tip), (BASE, base.tip, base.branch)):
            messages = self._repo.history.messages(other, tip, paths, _COMMITS_PER_SIDE)
            if messages:
                shown = [shorten(self._journal.redactor.text(message), _MESSAGE_CHARACTERS) for message in messages]
                yield quoted(f"What the {side}'s commits say, newest first", "\n---\n".join(shown))

    def _versions(self, merge: Merge, conflict: Conflict) -> Iterator[str]:
        if conflict.path in merge.marked:
            marked = merge.marked[conflict.path]
            # A secret of several lines is recognised only in the whole file.
            data = "".join(marked.lines).encode(errors="surrogateescape")
            lines = TextFile(data, self._journal.redactor).view.split("\n")
            for hunk in marked.hunks:
                first = max(hunk.start - _CONTEXT_LINES, 0)
                yield f"\nFrom line {first + 1}:"
                yield from lines[first : hunk.end + _CONTEXT_LINES]
        elif is_opaque(self._repo, conflict):
            yield "Both versions are binary."
        else:
            for side, commit in ((BRANCH, merge.base.branch), (BASE, merge.base.tip)):
                diff = self._repo.diff(merge.base.ancestor, commit, conflict.related)
                if "\0" not in diff:
                    yield f"\nWhat the {side} did:\n{clip(self._journal.redactor.text(diff), _FILE_CHARACTERS // 3)}"
