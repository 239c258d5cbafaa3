"""Entries in Glue, as moto's server plays it, of tables in MinIO."""

import sys

import boto3
import pytest

from support.harness import USAGE, read, rows, same_rows, values
from support.loopback import HOST, free_port, serving
from support.minio_server import REGION


@pytest.fixture(scope="module")
def glue(tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("moto") / "log"
    command = [sys.executable, "-m", "moto.server", "--host", HOST, "--port", str(port)]
    with serving(command, log, lambda: "Running on" in log.read_text()):
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        client = boto3.client("glue", endpoint_url=f"http://{HOST}:{port}", region_name=REGION, **keys)
        client.create_database(DatabaseInput={"Name": "sales"})
        yield client


@pytest.fixture
def lake(s3, glue):
    s3.env["AWS_ENDPOINT_URL_GLUE"] = glue.meta.endpoint_url
    return s3


def status(lake, verb, name, *args):
    return lake.report(verb, *args, "--catalog", f"glue:sales.{name}")["catalog"]["status"]


def entry(glue, name):
    return glue.get_table(DatabaseName="sales", Name=name)["Table"]


def test_an_entry_follows_the_table_and_keeps_what_others_set(lake, glue):
    assert status(lake, "load", "orders", rows(id=[1], day=["a"]), "--partition-by", "day") == "created"
    theirs = {key: entry(glue, "orders")[key] for key in ("Name", "Parameters", "PartitionKeys", "StorageDescriptor")}
    theirs |= {"Owner": "analysts", "Description": "about"}
    theirs["Parameters"]["team"] = "x"
    theirs["StorageDescriptor"]["Columns"][0] |= {"Comment": "the key", "Parameters": {"pii": "no"}}
    glue.update_table(DatabaseName="sales", TableInput=theirs)

    source = lake.file(rows(id=[2], day=["b"], home=[{"zip": "1"}]))
    assert status(lake, "load", "orders", source) == "updated"
    theirs["StorageDescriptor"]["Columns"].append({"Name": "home", "Type": "struct<zip:string>"})
    updated = entry(glue, "orders")
    assert {key: updated[key] for key in theirs} == theirs
    assert updated["PartitionKeys"] == [{"Name": "day", "Type": "string"}]
    found = read(updated["StorageDescriptor"]["Location"], storage_options=lake.storage_options)
    same_rows(values(found), [{"id": 1, "day": "a", "home": None}, {"id": 2, "day": "b", "home": {"zip": "1"}}])

    assert status(lake, "load", "orders", source) == "unchanged"
    assert entry(glue, "orders") == updated
    glue.delete_table(DatabaseName="sales", Name="orders")
    assert status(lake, "load", "orders", source) == "created"


def test_racing_loads_leave_every_column(lake, glue):
    lake.race([lake.jsonl({"id": i, f"c{i}": i}), "--catalog", "glue:sales.raced"] for i in range(6))
    columns = entry(glue, "raced")["StorageDescriptor"]["Columns"]
    assert " ".join(f"{c['Name']}:long" for c in columns) == lake.schema


def test_a_missing_database_is_refused(lake):
    lake.load(rows(id=[1]), "--catalog", "glue:none.t", exit=USAGE, says=["no database", REGION])
    assert lake.objects() == []


def test_minio_is_not_taken_for_glue(s3):
    s3.load(rows(id=[1]), "--catalog", "glue:sales.t", exit=USAGE, says=["AWS_ENDPOINT_URL_GLUE"])
    assert s3.objects() == []
