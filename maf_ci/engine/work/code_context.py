"""What a role is shown of the repository before it calls any tool."""

from collections.abc import Iterator
from functools import partial

from maf_ci.checks.ci import excerpt
from maf_ci.checks.describe import clip
from maf_ci.config.project import Project
from maf_ci.config.roles import Role
from maf_ci.context.brief import build_brief
from maf_ci.context.compiler import Source
from maf_ci.core.events import ContextCompiled
from maf_ci.core.plan import PlanNode
from maf_ci.core.text import code_block
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runtime.commands import Commands
from maf_ci.engine.runtime.journal import Journal
from maf_ci.engine.runtime.workspace import Workspace
from maf_ci.engine.work.recall import Recall
from maf_ci.engine.work.remaining import Remaining
from maf_ci.policy.rules import Policy

_BACKGROUND_CHARACTERS = 4000


class CodeContext:
    """Gathers the failures, the code behind them and what memory recalls, as far as a role may read them."""

    def __init__(
        self,
        request: RunRequest,
        project: Project,
        workspace: Workspace,
        commands: Commands,
        policy: Policy,
        recall: Recall,
        journal: Journal,
    ) -> None:
        self._request = request
        self._project = project
        self._workspace = workspace
        self._commands = commands
        self._policy = policy
        self._recall = recall
        self._journal = journal

    def for_node(self, node: PlanNode, role: Role, remaining: Remaining) -> str:
        return self._journal.once(f"node/{node.id}/context", partial(self._compile, node, role, remaining)).text

    def files_from_the_root(self, role: str) -> Iterator[str]:
        """The files that the role may read, the shallowest first."""
        with self._workspace.files.reading():
            paths = self._workspace.worktree.files()
        paths = sorted(paths, key=lambda path: (path.count("/"), path))
        return filter(partial(self._policy.readable, role), paths)

    def _compile(self, node: PlanNode, role: Role, remaining: Remaining) -> ContextCompiled:
        files, failing, findings = self._workspace.files, remaining.failing, remaining.baseline.findings
        # The failing tests are run to see which code they reach. Readers work side by side, so only a writer can.
        traces_tests = role.writes and bool(failing)
        if traces_tests:
            self._commands.install()
        with files.scratch() if traces_tests else files.reading():
            brief = build_brief(
                worktree=self._workspace.worktree,
                suite=self._workspace.suite if traces_tests else None,
                task=f"{node.description}\n{self._request.instruction}",
                failing=failing,
                findings=findings,
                base=self._journal.record.base,
                readable=partial(self._policy.readable, role.role),
                read_trusted=self._project.read,
                extra=[*self._background(), *self._recall.for_node(role, node, failing, findings)],
                settings=self._project.settings.context,
            )
        return ContextCompiled(
            node=node.id, text=brief.text, digest=brief.digest, included=brief.included, excluded=brief.excluded
        )

    def _background(self) -> Iterator[Source]:
        """Fenced, so that neither a job's name, a log nor a description can pass for a section of the prompt."""
        for job in self._journal.record.started.ci_failures:
            text = code_block(f"Job: {job.job}\n{excerpt(job)}")
            yield Source(f"ci:{job.job}", "resource", "The log of a failed CI job", text, "failed in CI")
        if self._request.background:
            text = code_block(clip(self._request.background, _BACKGROUND_CHARACTERS))
            yield Source("background", "resource", "Background", text, "given with the request")
