"""What a run of a corpus found: its figures, its signed file, and the merging of shards."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from maf_ci.attest import dsse
from maf_ci.attest.keys import Key, Signer
from maf_ci.core.chat import Usage
from maf_ci.core.errors import ConfigError
from maf_ci.core.model import Model
from maf_ci.core.text import counted, one_line, shorten
from maf_ci.goldens.corpus import HOME
from maf_ci.goldens.verifiers import Check

PAYLOAD_TYPE = "application/vnd.maf-ci.goldens+json"
FOLDER = f"{HOME}/results"
CONDITIONS = {
    "corpus_sha": "corpora",
    "attempts": "numbers of attempts",
    "passes": "numbers of passes",
    "settings_sha": "settings or policies",
    "judge": "judges",
    "adapter": "adapters",
    "model": "models",
}
_Z_95 = 1.959964


class CaseAttempt(Model):
    """The result of one attempt at a case."""

    attempt: int
    passed: bool
    error: str = ""
    """Why there is no verdict."""
    output: str = ""
    outcomes: tuple[Check, ...] = ()
    usage: Usage

    @property
    def fault(self) -> str:
        return self.error or next((f"{one.kind}: {one.detail}" for one in self.outcomes if not one), "")


class CaseResult(Model):
    """The result of one case, over all of its attempts."""

    task_id: str
    role: str
    prompt: str = ""
    """The start of the task that maf was given."""
    case_sha: str
    passed: bool
    attempts: tuple[CaseAttempt, ...]

    @property
    def error(self) -> str:
        return self.attempts[-1].error

    @property
    def line(self) -> str:
        if self.passed:
            word = "passed"
        elif self.error:
            word = "error "
        else:
            word = "failed"
        fault = shorten(one_line(self.attempts[-1].fault), 400)
        return f"{word} {self.task_id}: {fault}" if fault else f"{word} {self.task_id}"


class Results(Model):
    """The results of running a corpus, with the conditions that they were measured under."""

    version: Literal[1] = 1
    harness_sha: str
    harness_id: str
    harness: dict[str, Any]
    """The whole harness, so that a comparison can run it again."""
    corpus: str
    test_files: tuple[str, ...] = ()
    """The files that hold the goldens, where they are tests."""
    corpus_sha: str
    attempts: int
    passes: int = 1
    """How many of its attempts a case had to pass."""
    settings_sha: str
    adapter: str
    model: str
    judge: str
    base_url: str | None = None
    script: str | None = None
    shard: tuple[int, int] | None = None
    origin: str = ""
    """The workflow run, in the action."""
    ran_at: str
    tasks: tuple[CaseResult, ...]

    @property
    def solved(self) -> list[str]:
        return [task.task_id for task in self.tasks if task.passed]

    @property
    def errors(self) -> list[CaseResult]:
        return [task for task in self.tasks if task.error]

    @property
    def judged(self) -> int:
        return len(self.tasks) - len(self.errors)

    @property
    def usage(self) -> Usage:
        return Usage.total(one.usage for task in self.tasks for one in task.attempts if one.usage.model_calls)

    @property
    def file_name(self) -> str:
        shard = f"shard-{self.shard[0]}-of-{self.shard[1]}" if self.shard else ""
        parts = (self.harness_sha, self.adapter, re.sub(r"[^\w.-]+", "-", self.model)[:80], shard, "json")
        return ".".join(filter(None, parts))

    def figures(self) -> dict[str, Any]:
        solved, cost = len(self.solved), self.usage.cost_usd
        return {
            "solvedTaskIds": self.solved,
            "erroredTaskIds": [task.task_id for task in self.errors],
            "passAtK": solved / self.judged if self.judged else None,
            "interval": wilson(solved, self.judged),
            "usage": self.usage.as_json(),
            "costPerSolvedUsd": cost / solved if cost is not None and solved else None,
        }

    def summary(self) -> str:
        figures, solved = self.figures(), len(self.solved)
        name = f"pass@{self.attempts}" if self.passes == 1 else f"Passed {self.passes} of {self.attempts} attempts"
        parts = [pass_rate(solved, self.judged, name)]
        if self.errors:
            parts.append(f"{counted(len(self.errors), 'golden')} could not be judged.")
        if self.adapter in ("scripted", "replay"):
            parts.append(f"The model was {'scripted' if self.adapter == 'scripted' else 'replayed'}.")
        each = figures["costPerSolvedUsd"]
        if each is not None:
            parts.append(f"${self.usage.cost_usd:.4f} in all, ${each:.4f} per solved golden.")
        elif solved and self.usage.tokens:
            parts.append(f"{self.usage.tokens // solved:,} tokens per solved golden, at an unknown price.")
        return " ".join(parts)

    def signed(self, signer: Signer) -> bytes:
        return dsse.sign(self.model_dump_json().encode(), PAYLOAD_TYPE, signer)


def pass_rate(passed: int, total: int, name: str) -> str:
    if not total:
        return "No golden was judged."
    low, high = wilson(passed, total)
    return f"{name}: {passed} of {total}, {passed / total:.0%} (95% interval {low:.0%} to {high:.0%})."


def wilson(passed: int, total: int) -> tuple[float, float]:
    if not total:
        return 0, 1
    centre = passed + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(passed * (total - passed) / total + _Z_95**2 / 4)
    return max(0, round((centre - spread) / (total + _Z_95**2), 4)), round((centre + spread) / (total + _Z_95**2), 4)


def verified(envelope: bytes, keys: Sequence[Key], name: str) -> Results:
    try:
        return Results.model_validate_json(dsse.verify(envelope, PAYLOAD_TYPE, keys)[0])
    except dsse.Unverified as error:
        if b'"solvedTaskIds"' in envelope:
            raise ConfigError(f"{name} is not signed.", "Make the result again with `maf goldens run`.") from error
        raise dsse.Unverified(f"{name}: {error.cause}", error.remedy) from error
    except ValidationError as error:
        raise ConfigError(f"{name} is not a result that this maf knows.", "Upgrade maf.") from error


def read_results(path: Path, keys: Sequence[Key]) -> Results:
    with path.open("rb") as file:
        return verified(file.read(dsse.MAX_BYTES + 1), keys, str(path))


def differing(one: Results, other: Results) -> list[str]:
    return [words for key, words in CONDITIONS.items() if getattr(one, key) != getattr(other, key)]


def merge(shards: Sequence[Results]) -> Results:
    first = shards[0]
    for other in shards:
        if not (other.shard and first.shard):
            raise ConfigError("One of these results is whole already.", "Merge only what `--shard` made.")
        differences = differing(first, other)
        if first.harness_sha != other.harness_sha:
            differences.append("harnesses")
        if first.shard[1] != other.shard[1]:
            differences.append("numbers of shards")
        if differences:
            raise ConfigError(f"The shards ran with different {differences[0]}.", "Run them again alike.")
    assert first.shard is not None
    count, present = first.shard[1], [one.shard[0] for one in shards if one.shard]
    if len(set(present)) < len(present):
        raise ConfigError(f"Shard {max(present, key=present.count)}/{count} is given twice.", "Give each once.")
    missing = [f"{index}/{count}" for index in range(1, count + 1) if index not in present]
    if missing:
        raise ConfigError(f"A shard is missing: {', '.join(missing)}.", "Run it, and merge again.")
    tasks = sorted((task for one in shards for task in one.tasks), key=lambda task: task.task_id)
    return first.model_copy(update={"shard": None, "tasks": tuple(tasks), "ran_at": max(s.ran_at for s in shards)})
