"""Pull requests, each read once and pinned."""

from dataclasses import dataclass
from itertools import islice

from maf_ci.core.errors import ConfigError
from maf_ci.github.client.api import Api, Json, is_bot
from maf_ci.github.client.remote import Remote
from maf_ci.github.event.branches import DefaultBranch
from maf_ci.github.event.request import ActionRequest

_RECENT_PULLS = 300


@dataclass(frozen=True)
class Pull:
    """What maf needs to know of a pull request."""

    number: int
    title: str
    body: str
    author: str
    by_bot: bool
    is_open: bool
    head: str
    branch: str
    base_branch: str
    fork: bool
    head_repository: str
    """Empty if the fork has been deleted."""
    last_push_at_most: str
    """GitHub's own timestamps that no push to the branch can be later than."""


@dataclass(frozen=True)
class PullCheckout:
    """A pull request whose commits the checkout holds, with the history that joins them to its base."""

    pull: Pull
    base: str
    """The tip of its base branch."""


def read_pull(api: Api, asked: ActionRequest) -> Pull:
    """The one that the command is about."""
    if asked.pull is None:
        raise ConfigError(
            f"`{asked.verb}` works on a pull request, and this event names none.",
            "Use it on a pull request, or set the `pull-request` input.",
        )
    return read_pull_number(api, asked.pull)


def read_pull_number(api: Api, number: int) -> Pull:
    return _from_reply(api.get(f"/pulls/{number}"), number, api.repository)


def fetch_pull(origin: Remote, pull: Pull, default: DefaultBranch) -> PullCheckout:
    """Fetches commits, and changes no file of the checkout."""
    base = default.fetch_tip_of(pull.base_branch, origin)
    origin.fetch_for_merge(base, pull.head)
    return PullCheckout(pull, base)


def pulls_of_run(api: Api, run: Json) -> list[Pull]:
    """The open pull requests whose head is the commit that a workflow ran on.

    GitHub leaves the run's own `pull_requests` empty for a fork, and so too the list of a commit's pull requests.
    """
    owner = (run.get("head_repository") or {}).get("full_name", "").partition("/")[0]
    listed: list[Json] = []
    if owner and run.get("head_branch"):
        listed = list(api.items("/pulls", state="open", head=f"{owner}:{run['head_branch']}"))
    if not listed:
        # The fork is gone, or has another name by now. The pull request had an event just now, so it is a recent one.
        listed = list(islice(api.items("/pulls", state="open", sort="updated", direction="desc"), _RECENT_PULLS))
    current = [pull for pull in listed if pull["head"]["sha"] == run["head_sha"]]
    return [_from_reply(pull, pull["number"], api.repository) for pull in current]


def _from_reply(pull: Json, number: int, repository: str) -> Pull:
    source = pull["head"].get("repo") or {}
    bounds = (source["pushed_at"], pull.get("updated_at")) if source.get("pushed_at") else ()
    return Pull(
        number=number,
        title=pull.get("title") or "",
        body=pull.get("body") or "",
        author=(pull.get("user") or {}).get("login", ""),
        by_bot=is_bot(pull.get("user") or {}),
        is_open=pull.get("state", "open") == "open",
        head=pull["head"]["sha"],
        branch=pull["head"]["ref"],
        base_branch=pull["base"]["ref"],
        fork=source.get("full_name", "").lower() != repository.lower(),
        head_repository=source.get("full_name", ""),
        last_push_at_most=min(filter(None, bounds), default=""),
    )
