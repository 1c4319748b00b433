"""Python, through ruff's S rules."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from maf_ci.core.findings import Severity
from maf_ci.security.categories import REMEDIES
from maf_ci.security.program import Program, original, unparsed
from maf_ci.security.source import FileVersion, Hit, Region, Syntax

# Left out, since they fire on ordinary code: assert, try-except-pass, random, imports, and processes with no shell.
_GROUPS: tuple[tuple[Severity, str, str], ...] = (
    ("high", "code-injection", "S102 S307"),
    ("high", "command-injection", "S602 S605"),
    ("high", "insecure-configuration", "S201"),
    ("high", "sql-injection", "S608"),
    ("high", "tls-verification", "S323 S501 S507"),
    ("high", "unsafe-deserialization", "S301 S506"),
    ("medium", "command-injection", "S601 S604 S609"),
    ("medium", "hardcoded-password", "S105 S106 S107"),
    ("medium", "insecure-configuration", "S103 S306 S612"),
    ("medium", "insecure-transport", "S312 S321 S502 S503 S504 S508 S509"),
    ("medium", "path-traversal", "S202"),
    ("medium", "sql-injection", "S610 S611"),
    ("medium", "unsafe-deserialization", "S302"),
    ("medium", "weak-cryptography", "S303 S304 S305 S324 S505"),
    ("medium", "xss", "S308 S701 S702 S704"),
    ("low", "insecure-configuration", "S104 S108 S113"),
    ("low", "unsafe-xml", "S313 S314 S315 S316 S317 S318 S319"),
)
_RULES = {code: (severity, category) for severity, category, codes in _GROUPS for code in codes.split()}
_SHEBANG = re.compile(rb"#![^\n]*(?:python|uv run)")
_CONSTANT_CODE = re.compile(rb"""\b(?:eval|exec)\((?:"[^"\\]*"|'[^'\\]*')[,)]""")

# A project's own YAML loader usually extends the safe one, which ruff cannot see.
_OWN_LOADER = re.compile(r"unsafe loader `(?!C?(?:Unsafe|Full)?Loader`)")


def python_copy(source: FileVersion) -> str | None:
    return ".py" if source.path.lower().endswith((".py", ".pyw")) or _SHEBANG.match(source.data) else None


def _arguments() -> list[str]:
    isolation = ["--isolated", "--no-cache", "--ignore-noqa", "--no-respect-gitignore"]
    report = ["--exit-zero", "--output-format=json"]
    return ["check", *isolation, *report, "--target-version=py314", f"--select={','.join(_RULES)}"]


def _parse(report: Any, _errors: str, sources: Sequence[FileVersion]) -> Iterator[Hit]:
    broken = set()
    for item in report:
        source, line = original(sources, item["filename"]), item["location"]["row"]
        if item["code"] not in _RULES:
            if source not in broken:
                broken.add(source)
                yield unparsed("ruff", source, line)
            continue
        severity, category = _RULES[item["code"]]
        column, end = item["location"]["column"] - 1, item["end_location"]
        if "seems safe" in item["message"] or _CONSTANT_CODE.match(source.lines[line - 1], column):
            severity = "low"
        elif _OWN_LOADER.search(item["message"]):
            severity = "medium"
        yield Hit(
            source=source,
            scanner="ruff",
            rule=item["code"],
            category=category,
            severity=severity,
            line=line,
            last_line=end["row"],
            rationale=f"{item['message'].rstrip('.')} ({item['code']}).",
            remediation=REMEDIES[category],
            syntax=Syntax("python"),
            region=Region((line, column), (end["row"], end["column"] - 1)),
        )


RUFF = Program("ruff", _arguments, python_copy, _parse)
