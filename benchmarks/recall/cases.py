"""Broken projects, each with the lines that its true fix changes."""

import ast
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click
from unidiff.patch import PatchSet

from benchmarks.recall.mutations import mutations
from maf_ci.config.settings import Settings
from maf_ci.context.codebase import is_test
from maf_ci.goldens.mine import mine
from maf_ci.workspace.repo import Repo

Place = tuple[str, tuple[int, ...]]
"""A file, and lines of which one must be shown."""

CONFIG = {
    "setup": "",
    "checks": [{"name": "tests", "run": "python -m pytest -q", "timeoutMs": 30_000}],
    "env": {"PYTHONPATH": "src"},
}


@dataclass(frozen=True)
class Case:
    id: str
    folder: Path
    overlay: dict[str, bytes]
    places: list[Place]

    def check_out(self, root: Path) -> None:
        shutil.copytree(self.folder, root, symlinks=True)
        for path, content in self.overlay.items():
            (root / path).parent.mkdir(exist_ok=True)
            (root / path).write_bytes(content)
        repo = Repo(root)
        repo.git("init", "-q")
        repo.git("add", "--all", "--force")
        repo.git("commit", "-q", "-m", "Start")


def mutated(folder: Path, seed: int) -> Iterator[Case]:
    for mutation in mutations(folder, seed):
        overlay = {mutation.path: mutation.applied(folder), ".maf/config.yaml": json.dumps(CONFIG).encode()}
        id = f"{mutation.path}:{mutation.line}:{mutation.columns[0]}"
        yield Case(id, folder, overlay, [(mutation.path, (mutation.line,))])


def historical(clone: Path, corpus: Path, count: int) -> Iterator[Case]:
    """Mines `corpus` unless it exists. A fix that only adds files has no line to show, and is left out."""
    repo = Repo.open(clone)
    if not (corpus / "corpus.json").exists():
        print(clone.name, mine(repo, Settings.model_validate(CONFIG), corpus, limit=count).summary, flush=True)
    if not (corpus / "corpus.json").exists():
        raise click.ClickException(f"{clone.name} gave no case. Install what its tests need beside the python on PATH.")
    for case in json.loads((corpus / "corpus.json").read_text()):
        if places := list(fixed_places(repo, case["provenance"]["ref"])):
            yield Case(case["provenance"]["ref"][:12], corpus / case["repoFixture"], {}, places)


def fixed_places(repo: Repo, commit: str) -> Iterator[Place]:
    """Each line of code that the commit replaced or removed and, for added code, the lines on either side."""
    parent = f"{commit}^"
    paths = [c.path for c in repo.changes(parent, commit) if c.status == "M" and c.path.endswith(".py")]
    for path in (path for path in paths if not is_test(path)):
        old, new = (_code_lines(repo.read(tree, path) or b"") for tree in (parent, commit))
        for hunk in (hunk for file in PatchSet(repo.diff(parent, commit, [path], context=0)) for hunk in file):
            if removed := [line.source_line_no for line in hunk if line.source_line_no in old]:
                yield from ((path, (line,)) for line in removed if line)
            elif old and any(line.target_line_no in new for line in hunk):
                before = [line for line in old if line <= hunk.source_start][-1:]
                after = [line for line in old if line > hunk.source_start][:1]
                yield path, (*before, *after)


def _code_lines(source: bytes) -> list[int]:
    """Without blank lines, comments and docstrings."""
    try:
        statements = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Expr)]
    except SyntaxError:
        statements = []
    docstrings = [node for node in statements if isinstance(node.value, ast.Constant)]
    prose = {line for node in docstrings for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    numbered = enumerate(source.splitlines(), 1)
    return [number for number, line in numbered if number not in prose and line.strip()[:1] not in (b"", b"#")]
