"""What the repository's own CI says about a commit."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from urllib.parse import quote

from maf_ci.checks.ci import TIMESTAMP
from maf_ci.config.source import CommitFiles
from maf_ci.core.errors import MafError
from maf_ci.core.signals import CiFailure
from maf_ci.core.text import printable
from maf_ci.github.client.api import Api, ApiError, Json
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.optional_jobs import may_fail
from maf_ci.github.event.summary_jobs import Workflows
from maf_ci.workspace.repo import Repo

REVIEW_STATUS = "maf/review"
MAX_LOGS = 20
MAX_LOG_CHARS = 100_000

_READ_BYTES = 4_000_000
_FAILED = ("failure", "timed_out", "error")
_OWN = re.compile(r"maf(\Z|[ /])", re.IGNORECASE)


def failures_of(
    runner: Runner, api: Api, repo: Repo, commit: str, base: str | None, ignored: Sequence[str]
) -> list[CiFailure]:
    """A failure's log is empty where there is none to read: it has expired, or another service holds it.

    `base` is the tip of a pull request's base, and `ignored` holds globs of the names that do not count.
    """
    jobs: list[Json] = []
    checks: list[Json] = []
    with runner.warn_on_failure("maf could not read the CI jobs"):
        jobs = list(_jobs(api, commit, own_run=runner.env.get("GITHUB_RUN_ID")))
    with runner.warn_on_failure("maf could not read the check runs"):
        checks = list(api.items(f"/commits/{commit}/check-runs", "check_runs"))
    # A job is also a check run, with the same id. Only the list of jobs tells a replaced run from the latest.
    jobs = jobs or [check for check in checks if _by_actions(check)]
    elsewhere = [(run["name"], run.get("conclusion"), run.get("html_url")) for run in checks if not _by_actions(run)]
    with runner.warn_on_failure("maf could not read the commit's statuses"):
        statuses = api.items(f"/commits/{commit}/status", "statuses")
        elsewhere += [(status["context"], status["state"], status.get("target_url")) for status in statuses]

    failures: list[CiFailure] = []
    red = [job for job in jobs if _counts(job["name"], job.get("conclusion"), ignored)]
    if red:
        with ThreadPoolExecutor(4) as pool:
            logs = list(pool.map(lambda job: _log(runner, api, job), red[:MAX_LOGS]))
        workflows = Workflows([])
        with runner.warn_on_failure(
            "maf could not read the workflows, so a summary job counts as a failure of its own"
        ):
            # A pull request's workflows run as they are after a merge, so a job may be defined only in the base.
            workflows = Workflows([CommitFiles(repo, each) for each in (commit, base) if each])
        failures += _as_failures(list(_without_summaries(red, logs, jobs, workflows)), workflows)
    failures += [CiFailure(job=name, url=url or "") for name, state, url in elsewhere if _counts(name, state, ignored)]
    return failures


def _without_summaries(
    red: list[Json], logs: list[str], jobs: list[Json], workflows: Workflows
) -> Iterator[tuple[Json, str]]:
    """Gives each job with its log. A summary job counts only through the jobs that it needs."""
    for index, failed in enumerate(red):
        log = logs[index] if index < len(logs) else ""
        endings = {job.get("conclusion") for job in workflows.summarised_by(failed, log, jobs)}
        if not endings.isdisjoint(_FAILED):
            continue
        if endings - {"success"}:
            # One of them was cancelled or skipped. CI is red, but there is no failure to reproduce.
            log = ""
        yield failed, log


def _as_failures(red: list[tuple[Json, str]], workflows: Workflows) -> Iterator[CiFailure]:
    """A job that may fail is only named, unless such jobs are all that there is to fix."""
    optional = [may_fail(job, workflows.definitions_of(job)) for job, _ in red]
    only_optional = all(optional)
    for (job, log), is_optional in zip(red, optional, strict=True):
        must_be_fixed = only_optional or not is_optional
        yield CiFailure(job=job["name"], log=log if must_be_fixed else "", url=job.get("html_url") or "")


def status_of(runner: Runner, api: Api, commit: str, context: str) -> Json | None:
    """The latest one with that name."""
    with runner.warn_on_failure("maf could not read the commit's statuses"):
        statuses = api.items(f"/commits/{commit}/status", "statuses")
        return next((status for status in statuses if status["context"] == context), None)
    return None


def has_failed(runner: Runner, api: Api, commit: str, context: str) -> bool:
    status = status_of(runner, api, commit, context)
    return status is not None and status["state"] == "failure"


def has_passed(runner: Runner, api: Api, commit: str) -> bool:
    """Whether CI has run on the commit, and all of it has ended well."""
    with runner.warn_on_failure("maf could not read the check runs"):
        checks = api.items(f"/commits/{commit}/check-runs", "check_runs")
        endings = {check.get("conclusion") for check in checks if not _OWN.match(check["name"])}
        return "success" in endings and endings <= {"success", "skipped", "neutral"}
    return False


def required_checks(runner: Runner, api: Api, branch: str) -> list[str]:
    """From the branch's protection and from rulesets."""
    name = quote(branch, safe="")
    required: list[str] = []
    with runner.warn_on_failure("maf could not read the required checks"):
        protection = api.get(f"/branches/{name}").get("protection") or {}
        required += (protection.get("required_status_checks") or {}).get("contexts", [])
    with runner.warn_on_failure("maf could not read the rulesets"):
        try:
            for rule in api.items(f"/rules/branches/{name}"):
                if rule["type"] == "required_status_checks":
                    required += [check["context"] for check in rule["parameters"]["required_status_checks"]]
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            # Older servers, and private repositories on the free plan, have none: not worth a line in every comment.
            runner.log(f"maf could not read the rulesets: {error.cause}")
    return list(dict.fromkeys(required))


def _jobs(api: Api, commit: str, *, own_run: str | None) -> Iterator[Json]:
    """The jobs of each workflow's latest run."""
    runs = sorted(api.items("/actions/runs", "workflow_runs", head_sha=commit), key=lambda run: run["id"])
    latest = {(run.get("workflow_id", run["id"]), run.get("event")): run for run in runs}
    for run in latest.values():
        if str(run["id"]) != own_run:
            of_run = {
                "run_id": run["id"],
                "run_conclusion": run.get("conclusion"),
                "workflow_path": run.get("path") or "",
            }
            for job in api.items(f"/actions/runs/{run['id']}/jobs", "jobs"):
                yield {**job, **of_run}


def _by_actions(check: Json) -> bool:
    return bool((check.get("app") or {}).get("slug", "github-actions") == "github-actions")


def _counts(name: str, state: str | None, ignored: Sequence[str]) -> bool:
    return (
        state in _FAILED
        and not _OWN.match(name)
        and not any(fnmatchcase(name.lower(), pattern.lower()) for pattern in ignored)
    )


def _log(runner: Runner, api: Api, failed: Json) -> str:
    """Ends with the last error: what follows is the runner cleaning up."""
    tail = bytearray()
    try:
        for chunk in api.download(f"/actions/jobs/{failed['id']}/logs"):
            tail += chunk
            del tail[:-_READ_BYTES]
    except MafError as error:
        runner.warn(f"maf could not read the log of {failed['name']}: {error}")
        return ""
    text = TIMESTAMP.sub("", printable(tail.decode(errors="replace")))
    before, error_mark, after = text.rpartition("##[error]")
    text = before + error_mark + after.partition("\n")[0] if error_mark else text
    return runner.redactor.text(text)[-MAX_LOG_CHARS:]
