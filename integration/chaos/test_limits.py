"""Small files that stand for huge ones, given to a process that dies if it asks for much memory."""

import gzip
import json
import resource
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.harness import BAD_DATA, rows

MIB = 1 << 20
CAP = 512 * MIB


def capped(t, verb, *args):
    done = subprocess.run(
        t.command(verb, *args),
        env={"GOMAXPROCS": "2"},  # The threads' stacks count too.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert "goroutine " not in done.stderr, done.stderr[:2000]
    return done.returncode, done.stderr


def zeros(size):
    return pa.py_buffer(bytes(size))


def one_row(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


def repeated_mebibyte():
    return one_row(pa.DictionaryArray.from_arrays([0] * 1500, ["x" * MIB]))


def nested(depth):
    kind = pa.int64()
    for _ in range(depth):
        kind = pa.struct([("a", kind)])
    return pa.nulls(1, kind)


def parquet(column, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(rows(a=column), sink, compression="zstd", store_schema=False, write_statistics=False, **options)
    return sink.getvalue().to_pybytes()


def arrow(column, **options):
    sink, table = pa.BufferOutputStream(), rows(id=pa.repeat(True, len(column)), a=column)
    with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def huge_page():
    size = 300 * MIB
    offsets = pa.array([0, size], pa.int32()).buffers()[1]
    return parquet(pa.Array.from_buffers(pa.binary(), 1, [None, offsets, zeros(size)]), use_dictionary=False)


def huge_batch():
    return arrow(pa.Array.from_buffers(pa.int64(), CAP // 8, [None, zeros(CAP)]), compression="zstd")


def endless(start):
    return gzip.compress(start) + gzip.compress(b"x" * 4 * MIB) * 1000


BOMBS = {
    "page.parquet": (huge_page, "a page expands past the limit of 256 MiB"),
    "deep.parquet": (lambda: parquet(nested(150)), "nest"),
    "footer.parquet": (lambda: b"PAR1" + bytes(100) + b"\xff\xff\xff\x7fPAR1", "impossible length"),
    "batch.arrow": (huge_batch, "a record batch expands past the limit of 128 MiB"),
    "nulls.arrow": (lambda: arrow(one_row(pa.nulls(10**9))), "a row expands past the limit"),
    "row.arrow": (lambda: arrow(repeated_mebibyte()), "a row expands past the limit"),
    "cell.csv.gz": (lambda: endless(b'a,b\n1,"'), "limit of 16 MiB"),
    "cell.jsonl.gz": (lambda: endless(b'{"a":"'), "limit of 16 MiB"),
    "wide.csv": (lambda: "a," * MIB + "\n1\n", "limit of 10000 columns"),
    "long.jsonl": (lambda: '{"a":[' + "1," * 7 * MIB + "1]}\n", "limit of 4194304 elements"),
    "deep.jsonl": (lambda: '{"a":' + "[" * MIB + "]" * MIB + "}\n", "limit of 64 levels"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_source_past_a_limit(t, name):
    make, cause = BOMBS[name]
    code, said = capped(t, "load", t.file(make(), name), "--memory", "128MiB")
    assert (code, name in said, cause in said, t.commits()) == (BAD_DATA, True, True, []), said


def test_row_that_repeats_a_long_value(t):
    file = t.file(parquet(repeated_mebibyte(), dictionary_pagesize_limit=CAP), "row.parquet")
    code, said = capped(t, "load", file, "--cast", "a=array<binary>", "--memory", "128MiB")
    assert (code, "expands past the limit" in said) == (BAD_DATA, True), said


def test_log_with_an_endless_schema(t):
    t.load(rows(a=[1]))
    (metadata,) = t.actions("metaData")
    kind = '{"type":"array","elementType":' * 5000 + '"long"' + "}" * 5000
    metadata["schemaString"] = metadata["schemaString"].replace('"long"', kind)
    (t.path / "_delta_log" / f"{1:020}.json").write_text(json.dumps({"metaData": metadata}))
    code, said = capped(t, "scan")
    assert (code, "nested more than" in said) == (BAD_DATA, True), said
