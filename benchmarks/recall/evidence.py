"""Each case's failures and coverage, gathered once, so that a ranking can be tried without running any test."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.recall.cases import Case, Place
from maf_ci.config.project import load_project
from maf_ci.context.codebase import Codebase, is_source
from maf_ci.context.evidence import FaultEvidence, failure_places
from maf_ci.context.spectrum import Spectrum, TracedTest
from maf_ci.context.tracing.tracers import trace_tests
from maf_ci.core.ids import digest
from maf_ci.core.signals import CheckResult
from maf_ci.engine.runtime.workspace import workspace_around
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import Worktree


@dataclass(frozen=True)
class Gathered:
    """A case as the ranking sees it, and the answer."""

    row: dict
    root: Path
    code: Codebase
    evidence: FaultEvidence
    places: list[Place]


def gather(case: Case, cache: Path) -> dict | str:
    """A string says why the case does not count."""
    with case.checked_out() as root, Worktree.create(Repo(root), "HEAD", "run") as worktree:
        settings = load_project(Repo(root)).settings
        suite = workspace_around(worktree, settings).suite
        suite.setup()
        worktree.exclude_untracked()
        failing = [result for result in suite.run(suite.specs) if not result.passed]
        if not failing:
            return "the tests pass"
        traced = trace_tests(worktree, suite, failing, settings.context.coverage_timeout_ms / 1000)
        folder = cache / digest(case.id)[:16]
        paths = [path for path in worktree.files() if is_source(path) and (root / path).is_file()]
        for path in paths:
            (folder / "tree" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / path, folder / "tree" / path)
    seen = {"failing": [one.as_json() for one in failing], "traced": [one.as_json() for one in traced]}
    (folder / "evidence.json").write_text(json.dumps({"paths": paths, "places": case.places, **seen}))
    return {"folder": folder.name, "traced": len(traced)}


def gathered(cache: Path, rows: list[dict]) -> Iterator[Gathered]:
    for row in rows:
        root = cache / row["folder"] / "tree"
        stored = json.loads(root.with_name("evidence.json").read_bytes())
        failing = [CheckResult.model_validate(one) for one in stored["failing"]]
        spectrum = Spectrum.of(map(TracedTest.model_validate, stored["traced"]))
        code = Codebase(root, stored["paths"], lambda path: "", failure_places(failing, ()))
        places = [(path, tuple(lines)) for path, lines in stored["places"]]
        yield Gathered(row, root, code, FaultEvidence("", failing, (), {}, spectrum), places)
