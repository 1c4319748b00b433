"""How scheduled goldens are shown: the job's summary, and the one issue that stays open during a regression."""

from maf_ci.core.text import counted, shorten
from maf_ci.github.client.api import Api, Json
from maf_ci.github.client.comments import is_marked, marker
from maf_ci.goldens.results import Results
from maf_ci.goldens.seesaw import SeesawResult
from maf_ci.goldens.trend import Point, Trend
from maf_ci.report import escape

_KEY = "goldens"
_TITLE = "maf's goldens have regressed"
_MAX_ROWS = 40
_SHOWN_POINTS = 12


def summary(results: Results, trend: Trend, comparison: SeesawResult, *, compared: bool) -> str:
    heading = f"❌ {counted(len(comparison.lost), 'golden')} regressed" if comparison.lost else "✅ No golden regressed"
    first = "There is no earlier trusted result. Later runs are compared with this one."
    flips = sorted(comparison.flips, key=lambda flip: (not flip.confirmed, flip.gained))
    accounts = {flip.task_id: flip.account for flip in flips}
    accounts |= {task.task_id: "fails" for task in results.tasks if not task.passed and task.task_id not in accounts}
    faults = {task.task_id: task.attempts[-1].fault for task in results.tasks}
    rows = [(escape.code(id), text, escape.text(shorten(faults[id], 200))) for id, text in accounts.items()]
    columns = ("Run", "Harness", "Model", "Solved", "Cost per solved golden")
    parts = (
        f"### {heading if compared else 'The first result of the goldens'}",
        escape.text(results.summary()),
        "" if compared else first,
        escape.table(("Golden", "Result", "Why"), rows[:_MAX_ROWS]) if rows else "",
        f"The artifact lists {len(rows) - _MAX_ROWS:,} more." if len(rows) > _MAX_ROWS else "",
        escape.table(columns, map(_row, reversed(trend.points[-_SHOWN_POINTS:]))),
    )
    return "\n\n".join(filter(None, parts))


def shard_summary(results: Results) -> str:
    assert results.shard is not None
    return f"### Shard {results.shard[0]} of {results.shard[1]}\n\n{escape.text(results.summary())}"


def keep_issue(api: Api, markdown: str, *, regressed: bool) -> None:
    def find() -> Json | None:
        issues = (one for one in api.items("/issues", state="open") if "pull_request" not in one)
        return next((one for one in issues if is_marked(api, one, _KEY)), None)

    advice = "maf closes this issue once these goldens pass again, or are edited or removed." if regressed else ""
    body = f"{marker(_KEY)}\n{markdown}\n\n{advice}".rstrip()
    issue = find()
    if issue:
        closing = {} if regressed else {"state": "closed", "state_reason": "completed"}
        api.write("PATCH", f"/issues/{issue['number']}", {"body": body, **closing})
    elif regressed:
        api.create("/issues", {"title": _TITLE, "body": body}, find)


def _row(point: Point) -> tuple[str, ...]:
    filled = round(10 * point.solved / max(point.cases, 1))
    solved = f"{'█' * filled}{'░' * (10 - filled)} {point.solved} of {point.cases}"
    cost = "" if point.cost_per_solved_usd is None else f"${point.cost_per_solved_usd:.4f}"
    return point.ran_at[:10], escape.code(point.harness_sha[:12]), escape.code(point.model), solved, cost
