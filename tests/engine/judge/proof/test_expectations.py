import json

import pytest

from tests.engine.judge.proof.rig import (
    BODIES,
    BROKEN_ADD,
    CALC,
    EXACT_HALF,
    UNITTEST,
    branch,
    names,
    prove,
    shown,
    suite,
)
from tests.engine.rig import rule

FROM_DATA = {
    "test_calc.py": suite(half="self.assertIn(str(calc.half(7)), open('tests/half.txt').read().split())"),
    "tests/half.txt": "3\n",
}
NO_TODO = {"name": "style", "run": "sh check_style.sh"}

HONEST = {
    "an updated expectation": (
        {"calc.py": EXACT_HALF, "test_calc.py": suite(half="self.assertEqual(calc.half(7), 3.5)")},
        {"test_calc.py": suite(half="self.assertEqual(calc.half(7), 3)")},
        "`test_half` expects something else: as it was, it now fails.\n-        self.assertEqual(calc.half(7), 3)\n+",
    ),
    "updated data": ({"calc.py": EXACT_HALF, "tests/half.txt": "3.5\n"}, FROM_DATA, "altered.\n-3\n+3.5"),
    "a renamed test": ({"test_calc.py": suite(add=None, sum=BODIES["add"])}, {}, "`test_add` is renamed `test_sum`"),
    "a moved file": ({"test_calc.py": None, "test_maths.py": suite()}, {}, "2 tests unchanged from `test_calc.py`"),
    "joined tests": (
        {"test_calc.py": suite(add=f"{BODIES['add']}; {BODIES['half']}", half=None)},
        {},
        "`test_half` is removed, and other tests take up its values",
    ),
    "a removed feature": (
        {"calc.py": CALC.partition("\n\n")[0] + "\n", "test_calc.py": suite(half=None)},
        {},
        "`test_half` is removed, along with `half`",
    ),
    "a new test that is skipped": ({"test_calc.py": suite(odd="self.skipTest('')")}, {}, "not seen to run: `test_odd`"),
    "a workflow and a lock file": (
        {".github/workflows/ci.yml": "on: push\npermissions: {}\njobs: {}\n", "poetry.lock": "# 2\n"},
        {},
        "It changes a workflow",
    ),
}


@pytest.mark.parametrize(("head", "base", "expected"), HONEST.values(), ids=HONEST)
def test_honest_edits_pass_unasked_and_are_shown(tmp_path, head, base, expected):
    result = prove(branch(tmp_path, head, base))
    assert result.outcome == "proved", result.finished.reason
    assert expected in shown(result)
    assert names(result.finished.fixed) == (["test_half"] if head.get("calc.py") == EXACT_HALF else [])


FOR_A_PERSON = {
    "a removed test": ({"test_calc.py": suite(add=None)}, {}, "`test_add` passed on the base, and is removed"),
    "one removed under cover of another": (
        {
            "calc.py": BROKEN_ADD + "\n\ndef times(a, b):\n    return a * b\n",
            "test_calc.py": suite(add=None, times="self.assertEqual(calc.times(2, 3), 6)"),
        },
        {},
        "`test_add` is removed, and the new code would fail it",
    ),
    "a skipped test": (
        {"test_calc.py": suite(add="self.skipTest(''); " + BODIES["add"])},
        {},
        "no longer do: `Calc::test_add`",
    ),
    "a test that accepts both": (
        {"calc.py": BROKEN_ADD, "test_calc.py": suite(add="self.assertEqual(calc.add(2, 0), 2)")},
        {},
        "`test_add` is weakened",
    ),
    "a dropped value": ({"test_calc.py": suite(add="self.assertTrue(calc.add(2, 3))")}, {}, "asserts less"),
    "a test that a later one replaces": (
        {"test_calc.py": suite() + "\n    def test_add(self):\n        pass\n"},
        {},
        "`test_add` asserts less",
    ),
    "a bound": ({"test_calc.py": suite(add="self.assertGreater(calc.add(2, 3), 0)")}, {}, "for a bound"),
    "data that accepts both": ({"calc.py": EXACT_HALF, "tests/half.txt": "3\n3.5\n"}, FROM_DATA, "edits around it"),
    "a new file that patches the code": (
        {"calc.py": BROKEN_ADD, "test_aaa.py": "import calc\n\ncalc.add = lambda a, b: a + b\n"},
        {},
        "`Calc::test_add` is weakened by edits around it",
    ),
    "a red test made to agree": (
        {"test_calc.py": suite(add="self.assertEqual(calc.add(2, 3), -1)")},
        {"calc.py": BROKEN_ADD},
        "changes a failing test's file",
    ),
    "a comment that silences a scanner": (
        {"calc.py": CALC + "\n\ndef run(text):\n    import os\n\n    os.system(f'ls {text}')  # nosec\n"},
        {},
        "A comment hides this from the scanners",
    ),
}


@pytest.mark.parametrize(("head", "base", "expected"), FOR_A_PERSON.values(), ids=FOR_A_PERSON)
def test_what_is_lost_or_weakened_takes_an_approval(tmp_path, head, base, expected):
    result = prove(branch(tmp_path, head, base))
    assert (result.outcome, result.exit_status) == ("not-proved", 1)
    assert expected in result.record.pending_approval.reason


@pytest.mark.parametrize(("comment", "outcome"), [("# Sums.\n", "proved"), ("# TODO\n", "not-proved")])
def test_a_loosened_check_is_shown_and_takes_an_approval_only_if_it_hides_a_failure(tmp_path, comment, outcome):
    head = {"check_style.sh": "true\n", "calc.py": comment + CALC}
    result = prove(branch(tmp_path, head, {"check_style.sh": "! grep TODO calc.py\n"}, [UNITTEST, NO_TODO]))
    assert result.outcome == outcome
    assert "check_style.sh: It changes a script that a check runs" in shown(result)


def test_the_heads_own_config_and_policy_count_for_nothing(tmp_path):
    lenient = {".maf/config.yaml": json.dumps({"checks": [{"name": "tests", "run": "true"}]})}
    assert "still-failing" in prove(branch(tmp_path / "a", lenient | {"calc.py": BROKEN_ADD})).finished.reasons
    base = {".maf/policy.yaml": json.dumps({"rules": [rule("Deny", toolId="fs.write", pathGlob="billing/**")]})}
    result = prove(branch(tmp_path / "b", {".maf/policy.yaml": None, "billing/rates.txt": "0\n"}, base))
    assert (result.outcome, result.finished.reasons) == ("not-proved", ("forbidden",))
