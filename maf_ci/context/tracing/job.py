"""What the tracers of all languages share."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from maf_ci.checks.suite import CheckSuite
from maf_ci.config.checks import CheckSpec
from maf_ci.context.codebase import nearest_first
from maf_ci.context.spectrum import TracedTest
from maf_ci.core.signals import CheckResult

MAX_FAILING = 24
_MAX_RECORD_BYTES = 50_000_000
_GRACE = 1.25


@dataclass(frozen=True)
class TraceJob:
    """One more run of a failed check."""

    suite: CheckSuite
    spec: CheckSpec
    result: CheckResult
    root: Path
    folder: Path
    """In the sandbox. It holds the probes, their instructions and their record."""
    seconds: float

    @property
    def failing(self) -> list[str]:
        """The ids that name a test within a file or a package."""
        return [failure.test_id for failure in self.result.failures if "::" in failure.test_id]

    @property
    def failing_files(self) -> list[str]:
        return list(dict.fromkeys(map(file_of, self.failing)))

    @property
    def other_files(self) -> list[str]:
        """The test files in which nothing failed, the nearest to a failure first."""
        passing = {file_of(test) for test in self.result.passed_tests or () if "::" in test}
        return nearest_first(passing.difference(self.failing_files), self.failing_files)

    def instruct(self, **fields: object) -> dict[str, str]:
        """Writes what a probe is to do, and gives the variable through which it finds that."""
        common = {"root": str(self.root), "output": str(self.folder / "record"), "seconds": self.seconds}
        (self.folder / "job.json").write_text(json.dumps(common | fields))
        return {"MAF_TRACE_JOB": str(self.folder / "job.json")}

    def run(self, env: Mapping[str, str], *, command: str = "", only: Sequence[str] = ()) -> None:
        spec = self.spec.model_copy(update={"run": command or self.spec.run})
        self.suite.run_with(spec, env=env, only=only, timeout=self.seconds * _GRACE)

    def record(self) -> list[bytes]:
        """The repository's code can write this file, so it is only ever a hint, and may be cut short."""
        record = self.folder / "record"
        if record.is_symlink() or not record.is_file():
            return []
        with record.open("rb") as file:
            return file.read(_MAX_RECORD_BYTES).splitlines()

    def recorded_tests(self) -> Iterator[TracedTest]:
        for line in self.record():
            with contextlib.suppress(ValidationError):
                yield TracedTest.model_validate_json(line)


def file_of(test: str) -> str:
    return test.partition("::")[0]


def spread(tests: Sequence[str], count: int) -> list[str]:
    """At most `count` of them, evenly spaced."""
    if len(tests) <= count:
        return list(tests)
    return [tests[index * len(tests) // count] for index in range(count)]
