"""Golden cases from history: commits whose tests fail on the parent and pass on the commit."""

import shlex
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from maf_ci.checks.detect.python import TOX
from maf_ci.checks.detect.survey import survey
from maf_ci.checks.detect.tree import Tree
from maf_ci.checks.selection import runs_tests
from maf_ci.config.settings import Settings
from maf_ci.core.errors import ConfigError
from maf_ci.core.ids import new_run_id
from maf_ci.core.signals import CheckResult
from maf_ci.core.text import one_line, shorten
from maf_ci.engine.runtime.workspace import workspace_around
from maf_ci.goldens.history import Candidate, recent_commits, tree_with
from maf_ci.goldens.mined_corpus import MinedCorpus, case_id
from maf_ci.goldens.narrowing import command_for
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import Worktree

CONFIRMED = "confirmed"


@dataclass(frozen=True)
class Mined:
    """What one mining run added and rejected."""

    cases: tuple[str, ...]
    """The ids of the cases that were added."""
    commits: int
    """How many commits were looked at."""
    rejected: dict[str, int]
    """How many of the commits that were run gave no case, by reason."""
    seconds: float

    @property
    def summary(self) -> str:
        tried = len(self.cases) + sum(self.rejected.values())
        reasons = "".join(f"\n  {count}: {reason}" for reason, count in self.rejected.items())
        return (
            f"Confirmed {len(self.cases)} of {tried} candidates, from {self.commits} commits, "
            f"in {self.seconds:.0f} s.{reasons}"
        )


class _Rejected(Exception):
    """The candidate gives no case, for the reason given."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.in_full = f"{reason}: {detail}" if detail else reason


def mine(
    repo: Repo,
    settings: Settings,
    corpus_dir: Path,
    *,
    ref: str = "HEAD",
    limit: int = 20,
    max_commits: int = 1000,
    timeout_seconds: float = 120,
    progress: Callable[[Candidate, str], None] = lambda candidate, verdict: None,
    say: Callable[[str], None] = lambda line: None,
) -> Mined:
    """Adds up to `limit` cases to the corpus, each saved as it is confirmed. Tests run in the sandbox."""
    if min(limit, max_commits, timeout_seconds) <= 0:
        raise ConfigError("The limits on mining must be above zero.", "Give a positive number.")
    started = time.monotonic()
    corpus = MinedCorpus(corpus_dir)
    cases: list[str] = []
    rejected: Counter[str] = Counter()
    commits = 0
    with Worktree.create(repo, repo.resolve(ref), new_run_id()) as worktree:
        settings = _without_tox(worktree, settings)
        bench = None
        for candidate in recent_commits(repo, ref, max_commits):
            commits += 1
            if candidate is None or case_id(candidate) in corpus:
                continue
            # Setup can take minutes, so it waits until there is something to try.
            bench = bench or _MiningTree(worktree, settings, corpus_dir, timeout_seconds, say)
            say(f"[{len(cases)}/{limit} goldens] Trying {candidate.commit[:12]} {shorten(candidate.subject, 60)}")
            try:
                failed = bench.confirm(candidate)
            except _Rejected as reason:
                rejected[str(reason)] += 1
                progress(candidate, reason.in_full)
                continue
            cases.append(corpus.add(candidate, worktree, failed, settings))
            progress(candidate, CONFIRMED)
            if len(cases) == limit:
                break
    return Mined(tuple(cases), commits, dict(rejected), time.monotonic() - started)


def _without_tox(worktree: Worktree, settings: Settings) -> Settings:
    """A detected tox would build an environment and run the whole suite for every candidate.

    What `maf init` wrote into the config counts as detected.
    """
    tree = Tree(worktree.root, worktree.files())
    detected = survey(tree)
    checks = detected.checks if settings.checks is None else settings.checks
    if not (any(check.run == TOX for check in checks) and any(check.run == TOX for check in detected.checks)):
        return settings
    direct = survey(tree, past_tox=True)
    setup = direct.setup if settings.setup == detected.setup else settings.setup
    return settings.model_copy(update={"checks": tuple(filter(runs_tests, direct.checks)), "setup": setup})


class _MiningTree:
    """One worktree and one environment, moved from commit to commit."""

    def __init__(
        self, worktree: Worktree, settings: Settings, corpus_dir: Path, timeout: float, say: Callable[[str], None]
    ) -> None:
        self._worktree = worktree
        self._timeout = timeout
        workspace = workspace_around(worktree, settings)
        self._files, self._suite = workspace.files, workspace.suite
        if not self._suite.specs:
            raise ConfigError("No checks were found to mine with.", "Add a test check to .maf/config.yaml.")
        for spec in filter(runs_tests, self._suite.specs):
            say(f"Mining with `{spec.run}`.")
        say("Setting the project up, which can take minutes.")
        with self._files.installing():
            installed = self._suite.setup()
        if installed and not installed.passed:
            raise ConfigError(f"Setup failed:\n{installed.output[-2000:]}", "Correct `setup` in .maf/config.yaml.")
        self._installed_for = worktree.start_tree
        # A committed corpus holds other commits' trees, and so their fixes.
        self._left_out = [".maf", "tests/goldens/fixtures"]
        corpus = corpus_dir.resolve()
        if corpus.is_relative_to(worktree.repo.root):
            self._left_out.append(str((corpus / "fixtures").relative_to(worktree.repo.root)))

    def confirm(self, candidate: Candidate) -> CheckResult:
        """Leaves the worktree at the parent with the commit's tests, and returns how they fail, run from the root."""
        repo = self._worktree.repo
        fixed = tree_with(repo, candidate.commit, candidate.commit, (), self._left_out)
        broken = tree_with(repo, candidate.parent, candidate.commit, candidate.test_files, self._left_out)
        self._install(fixed)
        with self._files.reading():
            present = set(self._worktree.files())
        files = [path for path in candidate.test_modules if path in present]
        tests = shlex.join(files)
        if not tests:
            raise _Rejected("it only removes tests")
        after = self._run(fixed, tests, "the commit")
        if not after.passed or after.passed_tests == ():
            said = after.failures[0].message if after.failures else after.output.strip().rpartition("\n")[2]
            raise _Rejected("its tests do not pass on the commit", shorten(one_line(said), 200))
        before = self._run(broken, tests, "the parent")
        if before.passed:
            raise _Rejected("its tests pass on the parent too")
        if self._run(broken, tests, "the parent").passed:
            raise _Rejected("its tests are flaky")
        spec = next(spec for spec in self._suite.specs if spec.name == before.name)
        enter = "" if spec.cwd == "." else f"cd {shlex.quote(spec.cwd)} && "
        own_files = [path for path in files if spec.cwd == "." or path.startswith(f"{spec.cwd}/")]
        return before.model_copy(update={"command": enter + command_for(spec, own_files, self._worktree.root)})

    def _install(self, tree: str) -> None:
        self._files.reset(tree)
        if self._needs_setup(tree):
            with self._files.installing():
                installed = self._suite.setup()
            if installed and not installed.passed:
                raise _Rejected("its setup fails")
            self._installed_for = tree

    def _needs_setup(self, tree: str) -> bool:
        if not self._installed_for:
            return True
        changes = self._worktree.repo.changes(self._installed_for, tree)
        return self._suite.needs_setup([change.path for change in changes])

    def _run(self, tree: str, tests: str, side: str) -> CheckResult:
        if not self._installed_for:
            self._install(tree)
        self._files.reset(tree)
        try:
            with self._files.scratch():
                result = self._suite.run_tests(tests, self._timeout)
        except ConfigError as error:
            raise _Rejected("its tests cannot start") from error
        finally:
            if not self._files.scrub():
                self._installed_for = ""
        if result.status == "timed-out":
            own = min(spec.timeout_ms for spec in self._suite.specs if spec.name == result.name)
            limit = f"timeoutMs is {own}" if own < self._timeout * 1000 else f"--timeout is {self._timeout:g} s"
            raise _Rejected(f"its tests time out on {side} ({limit})")
        return result
