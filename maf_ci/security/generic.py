"""Secrets with no shape of their own: a value that looks random, under a name that says it is a secret."""

import base64
import re
import string
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from typing import Any

import re2

from maf_ci.security.randomness import MIN_LENGTH, looks_random
from maf_ci.security.secret_names import STEMS, Naming, naming_of
from maf_ci.security.secrets import Secret, is_placeholder, merged, re2_options

GENERIC = "generic-secret"
_MAX_NAME = 200
_MAX_EQUALS_SIGNS = 8
_MAX_VALUE = 1000
_NEARBY = 400
_MIN_UNDER_A_LIKELY_NAME = 16

# A quote may be escaped, as in a notebook or in JSON within a string.
_QUOTE = r"""\\?["'`]"""
_NAME_END = rf"(?:{_QUOTE})?[\])]?"
_TYPE = r"(?: *: *[\w\[\]&'|<>.? ]+| +string|\[\d*\]| \{ get;[\w; ]*\})"
_OPERATOR = r"(?:[:?!=]?==?|=>|<-|:|\|\|=?|\?\?=?|\?:| or )"
_WRAPPER = r"(?:(?:\[\]byte|\w*Secret\w*|(?:new )?String(?:::from)?|Buffer\.from|Some|[\w.]*(?:code|hex))?\(\s*|\[\s*)"
_VALUE_FIELD = rf"(?:{_QUOTE})?[\s,:{{]+(?:{_QUOTE})?(?i:value|default)(?:{_QUOTE})? *[:=] *"
_SCHEME = r"(?:(?:Bearer|Basic|[Tt]oken|Bot|ApiKey) )?"
# What may stand between a name and the quote that opens its value.
_BEFORE_QUOTED = (
    rf"(?:{_NAME_END}|{_TYPE})[ \t]*{_OPERATOR}\s*{_WRAPPER}?",
    rf"(?:{_QUOTE})?,\s*(?:default *[=:] *)?",  # getenv("NAME", "value")
    rf"{_QUOTE}\) *\{{ *",  # ENV.fetch("NAME") { "value" }
    r'" *\{[^{}]*default *= *',  # Terraform's variables
    r"\(|[ \t]+",  # setPassword("value"), and #define NAME "value"
    r" *= *ConvertTo-SecureString +",
    _VALUE_FIELD,
)
_BEFORE_BARE = (
    r":[ \t]+[|>][-+]?\n[ \t]+",  # a block in YAML
    rf"(?:{_QUOTE})?[ \t]*(?:[:?]?=|:-?)[ \t]*",
    r"""(?:["'](?: [\w:]+="[^"\n]*"){0,2})?>\s*(?:<value>|<!\[CDATA\[)?|</key>\s*<string>""",
    _VALUE_FIELD,
    r"[ \t]+",  # Dockerfiles, .netrc, and a command's options
)
_ASSIGNMENT = (
    rf"((?i:{STEMS})[\w.-]*)"
    rf"(?:(?:{'|'.join(_BEFORE_QUOTED)})[bru@]?({_QUOTE})|{'|'.join(_BEFORE_BARE)})"
    rf"""{_SCHEME}([^\s"'`]{{{MIN_LENGTH}}})"""
)
_ARGUMENTS = r"(?: \S+){0,12}?"
# Places where only a password can stand, so that it needs no name.
_BEFORE_UNNAMED = (
    rf"""curl{_ARGUMENTS} (?:-u|--user) ["']?[\w.@-]+:""",
    rf"""(?:mysql\w*{_ARGUMENTS} -p|(?:sshpass|docker login){_ARGUMENTS} -p |redis-cli{_ARGUMENTS} -a )["']?""",
    r"""(?:auth ?= ?|Auth|Credentials?|\.login)\(["'][\w.@-]+["'], ?["']""",
)
# The last form is a data source's name in Go.
_UNNAMED = rf"""(?:{"|".join(_BEFORE_UNNAMED)})([^\s"'`]+)|["'= ]\w+:([^\s"'`:]+)@tcp\("""

_CODE = re.compile(
    r"\.(?:py[iw]?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kts?|scala|swift|cs|c|cc|cpp|h|hpp|m|dart|lua|exs?|pl)$",
    re.IGNORECASE,
)
_NAME_CHARACTERS = f"{string.ascii_letters}{string.digits}_.-".encode()
_SETS_WITH_A_SPACE = re.compile(r"-.*|(?i:bearer|password|passwd|requirepass|masterauth)")
_BEFORE_A_SETTING = re.compile(rb"(?i)(?:^\s*(?:env )?|(?:\bset(?:env|x| -\w+)?|_header) )$")
_READS = re.compile(r"(?:^|\.)(?:get|read|fetch|load|find|has|is|delete|remove|require)\w*$", re.IGNORECASE)
# Compiled on use, since most commits hold no value to judge.
_NO_SECRET = (
    # A reference to a variable, or a gap in a template.
    r"\$\{\w.*\}|\$\{\w+$|\{\{|#\{\w|\$\(\w+(?:\)|$)|%\(\w+\)s|\{[\w.]+\}|^\{[\w.]+[(\[]|^<.*>$|^%\w+%$|^\$[A-Z_\d]+$"
    # A sample.
    r"|(?i:example|sample|dummy|fake|change[_-]?(?:me|this)|xxxx|deadbeef)|\.\.\.|\*\*\*"
    # A hash, or a value that is encrypted.
    r"|^\$(?:\d[a-z]?|[a-z][\w-]+|[PHS])\$|^(?i:pbkdf2|scrypt|argon2|bcrypt|sha-?\d+|md5)[\w-]*[$:=-]"
    r"|^ENC[\[(]|^(?:encrypted|vault|kms|secure):|^AQICAH|^md5[0-9a-f]{32}$|^\*[0-9A-F]{40}$"
    # A key that is public, and an account on a blockchain.
    r"|^(?:pk[_.]|phc_|pub[_-]|ssh-|AAAA[BC]3Nza|age1)|^0x[0-9a-fA-F]{1,40}$"
    # An address, a path, a file's name, a version or a date.
    r"|://|^arn:|^[.~]+/|^/[a-z]+/|^projects/|\.(?:json|pem|key|txt|ya?ml|p12|jks|png|svg|js|html|zip|gz|[jw]ar|csv|pdf|jpe?g)$"
    r"|^[\w.+-]+@[\w-]+\.[a-z]{2,}$|\d\.\d+\.\d|(?:%[0-9A-F]{2}){3}|^\d{4}-\d\d-\d\d"
    # A regular expression, or code.
    r"|(?:\|\w+){3}\||a-z|A-Z|0-9|\(\?[:P!=<]|\\[dswbux]|^[A-Za-z_][\w.]*[(\[](?:[\w.,]*[)\]]+,?)?$"
)
# Kubernetes' sealed secrets are encrypted.
_SEALED = re.compile(r"Ag[A-Za-z0-9+/]{300}")
_SEARCH_WIDGET = re.compile(rb"(?i)docsearch|index_?name")
# A call, an index, a pointer's declaration or a dotted name.
_EXPRESSION = re.compile(
    rb"[*&(]*[A-Za-z_]\w*(?:(?:\)?\.|->|::)[A-Za-z_]\w*)*[(\[][\w.,:*>()\[\]-]*"
    rb"|[*&(]*[a-z_][a-z\d_]*(?:(?:\)?\.|->|::)[A-Za-z_]\w*)+[):]*|[*&(]+[a-z_][A-Za-z_]*"
)
# What a diff or a listing puts before a file's line.
_MARGIN = r"\n(?:[+-]| *\d+[\t:|])"


def with_generic(known: list[Secret], data: bytes, path: str | None = None) -> list[Secret]:
    """In order. A value of a known format stays that, whatever its name. With no `path`, `data` may be any text."""
    # None would mean that RE2 gave up, since the last trigger always matches.
    triggered = _triggers().Match(data) or range(3)
    if len(triggered) == 1:
        return known
    if path is None:
        data = re.sub(_MARGIN.encode(), lambda margin: b"\n".ljust(len(margin[0])), b"\n" + data)[1:]
    found = [*(_named(path, data) if 0 in triggered else ()), *(_unnamed(data) if 1 in triggered else ())]
    generic = []
    for secret in merged(found):
        earlier = bisect_left(known, secret.end, key=lambda other: other.start)
        if not earlier or known[earlier - 1].end <= secret.start:
            generic.append(secret)
    return sorted([*known, *generic])


def _named(path: str | None, data: bytes) -> Iterator[Secret]:
    is_code = path is not None and _CODE.search(path) is not None
    position = 0
    while match := _compiled(_ASSIGNMENT).search(data, position):
        # What was taken for a value may hold another name, as a connection string does.
        position = match.end(1)
        start, quote = match.start(3), match.group(2)
        before = data[max(match.start() - 100, 0) : match.start()]
        lead = before[len(before.rstrip(_NAME_CHARACTERS)) :]
        name = (lead + match.group(1)).decode()
        before = before.removesuffix(lead).rpartition(b"\n")[2]
        link = data[position:start]
        if len(name) > _MAX_NAME:
            continue
        naming = Naming.SURE if name.lower() == "identified by" else naming_of(name)
        if naming is Naming.NO or not _is_assignment(name, before, link):
            continue
        value = _quoted(data, start, quote) if quote else _bare(data, start, before, link)
        may_be_code = is_code or (path is None and _EXPRESSION.fullmatch(value))
        if may_be_code and not quote and not _is_text(name, before, link):
            continue
        if naming is Naming.LIKELY and len(value) < _MIN_UNDER_A_LIKELY_NAME:
            continue
        if _is_secret(value) and not _is_published(name, before, data, start):
            position = start + len(value)
            yield Secret(start, position, GENERIC)


def _unnamed(data: bytes) -> Iterator[Secret]:
    for match in _compiled(_UNNAMED).finditer(data):
        start, end = match.span(match.lastindex)
        value = data[start : min(end, start + _MAX_VALUE)]
        if _is_secret(value):
            yield Secret(start, start + len(value), GENERIC)


def _is_assignment(name: str, before: bytes, link: bytes) -> bool:
    """`before` is the line up to the name, and `link` is what lies between the name and the value."""
    if link.startswith(b"(") and _READS.search(name):
        return False
    # In `sign(key, "text")` the name is another argument. In Ruby's `set :key, "text"` it is a name.
    if link.startswith(b",") and not before.endswith(b":"):
        return False
    # Two strings in a row are a name and its value where they open a call or a pair, and not within a list.
    if re.match(rb"""\\?["'`],\s*[bru@]?\\?["'`]""", link):
        return re.search(rb"""[({]\s*\\?["'`](?:\w+:+)*$""", before) is not None or name.isupper() or name[0] == "-"
    # With only a space between them, the two may be words of a sentence.
    if link.isspace():
        return _SETS_WITH_A_SPACE.fullmatch(name) is not None or _BEFORE_A_SETTING.search(before) is not None
    return True


def _is_text(name: str, before: bytes, link: bytes) -> bool:
    """In code, a value without quotes is an expression, unless all of it stands in a string or a comment."""
    in_string = any(before.count(quote) % 2 for quote in (b'"', b"'", b"`"))
    return in_string or before.lstrip().startswith((b"#", b"//")) or (name.isupper() and not before and link == b"=")


def _quoted(data: bytes, start: int, quote: bytes) -> bytes:
    value, closed, _ = data[start : start + _MAX_VALUE].partition(quote)
    return value if closed else b""


def _bare(data: bytes, start: int, before: bytes, link: bytes) -> bytes:
    value: bytes = re.split(rb"""[\s"'`]|\\[n"]""", data[start : start + _MAX_VALUE], maxsplit=1)[0]
    if b">" in link:
        return re.split(rb"</|\]\]>", value)[0]
    if before.endswith((b"?", b"&", b"&amp;")):
        return re.split(rb"[&#)<>]", value)[0]
    if before.endswith(b"${"):
        return value.partition(b"}")[0]
    if before.rstrip().endswith(b";"):
        return value.partition(b";")[0]
    return re.split(rb";(?:[A-Z][a-z]+)+=", value)[0].rstrip(b",;")


def _is_secret(value: bytes) -> bool:
    # A long chain of assignments is no value, and judging it again at each of its names would take long.
    if value.count(b"=") > _MAX_EQUALS_SIGNS:
        return False
    if not re.fullmatch(rb"[!-~]+", value) or is_placeholder(value):
        return False
    text = value.decode()
    if re.search(_NO_SECRET, text) or _SEALED.match(text) or not looks_random(text):
        return False
    # Kubernetes and HTTP encode what was typed, which may be a sample. HTTP puts a user's name first.
    decoded = _decoded(value)
    return decoded is None or _is_secret(decoded.rpartition(b":")[2])


def _decoded(value: bytes) -> bytes | None:
    """The text that the value stands for in base64, if it does."""
    try:
        decoded = base64.b64decode(value, validate=True).rstrip(b"\n")
    except ValueError:
        return None
    return decoded if re.fullmatch(rb"[ -~]+", decoded) else None


def _is_published(name: str, before: bytes, data: bytes, start: int) -> bool:
    """A badge's token and the key of Algolia's DocSearch are made to be shown."""
    if re.search(rb"badge[^\s?]*\?\S*$", before):
        return True
    is_api_key = re.fullmatch(r"(?i)api[_-]?key", name) is not None
    return is_api_key and _SEARCH_WIDGET.search(data, max(start - _NEARBY, 0), start + _NEARBY) is not None


@cache
def _triggers() -> Any:
    """One pass that tells which of the two searches is worth its time."""
    triggers = re2.Set.SearchSet(re2_options())
    # A value on a later line than its name may stand behind a margin.
    for trigger in (rf"{_ASSIGNMENT}|(?i:{STEMS})[\s\S]*{_MARGIN}", _UNNAMED, "^"):
        triggers.Add(trigger.encode())
    triggers.Compile()
    return triggers


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode(), re2_options())
