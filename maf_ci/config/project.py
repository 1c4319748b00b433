"""Everything that `.maf/` says, read once from a trusted source."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from maf_ci.config.aiignore import read_aiignore
from maf_ci.config.files import parse_yaml, validate
from maf_ci.config.harness import Harness, Reader, from_roles_file
from maf_ci.config.harness_store import HarnessStore
from maf_ci.config.names import locate
from maf_ci.config.policy import PolicyFile
from maf_ci.config.roles import RolesFile
from maf_ci.config.settings import Settings
from maf_ci.config.settings_file import read_settings
from maf_ci.config.source import Checkout, CommitFiles, Directory, FileSource, GitReader, read_file, read_listed
from maf_ci.core.errors import ConfigError
from maf_ci.core.ids import digest


@dataclass(frozen=True)
class Project:
    """A repository's settings, roles and rules."""

    settings: Settings
    harness: Harness
    policy: PolicyFile
    config_digest: str
    warnings: tuple[str, ...]
    root: Path
    source: FileSource
    policy_name: str
    aiignore: Mapping[str, tuple[str, ...]]
    """The patterns of each `.aiignore` file, from the repository's root."""

    def read(self, path: str) -> bytes | None:
        """A repository-relative file from the trusted source."""
        return self.source.read(path)

    def listing(self, folder: str) -> list[str]:
        """The repository-relative paths of the files directly in a folder of the trusted source."""
        return self.source.listing(folder)


def load_project(
    repo: GitReader,
    *,
    trusted_ref: str | None = None,
    harness: str | None = None,
    policy: Path | None = None,
    roles: Path | None = None,
) -> Project:
    if harness and roles:
        raise ConfigError("--harness and --roles both choose the roles.", "Pass one of them.")
    source = CommitFiles(repo, repo.resolve(trusted_ref)) if trusted_ref else Checkout(repo)
    present = _present(source)

    name, value = _document(source, present, "config") or (".maf/config.yaml", {})
    settings, warnings = read_settings(value, name)

    default_policy = ("the default policy", {"includeDefaults": True})
    policy_name, value = _document(source, present, "policy", policy) or default_policy
    if not value:
        raise ConfigError(f"{policy_name} is empty.", "Write your rules in it, or delete it to get the default ones.")
    rules = validate(PolicyFile, value, policy_name)

    chosen = minted = _mint(source, present, roles, warnings)
    if not roles:
        chosen = HarnessStore(repo.root, source).find(harness or "current", minted)
    if not harness and chosen.sha != minted.sha and locate(present, "roles"):
        warnings.append(
            f"The current harness, {chosen.id} ({chosen.sha[:12]}), is used in place of .maf/roles.yaml. "
            "Run `maf harness set-current --unset` to use the file."
        )
    return Project(
        settings=settings,
        harness=chosen,
        policy=rules,
        config_digest=digest(settings.model_dump(mode="json", exclude_unset=True)),
        warnings=(*warnings, *chosen.warnings),
        root=repo.root,
        source=source,
        policy_name=policy_name,
        aiignore=read_aiignore(source, present),
    )


def minted_harness(root: Path, source: FileSource | None = None) -> Harness:
    """The harness that the config describes, whatever is current. Reads come from `source`, by default the disk."""
    source = source or Directory(root)
    return _mint(source, _present(source), None, [])


def _present(source: FileSource) -> list[str]:
    """The source's files, with those of a `.maf` that git ignores or that is a link."""
    files, in_folder = source.files(), source.listing(".maf")
    if ".maf" in files and not in_folder:
        raise ConfigError(
            ".maf is a file, a broken link or a submodule, so its configuration cannot be read.",
            "Make it a plain folder of this repository.",
        )
    return sorted(dict.fromkeys([*files, *in_folder]))


def _mint(source: FileSource, present: list[str], override: Path | None, warnings: list[str]) -> Harness:
    name, value = _document(source, present, "roles", override) or (".maf/roles.yaml", {})
    file = validate(RolesFile, value, name)
    warnings += [
        f"{name}: the `promptFile` of {role.role} has no effect beside its `systemPrompt`."
        for role in file.roles
        if role.prompt_file and role.system_prompt
    ]
    return from_roles_file(file, name, _also_beside(override, source.read) if override else source.read)


def _also_beside(file: Path, read: Reader) -> Reader:
    """A roles file from elsewhere brings its own prompts."""
    beside = Directory(file.parent)
    return lambda path: beside.read(posixpath.relpath(path, ".maf")) or read(path)


def _document(
    source: FileSource, present: list[str], stem: str, override: Path | None = None
) -> tuple[str, object] | None:
    if override:
        return str(override), parse_yaml(read_file(override), str(override))
    name = locate(present, stem)
    return (name, parse_yaml(read_listed(source, name), name)) if name else None
