"""A corpus's cases as tests."""

from collections.abc import Iterator
from typing import Any

import pytest

from maf_ci.core.errors import MafError
from maf_ci.core.text import inert_log
from maf_ci.goldens.cases import Case
from maf_ci.goldens.corpus import Corpus, load_corpus
from maf_ci.goldens.runner import checks_on
from pytest_maf.attempts import trial_of


class CorpusFile(pytest.File):
    """Collects a corpus file, with one test for each case."""

    def collect(self) -> Iterator["CaseItem"]:
        try:
            corpus = load_corpus(self.path.parent, self.path.name)
        except MafError as error:
            raise self.CollectError(str(error)) from error
        for case in corpus.cases:
            yield CaseItem.from_parent(self, name=case.id, corpus=corpus, case=case)


class CaseItem(pytest.Item):
    """One case of a corpus, as a test."""

    def __init__(self, *, corpus: Corpus, case: Case, **node: Any) -> None:
        super().__init__(**node)
        self.corpus, self.case = corpus, case
        self.add_marker(pytest.mark.maf_golden(source=case.provenance.source, ref=case.provenance.ref))

    def runtest(self) -> None:
        trial = trial_of(self)
        trial.bench = trial.bench.under(trial.bench.project.harness)
        trial.case_checks = checks_on(trial, self.corpus, self.case)
        failed = [check for check in trial.case_checks if not check]
        if failed:
            pytest.fail(inert_log("\n".join(f"{check.kind}: {check.detail}" for check in failed)), pytrace=False)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name
