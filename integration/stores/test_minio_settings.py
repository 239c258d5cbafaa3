"""Buckets on a real MinIO that demand a KMS key, are public, or are addressed by their host."""

import pytest

from support.fault_proxy import Fault, once_each, running_proxy
from support.harness import KEY, USAGE, VACUUM_ALL, noise, rows
from support.minio_server import DOMAIN, KMS_KEY

WITH_KEY = {"AWS_SERVER_SIDE_ENCRYPTION": "aws:kms", "AWS_SSE_KMS_KEY_ID": KMS_KEY}


def put_encrypted(s3, key, content):
    """Returns the ETag."""
    reply = s3.server.s3.put_object(Bucket=s3.bucket, Key=key, Body=content, ServerSideEncryption="aws:kms", SSEKMSKeyId=KMS_KEY)
    return reply["ETag"]


def unencrypted(s3):
    heads = {key: s3.server.s3.head_object(Bucket=s3.bucket, Key=key) for key in s3.objects()}
    return [key for key, head in heads.items() if head.get("SSEKMSKeyId") != f"arn:aws:kms:{KMS_KEY}"]


def test_a_bucket_policy_that_denies_writes_without_the_key(s3):
    """MinIO holds only anonymous requests to a bucket's policy."""
    without_key = {"StringNotEquals": {"s3:x-amz-server-side-encryption-aws-kms-key-id": [KMS_KEY]}}
    s3.set_policy(("Allow", "s3:*", {}), ("Deny", "s3:PutObject", without_key))
    s3.env = {"AWS_ENDPOINT_URL": s3.server.endpoint, "AWS_SKIP_SIGNATURE": "true"}
    s3.load(rows(id=[0]), exit=USAGE, says=["denied"])
    s3.env |= WITH_KEY
    s3.load(rows(id=[1, 2]), "--property", "delta.checkpointInterval=1", "--property", "delta.enableDeletionVectors=true")
    assert s3.report("load", rows(id=[2, 3]), *KEY)["warnings"] == []
    s3.run("optimize")
    s3.run(*VACUUM_ALL)
    s3.expect("id:long", [1], [2], [3])
    assert "table/_delta_log/_last_checkpoint" in s3.objects()


def test_a_denied_write_names_the_variable_that_mends_it(s3):
    without_header = {"Null": {"s3:x-amz-server-side-encryption": ["true"]}}
    s3.env = s3.server.env_under(s3.policy(("Allow", "s3:*", {}), ("Deny", "s3:PutObject", without_header)))
    s3.load(rows(id=[1]), exit=USAGE, says=["denied", "set AWS_SSE_KMS_KEY_ID"])
    s3.env["AWS_SSE_KMS_KEY_ID"] = "mistyped"
    s3.load(rows(id=[1]), exit=USAGE, says=["KeyNotFound", "AWS_SSE_KMS_KEY_ID"])
    s3.env["AWS_SSE_KMS_KEY_ID"] = KMS_KEY
    s3.load(rows(id=[1]))
    s3.expect("id:long", [1])


def test_every_write_is_encrypted_though_its_first_reply_is_lost(s3):
    data = noise(1_200_000)
    put_encrypted(s3, "in/large.parquet", s3.file(data).read_bytes())
    put_encrypted(s3, "in/damaged.parquet", b"PAR1 and no more")
    folders = "--archive", f"{s3.top}/done", "--quarantine", f"{s3.top}/bad"
    with running_proxy(
        s3.server.port, once_each(Fault.LOST_REPLY, lambda r: r.method == "PUT" or "uploadId" in r.target)
    ) as proxy:
        s3.env |= WITH_KEY | {"AWS_ENDPOINT_URL": proxy.url}
        assert s3.report("load", f"{s3.top}/in", *folders)["version"] == 0
    assert {key.split("/")[0] for key in s3.objects() if "large" not in key} >= {"table", "bad"}
    assert [key.split("/")[0] for key in s3.objects() if key.endswith("large.parquet")] == ["done"]
    assert unencrypted(s3) == []
    assert s3.read().sort_by("id").equals(data)


def test_the_same_bytes_under_another_etag(s3):
    s3.env |= WITH_KEY
    inbox, content = f"{s3.top}/in", b"id\n1\n"
    first = put_encrypted(s3, "in/a.csv", content)
    s3.load(inbox)
    assert put_encrypted(s3, "in/a.csv", content) != first
    assert s3.report("load", inbox)["status"] == "unchanged"

    for _ in range(2):  # the second time, the archive has the file under yet another ETag
        assert s3.report("load", inbox, "--archive", f"{s3.top}/done")["files"]["archived"] == 1
        put_encrypted(s3, "in/a.csv", content)
    assert len([key for key in s3.objects() if key.startswith("done/")]) == 1
    s3.expect("id:long", [1])


def test_sources_in_a_public_bucket(s3, t):
    source = s3.put("in/a.csv", b"id\n1\n")
    t.env = {"AWS_ENDPOINT_URL": s3.server.endpoint}
    t.load(source, exit=USAGE, says=["AWS_SKIP_SIGNATURE=true"])
    t.env["AWS_SKIP_SIGNATURE"] = "true"
    t.load(source, exit=USAGE, says=["denied", "AWS_SKIP_SIGNATURE is set"])
    s3.set_policy(("Allow", "s3:GetObject", {}))  # and no listing
    t.load(source)
    t.expect("id:long", [1])

    s3.env |= {f"LAKEMERGE_SOURCE_{name}": value for name, value in t.env.items()}
    s3.load(source)
    s3.expect("id:long", [1])


@pytest.mark.parametrize("names_bucket", [False, True])
def test_virtual_hosted_requests(s3, names_bucket):
    host = f"{s3.bucket}.{DOMAIN}"
    endpoint = f"http://{host if names_bucket else DOMAIN}"
    with running_proxy(s3.server.port, once_each(Fault.BUSY, lambda r: not r.target.startswith(f"http://{host}/"))) as proxy:
        s3.env |= {"AWS_ENDPOINT_URL": endpoint, "AWS_PROXY_URL": proxy.url, "AWS_VIRTUAL_HOSTED_STYLE_REQUEST": "true"}
        s3.env["AWS_REQUEST_PAYER"] = "true"  # which MinIO only checks as a signed header
        s3.load(s3.put("in/a b.csv", b"id\n1\n"))
    assert proxy.spoiled == []
    s3.expect("id:long", [1])
