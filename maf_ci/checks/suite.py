"""A repository's setup, checks, fixers and generators, run in a sandbox on a run's tree."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from urllib.parse import unquote

from maf_ci.checks import blocked, startup
from maf_ci.checks.autofix import keep_related
from maf_ci.checks.detect.plan import plan_for
from maf_ci.checks.detect.tree import Tree
from maf_ci.checks.environment import Environment
from maf_ci.checks.installing.go_cache import GoCache, go_commands
from maf_ci.checks.installing.installation import Installation
from maf_ci.checks.jest_cache import JestCache
from maf_ci.checks.manifests import MANIFEST
from maf_ci.checks.parsers.places import Places
from maf_ci.checks.parsers.tests import Tests
from maf_ci.checks.products.borrowed import BorrowedProducts
from maf_ci.checks.products.from_setup import SetupProducts
from maf_ci.checks.products.recipes import Build
from maf_ci.checks.runner import CheckRunner, conclude
from maf_ci.checks.selection import runs_tests, with_tests
from maf_ci.config.checks import CheckSpec, Generator
from maf_ci.config.settings import Settings
from maf_ci.core.errors import ConfigError
from maf_ci.core.signals import CheckResult
from maf_ci.security.redaction import Redactor
from maf_ci.workspace.sandbox import Completed, Sandbox
from maf_ci.workspace.worktree import Worktree

SETUP = "setup"
_MAX_NAMED_TESTS = 200
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|PWD|CREDENTIAL|AUTH|DSN|PRIVATE", re.I)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^@\s]+)@")
_MIN_SECRET = 8
_NEVER_PASSED = re.compile(r"MAF_SIGNING_KEY|INPUT_.*|ACTIONS_.*_TOKEN")


class CheckSuite:
    """Runs a repository's setup, checks, fixers and generators, whether configured or detected."""

    def __init__(self, worktree: Worktree, sandbox: Sandbox, settings: Settings) -> None:
        self.sandbox = sandbox
        self.root = worktree.root
        self._worktree = worktree
        self._settings = settings
        passed = _passed_variables(settings.pass_env)
        self.env: Mapping[str, str] = {**settings.env, **passed}
        self.secrets = _secrets(passed)
        sandbox.allow_services(startup.service_rules(self.env))
        self._environment = Environment(worktree, sandbox, self.env)
        self.conceal: Callable[[str], str] = Redactor.for_environment(self.secrets).text
        """Applied to all output before it is cut."""
        self._runner = CheckRunner(self._environment, worktree.root, sandbox.tmp, self._redact)
        self.jest_cache = JestCache(sandbox.tmp, worktree.directory / "jest")
        plan = plan_for(Tree(worktree.root, worktree.files()), settings, worktree.repo.root)
        self.plan = plan
        self.generators, self.detected = plan.generators, plan.detected
        self.installation = Installation(plan, settings, self.env, worktree, sandbox, self._environment, self._runner)
        self.setup_command = plan.setup
        self._built_by_setup = SetupProducts(worktree, plan.setup)
        self._borrowed = BorrowedProducts(worktree, plan.generators, self._build)
        self._started: set[str] = set()
        names = Counter([SETUP, *(spec.name for spec in self.specs)])
        repeated = [name for name, count in names.items() if count > 1]
        if repeated:
            raise ConfigError(
                f"The name {repeated[0]!r} is taken.", "Give each check its own name, other than `setup`."
            )

    @property
    def specs(self) -> tuple[CheckSpec, ...]:
        """The checks, less those that the run has had to leave out."""
        return tuple(spec for spec in self.plan.checks if spec.name not in self.installation.left_out)

    def setup(self, expected: Sequence[CheckSpec] | None = None) -> CheckResult | None:
        """A failed install is a result, since the change under repair may have broken it.

        `expected` are the checks that are likely to run, if not all. Caches are filled only for those.
        """
        startup.require_services(self.env)
        self._built_by_setup.clear()
        done = self.installation.run()
        borrowed = self._environment.bridge.untouched_copies()
        self._borrowed.watch(borrowed)
        if self.installation.has_installed:
            self._built_by_setup.record(borrowed, self._environment.own_venv)
        if done is None or done.exit_code == 0:
            self._fill_go_cache(self.specs if expected is None else expected)
        if done is None:
            return None
        if done.exit_code == 127 and SETUP not in self._started:
            said = startup.missing_program(done.output)
            if said:
                raise startup.cannot_start(f"Setup (`{self.setup_command}`)", said)
        blocked.require_not_blocked("Setup", done)
        self._started.add(SETUP)
        result = conclude(SETUP, self.setup_command, done, Tests(Places(self._worktree.root), self._redact))
        advice = "\nSetup timed out. If it is only slow, raise `setupTimeoutMs`." if done.timed_out else ""
        return result.model_copy(update={"failures": (), "passed_tests": None, "output": result.output + advice})

    def detect_setup_again(self) -> bool:
        """For the files that are now on disk. The checks stay as they are. Returns whether the command changed."""
        worktree, earlier = self._worktree, self.setup_command
        plan = plan_for(Tree(worktree.root, worktree.files()), self._settings, worktree.repo.root)
        self.setup_command = plan.setup
        if self.setup_command != earlier:
            self.installation.take_setup_of(plan)
            self._built_by_setup = SetupProducts(worktree, self.setup_command)
        return self.setup_command != earlier

    @contextmanager
    def with_variables(self, variables: Mapping[str, str]) -> Iterator[None]:
        """Every command that runs inside the block also gets these."""
        self._environment.for_now = variables
        try:
            yield
        finally:
            self._environment.for_now = {}

    def needs_setup(self, changed: Sequence[str]) -> bool:
        """Whether these paths hold a manifest, or the source of something that `setup` built."""
        if not self.setup_command:
            return False
        return self.changes_dependencies(changed) or self._built_by_setup.depend_on(changed)

    def changes_dependencies(self, changed: Sequence[str]) -> bool:
        return any(map(MANIFEST.search, changed))

    def affected(self, changed: Sequence[str] | None) -> tuple[CheckSpec, ...]:
        return tuple(spec for spec in self.specs if changed is None or not spec.paths or _matching(spec.paths, changed))

    def run(self, specs: Sequence[CheckSpec], timeout: float | None = None) -> tuple[CheckResult, ...]:
        """`timeout` is for all of them together."""
        deadline = None if timeout is None else time.monotonic() + timeout
        results = []
        for spec in specs:
            if spec.name in self.installation.left_out:
                continue
            result = self._run(spec, None if deadline is None else deadline - time.monotonic())
            # Once a check has started, only a change to the tree can stop it, and that is a failure like any other.
            if spec.name in self._started or self._has_started(spec, result):
                self._started.add(spec.name)
                results.append(result)
        return tuple(results)

    def hold_to(self, specs: Sequence[CheckSpec], results: Sequence[CheckResult]) -> None:
        """Takes over what the first run of `specs` showed, which a resumed run knows only from its log."""
        ran = {result.name for result in results}
        self.installation.may_leave_out = False
        if SETUP in ran:
            self.installation.make_binding()
        for spec in specs:
            if spec.name not in ran:
                self.installation.left_out.setdefault(spec.name, "It could not start")

    def rerun(self, failed: Sequence[CheckResult], timeout: float | None = None) -> tuple[CheckResult, ...]:
        """The results may hold only the failing tests, so they are not for `compare`."""
        results = []
        for result in failed:
            tests = [failure.test_id for failure in result.failures]
            results.append(self.run_only(result.name, tests if all(tests) else (), timeout))
        return tuple(results)

    def run_only(self, check: str, tests: Sequence[str] = (), timeout: float | None = None) -> CheckResult:
        """One check, narrowed to these tests or test files where its runner allows that. With none, it runs in full."""
        spec = self._spec(check)
        self.jest_cache.lend()
        if len(tests) > _MAX_NAMED_TESTS:
            tests = ()
        if tests and spec.rerun:
            return self._run(with_tests(spec, list(tests)), timeout)
        return self._run(spec, timeout, only=tests)

    def run_tests(self, filter: str, timeout: float | None) -> CheckResult:
        """`filter` is test files, test ids or part of a name."""
        specs = [spec for spec in self.specs if runs_tests(spec)] or list(self.specs)
        if not specs:
            output = "This repository has no checks. Its maintainer can add `checks` to .maf/config.yaml."
            return CheckResult(name="tests", command="", status="failed", output=output)
        if filter.strip() and "\0" not in filter:
            return self._borrowed.checked("tests", lambda: _merged(self._runner.run_filtered(specs, filter, timeout)))
        return _merged([self._run(spec, timeout) for spec in specs])

    def run_with(self, spec: CheckSpec, *, env: Mapping[str, str], only: Sequence[str], timeout: float) -> None:
        """Runs a check's command with more variables, on any test files in `only`, and reads nothing from it."""
        self._runner.run_unread(spec, timeout, only, env)

    def run_for_model(self, command: str, timeout: float) -> Completed:
        return self._environment.run_for_model(command, timeout, self.secrets)

    def autofix(self, result: CheckResult) -> str | None:
        spec = next((spec for spec in self.specs if spec.name == result.name), None)
        if not spec or not spec.fix:
            return None
        before = self._worktree.savepoint()
        done = self._environment.run(spec.fix, timeout=spec.timeout_ms / 1000, cwd=spec.cwd)
        said = startup.missing_program(done.output) if done.exit_code == 127 else None
        if said:
            raise startup.cannot_start(f"The fixer of `{spec.name}` (`{spec.fix}`)", said)
        if done.timed_out:
            before.roll_back()
        else:
            keep_related(self._worktree, before, spec, result, lambda: self._run(spec, None))
        return spec.fix

    def generate(self, generator: Generator) -> Completed:
        """It reaches the package registries, as setup does. One that fails leaves nothing."""
        before = self._worktree.savepoint()
        timeout = self._settings.setup_timeout_ms / 1000
        done = self._environment.run(generator.run, timeout=timeout, cwd=generator.cwd, registries=True)
        if done.exit_code != 0:
            before.roll_back()
        blocked.require_not_blocked(f"The generator `{generator.name}`", done)
        return done

    def _fill_go_cache(self, specs: Sequence[CheckSpec]) -> None:
        cache = GoCache(self._environment, self.root, self.sandbox.tmp, self._settings.setup_timeout_ms / 1000)
        for command in go_commands(specs, Tree(self.root, self._worktree.files()).text):
            cache.fill(command)

    def _has_started(self, spec: CheckSpec, result: CheckResult) -> bool:
        """False for a guessed linter that cannot start, which must not keep the tests from running."""
        try:
            startup.require_started(result)
            blocked.require_check_not_blocked(result)
        except ConfigError as error:
            is_extra = not runs_tests(spec) and any(map(runs_tests, self.specs))
            if not (self.plan.guessed_checks and is_extra and self.installation.may_leave_out):
                raise
            self.installation.leave_out(spec.name, error.cause)
            return False
        return True

    def _run(self, spec: CheckSpec, timeout: float | None, only: Sequence[str] = ()) -> CheckResult:
        with self.followed(spec.name):
            return self._borrowed.checked(spec.name, lambda: self._runner.run(spec, timeout, only))

    def followed(self, name: str) -> AbstractContextManager[None]:
        """If the block takes long, the person who waits is told under this name how it is going."""
        return self.sandbox.pulse.during(name, self._redact)

    def _build(self, build: Build) -> CheckResult:
        """Rebuilds a borrowed product, and leaves the tree's own files as they were."""
        before = self._worktree.savepoint()
        done = self._environment.run(build.command, timeout=self._settings.setup_timeout_ms / 1000, cwd=build.cwd)
        before.roll_back()
        return conclude("build", build.command, done, Tests(Places(self._worktree.root, build.cwd), self._redact))

    def _redact(self, text: str) -> str:
        return self.conceal(text)

    def _spec(self, name: str) -> CheckSpec:
        return next(spec for spec in self.specs if spec.name == name)


def _matching(patterns: Sequence[str], paths: Sequence[str]) -> bool:
    from pathspec import GitIgnoreSpec

    return any(GitIgnoreSpec.from_lines(patterns).match_files(paths))


def _passed_variables(names: Sequence[str]) -> dict[str, str]:
    refused = [name for name in names if _NEVER_PASSED.fullmatch(name)]
    if refused:
        raise ConfigError(f"passEnv names {refused[0]}, which the repository's code must never see.", "Remove it.")
    return {name: os.environ[name] for name in names if name in os.environ}


def _secrets(passed: Mapping[str, str]) -> tuple[str, ...]:
    """A short password such as `postgres` is redacted where it stands in its address, and not as a word."""
    found = []
    for name, value in passed.items():
        password = _URL_PASSWORD.search(value)
        if password:
            found += [value, *(text for text in (password[1], unquote(password[1])) if len(text) > _MIN_SECRET)]
        elif _SECRET_NAME.search(name) and len(value) >= _MIN_SECRET:
            found.append(value)
    return tuple(dict.fromkeys(found))


def _merged(results: list[CheckResult]) -> CheckResult:
    shown = [result for result in results if not result.passed] or results
    counted = [result.passed_tests for result in results if result.passed_tests is not None]
    return shown[0].model_copy(
        update={
            "output": "\n".join(result.output for result in shown),
            "failures": tuple(failure for result in shown for failure in result.failures),
            "passed_tests": tuple(test for tests in counted for test in tests) if counted else None,
        }
    )
