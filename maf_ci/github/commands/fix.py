"""`/maf fix`: runs the engine on the pull request or the branch, and delivers what it proved."""

from contextlib import ExitStack
from dataclasses import replace

from maf_ci.core.store import Store
from maf_ci.engine.runs.entry import execute
from maf_ci.github.client.api import Api
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.steps.agent_clis import install_agent_clis
from maf_ci.github.commands.steps.progress import run_with_progress
from maf_ci.github.commands.steps.proving import Prover
from maf_ci.github.commands.steps.reviewing import OwnCommitReviewer
from maf_ci.github.commands.steps.run_request import job_signer, run_request
from maf_ci.github.event import ci
from maf_ci.github.event.access import CodeGuard
from maf_ci.github.event.discussion import read_discussion
from maf_ci.github.event.findings import read_ledger
from maf_ci.github.event.pulls import fetch_pull, read_pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.task import background_of, task_of
from maf_ci.github.event.trusted import load_trusted
from maf_ci.github.publish.conclusion import publish_result
from maf_ci.github.publish.delivery import delivery_asked, destination_of
from maf_ci.github.publish.memory import SharedMemory
from maf_ci.github.publish.records import RecordKeeper
from maf_ci.github.publish.signed_commit import commit_maker
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import REVIEW_STATUS, RUN_STATUS, pending


def answer(asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, store: Store) -> int:
    # Read the rules from the default branch, and check that this code may run.
    origin = open_origin(runner)
    trusted = load_trusted(runner, api, origin, asked.pull)
    delivery = delivery_asked(runner, trusted.settings)
    pull = read_pull(api, asked) if asked.pull else None
    if pull:
        CodeGuard(runner, api, origin).check(asked, pull, trusted.settings)
    # The conversation holds maf's last status comment, so it is read before that is replaced.
    discussion = read_discussion(runner, api, asked)
    task = task_of(asked, runner, api, discussion)
    if not asked.unasked:
        status.announce()

    # Fetch the commit to start from.
    checkout = fetch_pull(origin, pull, trusted.branch) if pull else None
    destination = destination_of(asked, runner, delivery, checkout, trusted.branch.name)
    start = pull.head if pull else trusted.branch.fetch_tip_of(destination.branch, origin)
    base = checkout.base if checkout else None

    # Say what the engine is to do.
    signer = job_signer(runner)
    request = replace(
        run_request(asked, runner, pull, store, signer, trusted_ref=trusted.branch.tip, threads=task.threads),
        command="fix" if asked.verb == "fix" else "run",
        start=start,
        base=base,
        base_name=pull.base_branch if pull else "",
        no_merge=destination.why_no_merge,
        instruction=task.instruction,
        conversation=task.conversation,
        background=background_of(pull, runner),
        make_commit=commit_maker(runner, api, origin, trusted.settings, destination),
    )
    request = read_ledger(runner, api, discussion).added_to(request)
    if asked.verb == "fix" and not asked.issue:
        failures = ci.failures_of(runner, api, origin.repo, start, base, trusted.settings.github.ignore_checks)
        review_failed = pull is not None and ci.has_failed(runner, api, start, REVIEW_STATUS)
        request = replace(request, ci_failures=failures, review_base=review_failed)

    # Run it, and publish the result.
    memory = SharedMemory(runner, origin, trusted, signer, store)
    records = RecordKeeper(runner, origin.repo, store, signer)
    # What is put on this stack comes last, so that it never holds up a fix.
    with ExitStack() as afterwards:
        with pending(runner, api, pull.head if pull else None, RUN_STATUS):
            install_agent_clis(request, trusted.project, store)
            memory.recall(request.command)
            result = run_with_progress(execute, request, runner, status, records)
            afterwards.callback(memory.share, result.run_id)
            concluded = publish_result(asked, runner, api, status, origin, result, destination, trusted.branch)
        if concluded.commit:
            status.leave_alone()
            OwnCommitReviewer(runner, api, origin.repo, trusted, records).review(asked, pull, request, result)
            Prover(runner, api, origin, trusted, store, records).prove_own_commit(asked, pull, concluded)
    return concluded.exit_status
