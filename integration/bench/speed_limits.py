"""Measure how lakemerge alone grows with its work.

python -m bench.speed_limits --binary path/to/lakemerge [--rows 10000000]
    [growth] [plateau] [spill] [shuffled] [rerun] [needle] [lineage] [wide]
"""

import json
import os
import resource
import shutil
import statistics
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from bench.speed import WORKLOADS, checksum, figures, measure, run_measurements
from bench.speed_data import Cache, orders

COPIES = ("--copies", "load")


def growth(binary: str, cache: Cache, runs: int) -> None:
    """The same workloads on a tenth of the rows and on all of them."""
    for name in ("append", "append-partitioned", "append-csv", "merge-scattered", "merge-vectors"):
        work = WORKLOADS[name]
        for sized in (Cache(cache.root, cache.rows // 10, cache.seed), cache):
            source = sized.get(work.source)
            done = [measure([binary, "load", sized.fresh(work.table, "ours"), source, *work.flags])[:2] for _ in range(runs)]
            print(f"growth {name}, {sized.rows} rows: {figures(done)}", flush=True)


def plateau(binary: str, cache: Cache, runs: int) -> None:
    """The append's files once and ten times over, then the scattered merge into each result, where every key is as often."""
    for times in (1, 10):
        source = cache.fresh(None, "repeated")
        source.mkdir(parents=True)
        for copy, file in product(range(times), cache.get("drifting").iterdir()):
            (source / f"{copy}-{file.name}").hardlink_to(file)
        done = defaultdict(list)
        for _ in range(runs):
            for name, start in (("append-partitioned", "partitioned"), ("append", "small")):
                table = cache.fresh(start, "ours")
                done[name].append(measure([binary, "load", table, source, *COPIES])[:2])
            done["merge-scattered"].append(measure([binary, "load", table, cache.get("scattered"), "--key", "id"])[:2])
            shutil.rmtree(table)
        for name, measured in done.items():
            print(f"plateau {name}, {times * cache.rows} rows: {figures(measured)}", flush=True)


def spill(binary: str, cache: Cache, _runs: int) -> None:
    """A merge that updates every row, from files of ten times its memory, beside the same merge with room for all."""
    sources = [cache.get("drifting"), cache.get("csv")]
    size = sum(f.stat().st_size for source in sources for f in source.iterdir())
    sums = []
    for memory in (size // 10, 16 * size):
        table = cache.fresh("large", "ours")
        seconds, peak, _ = measure([binary, "load", table, *sources, "--key", "id", "--memory", memory])
        sums.append(checksum(table)[0])
        print(f"spill: {size >> 20} MiB of files, --memory {memory >> 20} MiB: {seconds:.2f} s {peak:.0f} MiB", flush=True)
    print(f"spill: rows {'equal' if sums[0] == sums[1] else 'DIFFER'}")


def shuffled(binary: str, cache: Cache, _runs: int) -> None:
    """A merge that updates every row of 41 columns, with the keys in no order."""
    rows, rng = cache.rows * 2 // 5, np.random.default_rng(cache.seed)
    folder = cache.fresh(None, "shuffled")
    folder.mkdir(parents=True)
    for name, ids in (("stored", np.arange(rows)), ("updates", rng.permutation(rows))):
        columns = {f"c{i}": rng.integers(0, 1000, rows) for i in range(40)}
        pq.write_table(pa.table({"id": ids, **columns}), folder / f"{name}.parquet")
    for memory in ("96MiB", "1GiB"):
        table = cache.fresh(None, "ours")
        measure([binary, "load", table, folder / "stored.parquet"])
        done = measure([binary, "load", table, folder / "updates.parquet", "--key", "id", "--memory", memory])
        print(f"shuffled: {rows} rows, --memory {memory}: {figures([done[:2]])}", flush=True)
    shutil.rmtree(folder)


def rerun(binary: str, cache: Cache, runs: int) -> None:
    """A run that finds nothing new among 100,000 loaded files, beside listing them with their sizes and times."""
    source, table = cache.folder / "loaded-files", cache.fresh(None, "ours")
    shutil.rmtree(source, ignore_errors=True)
    content = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": [1]}), content)
    data = content.getvalue().to_pybytes()
    for folder in (source / f"{i:03}" for i in range(100)):
        folder.mkdir(parents=True)
        for i in range(1000):
            (folder / f"{i:03}.parquet").write_bytes(data)
    os.sync()
    print(f"rerun: first load {figures([measure([binary, 'load', table, source, *COPIES])[:2]])}")
    print(f"rerun: nothing new {figures([measure([binary, 'load', table, source])[:2] for _ in range(runs)])}")
    print(f"rerun: find {figures([measure(['find', source, '-printf', '%p %s %T@ '])[:2] for _ in range(runs)])}", flush=True)
    shutil.rmtree(source)


def needle(binary: str, cache: Cache, _runs: int) -> None:
    """One row merged into ten times the rows, sorted by key. All data files but one are taken away first."""
    source, table, rng = cache.fresh(None, "needle"), cache.fresh(None, "ours"), np.random.default_rng(cache.seed)
    source.mkdir(parents=True)
    for i, ids in enumerate(np.array_split(np.arange(10 * cache.rows), 100)):
        pq.write_table(pa.table({"id": ids, "weight": rng.random(len(ids))}), source / f"{i:03}.parquet")
    measure([binary, "load", table, source, "--target-file-size", "32MiB"])
    shutil.rmtree(source)
    source.mkdir()
    key = 5 * cache.rows
    pq.write_table(orders(np.array([key]), rng).select(["id", "weight"]), source / "one.parquet")
    files = pa.table(DeltaTable(table).get_add_actions(flatten=True)).to_pylist()
    for file in files:
        if not file["min.id"] <= key <= file["max.id"]:
            Path(table, file["path"]).unlink()
    seconds, peak, out = measure([binary, "load", table, source, "--key", "id", "--json"])
    updated = json.loads(out)["rows"]["updated"]
    print(f"needle: {updated} of {10 * cache.rows} rows, with 1 of {len(files)} files: {seconds:.2f} s {peak:.0f} MiB")


def processor_time(command: list[object]) -> tuple[float, float]:
    """Processor seconds and peak MiB."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = measure(command)[1]
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def lineage(binary: str, cache: Cache, runs: int) -> None:
    """What --lineage adds to processor time and to the table's bytes. The goal for the plain append's time is 10% at most."""
    for name in ("append", "append-partitioned", "append-csv"):
        work, seconds, sizes = WORKLOADS[name], defaultdict(list), {}
        for _, flags in product(range(runs), ((), ("--lineage",))):
            source, table = cache.get(work.source), cache.fresh(work.table, "ours")
            seconds[flags].append(processor_time([binary, "load", table, source, *flags])[0])
            sizes[flags] = sum(f.stat().st_size for f in table.rglob("*.parquet"))
        (plain, traced), (plain_size, traced_size) = map(statistics.median, seconds.values()), sizes.values()
        print(
            f"lineage {name}: {plain:.2f} s of processor time, and {traced:.2f} s with it ({traced / plain - 1:+.1%}); "
            f"{(traced_size - plain_size) / cache.rows:.2f} more bytes a row ({traced_size / plain_size - 1:+.1%})",
            flush=True,
        )


def wide_rows(columns: int, values: int, rng: np.random.Generator) -> pl.DataFrame:
    """A key, and a third each of integers, doubles and short strings."""
    words = pl.Series([f"w{i:04}" for i in range(10_000)])
    data = {"id": pl.Series(np.arange(values // columns))}
    for i in range(1, columns):
        drawn = rng.integers(0, len(words), values // columns)
        data[f"c{i:05}"] = (pl.Series(drawn), pl.Series(drawn / 100), words.gather(drawn))[i % 3]
    return pl.DataFrame(data)


def wide(binary: str, cache: Cache, runs: int) -> None:
    """The same number of values in 500 and in 5,000 columns."""
    source, rng = cache.fresh(None, "wide-text"), np.random.default_rng(cache.seed)
    source.mkdir(parents=True)
    for columns in (500, 5000):
        first, second = (wide_rows(columns, cache.rows * 3 // 2, rng) for _ in range(2))
        first.write_csv(source / "first.csv")
        first.write_ndjson(source / "first.jsonl")
        second.write_ndjson(source / "second.jsonl")
        done = defaultdict(list)
        for _ in range(runs):
            for name in ("first.csv", "first.jsonl"):
                table = cache.fresh(None, "ours")
                done[name].append(processor_time([binary, "load", table, source / name]))
            done["merge"].append(processor_time([binary, "load", table, source / "second.jsonl", "--key", "id"]))
        for name, measured in done.items():
            print(f"wide {name}, {columns} columns, processor time: {figures(measured)}", flush=True)
    shutil.rmtree(source)


if __name__ == "__main__":
    run_measurements(__doc__, growth, plateau, spill, shuffled, rerun, needle, lineage, wide)
