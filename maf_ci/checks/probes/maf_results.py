"""Where the Python test probes write, and which tests they were asked for."""

from __future__ import annotations

import json
import os
from typing import Any

VARIABLE = "MAF_RESULTS"


class Results:
    """One line of JSON per event, flushed at once, so that a killed run keeps what it had."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.path = os.path.join(folder, f"{os.urandom(8).hex()}.jsonl")
        with open(os.path.join(folder, "request"), encoding="utf-8") as file:
            request = json.load(file)
        self.root: str = request["root"]
        self.only: set[str] = set(request["only"])
        self.files = {wanted.partition("::")[0] for wanted in self.only}

    @classmethod
    def claim(cls) -> Results | None:
        """Takes the variable, so that test runs which the tests themselves start report nothing."""
        folder = os.environ.pop(VARIABLE, None)
        return cls(folder) if folder else None

    def release(self) -> None:
        os.environ[VARIABLE] = self.folder

    def write(self, event: str, **fields: Any) -> None:
        with open(self.path, "a", encoding="utf-8") as file:
            file.write(json.dumps({"event": event, **fields}) + "\n")

    def relative(self, path: object) -> str:
        return os.path.relpath(str(path), self.root)

    def wants(self, test: str) -> bool:
        return not self.only or test in self.only or test.partition("::")[0] in self.only
