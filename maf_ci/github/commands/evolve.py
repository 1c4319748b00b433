"""`command: evolve`: proposes a better harness in a pull request, with the evidence. Merging it is the approval."""

import json

from maf_ci.config.harness import Harness
from maf_ci.config.harness_diff import differences
from maf_ci.config.harness_store import FOLDER, HarnessStore
from maf_ci.core.errors import MafError
from maf_ci.core.git_entries import FILE_MODE, Entry
from maf_ci.core.store import Store
from maf_ci.core.text import shorten
from maf_ci.github.client import artifacts
from maf_ci.github.client.api import Api, Json
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.steps.agent_clis import install_agent_clis
from maf_ci.github.commands.steps.evaluation import count_input, max_cost, open_corpus, refuse_a_pull_requests_event
from maf_ci.github.commands.steps.run_request import job_signer, run_request
from maf_ci.github.event.pulls import read_pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.trusted import TrustedConfig, load_trusted
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.goldens.bench import Bench
from maf_ci.meta.evolve.evidence import Evolution
from maf_ci.meta.evolve.loop import Bounds, Evolver, spending_for
from maf_ci.report import escape
from maf_ci.workspace import trees
from maf_ci.workspace.repo import Repo

# Not the bot's name, which the merge gate keeps for attested fixes.
_AUTHOR = "maf evolve"
_MAX_ROWS = 30


def answer(asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, store: Store) -> int:
    refuse_a_pull_requests_event(asked)
    bounds = Bounds(rounds=count_input(runner, "rounds", Bounds.rounds))
    waiting = _open_proposal(api)
    if waiting:
        return runner.skip(f"Pull request {waiting['number']} proposes a harness already. Merge or close it first.")
    origin = open_origin(runner)
    trusted = load_trusted(runner, api, origin, asked.pull)
    pull = read_pull(api, asked) if asked.pull else None

    with open_corpus(runner, origin.repo, trusted.branch.tip) as cases:
        if cases is None:
            return 0
        spending = spending_for(max_cost(runner))
        signer = job_signer(runner)
        request = run_request(asked, runner, pull, store, signer, trusted_ref=None)
        install_agent_clis(request, trusted.project, store)
        bench = Bench(trusted.project, request, spending)
        runner.log(f"The first measurement, which each round may repeat: {cases.estimate(bench)}")
        evolver = Evolver(bench, cases, bounds, lambda ended, _: runner.log(ended.line))
        found = evolver.run()

    markdown = _evidence(found, trusted.project.harness, evolver.harness)
    runner.summarise(markdown)
    with runner.warn_on_failure("The evidence was not uploaded"):
        status.artifact_url = artifacts.publish(runner, "maf-evolve", {"evolution.json": found.signed(signer)})
    changed = found.harness_sha != found.start_sha
    if changed:
        title = f"Use the evolved harness {evolver.harness.sha[:12]}"
        commit = _commit_harness(origin.repo, trusted, evolver.harness, title)
        branch = origin.branch_for(f"evolve-{evolver.harness.sha[:12]}-{commit[:7]}")
        origin.push({f"refs/heads/{branch}": commit}, {f"refs/heads/{branch}": ""})
        runner.output("commit", commit)
        link = escape.link("The signed evidence", status.artifact_url) if status.artifact_url else ""
        proposal = {
            "title": title,
            "head": branch,
            "base": trusted.branch.name,
            "body": f"{markdown}\n\n{link}",
            "draft": found.waiting,
        }
        runner.output("pull-request", api.create("/pulls", proposal, lambda: _open_proposal(api))["number"])
        runner.output("delivery", "pr")
    if found.outcome == "error":
        raise MafError(found.stopped)
    if found.waiting:
        runner.output("outcome", "needs-approval")
    else:
        runner.output("outcome", "done" if changed else "no-change")
    return 0


def _open_proposal(api: Api) -> Json | None:
    """Goes by the owner as well as the branch, since a fork's branch can have any name."""
    start = (f"{api.owner}:maf/evolve-", f"{api.owner}:maf-evolve-")
    pulls = api.items("/pulls", state="open")
    return next((pull for pull in pulls if pull["state"] == "open" and pull["head"]["label"].startswith(start)), None)


def _commit_harness(repo: Repo, trusted: TrustedConfig, harness: Harness, title: str) -> str:
    """A commit on the default branch that stores both harnesses, and makes the new one current."""
    old, parent = trusted.project.harness, trusted.branch.tip
    index = {**HarnessStore(repo.root, trusted.project.source).index(), old.id: old.sha, harness.id: harness.sha}
    files = {f"{one.sha}.yaml": one.as_bytes() for one in (old, harness)}
    files |= {"index.json": (json.dumps(index, indent=2) + "\n").encode(), "CURRENT": harness.sha.encode()}
    entries = {f"{FOLDER}/{name}": Entry(FILE_MODE, repo.objects.write_blob(data)) for name, data in files.items()}
    tree = trees.edited(repo, parent, (), entries)
    return repo.objects.write_commit(tree, [parent], f"{title}\n", _AUTHOR)


def _evidence(found: Evolution, old: Harness, new: Harness) -> str:
    kept = [one for one in found.rounds if one.verdict != "rejected"]
    sensitive = " ".join(reason for one in kept for reason in one.sensitive)
    rounds = [
        (str(one.number), escape.code(one.title), one.verdict, escape.text(shorten(one.reason, 300)))
        for one in found.rounds[-_MAX_ROWS:]
    ]
    splits = dict.fromkeys(found.train, "training") | dict.fromkeys(found.held_out, "held out")
    flips = [
        (str(one.number), escape.code(flip.task_id), splits[flip.task_id], flip.account)
        for one in kept
        for flip in one.flips
    ]
    aims = [(str(one.number), escape.text(one.aim)) for one in kept if one.aim]
    parts = (
        f"### {'A harness that does better on the goldens' if kept else 'No edit did better on the goldens'}",
        f"⚠️ **This needs a careful review.** {escape.text(sensitive)}" if sensitive else "",
        escape.text(f"{found.summary} {shorten(found.stopped, 1000)}"),
        escape.block(shorten("\n".join(differences(old, new)), 20_000)) if kept else "",
        escape.table(("Round", "Edit", "Verdict", "Why"), rounds) if rounds else "",
        escape.table(("Round", "The proposer's aim"), aims[:_MAX_ROWS]) if aims else "",
        escape.table(("Round", "Golden", "Split", "Result"), flips[:_MAX_ROWS]) if flips else "",
    )
    return "\n\n".join(filter(None, parts))
