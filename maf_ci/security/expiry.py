"""Tokens and signed links that say when they end. One that has ended opens nothing."""

import base64
import json
import re
import time
from datetime import datetime

from maf_ci.security.secrets import Secret

_LONGEST_LINK = 4000
_OUTSIDE_A_LINK = rb"""[\s"'`<>()]"""
# A signature covers the time only in a link that has one.
_SIGNED = rb"(?i)[?&;](?:X-(?:Amz|Goog)-)?Signature="
# The parts of a signed link that end with it. A password or another token in the same link does not.
_SIGNING_PARAMETER = rb"(?i)[?&;](?:X-Amz-(?:Credential|Security-Token)|AWSAccessKeyId)=$"


def has_expired(data: bytes, secret: Secret) -> bool:
    end = _end_of_jwt(data[secret.start : secret.end]) if secret.kind == "jwt" else _end_of_link(data, secret)
    return end is not None and 0 < end < time.time()


def _end_of_jwt(token: bytes) -> float | None:
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(b".")[1] + b"=="))
    except (ValueError, IndexError, RecursionError):
        return None
    end = claims.get("exp") if isinstance(claims, dict) else None
    return end if isinstance(end, int | float) else None


def _end_of_link(data: bytes, secret: Secret) -> float | None:
    """For the links that S3 and services like it sign."""
    if not re.search(_SIGNING_PARAMETER, data[max(secret.start - 30, 0) : secret.start]):
        return None
    head = re.split(_OUTSIDE_A_LINK, data[max(secret.start - _LONGEST_LINK, 0) : secret.start])[-1]
    link = head + re.split(_OUTSIDE_A_LINK, data[secret.start : secret.start + _LONGEST_LINK])[0]
    if not re.search(_SIGNED, link):
        return None
    signed = re.search(rb"(?i)X-Amz-Date=(\d{8}T\d{6}Z)", link)
    seconds = re.search(rb"(?i)[?&;](X-Amz-)?Expires=(\d{1,12})\b", link)
    if not seconds:
        return None
    if not seconds[1]:
        return int(seconds[2])
    if not signed:
        return None
    try:
        return datetime.fromisoformat(signed[1].decode()).timestamp() + int(seconds[2])
    except ValueError:
        return None
