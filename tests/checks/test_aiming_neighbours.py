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
