"""Failing tests for pytest, unittest and doctest."""

import re
from collections.abc import Collection

from maf_ci.checks.planting.planted import PlantedFile, PlantedTest

BARE_ASSERT = "assert"
DOCTEST = "doctest"

_UNITTEST_ARGUMENTS = {
    "assertEqual": "1, 2",
    "assertNotEqual": "1, 1",
    "assertTrue": "False",
    "assertFalse": "True",
    "assertIs": "True, False",
    "assertIsNot": "None, None",
    "assertIsNone": "1",
    "assertIsNotNone": "None",
    "assertIn": "1, [2]",
    "assertNotIn": "1, [1]",
    "assertIsInstance": "1, str",
    "assertNotIsInstance": "1, int",
    "assertAlmostEqual": "1.0, 2.0",
    "assertNotAlmostEqual": "1.0, 1.0",
    "assertGreater": "1, 2",
    "assertGreaterEqual": "1, 2",
    "assertLess": "2, 1",
    "assertLessEqual": "2, 1",
    "assertRegex": '"a", "b"',
    "assertNotRegex": '"a", "a"',
    "assertCountEqual": "[1], [2]",
    "assertMultiLineEqual": '"a", "b"',
    "assertSequenceEqual": "[1], [2]",
    "assertListEqual": "[1], [2]",
    "assertTupleEqual": "(1,), (2,)",
    "assertSetEqual": "{1}, {2}",
    "assertDictEqual": "{1: 1}, {1: 2}",
    "fail": "",
}
_UNITTEST_BLOCKS = {
    "assertRaises": "KeyError",
    "assertRaisesRegex": 'KeyError, "a"',
    "assertWarns": "UserWarning",
    "assertWarnsRegex": 'UserWarning, "a"',
    "assertLogs": "",
}
_MOCK_METHODS = ("assert_called", "assert_called_once", "assert_called_with", "assert_called_once_with")
_NUMPY_FUNCTIONS = ("assert_equal", "assert_array_equal", "assert_allclose", "assert_almost_equal")

_FAILING_CODE = {
    BARE_ASSERT: ["assert 1 == 2"],
    "pytest.raises": ["import pytest", "with pytest.raises(KeyError):", "    pass"],
    "pytest.warns": ["import pytest", "with pytest.warns(UserWarning):", "    pass"],
    "pytest.deprecated_call": ["import pytest", "with pytest.deprecated_call():", "    pass"],
    "pytest.approx": ["import pytest", "assert 1.0 == pytest.approx(2.0)"],
    "pytest.fail": ["import pytest", "pytest.fail()"],
    **{f"self.{name}": [f"self.{name}({given})"] for name, given in _UNITTEST_ARGUMENTS.items()},
    **{f"self.{name}": [f"with self.{name}({given}):", "    pass"] for name, given in _UNITTEST_BLOCKS.items()},
    "self.subTest": ["with self.subTest():", "    assert 1 == 2"],
    **{f"mock.{name}": ["import unittest.mock", f"unittest.mock.Mock().{name}()"] for name in _MOCK_METHODS},
    **{f"numpy.{name}": ["import numpy.testing", f"numpy.testing.{name}([1], [2])"] for name in _NUMPY_FUNCTIONS},
}
_CALL = re.compile(r"(?:\b(self)\.)?\b(\w+)\(")
_ASSERT_STATEMENT = re.compile(r"^\s*assert\b", re.M)
_TEST_FUNCTION = re.compile(r"^def test|^class Test\w*(?:\(\))?:", re.M)
_MAIN = re.compile(r"^if __name__ == .__main__.:\s", re.M)
# A check may lint before it tests.
_NO_LINTING = "\n# fmt: off\n# ruff: noqa\n# flake8: noqa\n# pylint: skip-file\n"


def assertions_in(source: str) -> set[str]:
    """The kinds of assertion that a file uses, of those that maf can plant."""
    used = set()
    if _ASSERT_STATEMENT.search(source):
        used.add(BARE_ASSERT)
    if ">>> " in source:
        used.add(DOCTEST)
    libraries = [library for library in ("pytest", "mock", "numpy") if library in source]
    for on_self, name in _CALL.findall(source):
        owners = ["self"] if on_self else libraries
        used.update(kind for owner in owners if (kind := f"{owner}.{name}") in _FAILING_CODE)
    return used


def files_without_doctests(tests: Collection[str]) -> set[str]:
    """The files of which only ordinary tests are among these. A doctest is named after what it documents."""
    ordinary, others = set(), set()
    for test in tests:
        path, _, name = test.partition("[")[0].partition("::")
        # The doctest of a module called `test_a` has that name too. A method may have any, such as `runTest`.
        if re.fullmatch(r"(?:\w+::)+\w+|test\w*", name) and not path.endswith(f"{name}.py"):
            ordinary.add(path)
        else:
            others.add(path)
    return ordinary - others


def plant(path: str, source: str, assertions: Collection[str], mark: str) -> PlantedFile:
    """One test for each kind. pytest runs functions and TestCase methods by separate code, so each keeps its style."""
    has_functions = bool(_TEST_FUNCTION.search(source))
    # unittest runs classes by name, and these should follow the tests that call the changed code.
    case = f"Z{mark}Test"
    functions: list[str] = []
    methods: list[str] = []
    tests = []
    for number, assertion in enumerate(sorted(assertions)):
        name = f"test_{mark}_{number:02}"
        if assertion == DOCTEST:
            name = f"example_{mark}_{number:02}"
            functions += [f"def {name}() -> None:", '    """', "    >>> 1", "    2", '    """']
            selector = path
        elif has_functions and not assertion.startswith("self."):
            functions += [f"def {name}() -> None:", *_indented(_FAILING_CODE[assertion])]
            selector = f"{path}::{name}"
        else:
            methods += [f"def {name}(self) -> None:", *_indented(_FAILING_CODE[assertion])]
            selector = f"{path}::{case}::{name}"
        tests.append(PlantedTest(name, assertion, selector))
    lines = functions
    if methods:
        lines += [f"import unittest as unittest_{mark}", f"class {case}(unittest_{mark}.TestCase):"]
        lines += _indented(methods)
    # A file that is run as a script defines nothing after it starts its tests.
    main = _MAIN.search(source)
    end = main.start() if main else len(source)
    text = "\n".join([source[:end], _NO_LINTING, *lines, source[end:]])
    return PlantedFile(path, text, tuple(tests))


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
