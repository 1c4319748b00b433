"""Makes a commit through the API, which GitHub signs for a bot and shows as verified."""

import base64
from functools import partial

from maf_ci.config.settings import Settings
from maf_ci.core.errors import MafError
from maf_ci.core.git_entries import Entry
from maf_ci.engine.interface.request import CommitMaker
from maf_ci.github.client.api import Api, Json
from maf_ci.github.client.remote import Remote
from maf_ci.github.client.runner import Runner
from maf_ci.github.publish.delivery import Destination

MAX_FILES = 300
"""Each file is one write, and GitHub allows 500 in an hour."""


def commit_maker(
    runner: Runner, api: Api, origin: Remote, settings: Settings, destination: Destination
) -> CommitMaker | None:
    """For `RunRequest.make_commit`. None leaves the commit to the engine."""
    if settings.github.verified_commits and not destination.takes_only_suggestions:
        return partial(commit_through_api, runner, api, origin)
    return None


def commit_through_api(
    runner: Runner, api: Api, origin: Remote, tree: str, parent: str, message: str, merged: str = ""
) -> str:
    """Moves no ref: the commit is attested under its final sha, and pushed like any other."""
    repo = origin.repo
    changes = repo.diffs.entries(parent, tree)
    # GitHub has the files that a merge takes from the base, and a submodule's commit is only named.
    known = set(repo.objects.blobs(merged).values()) if merged else set()
    written = [one for one in changes if one.new.id not in known and not one.new.is_submodule]
    if len(written) > MAX_FILES:
        raise MafError(f"A verified commit can change {MAX_FILES} files.", "Turn `github.verifiedCommits` off.")
    entries: list[Json] = []
    for change in changes:
        if change.status == "D":
            entries.insert(0, _tree_entry(change.path, change.old, sha=None))
            continue
        if change in written:
            content = base64.b64encode(repo.objects.read(change.new.id)).decode()
            api.write("POST", "/git/blobs", {"content": content, "encoding": "base64"})
        entries.append(_tree_entry(change.path, change.new, change.new.id))
    made = api.write("POST", "/git/trees", {"base_tree": repo.resolve(parent, "tree"), "tree": entries})
    if made["sha"] != tree:
        raise MafError("GitHub built another tree than the one that was checked.", "Turn `github.verifiedCommits` off.")
    parents = [parent, merged] if merged else [parent]
    commit = api.write("POST", "/git/commits", {"message": message, "tree": tree, "parents": parents})
    if not (commit.get("verification") or {}).get("verified"):
        runner.warn("GitHub did not sign the commit. It signs for the job's token or an App's, not a person's.")
    origin.fetch_between(parent, commit["sha"])
    return str(commit["sha"])


def _tree_entry(path: str, entry: Entry, sha: str | None) -> Json:
    return {"path": path, "mode": entry.mode, "type": "commit" if entry.is_submodule else "blob", "sha": sha}
