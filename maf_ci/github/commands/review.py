"""`/maf review`: the security gate alone. It runs none of the pull request's code, so it is open to forks."""

from dataclasses import replace

from maf_ci.core.store import Store
from maf_ci.engine.runs.entry import execute
from maf_ci.github.client.api import Api
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.steps.agent_clis import install_agent_clis
from maf_ci.github.commands.steps.progress import run_with_progress
from maf_ci.github.commands.steps.reviewing import publish_review
from maf_ci.github.commands.steps.run_request import job_signer, run_request
from maf_ci.github.event.access import CodeGuard
from maf_ci.github.event.discussion import read_discussion
from maf_ci.github.event.findings import read_ledger
from maf_ci.github.event.pulls import fetch_pull, read_pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.task import background_of
from maf_ci.github.event.trusted import load_trusted
from maf_ci.github.publish.conclusion import report_ending
from maf_ci.github.publish.memory import SharedMemory
from maf_ci.github.publish.records import RecordKeeper
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import REVIEW_STATUS, mark_unfinished, pending


def answer(asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, store: Store) -> int:
    pull = read_pull(api, asked)
    try:
        origin = open_origin(runner)
        trusted = load_trusted(runner, api, origin, asked.pull)
    except BaseException:
        mark_unfinished(runner, api, pull.head, REVIEW_STATUS)
        raise
    # A plug-in scanner may load code from the tree, and only on pull_request does a fork's job hold no secret.
    if trusted.settings.gate.scanners and pull.fork and runner.event_name != "pull_request":
        CodeGuard(runner, api, origin).check(asked, pull, trusted.settings)
    # Every push is reviewed, and a comment for each would bury the fix's own.
    if asked.comment:
        status.announce()
    with pending(runner, api, pull.head, REVIEW_STATUS):
        checkout = fetch_pull(origin, pull, trusted.branch)
        signer = job_signer(runner)
        request = replace(
            run_request(asked, runner, pull, store, signer, trusted_ref=trusted.branch.tip),
            command="review",
            start=pull.head,
            base=checkout.base,
            background=background_of(pull, runner),
        )
        request = read_ledger(runner, api, read_discussion(runner, api, asked)).added_to(request)
        install_agent_clis(request, trusted.project, store)
        SharedMemory(runner, origin, trusted, signer, store).recall(request.command)
        records = RecordKeeper(runner, origin.repo, store, signer)
        result = run_with_progress(execute, request, runner, status, records)
        publish_review(asked, runner, api, origin.repo, result)
    return report_ending(runner, status, result)
