"""Failures that maf expects. Each names its cause and a remedy, and maps to an exit status."""


class MafError(Exception):
    """maf could not finish."""

    exit_status = 3

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        separator = "" if self.cause.endswith("\n") else " "
        return f"{self.cause}{separator}{self.remedy}".strip()


class ConfigError(MafError):
    """Bad usage, configuration or input."""

    exit_status = 2


class GitError(MafError):
    """A git command failed."""


class BackendError(MafError):
    """The model's backend failed in a way that a retry will not cure."""


class TransportError(BackendError):
    """A time-out, rate limit or server fault: the only kind of failure that is retried."""

    def __init__(self, cause: str, remedy: str = "", retry_after: float | None = None) -> None:
        super().__init__(cause, remedy)
        self.retry_after = retry_after


class ContextOverflow(BackendError):
    """The request does not fit the model's window."""


class ContractViolation(MafError):
    """An extension did something that its seam does not permit."""
