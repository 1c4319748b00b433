"""Keeps foreign text from acting where maf writes it: in logs, commit messages and comments."""

import re
from collections.abc import Sequence

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_LINE_BREAK = re.compile(r"\r\n?|[\x0b\x0c\x85\u2028\u2029]")
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    r"\U000e0000-\U000e007f]"
)
_WORKFLOW_COMMAND = re.compile(r"^(?:[^\S\n]|[\u200c\u200d])*:(?=[\u200c\u200d]*:)|##(?=\[)", re.MULTILINE)
_TRIGGER = re.compile(
    r"""
      (?<![a-z0-9])@(?=\w)                              # a mention
    | (?:\#|\bgh-|/issues/|/pull/)(?=\d)                # a reference, which a keyword would close
    | ^[^\S\n]*/(?=\w) | (?<![\w/.])/(?=maf\b)          # a slash command
    | \[(?=(?:skip|no|ci|actions)[ ](?:ci|skip|actions)\])  # stops workflows from running
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_TRAILER = re.compile(r"^[^\S\n]*\w+-[\w-]+(?=[^\S\n]*:)", re.MULTILINE)
ZERO_WIDTH_SPACE = "\u200b"


def plain(text: str) -> str:
    """Without colours or carriage returns."""
    return _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n")


def printable(text: str) -> str:
    """Without terminal escapes, control characters or characters that reorder or hide text."""
    return _INVISIBLE.sub("", _LINE_BREAK.sub("\n", _ESCAPE_SEQUENCE.sub("", text)))


def inert_log(text: str) -> str:
    """Makes text safe for a terminal or a workflow's log.

    Workflow commands are broken with a real space, because a runner may ignore invisible ones.
    """
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", printable(text))


def inert_prose(text: str) -> str:
    """For a commit's body: reads the same, but mentions nobody, closes nothing and holds no command or trailer."""
    return _TRAILER.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", inert_words(text))


def inert_words(text: str) -> str:
    """Makes text safe for a comment. Trailers are left alone: they do nothing there, and must survive pasting."""
    return _TRIGGER.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", inert_log(text))


def inert_line(text: str) -> str:
    """Makes text safe for a commit's subject."""
    return inert_prose(one_line(text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def code_block(text: str, label: str = "") -> str:
    """Fenced so that nothing in the text can close it."""
    fence = backticks_around(text, 3)
    return f"{fence}{label}\n{text}\n{fence}"


def backticks_around(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def shorten_middle(text: str, limit: int) -> str:
    """Keeps the end too, where a question or a conclusion stands."""
    return text if len(text) <= limit else f"{text[: limit // 2 - 2]} … {text[1 - limit // 2 :]}"


def utf16_length(text: str) -> int:
    """The length that GitHub's limits count."""
    return len(text.encode("utf-16-le", "replace")) // 2


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[object], most: int = 10) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest
