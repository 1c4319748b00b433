"""A pull request, read once and pinned."""

from dataclasses import dataclass

from maf_ci.github.api import Api, Json


@dataclass(frozen=True)
class Pull:
    number: int
    title: str
    body: str
    is_open: bool
    head: str
    branch: str
    base_branch: str
    fork: bool
    head_repository: str
    """Empty when the fork was deleted."""
    last_push_at_most: str
    """No push to the branch is later than this time."""

    @classmethod
    def read(cls, api: Api, number: int, repository: str) -> "Pull":
        pull: Json = api.get(f"/pulls/{number}")
        source = pull["head"].get("repo") or {}
        bounds = (source["pushed_at"], pull.get("updated_at")) if source.get("pushed_at") else ()
        return cls(
            number=number,
            title=pull.get("title") or "",
            body=pull.get("body") or "",
            is_open=pull.get("state", "open") == "open",
            head=pull["head"]["sha"],
            branch=pull["head"]["ref"],
            base_branch=pull["base"]["ref"],
            fork=source.get("full_name", "").lower() != repository.lower(),
            head_repository=source.get("full_name", ""),
            last_push_at_most=min(filter(None, bounds), default=""),
        )
