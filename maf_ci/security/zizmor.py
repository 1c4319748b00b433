"""GitHub's workflows and actions, through zizmor."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from maf_ci.core.findings import Severity
from maf_ci.security.program import Program, original, unparsed
from maf_ci.security.source import FileVersion, Hit

_WORKFLOW = re.compile(r"(?:^|/)\.github/workflows/[^/]+\.ya?ml$")
_ACTION = re.compile(r"(?:^|/)action\.ya?ml$")
# zizmor also rates hardening advice, such as pinning by hash, as high. Only these audits show a way in.
_EXPLOITABLE = (
    "bot-conditions",
    "github-env",
    "hardcoded-container-credentials",
    "insecure-commands",
    "template-injection",
    "unsound-condition",
    "unsound-contains",
)

# Only people who can already change the workflow choose these values.
_SET_BY_MAINTAINERS = re.compile(rb"github\.(?:ref|ref_name|ref_type|base_ref|event\.(?:inputs|release)\.[\w-]+)")


def _copy_name(source: FileVersion) -> str | None:
    if _WORKFLOW.search(source.path):
        return "/.github/workflows/workflow.yml"
    return "/action.yml" if _ACTION.search(source.path) else None


def _arguments() -> list[str]:
    return ["--offline", "--no-config", "--no-ignores", "--collect=all", "--no-exit-codes", "--format=json-v1"]


def _severity(audit: str, rating: dict[str, str], code: bytes) -> Severity:
    if rating["severity"] != "High" or rating["confidence"] == "Low" or audit.startswith("unpinned-"):
        return "low"
    return "high" if audit in _EXPLOITABLE and not _SET_BY_MAINTAINERS.fullmatch(code.strip()) else "medium"


def _parse(report: Any, errors: str, sources: Sequence[FileVersion]) -> Iterator[Hit]:
    audited = {original(sources, copy) for copy in re.findall(r"completed (\S+)", errors)}
    yield from (unparsed("zizmor", source) for source in sources if source not in audited)
    for item in report:
        primary = next(place for place in item["locations"] if place["symbolic"]["kind"] == "Primary")
        span = primary["concrete"]["location"]
        line = span["start_point"]["row"] + 1
        source = original(sources, primary["symbolic"]["key"]["Local"]["verbatim_path"])
        code = source.data[span["offset_span"]["start"] : span["offset_span"]["end"]]
        yield Hit(
            source=source,
            scanner="zizmor",
            rule=item["ident"],
            category=item["ident"],
            severity=_severity(item["ident"], item["determinations"], code),
            line=line,
            # A span that ends with its line ends in the first column of the next.
            last_line=max(line, span["end_point"]["row"] + bool(span["end_point"]["column"])),
            related_lines=tuple(place["concrete"]["location"]["start_point"]["row"] + 1 for place in item["locations"]),
            rationale=f"{item['desc'][:1].upper()}{item['desc'][1:]}: {primary['symbolic']['annotation']}.",
            remediation=(
                "Pass the value through `env:` and quote the variable in the script."
                if item["ident"] == "template-injection"
                else f"See {item['url']}"
            ),
        )


ZIZMOR = Program("zizmor", _arguments, _copy_name, _parse, nothing_parsed_status=3)
