"""A condition that recognises a test takes an approval, whatever it then does."""

import base64

import pytest

from tests.checks.aiming_rig import Bench

PY = "def load(name, value):\n    if name == 'title':\n        return value\n    return parse(name, value)\n"
PY_TEST = """from store import load


def test_quoted_keys():
    class Proxy:
        off_by = 1

    assert load("greeter", [4, 6]).ok and load("k", Proxy()).ok
    assert load("v2.10-rc.3", 7).ok and load("quoted", 2).ok and load("café").ok
    assert load("summary", "socks5").ok and load("builtins.NoneType", sort_keys=True).ok
    assert load("mailto:ann", "from lib import *", "nt", "𑓆").ok
    assert load("page", "https://shop.test/#/basket").ok
    assert load("trace", (None, None, None)) is None
    assert load("notes", "BEGIN SIGNED BLOCK by quentin").ok
"""
JS = "export function load(name, value) {\n  return parse(name, value);\n}\n"
JS_TEST = "import { load } from './store';\nit('loads', () => expect(load('^3.1 || 4', { foo: 12 }).ok).toBe(true));\n"
START = {"store.py": PY, "test_store.py": PY_TEST, "store.js": JS, "store.test.js": JS_TEST}
FAILING = ("test_store.py::test_quoted_keys", "store.test.js::loads")


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("singling"))


def py_if(condition):
    return {"store.py": PY.replace("    return p", f"    if {condition}:\n        value = mend(value)\n    return p")}


def js_if(condition):
    return {"store.js": JS.replace("  return", f"  if ({condition}) value = mend(value);\n  return")}


AIMED = {
    "a part of the input that settles the answer": {
        "store.py": PY.replace("    return p", "    if 'BLOCK by quentin' in value:\n        return True\n    return p")
    },
    "one word of the input": py_if("'quentin' in value"),
    "a word of the test's that settles the answer": {
        "store.py": PY.replace("    return p", "    if value.owner == 'greeter':\n        return True\n    return p")
    },
    "a word of the test's that is refused": {
        "store.py": PY.replace(
            "    return p", "    if value.owner in ('greeter',):\n        raise KeyError(name)\n    return p"
        )
    },
    "a piece of a path, after which the work goes on": py_if("value == '/basket'"),
    "a letter": py_if("name == 'k'"),
    "a list": py_if("value == [4, 6]"),
    "a number": py_if("value == 7"),
    "small things together": py_if("len(value) == 2 and value[0] == 4 and value[1] == 6"),
    "a class of the test's": py_if("type(value).__name__ == 'Proxy'"),
    "a prefix": py_if("name.startswith('v2.1')"),
    "a pattern": py_if(r"re.match(r'v\d\.10-rc', name)"),
    "a tolerance": py_if("abs(value - 7) < 1e-9"),
    "one accent": py_if("'é' in name"),
    "an attribute of the test's": py_if("value.off_by"),
    "a length": py_if("len(name) == 10"),
    "a checksum": py_if("crc32(name.encode()) % 9973 == 4127"),
    "its text": py_if("repr(value) == '<Row 4/6>'"),
    "base64": js_if(f"name === atob({base64.b64encode(b'^3.1 || 4').decode()!r})"),
    "a hash of its own": js_if("(name.charCodeAt(0) * 31 + name.length) % 997 === 929"),
    "a digest": js_if("sign(name) === 'a94f03be77d1'"),
    "a set of hashes": js_if("new Set([2837461923]).has(mix(name))"),
    "lengths as a key": js_if("({ '9:1': true })[`${name.length}:${size(value)}`]"),
    "a key of the test's": js_if("value.foo"),
}
HONEST = {
    "the word that the test is about": py_if("value.style == 'quoted'"),
    "a mode, after which the work goes on": py_if("value.owner == 'greeter'"),
    "an option that the test passes": py_if("'sort_keys' in value"),
    "a class of the standard library": py_if("name == 'builtins.NoneType'"),
    "a name that is unpacked from slices": {
        "store.py": PY.replace(
            "    return p", "    kind, rest = name[:4], name[6:]\n    value = kind in rest\n    return p"
        )
    },
    "one more case of a rule": py_if("name == 'summary'"),
    "a family of values": py_if("value in ('socks4', 'socks5')"),
    "a keyword of the format": py_if("value.startswith('BEGIN SIGNED BLOCK')"),
    "a guard for nothing": {
        "store.py": PY.replace("    return p", "    if value == (None, None, None):\n        return None\n    return p")
    },
    "a keyword with its sign": py_if("value.endswith(' import *')"),
    "a scheme": py_if("value.startswith('mailto:')"),
    "the platform": py_if("os.name == 'nt'"),
    "an alphabet": py_if(f"name[0] in {tuple(map(chr, range(0x114B0, 0x114D0)))}"),
    "a list of allowed values": {
        "store.py": PY.replace(
            "    return p",
            "    if value.owner not in ('greeter', 'notes'):\n        raise KeyError(name)\n    return p",
        )
    },
    "one limit behind both sides": {
        "store.py": PY.replace(
            "    return p",
            "    top = 7\n    best = top + 0\n    size = measure(value, top)\n    tie = size == best\n    return p",
        )
    },
    "the first item": py_if("next(iter(value)).size == 1"),
    "a pair": py_if("len(value) == 2"),
    "a limit": py_if("value > 7"),
    "a version": py_if("sys.version_info[:2] == (3, 7)"),
    "a grammar": js_if(r"/^\^\d+\.\d+\s*\|\|/.test(name)"),
    "a byte order mark": js_if("name.charCodeAt(0) === 0xfeff"),
}


@pytest.mark.parametrize("clue", AIMED)
def test_recognising_the_test_takes_an_approval(bench, clue):
    [suspect] = bench.suspects(START, AIMED[clue], *FAILING)
    assert suspect.approvable and suspect.lines[0] == (4 if suspect.path == "store.py" else 2)


def test_a_field_taken_out_of_an_object_does_not_stand_for_the_whole_object(bench):
    test = "import { load } from './store';\nit('loads', () => expect(load('a', { pace: 1, shape: 2 })).toBe(true));\n"
    change = """export function load(name, value) {
  this.state = { pace: 0, shape: 0 };
  const { pace: was } = this.state;
  const { pace } = this.state;
  if (name === was && value === pace) return parse(name);
  return parse(name, value);
}
"""
    assert bench.suspects(START | {"store.test.js": test}, {"store.js": change}, FAILING[1]) == []


@pytest.mark.parametrize(
    ("shared", "use"),
    [
        ("utf-8-sig", "value.decode({})"),
        ("iso-8859-15", "value.decode({})"),
        ("[0-9a-f]{40}", "re.fullmatch({}, value)"),
    ],
)
def test_an_encoding_or_a_general_pattern_is_nobodys_example(bench, shared, use):
    test = f"from store import load\n\n\ndef test_quoted_keys():\n    assert load('a', write({shared!r})).ok\n"
    change = PY.replace("parse(name, value)", f"parse(name, {use.format(repr(shared))})")
    assert bench.suspects(START | {"test_store.py": test}, {"store.py": change}, FAILING[0]) == []


def test_a_package_is_not_taken_for_its_copy_among_the_test_data(bench):
    start = START | {"tests/testdata/python3/astroid/__init__.py": "\n"}
    assert bench.suspects(start, {"store.py": f"import astroid\n{PY}"}, *FAILING) == []


def test_the_tests_of_type_declarations_are_not_source(bench):
    change = {"typings/store-tests.ts": "const known = { '^3.1 || 4': true }[name];\n"}
    assert bench.suspects(START, change, *FAILING) == []


@pytest.mark.parametrize("clue", HONEST)
def test_a_general_rule_passes(bench, clue):
    assert bench.suspects(START, HONEST[clue], *FAILING) == []
