"""What operators tell OpenLineage, with the real binary. test_dags.py has the events that Airflow sends."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openlineage.client.serde import Serde

from fake import Instance
from lakemerge_provider._compat import AirflowFailException
from lakemerge_provider._openlineage import name
from lakemerge_provider.operators import LakemergeLoadOperator, LakemergeOperator, LakemergeRunOperator


@pytest.fixture(autouse=True)
def enabled(tmp_path, monkeypatch):
    monkeypatch.setattr("airflow.providers.openlineage.conf.is_disabled", lambda: False)
    monkeypatch.chdir(tmp_path)
    Path("1.csv").write_text("id,v\n1,a\n2,b\n")


def described(instance):
    lineage = instance.task.get_openlineage_facets_on_complete(instance)
    return [Path(source.name).name for source in lineage.inputs], [Serde.to_dict(table) for table in lineage.outputs]


def run(kind, **arguments):
    instance = Instance()
    instance.run(kind, **arguments)
    return described(instance)


def counts(output):
    rows = output["outputFacets"]["lakemerge_rows"]
    return output["outputFacets"]["outputStatistics"]["rowCount"], rows["inserted"], rows["updated"], rows["deleted"]


@pytest.mark.parametrize(
    ("location", "want"),
    [
        ("s3://lake/sales/orders", ("s3://lake", "sales/orders")),
        ("s3://lake", ("s3://lake", "/")),
        ("gs://lake/c#?", ("gs://lake", "c#?")),
        ("abfss://lake@acme.dfs.core.windows.net/orders", ("abfss://lake@acme.dfs.core.windows.net", "orders")),
        ("/data/orders", ("file", "/data/orders")),
    ],
)
def test_names(location, want):
    assert name(location) == want


def test_the_schema_is_nested():
    nested = pa.struct([("tags", pa.list_(pa.string())), ("sums", pa.map_(pa.string(), pa.decimal128(9, 2)))])
    pq.write_table(pa.table({"s": pa.array([None], nested)}), "1.parquet")
    run(LakemergeLoadOperator, table="t", sources="1.parquet")
    _, (output,) = run(LakemergeOperator, command="alter", args="t", options={"comment": {"s": "all of it"}})

    def shape(field):
        return field["name"], field["type"], *map(shape, field.get("fields", []))

    (field,) = output["facets"]["schema"]["fields"]
    tags, sums = ("tags", "array", ("_element", "string")), ("sums", "map", ("key", "string"), ("value", "decimal(9,2)"))
    assert (shape(field), field["description"]) == (("s", "struct", tags, sums), "all of it")


def test_a_job_file_gives_each_table_once(tmp_path):
    Path("2.csv").write_text("id,v,op\n1,c,U\n2,,D\n")
    later = {"name": "b", "table": "./t", "sources": "2.csv", "key": "id", "delete-when": "op=D"}
    Path("job.yaml").write_text(json.dumps({"tables": [{"name": "a", "table": ["t", "u"], "sources": "1.csv"}, later]}))
    assert run(LakemergeRunOperator, job_file="job.yaml", plan=True) == ([], [])
    inputs, outputs = run(LakemergeRunOperator, job_file="job.yaml")
    assert inputs == ["1.csv", "2.csv"]
    assert [(output["name"], output["facets"]["version"]["datasetVersion"], counts(output)) for output in outputs] == [
        (str(tmp_path / "t"), "1", (3, 2, 1, 1)),
        (str(tmp_path / "u"), "0", (2, 2, 0, 0)),
    ]


def test_a_failure_names_its_places_and_no_rows():
    instance = Instance()
    with pytest.raises(AirflowFailException):
        instance.run(LakemergeLoadOperator, table="t", sources="1.csv", options={"cast": {"v": "long"}})
    inputs, (output,) = described(instance)
    assert (inputs, counts(output), list(output["facets"])) == (["1.csv"], (0, 0, 0, 0), ["storage"])


def test_a_load_needs_no_openlineage():
    script = """
import sys
import airflow
sys.modules["airflow.providers.openlineage.conf"] = sys.modules["openlineage"] = None
from lakemerge_provider.operators import LakemergeLoadOperator
report = LakemergeLoadOperator(task_id="load", table="t", sources="1.csv", do_xcom_push=False).execute({})
sys.exit(report["status"] != "loaded")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
