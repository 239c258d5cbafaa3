"""Sound files whose rows, pages, footers or schemas are huge, which must load within --memory."""

import json
import os
import subprocess
import zipfile

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from support.harness import BAD_DATA, USAGE, rows
from support.sql_servers import program

MIB = 1 << 20


def within(t, mebibytes, verb, *args):
    """Runs a command as on many cores, under GNU time: a child of this process would start with its peak."""
    command = [program("time", "time"), "--format=%M", *t.command(verb, *args), "--memory", f"{mebibytes}MiB"]
    env = os.environ | {"GOMAXPROCS": "64"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    assert int(done.stderr.split()[-1]) <= mebibytes * 1024
    return done.stdout


def count(n, start=0):
    return pa.arange(start, start + n)


def offsets(n, each):
    return pa.array(range(0, n * each + 1, each), pa.int32())


def arrays(version):
    return pa.ListArray.from_arrays(offsets(400, 100_000), pc.random(400 * 100_000, initializer=version))


def maps(version):
    keys = pc.cast(count(100_000), pa.string())
    structs = pa.StructArray.from_arrays([count(100_000, version), keys], ["n", "text"])
    return pa.chunked_array([pa.MapArray.from_arrays(offsets(1, 100_000), keys, structs)] * 200)


def strings(version):
    return pa.array(f"{version}-{i}".ljust(30 * MIB, "x") for i in range(20))


def skewed(version):
    return pa.DictionaryArray.from_arrays([0] * 300_000 + [1] * 3000, ["a", str(version) * 200_000])


@pytest.mark.parametrize(
    ("make", "mebibytes", "first"),
    [(arrays, 256, "merge"), (maps, 256, "append"), (strings, 1024, "append"), (skewed, 256, "append")],
)
def test_huge_rows(t, make, mebibytes, first):
    for version, mode in enumerate([first, "merge"]):
        column = make(version)
        file = t.file(rows(id=count(len(column)), v=column), store_schema=False)
        within(t, mebibytes, "load", file, *(["--key", "id"] if mode == "merge" else []))
    assert len(t.commits()) == 2
    assert f"Wrote {len(column):,} rows" in within(t, mebibytes, "scan", "--output", t.root / "out.parquet")


def test_history_of_large_rows_and_its_changes(t):
    for version in range(2):
        values = [os.urandom(10 * MIB).hex() for _ in range(8)]
        file = t.file(rows(id=count(8), at=[version] * 8, v=values))
        feed = "delta.enableChangeDataFeed=true"
        within(t, 256, "load", file, "--mode", "scd2", "--key", "id", "--order-by", "at", "--property", feed)
    mirror = ["--key", "id", "--format", "mirroring", "--output", t.root / "zone"]
    assert "Wrote 16 changes" in within(t, 256, "changes", "--from", "1", *mirror)


def wrapped_json(path, records):
    path.write_text(json.dumps({"data": records}))


def zipped_json(path, records):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("page.json", json.dumps({"data": records}))


def avro(path, records):
    schema = {"type": "record", "name": "Row", "fields": [{"name": "v", "type": "string"}]}
    with path.open("wb") as file:
        fastavro.writer(file, schema, records, sync_interval=1024 * MIB)


def workbook(path, records):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for record in [{"v": "v"}, *records]:
        sheet.append([record["v"]])
    book.save(path)


@pytest.mark.parametrize(
    ("name", "write"), [("a.json", wrapped_json), ("a.zip", zipped_json), ("a.avro", avro), ("a.xlsx", workbook)]
)
def test_file_larger_than_the_memory_is_streamed(t, name, write):
    write(t.root / name, [{"v": str(i).ljust(10_000, "x")} for i in range(10_000)])
    assert "10,000 rows" in within(t, 96, "load", t.root / name, "--records", "data")


def test_a_million_chunks(t):
    table = pa.table({f"c{i}": count(100_000, i) for i in range(100)})
    within(t, 256, "load", t.file(table, row_group_size=10))
    assert t.read().sort_by("c0") == table


def test_row_past_the_limit_loads_with_more_memory(t):
    file = t.file(rows(id=[1], v=["x" * 40 * MIB]))
    t.load(file, "--key", "id", "--memory", "256MiB", exit=BAD_DATA, says=["limit of 25 MiB", "raise --memory"])
    within(t, 512, "load", file, "--key", "id")
    assert t.read()["v"].to_pylist() == ["x" * 40 * MIB]


def test_text_records_at_the_limit(t):
    for version, options in enumerate([[], ["--key", "id"]]):
        text = f"\n{version}".ljust(16 * MIB - 100, "x")
        file = t.root / f"{version}.jsonl"
        file.write_text("".join(json.dumps({"id": i, "v": text}) + "\n" for i in range(5)))
        within(t, 256, "load", file, *options)
    assert t.read()["v"].to_pylist() == [text] * 5


def test_huge_rows_as_an_aligned_table(t):
    t.load(t.file(rows(id=count(4), v=[str(i) * 100 * MIB for i in range(4)]), row_group_size=1))
    within(t, 1024, "scan", "--output", t.root / "out.txt")
    assert (t.root / "out.txt").stat().st_size > 400 * MIB


def test_wide_table_keeps_to_the_memory_that_its_refusal_names(t):
    def file(version):
        return t.file(pa.table({"id": count(500), **{f"c{i}": count(500, i + version) for i in range(1, 5000)}}))

    first = file(0)
    t.load(first, "--memory", "100MiB", exit=USAGE, says=["--memory 119MiB"])
    within(t, 119, "load", first)
    within(t, 119, "load", file(1), "--key", "id")
    within(t, 119, "delete", "--where", "id < 100")
    assert t.read().sort_by("id")["c4999"].to_pylist() == list(range(5100, 5500))
