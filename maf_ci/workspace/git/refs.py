"""Branches, notes and maf's own refs."""

from maf_ci.core.errors import GitError
from maf_ci.workspace.git.command import Git


class Refs:
    """A repository's refs, by their full names."""

    def __init__(self, git: Git) -> None:
        self._git = git

    def resolve(self, name: str, kind: str = "commit") -> str:
        """The id of the commit or tree that any revision names."""
        answer = self._git.about([name], "rev-parse", "--verify", "--end-of-options", f"{name}^{{{kind}}}")
        return answer.decode().strip()

    def tip(self, ref: str) -> str:
        """Empty if there is no such ref."""
        return self._git.text("for-each-ref", "--format=%(objectname)", ref)

    def has_branch_in_any_case(self, name: str) -> bool:
        """Some file systems take `MAF` and `maf` for one name."""
        # A pattern with no bracket would also match the branches below that name.
        return bool(self._git.text("for-each-ref", "--ignore-case", f"refs/heads/{name[:-1]}[{name[-1]}]"))

    def any_reaches(self, prefix: str, commit: str) -> bool:
        """Whether a ref below `prefix` has this commit in its history."""
        return bool(self._git.text("for-each-ref", "--contains", commit, prefix))

    def packed(self) -> bytes:
        """A `packed-refs` file with the branches, remote branches and tags."""
        return self._git("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")

    def update(self, ref: str, commit: str) -> None:
        self._git("update-ref", ref, commit)

    def delete(self, ref: str) -> None:
        self._git("update-ref", "-d", ref)

    def note(self, ref: str, commit: str) -> str | None:
        """The blob of the commit's note."""
        try:
            return self._git.text("notes", f"--ref={ref}", "list", commit)
        except GitError:
            return None

    def set_note(self, ref: str, commit: str, blob: str) -> None:
        self._git("notes", f"--ref={ref}", "add", "-f", "-C", blob, commit)
