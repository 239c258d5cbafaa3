"""A real MinIO on loopback, and a table in it."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import boto3

from support.harness import COMMIT_NAME, Lake
from support.loopback import HOST, free_port, serving

REGION = "us-east-1"
KMS_KEY = "lake-key"
DOMAIN = "minio.test"  # for virtual-hosted requests; it never resolves, so they take the server as their proxy

Rule = tuple[str, str, object]  # an effect, an action and a condition


def policy_allowing(*statements: tuple[str, str]) -> str:
    allowed = [{"Effect": "Allow", "Action": [action], "Resource": [f"arn:aws:s3:::{on}"]} for action, on in statements]
    return json.dumps({"Version": "2012-10-17", "Statement": allowed})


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

    def unfinished_uploads(self, bucket: str) -> list[str]:
        return [upload["Key"] for upload in self.s3.list_multipart_uploads(Bucket=bucket).get("Uploads", [])]

    def env_allowing(self, *statements: tuple[str, str]) -> dict[str, str]:
        """Temporary credentials for only these pairs of an action and a resource."""
        return self.env_under(policy_allowing(*statements))

    def env_under(self, policy: str) -> dict[str, str]:
        reply = self.client("sts").assume_role(RoleArn="arn:minio:iam:::role/test", RoleSessionName="test", Policy=policy)
        return self.env | {
            "AWS_ACCESS_KEY_ID": reply["Credentials"]["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": reply["Credentials"]["SecretAccessKey"],
            "AWS_SESSION_TOKEN": reply["Credentials"]["SessionToken"],
        }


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
    server = again or Minio(free_port())
    env = {"MINIO_ROOT_USER": server.key, "MINIO_ROOT_PASSWORD": server.secret, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    env |= {"MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{'A' * 43}=", "MINIO_DOMAIN": DOMAIN}
    env |= {"PATH": os.environ["PATH"], "HOME": str(root)}
    command = ["minio", "server", str(root / "data"), "--address", f"{HOST}:{server.port}"]
    with serving(command, root / "log", lambda: is_ready(server.port), env=env):
        yield server


class BucketLake(Lake):
    """A table in a bucket of its own. The binary gets an endpoint and keys, and nothing else."""

    def __init__(self, root: Path, server: Minio) -> None:
        super().__init__(root)
        self.server, self.bucket = server, server.new_bucket()
        self.top = f"s3://{self.bucket}"
        self.uri, self.env = f"{self.top}/table", dict(server.env)
        self.storage_options = server.env | {"AWS_REGION": REGION, "AWS_ALLOW_HTTP": "true"}

    def reader_env(self) -> dict[str, str]:
        """Credentials that can read this bucket, and no other."""
        return self.server.env_allowing(("s3:ListBucket", self.bucket), ("s3:GetObject", f"{self.bucket}/*"))

    def policy(self, *rules: Rule, **more: object) -> str:
        on = [f"arn:aws:s3:::{self.bucket}", f"arn:aws:s3:::{self.bucket}/*"]
        statements = [
            {"Effect": effect, "Action": [action], "Resource": on} | ({"Condition": when} if when else {}) | more
            for effect, action, when in rules
        ]
        return json.dumps({"Version": "2012-10-17", "Statement": statements})

    def set_policy(self, *rules: Rule) -> None:
        """Gives the bucket rules that hold for everyone."""
        self.server.s3.put_bucket_policy(Bucket=self.bucket, Policy=self.policy(*rules, Principal={"AWS": ["*"]}))

    def put(self, key: str, content: bytes) -> str:
        self.server.s3.put_object(Bucket=self.bucket, Key=key, Body=content)
        return f"{self.top}/{key}"

    def upload(self, file: Path, key: str) -> str:
        return self.put(key, file.read_bytes())

    def get(self, key: str) -> bytes:
        return bytes(self.server.s3.get_object(Bucket=self.bucket, Key=key)["Body"].read())

    def delete(self, key: str) -> None:
        self.server.s3.delete_object(Bucket=self.bucket, Key=key)

    def objects(self) -> list[str]:
        """The keys of the bucket's objects and of its unfinished uploads."""
        pages = self.server.s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket)
        return [item["Key"] for page in pages for item in page.get("Contents", [])] + self.server.unfinished_uploads(self.bucket)

    def commits(self) -> list[str]:
        return [self.get(key).decode() for key in self.objects() if fnmatch(key, f"table/_delta_log/{COMMIT_NAME}")]
