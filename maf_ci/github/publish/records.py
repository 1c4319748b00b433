"""Keeps a run's record: as an artifact, and in the workspace for later steps."""

import json

from maf_ci.attest.keys import Signer
from maf_ci.attest.verify import unverified_statement
from maf_ci.core.errors import MafError
from maf_ci.core.record import RunRecord
from maf_ci.core.store import Store
from maf_ci.github.client import artifacts
from maf_ci.github.client.runner import Runner
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import CHECKPOINTS

LOG = "events.jsonl"
CHECKPOINT_BUNDLE = "checkpoints.gitbundle"

_PREDICATE_OUTPUT_CHARS = 200_000
_THROWAWAY = "A throwaway key signed this run, so no gate can trust it. Run `maf keygen`, and set `signing-key`."


def artifact_name(run_id: str) -> str:
    return f"maf-{run_id}"


def approval_artifact_name(request_id: str) -> str:
    return f"maf-approval-{request_id}"


class RecordKeeper:
    """Publishes whatever a run got as far as writing to the job's store."""

    def __init__(self, runner: Runner, repo: Repo, store: Store, signer: Signer) -> None:
        self._runner = runner
        self._repo = repo
        self._store = store
        self._signer = signer
        self._kept: set[str] = set()

    def keep_all(self) -> str:
        """Returns the artifact's address, or "" if there is none."""
        url = ""
        for run_id in sorted(set(self._store.run_ids()) - self._kept):
            self._kept.add(run_id)
            url = self._keep(self._store.record(run_id), run_id) or url
        return url

    def _keep(self, record: RunRecord, run_id: str) -> str:
        runner, store = self._runner, self._store
        paths = (store.bundle(run_id), store.patch(run_id), store.events(run_id), store.audit_trail(run_id))
        files = {path.name: path.read_bytes() for path in paths if path.is_file()}
        name = artifact_name(run_id)
        if_lost = "The run's record was not uploaded"
        runner.output("run-id", run_id)
        if record.finished and store.bundle(run_id).name in files:
            if self._signer.source == "throwaway" and record.started.command not in ("review", "ask"):
                runner.warn(_THROWAWAY)
            with runner.warn_on_failure("maf could not write the report"):
                files["report.html"] = self._report(run_id)
            _leave_in_workspace(runner, run_id, files)
            if record.awaits_approval and record.pending_approval:
                with runner.warn_on_failure("This run cannot be approved"):
                    files |= self._checkpoints(record)
                    name = approval_artifact_name(record.pending_approval.id)
                    if_lost += ", so the run cannot be approved"
        with runner.warn_on_failure(if_lost):
            return artifacts.publish(runner, name, files)
        return ""

    def _report(self, run_id: str) -> bytes:
        # The merge gate imports this module for its names, and should not wait for the report's libraries.
        from maf_ci.report.stored import render_stored

        return render_stored(self._store, run_id, [self._signer.key], self._repo).encode()

    def _checkpoints(self, record: RunRecord) -> dict[str, bytes]:
        """The trees that a later job needs to resume the run."""
        repo, parent = self._repo, record.started.parent
        ref = f"{CHECKPOINTS}/{record.run_id}"
        kept = repo.refs.tip(ref)
        trees = {commit.tree for commit in repo.history.between(parent, ref)} if kept else set()
        diffs = (repo.diff(record.start, tree, context=0).encode() for tree in trees)
        withheld = record.finished and record.finished.patch_withheld
        if withheld or any(self._runner.redactor.holds_secret(diff) for diff in diffs):
            raise MafError("Its files hold a secret, which maf never publishes.", "Remove the secret, and ask again.")
        return {CHECKPOINT_BUNDLE: repo.remotes.write_bundle(ref, since=parent)} if kept else {}


def _leave_in_workspace(runner: Runner, run_id: str, files: dict[str, bytes]) -> None:
    kept = Store(runner.workspace / ".maf")
    bundle = kept.bundle(run_id)
    predicate = json.dumps(unverified_statement(files[bundle.name])["predicate"], separators=(",", ":"))
    runner.output("predicate", predicate if len(predicate) <= _PREDICATE_OUTPUT_CHARS else "")
    copies = (
        ("attestation", bundle, files[bundle.name]),
        ("patch", kept.patch(run_id), files.get(kept.patch(run_id).name)),
        ("predicate-path", bundle.with_name(f"{run_id}.predicate.json"), predicate.encode()),
    )
    for output, path, data in copies:
        if data is not None and artifacts.leave_file(runner, path, data):
            runner.output(output, runner.for_later_steps(path))
    artifacts.leave_file(runner, kept.events(run_id), files[LOG])
