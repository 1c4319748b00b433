"""Packs folders of one run, and unpacks them into another, whose own folder has another name."""

import os
import re
import stat
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from maf_ci.core.model import Strict

_CHUNK = 1 << 22
# How the run's own virtual environment names the ones below it.
_LAYER = re.compile(r"addsitedir\('([^']+)'\)")


class Packed(Strict):
    """What unpacking an archive needs to know. Paths start at the run's folder."""

    origin: str
    """The run's folder then."""
    tops: tuple[str, ...]
    naming_origin: tuple[str, ...]
    """The files and links that hold that folder's name, as scripts' first lines and editable installs do."""
    outside: dict[str, int]
    """What it leads to on the host, such as an interpreter, each with its time of change."""

    @property
    def host_is_unchanged(self) -> bool:
        return all(_changed_at(path) == time for path, time in self.outside.items())


@dataclass
class Contents:
    """What an archive would hold."""

    directory: Path
    tops: Sequence[str]
    paths: list[str] = field(default_factory=list)
    size: int = 0


def contents_of(directory: Path, tops: Sequence[str], left_out: re.Pattern[str] | None) -> Contents:
    contents = Contents(directory, tops)
    for path, found in _walk(directory, tops, left_out):
        contents.paths.append(path)
        contents.size += found.st_size
    return contents


def pack(contents: Contents, archive: BinaryIO) -> Packed:
    directory = contents.directory
    name = os.fsencode(_name_of(directory))
    naming_origin, outside = [], set()
    for path in contents.paths:
        file = f"{directory}/{path}"
        if os.path.islink(file):
            target = os.readlink(file)
            if name in os.fsencode(target):
                naming_origin.append(path)
            elif os.path.isabs(target):
                outside.add(target)
        # Python corrects the path in bytecode as it loads it.
        elif os.path.isfile(file) and not path.endswith(".pyc") and _holds(file, name):
            naming_origin.append(path)
        if path.endswith("/~maf-layer.pth") and not os.path.islink(file) and os.path.isfile(file):
            outside.update(_LAYER.findall(Path(file).read_text(errors="replace")))
    listing = b"\0".join(map(os.fsencode, contents.paths))
    command = ["tar", "-c", "-f", "-", "--no-recursion", "--null", "-T", "-"]
    subprocess.run(
        command, cwd=directory, input=listing, stdout=archive, stderr=subprocess.PIPE, env=_env(), check=True
    )
    return Packed(
        origin=str(directory),
        tops=tuple(contents.tops),
        naming_origin=tuple(naming_origin),
        outside={path: _changed_at(path) for path in outside if _name_of(directory) not in path},
    )


def unpack(archive: BinaryIO, packed: Packed, directory: Path) -> None:
    """Every file is a copy, so nothing that this run writes reaches the archive."""
    command = ["tar", "-x", "-f", "-", "-b", "512", "--no-same-owner", "--no-same-permissions"]
    subprocess.run(command, cwd=directory, stdin=archive, capture_output=True, env=_env(), check=True)
    # Runs' names are equally long, so this is safe in binary files too.
    old, new = _name_of(Path(packed.origin)), _name_of(directory)
    for path in packed.naming_origin:
        file = directory / path
        if file.is_symlink():
            target = os.readlink(file).replace(old, new)
            file.unlink()
            file.symlink_to(target)
        else:
            found = file.stat()
            file.chmod(0o600)
            file.write_bytes(file.read_bytes().replace(os.fsencode(old), os.fsencode(new)))
            file.chmod(stat.S_IMODE(found.st_mode))
            os.utime(file, ns=(found.st_atime_ns, found.st_mtime_ns))


def _walk(
    directory: Path, tops: Sequence[str], left_out: re.Pattern[str] | None
) -> Iterator[tuple[str, os.stat_result]]:
    """Follows no link, and passes over pipes and sockets. A folder comes just before what it holds."""
    pending = list(tops)
    while pending:
        path = pending.pop()
        if left_out and left_out.search(path):
            continue
        found = os.lstat(f"{directory}/{path}")
        if stat.S_IFMT(found.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            yield path, found
        if stat.S_ISDIR(found.st_mode):
            pending += [f"{path}/{name}" for name in os.listdir(f"{directory}/{path}")]


def _holds(file: str, text: bytes) -> bool:
    with open(file, "rb") as content:
        overlap = b""
        while chunk := content.read(_CHUNK):
            if text in overlap + chunk:
                return True
            overlap = chunk[-len(text) :]
    return False


def _name_of(directory: Path) -> str:
    return f"{directory.parent.name}/{directory.name}"


def _changed_at(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _env() -> dict[str, str]:
    """Without TAR_OPTIONS, and without any program of the repository's on PATH."""
    return {"PATH": f"{os.defpath}:/run/current-system/sw/bin"}
