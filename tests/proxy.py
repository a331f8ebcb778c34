"""A proxy on loopback, before a test's own server, that counts requests and injects faults."""

import http.client
import threading
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

LOOPBACK = "127.0.0.1"


@dataclass
class Request:
    method: str
    path: str
    """With its query, unescaped."""
    range: str | None
    connection: int
    """The client's port."""
    sent: int = 0
    """Bytes of body in the answer."""


@dataclass
class Fault:
    method: str
    containing: str
    times: float
    status: int | None = None
    headers: tuple = ()
    after_bytes: int | None = None
    then: Callable[[], object] | None = None
    is_garbled: bool = False


class Proxy:
    def __init__(self, upstream_port):
        self.upstream_port = upstream_port
        self.url = None
        self.requests = []
        self.waits = []
        """The seconds that the hub's client meant to sleep, where `serving_hub` notes them."""
        self._faults = []
        self._lock = threading.Lock()

    def fail(self, containing="", *, status=500, method="GET", times=1, headers=()):
        """Answers with `status` the next `times` (or `math.inf`) requests for such a path."""
        self._faults.append(Fault(method, containing, times, status=status, headers=headers))

    def drop(self, containing="", *, after_bytes, times=1, then=None):
        """Hangs up after `after_bytes` of the body, having called `then`."""
        self._faults.append(Fault("GET", containing, times, after_bytes=after_bytes, then=then))

    def garble(self, containing="", *, times=1):
        """Changes the last byte of the body, and leaves the headers as they are."""
        self._faults.append(Fault("GET", containing, times, is_garbled=True))

    def reset(self):
        """Forgets the requests so far, and the faults to come."""
        self.requests.clear()
        self._faults.clear()

    def gets(self, containing=""):
        """The requests for the bytes of files, as against listings."""
        asked = (r for r in self.requests if r.method == "GET" and "list-type=" not in r.path)
        return [request for request in asked if containing in request.path]

    def _admit(self, request):
        with self._lock:
            self.requests.append(request)
            for fault in self._faults:
                if (
                    fault.times
                    and fault.method == request.method
                    and fault.containing in request.path
                ):
                    fault.times -= 1
                    return fault
        return None


class QuietHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):  # a reader may hang up once it has enough
            super().handle()

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, headers, body, length=None):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("connection", "content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body) if length is None else length))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class _Forwarder(QuietHandler):
    def forward(self):
        proxy, sent = self.server.state, self.body()
        span, port = self.headers.get("Range"), self.client_address[1]
        request = Request(self.command, unquote(self.path), span, port)
        fault = proxy._admit(request)
        if fault and fault.status:
            error = b"<Error><Code>Injected</Code><Message>by the test</Message></Error>"
            self.answer(fault.status, fault.headers, b"" if self.command == "HEAD" else error)
            return
        upstream = http.client.HTTPConnection(LOOPBACK, proxy.upstream_port)
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        upstream.request(self.command, self.path, sent, headers)
        response = upstream.getresponse()
        body = response.read()
        upstream.close()
        length = response.getheader("Content-Length") if self.command == "HEAD" else len(body)
        if fault and fault.is_garbled:
            body = body[:-1] + bytes([body[-1] ^ 1])
        elif fault:
            body, self.close_connection = body[: fault.after_bytes], True
            if fault.then:
                fault.then()
        request.sent = len(body)
        self.answer(response.status, response.getheaders(), body, length)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward  # noqa: N815


@contextmanager
def serving(handler, state):
    """Runs a server whose handlers find `state` at `self.server.state`, and yields its port."""
    with ThreadingHTTPServer((LOOPBACK, 0), handler) as server:
        server.state = state
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def proxy_to(port):
    proxy = Proxy(port)
    with serving(_Forwarder, proxy) as own_port:
        proxy.url = f"http://{LOOPBACK}:{own_port}"
        yield proxy
