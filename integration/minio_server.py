"""A real MinIO on loopback, and a table in it."""

import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import boto3

from harness import COMMIT_NAME, Lake

HOST = "127.0.0.1"
REGION = "us-east-1"
START_SECONDS = 60


class Minio:
    def __init__(self, port: int) -> None:
        self.port = port
        self.endpoint, self.key, self.secret = f"http://{HOST}:{port}", "lakemerge", secrets.token_hex(16)
        self.env = {"AWS_ENDPOINT_URL": self.endpoint, "AWS_ACCESS_KEY_ID": self.key, "AWS_SECRET_ACCESS_KEY": self.secret}
        self.s3 = self.client("s3")

    def client(self, service: str) -> Any:
        keys = {"aws_access_key_id": self.key, "aws_secret_access_key": self.secret}
        return boto3.client(service, endpoint_url=self.endpoint, region_name=REGION, **keys)

    def new_bucket(self) -> str:
        name = f"lake-{secrets.token_hex(4)}"
        self.s3.create_bucket(Bucket=name)
        return name

    def env_allowing(self, *statements: tuple[str, str]) -> dict[str, str]:
        """Temporary credentials for only these pairs of an action and a resource."""
        allowed = [{"Effect": "Allow", "Action": [action], "Resource": [f"arn:aws:s3:::{on}"]} for action, on in statements]
        policy = json.dumps({"Version": "2012-10-17", "Statement": allowed})
        reply = self.client("sts").assume_role(RoleArn="arn:minio:iam:::role/test", RoleSessionName="test", Policy=policy)
        return self.env | {
            "AWS_ACCESS_KEY_ID": reply["Credentials"]["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": reply["Credentials"]["SecretAccessKey"],
            "AWS_SESSION_TOKEN": reply["Credentials"]["SessionToken"],
        }


def free_port() -> int:
    with socket.create_server((HOST, 0)) as free:
        return int(free.getsockname()[1])


def is_ready(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)
    try:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


@contextmanager
def running_minio(root: Path, again: Minio | None = None) -> Iterator[Minio]:
    """Starts the minio on PATH, or one that was stopped. Without it the tests fail; they are never skipped."""
    server, log = again or Minio(free_port()), root / "log"
    env = {"MINIO_ROOT_USER": server.key, "MINIO_ROOT_PASSWORD": server.secret, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    env |= {"PATH": os.environ["PATH"], "HOME": str(root)}
    command = ["minio", "server", str(root / "data"), "--address", f"{HOST}:{server.port}"]
    with log.open("w") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_ready(server.port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"MinIO did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield server
        finally:
            process.kill()


class BucketLake(Lake):
    """A table in a bucket of its own. The binary gets an endpoint and keys, and nothing else."""

    def __init__(self, root: Path, server: Minio) -> None:
        super().__init__(root)
        self.server, self.bucket = server, server.new_bucket()
        self.uri, self.env = f"s3://{self.bucket}/table", dict(server.env)
        self.storage_options = server.env | {"AWS_REGION": REGION, "AWS_ALLOW_HTTP": "true"}

    def upload(self, file: Path, key: str) -> str:
        self.server.s3.put_object(Bucket=self.bucket, Key=key, Body=file.read_bytes())
        return f"s3://{self.bucket}/{key}"

    def objects(self) -> list[str]:
        """The keys of the bucket's objects and of its unfinished uploads."""
        pages = self.server.s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket)
        uploads = self.server.s3.list_multipart_uploads(Bucket=self.bucket).get("Uploads", [])
        return [item["Key"] for page in pages for item in page.get("Contents", [])] + [upload["Key"] for upload in uploads]

    def commits(self) -> list[str]:
        keys = [key for key in self.objects() if fnmatch(key, f"table/_delta_log/{COMMIT_NAME}")]
        return [self.server.s3.get_object(Bucket=self.bucket, Key=key)["Body"].read().decode() for key in keys]
