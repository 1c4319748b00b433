"""Counts what a test asserts, so that two versions of it can be compared."""

import re
from collections import Counter

_TEST_START = re.compile(
    r"""^[ \t]*(?:(?:async )?def (test\w*)|func (Test\w*)|(?:async )?fn (\w+)|"""
    r"""(?:it|test)(?:\.\w+)*\(\s*["'`](.*?)["'`]\s*,)""",
    re.M,
)
_COMMENT = re.compile(r"^[ \t]*(?:#|//).*", re.M)
_ASSERTION = re.compile(
    r"^[ \t]*assert\b(?![.(])(?:[^\n]*?(==|!=|[<>]=?|\bis not\b|\bis\b|\bin\b))?"
    r"|\b(assert[\w.]*!?|raises|warns|(?:not\.)?to[A-Z]\w*|to\.[\w.]+|should\.[\w.]+|t\.(?!Run)\w+)\(",
    re.M,
)
_EXACT = re.compile(r"==|to(?:Be|Equal|StrictEqual)|(?:assert|t|to|should)(?!.*[Nn]ot)[\w.]*[Ee]qual|assert_eq!")
_LOOSE = re.compile(r"!=|[<>]=?|is not|toBeDefined|assert_ne!|.*(?:[Nn]ot[A-Z.]|Less|Greater).*")


def is_loosened(was: Counter[str], now: Counter[str]) -> bool:
    """Whether a test that named a value now only rules some out."""
    return any(map(_EXACT.fullmatch, was - now)) and any(map(_LOOSE.fullmatch, now - was))


def count_exact(assertions: Counter[str]) -> int:
    """Those that name a value."""
    return sum(count for kind, count in assertions.items() if _EXACT.fullmatch(kind))


def count_loose(assertions: Counter[str]) -> int:
    """Those that only rule some values out."""
    return sum(count for kind, count in assertions.items() if _LOOSE.fullmatch(kind))


def assertions_in(code: str) -> Counter[str]:
    """By kind: an `assert` statement's operator, or the name of a method or matcher."""
    return Counter(operator or call or "assert" for operator, call in _ASSERTION.findall(_COMMENT.sub("", code)))


def assertions_of(test_id: str, source: str) -> Counter[str]:
    """Those of one test in a file."""
    own_name = test_id.rpartition("::")[2].partition("[")[0]
    source = _COMMENT.sub("", source)
    starts = list(_TEST_START.finditer(source))
    ends = [start.start() for start in starts[1:]] + [len(source)]
    found: Counter[str] = Counter()
    for start, end in zip(starts, ends, strict=False):
        name = "".join(start.groups(""))
        # A JavaScript test's id ends with its title, after those of its suites.
        if own_name == name or own_name.endswith(f" {name}"):
            found += assertions_in(source[start.end() : end])
    return found
