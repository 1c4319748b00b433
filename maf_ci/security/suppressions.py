"""Comments that silence a finding. They are honoured when a person wrote them, and reported when a model did."""

import re
from collections.abc import Iterator
from dataclasses import replace

from maf_ci.security.baseline import BASELINE_PATH
from maf_ci.security.layout import unit_of
from maf_ci.security.source import FileEdit, FileVersion, Hit

_EVERY_SCANNER = ""
# Each comment, with the scanners that it silences. Its group lists rules; without one it means them all.
# Patterns are compiled on use, since most scans find nothing to suppress.
_COMMENTS = (
    ((_EVERY_SCANNER,), rb"\bmaf: ?ignore\b(?:\[([^\]]{0,200})\])?"),
    (("ruff",), rb"# ?(?:ruff: ?)?noqa\b(?:(?! ?:)| ?:((?=[\w, ]{0,200}\bS\d)[\w, ]{1,200}))"),
    (("ruff", "ast-grep"), rb"(?:#|//) ?nosec\b|\bnolint:[\w,]{0,200}gosec"),
    (("ast-grep",), rb"\bast-grep-ignore\b(?:: ?([\w., -]{1,200}))?"),
    (("zizmor",), rb"\bzizmor: ?ignore\[([^\]]{0,200})\]"),
    (("secrets",), rb"\bgitleaks:allow\b|\bpragma: ?allowlist (?:nextline )?secret\b"),
    ((), rb"\bnosemgrep\b|\bNOSONAR\b|\b(?:codeql|lgtm)\[|\b(?:trivy|tfsec|trufflehog):ignore\b|\bcheckov:skip\b"),
)
_ANY_COMMENT = b"(?i)" + b"|".join(pattern for _, pattern in _COMMENTS)
# None of ruff's rules that the gate runs is about an import, so this common comment hides nothing from it.
_UNUSED_IMPORT = rb"\s*(?:from [\w.]+ )?import [\w., *()]+# ?noqa\s*"
_ONLY_A_COMMENT = re.compile(rb"\s*(?:#|//|/\*|\{/\*|<!--|--|;)")
_SCANNER_FILES = (
    r"(?:^|/)(?:\.?zizmor\.ya?ml|sgconfig\.ya?ml|\.bandit|\.?gitleaks(?:\.toml|ignore)|\.secrets\.baseline"
    r"|\.semgrep(?:ignore|\.ya?ml)|\.trivyignore|\.snyk|\.checkov\.ya?ml)$"
)
_LINTER_FILES = r"(?:^|/)(?:\.?ruff\.toml|pyproject\.toml|setup\.cfg|tox\.ini|\.flake8)$"
_SECURITY_SETTING = rb"""\b[BS][1-7]\d\d\b|ignore[^\n]{0,200}["']S\d{0,2}["']|\[(?:tool\.)?bandit"""


def is_suppressed(hit: Hit) -> bool:
    """By a comment on one of its lines, or alone on the line above."""
    source = hit.source
    above = [line for line in source.span(hit.line - 1, hit.line - 1) if _ONLY_A_COMMENT.match(line)]
    related = [line for number in hit.related_lines for line in source.span(number, number)]
    # A comment stands at the end of its line, and a minified line can hold thousands of hits.
    text = b"\n".join(line[-1000:] for line in (*above, *source.span(hit.line, hit.last_line), *related))
    names = {hit.rule.lower().encode(), hit.category.lower().encode()}
    return any(
        match.lastindex is None or not names.isdisjoint(re.split(rb"[,\s]+", match[1].lower()))
        for scanners, pattern in _COMMENTS
        if hit.scanner in scanners or _EVERY_SCANNER in scanners
        for match in re.finditer(pattern, text, re.IGNORECASE)
    )


def is_suppressed_where_wrapped(hit: Hit) -> bool:
    """A formatter that wraps a call leaves the comment on its last line, away from the part that is flagged."""
    unit = unit_of(hit)
    return is_suppressed(replace(hit, related_lines=(unit.line, unit.last_line)))


def find_suppressions(edit: FileEdit) -> Iterator[Hit]:
    """The suppressions of both versions, so that the gate can tell which are new."""
    for source in filter(None, (edit.new, edit.old)):
        if source.path == BASELINE_PATH or re.search(_SCANNER_FILES, source.path):
            yield _hit(source, 1, len(source.lines), "a security scanner's configuration")
        elif re.search(_LINTER_FILES, source.path):
            for number, line in enumerate(source.lines, 1):
                if re.search(_SECURITY_SETTING, line):
                    yield _hit(source, number, number, "a setting for a linter's security rules")
        if re.search(_ANY_COMMENT, source.data):
            for number, line in enumerate(source.lines, 1):
                if re.search(_ANY_COMMENT, line) and not re.fullmatch(_UNUSED_IMPORT, line):
                    # A comment alone on its line covers the line below.
                    last = number + 1 if _ONLY_A_COMMENT.match(line) else number
                    yield _hit(source, number, last, "a line that a comment hides from security scanners")


def _hit(source: FileVersion, line: int, last_line: int, what: str) -> Hit:
    return Hit(
        source=source,
        scanner="suppressions",
        rule="suppression",
        category="suppression",
        severity="high",
        line=line,
        last_line=last_line,
        rationale=f"The model added or changed {what}.",
        remediation="Undo this and fix the code. Only a person may suppress a finding.",
    )
