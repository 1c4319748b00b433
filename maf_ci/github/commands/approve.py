"""`/maf approve`: resumes a run that stopped for an approval, and delivers what it proved."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from maf_ci.core.errors import ConfigError
from maf_ci.core.store import Store
from maf_ci.engine.runs.entry import resume
from maf_ci.github.client.api import Api
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.steps import approval
from maf_ci.github.commands.steps.agent_clis import install_agent_clis
from maf_ci.github.commands.steps.progress import run_with_progress
from maf_ci.github.commands.steps.proving import Prover
from maf_ci.github.commands.steps.reviewing import OwnCommitReviewer
from maf_ci.github.commands.steps.run_request import job_signer, run_request
from maf_ci.github.event.access import CodeGuard, Refusal
from maf_ci.github.event.pulls import fetch_pull, read_pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.trusted import load_trusted
from maf_ci.github.publish.conclusion import publish_result
from maf_ci.github.publish.delivery import delivery_asked, destination_of
from maf_ci.github.publish.memory import SharedMemory
from maf_ci.github.publish.proofs import PROOF_COMMENT, ProofPublisher
from maf_ci.github.publish.records import RecordKeeper
from maf_ci.github.publish.signed_commit import commit_maker
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import RUN_STATUS, pending


def answer(asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, store: Store) -> int:
    if asked.by_bot:
        # An agent is listed in `allowedBots` to have its CI fixed, and must not vouch for a change.
        raise Refusal("Only a person can give an approval.", "Ask a maintainer.")
    wanted = _approval_id(asked.argument)
    origin = open_origin(runner)
    trusted = load_trusted(runner, api, origin, asked.pull)
    delivery = delivery_asked(runner, trusted.settings)
    pull = read_pull(api, asked) if asked.pull else None
    if pull:
        CodeGuard(runner, api, origin).check(asked, pull, trusted.settings)
    checkout = fetch_pull(origin, pull, trusted.branch) if pull else None
    destination = destination_of(asked, runner, delivery, checkout, trusted.branch.name)

    # Bring the stopped run back from its artifact.
    signer = job_signer(runner)
    signed = approval.find_signed_run(api, wanted, approval.trusted_keys(origin.repo, trusted.branch.tip, signer))
    stopped = approval.restore_log(signed, store)
    approval.check_place(stopped.started, wanted, runner.repository, asked.number)
    approval.check_still_open(origin, signed, wanted, pull)
    if stopped.started.base_tip:
        origin.fetch_for_merge(stopped.started.base_tip, stopped.started.parent)
    approval.restore_checkpoints(origin, signed, store)

    request = replace(
        run_request(asked, runner, pull, store, signer, trusted_ref=trusted.branch.tip),
        base=checkout.base if checkout else None,
        approvals={wanted: asked.actor},
        make_commit=commit_maker(runner, api, origin, trusted.settings, destination),
    )
    memory = SharedMemory(runner, origin, trusted, signer, store)
    records = RecordKeeper(runner, origin.repo, store, signer)
    go_on = partial(resume, run_id=stopped.run_id)
    is_proof = bool(stopped.started.head)
    if is_proof and checkout:
        if origin.repo.merge_base(checkout.base, checkout.pull.head) != stopped.started.parent:
            raise Refusal(f"Approval {wanted} is for the change against another base.", "Comment `/maf prove`.")
        publisher = ProofPublisher(runner, api, origin, checkout.pull, trusted.branch)
        with pending(runner, api, checkout.pull.head, publisher.context):
            with _refused_unless_begun(status), approval.using_up(origin, wanted, asked.actor, stopped.started.parent):
                status.take_over(PROOF_COMMENT)
                result = run_with_progress(go_on, request, runner, status, records, earlier=stopped.events)
            return publisher.conclude(status, result, checkout.base, signer)

    with ExitStack() as afterwards:
        with pending(runner, api, pull.head if pull else None, RUN_STATUS):
            with _refused_unless_begun(status), approval.using_up(origin, wanted, asked.actor, stopped.started.parent):
                status.take_over()
                install_agent_clis(request, trusted.project, store)
                memory.recall(request.command)
                result = run_with_progress(go_on, request, runner, status, records, earlier=stopped.events)
            afterwards.callback(memory.share, result.run_id)
            concluded = publish_result(asked, runner, api, status, origin, result, destination, trusted.branch)
        if concluded.commit:
            status.leave_alone()
            OwnCommitReviewer(runner, api, origin.repo, trusted, records).review(asked, pull, request, result)
            Prover(runner, api, origin, trusted, store, records).prove_own_commit(asked, pull, concluded)
    return concluded.exit_status


@contextmanager
def _refused_unless_begun(status: StatusComment) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        # The run did not start. The status comment still shows the request, which still stands.
        status.leave_alone()
        raise Refusal(error.cause, error.remedy) from error


def _approval_id(argument: str) -> str:
    first_word = next(iter(argument.split()), "")
    given = first_word.strip("`'\".,").lower()
    if not re.fullmatch(r"[0-9a-f]{8,64}", given):
        raise Refusal("`/maf approve` needs the id of a request.", "Copy the command from maf's status comment.")
    return given
