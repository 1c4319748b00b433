"""What an authentic bundle must show to pass the merge gate."""

from collections.abc import Iterator
from dataclasses import dataclass

from maf_ci.attest.evidence import Evidence
from maf_ci.attest.keys import is_dev_secret
from maf_ci.attest.verify import Attestation
from maf_ci.config.verify import VERIFY_FILE, VerifyRules
from maf_ci.core.failure_id import FailureId
from maf_ci.core.text import counted, shorten
from maf_ci.core.verdicts import DELIVERABLE

RUN_AGAIN = "Drop the commit and run maf again."
PROVE_AGAIN = "Comment `/maf prove`, or run `maf prove`, again."


@dataclass(frozen=True)
class Problem:
    """A condition of the merge gate that a commit fails, with the cause and the remedy."""

    condition: str
    cause: str
    remedy: str


def unmet(attestation: Attestation, rules: VerifyRules, repository: str) -> Iterator[Problem]:
    evidence = attestation.evidence
    again = _again(evidence)
    if is_dev_secret(attestation.key):
        yield Problem("signature", "It is signed with dev-secret, which everyone knows.", "Run `maf keygen`.")
    if repository and evidence.repository and repository.casefold() != evidence.repository.casefold():
        yield Problem("repository", f"The run was in {evidence.repository}, not in {repository}.", again)
    if evidence.proof and evidence.outcome != "proved":
        yield Problem("outcome", f"The change is not proved: {shorten(evidence.reason, 300)}", again)
    if not evidence.proof and evidence.outcome not in DELIVERABLE:
        yield Problem("outcome", f"The run ended {evidence.outcome}; only fixed and done pass.", RUN_AGAIN)
    if not evidence.governed:
        yield Problem("governed", "A role ran outside the policy.", "Run maf again without --allow-ungoverned.")
    yield from _checks(evidence, rules)
    yield from _findings(evidence)
    yield from _required(evidence, rules)


def _again(evidence: Evidence) -> str:
    return PROVE_AGAIN if evidence.proof else RUN_AGAIN


def _checks(evidence: Evidence, rules: VerifyRules) -> Iterator[Problem]:
    after = {check.name: check for check in evidence.checks_after}
    missing = [check.name for check in evidence.checks_before if check.name not in after]
    if missing:
        yield Problem("checks", f"These checks did not run on the commit: {', '.join(missing)}.", _again(evidence))
    elif not after and not rules.allow_no_checks:
        yield Problem("checks", "The run had no checks.", f"Configure `checks`, or set allowNoChecks in {VERIFY_FILE}.")
    failing = [check for check in after.values() if check.status != "passed"]
    excused = {FailureId.parse(label).check for label in evidence.inherited}
    earlier = evidence.merge.checks_on_base if evidence.merge else evidence.checks_before
    before = {one.name: set(one.failures) for one in earlier if one.name in excused}
    inherited = all(check.name in before and before[check.name].issuperset(check.failures) for check in failing)
    if failing and not (inherited and rules.allow_inherited_failures):
        yield Problem(
            "checks",
            f"These checks fail on the commit: {', '.join(check.name for check in failing)}.",
            f"They failed before the run too: fix them first, or remove allowInheritedFailures from {VERIFY_FILE}."
            if inherited
            else _again(evidence),
        )


def _findings(evidence: Evidence) -> Iterator[Problem]:
    subject = "pull-request" if evidence.proof else "run"
    gates = [gate for gate in evidence.gates if gate.subject == subject and gate.tree == evidence.tree]
    if not gates:
        yield Problem("findings", "The security gate did not examine the commit.", _again(evidence))
    blocking = sum(gate.blocking for gate in gates)
    if blocking:
        yield Problem("findings", f"The commit has {counted(blocking, 'blocking finding')}.", _again(evidence))


def _required(evidence: Evidence, rules: VerifyRules) -> Iterator[Problem]:
    def broken(key: str, cause: str) -> Problem:
        return Problem(key, cause, f"Run maf again within the rule, or change {key} in {VERIFY_FILE}.")

    if rules.harness_shas is not None and evidence.harness_sha not in rules.harness_shas:
        yield broken("harnessShas", f"The harness {evidence.harness_sha} is not listed.")
    if evidence.scripted and not rules.allow_scripted:
        yield broken("allowScripted", "The model was scripted.")
    for model in evidence.models:
        if rules.models is not None and not {model.name, model.model} & set(rules.models):
            yield broken("models", f"The model {model.name} is not listed.")
    isolation = evidence.isolation
    held = {
        "filesystem": isolation.filesystem,
        "processes": isolation.processes,
        "network": isolation.network == "deny",
    }
    lacking = [kind for kind in rules.isolation if not held[kind]]
    if lacking:
        yield broken("isolation", f"The sandbox ({isolation.mechanism}) did not confine: {', '.join(lacking)}.")
    if rules.approvers is not None:
        listed = {login.removeprefix("@").casefold() for login in rules.approvers}
        for approval in evidence.approvals:
            if approval.approved and approval.by.casefold() not in listed:
                yield broken("approvers", f"{approval.by} approved request {approval.id}, and is not listed.")
