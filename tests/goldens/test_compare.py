import base64
import json
import random
from pathlib import Path

import pytest

from maf_ci.goldens.results import CaseResult
from maf_ci.goldens.seesaw import seesaw
from tests.goldens.corpora import goldens, project, question, says
from tests.goldens.learner import BASE, Learner
from tests.support import write


def result(root, text, *args):
    script = says(root, text, f"{text}.script")
    return goldens("run", root, "--script", script, "--attempts", 1, "--out", root / f"{text}.json", *args).json["path"]


def test_the_seesaw_and_what_it_refuses(tmp_path):
    project(tmp_path, [question("a"), question("b")])
    a, b, both = (result(tmp_path, text) for text in ("a", "b", "a b"))

    def compared(*args):
        ran = goldens("compare", tmp_path, *args, "--reruns", 1)
        return ran.status, ran.json["decision"] if ran.stdout else ran.text

    assert (compared(a, both), compared(a, a)) == ((0, "ship"), (0, "no-change"))
    assert compared(a, b) == (1, "reject")

    envelope = json.loads(Path(a).read_text())
    forged = base64.b64decode(envelope["payload"]).replace(b'"passed":false', b'"passed":true')
    Path(b).write_text(json.dumps({**envelope, "payload": base64.b64encode(forged).decode()}))
    assert "signature does not match" in compared(a, b)[1]
    write(tmp_path, {".maf/config.yaml": "budget: {maxTokens: 90000}"})
    status, message = compared(a, result(tmp_path, "b", "--case", "b"))
    assert (status, "different corpora and settings" in message) == (2, True)
    assert "settings or the policy differ" in compared(a, both)[1]


@pytest.mark.stacks
def test_a_flip_is_rerun_under_each_sides_own_harness(tmp_path):
    def run(prompt, model="any"):
        write(tmp_path, {".maf/roles.yaml": json.dumps({"roles": [{"role": "reviewer", "systemPrompt": prompt}]})})
        backend = ("-a", "openai", "-m", model, "--base-url", server.url_for("openai"))
        return goldens("run", tmp_path, *backend, "--attempts", 1).json["harnessSha"][:8]

    project(tmp_path, [question("hard"), question("flaky")])
    with Learner(luck={"flaky": [True, False, True, True]}) as server:
        old, new = run(BASE), run(f"{BASE} Know hard.", "other")
        assert "--across-models" in goldens("compare", tmp_path, old, new).text
        ran = goldens("compare", tmp_path, old, "current", "--reruns", 1, "--across-models")
    assert (ran.status, ran.json["gained"], ran.json["noise"]) == (0, ["hard"], ["flaky"])


@pytest.mark.parametrize(
    ("gained", "old", "new", "least", "most"),
    [
        (True, 0, 1, 1, 1),
        (True, 0.5, 0.5, 0, 0.02),
        (True, 0.1, 0.9, 0.68, 0.8),
        (False, 1, 0, 1, 1),
        (False, 0.5, 0.5, 0.03, 0.08),
        (False, 0.9, 0.1, 0.89, 0.97),
        (False, None, 0.5, 0.14, 0.23),
    ],
)
def test_how_often_a_flip_is_believed(gained, old, new, least, most):
    dice, flipped = random.Random(1), [CaseResult(task_id="a", role="", case_sha="", passed=gained, attempts=())]
    sides = (None if old is None else lambda _: dice.random() < old, lambda _: dice.random() < new)
    believed = sum(not seesaw(["a"] * (not gained), flipped, *sides).noise for _ in range(1000))
    assert least <= believed / 1000 <= most
