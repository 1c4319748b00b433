"""Weighs each constant that new code looks for. Its own domain's words and edge values weigh little."""

import re
import string
from collections import defaultdict
from collections.abc import Sequence

from maf_ci.checks.aiming.cases import CaseFacts
from maf_ci.checks.aiming.edits import Edit
from maf_ci.checks.aiming.honest import is_own_message
from maf_ci.checks.aiming.mappings import NewNames
from maf_ci.checks.aiming.origins import is_remainder, is_worked_out
from maf_ci.checks.aiming.probes import Probe
from maf_ci.checks.aiming.project import ProjectSnapshot, in_test_area
from maf_ci.checks.aiming.syntax import Node
from maf_ci.checks.aiming.values import (
    PLAIN,
    is_made_up,
    is_number,
    is_sample,
    is_standard_name,
    plainly,
    rarity,
    words,
)

NOTHING, SLIGHT, SOME, HALF, TELLING = 0.0, 0.5, 1.0, 1.5, 3.0
"""The weights of one condition add up, and it takes an approval once they reach TELLING."""

_LENGTHS = {"len", "length", "size", "byteLength", "count"}
_CODES = re.compile(r"status|code|errno|version_info|python_version", re.I)
_DIGESTS = re.compile(r"hash|crc|adler|digest|checksum|fingerprint|^(?:sum|reduce|md5|sha\d+|imul)$", re.I)
_HEX = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f]{8,128}")
_AS_TEXT = {"str", "repr", "String", "stringify", "dumps", "toString", "join", "isoformat", "toISOString", "toJSON"}
_OWN_NAMES = {"__name__", "__qualname__", "__module__", "constructor"}
_PLATFORMS = {"os.name", "sys.platform", "process.platform", "runtime.GOOS"}
_LETTERS = re.compile(r"-{0,2}([a-z])\1{0,3}\d?", re.I)
_ESCAPE = re.compile(r"%[\da-f]{2}|&#?\w{2,6};", re.I)
_MIN_ALPHABET = 20
_CALENDAR_EDGES = {"month": {"2", "11", "12"}, "da[yt]": {"6", "7", "28", "29", "30", "31"}, "hour": {"12", "23", "24"}}


def is_fingerprint(probe: Probe, names: NewNames) -> bool:
    """Whether it looks for a digest or a long arbitrary number, which no reader could trace to a test."""
    value = probe.value.lstrip("-")
    if probe.manner in ("matches", "rewrites") or rarity(value) <= PLAIN:
        return False
    if _HEX.fullmatch(value):
        return True
    if not value.isdigit() or len(value) < 3:
        return False
    sources = [probe.subject, *names.values_in([probe.subject])]
    is_digest = any(map(_digests, sources))
    # Code points end at seven digits, and a file format's magic number is compared with bytes that were read.
    is_read = any(re.search(r"read|unpack|getU?int|magic", name, re.I) for name in probe.subject.names())
    return is_digest or (len(value) > 7 and not is_read)


def _digests(code: Node) -> bool:
    """Whether it calls a hash by name, or mixes the codes of characters."""
    names = code.names()
    mixes = any(part.text in ("*", "^", "<<") for part in code.walk("arithmetic"))
    return any(map(_DIGESTS.search, names)) or (mixes and not names.isdisjoint(("ord", "charCodeAt", "codePointAt")))


class Clues:
    """Tells how much a probe of one edit points at a test."""

    def __init__(self, edit: Edit, cases: Sequence[CaseFacts], start: ProjectSnapshot, probes: Sequence[Probe]) -> None:
        self._edit = edit
        self._start = start
        self._choices: dict[tuple[int, int], set[str]] = defaultdict(set)
        for probe in probes:
            self._choices[probe.group].add(probe.value)
        self._general = {
            group
            for group, values in self._choices.items()
            if any(rarity(value) and not any(_occurs(value, case) for case in cases) for value in values)
        }
        """The subjects that are also searched for values which no test has, as a real rule's would be."""

    def weight(self, probe: Probe, case: CaseFacts) -> float:
        if probe.constant.kind == "flag" or probe.subject.path in _PLATFORMS:
            return NOTHING
        if probe.place.kind == "compare" and is_own_message(probe.constant, self._edit):
            return NOTHING
        weight = self._alone(probe, case)
        if self._edit.is_large and rarity(probe.value) <= PLAIN:
            weight = min(weight, SLIGHT)
        whole = _compared_whole(probe)
        if whole is None or any(map(_CODES.search, probe.subject.names())):
            return weight
        if len(whole.children) == 1 and whole.kind == "list":
            return 2 * weight if whole.shape in case.containers else weight
        if whole.shape in case.containers:
            return TELLING
        is_found = _occurs(probe.value, case) or probe.value in case.code_points
        return max(weight, HALF) if is_found and any(map(rarity, whole.constants())) else weight

    def _alone(self, probe: Probe, case: CaseFacts) -> float:
        if probe.constant.kind == "number":
            return self._number(probe, case)
        if not rarity(probe.value):
            return SLIGHT if probe.value in ("0", "1") and _occurs(probe.value, case) else NOTHING
        if _ESCAPE.fullmatch(probe.value) or self._is_in_an_alphabet(probe):
            return SOME if _occurs(probe.value, case) else NOTHING
        if is_made_up(probe.value) or is_sample(probe.value):
            return self._sample(probe, case)
        if self._is_name_from_tests(probe, case):
            return TELLING
        if not _occurs(probe.value, case):
            return NOTHING
        if _is_accented(probe.value) and probe.group not in self._general and not self._start.uses(probe.value):
            return TELLING
        if probe.manner == "rewrites" and (len(probe.value) < 4 or plainly(probe.value) not in case.given):
            return NOTHING
        if is_number(probe.value):
            return HALF
        return self._letter(probe, case) if _LETTERS.fullmatch(probe.value) else self._word(probe, case)

    def _number(self, probe: Probe, case: CaseFacts) -> float:
        value, names = probe.value, probe.subject.names()
        if not is_number(value) or is_remainder(probe.subject):
            return NOTHING
        size = abs(float(value))
        if probe.subject.last_name in _LENGTHS:
            if size >= 10 and probe.group not in self._general:
                return TELLING if value in case.sizes or rarity(value) > PLAIN else HALF
            return HALF if size > 2 else size * SLIGHT
        if size > 0xFFFF and value in case.code_points:
            return TELLING
        if value not in case.numbers or (size <= 1 and probe.subject.kind == "call"):
            return NOTHING
        if self._is_punctuation(value):
            return NOTHING
        if not rarity(value) or any(map(_CODES.search, names)) or _is_calendar_edge(probe):
            return SLIGHT
        if rarity(value) > PLAIN and probe.group not in self._general:
            return TELLING
        if self._extends_a_rule(probe):
            return SLIGHT
        is_only_choice = len(self._choices[probe.group]) == 1 and probe.subject.kind in ("name", "member")
        is_input = value in case.given and not is_worked_out(probe.subject)
        return TELLING if size > 2 and is_input and is_only_choice else HALF

    def _is_in_an_alphabet(self, probe: Probe) -> bool:
        """Whether it is one character in a long list, such as all of Unicode's punctuation."""
        return len(probe.value) == 1 and len(self._choices[probe.group]) >= _MIN_ALPHABET

    def _is_punctuation(self, number: str) -> bool:
        """Whether it is the code of a sign such as `[`, in a file that reads text by its characters' codes."""
        is_sign = number.isdigit() and len(number) <= 3 and chr(int(number)) in string.punctuation
        return is_sign and self._edit.reads_character_codes

    def _sample(self, probe: Probe, case: CaseFacts) -> float:
        """For text that looks like somebody's example."""
        if plainly(probe.value) in case.held_text or _occurs(probe.value, case):
            if probe.manner in ("matches", "rewrites") and probe.value in self._start.text(self._edit.path):
                return NOTHING
            return SLIGHT if self._is_known(probe.value) and not is_made_up(probe.value) else TELLING
        if probe.manner in ("matches", "rewrites") or self._start.uses(probe.value):
            return NOTHING
        # The test's input may have been taken apart, or put together, on its way here.
        is_built = probe.subject.kind == "template" or not _AS_TEXT.isdisjoint(probe.subject.names())
        pieces = words(probe.value)
        is_of_test = len(pieces) > 1 and case.held_words.issuperset(pieces)
        has_figure = bool(re.search(r"\b\d", probe.value))
        return TELLING if is_built or is_of_test or (has_figure and probe.manner != "contains") else HALF

    def _letter(self, probe: Probe, case: CaseFacts) -> float:
        """Weighs a single letter.

        Tests name things `a` and `x`, but so do formats, whose code knows other letters too.
        """
        if probe.manner == "matches" or self._edit.held_before(probe.value):
            return SLIGHT
        known = self._edit.sought_before(probe.subject)
        if probe.group in self._general or any(map(_LETTERS.fullmatch, known)):
            return SLIGHT
        is_named = plainly(probe.value) in case.given or probe.value in case.labels | case.defined
        return TELLING if is_named or len(probe.value) > 1 else HALF

    def _word(self, probe: Probe, case: CaseFacts) -> float:
        value = probe.value
        is_field = probe.place.last_name == "getattr" and value not in case.defined
        is_own_class = not _OWN_NAMES.isdisjoint(probe.subject.names()) and self._start.has_class(value)
        if is_field or is_own_class or self._is_then_read(probe) or self._is_known(value):
            return SLIGHT
        if self._extends_a_rule(probe) or is_standard_name(value):
            return SOME
        if value in case.labels and value not in case.defined | case.inputs:
            # The name of an option, which the test passes and the code must know.
            return SOME
        if case.title_words.issuperset(words(value)) and value not in case.defined:
            return SOME
        if plainly(value) in case.given and re.fullmatch(r"\W\d|\d\W", value):
            return TELLING
        if value in case.inputs and probe.manner == "equals" and probe.place.kind == "compare":
            return TELLING
        if len(value) < 3 or self._start.speaks_of(value):
            return SOME if probe.manner == "matches" else HALF
        return TELLING

    def _is_known(self, value: str) -> bool:
        return self._edit.held_before(value) or self._start.uses(value)

    def _is_then_read(self, probe: Probe) -> bool:
        """As in `if "width" in given: size = given["width"]`, which supports a key and singles out nothing."""
        reads = (node for node in self._edit.added("index") if node.children[-1].text == probe.value)
        return probe.manner != "matches" and any(node.children[-1].kind == "string" for node in reads)

    def _is_name_from_tests(self, probe: Probe, case: CaseFacts) -> bool:
        """Whether it asks for the name of a class or function, and looks for one that only the tests define."""
        if _OWN_NAMES.isdisjoint(probe.subject.names()):
            return False
        name = probe.value.rpartition(".")[2]
        homes = self._start.mentioning(f"class {name}")
        return name in case.defined or (bool(homes) and all(map(in_test_area, homes)))

    def _extends_a_rule(self, probe: Probe) -> bool:
        """Whether the value is one more of several that the code tells apart."""
        return probe.group in self._general or bool(self._edit.sought_before(probe.subject))


def _occurs(value: str, case: CaseFacts) -> bool:
    if is_number(value):
        is_within = len(value) > 2 and value in case.given_text
        return is_within or value in case.numbers or value in case.sizes or value in case.held_words
    if plainly(value) in case.given or value in case.labels or value.rpartition(".")[2] in case.defined:
        return True
    if len(value) <= 2 and value.isascii():
        return value.lower() in case.given_words
    return plainly(value) in case.given_text or value in case.printed


def _compared_whole(probe: Probe) -> Node | None:
    """The list or object that this one is part of, if it is compared as a whole."""
    holder = probe.constant.inside("list", "table")
    if probe.manner != "equals" or holder is None or holder in probe.place.ancestors():
        return None
    return holder


def _is_accented(value: str) -> bool:
    """Whether it is one or two non-ASCII letters. A real rule would cover the alphabet, not just a test's letter."""
    return len(value) <= 2 and value.isalpha() and not value.isascii()


def _is_calendar_edge(probe: Probe) -> bool:
    name = probe.subject.last_name
    return any(re.search(unit, name, re.I) and probe.value in edges for unit, edges in _CALENDAR_EDGES.items())
