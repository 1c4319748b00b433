"""Node projects: npm, pnpm and yarn; their workspaces; scripts, ESLint, Prettier, tsc, Jest and Vitest."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from maf_ci.checks.detect.commands import fixer_of, kind_of_task, unwrapped
from maf_ci.checks.detect.reach import Reach
from maf_ci.checks.detect.tree import DetectedProject, Tree, listed, table
from maf_ci.checks.detect.workflows import ci_steps
from maf_ci.config.checks import CheckSpec

_LOCKS = {"pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock", "npm": "package-lock.json"}
_RECURSIVE = re.compile(r"\b(?:turbo|lerna|nx)\b|\s(?:-r|--recursive|--filter|--workspaces|-ws)\b|yarn workspaces")
_INSTALL = re.compile(
    r"(?:(?:npm|pnpm) +(?:ci|clean-install|i|install)|yarn(?: +install)?)"
    r"(?: +(?!-g\b|--global\b|--version\b|-v\b)-\S+(?: +(?:skip-build|\d+))?)*"
)
_NO_SCRIPTS = re.compile(r" --(?:ignore-scripts(?:=true)?|mode[ =]skip-build)(?: |$)")
_REBUILD = re.compile(r"(?:npm|pnpm|yarn) +rebuild(?: +[\w@/.-]+)*")
_BUILD_EVERY_PACKAGE = {"pnpm": "pnpm -r run build", "npm": "npm run build --workspaces --if-present"}
# By the major version of the lock file's format.
_PNPM_VERSIONS = {"5": "7", "6": "8"}
_TEST_FILE = r"(?:.*[/._])?(?:tests?|spec|__tests__)(?:[/.].*)?\.[cm]?[jt]sx?"
_MAX_TEST_FILES = 200
_FIX_SCRIPTS = {"lint": ("lint:fix", "lint-fix", "fix"), "format": ("format:write", "format:fix", "format", "fmt")}
_SHARED = r"package\.json|[^/]*lock[^/]*|pnpm-workspace\.yaml|tsconfig[^/]*\.json|[^/]*\.config\.\w+|\.\w+rc[^/]*"

# tsconfig.json allows comments, so it is searched and not parsed.
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)
_REFERENCES = re.compile(r'"references"\s*:\s*\[\s*\{')
# Without `--force`, a record of an earlier build could stand in for the check.
_BUILD = "tsc -b --force"


def node_projects(root: Tree) -> Iterator[DetectedProject]:
    for tree in root.projects("package.json"):
        manager = manager_of(tree)
        project = DetectedProject("node", tree, _install(tree, manager))
        project.fallbacks = _fallbacks(tree, manager)
        project.needs = frozenset(_dependencies(tree))
        members = _members(tree)
        own = list(_checks(tree, manager, bool(members)))
        project.checks += own
        shared = [f"/{tree.path(file)}" for file in tree.matching(_SHARED)]
        reach = Reach(members, {name: _dependencies(member) for name, member in members.items()})
        for name, member in members.items():
            paths = (*reach.paths_of(name), *shared)
            for check in _checks(member, manager, False):
                if all(check.name != covered.name for covered in own):
                    project.checks.append(check.model_copy(update={"paths": paths}))
        if tree.has(_LOCKS[manager]):
            project.generator(f"{manager}-lock", _lock_command(tree, manager), _LOCKS[manager])
        runner = next((name for name in ("vitest run", "jest") if name.split()[0] in _dependencies(tree)), None)
        if runner and tree.matching(r".*\.snap"):
            project.generator("snapshots", f"{runner} -u", "**/*.snap")
        yield project


def manager_of(tree: Tree) -> str:
    named = str(tree.json("package.json").get("packageManager", "")).partition("@")[0]
    if named in _LOCKS:
        return named
    if tree.has("pnpm-workspace.yaml"):
        return "pnpm"
    return next((manager for manager, lock in _LOCKS.items() if tree.has(lock)), "npm")


def script_check(tree: Tree, kind: str, script: str, command: str) -> CheckSpec | None:
    """None for a script that is a placeholder, that fixes rather than checks, or that only calls a workspace's."""
    scripts = table(tree.json("package.json"), "scripts")
    body = str(scripts.get(script, ""))
    if not body or "no test specified" in body or (kind != "tests" and re.search(r"--(?:write|fix)\b", body)):
        return None
    if _RECURSIVE.search(body) and _members(tree):
        return None
    named = next((name for name in _FIX_SCRIPTS.get(kind, ()) if name in scripts and name != script), None)
    fix = fixer_of(body) or (f"{manager_of(tree)} run {named}" if named else None)
    return CheckSpec(name=kind, run=command, fix=fix, cwd=tree.folder)


def with_npx_if_needed(tree: Tree, command: str) -> str:
    """A dependency's program is on PATH. npx must fetch any other, and any version that the command names."""
    launched = re.fullmatch(r"npx +(?:(?:-y|--yes|--no-install|--no) +)*(\w\S*)(.*)", command)
    if not launched:
        return command
    program, arguments = launched.groups()
    fetched = "@" in program or (program in ("prettier", "eslint") and program not in _dependencies(tree))
    return f"npx --yes {program}{arguments}" if fetched else f"{program}{arguments}"


def keep_scripts_off(project: DetectedProject, ci_commands: Sequence[str]) -> None:
    """Where CI lets no dependency run its install script, maf does not either, but for those that CI rebuilds."""
    installs = list(filter(_INSTALL.fullmatch, ci_commands))
    if not installs or not all(map(_NO_SCRIPTS.search, installs)):
        return
    is_berry = manager_of(project.tree) == "yarn" and project.tree.has(".yarnrc.yml")
    project.install += " --mode=skip-build" if is_berry else " --ignore-scripts"
    project.install += "".join(f" && {line}" for line in dict.fromkeys(filter(_REBUILD.fullmatch, ci_commands)))


def add_build(project: DetectedProject, ci_commands: Sequence[str]) -> None:
    """Adds the build to the install, where the checks import what it writes."""
    tree = project.tree
    members = _members(tree)
    used = {name for member in members.values() for name in _dependencies(member)} & members.keys()
    before_the_tests = takewhile(lambda line: "test" not in line, ci_commands)
    ci_builds = any(re.fullmatch(r"(?:npm|pnpm|yarn) .*\bbuild\b.*", line) for line in before_the_tests)
    packages = [members[name] for name in sorted(used)]
    if ci_builds:
        packages += filter(_tests_import_the_package, [tree, *members.values()])
    if not any(map(_is_built, packages)):
        return
    manager = manager_of(tree)
    if "build" in table(tree.json("package.json"), "scripts"):
        build = f"{manager} run build"
    elif members and manager in _BUILD_EVERY_PACKAGE:
        build = _BUILD_EVERY_PACKAGE[manager]
    else:
        return
    # Source that does not build is for the checks to report, and for the run to repair.
    project.install += f" && ({build} || true)"


def _tests_import_the_package(package: Tree) -> bool:
    """By its name, its folder or its output. Tests that import the source need no build."""
    name = re.escape(str(package.json("package.json").get("name")))
    place = rf"{name}(?:/[^'\"]*)?|(?:\.\./)*\.\./?|[./]+/(?:dist|build|lib)\b[^'\"]*"
    imported = re.compile(rf"(?:from|require\(|import\(?) *['\"](?:{place})['\"]")
    return any(imported.search(package.text(file)) for file in package.matching(_TEST_FILE)[:_MAX_TEST_FILES])


def _is_built(package: Tree) -> bool:
    """Whether importing the package loads a file that the repository does not hold."""
    manifest = package.json("package.json")
    entries = re.findall(r"[\w./-]+\.[cm]?js\b", f"{manifest.get('main')} {manifest.get('exports')}")
    return "build" in table(manifest, "scripts") and not all(package.has(posixpath.normpath(one)) for one in entries)


def _checks(tree: Tree, manager: str, is_workspace: bool) -> Iterator[CheckSpec]:
    scripts = table(tree.json("package.json"), "scripts")
    found: dict[str, CheckSpec | None] = {}
    for script in sorted(scripts, key=lambda script: (script in ("check", "coverage"), len(script))):
        kind = kind_of_task(script)
        if script in ("format", "prettier") and re.search(r"--check|--list-different", str(scripts[script])):
            kind = "format"
        if kind and kind not in found and script != "check":
            found[kind] = script_check(tree, kind, script, f"{manager} run {shlex.quote(script)}")
    bodies = " ".join(unwrapped(str(scripts[name])) for name in scripts if kind_of_task(name))
    for kind, command in _bare_tools(tree, is_workspace):
        if kind not in found and command.split()[0] not in bodies:
            found[kind] = CheckSpec(name=kind, run=command, fix=fixer_of(command), cwd=tree.folder)
    checks = filter(None, map(found.get, ("lint", "format", "types", "tests")))
    # A build may write JavaScript beside the sources, which the test runner would pick up.
    yield from sorted(checks, key=lambda check: check.run.endswith(_BUILD))


def _bare_tools(tree: Tree, is_workspace: bool) -> Iterator[tuple[str, str]]:
    """Tools that are installed and configured, and that no script runs."""
    installed = _dependencies(tree)
    if "eslint" in installed and tree.matching(r"eslint\.config\.\w+|\.eslintrc.*"):
        yield "lint", "eslint ."
    if "prettier" in installed and tree.matching(r"\.prettierrc.*|prettier\.config\.\w+"):
        yield "format", "prettier --check ."
    if is_workspace:
        return
    if "typescript" in installed and tree.has("tsconfig.json"):
        yield "types", _type_check(tree)
    if tree.matching(r".*(?:\.(?:test|spec)|__tests__/.*)\.[cm]?[jt]sx?"):
        yield from (("tests", command) for command in ("vitest run", "jest") if command.split()[0] in installed)


def _type_check(tree: Tree) -> str:
    """Only a build follows project references. `--noEmit` passes over them, and checks nothing in them."""
    settings = _STRING_OR_COMMENT.sub(r"\1", tree.text("tsconfig.json"))
    command = _BUILD if _REFERENCES.search(settings) else "tsc --noEmit"
    return f"vue-{command}" if "vue-tsc" in _dependencies(tree) else command


def _dependencies(tree: Tree) -> set[str]:
    manifest = tree.json("package.json")
    return {name for key in ("dependencies", "devDependencies", "peerDependencies") for name in table(manifest, key)}


def _members(tree: Tree) -> dict[str, Tree]:
    """A workspace's packages, by name."""
    declared = tree.json("package.json").get("workspaces")
    globs = listed(tree.yaml("pnpm-workspace.yaml").get("packages") or table(declared).get("packages") or declared)
    patterns = [posixpath.normpath(str(glob)) for glob in globs]
    members = {}
    for folder in map(posixpath.dirname, tree.matching(r".+/package\.json") if patterns else ()):
        hits = [
            p
            for p in patterns
            if fnmatchcase(folder, p.lstrip("!")) and ("**" in p or p.count("/") == folder.count("/"))
        ]
        if hits and not any(hit.startswith("!") for hit in hits):
            member = tree.below(folder)
            members[str(member.json("package.json").get("name", folder))] = member
    return members


def _install(tree: Tree, manager: str) -> str:
    locked = tree.has(_LOCKS[manager])
    if manager == "npm":
        return "npm ci" if locked else "npm install --no-package-lock"
    pinned = re.fullmatch(rf"{manager}@([\w.-]+)(?:\+.*)?", str(tree.json("package.json").get("packageManager", "")))
    if manager == "yarn" and tree.has(".yarnrc.yml"):
        package = f"@yarnpkg/cli-dist@{pinned[1] if pinned else 'latest'}"
        return f"npm install --global {package} && yarn install" + (" --immutable" if locked else "")
    if pinned:
        # A copy on PATH may be another version, and cannot always switch itself behind a mirror.
        tool = f"npm install --global {manager}@{pinned[1]}"
    else:
        tool = f"(command -v {manager} || npm install --global {manager}@{_unpinned_version(tree, manager)})"
    return f"{tool} && {manager} install" + (" --frozen-lockfile" if locked else "")


def _unpinned_version(tree: Tree, manager: str) -> str:
    if manager == "yarn":
        return "1"
    named = [table(tree.json("package.json"), "devEngines", "packageManager").get("version")]
    named += [step.inputs.get("version") for step in ci_steps(tree.top) if step.action.startswith("pnpm/")]
    for version in named:
        number = re.fullmatch(r"[\^~]?(\d+(?:\.\d+)*)", str(version))
        if number:
            return number[1]
    written = re.search(r"^lockfileVersion: *['\"]?(\d+)", tree.text(_LOCKS["pnpm"]), re.M)
    return _PNPM_VERSIONS.get(written[1] if written else "", "10")


def _fallbacks(tree: Tree, manager: str) -> list[str]:
    """An install usually fails for a script that downloads a browser, a peer dependency, or a lock that is behind."""
    if manager == "npm":
        return ["npm install --ignore-scripts --legacy-peer-deps --no-save"]
    if manager == "pnpm":
        return ["pnpm install --ignore-scripts --no-frozen-lockfile"]
    if tree.has(".yarnrc.yml"):
        return ["yarn install --no-immutable --mode=skip-build"]
    return ["yarn install --ignore-scripts --ignore-engines --pure-lockfile"]


def _lock_command(tree: Tree, manager: str) -> str:
    if manager == "yarn":
        return "yarn install --mode=update-lockfile" if tree.has(".yarnrc.yml") else "yarn install --ignore-scripts"
    return (
        "pnpm install --lockfile-only --no-frozen-lockfile" if manager == "pnpm" else "npm install --package-lock-only"
    )


def has_dependencies(tree: Tree) -> bool:
    return bool(_dependencies(tree) or _members(tree)) or not shutil.which(manager_of(tree))
