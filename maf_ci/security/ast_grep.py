"""Injections in JavaScript, TypeScript and Go, and those in Python that ruff lacks, through the rules in `rules/`."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from maf_ci.core.findings import Severity
from maf_ci.security.categories import REMEDIES
from maf_ci.security.program import Program, original
from maf_ci.security.ruff import python_copy
from maf_ci.security.source import FileVersion, Hit, Region, Syntax

_SEVERITIES: dict[str, Severity] = {"error": "high", "warning": "medium"}
_SCRIPT = re.compile(r"""<script\b(?:"[^"]{0,200}"|[^"<>])*+>(.*?)(?:</script\s*>|\Z)""", re.DOTALL)


def _program(
    language: str, rules: str, copy_name: Callable[[FileVersion], str | None], code: Callable[[str], str] = str
) -> Program:
    def arguments() -> list[str]:
        # A file's first document holds the helpers that its rules share. One file serves several grammars.
        shared, *documents = (Path(__file__).parent / "rules" / f"{rules}.yml").read_text("utf-8").split("\n---\n")
        inline = "\n---\n".join(f"language: {language}\n{shared}\n{document}" for document in documents)
        return ["scan", "--json=compact", "--no-ignore=parent", "--no-ignore=vcs", "--inline-rules", inline]

    return Program("ast-grep", arguments, copy_name, partial(_parse, Syntax(language, code)), code=code)


def _by_suffix(*suffixes: str) -> Callable[[FileVersion], str | None]:
    return lambda source: suffixes[0] if source.path.lower().endswith(suffixes) else None


def _component_copy(source: FileVersion) -> str | None:
    return ".ts" if source.path.lower().endswith((".vue", ".svelte")) else None


def _scripts_of(component: str) -> str:
    """A Vue or Svelte file with its markup and styles taken out."""
    parts = []
    done = 0
    for script in _SCRIPT.finditer(component):
        parts += ["\n" * component.count("\n", done, script.start(1)), ";", script[1]]
        done = script.end(1)
    return "".join(parts)


def _parse(syntax: Syntax, report: Any, _errors: str, sources: Sequence[FileVersion]) -> Iterator[Hit]:
    for item in report:
        category = item["ruleId"].partition(".")[0]
        start, end = item["range"]["start"], item["range"]["end"]
        yield Hit(
            source=original(sources, item["file"]),
            scanner="ast-grep",
            rule=item["ruleId"],
            category=category,
            severity=_SEVERITIES[item["severity"]],
            line=start["line"] + 1,
            last_line=end["line"] + 1,
            rationale=item["message"],
            remediation=REMEDIES[category],
            syntax=syntax,
            region=Region((start["line"] + 1, start["column"]), (end["line"] + 1, end["column"])),
        )


AST_GREP = (
    _program("tsx", "javascript", _by_suffix(".tsx", ".js", ".jsx", ".mjs", ".cjs")),
    _program("typescript", "javascript", _by_suffix(".ts", ".mts", ".cts")),
    _program("typescript", "javascript", _component_copy, _scripts_of),
    _program("go", "go", _by_suffix(".go")),
    _program("python", "python", python_copy),
)
