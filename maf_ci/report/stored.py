"""The page for a run on disk, with its signature checked against the very files that the page shows."""

from collections.abc import Sequence

from maf_ci.attest.dsse import Unverified
from maf_ci.attest.keys import Key, is_dev_secret
from maf_ci.attest.verify import read_bundle, verify_bundle
from maf_ci.core.errors import GitError
from maf_ci.core.record import RunRecord
from maf_ci.core.store import Store
from maf_ci.report.html import Signature, render
from maf_ci.security.redaction import Redactor
from maf_ci.workspace.repo import Repo


def render_stored(store: Store, run_id: str, keys: Sequence[Key], repo: Repo | None = None) -> str:
    """With `repo`, a review shows the change that it reviewed."""
    record = store.record(run_id)
    diff = Redactor.for_environment().text(_diff(store, record, repo))
    return render(record, diff, _signature(store, record, keys))


def _diff(store: Store, record: RunRecord, repo: Repo | None) -> str:
    started, patch = record.started, store.patch(record.run_id)
    if not record.finished or record.finished.patch_withheld:
        return ""
    if started.command == "review" and repo:
        try:
            return repo.diff(started.base, started.parent)
        except GitError:
            return ""
    return patch.read_bytes().decode(errors="replace") if patch.is_file() else ""


def _signature(store: Store, record: RunRecord, keys: Sequence[Key]) -> Signature | None:
    bundle = store.bundle(record.run_id)
    if not record.finished or not bundle.is_file():
        return None
    try:
        attestation = verify_bundle(read_bundle(bundle), keys)
        attestation.check_log(store.events(record.run_id).read_bytes())
        attestation.patch_beside(bundle)
    except Unverified as error:
        return Signature(False, str(error))
    if attestation.evidence.key_source == "throwaway" or is_dev_secret(attestation.key):
        return Signature(False, "A throwaway or public key signed it, so no gate can trust it.", attestation.key.keyid)
    return Signature(True, "The signed bundle matches this run's log.", attestation.key.keyid)
