"""Reads what a change adds as "when this, then that", be it written as a branch, a table or a call."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from maf_ci.checks.aiming.edits import Edit
from maf_ci.checks.aiming.parsing import is_code
from maf_ci.checks.aiming.syntax import CONSTANTS, Node, definitions, function_name, is_fixed
from maf_ci.checks.aiming.values import is_made_up

_LOOKS_UP = re.compile(r"get|has|includes|indexOf|index|hasOwn\w*|find|items|entries|keys|call|pop|some")
_MATCHES = re.compile(r"test|includes|has|startswith|endswith|match|fullmatch|search|\w*equals?|hasattr", re.I)
_REPORTS = re.compile(r"warn|\blog(?:ger|ging)?\.|console\.|error|fail", re.I)
_CUTS = re.compile(r"sp?lice|substr|At$")
_MAX_HOPS = 3

Form = Literal["branch", "table", "row"]
"""A `table` is one that the change brings. A `row` joins a table that was there, or is a call's arguments."""


@dataclass(frozen=True)
class Mapping:
    """Some condition or key, and what may follow from it."""

    node: Node
    keys: list[Node]
    outcomes: list[Node]
    form: Form = "branch"


class NewNames:
    """The constants, variables and functions that the change defines, in any of its files."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        self._values: dict[str, list[Node]] = {}
        self.looked_up: set[str] = set()
        """The names that new code searches, or indexes by something that varies."""
        for edit in edits:
            for name, value in definitions(edit.new):
                is_rebound = _is_variable(value) and value.line in edit.added_lines
                is_fresh = name not in edit.old_definitions or is_rebound
                if name and is_fresh and edit.is_new(value):
                    self._values.setdefault(name, []).append(value)
            self.looked_up |= {node.text for node in edit.added("name", "member") if _is_looked_up(node)}

    def values_in(self, nodes: Sequence[Node]) -> list[Node]:
        """What the new names in these nodes stand for, and the new names in that."""
        found: list[Node] = []
        latest = list(nodes)
        seen: set[str] = set()
        for _ in range(_MAX_HOPS):
            names = {name for node in latest for name in node.names()} - seen
            seen |= names
            values = [
                part
                for name in sorted(names)
                for value in self._values.get(name, ())
                for part in _used(value, name, latest)
            ]
            latest = [value for value in values if _is_visible(value, nodes[0])]
            found += latest
        return found


def _used(value: Node, name: str, code: Sequence[Node]) -> list[Node]:
    """`Kinds.A` stands for one entry of the table `Kinds`, and not for all of it."""
    if value.kind != "table":
        return [value]
    entries = {pair.children[0].text: pair.children[1] for pair in value.children if pair.kind == "pair"}
    reads = [_fields_read(node) for root in code for node in root.walk("name", "member") if node.text == name]
    if not reads or not all(fields and entries.keys() >= set(fields) for fields in reads):
        return [value]
    return [entries[field] for fields in reads for field in fields]


def _fields_read(table: Node) -> list[str]:
    """By `table.a`, or by `const {a, b: c} = table`. None, where the table is used in another way."""
    user = table.parent
    if user and user.kind == "member":
        return [user.text]
    if user and user.kind == "assign" and user.children[0].kind == "table":
        return [(part.children[0] if part.kind == "pair_pattern" else part).text for part in user.children[0].children]
    return []


def _is_variable(value: Node) -> bool:
    """Whether it is bound to a plain name inside a function."""
    holder = value.parent
    if holder is None or holder.kind != "assign" or holder.children[0].kind == "member":
        return False
    return value.inside("function") is not None


def _is_visible(value: Node, user: Node) -> bool:
    around = list(user.ancestors())
    if value in around:
        return False
    return not _is_variable(value) or (value.inside("function") in around and value.last_line <= user.line)


def mappings(edit: Edit, names: NewNames) -> Iterator[Mapping]:
    for node in edit.added():
        if node.kind == "branch":
            yield _branch(node)
        elif node.kind == "case":
            yield _case(node)
        elif _is_free_condition(node):
            # As in `return x == "a" or real(x)`, and `x === "a" && 5`.
            yield Mapping(node, [node], [node])
        else:
            cells = _cells(node)
            if len(cells) > 1:
                yield Mapping(node, cells[:-1], cells[-1:], _form(node, edit, names))


def _branch(node: Node) -> Mapping:
    condition, then, *otherwise = node.children
    if not any(part.text in ("!=", "not in", "not") for part in condition.walk("compare", "logic")):
        return Mapping(node, [condition], [then])
    # Under a negated condition the special case is the other arm, or what comes after an early return.
    if not otherwise and any(then.walk("return")):
        otherwise = node.following()[:1]
    return Mapping(node, [condition], [then, *otherwise])


def _case(node: Node) -> Mapping:
    """A case without a body falls through to the next."""
    bodies = (case.children[1] for case in (node, *node.following()) if case.kind == "case")
    body = next((one for one in bodies if one.children), node.children[1])
    return Mapping(node, node.children[:1], [body])


def _is_condition(node: Node) -> bool:
    return node.kind in ("compare", "logic") or (node.kind == "call" and bool(_MATCHES.fullmatch(node.last_name)))


def _is_free_condition(node: Node) -> bool:
    parent = node.parent
    if parent is None or not _is_condition(node) or _is_condition(parent):
        return False
    return not (parent.kind == "branch" and parent.children[0] is node)


def _cells(node: Node) -> list[Node]:
    """The keys and then the value, if the node could be an entry of a table."""
    is_in_list = node.parent is not None and node.parent.kind == "list"
    if node.kind == "pair" or (node.kind == "list" and is_in_list):
        return node.children
    if node.kind == "table" and is_in_list:
        return [pair.children[1] for pair in node.children if pair.kind == "pair"]
    if node.kind == "assign" and node.children[0].kind == "index":
        return [*node.children[0].children[1:], node.children[1]]
    return node.arguments if node.kind == "call" else []


def _form(entry: Node, edit: Edit, names: NewNames) -> Form:
    def is_new_table(name: str) -> bool:
        return name in names.looked_up and name not in edit.old_names

    holder = entry.parent or entry
    if holder.kind == "decorator":
        return "row" if entry.last_name in edit.old_names else "table"
    if entry.kind in ("assign", "call"):
        if entry.inside("branch", "function") not in (None, entry.inside("function")):
            # What is entered only under a condition amends a table.
            return "row"
        # `table[key] = value`, or `table.set(key, value)`.
        owners = entry.children[0].children[:1]
        return "table" if owners and is_new_table(owners[0].last_name) else "row"
    if not edit.has_only_new_children(holder):
        return "row"
    # Out through `new Map(...)`, `Object.freeze(...)` and tables of tables.
    for outer in entry.ancestors():
        if _is_looked_up(outer) or outer.kind == "decorator":
            return "table"
        if outer.kind == "assign":
            return "table" if is_new_table(outer.children[0].last_name) else "row"
        if outer.kind not in ("table", "list", "pair", "call", "keyword", "member"):
            break
    return "row" if is_code(edit.path) else "table"


def _is_looked_up(node: Node) -> bool:
    parent = node.parent
    if parent is None:
        return False
    if parent.kind == "index":
        return parent.children[0] is node and not parent.children[-1].is_constant
    if parent.kind == "member":
        return bool(_LOOKS_UP.fullmatch(parent.text))
    if parent.kind == "compare":
        return parent.text in ("in", "not in") and parent.children[-1] is node
    return parent.kind == "loop"


def results(outcome: Node) -> list[Node]:
    """The expressions that an outcome hands on: returned, stored or passed to a call. An error's text is left out."""
    if outcome.kind in ("block", "group"):
        return [value for statement in outcome.children for value in results(statement)]
    if outcome.kind == "branch":
        return [value for arm in outcome.children[1:] for value in results(arm)]
    if outcome.kind == "return":
        return [value for child in outcome.children for value in results(child)]
    if outcome.kind == "assign":
        return outcome.children[1:]
    if outcome.kind == "call" and _REPORTS.search(outcome.path):
        return []
    if outcome.kind == "raise" or (outcome.kind.endswith("_statement") and not outcome.children):
        return []
    return [outcome]


def is_canned(outcome: Node) -> bool:
    """Whether the outcome is the same whatever the input: it gives a constant, raises, or does nothing."""
    if outcome.kind in ("compare", "logic") and outcome.parent and outcome.parent.kind == "return":
        return True
    values = results(outcome)
    return not values or is_fixed(values[-1])


def is_rule_on_length(constant: Node, edit: Edit, called: set[str]) -> bool:
    """Whether the constant is the length that a format prescribes, as in `if len(code) != 34: return False`.

    So it is, too, in a new function that tests call by name: there is no real rule beside it that it could bypass.
    """
    comparison = constant.parent
    if comparison is None or comparison.kind != "compare" or comparison.names().isdisjoint(("len", "length")):
        return False
    function = comparison.inside("function")
    name = function_name(function) if function else ""
    if name in called and name not in edit.old_names:
        return True
    branch = comparison.inside("branch")
    if comparison.text != "!=" or branch is None:
        return False
    return all(value.text in ("false", "null") for value in results(branch.children[1]))


def sought(condition: Node) -> Iterator[Node]:
    """The constants, patterns and whole lists that a condition looks for. An index or a divisor is none."""
    for node in condition.walk(*CONSTANTS, "regex", "list"):
        if _is_python_version(node) or _is_passed_to_itself(node):
            continue
        parent = node.parent or node
        if node.kind == "list":
            if len(node.children) > 1 and is_fixed(node) and parent.text in ("==", "!="):
                yield node
        elif node.kind != "number" or node is condition or not _calculates(parent):
            yield node


def sought_through(value: Node) -> Iterator[Node]:
    """The same for what a name in a condition stands for. Code behind a name also holds constants for other ends."""
    if value.kind in ("regex", "list", "table") or is_fixed(value):
        yield from sought(value)
        return
    for node in sought(value):
        if node.parent and (_is_condition(node.parent) or node.inside("compare")):
            yield node


def _is_python_version(node: Node) -> bool:
    comparison = node.inside("compare")
    return comparison is not None and comparison.children[0].last_name == "version_info"


def _is_passed_to_itself(node: Node) -> bool:
    """As in `return is_ip(text, 4) or is_ip(text, 6)`, where a function tries each of its own modes."""
    call, function = node.inside("call"), node.inside("function")
    if call is None or function is None or node.inside("compare") or call.children[0].kind != "name":
        return False
    return call.last_name == function_name(function)


def _calculates(node: Node) -> bool:
    return node.kind in ("index", "slice", "arithmetic") or bool(_CUTS.search(node.last_name))


def outputs(value: Node) -> Iterator[Node]:
    """The constants and whole lists that become part of a result, and not those that it is computed with."""
    for node in value.walk(*CONSTANTS, "list", "table", skip=("function", "compare", "index")):
        parent = node.parent or node
        if not node.is_constant:
            if len(node.constants()) > 1 and is_fixed(node):
                yield node
        elif node.kind == "number" and _CUTS.search(parent.last_name):
            continue
        elif parent.kind != "pair" or parent.children[1] is node or is_made_up(node.text):
            yield node
