from collections import Counter

import pytest

from maf_ci.goldens.corpus import load_corpus
from tests.goldens.corpora import goldens


def test_it_covers_four_roles_in_two_languages_and_each_case_has_a_solution(tmp_path):
    cases = load_corpus(tmp_path, "starter").cases
    languages = ((case.role, name[-3:]) for case in cases for name in list(case.solution.files or case.files)[:1])
    covered = Counter(languages)
    assert covered.keys() == {(r, ext) for r in ("coder", "tester", "security", "reviewer") for ext in (".py", ".js")}
    assert covered.total() >= 20


@pytest.mark.stacks
def test_each_case_fails_untouched_and_passes_with_its_solution(tmp_path):
    ran = goldens("check", tmp_path, "--corpus", "starter")
    assert len(ran.json["sound"]) == len(load_corpus(tmp_path, "starter").cases), ran.text
