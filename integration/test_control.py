"""Policy, reviews, deliberate changes and the other modes, as delta-rs reads them."""

from copy import deepcopy
from dataclasses import dataclass

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import BAD_DATA, BY_ID, BY_NAME, FEED, HELD, REJECTED, ROW_IDS, VECTORS, read, rows, same_rows, values


def order(id):
    home = {"city": f"c{id}", "zip": str(9 + id)} if id != 2 else None
    row = {"id": id, "qty": id * 10, "home": home, "items": [{"sku": f"s{id}", "n": id}], "part": "a b" if id < 4 else "x/y"}
    return row | {"note": f"n{id}", "email": f"user{id}@example.com", "old": id}


ORDERS = pa.Table.from_pylist([order(i) for i in range(6)])
ORDERS = ORDERS.set_column(1, "qty", ORDERS["qty"].cast(pa.int32()))


@dataclass
class Step:
    name: str
    rows: list
    changes: dict  # the ids that the change feed has, by the type of change


class Life:
    """Takes a table that holds ORDERS through every deliberate change and mode, and works out its rows alongside."""

    def __init__(self, table, settings, partitioned):
        self.t, self.settings, self.partitioned = table, settings, partitioned
        self.rows = values(ORDERS)

    def step(self, name, **changes):
        return Step(name, deepcopy(self.rows), changes)

    def structs(self, path):
        found = self.rows
        for name in path:
            found = [e for s in found for e in s] if name == "element" else [s[name] for s in found if s[name] is not None]
        return found

    def put(self, column, value):
        *parent, name = column.split(".")
        for struct in self.structs(parent):
            struct[name] = value(struct.get(name)) if callable(value) else value

    def take(self, column, new_name=None):
        *parent, name = column.split(".")
        for struct in self.structs(parent):
            value = struct.pop(name)
            struct.update({new_name: value} if new_name else {})

    def like(self, id, **more):
        return deepcopy(self.rows[0]) | {"id": id} | more

    def load(self, new, *flags, replaces=lambda row: False):
        self.t.load(pa.Table.from_pylist(new), *flags)
        gone = [r["id"] for r in self.rows if replaces(r)]
        self.rows = [r for r in self.rows if not replaces(r)] + new
        return {"insert": [r["id"] for r in new], "delete": gone}

    def alterations(self):
        t = self.t
        t.load(rows(id=[0], op=["D"]), "--key", "id", "--delete-when", "op=D")
        del self.rows[0]
        adds = ["--add", "rank=integer,home.tag=char(3),label=varchar(4)", "--comment", "rank=it's new", "--comment", "Orders"]
        t.run("alter", *adds, "--backfill", "rank=7", "--backfill", "home.tag=x", "--not-null", "rank")
        for column, value in {"rank": 7, "home.tag": "x  ", "label": None}.items():
            self.put(column, value)
        yield self.step("backfill", update_preimage=[1, 2, 3, 4, 5], update_postimage=[1, 2, 3, 4, 5])

        renames = {"note": "remark", "home.zip": "postal", "home.tag": "mark", "items.element.sku": "code", "part": "region"}
        t.run("alter", "--rename", ",".join(f"{old}={new}" for old, new in renames.items()))
        for old, new in renames.items():
            self.take(old, new)
        yield self.step("rename")

        t.run("alter", "--set-type", "qty=long,home.postal=long,label=varchar(9),items.element.n=string")
        self.put("home.postal", int)
        self.put("items.element.n", str)
        yield self.step("set-type")

        t.run("alter", "--drop", "email,home.city", "--drop-not-null", "rank", "--property", "team=data")
        self.take("email")
        self.take("home.city")
        yield self.step("drop")

        t.run("alter", "--purge", "--unset-property", "team")
        yield self.step("purge")

    def loads(self):
        t = self.t
        if FEED in self.settings:  # which wants these in commits without rows
            t.run("alter", "--rename", "remark=memo", "--drop", "old")
        self.take("remark", "memo")
        self.take("old")
        new = self.like(6, label="nine long", qty=2**40, region="x/y")
        new = dict(reversed((new | {"home": dict(reversed(new["home"].items()))}).items()))
        changes = self.load([new], "--rename", "remark=memo", "--on", "missing=drop", "--column-order", "source")
        yield self.step("load", **changes)

        t.load(rows(id=[0], price=pa.array([1.5], pa.float32())), "--mode", "schema")
        self.put("price", None)
        new = self.like(7, price=0.1, channel="web")
        held = t.file(pa.Table.from_pylist([new]))
        t.load(held, "--review", exit=HELD)
        t.run("approve", t.report("review")["held"][0]["id"])
        t.load(held, "--review")
        self.put("channel", None)
        self.rows.append(new)
        yield self.step("approval", insert=[7])

        if self.partitioned:
            new = [self.like(8, region="x/y")]
            changes = self.load(new, "--mode", "overwrite-partitions", replaces=lambda row: row["region"] == "x/y")
            yield self.step("overwrite-partitions", **changes)

        changes = self.load([self.like(9, extra=True)], "--mode", "overwrite", replaces=lambda row: True)
        yield self.step("overwrite", **changes)

        if FEED in self.settings:
            t.run("alter", "--property", "delta.enableChangeDataFeed=false")
        self.load([{"qty": "many", "id": 10, "region": "z"}], "--mode", "recreate", replaces=lambda row: True)
        yield self.step("recreate")


@pytest.mark.parametrize(
    "partitioned, settings",
    [(False, []), (True, []), (True, [BY_NAME, FEED]), (False, [BY_ID]), (True, [VECTORS, ROW_IDS])],
    ids=["plain", "partitioned", "mapping by name, change feed", "mapping by id", "deletion vectors, row tracking"],
)
def test_every_change_and_mode(t, partitioned, settings):
    t.load(ORDERS, *[f"--property=delta.{p}" for p in settings], *["--partition-by=part"] * partitioned)
    life, versions = Life(t, settings, partitioned), {0: values(ORDERS)}
    for steps in (life.alterations(), life.loads()):
        for step in steps:
            versions[t.version] = step.rows
            if not settings:
                same_rows(pl.read_delta(t.uri).to_dicts(), step.rows)
                filtered = DeltaTable(t.path).to_pyarrow_dataset().to_table(filter=pc.field("id") == step.rows[-1]["id"])
                same_rows(values(filtered), step.rows[-1:])
            if step.name == "purge":
                live = DeltaTable(t.path).file_uris()
                assert not [f for f in live if "example.com" in str(pq.read_table(f, partitioning=None).to_pylist())]
    for version, want in versions.items():
        same_rows(values(read(t.path, version=version)), want)


def test_delta_rs_writes_after_an_alteration(t):
    t.load(rows(id=[1], qty=["5"], note=["a"], part=["p"]), "--partition-by", "part")
    t.run("alter", "--rename", "note=memo,part=area", "--set-type", "qty=long", "--not-null", "id")
    t.run("alter", "--property", "delta.constraints.positive=qty > 0")
    write_deltalake(t.path, rows(id=[2], qty=[6], memo=["b"], area=["p"]), mode="append")
    with pytest.raises(Exception, match="failed validation"):
        write_deltalake(t.path, rows(id=[3], qty=[0], memo=["c"], area=["p"]), mode="append")
    DeltaTable(t.path).optimize.compact()
    DeltaTable(t.path).create_checkpoint()
    t.load(rows(id=[3], qty=["7"], note=["c"], part=["q"]))
    t.expect("id:long qty:long memo:string area:string", (1, 5, "a", "p"), (2, 6, "b", "p"), (3, 7, "c", "q"))


def test_racing_shards_load_each_file_once(t):
    for i in range(24):
        t.file(rows(id=pa.array([i], pa.int32() if i % 5 else pa.int64()), **{f"c{i % 3}": [i]}))
    for _ in range(2):
        t.race([t.inbox, "--shard", f"{i}/4"] for i in range(4))
        want = [(i, *[i if i % 3 == c else None for c in range(3)]) for i in range(24)]
        t.expect("id:long c0:long c1:long c2:long", *want)
    assert t.report("load", t.inbox)["status"] == "unchanged"


def test_a_declined_addition_and_an_approved_cast(t):
    t.load(rows(id=[1]))
    added = t.file(rows(id=[2], secret=["s"]))
    t.load(added, "--review", exit=HELD)
    t.run("decline", t.report("review")["held"][0]["id"])
    t.load(added, "--review")
    text = t.file(rows(id=["3"]))
    t.load(text, "--review", exit=HELD)
    t.run("approve", t.report("review")["held"][0]["id"])
    t.load(text, "--review")
    t.expect("id:long", [1], [2], [3])


def test_an_alteration_that_does_not_fit_changes_nothing(t):
    t.load(rows(id=[1, 2], text=["12", "twelve"], gap=[None, 1]))
    for flags in (["--set-type", "text=long"], ["--set-type", "text=varchar(2)"], ["--not-null", "gap"]):
        t.run("alter", *flags, exit=BAD_DATA)
    t.run("alter", "--drop", "gap", "--dry-run")
    t.expect("id:long text:string gap:long", (1, "12", None), (2, "twelve", 1))


def test_strict(t):
    t.load(rows(id=[1]))
    t.load(rows(id=[2], extra=[1]), "--strict", exit=REJECTED, says=["extra"])


def test_a_subset_of_the_new_columns(t):
    t.load(rows(id=[1]))
    t.load(rows(id=[2], wanted=["a"], secret=["b"]), "--exclude", "secret")
    t.load(rows(id=[3], wanted=["c"], other=["d"]), "--on", "add=ignore")
    t.expect("id:long wanted:string", (1, None), (2, "a"), (3, "c"))


def test_hold_and_approve(t):
    t.load(rows(id=[1]))
    t.file(rows(id=[2], channel=["web"]))
    t.file(rows(id=[3]))
    for _ in range(2):
        t.load(t.inbox, "--on", "add=hold", exit=HELD, says=["channel"])
    (held,) = t.report("review")["held"]
    assert "channel" in held["ddl"]
    t.run("approve", held["id"])
    t.load(t.inbox, "--on", "add=hold")
    t.expect("id:long channel:string", (1, None), (2, "web"), (3, None))
    assert t.report("review")["held"] == []


def test_rename_takes_both_names(t):
    t.load(rows(id=[1], note=["a"]))
    t.load(rows(id=[2], notes=["b"]), "--rename", "note=notes")
    t.load(rows(id=[3], note=["c"]))
    t.expect("id:long notes:string", (1, "a"), (2, "b"), (3, "c"))
    assert DeltaTable(t.path).protocol().min_reader_version == 1


def test_a_dropped_column_stays_dropped(t):
    t.load(rows(id=[1], email=["a@example.com"]))
    t.run("alter", "--drop", "email")
    t.load(rows(id=[2], email=["b@example.com"]), says=["email"])
    t.expect("id:long", [1], [2])


def test_add_not_null_with_backfill(t):
    t.load(rows(id=[1]))
    t.run("alter", "--add", "priority=integer", "--backfill", "priority=0", "--not-null", "priority")
    t.expect("id:long priority:integer", (1, 0))
    assert not DeltaTable(t.path).schema().fields[1].nullable
    assert t.version == 1


def test_source_column_order(t):
    t.load(rows(id=[1], name=["a"]))
    t.load(rows(id=[2], category=["x"], name=["b"]), "--column-order", "source")
    t.expect("id:long category:string name:string", (1, None, "a"), (2, "x", "b"))


def test_overwrite_and_recreate(t):
    t.load(rows(id=[1], a=["x"]))
    t.load(rows(id=[2], b=["y"]), "--mode", "overwrite")
    t.expect("id:long a:string b:string", (2, None, "y"))
    t.load(rows(id=["three"]), "--mode", "recreate")
    t.expect("id:string", ["three"])


def test_stage_writes_mergeable_files(t):
    t.load(rows(id=[1], a=["x"]))
    t.load(rows(b=["y"], id=[2]), "--mode", "stage", "--stage-dir", t.root / "staged")
    t.expect("id:long a:string b:string", (1, "x", None))
    (staged,) = (t.root / "staged").rglob("*.parquet")
    assert pq.read_table(staged).to_pylist() == [{"id": 2, "a": None, "b": "y"}]
