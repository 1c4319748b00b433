"""`/maf ask`: answers a question about the pull request or, on an issue, the default branch. It pushes nothing."""

from dataclasses import replace

from maf_ci.config.settings import Settings
from maf_ci.core.errors import ConfigError
from maf_ci.core.store import Store
from maf_ci.engine.runs.entry import execute
from maf_ci.github.client.api import Api
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.remote import Remote
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.steps.agent_clis import install_agent_clis
from maf_ci.github.commands.steps.progress import run_with_progress
from maf_ci.github.commands.steps.run_request import job_signer, run_request
from maf_ci.github.event import ci
from maf_ci.github.event.access import CodeGuard, Refusal
from maf_ci.github.event.discussion import read_discussion
from maf_ci.github.event.findings import read_ledger
from maf_ci.github.event.pulls import Pull, fetch_pull, read_pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.task import background_of, question_of
from maf_ci.github.event.trusted import load_trusted
from maf_ci.github.publish.answers import post_answer
from maf_ci.github.publish.conclusion import mark_ended, report_outcome
from maf_ci.github.publish.memory import SharedMemory
from maf_ci.github.publish.records import RecordKeeper
from maf_ci.github.publish.replies import reply
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.github.publish.statuses import ASK_STATUS, pending


def answer(asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, store: Store) -> int:
    if not asked.argument:
        raise ConfigError("`ask` needs a question.", "Write it after the command: `/maf ask why does this fail?`.")
    origin = open_origin(runner)
    trusted = load_trusted(runner, api, origin, asked.pull)
    pull = read_pull(api, asked) if asked.pull else None
    discussion = read_discussion(runner, api, asked)
    task = question_of(asked, runner, api, discussion)
    start = pull.head if pull else trusted.branch.tip
    base = fetch_pull(origin, pull, trusted.branch).base if pull else None
    failures = ci.failures_of(runner, api, origin.repo, start, base, trusted.settings.github.ignore_checks)
    # Where CI has passed, the checks would only make the asker wait.
    has_passed = not failures and ci.has_passed(runner, api, start)

    signer = job_signer(runner)
    request = replace(
        run_request(asked, runner, pull, store, signer, trusted_ref=trusted.branch.tip),
        command="ask",
        start=start,
        base=base,
        instruction=task.instruction,
        conversation=task.conversation,
        background=background_of(pull, runner),
        ci_failures=failures,
        no_checks=has_passed or not _may_run_code(asked, runner, api, origin, pull, trusted.settings),
    )
    request = read_ledger(runner, api, discussion).added_to(request)
    with pending(runner, api, pull.head if pull else None, ASK_STATUS):
        install_agent_clis(request, trusted.project, store)
        SharedMemory(runner, origin, trusted, signer, store).recall(request.command)
        # The status comment is left alone: it may show a fix's result, or an approval that still stands.
        result = run_with_progress(execute, request, runner, status, RecordKeeper(runner, origin.repo, store, signer))
        if result.exit_status:
            account = status.render(result.record)
            runner.summarise(account)
            reply(api, asked, account)
        else:
            post_answer(asked, runner, api, status, origin.repo, result.record)
        if pull:
            mark_ended(runner, api, ASK_STATUS, result)
    return report_outcome(runner, result)


def _may_run_code(
    asked: ActionRequest, runner: Runner, api: Api, origin: Remote, pull: Pull | None, settings: Settings
) -> bool:
    """Code that may not run can still be read."""
    try:
        if pull:
            CodeGuard(runner, api, origin).check(asked, pull, settings)
    except Refusal as refusal:
        runner.log(f"maf answers without running the checks. {refusal.cause}")
        return False
    return True
