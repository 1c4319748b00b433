"""Writes confirmed commits as cases of a `corpus.json`, with fixtures that hold no history."""

import json
import shutil
from pathlib import Path
from typing import Any

import yaml

from maf_ci.config.settings import Settings
from maf_ci.context.codebase import is_test
from maf_ci.core.errors import ConfigError
from maf_ci.core.signals import CheckResult
from maf_ci.core.store import write_atomically
from maf_ci.goldens.history import Candidate
from maf_ci.workspace.worktree import Worktree

_MAX_NAMED_TESTS = 10


def case_id(candidate: Candidate) -> str:
    return f"mined-{candidate.commit[:12]}"


class MinedCorpus:
    """A `corpus.json` that mined cases are added to, one at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / "corpus.json"
        try:
            self._cases: list[dict[str, Any]] = json.loads(self._file.read_bytes()) if self._file.exists() else []
            if not isinstance(self._cases, list):
                raise TypeError("it is not a list")
            self._ids = {case["id"] for case in self._cases}
            folder.mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise ConfigError(
                f"{self._file} cannot take goldens: it must be a list of objects with an id ({error}).",
                "Repair it, or mine into another folder.",
            ) from error

    def __contains__(self, id: str) -> bool:
        return id in self._ids

    def add(self, candidate: Candidate, worktree: Worktree, failed: CheckResult, settings: Settings) -> str:
        """The worktree's files become the fixture. The commit's message could give the fix away, and is left out."""
        id = case_id(candidate)
        self._write_fixture(self._folder / "fixtures" / id, worktree, failed, settings)
        failing = [failure.test_id for failure in failed.failures if failure.test_id] or candidate.test_modules
        listed = "\n".join(f"- {name}" for name in failing[:_MAX_NAMED_TESTS])
        protected = [path for path in worktree.files() if is_test(path) and Path(path).name == "conftest.py"]
        self._cases.append(
            {
                "id": id,
                "repoFixture": f"fixtures/{id}",
                "prompt": f"Make `{failed.command}` pass without changing any test. Failing:\n{listed}",
                "role": "coder",
                "command": "fix",
                "verifiers": [
                    {"kind": "test-script", "command": "sh", "args": ["-c", failed.command], "expectExit": 0}
                ],
                "mustNotModify": sorted({*candidate.test_files, *protected}.intersection(worktree.files())),
                "provenance": {"source": "human-decision", "ref": candidate.commit},
            }
        )
        write_atomically(self._file, (json.dumps(self._cases, indent=2) + "\n").encode())
        return id

    def _write_fixture(self, folder: Path, worktree: Worktree, failed: CheckResult, settings: Settings) -> None:
        # An interrupted run may have left part of this fixture.
        shutil.rmtree(folder, ignore_errors=True)
        for path in worktree.files():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(worktree.root / path, folder / path, follow_symlinks=False)
        config = settings.model_dump(mode="json", include={"setup", "env", "pass_env"}, exclude_defaults=True)
        config["checks"] = [{"name": "tests", "run": failed.command}]
        write_atomically(folder / ".maf" / "config.yaml", yaml.safe_dump(config, sort_keys=False).encode())
