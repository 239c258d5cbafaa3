"""merge_staged.py against lakemerge's own merge."""

import json
import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Barrier

import pyarrow as pa
import pytest

from spark import merge_staged as job
from support.change_feed import ORDERED, cut, latest, shuffled_events
from support.harness import KEY, rows, same_rows
from support.spark_session import JAVA_OPTIONS, LOCAL_ENV, SETTINGS, SparkLake

ODD = "a.b `c` ${d} 'é'"
KEYS = ("--key", "id,who.shop")
FLAGS = [
    ["--order-by", "seq", "--delete-when", "op=D"],
    ["--insert-only", "--order-by", "seq"],
    ["--delete-when", "op=D"],
    ["--order-by", "seq", "--delete-missing", "--on", "missing=null"],
]
SEEDS = range(int(os.environ.get("LAKEMERGE_SEEDS", "1")))


def stage_dir(s):
    return s.root / "staged [1] {50%}"


def stage(s, *args):
    s.load(*args, "--mode", "stage", "--stage-dir", stage_dir(s))


def merge(s, source=None, **options):
    return job.merge_staged(s.session, s.uri, str(source or stage_dir(s)), **options)


def manifests(s):
    return sorted(stage_dir(s).glob("*/_manifest.json"))


def merges(s):
    return [c for c in s.actions("commitInfo") if c["operation"] == "MERGE"]


def drifting(rng, step, flags=()):
    """A file with some of the columns, and some of each struct's fields. Later steps bring new and wider ones."""

    def some(fields):
        return dict(rng.sample(list(fields.items()), rng.randint(1, len(fields))))

    def value(t):
        if rng.random() < 0.2:
            return None
        if pa.types.is_struct(t):
            return {f.name: value(f.type) for f in t}
        if pa.types.is_list(t):
            return [value(t.value_type) for _ in range(rng.randrange(3))]
        return {pa.string(): str, pa.float64(): float}.get(t, int)(rng.randrange(1000))

    point = pa.struct(some({"x": pa.float64(), "y": pa.float64()}))
    fields = {
        "qty": pa.int64() if step > 1 else pa.int32(),
        ODD: pa.string(),
        "home": pa.struct(some({"city": pa.string(), "zip code": pa.string(), "at": point})),
        "items": pa.list_(pa.struct(some({"sku": pa.string(), "n": pa.int64()}))),
        f"new{step}": pa.int64(),
    }
    keys = rng.sample([(i, shop) for i in [None, *range(14)] for shop in (None, "", "a")], 30)
    marked = "--delete-when" in flags
    ops = rng.choices("UUD" if marked else "U", k=len(keys))
    # A delete that is placed by its order must have one.
    orders = {"U": [None, 0, 1, 2, 3], "D": [0, 1, 2, 3] if "--order-by" in flags else [None, 0, 1, 2, 3]}
    columns = {
        "id": pa.array([i for i, _ in keys], pa.int64()),
        "who": pa.array([{"shop": shop} for _, shop in keys], pa.struct({"shop": pa.string()})),
        "seq": pa.array([rng.choice(orders[op]) for op in ops], pa.int64()),
    }
    columns |= {name: pa.array([value(t) for _ in keys], t) for name, t in some(fields).items()}
    return pa.table(columns | ({"op": ops} if marked else {}))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_batches_give_the_rows_of_our_own_merge(s, seed):
    rng, ours = random.Random(seed), s.sibling()
    start = [s.file(drifting(rng, 0)) for _ in range(4)]
    for table in (s, ours):
        table.load(*start, *KEYS, "--property", "delta.columnMapping.mode=name")
    for step, flags in enumerate(FLAGS, 1):
        files = [s.file(drifting(rng, step, flags)) for _ in range(5 if step == 1 else 2)]
        ours.load(*files, "--mode", "merge", *KEYS, *flags)
        stage(s, *files, *KEYS, *flags)
        assert merge(s) == [step]
        same_rows(s.scan(), ours.scan())
    first = json.loads(manifests(s)[0].read_text())
    assert first["earlier"] and first["deletes"] and any(f.get("replaces") for f in first["files"])


@pytest.mark.parametrize("seed", SEEDS)
def test_shuffled_events_with_deletes(s, seed):
    events, ours = shuffled_events(random.Random(seed), keys=40, count=200), s.sibling()
    for number, run in enumerate(cut(events, 3), 1):
        files = [s.jsonl(*part) for part in cut(run, 2)]
        ours.load(*files, *ORDERED)
        stage(s, *files, *ORDERED)
        if number == 1:  # so one later batch is staged behind a merged one, and one behind a waiting one
            assert merge(s) == [1]
    assert merge(s) == [2, 3]
    same_rows(s.scan(), ours.scan())
    same_rows(s.scan(), latest(events))


def test_late_events_fill_and_clear_what_newer_ones_lacked(s):
    """Keys 1 to 3 are stored, and the rows of 4 to 6 still wait when the late events are staged."""
    ours, flags = s.sibling(), [*ORDERED, "--lineage"]

    def file(op, ids, seq, **columns):
        return s.file(rows(op=[op] * len(ids), id=ids, seq=[seq] * len(ids), **{n: [v] * len(ids) for n, v in columns.items()}))

    stored = file("U", [1, 2, 3], 3, a="old", home={"city": "old"})
    for table in (s, ours):
        table.load(stored, *flags)
    runs = [
        [file("U", [4, 5, 6], 3, a="old", home={"city": "old"})],
        [file("U", [1, 2, 3, 4, 5, 6], 9, a="new")],
        [
            file("U", [1, 4], 5, a="late", home={"city": "late"}),
            file("D", [2, 5], 5),
            file("U", [3, 6], 2, a="older", home={"city": "older"}, gained=7),
        ],
    ]
    for files in runs:
        ours.load(*files, *flags)
        stage(s, *files, *flags)
    assert merge(s) == [1, 2, 3]
    columns = ["id", "seq", "a", "home", "gained", "_source_file"]
    got, direct = ([[row[name] for name in columns] for row in table.scan()] for table in (s, ours))
    same_rows(got, direct)
    want = [[{"city": "late"}, None], [None, None], [{"city": "old"}, 7]] * 2
    assert [row[:5] for row in sorted(got)] == [[key, 9, "new", *values] for key, values in enumerate(want, 1)]


def test_placeholders_a_later_row_and_dms(s):
    """Each case has keys of its own."""
    ours, unavailable = s.sibling(), "__debezium_unavailable_value"
    for table in (s, ours):
        table.load(rows(id=range(1, 10), seq=[1] * 9, v=["stored"] * 9))
    placeholders = rows(id=[1, 2, 2, 10], seq=[2, 3, 2, 2], v=[unavailable, unavailable, "earlier", unavailable])
    repeated = rows(op=list("UUUDDU"), id=[3, 3, 4, 4, 5, 5], seq=[3, 2] * 3, v=["first", "last"] * 3)
    s.file("6,2,full\n7,2,full\n11,2,full\n", "dms/LOAD00000001.csv")
    s.file("U,6,4,first\nD,7,3,full\nU,6,3,last\nD,8,3,stored\n", "dms/20260131-101500123.csv")
    s.file("I,8,4,again\n", "dms/20260131-101600123.csv")
    for args in (
        [s.file(placeholders), "--order-by", "seq"],
        [s.file(repeated), "--dedupe", "last", "--delete-when", "op=D"],
        [s.inbox / "dms", "--feed", "dms", "--columns", "id,seq,v"],
    ):
        ours.load(*args, *KEY, "--mode", "merge")
        stage(s, *args, *KEY)
    assert merge(s) == [1, 2, 3]
    same_rows(s.scan(), ours.scan())
    want = {1: "stored", 2: "earlier", 3: "last", 5: "last", 6: "last", 8: "again", 9: "stored", 10: None, 11: "full"}
    same_rows([(row["id"], row["v"]) for row in s.scan()], want.items())


def test_the_schema_moves_on_before_the_merge(s):
    def order(id, text, qty):
        home, items = {"city": text, "zip": text}, [{"sku": text, "n": qty}]
        return {"id": id, "a": text, "b": text + "!", "gone": text, "qty": qty, "home": home, "items": items}

    ours, late = s.sibling(), s.file(pa.Table.from_pylist([order(2, "new", 5), order(3, "new", 6)]))
    later = s.file(rows(key=[3], a=["reused"], c=["c"]))
    for table, load in ((ours, ours.load), (s, lambda *args: stage(s, *args))):
        table.load(pa.Table.from_pylist([order(1, "old", 1), order(2, "old", 2)]))
        load(late, "--key", "id")
        table.run("alter", "--rename", "id=key,a=b,b=c,items.element.sku=code", "--drop", "gone,home.zip")
        table.run("alter", "--add", "a=string,home.street=string", "--set-type", "qty=string,items.element.n=decimal(22,2)")
        load(later, "--key", "key")
    assert merge(s) == [1, 2]
    same_rows(s.scan(), ours.scan())
    assert {"key": 3, "a": "reused", "b": "new", "c": "c", "qty": "6"}.items() <= max(s.scan(), key=lambda r: r["key"]).items()


def test_empty_lists_get_their_types_before_the_merge(s):
    stage(s, s.jsonl({"id": 1, "items": [], "meta": []}), *KEY)
    stage(s, s.jsonl({"id": 2, "items": [{"n": 1}], "meta": {"k": "v"}}), *KEY)
    assert merge(s) == [1, 2]
    same_rows(s.scan(), [{"id": 1, "items": [], "meta": None}, {"id": 2, "items": [{"n": 1}], "meta": {"k": "v"}}])


def test_odd_keys_and_types(s):
    columns = "k double, at timestamp, day date, m map<string, struct<a: int>>, home struct<zip: int NOT NULL, city: string>"
    s.sql(f"CREATE TABLE $t ({columns}, nothing void, v variant) USING delta PARTITIONED BY (day)")
    s.sql("INSERT INTO $t (k, home, v) VALUES (double('NaN'), (1, 'a'), parse_json('[1]')), (0, (2, 'b'), NULL)")
    ours, nan, old = s.sibling(), float("nan"), datetime(1500, 3, 1, 0, 0, 0, 1, UTC)
    shutil.copytree(s.path, ours.path)
    keys, maps = [nan, -0.0, 1.0], pa.array([[("x", {"a": 1})], [], None], pa.map_(pa.string(), pa.struct({"a": pa.int32()})))
    zips = pa.array([{"zip": 7}] * 3, pa.struct({"zip": pa.int32()}))
    files = [
        s.file(rows(k=keys, at=[old] * 3, m=maps, home=zips)),
        s.file(rows(k=keys, at=[old.replace(year=2026)] * 3, day=[old.date()] * 3)),
    ]
    ours.load(*files, "--key", "k", "--order-by", "at")
    stage(s, *files, "--key", "k", "--order-by", "at")
    for table in (s, ours):
        table.run("alter", "--rename", "at=seen,m.value.a=b", "--set-type", "m.value.b=long")
    assert merge(s) == [1]
    same_rows(s.scan(), ours.scan())


@pytest.mark.parametrize("flags", [[], ["--order-by", "seq"]], ids=["unordered", "ordered"])
def test_a_struct_with_none_of_the_tables_fields(s, flags):
    def file(ids, seq, **columns):
        return s.file(rows(id=ids, seq=[seq] * len(ids), **columns))

    full, hollow = {"city": "a", "at": {"x": 1}}, {"other": 1}
    s.load(file(range(9), 1, home=[None, full, full, None, {"city": "a"}, full, None, None, {"city": "a"}]))
    ours = s.sibling()
    shutil.copytree(s.path, ours.path)
    options = ["--key", "id", "--on", "add=ignore", *flags]
    if flags:  # the struct comes from a row that is older than the stored one, and so must not count
        batches = [[file([0], 0, home=[hollow]), file([0], 2)]]
    else:
        outer, inner = file([0, 1, 2, 9], 2, home=[hollow, hollow, None, hollow]), [{"city": "b", "at": hollow}] * 3
        only_inner = file([1, 7, 8], 3, home=[{"at": hollow}] * 3)
        batches = [[outer, file([3, 4, 5], 2, home=inner), file([6], 2)], [only_inner, file([6, 7], 4)]]
    for files in batches:
        ours.load(*files, *options)
        stage(s, *files, *options)
    merge(s)
    same_rows(s.scan(), ours.scan())


def test_a_struct_that_the_source_lacks_stays(s):
    columns = "home struct<code: char(2), v: variant, at: struct<x: int>>, firm struct<at: struct<x: int NOT NULL>> NOT NULL"
    s.sql(
        f"CREATE TABLE $t (id long, n long, {columns}) USING delta",
        "INSERT INTO $t VALUES (1, 0, NULL, struct(struct(1))), (2, 0, ('a', parse_json('[1]'), NULL), struct(struct(2)))",
    )
    before = s.scan()
    stage(s, rows(id=[1, 2], n=[5, 5]), "--key", "id")
    assert merge(s) == [1]
    same_rows(s.scan(), [row | {"n": 5} for row in before])


def test_what_the_table_fills_in(s):
    java = s.java.io.delta.tables.DeltaTable
    columns = [
        java.columnBuilder(s.session._jsparkSession, "n").dataType("long").generatedAlwaysAsIdentity(),
        java.columnBuilder(s.session._jsparkSession, "twice").dataType("long").generatedAlwaysAs("qty * 2"),
    ]
    builder = java.create(s.session._jsparkSession).location(s.uri).property("delta.feature.allowColumnDefaults", "supported")
    builder = builder.addColumn("id", "char(3)").addColumn("qty", "long").addColumn("state", "string")
    builder.addColumn(columns[0].build()).addColumn(columns[1].build()).execute()
    s.sql("ALTER TABLE $t ALTER COLUMN state SET DEFAULT 'open'")
    s.load(rows(id=["a", "b"], qty=[1, 2], state=["paid", "paid"]))
    deleted, again = rows(id=["b"], op=["D"]), rows(id=["a", "b", "c"], qty=[10, 20, 30])
    stage(s, deleted, again, rows(id=["d"], state=pa.array([None], pa.string())), "--key", "id", "--delete-when", "op=D")
    stage(s, rows(id=["e"], qty=[5]))
    assert merge(s) == [1, 2]
    got = s.scan()
    want = [("a  ", 10, "paid", 20), ("b  ", 20, "open", 40), ("c  ", 30, "open", 60), ("d  ", None, None, None)]
    same_rows([(r["id"], r["qty"], r["state"], r["twice"]) for r in got], [*want, ("e  ", 5, "open", 10)])
    assert len({r["n"] for r in got} - {None}) == 5


def test_racers_and_reruns_append_once(s, monkeypatch):
    s.load(rows(id=[0]))
    stage(s, rows(id=[1]))
    barrier, run_merge = Barrier(2), job.run_merge

    def together(*args):
        barrier.wait(120)
        run_merge(*args)

    monkeypatch.setattr(job, "run_merge", together)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(merge, [SparkLake(s.root, s.session.newSession()) for _ in range(2)])) == [[1], [1]]

    def killed(*args):
        run_merge(*args)
        raise KeyboardInterrupt

    stage(s, rows(id=[2]))
    stage(s, rows(id=pa.array([], pa.int64())), "--key", "id")
    stale = job.Table.read(s.session, s.uri)
    monkeypatch.setattr(job, "run_merge", killed)
    with pytest.raises(KeyboardInterrupt):
        merge(s)
    monkeypatch.undo()
    assert merge(s) == [3]
    job.merge_batch(s.session, stale, job.read_batch(job.Files(s.session), str(manifests(s)[1].parent)), False)
    assert merge(s) == merge(s, manifests(s)[0]) == []
    same_rows(s.scan(), [{"id": i} for i in range(3)])
    assert len(merges(s)) == 3


def test_refusals(s):
    def refused(says, *args, table=s, **options):
        with pytest.raises(job.Refusal, match=says):
            merge(table, *args, **options)

    other = s.sibling()
    for table in (s, other):
        table.load(rows(id=[0], x=[0.0], note=["n"]), "--property", "delta.columnMapping.mode=name")
    stage(s, rows(id=[1]))
    stage(s, rows(id=[2], x=[0.5], note=["n"]), "--key", "id")
    first, second = manifests(s)
    refused("another table", first, table=other)
    refused("another table", stage_dir(s), table=other)
    refused("does not exist", s.root / "nowhere")
    refused("batch 1 comes next", second)
    manifest = json.loads(first.read_text())
    for text, says in ((json.dumps(manifest | {"format": 2}), "format 2"), ('{"format": 1}', "damaged"), ("{", "damaged")):
        first.write_text(text)
        refused(says)
    shutil.rmtree(first.parent)
    refused("batch 1 comes next")

    second.rename(s.root / "manifest")
    assert merge(s, start_at=2) == []  # as while its load is at work
    (s.root / "manifest").rename(second)
    s.sql("ALTER TABLE $t RENAME COLUMN note TO remark")
    refused("values for note", start_at=2)
    s.run("alter", "--set-type", "x=long")
    with pytest.raises(Exception, match=r"0\.5 does not fit"):
        merge(s, start_at=2, ignore_unknown=True)
    assert not merges(s)


def test_a_plain_merge_takes_a_staged_folder(s):
    s.load(rows(id=[1, 2], qty=pa.array([1, 2], pa.int32()), day=["a", "b"]), "--partition-by", "day")
    source = rows(day=["c", "c", "c"], id=[2, 3, 4], qty=[2**40, 3, 4], home=[{"zip": "1"}] * 3, op=["U", "U", "D"])
    s.load(source, "--mode", "stage", "--stage-dir", s.root / "staged", "--key", "id", "--delete-when", "op=D")
    (folder,) = (s.root / "staged").iterdir()
    s.sql(
        f"MERGE INTO $t t USING parquet.`{folder}` s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
    merged = [{"id": i, "qty": qty, "day": "c", "home": {"zip": "1"}} for i, qty in ((2, 2**40), (3, 3))]
    same_rows(s.scan(), [{"id": 1, "qty": 1, "day": "a", "home": None}, *merged])


def test_spark_submit(t):
    t.load(rows(id=[1], v=["a"]))
    for source in (rows(id=[1, 2], v=["b", "b"]), rows(id=[3])):
        t.load(source, "--mode", "stage", "--stage-dir", "staged", "--key", "id")
    shutil.rmtree(max((t.root / "staged").iterdir()))
    command = ["spark-submit", "--driver-class-path", f"{os.environ['DELTA_JARS']}/*", "--driver-java-options", JAVA_OPTIONS]
    command += [word for key, value in SETTINGS.items() for word in ("--conf", f"{key}={value}")]
    env = os.environ | LOCAL_ENV | {"SPARK_LOCAL_DIRS": str(t.root)}
    done = subprocess.run(
        [*command, job.__file__, "table", "staged"], cwd=t.root, env=env, capture_output=True, text=True, timeout=600, check=False
    )
    assert done.returncode == 2, done.stdout + done.stderr
    assert "Batch 1 is merged" in done.stdout
    assert "batch 2 comes next" in done.stdout + done.stderr
    t.expect("id:long v:string", (1, "b"), (2, "b"))


def test_an_unchanged_row_keeps_its_lineage(s):
    def file(name, v, tags, micros):
        at = [{"at": datetime(2026, 1, 1, microsecond=m, tzinfo=UTC)} for m in micros]
        tags = pa.array([[("k", tag)] for tag in tags], pa.map_(pa.string(), pa.string()))
        return s.file(pa.table({"id": range(len(v)), "v": list(v), "tags": tags, "seen": at}), name)

    s.load(file("a.parquet", "aaaa", "xxxx", [0, 0, 0, 0]), "--lineage")
    stage(s, file("b.parquet", "abaaa", "xxyxx", [0, 0, 0, 1, 0]), "--key", "id")
    merge(s)
    got = s.query("SELECT * FROM $t ORDER BY id").to_pylist()
    assert [(r["_source_file"].rsplit("/", 1)[1][0], r["_source_row"]) for r in got] == list(
        zip("abbbb", range(1, 6), strict=True)
    )
    assert got[0]["_loaded_at"] < got[1]["_loaded_at"] == got[4]["_loaded_at"]
