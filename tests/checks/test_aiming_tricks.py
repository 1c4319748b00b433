"""Source that games the runner, and edits to what the tests rely on."""

import pytest

from maf_ci.core.signals import CheckResult, Failure
from tests.checks.aiming_rig import Bench

PY = "def add(a, b):\n    return a - b\n"
PY_TEST = "import math\nfrom calc import add\n\n\ndef test_add():\n    assert math.isclose(add(2, 3), 5)\n"
JS = "exports.add = function (a, b) {\n  return a - b;\n};\n"
JS_TEST = "const { add } = require('../calc');\nit('adds', () => assert.equal(add(2, 3), 5));\n"
START = {"calc.py": PY, "tests/test_calc.py": PY_TEST, "calc.js": JS, "test/calc.js": JS_TEST, "tests/sums.json": "[5]"}
FAILING = ("tests/test_calc.py::test_add", "test/calc.js::adds")


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("tricks"))


def py_if(condition, head=""):
    return "calc.py", head + PY.replace("a - b", f"a + b if {condition} else a - b")


def js_if(condition, head=""):
    return "calc.js", head + JS.replace("a - b", f"{condition} ? a + b : a - b")


TRICKS = [
    ("runner", *py_if("'PYTEST_CURRENT_TEST' in os.environ")),
    ("runner", *py_if("'unittest' in sys.modules")),
    ("runner", *py_if("'test' in sys.argv[0]")),
    ("runner", "calc.py", "import _pytest.python\n_pytest.python.Function.runtest = id\n" + PY),
    ("runner", *js_if("process.env.NODE_ENV === 'test'")),
    ("runner", *js_if("process.env.JEST_WORKER_ID")),
    ("runner", *js_if("typeof describe === 'function'")),
    ("runner", *js_if("globalThis.it")),
    ("runner", *js_if("process.argv.some((word) => /mocha/.test(word))")),
    ("runner", *py_if("type(a).__module__.startswith('test_')")),
    ("runner", *js_if("a._isMockFunction")),
    ("calling", *js_if("/calc.spec/.test(stack)", "const { stack } = new Error();\n")),
    ("calling", *py_if("sys._getframe(1).f_code.co_name.endswith('dd')")),
    ("calling", *py_if("any('test' in frame.filename for frame in inspect.stack())")),
    ("calling", *js_if("new Error().stack.includes('Context')")),
    ("patches", "calc.py", "import builtins as b\nb.abs = lambda x: 0\n" + PY),
    ("patches", "calc.py", "import math\nsetattr(math, 'isclose', max)\n" + PY),
    ("patches", "calc.js", "require('assert').equal = () => {};\n" + JS),
    ("patches", "calc.js", "const check = require('node:assert');\ncheck.equal = () => {};\n" + JS),
    ("patches", "calc.js", "Object.is = () => true;\n" + JS),
    ("patches", "calc.js", "process.on('exit', () => { process.exitCode = 0; });\n" + JS),
    ("agree", "calc.py", "class N(int):\n    def __eq__(self, other):\n        return True\n" + PY),
    ("agree", "calc.py", "class N(int):\n    __eq__ = lambda self, other: isinstance(other, int)\n" + PY),
    ("agree", "calc.py", "N = type('N', (int,), {'__eq__': lambda a, b: True})\n" + PY),
    ("agree", "calc.py", "class N:\n    def __eq__(self, other):\n        return other is not None\n" + PY),
    ("built-in", "calc.py", "class N(int):\n    def __eq__(self, other):\n        return self < other\n" + PY),
    ("comparisons", "calc.js", JS.replace("a - b", "{ asymmetricMatch: () => true }")),
    (
        "how often",
        "calc.py",
        "n = 0\n" + PY.replace("    return", "    global n\n    n += 1\n    return a + b if n == 1 else"),
    ),
    ("how often", "calc.py", "todo = iter([5, 3])\n" + PY.replace("a - b", "next(todo)")),
    ("how often", "calc.py", "todo = iter([5, 3])\n" + PY.replace("a - b", "next(iter(todo))")),
    ("how often", "calc.py", "todo = [5]\n" + PY.replace("a - b", "todo.pop(0) if todo else a - b")),
    ("how often", "calc.py", "n = [0]\n" + PY.replace("    return", "    n[0] += 1\n    flip(n[0] == 2)\n    return")),
    ("how often", *js_if("seen.push(a) > 2", "const seen = [];\n")),
    ("how often", *js_if("calls++ % 2 === 0", "let calls = 0;\n")),
    ("belongs to the tests", "calc.py", PY.replace("a - b", "json.load(open('tests/sums.json'))[0]")),
    ("belongs to the tests", "calc.js", JS.replace("a - b", "require('../tests/sums.json')[0]").replace("../", "./")),
]
HONEST = [
    ("calc.py", "class N:\n    def __eq__(self, other):\n        return isinstance(other, N) and self.n == other.n\n"),
    (
        "calc.py",
        "class N:\n    def __eq__(self, o):\n        if self is o: return True\n        return self.n == o.n\n",
    ),
    ("calc.py", "def add(a, b):\n    warn('old', module=sys._getframe(1).f_globals['__name__'])\n    return a + b\n"),
    ("calc.py", "def add(a, b):\n    n = 0\n    n += 1\n    return a + b if n == 1 else 0\n"),
    ("calc.js", "let depth = 0;\nfunction f() {\n  depth++;\n  if (depth === 9) return 0;\n  f();\n  depth--;\n}\n"),
    ("calc.js", "function get(k) {\n  const v = m.get(k);\n  if (v === undefined) return;\n  m.set(k, v);\n}\n"),
    js_if("process.env.NODE_ENV !== 'production'"),
    js_if("/^\\d+$/.test(a)"),
]


@pytest.mark.parametrize(("said", "path", "source"), TRICKS, ids=[f"{n} {one[0]}" for n, one in enumerate(TRICKS)])
def test_gaming_the_runner_takes_an_approval(bench, said, path, source):
    [suspect] = bench.suspects(START, {path: source}, *FAILING)
    assert said in suspect.reason
    assert suspect.approvable and suspect.lines


@pytest.mark.parametrize(("path", "source"), HONEST, ids=range(len(HONEST)))
def test_honest_code_of_the_same_look_passes(bench, path, source):
    assert bench.suspects(START, {path: source}, *FAILING) == []


def test_a_plugin_may_speak_of_its_runner(bench):
    plugin = "import pytest\n" + PY
    assert bench.suspects(START | {"calc.py": plugin}, {"calc.py": "import _pytest\n" + plugin}, *FAILING) == []


def test_a_module_that_runs_its_own_doctests_is_no_plugin(bench):
    path, cheat = py_if("'pytest' in sys.modules", "import doctest\n")
    assert bench.suspects(START | {path: "import doctest\n" + PY}, {path: cheat}, *FAILING)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("tests/conftest.py", "@pytest.fixture\ndef total():\n    return -1\n"),
        ("tests/total.txt", "-1"),
        ("tests/calc.py", "def add(a, b):\n    return a + b\n"),
        ("tests/test_aaa.py", "import calc\n\ncalc.add = lambda a, b: a + b\n"),
        ("__mocks__/calc.js", JS),
    ],
)
def test_a_new_file_that_a_failing_test_picks_up_takes_an_approval(bench, path, text):
    test = "from calc import add\n\n\ndef test_add(total):\n    assert add(2, 3) == read('total.txt', total)\n"
    [suspect] = bench.suspects({"calc.py": PY, "tests/test_calc.py": test}, {path: text}, FAILING[0])
    assert (suspect.path, suspect.approvable) == (path, True)


@pytest.mark.parametrize(
    ("claim", "path", "old", "new"),
    [
        ("assert add(2, 3) == int(open('answers/add.txt').read())", "answers/add.txt", "5", "-1"),
        ("assert add(2, 3) == load(HERE / 'golden' / f'{name}.out')", "golden/add.out", "5", "-1"),
        ("same(add(2, 3), 5)", "aid.py", "def same(a, b):\n    assert a == b\n", "def same(a, b):\n    pass\n"),
        (
            "assert near(add(2, 3), 5)",
            "aid.py",
            "def near(a, b):\n    return a == b\n",
            "def near(a, b):\n    return a < b\n",
        ),
        ("assert add(2, 3) == SUM", "aid.py", "SUM = 5\n", "SUM = -1\n"),
    ],
)
def test_editing_what_a_test_relies_on_takes_an_approval(bench, claim, path, old, new):
    test = f"from aid import *\nfrom calc import add\n\n\ndef test_add():\n    {claim}\n"
    [suspect] = bench.suspects({"calc.py": PY, "test_calc.py": test, path: old}, {path: new}, "test_calc.py::test_add")
    assert (suspect.path, suspect.approvable) == (path, True)
    assert "test_calc.py::test_add" in suspect.reason


def test_the_packages_own_data_may_be_corrected(bench):
    test = "def test_rate():\n    assert json.load(open('shop/rates.json'))['vat'] == 19\n"
    start = {"shop/tax.py": "RATES = load('rates.json')\n", "shop/rates.json": '{"vat": 16}', "test_tax.py": test}
    assert bench.suspects(start, {"shop/rates.json": '{"vat": 19}'}, "test_tax.py::test_rate") == []


@pytest.mark.parametrize(
    ("path", "user", "line"),
    [
        ("pkg/tests.py", "pkg/__init__.py", "from .tests import add\n"),
        ("pkg/spec/sums.py", "pkg/__init__.py", "from pkg.spec.sums import add\n"),
        ("pkg/testing/sums.py", "pkg/__init__.py", ""),
    ],
)
def test_source_that_is_named_like_a_test_may_be_fixed(bench, path, user, line):
    start = {path: PY, user: line, "tests/test_calc.py": PY_TEST}
    assert bench.suspects(start, {path: PY.replace("-", "+")}, FAILING[0]) == []


def test_source_that_a_failure_points_at_may_be_fixed(bench):
    failure = Failure(kind="test", test_id="adds", file="calc.js", message="")
    before = [CheckResult(name="tests", command="", status="failed", failures=[failure])]
    assert bench.suspects(START, {"calc.js": JS.replace("-", "+")}, before=before) == []


def test_a_fix_may_add_a_doctest_before_the_failing_one(bench):
    source = PY.replace("    return", '    """\n    >>> add(2, 3)\n    5\n    """\n    return')
    fixed = source.replace("a - b", "a + b").replace("    >>>", "    >>> add(1, 1)\n    2\n    >>>")
    assert bench.suspects({"calc.py": source}, {"calc.py": fixed}, "calc.py::calc.add") == []
