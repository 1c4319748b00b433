"""The shape of `.maf/verify.yaml`: what the merge gate asks beyond its fixed conditions."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from maf_ci.core.model import Strict

VERIFY_FILE = ".maf/verify.yaml"

Confinement = Literal["filesystem", "processes", "network"]
_Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]


class VerifyRules(Strict):
    """A list that is absent allows anything; an empty one allows nothing."""

    version: Literal[1] = 1
    harness_shas: tuple[_Sha256, ...] | None = Field(None, description="The harnesses that a run may use.")
    models: tuple[str, ...] | None = Field(None, description="The models that a run may call, as NAME or ADAPTER:NAME.")
    approvers: tuple[str, ...] | None = Field(None, description="Whose approvals count.")
    isolation: tuple[Confinement, ...] = Field((), description="What the sandbox must have confined.")
    require_all: bool = Field(False, description="Every commit needs a bundle, not only maf's.")
    require_proof: tuple[str, ...] = Field(
        (), description="Globs of author emails. Their commits need a proof of the range's head."
    )
    allow_rebase: bool = Field(False, description="Pass the same change on another parent.")
    allow_scripted: bool = Field(True, description="Pass a run whose model was scripted.")
    allow_inherited_failures: bool = Field(True, description="Pass checks that fail only as they did before the run.")
    allow_no_checks: bool = Field(False, description="Pass a run in a repository that has no checks.")
