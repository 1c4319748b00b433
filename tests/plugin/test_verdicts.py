"""A golden's verdict is pytest's own, and each attempt starts as a new test would."""

import pytest

PASSES = "\n@golden\ndef test_passes(): ...\n"
FAILURES = {
    "subtest": """
@golden
def test_it(subtests):
    with subtests.test("part"):
        assert False
""",
    "unittest's subtest": """
import unittest

@golden
class TestIt(unittest.TestCase):
    def test_it(self):
        with self.subTest("part"):
            assert False
""",
    "fixture": """
@pytest.fixture
def broken():
    assert False

@golden
def test_it(broken): ...
""",
    "teardown": """
@pytest.fixture
def broken():
    yield
    assert False

@golden
def test_it(broken): ...
""",
    "strict xfail": "\n@golden\n@pytest.mark.xfail(strict=True)\ndef test_it(): ...\n",
}
SECOND_TIME_LUCKY = """
import unittest

tries, shared = [], []

def lucky(name):
    tries.append(name)
    return tries.count(name) == 2

@pytest.fixture(scope="module", autouse=True)
def for_the_module():
    shared.append("up")
    yield
    open("shared", "a").write(f"{shared} after {len(tries)}")

@pytest.fixture
def ends_badly():
    yield
    assert lucky("teardown")

@pytest.fixture
def starts_badly():
    assert lucky("setup")

@golden
def test_teardown(ends_badly): ...

@golden
def test_setup(starts_badly): ...

@golden
def test_subtest(subtests):
    with subtests.test("skipped"):
        pytest.skip()
    with subtests.test("part"):
        assert lucky("subtest")

@golden
class TestCase(unittest.TestCase):
    def test_it(self):
        assert not hasattr(self, "used")
        self.used = True
        with self.subTest("part"):
            assert lucky("unittest")

@golden
class TestClass:
    @pytest.fixture(autouse=True)
    def prepared(self):
        self.prepared_times = getattr(self, "prepared_times", 0) + 1

    def test_it(self, request, record_property):
        assert (self.prepared_times, request.node.user_properties) == (1, [])
        assert not request.node.get_closest_marker("filterwarnings")
        record_property("left", "over")
        request.applymarker(pytest.mark.filterwarnings("default"))
        assert lucky("class")
"""


@pytest.mark.parametrize("way", FAILURES)
def test_a_golden_fails_however_pytest_fails_it(session, way):
    result = session(FAILURES[way] + PASSES, "--maf-attempts", "2")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["Passed: 1 of 2, 50%*"])


@pytest.mark.parametrize(
    ("way", "status"), [("subtest", 0), ("unittest's subtest", 0), ("fixture", 1), ("teardown", 1)]
)
def test_a_minimum_pass_rate_excuses_a_subtest_and_no_error_of_pytests(session, way, status):
    assert session(FAILURES[way] + PASSES, "--maf-min-pass-rate", "0.5").ret == status


def test_a_failed_attempt_leaves_nothing_behind_and_shared_fixtures_stay(session, pytester):
    result = session(SECOND_TIME_LUCKY, "--maf-attempts", "3", "-x")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["Passed: 5 of 5*"])
    assert (pytester.path / "shared").read_text() == "['up'] after 10"


def test_a_shared_fixtures_teardown_belongs_to_the_last_attempt(session):
    tests = FAILURES["teardown"].replace("@pytest.fixture", "@pytest.fixture(scope='module')")
    result = session(tests, "--maf-attempts", "2")
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["Passed: 0 of 1*"])


def test_an_outage_in_a_fixture_is_not_a_failure(session):
    tests = """
@pytest.fixture
def built(maf):
    return maf.repo("absent")

@golden
def test_it(built): ...
"""
    session(tests + PASSES).stdout.fnmatch_lines(["Passed: 1 of 1*", "1 golden could not be judged."])
