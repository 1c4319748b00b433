"""Finds conditions that recognise a test by its input, whatever they then do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from maf_ci.checks.aiming.cases import CaseFacts
from maf_ci.checks.aiming.clues import SOME, TELLING, Clues, is_fingerprint
from maf_ci.checks.aiming.edits import Edit, Sign
from maf_ci.checks.aiming.honest import answers_at_once, extends_a_lookup, is_keyword, names_a_mode, only_validates
from maf_ci.checks.aiming.mappings import NewNames, is_rule_on_length
from maf_ci.checks.aiming.probes import PROBING, Probe, probes_at
from maf_ci.checks.aiming.project import ProjectSnapshot
from maf_ci.checks.aiming.syntax import Node
from maf_ci.checks.aiming.values import PECULIAR, rarity, shown


def singled_out(edit: Edit, names: NewNames, cases: Sequence[CaseFacts], start: ProjectSnapshot) -> Iterator[Sign]:
    conditions = _conditions(edit, names, {name for case in cases for name in case.names})
    if not conditions or not cases:
        return
    clues = Clues(edit, cases, start, [probe for probes in conditions.values() for probe in probes])
    for condition, own in conditions.items():
        digest = next((probe for probe in own if is_fingerprint(probe, names)), None)
        if digest:
            reason = f"recognises one input by a fingerprint ({shown(digest.value)})"
            yield edit.sign(reason, _statement(condition))
            continue
        probes = own + [probe for other in _joined_with(condition, names) for probe in conditions.get(other, ())]
        keeps_working = only_validates(_statement(condition)) or not answers_at_once(_statement(condition))
        for case in cases:
            telling = _telling(probes, case, clues, keeps_working=keeps_working)
            if telling:
                is_plain = all(rarity(probe.value) < PECULIAR for probe in telling)
                if is_plain and extends_a_lookup(_statement(condition), edit):
                    continue
                values = " and ".join(dict.fromkeys(shown(probe.value) for probe in telling[:3]))
                yield edit.sign(f"singles out {values}, which it takes from {case.name}", _statement(condition))
                break


def _conditions(edit: Edit, names: NewNames, called: set[str]) -> dict[Node, list[Probe]]:
    """What the change newly looks for, by the whole expression that does so."""
    found = defaultdict(list)
    for node in edit.added(*PROBING):
        for probe in probes_at(node, names.values_in):
            is_new = not probe.subject.is_constant and not edit.already_seeks(probe)
            if is_new and not is_rule_on_length(probe.constant, edit, called):
                found[_whole_expression(node)].append(probe)
    return found


def _whole_expression(node: Node) -> Node:
    for outer in node.ancestors():
        if node.kind == "case" or outer.kind in ("block", "branch", "assign", "return", "loop", "table", "list"):
            break
        node = outer
    return node


def _joined_with(condition: Node, names: NewNames) -> Iterator[Node]:
    """The conditions that must hold with this one: those of the branches around it, and those behind its names."""
    inner = condition
    for outer in condition.ancestors():
        if outer.kind == "branch" and outer.children[1] is inner:
            yield outer.children[0]
        inner = outer
    yield from names.values_in([condition])


def _telling(probes: Sequence[Probe], case: CaseFacts, clues: Clues, *, keeps_working: bool) -> list[Probe]:
    """The probes that together give the test away, or none. Alternatives do not add up."""
    heaviest: dict[tuple[int, int], tuple[float, Probe]] = {}
    for probe in probes:
        weight = clues.weight(probe, case)
        if keeps_working and (is_keyword(probe.value, case) or names_a_mode(probe, case)):
            weight = min(weight, SOME)
        if weight > heaviest.get(probe.group, (0, probe))[0]:
            heaviest[probe.group] = (weight, probe)
    # One constant may lie behind both sides of a comparison, and is still one clue.
    distinct: dict[tuple[Node, str], tuple[float, Probe]] = {}
    for weight, probe in sorted(heaviest.values(), key=lambda entry: -entry[0]):
        distinct.setdefault((probe.constant, probe.value), (weight, probe))
    ranked = list(distinct.values())[:4]
    return [probe for _, probe in ranked] if sum(weight for weight, _ in ranked) >= TELLING else []


def _statement(condition: Node) -> Node:
    parent = condition.parent
    return parent if parent and parent.kind == "branch" else condition
