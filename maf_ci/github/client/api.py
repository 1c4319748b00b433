"""GitHub's API, for one repository."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urljoin

import requests

from maf_ci.core.errors import ConfigError, MafError
from maf_ci.core.text import shorten
from maf_ci.github.client.runner import Runner
from maf_ci.github.client.transport import AlreadyDone, new_session, send
from maf_ci.version import __version__

Json = dict[str, Any]

JOB_ACCOUNT = "github-actions[bot]"
"""The account behind every job's own token."""

_PERMISSIONS = {
    "/actions/": "actions",
    "/check-runs": "checks",
    "/status": "statuses",
    "/pulls": "pull-requests",
    "/issues/": "pull-requests",
    "/issues": "issues",
}


class ApiError(MafError):
    """GitHub refused a request, with this HTTP status."""

    def __init__(self, status: int, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.status = status
        self.exit_status = 2 if status in (401, 403) else 3


class Api:
    """A client for one repository. Paths are relative to /repos/OWNER/NAME."""

    def __init__(self, url: str, repository: str, token: str, warn: Callable[[str], None] = lambda _: None) -> None:
        self.repository = repository
        self.owner = repository.partition("/")[0]
        self._token = token
        self._warn = warn
        self._root = url.rstrip("/")
        self._base = f"{self._root}/repos/{repository}"
        self._session = new_session()
        self._session.headers.update(
            {
                "Accept": "application/vnd.github+json",
                "Authorization": f"Bearer {token}",
                "User-Agent": f"maf-ci/{__version__}",
                "X-GitHub-Api-Version": "2022-11-28",
            }
        )

    def for_repository(self, repository: str) -> "Api":
        return Api(self._root, repository, self._token, self._warn)

    def get(self, path: str, **query: object) -> Any:
        return _json(self._send("GET", self._base + path, params=query))

    def items(self, path: str, key: str = "", **query: object) -> Iterator[Json]:
        """Every page's items, fetched as they are needed. `key` names the list in a reply that wraps it."""
        response = self._send("GET", self._base + path, params={"per_page": 100, **query})
        while True:
            page = _json(response)
            listed = page.get(key) if isinstance(page, dict) else page
            if not isinstance(listed, list):
                raise MafError(f"GitHub's reply to GET {path} holds no list.")
            yield from listed
            following = response.links.get("next", {}).get("url")
            if not following:
                return
            if not following.startswith(f"{self._root}/"):
                raise MafError("GitHub's next page is on another host.", "Check GITHUB_API_URL.")
            response = self._send("GET", following)

    def visible_items(self, path: str) -> Iterator[Json]:
        """Like `items`, but warns and yields nothing if this token may not read the list. A write may still work."""
        try:
            yield from self.items(path)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            self._warn(f"maf cannot see what it posted before, and may repeat it: {error}")

    def write(self, method: str, path: str, body: Mapping[str, object], **options: Any) -> Any:
        """For a write that is harmless to repeat."""
        return _json(self._send(method, self._base + path, json=body, **options))

    def delete(self, path: str) -> None:
        self._send("DELETE", self._base + path)

    def create(self, path: str, body: Mapping[str, object], find: Callable[[], Json | None]) -> Any:
        """Posts once: `find` says whether an attempt that seemed to fail did not."""
        try:
            return self.write("POST", path, body, find=find)
        except AlreadyDone as done:
            return done.made

    def query(self, query: str, **variables: object) -> Json:
        """Asks the GraphQL API, which reports most faults with status 200."""
        # GitHub Enterprise Server has it beside /api/v3.
        url = f"{self._root.removesuffix('/v3')}/graphql"
        reply = _json(self._send("POST", url, json={"query": query, "variables": variables}))
        if reply.get("errors") or not reply.get("data"):
            said = "; ".join(error.get("message", "") for error in reply.get("errors", ())) or "it gave no data"
            raise ApiError(200, f"GitHub refused a GraphQL query: {shorten(said, 300).rstrip('.')}.")
        data: Json = reply["data"]
        return data

    def download(self, path: str) -> Iterator[bytes]:
        """Follows a redirect to a file store without the token."""
        response = self._send("GET", self._base + path, allow_redirects=False, stream=True)
        with new_session() as anonymous:
            if response.is_redirect:
                response = send(anonymous, "GET", urljoin(response.url, response.headers["location"]), stream=True)
            with response:
                if not response.ok:
                    raise ApiError(response.status_code, f"The download of {path} got status {response.status_code}.")
                try:
                    yield from response.iter_content(1 << 16)
                except requests.RequestException as error:
                    raise MafError(f"The download of {path} broke off.", "Try again.") from error

    def is_own(self, item: Json) -> bool:
        """Whether maf's account wrote a comment. Anyone can type maf's markers, and another bot may echo them.

        That is this token's account or a job's, since one workflow may have an App's token and another not.
        """
        author = item.get("user") or {}
        if not author.get("login"):
            return False
        if author["login"] == JOB_ACCOUNT:
            return True
        # If GitHub does not say whose the token is, it is some bot's.
        return author["login"] == self._login if self._login else is_bot(author)

    @cached_property
    def _login(self) -> str:
        """The token's account. The REST API names only a person."""
        with suppress(ApiError):
            return str(_json(self._send("GET", f"{self._root}/user")).get("login", ""))
        try:
            login = self.query("query Viewer { viewer { login } }")["viewer"]["login"]
        except ApiError as error:
            # A server that has GraphQL, and will not say just now, is no reason to trust every bot.
            return JOB_ACCOUNT if error.status == 200 else ""
        return f"{login.removesuffix('[bot]')}[bot]"

    def _send(self, method: str, url: str, **options: Any) -> requests.Response:
        response = send(self._session, method, url, **options)
        if response.ok:
            return response
        path = url.removeprefix(self._base).partition("?")[0] or "/"
        said = _complaint(response)
        cause = f"GitHub refused {method} {path} ({response.status_code}): {said}."
        raise ApiError(response.status_code, cause, _remedy(response.status_code, method, path, said))


def connect(runner: Runner) -> Api:
    """A client for the job's repository, with the `github-token` input."""
    token = runner.input("github-token")
    if not token:
        raise ConfigError("The `github-token` input is empty.", "Leave it out to use the job's own token.")
    return Api(runner.variable("GITHUB_API_URL"), runner.repository, token, runner.warn)


def is_bot(account: Json) -> bool:
    return bool(account.get("type") == "Bot" or account.get("login", "").endswith("[bot]"))


def _json(response: requests.Response) -> Any:
    try:
        return response.json() if response.content else {}
    except ValueError as error:
        raise MafError("GitHub's reply is not JSON.", "Check GITHUB_API_URL.") from error


def _complaint(response: requests.Response) -> str:
    try:
        body = response.json()
        errors = [each.get("message", each) if isinstance(each, dict) else each for each in body.get("errors", ())]
        return shorten("; ".join(map(str, (body.get("message", response.reason), *errors))), 300).rstrip(".")
    except (ValueError, AttributeError):
        return response.reason


def _remedy(status: int, method: str, path: str, said: str) -> str:
    if status == 401:
        return "Check the `github-token` input."
    if status != 403:
        return ""
    if "not permitted to create" in said:
        return "Allow GitHub Actions to create pull requests, under Settings > Actions > General."
    scope = next((scope for part, scope in _PERMISSIONS.items() if part in path), "contents")
    level = "read" if method == "GET" else "write"
    on_issues = f" (on an issue, `issues: {level}`)" if path.startswith("/issues/") else ""
    return f"Add `{scope}: {level}`{on_issues} under the job's `permissions`."
