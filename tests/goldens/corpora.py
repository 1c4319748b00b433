"""Small corpora whose runs need no interpreter, and the command run in this process."""

import json

from click.testing import CliRunner

from maf_ci.cli.main import maf
from maf_ci.core.errors import MafError
from tests.support import CLEAN_REVIEW, call, write, write_script

PROVENANCE = {"source": "spec", "ref": "a test"}
HOLDS_42 = {"kind": "test-script", "command": "grep", "args": ["-qx", "42", "answer.txt"]}
SOLVES = [call("fs.write", path="answer.txt", content="42\n"), {"text": "Corrected it."}]


def question(id, expected=None, **fields):
    """The reviewer passes by saying `expected`, by default the id."""
    verifier = {"kind": "output-match", "mustMatch": [rf"\b{expected or id}\b"]}
    case = {"id": id, "files": {"notes.txt": "notes\n"}, "prompt": f"Question {id}?", "role": "reviewer"}
    return {**case, "verifiers": [verifier], "provenance": PROVENANCE, **fields}


def task(id, **fields):
    case = {"id": id, "files": {"answer.txt": "41\n"}, "prompt": "Correct the answer.", "role": "coder"}
    return {**case, "verifiers": [HOLDS_42], "provenance": PROVENANCE, **fields}


def project(root, cases, files=None):
    write(root, {".maf/goldens/corpus.json": json.dumps(cases), **(files or {})})
    return root


def says(root, text, name="script.json", **usage):
    return write_script(root / name, reviewer=[{"text": text, **({"usage": usage} if usage else {})}])


def does(root, *replies, **roles):
    return write_script(root / "script.json", coder=replies, **{"security": [CLEAN_REVIEW], **roles})


class Ran:
    def __init__(self, *args):
        result = CliRunner().invoke(maf, list(map(str, args)), standalone_mode=False)
        if result.exception and not isinstance(result.exception, MafError):
            raise result.exception
        self.status = result.exception.exit_status if result.exception else result.return_value or 0
        self.stdout, self.text = result.stdout, result.output + str(result.exception or "")

    @property
    def json(self):
        assert self.stdout, self.text
        return json.loads(self.stdout)


def goldens(verb, root, *args):
    return Ran("goldens", verb, "-d", root, "--json", *args)


def faults(ran):
    """The kinds of check that each case's last attempt failed."""
    last = {task["taskId"]: task["attempts"][-1] for task in ran.json["tasks"]}
    return {id: [check["kind"] for check in one["outcomes"] if not check["passed"]] for id, one in last.items()}
