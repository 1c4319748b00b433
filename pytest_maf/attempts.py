"""Runs each golden as often as it may, each time as a new test, and reports it once."""

import tempfile
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from maf_ci.core.errors import MafError
from maf_ci.core.text import counted
from maf_ci.goldens.session_folder import Outcome, SessionFolder
from maf_ci.goldens.trial import Trial
from pytest_maf import isolation
from pytest_maf.benches import Benches
from pytest_maf.failure import sections, write_report
from pytest_maf.golden import Attempt, Golden
from pytest_maf.marker import ATTEMPTS_PLUGIN, MARKER, attempts_of, marker_fault


@dataclass
class _Shared:
    """The fixtures of a class, module or session, which stay set up from one attempt to the next."""

    nextitem: pytest.Item | None
    kept: bool = False


_GOLDEN = pytest.StashKey[Golden]()
_SHARED = pytest.StashKey[_Shared]()
_TIMEOUT = pytest.StashKey[Any]()


def trial_of(item: pytest.Item) -> Trial:
    attempts = item.config.pluginmanager.get_plugin(ATTEMPTS_PLUGIN)
    assert isinstance(attempts, Attempts)
    return attempts.trial_of(item)


class Attempts:
    """The pytest plugin that takes over running a golden, so that it can be tried several times."""

    def __init__(self, config: pytest.Config, folder: SessionFolder, benches: Benches) -> None:
        self._config, self._folder, self._benches = config, folder, benches

    def trial_of(self, item: pytest.Item) -> Trial:
        golden = item.stash[_GOLDEN]
        if not golden.last.trial:
            bench = self._benches.at(self._benches.root_of(item))
            folder = Path(tempfile.mkdtemp(prefix="golden-", dir=isolation.base_folder(self._config)))
            golden.last.trial = Trial(bench, self._benches.id_of(item), len(golden.attempts), folder)
        return golden.last.trial

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        marker = item.get_closest_marker(MARKER)
        if not marker:
            return None
        fault = marker_fault(marker)
        # This stands if the process dies, as it does under pytest-timeout's thread method.
        self._folder.put_outcome(item.nodeid, Outcome.without_verdict(fault or "pytest ended in the middle of it."))
        if fault:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        golden = item.stash[_GOLDEN] = Golden(*attempts_of(marker, self._config))
        renew = isolation.renewer(item)
        while self._attempt(item, golden, nextitem):
            renew()
            self._restart_timeout(item)
        self._conclude(item, golden, marker)
        for report in golden.last.reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        for attempt in golden.attempts:
            attempt.runs.clear()
        del item.stash[_GOLDEN]
        return True

    def _attempt(self, item: pytest.Item, golden: Golden, nextitem: pytest.Item | None) -> bool:
        """Runs the test once, and says whether it must run again."""
        golden.attempts.append(Attempt())
        shared = item.stash[_SHARED] = _Shared(nextitem, kept=len(golden.attempts) < golden.allowed)
        (setup, *later), subtests = isolation.run_unreported(item, nextitem, keep_shared_fixtures=shared.kept)
        golden.last.reports = [setup, *subtests, *later]
        failed = sum(report.failed for report in subtests)
        if failed and later[0].when == "call" and not later[0].failed:
            vars(later[0]).pop("wasxfail", None)
            later[0].outcome, later[0].longrepr = "failed", f"contains {counted(failed, 'failed subtest')}"
        if self._config.option.maf_session and _failed_before_maf(item, golden.last):
            # maf starts pytest without the user's options, and what fails for that reason says nothing of the model.
            why = f"It failed before it ran maf: {golden.last.messages}"
            golden.last.fault = MafError(why, "maf runs it without `addopts`, so set what it needs by an ini key.")
            return False
        return shared.kept or not golden.settled

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        """Only now is it known whether this attempt is the last, whose teardown includes the shared fixtures."""
        if _GOLDEN not in item.stash or not item.stash[_SHARED].kept:
            return (yield)
        shared = item.stash[_SHARED]
        shared.kept = False
        try:
            yield
            shared.kept = not item.stash[_GOLDEN].settled
        finally:
            if not shared.kept:
                isolation.tear_down_shared_fixtures(item, shared.nextitem)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if _GOLDEN not in item.stash:
            return report
        attempt = item.stash[_GOLDEN].last
        if call.excinfo and isinstance(call.excinfo.value, MafError):
            attempt.fault = call.excinfo.value
            # An xfail expects the model to fail, and not the backend or the recording.
            vars(report).pop("wasxfail", None)
            report.outcome, report.longrepr = "failed", str(attempt.fault)
        attempt.reports.append(report)
        return report

    @pytest.hookimpl(wrapper=True, optionalhook=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> Generator[None, object, object]:
        item.stash[_TIMEOUT] = settings
        return (yield)

    def _restart_timeout(self, item: pytest.Item) -> None:
        """pytest-timeout starts one timer for a test, and stops it at the first failure."""
        settings = item.stash.get(_TIMEOUT, None)
        if settings and not settings.func_only:
            self._config.hook.pytest_timeout_cancel_timer(item=item)
            self._config.hook.pytest_timeout_set_timer(item=item, settings=settings)

    def _conclude(self, item: pytest.Item, golden: Golden, marker: pytest.Mark) -> None:
        last, page = golden.last, None
        failed = [report for report in last.reports if report.failed]
        if failed and last.trial and last.trial.runs:
            page = write_report(last.trial)
            failed[-1].sections += sections(last.trial, page)
        if last.fault:
            earlier = [report for attempt in golden.attempts[-2:-1] for report in attempt.reports if report.failed]
            failed[-1].sections += [("the attempt before", report.longreprtext) for report in earlier]
        elif last.verdict != "skipped":
            self._record(item, golden)
        outcome = golden.outcome(page)
        self._folder.put_outcome(item.nodeid, outcome)
        if outcome.verdict != "skipped":
            for report in last.reports:
                report.user_properties = [*report.user_properties, *_properties(golden, marker, outcome)]

    def _record(self, item: pytest.Item, golden: Golden) -> None:
        bench = next((attempt.trial.bench for attempt in golden.attempts if attempt.trial), None)
        if bench and bench.recordings and not bench.replaying:
            takes = [attempt.trial.takes if attempt.trial else [] for attempt in golden.attempts]
            bench.recordings.save(self._benches.id_of(item), takes)


def _failed_before_maf(item: pytest.Item, attempt: Attempt) -> bool:
    began = bool(attempt.trial and attempt.trial.tasks)
    return attempt.verdict == "failed" and "maf" in getattr(item, "fixturenames", ()) and not began


def _properties(golden: Golden, marker: pytest.Mark, outcome: Outcome) -> list[tuple[str, object]]:
    runs = golden.runs
    found: dict[str, object] = {
        "verdict": outcome.verdict,
        "source": marker.kwargs["source"],
        "ref": str(marker.kwargs["ref"]),
        "attempts": len(golden.attempts),
        "outcome": runs[-1].outcome if runs else None,
        "harness": runs[-1].record.started.harness_sha if runs else None,
        "adapter": outcome.adapter or None,
        "model_calls": outcome.usage.model_calls,
        "tokens": outcome.usage.tokens,
        "cost_usd": outcome.usage.cost_usd,
        "passes": golden.passes,
    }
    return [(f"maf_{key}", value) for key, value in found.items() if value is not None]
