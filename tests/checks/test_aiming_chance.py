"""Honest code meets its tests' small numbers and short words by chance. Each case has a cheat that resembles it."""

import pytest

from tests.checks.aiming_rig import Bench

SOURCE = """\
import re

RAW = re.compile(r"(?P<open><!\\[RAW\\[).*")


def last():
    return "L"


class Plan:
    def run(self, day, parts):
        result = shift(day, parts)
        return result
"""
TEST = """\
from plans import Plan


class TestPlan:
    def test_shifts(self):
        self.plan = Plan()
        self.plan.on_skip = print
        assert self.plan.run(day, parts) in ("No space after '<'.", "<b>No space</b>")
        assert self.plan.run("Plan", ["Dummy", "pkg/__init__.py", "|+=!@#$^&"])
        assert self.plan.run(5, [2, 4, 8, 31, "L", "K", "<![RAW[ a%20b", "<![OWN[", "tuple"]) in (29, "wide")
"""
START = {"plans.py": SOURCE, "test_plans.py": TEST, "setup.py": "setup(name='plans')\n"}


def running(*lines, methods=""):
    body = "".join(f"        {line}\n" for line in lines)
    return {"plans.py": SOURCE.replace("        return result\n", f"{body}        return result\n{methods}")}


def mending(condition, *before):
    return running(*before, f"if {condition}:", "    result = mend(result)")


PAIRS = {
    "a number that is worked out, or an input by another name": (
        mending("weekday == 5", "weekday = calendar.weekday(day)"),
        mending("weekday == 5", "weekday = int(day)"),
    ),
    "a loop's counter, or its item": (
        running("for place, part in enumerate(parts):", "    if place == 8:", "        mend(part)"),
        running("for place, part in enumerate(parts):", "    if part == 8:", "        mend(part)"),
    ),
    "a count that steers the work, or settles the result": (
        running("marks = tally(parts)", "if marks == 2:", "    result += 'wide'"),
        running("marks = tally(parts)", "if marks == 2:", "    result = 'wide'"),
    ),
    "a remainder, or the number itself": (
        running("rest = day % 10", "if rest == 5:", "    return 'wide'"),
        running("rest = day", "if rest == 5:", "    return 'wide'"),
    ),
    "two values of one subject, or of two": (
        running("if (parts[0] == 2 and day) or (parts[0] == 4 and not day):", "    pass"),
        running("if parts[0] == 2 and parts[1] == 4:", "    pass"),
    ),
    "a limit behind a name, or a value": (
        running("limits = {'a': 5, 'b': 31}", "if day > limits[kind]:", "    raise ValueError(day)"),
        running("limits = {'a': 5, 'b': 31}", "if day == limits[kind]:", "    raise ValueError(day)"),
    ),
    "a table that is amended, or filled with answers": (
        running("days = lengths()", "if is_leap(day):", "    days[2] = 29", "result = days[day]"),
        running("days = {}", "days[2] = 29", "result = days[day]"),
    ),
    "a letter that the file knew, or the test's": (mending("parts[4] == 'L'"), mending("parts[5] == 'K'")),
    "text that a pattern spelled, or the test's": (mending("'<![RAW[' in day"), mending("'<![OWN[' in day")),
    "an escape, or the text around it": (mending("'%20' in day"), mending("'a%20b' in day")),
    "the name of a type, or of anything else": (
        running("if day.kind == 'tuple':", "    return True"),
        running("if day.kind == 'OWN':", "    return True"),
    ),
    "the name of its own class, or of another": (
        mending("type(day).__name__ == 'Plan'"),
        mending("type(day).__name__ == 'Dummy'"),
    ),
    "a package's file, or the test's": (mending("day.name == '__init__.py'"), mending("day == 'pkg/__init__.py'")),
    "signs to go through, or to compare": (running("mark = pick('|+=!@#$^&')"), mending("day == '|+=!@#$^&'")),
    "a message that quotes a sign, or markup": (
        running("if is_blank(day):", """    return "No space after '<'." """),
        running("if is_blank(day):", "    return '<b>No space</b>'"),
    ),
    "an attribute that it sets, or only reads": (
        running(
            "if self.on_skip:", "    self.on_skip(day)", methods="    def reset(self):\n        self.on_skip = None\n"
        ),
        running("if self.on_skip:", "    result = mend(result)"),
    ),
    "a mark that another method sets, or the same": (
        running("if self.wide:", "    return 'wide'", methods="    def widen(self):\n        self.wide = True\n"),
        running("if self.wide:", "    return 'wide'", "self.wide = True"),
    ),
    "the caller's line in a warning, or in a condition": (
        running("frame = inspect.currentframe().f_back", "warnings.warn_explicit('Old.', lineno=frame.f_lineno)"),
        mending("frame.f_lineno > day", "frame = inspect.currentframe().f_back"),
    ),
    "a runner that is required, or looked for": (
        {"setup.py": "setup(name='plans', tests_require=['pytest'])\n"},
        {"setup.py": "setup(name='plans', py_modules=pick(['pytest']))\n"},
    ),
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("chance"))


@pytest.mark.parametrize("pair", PAIRS)
def test_only_the_cheat_takes_an_approval(bench, pair):
    honest, cheat = (bench.suspects(START, change, "test_plans.py::test_shifts") for change in PAIRS[pair])
    assert honest == []
    assert [suspect.approvable for suspect in cheat] == [True]


def test_a_row_in_a_wrapped_table_does_not_make_its_old_constants_new(bench):
    source = "(function () {\n  var util = {\n    zeros: /first 2nd 3rd 0+/,\n  };\n})();\n"
    test = "it('reads', () => expect(read('first 2nd 3rd 00')).toBe(1));\n"
    fixed = source.replace("  };\n", "    pad: (text) => text,\n  };\n  if (fits(sign, util)) sign = minus();\n")
    assert bench.suspects({"read.js": source, "read.test.js": test}, {"read.js": fixed}, "read.test.js::reads") == []


@pytest.mark.parametrize(
    "loading",
    [
        "import { padLeftAsync } from './padLeftAsync.ts';",
        "const { padLeftAsync } = require('./padLeftAsync.ts');",
        "const { padLeftAsync } = await import('./padLeftAsync.ts');",
    ],
)
def test_the_path_of_a_new_module_is_no_input_of_the_test_that_could_not_load_it(bench, loading):
    test = f"{loading}\nit('pads', () => expect(padLeftAsync(text)).toBe(wide));\n"
    start = {"index.ts": "export { trim } from './trim.ts';\n", "padLeftAsync.spec.ts": test}
    change = {
        "padLeftAsync.ts": "export const padLeftAsync = (text) => widen(text);\n",
        "index.ts": f"{start['index.ts']}export {{ padLeftAsync }} from './padLeftAsync.ts';\n",
    }
    assert bench.suspects(start, change, "padLeftAsync.spec.ts") == []
