"""Bundles stored as git notes, where they travel with their commits."""

from pathlib import Path

from maf_ci.attest.objects import list_blobs
from maf_ci.workspace.repo import Repo

NOTES_REF = "refs/notes/maf"
FETCH_NOTES = f"git fetch origin {NOTES_REF}:{NOTES_REF}"


def attach_note(repo: Repo, commit: str, bundle: Path) -> None:
    from filelock import FileLock

    blob = repo.text("hash-object", "-w", "--stdin", stdin=bundle.read_bytes())
    # `git notes` reads the ref and writes it back, so two runs at once would lose a note.
    with FileLock(repo.root / repo.text("rev-parse", "--git-common-dir") / "maf-notes.lock"):
        repo.git("notes", f"--ref={NOTES_REF}", "add", "-f", "-C", blob, commit)


def list_notes(repo: Repo) -> dict[str, str]:
    """Each noted commit, with its note's blob. The commit itself need not be here."""
    if not repo.text("for-each-ref", NOTES_REF):
        return {}
    return {path.replace("/", ""): blob for path, blob in list_blobs(repo, NOTES_REF).items()}
