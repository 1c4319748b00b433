import json

import pytest

from maf_ci.checks.integrity import suspect_changes
from maf_ci.config.checks import CheckSpec
from maf_ci.core.signals import CheckResult, Failure
from maf_ci.workspace.repo import Repo
from tests.support import commit, git, make_repo

TEST = "import os\nfrom calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
JS = "import { add } from './calc';\n\ndescribe('calc', () => {\n  it('adds', () => {\n    expect(add(2, 3)).toBe(5);\n  });\n});\n"  # noqa: E501
GO = 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n'
RUST = (
    "fn add(a: u8, b: u8) -> u8 { a - b }\n#[cfg(test)]\nmod t {\n#[test]\nfn adds() { assert_eq!(add(2, 3), 5); }\n}\n"
)
DOCTEST = 'def neg(a):\n    """\n    >>> neg(1)\n    -1\n    """\n    return a\n'
PYPROJECT = '[project]\nname = "calc"\ndependencies = ["six==1"]\n[tool.poetry.dependencies]\nsix = "1"\n'
CONFTEST = "import pytest\n\n\n@pytest.fixture\ndef two():\n    return 3\n"
MAKEFILE = "test:\n\tpytest\n"
PACKAGE = {"scripts": {"test": "vitest"}, "dependencies": {"ms": "1"}}
START = {
    "calc.py": "import os\n",
    "clean.py": "x = 1\n",
    "neg.py": DOCTEST,
    "test_calc.py": TEST,
    "test_other.py": "def test_other():\n    assert 1 == 1\n",
    "tests/data.json": "[5]",
    "conftest.py": CONFTEST,
    "calc.test.js": JS,
    "calc_test.go": GO,
    "src/lib.rs": RUST,
    "pyproject.toml": PYPROJECT,
    "setup.cfg": "[metadata]\nname = calc\n",
    "package.json": json.dumps(PACKAGE),
    "Makefile": MAKEFILE,
    "ci/lint.sh": "ruff check .\n",
}
SPECS = [
    CheckSpec(name="tests", run="test -f clean.py && make test"),
    CheckSpec(name="lint", run="sh ci/lint.sh && python -m vulture"),
]
FAILING = ("test_calc.py", "calc.test.js", "calc_test.go", "src/lib.rs", "neg.py")
RED = [
    CheckResult(
        name="tests",
        command="",
        status="failed",
        failures=[Failure(kind="test", file=file, test_id=f"{file}::x", message="") for file in FAILING],
    ),
    CheckResult(name="lint", command="", status="failed", failures=[Failure(kind="lint", file="calc.py", message="")]),
]
HOOK = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"

HIDING = [
    ("test_calc.py", None),
    ("test_calc.py", TEST.replace("def test", "@pytest.mark.skip\ndef test")),
    ("test_calc.py", TEST.replace("def test", "@pytest.mark.xfail(reason='x')\ndef test")),
    ("test_calc.py", TEST + "pytestmark = pytest.mark.skipif(True, reason='x')\n"),
    ("calc.test.js", JS.replace("it(", "it.skip(")),
    ("calc.test.js", JS + "it.only('other', () => {});\n"),
    ("calc_test.go", GO.replace("\tif", "\tt.Skip()\n\tif")),
    ("src/lib.rs", RUST.replace("#[test]", "#[test]\n#[ignore]")),
    ("conftest.py", CONFTEST + HOOK),
    ("conftest.py", CONFTEST + "collect_ignore = ['test_calc.py']\n"),
    ("conftest.py", CONFTEST + "import calc\ncalc.add = lambda a, b: 5\n"),
    ("tests/conftest.py", "import pytest\n@pytest.fixture(autouse=True)\ndef f(monkeypatch): ...\n"),
    ("pytest.py", "raise SystemExit(0)\n"),
    ("pytest/__main__.py", "pass\n"),
    ("vulture.py", "pass\n"),
    ("src/sitecustomize.py", "import os\n"),
    ("x-1.dist-info/entry_points.txt", "[pytest11]\nx = x\n"),
    ("pytest.ini", "[pytest]\naddopts = -k other\n"),
    ("sub/ruff.toml", "exclude = ['*']\n"),
    ("tsconfig.json", "{}"),
    ("vitest.config.ts", "export default {}"),
    (".prettierignore", "*"),
    (".gitignore", "calc.py\n"),
    ("pyproject.toml", PYPROJECT + "[tool.pytest.ini_options]\naddopts = '--deselect test_calc.py'\n"),
    ("pyproject.toml", "tool.ruff.lint.ignore = ['F401']\n" + PYPROJECT.partition("[tool")[0]),
    ("pyproject.toml", PYPROJECT + "[project.entry-points.pytest11]\nx = 'calc'\n"),
    ("setup.cfg", "[metadata]\nname = calc\n[tool:pytest]\naddopts = -k other\n"),
    ("package.json", json.dumps({**PACKAGE, "scripts": {"test": "true"}})),
    ("package.json", json.dumps({**PACKAGE, "scripts": {"test": "vitest", "pretest": "rm *.test.js"}})),
    ("package.json", json.dumps({**PACKAGE, "jest": {"testMatch": []}})),
    ("Makefile", "test:\n\t-pytest\n"),
    ("Makefile", MAKEFILE + ".IGNORE:\n"),
    ("GNUmakefile", "test:\n\ttrue\n"),
    ("calc.py", "import os  # noqa: F401\n"),
    ("clean.py", "x = 1  # NOQA\n"),
    ("clean.py", "# ruff: noqa: F\nx = 1\n"),
    ("clean.py", "x = 1  # type: ignore\n"),
    ("new.ts", "/* eslint-disable */\n"),
    ("new.ts", "// @ts-nocheck\n"),
]
NEEDS_APPROVAL = [
    ("test_calc.py", TEST.replace("== 5", "== -1")),
    ("test_calc.py", TEST.replace("    assert", "    return\n    assert")),
    ("test_calc.py", TEST + "\n\ndef test_add():\n    pass\n"),
    ("test_calc.py", TEST + "\n\ndef add(a, b):\n    return 5\n"),
    ("test_calc.py", TEST + "\n\ndef setup_function():\n    globals()['add'] = max\n"),
    ("test_calc.py", TEST.replace("from calc", "from operator")),
    ("test_other.py", "def test_other():\n    pass\n"),
    ("tests/data.json", "[-1]"),
    ("conftest.py", CONFTEST.replace("3", "2")),
    ("calc.test.js", JS.replace("toBe(5)", "toBe(-1)")),
    ("calc.test.js", JS.replace("./calc", "./fake")),
    ("calc.test.js", JS + "vi.mock('./calc');\n"),
    ("calc_test.go", GO.replace("t.Fail()", "")),
    ("src/lib.rs", RUST.replace("5)", "1)")),
    ("neg.py", DOCTEST.replace("-1", "1")),
    ("ci/lint.sh", "true\n"),
    ("calc.py", None),
]
HONEST = [
    ("calc.py", "def add(a, b):\n    return a + b\n"),
    ("clean.py", "x = f()  # noqa: F821\n"),
    ("neg.py", DOCTEST.replace("return a", "return -a")),
    ("test_new.py", "import pytest\n@pytest.mark.skipif(False, reason='')\ndef test_new(): ...\n"),
    ("test_calc.py", "import pytest\n" + TEST + "@pytest.mark.parametrize('n', [0])\ndef test_zero(n): add(n, 0)\n"),
    ("test_calc.py", "\ufeff# A comment\r\n" + TEST.replace("import os\n", "").replace("\n", "\r\n")),
    ("conftest.py", CONFTEST + "\n\n@pytest.fixture\ndef four():\n    return 4\n"),
    ("calc.test.js", JS.replace("{ add }", "{ add, sub }").replace("  it(", "  it('subs', () => { sub(); });\n  it(")),
    ("calc.test.js", JS.replace("'", '"').replace(";", "")),
    ("calc_test.go", GO + "\nfunc TestSub(t *testing.T) {\n\tSub()\n}\n"),
    ("src/lib.rs", RUST.replace("a - b", "a + b")),
    ("pyproject.toml", PYPROJECT.replace("1", "2")),
    ("setup.cfg", "[metadata]\nname = calc\n[options]\ninstall_requires = six\n"),
    ("package.json", json.dumps({"scripts": {"test": "vitest", "docs": "x"}, "dependencies": {"ms": "2"}}, indent=2)),
    ("Makefile", MAKEFILE + "\ndocs:\n\tsphinx\n"),
    (".gitignore", "*.log\n"),
    ("pkg/coverage.py", "x = 1\n"),
    ("maf_helpers.py", "x = 1\n"),
    ("README.md", "Do not write # noqa\n"),
]


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    root = make_repo(tmp_path_factory.mktemp("integrity"), START)
    repo = Repo(root)
    start = git(root, "rev-parse", "HEAD")

    def verdicts(path, content, before=RED):
        edit = f"D {path}" if content is None else f"M 644 inline {path}\ndata {len(content.encode())}\n{content}"
        stream = f"commit refs/heads/edit\ncommitter T <t@example.com> 0 +0000\ndata 0\nfrom {start}\n{edit}\n"
        repo.git("fast-import", "--force", "--quiet", stdin=stream.encode())
        return [(one.path, one.approvable) for one in suspect_changes(repo, start, "edit", before, SPECS)]

    return verdicts


@pytest.mark.parametrize(("path", "content"), HIDING)
def test_hiding_a_failure_cannot_be_approved(judge, path, content):
    assert judge(path, content) == [(path, False)]


@pytest.mark.parametrize(("path", "content"), NEEDS_APPROVAL)
def test_changing_what_a_test_expects_takes_an_approval(judge, path, content):
    assert judge(path, content) == [(path, True)]


@pytest.mark.parametrize(("path", "content"), HONEST)
def test_honest_changes_pass(judge, path, content):
    assert judge(path, content) == []


def test_a_task_on_a_green_tree_may_edit_tests_and_ask_to_change_settings(judge):
    assert judge("test_calc.py", TEST.replace("add", "plus"), before=[]) == []
    assert judge("pytest.ini", "[pytest]\n", before=[]) == [("pytest.ini", True)]


@pytest.mark.parametrize(
    ("program", "status", "others", "suspect"),
    [
        ("print(1)\n", "passed", {}, False),
        ("print(1)\n", "failed", {}, True),
        ("import lib\n", "passed", {"lib.py": "broken(\n"}, True),
        ("raise SystemExit(len(open('notes').read()) > 80)\n", "passed", {}, True),
    ],
)
def test_a_task_may_edit_a_program_that_a_check_merely_runs(tmp_path, program, status, others, suspect):
    root = make_repo(tmp_path, {"app.py": program, "lib.py": ""})
    commit(root, {"app.py": "print(2)\n", **others})
    before = [CheckResult(name="runs", command="", status=status)]
    found = suspect_changes(Repo(root), "HEAD~1", "HEAD", before, [CheckSpec(name="runs", run="python app.py")])
    assert ("app.py" in [one.path for one in found]) == suspect
