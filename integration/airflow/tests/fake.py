"""A program that stands in for lakemerge, and a task instance that stands in for Airflow's."""

import json
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lakemerge_provider._compat import Asset
from releases import OutletEventAccessors

PREAMBLE = """\
#!{python} -IS
import json, os, pathlib, signal, sys, time
here = pathlib.Path(__file__).parent
(here / "call").write_text(json.dumps({{"args": sys.argv[1:], "env": dict(os.environ), "pid": os.getpid()}}))
def say(line): print(line, file=sys.stderr, flush=True)
def ready(): (here / "ready").touch()
"""


class Fake:
    def __init__(self, root: Path) -> None:
        self.root, self.binary = root, root / "lakemerge"
        self.xcom: dict[str, Any] = {}
        self.answers({"error": None})

    def does(self, script: str) -> None:
        self.binary.write_text(PREAMBLE.format(python=sys.executable) + textwrap.dedent(script))
        self.binary.chmod(0o755)

    def answers(self, report: object, exit: int = 0) -> None:
        self.does(f"print({json.dumps(report)!r}); sys.exit({exit})")

    @property
    def call(self) -> Any:
        return json.loads((self.root / "call").read_text())

    def is_ready(self) -> bool:
        return (self.root / "ready").exists()

    def task(self, kind: Callable[..., Any], **arguments: Any) -> Any:
        return kind(task_id="task", binary=str(self.binary), **arguments)

    def execute(self, task: Any) -> Any:
        return task.execute({"ti": self})

    def xcom_push(self, key: str, value: Any) -> None:
        self.xcom[key] = value


def wait_until(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Instance:
    """Stands in for one task's instance in a DAG run, over its tries."""

    def __init__(self, run_id: str = "run", map_index: int = -1) -> None:
        self.dag_id, self.task_id, self.run_id, self.map_index, self.try_number = "dag", "task", run_id, map_index, 0

    def run(self, kind: Callable[..., Any], **arguments: Any) -> dict[str, Any]:
        """Makes the next try, and returns the version in each asset's event."""
        self.try_number += 1
        self.task, events = kind(task_id=self.task_id, do_xcom_push=False, **arguments), OutletEventAccessors()
        self.task.execute({"ti": self, "run_id": self.run_id, "outlet_events": events})
        return {outlet.uri: events[Asset(outlet.uri)].extra.get("version") for outlet in self.task.outlets}
