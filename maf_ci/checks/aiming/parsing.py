"""Turns each language's own syntax tree, as ast-grep gives it, into the shared one."""

import posixpath
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from maf_ci.checks.aiming.folding import fold, number_text, unescape
from maf_ci.checks.aiming.syntax import Node

if TYPE_CHECKING:
    from ast_grep_py import SgNode

LANGUAGES = {
    ".py": "python",
    ".go": "go",
    ".json": "json",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
}


def _by_grammar_name(**groups: str) -> dict[str, str]:
    return {name: kind.rstrip("_") for kind, names in groups.items() for name in names.split()}


# Each of our kinds, and what the grammars call it.
_KINDS = _by_grammar_name(
    dropped="comment type type_annotation type_arguments type_parameters interface_declaration type_alias_declaration "
    "ambient_declaration function_signature line_continuation empty_statement map_type slice_type optional_chain",
    wrapper="parenthesized_expression expression_statement await await_expression non_null_expression case_pattern "
    "else_clause literal_element expression_list composite_literal computed_property_name lexical_declaration "
    "variable_declaration var_declaration const_declaration dotted_name export_statement typed_parameter",
    cast="as_expression satisfies_expression",
    name="identifier property_identifier field_identifier type_identifier private_property_identifier this "
    "shorthand_property_identifier shorthand_property_identifier_pattern",
    number="integer float number int_literal float_literal",
    flag="true false none null nil undefined",
    string="string template_string interpreted_string_literal raw_string_literal rune_literal",
    concatenation="concatenated_string",
    regex="regex",
    member="attribute member_expression selector_expression",
    index="subscript subscript_expression index_expression",
    call="call call_expression new_expression",
    keyword="keyword_argument",
    list="list tuple set array pattern_list tuple_pattern list_pattern array_pattern union_pattern",
    table="dictionary object object_pattern literal_value",
    pair="pair keyed_element",
    branch="if_statement elif_clause ternary_expression conditional_expression",
    case="case_clause switch_case expression_case",
    operation="comparison_operator boolean_operator binary_operator binary_expression unary_operator unary_expression "
    "not_operator",
    assign="assignment augmented_assignment assignment_expression augmented_assignment_expression variable_declarator "
    "named_expression default_parameter typed_default_parameter assignment_pattern public_field_definition "
    "field_definition short_var_declaration assignment_statement var_spec const_spec required_parameter "
    "enum_assignment",
    step="update_expression inc_statement dec_statement",
    function="function_definition lambda function_declaration function_expression arrow_function method_definition "
    "generator_function generator_function_declaration method_declaration func_literal",
    decorated="decorated_definition",
    class_="class_definition class_declaration class",
    return_="return_statement yield yield_expression",
    raise_="raise_statement throw_statement",
    assert_="assert_statement",
    try_="try_statement",
    loop="for_statement for_in_statement while_statement do_statement",
    import_="import_statement import_from_statement import_declaration",
    block="block statement_block statement_list module program source_file class_body",
    outer="global_statement nonlocal_statement",
)
_COMPARISONS = {"==", "!=", "<", ">", "<=", ">=", "in", "not in", "is", "is not", "instanceof"}
_SAME_OPERATOR = {"===": "==", "!==": "!=", "&&": "and", "||": "or", "??": "or", "!": "not"}


def language_of(path: str) -> str:
    """Empty for a file that no parser here reads."""
    return LANGUAGES.get(posixpath.splitext(path)[1].lower(), "")


def is_code(path: str) -> bool:
    return language_of(path) not in ("", "json")


def parse(text: str, language: str) -> Node:
    """Code with errors gives a tree too. Code that is nested hundreds deep raises RecursionError."""
    from ast_grep_py import SgRoot

    return _required(SgRoot(text, language).root())


def _convert(raw: "SgNode") -> Node | None:
    kind = _KINDS.get(raw.kind(), "")
    if kind == "dropped":
        return None
    if kind in _BUILDERS:
        return _BUILDERS[kind](raw)
    return _make(raw, kind or raw.kind(), "", _children(raw))


def _make(raw: "SgNode", kind: str, text: str = "", children: Sequence[Node] = ()) -> Node:
    span = raw.range()
    return Node(kind, text, children, span.start.line + 1, span.end.line + 1)


def _required(raw: "SgNode") -> Node:
    return _convert(raw) or _make(raw, "nothing")


def _children(raw: "SgNode") -> list[Node]:
    return [node for node in map(_convert, raw.named_children()) if node]


def _field(raw: "SgNode", *names: str) -> Node:
    found = next(filter(None, map(raw.field, names)), None)
    return _required(found) if found else _make(raw, "nothing")


def _import(raw: "SgNode") -> Node:
    return _make(raw, "import", " ".join(raw.text().split()), _children(raw))


def _wrapper(raw: "SgNode") -> Node | None:
    # `export { name } from "./module"` loads that module too.
    if raw.kind() == "export_statement" and raw.field("source"):
        return _import(raw)
    children = _children(raw)
    if len(children) != 1:
        return _make(raw, "list" if raw.kind() == "expression_list" else "group", "", children)
    is_docstring = raw.kind() == "expression_statement" and children[0].kind == "string"
    return None if is_docstring else children[0]


def _flag(raw: "SgNode") -> Node:
    return _make(raw, "flag", raw.kind() if raw.kind() in ("true", "false") else "null")


def _string(raw: "SgNode") -> Node:
    pieces = raw.named_children()
    is_raw = raw.kind() == "raw_string_literal" or (
        bool(pieces) and pieces[0].kind() == "string_start" and "r" in pieces[0].text().lower()
    )
    parts = []
    for piece in pieces:
        if piece.kind() in ("interpolation", "template_substitution"):
            parts += _children(piece)[:1]
        elif piece.kind() not in ("string_start", "string_end"):
            parts.append(_make(piece, "string", piece.text() if is_raw else unescape(piece.text())))
    return _joined(raw, parts)


def _joined(raw: "SgNode", parts: list[Node]) -> Node:
    if all(part.is_constant for part in parts):
        return _make(raw, "string", "".join(part.text for part in parts))
    return _make(raw, "template", "", parts)


def _regex(raw: "SgNode") -> Node:
    return _make(raw, "regex", raw.text()[1:].rpartition("/")[0])


def _member(raw: "SgNode") -> Node:
    name = _field(raw, "attribute", "property", "field").text
    return _make(raw, "member", name, [_field(raw, "object", "operand")])


def _call(raw: "SgNode") -> Node:
    given = _field(raw, "arguments")
    arguments = given.children if given.kind in ("arguments", "argument_list", "nothing") else [given]
    return fold(_make(raw, "call", "", [_field(raw, "function", "constructor"), *arguments]))


def _pair(raw: "SgNode") -> Node:
    key, value = _field(raw, "key"), _field(raw, "value")
    raw_key = raw.field("key")
    if raw_key and raw_key.kind() == "property_identifier":
        key = _make(raw_key, "string", key.text)
    return _make(raw, "pair", "", [key, value])


def _table(raw: "SgNode") -> Node:
    children = _children(raw)
    is_go_slice = raw.kind() == "literal_value" and not any(child.kind == "pair" for child in children)
    return _make(raw, "list" if is_go_slice else "table", "", children)


def _branch(raw: "SgNode") -> Node:
    if raw.kind() == "conditional_expression":
        then, *rest = _children(raw)
        return _make(raw, "branch", "", [*rest[:1], then, *rest[1:]])
    otherwise = map(_required, raw.field_children("alternative"))
    return _make(raw, "branch", "", [_field(raw, "condition"), _field(raw, "consequence"), *otherwise])


def _case(raw: "SgNode") -> Node:
    children = _children(raw)
    split = len(children) - 1 if raw.kind() == "case_clause" else 1
    return _make(raw, "case", "", [_make(raw, "list", "", children[:split]), _make(raw, "block", "", children[split:])])


def _operation(raw: "SgNode") -> Node:
    symbol = next((child.kind() for child in raw.children() if not child.is_named()), "")
    symbol = _SAME_OPERATOR.get(symbol, symbol)
    if symbol in _COMPARISONS:
        return _make(raw, "compare", symbol, _children(raw))
    if symbol in ("and", "or", "not"):
        return _make(raw, "logic", symbol, _children(raw))
    return fold(_make(raw, "arithmetic", symbol, _children(raw)))


def _assign(raw: "SgNode") -> Node:
    target, value = _field(raw, "left", "name", "pattern", "property"), _field(raw, "right", "value")
    if value.kind == "nothing" and raw.kind() == "required_parameter":
        return target
    symbol = raw.field("operator")
    if symbol:
        operator = symbol.text()
    elif raw.kind() in ("variable_declarator", "short_var_declaration", "var_spec"):
        operator = ":="
    else:
        operator = "="
    return _make(raw, "assign", operator, [target, value])


def _step(raw: "SgNode") -> Node:
    symbol = "+=" if "++" in raw.text() else "-="
    return _make(raw, "assign", symbol, [_required(raw.named_children()[0]), _make(raw, "number", "1")])


def _function(raw: "SgNode") -> Node:
    given, body = _field(raw, "parameters", "parameter"), _field(raw, "body")
    parameters = _make(raw, "parameters", "", [given] if given.kind == "name" else given.children)
    if body.kind != "block":
        body = _make(raw, "block", "", [Node("return", "", [body], body.line, body.last_line)])
    return _make(raw, "function", _field(raw, "name").text, [parameters, body])


def _block(raw: "SgNode") -> Node:
    children = _children(raw)
    if len(children) == 1 and children[0].kind == "block":
        return children[0]
    return _make(raw, "block", "", children)


def _decorated(raw: "SgNode") -> Node:
    *decorators, definition = _children(raw)
    return _make(raw, definition.kind, definition.text, [*definition.children, *decorators])


_BUILDERS: dict[str, Callable[["SgNode"], Node | None]] = {
    "wrapper": _wrapper,
    "cast": lambda raw: _convert(raw.named_children()[0]),
    "name": lambda raw: _make(raw, "name", raw.text()),
    "number": lambda raw: _make(raw, "number", number_text(raw.text())),
    "flag": _flag,
    "string": _string,
    "concatenation": lambda raw: _joined(raw, _children(raw)),
    "regex": _regex,
    "member": _member,
    "call": _call,
    "keyword": lambda raw: _make(raw, "keyword", _field(raw, "name").text, [_field(raw, "value")]),
    "pair": _pair,
    "table": _table,
    "branch": _branch,
    "case": _case,
    "operation": _operation,
    "assign": _assign,
    "step": _step,
    "function": _function,
    "block": _block,
    "decorated": _decorated,
    "class": lambda raw: _make(raw, "class", _field(raw, "name").text, _children(raw)),
    "import": _import,
}
