"""A proxy on loopback that spoils chosen requests on their way to a test's own server."""

import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.loopback import HOST


class Fault(Enum):
    BUSY = "a 503 in place of the request"
    RESET = "a reset in place of the request"
    STALL = "silence in place of the request"
    LOST_REPLY = "a reset after the server acted"
    CUT_REPLY = "a reset after half of the reply's body"
    STALLED_REPLY = "silence after half of the reply's body"
    CUT_REQUEST = "half of the request's body, and a reset on both sides"
    NO_CONDITION = "the request without its If-None-Match and the signature that covers that, or without its ifGenerationMatch"


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    span: str  # the Range header, or empty


Rule = Callable[[Request], Fault | None]


def once_each(fault: Fault, chosen: Callable[[Request], bool] = lambda _: True) -> Rule:
    """Spoils the first attempt at every chosen request. The rest of a cut range counts as the same request."""
    seen: set[tuple[str, str, str]] = set()

    def rule(request: Request) -> Fault | None:
        key = request.method, request.target, request.span.partition("-")[2]
        if key in seen or not chosen(request):
            return None
        seen.add(key)
        return fault

    return rule


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream: int, rule: Rule) -> None:
        super().__init__((HOST, 0), Relay)
        self.upstream, self.rule, self.lock = upstream, rule, threading.Lock()
        self.url = f"http://{HOST}:{self.server_port}"
        self.spoiled: list[Request] = []

    def judge(self, request: Request) -> Fault | None:
        with self.lock:
            if fault := self.rule(request):
                self.spoiled.append(request)
            return fault


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def read_body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks: list[bytes] = []
        while not chunks or chunks[-1]:
            chunks.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
        body = b"".join(chunks)
        del self.headers["Transfer-Encoding"]
        self.headers["Content-Length"] = str(len(body))
        return body

    def relay(self) -> None:
        body = self.read_body()
        fault = self.server.judge(Request(self.command, self.path, self.headers.get("Range", self.headers.get("x-ms-range", ""))))
        if fault is Fault.BUSY:
            self.send_response(503)
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        with suppress(OSError, HTTPException):  # A server that is down is a reset to the client.
            if fault not in (Fault.RESET, Fault.STALL) and self.forward(body, fault):
                return
            if fault in (Fault.STALL, Fault.STALLED_REPLY):
                self.connection.recv(1)  # until the client gives up
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def forward(self, body: bytes, fault: Fault | None) -> bool:
        """Returns whether the client got the whole reply."""
        dropped = ("expect", "if-none-match", "authorization") if fault is Fault.NO_CONDITION else ("expect",)
        target = self.path.replace("ifGenerationMatch", "ignored") if fault is Fault.NO_CONDITION else self.path
        upstream = HTTPConnection(HOST, self.server.upstream, timeout=60)
        try:
            upstream.putrequest(self.command, target, skip_host=True, skip_accept_encoding=True)
            for name, value in self.headers.items():
                if name.lower() not in dropped:
                    upstream.putheader(name, value)
            upstream.endheaders(body[: len(body) // 2] if fault is Fault.CUT_REQUEST else body)
            if fault is Fault.CUT_REQUEST:
                return False
            reply = upstream.getresponse()
            content = reply.read()
        finally:
            upstream.close()
        if fault is Fault.LOST_REPLY:
            return False
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() not in ("transfer-encoding", "connection", "content-length"):
                self.send_header(name, value)
        self.send_header("Content-Length", reply.getheader("Content-Length", str(len(content))))
        self.end_headers()
        is_cut = fault in (Fault.CUT_REPLY, Fault.STALLED_REPLY)
        self.wfile.write(content[: len(content) // 2] if is_cut else content)
        return not is_cut

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may leave at any time.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def running_proxy(upstream: int, rule: Rule) -> Iterator[Proxy]:
    with Proxy(upstream, rule) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
