"""One attempt at a golden: real runs of the engine in a folder of their own, with fresh memory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from maf_ci.config.project import Project
from maf_ci.core.chat import Message, ModelRequest, Usage
from maf_ci.core.errors import BackendError, ConfigError, MafError
from maf_ci.core.events import BaseEvent, ModelReplied
from maf_ci.core.ids import digest
from maf_ci.engine.agent.prompts import prompt
from maf_ci.engine.agent.quoting import objects_with, quoted
from maf_ci.engine.runs.closing import INTERRUPTED
from maf_ci.engine.runs.entry import execute
from maf_ci.engine.runtime.budget import DEFAULT_MAX_COST_USD
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.fixtures import Fixture
from maf_ci.goldens.recording import Player, Take
from maf_ci.goldens.spending import CapReached
from maf_ci.goldens.verifiers import Check, GoldenRun, tidied

JUDGE = "judge"


class Trial:
    """One attempt at a golden. A fault that says nothing of the model's work, such as an outage, raises MafError."""

    def __init__(self, bench: Bench, golden: str, attempt: int, folder: Path) -> None:
        self.bench, self.folder = bench, folder
        self.runs: list[GoldenRun] = []
        self.checks: list[Check] = []
        self.case_checks: list[Check] = []
        """All the checks of a corpus's case, where pytest ran it."""
        self.tasks: list[tuple[str, str]] = []
        """The role and the redacted instruction of each run. The role is empty where a model plans."""
        self.takes: list[Take] = []
        self._golden, self._attempt = golden, attempt
        self._replies: list[ModelReplied] = []
        self._places = 0

    @property
    def usage(self) -> Usage:
        return Usage.total(reply.turn.usage for reply in self._replies)

    def place(self) -> Path:
        """A new folder. Its name shows in prompts, so it is always the same."""
        self._places += 1
        return self.folder / str(self._places) / "repo"

    def run(self, fixture: Fixture, *, hidden: Sequence[Path] = (), **asked: Any) -> GoldenRun:
        """`asked` are the command, the instruction and the role."""
        bench = self.bench
        project = bench.project_for(fixture)
        input_sha = digest([fixture.tree, {key: value for key, value in asked.items() if value}])
        player = self._player(project.harness.sha, input_sha)
        limited, by_cap = (project, False) if player else self._within_cap(project)
        instruction = bench.redactor.text(asked.get("instruction") or "")
        self.tasks.append((asked.get("role") or ("" if instruction else "coder"), instruction))
        heard: list[BaseEvent] = []
        request = replace(
            bench.request,
            **asked,
            directory=fixture.root,
            start=fixture.commit,
            project=limited,
            worktree=True,
            state_dir=self.place().with_name("state"),
            hidden_paths=bench.hidden_from(fixture, *hidden),
            backend=player,
        )
        try:
            result = execute(replace(request, subscribers=[*request.subscribers, heard.append]))
        except BaseException:
            # A test's time limit ends the run from outside, and the calls that it made still cost money.
            replies = [event for event in heard if isinstance(event, ModelReplied)]
            self._charge(replies)
            self._keep(replies, project.harness.sha, input_sha)
            raise
        run = GoldenRun(**vars(result), _request=request, _judge=self._judge, _checked=self._checked)
        self.runs.append(run)
        replies = run.record.all(ModelReplied)
        self._charge(replies)
        self._keep(replies, project.harness.sha, input_sha)
        if run.exit_status == INTERRUPTED:
            raise KeyboardInterrupt
        if by_cap and "cost-spent" in run.finished.reasons:
            raise CapReached(bench.spending.limit or 0)
        if player:
            player.finish(cut_short=run.outcome == "error")
        if run.outcome == "error":
            kind = ConfigError if run.exit_status == 2 else MafError
            raise kind(run.reason)
        return run

    def _charge(self, replies: list[ModelReplied]) -> None:
        if not self.bench.replaying:
            self.bench.spending.charge(sum(reply.turn.usage.cost_usd or 0 for reply in replies))

    def _within_cap(self, project: Project) -> tuple[Project, bool]:
        """The run's budget, lowered to what the cap leaves, and whether that is the tighter of the two."""
        spending, budget = self.bench.spending, project.settings.budget
        left = spending.left()
        if left is None or not spending.strict:
            return project, False
        own = budget.max_cost_usd or DEFAULT_MAX_COST_USD
        lowered = budget.model_copy(update={"max_cost_usd": min(own, left)})
        return replace(project, settings=project.settings.model_copy(update={"budget": lowered})), left < own

    def _judge(self, rubric: str, work: str) -> Check:
        message = Message(role="user", text=f"{quoted('The rubric', rubric)}\n\n{work}")
        asked = sum(reply.role == JUDGE for reply in self._replies)
        request = ModelRequest(JUDGE, prompt("judge"), (message,), step=JUDGE, ordinal=asked)
        input_sha = digest(rubric.split())
        player = self._player("", input_sha)
        if player:
            reply = ModelReplied(step=JUDGE, role=JUDGE, backend=player.info, turn=player.complete(request))
        else:
            reply = self.bench.ask(request, self.bench.judge)
        self._keep([reply], "", input_sha)
        verdicts = objects_with("passed", reply.turn.text)
        if not verdicts or not all(isinstance(verdict["passed"], bool) for verdict in verdicts):
            raise BackendError("The judge's answer could not be read.", "Run again, or name a stronger judge.")
        # All count, so that a verdict echoed from the work cannot outvote the judge's own.
        passed = all(verdict["passed"] for verdict in verdicts)
        return Check(kind="llm-judge", passed=passed, detail=str(verdicts[-1].get("reason", "")))

    def _checked(self, check: Check) -> Check:
        self.checks.append(tidied(check, self.bench.redactor.text) if check.detail else check)
        return self.checks[-1]

    def _player(self, harness_sha: str, input_sha: str) -> Player | None:
        if not (self.bench.recordings and self.bench.replaying):
            return None
        return self.bench.recordings.player(self._golden, self._attempt, len(self.takes) + 1, harness_sha, input_sha)

    def _keep(self, replies: list[ModelReplied], harness_sha: str, input_sha: str) -> None:
        self._replies += replies
        if self.bench.recordings:
            self.takes.append(Take.of(replies, harness_sha, input_sha))
