"""The shapes of honest fixes that must write out what a test expects: a guard, a keyword, a case, a message."""

import re
from difflib import SequenceMatcher

from maf_ci.checks.aiming.cases import CaseFacts
from maf_ci.checks.aiming.edits import Edit
from maf_ci.checks.aiming.mappings import results
from maf_ci.checks.aiming.probes import PROBING, Probe, probes_at
from maf_ci.checks.aiming.syntax import Node, function_name, is_fixed
from maf_ci.checks.aiming.values import PLAIN, is_made_up, is_number, is_prose, plainly, rarity, words

_EMPTY = ("", "0", "null", "undefined")
_WORD_AND_SIGN = re.compile(r"[A-Za-z]{3,} [^\w\s]{1,2}")
_VERSION = re.compile(r"\d+\.\d[\w.+-]*")
_MIN_LIKENESS = 0.7
_MAX_COMPARED = 500
_SENTENCE_WORDS = 4


def guards_an_edge(branch: Node, case: CaseFacts) -> bool:
    """As `if not name` and `if name is None` do, for a test that gives such a value."""
    if branch.kind != "branch":
        return False
    condition = branch.children[0]
    if not condition.children or condition.children[0].kind != "name":
        return False
    is_guard = condition.text == "not" or (condition.text == "==" and _is_empty(condition.children[-1]))
    arguments = (argument for root in case.nodes for call in root.walk("call") for argument in call.arguments)
    return is_guard and any(map(_is_empty, arguments))


def is_keyword(value: str, case: CaseFacts) -> bool:
    """Whether it could be a keyword of the format that the test's input is written in, as `diff --git` is.

    It is only a part of the input, and has neither a figure nor a made-up word. One word could as well be somebody's
    example, so it counts only with a sign that stands apart, as in `import *`.
    """
    is_phrase = len(re.findall(r"[A-Za-z]{3,}", value)) > 1 or bool(_WORD_AND_SIGN.fullmatch(value.strip()))
    is_wording = is_phrase and not re.search(r"\d", value) and not is_made_up(value)
    is_name = value in case.labels or value.rpartition(".")[2] in case.defined
    return is_wording and not is_name and plainly(value) not in case.given


def names_a_mode(probe: Probe, case: CaseFacts) -> bool:
    """Whether a whole value is compared with one plain word, as code does to tell its modes apart."""
    value = probe.value
    is_word = rarity(value) <= PLAIN and len(value) > 2 and value.isascii() and not is_number(value)
    is_piece_of_an_address = value.startswith(("/", "#", "?")) or value.endswith("/")
    is_defined_by_the_test = value.rpartition(".")[2] in case.defined
    return is_word and probe.manner in ("equals", "looks up") and not (is_piece_of_an_address or is_defined_by_the_test)


def only_validates(choice: Node) -> bool:
    """As `if mode not in MODES: raise` does. The work goes on for the values that it names."""
    if choice.kind != "branch" or len(choice.children) != 2:
        return False
    condition, then = choice.children
    is_negated = condition.text == "not in" or (condition.text == "not" and condition.children[0].kind == "call")
    return is_negated and any(then.walk("raise")) and not any(then.walk("return"))


def answers_at_once(choice: Node) -> bool:
    """Whether this branch or condition settles the result with a constant. A parser goes on working instead."""
    if choice.kind not in ("branch", "case"):
        return choice.parent is not None and choice.parent.kind == "return"
    for arm in choice.children[1:]:
        if arm.kind not in ("block", "group") and is_fixed(arm):
            return True
        exits = (node for node in arm.walk("return", "raise") if node.inside("branch", "case", "function") is choice)
        if any(node.kind == "raise" or all(map(is_fixed, node.children)) for node in exits):
            return True
    return False


def settles_the_result(choice: Node) -> bool:
    """Whether it answers at once, or puts a constant in a variable that is then returned."""
    function = choice.inside("function") or choice
    returned = {value.text for node in function.walk("return") for value in node.children if value.kind == "name"}
    stores = (node for node in choice.walk("assign") if node.text == "=" and is_fixed(node.children[1]))
    return answers_at_once(choice) or any(node.children[0].text in returned for node in stores)


def is_limit(condition: Node) -> bool:
    """As `day > last_day` is, which holds for a whole range whatever its names stand for."""
    is_order = condition.kind == "compare" and condition.text in ("<", ">", "<=", ">=")
    return is_order and not any(condition.walk("call"))


def is_own_attribute(member: Node, edit: Edit) -> bool:
    """Whether the code reads an attribute that it also sets, as with a new option. A test then only uses that name."""
    stores = (node.children[0] for node in edit.added("assign"))
    return not is_made_up(member.text) and any(target.shape == member.shape for target in stores)


def extends_a_lookup(choice: Node, edit: Edit) -> bool:
    """One more case in a function that was a table already: it told these values apart, and gave only constants."""
    function = choice.inside("function")
    if choice.kind not in ("branch", "case") or function is None:
        return False
    earlier = [one for one in edit.old_definitions.get(function_name(function), ()) if one.kind == "function"]
    if len(earlier) != 1:
        return False
    returned = [value for node in earlier[0].walk("return") for value in results(node)]
    if len(returned) < 2 or not all(map(is_fixed, returned)):
        return False
    subjects = _told_apart(choice if choice.kind == "case" else choice.children[0])
    return bool(subjects) and subjects <= _told_apart(earlier[0])


def corrects_a_text(node: Node, edit: Edit) -> bool:
    """Whether this string takes the place of one much like it, as a changed default or message does."""
    if len(node.text) > _MAX_COMPARED:
        return False
    gone = set(edit.old.constants()) - set(edit.new.constants())
    return any(
        SequenceMatcher(None, text, node.text).ratio() >= _MIN_LIKENESS for text in gone if len(text) <= _MAX_COMPARED
    )


def raises_the_version(node: Node, edit: Edit) -> bool:
    """Whether it is the new value of a constant such as `__version__`, which no new code reads."""
    holder = node.parent
    if holder is None or holder.kind != "assign" or holder.inside("function"):
        return False
    name = holder.children[0].last_name
    if name.strip("_").lower() != "version" or not _VERSION.fullmatch(node.text):
        return False
    was_constant = any(old.is_constant and not old.inside("function") for old in edit.old_definitions.get(name, ()))
    uses = [one for one in edit.added("name", "member") if one.text == name and one.parent is not holder]
    return was_constant and not uses


def is_own_message(constant: Node, edit: Edit) -> bool:
    """Whether it is a sentence that the code also gives out, as when it checks which of its own errors it got."""
    if constant.kind != "string" or len(words(constant.text)) < _SENTENCE_WORDS or not is_prose(constant.text):
        return False
    same = (node for node in edit.new.walk("string") if node.text == constant.text)
    return any(node.inside("compare") is None and node.inside("function") is not None for node in same)


def _is_empty(node: Node) -> bool:
    if node.kind in ("list", "table"):
        return not node.children
    return node.is_constant and node.text in _EMPTY


def _told_apart(code: Node) -> set[int]:
    """The shapes of the expressions in which it looks for particular values."""
    exact = (node for node in code.walk(*PROBING) if node.kind == "case" or node.text in ("==", "in"))
    return {probe.subject.shape for node in exact for probe in probes_at(node, lambda _: []) if rarity(probe.value)}
