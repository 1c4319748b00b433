import json
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization as form
from cryptography.hazmat.primitives.asymmetric import ec

from maf_ci.attest import dsse
from maf_ci.attest.keys import PublicKey, create_key_pair, load_signer, user_key_dir
from maf_ci.attest.trust import local_keys
from maf_ci.core.errors import ConfigError


@pytest.mark.parametrize("algorithm", ["ed25519", "p256"])
def test_keygen_keeps_the_private_half_private(root, maf, algorithm):
    status, output = maf("keygen", "-d", root, "--algorithm", algorithm, "--json")
    made = json.loads(output)
    private = Path(made["privateKey"])
    assert status == 0
    assert not private.is_relative_to(root)
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    envelope = dsse.sign(b"results", "text/plain", load_signer(private.read_text()))
    payload, key = dsse.verify(envelope, "text/plain", local_keys(root))
    assert (payload, key.keyid) == (b"results", made["keyid"])


def test_keygen_overwrites_nothing_and_writes_no_private_key_in_the_repository(root, tmp_path):
    taken = tmp_path / "key.pem"
    taken.write_text("mine")
    with pytest.raises(ConfigError, match="exists"):
        create_key_pair(root, private_path=taken)
    with pytest.raises(ConfigError, match="inside the repository"):
        create_key_pair(root, private_path=root / "key.pem")
    assert taken.read_text() == "mine"
    assert not (root / ".maf").exists()


def test_runs_at_once_agree_on_the_user_s_key():
    with ThreadPoolExecutor(8) as pool:
        assert len({signer.key.keyid for signer in pool.map(lambda _: load_signer(), range(8))}) == 1
    assert sorted(path.name for path in user_key_dir().iterdir()) == ["default.pem", "default.pub"]


def test_a_local_run_prefers_a_key_that_the_repository_trusts(root):
    default, pair = load_signer(root=root), create_key_pair(root)
    assert load_signer(root=root).key.keyid == pair.keyid != default.key.keyid


def test_a_throwaway_key_is_never_stored_and_yields_to_a_configured_one():
    assert load_signer(" \n", throwaway=True).source == "throwaway"
    assert load_signer("shared", throwaway=True).source == "configured"
    assert not user_key_dir().exists()


@pytest.mark.parametrize(
    "paste", [lambda pem: pem.replace("\n", "\r\n"), lambda pem: f"\ufeff{pem}", lambda pem: pem.replace("\n", "\\n")]
)
def test_keys_load_as_people_paste_them(root, paste):
    pair = create_key_pair(root)
    assert load_signer(paste(pair.private_path.read_text())).key.keyid == pair.keyid
    saved = "\ufeff" + pair.public_path.read_text().replace("\n", "\r\n")
    assert PublicKey.parse(saved.encode(), "saved").keyid == pair.keyid


def test_a_wrong_pem_never_becomes_an_hmac_secret(root):
    pair = create_key_pair(root)
    p384 = ec.generate_private_key(ec.SECP384R1())
    for pem in (
        pair.public_path.read_text(),
        pair.private_path.read_text()[:60],
        p384.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption()).decode(),
        p384.private_bytes(form.Encoding.PEM, form.PrivateFormat.PKCS8, form.BestAvailableEncryption(b"x")).decode(),
    ):
        with pytest.raises(ConfigError, match="MAF_SIGNING_KEY"):
            load_signer(pem)


def test_a_signature_holds_for_one_payload_type():
    signer = load_signer("shared")
    relabelled = dsse.sign(b"{}", "a/goldens", signer).replace(b"a/goldens", b"a/memory")
    with pytest.raises(dsse.Unverified, match="does not match"):
        dsse.verify(relabelled, "a/memory", [signer.key])
    assert "shared" not in repr(signer)
