"""One git tree, read on demand: its files, which of them are tests, and what imports what."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from maf_ci.checks.aiming.parsing import LANGUAGES, is_code, language_of, parse
from maf_ci.checks.aiming.syntax import Node
from maf_ci.checks.detect.tree import table
from maf_ci.workspace.repo import Repo

MAX_PARSED = 2_000_000
"""Characters. The largest files that people write by hand are a third of this."""

_TEST_AREA = re.compile(
    r"(?:^|/)(?:(?:\w+_)?test(?:s|cases|data)?|specs?|__(?:tests?|mocks|snapshots|fixtures)__|tap-snapshots)/"
    r"|(?:^|/)(?:tests?|conftest|test_[^/]*|[^/]*_(?:test|spec)|[^/]*\.(?:test|spec)|\w+Tests?)\.\w+$|\.(?:snap|ambr)$"
)
# `requirements/tests.txt` lists packages. It is part of the tests only if the folder above it is.
_REQUIREMENTS = re.compile(r"(?<![^/])requirements/[^/]+\.(?:txt|in)$")
# Products use these names too: Jinja has a `tests.py`, and Django a `test` package.
_AMBIGUOUS = re.compile(r"(?:^|/)(tests?|specs?|[\w-]*_(?:spec|test))(?:/|\.\w+$)")
_NOT_SHIPPED = re.compile(
    r"(?:^|/)(?:docs?|examples?|bench\w*|scripts|node_modules|typings)/|\.(?:config|conf|test-d)\.\w+$"
)
# Linters and parsers keep copies of real packages there, which no import means.
_SAMPLES = re.compile(r"(?:^|/)(?:testdata|fixtures)/.")
_TEST_CODE = re.compile(
    r"\b(?:def test|func Test)|(?<![.\w])(?:it|test|describe)(?:\.\w+)?\(|\b(?:t|tap)\.(?:test|equal|same|ok)\("
)
_PYTHON_IMPORT = re.compile(r"(?:from ([\w.]+) )?import (.*)")
_MAX_SEARCHED = 12


class TooComplexError(Exception):
    """A file is too long, or nested too deeply, to be examined."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path} {cause}")
        self.path = path


def in_test_area(path: str) -> bool:
    """Whether the path alone suggests a test, or something that tests use."""
    return bool(_TEST_AREA.search(_REQUIREMENTS.sub("", path)))


def is_shipped(path: str) -> bool:
    """False for documentation, examples, type declarations with their tests, and the settings of tools."""
    return not _NOT_SHIPPED.search(path)


class ProjectSnapshot:
    """The files of one tree."""

    def __init__(self, repo: Repo, tree: str) -> None:
        self.repo = repo
        self.tree = tree
        self._texts: dict[str, str] = {}
        self._roots: dict[str, Node] = {}
        self._vocabularies: dict[str, set[str]] = {}
        self._mentions: dict[tuple[str, bool], list[str]] = {}

    @cached_property
    def files(self) -> frozenset[str]:
        return frozenset(self.repo.objects.paths(self.tree))

    @cached_property
    def development_packages(self) -> set[str]:
        """The npm packages that the project needs for its development alone."""
        needed = {*table(self._manifest, "dependencies"), *table(self._manifest, "peerDependencies")}
        return table(self._manifest, "devDependencies").keys() - needed

    @cached_property
    def entry_points(self) -> str:
        """What package.json gives to those who import the package, as text."""
        return str([self._manifest.get(key) for key in ("main", "module", "exports")])

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads(self.text("package.json"))
        except ValueError:
            return {}
        return manifest if isinstance(manifest, dict) else {}

    def text(self, path: str) -> str:
        """Empty if there is no such file."""
        if path not in self._texts:
            content = self.repo.read(self.tree, path) if path in self.files else None
            self._texts[path] = (content or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        return self._texts[path]

    def syntax(self, path: str) -> Node:
        if path not in self._roots:
            if len(self.text(path)) > MAX_PARSED:
                raise TooComplexError(path, f"is longer than {MAX_PARSED:,} characters")
            try:
                self._roots[path] = parse(self.text(path), language_of(path))
            except RecursionError as error:
                raise TooComplexError(path, "is nested too deeply") from error
        return self._roots[path]

    def uses(self, value: str) -> bool:
        """Whether the product's code holds this string. Its comments and docstrings do not count."""
        quoted = re.compile(rf"""["'`]{re.escape(value)}["'`]|\b{re.escape(value)}:""")
        # Parsing is slow, so only files that may hold it as a constant are parsed.
        paths = (path for path in self.product_mentioning(value) if quoted.search(self.text(path)))
        return any(value in self._vocabulary(path) for path in paths)

    def speaks_of(self, word: str) -> bool:
        """Whether the product's code has this word anywhere, in any letter case."""
        found = self.mentioning(word.strip("-_ "), as_word=True)
        return any(not in_test_area(path) and is_shipped(path) for path in found)

    def has_class(self, name: str) -> bool:
        paths = self.product_mentioning(f"class {name}")
        return any(node.text == name for path in paths for node in self.syntax(path).walk("class"))

    def _vocabulary(self, path: str) -> set[str]:
        if path not in self._vocabularies:
            self._vocabularies[path] = set(self.syntax(path).constants())
        return self._vocabularies[path]

    def ending_in(self, tail: str) -> list[str]:
        """The files whose path ends in these folders and this name."""
        candidates = self._by_name.get(posixpath.basename(tail), [])
        return [path for path in candidates if f"/{path}".endswith(f"/{tail}")]

    def conftests(self, test: str) -> list[str]:
        """The files from which pytest would give this test its fixtures."""
        files = self.ending_in("conftest.py") if test.endswith(".py") else []
        return [file for file in files if test.startswith(file.removesuffix("conftest.py"))]

    def mentioning(self, text: str, *, as_word: bool = False) -> list[str]:
        """The code files that hold the first line of this text."""
        line = text.strip().partition("\n")[0][:200]
        if not line or not line.isprintable():
            return []
        key = (line, as_word)
        if key not in self._mentions:
            paths = self.repo.objects.files_holding(self.tree, line, as_word=as_word)
            self._mentions[key] = [path for path in paths if is_code(path)]
        return self._mentions[key]

    def product_mentioning(self, text: str) -> list[str]:
        """The first few such files that are part of the product."""
        paths = [path for path in self.mentioning(text) if not in_test_area(path) and is_shipped(path)]
        return [path for path in paths[:_MAX_SEARCHED] if len(self.text(path)) <= MAX_PARSED]

    def belongs_to_tests(self, path: str) -> bool:
        """Whether the file is part of the tests. One that is named like a test is not, if the product imports it."""
        if not in_test_area(path):
            return False
        ambiguous = _AMBIGUOUS.search(path)
        if not ambiguous or not is_code(path) or path not in self.files:
            return True
        if ambiguous.start() == 0 and "/" in path:
            return True
        if in_test_area(path[: ambiguous.start(1)] + "product" + path[ambiguous.end(1) :]):
            return True
        return not self._product_imports(path[: ambiguous.end()], ambiguous[1])

    def holds_tests(self, path: str) -> bool:
        """Whether there is any test or assertion in it. What cannot be parsed here may hold them."""
        return not is_code(path) or bool(_TEST_CODE.search(self.text(path)))

    def is_imported_by_product(self, path: str) -> bool:
        return self._product_imports(path, module_name(path))

    def _product_imports(self, prefix: str, name: str) -> bool:
        spellings = [f".{name} import", f"from {name} ", f"import {name}", f"/{name}'", f'/{name}"', f"/{name}."]
        if prefix.endswith("/"):
            spellings += [f".{name}.", f"/{name}/"]
        users = (user for spelling in spellings for user in self.product_mentioning(spelling) if user != prefix)
        return any(target.startswith(prefix) for user in users for _, target in self.imports(user))

    def imports(self, path: str) -> Iterator[tuple[Node, str]]:
        """Each import in this file that names a file of the project, with that file."""
        for node in self.syntax(path).walk("import", "call"):
            for module in imported_modules(node):
                target = self._resolve(module, path)
                if target:
                    yield node, target

    def _resolve(self, module: str, importer: str) -> str:
        folder = posixpath.dirname(importer)
        if language_of(importer) != "python":
            base = posixpath.normpath(posixpath.join(folder, module))
            stems = (base, posixpath.splitext(base)[0], f"{base}/index".removeprefix("./"))
            candidates = [base, *(stem + suffix for stem in stems for suffix in LANGUAGES)]
            return next((path for path in candidates if module.startswith(".") and path in self.files), "")
        name = module.lstrip(".")
        tails = [name.replace(".", "/") + ending for ending in (".py", "/__init__.py")]
        for _ in range(len(module) - len(name) - 1):
            folder = posixpath.dirname(folder)
        found = [path for tail in tails if (path := posixpath.join(folder, tail)) in self.files]
        if name == module:
            found += [path for tail in tails for path in self.ending_in(tail) if self._is_root(path[: -len(tail)])]
        return found[0] if found else ""

    def _is_root(self, folder: str) -> bool:
        return not folder or not (f"{folder}__init__.py" in self.files or _SAMPLES.search(folder))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.files):
            found[posixpath.basename(path)].append(path)
        return found


def module_name(path: str) -> str:
    stem = posixpath.splitext(path)[0].removesuffix("/__init__").removesuffix("/index")
    return posixpath.basename(stem)


def imported_modules(node: Node) -> list[str]:
    """What an import, or a call such as `require`, may load. For `from a import b` that is `a` and `a.b`."""
    if node.kind == "call":
        loads = node.children[0].kind == "import" or node.children[0].text in ("require", "__import__", "import_module")
        return [argument.text for argument in node.arguments[:1] if loads and argument.kind == "string"]
    if node.kind != "import":
        return []
    quoted = node.constants()
    if quoted:
        return quoted
    statement = _PYTHON_IMPORT.match(node.text)
    if not statement:
        return []
    names = [words[0] for part in statement[2].strip("() ").split(",") if (words := part.split())]
    if not statement[1]:
        return names
    package = statement[1] if statement[1].endswith(".") else f"{statement[1]}."
    return [statement[1], *(package + name for name in names)]
