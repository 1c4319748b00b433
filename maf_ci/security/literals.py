"""The job's own secrets: which variables hold one, and the spellings in which it may be printed."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from maf_ci.security.secrets import is_stock_password

MIN_LENGTH = 8
"""A shorter value would match ordinary words."""

_SECRET_NAME = re.compile(
    r"TOKEN(?![A-Z])|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(?:API|ACCESS|PRIVATE)KEY"
    r"|(?:^|[_-])(?:KEY|PASS|PAT|AUTH)(?:[_-](?:BASE|BASE64|B64|PEM|JSON|\d+))?$|[_-]PWD$"
)
_ABOUT_A_SECRET = re.compile(
    r"[_-](?:FILE|PATH|DIR|SOCK|URL|URI|ENDPOINT|NAME|USER|USERNAME|TYPE|MODE|METHOD|SOURCE|HELPER|STORE)$"
    r"|[_-](?:REGION|HOST|PROVIDER|BACKEND|HEADER|EXPIRY|EXPIRATION|TTL|LIMIT|ENABLED)$"
    r"|^GIT_CONFIG_KEY_|PUBLIC[_-]KEY|^GPG_KEY$|CACHE[_-]KEY"
)


def secret_variables(environment: Mapping[str, str]) -> list[str]:
    return [
        value
        for name, value in environment.items()
        if _SECRET_NAME.search(name.upper()) and not _ABOUT_A_SECRET.search(name.upper())
    ]


def spellings(secret: str) -> set[bytes]:
    secret = secret.strip()
    raw = secret.encode(errors="surrogateescape")
    if len(raw) < MIN_LENGTH or (raw.isalpha() and is_stock_password(raw)):
        return set()
    # A key of several lines may be printed indented, or in part.
    lines = {line.strip() for line in raw.splitlines() if len(line.strip()) >= 20 and b"-----" not in line}
    return {raw, *lines, json.dumps(secret)[1:-1].encode(), quote(raw, safe="").encode(), *_base64(raw)}


def _base64(raw: bytes) -> Iterator[bytes]:
    for whole in (raw, raw + b"\n"):
        yield base64.b64encode(whole)
        yield base64.encodebytes(whole).strip()
    # Inside a longer text, such as `user:secret`, the value starts at one of three alignments.
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + raw)
        inner = encoded[(offset * 8 + 5) // 6 : (offset + len(raw)) * 8 // 6]
        yield inner
        yield inner.replace(b"+", b"-").replace(b"/", b"_")
