"""Writes a run's signed bundle, and the patch beside it."""

import json
from pathlib import Path

from maf_ci.attest import dsse
from maf_ci.attest.evidence import PAYLOAD_TYPE
from maf_ci.attest.keys import Signer
from maf_ci.attest.statement import build_statement
from maf_ci.core.record import RunRecord
from maf_ci.core.store import Store, write_atomically


def write_bundle(store: Store, record: RunRecord, patch: bytes, signer: Signer) -> Path:
    """The log must be complete on disk, since the bundle holds its digest."""
    run_id = record.run_id
    statement = build_statement(record, patch, store.events(run_id).read_bytes(), signer.source)
    if record.finished and record.finished.patch_withheld:
        store.patch(run_id).unlink(missing_ok=True)
    else:
        write_atomically(store.patch(run_id), patch)
    payload = json.dumps(statement, separators=(",", ":")).encode()
    write_atomically(store.bundle(run_id), dsse.sign(payload, PAYLOAD_TYPE, signer))
    return store.bundle(run_id)
