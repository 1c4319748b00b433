"""Turns a finished run into an in-toto Statement with a SLSA provenance predicate."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from maf_ci.attest.evidence import (
    BUILD_TYPE,
    PREDICATE_TYPE,
    STATEMENT_TYPE,
    AttestedApproval,
    AttestedCheck,
    AttestedGate,
    AttestedIsolation,
    AttestedMerge,
    AttestedModel,
    Evidence,
    change_digest,
)
from maf_ci.config.tool_ids import SHELL
from maf_ci.core import events as ev
from maf_ci.core.errors import ContractViolation
from maf_ci.core.ids import digest, sha256
from maf_ci.core.record import RunRecord
from maf_ci.core.signals import CheckResult
from maf_ci.version import __version__


def build_statement(record: RunRecord, patch: bytes, log: bytes, key_source: str) -> dict[str, Any]:
    started, evidence = record.started, _evidence(record, patch, log, key_source)
    sources = {"parent": started.parent, "base": started.base}
    if evidence.merge:
        sources["merged"] = evidence.merge.commit
    return {
        "_type": STATEMENT_TYPE,
        "subject": evidence.subjects,
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "buildDefinition": {
                "buildType": BUILD_TYPE,
                "externalParameters": _fields(started, "command", "instruction", "origin"),
                "resolvedDependencies": [
                    {"name": name, "digest": {"gitCommit": commit}} for name, commit in sources.items() if commit
                ],
            },
            "runDetails": {
                "builder": {"id": "urn:maf-ci:builder", "version": {"maf-ci": __version__}},
                "metadata": {
                    "invocationId": record.run_id,
                    "startedOn": _timestamp(started.at),
                    "finishedOn": _timestamp(record.events[-1].at),
                },
                # SLSA's schema is closed, and annotations are its place for a builder's own fields.
                "byproducts": [
                    {
                        "name": "events.jsonl",
                        "digest": {"sha256": evidence.log_sha256},
                        "annotations": evidence.as_json(),
                    }
                ],
            },
        },
    }


def _evidence(record: RunRecord, patch: bytes, log: bytes, key_source: str) -> Evidence:
    started, finished = record.started, record.finished
    if finished is None:
        raise ContractViolation(f"Run {record.run_id} has not finished, so it cannot be attested.")
    return Evidence(
        version=1,
        **_values(started, "run_id", "parent", "harness_id", "harness_sha", "policy_digest", "config_digest"),
        **_values(started.origin, "repository", "pull_request"),
        **_values(finished, "outcome", "reason", "tree", "commit", "changed_files", "patch_withheld"),
        **_values(finished, "fixed", "still_failing", "inherited", "flaky", "experiments"),
        merge=_merge(record),
        proof=finished.proof.without_file_contents() if finished.proof else None,
        key_source=key_source,
        patch_sha256=sha256(patch),
        change_sha256=change_digest(patch),
        log_sha256=sha256(log),
        checkpoints=tuple(dict.fromkeys(event.tree for event in record.events if event.tree)),
        toolchain=started.toolchain,
        isolation=AttestedIsolation(**started.isolation.as_json()),
        governed=record.governed,
        scripted=any(backend.scripted for backend in record.backends),
        models=tuple(AttestedModel(**backend.as_json()) for backend in record.backends),
        usage=record.usage().as_json(),
        checks_before=_checks(record.checks_before),
        checks_after=_checks(record.checks_after),
        gates=tuple(AttestedGate(**gate.as_json(), blocking=len(gate.blocking)) for gate in record.gates),
        approvals=_approvals(record),
        dismissals=tuple({"id": one.id, **one.as_json()} for one in started.dismissals),
        nodes=_nodes(record),
        contexts=tuple(_fields(e, "node", "digest", "included", "excluded") for e in record.all(ev.ContextCompiled)),
        tool_calls=tuple(_tool_call(called) for called in record.all(ev.ToolCalled)),
        commands=tuple(_fields(e, "name", "command", "changed_files", "tree") for e in record.all(ev.CommandRan)),
        attempts=tuple(
            {
                **_fields(e, "node", "attempt", "verdict", "reason"),
                "diffSha256": sha256(e.diff.encode(errors="replace")),
            }
            for e in record.all(ev.AttemptFinished)
        ),
        stations=tuple(_fields(e, "node", "station", "summary", "data") for e in record.all(ev.StationReported)),
    )


def _merge(record: RunRecord) -> AttestedMerge | None:
    if record.merge is None:
        return None
    # Of the runs on the base, the last is the one in full.
    on_base = [ran.results for ran in record.all(ev.ChecksRan) if ran.stage == "base"]
    checks = _checks(on_base[-1] if on_base else ())
    return AttestedMerge(**_values(record.merge, "commit", "tree", "conflicts"), checks_on_base=checks)


def _checks(results: Sequence[CheckResult]) -> tuple[AttestedCheck, ...]:
    return tuple(
        AttestedCheck(
            **_values(result, "name", "command", "status", "exit_code"),
            failures=tuple(failure.key for failure in result.failures),
            passed_tests=None if result.passed_tests is None else len(result.passed_tests),
        )
        for result in results
    )


def _approvals(record: RunRecord) -> tuple[AttestedApproval, ...]:
    asked = {event.request.id: event.request for event in record.all(ev.ApprovalAsked)}
    decided = {event.request_id: event for event in record.all(ev.ApprovalDecided)}
    return tuple(
        AttestedApproval(
            id=request,
            reason=asked[request].reason if request in asked else "",
            paths=asked[request].paths if request in asked else (),
            approved=decided[request].approved if request in decided else None,
            by=decided[request].by if request in decided else "",
        )
        for request in dict.fromkeys([*asked, *decided])
    )


def _nodes(record: RunRecord) -> tuple[dict[str, Any], ...]:
    statuses = {event.node: event.status for event in record.all(ev.NodeFinished)}
    return tuple(
        {**_fields(start, "node", "role", "attempt", "governed"), "status": statuses.get(start.node)}
        for start in record.all(ev.NodeStarted)
    )


def _tool_call(called: ev.ToolCalled) -> dict[str, Any]:
    ran = {"command": called.call.input.get("command"), "tree": called.tree} if called.call.tool == SHELL else {}
    return {
        **ran,
        "node": called.node,
        "role": called.role,
        "tool": called.call.tool,
        "paths": list(called.paths),
        "verdict": called.decision.verdict,
        "ruleId": called.decision.rule_id,
        "reason": called.decision.reason,
        "ok": called.result.ok,
        "inputSha256": digest(called.call.input),
    }


def _fields(event: ev.BaseEvent, *names: str) -> dict[str, Any]:
    return event.model_dump(mode="json", include=set(names))


def _values(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
