import json
import subprocess

import pytest

from maf_ci.checks.detect.survey import survey
from maf_ci.checks.detect.tree import Tree
from maf_ci.config.settings import Settings
from maf_ci.core.errors import ConfigError
from maf_ci.goldens.history import Candidate, recent_commits
from maf_ci.goldens.mine import mine
from maf_ci.workspace.repo import Repo
from tests.context.quick import QUICK_PYTEST
from tests.goldens.corpora import Ran
from tests.support import BROKEN_CALC, FIXED_CALC, commit, git, make_repo, write

SETTINGS = Settings(checks=[{"name": "tests", "run": QUICK_PYTEST}], env={"REGION": "eu"})


def test_only_confirmed_commits_become_cases_and_their_fixtures_hide_the_fix(tmp_path):
    start = {
        "calc.py": BROKEN_CALC["calc.py"],
        ".gitattributes": "test_* export-ignore\n",
        ".maf/goldens/fixtures/old/calc.py": FIXED_CALC,
    }
    root = make_repo(tmp_path / "repo", start)
    fix = commit(root, {**BROKEN_CALC, "calc.py": FIXED_CALC, "NEWS": "add uses a + b"}, "Use a + b")
    commit(root, {"calc.py": FIXED_CALC + "# tidy\n", "test_more.py": "def test_more(): pass\n"}, "Refactor")
    commit(root, {"calc.py": FIXED_CALC, "test_red.py": "def test_red(): assert 0\n"}, "Break")
    commit(root, {"README": "words"}, "Document")
    corpus = tmp_path / "corpus"
    write(corpus, {"corpus.json": '\ufeff[{"id": "mine", "note": "kept"}]'})

    mined = mine(Repo(root), SETTINGS, corpus)

    assert mined.rejected == {"its tests do not pass on the commit": 1, "its tests pass on the parent too": 1}
    assert mined.summary.startswith("Confirmed 1 of 3 candidates, from 5 commits")
    kept, case = json.loads((corpus / "corpus.json").read_text())
    assert kept == {"id": "mine", "note": "kept"}
    assert case["provenance"] == {"source": "human-decision", "ref": fix}
    assert case["mustNotModify"] == ["test_calc.py"]
    assert "test_calc.py::test_add" in case["prompt"]
    fixture = corpus / case["repoFixture"]
    files = {str(path.relative_to(fixture)): path.read_text() for path in fixture.rglob("*") if path.is_file()}
    assert set(files) == {"calc.py", "test_calc.py", ".gitattributes", ".maf/config.yaml"}
    assert "a + b" not in json.dumps([files, case])
    assert "REGION: eu" in files[".maf/config.yaml"]
    assert git(root, "status", "--porcelain") == ""

    (verifier,) = case["verifiers"]
    for calc, status in ((BROKEN_CALC["calc.py"], 1), (FIXED_CALC + "\n", 0)):
        write(fixture, {"calc.py": calc})
        assert subprocess.run([verifier["command"], *verifier["args"]], cwd=fixture).returncode == status
    again = mine(Repo(root), SETTINGS, corpus, ref=fix)
    assert (again.cases, again.rejected) == ((), {})


def test_a_check_in_a_subfolder_gives_a_verifier_that_runs_from_the_root(tmp_path):
    root = make_repo(tmp_path / "repo", {"app/rate.sh": "echo 1\n"})
    commit(root, {"app/rate.sh": "echo 2\n", "app/test_rate.sh": '[ "$(sh rate.sh)" = 2 ]\n'})
    mine(Repo(root), Settings(checks=[{"name": "tests", "run": "sh test_rate.sh", "cwd": "app"}]), tmp_path)
    (case,) = json.loads((tmp_path / "corpus.json").read_text())
    assert case["verifiers"][0]["args"] == ["-c", "cd app && sh test_rate.sh"]
    assert (tmp_path / case["repoFixture"] / "app/rate.sh").read_text() == "echo 1\n"


def test_a_javascript_file_in_a_test_folder_holds_tests_unless_it_supports_them():
    tests = ("test/charset.js", "packages/a/tests/unit/parse.ts")
    others = ("test/support/server.js", "test/fixtures/a.js", "test/helper.js", "test/_env.js", "tests/tools.py")
    assert Candidate("", "", "", (*tests, *others)).test_modules == list(tests)


def test_with_no_candidate_nothing_is_set_up_and_the_way_on_is_named(tmp_path):
    root = make_repo(tmp_path, {".maf/config.yaml": "{setup: exit 1, checks: [{name: tests, run: pytest}]}"})
    ran = Ran("goldens", "mine", "-d", root)
    assert ran.status == 1 and "No golden was found" in ran.text


def test_candidates_are_small_changes_to_source_and_tests(tmp_path):
    root = make_repo(tmp_path, BROKEN_CALC)
    commit(root, {"calc.py": "x = 1\n" * 200, "test_calc.py": "1"}, "Too large")
    commit(root, {"test_calc.py": "2"}, "Tests alone")
    commit(root, {}, "Empty")
    commit(root, {"a b.js": "1", "src/a\tb.test.js": "1", "tests/data.bin": b"\0\1"}, "Odd names")
    git(root, "commit", "-q", "--allow-empty", "--allow-empty-message", "-m", "")
    found = list(recent_commits(Repo(root), "HEAD", 10))
    assert [each and each.subject for each in found] == [None, "Odd names", None, None, None, None]
    assert found[1].test_files == ("src/a\tb.test.js", "tests/data.bin")
    assert found[1].test_modules == ["src/a\tb.test.js"]


@pytest.mark.parametrize("text", ["{", "{}", "[1]", '[{"prompt": ""}]'])
def test_a_damaged_corpus_is_refused_and_kept(tmp_path, text):
    write(tmp_path, {"corpus.json": text})
    with pytest.raises(ConfigError, match="cannot take goldens"):
        mine(Repo(tmp_path), SETTINGS, tmp_path)
    assert (tmp_path / "corpus.json").read_text() == text


@pytest.mark.parametrize(
    ("parent", "fix", "limit", "reason"),
    [
        ("exit 1", "sleep 60", 500, "commit (timeoutMs is 500)"),
        ("sleep 60", "true", 60_000, "parent (--timeout is 2 s)"),
    ],
)
def test_a_time_out_is_named_and_an_empty_corpus_is_no_success(tmp_path, parent, fix, limit, reason):
    config = json.dumps({"checks": [{"name": "tests", "run": "sh test_rate.sh", "timeoutMs": limit}]})
    root = make_repo(tmp_path / "repo", {"rate.sh": parent, ".maf/config.yaml": config})
    commit(root, {"rate.sh": fix, "test_rate.sh": "sh rate.sh\n"})
    ran = Ran("goldens", "mine", "-d", root, "--timeout", 2, "--json")
    assert (ran.status, ran.json["rejected"]) == (1, {f"its tests time out on the {reason}": 1})


@pytest.mark.parametrize("after_init", [False, True])
def test_it_calls_pytest_and_not_the_workflows_tox(tmp_path, after_init):
    job = {"runs-on": "ubuntu-latest", "steps": [{"run": "tox -e py311"}]}
    start = {
        "calc.py": BROKEN_CALC["calc.py"],
        "tox.ini": "[testenv]\ncommands = pytest\n",
        "test_other.py": "def test_other(): pass\n",
        ".github/workflows/ci.yml": json.dumps({"on": ["push", "pull_request"], "jobs": {"test": job}}),
    }
    root = make_repo(tmp_path / "repo", start)
    tree = Tree(root, start)
    assert [check.run for check in survey(tree).checks] == ["tox -e py"]
    assert survey(tree, past_tox=True).projects[0].install == "python -m pip install pytest"
    commit(root, {**BROKEN_CALC, "calc.py": FIXED_CALC})
    said = []
    # `maf init` writes down what it detects. Its setup is left out here, since that would download pytest.
    settings = Settings(checks=survey(tree).checks) if after_init else Settings()
    mined = mine(Repo(root), settings, tmp_path, say=said.append)
    assert (len(mined.cases), said[0]) == (1, "Mining with `python -m pytest -q`.")
    assert said[-1].startswith("[0/20 goldens] Trying ")
    (case,) = json.loads((tmp_path / "corpus.json").read_text())
    assert case["verifiers"][0]["args"] == ["-c", "python -m pytest -q test_calc.py"]
