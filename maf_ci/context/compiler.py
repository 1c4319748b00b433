"""Typed sources, the immutable context that holds them, and its compilation to a token budget."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from maf_ci.config.context import Selection
from maf_ci.context.selection import Variant, select
from maf_ci.core.chat import estimate_tokens
from maf_ci.core.events import ContextEntry
from maf_ci.core.text import printable

Kind = Literal["resource", "memory", "skill"]

_SHORTENED_VALUE = 0.3


@dataclass(frozen=True)
class Source:
    """A piece of text that is offered for a prompt."""

    id: str
    kind: Kind
    title: str
    text: str
    reason: str
    """Why the source is offered."""
    priority: float = 0.5
    """From 0 to 1."""
    summary: str = ""
    """Shown in place of a text that does not fit."""
    read_at: float | None = None
    """When the text was read from its store, in seconds since the epoch. None means just now."""
    located: bool = False
    """Whether its location matters. If so, the same text from another place is not a duplicate."""

    def render(self) -> str:
        # A title may be a file's name, in which a line break could begin another section.
        title = printable(self.title).replace("\n", "\\n")
        return f"## {title}\n{self.text.rstrip()}\n\n"


@dataclass(frozen=True)
class Rules:
    """How the compiler treats one kind of source."""

    weight: int
    stable: bool
    """The same from one attempt to the next, so it goes first, where a backend can cache it."""
    shortens_to: Literal["summary", "title"] | None
    lifetime_seconds: float = float("inf")


RULES: dict[Kind, Rules] = {
    "skill": Rules(weight=5, stable=True, shortens_to=None),
    "resource": Rules(weight=3, stable=True, shortens_to="summary"),
    "memory": Rules(weight=7, stable=False, shortens_to="title", lifetime_seconds=24 * 3600),
}


@dataclass(frozen=True)
class Patch:
    """The only way to change a context: sets one source, or withholds it."""

    source: Source
    origin: str
    """The part of maf that made the patch."""
    reason: str
    correlation_id: str
    withhold: bool = False


@dataclass(frozen=True)
class Compiled:
    """The sources that fit the budget, with a record of what was included and left out."""

    sources: tuple[Source, ...]
    """As they are to be shown: in order, and shortened where they had to be."""
    included: tuple[ContextEntry, ...]
    excluded: tuple[ContextEntry, ...]


@dataclass(frozen=True)
class Context:
    """An immutable collection of offered sources, kept as the patches that added them."""

    patches: tuple[Patch, ...] = ()

    def apply(self, *patches: Patch) -> "Context":
        return Context((*self.patches, *patches))

    def offer(self, sources: Iterable[Source], origin: str, correlation_id: str) -> "Context":
        return self.apply(*(Patch(source, origin, source.reason, correlation_id) for source in sources))

    def compile(self, budget_tokens: int, selection: Selection) -> Compiled:
        eligible, excluded = self._eligible()
        forms = [_forms(patch.source) for patch in eligible]
        chosen = select([[_variant(form) for form in each] for each in forms], budget_tokens, selection)
        shown = []
        for index, patch in enumerate(eligible):
            if index in chosen:
                note = "; shortened to fit" if chosen[index] else ""
                shown.append((forms[index][chosen[index]], patch, patch.reason + note))
            elif selection == "greedy" or _variant(forms[index][-1]).tokens > budget_tokens:
                excluded.append(_entry(patch.source, patch, "over budget: it does not fit"))
            else:
                excluded.append(_entry(patch.source, patch, "low priority: other sources were worth more"))
        shown.sort(key=lambda each: (not RULES[each[0].kind].stable, -RULES[each[0].kind].weight))
        return Compiled(tuple(each[0] for each in shown), tuple(_entry(*each) for each in shown), tuple(excluded))

    def _eligible(self) -> tuple[list[Patch], list[ContextEntry]]:
        eligible, excluded = [], []
        first_with: dict[str, str] = {}
        for patch in {patch.source.id: patch for patch in self.patches}.values():
            source = patch.source
            if patch.withhold:
                excluded.append(_entry(source, patch, f"filtered: {patch.reason}"))
            elif source.read_at is not None and time.time() - source.read_at > RULES[source.kind].lifetime_seconds:
                excluded.append(_entry(source, patch, "stale: it was read too long ago"))
            elif source.located:
                eligible.append(patch)
            elif source.text in first_with:
                excluded.append(_entry(source, patch, f"duplicate: the same text as {first_with[source.text]}"))
            else:
                first_with[source.text] = source.id
                eligible.append(patch)
        return eligible, excluded


def _forms(source: Source) -> list[Source]:
    shortens_to = RULES[source.kind].shortens_to
    if shortens_to == "title" or (shortens_to == "summary" and source.summary):
        return [source, replace(source, text=source.summary, priority=source.priority * _SHORTENED_VALUE)]
    return [source]


def _variant(source: Source) -> Variant:
    return Variant(estimate_tokens(source.render()), source.priority * RULES[source.kind].weight)


def _entry(source: Source, patch: Patch, reason: str) -> ContextEntry:
    return ContextEntry(
        id=source.id,
        kind=source.kind,
        tokens=_variant(source).tokens,
        reason=reason,
        origin=patch.origin,
        correlation_id=patch.correlation_id,
    )
