"""Publishes a proof: the head's note, the statuses and the comment."""

from maf_ci.attest.keys import Signer
from maf_ci.attest.notes import NOTES_REF, attach_note
from maf_ci.attest.trust import keys_at
from maf_ci.core.errors import GitError
from maf_ci.engine.interface.request import RunResult
from maf_ci.github.client.api import Api
from maf_ci.github.client.remote import NoAccess, Remote
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.branches import DefaultBranch
from maf_ci.github.event.pulls import Pull
from maf_ci.github.publish.conclusion import report_ending
from maf_ci.github.publish.merge_gate import MergeGate, mark_verdict
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import prove_status, set_status, verify_status
from maf_ci.report.proof import status_line

PROOF_COMMENT = "proof"
"""The key of its comment. It has one of its own, so that a push does not overwrite the account of a fix."""

_NOTE_RACES = 5
_STATES = {"proved": "success", "not-proved": "failure"}


class ProofPublisher:
    """Tells a pull request's readers, and its merge gate, how the proof of its head stands."""

    def __init__(self, runner: Runner, api: Api, origin: Remote, pull: Pull, default: DefaultBranch) -> None:
        self.context = prove_status(pull.base_branch, default.name)
        """The name of the proof's status."""
        self._runner = runner
        self._api = api
        self._origin = origin
        self._pull = pull
        self._default = default

    def conclude(self, status: StatusComment, result: RunResult, base: str, signer: Signer) -> int:
        """`base` is the tip of the pull request's base branch. Returns the exit status."""
        runner, pull = self._runner, self._pull
        # No gate trusts a throwaway key, and its note would take the place of one that counts.
        if result.commit and signer.source != "throwaway":
            with runner.warn_on_failure("maf could not push the proof, so the merge gate will not find it"):
                self._push_note(result)
                self._reopen_the_gate(base)
        state = _STATES.get(result.outcome, "error")
        set_status(runner, self._api, pull.head, self.context, state, status_line(result.record))
        return report_ending(runner, status, result)

    def _push_note(self, result: RunResult) -> None:
        origin = self._origin
        for _ in range(_NOTE_RACES):
            before = origin.fetch_notes()
            attach_note(origin.repo, self._pull.head, result.attestation)
            try:
                origin.push({NOTES_REF: NOTES_REF}, {})
                return
            except NoAccess:
                raise
            except GitError:
                # If another run added its note first, the next round puts this one on top of it.
                if origin.tips(NOTES_REF).get(NOTES_REF, "") == before:
                    raise
        raise GitError(f"Other runs kept changing {NOTES_REF}.", "Ask again.")

    def _reopen_the_gate(self, base: str) -> None:
        """The gate's own workflow ran when the commit was pushed, which was before there was a proof."""
        runner, origin, pull, default = self._runner, self._origin, self._pull, self._default
        context = verify_status(pull.base_branch, default.name)
        with runner.warn_on_failure(f"maf could not set {context}"):
            if keys_at(origin.repo, default.tip, runner.input("signing-key")):
                verdict = MergeGate(runner, self._api, origin).judge(base, pull.head, default.tip)
                mark_verdict(runner, self._api, pull.head, context, verdict)
