"""A session with `--maf-goldens`: its options, and the plugins that it needs."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from maf_ci.goldens.bench import project_root
from maf_ci.goldens.corpus import HOME
from maf_ci.goldens.session_folder import SessionFolder
from pytest_maf.attempts import Attempts
from pytest_maf.benches import Benches
from pytest_maf.marker import ATTEMPTS_PLUGIN, CORPUS_FILES
from pytest_maf.planning import Planner
from pytest_maf.summary import Summary


def start(config: pytest.Config) -> None:
    _check_options(config)
    worker = getattr(config, "workerinput", None)
    given = worker["maf_session"] if worker else config.option.maf_session
    shared = SessionFolder(Path(given or tempfile.mkdtemp(prefix="maf-session-")))
    if not given:
        shared.ledger.touch()
        config.add_cleanup(lambda: shutil.rmtree(shared.path))
    benches = Benches(config, shared)
    if not worker:
        config.pluginmanager.register(Summary(config, shared, benches))
    config.pluginmanager.register(Planner(config, shared, benches))
    config.pluginmanager.register(Attempts(config, shared, benches), ATTEMPTS_PLUGIN)
    if config.args_source == config.ArgsSource.TESTPATHS:
        folder = project_root(config.invocation_params.dir) / HOME
        config.args += [str(folder / name) for name in CORPUS_FILES if (folder / name).is_file()]


def _check_options(config: pytest.Config) -> None:
    option = config.option
    if option.maf_record and option.maf_replay:
        raise pytest.UsageError("--maf-record and --maf-replay exclude each other. Pass one of them.")
    for name in ("attempts", "passes", "max_cost"):
        value = getattr(option, f"maf_{name}")
        if value is not None and not value > 0:
            raise pytest.UsageError(f"--maf-{name.replace('_', '-')} must be above 0.")
    if (option.maf_passes or 1) > (option.maf_attempts or 1):
        raise pytest.UsageError("--maf-passes cannot be more than --maf-attempts.")
    if option.maf_min_pass_rate is not None and not 0 <= option.maf_min_pass_rate <= 1:
        raise pytest.UsageError("--maf-min-pass-rate is a share, from 0 to 1.")
    if option.maf_record and os.path.isfile(config.invocation_params.dir / option.maf_record):
        raise pytest.UsageError("--maf-record takes a folder, and that is a file.")
    if option.maf_out:
        _check_writable(config.invocation_params.dir / option.maf_out)


def _check_writable(path: Path) -> None:
    """A bad path must fail before any model is paid for."""
    if path.is_dir():
        raise pytest.UsageError("--maf-out takes a file, and that is a folder.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise pytest.UsageError(f"--maf-out cannot write in {path.parent}: {error.strerror}.") from error
