import secrets
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.e2e.runner import IMAGE, TOOLS, Runner


@pytest.fixture(scope="session")
def engine():
    """The socket of a podman service, which act takes for Docker's."""
    if not IMAGE:
        pytest.fail("Run these tests with `make e2e`.")
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "podman.sock")
        with subprocess.Popen(["podman", "system", "service", "--time=0", f"unix://{socket}"], env=TOOLS) as service:
            while not socket.exists():
                assert service.poll() is None
                time.sleep(0.05)
            yield socket
            service.terminate()


@pytest.fixture(scope="session")
def key():
    return Ed25519PrivateKey.generate()


@pytest.fixture
def public_key(key):
    return key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


@pytest.fixture
def runner(engine, key, tmp_path):
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Runner(engine, tmp_path / "runner", {"MAF_SIGNING_KEY": pem.decode(), "MAF_API_KEY": secrets.token_hex(20)})
