"""Runs DAGs with `airflow dags test` or the scheduler, and reads what Airflow recorded of them."""

import json
import os
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from signal import SIGTERM
from typing import Any

import pyarrow as pa

from fake import wait_until
from support.harness import read
from support.loopback import serving
from support.minio_server import BucketLake, Minio

RUN_SECONDS = 300


def airflow_env(home: Path) -> dict[str, str]:
    return os.environ | {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "1", "PYTHONUNBUFFERED": "1"}


class Cluster:
    """An Airflow with the connections "lake" and "drop", each of which can reach only its own bucket."""

    def __init__(self, home: Path, minio: Minio) -> None:
        self.home, self.minio, self.env, self.log = home, minio, airflow_env(home), home / "output"
        self.lake, self.drop = BucketLake(home, minio), BucketLake(home, minio)
        self.secrets: list[str] = []
        self.connect("lake", self.lake, minio.endpoint)
        self.connect("drop", self.drop, minio.endpoint)

    def connect(self, conn_id: str, to: BucketLake, endpoint: str) -> None:
        keys = self.minio.env_allowing(("s3:*", f"{to.bucket}*"))
        secret, token = keys["AWS_SECRET_ACCESS_KEY"], keys["AWS_SESSION_TOKEN"]
        extra = {"endpoint_url": endpoint, "aws_session_token": token}
        connection = {"conn_type": "aws", "login": keys["AWS_ACCESS_KEY_ID"], "password": secret, "extra": extra}
        self.env[f"AIRFLOW_CONN_{conn_id.upper()}"] = json.dumps(connection)
        self.secrets += [secret, token]

    def deliver(self, folder: str, content: pa.Table) -> None:
        file = self.drop.file(content)
        self.drop.upload(file, f"{folder}/{file.name}")

    def uri(self, table: str) -> str:
        return f"s3://{self.lake.bucket}/{table}"

    def table(self, name: str) -> pa.Table:
        return read(self.uri(name), storage_options=self.lake.storage_options)

    def lakemerge(self, *args: str) -> Any:
        return json.loads(subprocess.check_output(["lakemerge", *args, "--json"], env=os.environ | self.minio.env))

    def env_for(self, dag: Path) -> dict[str, str]:
        return self.env | {"AIRFLOW__CORE__DAGS_FOLDER": str(dag.parent)}

    def register(self, dag: Path) -> None:
        """Tells Airflow of all the DAGs in the file's folder."""
        subprocess.run(["airflow", "dags", "reserialize"], cwd=self.home, env=self.env_for(dag), check=True)

    def schedule_until(self, dag: Path, condition: Callable[[], bool]) -> None:
        command = ["airflow", "scheduler", "--skip-serve-logs"]
        env = self.env_for(dag) | {"AIRFLOW__CORE__PARALLELISM": "1"}
        with serving(command, self.home / "scheduler", lambda: True, SIGTERM, cwd=self.home, env=env):
            try:
                wait_until(condition, RUN_SECONDS)
            finally:
                print((self.home / "scheduler").read_text())

    @contextmanager
    def running(self, dag: Path, succeeds: bool = True) -> Iterator[subprocess.Popen[bytes]]:
        conf = json.dumps({"lake": f"s3://{self.lake.bucket}", "drop": f"s3://{self.drop.bucket}"})
        command = ["airflow", "dags", "test", dag.stem, "--conf", conf]
        env = self.env_for(dag)
        with self.log.open("w") as log, subprocess.Popen(command, cwd=self.home, env=env, stdout=log, stderr=log) as process:
            try:
                yield process
                process.wait(RUN_SECONDS)
            finally:
                process.kill()
                print(self.log.read_text())
        assert (process.returncode == 0) == succeeds
        recorded = self.log.read_text() + str(self.query("select * from xcom"))
        recorded += str(self.query("select * from rendered_task_instance_fields"))
        assert not [secret for secret in self.secrets if secret in recorded]

    def run(self, dag: Path, succeeds: bool = True) -> None:
        with self.running(dag, succeeds):
            pass

    def query(self, sql: str, *values: str) -> list[Any]:
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            return database.execute(sql, values).fetchall()

    def attempts(self, task: str) -> list[tuple[str, int]]:
        """The state and the number of tries of each of a task's instances."""
        return self.query("select state, try_number from task_instance where task_id = ? order by map_index", task)

    def xcom(self, task: str, key: str = "return_value") -> list[Any]:
        found = self.query("select value from xcom where task_id = ? and key = ? order by map_index", task, key)
        return [json.loads(value) for (value,) in found]
