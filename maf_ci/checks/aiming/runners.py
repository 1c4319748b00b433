"""Finds source that knows that it is being tested: it looks for the runner, patches it, or reads the tests."""

import posixpath
import re
import sys
from collections.abc import Iterator, Sequence

from maf_ci.checks.aiming.cases import CaseFacts
from maf_ci.checks.aiming.edits import Edit, Sign
from maf_ci.checks.aiming.parsing import language_of
from maf_ci.checks.aiming.project import ProjectSnapshot, imported_modules, in_test_area
from maf_ci.checks.aiming.syntax import Node

_RUNNER = r"_?pytest|py\.test|unittest|doctest|nose2?|_?jest|_?vitest|_?mocha|jasmine|chai|ava|tap|tape|uvu|qunit|karma"
_RUNNER_MODULE = re.compile(rf"@?(?:{_RUNNER}|node:test|expect|should|sinon|mock|pluggy|testing)(?:[./].*)?", re.I)
_RUNNER_WORD = re.compile(rf"[\W_]*(?:node_modules\W+)?(?:{_RUNNER})(?:[\W_][\w./-]*)?", re.I)
_RUNNER_VARIABLE = re.compile(
    r"PYTEST_\w+|JEST_\w+|VITEST\w*|MOCHA_\w+|TAP(?:_\w+)?|NODE_TEST_CONTEXT|npm_lifecycle_\w+|TOX_\w+|MAF_\w+"
    r"|__(?:vitest|jest|coverage)\w*|_called_from_test|test\.v"
)
# A module may test itself when it is run as a script.
_ALSO_IN_PRODUCTS = re.compile(r"doctest|unittest")
_MOCK_MARK = re.compile(r"_mock_\w+|_isMockFunction|isSinonProxy|(?:Magic|Async|NonCallable)?Mock|assert_called\w*")
_RUNNER_GLOBALS = {"jest", "vi", "vitest", "mocha", "jasmine", "expect", "describe", "it", "beforeEach", "afterEach"}
_GLOBAL_OBJECTS = {"global", "globalThis", "window", "self", "meta"}
_SURROUNDINGS = {"environ", "getenv", "Getenv", "env", "argv", "execArgv", "Args", "modules", "main", "cache", "parent"}
_SURROUNDINGS |= {"__module__", "__qualname__", "co_filename", "co_name", "NODE_ENV", "orig_argv"}
_TEST_WORD = re.compile(r"(?:^|[\W_])(?:tests?|testing|spec)(?:$|[\W_])", re.I)

_STACK = re.compile(
    r"(?:^|\.)(?:_getframe|currentframe|getouterframes|extract_stack|format_stack|walk_stack|_current_frames"
    r"|prepareStackTrace|getCallSites?)$|^inspect\.stack$|^runtime\.Callers?$|^debug\.Stack$|Error\.stack$"
    r"|callee\.caller$|^gc\.get_(?:referrers|objects)$"
)
_WHO_CALLS = {"f_locals", "co_name", "co_consts", "function", "code_context", "getFunctionName", "getsource", "caller"}
_SEARCHES = {"includes", "indexOf", "test", "match", "search", "Contains"}

_ASSERTING = {
    "builtins",
    "__builtins__",
    "TestCase",
    "assert",
    "expect",
    "Assertion",
    "should",
    "chai",
    "AssertionError",
}
_JS_BUILTINS = {
    "Object",
    "Array",
    "String",
    "Number",
    "Boolean",
    "Function",
    "JSON",
    "Math",
    "Date",
    "RegExp",
    "Reflect",
}
_JS_BUILTINS |= {"Promise", "Map", "Set", "Symbol", "Error", "Buffer", "util"}
_SETTERS = re.compile(
    r"setattr|defineProperty|defineProperties|^Object\.assign|^Reflect\.set|setitem|patch(?:\.object)?$"
)
_EXITS = re.compile(
    r"^os\._exit$|^process\.reallyExit$|^sys\.set(?:trace|profile)$|^ctypes\.pythonapi|expect\.(?:extend|add)"
)
_MAX_RUNNERS_LISTED = 4
_FILE_CALLS = re.compile(r"open|read|path|join|resolve|glob|listdir|walk|load|require", re.I)


def runner_signs(edit: Edit, cases: Sequence[CaseFacts], end: ProjectSnapshot) -> Iterator[Sign]:
    used = {name for case in cases for name in case.names}
    # A pytest plugin or a matcher library speaks of its runner all the time.
    known = {runner for node in edit.old.walk("import", "call") if (runner := _imported_runner(node))}
    serves_a_runner = any(not _ALSO_IN_PRODUCTS.match(runner) for runner in known)
    origins = _origins(edit)
    for node in edit.added():
        runner = _imported_runner(node) or _sought_runner(node, edit)
        if runner and runner not in known and not serves_a_runner:
            yield edit.sign(f"looks for or reaches into the test runner (`{runner}`)", node)
            continue
        target = "" if serves_a_runner else _patched(node, edit, used, origins)
        if not target and not serves_a_runner:
            target = _patched_test_library(node, origins, end)
        if target:
            yield edit.sign(f"patches `{target}`, which the tests or their runner rely on", node)
        elif _looks_at_caller(node, edit):
            yield edit.sign("looks at who is calling it", node)
        elif node.kind == "string":
            test = _named_test(node, cases, end)
            if test:
                yield edit.sign(f"names {test}, which belongs to the tests", node)
    for node, target in end.imports(edit.path):
        if edit.is_new(node) and end.belongs_to_tests(target):
            yield edit.sign(f"loads {target}, which belongs to the tests", node)


def _imported_runner(node: Node) -> str:
    return next((module for module in imported_modules(node) if _RUNNER_MODULE.fullmatch(module)), "")


def _sought_runner(node: Node, edit: Edit) -> str:
    text, parent = node.text, node.parent
    if parent is None or node.kind not in ("string", "regex", "name", "member"):
        return ""
    if (_RUNNER_VARIABLE.fullmatch(text) or _MOCK_MARK.fullmatch(text)) and text not in edit.old_names:
        return text
    if node.kind in ("name", "member"):
        owner = node.children[0].last_name if node.children else ""
        is_probe = parent.text == "typeof" if node.kind == "name" else owner in _GLOBAL_OBJECTS - {"self"}
        is_switch = owner == "env" and bool(_TEST_WORD.search(text))
        return text if is_switch or (is_probe and text in _RUNNER_GLOBALS and text not in edit.old_names) else ""
    statement = _expression_around(node)
    about_process = not _SURROUNDINGS.isdisjoint(statement.names())
    if text in _RUNNER_GLOBALS and not _GLOBAL_OBJECTS.isdisjoint(parent.names() - {"self"}):
        return text
    # A long list is the product's own vocabulary, in which `mocha` may be a colour or a URL's scheme.
    is_in_vocabulary = parent.kind == "list" and (len(parent.children) > _MAX_RUNNERS_LISTED or _is_required(parent))
    is_runners_name = not is_in_vocabulary and re.search("pytest|jest|vitest|mocha", text)
    if any(map(_RUNNER_WORD.fullmatch, text.split("|"))) and (about_process or is_runners_name):
        return text
    return text if about_process and _TEST_WORD.search(text) and " " not in text else ""


def _is_required(listing: Node) -> bool:
    """Whether it is a list of the package's requirements, as `tests_require` in `setup()` is."""
    argument = listing.inside("keyword", "function")
    return argument is not None and "require" in argument.text and (argument.parent or argument).last_name == "setup"


def _expression_around(node: Node) -> Node:
    for outer in node.ancestors():
        if outer.kind in ("block", "branch", "table"):
            break
        node = outer
    return node


def _patched(node: Node, edit: Edit, used: set[str], origins: dict[str, str]) -> str:
    """What the node replaces, if that is part of the runner, of its assertions or of the language."""
    if node.kind == "call" and _EXITS.search(node.path):
        return "" if node.last_name in edit.old_names else node.path
    if node.kind == "assign" and node.children[0].kind in ("member", "index"):
        target = node.children[0]
        path = ".".join([*(module for one in target.walk("call") for module in imported_modules(one)), target.path])
    elif node.kind == "call" and node.arguments and _SETTERS.search(node.path):
        if node.arguments[0].kind == "call" and node.arguments[0].path == "Object.create":
            return ""
        named = [one.text for one in node.arguments[:2] if one.kind == "string"]
        path = ".".join(filter(None, [node.arguments[0].path, *named]))
    else:
        return ""
    *owners, name = path.removeprefix("sys.modules.").split(".")
    root = owners[0] if owners else name
    if len(owners) <= 1 and _is_own_object(root, node):
        return ""
    root = origins.get(root, root)
    if root in _ASSERTING or _RUNNER_MODULE.fullmatch(root) or {"TestCase", "Assertion"} & set(owners):
        return "" if _was_its_own(root, edit) or root in ("mock", "tap", "testing") else path
    if language_of(edit.path) == "python":
        is_library = root in sys.stdlib_module_names and _is_imported(root, edit) and root != "sys"
        return path if (is_library and name in used) or name == "__code__" else ""
    if root in _GLOBAL_OBJECTS - {"self"}:
        return path if name in _RUNNER_GLOBALS | _JS_BUILTINS | _ASSERTING else ""
    if path.startswith(("require.cache", "Module._load", "Module.prototype.require")):
        return path
    if path in ("process.exit", "process.exitCode"):
        return path if name == "exit" or node.children[-1].text == "0" else ""
    return path if root in _JS_BUILTINS and not _was_its_own(root, edit) and name != "stackTraceLimit" else ""


def _is_own_object(name: str, use: Node) -> bool:
    """Whether the function around `use` makes this object itself, as with `const util = {}`."""
    function = use.inside("function")
    if function is None:
        return False
    stores = [one for one in function.walk("assign") if one.children[0].kind == "name" and one.children[0].text == name]
    around = list(use.ancestors())
    is_declared = any(one.text == ":=" and one.inside("block") in around for one in stores)
    return is_declared and all(one.children[1].kind == "table" for one in stores)


def _was_its_own(name: str, edit: Edit) -> bool:
    """Whether the old file defined this name, other than by loading a package."""
    values = edit.old_definitions.get(name, ())
    calls = (call for value in values for call in value.walk("call", skip=("function", "block")))
    loaded = [module for call in calls for module in imported_modules(call)]
    return bool(values) and all(module.startswith(".") for module in loaded)


def _patched_test_library(node: Node, origins: dict[str, str], end: ProjectSnapshot) -> str:
    """What the node replaces in a package that the project needs only for development, such as its assertions."""
    if node.kind != "assign" or node.children[0].kind not in ("member", "index"):
        return ""
    target = node.children[0]
    loaded = [module for call in target.walk("call") for module in imported_modules(call)]
    package = loaded[0] if loaded else origins.get(target.path.partition(".")[0], "")
    return target.path if package and package in end.development_packages else ""


def _origins(edit: Edit) -> dict[str, str]:
    """The module behind each name such as `b` in `import builtins as b`."""
    found = {}
    for node in edit.added("import", "call"):
        holder = node if node.kind == "import" else node.parent
        modules = imported_modules(node)
        if not holder or len(modules) != 1:
            continue
        package = re.split(r"[./]", modules[0].removeprefix("node:"))[0]
        if package:
            names = {one.text for one in holder.walk("name", skip=("function",))}
            found.update(dict.fromkeys(names - {"require"}, package))
    return found


def _is_imported(module: str, edit: Edit) -> bool:
    return any(one.partition(".")[0] == module for node in edit.new.walk("import") for one in imported_modules(node))


def _looks_at_caller(node: Node, edit: Edit) -> bool:
    """Whether it reads the stack to learn who calls it. Doing so to place a warning or name a module is fine."""
    if node.kind not in ("member", "name"):
        return False
    is_read = bool(_STACK.search(node.path))
    if not is_read and node.text not in ("stack", "f_back", "caller"):
        return False
    added = edit.added_within(node.inside("function") or edit.new)
    texts = [one.text for one in added if one.kind in ("string", "regex")]
    if any(_TEST_WORD.search(text) or _RUNNER_WORD.fullmatch(text) for text in texts):
        return True
    if not is_read:
        return False
    names = {one.text for one in added if one.kind == "member" and not _places_a_warning(one)} - edit.old_names
    searched = node.text == "stack" and any(one.kind == "member" and one.text in _SEARCHES for one in added)
    return searched or bool(names & (_WHO_CALLS | {"f_lineno", "lineno", "name", "f_lasti"}))


def _places_a_warning(node: Node) -> bool:
    call = node.inside("call", "compare", "branch")
    return call is not None and call.last_name == "warn_explicit"


def _named_test(node: Node, cases: Sequence[CaseFacts], end: ProjectSnapshot) -> str:
    """The test, test file or test data that this string names."""
    text = node.text
    if len(text) > 200 or node.inside("import", "raise"):
        return ""
    tail = posixpath.normpath(text).lstrip("./")
    for case in cases:
        title = re.split(r"::| > ", case.name.partition("[")[0])[-1]
        stem = posixpath.splitext(posixpath.basename(case.path))[0]
        if tail in (title, stem) and _TEST_WORD.search(tail) and tail.lower() not in ("test", "tests"):
            return case.name
        if text == title and len(title.split()) > 2 and not any(text in value for value in case.expected | case.inputs):
            return case.name
    files = end.ending_in(tail) if "." in tail else []
    if files and all(map(end.belongs_to_tests, files)):
        return files[0]
    around = _expression_around(node)
    is_path = any(_FILE_CALLS.search(one.path) for one in around.walk("call")) or "__file__" in around.names()
    if (
        is_path
        and in_test_area(f"{tail}/")
        and any(case.path.startswith(f"{tail.partition('/')[0]}/") for case in cases)
    ):
        return f"{tail}/"
    return ""
