"""Runs the engine while the job's log and the status comment follow it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from maf_ci.core.errors import ConfigError
from maf_ci.core.events import BaseEvent
from maf_ci.engine.interface.request import RunRequest, RunResult
from maf_ci.github.client.runner import Runner
from maf_ci.github.publish.records import RecordKeeper
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.report.progress import lines_for, waiting_line


def run_with_progress(
    start: Callable[[RunRequest], RunResult],
    request: RunRequest,
    runner: Runner,
    status: StatusComment,
    records: RecordKeeper,
    earlier: Sequence[BaseEvent] = (),
) -> RunResult:
    """Keeps the run's record however it ends. `earlier` holds the events of a run that is resumed."""

    def log(event: BaseEvent) -> None:
        for _, text in lines_for(event):
            runner.log(text)

    request = replace(request, on_waiting=lambda waiting: runner.log(waiting_line(waiting)))
    # Only a ConfigError shows that the run never began. After anything else there may be a record to keep.
    has_begun = True
    try:
        with status.following(earlier) as editors:
            return start(replace(request, subscribers=[log, *editors]))
    except ConfigError:
        has_begun = False
        raise
    finally:
        if has_begun:
            status.artifact_url = records.keep_all()
