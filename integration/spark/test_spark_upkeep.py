"""What Spark does to keep a table up, and the record of loaded files under it."""

import json

from support.harness import USAGE, age, rows
from support.spark_session import properties


def test_optimize_vacuum_and_log_clean_up(s):
    for i in range(3):
        s.file(rows(id=[i]))
        s.load(s.inbox)
    s.sql("OPTIMIZE $t")
    s.sql("INSERT INTO $t VALUES (3)")
    s.spark_checkpoint()
    age(s.path, 90)
    s.sql("VACUUM $t RETAIN 0 HOURS")
    assert len(list(s.path.glob("*.parquet"))) == 2
    s.sql("INSERT INTO $t VALUES (4)")
    s.spark_checkpoint()
    assert not s.actions("txn"), "Spark has not cleaned up the log"

    assert s.report("load", s.inbox)["status"] == "unchanged"
    s.file(rows(id=[5]))
    files = s.report("load", s.inbox)["files"]
    assert (files["loaded"], files["skipped"]) == (1, 3)
    s.both_read([{"id": i} for i in range(6)])


def test_what_is_recorded_without_rows_outlasts_a_vacuum_and_a_checkpoint(s):
    marked, learned = s.csv("id\n1\n"), s.path / "_lakemerge/learned"
    s.sql("CREATE TABLE $t USING delta AS SELECT 1L AS id")
    s.run("files", s.inbox, "--mark-loaded")
    s.csv("id\n1\n")
    s.load(s.inbox, "--copies", "skip")
    assert s.query("DESCRIBE HISTORY $t LIMIT 2")["operation"].to_pylist() == ["RECORD FILES"] * 2
    s.both_read([{"id": 1}])
    s.expect("id:long", [1])

    moved = s.file(marked.read_bytes(), f"done/{marked.name}")
    marked.unlink()
    assert s.report("load", s.inbox)["files"]["moved"] == 1
    s.clear_spark_cache()
    s.spark_checkpoint()
    age(s.path, 90)
    s.sql("VACUUM $t RETAIN 0 HOURS")
    s.keep_only_checkpoint(2)
    assert learned.exists()
    files = s.report("load", s.inbox)["files"]
    assert (files["loaded"], files["skipped"], files["moved"]) == (0, 2, 0), "the move is known already"

    moved.write_text("id\n1\n2\n")
    assert s.report("load", s.inbox)["files"]["grown"] == 1
    s.both_read([{"id": 1}, {"id": 2}])
    s.expect("id:long", [1], [2])


def test_restore_stops_the_next_load(s):
    for i in range(2):
        s.file(rows(id=[i]))
        s.load(s.inbox)
    s.sql("RESTORE TABLE $t TO VERSION AS OF 0")
    s.load(s.inbox, exit=USAGE, says=["restore --version 0", "--reload"])
    s.load(s.inbox / "001.parquet", "--reload")
    s.both_read([{"id": 0}, {"id": 1}])


def test_spark_accepts_a_replaced_checkpoint_hint(s):
    """On a local disk Hadoop keeps a checksum beside each file that it wrote, and checks it on every read."""
    s.sql(f"CREATE TABLE $t (id long) USING delta {properties('checkpointInterval=1')}")
    s.spark_checkpoint()
    s.load(rows(id=[1]))
    log = s.spark_log()
    hint = log.store().read(log.LAST_CHECKPOINT(), log.newDeltaHadoopConf()).head()
    assert json.loads(hint)["version"] == 1


def test_shallow_clone_with_deletion_vectors(s):
    origin = s.sibling()
    origin.load(rows(id=range(20), v=["a"] * 20), "--property", "delta.enableDeletionVectors=true")
    origin.load(rows(id=[0], v=["b"]), "--key", "id")
    s.sql(f"CREATE TABLE $t SHALLOW CLONE delta.`{origin.path}`")
    files = set(origin.path.rglob("*"))
    s.load(rows(id=[1], v=["c"]), "--key", "id")
    s.both_read([{"id": i, "v": v} for i, v in enumerate("bc" + "a" * 18)])
    assert set(origin.path.rglob("*")) == files
