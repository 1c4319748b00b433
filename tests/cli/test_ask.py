import json

import pytest

from maf_ci.config.roles import builtin_role
from maf_ci.engine.work.briefing import question_in
from tests.support import git, make_repo, run_maf, write_script


def test_an_answer_is_printed_whole_even_when_setup_fails(tmp_path):
    config = {"setup": "echo no such package; false", "checks": [{"name": "t", "run": "true"}]}
    repo = make_repo(tmp_path / "repo", {".maf/config.yaml": json.dumps({**config, "memory": {"enabled": False}})})
    answer = " ".join(f"word{number}" for number in range(2000))
    script = write_script(tmp_path / "script.json", reviewer=[{"text": answer}])

    done = run_maf("ask", "why", "so?", "--adapter", "scripted", "--script", script, "--json", cwd=repo)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["answer"] == answer and answer in done.stderr
    [transcript] = repo.glob(".maf/transcripts/*.jsonl")
    assert "no such package" in transcript.read_text()
    assert git(repo, "status", "--porcelain") == "" and git(repo, "branch") == "* main"


@pytest.mark.parametrize(("words", "said"), [((), "no question"), (("why?", "--role", "coder"), "can change files")])
def test_what_cannot_be_asked(tmp_path, words, said):
    done = run_maf("ask", *words, cwd=make_repo(tmp_path, {"a.txt": ""}))
    assert done.returncode == 2 and said in done.stderr


@pytest.mark.parametrize(
    ("role", "answer", "changed", "question"),
    [
        ("coder", "QUESTION: A or B", True, "A or B"),
        ("coder", "I looked.\n**Question:** A or B", False, "I looked.\n A or B"),
        ("coder", "A or B?", False, "A or B?"),
        ("coder", "Fixed. Anything else?", True, ""),
        ("coder", "Fixed.\nQuestion: shall I add a test", True, ""),
        ("reviewer", "QUESTION: is it safe?", False, ""),
    ],
)
def test_when_a_model_has_asked_back(role, answer, changed, question):
    assert question_in(answer, builtin_role(role), changed=changed) == question
