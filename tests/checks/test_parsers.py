"""Each sample has the shape of a real tool's output; test_stacks.py runs the tools themselves."""

import json

import pytest

from maf_ci.checks.parsers import tests as parsed
from maf_ci.checks.parsers.places import Places
from maf_ci.checks.parsers.reports import read_reports
from maf_ci.checks.runner import conclude
from maf_ci.workspace.sandbox import Completed
from tests.support import write

FORMAT = ("lint", None, "format")
SAMPLES = {
    "ruff": ("a b.py", "F401 [*] `os` imported but unused\n --> a b.py:3:8\n  |\n3 | import os\n", ("lint", 3, "F401")),
    "flake8": ("a.py", "./a.py:3:1: E302 expected 2 blank lines", ("lint", 3, "E302")),
    "ruff syntax": ("a.py", "a.py:3:5: invalid-syntax: Expected an identifier", ("build", 3, "invalid-syntax")),
    "ruff format": ("a.py", "unformatted: File would be reformatted\n --> a.py:2:1\n  |\n", FORMAT),
    "older ruff format": ("a.py", "Would reformat: a.py\n1 file would be reformatted", FORMAT),
    "black": ("a.py", "would reformat ROOT/a.py", FORMAT),
    "mypy": ("a.py", 'a.py:3: error: Bad (got "int")  [return-value]\na.py:3: note: x', ("type", 3, "return-value")),
    "tsc": ("a.ts", "a.ts(3,7): error TS2322: Type 'a' is not assignable.", ("type", 3, "TS2322")),
    "tsc in colour": ("a.ts", "\x1b[96ma.ts\x1b[0m:3:7 - \x1b[91merror\x1b[0m TS2322: No.\r\n", ("type", 3, "TS2322")),
    "ESLint": (
        "a.js",
        "ROOT/a.js\n  3:7  error  'x' is unused  no-unused-vars\n  4:1  warning  Hm  eqeqeq\n",
        ("lint", 3, "no-unused-vars"),
    ),
    "Prettier": ("a.js", "[warn] a.js\n[warn] Code style issues found in the above file.", FORMAT),
    "rustc": ("a.rs", "error[E0308]: mismatched types\n --> a.rs:3:5\n  |\n", ("build", 3, "E0308")),
    "go": ("a.go", "# x\n./a.go:3:2: undefined: y", ("build", 3, "")),
    "gcc": ("a.c", "a.c:3:5: error: expected ';'", ("build", 3, "")),
    "Python": (
        "a.py",
        'Traceback (most recent call last):\n  File "ROOT/a.py", line 3, in f\n    1/0\nZeroDivisionError: no',
        ("runtime", 3, ""),
    ),
}


def read(root, output, cwd="."):
    done = Completed(exit_code=1, output=output.replace("ROOT", f"{root}/{cwd}"), timed_out=False, duration_ms=1)
    return conclude("check", "run", done, parsed.Tests(Places(root, cwd)))


@pytest.mark.parametrize(("file", "output", "expected"), SAMPLES.values(), ids=SAMPLES)
def test_diagnostics_name_their_place_from_the_root(tmp_path, file, output, expected):
    write(tmp_path, {f"pkg/{file}": ""})
    [failure] = read(tmp_path, output, "pkg").failures
    assert (failure.file, failure.kind, failure.line, failure.rule) == (f"pkg/{file}", *expected)


def test_places_outside_the_repository_are_not_failures(tmp_path):
    write(tmp_path, {"outside.py": "", "repo/node_modules/a.py": ""})
    assert read(tmp_path / "repo", "../outside.py:1:1: F401 x\nnode_modules/a.py:1:1: F401 x").failures == ()


@pytest.mark.parametrize("content", ["{", "[]", json.dumps({"testResults": [{}]})])
def test_an_unreadable_report_is_never_green(tmp_path, content):
    write(tmp_path, {"a.json": content, "a.xml": content})
    for name in ("a.json", "a.xml"):
        tests = parsed.Tests(Places(tmp_path))
        read_reports([tmp_path / name], tests)
        assert not conclude("check", "run", Completed(0, "", False, 1), tests).passed


def test_endless_nesting_and_endless_numbers_are_only_output(tmp_path):
    nested = '{"Action":' + "[" * 100_000
    write(tmp_path, {"a.json": nested, "a.jsonl": f"{nested}\n", "a.py": ""})
    assert read(tmp_path, nested).status == "failed"
    assert read(tmp_path, f"1..1\nnot ok 1 a\n  ---\n  a.py:{'9' * 5000}\n  ...\n").failures[0].file == "a.py"
    for name in ("a.json", "a.jsonl"):
        tests = parsed.Tests(Places(tmp_path))
        read_reports([tmp_path / name], tests)
        assert tests.cut_short


def test_go_and_cargo_name_a_test_by_the_end_of_a_long_path(tmp_path):
    write(tmp_path, {"b/a.go": ""})
    event = {"Action": "fail", "Package": "x/" * 5000 + "b", "Test": "T", "Output": " a.go:3: no"}
    assert read(tmp_path, json.dumps(event)).failures[0].file == "b/a.go"
    cargo = f"  Running a.rs ({'x/' * 5000}my-crate-1f)\nrunning 1 test\ntest t ... FAILED\n"
    assert read(tmp_path, cargo).failures[0].test_id == "my-crate::t"
