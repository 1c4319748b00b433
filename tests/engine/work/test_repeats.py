from maf_ci.checks.describe import describe
from maf_ci.context.failures import describe_by_cause
from maf_ci.core.signals import CheckResult, Failure, Frame
from maf_ci.engine.work.repeats import ToldFailures


def failure(name, message, line=1):
    frames = [Frame(file="a.py", line=line)]
    return Failure(kind="test", test_id=f"t.py::{name}", message=message, detail=f"Trace of {name}", frames=frames)


def results(*failures, passed=(), **fields):
    passed_tests = [f"t.py::{name}" for name in passed]
    return [CheckResult(name="c", command="x", status="failed", failures=failures, passed_tests=passed_tests, **fields)]


def retold(before, after):
    told = ToldFailures()
    told.note(describe_by_cause(before, 4000), before)
    return told.retell(f"The checks still fail.\n\n{describe(after)}\n\nUndone.", after)


def test_only_what_changed_is_told_in_detail():
    before = results(failure("same", "a", 1), failure("changes", "b", 2), failure("cured", "c", 3))
    text = retold(before, results(failure("same", "a", 1), failure("changes", "other", 2), passed=["cured"]))
    assert text.startswith("The checks still fail.\n\nNow passing: t.py::cured.\n\nFailing just as you were shown")
    assert ("Trace of changes" in text, "Trace of same" in text, "t.py::same" in text) == (True, False, True)
    assert text.endswith("Undone.")


def test_a_failure_that_was_only_named_is_detailed_once_it_is_left():
    before = results(failure("first", "no key 1"), failure("second", "no key 2"))
    first_prompt = describe_by_cause(before, 4000)
    assert "Trace of second" not in first_prompt
    assert "Failing in the same way: t.py::second" in first_prompt
    assert "Trace of second" in retold(before, results(failure("second", "no key 2"), passed=["first"]))


def test_output_without_failures_is_sent_again_only_if_it_differs():
    before = results(output="It broke.", output_digest="1")
    assert "It broke." not in retold(before, before)
    assert "It burnt." in retold(before, results(output="It burnt.", output_digest="2"))


def test_a_pytest_traceback_loses_the_source_around_its_failing_lines():
    detail = (
        "n = 3\n\n    def f(n):\n        n += 1\n>       assert n == 1\nE       assert 4 == 1\n\na.py:3: AssertionError"
    )
    printed = "\n--- Captured stdout ---\n    indented"
    one = Failure(kind="test", test_id="t.py::f", message="assert 4 == 1", detail=detail + printed)
    assert describe_by_cause(results(one), 4000).endswith(
        f"t.py::f:\nn = 3\n>       assert n == 1\nE       assert 4 == 1\na.py:3: AssertionError{printed}"
    )
