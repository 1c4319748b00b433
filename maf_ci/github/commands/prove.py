"""`/maf prove`: judges the pull request's own commits, whoever wrote them, and publishes the proof."""

from dataclasses import replace

from maf_ci.core.store import Store
from maf_ci.engine.runs.entry import execute
from maf_ci.github.client.api import Api
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.steps.agent_clis import install_agent_clis
from maf_ci.github.commands.steps.progress import run_with_progress
from maf_ci.github.commands.steps.run_request import job_signer, run_request
from maf_ci.github.event.access import CodeGuard, can_write
from maf_ci.github.event.discussion import read_discussion
from maf_ci.github.event.findings import read_ledger
from maf_ci.github.event.pulls import fetch_pull, read_pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.task import background_of
from maf_ci.github.event.trusted import default_branch_name, load_trusted
from maf_ci.github.publish.findings import post_findings
from maf_ci.github.publish.proofs import PROOF_COMMENT, ProofPublisher
from maf_ci.github.publish.records import RecordKeeper
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import mark_unfinished, pending, prove_status


def answer(asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, store: Store) -> int:
    pull = read_pull(api, asked)
    # Whoever pushed to a branch of this repository could run code in its workflows anyway. A fork's author could not.
    is_pull_request_event = bool(asked.seen_head) and not asked.comment
    if pull.fork and is_pull_request_event and (asked.by_bot or not can_write(api, asked.actor)):
        return runner.skip("A fork's code runs only when someone with write access asks. They can comment /maf prove.")
    try:
        origin = open_origin(runner)
        trusted = load_trusted(runner, api, origin, asked.pull)
    except BaseException:
        # The job itself stays green, so only the status can say that it failed.
        mark_unfinished(runner, api, pull.head, prove_status(pull.base_branch, default_branch_name(runner, api)))
        raise
    CodeGuard(runner, api, origin).check(asked, pull, trusted.settings)
    status.announce(PROOF_COMMENT)

    signer = job_signer(runner)
    publisher = ProofPublisher(runner, api, origin, pull, trusted.branch)
    with pending(runner, api, pull.head, publisher.context):
        checkout = fetch_pull(origin, pull, trusted.branch)
        request = replace(
            run_request(asked, runner, pull, store, signer, trusted_ref=trusted.branch.tip),
            command="prove",
            start=pull.head,
            base=checkout.base,
            background=background_of(pull, runner),
        )
        request = read_ledger(runner, api, read_discussion(runner, api, asked)).added_to(request)
        install_agent_clis(request, trusted.project, store)
        records = RecordKeeper(runner, origin.repo, store, signer)
        result = run_with_progress(execute, request, runner, status, records)
        if any(gate.blocking for gate in result.record.gates):
            # Only a posted finding can be dismissed, and no review may have found this one.
            discussion = read_discussion(runner, api, asked)
            post_findings(runner, api, origin.repo, result.record, discussion, pull.number, pull.head)
        return publisher.conclude(status, result, checkout.base, signer)
