"""A loopback model whose success depends on its system prompt: it answers a question only if told to "know" it."""

import json
import re

from tests.backends.server import ModelServer

BASE = "You answer questions. Know easy."


def prompt_edit(added, *, base=BASE, role="researcher"):
    return {"kind": "edit_role_prompt", "role": role, "newPrompt": f"{base} {added}"}


def golden_test(id, role="reviewer"):
    """The source of a test that passes if the model answers with the id."""
    return f"""
import pytest

@pytest.mark.maf_golden(source="spec", ref="a test")
def test_{id}(maf):
    assert maf.run(maf.repo({{"notes.txt": "notes"}}), "Question {id}?", role="{role}").output_match("{id}")
"""


class Learner(ModelServer):
    """`luck` maps a question to the outcomes that it has, in turn, whatever the prompt. After those it fails."""

    def __init__(self, edits=(), luck=None):
        super().__init__(self._answer)
        self.edits, self.briefs, self.prompts = list(edits), [], []
        self.luck = {id: iter(outcomes) for id, outcomes in (luck or {}).items()}

    def _answer(self, request):
        system = request.body["messages"][0]["content"]
        if system.startswith("You improve the harness"):
            self.briefs.append(request.text)
            if not self.edits:
                return {"status": 400, "error": "Down."}
            aim = {"expectedImprovement": "It will know\nmore.", "targetTasks": ["hard"]}
            return {"text": json.dumps({"edit": self.edits.pop(0), **aim})}
        if system.startswith("You grade"):
            return {"text": json.dumps({"passed": "cannot say" not in request.text})}
        if request.body["model"] == "absent":
            return {"status": 404, "error": "No such model."}
        self.prompts.append(system)
        id = re.search(r"Question (\w+)\?", request.text)[1]
        knows = next(self.luck[id], False) if id in self.luck else f"Know {id}." in system
        return {"text": f"It is {id}." if knows else "I cannot say.", "usage": (1000, 0, 10)}
