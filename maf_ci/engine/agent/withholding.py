"""Keeps the files that a role may not read out of what commands print. Commands themselves can read them."""

import base64
import codecs
import functools
import io
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote

from maf_ci.config.harness import Harness
from maf_ci.context.codebase import is_settings
from maf_ci.policy.rules import Policy
from maf_ci.security.literals import MIN_LENGTH
from maf_ci.security.passwords import assigned_passwords
from maf_ci.security.telltales import PIECE_LENGTH, Telltales
from maf_ci.workspace.worktree import Worktree

_MARKER = "[REDACTED:denied-file]"
_MIN_LINE = 12
_MAX_SETTING = 1000
_SEGMENT = 1 << 16
_SETTING = re.compile(r"""(?:export )?["']?[\w.-]+["']? *[=:] *["']?(.+?)["']?,?""")
_QUOTED_VALUE = re.compile(r"""[=:] ?(?:"([^"]{1,1000})"|'([^']{1,1000})')""")
_PRINTABLE = re.compile(rf"[ -~]{{{_MIN_LINE},}}")
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4}|\\["\\/t])+""")
# Lines that a program has wrapped, or one word.
_BASE64 = re.compile(r"(?:(?:[\w+/-]{60,}\n)+[\w+/-]*|[\w+/-]{11,})={0,2}", re.ASCII)


class Withheld:
    """The text of the denied files. Made before any command runs, which could change them."""

    def __init__(self, worktree: Worktree, policy: Policy, role: str, besides: str = "") -> None:
        """It leaves out the files that are denied to the role `besides` too."""
        self._worktree = worktree
        self._policy = policy
        self._role = role
        self._besides = besides
        self._paths: set[str] = set()
        denied = self._denied_files()
        self._telltales = Telltales(sum(os.path.getsize(worktree.root / path) for path in denied))
        self._read(denied)
        # A merge of the base can bring more.
        worktree.start_listeners.append(lambda: self._read(self._denied_files()))

    def mask(self, text: str, redact: Callable[[str], str] = str) -> str:
        """`redact` hides the secrets of other kinds, and keeps each line in its place."""
        redacted = redact(text)
        if not self._telltales:
            return redacted
        mask_line = functools.cache(self._mask_line)
        lines = []
        for line, redacted_line in zip(text.split("\n"), redacted.split("\n"), strict=True):
            # With a secret cut out of it, a denied line would no longer be recognised.
            is_broken = redacted_line != line and mask_line(line) != line
            lines.append(_MARKER if is_broken else mask_line(redacted_line))
        hides_text = functools.cache(self._hides_text)
        return _BASE64.sub(lambda word: _MARKER if hides_text(word[0]) else word[0], "\n".join(lines))

    def _denied_files(self) -> list[str]:
        worktree = self._worktree
        self._paths.update(worktree.files(), worktree.local_files(), _files_in_submodules(worktree))
        barred = self._policy.barred(self._role, self._paths)
        if self._besides:
            barred -= self._policy.barred(self._besides, barred)
        return [path for path in barred if _is_plain_file(worktree.root, path)]

    def _read(self, denied: list[str]) -> None:
        for path in denied:
            bare_values = is_settings(path)
            for line in _lines(self._worktree.root / path):
                self._remember(line.strip(), bare_values)

    def _remember(self, line: str, bare_values: bool) -> None:
        if len(line) >= _MIN_LINE:
            self._telltales.add(line)
        values = {double or single for double, single in _QUOTED_VALUE.findall(line)}
        if bare_values and len(line) <= _MAX_SETTING and (setting := _SETTING.fullmatch(line)):
            values.add(setting[1])
            values.add(setting[1].partition(" #")[0].rstrip())
        for value in values:
            # A plain word such as `localhost` would match ordinary output.
            if not value.isalpha() or value.encode() in assigned_passwords(line.encode()):
                self._telltales.add(value)

    def _mask_line(self, line: str) -> str:
        masked = self._mask_literal(line)
        if "\\" in masked:
            masked = self._mask_decoded(masked, _ESCAPE.sub(_unescaped, masked))
        if "%" in masked:
            masked = self._mask_decoded(masked, unquote(masked))
        return masked

    def _mask_decoded(self, line: str, decoded: str) -> str:
        """The line keeps its escapes unless they hide denied text."""
        masked = self._mask_literal(decoded) if decoded != line else decoded
        return line if masked == decoded else masked

    def _mask_literal(self, line: str) -> str:
        if line.strip() in self._telltales and line.strip() not in self._paths:
            return line.replace(line.strip(), _MARKER)
        parts: list[str] = []
        done = 0
        for start, end in self._telltales.places(line):
            # A file's name in a traceback must stay readable.
            if line[start:end] in self._paths:
                continue
            if end - start == PIECE_LENGTH:
                start, end = _to_word_ends(line, start, end)
            if start > done or not parts:
                parts += [line[done:start], _MARKER]
            done = max(done, end)
        return "".join([*parts, line[done:]])

    def _hides_text(self, word: str) -> bool:
        """Whether a word is denied text in base64. Other characters may be joined to its front."""
        letters = word.replace("\n", "").rstrip("=")
        for skipped in range(4):
            # The letter A stands for zero bits, and fills the last group of four.
            encoded = letters[skipped:] + "A" * (-len(letters[skipped:]) % 4)
            decoded = base64.b64decode(encoded, altchars=b"-_").decode(errors="replace")
            for part in decoded.split("\ufffd"):
                if len(part) >= MIN_LENGTH and self._mask_literal(part) != part:
                    return True
        return False


class RoleMasks:
    """Commands' output is masked once, for the default role. This hides the rest from roles that may read less."""

    def __init__(self, worktree: Worktree, policy: Policy, harness: Harness) -> None:
        others = harness.roles.keys() - {harness.default_role} if policy.differs_by_role else ()
        self._withheld = {role: Withheld(worktree, policy, role, besides=harness.default_role) for role in others}

    def mask(self, role: str, text: str) -> str:
        return self._withheld[role].mask(text) if role in self._withheld else text


def _files_in_submodules(worktree: Worktree) -> Iterator[str]:
    for submodule in worktree.submodules():
        for folder, _, names in os.walk(worktree.root / submodule):
            inside = os.path.relpath(folder, worktree.root)
            yield from (f"{inside}/{name}" for name in names)


def _is_plain_file(root: Path, path: str) -> bool:
    """A link's target is judged under its own name."""
    file = root.resolve() / path
    return os.path.realpath(file) == str(file) and file.is_file()


def _lines(path: Path) -> Iterator[str]:
    """A file's lines, a very long one in overlapping segments. Of a binary file, the stretches that are text."""
    with path.open("rb") as file:
        beginning = file.peek()
        is_utf16 = beginning.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        is_binary = b"\0" in beginning and not is_utf16
        text = io.TextIOWrapper(file, "utf-16" if is_utf16 else "utf-8-sig", errors="replace")
        overlap = ""
        while segment := text.readline(_SEGMENT):
            line = overlap + segment
            overlap = "" if segment.endswith("\n") else line[-_MAX_SETTING:]
            yield from _PRINTABLE.findall(line) if is_binary else [line]


def _unescaped(escapes: re.Match[str]) -> str:
    text: str = json.loads(f'"{escapes[0]}"')
    return text.encode(errors="replace").decode()


def _to_word_ends(line: str, start: int, end: int) -> tuple[int, int]:
    """Where only a part of a long line was printed, its ragged ends match no piece."""
    before = line[max(start - PIECE_LENGTH, 0) : start]
    after = line[end : end + PIECE_LENGTH]
    return start - _first_word_length(before[::-1]), end + _first_word_length(after)


def _first_word_length(text: str) -> int:
    return len(text.partition(" ")[0])
