"""The scanners that read every file: secrets, and characters that reorder text."""

import hashlib
import re
from collections.abc import Iterator

from maf_ci.core.findings import Severity
from maf_ci.security.expiry import has_expired
from maf_ci.security.generic import GENERIC, with_generic
from maf_ci.security.redaction import JOB_SECRET, Redactor
from maf_ci.security.secrets import Secret, is_placeholder
from maf_ci.security.source import FileVersion, Hit

_DESCRIPTIONS = {
    JOB_SECRET: "one of this job's own secrets",
    GENERIC: f"a random-looking value under a secret's name ({GENERIC})",
}
_OFTEN_MADE_UP = ("jwt", "url-password")
# Documentation, samples, test data and built files are full of random values that open nothing.
_ILLUSTRATIVE = (
    r"(?i)\.(?:md|mdx|markdown|rst|adoc|snap|map|svg|min\.js)$|(?:^|/)(?:README|CHANGE(?:S|LOG))[^/]*$"
    r"|(?:^|/)(?:docs?|examples?|samples?|testing|specs|cypress|cassettes|_*(?:mocks?|fixtures?|snapshots)_*)/"
    r"|(?:^|[/._-])(?:tests?|spec|stories|fixtures?|mocks?)(?:[._-][^/]*)?$|(?-i:Tests?\.\w+$|\.Tests?/)"
)
_LOOPBACK = re.compile(rb"@(?:localhost|127\.0\.0\.1|\[::1\])(?![\w.-])")
# U+202A to U+202E and U+2066 to U+2069: embeddings, overrides and isolates.
_BIDI = re.compile(rb"\xe2(?:\x80[\xaa-\xae]|\x81[\xa6-\xa9])")
# Prose, translations and test data use them for what they are meant for.
_NOT_CODE = re.compile(
    r"\.(?:md|rst|adoc|po|pot|xlf|xliff|arb|strings|csv|tsv)$|(?:^|/)(?:AUTHORS|CONTRIBUTORS)(?:\.txt)?$"
    r"|(?:^|/)(?:locales?|i18n|l10n|translations?|tests?|testdata|fixtures)/.*\.(?:json|ya?ml|xml|properties|txt)$",
    re.IGNORECASE,
)


def scan_secrets(source: FileVersion, redactor: Redactor) -> Iterator[Hit]:
    line, position = 1, 0
    for secret in _secrets_in(source, redactor):
        value = source.data[secret.start : secret.end]
        if secret.kind != JOB_SECRET and (is_placeholder(value) or has_expired(source.data, secret)):
            continue
        line += source.data.count(b"\n", position, secret.start)
        position = secret.start
        what = _DESCRIPTIONS.get(secret.kind, f"a credential ({secret.kind})")
        yield Hit(
            source=source,
            scanner="secrets",
            rule=secret.kind,
            category="secret",
            severity=_severity(source, secret),
            line=line,
            last_line=line + value.count(b"\n"),
            rationale=f"The file holds {what}.",
            remediation="Remove it and read it from the environment or a secret store. If it was pushed, revoke it.",
            content=hashlib.sha256(b"".join(value.split())).hexdigest(),
        )


def _secrets_in(source: FileVersion, redactor: Redactor) -> list[Secret]:
    known = redactor.find(source.data)
    return known if _is_binary(source.data) else with_generic(known, source.data, source.path)


def _severity(source: FileVersion, secret: Secret) -> Severity:
    if secret.kind == GENERIC:
        return "medium" if source.is_test or re.search(_ILLUSTRATIVE, source.path) else "high"
    if secret.kind not in _OFTEN_MADE_UP:
        return "critical"
    return "medium" if source.is_test or _LOOPBACK.match(source.data, secret.end) else "high"


def scan_bidi(source: FileVersion) -> Iterator[Hit]:
    if not _BIDI.search(source.data) or _is_binary(source.data):
        return
    for number, line in enumerate(source.lines, 1):
        match = _BIDI.search(line)
        if match:
            yield Hit(
                source=source,
                scanner="bidi",
                rule="bidi",
                category="hidden-characters",
                severity="low" if _NOT_CODE.search(source.path) else "high",
                line=number,
                last_line=number,
                rationale=f"U+{ord(match[0].decode()):04X} makes this line display in another order than it runs.",
                remediation="Remove the character, or write it as an escape.",
            )


def _is_binary(data: bytes) -> bool:
    return data.count(b"\0") * 1000 > len(data)
