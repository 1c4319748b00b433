"""The rules that maf brings: some bind beside any policy, and the rest are the default policy."""

from collections.abc import Mapping, Sequence
from typing import Any

from maf_ci.config.checks import Generator
from maf_ci.config.policy import Rule

GENERATED = "builtin:generated:"
"""What the id of a generator's rule begins with."""
LOCK_FILES = "builtin:lock-files"
"""The id of the default rule that puts a changed lock file to a person."""
SECRET_FILES = ("builtin:env-files", "builtin:key-files")
"""The ids of the default rules that keep secrets from models."""
PROTECTED_PLACES = ("builtin:git-dir", "builtin:maf-dir", "builtin:workflows", *SECRET_FILES)
"""The ids of the rules that bind a model's command even where git ignores the file."""

_WRITE = ["fs.write", "git.add"]
_READ_OR_WRITE = ["fs.read", *_WRITE]

_KEY_FILES = [
    "**/*.{pem,key,p12,pfx,jks,keystore,ppk}",
    "**/id_{rsa,dsa,ecdsa,ed25519}*",
    "**/{.netrc,.pypirc,.git-credentials}",
    "**/.aws/credentials",
]
_LOCK_FILES = ["**/*.{lock,lockb}", "**/{package-lock.json,npm-shrinkwrap.json,pnpm-lock.yaml,go.sum,pylock.toml}"]
_MIGRATIONS = ["**/migrations/**", "**/{alembic/versions,db/migrate}/**"]
_TEST_FILES = [
    "**/{test,tests,spec,specs,__tests__,testdata}/**",
    "**/{test_*,test-*,test.*,tests.*,conftest.py}",
    "**/*[._-]{test,tests,spec}.*",
    "**/*{Test,Tests,Spec}.*",
]


def _rule(id: str, kind: str, reason: str, alternative: str = "", **predicate: Any) -> Rule:
    action = {"kind": kind, "reason": reason, "alternative": alternative}
    return Rule.model_validate({"id": f"builtin:{id}", "predicate": predicate, "action": action})


def fixed_rules() -> list[Rule]:
    return [
        _rule(
            "git-dir",
            "Deny",
            "A .git folder holds hooks, settings and credentials.",
            "Use the git tools.",
            toolId=_READ_OR_WRITE,
            pathGlob="**/.git{,/**}",
        ),
        _rule(
            "maf-dir",
            "Deny",
            ".maf holds the policy and the record of this run.",
            toolId=_WRITE,
            pathGlob=".maf{,/**}",
        ),
        _rule(
            "workflows",
            "Deny",
            "A workflow runs with the repository's secrets.",
            "Describe the change, for a maintainer to make.",
            toolId=_WRITE,
            pathGlob=[".github", ".github/workflows{,/**}"],
        ),
    ]


def generated_rule(generator: Generator) -> Rule:
    """Its globs are the generator's outputs, which are in gitignore syntax."""
    return _rule(
        f"generated:{generator.name}",
        "Deny",
        f"This file is written by the generator {generator.name!r}, never by hand.",
        f"Change its sources, then call generate.run with the name {generator.name!r}.",
        toolId="fs.write",
        pathGlob=generator.outputs,
    )


def aiignore_rules(patterns_by_file: Mapping[str, Sequence[str]]) -> list[Rule]:
    """One rule for each ignore file, whose globs are in gitignore syntax, and one that guards the files themselves."""
    rules = [
        _rule("aiignore", "Deny", f"{file} keeps this file from models.", pathGlob=patterns)
        for file, patterns in patterns_by_file.items()
        if patterns
    ]
    if rules:
        files = [f"/{file}" for file in patterns_by_file]
        rules.append(_rule("aiignore", "Deny", "This file says what models may see.", toolId=_WRITE, pathGlob=files))
    return rules


def default_rules() -> list[Rule]:
    secrets, tester = "This file may hold secrets.", "The tester changes only test files."
    generate = "If a generator writes it, call generate.run."
    templates = "**/.env*.{example,sample,template}"
    return [
        _rule("env-files", "Deny", secrets, toolId=_WRITE, pathGlob="**/.env*"),
        _rule("env-files", "Deny", secrets, toolId="fs.read", pathGlob="**/.env*", allowedPathGlobs=templates),
        _rule("key-files", "Deny", secrets, toolId=_READ_OR_WRITE, pathGlob=_KEY_FILES),
        _rule("tester-tests-only", "Deny", tester, toolId=_WRITE, agentRole="tester", pathGlob=".github/**"),
        _rule("tester-tests-only", "Deny", tester, toolId=_WRITE, agentRole="tester", allowedPathGlobs=_TEST_FILES),
        _rule(
            "lock-files",
            "Escalate",
            "A lock file decides which code is installed.",
            generate,
            toolId="fs.write",
            pathGlob=_LOCK_FILES,
        ),
        _rule(
            "migrations",
            "Escalate",
            "A migration changes stored data.",
            generate,
            toolId="fs.write",
            pathGlob=_MIGRATIONS,
        ),
        _rule(
            "local-actions",
            "Escalate",
            "Workflows run this code with the repository's secrets.",
            toolId="fs.write",
            pathGlob=".github/actions/**",
        ),
    ]
