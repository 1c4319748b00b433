"""An authentic bundle, as `maf verify` reports it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from maf_ci.attest.evidence import AttestedCheck, AttestedMerge
from maf_ci.attest.keys import Key, is_dev_secret
from maf_ci.attest.legacy import LegacyAttestation
from maf_ci.attest.verify import Attestation
from maf_ci.core.text import counted, inert_log, one_line

_DEV_SECRET = "dev-secret is known to everyone, so this signature proves nothing and never passes the merge gate."


def describe(attestation: Attestation, patch_checked: bool) -> tuple[str, dict[str, Any]]:
    """Returns the report as text for people, and as JSON for programs."""
    evidence, key = attestation.evidence, attestation.key
    verdicts = Counter(str(call.get("verdict")) for call in evidence.tool_calls)
    findings = sum(len(gate.findings) for gate in evidence.gates)
    blocking = sum(gate.blocking for gate in evidence.gates)
    absent = "withheld: it holds a secret" if evidence.patch_withheld else "not checked: it is not beside the bundle"
    models = ", ".join(model.name for model in evidence.models) or "none"
    rows = {
        "outcome": f"{evidence.outcome}: {evidence.reason}",
        "repository": evidence.repository,
        "commit": evidence.commit or "none",
        "merged": _merged(evidence.merge) if evidence.merge else "",
        "author": f"not maf: it only judged the change since {evidence.parent[:12]}" if evidence.proof else "",
        "patch": "matches its digest" if patch_checked else absent,
        "before": _checks(evidence.checks_before),
        "after": _checks(evidence.checks_after),
        "tried": ", ".join(f"{one.name} {one.result}" for one in evidence.experiments),
        "findings": f"{findings}, {blocking} blocking" if evidence.gates else "the gate did not run",
        "tool calls": f"{len(evidence.tool_calls)}, {verdicts['Deny']} denied, {verdicts['Escalate']} escalated",
        "approved": ", ".join(f"{each.id} by {each.by}" for each in evidence.approvals if each.approved),
        "model": models + (" (its replies came from a file)" if evidence.scripted else ""),
        "harness": f"{evidence.harness_id} {evidence.harness_sha}",
        "governed": "yes" if evidence.governed else "no: a role ran outside the policy",
        "isolation": f"{evidence.isolation.mechanism}, network {evidence.isolation.network}",
        "reachable": ", ".join(evidence.isolation.allow_hosts),
    }
    fields = {"legacy": False, "patchChecked": patch_checked, **evidence.as_json()}
    return _text_and_json(f"Verified: run {evidence.run_id}", key, rows, fields)


def describe_legacy(attestation: LegacyAttestation) -> tuple[str, dict[str, Any]]:
    rows = {
        "outcome": attestation.outcome,
        "format": f"legacy MAF {attestation.generation}; it names no commit, so no merge gate passes it",
    }
    fields = {"legacy": True, "runId": attestation.run_id, "outcome": attestation.outcome}
    return _text_and_json(f"Verified (legacy): run {attestation.run_id}", attestation.key, rows, fields)


def _merged(merge: AttestedMerge) -> str:
    return f"{merge.commit}, with {counted(len(merge.conflicts), 'conflict')}; the patch applies to git's own merge"


def _checks(checks: Sequence[AttestedCheck]) -> str:
    described = []
    for check in checks:
        failures = f" ({counted(len(check.failures), 'failure')})" if check.failures else ""
        described.append(f"{check.name} {check.status}{failures}")
    return ", ".join(described) or "no checks ran"


def _text_and_json(title: str, key: Key, rows: dict[str, str], fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    warnings = [_DEV_SECRET] if is_dev_secret(key) else []
    rows = {**rows, "signed by": f"{key.keyid} ({key.name})", "warning": " ".join(warnings)}
    lines = [one_line(title), *(f"  {name:<11}{one_line(value)}" for name, value in rows.items() if value)]
    return inert_log("\n".join(lines)), {"verified": True, "keyid": key.keyid, "warnings": warnings, **fields}
