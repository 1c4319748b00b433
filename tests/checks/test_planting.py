import re
import subprocess
import sys

import pytest

from maf_ci.checks.assertions import assertions_of, is_loosened
from maf_ci.checks.planting import javascript, python
from maf_ci.checks.planting.choice import plant_in
from maf_ci.checks.planting.scripts import Script, script_of, with_late_failure
from maf_ci.checks.substance import alters_code
from maf_ci.config.checks import CheckSpec


def test_every_planted_python_test_fails_on_its_own_assertion(tmp_path):
    kinds = [kind for kind in (*python._FAILING_CODE, python.DOCTEST) if not kind.startswith("numpy")]
    planted = python.plant("test_a.py", "def test_a():\n    pass", kinds, "mark")
    (tmp_path / "test_a.py").write_text(planted.text)
    command = [sys.executable, "-m", "pytest", "-q", "--doctest-modules", "--tb=line", "-rf"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    failed = "\n".join(line for line in output.splitlines() if "FAILED" in line)
    assert [test.assertion for test in planted.tests if test.name not in failed] == []
    assert not re.search("TypeError|NameError|AttributeError", output)


@pytest.mark.stacks
def test_every_planted_use_of_nodes_assert_fails(tmp_path):
    source = 'const { test } = require("node:test");\nconst assert = require("assert");\ntest("a", () => {})'
    kinds = [kind for kind in javascript._FAILING_CODE if kind.startswith("assert")]
    (tmp_path / "a.test.js").write_text(javascript.plant("a.test.js", source, kinds, "mark").text)
    command = ["node", "--test", "--test-reporter=tap"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert f"# pass 1\n# fail {len(kinds)}\n" in output


def test_few_files_cover_every_kind_of_assertion():
    sources = {
        "test_a.py": "def test_a():\n    assert 1\n",
        "test_b.py": "def test_b():\n    assert 2\n",
        "test_c.py": "import pytest\n\ndef test_c():\n    with pytest.raises(OSError):\n        assert 3\n",
        "d.test.ts": 'it("d", () => expect(f()).not.toEqual(1));\n',
    }
    planted = {file.path: {test.assertion for test in file.tests} for file in plant_in(sources, ["test_b.py"], "m")}
    assert planted == {
        "test_b.py": {"assert"},
        "test_c.py": {"pytest.raises"},
        "d.test.ts": {"throw", "expect.toEqual"},
    }


@pytest.mark.parametrize(
    ("language", "before", "after"),
    [
        ("python", "import sys\nok = f()\n", "sys.exit(0 if ok else 1)\n"),
        ("python", "import sys\nif not f():\n    sys.exit(1)\n\n", ""),
        ("python", "import sys\n", "if f():\n    sys.exit(1)\nelse:\n    sys.exit()\n"),
        ("python", "import click\n\n", 'if __name__ == "__main__":\n    cli()\n'),
        ("javascript", 'const f = require("./f");\nconst ok = f();\n', "process.exit(ok ? 0 : 1);\n"),
    ],
)
def test_a_failure_is_planted_just_before_a_script_can_end_well(language, before, after):
    planted = with_late_failure(Script(language, before + after if after else before[:-1]))
    assert re.split(r"raise AssertionError\n|;throw new Error\(\);\n", planted) == [before, after]


@pytest.mark.parametrize(
    ("command", "found"),
    [
        ("python -S check.py -v 2>&1 && true", True),
        ("npm run -s verify", True),
        ("make", True),
        ("python check.py | grep -q 5", False),
        ("python check.py || true", False),
        ("npm run verify; git diff --exit-code", False),
        ('test "$(python check.py)" = 5', False),
    ],
)
def test_a_failure_is_planted_only_in_a_script_whose_status_counts(command, found):
    files = {
        "check.py": "import calc\n",
        "package.json": '{"scripts": {"verify": "python check.py"}}',
        "Makefile": "all: check\ncheck:\n\t@python check.py\n",
    }
    script = script_of(CheckSpec(name="c", run=command), lambda path: files.get(path, ""))
    assert (script.path if script else None) == ("check.py" if found else None)


@pytest.mark.parametrize(
    ("was", "now", "loosened"),
    [
        ("assert f() == 5", "assert f() != 5", True),
        ("self.assertEqual(f(), 5)", "self.assertLess(f(), 5)", True),
        ("expect(f()).toBe(5)", "expect(f()).not.toBe(5)", True),
        ("assert f() == 5", "assert f() is None", False),
        ("assert f() is None", "assert f() is not None", False),
        ("assert f() == 5", "with pytest.raises(KeyError): f()", False),
    ],
)
def test_what_loosens_an_assertion(was, now, loosened):
    kinds = [assertions_of("test_a", f"def test_a():\n    {line}\n") for line in (was, now)]
    assert is_loosened(*kinds) is loosened


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("a.py", "x = 1\n", '"""Doc."""\r\n# Why.\r\nx = (1)\r\n', False),
        ("a.py", "", "# New.\n", False),
        ("a.py", "x = '#1'\n", "x = '#2'\n", True),
        ("a.ts", "f(1);\n", "/* a */ f( 1 ); // b\n", False),
        ("a.js", 'f("//a");', 'f("//b");', True),
        ("README.md", "a", "b", False),
        ("changelog.py", "a", "b", True),
        ("data.json", "1", "2", True),
    ],
)
def test_what_alters_code(path, old, new, expected):
    assert alters_code(path, old, new) is expected


def test_assertions_are_counted_for_one_test():
    source = (
        "def test_a():\n    assert f() == 1\n    # assert g()\n    m.assert_called()\n\ndef test_b():\n    assert h()\n"
    )
    assert assertions_of("t.py::T::test_a[1]", source) == {"==": 1, "assert_called": 1}
    source = 'it("adds", () => {\n  expect(1).toBe(1);\n});\nit("other", () => assert.ok(1));\n'
    assert assertions_of("t.js::calc > adds", source) == {"toBe": 1}


@pytest.mark.parametrize(
    ("also", "planted"), [("test_other", False), ("Case::runTest", False), ("test_a.helper", True), ("test_a", True)]
)
def test_a_doctest_is_planted_only_where_the_runner_collects_them(also, planted):
    source = 'def helper():\n    """\n    >>> 1\n    1\n    """\n\n\ndef test_one():\n    assert helper\n'
    [file] = plant_in({"test_a.py": source}, ["test_a.py"], "m", ["test_a.py::test_one", f"test_a.py::{also}"])
    assert any(test.assertion == python.DOCTEST for test in file.tests) == planted
