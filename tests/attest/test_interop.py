"""Other people's verifiers accept maf's bundles, and refuse altered ones."""

import json
import subprocess

import pytest

from maf_ci.attest.keys import create_key_pair, load_signer
from maf_ci.attest.verify import unverified_statement
from tests.attest.runs import attested_commit


@pytest.fixture(params=["ed25519", "p256"])
def signed(request, root):
    pair = create_key_pair(root, algorithm=request.param)
    signer = load_signer(pair.private_path.read_text())
    return attested_commit(root, signer), signer.key, pair.public_path


@pytest.mark.stacks
def test_cosign(signed, tmp_path):
    run, _, public = signed
    patch = run.bundle.with_name(f"{run.run_id}.patch")

    def cosign(key):
        options = ["--key", key, "--type", "slsaprovenance1", "--insecure-ignore-tlog", "--signature", run.bundle]
        return subprocess.run(["cosign", "verify-blob-attestation", *options, patch], capture_output=True, check=False)

    accepted = cosign(public)
    assert accepted.returncode == 0, accepted.stderr
    assert cosign(create_key_pair(tmp_path / "other").public_path).returncode == 1
    patch.write_text("another change")
    assert cosign(public).returncode == 1


def test_securesystemslib(signed):
    from securesystemslib.dsse import Envelope
    from securesystemslib.exceptions import VerificationError
    from securesystemslib.signer import SSlibKey

    run, key, _ = signed
    envelope = Envelope.from_dict(json.loads(run.bundle.read_bytes()))
    keys = [SSlibKey.from_crypto(key.key, keyid=key.keyid)]
    assert list(envelope.verify(keys, 1)) == [key.keyid]
    envelope.payload += b" "
    with pytest.raises(VerificationError):
        envelope.verify(keys, 1)


def test_in_toto_attestation(signed):
    from google.protobuf.json_format import ParseDict
    from in_toto_attestation.predicates.provenance.v1.provenance_pb2 import Provenance
    from in_toto_attestation.v1 import statement_pb2
    from in_toto_attestation.v1.statement import Statement

    run = signed[0]
    statement = unverified_statement(run.bundle.read_bytes())
    Statement.copy_from_pb(ParseDict(statement, statement_pb2.Statement())).validate()
    assert ParseDict(statement["predicate"], Provenance()).run_details.metadata.invocation_id == run.run_id
