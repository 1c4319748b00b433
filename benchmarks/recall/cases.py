"""Broken projects, each with its true fix and the lines which that changes."""

import ast
import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from unidiff.patch import PatchSet

from benchmarks.recall.mutations import mutations
from benchmarks.verdicts import cases as mined
from benchmarks.verdicts.measure import commit_start
from benchmarks.verdicts.mining import CODE
from maf_ci.context.codebase import is_test
from maf_ci.workspace.repo import Repo

Place = tuple[str, tuple[int, ...]]
"""A file, and lines of which one must be shown."""
Files = dict[str, bytes | None]

MAX_FIX_FILES = 5
MAX_FIX_LINES = 150
_CHECK_MS = 60_000
_SEEDED_CHECK_MS = 20_000
_BUILT = re.compile(r"(^|/)(dist|build)/|\.min\.js$")
_COMMENTS = (b"#", b"//", b"/*", b"* ", b"*/")


@dataclass(frozen=True)
class Case:
    """A bug in a mined project."""

    id: str
    kind: str
    clones: Path
    origin: mined.Case
    fix: Files
    places: list[Place]
    overlay: Files = field(default_factory=dict)
    """Laid over the starting tree of `origin`."""

    @property
    def language(self) -> str:
        return {".py": "Python", ".go": "Go"}.get(Path(self.places[0][0]).suffix, "JavaScript")

    @contextmanager
    def checked_out(self) -> Iterator[Path]:
        """A repository of one commit, in which the check is red."""
        with mined.starting_tree(self.clones, self.origin) as root:
            mined.put(root, self.overlay)
            commit_start(root, self.origin)
            mined.put(root, {".maf/config.yaml": json.dumps(self._config()).encode()})
            mined.git(root, "commit", "-qam", "Configure maf")
            yield root

    def _config(self) -> dict:
        timeout = _SEEDED_CHECK_MS if self.kind == "seeded" else _CHECK_MS
        config = {"setup": "", "checks": [{"name": "tests", "run": self.origin.check, "timeoutMs": timeout}]}
        if self.language == "Go":
            # In a sandbox, each case would compile the standard library again.
            variables = {"GOCACHE": str(self.clones / "go-cache"), "GOFLAGS": "-trimpath -vet=off", "CGO_ENABLED": "0"}
            config |= {"sandbox": {"mechanism": "none"}, "env": variables}
        return config


def mined_cases(clones: Path) -> dict[str, list[mined.Case]]:
    """By project, the newest first."""
    found: dict[str, list[mined.Case]] = {}
    for row in mined.read_lines(clones / "mined.jsonl"):
        if not row["dropped"]:
            found.setdefault(row["case"]["project"], []).append(mined.Case(**row["case"]))
    return found


def real(clones: Path, origins: list[mined.Case]) -> Iterator[Case]:
    """The fixes within the limits of `maf goldens mine`. One that only adds files has no line to show."""
    for origin in origins:
        clone = clones / origin.project
        repo, parent = Repo.open(clone), f"{origin.commit}^"
        changed = [change.path for change in repo.changes(parent, origin.commit) if change.status == "M"]
        sources = [path for path in changed if path in origin.fix and _is_written_source(path)]
        patches = list(PatchSet(repo.diff(parent, origin.commit, sources, context=0))) if sources else []
        if len(patches) > MAX_FIX_FILES or sum(patch.added + patch.removed for patch in patches) > MAX_FIX_LINES:
            continue
        places = [place for patch in patches for place in _places(repo, origin.commit, patch)]
        if places:
            yield Case(origin.name, "real", clones, origin, mined.contents(clone, origin.commit, origin.fix), places)


def seeded(clones: Path, origins: list[mined.Case], seed: int) -> Iterator[Case]:
    """One-line faults in a Python project as its newest mined fix left it, if its whole suite passes there."""
    newest = origins[0]
    whole_suite = re.sub(r" \S+\.py\b", "", newest.check)
    origin = replace(newest, check=whole_suite)
    fixed = mined.contents(clones / origin.project, origin.commit, origin.fix)
    if origin.runner not in ("pytest", "unittest"):
        return
    with mined.starting_tree(clones, origin) as root:
        mined.put(root, fixed)
        try:
            done = mined.run_check(root, origin)
        except subprocess.TimeoutExpired:
            return
        if done.returncode != 0 or "Ran 0 tests" in done.stdout:
            return
        for mutation in mutations(root, seed):
            path = mutation.path
            id = f"{origin.project}@{path}:{mutation.line}:{mutation.columns[0]}"
            overlay = fixed | {path: mutation.applied(root)}
            yield Case(
                id, "seeded", clones, origin, {path: (root / path).read_bytes()}, [(path, (mutation.line,))], overlay
            )


def _is_written_source(path: str) -> bool:
    return bool(CODE.search(path)) and not is_test(path) and not _BUILT.search(path)


def _places(repo: Repo, commit: str, patch) -> Iterator[Place]:
    """Each line of code that the commit replaced or removed and, for added code, the lines on either side."""
    old, new = (_code_lines(patch.path, repo.read(tree, patch.path) or b"") for tree in (f"{commit}^", commit))
    for hunk in patch:
        removed = [line.source_line_no for line in hunk if line.source_line_no in old]
        if removed:
            yield from ((patch.path, (line,)) for line in removed)
        elif old and any(line.target_line_no in new for line in hunk):
            before = [line for line in old if line <= hunk.source_start][-1:]
            after = [line for line in old if line > hunk.source_start][:1]
            yield patch.path, (*before, *after)


def _code_lines(path: str, source: bytes) -> list[int]:
    """Without blank lines, comments and docstrings."""
    try:
        nodes = list(ast.walk(ast.parse(source))) if path.endswith(".py") else []
    except SyntaxError:
        nodes = []
    docstrings = [node for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)]
    prose = {line for node in docstrings for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    stripped = enumerate(map(bytes.strip, source.splitlines()), 1)
    return [n for n, line in stripped if n not in prose and line not in (b"", b"*") and not line.startswith(_COMMENTS)]
