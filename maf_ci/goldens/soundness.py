"""Shows that a case fails untouched and passes with its solution. The real engine runs, with no model."""

import json
from dataclasses import replace

from maf_ci.goldens.bench import Bench
from maf_ci.goldens.cases import Case, JudgeVerifier, Solution
from maf_ci.goldens.corpus import Corpus
from maf_ci.goldens.runner import checks_on, temporary_trial
from maf_ci.goldens.verifiers import Check

_CLEAN_REVIEW = {"text": '{"findings": []}'}
_RECOVERIES = 10


def unsoundness(bench: Bench, corpus: Corpus, case: Case) -> str | None:
    """What is wrong with the case, "" if nothing is, or None if only a judge could tell."""
    plain = tuple(one for one in (*case.verifiers, *case.hidden_checks) if not isinstance(one, JudgeVerifier))
    judged = len(plain) < len(case.verifiers) + len(case.hidden_checks)
    role = case.role or bench.project.harness.default_role
    case = case.model_copy(update={"verifiers": plain, "hidden_checks": (), "role": role})
    if all(check for check in _with(bench, corpus, case, Solution()) if check.kind != "outcome"):
        return None if judged else "Its verifiers pass when nothing is done."
    failed = [check for check in _with(bench, corpus, case, case.solution) if not check] if case.solution else []
    return "".join(f"Its solution fails {check.kind}: {check.detail}" for check in failed[:1])


def _with(bench: Bench, corpus: Corpus, case: Case, solution: Solution) -> list[Check]:
    writes = [{"tool": "fs.write", "input": {"path": path, "content": text}} for path, text in solution.files.items()]
    replies = [{"calls": [write]} for write in writes] + [{"text": solution.output}] * _RECOVERIES
    with temporary_trial(bench, case.id) as trial:
        script = trial.folder / "script.json"
        script.write_text(json.dumps({"security": [_CLEAN_REVIEW] * _RECOVERIES, case.role: replies}))
        request = replace(trial.bench.request, adapter="scripted", script=script, model=None, base_url=None)
        trial.bench = replace(trial.bench, request=request, recordings=None)
        return checks_on(trial, corpus, case)
