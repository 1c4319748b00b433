import re
import sys
from pathlib import Path

import pytest

from tests.e2e.runner import CACHE, IMAGE, ROOT, run

pytestmark = [pytest.mark.e2e, pytest.mark.usefixtures("engine")]


def in_container(script, *options):
    done = run("podman", "run", "--rm", "--network=host", "--entrypoint=sh", *options, IMAGE, "-ec", script)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_sandboxs_own_tests_pass_in_the_container():
    script = """
    /opt/maf/bin/pip install -q --no-index --find-links /wheels pytest
    cd /suite && /opt/maf/bin/python -m pytest -q -rs -p no:cacheprovider tests/workspace
    """
    mounts = [f"--volume={ROOT}/tests:/suite/tests:ro", f"--volume={CACHE}/pytest-wheels:/wheels:ro"]
    output = in_container(script, *mounts, "--env=MAF_TEST_MECHANISM=landlock")
    assert re.search(r"^\d+ passed in ", output, re.MULTILINE), output


def test_the_toolchains_work_in_the_sandbox():
    check = """
    echo 'int main(void) { return 0; }' >/tmp/a.c && cc /tmp/a.c -o a && ./a
    uv venv -q by-uv && python -m venv by-python && by-python/bin/pip --version
    npm --version && corepack --version && node -p 'os.userInfo().username'
    """
    program = """
import os, pathlib
from maf_ci.config.sandbox import SandboxSettings
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.sandbox import Sandbox
from maf_ci.workspace.worktree import Worktree
with Worktree.create(Repo(pathlib.Path.cwd()), "HEAD", "run") as tree:
    done = Sandbox.create(tree, SandboxSettings(), required=True).run(["sh", "-ec", os.environ["CHECK"]], timeout=120)
print(done.output, done.exit_code)
"""
    script = """
    git init -q /srv/repo && cd /srv/repo && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m Start
    /opt/maf/bin/python -c "$PROGRAM"
    """
    assert in_container(script, f"--env=CHECK={check}", f"--env=PROGRAM={program}").split()[-2:] == ["maf-sandbox", "0"]


def test_the_demo_runs_in_the_container():
    done = run("podman", "run", "--rm", "--network=host", IMAGE, "demo")
    assert done.returncode == 0, done.stdout


def test_actionlint_and_zizmor_find_nothing():
    workflows = sorted([*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("examples/workflows/*.yml")])
    zizmor = (Path(sys.executable).with_name("zizmor"), "--offline", "--strict-collection")
    for command in (("actionlint", *workflows), (*zizmor, *workflows, ROOT / "action.yml", ROOT / "host/action.yml")):
        done = run(*command)
        assert done.returncode == 0, done.stdout
