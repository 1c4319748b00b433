import pytest
from click.testing import CliRunner

from maf_ci.attest.keys import create_key_pair, load_signer
from maf_ci.cli.main import maf as maf_group
from tests.support import BROKEN_CALC, commit, make_repo


@pytest.fixture
def root(tmp_path):
    return make_repo(tmp_path / "repo", BROKEN_CALC)


@pytest.fixture
def signer(root):
    """A key that the repository's main branch trusts."""
    pair = create_key_pair(root)
    commit(root, {}, "Trust a key")
    return load_signer(pair.private_path.read_text())


@pytest.fixture
def maf():
    """Runs a command in this process, and gives its status and output."""

    def run(*args):
        result = CliRunner().invoke(
            maf_group, [str(arg) for arg in args], standalone_mode=False, catch_exceptions=False
        )
        return result.return_value, result.stdout

    return run
