"""What every pytest run loads. It imports nothing of maf until there is a golden to run."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pytest

from pytest_maf.marker import CORPUS_FILES, MARKER, SKIP, marker_fault

if TYPE_CHECKING:
    from pytest_maf.fixture import Maf

_OPTIONS = (
    ("adapter", "NAME", str, "the model's backend"),
    ("model", "NAME", str, "the model's name"),
    ("base-url", "URL", str, "the address of the backend's API"),
    ("script", "FILE", str, "the replies for the scripted adapter"),
    ("harness", "REF", str, "a harness's id, sha or file"),
    ("judge-adapter", "NAME", str, "the backend of llm_judge"),
    ("judge-model", "NAME", str, "the model of llm_judge"),
    ("attempts", "N", int, "give each golden up to N attempts (1)"),
    ("passes", "K", int, "a golden passes when K attempts do (1)"),
    ("min-pass-rate", "SHARE", float, "succeed if this share of the goldens pass, from 0 to 1"),
    ("max-cost", "USD", float, "spend no more on all goldens together"),
    ("out", "FILE", str, "run the goldens, and write a signed result for `maf goldens compare`"),
    ("record", "DIR", str, "store the model's redacted turns"),
    ("replay", "DIR", str, "run with stored turns, and no model"),
)
_loaded: dict[str, ModuleType] = {}
"""pytester unloads what a session imported, and maf's native libraries cannot load twice in one process."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("maf", "maf goldens")
    group.addoption("--maf-goldens", action="store_true", help="run the goldens, which are otherwise skipped")
    for name, metavar, kind, text in _OPTIONS:
        group.addoption(f"--maf-{name}", metavar=metavar, type=kind, help=text)
    # The folder with the order of a maf that starts pytest itself.
    group.addoption("--maf-session", help=argparse.SUPPRESS)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARKER}(source, ref, attempts, passes): a test that runs maf with a model")
    sys.modules.update({name: module for name, module in _loaded.items() if name not in sys.modules})
    if config.option.maf_out or config.option.maf_session:
        config.option.maf_goldens = True
    if config.option.maf_goldens:
        from pytest_maf.session import start

        start(config)


def pytest_unconfigure() -> None:
    if "pytest_maf.attempts" not in sys.modules:
        return
    installed = (sys.prefix, sys.base_prefix)
    for name, module in list(sys.modules.items()):
        file = getattr(getattr(module, "__spec__", None), "origin", None) or ""
        if name.startswith(("maf_ci", "pytest_maf")) or file.startswith(installed) or "site-packages" in file:
            _loaded[name] = module


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    marker = item.get_closest_marker(MARKER)
    if not marker:
        return
    fault = marker_fault(marker)
    if fault:
        pytest.fail(fault, pytrace=False)
    if not item.config.option.maf_goldens:
        item.add_marker(pytest.mark.skip(reason=SKIP))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name not in CORPUS_FILES or not _is_corpus(file_path):
        return None
    if not parent.config.option.maf_goldens:
        from pytest_maf.idle import IdleCorpus

        return IdleCorpus.from_parent(parent, path=file_path)
    from pytest_maf.corpus import CorpusFile

    return CorpusFile.from_parent(parent, path=file_path)


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    name = collection_path.name
    # The tests in a corpus's fixtures are meant to fail.
    if name == "fixtures" and _has_corpus(collection_path.parent):
        return True
    # pytest enters no folder whose name begins with a dot.
    if name == ".maf" and _has_corpus(collection_path / "goldens"):
        return False
    if name != "goldens" and collection_path.parts[-2:-1] == (".maf",):
        return True
    return None


@pytest.fixture
def maf(request: pytest.FixtureRequest) -> Maf:
    """Builds repositories and runs maf in them: `maf.repo`, `maf.fix` and `maf.run`."""
    if not request.node.get_closest_marker(MARKER):
        pytest.fail(f"A test that uses `maf` needs @pytest.mark.{MARKER}(source=..., ref=...).", pytrace=False)
    from pytest_maf.fixture import Maf

    return Maf(request.node)


def _has_corpus(folder: Path) -> bool:
    return any(_is_corpus(folder / name) for name in CORPUS_FILES)


def _is_corpus(path: Path) -> bool:
    """Other projects have files of this name too."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1 << 20)
    return b"verifiers" in start and (b"repoFixture" in start or b"provenance" in start)
