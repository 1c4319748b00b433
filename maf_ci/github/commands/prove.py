"""`/maf prove`: judges the pull request's own commits, whoever wrote them, and publishes the proof."""

from maf_ci.core.store import Store
from maf_ci.github.client.api import Api
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.steps.proving import Prover
from maf_ci.github.commands.steps.run_request import job_signer
from maf_ci.github.event.access import CodeGuard, can_write
from maf_ci.github.event.pulls import read_pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.trusted import default_branch_name, load_trusted
from maf_ci.github.publish.records import RecordKeeper
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import mark_unfinished, prove_status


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
    records = RecordKeeper(runner, origin.repo, store, job_signer(runner))
    return Prover(runner, api, origin, trusted, store, records).prove(asked, pull, status)
