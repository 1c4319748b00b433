"""Runs a model's own commands: without the files that its role may not read, and leaving only what git can record.

`calls` then holds the changed files to the policy, as it does for any tool.
"""

import re
import stat
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from maf_ci.core.chat import ToolResult
from maf_ci.core.errors import GitError
from maf_ci.core.text import counted, plain
from maf_ci.engine.agent.shell_rules import Aftermath, Fault, denial
from maf_ci.engine.runtime.commands import Commands
from maf_ci.policy.rules import Policy
from maf_ci.tools.excerpts import both_ends
from maf_ci.workspace.census import Census, rewrite_plainly
from maf_ci.workspace.curtain import curtain
from maf_ci.workspace.git.excerpt import make_excerpt
from maf_ci.workspace.sandbox import Completed
from maf_ci.workspace.worktree import Worktree

_OUTPUT_CHARS = 12_000
_NAMES_TMP = re.compile(r"(?<![\w./}])/tmp\b")
_MISSING = re.compile(r"No such file|ENOENT|not found|does not exist|No module|Cannot find", re.I)


class Undone(Exception):
    """A command did what no tool may do. Leaving `WorkingFiles.editing` with this discards all that it wrote."""

    def __init__(self, fault: Fault, result: ToolResult) -> None:
        path, decision = fault
        # A name that is not UTF-8 holds surrogates, which no API takes.
        self.path = path.encode(errors="replace").decode()
        reason = f"It changed {self.path}, and was undone. {decision.reason}"
        self.decision = decision.model_copy(update={"reason": reason})
        self.result = result


class Shell:
    """The work behind `shell.run`."""

    def __init__(self, worktree: Worktree, policy: Policy, commands: Commands) -> None:
        self._worktree = worktree
        self._policy = policy
        self._commands = commands

    def run(self, role: str, mask: Callable[[str], str], command: str, timeout: float | None) -> ToolResult:
        """Call it while the files are being edited. `mask` hides denied text from this role. Raises Undone."""
        self._commands.install()
        git_dir = self._git_for(role)
        try:
            result, fault = self._run_behind_curtain(role, mask, command, timeout, git_dir)
        except (OSError, GitError) as error:
            # What could not be examined, such as folders nested too deep, must not be kept.
            cause = error.strerror if isinstance(error, OSError) else error.cause
            result, fault = ToolResult(output=""), (".", denial(f"maf could not examine what it left: {cause}."))
        if fault:
            self._commands.wipe()
            raise Undone(fault, result)
        return result

    def _run_behind_curtain(
        self, role: str, mask: Callable[[str], str], command: str, timeout: float | None, git_dir: Path
    ) -> tuple[ToolResult, Fault | None]:
        worktree = self._worktree
        tracked = set(worktree.files())
        known = tracked.union(worktree.local_files())
        census = Census(worktree.root, known)
        # Installed packages bring certificates, which are no secrets of the repository's.
        own = [path for path in census.files() if path in known or "/site-packages/" not in path]
        withheld = self._policy.withheld(role, own)
        with curtain(worktree.root, withheld, git_dir, worktree.directory / "withheld") as trespass:
            done = self._commands.run_for_model(command, timeout)
            touched = census.settle()

        aftermath = Aftermath(worktree, self._policy, role, census, touched)
        fault = aftermath.first_fault(command, trespass)
        for path, found in aftermath.kept.items():
            if fault and path in tracked:
                # Git then writes it afresh, and need not read it first.
                (worktree.root / path).unlink()
            elif not fault and stat.S_ISREG(found.st_mode):
                rewrite_plainly(worktree.root / path)
        output = mask(self._commands.suite.conceal(plain(done.output)))
        return _result(done, output, self._hint(command, done, withheld)), fault

    def _hint(self, command: str, done: Completed, withheld: Collection[str]) -> str:
        """Where the sandbox differs from what a model expects, and that may matter to this command."""
        if _NAMES_TMP.search(command.replace(str(self._worktree.directory), "")):
            return "Only $TMPDIR keeps files for your next command, and /tmp may not."
        if withheld and done.exit_code and _MISSING.search(done.output):
            return f"The policy withholds {counted(len(withheld), 'file')} from commands, but not from test.run."
        return ""

    def _git_for(self, role: str) -> Path:
        """The role's own `.git`. It lasts from one command to the next, so that `git stash` loses nothing."""
        worktree = self._worktree
        with worktree.session() as git:
            head = git.refs.resolve("HEAD")
        git_dir = worktree.directory / f"git-{role}-{head}"
        if not git_dir.exists():
            withheld = partial(self._policy.withheld, role)
            draft = worktree.directory / "git-draft"
            make_excerpt(draft, worktree.git_paths, head, worktree.repo.refs.packed(), withheld)
            (draft / "info/exclude").write_bytes(worktree.ignore_rules())
            draft.rename(git_dir)
        return git_dir


def _result(done: Completed, output: str, hint: str) -> ToolResult:
    notes = []
    if done.timed_out:
        notes.append(f"Stopped at the time limit, after {done.duration_ms / 1000:.0f} s.")
    elif done.exit_code:
        notes.append(f"Exit status {done.exit_code}.")
    if hint:
        notes.append(hint)
    shown = both_ends(output.rstrip(), _OUTPUT_CHARS)
    if notes:
        shown += f"\n[{' '.join(notes)}]"
    return ToolResult(output=shown.lstrip("\n") or "[No output.]", ok=done.exit_code == 0)
