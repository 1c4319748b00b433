"""Why a call does not run. Both become the model's answer, and neither ends the run."""

from maf_ci.core.errors import MafError


class BadInput(MafError):
    """The model's slip: it may correct the call and try again."""


class Refused(MafError):
    """The call reaches for something that no policy could allow."""
