"""Fills Go's build cache as part of setup, so that a check on a clean slate need not compile the standard library.

Only the toolchain runs, and it compiles nothing of the repository's: the cache would not notice a change to a C or
assembly header in another folder, and so could have a check test the old code.
"""

import contextlib
import os
import re
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from maf_ci.checks.environment import Environment
from maf_ci.checks.scripts import ReadText, commands_of
from maf_ci.config.checks import CheckSpec
from maf_ci.core.errors import ConfigError

_GO_COMMAND = re.compile(r"(?:(?<![\w.-])go|\$[({]GO\w*[)}]) +(?P<verb>test|vet)\b|\bgotestsum\b")
_VARIABLE = re.compile(r"(?<!\S)(?:CGO_ENABLED|GOOS|GOARCH|GOEXPERIMENT)=[\w,]+(?!\S)")
# No flag that names a program, such as `-toolexec` or `-vettool`, may be taken over.
_SWITCH = re.compile(r"(?<!\S)-(?:race|trimpath)(?!\S)")
_TAGS = re.compile(r"""(?<!\S)--?tags[= ]+("[\w., ]+"|'[\w., ]+'|[\w.,]+)""")
_PACKAGES = re.compile(r"(?<!\S)\.(?:/[\w./-]*)?(?!\S)")
_LISTING = '{{if not .Error}}{{.Name}}\t{{.ImportPath}}\t{{.Dir}}{{range .Imports}}{{"\\t"}}{{.}}{{end}}{{end}}'
_IMPORTABLE = re.compile(r"(?!(?:.*/)?internal(?:/|$))[\w.~+/-]+")


@dataclass(frozen=True)
class GoCommand:
    """What decides which entries of the cache a check's `go test` or `go vet` looks for."""

    cwd: str
    verb: str
    variables: tuple[str, ...]
    flags: tuple[str, ...]
    packages: tuple[str, ...]
    covers: bool


def go_commands(checks: Sequence[CheckSpec], read: ReadText) -> list[GoCommand]:
    """Those in the checks, and in the recipes and scripts that they call."""
    return list(dict.fromkeys(command for check in checks for command in _commands_in(check, read)))


def _commands_in(check: CheckSpec, read: ReadText) -> Iterator[GoCommand]:
    text = "\n".join(commands_of(check, read)).replace("\\\n", " ")
    for step in re.split(r"[;&|\n]", text):
        found = _GO_COMMAND.search(step)
        if found and "#" not in step[: found.start()]:
            before, after = step[: found.start()], step[found.end() :]
            tags = [f"-tags={shlex.split(value)[0]}" for value in _TAGS.findall(after)]
            yield GoCommand(
                check.cwd,
                found["verb"] or "test",
                variables=tuple(_VARIABLE.findall(before)),
                flags=(*_SWITCH.findall(after), *tags),
                packages=tuple(_PACKAGES.findall(after)) or ("./...",),
                covers=" -cover" in after,
            )


class GoCache:
    """It only saves time, so whatever fails here is left for the check to report."""

    def __init__(self, environment: Environment, root: Path, tmp: Path, timeout: float) -> None:
        self._environment = environment
        self._root = root
        self._tmp = tmp
        self._deadline = time.monotonic() + timeout

    def fill(self, command: GoCommand) -> None:
        """Builds a package that imports what the repository does, since Go keeps vet's findings for imports only so."""
        with (
            contextlib.suppress(ConfigError, FileNotFoundError),
            tempfile.TemporaryDirectory(dir=self._tmp, ignore_cleanup_errors=True) as folder,
        ):
            # Every later command would add to the counters, and setup runs again when its files are altered.
            self._go(command, ["telemetry", "off"])
            imports = self._outside_imports(command, folder)
            if not imports:
                return
            source, test = Path(folder, "imports.go"), Path(folder, "imports_test.go")
            lines = "".join(f'import _ "{path}"\n' for path in imports)
            source.write_text(f"package imports\n{lines}func Covered() {{ println() }}\n")
            test.write_text('package imports\nimport "testing"\nfunc TestNothing(t *testing.T) {}\n')
            # `-c` starts no test, so no dependency's code runs, and no result is cached.
            only_compile = ["-c", "-o", f"{folder}/unused", *(["-cover"] if command.covers else [])]
            flags = [*command.flags, *(only_compile if command.verb == "test" else [])]
            self._go(command, [command.verb, *flags, str(source), str(test)])

    def _outside_imports(self, command: GoCommand, folder: str) -> list[str]:
        """What the repository's packages import, less all that leads back into the repository."""
        arguments = ["list", "-e", "-deps", "-test", "-f", _LISTING, *command.flags, *command.packages]
        listing = Path(folder, "listing")
        # With a cache of its own, since Go indexes the repository's files by their sizes and times alone.
        self._go(command, arguments, f"GOCACHE={folder}/cache", output=str(listing))
        outside, wanted = {"C"}, set()
        # A package is listed after its imports.
        for line in listing.read_text(errors="replace").splitlines():
            if line.count("\t") < 2:
                continue
            name, path, place, *imports = line.split("\t")
            if Path(place).is_relative_to(self._root):
                wanted.update(imports)
            elif name != "main" and outside.issuperset(imports):
                outside.add(path)
        return sorted(filter(_IMPORTABLE.fullmatch, (wanted & outside) - {"C"}))

    def _go(self, command: GoCommand, arguments: Sequence[str], *variables: str, output: str = os.devnull) -> None:
        words = shlex.join(["env", *command.variables, *variables, "go", *arguments])
        timeout = max(self._deadline - time.monotonic(), 0.001)
        self._environment.run_toolchain(f"{words} >{shlex.quote(output)} 2>/dev/null", timeout=timeout, cwd=command.cwd)
