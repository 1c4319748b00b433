"""The unit in which code is ranked and shown."""

from dataclasses import dataclass
from typing import Literal

MAX_BLOCK_LINES = 20
MAX_DATA_LINES = 12
SHORT_DOCSTRING_LINES = 3

Kind = Literal["code", "data", "imports"]


@dataclass(frozen=True, order=True)
class Block:
    """A range of a file's lines that can be shown alone."""

    path: str
    start: int
    end: int
    kind: Kind = "code"
    name: str = ""
    """The enclosing class and function, dotted."""
    defines: tuple[str, ...] = ()
    docstring: tuple[int, int] | None = None
    """The first and last line of a long docstring or leading comment, which may be left out."""
