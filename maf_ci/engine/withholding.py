"""Keeps the files that a role may not read out of what commands print. Commands themselves can read them."""

import os
import re
from collections.abc import Iterator

from maf_ci.policy.rules import Policy
from maf_ci.security.literals import spellings
from maf_ci.security.source import Source
from maf_ci.tools.errors import BadInput
from maf_ci.tools.paths import read_bytes
from maf_ci.workspace.worktree import Worktree

MAX_WITHHELD_BYTES = 100_000
_MARKER = "[REDACTED:denied-file]"
_MIN_LINE = 12
_SETTING = re.compile(r"""(?:export )?["']?[\w.-]+["']? *[=:] *["']?(.+?)["']?,?""")


class Withheld:
    """Made before any command runs, which could change the files."""

    def __init__(self, worktree: Worktree, policy: Policy, role: str) -> None:
        # In place, an ignored `.env` is there too.
        paths = {*worktree.files(), *(os.listdir(worktree.root) if worktree.in_place else ())}
        found: set[str] = set()
        room = MAX_WITHHELD_BYTES
        for path in sorted(policy.barred(role, paths), key=lambda path: (path.count("/"), path)):
            if room > 0 and len(content := _content(worktree, path)) <= room:
                room -= len(content)
                found.update(_telltales(content))
        self._telltales = sorted(found, key=lambda text: (-len(text), text))

    def mask(self, text: str) -> str:
        for telltale in self._telltales:
            text = text.replace(telltale, _MARKER)
        return text


def _content(worktree: Worktree, path: str) -> bytes:
    try:
        return Source(path, read_bytes(worktree.root, path) or b"").data
    except (BadInput, OSError):
        return b""


def _telltales(content: bytes) -> Iterator[str]:
    for line in map(str.strip, content.decode(errors="replace").split("\n")):
        if len(line) >= _MIN_LINE and any(map(str.isalnum, line)):
            yield line
        # A plain word such as `localhost` would match ordinary output.
        if (setting := _SETTING.fullmatch(line[:1000])) and not setting[1].isalpha():
            yield from (spelling.decode() for spelling in spellings(setting[1]))
