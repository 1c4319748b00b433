"""Tells a value that a function was given from one that it worked out, such as a weekday or a count."""

import re

from maf_ci.checks.aiming.syntax import Node, definitions

_CONVERTS = re.compile(r"int|float|str|abs|round|list|tuple|sorted|Number|String|parseInt|parseFloat")
_TAKES_OUT = re.compile(r"get|pop|shift|at|copy|[lr]?strip|trim|lower|upper|valueOf")
_COUNTS = ("range", "enumerate")
_MAX_HOPS = 3


def is_worked_out(subject: Node, hops: int = _MAX_HOPS) -> bool:
    """Whether it is a variable that never simply holds an input. A test's small numbers meet those by chance."""
    if subject.kind != "name" or not hops:
        return False
    for function in (outer for outer in subject.ancestors() if outer.kind == "function"):
        if subject.text in function.children[0].names():
            return False
        values = bound_to(subject.text, function)
        if values:
            return not any(_hands_on(value, hops - 1) for value in values)
        if any(_is_counter(subject.text, loop) for loop in function.walk("loop")):
            return True
    return False


def is_remainder(subject: Node) -> bool:
    """As `n % 10` is, and a variable that holds nothing else. Comparing it is a rule for endless inputs."""
    function = subject.inside("function")
    values = bound_to(subject.text, function) if function and is_worked_out(subject) else []
    return all(any(part.text in ("%", "&") for part in value.walk("arithmetic")) for value in values or [subject])


def bound_to(name: str, function: Node) -> list[Node]:
    return [value for target, value in definitions(function.children[1]) if target == name]


def _hands_on(value: Node, hops: int) -> bool:
    """Whether the expression may be an input or a part of one, at most converted."""
    if value.kind == "name":
        return not is_worked_out(value, hops)
    if value.kind in ("member", "index"):
        return _hands_on(value.children[0], hops)
    if value.kind in ("logic", "branch", "list"):
        return any(_hands_on(part, hops) for part in value.children)
    if value.kind != "call":
        return False
    callee = value.children[0]
    if callee.kind == "member" and _TAKES_OUT.fullmatch(callee.text):
        return _hands_on(callee, hops)
    return bool(_CONVERTS.fullmatch(callee.text)) and any(_hands_on(one, hops) for one in value.arguments[:1])


def _is_counter(name: str, loop: Node) -> bool:
    if len(loop.children) < 2 or loop.children[1].path not in _COUNTS:
        return False
    target = loop.children[0]
    return (target.children[0] if target.children else target).text == name
