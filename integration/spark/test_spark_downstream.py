"""The Spark dialect runs on Spark, and the events of tables that other engines wrote agree with their rows."""

import json

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from support.harness import rows, same_rows
from support.spark_session import properties


def events(t, *args):
    return [json.loads(line) for line in t.run("changes", *args).splitlines()]


def columns(s):
    """Names, types, lengths and comments, in order. A constraint stands for NOT NULL."""

    def strip(node):
        if isinstance(node, list):
            return [strip(item) for item in node]
        if isinstance(node, dict):
            return {k: strip(v) for k, v in node.items() if not k.startswith(("delta.", "lakemerge.", "nullable"))}
        return node

    return strip(json.loads(s.actions("metaData")[-1]["schemaString"]))


def test_spark_takes_every_change(s):
    odd, text = "a `b'; --", "it's \\ ${x}\n"
    first = rows(id=pa.array([1], pa.int32()), n=["12"], gone=[1], l=[[{"v": 1}]], p=["x"], **{odd: [{"x": 1, "y z": "a"}]})
    s.load(first, "--partition-by", "p", "--property", "delta.columnMapping.mode=name")
    copy = s.sibling()
    target = ("--dialect", "spark", "--name", f"delta.`{copy.path}`")
    copy.run_script(s.run("ddl", *target))
    copy.sql("INSERT INTO $t VALUES (1, '12', 1, array(struct(1)), 'x', struct(1, 'a'))")
    s.run("alter", "--set-type", "id=long", "--set-type", "n=long", "--drop", "gone", "--add", "l.element.w=date")
    s.run("alter", "--add", "c=varchar(20)", "--backfill", f"c={text}.", "--not-null", "c", "--comment", f"id={text}.")
    s.run("alter", "--rename", "c=é.c", "--rename", f"{odd}.y z=y`z")
    copy.run_script(s.run("ddl", *target, "--from", 1))
    assert columns(copy) == columns(s)
    same_rows(copy.scan(), s.scan())
    assert "`é.c` IS NOT NULL" in copy.actions("metaData")[-1]["configuration"].values()


def test_spark_follows_the_first_elements_of_empty_lists(s):
    s.load(s.jsonl({"id": 1, "items": [], "meta": []}))
    copy = s.sibling()
    target = ("--dialect", "spark", "--name", f"delta.`{copy.path}`")
    copy.run_script(s.run("ddl", *target))
    copy.sql("INSERT INTO $t VALUES (1, array(), array())")
    s.load(s.jsonl({"id": 2, "items": [{"it's": 1}], "meta": {"k": "v"}}))
    copy.run_script(s.run("ddl", *target, "--from", 1))
    first = {"id": 1, "items": [], "meta": None}
    same_rows(copy.scan(), [first])
    s.both_read([first, {"id": 2, "items": [{"it's": 1}], "meta": {"k": "v"}}])


def test_events_of_spark(s):
    s.sql(
        "CREATE TABLE $t (id INT, v STRING, p STRING) USING DELTA PARTITIONED BY (p) "
        + properties("enableChangeDataFeed=true", "enableDeletionVectors=true"),
        "INSERT INTO $t VALUES (1, 'a', 'x'), (2, 'b', 'x'), (3, 'c', 'x'), (4, 'd', 'y')",
        "UPDATE $t SET v = upper(v) WHERE id < 3",
        "DELETE FROM $t WHERE id = 3",
    )
    s.spark_merge(rows(id=pa.array([1, 5], pa.int32()), v=["m", "n"], p=["y", "y"]))
    s.sql("OPTIMIZE $t", "DELETE FROM $t WHERE p = 'x'")

    def brief(row):
        return row and "".join(map(str, row.values()))

    same_rows(
        [(e["version"], e["operation"], brief(e["oldData"]), brief(e["data"])) for e in events(s, "--from", 2)],
        [
            (2, "UPDATE", "1ax", "1Ax"),
            (2, "UPDATE", "2bx", "2Bx"),
            (3, "DELETE", "3cx", None),
            (4, "UPDATE", "1Ax", "1my"),
            (4, "INSERT", None, "5ny"),
            (s.version, "DELETE", "2Bx", None),
        ],
    )


def test_events_of_delta_rs(t):
    ids = list(range(50))
    write_deltalake(t.uri, rows(id=ids, v=ids), configuration={"delta.enableChangeDataFeed": "true"})
    merge = DeltaTable(t.uri).merge(rows(id=ids, v=[i + 100 for i in ids]), "t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().execute()
    DeltaTable(t.uri).update({"v": "v + 100"})
    write_deltalake(t.uri, rows(id=[7], v=[0]), mode="overwrite")
    for version, key in ((1, []), (2, ["--key", "id"])):
        got = [(e["oldData"], e["data"]) for e in events(t, "--from", version, "--to", version, *key)]
        same_rows(got, [({"id": i, "v": i + 100 * (version - 1)}, {"id": i, "v": i + 100 * version}) for i in ids])
    assert [e["operation"] for e in events(t, "--from", 3)] == ["DELETE"] * 50 + ["INSERT"]
