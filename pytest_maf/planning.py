"""What is settled once the goldens are collected, before any of them costs money."""

from collections import Counter
from contextlib import suppress

import pytest
from _pytest.skipping import evaluate_skip_marks

from maf_ci.core.errors import ConfigError, MafError
from maf_ci.goldens.estimate import estimate
from maf_ci.goldens.session_folder import GoldenTest, Plan, SessionFolder
from pytest_maf.benches import Benches
from pytest_maf.corpus import CaseItem
from pytest_maf.identity import identify
from pytest_maf.marker import MARKER, attempts_of, marker_fault
from pytest_maf.results import conditions_of


class Planner:
    """The pytest plugin that lists the session's goldens and estimates their cost."""

    def __init__(self, config: pytest.Config, folder: SessionFolder, benches: Benches) -> None:
        self._config, self._folder, self._benches, self._order = config, folder, benches, folder.order

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._order:
            items[:] = [item for item in _goldens(items) if self._order.golden in (None, self._benches.id_of(item))]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        goldens = _goldens(session.items)
        if goldens and (self._order or self._config.option.maf_out):
            try:
                self._folder.put_plan(self._plan(goldens))
            except MafError as error:
                raise pytest.UsageError(str(error)) from error
        if goldens and not self._order:
            # Each golden that needs a model will name the fault itself.
            with suppress(MafError):
                self._folder.put_estimate(self._estimate(goldens))

    def _plan(self, goldens: list[pytest.Item]) -> Plan:
        root, *others = sorted({self._benches.root_of(item) for item in goldens})
        if others:
            raise ConfigError(
                f"A result is of one project, and there are goldens in {root} and in {others[0]}.",
                "Run each apart, or make a .maf folder above them all.",
            )
        tests = sorted(map(self._described, goldens), key=lambda test: test.id)
        [(id, count)] = Counter(test.id for test in tests).most_common(1)
        if count > 1:
            raise ConfigError(f"Two goldens have the id {id!r}.", "Rename one.")
        plan = Plan(root=root, tests=tuple(tests))
        if not self._order:
            # Raises now if the result could not be written later.
            conditions_of(self._config, self._benches, plan)
        return plan

    def _described(self, item: pytest.Item) -> GoldenTest:
        root = self._benches.root_of(item)
        if isinstance(item, CaseItem):
            sha, judged = item.corpus.shas[item.case.id], bool(item.case.judges)
        elif isinstance(item, pytest.Function):
            sha, judged = identify(item, root)
        else:
            sha, judged = "", False
        file = item.path.relative_to(root).as_posix()
        return GoldenTest(id=self._benches.id_of(item), node_id=item.nodeid, file=file, sha=sha, judged=judged)

    def _estimate(self, goldens: list[pytest.Item]) -> str:
        markers = (item.get_closest_marker(MARKER) for item in goldens)
        counts = [attempts_of(marker, self._config) for marker in markers if marker and not marker_fault(marker)]
        least = sum(min(needed, allowed - needed + 1) for needed, allowed in counts)
        bench = self._benches.at(self._benches.root_of(goldens[0]))
        return estimate(bench, len(counts), least, sum(allowed for _, allowed in counts))


def _goldens(items: list[pytest.Item]) -> list[pytest.Item]:
    return [item for item in items if item.get_closest_marker(MARKER) and not _is_skipped(item)]


def _is_skipped(item: pytest.Item) -> bool:
    try:
        return evaluate_skip_marks(item) is not None
    except (TypeError, pytest.fail.Exception):
        # pytest names a faulty mark when it sets the test up.
        return False
