"""A model on loopback that speaks every backend's protocol.

    with ModelServer([call("fs.read", path="a.py"), {"text": "Done."}]) as server:
        run_maf("fix", "-a", "openai", "--base-url", server.url_for("openai"))
        assert len(server.requests) == 2

Give it replies in order, or a function from a `Request` to a reply. A reply is a dict with any of:

    text, calls   as in a script; calls go out natively when tools were offered, else fenced.
                  An `input` that is a string is sent as it stands, to make a malformed call
    stop          "length" or "refusal"
    usage         (input, cached, output) tokens; `cost` adds a reported cost
    status        an HTTP error, with `error` (its message) and `headers`
    body          sent as it stands
    hang          "silent" or "padding", until the server closes
"""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.backends import wire

_URL_PATHS = {"openai": "/v1", "openrouter": "/api/v1", "codex": "/v1"}


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """Every string in the body."""
        return "\n".join(_strings(self.body))

    @property
    def tools(self):
        """The names of the tools on offer, wherever the protocol puts them."""
        inputs = self.body.get("input")
        additional = [item for item in inputs if item.get("type") == "additional_tools"] if inputs else []
        return [name for holder in (self.body, *additional) for name in _tool_names(holder.get("tools") or [])]


class ModelServer:
    def __init__(self, replies=(), host="127.0.0.1", port=0):
        prepared = None if callable(replies) else iter(replies)
        self.answer = replies if prepared is None else lambda _: next(prepared, _EXHAUSTED)
        self.requests = []
        self.tunnels = []
        """The hosts that clients asked for with this server as their proxy. All are refused."""
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer((host, port), _Handler)
        self._http.model = self
        self.port = self._http.server_port
        self.url = f"http://{host}:{self.port}"

    def url_for(self, adapter):
        return self.url + _URL_PATHS.get(adapter, "")

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()


_EXHAUSTED = {"status": 400, "error": "The test server has no reply left."}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        render = wire.renderer(self.path)
        if render is None:
            return self._send(404, {"error": {"message": f"No route {self.path}"}})
        model.requests.append(request)
        reply = model.answer(request)
        if "hang" in reply:
            return self._hang(reply["hang"], model.closing)
        status = reply.get("status", 200)
        if "body" in reply:
            content = reply["body"]
        elif status != 200:
            content = wire.error(self.path, status, reply.get("error", f"Test failure {status}"))
        else:
            content = render(wire.Reply.of(reply, request, len(model.requests)), request)
        return self._send(status, content, reply.get("headers", {}))

    def do_CONNECT(self):
        self.server.model.tunnels.append(self.path)
        self._send(403, "")

    def _send(self, status, content, headers=()):
        streamed = isinstance(content, wire.Events)
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.send_header("content-length", str(len(data)))
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _hang(self, manner, closing):
        self.close_connection = True
        if manner == "padding":
            self.send_response(200)
            self.end_headers()
        while not closing.wait(0.02):
            if manner == "padding":
                self.wfile.write(b" ")

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def log_message(self, *_):
        pass


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _tool_names(tools):
    for tool in tools:
        nested = tool.get("functionDeclarations", tool.get("tools"))
        if nested is not None:
            yield from _tool_names(nested)
        else:
            yield tool.get("function", tool).get("name") or tool.get("type") or json.dumps(tool)
