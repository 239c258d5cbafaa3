"""A connection's settings reach Google Cloud Storage, a locked-down S3, Glue and Unity Catalog, through the real binary."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from lakemerge_provider.hooks import LakemergeHook
from support.gcs_server import GcsLake, running_gcs
from support.loopback import HOST
from support.minio_server import BucketLake


class Recorder(BaseHTTPRequestHandler):
    """Issues Google's tokens, has an empty bucket, and refuses all else."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append((self.command, self.path, self.headers, body))
        status, answer = 403, b"{}"
        if self.path == "/token":
            status, answer = 200, b'{"access_token": "the-token", "expires_in": 3600}'
        elif "list-type" in self.path:
            status, answer = 200, b"<ListBucketResult/>"
        elif self.command in ("GET", "HEAD") and not self.path.startswith("/api/"):
            status, answer = 404, b"<Error><Code>NoSuchKey</Code></Error>"
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET


@pytest.fixture
def server():
    with ThreadingHTTPServer((HOST, 0), Recorder) as server:
        server.url, server.requests = f"http://{HOST}:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.csv").write_text("id\n1\n")
    return tmp_path / "in.csv"


def aws(**extra):
    return {"conn_type": "aws", "login": "the-id", "password": "the-secret", "extra": extra}


@pytest.mark.parametrize("way", ["key_path", "keyfile_dict", "default"])
def test_google_is_reached_as_the_connections_account(connect, server, monkeypatch, tmp_path, way):
    private = rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    key, keys = {"type": "service_account", "private_key": private, "token_uri": f"{server.url}/token"}, {}
    for account in ("worker", "table", "source"):
        keys[account] = tmp_path / f"{account}.json"
        keys[account].write_text(json.dumps(key | {"client_email": account}))

    def google(account):
        fields = {"key_path": str(keys[account]), "keyfile_dict": keys[account].read_text()}
        return connect({"conn_type": "google_cloud_platform", "extra": {way: fields[way]} if way in fields else {}})

    with running_gcs(tmp_path) as gcs:
        monkeypatch.setenv("GOOGLE_BASE_URL", gcs.endpoint)
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(keys["worker"]))
        lake = GcsLake(tmp_path, gcs)
        hook = LakemergeHook(google("table"), source_conn_id=google("source"))
        report = hook.run("load", [lake.uri, lake.put("in/a.csv", b"id\n1\n")]).check()
        assert (report["location"], len(lake.commits())) == (lake.uri, 1)
    assertions = [parse_qs(body.decode())["assertion"][0] for *_, body in server.requests]
    accounts = {jwt.decode(assertion, options={"verify_signature": False})["iss"] for assertion in assertions}
    assert accounts == ({"worker"} if way == "default" else {"table", "source"})


def test_s3_gets_the_kms_key_the_payer_and_the_bucket_in_the_host(connect, server, source):
    s3 = {"requester_pays": True, "extra_args": {"SSEKMSKeyId": "alias/lake", "BucketKeyEnabled": True}}
    # As a proxy, the server answers for the bucket's host, which not every system resolves.
    host = f"localhost:{server.server_port}"
    config = {"s3": {"addressing_style": "virtual"}, "proxies": {"http": server.url}}
    connection = aws(endpoint_url=f"http://{host}", service_config={"s3": s3}, config_kwargs=config)
    assert "access denied" in LakemergeHook(connect(connection)).run("load", ["s3://lake/t", source]).error
    assert {(headers["Host"], headers["X-Amz-Request-Payer"]) for _, _, headers, _ in server.requests} == {
        (f"lake.{host}", "requester")
    }
    put = next(headers for method, _, headers, _ in server.requests if method == "PUT")
    sent = [put[f"X-Amz-Server-Side-Encryption{part}"] for part in ("", "-Aws-Kms-Key-Id", "-Bucket-Key-Enabled")]
    assert sent == ["aws:kms", "alias/lake", "true"]


def test_a_public_bucket_is_read_without_the_tables_keys(connect, minio, tmp_path):
    lake, public = BucketLake(tmp_path, minio), BucketLake(tmp_path, minio)
    file = public.put("a.csv", b"id\n1\n")
    table = connect(aws(endpoint_url=minio.endpoint) | {"login": minio.key, "password": minio.secret})
    unsigned = {"endpoint_url": minio.endpoint, "config_kwargs": {"signature_version": "unsigned"}}
    hook = LakemergeHook(table, source_conn_id=connect({"conn_type": "aws", "extra": unsigned}))
    assert "access denied" in hook.run("load", [lake.uri, file]).error
    allowed = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": f"arn:aws:s3:::{public.bucket}*"}
    minio.s3.put_bucket_policy(Bucket=public.bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [allowed]}))
    assert hook.run("load", [lake.uri, file]).check()["status"] == "loaded"


def test_glue_is_asked_at_the_connections_endpoint_and_region_through_its_proxy(connect, server, source):
    connection = connect(aws(endpoint_url=server.url, region_name="eu-north-1", config_kwargs={"proxies": {"http": server.url}}))
    assert LakemergeHook(connection).run("load", ["s3://lake/t", source], {"catalog": "glue:sales.orders"}).exit_code == 2
    _, path, headers, _ = next(request for request in server.requests if request[2]["X-Amz-Target"] == "AWSGlue.GetTable")
    assert path.startswith(server.url)  # a proxy is told the whole URL
    assert "Credential=the-id/" in headers["Authorization"] and "/eu-north-1/glue/" in headers["Authorization"]


def test_unity_is_asked_with_the_connections_token(connect, server, source, tmp_path):
    address = {"schema": "http", "host": HOST, "port": server.server_port}
    connection = connect({"conn_type": "databricks", "password": "the-token"} | address)
    assert LakemergeHook(connection).run("load", [tmp_path / "t", source], {"catalog": "unity:main.sales.orders"}).exit_code == 2
    _, path, headers, _ = server.requests[0]
    assert path.startswith("/api/2.1/unity-catalog/")
    assert headers["Authorization"] == "Bearer the-token"
