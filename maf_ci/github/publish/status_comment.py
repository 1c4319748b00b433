"""The one comment on a pull request or issue that shows how its latest run stands."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from maf_ci.core.events import BaseEvent
from maf_ci.core.record import RunRecord
from maf_ci.core.text import shorten
from maf_ci.github.client.api import Api
from maf_ci.github.client.comments import Comment, LiveComment
from maf_ci.github.client.runner import Runner
from maf_ci.report import escape
from maf_ci.report.markdown import status_comment

_MAX_WARNINGS = 10


class StatusComment:
    """Writes nothing until a command announces a run, or takes the comment over from an earlier one."""

    def __init__(self, runner: Runner, api: Api, number: int | None) -> None:
        self.number = number
        """The pull request or issue. A scheduled run has none, and so has no comment."""
        self.artifact_url = ""
        """Where the run's record is, once it has been uploaded."""
        self._runner = runner
        self._api = api
        self._comment: Comment | None = None

    @property
    def in_use(self) -> bool:
        """Whether this job's progress, result or failure is shown here."""
        return self._comment is not None

    @property
    def links(self) -> dict[str, str]:
        return {"log": self._runner.run_url, "report and attestation": self.artifact_url}

    def announce(self, key: str = "status") -> None:
        self.take_over(key)
        self.show(f"### ⏳ Starting\n\n{self._runner.log_link}")

    def take_over(self, key: str = "status") -> None:
        """Runs with another `key` share another comment."""
        if self.number:
            self._comment = Comment(self._api, self.number, key)

    def leave_alone(self) -> None:
        """Undoes `take_over`."""
        self._comment = None

    def withdraw(self) -> None:
        """Deletes it, for a run whose ending is a comment of its own."""
        if self._comment:
            with self._runner.warn_on_failure("maf could not remove its status comment"):
                self._comment.delete()
                self._comment = None

    def show(self, markdown: str) -> None:
        if self._comment:
            with self._runner.warn_on_failure("maf could not write its status comment"):
                self._comment.show(markdown)

    @contextmanager
    def following(self, earlier: Sequence[BaseEvent]) -> Iterator[list[LiveComment]]:
        """Gives the subscribers that edit the comment as a run goes: one, or none where there is no comment."""
        if self._comment is None:
            yield []
            return
        with closing(LiveComment(self._comment, self.render, earlier)) as editor:
            yield [editor]

    def render(self, record: RunRecord, notes: Sequence[str] = ()) -> str:
        """The run in Markdown, with the notes on its delivery and the job's warnings."""
        warnings = [f"- ⚠️ {escape.prose(shorten(text, 500))}" for text in self._runner.warnings[:_MAX_WARNINGS]]
        delivery = "\n\n".join(filter(None, (*notes, "\n".join(warnings))))
        return status_comment(record, delivery=delivery, links=self.links)
