"""Bundles stored as git notes, where they travel with their commits."""

from pathlib import Path

from maf_ci.attest.dsse import Unverified
from maf_ci.attest.verify import unverified_statement
from maf_ci.workspace.repo import Repo

NOTES_REF = "refs/notes/maf"
# Merged, since git refuses to fetch over the notes that local runs have written.
FETCH_NOTES = f"git fetch origin {NOTES_REF} && git notes --ref=maf merge FETCH_HEAD"


def attach_note(repo: Repo, commit: str, bundle: Path) -> None:
    """A proof takes the place of a fix's bundle, which then becomes a note on itself and is found by its run's id."""
    from filelock import FileLock

    blob = repo.objects.write_blob(bundle.read_bytes())
    # `git notes` reads the ref and writes it back, so two runs at once would lose a note.
    with FileLock(repo.paths().common / "maf-notes.lock"):
        displaced = repo.refs.note(NOTES_REF, commit)
        if displaced and displaced != blob and not _is_proof(repo.objects.read(displaced)):
            repo.refs.set_note(NOTES_REF, displaced, displaced)
        repo.refs.set_note(NOTES_REF, commit, blob)


def _is_proof(bundle: bytes) -> bool:
    try:
        command = unverified_statement(bundle)["predicate"]["buildDefinition"]["externalParameters"]["command"]
    except (Unverified, KeyError, TypeError):
        return False
    return bool(command == "prove")


def list_notes(repo: Repo) -> dict[str, str]:
    """Each noted commit, with its note's blob. The commit itself need not be here."""
    if not repo.refs.tip(NOTES_REF):
        return {}
    return {path.replace("/", ""): blob for path, blob in repo.objects.blobs(NOTES_REF).items()}
