import json

import pytest

from maf_ci.core.errors import ConfigError
from maf_ci.goldens.corpus import load_corpus
from tests.goldens.corpora import goldens, project, question, says, task
from tests.support import write


@pytest.mark.parametrize(
    ("cases", "why"),
    [
        ([], "no list of goldens"),
        ([task("a"), task("a")], "two goldens with the id 'a'"),
        ([task("a", provenance={"source": "spec", "ref": " "})], "provenance.ref"),
        ([task("a", verifiers=[])], "verifiers"),
        ([task("a", verifiers=[{"kind": "vibes"}])], "vibes"),
        ([task("a", verifiers=[{"kind": "diff-match"}])], "needs mustContain"),
        ([task("a", verifiers=[{"kind": "diff-match", "mustContian": ["x"]}])], "mustContian"),
        ([question("a", "(")], "not a regular expression"),
        ([task("a", verifiers=[{"kind": "llm-judge", "rubricFile": "absent.md"}])], "Cannot read"),
        ([task("a", repoFixture="../..")], "inside"),
        ([task("a", repoFixture="absent")], "not a folder"),
        ([task("a", mustNotModfy=[])], "mustNotModify"),
        ([task("a", role="codr")], "Did you mean `coder`"),
    ],
)
def test_a_bad_corpus_is_refused_before_any_run(tmp_path, cases, why):
    ran = goldens("run", project(tmp_path, cases), "--script", says(tmp_path, "a"))
    assert ran.status == 2
    assert why in ran.text


def test_the_sha_follows_what_a_case_runs_and_nothing_else(tmp_path):
    def sha(files):
        write(tmp_path / "tests/goldens", files)
        return load_corpus(tmp_path).sha

    cases = [task("a", repoFixture="fixtures/a"), task("b")]
    first = sha({"corpus.json": json.dumps(cases), "fixtures/a/file": "one"})
    as_saved_on_windows = "\ufeff" + json.dumps(cases[::-1], indent=1).replace("\n", "\r\n")
    assert sha({"corpus.json": as_saved_on_windows, "fixtures/a/__pycache__/x.pyc": "x"}) == first
    assert sha({"fixtures/a/file": "two"}) != first


def test_splits_name_known_cases_once(tmp_path):
    project(tmp_path, [task("a")], {".maf/goldens/splits.json": '{"train": ["a"], "heldOut": ["a"]}'})
    with pytest.raises(ConfigError, match="both train and heldOut"):
        load_corpus(tmp_path).splits()
