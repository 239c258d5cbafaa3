"""Connections become the right variables, and their secrets stay out of the log."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from lakemerge_provider._compat import AirflowFailException
from lakemerge_provider._secrets import URI_PASSWORD, URI_SIGNATURE
from lakemerge_provider.hooks import LakemergeHook
from releases import capture_logs, redact
from support.azurite_server import ContainerLake, running_azurite
from support.loopback import CLOUD_SETTINGS, NO_AWS_ACCOUNT
from support.minio_server import policy_allowing

SOURCE = "LAKEMERGE_SOURCE_"
KEYS = {"AWS_ACCESS_KEY_ID": "the-id", "AWS_SECRET_ACCESS_KEY": "the-secret"}
AWS = {"conn_type": "aws", "login": "the-id", "password": "the-secret"}
PROXIES = {"http": "plain:1", "https": "secure:1"}
ACCOUNT = {"AZURE_STORAGE_ACCOUNT_NAME": "acct"}
ACCOUNT_KEY = ACCOUNT | {"AZURE_STORAGE_ACCOUNT_KEY": "the-key"}
SAS = ACCOUNT | {"AZURE_STORAGE_SAS_TOKEN": "sv=1&sig=the-signature"}
GOOGLE_KEY = {"private_key": "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\n-----END PRIVATE KEY-----\n"}
KEY_ITSELF, KEY_FILE = {"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(GOOGLE_KEY)}, {"GOOGLE_APPLICATION_CREDENTIALS": "/key.json"}
CLIENT = ACCOUNT | {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "client", "AZURE_CLIENT_SECRET": "the-secret"}


def variables(fake, conn_id=None, **arguments):
    """What the program is told of the clouds."""
    LakemergeHook(conn_id, binary=str(fake.binary), **arguments).run("load").check()
    assert fake.call["args"] == ["load", "--json", "--"]
    told = {name: value for name, value in fake.call["env"].items() if name.startswith((*CLOUD_SETTINGS, "DATABRICKS_", "UC_"))}
    return {name: value for name, value in told.items() if not name.endswith(tuple(NO_AWS_ACCOUNT)) and value != os.devnull}


def behind_prefix(variables):
    return {SOURCE + name: value for name, value in variables.items()}


def endpoints(url):
    return {"AWS_ENDPOINT_URL_S3": url, "AWS_ENDPOINT_URL_GLUE": url}


def s3(**settings):
    return AWS | {"extra": {"service_config": {"s3": settings}}}


def google(**extra):
    return {"conn_type": "google_cloud_platform", "extra": extra}


def databricks(login=None, password=None, host="https://acme.example/?o=1", **extra):
    return {"conn_type": "databricks", "login": login, "password": password, "host": host, "extra": extra}


def wasb(login=None, password=None, host=None, **extra):
    return {"conn_type": "wasb", "login": login, "password": password, "host": host, "extra": extra}


def adls(*args, **kwargs):
    return wasb(*args, **kwargs) | {"conn_type": "adls"}


@pytest.mark.parametrize(
    ("connection", "want"),
    [
        (AWS, KEYS),
        (
            AWS | {"extra": {"aws_session_token": "ssn", "region_name": "r", "endpoint_url": "e", "verify": "/ca.pem"}},
            KEYS | {"AWS_SESSION_TOKEN": "ssn", "AWS_REGION": "r", "AWS_CA_BUNDLE": "/ca.pem"} | endpoints("e"),
        ),
        (
            AWS | {"extra": {"endpoint_url": "e", "service_config": {"s3": {"endpoint_url": "s3"}}, "verify": "False"}},
            KEYS | endpoints("e") | {"AWS_ENDPOINT_URL_S3": "s3"},
        ),
        ({"conn_type": "aws", "extra": {"aws_access_key_id": "the-id", "aws_secret_access_key": "the-secret"}}, KEYS),
        ({"conn_type": "aws", "extra": {"profile_name": "p"}}, {"AWS_PROFILE": "p"}),
        (AWS | {"extra": {"config_kwargs": {"proxies": PROXIES}}}, KEYS | {"AWS_PROXY_URL": "secure:1"}),
        (
            AWS | {"extra": {"endpoint_url": "http://e", "config_kwargs": {"proxies": PROXIES}}},
            KEYS | endpoints("http://e") | {"AWS_PROXY_URL": "plain:1"},
        ),
        (AWS | {"extra": {"config_kwargs": {"proxies": {"http": "plain:1"}}}}, KEYS),
        (AWS | {"extra": {"service_config": {"glue": {"endpoint_url": "g"}}}}, KEYS | {"AWS_ENDPOINT_URL_GLUE": "g"}),
        (AWS | {"extra": {"config_kwargs": {"signature_version": "unsigned"}}}, {"AWS_SKIP_SIGNATURE": "true"}),
        (
            AWS | {"extra": {"config_kwargs": {"s3": {"addressing_style": "virtual"}}}},
            KEYS | {"AWS_S3_ADDRESSING_STYLE": "virtual"},
        ),
        (s3(requester_pays=True), KEYS | {"AWS_REQUEST_PAYER": "True"}),
        (google(), {}),
        (google(key_path="/key.json", keyfile_dict="", is_anonymous=False, project="p", num_retries=5), KEY_FILE),
        (google(extra__google_cloud_platform__key_path="/key.json"), KEY_FILE),
        (google(credential_config_file="/key.json", scope="a, https://www.googleapis.com/auth/cloud-platform"), KEY_FILE),
        (google(credential_config_file=GOOGLE_KEY), KEY_ITSELF),
        (google(keyfile_dict=GOOGLE_KEY, quota_project_id="q"), KEY_ITSELF | {"GOOGLE_CLOUD_QUOTA_PROJECT": "q"}),
        (google(keyfile_dict=json.dumps(GOOGLE_KEY, indent=2).replace(r"\n", r"\\n")), KEY_ITSELF),
        (google(is_anonymous=True), {"GOOGLE_SKIP_SIGNATURE": "true"}),
        (wasb("acct", "the-key", proxies=PROXIES), ACCOUNT_KEY | {"AZURE_PROXY_URL": "secure:1"}),
        (adls("client", "the-secret", "acct", tenant_id="tenant", proxies={"all": "p"}), CLIENT | {"AZURE_PROXY_URL": "p"}),
        (
            wasb(
                "client",
                "the-secret",
                "acct",
                tenant_id="tenant",
                client_secret_auth_config={"proxies": PROXIES, "authority": "a"},
            ),
            CLIENT | {"AZURE_PROXY_URL": "secure:1", "AZURE_AUTHORITY_HOST": "a"},
        ),
        (
            wasb(connection_string="BlobEndpoint=http://e;", proxies=PROXIES),
            {"AZURE_STORAGE_CONNECTION_STRING": "BlobEndpoint=http://e;", "AZURE_PROXY_URL": "plain:1"},
        ),
        (wasb("other", "other", connection_string="a=b"), {"AZURE_STORAGE_CONNECTION_STRING": "a=b"}),
        (wasb(extra__wasb__connection_string="a=b"), {"AZURE_STORAGE_CONNECTION_STRING": "a=b"}),
        (wasb("acct", "the-key"), ACCOUNT_KEY),
        (wasb(host="https://acct.blob.core.windows.net/", shared_access_key="the-key"), ACCOUNT_KEY),
        (wasb("acct", account_key="the-key"), ACCOUNT_KEY),
        (wasb("acct", sas_token="?sv=1&sig=the-signature"), SAS),
        (wasb("acct", "sv=1&sig=the-signature"), SAS),
        (wasb(sas_token="https://acct.blob.core.windows.net/?sv=1&sig=the-signature"), SAS),
        (wasb(host="https://acct.blob.core.windows.net/?sv=1&sig=the-signature"), SAS),
        (wasb("client", "the-secret", "acct.blob.core.windows.net", tenant_id="tenant"), CLIENT),
        (wasb("acct", managed_identity_client_id="me"), ACCOUNT | {"AZURE_CLIENT_ID": "me"}),
        (wasb(None, "the-key", "http://127.0.0.1:1/acct"), ACCOUNT_KEY | {"AZURE_STORAGE_ENDPOINT": "http://127.0.0.1:1/acct"}),
        (adls(None, "the-key", "acct"), ACCOUNT_KEY),
        (adls("client", "the-secret", "acct", tenant_id="tenant"), CLIENT),
        (adls(account_url="https://acct.dfs.example"), ACCOUNT | {"AZURE_STORAGE_ENDPOINT": "https://acct.blob.example"}),
    ],
)
def test_a_connection_becomes_variables(fake, connect, connection, want):
    assert variables(fake, connect(connection)) == want
    assert variables(fake, source_conn_id=connect(connection)) == behind_prefix(want)


def test_a_connection_does_not_mix_with_the_workers_account(fake, connect, monkeypatch):
    worker = {"AWS_SESSION_TOKEN": "w", "AWS_PROFILE": "w", "AWS_ENDPOINT_URL_S3": "w", "AWS_MAX_ATTEMPTS": "2"}
    worker |= {"AZURE_STORAGE_CONNECTION_STRING": "w", SOURCE + "AWS_SESSION_TOKEN": "w"}
    for name, value in worker.items():
        monkeypatch.setenv(name, value)
    assert variables(fake) == variables(fake, connect({"conn_type": "aws"})) == worker

    aws = connect(AWS | {"extra": {"endpoint_url": "e"}})
    want = KEYS | endpoints("e") | {"AWS_MAX_ATTEMPTS": "2"}
    assert (
        variables(fake, [aws, connect(wasb("acct", "the-key"))], source_conn_id=aws) == want | behind_prefix(want) | ACCOUNT_KEY
    )


def test_a_connections_settings_replace_the_workers(fake, connect, monkeypatch):
    kept = {"STORAGE_EMULATOR_HOST": "w", "UC_SCHEMA": "w"}
    replaced = ["AWS_SKIP_SIGNATURE", "AWS_SSE_KMS_KEY_ID", "GOOGLE_SERVICE_ACCOUNT_KEY", "GOOGLE_BEARER_TOKEN", "UC_URI"]
    for name, value in (dict.fromkeys([*replaced, "DATABRICKS_TOKEN"], "of-the-worker") | kept).items():
        monkeypatch.setenv(name, value)
    ids = [
        connect(s3(extra_args={"ServerSideEncryption": "AES256"})),
        connect(google(key_path="/key.json")),
        connect(databricks()),
    ]
    want = KEYS | KEY_FILE | kept | {"AWS_SERVER_SIDE_ENCRYPTION": "AES256", "DATABRICKS_HOST": "https://acme.example"}
    assert variables(fake, ids, source_conn_id=ids[1]) == want | behind_prefix(KEY_FILE | {"STORAGE_EMULATOR_HOST": "w"})


@pytest.mark.parametrize(
    ("connection", "want"),
    [
        (databricks(password="the-token"), {"DATABRICKS_TOKEN": "the-token"}),
        (databricks("token", "the-token", "acme.example"), {"DATABRICKS_TOKEN": "the-token"}),
        (databricks("me", host="http://acme.example", token="the-token"), {"DATABRICKS_TOKEN": "the-token"}),
        (
            databricks("client", "the-secret", service_principal_oauth=True),
            {"DATABRICKS_CLIENT_ID": "client", "DATABRICKS_CLIENT_SECRET": "the-secret"},
        ),
    ],
)
def test_a_databricks_connection_becomes_variables(fake, connect, connection, want):
    assert variables(fake, connect(connection)) == want | {"DATABRICKS_HOST": "https://acme.example"}


def test_a_profile_goes_before_the_pods_role(fake, connect, monkeypatch):
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "w")
    monkeypatch.setenv("AWS_ROLE_ARN", "w")
    assert variables(fake, connect({"conn_type": "aws", "extra": {"profile_name": "p"}})) == {"AWS_PROFILE": "p"}


def test_sources_do_not_inherit_the_tables_server(fake, connect, monkeypatch):
    for name in NO_AWS_ACCOUNT:
        monkeypatch.delenv(name)
    table = connect({"conn_type": "aws", "extra": {"endpoint_url": "e"}})
    want = endpoints("e") | {SOURCE + "AWS_REGION": "us-east-1"}
    assert variables(fake, table, source_conn_id=connect({"conn_type": "aws"})) == want


@pytest.mark.parametrize(
    ("tables", "sources", "says"),
    [
        ([{"conn_type": "postgres"}], [], "type 'postgres'; use one of aws, wasb, adls"),
        ([{"conn_type": "aws", "login": "the-id"}], [], "half of a key"),
        ([wasb("acct"), adls(host="acct")], [], "same cloud"),
        ([adls(host="acct", tenant_id="tenant")], [], "client's id"),
        ([adls("client", "the-secret", "acct", tenant_id="tenant")], [wasb("other")], "read with the table's"),
        ([s3(extra_args={"SSECustomerKey": "the-key"})], [], "has SSECustomerKey in extra_args"),
        ([google(key_path="/key.json", impersonation_chain="other")], [], "has impersonation_chain"),
        ([], [google(extra__google_cloud_platform__key_secret_name="name")], "has key_secret_name"),
        ([google(credential_config_file="/key.json", idp_issuer_url="url")], [], "has idp_issuer_url"),
        ([google(scope="https://www.googleapis.com/auth/devstorage.read_only")], [], "has scope"),
        ([google(key_path="/key.json", keyfile_dict=GOOGLE_KEY)], [], "both key_path and keyfile_dict"),
        ([google(keyfile_dict="{the-key")], [], "keyfile_dict that is not JSON"),
        ([google(key_path="/key.json")], [google()], "read with the table's"),
        ([], [databricks()], "type 'databricks'; use one of aws, wasb, adls, google_cloud_platform$"),
        ([databricks(host="")], [], "has no host"),
        ([databricks("client", "the-secret", azure_tenant_id="tenant")], [], "has azure_tenant_id"),
        ([databricks("federated_k8s")], [], "has a login"),
        ([databricks("client", service_principal_oauth=True)], [], "client's id"),
        ([AWS], [{"conn_type": "aws"}], "read with the table's"),
        ([AWS | {"extra": {"role_arn": "r"}}], [], "install apache-airflow-providers-amazon"),
    ],
)
def test_a_wrong_connection_is_not_retried(fake, connect, monkeypatch, tables, sources, says):
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")  # only the stand-in could run
    monkeypatch.setitem(sys.modules, "airflow.providers.amazon.aws.hooks.base_aws", None)
    with pytest.raises(AirflowFailException, match=says):
        variables(fake, [*map(connect, tables)], source_conn_id=[*map(connect, sources)])


def test_only_a_missing_aws_default_means_the_workers_credentials(fake, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    assert variables(fake, "aws_default") == KEYS
    assert variables(fake, source_conn_id="aws_default") == KEYS | behind_prefix(KEYS)
    with pytest.raises(AirflowFailException, match="no connection 'aws_defualt'"):
        variables(fake, "aws_defualt")


def test_sources_get_the_workers_default_profile_and_not_the_tables_keys(fake, connect, monkeypatch, tmp_path):
    with pytest.raises(AirflowFailException, match="read with the table's"):
        variables(fake, connect(AWS), source_conn_id="aws_default")
    (file := tmp_path / "credentials").write_text("[default]\naws_access_key_id=worker\naws_secret_access_key=worker-secret\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file))
    told = variables(fake, connect(AWS), source_conn_id="aws_default")
    assert (told["AWS_ACCESS_KEY_ID"], told[SOURCE + "AWS_ACCESS_KEY_ID"]) == ("the-id", "worker")


def test_a_proxys_password_is_masked(fake, connect):
    fake.does("print(json.dumps({'error': os.environ['AWS_PROXY_URL']}))")
    connection = connect(AWS | {"extra": {"config_kwargs": {"proxies": {"https": "http://me:hunter2@proxy:1"}}}})
    assert LakemergeHook(connection, binary=str(fake.binary)).run("load").error == "http://me:***@proxy:1"


def test_a_role_is_assumed(connect, minio, tmp_path):
    bucket, other = minio.new_bucket(), minio.new_bucket()
    extra = {
        "endpoint_url": minio.endpoint,
        "region_name": "us-east-1",
        "role_arn": "arn:minio:iam:::role/test",
        "assume_role_kwargs": {"Policy": policy_allowing(("s3:*", f"{bucket}*"))},
        "service_config": {"sts": {"endpoint_url": minio.endpoint}},
    }
    hook = LakemergeHook(connect({"conn_type": "aws", "login": minio.key, "password": minio.secret, "extra": extra}))
    (source := tmp_path / "in.csv").write_text("id\n1\n")
    assert hook.run("load", [f"s3://{bucket}/table", source]).check()["status"] == "loaded"
    assert hook.run("load", [f"s3://{other}/table", source]).exit_code == 2


def test_secrets_that_a_program_prints_reach_neither_log_nor_report(fake, connect):
    fake.does("""
        said = "the-secret the-key the-signature"
        say(said)
        print(json.dumps({"error": said, "tables": [{"table": "the-key", "warnings": [said], "error": None}]}))
    """)
    sources = connect(wasb(connection_string="AccountKey=the-key;SharedAccessSignature=sv=1&sig=the-signature"))
    with capture_logs() as logs:
        report = LakemergeHook(connect(AWS), source_conn_id=sources, binary=str(fake.binary)).run("load").check()
    assert report == {"error": "*** *** ***", "tables": [{"table": "the-key", "warnings": ["*** *** ***"], "error": None}]}
    assert logs[-1]["event"] == "*** *** ***"


def test_googles_key_and_unitys_token_are_masked(fake, connect):
    fake.does("""
        key = os.environ["GOOGLE_SERVICE_ACCOUNT_KEY"]
        print(json.dumps({"warnings": [key, json.loads(key)["private_key"], os.environ["DATABRICKS_TOKEN"]]}))
    """)
    hook = LakemergeHook([connect(google(keyfile_dict=GOOGLE_KEY)), connect(databricks(token="dapi-1"))], binary=str(fake.binary))
    assert hook.run("load").check()["warnings"] == ["***", "-----BEGIN PRIVATE KEY-----\n***\n-----END PRIVATE KEY-----\n", "***"]


@pytest.mark.parametrize(
    "uri",
    [
        "az://box/t?sv=1&sig=hunter2",
        "s3://id:hunter2/x@lake/t",
        "s3://id:hunter2\xa0@lake/t",
        "gs://lake/t?X-Goog-Signature=hunter2",
        "s3://lake/t?X-Amz-Signature=hunter2",
    ],
)
def test_a_secret_in_a_uri_is_not_logged_with_the_call(fake, uri):
    with capture_logs() as logs:
        LakemergeHook(binary=str(fake.binary)).run("load", [uri, "in"], {"archive": uri})
    assert "Running" in logs[-1]["event"]
    assert "hunter2" not in logs[-1]["event"]


@pytest.mark.parametrize(
    ("options", "logged"),
    [
        ({"derive": {"email": "sha2(concat('hunter2',\n email), 256)"}}, "--derive=email=***"),
        ({"derive": ["sha2(concat('hunter2=', email), 256)"]}, "--derive=***"),
        ({"where": "email = 'hunter2'"}, "--where=***"),
        ({"set": {"SALT": "hunter2"}}, "--set=SALT=***"),
    ],
)
def test_a_salt_is_not_logged_with_the_call(fake, options, logged):
    with capture_logs() as logs:
        LakemergeHook(binary=str(fake.binary)).run("load", ["table", "in"], options)
    assert logs[-1]["event"].endswith(f" load --json '{logged}' -- table in")
    assert "hunter2" in fake.call["args"][2]


def test_uris_are_redacted_by_lakemerges_own_patterns():
    """Go's signature also ends at a quote, since it is given whole messages. The hook is given single words."""
    source = (Path(__file__).parents[3] / "storage/redact.go").read_text()
    source = re.sub(r"` \+\s*`", "", source)
    in_go = [pattern.replace('"', "") for pattern in re.findall(r"regexp\.MustCompile\(\s*`(.*)`\)", source)]
    assert in_go == [URI_PASSWORD.pattern, URI_SIGNATURE.pattern]


def test_airflow_is_told_to_mask_secrets(fake, connect):
    variables(fake, connect(wasb(connection_string="AccountKey=inner-key")), env={"API_TOKEN": "the-token", "DAY": "Monday"})
    assert redact("inner-key the-token Monday") == "*** *** Monday"


@pytest.mark.once
def test_azure_connections_reach_a_real_server(connect, tmp_path):
    with running_azurite(tmp_path, "account") as server:
        lake = ContainerLake(tmp_path, server)
        source = lake.put("in/a.csv", b"id\n1\n")
        reader = connect(wasb(sas_token=f"{server.endpoint}?{server.sas('rl')}"))
        writer = connect(adls(password=server.key, account_url=server.endpoint))
        assert LakemergeHook(reader).run("load", [lake.uri, source]).exit_code == 2
        report = LakemergeHook(writer, source_conn_id=reader).run("load", [lake.uri, source]).check()
        assert report["status"] == "loaded"
        assert re.fullmatch(r"abfss://[\w-]+@account.dfs.core.windows.net/table", report["location"])  # as lineage names it
        assert len(lake.commits()) == 1
