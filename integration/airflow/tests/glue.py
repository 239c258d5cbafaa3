"""A stand-in for Glue that keeps entries. moto's server needs a Flask that Airflow 2 does not allow."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from support.loopback import HOST


class Glue(HTTPServer):
    def __init__(self) -> None:
        super().__init__((HOST, 0), Calls)
        self.url = f"http://{HOST}:{self.server_port}"
        self.tables: dict[tuple[str, str], Any] = {}

    def answer(self, action: str, request: Any) -> tuple[int, object]:
        if action in ("CreateTable", "UpdateTable"):
            self.tables[request["DatabaseName"], request["TableInput"]["Name"]] = request["TableInput"]
        if action != "GetTable":
            return 200, {}
        table = self.tables.get((request["DatabaseName"], request["Name"]))
        return (200, {"Table": table}) if table else (400, {"__type": "EntityNotFoundException"})

    def columns(self, database: str, table: str) -> list[str]:
        return [column["Name"] for column in self.tables[database, table]["StorageDescriptor"]["Columns"]]


class Calls(BaseHTTPRequestHandler):
    server: Glue

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.answer(self.headers["X-Amz-Target"].removeprefix("AWSGlue."), request)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


@contextmanager
def running_glue() -> Iterator[Glue]:
    with Glue() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
