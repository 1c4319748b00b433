"""Goldens that are written as pytest tests, as maf's own commands find and run them."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from maf_ci.attest.keys import SIGNING_KEY_VARIABLE
from maf_ci.checks.describe import clip
from maf_ci.core.errors import ConfigError
from maf_ci.engine.agent.choosing import Chooser
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.corpus import FILE_NAMES, HOME, STARTER, CaseSet, Corpus, corpus_file, default_folder, load_corpus
from maf_ci.goldens.fixtures import files_in
from maf_ci.goldens.results import CaseResult
from maf_ci.goldens.session_folder import API_KEY_VARIABLE, GoldenTest, Order, Outcome, SessionFolder
from maf_ci.goldens.spending import Spending
from maf_ci.workspace.rundir import remove_tree

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
# The marker, a short name for it, or a function that takes the `maf` fixture.
_HOLDS_GOLDENS = re.compile(rb"maf_golden|@[\w.]*golden|def \w+\([^()]*\bmaf\b")
_OUTPUT_CHARACTERS = 3000
_NOTHING_COLLECTED = 5
_ISOLATE = (
    "maf runs them with its own Python. Install there what they import, or keep them in a folder "
    "with a pytest.ini of its own, which leaves out the conftest.py files above it."
)


@dataclass(frozen=True)
class GoldenTests(CaseSet[GoldenTest]):
    """The golden tests of the project in `folder`. Each runs in a pytest process of its own."""

    @cached_property
    def shas(self) -> dict[str, str]:
        return {test.id: test.sha for test in self.cases}

    @property
    def judged(self) -> bool:
        return any(test.judged for test in self.cases)

    @property
    def splits_file(self) -> Path:
        return self.folder / HOME / "splits.json"

    def run(self, bench: Bench, test: GoldenTest, attempts: int, report: Path | None = None) -> Outcome:
        """`report` is where a failed golden's page goes."""
        with _session_folder() as session:
            order = self._order(bench, test, session)
            session.put_order(order)
            session.ledger.write_text(f"{order.spent}\n")
            try:
                ran = _pytest(session, self.folder, [test.file], _environment(bench), f"--maf-attempts={attempts}")
            finally:
                bench.spending.charge(max(0, Spending(ledger=session.ledger).spent - order.spent))
            planned = session.plan.tests if session.plan else ()
            outcome = session.outcome(planned[0].node_id) if planned else None
            if outcome is None:
                outcome = Outcome.without_verdict(f"pytest did not run it:\n{clip(ran.stdout, _OUTPUT_CHARACTERS)}")
            elif outcome.verdict == "skipped":
                outcome = Outcome.without_verdict("It skipped itself. Use a `skipif` mark to leave it out.")
            if report and outcome.report:
                report.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(outcome.report, report)
        # pytest was not told every secret, and so could not redact them all.
        return Outcome.model_validate(bench.redactor.value(outcome.as_json()))

    def _order(self, bench: Bench, test: GoldenTest, session: SessionFolder) -> Order:
        request, flags = bench.request, Chooser(bench.request, bench.project).flags
        copy_of_the_project = [self.folder] if self.folder != bench.project.root.resolve() else []
        return Order(
            golden=test.id,
            root=self.folder,
            checkout=bench.project.root.resolve(),
            harness=dict(bench.project.harness.document),
            policy=request.policy and request.policy.resolve(),
            backend=flags.model_copy(update={"script": flags.script and os.path.abspath(flags.script)}),
            judge=bench.judge,
            require_sandbox=request.require_sandbox,
            hidden_paths=(*request.hidden_paths, session.path, *copy_of_the_project),
            max_cost=bench.spending.limit,
            spent=bench.spending.spent,
            strict_cap=bench.spending.strict,
            recordings=bench.recordings.folder if bench.recordings else None,
            replaying=bench.replaying,
        )


Goldens = Corpus | GoldenTests


def case_result(test: GoldenTest, outcome: Outcome) -> CaseResult:
    return CaseResult(
        task_id=test.id,
        role=outcome.role,
        prompt=outcome.prompt,
        case_sha=test.sha,
        passed=outcome.verdict == "passed",
        attempts=outcome.attempts,
    )


def has_goldens(root: Path) -> bool:
    return bool(corpus_file(default_folder(root)) or _test_files(root, root))


def load_goldens(root: Path, named: str | None = None) -> Goldens:
    """A corpus if `named`, or else the default folder, is one. Otherwise the golden tests in `named` or the project."""
    if named == STARTER:
        return load_corpus(root, named)
    path = root / named if named else default_folder(root)
    if path.suffix == ".py" and path.is_file():
        return collect(root, [path], named or "")
    if path.is_file() or corpus_file(path):
        return load_corpus(root, named)
    folder = path if named else root
    files = _test_files(root, folder) if folder.is_dir() else []
    if not files:
        return load_corpus(root, named)
    corpora = (corpus_file(default_folder(root)), *(file.with_name(name) for file in files for name in FILE_NAMES))
    beside = {file for file in corpora if file and file.is_file() and file.resolve().is_relative_to(folder.resolve())}
    return collect(root, [*files, *sorted(beside)], named or ".")


def collect(root: Path, files: Sequence[Path], name: str) -> GoldenTests:
    """Asks pytest for the goldens in these files. Those that a mark skips are left out."""
    root = root.resolve()
    outside = [file for file in files if not file.resolve().is_relative_to(root)]
    if outside:
        raise ConfigError(f"{outside[0]} is outside the project in {root}.", "Run maf in the project that holds it.")
    with _session_folder() as session:
        session.put_order(Order(root=root))
        paths = [file.resolve().relative_to(root).as_posix() for file in files]
        ran = _pytest(session, root, paths, _environment(None), "--collect-only")
        plan = session.plan
    if ran.returncode not in (0, _NOTHING_COLLECTED):
        raise ConfigError(f"pytest cannot collect the goldens:\n{clip(ran.stdout, _OUTPUT_CHARACTERS)}", _ISOLATE)
    if not plan:
        raise ConfigError(f"pytest finds no golden to run in {name}.", "Mark a test with @pytest.mark.maf_golden.")
    return GoldenTests(root, plan.tests, name)


def _test_files(root: Path, folder: Path) -> list[Path]:
    """Only the files that seem to hold goldens, since the project's other tests may need what maf's Python lacks."""
    folder = folder.resolve()
    if not folder.is_relative_to(root.resolve()):
        return []
    files, marked = [], False
    for name in files_in(root):
        path = root.resolve() / name
        if path.suffix != ".py" or not path.is_file() or name.startswith(".maf/"):
            continue
        source = path.read_bytes()
        marked = marked or b"maf_golden" in source
        if _TEST_FILE.fullmatch(path.name) and path.is_relative_to(folder) and _HOLDS_GOLDENS.search(source):
            files.append(path)
    return [path for path in files if _is_the_projects(path, root.resolve())] if marked else []


def _is_the_projects(path: Path, root: Path) -> bool:
    """Not in a corpus's fixture, nor in an inner project with a `.maf` of its own."""
    folders = [root / folder for folder in path.relative_to(root).parents[:-1]]
    return not any((one / ".maf").is_dir() or (one.name == "fixtures" and corpus_file(one.parent)) for one in folders)


@contextmanager
def _session_folder() -> Iterator[SessionFolder]:
    """pytest's own temporary files go beside the folder, which the sandbox hides."""
    top = Path(tempfile.mkdtemp(prefix="golden-")).resolve()
    try:
        (top / "session").mkdir()
        yield SessionFolder(top / "session")
    finally:
        remove_tree(top)


def _pytest(
    session: SessionFolder, root: Path, files: Sequence[str], environment: dict[str, str], *options: str
) -> subprocess.CompletedProcess[str]:
    command = [
        *(sys.executable, "-B", "-m", "pytest", "-q", "-p", "maf", f"--maf-session={session.path}", *options),
        # The project's usual options, such as -n, --cov or -m, are meant for its other tests.
        *("-o", "addopts=", "-o", f"cache_dir={session.path.with_name('cache')}"),
        f"--basetemp={session.path.with_name('tmp')}",
        *(f"./{file}" for file in files),
    ]
    return subprocess.run(
        command,
        cwd=root,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )


def _environment(bench: Bench | None) -> dict[str, str]:
    """Tests get the model's key, but not the signing key or what the action was given."""
    unwanted = ("INPUT_", "ACTIONS_", "GITHUB_TOKEN", "GH_TOKEN", "PYTEST_ADDOPTS", SIGNING_KEY_VARIABLE)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    if bench and bench.request.api_key:
        environment[API_KEY_VARIABLE] = bench.request.api_key
    return environment
