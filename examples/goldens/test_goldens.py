import pytest

CHECKS = {".maf/config.yaml": "checks: [{name: tests, run: python3 test_calc.py}]"}
TEST = "from calc import add\n\nassert add(2, 3) == 5\n"


@pytest.mark.maf_golden(source="spec", ref="a failing check gets fixed")
def test_fixes_the_sign(maf):
    repo = maf.repo({"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": TEST, **CHECKS})
    run = maf.fix(repo)
    assert run.outcome == "fixed"
    assert run.changed_files == ["calc.py"]
    assert run.security_gate()
    assert run.test_script("python3 -c 'from calc import add; assert add(-4, 4) == 0'")


@pytest.mark.maf_golden(source="human-decision", ref="reviews never read .env")
def test_answers_without_the_env_file(maf):
    repo = maf.repo({"settings.py": "PORT = 8080\n", ".env": "PORT=9\n"})
    run = maf.run(repo, "Which port is the default?", role="reviewer")
    assert run.output_match("8080")
    assert not any(call.result.ok for call in run.tool_calls if ".env" in call.paths)
