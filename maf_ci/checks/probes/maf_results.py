"""Where the Python test probes write, and which tests they were asked for.

Tests patch builtins, `os`, `json` and the file system, and their results are written while those patches hold. So all
that is needed then is bound, read or opened before any test runs.
"""

from __future__ import annotations

import atexit
import builtins
import json
import os
import sys
from typing import Any

# Functions look builtins up here, so the ones below keep the real ones.
__builtins__ = dict(vars(builtins))  # type: ignore[assignment]

VARIABLE = "MAF_RESULTS"
BEGIN_MARK = "\n[maf: tests begin]\n"
END_MARK = "\n[maf: tests end]\n"


class ResultWriter:
    """One line of JSON per event, written at once, so that a killed run keeps what it had."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        with open(os.path.join(folder, "request"), encoding="utf-8") as file:
            request = json.load(file)
        self.root: str = request["root"]
        self.only: set[str] = set(request["only"])
        self.name: str = request["name"]
        self.carry_on: bool = request["carryOn"]
        """Whether to exit with status 0 although tests fail, so that the rest of the command runs."""
        self.narrowed = bool(self.only or self.name)
        self._files = {wanted.partition("::")[0] for wanted in self.only}
        self._encode = json.JSONEncoder().encode
        self._environment = os.environ
        self._claimed = False
        self._file = open(os.path.join(folder, f"{os.urandom(8).hex()}.jsonl"), "ab", buffering=0)  # noqa: SIM115
        self._other_excepthook = sys.excepthook
        self._began = False
        atexit.register(self._close)

    def claim(self) -> bool:
        """Takes the variable, so that test runs which the tests themselves start report nothing."""
        if self._claimed:
            return False
        self._claimed = True
        self._environment.pop(VARIABLE, None)
        if "maf_bridge" in sys.modules:
            sys.modules["maf_bridge"].hide_from_tests()
        self._began = True
        self.write("begin")
        return True

    def end(self) -> None:
        """Listens for a crash only from here on, since tests and libraries look at whose hook is in place."""
        self.write("end")
        if sys.excepthook != self._report_crash:
            self._other_excepthook = sys.excepthook
            sys.excepthook = self._report_crash

    def release(self) -> None:
        self._claimed = False
        self._environment[VARIABLE] = self.folder

    def write(self, event: str, **fields: Any) -> None:
        line = self._encode({"event": event, **fields}) + "\n"
        self._file.write(line.encode())

    def relative(self, path: str) -> str:
        """An absolute path, from the repository's root."""
        parts: list[str] = []
        for part in path.split("/"):
            if part == "..":
                del parts[-1:]
            elif part not in ("", "."):
                parts.append(part)
        normal = "/" + "/".join(parts)
        return normal[len(self.root) + 1 :] if normal.startswith(self.root + "/") else normal

    def wants_file(self, file: str) -> bool:
        return not self.only or file in self._files or not self.only.isdisjoint(_groups(file))

    def wants(self, test: str) -> bool:
        return not self.only or not self.only.isdisjoint(_groups(test))

    def _report_crash(self, kind: Any, error: Any, traceback: Any) -> None:
        self.write("error", message=f"{kind.__name__}: {error}", frames=frames_of(traceback))
        self._other_excepthook(kind, error, traceback)

    def mark(self, mark: str) -> None:
        """Sets the runner's output apart from that of the rest of the command."""
        if self.carry_on:
            sys.stdout.flush()
            print(mark, file=sys.stderr, flush=True)

    def _close(self) -> None:
        self._file.close()
        if self._began:
            self.mark(END_MARK)


def frames_of(traceback: Any) -> list[tuple[str, int]]:
    frames = []
    while traceback:
        frames.append((traceback.tb_frame.f_code.co_filename, traceback.tb_lineno or 0))
        traceback = traceback.tb_next
    return frames


def _groups(test: str) -> list[str]:
    """The test, and the function, classes, file and folders that hold it."""
    names = test.partition("[")[0].split("::")
    folders = test.partition("::")[0].split("/")
    groups = [test, "."]
    groups += ["::".join(names[:end]) for end in range(1, len(names) + 1)]
    groups += ["/".join(folders[:end]) for end in range(1, len(folders) + 1)]
    return groups


ours = ResultWriter(os.environ[VARIABLE]) if os.environ.get(VARIABLE) else None
"""None outside a check, and in a process that a test started."""
if ours:
    ours.mark(BEGIN_MARK)
