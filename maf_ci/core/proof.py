"""What a proof shows about a change that maf did not write, beside its outcome and the tests that it fixes."""

from typing import Literal

from pydantic import Field

from maf_ci.core.model import Model


class Alteration(Model):
    """One way in which a change alters what the checks ask."""

    path: str
    what: str
    """A sentence for people."""
    diff: str = Field("", exclude_if=lambda diff: not diff)
    """The lines that went and came. The log holds them, and the attestation does not."""


class LineCoverage(Model):
    """Which of the changed lines ran while the checks did."""

    changed: int = 0
    """How many changed lines hold a statement, in the files that could be measured."""
    not_run: dict[str, tuple[int, ...]] = {}
    """By file."""
    unmeasured: tuple[str, ...] = ()
    """The changed source files of which nothing is known."""


class Proof(Model):
    """The part of a run's ending that only `maf prove` has."""

    written_by_maf: Literal[False] = False
    """This run only judged the change."""
    could_not_load: tuple[str, ...] = ()
    """Those of the fixed tests that fail without the change only because their file cannot be loaded there."""
    pass_either_way: tuple[str, ...] = ()
    """New and changed tests that pass without the change too, and so show nothing about it."""
    untried: tuple[str, ...] = ()
    """New and changed tests that did not run without the change."""
    left_out: tuple[str, ...] = Field((), exclude_if=lambda checks: not checks)
    """The checks that did not run, since the change touches none of their `paths`."""
    alterations: tuple[Alteration, ...] = ()
    coverage: LineCoverage = LineCoverage.model_construct()

    def without_file_contents(self) -> "Proof":
        bare = tuple(Alteration(path=one.path, what=one.what) for one in self.alterations)
        return self.model_copy(update={"alterations": bare})
