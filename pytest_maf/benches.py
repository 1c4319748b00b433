"""What a session's goldens are run against: what its options say, or what the maf that started it ordered."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from maf_ci.attest.keys import load_signer
from maf_ci.config.backends import BackendSettings
from maf_ci.config.harness import load
from maf_ci.config.project import load_project
from maf_ci.engine.interface.request import RunRequest
from maf_ci.goldens.bench import Bench, project_root
from maf_ci.goldens.recording import Recordings
from maf_ci.goldens.session_folder import API_KEY_VARIABLE, Order, SessionFolder
from maf_ci.goldens.spending import Spending
from maf_ci.workspace.repo import Repo


class Benches:
    """One bench for each project that has goldens in the session."""

    def __init__(self, config: pytest.Config, folder: SessionFolder) -> None:
        self._config, self._ledger, self._order = config, folder.ledger, folder.order
        self._api_key = os.environ.pop(API_KEY_VARIABLE, None)
        self._opened: dict[Path, Bench] = {}

    def root_of(self, item: pytest.Item) -> Path:
        # Not pytest's rootdir, which moves when an option's value happens to be a path that exists.
        return self._order.root if self._order else project_root(item.path.parent)

    def id_of(self, item: pytest.Item) -> str:
        """A corpus's case goes by its id, so that `maf goldens run` shares its recording and its results."""
        if not isinstance(item, pytest.Function):
            return item.name
        classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
        return "::".join([item.path.relative_to(self.root_of(item)).as_posix(), *classes, item.name])

    def at(self, root: Path) -> Bench:
        if root not in self._opened:
            self._opened[root] = self._as_ordered(self._order) if self._order else self._from_options(root)
        return self._opened[root]

    def _from_options(self, root: Path) -> Bench:
        option, here = self._config.option, self._config.invocation_params.dir
        request = RunRequest(
            directory=root,
            adapter=option.maf_adapter,
            model=option.maf_model,
            base_url=option.maf_base_url,
            script=here / option.maf_script if option.maf_script else None,
            harness=option.maf_harness,
        )
        folder = option.maf_replay or option.maf_record
        return replace(
            Bench.open(request),
            spending=Spending(option.maf_max_cost, ledger=self._ledger),
            recordings=Recordings(here / folder, bool(option.maf_replay)) if folder else None,
            judge=BackendSettings(adapter=option.maf_judge_adapter, model=option.maf_judge_model),
        )

    def _as_ordered(self, order: Order) -> Bench:
        project = replace(load_project(Repo(order.root), policy=order.policy), root=order.checkout or order.root)
        request = RunRequest(
            directory=project.root,
            adapter=order.backend.adapter,
            model=order.backend.model,
            base_url=order.backend.base_url,
            script=Path(order.backend.script) if order.backend.script else None,
            api_key=self._api_key,
            policy=order.policy,
            require_sandbox=order.require_sandbox,
            hidden_paths=order.hidden_paths,
            signer=load_signer(throwaway=True),
        )
        spending = Spending(order.max_cost, strict=order.strict_cap, ledger=self._ledger)
        recordings = Recordings(order.recordings, order.replaying) if order.recordings else None
        bench = Bench(project, request, spending, recordings, order.judge)
        return bench.under(load(order.harness, "The harness", project.read))
