"""`--maf-out`: a session's goldens as the signed result that `maf goldens compare` reads."""

from pathlib import Path

import pytest

from maf_ci.core.store import write_atomically
from maf_ci.goldens.golden_tests import GoldenTests, case_result
from maf_ci.goldens.results import Results
from maf_ci.goldens.runner import results_before_running
from maf_ci.goldens.session_folder import Outcome, Plan, SessionFolder
from pytest_maf.benches import Benches


def conditions_of(config: pytest.Config, benches: Benches, plan: Plan) -> Results:
    goldens = GoldenTests(plan.root, plan.tests, ".")
    conditions = results_before_running(benches.at(plan.root), goldens, config.option.maf_attempts or 1)
    return conditions.model_copy(update={"passes": config.option.maf_passes or 1})


def write_results(config: pytest.Config, benches: Benches, folder: SessionFolder, plan: Plan, path: Path) -> None:
    """A golden that the session did not reach is an error, so that a part never passes for the whole."""
    not_run = Outcome.without_verdict("The session stopped before it.")
    outcomes = {test: folder.outcome(test.node_id) or not_run for test in plan.tests}
    tests = tuple(test for test in plan.tests if outcomes[test].verdict != "skipped")
    conditions = conditions_of(config, benches, Plan(root=plan.root, tests=tests))
    results = conditions.model_copy(update={"tasks": tuple(case_result(test, outcomes[test]) for test in tests)})
    signer = benches.at(plan.root).request.signer
    assert signer is not None
    write_atomically(path, results.signed(signer))
