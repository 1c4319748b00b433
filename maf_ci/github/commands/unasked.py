"""`command: fix` when a pull request's CI has failed: decides whether to fix it though nobody asked."""

from dataclasses import replace

from maf_ci.config.settings import Settings
from maf_ci.core.store import Store
from maf_ci.github.client.api import Api, Json, is_bot
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.remote import Remote
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands import fix
from maf_ci.github.event import ci
from maf_ci.github.event.access import can_write, is_allowed_bot
from maf_ci.github.event.pulls import Pull, fetch_pull, pulls_of_run
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.trusted import TrustedConfig, default_branch_name, load_trusted
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import RUN_STATUS
from maf_ci.workspace.repo import RUN_TRAILER

CLAIMS = "refs/maf/unasked"


def answer(asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, store: Store) -> int:
    run = runner.event["workflow_run"]
    if run.get("conclusion") not in ("failure", "timed_out"):
        return runner.skip("That workflow did not fail.")
    pulls = [pull for pull in pulls_of_run(api, run) if not pull.fork]
    if not pulls:
        return runner.skip("That workflow did not run on the head of an open pull request from this repository.")
    pull = min(pulls, key=lambda each: each.base_branch != default_branch_name(runner, api))
    origin = open_origin(runner)
    trusted = load_trusted(runner, api, origin, pull.number)
    why_not = (
        _about_people(api, trusted.settings, pull, run.get("actor") or {"login": asked.actor})
        or _about_the_commit(runner, api, origin, trusted, pull)
        or _claim(origin, trusted, pull)
    )
    if why_not:
        return runner.skip(why_not)
    status.number = pull.number
    as_a_fix = replace(asked, verb="fix", pull=pull.number, seen_head=run["head_sha"], unasked=True)
    return fix.answer(as_a_fix, runner, api, status, store)


def _about_people(api: Api, settings: Settings, pull: Pull, pusher: Json) -> str:
    """Why not, or "". Both the author and whoever started CI could have asked for it."""
    for login, by_bot in dict.fromkeys([(pull.author, pull.by_bot), (pusher["login"], is_bot(pusher))]):
        if by_bot and not is_allowed_bot(login, settings):
            return f"{login} is a bot, and is not in `github.allowedBots`."
        if not by_bot and not (login and can_write(api, login)):
            return f"{login or 'The author'} has no write access."
    return ""


def _about_the_commit(runner: Runner, api: Api, origin: Remote, trusted: TrustedConfig, pull: Pull) -> str:
    """Why not, or ""."""
    base = fetch_pull(origin, pull, trusted.branch).base
    head = [commit for commit in origin.repo.history.between(base, pull.head) if commit.sha == pull.head]
    if not head or f"\n{RUN_TRAILER}: " in head[0].message:
        return "The head is maf's own commit, or its base holds it already."
    if ci.status_of(runner, api, pull.head, RUN_STATUS):
        return "maf has worked on this commit already."
    if not ci.failures_of(runner, api, origin.repo, pull.head, base, trusted.settings.github.ignore_checks):
        return "No job that counts has failed on this commit."
    return ""


def _claim(origin: Remote, trusted: TrustedConfig, pull: Pull) -> str:
    """Takes this head, and one of the pull request's turns. Refs are made atomically, and no comment can alter them."""
    cap = trusted.settings.github.max_unasked_fixes
    head = f"{CLAIMS}/heads/{pull.head}"
    turns = [f"{CLAIMS}/pulls/{pull.number}/{turn}" for turn in range(1, cap + 1)]
    taken = origin.tips(head, *turns)
    free = [turn for turn in turns if turn not in taken]
    if not free:
        return f"This pull request has had the {cap} unasked fixes of `github.maxUnaskedFixes`."
    if head in taken or not origin.claim([head, free[0]], trusted.branch.tip, f"An unasked fix of {pull.head}"):
        return "Another job has taken this commit."
    return ""
