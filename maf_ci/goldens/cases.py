"""The shape of a golden case in a corpus."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from maf_ci.config.checks import Inside
from maf_ci.core.model import Strict
from maf_ci.goldens.verifiers import TEST_SCRIPT_TIMEOUT_MS, MaxSeverity


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from error
    return pattern


def _script_by_default(value: Any) -> Any:
    return {**value, "kind": str(value.get("kind", "test-script")).lower()} if isinstance(value, dict) else value


Text = Annotated[str, Field(pattern=r"\S")]
Pattern = Annotated[Text, AfterValidator(_compiles)]


class Provenance(Strict):
    """Where a case's expected behaviour comes from."""

    source: Literal["spec", "production-trace", "human-decision"]
    ref: Text


class ScriptVerifier(Strict):
    """Passes when a command exits with the expected status on the final tree."""

    kind: Literal["test-script"]
    command: Text
    args: tuple[str, ...] = ()
    expect_exit: int = 0
    files: dict[Inside, str] = {}
    timeout_ms: PositiveInt = TEST_SCRIPT_TIMEOUT_MS


class GateVerifier(Strict):
    """Passes when the security gate found nothing worse than `max_severity`."""

    kind: Literal["security-gate"]
    max_severity: MaxSeverity = "none"


class DiffVerifier(Strict):
    """Passes when the diff holds some texts and lacks others."""

    kind: Literal["diff-match"]
    must_contain: tuple[Text, ...] = ()
    must_not_contain: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _can_fail(self) -> "DiffVerifier":
        if not (self.must_contain or self.must_not_contain):
            raise ValueError("needs mustContain or mustNotContain")
        return self


class OutputVerifier(Strict):
    """Passes when the model's answer matches some patterns and not others."""

    kind: Literal["output-match"]
    must_match: tuple[Pattern, ...] = ()
    must_not_match: tuple[Pattern, ...] = ()

    @model_validator(mode="after")
    def _can_fail(self) -> "OutputVerifier":
        if not (self.must_match or self.must_not_match):
            raise ValueError("needs mustMatch or mustNotMatch")
        return self


class JudgeVerifier(Strict):
    """Passes when a judging model finds that the work meets a rubric."""

    kind: Literal["llm-judge"]
    rubric_file: Inside


Verifier = Annotated[
    ScriptVerifier | GateVerifier | DiffVerifier | OutputVerifier | JudgeVerifier,
    Field(discriminator="kind"),
    BeforeValidator(_script_by_default),
]


class Solution(Strict):
    """A known good answer, which shows that a case can be passed."""

    files: dict[Inside, str] = {}
    output: Text = "Done."


class Case(Strict):
    """A task on a fixture, with the verifiers that say whether it was done."""

    id: Text = Field(max_length=200)
    repo_fixture: Inside | None = None
    files: dict[Inside, str] = {}
    command: Literal["run", "fix"] = "run"
    prompt: str = ""
    role: str | None = None
    verifiers: tuple[Verifier, ...] = Field(min_length=1)
    hidden_checks: tuple[Verifier, ...] = ()
    must_not_modify: tuple[Inside, ...] = ()
    provenance: Provenance
    solution: Solution | None = None

    @property
    def judges(self) -> list[JudgeVerifier]:
        return [one for one in (*self.verifiers, *self.hidden_checks) if isinstance(one, JudgeVerifier)]

    @model_validator(mode="after")
    def _runnable(self) -> "Case":
        if not (self.repo_fixture or self.files):
            raise ValueError("needs repoFixture or files")
        if self.command == "run" and not self.prompt.strip():
            raise ValueError("needs a prompt")
        return self


class Splits(Strict):
    """Which cases an evolution trains on, holds out or leaves aside."""

    version: Literal[1] = 1
    train: tuple[str, ...] = ()
    held_out: tuple[str, ...] = ()
    pool: tuple[str, ...] = ()
