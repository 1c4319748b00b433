"""Confines paths to the work tree, and opens them in a way that a link swapped in later cannot redirect."""

import contextlib
import os
import re
import secrets
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from maf_ci.tools.errors import BadInput, Refused

MAX_FILE_BYTES = 10_000_000
MAX_PATH_CHARS = 1024
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
# Windows takes these for `.git`, so git leaves them out of a tree without a word.
_LIKE_GIT = re.compile(r"(?:^|[/\\])(?:(?:git~1[. ]*|\.git[. ]+)(?:$|[/\\:])|\.git[\\:])|\\\.git(?:$|/)", re.I)


@dataclass(frozen=True)
class Place:
    """A path that is known to lie inside the work tree."""

    real: str
    """Relative to the work tree, with links resolved. The root is `.`."""
    declared: tuple[str, ...]
    """What the policy judges: the real path and, if a link led there, the path as it was named."""


def confine(root: Path, raw: str, *, follow: bool = True) -> Place:
    """`root` holds no links. Without `follow`, a link in the last position is itself the place."""
    if len(raw) > MAX_PATH_CHARS or _UNPRINTABLE.search(raw):
        raise Refused(f"A path must be printable, and at most {MAX_PATH_CHARS} characters long.")
    prefix = os.path.join(root, "")
    joined = os.path.join(prefix, raw)
    folder, name = os.path.split(joined.rstrip("/"))
    if follow or name in ("", ".", ".."):
        real = os.path.realpath(joined)
    else:
        real = os.path.join(os.path.realpath(folder), name)
    # At a loop of links `realpath` gives up, and folds the `..` after it without looking.
    resolved = real if follow else os.path.dirname(real)
    if real != joined and os.path.realpath(resolved) != resolved:
        raise Refused(f"{raw} passes through a loop of symbolic links.")
    if not (real + "/").startswith(prefix):
        raise Refused(f"{raw} leads outside the repository.", "Use a path relative to its root.")
    if real + "/" == prefix:
        return Place(".", ())
    suffix = "/" if os.path.isdir(real) and not os.path.islink(real) else ""
    if _LIKE_GIT.search(real.removeprefix(prefix)):
        raise Refused(f"Git cannot store {raw}, whose name could stand for .git.")
    spellings = dict.fromkeys([real, os.path.normpath(joined)])
    declared = tuple(path.removeprefix(prefix) + suffix for path in spellings if path.startswith(prefix))
    return Place(real.removeprefix(prefix), declared)


@contextlib.contextmanager
def parent_of(root: Path, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """The open folder that holds a confined path, and the name in it. No link is followed on the way."""
    *folders, name = path.split("/")
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for folder in folders:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(folder, dir_fd=descriptor)
            outer, descriptor = descriptor, os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(outer)
        yield descriptor, name
    finally:
        os.close(descriptor)


def status(root: Path, path: str) -> os.stat_result | None:
    try:
        with parent_of(root, path) as (folder, name):
            return os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None


def read_bytes(root: Path, path: str) -> bytes | None:
    try:
        with parent_of(root, path) as (folder, name):
            # Without O_NONBLOCK, opening a named pipe would wait for ever.
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except FileNotFoundError:
        return None
    try:
        facts = os.fstat(descriptor)
        if not stat.S_ISREG(facts.st_mode):
            raise BadInput(f"{path} is {'a folder' if stat.S_ISDIR(facts.st_mode) else 'not a regular file'}.")
        _check_size(path, facts.st_size)
        with open(descriptor, "rb", buffering=0, closefd=False) as file:
            return file.read()
    finally:
        os.close(descriptor)


def write_bytes(root: Path, path: str, data: bytes, *, mode: int | None = None, create_folders: bool = True) -> None:
    """Replaces the file whole, so that neither a kill nor a hard link spreads the write. Keeps its mode."""
    _check_size(path, len(data))
    if mode is None:
        existing = status(root, path)
        if existing:
            mode = stat.S_IMODE(existing.st_mode)
    with parent_of(root, path, create=create_folders) as (folder, name):
        draft = f".maf-{secrets.token_hex(8)}"
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
                file.write(data)
                if mode is not None:
                    os.fchmod(file.fileno(), mode)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def remove(root: Path, path: str) -> None:
    with parent_of(root, path) as (folder, name):
        os.unlink(name, dir_fd=folder)


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BadInput(f"{path} has {size:,} bytes, over the limit of {MAX_FILE_BYTES:,} for the file tools.")
