"""Finds credentials in bytes, in linear time. The gate and the redactor share it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from maf_ci.security.formats import FORMATS

_PLACEHOLDER = re.compile(
    rb"EXAMPLE|[xX]{12}|0{16}|(?i:your[_-]\w{0,40}(?:key|token)|placeholder|replace[_-](?:me|this|with)|redacted)"
    # The claims of the sample token in JWT tutorials.
    rb"|eyJzdWIiOiIxMjM0NTY3ODkwI"
)
_TEMPLATE = rb"\{.*\}|^\$|^%\w+%$|%\(|%[sv]$|^[*xX.#_-]+$|^[A-Z]+(?:_[A-Z]+)+$"
_STOCK_PASSWORD = (
    rb"(?i)(?:my|your|the|some|super|top|a|db|new|old|no|not|proxy|user(?:name)?|pass(?:word|wd)?|pwd?|secret|token|key|api"
    rb"|test(?:ing)?|foo|bar|baz|change|me|it|example|sample|dummy|fake|here|admin|root|guest|postgres|mysql|redis"
    rb"|default|redacted|hidden|tiger|[_.-]|%20){1,8}(?:1|12|123|1234|12345|123456|2)?"
)


class Secret(NamedTuple):
    """Where a secret lies in some bytes, and its kind."""

    start: int
    end: int
    kind: str


def find_secrets(data: bytes) -> list[Secret]:
    """In order, and never overlapping."""
    # None would mean that RE2 gave up, since the last trigger always matches.
    triggered = _triggers().Match(data) or range(len(FORMATS))
    return merged([secret for index in triggered if index < len(FORMATS) for secret in _search(index, data)])


def merged(secrets: list[Secret]) -> list[Secret]:
    """Joins spans that overlap, under the kind of the one that starts first."""
    if len(secrets) < 2:
        return secrets
    result: list[Secret] = []
    for secret in sorted(secrets, key=lambda s: (s.start, -s.end, s.kind == "url-password", s.kind)):
        if not result or secret.start >= result[-1].end:
            result.append(secret)
        elif secret.end > result[-1].end:
            result[-1] = result[-1]._replace(end=secret.end)
    return result


def is_placeholder(value: bytes) -> bool:
    """A sample from a manual. Keys are exempt: they are long enough to hold such a word by design or by chance."""
    return b"PRIVATE KEY" not in value and _PLACEHOLDER.search(value) is not None


def is_stock_password(value: bytes) -> bool:
    return len(value) < 100 and re.fullmatch(_STOCK_PASSWORD, value) is not None


def _search(index: int, data: bytes) -> Iterator[Secret]:
    kind, pattern = FORMATS[index].kind, _pattern(index)
    for match in pattern.finditer(data):
        start, end = match.span(pattern.groups)
        value = data[start:end]
        if kind == "url-password" and not looks_chosen(value):
            continue
        if kind == "private-key" and not _holds_key_material(value):
            continue
        yield Secret(start, end, kind)


def looks_chosen(password: bytes) -> bool:
    return len(password) >= 6 and not re.search(_TEMPLATE, password[:200]) and not is_stock_password(password)


def _holds_key_material(value: bytes) -> bool:
    """Code that parses keys has their armour, and sometimes a long name or a rule of `=` beside it."""
    return any(not run.isalpha() and run.strip(b"=/") for run in re.findall(rb"[A-Za-z0-9+/=]{40,}", value)) or (
        b"\n" in value and re.search(rb"(?m)^\s*[A-Za-z]{40,}\r?$", value) is not None
    )


def re2_options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    return options


@cache
def _triggers() -> Any:
    """One pass that tells which formats deserve a search. Most text triggers none, and none is then compiled."""
    triggers = re2.Set.SearchSet(re2_options())
    for trigger in (*(known.trigger for known in FORMATS), "^"):
        triggers.Add(trigger.encode())
    triggers.Compile()
    return triggers


@cache
def _pattern(index: int) -> Any:
    return re2.compile(FORMATS[index].pattern.encode(), re2_options())
