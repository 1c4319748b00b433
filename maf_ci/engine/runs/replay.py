"""Checks an attestation's claims again, with no model: the same tree, and the same results on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from maf_ci.attest.dsse import Unverified
from maf_ci.attest.evidence import AttestedCheck, Evidence
from maf_ci.attest.keys import Key
from maf_ci.attest.verify import read_bundle, verify_bundle
from maf_ci.checks.suite import SETUP
from maf_ci.config.checks import CheckSpec
from maf_ci.config.project import load_project
from maf_ci.core.errors import ConfigError, GitError
from maf_ci.core.events import Isolation
from maf_ci.core.ids import new_run_id
from maf_ci.core.signals import CheckResult
from maf_ci.core.verdicts import SUCCESSFUL
from maf_ci.engine.runtime.workspace import workspace_around
from maf_ci.security.redaction import Redactor
from maf_ci.workspace.git.merges import merge_commits
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import Worktree


@dataclass(frozen=True)
class Replay:
    """What the attested checks give when they are run again."""

    evidence: Evidence
    results: tuple[CheckResult, ...]
    differences: tuple[str, ...]
    """Where the checks now disagree with the attestation."""
    isolation: Isolation

    @property
    def passed(self) -> bool:
        """Reproducing a failed run is no pass."""
        return not self.differences and self.evidence.outcome in SUCCESSFUL


def replay(repo: Repo, bundle: Path, keys: Sequence[Key]) -> Replay:
    """Raises Unverified, having run nothing, unless the signature, the patch and the tree all hold."""
    attestation = verify_bundle(read_bundle(bundle), keys)
    evidence = attestation.evidence
    if evidence.patch_withheld:
        raise ConfigError("The run's patch held a secret and was withheld.", "Such a run cannot be replayed.")
    patch = attestation.patch_beside(bundle)
    if patch is None:
        raise ConfigError(f"{evidence.patch_name} is not beside the bundle.", "Get both from the run's artifact.")
    if (tree := _rebuild(repo, _start(repo, evidence), patch)) != evidence.tree:
        raise Unverified(f"The patch gives tree {tree}, but {evidence.tree} was attested.", "Do not trust the run.")
    results, isolation = _run_checks(repo, evidence)
    return Replay(evidence, results, _differences(evidence.checks_after, results), isolation)


def _start(repo: Repo, evidence: Evidence) -> str:
    """What the patch applies to: the parent or, for a merge, what git makes of both parents."""
    parent = repo.resolve(evidence.parent)
    if evidence.merge is None:
        return parent
    tree = merge_commits(repo.git, repo.paths(), parent, repo.resolve(evidence.merge.commit)).tree
    if tree != evidence.merge.tree:
        raise Unverified(
            f"Git's merge gives tree {tree}, but {evidence.merge.tree} was attested.", "Do not trust the run."
        )
    return tree


def _rebuild(repo: Repo, start: str, patch: bytes) -> str:
    with repo.index.temporary(start) as index:
        try:
            if patch:
                index.apply(patch)
        except GitError as error:
            raise Unverified(f"The patch does not fit its parent: {error}", "Do not trust the run.") from error
        return index.write_tree()


def _run_checks(repo: Repo, evidence: Evidence) -> tuple[tuple[CheckResult, ...], Isolation]:
    # The sandbox and the environment follow the user's config, never that of the tree under test.
    # A replay is a second opinion, so it installs afresh.
    settings = load_project(repo).settings.model_copy(update={"setup_cache_mb": 0})
    commit = evidence.parent
    if evidence.merge:
        # The base may have moved a submodule.
        commit = repo.commit(evidence.tree, evidence.parent, "The merge to replay\n", evidence.merge.commit)
    elif evidence.proof:
        # A proof's head had its own submodules and its own setup.
        commit = repo.commit(evidence.tree, evidence.parent, "The change to replay\n")
    with Worktree.create(repo, commit, new_run_id()) as worktree:
        workspace = workspace_around(worktree, settings)
        sandbox, suite = workspace.sandbox, workspace.suite
        if not evidence.checks_after:
            return (), sandbox.isolation
        workspace.files.reset(evidence.tree)
        with workspace.files.installing():
            install = suite.setup()
        results = [install] if install else []
        if not install or install.passed:
            results += suite.run([_spec(check, suite.specs) for check in evidence.checks_after if check.name != SETUP])
        redactor = Redactor.for_environment(suite.secrets)
        redacted = tuple(CheckResult.model_validate(redactor.value(result.as_json())) for result in results)
        return redacted, sandbox.isolation


def _spec(check: AttestedCheck, configured: Sequence[CheckSpec]) -> CheckSpec:
    """The attested command, with the folder and time limit that the check has here."""
    known = next((spec for spec in configured if spec.name == check.name), None)
    return known.model_copy(update={"run": check.command}) if known else CheckSpec(name=check.name, run=check.command)


def _differences(attested: Sequence[AttestedCheck], results: Sequence[CheckResult]) -> tuple[str, ...]:
    now = {result.name: result for result in results}
    found = []
    for check in attested:
        result = now.get(check.name)
        if result is None:
            if check.name != SETUP:
                found.append(f"{check.name} did not run")
        elif result.status != check.status:
            found.append(f"{check.name} {result.status}, but was attested as {check.status}")
        elif {failure.key for failure in result.failures} != set(check.failures):
            found.append(f"{check.name} has other failures than the attested ones")
        elif (passed := len(result.passed_tests or ())) < (check.passed_tests or 0):
            found.append(f"{check.name} passed {passed} tests, but {check.passed_tests} were attested")
    return tuple(found)
