"""Brings a stopped run back from its artifact: once, and only as it was signed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from maf_ci.attest.dsse import Unverified
from maf_ci.attest.evidence import Evidence
from maf_ci.attest.keys import Key, Signer, is_dev_secret
from maf_ci.attest.trust import keys_at
from maf_ci.attest.verify import verify_bundle
from maf_ci.core.errors import ConfigError, GitError
from maf_ci.core.events import RunStarted
from maf_ci.core.record import RunRecord
from maf_ci.core.store import Store, write_atomically
from maf_ci.github.client import artifacts
from maf_ci.github.client.api import Api
from maf_ci.github.client.remote import Remote
from maf_ci.github.event.access import Refusal
from maf_ci.github.event.pulls import Pull
from maf_ci.github.publish.records import CHECKPOINT_BUNDLE, LOG, approval_artifact_name
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import CHECKPOINTS

USED = "refs/maf/approvals"
_AGAIN = "Comment `/maf fix` to start a new run."


@dataclass(frozen=True)
class SignedRun:
    """A stopped run's artifact, whose attestation and log have been verified."""

    evidence: Evidence
    files: dict[str, bytes]


def trusted_keys(repo: Repo, trusted_ref: str, signer: Signer) -> list[Key]:
    """The default branch's keys, and the job's own if the workflow gave it one."""
    keys: list[Key] = list(keys_at(repo, trusted_ref))
    if signer.source == "configured":
        keys.append(signer.key)
    return [key for key in keys if not is_dev_secret(key)]


def find_signed_run(api: Api, wanted: str, keys: list[Key]) -> SignedRun:
    """The run that waits for this approval."""
    if not keys:
        raise Refusal(
            "An approval needs a run that a trusted key signed, and there is no such key.",
            "Run `maf keygen`, set the `signing-key` input, and ask for the fix again.",
        )
    refusal = Refusal(f"No stopped run waits for approval {wanted}.", f"Its artifact may have expired. {_AGAIN}")
    for files in artifacts.downloads(api, approval_artifact_name(wanted)):
        try:
            bundle = next((data for name, data in files.items() if name.endswith(".bundle.json")), b"")
            attestation = verify_bundle(bundle, keys)
            attestation.check_log(files.get(LOG, b""))
        except Unverified as error:
            refusal = Refusal(f"The stopped run's artifact cannot be trusted. {error.cause}", _AGAIN)
            continue
        evidence = attestation.evidence
        waits = any(asked.id == wanted and asked.approved is None for asked in evidence.approvals)
        if evidence.outcome in ("needs-approval", "not-proved") and waits:
            return SignedRun(evidence, files)
    raise refusal


def restore_log(signed: SignedRun, store: Store) -> RunRecord:
    write_atomically(store.events(signed.evidence.run_id), signed.files[LOG])
    return store.record(signed.evidence.run_id)


def check_place(started: RunStarted, wanted: str, repository: str, number: int | None) -> None:
    """The engine checks the rest: that the policy, the harness and the configuration are still the same."""
    there = started.origin
    if (there.repository.lower(), there.pull_request or there.issue) != (repository.lower(), number):
        raise Refusal(f"Approval {wanted} belongs to another pull request or repository.", "Give it there.")


def check_still_open(origin: Remote, signed: SignedRun, wanted: str, pull: Pull | None) -> None:
    """Refuses an approval that has been used, or whose branch has moved."""
    if origin.tips(f"{USED}/{wanted}"):
        raise _used(wanted)
    evidence = signed.evidence
    head = str(evidence.commit) if evidence.proof else evidence.parent
    if pull and pull.head != head:
        remedy = "Comment `/maf prove` to judge it as it is now." if evidence.proof else _AGAIN
        raise Refusal(f"Approval {wanted} is for commit {head[:12]}, and the branch has moved on.", remedy)


def restore_checkpoints(origin: Remote, signed: SignedRun, store: Store) -> None:
    """Puts the trees that the run needs into the checkout's repository."""
    evidence = signed.evidence
    origin.fetch(evidence.parent)
    if CHECKPOINT_BUNDLE in signed.files:
        # Git names objects by their content, so a bundle can only lack the signed trees, and never change them.
        file = store.root / CHECKPOINT_BUNDLE
        ref = f"{CHECKPOINTS}/{evidence.run_id}"
        write_atomically(file, signed.files[CHECKPOINT_BUNDLE])
        try:
            origin.repo.remotes.read_bundle(file, ref)
        except GitError as error:
            raise Refusal("The stopped run's checkpoint is damaged.", _AGAIN) from error
    if origin.repo.objects.missing([evidence.tree]):
        raise Refusal("The stopped run's artifact lacks the files that were signed.", _AGAIN)


@contextmanager
def using_up(origin: Remote, wanted: str, actor: str, head: str) -> Iterator[None]:
    """Marks the approval as used. Creating a ref is atomic, so of two jobs with one approval only one goes on."""
    ref = f"{USED}/{wanted}"
    mark = origin.claim([ref], head, f"Approval {wanted} was given by {actor}")
    if not mark:
        raise _used(wanted)
    try:
        yield
    except ConfigError:
        # The run did not start, so the approval can be given again.
        with suppress(GitError):
            origin.push({ref: ""}, {ref: mark})
        raise


def _used(wanted: str) -> Refusal:
    return Refusal(f"Approval {wanted} has been used.", _AGAIN)
