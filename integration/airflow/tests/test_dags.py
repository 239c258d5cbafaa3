"""The example DAGs and failing tasks, run by Airflow itself with the real binary and MinIO."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest

from cluster import Cluster, airflow_env
from fake import wait_until
from glue import running_glue
from releases import ASSET
from support.fault_proxy import Fault, running_proxy
from support.harness import read, rows, same_rows, values
from support.loopback import HOST
from support.minio_server import REGION

TESTS = Path(__file__).parent
EXAMPLES = TESTS.parent / "example_dags"


@pytest.fixture(scope="module")
def migrated(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    subprocess.run(["airflow", "db", "migrate"], cwd=home, env=airflow_env(home), check=True)
    return home


@pytest.fixture
def cluster(tmp_path, migrated, minio):
    for file in migrated.glob("airflow.db*"):
        shutil.copy(file, tmp_path)
    return Cluster(tmp_path, minio)


def test_a_task_for_each_table_and_a_retry(cluster):
    cluster.deliver("orders", rows(id=[1, 2]))
    cluster.deliver("orders", rows(id=[3], channel=["web"]))
    cluster.deliver("clicks", rows(page=["/"]))
    cluster.env["AWS_MAX_ATTEMPTS"] = "3"
    faults = iter([Fault.BUSY] * 3)  # all for one file, since requests that overlap would share them
    with running_proxy(cluster.minio.port, lambda request: next(faults, None) if "/clicks/" in request.target else None) as proxy:
        cluster.connect("drop", cluster.drop, proxy.url)
        cluster.run(EXAMPLES / "lakemerge_tables.py")

    assert sorted(cluster.attempts("load")) == [("success", 1), ("success", 2)]
    assert "lakemerge exited with 1" in cluster.log.read_text()
    reports = [[(table["name"], table["rows"]["inserted"]) for table in report["tables"]] for report in cluster.xcom("load")]
    assert reports == [[("orders", 3)], [("clicks", 1)]]
    same_rows(
        values(cluster.table("orders")), [{"id": 1, "channel": None}, {"id": 2, "channel": None}, {"id": 3, "channel": "web"}]
    )
    assert values(cluster.table("clicks")) == [{"page": "/"}]


@pytest.mark.once
def test_shards_load_each_file_once(cluster):
    for n in range(12):
        cluster.deliver("clicks", rows(n=[n]))
    cluster.run(EXAMPLES / "lakemerge_shards.py")

    assert cluster.attempts("load") == [("success", 1)] * 3
    shares = [report["files"]["loaded"] for report in cluster.xcom("load")]
    assert sum(shares) == 12 and max(shares) < 12
    assert cluster.attempts("optimize") == [("success", 1)]
    assert sorted(cluster.table("clicks")["n"].to_pylist()) == list(range(12))


def test_an_upsert_brings_its_new_column_to_glue(cluster, minio, monkeypatch):
    for bucket in ("drop", "lake"):
        minio.s3.create_bucket(Bucket=bucket)
    with running_glue() as glue:
        monkeypatch.setenv("AWS_ENDPOINT_URL_GLUE", glue.url)
        minio.s3.put_object(Bucket="drop", Key="orders/1.csv", Body=b"id,qty\n1,10\n2,20\n")
        cluster.lakemerge("load", "s3://lake/orders", "s3://drop/orders", "--key=id", "--catalog=glue:sales.orders")
        assert glue.columns("sales", "orders") == ["id", "qty"]

        extra = {"endpoint_url": minio.endpoint, "region_name": REGION, "service_config": {"glue": {"endpoint_url": glue.url}}}
        connection = {"conn_type": "aws", "login": minio.key, "password": minio.secret, "extra": extra}
        cluster.env["AIRFLOW_CONN_LAKE"] = json.dumps(connection)
        minio.s3.put_object(Bucket="drop", Key="orders/2.csv", Body=b"id,qty,channel\n2,21,web\n3,30,shop\n")
        cluster.run(EXAMPLES / "lakemerge_catalog.py")

    assert cluster.attempts("load") == [("success", 1)]
    assert glue.columns("sales", "orders") == ["id", "qty", "channel"]
    table = read("s3://lake/orders", storage_options=cluster.lake.storage_options)
    same_rows([list(row.values()) for row in values(table)], [[1, 10, None], [2, 21, "web"], [3, 30, "shop"]])


def start_orders(cluster):
    """A table whose next file widens qty."""
    first = cluster.lake.file(rows(id=[1], qty=pa.array([1], pa.int32())))
    cluster.lakemerge("load", cluster.uri("orders"), str(first))
    cluster.deliver("orders", rows(id=[2], qty=[2**40]))


@pytest.mark.once
def test_a_held_change_loads_once_it_is_approved(cluster):
    start_orders(cluster)
    with cluster.running(EXAMPLES / "lakemerge_review.py") as airflow:
        wait_until(lambda: "Waiting for: " in cluster.log.read_text() or airflow.poll() is not None)
        assert cluster.table("orders").num_rows == 1
        ((review,),) = cluster.xcom("load", "reviews")
        cluster.lakemerge("approve", cluster.uri("orders"), review, "--by", "test", "--reason", "larger orders")

    assert cluster.attempts("load") == [("skipped", 1)]
    assert cluster.xcom("load")[0]["status"] == "held"
    assert cluster.attempts("load_reviewed") == [("success", 1)]
    same_rows(values(cluster.table("orders")), [{"id": 1, "qty": 1}, {"id": 2, "qty": 2**40}])


def test_failures_keep_their_reports_and_use_no_retry(cluster):
    start_orders(cluster)
    with socket.create_server((HOST, 0)) as silent:
        cluster.connect("silent", cluster.lake, f"http://{HOST}:{silent.getsockname()[1]}")
        cluster.run(TESTS / "dags/failures.py", succeeds=False)

    for task in ("rejected", "no_connection", "timeout"):
        assert cluster.attempts(task) == [("failed", 1)], task
    assert [change["kind"] for change in cluster.xcom("rejected")[0]["changes"]] == ["widen"]
    assert "interrupted" in cluster.xcom("timeout")[0]["error"]
    log = cluster.log.read_text()
    assert "integer → long" in log
    assert "there is no connection 'absent'" in log


def test_commits_wake_the_dags_that_wait_and_reach_openlineage(cluster):
    start_orders(cluster)
    cluster.deliver("clicks", rows(page=["/"]))
    for table in ("unchanged", "skipped"):
        cluster.lakemerge("load", cluster.uri(table), f"{cluster.drop.top}/orders")
    dag, lineage = TESTS / "dags/assets/producer.py", cluster.home / "lineage"
    cluster.env |= {"TEST_LAKE": cluster.lake.top, "TEST_JOB_FILE": str(EXAMPLES / "tables.yaml")}
    cluster.register(dag)
    transport = json.dumps({"type": "file", "log_file_path": str(lineage), "append": True})
    cluster.env |= {"AIRFLOW__OPENLINEAGE__TRANSPORT": transport, "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120"}
    cluster.run(dag)
    del cluster.env["AIRFLOW__OPENLINEAGE__TRANSPORT"]

    assert cluster.attempts("killed") == [("success", 2)]
    assert cluster.xcom("killed")[0]["status"] == "unchanged"
    states = [cluster.attempts(task)[0][0] for task in ("after_killed", "unchanged", "skipped", "after_skipped", "orders")]
    assert states == ["success", "success", "skipped", "skipped", "skipped"]
    events = dict(cluster.query(f"select source_task_id, extra from {ASSET}_event"))
    assert sorted(events) == ["job", "killed", "templated"]
    assert json.loads(events["killed"]) == {"version": 0}

    def woken():
        return cluster.query(f"select dag_id, state from dag_run where run_type = '{ASSET}_triggered' order by dag_id")

    want = [("after_clicks", "success"), ("after_killed", "success"), ("after_templated", "success")]
    cluster.schedule_until(dag, lambda: woken() == want)
    assert not cluster.query(f"select * from {ASSET}_dag_run_queue")

    assert not [secret for secret in cluster.secrets if secret in lineage.read_text()]
    sent = map(json.loads, lineage.read_text().splitlines())
    completed = {event["job"]["name"]: event for event in sent if event["eventType"] == "COMPLETE"}
    assert completed["producer.planned"]["outputs"] == []
    for task, source, table, column in (("templated", "orders", "templated", "id"), ("job", "clicks", "clicks", "page")):
        (given,), (output,) = (completed[f"producer.{task}"][side] for side in ("inputs", "outputs"))
        assert (given["namespace"], given["name"]) == (cluster.drop.top, source)
        assert (output["namespace"], output["name"]) == (cluster.lake.top, table)
        assert output["facets"]["schema"]["fields"][0]["name"] == column
        assert output["outputFacets"]["outputStatistics"]["rowCount"] == 1
