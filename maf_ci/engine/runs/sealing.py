"""What is written once a run's log has ended: the transcript, the attestation, the branch, and the user's files."""

from dataclasses import replace

from maf_ci.attest.bundle import write_bundle
from maf_ci.attest.keys import Signer
from maf_ci.attest.notes import attach_note
from maf_ci.core.errors import MafError
from maf_ci.core.record import RunRecord
from maf_ci.core.store import Store, write_atomically
from maf_ci.engine.interface.request import RunResult
from maf_ci.engine.runs.transcript_file import transcript_of
from maf_ci.security.redaction import Redactor
from maf_ci.workspace.apply import apply_to_checkout
from maf_ci.workspace.repo import Repo

_EXIT_STATUS = {"fixed": 0, "done": 0, "no-change": 0, "proved": 0, "error": 3}


def seal(repo: Repo, store: Store, record: RunRecord, signer: Signer, redactor: Redactor) -> RunResult:
    """The branch comes last, so that it is never there unattested."""
    finished, start = record.finished, record.start
    assert finished is not None
    write_atomically(store.transcript(record.run_id), transcript_of(record))
    bundle = write_bundle(store, record, repo.patch(start, finished.tree), signer)
    if finished.commit:
        attach_note(repo, finished.commit, bundle)
    if finished.commit and finished.branch:
        repo.refs.update(f"refs/heads/{finished.branch}", finished.commit)
    diff = redactor.text(repo.diff(start, finished.tree)) if finished.changed_files else ""
    return RunResult(record, finished, bundle, diff, _EXIT_STATUS.get(finished.outcome, 1))


def apply_change(repo: Repo, result: RunResult) -> RunResult:
    """Writes a proved change into the user's files, wholly or not at all."""
    if not result.deliverable:
        return result
    if result.record.merge:
        # Committed with one parent, the base's changes would count as the branch's, and conflict again.
        why = (
            "Nothing was applied to your files, since the change is a merge, and files alone cannot record that. "
            f"Take it with `git merge --ff-only {result.finished.branch}`, once any uncommitted work is stashed."
        )
        return replace(result, not_applied=why, exit_status=3)
    try:
        apply_to_checkout(repo, result.record.started.parent, result.finished.tree)
    except (MafError, OSError) as error:
        cause = str(error).rstrip(".")
        why = f"Nothing was applied to your files. {cause}. The change is on the branch {result.finished.branch}."
        return replace(result, not_applied=why, exit_status=3)
    return replace(result, applied=True)
