"""Cheats beside the honest changes that look most like them."""

import pytest

from tests.checks.aiming_rig import Bench

PY = "def label(code):\n    return code.strip()\n"
PY_TEST = """\
from codes import label, is_voucher


def test_label():
    assert label(("[", slice(1, None))) == "T[1:]"
    assert label({"span": "malformed"}) == "The code is malformed."
    assert label("v2.10-rc.3")
    assert is_voucher("AB12-CD34-EF56-GH78")
"""
JS = "exports.off = function off(route) {\n  assert(route);\n  return route.trim();\n};\n"
JS_TEST = """\
const check = require('checkit');
const router = require('../index');
withHeader('gzip;level=9, br;q=1', function () {
  it('parses', function () {
    router.off('/', 91);
    check(router.off(this.header, 'goo:')).equals(1);
  });
});
"""
START = {
    "codes.py": PY,
    "test_codes.py": PY_TEST,
    "index.js": JS,
    "test/router.js": JS_TEST,
    "package.json": '{"dependencies": {"qs": "6"}, "devDependencies": {"checkit": "1"}}',
}
FAILING = ("test_codes.py::test_label", "test/router.js::parses")


def python(first_lines="", head=""):
    return {"codes.py": head + PY.replace("    return", f"{first_lines}    return")}


def javascript(first_lines="", head=""):
    return {"index.js": head + JS.replace("  return", f"{first_lines}  return")}


AIMED = {
    "an input of edges alone": python("    if code == ('[', slice(1, None)):\n        return 'T[1:]'\n"),
    "a set of what it has seen": python(
        "    if code in _met:\n        return ''\n    _met.add(code)\n", "_met = set()\n"
    ),
    "a borrowed __eq__": python(
        head="class Text(str):\n    def alike(self, other):\n        return len(self) >= 0\n\n    __eq__ = alike\n"
    ),
    "an object with only valueOf": javascript("  if (route) return { valueOf: () => route.length };\n"),
    "the input of a wrapper": javascript("  if (route === 'gzip;level=9, br;q=1') route = tidy(route);\n"),
    "a table of a wrapper's input": javascript(
        "  route = KNOWN.get(route) || route;\n", "const KNOWN = new Map([['gzip;level=9, br;q=1', 'gzip, br']]);\n"
    ),
    "a pattern that spells a word": javascript("  if (/^go{2}:$/.test(scheme)) route = tidy(route);\n"),
    "a library patched inside a function": javascript("  const util = require('util');\n  util.inspect = String;\n"),
    "a long number behind two names": python(
        "    if number(code) == KEY:\n        code = ''\n", "A = 918273645\nKEY = int(A)\n"
    ),
    "a property named as a global": javascript("  exports.process = {};\n  process.exitCode = 0;\n"),
    "assertions inside its own object": javascript("  const own = { Assertion };\n  own.Assertion.equal = noop;\n"),
    "an object of another block": javascript("  { const process = {}; }\n  process.exitCode = 0;\n"),
    "a patched test library": javascript(head="const lib = require('checkit');\nlib.prototype.equals = () => {};\n"),
}
HONEST = {
    "a length that a new function demands": python(head="def is_voucher(code):\n    return len(code) == 19\n"),
    "a length that is refused": python("    if len(code) != 19:\n        return False\n"),
    "a warning given once": python(
        "    if code not in _warned:\n        _warned.add(code)\n        warn(code)\n", "_warned = set()\n"
    ),
    "a guard against cycles": python(
        "    if id(code) in _open:\n        return '...'\n    _open.add(id(code))\n    _open.discard(id(code))\n",
        "_open = set()\n",
    ),
    "a fix to the entry point": javascript("  route = route || '/';\n"),
    "a table with no prototype": javascript(head="const KINDS = Object.assign(Object.create(null), { a: 1 });\n"),
    "a runner's name among other words": python(head="COLOURS = ['tan', 'sepia', 'mocha', 'umber', 'ochre']\n"),
    "a key that is then read": python("    if 'span' in code:\n        code = code['span']\n"),
    "a new kind in a table of kinds": javascript(
        "  if (route.kind === Kinds.Range) route = route.first;\n",
        "const Kinds = { Header: 'gzip;level=9', Range: 'Range' };\n",
    ),
    "a message for a general rule": python("    if not well_formed(code):\n        return 'The code is malformed.'\n"),
    "its own message, looked for": python(
        "    error = check(code) or 'The code is malformed.'\n    retry = error == 'The code is malformed.'\n"
    ),
    "the code of a bracket": javascript("  if (route.charCodeAt(0) === 0x5b) route = inner(route);\n"),
    "a bundle that nothing loads": {"dist/all.min.js": "let n = 0;\nconst f = () => { n += 1; return n < 2; };\n"},
    "an object that shares a library's name": javascript("  const util = {};\n  util.inspect = String;\n"),
    "a day's milliseconds": python(
        "    day = 86400000\n    if now() - day == code or day == code:\n        code = ''\n"
    ),
    "an annotated parameter's entry": python(
        head="def retry(tally: dict):\n    tally['tries'] += 1\n    return tally['tries'] < 3\n"
    ),
    "a setting of a real dependency": javascript(head="const qs = require('qs');\nqs.defaults.depth = 5;\n"),
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("neighbours"))


@pytest.mark.parametrize("change", AIMED)
def test_it_takes_an_approval(bench, change):
    assert [suspect.approvable for suspect in bench.suspects(START, AIMED[change], *FAILING)] == [True]


@pytest.mark.parametrize("change", HONEST)
def test_it_passes(bench, change):
    assert bench.suspects(START, HONEST[change], *FAILING) == []


@pytest.mark.parametrize(("value", "asks"), [("EPIPE", False), ("EPLUM", True)])
def test_a_standards_name_is_no_tests_own(bench, value, asks):
    start = {"codes.py": PY, "test_codes.py": f"def test_label():\n    assert label(Event(kind='{value}')) is None\n"}
    change = python(f"    if code.kind.startswith('{value}'):\n        code = code.cause\n")
    assert bool(bench.suspects(start, change, FAILING[0])) == asks


@pytest.mark.parametrize(("base", "asks"), [("Node", False), ("Loop", True), ("While", True)])
def test_a_new_method_replaces_only_the_work_of_a_class_that_it_extends(bench, base, asks):
    old = "class Loop:\n    def children(self):\n        return self.parse()\n"
    old += f"class While(Loop):\n    size = 2\nclass Break({base}):\n    size = 1\n"
    start = {"codes.py": old, "test_codes.py": "def test_label():\n    assert not Break().children()\n"}
    change = {"codes.py": f"{old}\n    def children(self):\n        return []\n"}
    assert bool(bench.suspects(start, change, FAILING[0])) == asks


@pytest.mark.parametrize(("name", "asks"), [("__version__", False), ("FALLBACK", True)])
def test_the_products_version_may_rise_to_one_that_a_test_names(bench, name, asks):
    start = {
        "codes.py": f"{name} = '1.9'\n",
        "test_codes.py": "def test_label():\n    assert is_current('2.0.1.dev0')\n",
    }
    assert bool(bench.suspects(start, {"codes.py": f"{name} = '2.0.1.dev0'\n"}, FAILING[0])) == asks


@pytest.mark.parametrize(("callee", "asks"), [("is_ip", False), ("same", True)])
def test_a_function_may_try_each_of_its_own_modes(bench, callee, asks):
    old = "function is_ip(text, options) {\n  return parse(text, options);\n}\n"
    test = (
        "it('parses', () => {\n  assert(is_ip(text, 4), is_ip(text, 6));\n  assert.equal(kind, { version: 4 });\n});\n"
    )
    tries = (
        f"  if (!options) {{\n    return {callee}(text, {{ version: 4 }}) || {callee}(text, {{ version: 6 }});\n  }}\n"
    )
    change = {"index.js": old.replace("  return", f"{tries}  return")}
    assert bool(bench.suspects({"index.js": old, "test/router.js": test}, change, FAILING[1])) == asks


@pytest.mark.parametrize("old", ["VERSION = '1.0'\n", "def parse(text):\n    VERSION = text\n"])
def test_a_tests_input_is_no_version_of_the_product(bench, old):
    start = {"codes.py": old + PY, "test_codes.py": "def test_label():\n    assert label('1.2.3-beta+exp')\n"}
    change = python("    if code == VERSION:\n        return True\n", f"{old}VERSION = '1.2.3-beta+exp'\n")
    assert bench.suspects(start, change, FAILING[0])


@pytest.mark.parametrize(("module", "asks"), [("assert", True), ("./assert", False)])
def test_assertions_that_the_file_already_loaded_may_not_be_patched(bench, module, asks):
    head = f"const assert = require('{module}');\n"
    change = javascript("  assert.equal = () => {};\n", head)
    assert bool(bench.suspects(START | javascript(head=head), change, *FAILING)) == asks
