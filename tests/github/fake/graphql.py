"""The GraphQL endpoint. It knows maf's queries by name.

Where `make test-stacks` has installed GitHub's published schema, each query is validated and executed against it, so
a reply then holds only what was asked for.
"""

import functools
import os
import re
from pathlib import Path

from tests.github.fake.server import Reply, refuse, route

SCHEMA = os.environ.get("PYTEST_GRAPHQL")
# docs.github.com, "Linking a pull request to an issue"
CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? ([\w-]+/[\w-]+)?#(\d+)", re.IGNORECASE)


def fail(kind, message):
    """GraphQL's errors come with status 200."""
    raise Reply(200, {"data": None, "errors": [{"type": kind, "message": message}]})


@route("POST", "/api/graphql")
def graphql(hub, request):
    if request.headers.get("authorization", "").split(" ")[-1] != hub.token:
        refuse(401, "Bad credentials")
    if not hub.has_graphql:
        refuse(404, "Not Found")
    query, variables = request.json["query"], request.json.get("variables", {})
    # docs.github.com, "Rate limits and query limits for the GraphQL API"
    if any(not 1 <= int(size) <= 100 for size in re.findall(r"\b(?:first|last): (\d+)", query)):
        fail("EXCESSIVE_PAGINATION", "Requesting more than 100 records exceeds the limit.")
    name = re.search(r"query (\w+)", query)[1]
    if name == "Viewer":
        data = {"viewer": {"login": hub.bot["login"]}}
    else:
        if not hub.may("pull-requests", "read"):
            fail("FORBIDDEN", "Resource not accessible by integration")
        if f"{variables['owner']}/{variables['name']}" != hub.name or variables["number"] not in hub.pulls:
            fail("NOT_FOUND", "Could not resolve to a PullRequest.")
        about_pull = {"History": history, "ClosedIssues": closed_issues}[name]
        data = {"repository": {"pullRequest": about_pull(hub, variables)}}
    return Reply(200, {"data": held_to_schema(hub, query, variables, data) if SCHEMA else data})


def history(hub, variables):
    def here(items):
        return [item for item in items if item["number"] == variables["number"]]

    threads = {}
    for comment in here(hub.review_comments):
        threads.setdefault(comment.get("in_reply_to_id") or comment["id"], []).append(node(comment))
    listed = [{"isResolved": first in hub.resolved, "comments": page(nodes, None)} for first, nodes in threads.items()]
    return {
        "comments": page([node(comment) for comment in here(hub.comments)], variables["comments"]),
        "reviews": page([node(review) for review in here(hub.reviews)], variables["reviews"]),
        "threads": page(listed, variables["threads"]),
    }


def closed_issues(hub, variables):
    if not hub.may("issues", "read"):
        fail("FORBIDDEN", "Resource not accessible by integration")
    nodes = []
    for repository, number in CLOSING.findall(hub.pulls[variables["number"]]["body"]):
        issue = hub.issues[int(number)]
        times = {"createdAt": issue["created_at"], "lastEditedAt": issue.get("edited_at")}
        nodes.append({**issue, **times, "repository": {"nameWithOwner": repository or hub.name}})
    return {"closingIssuesReferences": {"nodes": nodes}}


def node(post):
    editor = post.get("editor")
    return {
        # A BigInt is sent as a string, and a bot's name has no suffix here.
        "fullDatabaseId": str(post["id"]),
        "editor": editor and {"__typename": editor["type"], "login": editor["login"].removesuffix("[bot]")},
        "isMinimized": post.get("minimized", False),
        "publishedAt": post.get("published_at") or post.get("created_at") or post.get("submitted_at"),
        "lastEditedAt": post.get("edited_at"),
    }


def page(nodes, after):
    start = int(after or 0)
    part = nodes[start : start + 100]
    cursor = str(start + len(part)) if part else None
    return {"nodes": part, "pageInfo": {"hasNextPage": start + 100 < len(nodes), "endCursor": cursor}}


def held_to_schema(hub, query, variables, data):
    from graphql import graphql_sync

    def by_alias(source, info, **_):
        return source[info.path.key]

    result = graphql_sync(_schema(), query, root_value=data, variable_values=variables, field_resolver=by_alias)
    hub.violations.extend(f"GraphQL: {error.message}" for error in result.errors or ())
    return result.data


@functools.cache
def _schema():
    from graphql import build_schema

    return build_schema(Path(SCHEMA).read_text(), assume_valid=True)
