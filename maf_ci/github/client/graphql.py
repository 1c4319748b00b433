"""The questions that only GitHub's GraphQL API answers."""

from dataclasses import dataclass, field

from maf_ci.github.client.api import Api, Json

_HISTORY = """
query History($owner: String!, $name: String!, $number: Int!, $comments: String, $reviews: String, $threads: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      comments(first: 100, after: $comments) {
        pageInfo { hasNextPage endCursor }
        nodes { fullDatabaseId isMinimized ...Edits }
      }
      reviews(first: 100, after: $reviews) {
        pageInfo { hasNextPage endCursor }
        nodes { fullDatabaseId isMinimized ...Edits }
      }
      threads: reviewThreads(first: 100, after: $threads) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved comments(first: 100) { nodes { fullDatabaseId isMinimized ...Edits } } }
      }
    }
  }
}
fragment Edits on Comment { publishedAt lastEditedAt editor { __typename login } }
"""
_CLOSED_ISSUES = """
query ClosedIssues($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      closingIssuesReferences(first: 5) {
        nodes { number title body createdAt lastEditedAt repository { nameWithOwner } }
      }
    }
  }
}
"""


@dataclass
class History:
    """What became of a pull request's comments and reviews after they were written. Each is listed by its id."""

    comments: dict[int, Json] = field(default_factory=dict)
    reviews: dict[int, Json] = field(default_factory=dict)
    in_threads: dict[int, Json] = field(default_factory=dict)
    resolved: set[int] = field(default_factory=set)
    """The ids of the comments in resolved threads."""


def read_history(api: Api, number: int) -> History:
    history = History()
    cursors: dict[str, str | None] = dict.fromkeys(("comments", "reviews", "threads"))
    while True:
        pull = _ask_about_pull(api, _HISTORY, number, **cursors)
        history.comments |= _by_id(pull["comments"])
        history.reviews |= _by_id(pull["reviews"])
        for thread in filter(None, pull["threads"]["nodes"]):
            comments = _by_id(thread["comments"])
            history.in_threads |= comments
            if thread["isResolved"]:
                history.resolved.update(comments)
        pages = {name: pull[name]["pageInfo"] for name in cursors}
        if not any(page["hasNextPage"] for page in pages.values()):
            return history
        # A list that has ended gives an empty page, with no cursor.
        cursors = {name: page["endCursor"] or cursors[name] for name, page in pages.items()}


def closed_issues(api: Api, number: int) -> list[Json]:
    """Only this repository's. Anyone can name another's issue, which the token may see and its readers may not."""
    issues = filter(None, _ask_about_pull(api, _CLOSED_ISSUES, number)["closingIssuesReferences"]["nodes"])
    return [issue for issue in issues if issue["repository"]["nameWithOwner"].lower() == api.repository.lower()]


def rest_login(actor: Json | None) -> str:
    """GraphQL leaves `[bot]` off a bot's name. An account that has been deleted has no name."""
    if not actor:
        return ""
    return f"{actor['login']}[bot]" if actor["__typename"] == "Bot" else str(actor["login"])


def _ask_about_pull(api: Api, query: str, number: int, **variables: object) -> Json:
    owner, _, name = api.repository.partition("/")
    pull: Json = api.query(query, owner=owner, name=name, number=number, **variables)["repository"]["pullRequest"]
    return pull


def _by_id(connection: Json) -> dict[int, Json]:
    return {int(node["fullDatabaseId"]): node for node in connection["nodes"] if node and node["fullDatabaseId"]}
