"""Which tests to run: reads a model's filter, and narrows the commands of runners that have no probe."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from maf_ci.config.checks import CheckSpec

_TESTS = re.compile(r"test|jest|mocha|\btox\b|\bnox\b|\bspec\b")
_BEFORE_AN_ID = re.compile(r"\s+(?=[^\s:]+\.\w+::)")
_JAVASCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_REPEAT_NUMBER = re.compile(r" \(\d+\)$")
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`"""
# Quoted text is passed over, since a word that is added there would lose its own quotes.
_GO_TEST = re.compile(rf"{_QUOTED}|(?P<step>\bgo test\b)")
_CARGO_TEST = re.compile(
    rf"""{_QUOTED}|(?P<step>\bcargo test\b(?: +(?![\d&]*[<>#])(?:{_QUOTED}|[^\s;&|()<>`'"\\])+)*)"""
)
_GO_NAME = re.compile(r"[^:]+::((?:Test|Example|Fuzz)\w*)(?:/.*)?")
_CARGO_NAME = re.compile(r"[\w-]+::([\w:]+)")


@dataclass(frozen=True)
class Selection:
    """Some of a check's tests. An empty one stands for all."""

    tests: tuple[str, ...] = ()
    """Ids, files and folders, from the repository's root."""
    name: str = ""
    """Part of a test's name."""
    titles: tuple[str, ...] = ()
    """JavaScript runners run whole files unless they are given these."""
    whole_titles: bool = False

    def __bool__(self) -> bool:
        return bool(self.tests or self.name)

    @classmethod
    def of(cls, tests: Sequence[str]) -> "Selection":
        """One pattern of titles serves all files, so if any JavaScript file is wanted whole, all of them are."""
        places = [test.partition("::") for test in tests]
        titles = tuple(_REPEAT_NUMBER.sub("", title) for file, _, title in places if _JAVASCRIPT.search(file))
        return cls(tuple(tests), titles=titles if all(titles) else (), whole_titles=True)


def runs_tests(spec: CheckSpec) -> bool:
    return bool(spec.rerun or spec.junit or _TESTS.search(f"{spec.name} {spec.run}"))


def with_tests(spec: CheckSpec, tests: list[str]) -> CheckSpec:
    """The check's `rerun` command for these tests, named from its own folder."""
    local = [test.removeprefix(f"{spec.cwd}/") for test in tests]
    # A test's name is never an option.
    words = shlex.join(f"./{test}" if test.startswith("-") else test for test in local)
    return spec.model_copy(update={"run": (spec.rerun or "").replace("{tests}", words)})


def read_filter(text: str, spec: CheckSpec, root: Path) -> Selection | None:
    """Files, folders and ids if the text names only such, or else part of a name. None if they are another check's."""
    text = text.strip()
    for words in (_shell_words(text), _BEFORE_AN_ID.split(text)):
        tests = tuple(_from_root(word, spec, root) for word in words)
        if not tests or not all(tests):
            continue
        own = tuple(test for test in tests if spec.cwd == "." or f"{test}/".startswith(f"{spec.cwd}/"))
        return Selection.of(own) if own else None
    return Selection(name=text, titles=(text,))


def _shell_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return []


def _from_root(word: str, spec: CheckSpec, root: Path) -> str:
    """Empty unless the word starts with a file or folder, named from the root or from the check's folder."""
    file, separator, name = word.partition("::")
    for folder in (".", spec.cwd):
        path = posixpath.normpath(posixpath.join(folder, file))
        try:
            # Before `::`, Go and cargo put a package, which may share its name with a folder.
            found = (root / path).is_file() if separator else (root / path).exists()
        except (OSError, ValueError):
            return ""
        if file and found:
            return path + separator + name
    return ""


def narrowed_command(command: str, selection: Selection) -> str:
    """For Go and cargo. Any other command, and one that cannot be narrowed so, comes back as it is."""
    if not selection:
        return command
    pattern, filters = _go_pattern(selection), _cargo_filters(selection)

    def with_pattern(found: re.Match[str]) -> str:
        return f"{found[0]} -run {shlex.quote(pattern)}" if found["step"] and pattern else found[0]

    def with_filters(found: re.Match[str]) -> str:
        separator = [] if "--" in found[0].split() else ["--"]
        return f"{found[0]} {shlex.join([*separator, *filters])}" if found["step"] and filters else found[0]

    return _CARGO_TEST.sub(with_filters, _GO_TEST.sub(with_pattern, command))


def _go_pattern(selection: Selection) -> str:
    """An id selects its whole function, since `-run` takes one pattern for each level of subtests."""
    found = [_GO_NAME.fullmatch(test) for test in selection.tests or [selection.name]]
    if all(found):
        return f"^({'|'.join(dict.fromkeys(name[1] for name in found if name))})$"
    return re.escape(selection.name.replace(" ", "_"))


def _cargo_filters(selection: Selection) -> list[str]:
    if selection.name:
        # The name may be an id, which starts with a crate that cargo does not expect.
        names = [selection.name, selection.name.partition("::")[2]]
        return [name for name in names if name and not name.startswith("-")]
    found = [_CARGO_NAME.fullmatch(test) for test in selection.tests]
    return ["--exact", *(name[1] for name in found if name)] if all(found) else []
