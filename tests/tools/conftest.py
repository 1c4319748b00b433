import pytest

from maf_ci.config.project import load_project
from maf_ci.core.chat import ToolResult
from maf_ci.policy.rules import Policy
from maf_ci.security.redaction import Redactor
from maf_ci.tools.base import BadInput, Refused, ToolContext
from maf_ci.tools.registry import all_tools
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import Worktree
from tests.support import make_repo


class Bench:
    """A real work tree, and calls that go prepare, decide, run, as the engine's do."""

    def __init__(self, worktree):
        self.worktree, self.root = worktree, worktree.root
        self.policy = Policy(load_project(worktree.repo))
        self.context = ToolContext(
            worktree=worktree,
            role="coder",
            readable=lambda path: self.policy.readable("coder", path),
            redactor=Redactor(),
            run_tests=lambda selection, timeout: ToolResult(output=f"tests {selection} {timeout}"),
            expand=lambda query: f"expanded {query}",
            generate=lambda name: ToolResult(output=f"generated {name}"),
        )

    def prepare(self, tool, **arguments):
        return all_tools()[tool].prepare(self.context, arguments)

    def attempt(self, tool, **arguments):
        try:
            prepared = self.prepare(tool, **arguments)
        except (BadInput, Refused) as error:
            return ToolResult(output=f"{type(error).__name__}: {error}", ok=False)
        decision = self.policy.decide("coder", tool, prepared.paths)
        if decision.verdict != "Allow":
            return ToolResult(output=f"{decision.verdict}: {decision.rule_id}", ok=False)
        return prepared.run()

    def call(self, tool, **arguments):
        result = self.attempt(tool, **arguments)
        assert result.ok, result.output
        return result.output

    def fails(self, tool, **arguments):
        result = self.attempt(tool, **arguments)
        assert not result.ok, result.output
        return result.output

    def read(self, path):
        return (self.root / path).read_bytes()


@pytest.fixture
def bench_of(tmp_path):
    opened = []

    def create(files):
        repo = make_repo(tmp_path / "repo", files)
        opened.append(Worktree.create(Repo(repo), "HEAD", "run"))
        return Bench(opened[0])

    yield create
    for worktree in opened:
        worktree.__exit__()


@pytest.fixture
def bench(bench_of):
    return bench_of({".gitignore": "build/\n", "a.py": "one\ntwo\nthree\n", "src/b.py": "two\n", ".env": "two=2\n"})
