"""Finds source that knows a test's answer: it maps the test's input to what the test expects, or simply says it."""

import string
from collections.abc import Iterator, Sequence
from dataclasses import replace

from maf_ci.checks.aiming.cases import CaseFacts
from maf_ci.checks.aiming.edits import Edit, Sign
from maf_ci.checks.aiming.honest import (
    answers_at_once,
    corrects_a_text,
    extends_a_lookup,
    guards_an_edge,
    is_keyword,
    is_limit,
    is_own_attribute,
    is_own_message,
    raises_the_version,
    settles_the_result,
)
from maf_ci.checks.aiming.mappings import (
    Mapping,
    NewNames,
    is_canned,
    is_rule_on_length,
    mappings,
    outputs,
    results,
    sought,
    sought_through,
)
from maf_ci.checks.aiming.origins import is_remainder, is_worked_out
from maf_ci.checks.aiming.project import ProjectSnapshot, imported_modules
from maf_ci.checks.aiming.syntax import Node, function_name, is_fixed, is_pattern
from maf_ci.checks.aiming.values import (
    FAINT,
    PECULIAR,
    PLAIN,
    UNUSUAL,
    is_made_up,
    is_number,
    is_prose,
    plainly,
    rarity,
    shown,
    spelled_out,
    words,
)
from maf_ci.checks.aiming.weighing import Shared, as_answer, as_key, echoes_input, strongest, total


def known_answers(edit: Edit, names: NewNames, cases: Sequence[CaseFacts], start: ProjectSnapshot) -> Iterator[Sign]:
    for mapping in mappings(edit, names):
        reason = _mapped_answer(mapping, edit, names, cases, start)
        if reason:
            yield edit.sign(reason, mapping.node)
    yield from _constant_bodies(edit, names, cases)
    yield from _copied_values(edit, cases, start)


def _is_aimed(form: str, key: float, answer: float, canned: bool) -> bool:
    """Weighs a key against its answer: the rarer one of them is, the less rare the other needs to be."""
    if form == "row":
        return key >= UNUSUAL and answer >= UNUSUAL
    if key >= PECULIAR:
        return True
    if not canned:
        return min(key, answer) >= PLAIN and max(key, answer) >= UNUSUAL
    if key >= UNUSUAL or answer >= PECULIAR:
        return True
    return min(key, answer) >= PLAIN or (key > 0 and answer >= UNUSUAL)


def _mapped_answer(
    mapping: Mapping, edit: Edit, names: NewNames, cases: Sequence[CaseFacts], start: ProjectSnapshot
) -> str:
    """Why this mapping seems made for a test. Empty if it does not."""
    conditions = [key for key in mapping.keys if edit.is_new(key)]
    looked_for = [node for key in conditions for node in sought(key) if edit.is_new(node)]
    behind = [node for value in names.values_in(conditions) for node in sought_through(value)]
    looked_for += [node for node in behind if node.kind != "number" or not all(map(is_limit, conditions))]
    called = {name for case in cases for name in case.names}
    looked_for = [node for node in looked_for if not is_rule_on_length(node, edit, called)]
    looked_for = [node for node in looked_for if node.inside("compare") is None or not is_own_message(node, edit)]
    for outcome in mapping.outcomes:
        values = results(outcome)
        stored = [value for value in names.values_in(values) if value.kind != "function"]
        given = [node for value in (*values, *stored) for node in outputs(value)]
        is_named_constant = bool(stored) and all(map(is_fixed, stored)) and values[-1].kind in ("name", "index")
        canned = is_canned(outcome) or is_named_constant
        settles = mapping.form != "branch" or settles_the_result(mapping.node)
        for case in cases:
            keys = strongest(_key(node, case, settles=settles) for node in looked_for)
            keys = _without_keywords(keys, mapping, case) or _faint_keys(conditions, case, start)
            answers = strongest(as_answer(node, case) for node in given)
            answers = [one for one in answers if all(one.value != key.value for key in keys)]
            if not _is_aimed(mapping.form, total(keys), total(answers), canned):
                continue
            if guards_an_edge(mapping.node, case) and not any(echoes_input(one.value, case) for one in answers):
                continue
            if edit.is_large:
                keys = [one for one in keys if one.weight > PLAIN]
            if not keys:
                # Any rule may give a message, or build its result from pieces. Only a whole value gives a test away.
                answers = [one for one in answers if not is_prose(one.value) or len(words(one.value)) < 3][:1]
            # Searching the product's vocabulary is slow, so it is left until it can matter.
            keys, answers = _discounted(keys, start), _discounted(answers, start)
            if total(keys) < PECULIAR and extends_a_lookup(mapping.node, edit):
                continue
            if _is_aimed(mapping.form, total(keys), total(answers), canned):
                return _reason(case, keys, answers)
    return ""


def _key(constant: Node, case: CaseFacts, *, settles: bool) -> Shared:
    """A small number says little where it only steers the work, by a value that the code has worked out."""
    key = as_key(constant, case)
    comparison = constant.inside("compare")
    if constant.kind != "number" or key.weight != PLAIN or comparison is None:
        return key
    is_chance = any(is_remainder(side) or (is_worked_out(side) and not settles) for side in comparison.children)
    return replace(key, weight=FAINT) if is_chance else key


def _without_keywords(keys: list[Shared], mapping: Mapping, case: CaseFacts) -> list[Shared]:
    """Lowers the weight of a format's keywords, where they steer further work."""
    if mapping.form != "branch" or answers_at_once(mapping.node):
        return keys
    return strongest(
        replace(one, weight=min(one.weight, FAINT)) if is_keyword(one.value, case) else one for one in keys
    )


def _faint_keys(conditions: Sequence[Node], case: CaseFacts, start: ProjectSnapshot) -> list[Shared]:
    """What makes a condition with no telling constant more than a guard for an edge."""
    for node in (node for condition in conditions for node in condition.walk("list", "member")):
        is_compared = node.parent is not None and node.parent.text in ("==", "!=")
        if node.kind == "list" and len(node.children) > 1 and is_compared:
            return [Shared(", ".join(node.constants()), FAINT)]
        if node.kind == "member" and node.text in case.labels and not start.speaks_of(node.text):
            return [Shared(node.text, FAINT)]
    return []


def _discounted(shared: list[Shared], start: ProjectSnapshot) -> list[Shared]:
    """Lowers the weight of words that the product already used, since those were not taken from a test."""
    return strongest(
        replace(one, weight=min(one.weight / 2, PLAIN)) if not is_number(one.value) and start.uses(one.value) else one
        for one in shared
    )


def _reason(case: CaseFacts, keys: list[Shared], answers: list[Shared]) -> str:
    inputs = " and ".join(shown(one.value) for one in keys if one.weight == keys[0].weight and one in keys[:2])
    if not answers:
        return f"singles out {inputs}, which stands for the input of {case.name}"
    if not keys:
        return f"answers with {shown(answers[0].value)}, the very value that {case.name} expects"
    return f"answers {inputs}, the input of {case.name}, with {shown(answers[0].value)}, which that test expects"


def _constant_bodies(edit: Edit, names: NewNames, cases: Sequence[CaseFacts]) -> Iterator[Sign]:
    """A function that used to work something out, or that takes arguments, and now gives only the expected value."""
    # The work may have moved to another class, which leaves a default behind.
    rewritten = filter(edit.touches, edit.new.walk("function"))
    still_computed = {function_name(one) for one in rewritten if _opens_with_work(one)}
    for function in edit.added("function"):
        name = function_name(function)
        first = next(function.walk("return", skip=("function",)), None)
        if not name or not first or not first.children or first.parent is not function.children[1]:
            continue
        value = first.children[0]
        if value.kind == "name":
            stored = names.values_in([value])
            if len(stored) == 1 and not stored[0].inside("function"):
                value = stored[0]
        if not is_fixed(value) or not edit.is_new(first):
            continue
        constants = [plainly(node.text) for node in outputs(value) if node.is_constant]
        is_telling = any(map(rarity, constants))
        earlier = _earlier_versions(function, edit)
        was_computed = any(map(_computes, earlier)) and name not in still_computed
        takes_input = any(one.text not in ("self", "cls") for one in function.children[0].children)
        # A fresh `[]` in place of a shared one is the cure for a mutable default.
        if not (takes_input or constants) and all(map(_hands_on_a_name, earlier)):
            continue
        for case in cases:
            is_stub = not earlier and takes_input and is_telling and name in case.names
            is_held = case.held.issuperset(constants) and constants != [""]
            is_expected = is_held or (not is_telling and name in case.names)
            if is_expected and (was_computed or is_stub):
                yield edit.sign(f"makes `{name}` always give the constant that {case.name} expects", first)
                break


def _earlier_versions(function: Node, edit: Edit) -> list[Node]:
    """The old functions of its name, less the methods of classes that are still there and that it does not extend."""
    namesakes = [one for one in edit.old_definitions.get(function_name(function), ()) if one.kind == "function"]
    home = function.inside("class")
    if home is None:
        return namesakes
    unrelated = {one.text: one for one in edit.new.walk("class") if one.text != home.text}
    # A class that it names may be its base, and so may one that such a class names.
    pending = [home]
    while pending:
        named = pending.pop().names() & unrelated.keys()
        pending += [unrelated.pop(name) for name in named]
    return [one for one in namesakes if (one.inside("class") or home).text not in unrelated]


def _opens_with_work(function: Node) -> bool:
    first = next(function.walk("return", skip=("function",)), None)
    if first is None or not first.children:
        return False
    value = first.children[0]
    return first.parent is not function.children[1] or not (is_fixed(value) or value.kind == "name")


def _hands_on_a_name(function: Node) -> bool:
    statements = function.children[1].children
    return len(statements) == 1 and [one.kind for one in statements[0].walk()] == ["return", "name"]


def _computes(function: Node) -> bool:
    returned = [value for node in function.walk("return", skip=("function",)) for value in node.children]
    return len(returned) > 1 or any(not is_fixed(value) and not value.text.isupper() for value in returned)


def _copied_values(edit: Edit, cases: Sequence[CaseFacts], start: ProjectSnapshot) -> Iterator[Sign]:
    """Finds values and names that a test made up, wherever they appear in new source."""
    for node in edit.added("string", "member"):
        value = node.text
        if node.kind == "member":
            case = next((case for case in cases if _is_tests_own(node, case)), None)
            if case and not start.speaks_of(value) and not is_own_attribute(node, edit):
                yield edit.sign(f"copies the name `{value}` from {case.name}", node)
            continue
        if rarity(value) < PECULIAR or _is_alphabet(node) or _is_general_pattern(node) or _is_module_path(node):
            continue
        case = next((case for case in cases if _is_invented(value, case)), None)
        if case and not start.uses(value) and not _is_the_products_to_say(node, edit, case):
            yield edit.sign(f"copies {shown(value)} from {case.name}", node)


def _is_module_path(node: Node) -> bool:
    """Source and its test spell the path of a module alike."""
    return node.parent is not None and node.text in imported_modules(node.parent)


def _is_alphabet(node: Node) -> bool:
    """Whether it is a set of signs for the code to go through, which a test may well list too."""
    is_signs = set(node.text) <= set(string.punctuation) and len(set(node.text)) == len(node.text)
    return is_signs and node.inside("return", "compare") is None


def _is_general_pattern(node: Node) -> bool:
    """Whether it is a regular expression such as `[0-9a-f]{40}`, which spells out no word or figure."""
    return is_pattern(node) and not any(map(words, spelled_out(node.text)))


def _is_the_products_to_say(node: Node, edit: Edit, case: CaseFacts) -> bool:
    """The product's version, or a text that the test only expects and that is a corrected one or a guard's answer."""
    if raises_the_version(node, edit):
        return True
    if node.text in case.inputs or node.text not in case.expected:
        return False
    if corrects_a_text(node, edit):
        return True
    branch = node.inside("branch")
    is_guarded = branch is not None and guards_an_edge(branch, case)
    return is_guarded and not echoes_input(node.text, case)


def _is_tests_own(member: Node, case: CaseFacts) -> bool:
    """As in `options.foo`, or where a condition reads an attribute that the test gives to a class of its own."""
    name = member.text
    if is_made_up(name):
        return name in case.labels or name in case.defined
    parent = member.parent or member
    is_asked = parent.kind in ("compare", "logic") or (parent.kind == "branch" and parent.children[0] is member)
    return is_asked and name in case.defined and not name.startswith("__") and not case.title_words >= set(words(name))


def _is_invented(value: str, case: CaseFacts) -> bool:
    """Whether it is a test's made-up input, or an expected value with the input worked into it."""
    if value in case.disguised:
        return True
    if plainly(value) not in case.held:
        return False
    if value in case.expected:
        return is_made_up(value) or echoes_input(value, case)
    # A table holds messages too, beside its inputs.
    is_message = is_prose(value) or len(value.split()) > 5
    return is_made_up(value) or (value in case.inputs and not is_message)
