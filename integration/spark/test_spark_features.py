"""Tables that Spark makes with each feature: lakemerge evolves, merges and checkpoints them, and Spark goes on."""

from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.harness import BY_ID, BY_NAME, FEED, KEY, ROW_IDS, USAGE, VECTORS, WIDENING, rows, same_rows
from support.spark_session import properties

STORED_PARTITIONS = "feature.materializePartitionColumns=supported"
STRUCT_STATS = ["checkpoint.writeStatsAsJson=false", "checkpoint.writeStatsAsStruct=true"]
PARTITIONED = "PARTITIONED BY (part)"

TABLES = {
    "change feed": (PARTITIONED, [FEED]),
    "mapping by name, statistics as structs": (PARTITIONED, [BY_NAME, *STRUCT_STATS]),
    "mapping by id, stored partition columns": (PARTITIONED, [BY_ID, STORED_PARTITIONS]),
    "deletion vectors, V2 checkpoints": ("", [VECTORS, "checkpointPolicy=v2", "feature.vacuumProtocolCheck=supported"]),
    "clustering, row tracking": ("CLUSTER BY (id)", [ROW_IDS]),
    "all at once": (PARTITIONED, [FEED, VECTORS, WIDENING, BY_NAME, ROW_IDS, "enableInCommitTimestamps=true"]),
}


def order(id, qty, part, zip=None, note=None):
    return {"id": id, "qty": qty, "home": {"city": f"c{id}", "zip": zip}, "part": part, "note": note}


def change(version, kind, row):
    return row | {"_change_type": kind, "_commit_version": version}


def row_ids(s):
    found = s.select("SELECT id, _metadata.row_id, _metadata.row_commit_version FROM $t")
    assert len({r["row_id"] for r in found}) == len(found)
    return {r["id"]: (r["row_id"], r["row_commit_version"]) for r in found}


@pytest.mark.parametrize("layout, settings", TABLES.values(), ids=TABLES)
def test_round_trip(s, layout, settings):
    columns = "id long, qty int, home struct<city: string>, part string"
    s.sql(
        f"CREATE TABLE $t ({columns}) USING delta {layout} {properties('checkpointInterval=2', *settings)}",
        "INSERT INTO $t SELECT id, id, named_struct('city', 'c' || id), if(id < 4, 'a b', 'x/y') FROM range(6)",
        "DELETE FROM $t WHERE id = 0",
    )
    s.keep_only_checkpoint(2)
    ids = row_ids(s) if ROW_IDS in settings else {}
    stored = {i: order(i, i, "a b" if i < 4 else "x/y") for i in range(1, 6)}

    appended = order(6, 2**40, "x/y", zip="3000", note="new")
    s.load(pa.Table.from_pylist([appended]))
    if WIDENING in settings:
        assert '"remove"' not in s.commits()[-1]
    updated, moved, inserted = order(1, -1, "a b", zip="1", note="u"), order(4, 4, "50%"), order(7, 7, None)
    marked = [r | {"op": "U"} for r in (updated, moved, inserted)] + [stored[2] | {"op": "D"}]
    s.load(pa.Table.from_pylist(marked), *KEY, "--delete-when", "op=D")

    same_rows(s.select("SELECT * FROM $t VERSION AS OF 3"), [*stored.values(), appended])
    if FEED in settings:
        before = [change(4, "update_preimage", stored[i]) for i in (1, 4)]
        after = [change(4, "update_postimage", r) for r in (updated, moved)]
        others = [change(3, "insert", appended), change(4, "insert", inserted), change(4, "delete", stored[2])]
        same_rows(s.changes(3, 4), before + after + others)

    s.keep_only_checkpoint(4)
    want = [updated, moved, inserted, appended, stored[3], stored[5]]
    s.both_read(want)
    same_rows(s.select("SELECT * FROM $t WHERE qty > 7 OR home.zip = '1' OR part = '50%'"), [appended, updated, moved])
    if ROW_IDS in settings:
        now = row_ids(s)
        assert [now[i] for i in (1, 3, 4, 5)] == [(ids[1][0], 4), ids[3], (ids[4][0], 4), ids[5]]
    if STORED_PARTITIONS in settings:
        for file in s.query("SELECT DISTINCT _metadata.file_path FROM $t")[0].to_pylist():
            assert len(pq.read_schema(unquote(file.removeprefix("file:"))).names) == 5

    again = [order(1, 10, "a b", zip="2", note="spark"), order(8, 8, "x/y")]
    s.spark_merge(pa.Table.from_pylist(again))
    same_rows(s.scan(), want[1:] + again)


def test_renamed_dropped_and_widened_by_spark(s):
    s.sql(
        f"CREATE TABLE $t USING delta {properties(BY_NAME, WIDENING)} AS "
        "SELECT id, 'kept' a, 'gone' b, array(named_struct('n', 1)) items, date'2026-01-31' day FROM range(2)",
        "ALTER TABLE $t RENAME COLUMN a TO `unit (price)`",
        "ALTER TABLE $t DROP COLUMN b",
        "ALTER TABLE $t ALTER COLUMN items.element.n TYPE decimal(12, 2)",
    )
    s.load(rows(id=[1], b=["back"]), *KEY)
    got = s.select("SELECT id, `unit (price)` a, b, string(items[0].n) n FROM $t")
    same_rows(got, [{"id": 0, "a": "kept", "b": None, "n": "1.00"}, {"id": 1, "a": "kept", "b": "back", "n": "1.00"}])
    same_rows(s.scan(), s.select())


def test_multi_part_checkpoint(s):
    s.load(rows(id=[1, 2, 3], part=["a", "b", "c"]), "--partition-by", "part")
    s.sql("INSERT INTO $t VALUES (4, 'd')")
    with s.setting("spark.databricks.delta.checkpoint.partSize", "3"):
        s.spark_checkpoint()
    assert len(list(s.path.glob("_delta_log/*.checkpoint.*.*.parquet"))) > 1
    s.keep_only_checkpoint(1)
    s.load(rows(id=[1], part=["d"]), *KEY)
    s.both_read([{"id": i, "part": p} for i, p in zip([1, 2, 3, 4], "dbcd", strict=True)])


def test_features_that_lakemerge_switches_on(s):
    s.load(rows(id=[1, 2], qty=pa.array([1, 2], pa.int32())))
    settings = [VECTORS, WIDENING, BY_NAME, "enableInCommitTimestamps=true", "checkpointPolicy=v2"]
    s.load(rows(id=[3], qty=pa.array([3], pa.int32())), *[f"--property=delta.{p}" for p in settings])
    s.load(rows(id=[2], qty=[2**40], note=["n"]), *KEY, f"--property=delta.{FEED}")
    s.sql("DELETE FROM $t WHERE id = 1")
    s.both_read([{"id": 2, "qty": 2**40, "note": "n"}, {"id": 3, "qty": 3, "note": None}])
    same_rows([(c["_change_type"], c["qty"]) for c in s.changes(2, 2)], [("update_preimage", 2), ("update_postimage", 2**40)])


def test_variant_columns_are_carried_through(s):
    s.sql("""CREATE TABLE $t USING delta AS SELECT id, 0L n, parse_json('{"a":[' || id || ',"x"]}') v FROM range(2)""")
    s.load(rows(id=[1, 2], n=[5, 6], note=["u", "i"]), *KEY)
    got = s.select("SELECT n, to_json(v) v FROM $t")
    same_rows(got, [{"n": 0, "v": '{"a":[0,"x"]}'}, {"n": 5, "v": '{"a":[1,"x"]}'}, {"n": 6, "v": None}])


def test_other_features_are_refused_by_name(s):
    s.sql(f"CREATE TABLE $t (id long) USING delta {properties(BY_NAME, 'enableIcebergCompatV2=true')}")
    files = set(s.path.rglob("*"))
    s.load(rows(id=[1]), exit=USAGE, says=["icebergCompatV2"])
    assert set(s.path.rglob("*")) == files


def test_append_only(s):
    s.sql(f"CREATE TABLE $t USING delta {properties('appendOnly=true')} AS SELECT 1L id, 'a' v")
    s.load(rows(id=[1], v=["b"]), *KEY, exit=USAGE, says=["appendOnly"])
    s.load(rows(id=[2], v=["b"]))
    s.both_read([{"id": 1, "v": "a"}, {"id": 2, "v": "b"}])
