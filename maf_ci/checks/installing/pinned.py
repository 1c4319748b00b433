"""Gives each check the versions of its linters and formatters that the project pins."""

import os
import re
import shlex
import sysconfig
from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.version import InvalidVersion

from maf_ci.checks.detect.pins import Pin, pins_for
from maf_ci.checks.detect.tree import Tree
from maf_ci.checks.environment import Environment
from maf_ci.checks.installing.cached import Installer
from maf_ci.config.checks import CheckSpec


def pins_of(checks: Sequence[CheckSpec], tree: Tree) -> dict[str, list[Pin]]:
    """By the check's name."""
    return {check.name: pins_for(check, tree) for check in checks}


def still_to_provide(pinned: dict[str, list[Pin]], checks: Sequence[CheckSpec], setup: str) -> dict[str, list[Pin]]:
    """The pins of these checks. A version that `setup` itself names is the user's choice, and stands."""
    found = {check.name: [pin for pin in pinned[check.name] if f"{pin.tool}==" not in setup] for check in checks}
    return {name: pins for name, pins in found.items() if pins}


class PinnedTools:
    """Installs a tool apart from the project's environment, where that holds another version or none."""

    def __init__(self, environment: Environment, installer: Installer, warn: Callable[[str], None]) -> None:
        self._environment = environment
        self._installer = installer
        self._warn = warn

    def provide(self, checks: Sequence[CheckSpec], pins: dict[str, list[Pin]]) -> dict[str, str]:
        """Gives the checks that are left without their tool, each with the reason."""
        self._environment.forget_pinned()
        unusable: dict[str, str] = {}
        for cwd in dict.fromkeys(check.cwd for check in checks):
            here = [check.name for check in checks if check.cwd == cwd and check.name in pins]
            wanted = dict.fromkeys(pin for name in here for pin in pins[name])
            for pin, reason in self._install([pin for pin in wanted if not self._is_at_hand(pin, cwd)], cwd).items():
                if self._has_own(pin.tool, cwd):
                    self._warn(f"{reason}, so the checks use your own {pin.tool}.")
                else:
                    unusable |= {name: reason for name in here if pin in pins[name]}
        return unusable

    def _install(self, pins: Sequence[Pin], cwd: str) -> dict[Pin, str]:
        """Gives those that did not install, each with the reason."""
        if not pins:
            return {}
        venv, create = self._environment.venv_for_pinned(cwd)
        pip = [str(venv / "bin/python"), "-m", "pip", "install", "--no-cache-dir", "--disable-pip-version-check"]
        failed = {}
        if self._installer.install_tools(f"{create} && {_line(pip, pins)}", venv).exit_code != 0:
            for pin in pins:
                if len(pins) == 1 or self._installer.run_plainly(_line(pip, [pin])).exit_code != 0:
                    failed[pin] = f"{pin.requirement}, which {pin.source} pins, could not be installed"
        self._environment.use_pinned(cwd, venv, [pin.tool for pin in pins if pin not in failed])
        return failed

    def _is_at_hand(self, pin: Pin, cwd: str) -> bool:
        program = self._environment.program(pin.tool, cwd)
        if not program:
            return False
        records = program.parent.parent.glob(f"lib/python3*/site-packages/{pin.tool}-*.dist-info")
        versions = [record.stem.partition("-")[2] for record in records]
        if len(versions) != 1:
            said = self._installer.run_plainly(f"{pin.tool} --version", cwd).output
            versions = re.findall(r"\d+(?:\.\d+)+(?:[a-z]+\d+)?", said)[:1]
        try:
            return any(pin.versions.contains(version, prereleases=True) for version in versions)
        except InvalidVersion:
            return False

    def _has_own(self, tool: str, cwd: str) -> bool:
        """False for the copy that came with maf."""
        program = self._environment.program(tool, cwd)
        brought = Path(sysconfig.get_path("scripts"), tool)
        return program is not None and os.path.realpath(program) != os.path.realpath(brought)


def _line(pip: list[str], pins: Sequence[Pin]) -> str:
    return shlex.join([*pip, *(pin.requirement for pin in pins)])
