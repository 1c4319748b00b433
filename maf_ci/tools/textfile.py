"""A file as a model sees it, and the way back to its real bytes."""

import codecs
import contextlib
import re
from collections import Counter, defaultdict, deque
from pathlib import Path

from maf_ci.security.redaction import Redactor
from maf_ci.tools.errors import BadInput
from maf_ci.tools.excerpts import CUT
from maf_ci.tools.paths import read_bytes

_BOM = "\ufeff"
_UNKNOWN = "\ufffd"
_UNDECODED = re.compile("[\udc80-\udcff\ufffd]")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_NOT_ASCII = re.compile("[^\x00-\x7f]")
MARKER = re.compile(r"\[REDACTED:[a-z0-9#-]+\]")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def split_lines(text: str) -> list[str]:
    """Only `\\n` ends a line, as for git; `str.splitlines` also breaks at form feeds."""
    return _LINE.findall(text)


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000] or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def require_one_encoding(before: bytes, after: bytes) -> None:
    """Refuses a change that adds UTF-8 to text in another encoding, or the reverse. No encoding is guessed."""
    new_text = after.decode(errors="surrogateescape")
    if not _NOT_UTF8.search(new_text):
        return
    characters = Counter(_NOT_ASCII.findall(new_text))
    added = characters - Counter(_NOT_ASCII.findall(before.decode(errors="surrogateescape")))
    in_utf8 = [character for character in (*added, *characters) if not _NOT_UTF8.match(character)]
    if added and in_utf8:
        raise BadInput(
            f"The file is not all UTF-8, and this change would mix two encodings in it: {in_utf8[0]!r} is in UTF-8.",
            "Nothing was changed. Add only ASCII, with the file format's own escapes for other characters "
            f"(such as \\u00e9), and leave each {_UNKNOWN} on its line. If that cannot do, say so in your answer.",
        )


class TextFile:
    """A text file. Its `view` has no BOM, LF line ends, U+FFFD for bytes not in UTF-8, and markers for secrets."""

    def __init__(self, data: bytes, redactor: Redactor) -> None:
        self._data = data
        text = data.decode(errors="surrogateescape")
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._text = text.removeprefix(_BOM)
        self._redactor = redactor
        self._plain = self._text.replace("\r\n", "\n")
        # Redaction keeps each line in its place, and needs the whole file to recognise a key's later lines.
        view = redactor.text(self._plain)
        self._has_secrets = view != self._plain
        self.view = view if view.isascii() else _UNDECODED.sub(_UNKNOWN, view)

    @classmethod
    def open(cls, root: Path, path: str, redactor: Redactor) -> "TextFile":
        data = read_bytes(root, path)
        if data is None:
            raise BadInput(f"{path} does not exist.")
        if is_binary(data):
            raise BadInput(f"{path} is binary, or text in UTF-16 ({len(data):,} bytes).")
        return cls(data, redactor)

    @property
    def has_unknown_bytes(self) -> bool:
        return bool(_NOT_UTF8.search(self._text))

    def rewritten(self, view: str, first: int = 0, end: int | None = None) -> bytes:
        """The file's bytes once `view` replaces its lines from `first` to before `end`.

        A line that the model left alone keeps its bytes, and any other takes the file's usual line end.
        """
        real, seen, new = split_lines(self._text), split_lines(self.view), split_lines(view)
        end = len(real) if end is None else end
        start = 0
        while first < end and start < len(new) and seen[first] == new[start]:
            first, start = first + 1, start + 1
        while first < end and start < len(new) and seen[end - 1] == new[-1]:
            end -= 1
            new.pop()
        middle = self._carry(real[first:end], seen[first:end], new[start:])
        text = "".join([self._bom, *real[:first], *middle, *real[end:]])
        return self._checked(text, "".join([*seen[:first], *new[start:], *seen[end:]]))

    def replaced(self, text: str) -> bytes:
        """The bytes of `text` as it is spelt, line ends included, with this file's secrets for its markers."""
        real = self._with_secrets(_with_unknown_bytes(text, self._text))
        return self._checked(real, text.removeprefix(_BOM).replace("\r\n", "\n"))

    def _checked(self, text: str, view: str) -> bytes:
        """The bytes of the changed text, unless they mix encodings, lose text or show a secret."""
        data = text.encode(errors="surrogateescape")
        require_one_encoding(self._data, data)
        if self.has_unknown_bytes and text.count(_UNKNOWN) > self._text.count(_UNKNOWN):
            raise BadInput(f"Each {_UNKNOWN} stands for a byte in another encoding.", "Leave it on its line.")
        if len(CUT.findall(text)) > len(CUT.findall(self._text)):
            raise BadInput("That would lose the part of a long line that was cut.", "Use fs.edit on the part you saw.")
        # Some secrets are known by what surrounds them, so a change to that could put one in plain sight.
        if self._has_secrets:
            after = TextFile(data, self._redactor).view
            for meant, shown in zip(split_lines(view), split_lines(after), strict=False):
                if MARKER.search(meant) and MARKER.split(meant.rstrip()) != MARKER.split(shown.rstrip()):
                    raise BadInput(
                        f"After this change a secret would no longer be recognised as one: {meant.strip()[:200]}",
                        "Leave the text around it as it is, or remove the secret.",
                    )
        return data

    def _carry(self, real: list[str], seen: list[str], new: list[str]) -> list[str]:
        sources: dict[str, deque[str]] = defaultdict(deque)
        for line, shown in zip(real, seen, strict=True):
            sources[shown].append(line)
        for shown, count in Counter(new).items():
            alike = sources.get(shown, ())
            if count != len(alike) and len({line.rstrip("\r\n") for line in alike}) > 1:
                raise BadInput(f"Several lines differ only in hidden text: {shown.strip()}", "Edit one at a time.")
        kept = [sources[shown].popleft() if sources.get(shown) else None for shown in new]
        dropped = "".join(line for lines in sources.values() for line in lines)
        hidden = sum(len(MARKER.findall(shown)) * len(lines) for shown, lines in sources.items())
        typed = "".join(shown for shown, line in zip(new, kept, strict=True) if line is None)
        ending = "\r\n" if 2 * self._text.count("\r\n") > self._text.count("\n") else "\n"
        fresh = iter(split_lines(self._reveal(typed, dropped, hidden).replace("\n", ending)))
        return [next(fresh) if line is None else line for line in kept]

    def _reveal(self, typed: str, dropped: str, markers: int) -> str:
        """Puts the hidden text of the replaced lines, which showed `markers`, into the lines that replace them."""
        typed = _with_unknown_bytes(typed, dropped)
        # A secret whose name is on a line that stays is not found in `dropped`, and another would take its place.
        if markers and len(MARKER.findall(self._redactor.text(dropped))) == markers:
            with contextlib.suppress(ValueError):
                return self._redactor.restore(typed, dropped)
        return self._with_secrets(typed)

    def _with_secrets(self, text: str) -> str:
        try:
            return self._redactor.restore(text, self._plain)
        except ValueError as error:
            raise BadInput(str(error)) from error


def _with_unknown_bytes(typed: str, replaced: str) -> str:
    """Gives each U+FFFD that the model typed the byte that it stood for in the replaced text."""
    if _UNKNOWN not in typed or not _NOT_UTF8.search(replaced):
        return typed
    hidden = _UNDECODED.findall(replaced)
    if typed.count(_UNKNOWN) != len(hidden):
        raise BadInput(
            f"Each {_UNKNOWN} stands for a byte that is not UTF-8.", "Keep all of them, or none, in one edit."
        )
    remaining = iter(hidden)
    return re.sub(_UNKNOWN, lambda _: next(remaining), typed)
