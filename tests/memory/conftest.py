import os

import pytest

_HUB_SETTINGS = {name: value for name, value in os.environ.items() if name.startswith("HF_HUB_") or "_CA_" in name}


@pytest.fixture
def hub_settings(clean_environment, monkeypatch):
    """How this machine downloads models, without any login."""
    for name, value in _HUB_SETTINGS.items():
        monkeypatch.setenv(name, value)
