"""Lets pytest run one test several times, each as if it were new, and report none of them yet.

pytest has no public way to do that, so all that reaches into it is here.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import pytest
from _pytest.runner import runtestprotocol

try:
    from _pytest.subtests import failed_subtests_key
except ImportError:  # Before pytest 9, subtests are a plugin that keeps no count.
    failed_subtests_key = pytest.StashKey()


class _HeldReports:
    """pytest's hooks, except that a report goes into a list. A subtest's would otherwise be logged at once."""

    def __init__(self, hooks: object, held: list[pytest.TestReport]) -> None:
        self._hooks, self._held = hooks, held

    def __getattr__(self, name: str) -> Any:
        return getattr(self._hooks, name)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._held.append(report)


@contextmanager
def _holding_reports(item: pytest.Item) -> Iterator[list[pytest.TestReport]]:
    held: list[pytest.TestReport] = []
    hooks_for = item.session.gethookproxy
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(item.session, "gethookproxy", lambda path: _HeldReports(hooks_for(path), held))
        yield held


def run_unreported(
    item: pytest.Item, nextitem: pytest.Item | None, *, keep_shared_fixtures: bool
) -> tuple[list[pytest.TestReport], list[pytest.TestReport]]:
    """Gives the reports of the setup, call and teardown, and those of the subtests."""
    # pytest tears down all that the next test does not lie in.
    following = cast(pytest.Item, item.parent) if keep_shared_fixtures else nextitem
    with _holding_reports(item) as subtests:
        phases = runtestprotocol(item, log=False, nextitem=following)
    counts: dict[Any, int] = item.config.stash.get(failed_subtests_key, {})
    counts.pop(getattr(item, "id", item.nodeid), None)
    return phases, subtests


def tear_down_shared_fixtures(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    item.session._setupstate.teardown_exact(nextitem)


def renewer(item: pytest.Item) -> Callable[[], None]:
    """Gives a function that takes from the test all that running it has added since now."""
    markers, properties = list(item.own_markers), list(item.user_properties)

    def renew() -> None:
        item.own_markers[:] = markers
        item.user_properties[:] = properties
        item._report_sections.clear()
        if isinstance(item, pytest.Function) and item.cls:
            vars(item).pop("_instance", None)
            item._obj = None

    return renew


def base_folder(config: pytest.Config) -> Path:
    """pytest keeps it for the last few sessions, so a failure's report outlives the run."""
    factory: pytest.TempPathFactory = config._tmp_path_factory  # type: ignore[attr-defined]
    return factory.getbasetemp()
