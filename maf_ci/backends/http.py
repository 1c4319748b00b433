"""A backend behind an HTTP API.

The vendors' clients supply the connection, address and credentials. Bodies go through them as bytes, since their
typed methods walk the whole conversation again on every call.
"""

import json
import time
from abc import abstractmethod
from contextlib import closing
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from maf_ci.backends.base import LOADING, ModelBackend
from maf_ci.backends.calls import read_json
from maf_ci.backends.failures import classify, retry_after, timed_out
from maf_ci.core.chat import ModelRequest, Turn
from maf_ci.core.errors import BackendError, ConfigError, TransportError

if TYPE_CHECKING:
    import httpx
    import httpx2

    Response = httpx.Response | httpx2.Response

Json = dict[str, Any]
Client = TypeVar("Client")
MAX_REPLY_BYTES = 32 * 2**20
_STATUS_OF_ERROR_TYPE = {"invalid_request_error": 400, "authentication_error": 401, "rate_limit_error": 429}


class HttpBackend(ModelBackend, Generic[Client]):
    _client: Client | None = None

    @abstractmethod
    def connect(self) -> Client:
        """Imports the vendor's client, and makes one that never retries."""

    @abstractmethod
    def post(self, client: Client, body: bytes, timeout: float) -> "Response":
        """The response of any status, with its body unread. Follows no redirect, which could take the key along."""

    @abstractmethod
    def encode(self, request: ModelRequest) -> Json: ...

    @abstractmethod
    def decode(self, reply: Json, request: ModelRequest) -> Turn: ...

    @property
    def url(self) -> str:
        return self.choice.base_url or self.adapter.url

    def warm(self) -> None:
        super().warm()
        self._connected()

    def send(self, request: ModelRequest) -> Turn:
        body = json.dumps(self.encode(request), ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        response, content = self._exchange(body, request.timeout_seconds)
        try:
            reply = read_json(content)
        except ValueError:
            reply = None
        error = self.error_in(reply) if isinstance(reply, dict) else None
        if error or not response.is_success:
            status = _status_of(error) if response.is_success else response.status_code
            detail = _described(error) if error else content.decode(errors="replace")
            raise classify(self.choice, status, self.without_key(detail), retry_after(response.headers))
        if not isinstance(reply, dict):
            raise TransportError(f"{self.url} answered with something other than a JSON object.", "Check the base URL.")
        with self.reading():
            return self.decode(reply, request)

    def error_in(self, reply: Json) -> object:
        return reply.get("error")

    def _connected(self) -> Client:
        with LOADING:
            if self._client is None:
                try:
                    self._client = self.connect()
                except Exception as error:
                    raise ConfigError(
                        f"The {self.choice.adapter} client cannot start: {error}.",
                        "Check the base URL, and the proxy and certificate variables.",
                    ) from error
            return self._client

    def _exchange(self, body: bytes, timeout: float) -> tuple["Response", bytes]:
        client = self._connected()
        # The clients time only silence, and some servers send padding while a model hangs.
        deadline = time.monotonic() + timeout
        content = bytearray()
        try:
            response = self.post(client, body, timeout)
            with closing(response):
                for chunk in response.iter_bytes():
                    content += chunk
                    if time.monotonic() > deadline or len(content) > MAX_REPLY_BYTES:
                        break
                else:
                    return response, bytes(content)
        # Three clients on two HTTP libraries have no narrower class of errors in common.
        except Exception as error:
            if time.monotonic() < deadline:
                reason = self.without_key(str(error.__cause__ or error)).rstrip(".")
                raise TransportError(
                    f"{self.choice.adapter} cannot reach {self.url}: {reason}.",
                    "Check the address, and that the server is running.",
                ) from error
        if len(content) > MAX_REPLY_BYTES:
            raise BackendError(f"{self.url} sent over {MAX_REPLY_BYTES // 2**20} MiB.", "Check the base URL.")
        raise timed_out(self.choice, timeout)


def _status_of(error: object) -> int:
    """For an error inside a 200. Generation had begun, so one that does not say is the server's fault."""
    if not isinstance(error, dict):
        return 500
    code = str(error.get("code"))
    return int(code) if code.isdecimal() and len(code) == 3 else _STATUS_OF_ERROR_TYPE.get(str(error.get("type")), 500)


def _described(error: object) -> str:
    if not isinstance(error, dict):
        return str(error)
    particulars = [str(error[key]) for key in ("type", "code", "metadata") if error.get(key)]
    return f"{error.get('message', '')} ({', '.join(particulars)})".removesuffix(" ()")
