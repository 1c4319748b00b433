"""Posts a model's answer, or its question, where the command was given."""

from functools import cache
from urllib.parse import quote

from maf_ci.core.record import RunRecord
from maf_ci.github.client.api import Api
from maf_ci.github.client.comments import Comment
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.questions import question_key
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.threads import thread_of
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.report.answer import LineLink, answer_pages
from maf_ci.report.markdown import small_print
from maf_ci.workspace.repo import Repo


def post_answer(
    asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, repo: Repo, record: RunRecord
) -> None:
    # A job that is run again replaces its answer.
    key = f"answer {asked.comment['id'] if asked.comment else record.run_id}"
    _post(asked, runner, api, key, _pages(runner, status, repo, record))


def post_question(
    asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, repo: Repo, record: RunRecord
) -> None:
    """It is a new comment, since an edit notifies nobody, and the status comment makes way for it."""
    how = f"To go on, comment `/maf {record.started.command}` and your answer. Nothing has been pushed."
    pages = _pages(runner, status, repo, record, heading="### ❓ maf needs a decision", closing=how)
    _post(asked, runner, api, question_key(asked, record.run_id), pages)
    status.withdraw()


def _pages(
    runner: Runner, status: StatusComment, repo: Repo, record: RunRecord, *, heading: str = "", closing: str = ""
) -> list[str]:
    assert record.finished is not None
    pages = answer_pages(record.finished.explanation, _links_at(runner, repo, record.started.parent))
    pages[0] = "\n\n".join(filter(None, (heading, pages[0])))
    pages[-1] = "\n\n".join(filter(None, (pages[-1], closing, small_print(record, status.links))))
    return pages


def _post(asked: ActionRequest, runner: Runner, api: Api, key: str, pages: list[str]) -> None:
    runner.summarise("\n\n".join(pages))
    if asked.number:
        thread = thread_of(asked.comment) if asked.comment and asked.in_thread else None
        for number, page in enumerate(pages, 1):
            Comment(api, asked.number, f"{key} {number}", thread=thread).show(page)


def _links_at(runner: Runner, repo: Repo, commit: str) -> LineLink:
    server = runner.env.get("GITHUB_SERVER_URL", "")

    @cache
    def line_count(path: str) -> int:
        is_in_repository = not path.startswith("/") and ".." not in path.split("/")
        return len((repo.read(commit, path) or b"").splitlines()) if is_in_repository else 0

    def link(path: str, first: int, last: int) -> str:
        path = path.removeprefix("./")
        if not (server and 1 <= first <= last <= line_count(path)):
            return ""
        lines = f"L{first}" if first == last else f"L{first}-L{last}"
        # Without `plain`, a rendered file such as Markdown shows no lines.
        plain = "?plain=1" if path.lower().endswith((".md", ".rst", ".adoc", ".csv", ".svg")) else ""
        return f"{server}/{runner.repository}/blob/{commit}/{quote(path)}{plain}#{lines}"

    return link
