import json
from pathlib import Path

import click
import pytest

from maf_ci.attest.conditions import unmet
from maf_ci.attest.keys import create_key_pair, load_signer
from maf_ci.attest.merge_gate import verify_range
from maf_ci.attest.notes import attach_note
from maf_ci.attest.verify import verify_bundle
from maf_ci.config.files import parse_yaml, validate
from maf_ci.config.verify import VerifyRules
from maf_ci.core import events as ev
from maf_ci.core.chat import BackendInfo
from maf_ci.core.errors import ConfigError
from maf_ci.core.findings import Finding
from maf_ci.core.signals import Failure
from maf_ci.core.store import Store
from maf_ci.workspace.repo import Repo
from tests.attest.runs import RED, attested_commit, make_record, store_run
from tests.support import commit, git

LONG = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def pr(root, signer):
    """A pull request's branch, holding one commit by a person."""
    commit(root, {"long.txt": LONG})
    git(root, "checkout", "-qb", "pr")
    commit(root, {"notes.txt": "mine\n"})
    return root


def on_main(root, files):
    git(root, "checkout", "-q", "main")
    commit(root, files)
    git(root, "checkout", "-q", "pr")


def judge(root, head="HEAD", **options):
    """Each commit's status, and the conditions that failed."""
    verdict = verify_range(Repo(root), "main", head, **options)
    conditions = [problem.condition for each in verdict.commits for problem in each.problems]
    assert verdict.passed == (not conditions)
    return [each.status for each in verdict.commits], conditions


def squash(root):
    git(root, "checkout", "-qb", "queue", "main")
    git(root, "merge", "--squash", "pr")
    git(root, "commit", "-q", "--no-edit")


def test_people_s_commits_are_counted_and_maf_s_are_verified(pr, signer, maf):
    assert maf("verify", "--range", "main..", "-d", pr)[1].endswith("Passed: No maf commit, 1 unattested.\n")
    attested_commit(pr, signer)
    status, output = maf("verify", "--range", "main..pr", "-d", pr, "--json")
    assert (status, json.loads(output)["summary"]) == (0, "1 verified, 1 unattested")
    status, output = maf("verify", "--range", "main..pr", "-d", pr, "--require-all")
    assert status == 1
    assert "requireAll: Every commit needs a bundle" in output


def test_a_trailer_or_the_bot_s_name_needs_a_bundle(pr):
    commit(pr, {}, "Fix\n\nmaf-run: 123\r\n")
    git(pr, "commit", "-q", "--allow-empty", "-m", "Fix", "--author", "maf[bot] <x@example.com>")
    assert judge(pr) == (["unattested", "unverified", "unverified"], ["bundle", "bundle"])


def test_the_artifact_stands_in_for_a_note(pr, signer):
    run = attested_commit(pr, signer, note=False)
    assert judge(pr)[1] == ["bundle"]
    assert judge(pr, fetch_bundle={run.run_id: run.bundle.read_bytes()}.get)[1] == []


def test_keys_and_rules_never_come_from_the_commits_under_test(pr, signer, monkeypatch):
    on_main(pr, {".maf/verify.yaml": "\ufeffmodels: [large-2]\r\n"})
    pem = create_key_pair(pr).private_path.read_text()
    commit(pr, {".maf/verify.yaml": "{}"})
    monkeypatch.setenv("MAF_SIGNING_KEY", pem)
    attested_commit(pr, load_signer())
    attested_commit(pr, signer)
    assert judge(pr)[1] == ["signature", "models"]


def test_keys_rotate(pr, signer):
    git(pr, "checkout", "-q", "main")
    old_key = next(pr.glob(".maf/keys/*.pub"))
    new = load_signer(create_key_pair(pr).private_path.read_text())
    both = commit(pr, {})
    old_key.unlink()
    commit(pr, {})
    git(pr, "checkout", "-q", "pr")
    attested_commit(pr, signer)
    attested_commit(pr, new)
    assert judge(pr, trusted_ref=both)[1] == []
    assert judge(pr) == (["unattested", "unverified", "verified"], ["signature"])


@pytest.mark.parametrize(("secret", "conditions"), [("shared", []), ("dev-secret", ["signature"])])
def test_an_hmac_secret_serves_where_no_key_is_committed(root, secret, conditions):
    git(root, "checkout", "-qb", "pr")
    attested_commit(root, load_signer(secret))
    assert judge(root, secret=secret)[1] == conditions
    assert judge(root)[1] == ["signature"]


@pytest.mark.parametrize("content", [None, "print('more')\n"])
def test_an_amended_commit_fails_even_with_its_note(pr, signer, content):
    on_main(pr, {".maf/verify.yaml": "allowRebase: true"})
    run = attested_commit(pr, signer)
    if content:
        (pr / "calc.py").write_text(content)
    git(pr, "commit", "-qa", "--amend", "--no-edit")
    attach_note(Repo(pr), "HEAD", run.bundle)
    assert judge(pr, original_head=lambda sha: sha) == (["unattested", "unverified"], ["commit"])


def test_a_bundle_moved_from_another_commit_or_repository_fails(pr, signer):
    run = attested_commit(pr, signer, started={"origin": ev.Origin(repository="acme/calc")})
    assert judge(pr, repository="Acme/Calc")[1] == []
    assert judge(pr, repository="acme/fork")[1] == ["repository"]
    attach_note(Repo(pr), commit(pr, {"calc.py": "evil\n"}, f"Fix\n\nMaf-Run: {run.run_id}"), run.bundle)
    assert judge(pr)[1] == ["commit"]


def test_the_same_change_from_an_unrelated_repository_is_no_rebase(pr, signer, tmp_path):
    on_main(pr, {".maf/verify.yaml": "allowRebase: true"})
    git(tmp_path, "clone", "-q", pr, "other")
    commit(tmp_path / "other", {"theirs.txt": ""})
    run = attested_commit(tmp_path / "other", signer)
    copy = commit(pr, {"calc.py": (tmp_path / "other/calc.py").read_text()}, f"Fix\n\nMaf-Run: {run.run_id}")
    attach_note(Repo(pr), copy, run.bundle)
    assert judge(pr)[1] == ["commit"]


def test_a_rebase_passes_only_when_allowed_and_byte_for_byte_the_same(pr, signer):
    fixed = LONG.replace("line 15", "fixed")
    run = attested_commit(pr, signer, {"long.txt": fixed, "logo.bin": b"\0\1\2"})
    on_main(pr, {"long.txt": f"moved down\n{LONG}"})
    git(pr, "rebase", "-q", "main")
    assert judge(pr) == (["unattested", "rebased"], ["allowRebase"])
    assert judge(pr, original_head=lambda _: run.commit)[1] == ["allowRebase"]
    on_main(pr, {".maf/verify.yaml": "allowRebase: true"})
    assert judge(pr) == (["unattested", "rebased"], [])
    (pr / "long.txt").write_text(f"moved down\n{fixed}".replace("fixed", " fixed"))
    git(pr, "commit", "-qa", "--amend", "--no-edit")
    assert judge(pr)[1] == ["commit"]


def test_update_branch_and_a_merge_queue_add_nothing(root, signer):
    git(root, "checkout", "-qb", "pr")
    attested_commit(root, signer)
    on_main(root, {"other.txt": "theirs\n"})
    git(root, "merge", "-q", "--no-edit", "main")
    git(root, "checkout", "-qb", "queue", "main")
    git(root, "merge", "-q", "--no-ff", "--no-edit", "pr")
    assert judge(root, require_all=True) == (["verified", "merge", "merge"], [])
    (root / "calc.py").write_text("smuggled\n")
    git(root, "commit", "-qa", "--amend", "--no-edit")
    assert judge(root, require_all=True) == (["verified", "merge", "unattested"], ["requireAll"])


def test_a_squash_is_verified_through_its_original_commits(pr, signer):
    attested_commit(pr, signer)
    attested_commit(pr, signer, {"more.txt": "more\n"})
    on_main(pr, {"other.txt": "theirs\n"})
    squash(pr)
    assert verify_range(Repo(pr), "main", "HEAD").summary == "1 squashed, 1 unattested"
    assert judge(pr, require_all=True) == (["squashed"], ["requireAll"])
    (pr / "calc.py").write_text("smuggled\n")
    git(pr, "commit", "-qa", "--amend", "--no-edit")
    assert judge(pr, original_head=lambda _: "pr") == (["unverified"], ["commit", "commit"])


def test_a_squash_that_ends_in_a_person_s_commit_needs_its_head(pr, signer, maf):
    attested_commit(pr, signer)
    commit(pr, {"later.txt": "mine\n"})
    squash(pr)
    assert judge(pr)[1] == ["commit"]
    assert maf("verify", "--range", "main..queue", "--original-head", "pr", "-d", pr)[0] == 0


def test_a_squash_of_one_commit_takes_the_host_s_word(root, signer):
    git(root, "checkout", "-qb", "pr")
    attested_commit(root, signer)
    squash(root)
    assert judge(root)[1] == ["commit"]
    assert judge(root, original_head=lambda _: "pr") == (["squashed"], [])


def test_a_squash_hides_no_bad_original(pr, signer):
    attested_commit(pr, signer, finished={"outcome": "not-fixed"})
    squash(pr)
    assert judge(pr) == (["squashed"], ["outcome"])


def test_bad_input_is_an_error_and_never_a_pass(pr, maf, tmp_path):
    for span in ("main", "main...pr", "..pr"):
        with pytest.raises(click.UsageError, match="two dots"):
            maf("verify", "--range", span, "-d", pr)
    with pytest.raises(ConfigError, match="names no commit"):
        judge(pr, "missing")
    commit(pr, {})
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", pr.as_uri(), "shallow")
    with pytest.raises(ConfigError, match="shallow"):
        verify_range(Repo(tmp_path / "shallow"), "origin/main", "origin/pr")
    on_main(pr, {".maf/verify.yaml": "requireAl: true"})
    with pytest.raises(ConfigError, match="Did you mean `requireAll`"):
        judge(pr)


INJECTION = Finding(severity="high", category="injection", file="calc.py", rationale="eval")
NEWLY_RED = RED.model_copy(update={"failures": (Failure(message="new"),)})
EXCUSED = {"finished": {"inherited": (f"{RED.name}: {RED.failures[0].key}",)}}
APPROVED = [ev.ApprovalDecided(request_id="a1", approved=True, by="Octocat")]
SCRIPTED = BackendInfo(adapter="scripted", scripted=True)


@pytest.mark.parametrize(
    ("run", "rules", "conditions"),
    [
        ({}, {"harnessShas": ["1" * 64], "models": ["openai:small-1"], "isolation": ["filesystem", "network"]}, []),
        ({"finished": {"outcome": "done"}}, {"models": ["small-1"]}, []),
        ({"finished": {"outcome": "blocked"}}, {}, ["outcome"]),
        ({"after": (RED,)}, {}, ["checks"]),
        ({"after": (RED,), **EXCUSED}, {}, []),
        ({"after": (RED,), **EXCUSED}, {"allowInheritedFailures": False}, ["checks"]),
        ({"after": (NEWLY_RED,), **EXCUSED}, {}, ["checks"]),
        ({"after": ()}, {"allowNoChecks": True}, ["checks"]),
        ({"before": (), "after": ()}, {}, ["checks"]),
        ({"before": (), "after": ()}, {"allowNoChecks": True}, []),
        ({"finished": {"tree": "d" * 40}}, {}, ["checks", "findings"]),
        ({"extra": [ev.GateRan(findings=(INJECTION,), tree="b" * 40)]}, {}, ["findings"]),
        ({"extra": [ev.GateRan(findings=(INJECTION,), threshold="critical", tree="b" * 40)]}, {}, []),
        ({"extra": [ev.NodeStarted(role="coder", governed=False)]}, {}, ["governed"]),
        ({}, {"harnessShas": ["f" * 64], "models": []}, ["harnessShas", "models"]),
        ({"started": {"isolation": ev.Isolation()}}, {"isolation": ["processes"]}, ["isolation"]),
        ({"extra": APPROVED}, {"approvers": ["@octocat"]}, []),
        ({"extra": APPROVED}, {"approvers": ["hubot"]}, ["approvers"]),
        ({"model": SCRIPTED}, {}, []),
        ({"model": SCRIPTED}, {"allowScripted": False}, ["allowScripted"]),
    ],
)
def test_conditions(tmp_path, run, rules, conditions):
    signer = load_signer("shared")
    attestation = verify_bundle(store_run(Store(tmp_path), make_record(**run), b"", signer).read_bytes(), [signer.key])
    assert [problem.condition for problem in unmet(attestation, VerifyRules(**rules), "")] == conditions


def test_the_manual_names_every_rule_and_its_example_loads():
    manual = (Path(__file__).parents[2] / "docs/merge-gate.md").read_text()
    assert [key for key in VerifyRules().as_json() if f"`{key}`" not in manual] == []
    example = manual.partition("```yaml\n")[2].partition("```")[0]
    assert validate(VerifyRules, parse_yaml(example.encode(), "example"), "example").require_proof


@pytest.mark.parametrize("name", ["verify.yml", "Verify.YAML"])
def test_rules_count_under_any_spelling_of_their_file(pr, name):
    on_main(pr, {f".maf/{name}": "requireAll: true\n"})
    assert judge(pr) == (["unattested"], ["requireAll"])


@pytest.mark.parametrize("driver", ["union", "mine"])
def test_a_merge_that_took_a_driver_is_not_plain(pr, driver):
    git(pr, "config", "merge.mine.driver", "true")
    commit(pr, {".gitattributes": f"* merge={driver}\n", "notes.txt": "mine\n"})
    on_main(pr, {"notes.txt": "theirs\n"})
    git(pr, "merge", "-q", "--no-edit", "main")
    assert judge(pr)[0][-1] == "unattested"
