"""Decides tool calls and changed files. docs/policy.md states the semantics."""

import copy
import functools
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from maf_ci.config.checks import Generator
from maf_ci.config.policy import Rule
from maf_ci.config.project import Project
from maf_ci.config.tool_ids import BUILTIN_TOOLS, FILE_WRITERS, FINISH, REVEAL_NO_CONTENT, SHELL
from maf_ci.core.errors import ConfigError
from maf_ci.core.ids import digest
from maf_ci.core.verdicts import Decision
from maf_ci.policy.builtin import LOCK_FILES, SECRET_FILES, aiignore_rules, default_rules, fixed_rules, generated_rule
from maf_ci.policy.globs import Glob, IgnoreList, likely_meant
from maf_ci.policy.lint import lint
from maf_ci.workspace.repo import Change

_STRICTNESS = {"Allow": 0, "Escalate": 1, "Deny": 2}
MAF_ITSELF = ""
"""Stands in a role's place for maf's own commands, and for the run's change as a whole."""
A_PERSON = "(a person)"
"""Stands in a role's place for a change that maf only judges. The built-in rules are for models, and do not bind it."""
_ORDINARY_NAMES = ("file", ".file", "file.ext")


class PolicyMemory(Protocol):
    """What rules on memory need to ask of it."""

    def matches(self, cypher: str, parameters: Mapping[str, object]) -> bool: ...

    def failure_count(self, paths: Sequence[str]) -> int: ...


class _Compiled:
    """A rule with its globs compiled and its names in lower case."""

    def __init__(self, rule: Rule, *, always_fold: bool = False, gitignore: bool = False) -> None:
        self.predicate, action = rule.predicate, rule.action
        self.tools = _folded(self.predicate.tool_id)
        if "fs.write" in self.tools:
            self.tools |= {"fs.edit"}
        self.roles = _folded(self.predicate.agent_role)
        self.allows = action.kind == "Allow"
        self.decision = Decision(
            verdict=action.kind,
            rule_id=rule.id,
            reason=action.reason or rule.description or f"The rule {rule.id} matches.",
            alternative=action.alternative,
        )
        patterns = self.predicate.path_glob
        self._inside: list[Glob | IgnoreList] = [IgnoreList(patterns)] if gitignore else list(map(Glob, patterns))
        self._outside = [Glob(pattern) for pattern in self.predicate.allowed_path_globs]
        self._always_fold = always_fold
        self.scoped = bool(self._inside or self._outside)

    def candidates(self, paths: Collection[str]) -> Collection[str]:
        globs = [glob for glob in self._inside if isinstance(glob, Glob)]
        return {path for glob in globs for path in glob.candidates(paths)} if globs else paths

    def covers(self, path: str | None, fold: bool) -> bool:
        if path is None:
            return not self.scoped
        fold = self._always_fold or (fold and not self.allows)
        inside = not self._inside or any(glob.matches(path, fold=fold) for glob in self._inside)
        return inside and not self.exempts(path)

    def exempts(self, path: str) -> bool:
        return any(glob.matches(path) for glob in self._outside)

    def covers_whole_folder_of(self, path: str) -> bool:
        """Whether a file's name plays no part in the match."""
        folder = posixpath.dirname(path)
        return any(self.covers(posixpath.join(folder, name), fold=False) for name in _ORDINARY_NAMES)


class Policy:
    """The built-in rules and the project's own, in the order in which they are tried."""

    def __init__(
        self,
        project: Project,
        memory: PolicyMemory | None = None,
        run_id: str = "",
        generators: Iterable[Generator] | None = None,
    ) -> None:
        """`generators` replaces the configured ones, for a caller that has detected more."""
        self._memory, self._run_id = memory, run_id
        self._names = {name: _folded([name, role.policy_tag or name]) for name, role in project.harness.roles.items()}
        fixed = fixed_rules()
        generated = list(map(generated_rule, project.settings.generate if generators is None else generators))
        try:
            ignored = aiignore_rules(project.aiignore)
            ignoring = [_Compiled(rule, gitignore=True) for rule in ignored]
        except ValueError as error:
            names = " or ".join(project.aiignore)
            raise ConfigError(f"{names} has a pattern that cannot be used: {error}.", "Correct it.") from error
        own = sorted(project.policy.rules, key=lambda rule: -rule.priority)
        defaults = default_rules() if project.policy.include_defaults else []
        ignores_case = (project.root / ".GIT").exists()
        self._passes = (False, True) if ignores_case else (False,)
        try:
            # Someone will check the result out on a disk that ignores case, so the fixed rules always fold.
            first = [_Compiled(rule, always_fold=True) for rule in fixed]
            middle = [_Compiled(rule, gitignore=True) for rule in generated]
            last = [_Compiled(rule) for rule in (*own, *defaults)]
        except ValueError as error:
            raise ConfigError(f"{project.policy_name}: {error}.", "Simplify it.") from error
        self._for_maf, self._for_roles = [*first, *last], [*first, *middle, *ignoring, *last]
        self._own = last[: len(own)]
        self._on_secrets = [rule for rule in last[len(own) :] if rule.decision.rule_id in SECRET_FILES]
        self.differs_by_role = any(rule.roles for rule in self._for_roles)
        self._name = project.policy_name
        self.digest = digest([rule.as_json() for rule in (*fixed, *generated, *ignored, *own, *defaults)])
        self.warnings = lint(project)
        self._unmatched = Decision(verdict="Allow")
        # Every role asks about the same tree.
        self._named_in_refusals = functools.lru_cache(4)(self._find_named_in_refusals)

    def without_lock_rule(self) -> "Policy":
        """For a lock file that still installs the same code. Every other rule binds it as before."""
        lighter = copy.copy(self)
        lighter._for_maf = [rule for rule in self._for_maf if rule.decision.rule_id != LOCK_FILES]
        lighter._for_roles = [rule for rule in self._for_roles if rule.decision.rule_id != LOCK_FILES]
        return lighter

    def decide(self, role: str, tool: str, paths: Sequence[str], level: str | None = None) -> Decision:
        """Paths are normalised and confined, and a folder's ends in `/`. The strictest verdict on any one holds.

        `level` is a plug-in tool's. Without it, such a tool is taken both to read and to write its paths.
        """
        if role not in self._names:
            return Decision(verdict="Deny", rule_id="builtin:unknown-role", reason=f"There is no role {role!r}.")
        if tool == FINISH:
            return self._unmatched
        implied = _implied(tool, level)
        if tool == SHELL and not paths:
            # It reads files and runs code. What it writes is judged afterwards, file by file.
            return self._judge(role, tool, None, {"fs.read", "test.run"})
        if not paths:
            return self._judge(role, tool, None, implied & {"fs.write"})
        # A folder is only searched, and `readable` then judges each file in it.
        decisions = (
            self._judge(role, tool, path, implied - {"fs.read"} if path.endswith("/") else implied) for path in paths
        )
        return _strictest(decisions)

    def decide_change(self, role: str, change: Change, by: str = "") -> Decision:
        """One changed file of a diff. `MAF_ITSELF` may write generated files.

        The rules that name both the tool `by` and paths bind it too.
        """
        tool = "fs.delete" if change.status == "D" else "fs.write"
        if role in (MAF_ITSELF, A_PERSON):
            return self._judge(role, tool, change.path, {"fs.write"})
        decision = self.decide(role, tool, [change.path])
        return _strictest([decision, self._judge(role, tool, change.path, {by}, scoped=True)]) if by else decision

    def readable(self, role: str, path: str) -> bool:
        """Whether a file's content may be shown without asking, in a search, a diff or a prompt."""
        return self._judge(role, "fs.read", path, {"grep", "git.diff"}, scoped=True).verdict == "Allow"

    def barred(self, role: str, paths: Collection[str]) -> set[str]:
        """The paths that a rule on paths makes unreadable. For a whole tree, much quicker than `readable` on each."""
        return {path for path in self._named_in_refusals(frozenset(paths)) if not self.readable(role, path)}

    def withheld(self, role: str, paths: Collection[str]) -> set[str]:
        """All the paths that are not `readable`, also by a rule that names none."""
        refusing = (rule for rule in self._for_roles if not rule.scoped and not rule.allows)
        if any(not rule.tools or "fs.read" in rule.tools for rule in refusing):
            return {path for path in paths if not self.readable(role, path)}
        return self.barred(role, paths)

    def require_intended_reach(self, paths: Collection[str]) -> None:
        """Stops at a file that a Deny or Escalate rule leaves open only because of how its glob is spelt."""
        for rule in self._own:
            if rule.allows:
                continue
            for pattern in rule.predicate.path_glob:
                meant = likely_meant(pattern)
                if meant is None:
                    continue
                for path in sorted(meant.candidates(paths)):
                    if meant.matches(path) and self._leaves_open(rule, path):
                        raise ConfigError(
                            f"{self._name}: rule {rule.decision.rule_id!r}: `{pattern}` does not match {path}.",
                            f"Write `{meant.pattern}` to cover it, or begin the glob with `./` if it should not.",
                        )

    def _find_named_in_refusals(self, paths: frozenset[str]) -> set[str]:
        refusing = [
            rule
            for rule in self._for_roles
            if rule.scoped and not rule.allows and (not rule.tools or rule.tools & {"fs.read", "grep", "git.diff"})
        ]
        return {path for rule in refusing for path in rule.candidates(paths) if rule.covers(path, self._passes[-1])}

    def _leaves_open(self, rule: _Compiled, path: str) -> bool:
        """Whether a call that the rule would bind is allowed, and not by an exception that comes before the rule."""
        if rule.covers(path, self._passes[-1]) or rule.exempts(path):
            return False
        earlier = {one.decision.rule_id for one in self._own[: self._own.index(rule)]}
        roles = [role for role, names in self._names.items() if not rule.roles or rule.roles & names]
        tools = rule.tools or {"fs.read", "fs.write"}
        decisions = (self.decide(role, tool, [path]) for role in roles for tool in tools)
        return any(one.verdict == "Allow" and one.rule_id not in earlier for one in decisions)

    def _judge(self, role: str, tool: str, path: str | None, implied: set[str], *, scoped: bool = False) -> Decision:
        # Ignoring case can let an Escalate match ahead of a Deny, so the exact answer counts too.
        return _strictest(self._match(role, tool, path, implied, scoped, fold) for fold in self._passes)

    def _match(self, role: str, tool: str, path: str | None, implied: set[str], scoped: bool, fold: bool) -> Decision:
        """The first rule on the tool decides, unless an earlier rule on an implied tool is stricter.

        With `scoped`, an implied tool's rules count only if they name paths.
        """
        names = self._names.get(role, frozenset())
        found = []
        for rule in {MAF_ITSELF: self._for_maf, A_PERSON: self._own}.get(role, self._for_roles):
            direct = not rule.tools or tool in rule.tools
            if not direct and (rule.tools.isdisjoint(implied) or (scoped and not rule.scoped)):
                continue
            if (rule.roles and rule.roles.isdisjoint(names)) or not rule.covers(path, fold):
                continue
            # An Allow for a whole folder does not cover the secret files in it: its author did not name them.
            if rule.allows and path and self._is_secret(path, {tool, *implied}) and rule.covers_whole_folder_of(path):
                continue
            try:
                if not self._remembers(rule, role, tool, path):
                    continue
            except Exception as error:
                reason = f"The rule {rule.decision.rule_id} could not be evaluated: {error}"
                return Decision(verdict="Deny", rule_id=rule.decision.rule_id, reason=reason)
            if direct or not rule.allows:
                found.append(rule.decision)
            if direct:
                break
            implied = implied - rule.tools
        return _strictest(found) if found else self._unmatched

    def _is_secret(self, path: str, tools: set[str]) -> bool:
        return any(rule.tools & tools and rule.covers(path, self._passes[-1]) for rule in self._on_secrets)

    def _remembers(self, rule: _Compiled, role: str, tool: str, path: str | None) -> bool:
        pattern, least = rule.predicate.memory_pattern, rule.predicate.min_failure_count
        if not (pattern or least):
            return True
        if self._memory is None:
            raise LookupError("it needs memory, which is not available.")
        if least and self._memory.failure_count([path] if path else []) < least:
            return False
        if not pattern:
            return True
        values = {"tool": tool, "role": role, "path": path or "", "runId": self._run_id, "taskId": self._run_id}
        # MAF 0.1 pasted values into the text, so its queries quote them.
        query = re.sub(rf"""(['"])(\$(?:{"|".join(values)}))\1""", r"\2", pattern.cypher)
        used = re.findall(r"\$(\w+)", query)
        return self._memory.matches(query, {name: values[name] for name in used if name in values})


def _implied(tool: str, level: str | None) -> set[str]:
    """The other tools whose rules also bind this one, so that no tool is a way round another's rules."""
    if tool not in BUILTIN_TOOLS:
        return {"fs.read"} if level == "read" else {"fs.read", "fs.write"}
    implied = set()
    if tool not in REVEAL_NO_CONTENT:
        implied.add("fs.read")
    if tool in (*FILE_WRITERS, SHELL):
        implied.add("fs.write")
    return implied


def _strictest(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=lambda decision: _STRICTNESS[decision.verdict])


def _folded(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name.strip().lower() for name in names)
