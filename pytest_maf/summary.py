"""What a session says of its goldens, before and after them, and its exit status."""

from collections import Counter
from typing import Any

import pytest

from maf_ci.core.chat import Usage
from maf_ci.core.errors import MafError
from maf_ci.core.text import counted, inert_log
from maf_ci.goldens.results import CaseAttempt, pass_rate
from maf_ci.goldens.session_folder import Outcome, Plan, SessionFolder
from maf_ci.goldens.verifiers import Check
from pytest_maf.benches import Benches
from pytest_maf.results import write_results

_NO_MODEL = {"scripted": "scripted", "replay": "replayed"}


class Summary:
    """The pytest plugin that sums the goldens up. Under xdist it runs in the controller."""

    def __init__(self, config: pytest.Config, folder: SessionFolder, benches: Benches) -> None:
        self._config, self._folder, self._benches = config, folder, benches
        self._goldens: list[Outcome] = []
        self._excusable = 0
        self._estimated = False
        self._last_lines: list[str] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["maf_session"] = str(self._folder.path)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self) -> None:
        self._show_estimate()

    @pytest.hookimpl(optionalhook=True, trylast=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        self._show_estimate()

    def _show_estimate(self) -> None:
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and self._folder.estimate and not self._estimated:
            self._estimated = True
            terminal.write_line(inert_log(f"maf: {self._folder.estimate}"))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and report.when == "call" and _has_verdict(report, "failed"):
            self._excusable += 1
        # xdist names no phase for a test that took its worker down.
        if report.failed and str(report.when) == "???" and self._folder.outcome(report.nodeid):
            crash = Check(kind="pytest", passed=False, detail=report.longreprtext)
            attempt = CaseAttempt(attempt=1, passed=False, outcomes=(crash,), usage=Usage())
            self._folder.put_outcome(report.nodeid, Outcome(verdict="failed", attempts=(attempt,)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        return ("error", "E", "ERROR") if report.failed and _has_verdict(report, "error") else None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._config.option.collectonly:
            return
        self._goldens = [outcome for outcome in self._folder.outcomes if outcome.verdict != "skipped"]
        codes = pytest.ExitCode
        if session.exitstatus in (codes.OK, codes.TESTS_FAILED, codes.NO_TESTS_COLLECTED):
            self._set_exit_status(session)
        plan = self._folder.plan
        if self._config.option.maf_out and plan and self._goldens:
            self._write_results(session, plan)
        elif self._config.option.maf_out:
            self._last_lines.append("No result was written.")

    def _set_exit_status(self, session: pytest.Session) -> None:
        verdicts, least = self._verdicts(), self._config.option.maf_min_pass_rate
        if not self._goldens:
            self._last_lines.append("--maf-goldens was given, but no golden ran.")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif least is not None and verdicts["failed"]:
            met = verdicts["passed"] / (verdicts["passed"] + verdicts["failed"]) >= least
            self._last_lines.append(f"The pass rate {'meets' if met else 'is below'} the minimum of {least:.0%}.")
            # It excuses only goldens that were judged: no other test, no error, and no session that stopped early.
            if met and session.testsfailed == self._excusable and not (session.shouldfail or session.shouldstop):
                session.exitstatus = pytest.ExitCode.OK

    def _write_results(self, session: pytest.Session, plan: Plan) -> None:
        path = self._config.invocation_params.dir / self._config.option.maf_out
        try:
            write_results(self._config, self._benches, self._folder, plan, path)
        except (MafError, OSError) as error:
            self._last_lines.append(f"The result was not written: {error}")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
        else:
            self._last_lines.append(f"Result: {path.resolve()}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._config.option.collectonly:
            return
        terminalreporter.section("maf goldens")
        for line in (*(self._figures() if self._goldens else ()), *self._last_lines):
            terminalreporter.line(inert_log(line))

    def _figures(self) -> list[str]:
        verdicts, adapters = self._verdicts(), {golden.adapter for golden in self._goldens}
        lines = [pass_rate(verdicts["passed"], verdicts["passed"] + verdicts["failed"], "Passed")]
        if verdicts["xfailed"]:
            lines.append(f"The rate leaves out {counted(verdicts['xfailed'], 'golden')} that failed as expected.")
        if verdicts["error"]:
            lines.append(f"{counted(verdicts['error'], 'golden')} could not be judged.")
        if verdicts["stale"]:
            lines.append(f"{counted(verdicts['stale'], 'recording')} could not be played.")
        usage = Usage.total(golden.usage for golden in self._goldens)
        cost = sum(golden.usage.cost_usd or 0 for golden in self._goldens)
        priced = f", ${cost:.4f}" if cost and "replay" not in adapters else ""
        lines.append(f"{counted(usage.model_calls, 'model call')}, {counted(usage.tokens, 'token')}{priced}.")
        return lines + [f"The model was {word}." for name, word in _NO_MODEL.items() if name in adapters]

    def _verdicts(self) -> Counter[str]:
        return Counter(golden.verdict for golden in self._goldens)


def _has_verdict(report: pytest.TestReport, verdict: str) -> bool:
    # xdist turns tuples into lists, and a collection's report has no properties.
    return ("maf_verdict", verdict) in map(tuple, getattr(report, "user_properties", ()))
