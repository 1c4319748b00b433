import pytest

from maf_ci.config.context import ContextSettings
from maf_ci.context.brief import compose
from maf_ci.context.codebase import Codebase
from maf_ci.context.evidence import FaultEvidence
from maf_ci.context.slips import Slips
from maf_ci.context.spectrum import Spectrum, TracedTest
from maf_ci.core.signals import Failure
from tests.context.test_brief import STEPS, failed
from tests.support import write

TESTS = "".join(f"def test_{n}():\n    assert total()\n\n\n" for n in range(8))
ROWS = str(dict.fromkeys(["slip", *range(1000, 1180)], 1))
"""So long that a faint clue does not pay for it."""
READER = "def read(key):\n    return TABLE[key]\n\n\n"


def brief(root, files, failing_lines, passing_lines=()):
    """Eight tests fail and run `failing_lines` of app.py. Forty pass and run `passing_lines`."""
    write(root, {**files, "test_app.py": TESTS})
    failing = failed(*(Failure(kind="test", message="unequal", test_id=f"test_app.py::test_{n}") for n in range(8)))
    traced = [TracedTest(failed=True, lines={"app.py": list(failing_lines)})] * 8
    traced += [TracedTest(failed=False, lines={"app.py": list(passing_lines)})] * 40
    code = Codebase(root, [*files, "test_app.py"], lambda path: "", [])
    evidence = FaultEvidence("", failing, (), {}, Spectrum.of(traced))
    return compose(code, evidence, (), lambda path: None, (), ContextSettings()).text


@pytest.mark.parametrize(
    "tables",
    [
        f"ROWS = {ROWS}\n{STEPS}TABLE, KEYS = dict(ROWS), set(ROWS)\n",
        f"def build():\n    return {ROWS}\n{STEPS}MADE = build()\n{STEPS}TABLE = MADE\n",
        f"def register(kind):\n    TABLE[kind] = {ROWS}\n{STEPS}TABLE = {{}}\n",
        f"class Table(dict):\n    def __init__(self):\n        self.update({ROWS})\n{STEPS}TABLE = Table()\n",
    ],
    ids=["its rows", "its builder", "what fills it", "its constructor"],
)
def test_what_a_table_is_made_of_is_shown_with_the_line_that_reads_it(tmp_path, tables):
    text = brief(tmp_path, {"app.py": READER + STEPS.replace("step_", "stage_") + tables}, [2])
    assert "'slip'" in text
    assert "def step_60(" not in text


def test_the_attributes_of_a_class_are_shown_with_its_suspect_method(tmp_path):
    methods = "".join(f"    def get_{n}(self):\n        return {n}\n" for n in range(60))
    source = f"class Row:\n    __slots__ = {ROWS}\n{methods}"
    assert "__slots__" in brief(tmp_path, {"app.py": source}, range(100, 123))


def test_a_function_that_passing_tests_run_too_is_shown_if_every_failing_test_runs_it(tmp_path):
    common = "def common(parcel):\n" + "    parcel.weight += parcel.wrapping + parcel.label\n" * 15
    first = STEPS.count("\n") + 2
    text = brief(tmp_path, {"app.py": STEPS + common}, [*range(1, 40), first], [first])
    assert "def common(" in text
    assert "def step_60(" not in text


def test_lines_that_do_not_exist_are_no_evidence(tmp_path):
    write(tmp_path, {"app.py": READER + "TABLE = {}\n"})
    spectrum = Spectrum.of([TracedTest(failed=True, lines={"app.py": [-3, 0, 99], "gone.py": [1]})])
    slips = Slips(Codebase(tmp_path, ["app.py"], lambda path: "", []), spectrum, [])
    assert slips.run() == slips.loaded() == {}
