import os
import sys
from pathlib import Path

import pytest

_KEPT = ("LANG", "LC_", "TMPDIR", "PYTEST_", "PIP_", "UV_", "SSL_CERT", "NODE_EXTRA", "NPM_CONFIG", "npm_config")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys, logins or git settings."""
    search = [str(Path(sys.executable).parent), *os.environ["PATH"].split(os.pathsep)]
    for name in list(os.environ):
        if not name.startswith(_KEPT):
            monkeypatch.delenv(name)
    without_agents = [d for d in search if not any(Path(d, cli).exists() for cli in ("claude", "codex", "gemini"))]
    monkeypatch.setenv("PATH", os.pathsep.join(without_agents))
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
