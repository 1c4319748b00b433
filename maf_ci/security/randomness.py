"""Tells a value that a machine drew at random from words, names and samples that a person typed."""

import re
from itertools import pairwise

MIN_LENGTH = 8
_MIN_UNEXPLAINED = 6
_MIN_UNEXPLAINED_SHARE = 0.45
# For each letter, those that often follow it. These pairs are 96% of the pairs in English words that programs use,
# and 43% of random ones.
_FOLLOWERS = {
    "a": "bcdgiklmnprstuvwxy",
    "b": "aceijlorsuy",
    "c": "acehiklmorstu",
    "d": "adeilorstu",
    "e": "abcdefgiklmnopqrstvwxy",
    "f": "aefilorstu",
    "g": "aehilnorsu",
    "h": "aeiort",
    "i": "abcdefglmnoprstvxz",
    "j": "u",
    "k": "eis",
    "l": "acdeilopstuy",
    "m": "abdeimopsu",
    "n": "acdefgiklnopstuvy",
    "o": "abcdfgiklmnoprstuvw",
    "p": "adefiloprstuy",
    "q": "u",
    "r": "acdefgiklmnoprstuvwy",
    "s": "acdefghiklmoprstuy",
    "t": "acdefhilmnoprstuwy",
    "u": "abcdefgilmnoprst",
    "v": "aeio",
    "w": "aehinors",
    "x": "ceipt",
    "y": "einpst",
    "z": "e",
}
_LETTERS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PART_OF_A_NAME = re.compile(r"[A-Z]?[a-z]{0,9}\d{0,4}|[A-Z]{1,9}\d{0,4}|[a-z]{1,4}\d{1,3}[a-z]{1,2}\d?")
_LOOKALIKES = str.maketrans("013457@$", "oieastas")
_ROWS = "01234567890 9876543210 abcdefghijklmnopqrstuvwxyz zyxwvutsrqponmlkjihgfedcba qwertyuiop asdfghjkl zxcvbnm"
_ROW_TRIPLES = frozenset(_ROWS[start : start + 3] for start in range(len(_ROWS)))


def looks_random(value: str) -> bool:
    # Licence keys and application passwords come in groups of equal length, which are not the parts of a name.
    if re.fullmatch(r"\w{4}(?:-\w{4}){3,}|\w{5}(?:-\w{5}){3,}|\w{6}(?:-\w{6}){2,}", value):
        value = value.replace("-", "")
    characters = sum(map(str.isalnum, value))
    if len(value) < MIN_LENGTH or characters * 2 < len(value) or _is_name(value) or _is_pattern(value):
        return False
    # Hexadecimal digits often spell something by chance.
    if re.fullmatch(r"[0-9a-f-]{16,}|[0-9A-F-]{16,}", value):
        return sum(map(str.isalpha, value)) >= 2
    if _reads_well(value, characters):
        return False
    in_words = _in_words(value)
    # Digits alone are a number or a date, and one more letter does not change that.
    if sum(map(str.isalpha, value)) - in_words < 2:
        return False
    if characters - in_words < max(_MIN_UNEXPLAINED, characters * _MIN_UNEXPLAINED_SHARE):
        return False
    # A word may be spelt with digits, as in s3cr3t.
    return _in_words(value.translate(_LOOKALIKES)) < characters * 0.85


def _in_words(value: str) -> int:
    """How many of the letters stand in something that reads like a word."""
    return sum(len(run) for run in _LETTERS.findall(value) if _is_word(run.lower()))


def _is_word(run: str) -> bool:
    return len(run) >= 3 and _rare_pairs(run) <= len(run) // 5 and re.search("[aeiouy]", run) is not None


def _reads_well(value: str, characters: int) -> bool:
    """Long runs of letters with few odd pairs are words too, though they are run together or cut short."""
    runs = [run.lower() for run in _LETTERS.findall(value)]
    pairs = sum(len(run) - 1 for run in runs)
    return pairs >= characters * 0.65 and sum(map(_rare_pairs, runs)) <= pairs * 0.27


def _rare_pairs(run: str) -> int:
    return sum(second not in _FOLLOWERS[first] for first, second in pairwise(run))


def _is_name(value: str) -> bool:
    """Short parts with separators between them, such as `aes-256-gcm`, or a few letters that no digit breaks up."""
    parts = re.split(r"[-_.:/+,=|]", value)
    if len(parts) > 1:
        return all(map(_PART_OF_A_NAME.fullmatch, parts))
    return value.isalpha() and len(value) < 14 and len(_LETTERS.findall(value)) < 4


def _is_pattern(value: str) -> bool:
    """Counting, a row of the keyboard or a repeat, such as `abc123def456` and `a1b2c3d4`."""
    plain = "".join(filter(str.isalnum, value.lower()))
    if len(set(plain)) < 5 or plain[: max(len(plain) // 3, 4)] in plain[1:]:
        return True
    in_rows = 0
    for kind in (str.isalpha, str.isdigit):
        run = "".join(filter(kind, plain))
        starts = [start for start in range(len(run) - 2) if run[start : start + 3] in _ROW_TRIPLES]
        in_rows += len({start + offset for start in starts for offset in range(3)})
    return in_rows >= len(plain) * 0.6
