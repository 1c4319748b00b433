"""Reports pytest's results by node id, through whatever wraps it (make, tox, uv), and narrows reruns."""

from __future__ import annotations

import builtins
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from maf_ci.checks.probes.maf_results import ResultWriter, frames_of, ours
else:
    from maf_results import ResultWriter, frames_of, ours

# Functions look builtins up here, so the ones below keep the real ones when a test patches them.
__builtins__ = dict(vars(builtins))  # type: ignore[assignment]

_TESTS_FAILED = 1
_NO_TESTS = 5


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    options = early_config.known_args_namespace
    if ours and not (options.version or options.help) and ours.claim():
        early_config.add_cleanup(ours.release)
        early_config.pluginmanager.register(SelectionPlugin(ours, early_config))
        early_config.pluginmanager.register(ReportingPlugin(ours, early_config))


def pytest_configure(config: Any) -> None:
    folder = getattr(config, "workerinput", {}).get("maf_results")
    if folder:
        config.pluginmanager.register(SelectionPlugin(ResultWriter(folder), config))


class _Plugin:
    """Names tests from the repository's root."""

    def __init__(self, results: ResultWriter, config: Any) -> None:
        self.results = results
        self.config = config
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)

    def identify(self, node_id: str) -> str:
        file, separator, name = node_id.partition("::")
        return self.results.relative(f"{self.root}/{file}") + separator + name


class SelectionPlugin(_Plugin):
    """Runs where the tests do, which under xdist is a worker."""

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if not self.results.narrowed:
            return
        tests = [self.identify(item.nodeid) for item in items]
        # A case's id can hold a time or a random value. If it is gone, its function's other cases stand for it.
        self.results.only |= {test.partition("[")[0] for test in self.results.only.difference(tests)}
        name = "" if _is_expression(self.results.name) else self.results.name.lower()
        items[:] = [
            item
            for item, test in zip(items, tests)  # noqa: B905 (runs in the repository's interpreter)
            if self.results.wants(test) and name in test.lower()
        ]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        if _is_expression(self.results.name):
            expressions = filter(None, (self.config.option.keyword, self.results.name))
            self.config.option.keyword = " and ".join(f"({expression})" for expression in expressions)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Spares a rerun the import of every other test module."""
        is_module = isinstance(collector, pytest.Module) and not collector.nodeid.endswith("__init__.py")
        if is_module and not self.results.wants_file(self.identify(collector.nodeid)):
            from _pytest.reports import CollectReport

            return CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo:
            report.maf_frames = frames_of(call.excinfo.tb)


def _is_expression(name: str) -> bool:
    return not {"and", "or", "not"}.isdisjoint(name.split()) and "[" not in name


class _Untouched(int):
    """Stands in for the status of a session with failed tests, to show whether a plugin then sets one of its own."""

    name = "TESTS_FAILED"
    value = _TESTS_FAILED

    def __or__(self, other: int) -> int:
        return int(self) | other if other else self


class ReportingPlugin(_Plugin):
    """Runs in the main process, which under xdist receives the workers' reports."""

    def pytest_configure(self, config: Any) -> None:
        # Stopping early would hide which tests pass, and the exit status is the same either way.
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        if self.results.narrowed and hasattr(config.option, "cov_fail_under"):
            coverage = config.pluginmanager.getplugin("_cov")
            getattr(coverage, "options", config.option).cov_fail_under = 0

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["maf_results"] = self.results.folder

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> Generator[None, Any, None]:
        self.results.end()
        status = session.exitstatus
        shown = _Untouched(status) if status == _TESTS_FAILED else status
        session.exitstatus = shown
        yield
        if session.exitstatus is shown:
            session.exitstatus = status
        elif session.exitstatus and status in (0, _TESTS_FAILED) and not self.results.narrowed:
            self.results.write("error", message="A plugin or conftest.py failed the session.", frames=[])
        # Another runner in the same command may have the wanted tests.
        nothing_wanted = self.results.narrowed and session.exitstatus == _NO_TESTS
        if nothing_wanted or (self.results.carry_on and session.exitstatus == _TESTS_FAILED):
            session.exitstatus = 0

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.fail(report)

    def pytest_runtest_logstart(self, nodeid: str, location: tuple[str, int | None, str]) -> None:
        self.results.write("start", id=self.identify(nodeid), line=(location[1] or 0) + 1)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.fail(report)
            # xdist reports so a test that killed its worker, and goes on with another worker.
            if report.when == "???":
                self.pytest_runtest_logfinish(report.nodeid)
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
