"""Git's configuration."""

import os
from functools import cached_property
from pathlib import Path

from maf_ci.workspace.git.command import Git


class GitSettings:
    """What the user has told git, globally or for this repository."""

    def __init__(self, git: Git) -> None:
        self._git = git.as_user()

    def ignore_file(self) -> Path:
        """Where the user's global ignore rules are, if there are any."""
        setting = str(Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore"))
        if "core.excludesfile" in self._names:
            setting = self._git.text("config", "core.excludesFile")
        return self._git.root / os.path.expanduser(setting)

    def writes_crlf(self) -> bool:
        is_set = "core.autocrlf" in self._names
        return is_set and self._git.text("config", "--type=bool-or-str", "core.autocrlf") == "true"

    def has_filters(self) -> bool:
        return any(name.startswith("filter.") for name in self._names)

    @cached_property
    def _names(self) -> list[str]:
        """Of all that is set, with sections and keys in lower case."""
        return self._git.records("config", "--list", "--name-only", "-z")


class SettingsFile:
    """One file in git's configuration format."""

    def __init__(self, git: Git, file: Path) -> None:
        self._git = git
        self._command = ("config", "--file", str(file))

    def entries(self) -> list[tuple[str, str]]:
        """Keys and values. A key may come several times."""
        return [record.partition("\n")[::2] for record in self._git.records(*self._command, "--list", "-z")]

    def remove(self, key: str) -> None:
        self._git(*self._command, "--unset-all", key)

    def replace(self, key: str, value: str) -> None:
        self._git(*self._command, "--replace-all", key, value)
