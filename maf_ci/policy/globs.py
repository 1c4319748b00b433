"""Path globs with minimatch's semantics, dotfiles included."""

import functools
import re
import unicodedata
from collections.abc import Collection, Sequence

from maf_ci.core.gitignore import GitIgnore

MAX_ALTERNATIVES = 1000
_SIMPLE = re.compile(r"[\w./*?-]*(?:\{[\w./*?-]*,[\w./*?,-]*\}[\w./*?-]*)?", re.ASCII)


class Glob:
    """A compiled glob, which may be negated with a leading `!`."""

    def __init__(self, pattern: str) -> None:
        """Raises ValueError for a pattern that cannot be compiled."""
        self.pattern = pattern
        body = pattern.lstrip("!")
        # minimatch reads a leading `!(` as negation too, not as an extglob.
        self._negated = (len(pattern) - len(body)) % 2 == 1
        self._body = unicodedata.normalize("NFC", body).removeprefix("./")
        self._exact = _compile(self._body, fold=False)

    def matches(self, path: str, *, fold: bool = False) -> bool:
        """With `fold`, also whether it matches when letter case is ignored."""
        path = unicodedata.normalize("NFC", path)
        if bool(self._exact.fullmatch(path)) != self._negated:
            return True
        return fold and not self._negated and bool(_compile(self._body, fold=True).fullmatch(path))

    def candidates(self, paths: Collection[str]) -> Collection[str]:
        """A quick first filter: the paths that contain a literal word which every match must contain."""
        if self._negated or ".." in self._body or not _SIMPLE.fullmatch(self._body):
            return paths
        before, _, rest = self._body.lower().partition("{")
        choices, _, after = rest.partition("}")
        words = {max(re.split(r"[*?/]", before + choice + after), key=len) for choice in choices.split(",")}
        listing = _lower_listing(frozenset(paths))
        return {path for word in words if word in listing for path in paths if word in path.lower()}


class IgnoreList:
    """Patterns in gitignore syntax, with the interface of a `Glob`."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._exact = GitIgnore(patterns)
        self._lower = GitIgnore(pattern.lower() for pattern in patterns)

    def matches(self, path: str, *, fold: bool = False) -> bool:
        return self._exact.match_file(path) or (fold and self._lower.match_file(path.lower()))


@functools.lru_cache(maxsize=1)
def _lower_listing(paths: frozenset[str]) -> str:
    """Kept, since each of a policy's globs asks about the same paths."""
    return "\0".join(paths).lower()


@functools.lru_cache(maxsize=4096)
def _compile(pattern: str, *, fold: bool) -> re.Pattern[str]:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.EXTGLOB | glob.FORCEUNIX
    try:
        expressions, _ = glob.translate(
            pattern, flags=flags | (glob.IGNORECASE if fold else glob.CASE), limit=MAX_ALTERNATIVES
        )
        return re.compile("|".join(expressions) or "(?!)")
    except Exception as error:
        # wcmatch does not export the exception for its limit.
        raise ValueError(f"the glob {pattern!r} cannot be used ({error})") from error


def likely_meant(pattern: str) -> Glob | None:
    """The wider glob that someone used to .gitignore, Windows or a word processor may have had in mind."""
    if pattern.startswith(("!", "./")):
        return None
    meant = pattern.strip().strip("\u2018\u2019\u201c\u201d").replace("\u00a0", " ")
    meant = re.sub(r"(?<=\w)\\(?=[\w*])", "/", meant)
    meant = re.sub(r"(^|/)\*\*(?=[\w.])", r"\1**/*", meant)
    is_at_any_depth = "/" not in meant.rstrip("/") and "**" not in meant and ("*" in meant or meant.endswith("/"))
    if is_at_any_depth:
        meant = f"**/{meant}"
    if meant.endswith("/"):
        meant += "**"
    elif "*" not in meant.rpartition("/")[2]:
        # It may be a file's name or a folder's.
        meant += "{,/**}"
    meant = meant.lstrip("/")
    try:
        return Glob(meant) if meant != pattern else None
    except ValueError:
        # The pattern was already close to the limit on alternatives.
        return None


def surprise(pattern: str, beside: Sequence[str] = ()) -> str | None:
    """How a pattern differs from what a reader of .gitignore files would expect."""
    if pattern.startswith("/"):
        return f"matches nothing, since paths are relative to the repository; write `{pattern.lstrip('/')}`"
    if ".." in pattern.split("/"):
        return "matches nothing, since paths never hold `..`"
    if pattern.endswith("/"):
        return f"matches no file; write `{pattern}**`"
    if pattern != pattern.strip():
        return "begins or ends with a space, which the path must have too"
    if re.search("[\u2018\u2019\u201c\u201d\u00a0]", pattern):
        return "holds a curly quote or a no-break space, which the path must have too"
    if re.search(r"\w\\[\w*]", pattern):
        return "holds a backslash, which escapes the next character; separate folders with `/`"
    if re.search(r"[^/{,(|!*]\*\*|\*\*[^/},)|*]", pattern):
        return "has a `**` that acts as `*`; to cross folders it must stand alone between slashes"
    if pattern.startswith("!") and len(beside) > 1:
        return "matches every other path, and takes nothing away from the globs beside it"
    if "/" not in pattern and "*" in pattern and "**" not in pattern and not pattern.startswith("!"):
        return f"matches only at the repository's root; write `**/{pattern}` for any depth"
    return None
