"""The open-source Unity Catalog on loopback."""

import filecmp
import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from support.loopback import HOST, free_port, serving

SOURCES = Path(__file__).parent / "unity"


def install() -> Path:
    """Fetches the pinned server with Maven, once, and returns the folder of its jars."""
    pom, jars = SOURCES / "pom.xml", SOURCES.parents[1] / ".venv" / "unity-jars"
    if not (jars / pom.name).exists() or not filecmp.cmp(pom, jars / pom.name, shallow=False):
        shutil.rmtree(jars, ignore_errors=True)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies"
        options = ["-DincludeScope=runtime", "-Dmdep.prependGroupId", f"-DoutputDirectory={jars}"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", str(pom), goal, *options], check=True, timeout=600)
        shutil.copy(pom, jars)
    return jars


class Unity:
    def __init__(self, port: int) -> None:
        self.port, self.url = port, f"http://{HOST}:{port}"

    def call(self, method: str, path: str, **body: Any) -> Any:
        connection = HTTPConnection(HOST, self.port, timeout=60)
        try:
            content = json.dumps(body) if body else None
            connection.request(method, f"/api/2.1/unity-catalog/{path}", content, {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = response.read()
        finally:
            connection.close()
        if response.status != 200:
            raise HTTPException(answer.decode())
        return json.loads(answer) if answer.startswith(b"{") else None

    def is_ready(self) -> bool:
        try:
            self.call("GET", "catalogs")
        except (OSError, HTTPException):
            return False
        return True


@contextmanager
def running_unity(root: Path) -> Iterator[Unity]:
    """Starts a server with a database in memory, which has the schema main.sales."""
    server = Unity(free_port())
    settings = root / "etc" / "conf" / "server.properties"
    settings.parent.mkdir(parents=True)
    settings.write_text("server.env=test\n")
    quickly = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    command = ["java", *quickly, "-cp", f"{install()}/*", str(SOURCES / "Unity.java"), str(server.port)]
    with serving(command, root / "log", server.is_ready, cwd=root):
        server.call("POST", "catalogs", name="main")
        server.call("POST", "schemas", catalog_name="main", name="sales")
        yield server
