"""Deciding what of the host a run's commands may read and write."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from maf_ci.config.sandbox import SandboxSettings
from maf_ci.core.errors import ConfigError
from maf_ci.workspace import toolchains
from maf_ci.workspace.places import private_places, system_view
from maf_ci.workspace.view import View
from maf_ci.workspace.worktree import Worktree

_DEPENDENCY_FOLDERS = (".venv", "venv", "node_modules")
_TMP = Path("/tmp")
_SHARED_MEMORY = Path("/dev/shm")


class Exposure:
    """The system, the toolchains, the run's own folders and what the settings name. All else is hidden."""

    def __init__(
        self,
        tree: Worktree,
        settings: SandboxSettings,
        scratch: Sequence[Path],
        hidden: Sequence[Path],
        user: tuple[int, int] | None,
        *,
        for_model: bool = False,
        wiped: Sequence[Path] = (),
    ) -> None:
        """A model's command sees none of the checkout's files or history, and writes only where a scrub reaches.

        `wiped` names the host's folders that a scrub reaches.
        """
        self._checkout = checkout = tree.repo.root
        self._files = tree.files()
        self._hidden = tuple(hidden)
        self._seen: set[Path] = set()
        self._view = view = system_view()
        view.blank = tree.directory / "blank"
        view.blank.touch()
        git = tree.git_paths
        readable, writable = (
            [checkout / os.path.expanduser(entry) for entry in entries]
            for entries in (settings.readable, settings.writable)
        )
        missing = [path for path in writable if not path.exists()]
        if missing:
            raise ConfigError(f"sandbox.writable names {missing[0]}, which does not exist.", "Create it first.")
        if for_model:
            readable = [path for path in (*readable, *writable) if not _is_in_any(path, checkout, git.common, git.own)]
            writable = []
            view.shares_memory = _SHARED_MEMORY in wiped

        # The folders above the checkout hold its neighbours.
        above = [folder for folder in checkout.parents if view.access(folder) == "hidden"]
        view.set(
            "hidden",
            [
                *private_places(),
                *above,
                *_neighbours_in_view(checkout, view),
                checkout,
                git.common,
                git.own,
                tree.directory,
            ],
        )
        view.set("read", readable)
        view.set("write", [tree.root, *scratch, *writable])
        if for_model:
            view.set("hidden", _object_stores(git.objects))
        else:
            view.reveal(_object_stores(git.objects))
        self.share(checkout / name for name in _DEPENDENCY_FOLDERS if (checkout / name).exists())
        # A container's unused /tmp holds nothing to protect, and some suites name it outright.
        if user and not tree.directory.is_relative_to(_TMP) and _holds_only_files_of(user[0], _TMP):
            view.set("write", [_TMP] if _TMP in wiped or not for_model else [])

    def share(self, paths: Iterable[Path]) -> None:
        self._view.reveal(filter(self._is_the_hosts, paths))

    def hide(self, paths: Iterable[Path]) -> None:
        self._hidden += tuple(paths)

    def view_for(self, search_path: str, programs: Sequence[Path], readable: Iterable[Path]) -> View:
        """The view for one command, which can also read the toolchains on its PATH and the programs that it names."""
        folders = {Path(entry) for entry in search_path.split(os.pathsep) if os.path.isabs(entry)}
        folders.update(place for path in programs for place in (path, path.parent) if place.name in ("bin", ".bin"))
        named = [path for path in programs if os.path.isfile(path) and os.access(path, os.X_OK)]
        for folder in filter(self._is_the_hosts, sorted(folders - self._seen)):
            self._seen.add(folder)
            if self._is_the_hosts(folder.parent):
                self.share(toolchains.installation(folder))
                # A link in the checkout may be a package's.
                if not folder.is_relative_to(self._checkout):
                    self._share_linked(folder)
        view = self._view.copy()
        view.reveal(filter(self._is_the_hosts, [*readable, *named]))
        view.set("hidden", self._hidden)
        return view

    def _share_linked(self, programs: Path) -> None:
        """Follows the links in a folder of programs, such as `/usr/local/bin/go` to `/opt/go/bin/go`."""
        for link, target in toolchains.linked_programs(programs):
            if self._view.access(target) == "hidden":
                self.share(toolchains.installation_around(target))
            self.share([link])

    def _is_the_hosts(self, path: Path) -> bool:
        """False for what a command or a commit could have made, such as a `.venv` that is a link to `~/.ssh`.

        That takes in the checkout's source, which an editable install names: checks must run the tree's copy.
        """
        path = Path(os.path.normpath(path))
        if self._view.access(path) == "write":
            return False
        if not path.is_relative_to(self._checkout):
            return True
        files, folders = self._tracked
        inside = path.relative_to(self._checkout)
        return str(inside) not in folders and files.isdisjoint(map(str, (inside, *inside.parents)))

    @cached_property
    def _tracked(self) -> tuple[set[str], set[str]]:
        parents = {file.rpartition("/")[0] for file in self._files}
        return set(self._files), {str(above) for parent in parents for above in Path(parent, "_").parents}


def _is_in_any(path: Path, *folders: Path) -> bool:
    return any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)


def _neighbours_in_view(checkout: Path, view: View) -> list[Path]:
    """For a checkout inside one of the system's folders, such as `/usr/share/nginx/site`."""
    around = checkout.parent
    if view.access(around) == "hidden":
        return []
    if around in view.rules or any(part.startswith("lib") for part in around.parts):
        # The system's own files lie here too, so only other clones can be told from them.
        return [mark.parent for mark in around.glob("*/.git")]
    return [around]


def _holds_only_files_of(uid: int, folder: Path) -> bool:
    try:
        return all(entry.lstat().st_uid == uid for entry in folder.iterdir())
    except OSError:
        return False


def _object_stores(objects: Path) -> Iterator[Path]:
    """The tree's `.git` borrows the checkout's objects, which may borrow others."""
    yield objects
    alternates = objects / "info" / "alternates"
    if alternates.is_file():
        yield from (objects / os.fsdecode(line) for line in alternates.read_bytes().splitlines() if line)
