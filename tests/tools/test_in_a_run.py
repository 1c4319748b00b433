from tests.engine.rig import DONE, FIX, project, run
from tests.support import FIXED_CALC, call, git
from tests.tools.secrets import AWS_KEY


def test_a_generated_file_comes_from_its_command_and_not_from_the_model(tmp_path):
    repo = project(
        tmp_path,
        {"api.txt": "stale\n"},
        generate=[{"name": "api", "run": "cp calc.py api.txt", "outputs": ["api.txt"]}],
    )
    typed = call("fs.write", path="api.txt", content="typed\n")
    result = run(repo, coder=[typed, FIX, call("generate.run", name="api"), DONE])
    assert (result.outcome, [denied.decision.rule_id for denied in result.denied_calls]) == (
        "fixed",
        ["builtin:generated:api"],
    )
    assert "generate.run" in result.denied_calls[0].decision.alternative
    assert git(repo, "show", f"{result.commit}:api.txt") == FIXED_CALC.strip()


def test_a_fix_beside_a_secret_commits_the_real_bytes(tmp_path):
    broken = f"\ufeffKEY = '{AWS_KEY}'\r\n" + "\r\n" * 8 + "def add(a, b):\r\n    return a - b"
    repo = project(tmp_path, {"calc.py": broken})
    seen = "KEY = '[REDACTED:aws-access-key]'\n" + "\n" * 8 + FIXED_CALC.strip()
    result = run(repo, coder=[call("fs.write", path="calc.py", content=seen), DONE])
    assert result.outcome == "fixed"
    assert git(repo, "cat-file", "-s", f"{result.commit}:calc.py") == str(len(broken.encode()))
    assert git(repo, "diff", "--numstat", "HEAD", result.commit) == "1\t1\tcalc.py"


def test_a_binary_file_needs_an_approval_unless_it_is_a_generators_output(tmp_path):
    generator = {"name": "logo", "run": "printf 'a\\0' | tee logo.png > stray.bin", "outputs": ["logo.png"]}
    repo = project(tmp_path, generate=[generator])
    (repo / "patched.so").write_bytes(b"\0\1")
    git(repo, "add", "patched.so")
    diff = git(repo, "diff", "--cached", "--binary") + "\n\n"
    git(repo, "rm", "-qf", "patched.so")
    calls = [call("patch.apply", diff=diff), call("fs.write", path="written.so", content="a\0b")]
    result = run(repo, coder=[*calls, call("generate.run", name="logo"), FIX, DONE])
    assert [list(one.held) for one in result.tool_calls] == [["patched.so"], ["written.so"], ["stray.bin"], []]
    assert result.outcome == "needs-approval" and "binary file" in result.finished.reason
