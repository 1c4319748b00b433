"""Settings for the action."""

from typing import Literal

from pydantic import Field

from maf_ci.core.model import Strict

Delivery = Literal["push", "suggest", "pr"]


class GithubSettings(Strict):
    """Who may start the action, and how it delivers a fix."""

    delivery: Delivery = Field("push", description="Push the fix, suggest it in a review, or open a pull request.")
    forks: bool = Field(False, description="Run the code of pull requests from forks, in the full sandbox.")
    allowed_bots: tuple[str, ...] = Field((), description="Bots that may start a run, such as `renovate[bot]`.")
    verified_commits: bool = Field(False, description="Commit through the API, so that GitHub signs the commit.")
    ignore_checks: tuple[str, ...] = Field((), description="CI jobs, as globs, whose failure is not maf's to fix.")
    max_unasked_fixes: int = Field(
        3, ge=0, le=100, description="How often failed CI may start a fix on one pull request, in maf-unasked.yml."
    )
