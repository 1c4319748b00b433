"""Puts the reasons for an outcome into words. No code decides anything from these sentences."""

import textwrap
from collections.abc import Mapping, Sequence

from maf_ci.core.text import listed
from maf_ci.core.verdicts import ReasonKind
from maf_ci.engine.judge.facts import Reason

_SENTENCES: dict[ReasonKind, str] = {
    "checks-pass": "The checks pass on the new tree{detail}.",
    "nothing-broke": "No check that passed before fails now.",
    "no-checks": "There are no checks to run.",
    "no-file-changed": "No file was changed.",
    "no-check-affected": "The change touches no check's paths.",
    "all-green": "Nothing to fix: the checks pass.",
    "broke-nothing": "Nothing to fix: this change broke no check.",
    "findings-cleared": "The blocking findings are cleared.",
    "left-alone": "Left alone, as they failed already: {subjects}.",
    "nothing-blocks": "Nothing in the change blocks it.",
    "no-reviewer": "The scanners ran alone, with no model.",
    "dry-run": "A dry run: planned {detail}, and ran none.",
    "answered": "No file was changed.",
    "merged": "Merged {subjects}, {detail}.",
    "side-dropped": "In {subjects}, the merge {detail}.",
    "conflicts-remain": "Conflicts remain in {subjects}.",
    "shown-by-tests": "No check broke, and these fail without the change and pass with it: {subjects}.",
    "shown-by-no-test": (
        "No check broke. But no test fails without the change, so nothing shows that it does what it is meant to."
    ),
    "fails-on-base": "These fail on the base too: {subjects}.",
    "gate": "The security gate blocks it: {subjects}.",
    "forbidden": "The policy forbids changing {subjects}. {detail}",
    "declined": "A person declined the change.",
    "still-failing": "Still failing: {subjects}.",
    "timed-out": "Timed out: {subjects}. If that is only slow, raise the check's timeoutMs.",
    "no-longer-run": "No longer run: {subjects}.",
    "checks-rewrote": "Running the checks changed {subjects}.",
    "hides-failure": "{subjects} hides a failure: {detail}.",
    "findings-remain": "Findings remain at {subjects}.",
    "flaky": "Flaky, passing and failing on the same code: {subjects}.",
    "cannot-fail": "With this change the tests cannot report a failure, so their passing shows nothing.",
    "unchecked": "The change is not checked until this is mended, or left out of the checks: {subjects}.",
    "only-in-ci": "This failed in CI and does not fail here, so no fix for it can be proved: {subjects}.",
    "gave-up": "The model says that this cannot be done honestly.",
    "needs-decision": "The model needs a decision: ask again, with your answer.",
    "node-failed": "Node {subjects} failed: {first_paragraph}",
    "had-stopped": "The run had stopped:",
}
# A proof excuses what the base fails too, so nothing is "still" failing there.
_IN_A_PROOF: dict[ReasonKind, str] = {
    **_SENTENCES,
    "still-failing": "The change brings failures that the base does not have: {subjects}.",
}


def in_words(reasons: Sequence[Reason], *, is_proof: bool = False) -> str:
    sentences = _IN_A_PROOF if is_proof else _SENTENCES
    # Questions are a list, and other reasons a paragraph.
    separator = "\n" if all(reason.kind == "question" for reason in reasons) else " "
    return separator.join(filter(None, (_sentence(reason, sentences) for reason in reasons)))


def _sentence(reason: Reason, sentences: Mapping[ReasonKind, str]) -> str:
    if reason.kind in sentences:
        first_paragraph = textwrap.shorten(reason.detail.partition("\n\n")[0], 400)
        subjects = listed(reason.subjects)
        return sentences[reason.kind].format(subjects=subjects, detail=reason.detail, first_paragraph=first_paragraph)
    # Errors, spent budgets and questions bring their own words.
    return f"{listed(reason.subjects)}: {reason.detail}" if reason.subjects else reason.detail
