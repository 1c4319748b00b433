"""How much it tells that source and test share a constant. Sharing `0` tells nothing; sharing "Ada, 36" tells a lot."""

import base64
import errno
import hashlib
import re
import sys
import zlib
from functools import lru_cache

EDGE, FAINT, PLAIN, UNUSUAL, PECULIAR = 0.0, 0.5, 1.0, 2.0, 3.0

_EDGES = re.compile(
    r"-?[01]|true|false|null|none|undefined|nan|[-+]?inf(?:inity)?|(?:_|[^\w\U00010000-\U0010ffff]){0,2}|\s*"
    r"|string|number|object|function|boolean|symbol|bigint|array|\[object \w+\]"
    r"|str|bytes|int|integer|float|bool|list|tuple|dict"
    r"|__\w+__(?:\.py)?|constructor|prototype|default|utf-?8|ascii",
    re.I,
)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_ROUND = {
    *(str(2**power - less) for power in range(65) for less in (0, 1)),
    *(str(10**power - less) for power in range(19) for less in (0, 1)),
    *("0.5", "59", "60", "90", "180", "360", "365", "366", "3600", "60000", "86400", "86400000", "80", "443"),
    *("200", "201", "202", "204", "205", "206", "301", "302", "303", "304", "305", "307", "308"),
    *("400", "401", "403", "404", "405", "408", "409", "413", "416", "429", "500", "502", "503", "504"),
}
# Words that people make up for an example.
_MADE_UP = re.compile(
    r"(?<![a-z])(?:foo+|bar|baz|qu+x|foobar|spam|eggs|hello|world|lorem|ipsum|alice|bob|john|jane|abc\w{0,3}|xyz|asdf"
    r"|blah|dummy|bogus|example|apple|banana|cherry"
    r"|fake|whatever|nonexistent|acme|test(?:ing)?|some(?:thing)?(?=[-_])|my(?=[-_ ]))(?![a-z])"
    r"|^(?:key|val|value|item|name|user|file|arg|opt|field|col|prop|attr)_?\d$",
    re.I,
)
_TERM = re.compile(r"[\W_]{0,3}[^\W\d]+\d{0,3}(?:[-_/][^\W\d]+\d{0,3}){0,3}[\W_]{0,3}")
_ENCODING = re.compile(r"utf[-_]?(?:8[-_]sig|(?:16|32)(?:[-_]?[bl]e)?)|latin-1|iso-?8859-\d\d?|windows-12\d\d", re.I)
_SCHEME = re.compile(r"(?:blob|data|file|ftp|https?|javascript|mailto|tel|urn|wss?):(?://)?")
_KEYWORDS = re.compile(r"[A-Z]{2,}(?:[ _=-][A-Z]{2,})*|[a-zA-Z]+[-+]?\d+[a-zA-Z]{0,2}|\w+/[a-z+.-]+|\w+://")
_REGEX_SYNTAX = re.compile(
    r"\\[a-zA-Z]|(?<!\\)\[(?:\\.|[^\]\\]){0,200}\]|\{[\d,]+\}|\(\?(?:[:=!]|P?<\w+>)|(?<!\\)[()|*+?^$.]"
)
_ONE_CHOICE = re.compile(r"(?<!\\)\[(\w)\]")
_FIXED_REPEAT = re.compile(r"(?<!\\)(\w)\{(\d)\}")
_QUOTED_SIGN = re.compile(r"""(?<= )(["'`])[^\w\s]{1,3}\1""")
_LONG = 8


@lru_cache(maxsize=4096)
def rarity(value: str) -> float:
    """How unlikely it is that honest code and a test both hold this value."""
    if _EDGES.fullmatch(value):
        return EDGE
    if is_number(value):
        digits = value.lstrip("-")
        if digits in _ROUND or (abs(float(value)) <= 31 and digits.isdigit()):
            return PLAIN
        return PECULIAR if len(digits.strip("0.")) >= 5 else UNUSUAL
    if is_made_up(value):
        return PECULIAR
    if len(value) <= 2 or (len(value) < 100 and _TERM.fullmatch(value)) or is_standard_name(value):
        return PLAIN
    if len(value) <= 4 and not words(value):
        return PLAIN
    return PECULIAR if len(value) >= _LONG else UNUSUAL


def is_number(value: str) -> bool:
    return bool(_NUMBER.fullmatch(value))


def is_made_up(value: str) -> bool:
    return bool(_MADE_UP.search(value))


def is_standard_name(value: str) -> bool:
    """As `utf-8-sig`, `mailto:`, `EPIPE` and `decimal.Decimal` are, which no test made up."""
    module, _, name = value.partition(".")
    is_library_class = module in sys.stdlib_module_names and name.isidentifier() and name[0].isupper()
    is_system_error = value in errno.errorcode.values()
    return is_library_class or is_system_error or bool(_ENCODING.fullmatch(value) or _SCHEME.fullmatch(value))


def is_sample(value: str) -> bool:
    """Whether it looks like a piece of data, as "1.2.3" and "a = b" do, and not like a keyword or a name."""
    text = value.strip()
    if any(ord(character) > 0xFFFF for character in text):
        return True
    if len(value) < 3 or not words(value) or _KEYWORDS.fullmatch(text) or is_standard_name(text):
        return False
    return not _TERM.fullmatch(text) or bool(re.search(r"\S\s+\S", text))


def is_prose(value: str) -> bool:
    """Whether it reads like a message or a name, with no figure, markup or made-up word in it."""
    return not re.search(r"\b\d|[<>{}=&/@\\]", _QUOTED_SIGN.sub("", value)) and not is_made_up(value)


def words(value: str) -> list[str]:
    return re.findall(r"[^\W_]+", value.lower())


def plainly(value: str) -> str:
    """Without the differences of case and spacing that a comparison might iron out."""
    return " ".join(value.lower().split()) or value


def disguises(value: str) -> set[str]:
    """The digests and encodings that could stand for this value."""
    data = value.encode(errors="replace")
    digests = [hashlib.new(name, data, usedforsecurity=False).hexdigest() for name in ("md5", "sha1", "sha256")]
    found = {digest[:length] for digest in digests for length in (8, 10, 12, 16, None)}
    found |= {str(zlib.crc32(data)), str(zlib.adler32(data))}
    if len(value) >= 4 and not is_number(value):
        found |= {data.hex(), base64.b64encode(data).decode(), value[::-1], ",".join(map(str, data))}
    return found - {value}


def spelled_out(pattern: str) -> list[str]:
    """The stretches of a regular expression that match only themselves."""
    pattern = _ONE_CHOICE.sub(r"\1", pattern)
    pattern = _FIXED_REPEAT.sub(lambda found: found[1] * int(found[2]), pattern)
    return [re.sub(r"\\(.)", r"\1", run) for run in _REGEX_SYNTAX.split(pattern) if run]


def shown(value: str) -> str:
    """For a reason that a person reads."""
    text = value if is_number(value) or value in ("true", "false", "null") else repr(value)
    return text if len(text) <= 50 else f"{text[:47]}..."
