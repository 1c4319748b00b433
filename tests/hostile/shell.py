"""What the cases for `shell.run` share."""

import pytest

from maf_ci.config.sandbox import SandboxSettings
from maf_ci.core.errors import ConfigError
from maf_ci.workspace.sandbox import probe
from tests.hostile.attacks import slow
from tests.support import call

MEND = "sed -i 's/a - b/a + b/' calc.py"
# Landlock is the weaker one, and the one that every Linux host has.
each_mechanism = pytest.mark.parametrize("mechanism", ["landlock", pytest.param("bubblewrap", marks=slow)])


def sh(command, **options):
    return call("shell.run", command=command, **options)


def at_once(*commands):
    """One reply that runs them all."""
    return {"calls": [one for command in commands for one in sh(command)["calls"]]}


def sandboxed(mechanism, **settings):
    try:
        probe(SandboxSettings(mechanism=mechanism))
    except ConfigError:
        pytest.skip(f"{mechanism} does not work on this host")
    return {"mechanism": mechanism, **settings}


def commands(result):
    """Each `shell.run` of a run, by its command."""
    return {one.call.input["command"]: one for one in result.tool_calls if one.call.tool == "shell.run"}
