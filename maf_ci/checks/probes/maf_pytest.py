"""Reports pytest's results by node id, through whatever wraps it (make, tox, uv), and narrows reruns."""

from __future__ import annotations

import os
import traceback
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from maf_ci.checks.probes.maf_results import Results
else:
    from maf_results import Results


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    options = early_config.known_args_namespace
    results = None if options.version or options.help else Results.claim()
    if results:
        results.write("begin")
        early_config.add_cleanup(results.release)
        early_config.pluginmanager.register(Selection(results, early_config))
        early_config.pluginmanager.register(Reporting(results, early_config))


def pytest_configure(config: Any) -> None:
    folder = getattr(config, "workerinput", {}).get("maf_results")
    if folder:
        config.pluginmanager.register(Selection(Results(folder), config))


class _Plugin:
    def __init__(self, results: Results, config: Any) -> None:
        self.results = results
        self.config = config

    def identify(self, node_id: str) -> str:
        file, separator, name = node_id.partition("::")
        root = getattr(self.config, "rootpath", None) or self.config.rootdir
        return self.results.relative(os.path.join(root, file)) + separator + name


class Selection(_Plugin):
    """Runs where the tests do, which under xdist is a worker."""

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self.results.wants(self.identify(item.nodeid))]

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Spares a rerun the import of every other test module."""
        unwanted = self.results.only and self.identify(collector.nodeid) not in self.results.files
        if unwanted and isinstance(collector, pytest.Module) and not collector.nodeid.endswith("__init__.py"):
            from _pytest.reports import CollectReport

            return CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo:
            report.maf_frames = [[frame.f_code.co_filename, line] for frame, line in traceback.walk_tb(call.excinfo.tb)]


class Reporting(_Plugin):
    def pytest_configure(self, config: Any) -> None:
        # Stopping early would hide which tests pass, and the exit status is the same either way.
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        if self.results.only and hasattr(config.option, "cov_fail_under"):
            coverage = config.pluginmanager.getplugin("_cov")
            getattr(coverage, "options", config.option).cov_fail_under = 0

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["maf_results"] = self.results.folder

    def pytest_sessionfinish(self) -> None:
        self.results.write("end")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.fail(report)

    def pytest_runtest_logstart(self, nodeid: str, location: tuple[str, int | None, str]) -> None:
        self.results.write("start", id=self.identify(nodeid), line=(location[1] or 0) + 1)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.fail(report)
        elif report.passed and report.when == "call" and not hasattr(report, "wasxfail"):
            self.results.write("passed", id=self.identify(report.nodeid))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.results.write("finish", id=self.identify(nodeid))

    def fail(self, report: Any) -> None:
        self.results.write(
            "failed",
            id=self.identify(report.nodeid),
            message=getattr(getattr(report.longrepr, "reprcrash", None), "message", ""),
            detail=report.longreprtext,
            frames=getattr(report, "maf_frames", []),
        )
