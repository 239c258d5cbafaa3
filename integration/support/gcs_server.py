"""fake-gcs-server, an emulator of Google Cloud Storage, on loopback, and a table in it."""

import json
import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlencode

from support.harness import COMMIT_NAME, Lake
from support.loopback import HOST, free_port, serving

VERSION = "v1.56.1"


def install() -> Path:
    """Builds the pinned emulator with Go, once, and returns its program."""
    folder = Path(__file__).parents[1] / ".venv" / f"fake-gcs-server-{VERSION}"
    program = folder / "fake-gcs-server"
    if not program.exists():
        command = ["go", "install", "-tags", "disable_grpc_modules", f"github.com/fsouza/fake-gcs-server@{VERSION}"]
        env = {"GOBIN": str(folder), "CGO_ENABLED": "0", "GOGC": "400"}  # which compiles a fifth faster
        subprocess.run(command, env=os.environ | env, check=True, timeout=900)
    return program


class FakeGcs:
    """The server checks no credentials, and with `env` the binary neither looks for any nor sends any.

    Sources that have a LAKEMERGE_SOURCE_GOOGLE_ variable need `env` behind that prefix too, or they go to Google.
    """

    def __init__(self, port: int) -> None:
        self.port, self.endpoint = port, f"http://{HOST}:{port}"
        self.env = {"STORAGE_EMULATOR_HOST": self.endpoint}

    def request(self, method: str, target: str, body: bytes = b"") -> bytes:
        connection = HTTPConnection(HOST, self.port, timeout=60)
        try:
            connection.request(method, target, body, {"Accept-Encoding": "gzip"})
            reply = connection.getresponse()
            content = reply.read()
            assert reply.status < 300, content
            return content
        finally:
            connection.close()

    def is_ready(self) -> bool:
        try:
            self.request("GET", "/_internal/healthcheck")
        except OSError:
            return False
        return True

    def new_bucket(self) -> str:
        name = f"lake-{secrets.token_hex(4)}"
        self.request("POST", "/storage/v1/b", json.dumps({"name": name}).encode())
        return name


@contextmanager
def running_gcs(root: Path) -> Iterator[FakeGcs]:
    server = FakeGcs(free_port())
    command = [str(install()), "-scheme", "http", "-host", HOST, "-port", str(server.port), "-backend", "memory"]
    command += ["-public-host", f"{HOST}:{server.port}", "-external-url", server.endpoint, "-log-level", "error"]
    with serving(command, root / "log", server.is_ready, cwd=root, env={}):
        yield server


class GcsLake(Lake):
    """A table in a bucket of its own. The binary gets the emulator's address, and nothing else."""

    def __init__(self, root: Path, server: FakeGcs) -> None:
        super().__init__(root)
        self.server, self.bucket = server, server.new_bucket()
        self.top = f"gs://{self.bucket}"
        self.uri, self.env = f"{self.top}/table", dict(server.env)
        key = {
            "gcs_base_url": server.endpoint,
            "disable_oauth": True,
            "client_email": "",
            "private_key": "",
            "private_key_id": "",
        }
        self.storage_options = {"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(key), "allow_http": "true"}

    def put(self, key: str, content: bytes, encoding: str = "") -> str:
        query = urlencode({"uploadType": "media", "name": key, "contentEncoding": encoding})
        self.server.request("POST", f"/upload/storage/v1/b/{self.bucket}/o?{query}", content)
        return f"{self.top}/{key}"

    def upload(self, file: Path, key: str) -> str:
        return self.put(key, file.read_bytes())

    def get(self, key: str) -> bytes:
        return self.server.request("GET", f"/storage/v1/b/{self.bucket}/o/{quote(key, safe='')}?alt=media")

    def delete(self, key: str) -> None:
        self.server.request("DELETE", f"/storage/v1/b/{self.bucket}/o/{quote(key, safe='')}")

    def objects(self) -> list[str]:
        listing = json.loads(self.server.request("GET", f"/storage/v1/b/{self.bucket}/o"))
        return [item["name"] for item in listing.get("items", [])]

    def commits(self) -> list[str]:
        return [self.get(key).decode() for key in self.objects() if fnmatch(key, f"table/_delta_log/{COMMIT_NAME}")]
