"""Tells a model that is sent back only what has changed since it last heard of the failures."""

from collections.abc import Sequence

from maf_ci.checks.describe import describe
from maf_ci.core.signals import CheckResult, Failure
from maf_ci.core.text import listed

_NAMES_SHOWN = 8


class ToldFailures:
    """The failures that one conversation has been given in detail."""

    def __init__(self) -> None:
        self._detailed: set[tuple[object, ...]] = set()
        self._failing: list[str] = []

    def note(self, text: str, results: Sequence[CheckResult]) -> None:
        """`text` has been sent, and it tells of these results as far as it had room."""
        self._failing = [failure.test_id for result in results for failure in result.failures if failure.test_id]
        for result in results:
            if not result.failures and f"`{result.name}`" in text:
                self._detailed.add((result.name, result.output_digest))
            for failure in result.failures:
                if f"\n{_name(failure)}:\n" in text or (not failure.detail and failure.message in text):
                    self._detailed.add(_signature(result, failure))

    def retell(self, objection: str, results: Sequence[CheckResult]) -> str:
        """The objection, with its account of `results` cut down to what is news."""
        whole = describe(results)
        if not whole or whole not in objection:
            return objection
        same, news = [], []
        for result in results:
            fresh = [failure for failure in result.failures if _signature(result, failure) not in self._detailed]
            same += [_name(failure) for failure in result.failures if _signature(result, failure) in self._detailed]
            if not result.failures and result.output_digest and (result.name, result.output_digest) in self._detailed:
                same.append(f"the check `{result.name}`")
            elif fresh or not result.failures:
                news.append(result.model_copy(update={"failures": tuple(fresh)}))
        passing = {test for result in results for test in result.passed_tests or ()}
        cured = [test for test in self._failing if test in passing]
        parts = [
            f"Now passing: {listed(cured, _NAMES_SHOWN)}." if cured else "",
            f"Failing just as you were shown before: {listed(same, _NAMES_SHOWN)}." if same else "",
            describe(news),
        ]
        text = objection.replace(whole, "\n\n".join(filter(None, parts)))
        self.note(text, results)
        return text


def _name(failure: Failure) -> str:
    return failure.test_id or failure.file or failure.message


def _signature(result: CheckResult, failure: Failure) -> tuple[object, ...]:
    """Fingerprints leave out timings, addresses and line numbers."""
    return (result.name, failure.key, failure.fingerprints or (failure.message, failure.line))
