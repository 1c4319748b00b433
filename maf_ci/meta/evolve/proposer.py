"""Asks a model for one edit, from what failed."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from maf_ci.config.files import validate
from maf_ci.core.chat import Message, ModelRequest
from maf_ci.core.errors import ConfigError
from maf_ci.core.events import NodeFinished
from maf_ci.core.store import Store
from maf_ci.core.text import one_line, shorten
from maf_ci.engine.agent.builtin_processors import OPTIONAL
from maf_ci.engine.agent.prompts import prompt
from maf_ci.engine.agent.quoting import objects_with, quoted
from maf_ci.engine.interface.plugins import with_plugins
from maf_ci.engine.interface.seams import Extensions
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.results import CaseResult
from maf_ci.meta.evolve.edits import Proposal
from maf_ci.tools.registry import all_tools

ROLE = "evolver"
_MAX_FAILURES = 12
_MAX_RUNS = 30
_ROLE_KEYS = {"role", "system_prompt", "allowed_tools", "model", "max_tool_iterations", "token_budget", "timeout_ms"}


class Proposer:
    """The conversation with the model that proposes edits. Each round starts it afresh."""

    def __init__(self) -> None:
        self._asked = 0
        self._messages: list[Message] = []

    def propose(self, bench: Bench, failures: Sequence[CaseResult], earlier: Sequence[str]) -> str:
        # Each round begins at another failure, so that a long list is seen in turn.
        start = len(earlier) * _MAX_FAILURES % len(failures) if len(failures) > _MAX_FAILURES else 0
        shown = [*failures[start:], *failures[:start]][:_MAX_FAILURES]
        parts = {
            "The harness": _harness(bench, {case.role or None for case in failures}),
            "Goldens that fail": "\n\n".join(_failure(one) for one in shown),
            "What went wrong in recent real runs": _history(Store(bench.project.root / ".maf")),
            "Edits tried already": "\n".join(earlier),
        }
        self._messages = []
        return self._ask(bench, "\n\n".join(quoted(title, text) for title, text in parts.items() if text))

    def revise(self, bench: Bench, fault: str) -> str:
        return self._ask(bench, f"That cannot be tried: {fault}\nSend one corrected proposal.")

    def _ask(self, bench: Bench, text: str) -> str:
        self._messages.append(Message(role="user", text=text))
        request = ModelRequest(ROLE, prompt(ROLE), tuple(self._messages), step=ROLE, ordinal=self._asked)
        self._asked += 1
        reply = bench.ask(request).turn.text
        self._messages.append(Message(role="assistant", text=reply.strip() or "(nothing)"))
        return reply


def read_proposal(reply: str) -> Proposal:
    found = objects_with("edit", reply)
    if len(found) != 1:
        raise ConfigError('The reply must hold exactly one JSON object with "edit".')
    return validate(Proposal, found[0], "The proposal")


def _harness(bench: Bench, roles: set[str | None]) -> str:
    harness = bench.project.harness
    shown = [role for name, role in harness.roles.items() if None in roles or name in roles]
    described = {
        "roles": [role.model_dump(mode="json", include=_ROLE_KEYS, exclude_none=True) for role in shown],
        "processors": [bundle.name for bundle in harness.processor_bundles] or list(OPTIONAL),
        "plannerRecall": harness.planner_recall.as_json(),
        "knownTools": sorted(all_tools()),
        "knownProcessors": [*OPTIONAL, *(kind.name for kind in with_plugins(Extensions()).processors)],
    }
    return json.dumps(described, indent=1, ensure_ascii=False)


def _failure(result: CaseResult) -> str:
    last = result.attempts[-1]
    failed = [check for check in last.outcomes if not check]
    task = shorten(result.prompt, 600) or "fix the checks"
    lines = [f"{result.task_id} (role: {result.role or 'planned'})", f"Task: {task}"]
    lines += ["A hidden check failed." if one.hidden else f"{one.kind}: {shorten(one.detail, 600)}" for one in failed]
    return "\n".join([*lines, f"Last words: {shorten(last.output, 400)}"])


def _history(store: Store) -> str:
    troubles: Counter[str] = Counter()
    for run_id in store.run_ids()[-_MAX_RUNS:]:
        # These are only hints, so a damaged log is skipped.
        with suppress(ConfigError):
            record = store.record(run_id)
            found = [f"{one.role} was refused {one.call.tool}: {one.decision.reason}" for one in record.refused_calls]
            found += [node.output for node in record.all(NodeFinished) if node.status == "failed"]
            if record.finished and record.finished.outcome in ("not-fixed", "blocked"):
                found.append(f"{record.finished.outcome}: {record.finished.reason}")
            troubles.update(dict.fromkeys((shorten(one_line(text), 300) for text in found), 1))
    return "\n".join(f"In {count} of the runs: {text}" for text, count in troubles.most_common(15))
