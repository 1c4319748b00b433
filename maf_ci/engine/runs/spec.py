"""Everything that is settled before a run begins."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from maf_ci.attest.keys import Signer, load_signer
from maf_ci.config.project import Project, load_project
from maf_ci.config.settings import Settings
from maf_ci.core.store import Store
from maf_ci.engine.interface.plugins import with_plugins
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.stations.validation import check_stations
from maf_ci.security.redaction import Redactor
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.start import Start


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """The task, the rules, the starting commit and the signer. Nothing in it changes during a run."""

    request: RunRequest
    """Its extensions include the installed plug-ins."""
    repo: Repo
    project: Project
    run_id: str
    start: Start
    base: str
    """The merge base's commit, when the run was given a base."""
    base_tip: str
    """The base's own commit, when a fix may have to merge it."""
    store: Store
    signer: Signer

    @property
    def settings(self) -> Settings:
        return self.project.settings

    @property
    def head(self) -> str:
        """For a proof, the commit that is judged. `start` is then the merge base."""
        is_proof = self.request.command == "prove"
        return self.request.start if is_proof and self.request.start else ""


def make_spec(
    request: RunRequest, repo: Repo, project: Project, run_id: str, start: Start, base: str, base_tip: str = ""
) -> RunSpec:
    signer = signer_for(request, repo)
    request = replace(request, extensions=with_plugins(request.extensions))
    check_stations(project, request.extensions.aggregators)
    store = store_for(request, repo)
    return RunSpec(
        request=request,
        repo=repo,
        project=project,
        run_id=run_id,
        start=start,
        base=base,
        base_tip=base_tip,
        store=store,
        signer=signer,
    )


def project_for(request: RunRequest, repo: Repo) -> Project:
    return request.project or load_project(
        repo, trusted_ref=request.trusted_ref, harness=request.harness, policy=request.policy, roles=request.roles
    )


def store_for(request: RunRequest, repo: Repo) -> Store:
    return Store(request.state_dir or repo.root / ".maf")


def signer_for(request: RunRequest, repo: Repo) -> Signer:
    return request.signer or load_signer(os.environ.get("MAF_SIGNING_KEY"), root=repo.root)


def redactor_for(request: RunRequest, more_secrets: Sequence[str] = ()) -> Redactor:
    return Redactor.for_environment([*request.secrets, *filter(None, [request.api_key]), *more_secrets])
