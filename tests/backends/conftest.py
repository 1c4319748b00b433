import os
from contextlib import ExitStack

import pytest

from maf_ci.backends.catalog import ADAPTERS
from maf_ci.backends.install import install_cli
from tests.backends.rig import CACHE, CLIS, KEY, Rig
from tests.backends.server import ModelServer


@pytest.fixture(scope="session")
def programs(request):
    """Session-wide, so that npm runs before the environment is cleared."""
    wanted = any(item.get_closest_marker("backends") for item in request.session.items)
    return [str(install_cli(name, CACHE)) for name in CLIS] if wanted else []


@pytest.fixture
def rig(programs, clean_environment, monkeypatch):
    """Makes a loopback server for an adapter, and gives the adapter a dummy key."""
    monkeypatch.setenv("PATH", os.pathsep.join([*programs, os.environ["PATH"]]))
    servers = []
    with ExitStack() as stack:

        def make(adapter, replies):
            server = stack.enter_context(ModelServer(replies))
            servers.append(server)
            monkeypatch.setenv(ADAPTERS[adapter].key_variable, KEY)
            # Whatever a program would send to its vendor comes here instead, and is refused.
            monkeypatch.setenv("HTTPS_PROXY", server.url)
            monkeypatch.setenv("NO_PROXY", "127.0.0.1")
            return Rig(adapter, server)

        yield make
    assert [host for server in servers for host in server.tunnels] == []
