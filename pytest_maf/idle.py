"""A corpus when goldens are off: its cases show as skipped, and nothing of maf loads."""

import json
from collections.abc import Iterator

import pytest

from pytest_maf.marker import SKIP


class IdleCorpus(pytest.File):
    """Collects a corpus file's cases as skipped tests."""

    def collect(self) -> Iterator[pytest.Item]:
        try:
            ids = [str(case["id"]) for case in json.loads(self.path.read_bytes())]
        except (ValueError, TypeError, KeyError):
            # YAML, or a fault that a session with goldens will name.
            ids = ["goldens"]
        for id in ids:
            item = _IdleCase.from_parent(self, name=id)
            item.add_marker(pytest.mark.skip(reason=SKIP))
            yield item


class _IdleCase(pytest.Item):
    """A case that is listed, but never run."""

    def runtest(self) -> None:
        pytest.skip(SKIP)

    def reportinfo(self) -> tuple[str, int, str]:
        return str(self.path), 0, self.name
