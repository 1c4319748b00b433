"""Tracing Go, with a cover profile for each test."""

import functools
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from maf_ci.context.spectrum import TracedTest
from maf_ci.context.tracing.job import MAX_FAILING, TraceJob, file_of, spread
from maf_ci.core.signals import CheckResult

_MAX_PASSING = 120
_MAX_STRETCH_LINES = 500
_TEST_ID = re.compile(r"[^:\s]+::((?:Test|Example|Fuzz)\w*)(?:/\S*)?")
_ALL_PACKAGES = re.compile(r"(\bgo test\b[^;&|\n]*? )\./\.\.\.(?!\S)")
_STRETCH = re.compile(r"(\S{1,500}\.go):(\d{1,7})\.\d+,(\d{1,7})\.\d+")
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")


def can_trace(result: CheckResult) -> bool:
    return any(_TEST_ID.fullmatch(failure.test_id) and ".go:" in failure.detail for failure in result.failures)


def trace(job: TraceJob) -> Iterator[TracedTest]:
    packages = job.failing_files
    passing = [test for test in job.result.passed_tests or () if file_of(test) in packages]
    # A test with subtests says less than they do, one by one.
    parents = {test[:at] for test in (*job.failing, *passing) for at in range(len(test)) if test[at] == "/"}
    lines = []
    for outcome, tests, count in (("failed", job.failing, MAX_FAILING), ("passed", passing, _MAX_PASSING)):
        leaves = [test for test in tests if test not in parents and _TEST_ID.fullmatch(test)]
        lines += [f"{outcome} {_name_and_pattern(test)}\n" for test in spread(leaves, count)]
    (job.folder / "tests").write_text("".join(lines))

    # Through GOFLAGS, these reach `go test` in a Makefile too. The command's own tags and flags still hold.
    flags = f" -coverpkg=./... -vet=off '-exec=sh {job.folder}/maf_trace_go.sh'"
    command = _ALL_PACKAGES.sub(lambda found: found[1] + shlex.join(packages), job.spec.run)
    command = f'export GOFLAGS="$GOFLAGS"{shlex.quote(flags)}\n{command}'
    job.run({"MAF_TRACE_SECONDS": f"{job.seconds / 4:.3f}"}, command=command)
    return _recorded_tests(job)


def _name_and_pattern(test: str) -> str:
    levels = test.partition("::")[2].split("/")
    literals = (_SPECIAL.sub(r"\\\g<0>", level) for level in levels)
    return f"{levels[0]} {'/'.join(f'^{literal}$' for literal in literals)}"


def _recorded_tests(job: TraceJob) -> Iterator[TracedTest]:
    """Each line holds an outcome, and then the stretches of code that ran. A test that panics leaves none."""
    locate = functools.cache(functools.partial(_locate, job.root, job.spec.cwd))
    for entry in job.record():
        lines: dict[str, set[int]] = defaultdict(set)
        for file, first, last in _STRETCH.findall(entry.decode(errors="replace")):
            if locate(file):
                lines[locate(file)].update(range(int(first), int(last) + 1)[:_MAX_STRETCH_LINES])
        if lines:
            yield TracedTest(failed=entry.startswith(b"failed"), lines={path: sorted(lines[path]) for path in lines})


def _locate(root: Path, cwd: str, file: str) -> str:
    """A profile names a file by its package's import path, some tail of which is its folder."""
    parts = file.split("/")
    tails = (Path(folder, *parts[start:]) for start in range(len(parts)) for folder in (cwd, "."))
    return next((str(tail) for tail in tails if os.path.isfile(root / tail)), "")
