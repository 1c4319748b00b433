from maf_ci.checks.ci import excerpt, named_in, unreproduced
from maf_ci.checks.describe import clip, describe
from maf_ci.config.checks import CheckSpec
from maf_ci.core.signals import CheckResult, CiFailure, Failure


def job(command, *lines, name="test (windows-latest)"):
    log = ["##[group]Run pip install .", "##[endgroup]", "Installed", f"##[group]Run {command}", "##[endgroup]", *lines]
    log += ["##[error]Process completed with exit code 1.", "Post job cleanup.", "git config --unset"]
    return CiFailure(job=name, log="\ufeff" + "".join(f"2026-01-01T10:00:00.1234567Z {line}\r\n" for line in log))


def red(command, *failures):
    return [CheckResult(name="tests", command=command, status="failed", failures=failures)]


ADD = Failure(kind="test", test_id="tests/test_calc.py::test_add[1]", message="no")
UNUSED = Failure(kind="lint", file="a.py", line=1, rule="F401", message="unused")


def test_a_job_is_reproduced_only_when_all_its_failing_tests_fail_here():
    same = job("pytest", r"FAILED tests\test_calc.py::test_add[1] - assert")
    more = job("pytest", "FAILED tests/test_calc.py::test_add[1]", "FAILED tests/test_calc.py::test_add_paths")
    assert unreproduced([same, more], red("pytest", ADD)) == [more]


def test_green_checks_reproduce_nothing():
    failure = job("pytest", "FAILED tests/test_calc.py::test_add")
    assert unreproduced([failure], [CheckResult(name="tests", command="pytest", status="passed")]) == [failure]


def test_diagnostics_match_by_file_and_rule():
    same, other = job("ruff check .", "##[error]a.py:1:8: F401 unused"), job("ruff check .", "win.py:3:1: F821 x")
    docs = job("sphinx-build docs", "Warning treated as error", name="docs")
    assert unreproduced([same, other, docs], red("ruff check .", UNUSED)) == [other, docs]


def test_a_job_whose_log_expired_is_matched_by_name():
    tests, build = CiFailure(job="Test (3.12)"), CiFailure(job="build")
    assert unreproduced([tests, build], red("pytest", ADD)) == [build]


def test_a_log_chooses_the_checks_to_run():
    specs = [CheckSpec(name=name, run="vitest", cwd=name) for name in ("packages/a", "packages/b")]
    specs += [CheckSpec(name="lint", run="eslint .")]
    assert named_in([job("pnpm -r test", "packages/b test: FAIL x.test.ts")], specs) == (specs[1],)


def test_the_excerpt_is_the_failed_step():
    assert excerpt(job("pytest", "\x1b[31mboom\x1b[0m")) == "Run pytest\n\nboom\nProcess completed with exit code 1."


def test_clipping_keeps_the_failure_and_the_verdict():
    text = "noise\n" * 5000 + "TypeError: boom\n" + "noise\n" * 5000 + "1 failed\n"
    assert all(len(clip(text, limit)) <= limit for limit in range(0, 700, 7))
    assert "TypeError: boom" in clip(text, 400)
    assert clip(text, 400).endswith("1 failed\n")


def test_a_description_stays_in_its_budget_and_counts_what_it_leaves_out():
    failures = [Failure(test_id=f"t.py::test_{n}", message=f"bad {n % 2}", detail="line\n" * 900) for n in range(500)]
    text = describe(red("pytest", *failures), 3000)
    assert len(text) <= 3000
    assert f"- and {500 - text.count('- t.py')} more" in text
    assert text.count("\nt.py::test_") == 2


def test_thousands_of_failing_tests_are_matched_one_by_one():
    here = [Failure(kind="test", test_id=f"tests/test_a.py::test_{number}", message="no") for number in range(3000)]
    failure = job("pytest", *(f"FAILED {one.test_id}" for one in here))
    assert unreproduced([failure], red("pytest", *here)) == []
    assert unreproduced([failure], red("pytest", *here[:1], *here[2:])) == [failure]
