"""`maf/review`, whose description lists the ids that block, so that a dismissal needs no second review."""

import re
from collections.abc import Sequence

from maf_ci.core.text import counted
from maf_ci.github.client.api import Api, Json
from maf_ci.github.client.runner import Runner
from maf_ci.github.publish.statuses import REVIEW_STATUS, set_status

_MOST_IDS = 10
_BLOCKED = re.compile(r"Blocked by \d+ findings?: ((?:[0-9a-f]+, )*[0-9a-f]+)\.")


def mark_blocked(runner: Runner, api: Api, commit: str, ids: Sequence[str]) -> None:
    more = " and more" if len(ids) > _MOST_IDS else ""
    description = f"Blocked by {counted(len(ids), 'finding')}: {', '.join(ids[:_MOST_IDS])}{more}."
    set_status(runner, api, commit, REVIEW_STATUS, "failure", description)


def mark_passed(runner: Runner, api: Api, commit: str, description: str, *, dismissed: int = 0) -> None:
    if dismissed:
        description += f" {counted(dismissed, 'finding')} dismissed."
    set_status(runner, api, commit, REVIEW_STATUS, "success", description)


def blocking_ids(status: Json) -> list[str] | None:
    """None if the status does not list them all."""
    listed = _BLOCKED.fullmatch(status.get("description") or "")
    return listed[1].split(", ") if listed else None
