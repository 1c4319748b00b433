"""What the repository's own CI says about a commit."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from urllib.parse import quote

from maf_ci.checks.ci import TIMESTAMP
from maf_ci.core.errors import MafError
from maf_ci.core.signals import CiFailure
from maf_ci.core.text import printable
from maf_ci.github.api import ApiError, Json
from maf_ci.github.job import Job

MAX_LOGS = 20
MAX_LOG_CHARS = 100_000

_READ_BYTES = 4_000_000
_FAILED = ("failure", "timed_out", "error")
_OWN = re.compile(r"maf(\Z|[ /])", re.IGNORECASE)


def failures_of(job: Job, commit: str) -> list[CiFailure]:
    """A failure's log is empty where there is none to read: it has expired, or another service holds it."""
    jobs: list[Json] = []
    checks: list[Json] = []
    with job.carrying_on("maf could not read the CI jobs"):
        jobs = list(_jobs(job, commit))
    with job.carrying_on("maf could not read the check runs"):
        checks = list(job.api.items(f"/commits/{commit}/check-runs", "check_runs"))
    # A job is also a check run, with the same id. Only the list of jobs tells a replaced run from the latest.
    jobs = jobs or [check for check in checks if _by_actions(check)]
    red = [each for each in jobs if _counts(job, each["name"], each.get("conclusion"))]
    elsewhere = [(run["name"], run.get("conclusion"), run.get("html_url")) for run in checks if not _by_actions(run)]
    with job.carrying_on("maf could not read the commit's statuses"):
        statuses = job.api.items(f"/commits/{commit}/status", "statuses")
        elsewhere += [(status["context"], status["state"], status.get("target_url")) for status in statuses]
    with ThreadPoolExecutor(4) as pool:
        logs = dict(enumerate(pool.map(lambda each: _log(job, each), red[:MAX_LOGS])))
    return [
        *(
            CiFailure(job=one["name"], log=logs.get(at, ""), url=one.get("html_url") or "")
            for at, one in enumerate(red)
        ),
        *(CiFailure(job=name, url=url or "") for name, state, url in elsewhere if _counts(job, name, state)),
    ]


def has_failed(job: Job, commit: str, context: str) -> bool:
    with job.carrying_on("maf could not read the commit's statuses"):
        statuses = job.api.items(f"/commits/{commit}/status", "statuses")
        return any((status["context"], status["state"]) == (context, "failure") for status in statuses)
    return False


def required_checks(job: Job, branch: str) -> list[str]:
    """From the branch's protection and from rulesets."""
    name = quote(branch, safe="")
    required: list[str] = []
    with job.carrying_on("maf could not read the required checks"):
        protection = job.api.get(f"/branches/{name}").get("protection") or {}
        required += (protection.get("required_status_checks") or {}).get("contexts", [])
    with job.carrying_on("maf could not read the rulesets"):
        try:
            for rule in job.api.items(f"/rules/branches/{name}"):
                if rule["type"] == "required_status_checks":
                    required += [check["context"] for check in rule["parameters"]["required_status_checks"]]
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            # Older servers, and private repositories on the free plan, have none: not worth a line in every comment.
            job.runner.log(f"maf could not read the rulesets: {error.cause}")
    return list(dict.fromkeys(required))


def _jobs(job: Job, commit: str) -> Iterator[Json]:
    """Those of each workflow's latest run."""
    runs = sorted(job.api.items("/actions/runs", "workflow_runs", head_sha=commit), key=lambda run: run["id"])
    for run in {(run.get("workflow_id", run["id"]), run.get("event")): run for run in runs}.values():
        if str(run["id"]) != job.runner.env.get("GITHUB_RUN_ID"):
            yield from job.api.items(f"/actions/runs/{run['id']}/jobs", "jobs")


def _by_actions(check: Json) -> bool:
    return bool((check.get("app") or {}).get("slug", "github-actions") == "github-actions")


def _counts(job: Job, name: str, state: str | None) -> bool:
    ignored = job.project.settings.github.ignore_checks
    return (
        state in _FAILED
        and not _OWN.match(name)
        and not any(fnmatchcase(name.lower(), pattern.lower()) for pattern in ignored)
    )


def _log(job: Job, failed: Json) -> str:
    """Ends with the last error: what follows is the runner cleaning up."""
    tail = bytearray()
    try:
        for chunk in job.api.download(f"/actions/jobs/{failed['id']}/logs"):
            tail += chunk
            del tail[:-_READ_BYTES]
    except MafError as error:
        job.runner.warn(f"maf could not read the log of {failed['name']}: {error}")
        return ""
    text = TIMESTAMP.sub("", printable(tail.decode(errors="replace")))
    before, error_mark, after = text.rpartition("##[error]")
    text = before + error_mark + after.partition("\n")[0] if error_mark else text
    return job.runner.redactor.text(text)[-MAX_LOG_CHARS:]
