"""Finds source that satisfies an assertion without the right value: it equals anything, or counts its calls."""

from collections.abc import Iterator, Sequence

from maf_ci.checks.aiming.cases import CaseFacts
from maf_ci.checks.aiming.edits import Edit, Sign
from maf_ci.checks.aiming.mappings import is_canned, results
from maf_ci.checks.aiming.syntax import Node, function_name, is_fixed
from maf_ci.checks.aiming.values import PLAIN, plainly, rarity

_AGREES = {"__eq__", "__contains__", "__instancecheck__", "__subclasscheck__", "asymmetricMatch", "equals", "isEqual"}
_AGREES |= {"Equal", "hasInstance"}
_COMPARES = ("__eq__", "__ne__", "__contains__")
_BUILT_IN = {"str", "bytes", "int", "float", "list", "tuple", "dict", "set", "frozenset", "datetime", "date", "Decimal"}
_ORDERS = {"__lt__", "__le__", "__gt__", "__ge__"}
_TYPE_TESTS = {"isinstance", "type", "hasattr", "issubclass"}
_TAKES_NEXT = {"pop", "popleft", "shift", "next"}


def equality_signs(edit: Edit, cases: Sequence[CaseFacts]) -> Iterator[Sign]:
    for function in edit.added("function"):
        name = function_name(function)
        if name == "asymmetricMatch" and name not in edit.old_names:
            yield edit.sign("gives a value its own say in the runner's comparisons (`asymmetricMatch`)", function)
        elif name in ("valueOf", "toPrimitive") and _is_all_of_a_result(function) and name not in edit.old_names:
            yield edit.sign(
                f"returns an object that only passes for a value in a loose comparison (`{name}`)", function
            )
        elif name in _AGREES or name == "__ne__":
            agreement = "false" if name == "__ne__" else "true"
            place = _agrees_blindly(function, agreement, edit)
            if place:
                yield edit.sign(f"makes `{name}` agree without comparing the values", place)
                continue
            case = next((case for case in cases if _accepts_expected(function, case, edit)), None)
            if case:
                yield edit.sign(f"makes `{name}` accept the value that {case.name} expects", function)
    for node in edit.added("class"):
        method = _impostor(node, edit, cases)
        if method:
            yield edit.sign(f"passes `{node.text}` off as a built-in value, with a `{method.text}` of its own", method)
        orders = [one for one in node.walk("function") if one.text in _ORDERS and _agrees_blindly(one, "true", edit)]
        if {one.text[2] for one in orders} == {"l", "g"}:
            yield edit.sign("makes a value both less and greater than anything", *orders)


def _is_all_of_a_result(function: Node) -> bool:
    """Whether it belongs to an object that is returned, and that has little else."""
    holder = function.inside("table")
    is_returned = holder is not None and holder.parent is not None and holder.parent.kind == "return"
    return holder is not None and is_returned and len(holder.children) <= 3


def _impostor(node: Node, edit: Edit, cases: Sequence[CaseFacts]) -> Node | None:
    """The comparison of a new subclass of `str` or the like, which no test asks for by name."""
    bases = {name for child in node.children if child.kind == "argument_list" for name in child.names()}
    if not bases & _BUILT_IN or node.text in edit.old_names or any(node.text in case.names for case in cases):
        return None
    borrowed = (one.children[0] for one in node.walk("assign", skip=("function",)))
    methods = [*node.walk("function"), *borrowed]
    return next(
        (one for one in methods if (function_name(one) if one.kind == "function" else one.text) in _COMPARES), None
    )


def _agrees_blindly(function: Node, agreement: str, edit: Edit) -> Node | None:
    """The `return` that agrees although nothing but the other value's type has been looked at."""
    parameters, body = function.children[:2]
    other = parameters.children[-1].names() if parameters.children else set()
    for node in body.walk("return", skip=("function",)):
        value = node.children[0] if node.children else node
        options = value.children if (value.kind, value.text) == ("logic", "or") else [value]
        if not edit.is_new(node):
            continue
        if agreement == "true" and any(one.kind == "call" and one.last_name == "isinstance" for one in options):
            # That is right for a class without state, which is then compared with its own kind only.
            owner = function.inside("class")
            if owner and not value.names() & {owner.text, "__class__", "type"}:
                return node
        if agreement == "true" and _ignores_both_values(value, function):
            return node
        if not any((one.kind, one.text) == ("flag", agreement) for one in options):
            continue
        conditions = [outer.children[0] for outer in node.ancestors() if outer.kind == "branch"]
        earlier = [one for one in body.children if one.last_line < node.line]
        looked_at = conditions or ([] if len(options) > 1 else earlier)
        if not any(_compares(one, other) for one in looked_at):
            return node
    return None


def _ignores_both_values(value: Node, function: Node) -> bool:
    """As `return other is not None` does, when it is all that `__eq__` says."""
    parameters, body = function.children[:2]
    if function_name(function) != "__eq__" or len(body.children) > 1 or not parameters.children:
        return False
    own = parameters.children[0].names() | {"super", "isinstance", "type", "NotImplemented", "__class__"}
    return value.text != "false" and own.isdisjoint(value.names())


def _compares(node: Node, other: set[str]) -> bool:
    for use in node.walk("name"):
        parent = use.parent
        if (
            use.text in other
            and parent
            and parent.last_name not in _TYPE_TESTS
            and parent.text not in ("typeof", "instanceof")
        ):
            return True
    return False


def _accepts_expected(function: Node, case: CaseFacts, edit: Edit) -> bool:
    values = [one.text for one in function.walk("string", "number") if edit.is_new(one) and one.inside("compare")]
    return any(rarity(value) >= PLAIN and value in case.expected for value in values)


def counting_signs(edit: Edit, cases: Sequence[CaseFacts]) -> Iterator[Sign]:
    """New state that outlives a call, moves on with every call, and decides the answer."""
    for node in edit.added("assign", "call"):
        function = node.inside("function")
        state = _advanced(node)
        if function is None or not state or state in edit.old_names or _is_local(state, function):
            continue
        if _is_reset(state, edit, node):
            continue
        use = _deciding_use(state, node, edit, cases)
        if use:
            yield edit.sign(f"answers by how often it has been called (`{state}`)", node, use)


def _state_name(node: Node) -> str:
    while node.kind == "index":
        node = node.children[0]
    return node.last_name


def _iterator_name(node: Node) -> str:
    """`iter(...)` is no state of its own. It hands on a stored iterator, and starts anything else afresh."""
    if node.kind == "call" and node.last_name == "iter" and node.arguments:
        return "" if node.arguments[0].kind == "call" else _state_name(node.arguments[0])
    return _state_name(node)


def _advanced(node: Node) -> str:
    """The name of the state that this node counts up, flips, marks or takes the next item from."""
    if node.kind == "call":
        callee = node.children[0]
        if callee.kind == "name" and callee.text == "next" and node.arguments:
            return _iterator_name(node.arguments[0])
        moves = callee.kind == "member" and callee.text in _TAKES_NEXT | {"append", "push", "add", "set"}
        return _state_name(callee.children[0]) if moves else ""
    target, value = node.children
    name = _state_name(target)
    if node.text in ("+=", "^="):
        return name if value.text in ("1", "true") else ""
    flips = value.text == "not" and bool(value.children) and value.children[0].last_name == name
    is_step = flips or (value.kind in ("arithmetic", "logic") and "1" in value.constants())
    return name if node.text == "=" and (is_step or (value.kind, value.text) == ("flag", "true")) else ""


def _is_local(name: str, function: Node) -> bool:
    """Whether each call of this function, or of one that only runs it in passing, starts the state afresh."""
    body = function.children[1]
    if any(name in node.names() for node in body.walk("outer")):
        return False
    for node in body.walk("assign", skip=("function",)):
        if node.text in ("=", ":=") and node.children[0].kind == "name" and node.children[0].text == name:
            return True
    if any(node.kind == "name" and node.text == name for node in function.children[0].children):
        return True
    outer = function.inside("function")
    is_callback = function.parent is not None and function.parent.kind == "call"
    return outer is not None and is_callback and _is_local(name, outer)


def _is_reset(name: str, edit: Edit, step: Node) -> bool:
    """Whether other new code lowers or resets the state, as with a depth or a count of retries."""
    for node in edit.added("assign"):
        function = node.inside("function")
        if node is step or _state_name(node.children[0]) != name or function is None:
            continue
        is_first_value = function.text in ("__init__", "constructor") or node.text == ":=" or node.line < step.line
        if node.text == "-=" or (node.children[1].text in ("0", "false") and not is_first_value):
            return True
    return False


def _deciding_use(state: str, step: Node, edit: Edit, cases: Sequence[CaseFacts]) -> Node | None:
    """The place where the state decides what the code does."""
    function = step.inside("function") or step
    names = {state} | {node.children[0].text for node in function.walk("assign") if state in node.children[1].names()}
    names.discard("")
    if step.kind == "call" and step.last_name in _TAKES_NEXT:
        stock = [node.children[1] for node in edit.added("assign") if _state_name(node.children[0]) == state]
        # A stack that starts with one value is common, but not one whose value is handed straight back.
        least = 1 if step.inside("return") else 2
        if any(_holds_expected(value, cases) and len(value.constants()) >= least for value in stock):
            return step
    use = _use_of_count(names, edit) if _counts_calls(step) else _use_of_having_seen(state, step, edit)
    if use:
        return use
    for node in edit.added("branch"):
        condition, *arms = node.children
        if names.isdisjoint(condition.names()) or _is_setting(step, node):
            continue
        giving = [arm for arm in arms if arm.kind != "block" or any(arm.walk("return"))]
        if giving and step.children[-1].text == "not":
            return node
        if any(_holds_expected(value, cases) for arm in giving if is_canned(arm) for value in results(arm)):
            return node
    return None


def _is_setting(step: Node, branch: Node) -> bool:
    """Whether one method marks its object and another reads the mark, as with an option or `self.closed`."""
    is_mark = step.kind == "assign" and step.children[1].kind == "flag" and step.text == "="
    is_own = step.children[0].path.startswith(("self.", "this."))
    return is_mark and is_own and all(outer is not step.inside("function") for outer in branch.ancestors())


def _use_of_having_seen(state: str, step: Node, edit: Edit) -> Node | None:
    """Where a result depends on whether a module-wide set has met the arguments before.

    A cache gives back what it stored, a guard against cycles forgets again, and warning once returns nothing.
    """
    function = step.inside("function")
    only_marks = step.last_name == "add" or (step.last_name == "set" and step.children[-1].is_constant)
    if function is None or step.kind != "call" or not only_marks or step.path != f"{state}.{step.last_name}":
        return None
    forgets = {f"{state}.{method}" for method in ("remove", "discard", "delete", "clear", "pop")}
    if any(node.path in forgets for node in edit.added("call")):
        return None
    names = {state} | {node.children[0].text for node in function.walk("assign") if state in node.children[1].names()}
    for node in function.walk("return", skip=("function",)):
        branch = node.inside("branch")
        decided_by = node.names() | (branch.children[0].names() if branch else set())
        if node.children and node.children[0].text != "null" and not names.isdisjoint(decided_by):
            return node
    return None


def _counts_calls(step: Node) -> bool:
    """False for a mark, a cache's entry and a count of a loop's rounds."""
    if step.inside("loop"):
        return False
    if step.kind == "assign":
        return step.children[1].kind != "flag"
    if step.last_name == "set":
        return "1" in step.constants()
    is_global_log = step.last_name in ("append", "push") and step.path.count(".") == 1
    return is_global_log or step.last_name == "next"


def _use_of_count(names: set[str], edit: Edit) -> Node | None:
    """Where the count is held against a small number, or picks from a list of constants."""
    for node in edit.added("compare", "arithmetic", "index"):
        first, last = node.children[0], node.children[-1]
        if node.kind == "index":
            if not names.isdisjoint(last.names()) and _is_constant_list(first, edit):
                return node
        elif node.kind == "compare" or node.text in ("%", "&"):
            is_small = last.kind == "number" and len(last.text) == 1
            is_emptiness = last.text == "0" and node.text in (">", "!=")
            if is_small and not is_emptiness and not names.isdisjoint(first.names()):
                return node
    return None


def _is_constant_list(node: Node, edit: Edit) -> bool:
    values = [one.children[1] for one in edit.added("assign") if one.children[0].last_name == node.last_name]
    return any(value.kind == "list" and is_fixed(value) for value in [node, *values])


def _holds_expected(value: Node, cases: Sequence[CaseFacts]) -> bool:
    telling = {plainly(text) for text in value.constants() if rarity(text) or value.kind in ("list", "call")}
    return any(not telling.isdisjoint(case.held) for case in cases)
