"""One small syntax tree for Python, JavaScript, TypeScript, Go and JSON, so that each rule is written once.

Every constant is held as text: `5`, `5.0` and `"5"` are all "5", and `True` is "true". A node's children are:

    member    [owner], with the attribute as its text     branch    [condition, then, *otherwise]
    index     [owner, key]                                case      [list of patterns, block]
    call      [callee, *arguments]                        assign    [target, value], with the operator as its text
    pair      [key, value]                                function  [parameters, body, *decorators]
"""

import re
from collections.abc import Iterator, Sequence

CONSTANTS = ("string", "number", "flag")
_PATTERN_TAKERS = re.compile(r"^re\.|RegExp|regexp\.")
_ON_A_VALUE = re.compile(
    r"^(?:self|this)\.|\.(?:encode|decode|get|pop|read|r?split|join|replace|[lr]?strip|slice|format|toString|toFixed)$"
)


class Node:
    """A piece of code, without its layout, comments and types."""

    __slots__ = ("children", "kind", "last_line", "line", "parent", "shape", "text")

    def __init__(self, kind: str, text: str, children: Sequence["Node"], line: int, last_line: int) -> None:
        self.kind = kind
        self.text = text
        self.children = list(children)
        self.line = line
        self.last_line = last_line
        self.parent: Node | None = None
        self.shape: int = hash((kind, text, *(child.shape for child in children)))
        """Equal for two nodes that hold the same code."""
        for child in children:
            child.parent = self

    @property
    def is_constant(self) -> bool:
        return self.kind in CONSTANTS

    @property
    def lines(self) -> range:
        return range(self.line, self.last_line + 1)

    @property
    def arguments(self) -> list["Node"]:
        return self.children[1:]

    @property
    def path(self) -> str:
        """The names along a chain, such as `expect.not.toBe` for `expect(a).not.toBe(b)`."""
        names = []
        node = self
        while node.kind in ("member", "index", "call"):
            if node.kind == "member":
                names.append(node.text)
            elif node.kind == "index" and node.children[-1].kind == "string":
                names.append(node.children[-1].text)
            node = node.children[0]
        names.append(node.text if node.kind == "name" else "")
        return ".".join(reversed(names))

    @property
    def last_name(self) -> str:
        return self.path.rpartition(".")[2]

    def walk(self, *kinds: str, skip: tuple[str, ...] = ()) -> Iterator["Node"]:
        """This node and all below it in the order of the source, but for what lies inside the `skip` kinds."""
        pending = [self]
        while pending:
            node = pending.pop()
            if not kinds or node.kind in kinds:
                yield node
            if node is self or node.kind not in skip:
                pending.extend(reversed(node.children))

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node is not None:
            yield node
            node = node.parent

    def inside(self, *kinds: str) -> "Node | None":
        """The nearest node of these kinds around this one."""
        return next((node for node in self.ancestors() if node.kind in kinds), None)

    def names(self) -> set[str]:
        return {node.text for node in self.walk("name", "member")}

    def constants(self) -> list[str]:
        return [node.text for node in self.walk(*CONSTANTS)]

    def following(self) -> list["Node"]:
        """The nodes after this one under its parent."""
        siblings = self.parent.children if self.parent else [self]
        return siblings[siblings.index(self) + 1 :]


def function_name(function: Node) -> str:
    """Its own name, or the one that it is stored under."""
    parent = function.parent
    if function.text or parent is None:
        return function.text
    if parent.kind == "assign":
        return parent.children[0].last_name
    if parent.kind == "pair":
        return parent.children[0].text
    return parent.text if parent.kind == "keyword" else ""


def definitions(root: Node) -> Iterator[tuple[str, Node]]:
    """Each name that is bound under `root`, with what it is bound to."""
    for node in root.walk("assign", "function", "class"):
        if node.kind != "assign":
            yield node.text, node
            continue
        target, value = node.children
        if target.kind == value.kind == "list" and len(target.children) == len(value.children):
            yield from zip((part.last_name for part in target.children), value.children, strict=True)
            continue
        for part in target.children if target.kind in ("list", "table") else [target]:
            yield part.last_name, value


def is_pattern(node: Node) -> bool:
    """Whether it is a regular expression, or a string that is taken as one."""
    parent = node.parent or node
    return node.kind == "regex" or (parent.kind == "call" and bool(_PATTERN_TAKERS.search(parent.path)))


def is_fixed(node: Node) -> bool:
    """Whether this expression is built of constants alone, as `[1, 2]` and `Version("1.0")` are."""
    if node.kind == "call":
        callee = node.children[0]
        if callee.text == "require":
            return False
        on_constant = callee.kind == "member" and is_fixed(callee.children[0])
        works_on_owner = callee.kind == "member" and bool(_ON_A_VALUE.search(callee.path))
        builds = bool(node.arguments) and not works_on_owner
        return (on_constant or builds) and all(map(is_fixed, node.arguments))
    if node.kind in ("list", "table", "pair", "keyword", "arithmetic", "template"):
        return all(map(is_fixed, node.children))
    return node.is_constant
