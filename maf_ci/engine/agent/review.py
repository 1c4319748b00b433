"""The security role's reading of a diff."""

from pydantic import ValidationError

from maf_ci.config.harness import Harness
from maf_ci.core.errors import BackendError, ConfigError
from maf_ci.core.events import GateRan
from maf_ci.core.findings import Finding
from maf_ci.core.ids import digest
from maf_ci.engine.agent.agents import Agents
from maf_ci.engine.agent.conversation import Conversation
from maf_ci.engine.agent.diff_parts import DiffReader
from maf_ci.engine.agent.models import Models
from maf_ci.engine.agent.prompts import prompt
from maf_ci.engine.agent.quoting import objects_with, quoted
from maf_ci.engine.judge.gate import Review, Subject
from maf_ci.engine.runtime.stops import Halt, NodeFailed, ReviewFailed


class SecurityRole:
    """The gate's `Reviewer`: a model that reads each part of the change."""

    def __init__(self, harness: Harness, agents: Agents, models: Models, diffs: DiffReader) -> None:
        self._harness = harness
        self._agents = agents
        self._models = models
        self._diffs = diffs

    def is_configured(self) -> bool:
        try:
            self._models.backend("security")
        except ConfigError:
            return False
        return True

    def review(self, old: str, tree: str, subject: Subject) -> Review:
        """Raises ReviewFailed unless every part got a readable answer."""
        diff = self._diffs.in_parts(old, "security")
        role = self._harness.role("security")
        findings = []
        for number, part in enumerate(diff.parts, 1):
            key = f"review/{subject}/{tree[:8]}/{number}"
            conversation = self._agents.for_review(role, "gate", key, given_the_diff=True)
            title = f"The diff, part {number} of {len(diff.parts)}" if len(diff.parts) > 1 else "The diff"
            try:
                findings += _ask_for_findings(conversation, quoted(title, part))
            except (NodeFailed, Halt, BackendError) as stop:
                raise ReviewFailed(f"The security review did not finish. {stop}") from stop
        return Review(findings, diff.unread)

    def add_objections(self, old: str, gate: GateRan, no_review: str) -> GateRan:
        """Its findings are all that it has to say."""
        return gate


def read_findings(reply: str) -> list[Finding]:
    """Raises ValueError. All lists count, so that an empty one echoed from the diff cannot hide a real one."""
    answers = objects_with("findings", reply)
    mentions = reply.count('"findings"') - reply.count('\\"findings\\"')
    if not answers or len(answers) < mentions:
        raise ValueError('it holds no whole JSON object with "findings"')
    findings = []
    for answer in answers:
        if not isinstance(answer["findings"], list) or not all(isinstance(one, dict) for one in answer["findings"]):
            raise ValueError('"findings" is not a list of objects')
        findings += [_read_finding(one) for one in answer["findings"]]
    return findings


def _read_finding(written: dict[str, object]) -> Finding:
    given = {key: value for key, value in written.items() if value is not None}
    own = {"severity": str(written.get("severity")).strip().lower(), "source": "review"}
    try:
        finding = Finding.model_validate({**given, **own})
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"a finding's {fault['loc'][0]}: {fault['msg']}") from error
    fingerprint = digest([finding.file, finding.category.lower(), finding.line, finding.severity])[:32]
    return finding.model_copy(update={"fingerprint": fingerprint})


def _ask_for_findings(conversation: Conversation, diff: str) -> list[Finding]:
    reply = conversation.send(f"{prompt('review-request')}\n\n{diff}")
    try:
        return read_findings(reply)
    except ValueError as fault:
        return _ask_again(conversation, str(fault))


def _ask_again(conversation: Conversation, fault: str) -> list[Finding]:
    try:
        return read_findings(conversation.send(f"Your answer could not be read: {fault}. Send only the JSON object."))
    except (ValueError, BackendError) as error:
        raise ReviewFailed(
            f"The security role's review could not be read: {fault}. Asking again did not help: {error}",
            "Run again, or give the security role a stronger model.",
        ) from error
