"""`maf init`."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from maf_ci.attest.keys import KEYS_FOLDER, create_key_pair, user_key_dir
from maf_ci.checks.detect.hosting import hosting
from maf_ci.checks.detect.left_out import left_out, listing
from maf_ci.checks.detect.survey import survey
from maf_ci.checks.detect.tree import Tree
from maf_ci.cli import options
from maf_ci.cli.action_reference import PLACEHOLDER, Reference, installed_from
from maf_ci.cli.starter_config import starter_config
from maf_ci.cli.starter_workflows import ci_workflows, starter_workflows
from maf_ci.config.names import locate
from maf_ci.config.source import Checkout, Directory
from maf_ci.core.errors import ConfigError
from maf_ci.core.text import inert_log
from maf_ci.workspace.repo import Repo

_CONFIG = ".maf/config.yaml"
_WORKFLOWS = ".github/workflows/maf-*.yml"
# Workflows from maf 0.1.0 name this, and whoever registers it could run code in them.
_NEVER_PUBLISHED = "maf-ci/maf-ci"
# No one layout passes under all of Prettier's settings. Before `---`, this comment covers the whole file.
_NOT_FOR_PRETTIER = "# prettier-ignore\n---\n"
_UNPINNED = re.compile(r"^[ -]*(uses|image): (?!.*(?:[0-9a-f]{40}|#)).*", re.M)


@click.command("init")
@click.option("--host/--container", default=None, help="Run the action on the runner, or in its image. Detected.")
@click.option(
    "--action",
    "named",
    metavar="OWNER/NAME@REF",
    help="The action that the workflows use. By default, the commit on GitHub that maf was installed from.",
)
@click.option("--unasked", is_flag=True, help="Also write a workflow that fixes pull requests whose CI fails.")
@click.option("--design", "goal", metavar="GOAL", help="Also have a model propose roles, a plan and a policy for this.")
@options.directory
@options.backend
@options.as_json
def command(
    host: bool | None,
    named: str | None,
    unasked: bool,
    goal: str | None,
    directory: Path,
    as_json: bool,
    **backend: Any,
) -> int:
    """Write a config, workflows and a key pair for this repository. Overwrites nothing."""
    if goal is None and any(backend.values()):
        raise click.UsageError("The backend's flags are for --design. To keep a choice, write it in the config.")
    action = installed_from() if named is None else Reference.parse(named)
    repo = Repo.open(directory)
    for folder in (".maf", ".github/workflows"):
        Checkout(repo).require_on_disk(folder)
    found = survey(Tree(repo.root, repo.index.listed()))
    needs = hosting(found, force_host=bool(host))
    host = bool(needs.why_host) if host is None else host
    watched = ci_workflows(Tree(repo.root, repo.index.listed()))
    if unasked and not watched:
        raise ConfigError("No workflow runs on a push or a pull request.", "Add your CI first, or leave out --unasked.")
    workflows = starter_workflows(
        host=host,
        action=action or PLACEHOLDER,
        services=needs.services,
        setup_steps=needs.steps,
        watched=watched if unasked else (),
    )
    files = {_config_path(repo.root): starter_config(found, needs)}
    files |= {path: _UNPINNED.sub(_as_in_own_workflows, text) for path, text in workflows.items()}
    if _uses_prettier(found.root):
        files = {path: _NOT_FOR_PRETTIER + text for path, text in files.items()}
    for path in (*files, f"{KEYS_FOLDER}/key"):
        if not (repo.root / path).parent.resolve().is_relative_to(repo.root):
            raise ConfigError(
                f"{os.path.dirname(path)} leads out of the repository.", "Replace the link with a folder."
            )

    kept = [path for path in files if os.path.lexists(repo.root / path)]
    written = [path for path in files if path not in kept]
    keys = [key.relative_to(repo.root).as_posix() for key in sorted((repo.root / KEYS_FOLDER).glob("*.pub"))]
    pair = None if keys else create_key_pair(repo.root)
    for path in written:
        (repo.root / path).parent.mkdir(parents=True, exist_ok=True)
        with open(repo.root / path, "x", encoding="utf-8") as file:
            file.write(files[path])
    if pair:
        written.append(pair.public_path.relative_to(repo.root).as_posix())
    private = str(pair.private_path) if pair else None

    setup = found.setup
    lines = [f"Detected setup: {setup}"] if setup else []
    lines += [f"Detected check {check.name}: {check.run}" for check in found.checks]
    unused = left_out(found, setup, found.checks)
    if unused:
        lines += ["Left out these steps of your CI:", *(f"  {line}" for line in listing(unused))]
    if host and needs.why_host:
        lines.append(f"The workflows use host/, because {needs.why_host}.")
    lines += [f"Wrote {path}" for path in written]
    lines += [f"Kept {path}, which exists" for path in (*kept, *keys)]
    if private:
        lines.append(f"Wrote the private key outside the repository: {private}")
    if action and not set(workflows).isdisjoint(written):
        lines.append(f"The new workflows use the action {action.uses(host=host)}.")
    steps = _repairs(repo.root, list(workflows), action)
    steps += _steps_left(private or _earlier_key(keys), needs_checks=not found.checks and _CONFIG in written)
    lines += ["", "Steps left:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1))]
    if watched and not unasked and not (repo.root / ".github/workflows/maf-unasked.yml").exists():
        lines += ["", "To have maf fix failed CI without being asked: maf init --unasked"]
    click.echo(inert_log("\n".join(lines)), err=as_json)
    result: dict[str, Any] = {"written": written, "kept": [*kept, *keys], "host": host, "privateKey": private}
    result["leftOut"] = [asdict(step) for step in unused]
    result["action"] = action.uses(host=host) if action else None
    status = 0
    if goal is not None:
        from maf_ci.cli.designing import propose

        status, result["design"] = propose("designer", goal, repo.root, as_json, **backend)
    if as_json:
        click.echo(json.dumps({**result, "steps": steps}))
    return status


def _config_path(root: Path) -> str:
    """The config that is there, in whichever spelling, or else the usual name."""
    return locate(Directory(root).listing(".maf"), "config") or _CONFIG


def _uses_prettier(root: Tree) -> bool:
    if root.matching(r"(?:.*/)?(?:\.prettierrc[^/]*|\.prettierignore|prettier\.config\.\w+)"):
        return True
    callers = root.matching(r"(?:.*/)?package\.json|\.pre-commit-config\.yaml|Makefile|\.github/workflows/[^/]+")
    return any("prettier" in root.text(path).lower() for path in callers)


def _as_in_own_workflows(line: re.Match[str]) -> str:
    audit = "unpinned-uses" if line[1] == "uses" else "unpinned-images"
    return f"{line[0]} # zizmor: ignore[{audit}] as in your own workflow"


def _repairs(root: Path, paths: list[str], action: Reference | None) -> list[str]:
    """What stops the workflows from running, those that were there already included."""
    tree = Tree(root, paths)
    unowned = {PLACEHOLDER.repository, _NEVER_PUBLISHED} - {action.repository if action else ""}
    repairs = []
    for repository in sorted(unowned):
        uses = re.compile(rf"^[ -]*uses: ({repository})(?:/host)?@(\S+)", re.M)
        found = next(filter(None, (uses.search(tree.text(path)) for path in paths)), None)
        if found and action:
            repairs.append(
                f"Name the action. In {_WORKFLOWS}, replace {repository} with {action.repository}, "
                f"and {found[2]} with {action.ref}."
            )
        elif found:
            repairs.append(
                "Name the action, or no workflow can run: maf cannot tell where on GitHub it was installed from. "
                f"Push maf's source to an account of yours. Then, in {_WORKFLOWS}, replace {repository} with that "
                f"repository and {found[2]} with its commit. Or delete those files, and run "
                "`maf init --action OWNER/NAME@REF`."
            )
    repairs += [
        f"Delete {path} and run `maf init` again: GitHub blocks its event, pull_request_target, in public repositories."
        for path in paths
        if re.search(r"^[^#\n]*\bpull_request_target\b", tree.text(path), re.M)
    ]
    return repairs


def _earlier_key(public_keys: Sequence[str]) -> str | None:
    """The private half of one of these, if it is still where `maf init` or `maf keygen` put it."""
    files = (user_key_dir() / Path(key).with_suffix(".pem").name for key in public_keys)
    return next((str(file) for file in files if file.is_file()), None)


def _steps_left(private_key: str | None, *, needs_checks: bool) -> list[str]:
    key = shlex.quote(private_key) if private_key else "PRIVATE_KEY_FILE"
    return [
        *([f"No check was detected: list yours under `checks` in {_CONFIG}."] if needs_checks else []),
        "Try the setup and the checks: maf doctor",
        "Give the action a model's API key: gh secret set MAF_API_KEY",
        f"Give it the signing key: gh secret set MAF_SIGNING_KEY < {key}",
        f"Commit .maf/ and {_WORKFLOWS} to the default branch.",
        "Make `maf/verify` a required status check, so that only attested fixes merge.",
        "Require a code owner's review of .github/ and .maf/, where a pull request could add a job of that name "
        "or a key.",
        "Comment `/maf fix` on a pull request with a failing check.",
    ]
