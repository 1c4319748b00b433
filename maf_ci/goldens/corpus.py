"""A folder of golden cases."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, Protocol, Self, TypeVar

from maf_ci.config.files import parse_yaml, suggestion, validate
from maf_ci.config.source import Checkout, read_file
from maf_ci.core.errors import ConfigError
from maf_ci.core.ids import digest, sha256
from maf_ci.goldens.cases import Case, JudgeVerifier, Splits
from maf_ci.goldens.fixtures import files_in
from maf_ci.workspace.repo import Repo

STARTER = "starter"
HOME = ".maf/goldens"
FILE_NAMES = ("corpus.json", "corpus.yaml")
MAX_JSON_BYTES = 100_000_000
_PLACES = (HOME, "tests/goldens")


@dataclass(frozen=True)
class Shard:
    """One of `count` parts of a corpus, numbered from 1."""

    index: int
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise ConfigError(f"{text!r} is not a shard.", "Write I/N, with I from 1 to N, as in 2/3.")
        return cls(int(found[1]), int(found[2]))


class _Named(Protocol):
    """Anything with an id."""

    @property
    def id(self) -> str: ...


_Case = TypeVar("_Case", bound=_Named)


@dataclass(frozen=True)
class CaseSet(ABC, Generic[_Case]):
    """Goldens that are run and compared together, however they are written."""

    folder: Path
    cases: tuple[_Case, ...]
    """In the order of their ids."""
    name: str
    """What `--corpus` takes to find it again."""

    @property
    @abstractmethod
    def shas(self) -> dict[str, str]:
        """The digest of each case, which changes when the case is edited."""

    @property
    @abstractmethod
    def judged(self) -> bool:
        """Whether any case asks a model to judge."""

    @property
    @abstractmethod
    def splits_file(self) -> Path: ...

    @property
    def sha(self) -> str:
        return digest(self.shas)

    def only(self, ids: Collection[str]) -> Self:
        known = [case.id for case in self.cases]
        unknown = sorted(set(ids) - set(known))
        if unknown:
            raise ConfigError(f"The corpus has no golden {unknown[0]!r}.", suggestion(unknown[0], known[:200]))
        wanted = set(ids)
        return replace(self, cases=tuple(case for case in self.cases if case.id in wanted))

    def cases_of(self, shard: Shard | None) -> tuple[_Case, ...]:
        return self.cases[shard.index - 1 :: shard.count] if shard else self.cases

    def splits(self) -> Splits | None:
        path = self.splits_file
        if not path.exists():
            return None
        splits = validate(Splits, parse_yaml(read_file(path), str(path)), str(path))
        self.only([*splits.train, *splits.held_out, *splits.pool])
        both = sorted(set(splits.train) & set(splits.held_out))
        if both:
            raise ConfigError(f"{path} lists {both[0]!r} under both train and heldOut.", "Keep it in one.")
        return splits


@dataclass(frozen=True)
class Corpus(CaseSet[Case]):
    """The cases of one folder, whose fixtures and rubrics lie beside them."""

    @cached_property
    def shas(self) -> dict[str, str]:
        """The digest of each case with its fixture and rubrics. Raises if one of those is missing."""
        return {case.id: self._sha(case) for case in self.cases}

    @property
    def judged(self) -> bool:
        return any(case.judges for case in self.cases)

    @property
    def splits_file(self) -> Path:
        return self.folder / "splits.json"

    def rubric(self, verifier: JudgeVerifier) -> str:
        return read_file(self.inside(verifier.rubric_file)).decode("utf-8-sig", errors="replace")

    def inside(self, relative: str) -> Path:
        path = (self.folder / relative).resolve()
        if not path.is_relative_to(self.folder):
            raise ConfigError(f"{self.folder / relative} leads out of the corpus.", "Put the files themselves there.")
        return path

    def _sha(self, case: Case) -> str:
        folder = self.inside(case.repo_fixture) if case.repo_fixture else None
        files = file_shas(folder) if folder else {}
        described = case.model_dump(mode="json", exclude={"provenance", "solution"}, exclude_defaults=True)
        return digest([described, files, [self.rubric(judge).split() for judge in case.judges]])


def corpus_file(folder: Path) -> Path | None:
    found = [folder / name for name in FILE_NAMES if (folder / name).is_file()]
    if len(found) > 1:
        raise ConfigError(f"{folder} holds both corpus.json and corpus.yaml.", "Keep one.")
    return found[0] if found else None


def default_folder(root: Path) -> Path:
    Checkout(Repo(root)).require_on_disk(HOME)
    return next((root / place for place in _PLACES if corpus_file(root / place)), root / HOME)


def load_corpus(root: Path, named: str | None = None) -> Corpus:
    """`named` is `starter`, or a folder or its corpus file, absolute or relative to `root`."""
    if named == STARTER:
        path = Path(__file__).with_name(STARTER)
    elif named:
        path = root / named
    else:
        path = default_folder(root)
    file = path if path.is_file() else corpus_file(path)
    if file is None:
        raise ConfigError(
            f"There is no corpus.json in {path}.",
            "Make one with `maf goldens mine`, write goldens as tests, or try `--corpus starter`.",
        )
    entries = _entries(file)
    if not isinstance(entries, list) or not entries:
        raise ConfigError(f"{file} holds no list of goldens.", "Add at least one.")
    cases = [validate(Case, entry, f"{file}, golden {number}") for number, entry in enumerate(entries, 1)]
    repeated = [id for id, count in Counter(case.id for case in cases).items() if count > 1]
    if repeated:
        raise ConfigError(f"{file} has two goldens with the id {repeated[0]!r}.", "Rename one.")
    name = STARTER if named == STARTER else str(file.relative_to(root) if file.is_relative_to(root) else file)
    return Corpus(file.parent.resolve(), tuple(sorted(cases, key=lambda case: case.id)), name)


def _entries(file: Path) -> object:
    """JSON is read directly, because a large corpus may exceed the limits of `parse_yaml`."""
    if file.suffix != ".json":
        return parse_yaml(read_file(file), str(file))
    if file.stat().st_size > MAX_JSON_BYTES:
        raise ConfigError(f"{file} is larger than {MAX_JSON_BYTES:,} bytes.", "Move its files into fixture folders.")
    try:
        return json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file} is not valid JSON: {error}.", "Correct it.") from error


def file_shas(folder: Path) -> dict[str, str]:
    return {path: _content_sha(folder / path) for path in files_in(folder)}


def _content_sha(path: Path) -> str:
    return os.readlink(path) if path.is_symlink() else sha256(path.read_bytes())
