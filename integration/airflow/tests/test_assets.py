"""Which tables a task emits, and when it skips, with the real binary."""

import json
from pathlib import Path

import pytest

from fake import Instance
from lakemerge_provider._compat import AirflowFailException, AirflowSkipException, Asset
from lakemerge_provider.assets import table_asset
from lakemerge_provider.hooks import LakemergeHook
from lakemerge_provider.operators import LakemergeListOperator, LakemergeLoadOperator, LakemergeOperator, LakemergeRunOperator


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """The URI of the table "t", whose sources are in the folder "in"."""
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("in/1.csv").write_text("id\n1\n")
    return (tmp_path / "t").as_uri()


def load(instance=None, **arguments):
    return (instance or Instance()).run(LakemergeLoadOperator, **{"table": "t", "sources": "in"} | arguments)


@pytest.mark.filterwarnings("ignore:A dataset URI should not contain auth info")
@pytest.mark.parametrize(
    ("spelled", "uri"),
    [
        ("s3://lake/orders", "s3://lake/orders"),
        ("S3://lake//a/../orders/", "s3://lake/orders"),
        ("gs://lake/day=1/my orders", "gs://lake/day=1/my orders"),
        ("s3://lake/c#?", "s3://lake/c%23%3F"),
        ("az://lake/orders", "az://lake/orders"),
        ("abfss://lake@acme.dfs.core.windows.net/orders", "abfss://lake@acme.dfs.core.windows.net/orders"),
        ("/jobs/../lake/orders/", "file:///lake/orders"),
        ("file://localhost/lake/my%20orders", "file:///lake/my%20orders"),
        (Path("/lake/café"), "file:///lake/caf%C3%A9"),
    ],
)
def test_a_tables_asset_is_the_one_that_its_uri_gives(spelled, uri):
    assert table_asset(spelled) == Asset(uri)


def test_a_name_need_not_be_ascii():
    assert table_asset("s3://lake/café").uri in ("s3://lake/café", "s3://lake/caf%C3%A9")


def test_only_a_commit_is_emitted(table):
    assert load(plan=True) == {}
    assert load() == {table: 0}
    assert load() == {}
    Path("in/2.csv").write_text("id\n2\n")
    assert load(emit_assets=False) == {}


def test_a_retry_emits_what_its_own_first_try_committed(table):
    committer, others = Instance(), [Instance(run_id="next"), Instance(map_index=0)]
    assert load(committer, env={"LAKEMERGE_USER_METADATA": "nightly"}) == {table: 0}
    for other in others:
        assert [load(other), load(other)] == [{}, {}]
    Path("in/2.csv").write_text("id\n2\n")
    assert load(others[0]) == {table: 1}
    assert load(committer, on_unchanged="skip") == {table: 0}
    assert LakemergeHook().run("history", ["t"]).check()["commits"][-1]["user_metadata"].startswith('nightly {"dag_id": "dag"')


def test_a_job_file_emits_each_table_that_changed(table):
    load(Instance(run_id="earlier"))
    entries = [("a", ["t", "u"], "in"), ("b", "u", "2.csv"), ("c", "v", "in")]
    Path("2.csv").write_text("id\n2\n")
    Path("job.yaml").write_text(json.dumps({"tables": [{"name": n, "table": t, "sources": s} for n, t, s in entries]}))
    assert Instance().run(LakemergeListOperator, job_file="job.yaml", on_unchanged="skip") == {}
    assert Instance().run(LakemergeRunOperator, job_file="job.yaml", plan=True, on_unchanged="skip") == {}
    instance, changed = Instance(), {table_asset("u").uri: 1, table_asset("v").uri: 0}
    for _ in range(2):
        assert instance.run(LakemergeRunOperator, job_file="job.yaml", on_unchanged="skip") == changed


@pytest.mark.parametrize(
    ("command", "options", "emits"),
    [
        ("delete", {"where": "id = 1"}, True),
        ("alter", {"add": {"note": "string"}}, True),
        ("restore", {"version": 0}, True),
        ("delete", {"where": "id = 1", "dry_run": True}, False),
        ("optimize", {}, False),
    ],
)
def test_other_commands_emit_if_they_change_rows_or_schema(table, command, options, emits):
    Path("in/2.csv").write_text("id\n2\n")
    for _ in range(2):
        load(Instance(run_id="earlier"), options={"max_files": 1})
    instance = Instance()
    for _ in range(2):
        assert instance.run(LakemergeOperator, command=command, args="t", options=options) == ({table: 2} if emits else {})


def test_a_staged_batch_is_new_but_not_yet_in_the_table():
    instance = Instance()
    for _ in range(2):
        assert load(instance, options={"mode": "stage", "stage_dir": "stage", "key": "id"}, on_unchanged="skip") == {}
    assert LakemergeHook().run("history", ["t"]).check()["commits"][0]["operation"] == "STAGE"


def test_a_declared_outlet_for_the_table_is_emitted_once_and_only_after_a_commit(table):
    outlets = [table_asset("t"), Asset("x-report")]
    instance = Instance()
    assert load(instance, outlets=outlets) == {table: 0, "x-report": None}
    assert len(instance.task.outlets) == 2
    assert load(outlets=outlets) == {"x-report": None}


def test_nothing_new_can_skip(fake):
    task = LakemergeLoadOperator(task_id="load", table="t", sources="in", on_unchanged="skip")
    assert fake.execute(task)["status"] == "loaded"
    with pytest.raises(AirflowSkipException, match="nothing is new"):
        fake.execute(task)
    assert fake.xcom["return_value"]["status"] == "unchanged"
    with pytest.raises(AirflowSkipException):
        load(plan=True, on_unchanged="skip")
    with pytest.raises(AirflowFailException, match="does not exist"):
        load(sources="absent", on_unchanged="skip")
    with pytest.raises(ValueError, match="on_unchanged"):
        load(on_unchanged=True)
