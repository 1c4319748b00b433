"""Any other scanner, as a command that prints SARIF."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from maf_ci.config.gate import ScannerSpec
from maf_ci.core.errors import MafError
from maf_ci.core.findings import Severity
from maf_ci.security.source import FileEdit, Hit

if TYPE_CHECKING:
    from maf_ci.workspace.sandbox import Completed

_LEVELS: dict[str, Severity] = {"error": "high", "warning": "medium", "note": "low", "none": "info"}
_SCORES: tuple[tuple[float, Severity], ...] = ((9, "critical"), (7, "high"), (4, "medium"))
_ROOT_MARK = "maf-root:"


class PluginResult(NamedTuple):
    """One result of a plug-in scanner's SARIF report."""

    scanner: str
    rule: str
    severity: Severity
    message: str
    line: int
    last_line: int


def run_plugin(
    spec: ScannerSpec, run_command: "Callable[[str], Completed]", *, honour_suppressions: bool
) -> dict[str, list[PluginResult]]:
    """The scanner's results by path. Its exit status is ignored, since only some scanners fail on findings."""
    # Both streams come back as one text, so the scanner's stderr is printed only after its report.
    done = run_command(
        f'echo "{_ROOT_MARK}$(pwd -P)"; exec 3>&1; said=$( (\n{spec.run}\n) 2>&1 >&3 ); status=$?; '
        'printf "\\n%s" "$said" | tail -c 500; exit $status'
    )
    first_line, _, output = done.output.partition("\n")
    try:
        if done.timed_out:
            raise ValueError("it timed out")
        start = re.search(r"(?m)^\s*(?=\{)", output)
        log = json.JSONDecoder().raw_decode(output, start.end() if start else 0)[0]
        results: dict[str, list[PluginResult]] = {}
        for run in log["runs"]:
            for uri, result in _results(spec.name, run, honour_suppressions):
                path = unquote(uri.removeprefix("file://")).removeprefix(f"{first_line.removeprefix(_ROOT_MARK)}/")
                if posixpath.isabs(path):
                    raise ValueError(f"{path} is outside the repository")
                results.setdefault(posixpath.normpath(path), []).append(result)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise MafError(
            f"The scanner {spec.name} gave no usable SARIF ({error}; exit status {done.exit_code}): "
            f"{output.strip()[-500:]}",
            "Check its `run` under `gate.scanners`.",
        ) from error
    return results


def on_changed_lines(results: Sequence[PluginResult], edit: FileEdit) -> Iterator[Hit]:
    """A plug-in sees only the new version, so its results count where their lines are new."""
    added = Counter(map(_requoted, edit.new.lines))
    added.subtract(map(_requoted, edit.old.lines if edit.old else ()))
    for result in results:
        lines = edit.new.span(result.line, result.last_line)
        if edit.old is None or any(added[_requoted(line)] > 0 for line in lines):
            yield Hit(
                source=edit.new,
                scanner=result.scanner,
                rule=result.rule,
                category=result.rule,
                severity=result.severity,
                line=result.line,
                last_line=result.last_line,
                rationale=result.message,
                remediation=f"See {result.scanner}'s manual for {result.rule}.",
            )


def _requoted(line: bytes) -> bytes:
    """A line without its spacing, and in one style of quotes."""
    return b"".join(line.split()).replace(b"'", b'"')


def _results(scanner: str, run: Any, honour_suppressions: bool) -> Iterator[tuple[str, PluginResult]]:
    if any(invocation.get("executionSuccessful") is False for invocation in run.get("invocations", ())):
        raise ValueError("it reports that it failed")
    listed = run["tool"]["driver"].get("rules") or []
    rules = {rule["id"]: rule for rule in listed}
    for item in run["results"]:
        if item.get("kind", "fail") != "fail" or (honour_suppressions and item.get("suppressions")):
            continue
        name = item.get("ruleId") or (listed[item["ruleIndex"]]["id"] if "ruleIndex" in item else scanner)
        for location in item.get("locations", [])[:1]:
            place = location["physicalLocation"]
            artifact, region = place["artifactLocation"], place.get("region", {})
            # A result without a region is about the whole file.
            line = max(int(region.get("startLine", 1)), 1)
            last_line = max(int(region.get("endLine", line)), line) if "startLine" in region else 1 << 31
            yield (
                artifact.get("uri") or run["artifacts"][artifact["index"]]["location"]["uri"],
                PluginResult(
                    scanner,
                    str(name),
                    _severity(item, rules.get(name, {})),
                    str(item["message"].get("text", name)),
                    line,
                    last_line,
                ),
            )


def _severity(item: Any, rule: Any) -> Severity:
    properties = rule.get("properties", {}) | item.get("properties", {})
    score = properties.get("security-severity")
    if score:
        return next((severity for floor, severity in _SCORES if float(score) >= floor), "low")
    return _LEVELS[item.get("level") or rule.get("defaultConfiguration", {}).get("level", "warning")]
