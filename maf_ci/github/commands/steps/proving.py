"""Gives a commit its `maf/prove`: a pull request's head, whether its author pushed it or maf did."""

from dataclasses import replace

from maf_ci.core.store import Store
from maf_ci.engine.runs.entry import execute
from maf_ci.github.client.api import Api
from maf_ci.github.client.remote import Remote
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.steps.agent_clis import install_agent_clis
from maf_ci.github.commands.steps.progress import run_with_progress
from maf_ci.github.commands.steps.run_request import job_signer, run_request
from maf_ci.github.event import ci
from maf_ci.github.event.discussion import read_discussion
from maf_ci.github.event.findings import read_ledger
from maf_ci.github.event.pulls import Pull, fetch_pull, read_pull_number
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.task import background_of
from maf_ci.github.event.trusted import TrustedConfig
from maf_ci.github.publish.conclusion import Concluded
from maf_ci.github.publish.findings import post_findings
from maf_ci.github.publish.proofs import PROOF_COMMENT, ProofPublisher
from maf_ci.github.publish.records import RecordKeeper
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import pending, prove_status


class Prover:
    """Makes a proof of a pull request's head, and publishes it."""

    def __init__(
        self, runner: Runner, api: Api, origin: Remote, trusted: TrustedConfig, store: Store, records: RecordKeeper
    ) -> None:
        self._runner = runner
        self._api = api
        self._origin = origin
        self._trusted = trusted
        self._store = store
        self._records = records

    def prove(self, asked: ActionRequest, pull: Pull, status: StatusComment) -> int:
        """Returns the exit status."""
        runner, api, origin, trusted, store = self._runner, self._api, self._origin, self._trusted, self._store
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
            result = run_with_progress(execute, request, runner, status, self._records)
            if any(gate.blocking for gate in result.record.gates):
                # Only a posted finding can be dismissed, and no review may have found this one.
                discussion = read_discussion(runner, api, asked)
                post_findings(runner, api, origin.repo, result.record, discussion, pull.number, pull.head)
            return publisher.conclude(status, result, checkout.base, signer)

    def prove_own_commit(self, asked: ActionRequest, pull: Pull | None, fix: Concluded) -> None:
        """A push with the job's token starts no workflow. A failure here is a warning: the fix has been delivered."""
        runner, api = self._runner, self._api
        with runner.warn_on_failure("maf could not prove its own commit"), runner.keeping_outputs():
            holder = read_pull_number(api, fix.opened) if fix.opened else pull
            if holder and self._is_expected(holder):
                asked = replace(asked, verb="prove", pull=holder.number, issue=None, comment=None, in_thread=False)
                self.prove(asked, replace(holder, head=fix.commit), StatusComment(runner, api, holder.number))

    def _is_expected(self, pull: Pull) -> bool:
        """Where the last head had no proof and none is required, the checks are not run again for one."""
        context = prove_status(pull.base_branch, self._trusted.branch.name)
        had_one = ci.status_of(self._runner, self._api, pull.head, context) is not None
        return had_one or context in ci.required_checks(self._runner, self._api, pull.base_branch)
