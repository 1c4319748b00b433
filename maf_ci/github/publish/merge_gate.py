"""The merge gate's verdict on a range of commits, and its status."""

import re
from functools import cache

from maf_ci.attest.history import commits_between
from maf_ci.attest.merge_gate import verify_range
from maf_ci.attest.verdicts import RangeVerdict
from maf_ci.github.client import artifacts
from maf_ci.github.client.api import Api, ApiError
from maf_ci.github.client.remote import Remote
from maf_ci.github.client.runner import Runner
from maf_ci.github.publish.records import artifact_name
from maf_ci.github.publish.statuses import set_status


class MergeGate:
    """Verifies commits with what only GitHub has: bundles in artifacts, and the original commits of a squash."""

    def __init__(self, runner: Runner, api: Api, origin: Remote) -> None:
        self._runner = runner
        self._api = api
        self._origin = origin

    def judge(self, base: str, head: str, trusted_ref: str) -> RangeVerdict:
        """The commits and the notes must have been fetched."""
        self._fetch_for_merges(base, head)
        return verify_range(
            self._origin.repo,
            base,
            head,
            trusted_ref=trusted_ref,
            secret=self._runner.input("signing-key") or None,
            repository=self._runner.repository,
            fetch_bundle=cache(self._fetch_bundle),
            original_head=self._original_head,
        )

    def _fetch_for_merges(self, base: str, head: str) -> None:
        """The gate makes each of maf's merges again."""
        for commit in commits_between(self._origin.repo, base, head):
            if commit.claims_maf and len(commit.parents) == 2:
                self._origin.fetch_for_merge(*commit.parents)

    def _fetch_bundle(self, run_id: str) -> bytes | None:
        with self._runner.warn_on_failure("maf could not look for a bundle among the artifacts"):
            for files in artifacts.downloads(self._api, artifact_name(run_id)):
                bundle = files.get(f"{run_id}.bundle.json")
                if bundle:
                    return bundle
        return None

    def _original_head(self, commit: str) -> str | None:
        """The head of the pull request that a squash merge or the merge queue made this commit from."""
        group = self._runner.event.get("merge_group") or {}
        queued = re.search(r"/pr-(\d+)-\w+$", group.get("head_ref", ""))
        try:
            if queued and commit == group["head_sha"]:
                pull = self._api.get(f"/pulls/{queued[1]}")
            else:
                merged = self._api.items(f"/commits/{commit}/pulls")
                pull = next((each for each in merged if each.get("merge_commit_sha") == commit), None)
        except ApiError as error:
            if error.status not in (404, 422):
                self._runner.warn(f"maf could not look for a squash's original commits: {error}")
            return None
        if pull is None:
            return None
        self._origin.fetch_between(commit, pull["head"]["sha"])
        self._fetch_for_merges(commit, pull["head"]["sha"])
        return str(pull["head"]["sha"])


def mark_verdict(runner: Runner, api: Api, head: str, context: str, verdict: RangeVerdict) -> bool:
    """Returns whether the status was set."""
    return set_status(runner, api, head, context, "success" if verdict.passed else "failure", verdict.summary)
