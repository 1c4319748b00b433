"""Settings for the repository's own checks."""

from pydantic import Field, PositiveInt

from maf_ci.core.model import Strict


class CheckSpec(Strict):
    name: str = Field(min_length=1)
    run: str = Field(min_length=1, description="A shell command. Exit status 0 passes.")
    fix: str | None = Field(None, description="An autofixer, run before any model.")
    timeout_ms: PositiveInt = 600_000
    cwd: str = "."
    paths: tuple[str, ...] = Field((), description="The check runs only when one of these is touched.")
    rerun: str | None = Field(None, description="Runs only the tests that replace `{tests}`.")


class Generator(Strict):
    """Files that a command writes, and a model never types."""

    name: str = Field(min_length=1)
    run: str = Field(min_length=1)
    outputs: tuple[str, ...] = Field(min_length=1)
    cwd: str = "."
