"""Confinement by Landlock and, for root, an unprivileged user. It needs no namespace, so it works in containers."""

import contextlib
import ctypes
import functools
import os
import pwd
import stat
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from maf_ci.core.errors import MafError
from maf_ci.core.events import Isolation
from maf_ci.workspace.process import Job, Network, run_job
from maf_ci.workspace.view import Access, View

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES = 1 << 6 | 1 << 11
_REFER, _TRUNCATE, _CONNECT = 1 << 13, 1 << 14, 1 << 16
_SINCE_ABI = {(1 << 13) - 1: 1, _REFER: 2, _TRUNCATE: 3, _CONNECT: 9}
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT
_ABSTRACT_SOCKETS, _SIGNALS, _SCOPES_SINCE_ABI = 1, 2, 6
_BIND_TCP, _PORTS_SINCE_ABI = 1, 4
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
OWN_USER = "maf-sandbox"
"""The image's user for commands. Unlike `nobody`, it runs nothing else."""
_USERS = (OWN_USER, "nobody")


class Landlock:
    """Restricts what a command may open. As root, it also runs the command as another user."""

    own_namespace = False

    def __init__(self) -> None:
        self._abi = _abi()
        self._handled = sum(rights for rights, since in _SINCE_ABI.items() if self._abi >= since)
        # The first version refuses every rename from one folder to another, which ordinary suites do.
        self.available = bool(self._handled & _REFER)
        may_drop = self.available and os.geteuid() == 0 and (may_mount() or _tools_stay_in_reach())
        self.user = _unprivileged_user() if may_drop else None
        apart, privileged = self.user is not None, os.geteuid() == 0 and self.user is None
        self.isolation = Isolation(
            mechanism="landlock+uid" if apart else "landlock",
            # Without another user, Landlock alone must keep a command from the container engine's socket.
            filesystem=not privileged and (apart or bool(self._handled & _CONNECT)),
            processes=apart or (not privileged and self._abi >= _SCOPES_SINCE_ABI),
            # Without a namespace, a command that is written to do so can steer a UDP packet off loopback.
            network="partial",
        )

    def confine(self, job: Job, view: View, network: Network) -> Job:
        view = view.copy()
        view.set("read", [Path("/proc")])
        view.set("write", (Path("/dev", name) for name in _DEVICES if name != "shm" or view.shares_memory))
        rights = {"read": _EXECUTE | _READ_FILE, "write": self._handled & ~_MAKE_DEVICES}
        boundaries = view.boundaries()
        holes = [path for path, access in boundaries if access == "hidden"]
        rules = []
        for top, access in boundaries:
            if access == "hidden":
                continue
            # Rights only add up on the way down, so a hole can be listed if the folder around it can.
            if os.path.isdir(top):
                rules.append((str(top), _READ_DIR))
            inside = [hole for hole in holes if _is_within(hole, top)] if access == "read" else []
            for path in _around(top, inside):
                rules.append((str(path), rights[access] & (self._handled if os.path.isdir(path) else _ON_FILES)))
        scoped = _SIGNALS | _ABSTRACT_SOCKETS if self._abi >= _SCOPES_SINCE_ABI else 0
        return replace(
            job,
            unprivileged=True,
            user=self.user,
            openings=_openings(view, boundaries) if self.user and may_mount() else [],
            landlock=(self._handled, _network_rights(network), scoped, rules),
        )


def beside_namespaces(job: Job, network: Network) -> Job:
    """Adds what namespaces leave out, where the kernel can: the host's abstract sockets, such as X11's, and binding."""
    scoped = _ABSTRACT_SOCKETS if _abi() >= _SCOPES_SINCE_ABI else 0
    on_network = _network_rights(network)
    return replace(job, landlock=(0, on_network, scoped, [])) if scoped or on_network else job


def can_forbid_binding() -> bool:
    """The network guard then binds for the command, for which it must be able to read the command's memory."""
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    return _abi() >= _PORTS_SINCE_ABI and not (yama.exists() and int(yama.read_text()) > 1)


def _network_rights(network: Network) -> int:
    return _BIND_TCP if network == "guarded" and can_forbid_binding() else 0


def hand_over(folder: Path, user: tuple[int, int]) -> None:
    """Gives the sandbox's user what maf wrote in a folder. Follows no link, and takes no hard-linked file."""
    os.chown(folder, *user)
    for _, folders, files, descriptor in os.fwalk(folder):
        for name in (*folders, *files):
            with contextlib.suppress(FileNotFoundError):
                found = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
                if found.st_uid != user[0] and (found.st_nlink == 1 or stat.S_ISDIR(found.st_mode)):
                    os.chown(name, *user, dir_fd=descriptor, follow_symlinks=False)


def owned_by(uid: int, folder: Path) -> list[str]:
    names = []
    for entry in os.scandir(folder):
        with contextlib.suppress(FileNotFoundError):
            if entry.stat(follow_symlinks=False).st_uid == uid:
                names.append(entry.name)
    return names


def closed_folders(folder: Path) -> list[Path]:
    """Those on the way into `folder`, itself included, that stop the sandbox's user. The innermost comes first."""
    return [above for above in Path(folder, "_").parents if not above.stat().st_mode & stat.S_IXOTH]


@functools.cache
def may_mount() -> bool:
    """Whether root can open a way through closed folders such as /root. In a container it cannot."""
    trial = Job(["/bin/sh", "-c", ""], "/", {}, 64, openings=[("/etc", [], [])])
    try:
        return run_job(trial, 60).exit_code == 0
    except MafError:
        return False


def _openings(view: View, boundaries: list[tuple[Path, Access]]) -> list[tuple[str, list[str], list[tuple[str, str]]]]:
    """For each outermost closed folder that hides something which the view shows: those paths, and those links."""
    is_closed = functools.cache(lambda folder: not os.stat(folder).st_mode & stat.S_IXOTH)
    found: dict[Path, tuple[list[str], list[tuple[str, str]]]] = {}

    def behind(path: Path) -> tuple[list[str], list[tuple[str, str]]]:
        for folder in reversed(path.parents):
            if view.access(folder) == "hidden" and is_closed(folder):
                return found.setdefault(folder, ([], []))
        return [], []

    for path, access in boundaries:
        if access != "hidden" and os.path.exists(path):
            behind(path)[0].append(str(path))
    for link, text in view.hidden_links():
        if os.path.lexists(link):
            behind(link)[1].append((str(link), str(text)))
    return [(str(folder), paths, links) for folder, (paths, links) in found.items()]


def _abi() -> int:
    return int(ctypes.CDLL(None).syscall(444, None, 0, 1)) if sys.platform == "linux" else 0


def _is_within(path: Path, top: Path) -> bool:
    """`Path.is_relative_to` parses both paths again, and this runs for every pair of rules before each command."""
    return path.parts[: len(top.parts)] == top.parts


def _around(top: Path, holes: list[Path]) -> Iterator[Path]:
    """The largest parts of `top` that hold none of the holes."""
    if not holes:
        yield top
    elif top not in holes:
        below: dict[str, list[Path]] = {}
        for hole in holes:
            below.setdefault(hole.parts[len(top.parts)], []).append(hole)
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(top)):
                if not entry.is_symlink():
                    yield from _around(top / entry.name, below.get(entry.name, []))


def _tools_stay_in_reach() -> bool:
    """False in a container whose toolchains lie in /root, which another user cannot enter."""
    needed = [tempfile.gettempdir(), sys.prefix, sys.base_prefix]
    needed += [folder for folder in os.get_exec_path() if folder.startswith("/root/") and os.path.isdir(folder)]
    return not any(closed_folders(Path(folder)) for folder in needed)


def _unprivileged_user() -> tuple[int, int] | None:
    for name in _USERS:
        with contextlib.suppress(KeyError):
            account = pwd.getpwnam(name)
            return account.pw_uid, account.pw_gid
    return None
