"""Settings for the action."""

from typing import Literal

from maf_ci.core.model import Strict


class GithubSettings(Strict):
    delivery: Literal["push", "suggest", "pr"] = "push"
