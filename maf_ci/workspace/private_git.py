"""maf's own git directory for the run's copy. It lies outside the copy, so that no command can steer maf's git."""

from pathlib import Path

from maf_ci.workspace.conversion import VERBATIM
from maf_ci.workspace.git.command import Git
from maf_ci.workspace.git.index import Index
from maf_ci.workspace.git.layout import GitPaths, detach_head, make_git_dir
from maf_ci.workspace.git.session import GitSession


class PrivateGit:
    """Makes the directory in `folder`, and names its parts. It shares the objects of `source`, and nothing else."""

    def __init__(self, folder: Path, root: Path, source: GitPaths, commit: str) -> None:
        make_git_dir(folder, source, commit, "[diff]\nignoreSubmodules = all\n")
        folder.chmod(0o700)
        (folder / "info/attributes").write_text(VERBATIM)
        self._folder = folder
        self._git = Git(root).confined_to(folder, source.objects)
        self.root = root
        self.ignore_file = folder / "info/exclude"
        self.index_file = folder / "snapshot-index"
        self.index = Index(self._git).at(self.index_file)
        """Holds the last snapshot."""
        self.start_index = folder / "start-index"
        """Holds the commit that the run's change begins at."""
        self.session_index = folder / "index"
        """The one that a model's git tools use."""

    def move_head(self, commit: str) -> None:
        detach_head(self._folder, commit)

    def session(self) -> GitSession:
        return GitSession(self._git, self.session_index)
