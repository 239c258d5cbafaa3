"""Drives the lakemerge binary as a user would and reads its tables back with delta-rs."""

import itertools
import json
import os
import subprocess
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder
from deltalake.exceptions import DeltaProtocolError

USAGE, REJECTED, HELD, BAD_DATA = 2, 3, 4, 5
COMMIT_NAME = "[0-9]" * 20 + ".json"
KEY = ("--key", "id")
APPEND = ("--mode", "append")  # says that a load without the key is meant, after one with it
VACUUM_ALL = ("vacuum", "--retain", "0h", "--force")
# Table properties, without their "delta.".
FEED, VECTORS, ROW_IDS = "enableChangeDataFeed=true", "enableDeletionVectors=true", "enableRowTracking=true"
BY_NAME, BY_ID, WIDENING = "columnMapping.mode=name", "columnMapping.mode=id", "enableTypeWidening=true"


def rows(**columns: Any) -> pa.Table:
    return pa.table(columns)


def noise(count: int) -> pa.Table:
    """Rows that do not compress below 8 bytes each."""
    return rows(id=pa.arange(0, count), noise=pc.random(count, initializer=1))


def read(path: Path | str, **options: Any) -> pa.Table:
    """All rows. Filters are never pushed down: delta-rs gets them wrong on deletion vectors."""
    table = DeltaTable(str(path), **options)
    protocol = table.protocol()
    if protocol.min_reader_version != 2 and set(protocol.reader_features or []) <= {"timestampNtz"}:
        try:
            return table.to_pyarrow_dataset().to_table()
        except DeltaProtocolError:
            pass
    return pa.table(QueryBuilder().register("t", table).execute("select * from t").read_all())


def type_name(t: str | dict[str, Any]) -> str:
    if isinstance(t, str):
        return t
    if t["type"] == "struct":
        return "struct<" + ",".join(f"{f['name']}:{type_name(f['type'])}" for f in t["fields"]) + ">"
    if t["type"] == "array":
        return f"array<{type_name(t['elementType'])}>"
    return f"map<{type_name(t['keyType'])},{type_name(t['valueType'])}>"


def plain(value: Any) -> Any:
    """A value without its representation: an instant is the same in any zone."""
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat()
    if isinstance(value, dict):
        return {k: plain(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [plain(v) for v in value]
    return value


def values(table: pa.Table) -> list[Any]:
    return [plain(row) for row in table.to_pylist()]


def same_rows(got: Iterable[object], want: Iterable[object]) -> None:
    """Order-free and strict about types: 1 is not 1.0, and NaN equals NaN."""

    def canon(items: Iterable[object]) -> list[str]:
        return sorted(json.dumps(item, default=str, sort_keys=True, ensure_ascii=False) for item in items)

    assert canon(got) == canon(want)


def age(folder: Path, days: int) -> None:
    """Dates back all that is in a folder, with the commits in their order."""
    then = time.time() - days * 86400
    for i, file in enumerate(sorted(folder.rglob("*"))):
        os.utime(file, (then + i, then + i))


def finish(process: subprocess.Popen[str]) -> tuple[int, str]:
    """The exit code of what Lake.start began, and its standard error."""
    try:
        said = process.communicate(timeout=300)[1]
    finally:
        process.kill()
    assert "goroutine " not in said, said
    return process.returncode, said


def run_go_tests(tag: str, env: dict[str, str]) -> str:
    """Runs the Go tests in stores/ that have a build tag, and returns what they print."""
    command = ["go", "test", "-tags", f"{tag},grpcnotrace", "-count", "1", "-v", "."]
    stores = Path(__file__).parents[1] / "stores"
    done = subprocess.run(command, cwd=stores, env=os.environ | env, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Lake:
    """A table on disk, and a folder for its sources."""

    def __init__(self, root: Path) -> None:
        self.root, self.path, self.names = root, root / "table", itertools.count()
        self.inbox = root / "in"
        self.inbox.mkdir(exist_ok=True)
        self.uri = str(self.path)
        self.env: dict[str, str] = {}  # for the binary
        self.storage_options: dict[str, str] | None = None  # for delta-rs

    def file(self, content: pa.Table | str | bytes, name: str | None = None, **options: Any) -> Path:
        """Writes an Arrow table as Parquet, or text and bytes as they are."""
        path = self.inbox / (name or f"{next(self.names):03}.parquet")
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pa.Table):
            pq.write_table(content, path, **options)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def csv(self, text: str) -> Path:
        return self.file(text, f"{next(self.names):03}.csv")

    def jsonl(self, *records: object) -> Path:
        return self.file("".join(json.dumps(r) + "\n" for r in records), f"{next(self.names):03}.jsonl")

    def command(self, verb: str, *args: object) -> list[str]:
        words = [self.file(a) if isinstance(a, pa.Table) else a for a in args]
        return [os.environ["LAKEMERGE"], verb, self.uri, *map(str, words)]

    def start(self, verb: str, *args: object) -> subprocess.Popen[str]:
        command, env = self.command(verb, *args), os.environ | self.env
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, cwd=self.root, env=env)

    def race(self, loads: Iterable[Sequence[object]]) -> None:
        """Starts a load for each list of arguments, all at once. Every one must succeed."""
        ends = [finish(racer) for racer in [self.start("load", *args) for args in loads]]
        assert not [(code, said) for code, said in ends if code]

    def attempt(self, verb: str, *args: object, timeout: int = 120, **more_env: str) -> subprocess.CompletedProcess[str]:
        """Runs a command that may fail, but neither panic nor print an AWS secret."""
        command, env = self.command(verb, *args), os.environ | self.env | more_env
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, cwd=self.root, env=env, check=False)
        said = done.stdout + done.stderr
        assert "goroutine " not in done.stderr, said
        for name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
            assert name not in env or env[name] not in said, f"{name} was printed"
        return done

    def run(self, verb: str, *args: object, exit: int = 0, says: Sequence[str] = ()) -> str:
        before = self.state()
        done = self.attempt(verb, *args)
        said = done.stdout + done.stderr
        assert done.returncode == exit, said
        for word in says:
            assert word.lower() in said.lower(), f"{word!r} is not in: {said}"
        if exit:
            assert self.state() == before, "a refused run changed the table"
        return done.stdout

    def load(self, *args: object, **expected: Any) -> str:
        return self.run("load", *args, **expected)

    def report(self, verb: str, *args: object, **expected: Any) -> Any:
        return json.loads(self.run(verb, *args, "--json", **expected))

    def commits(self) -> list[str]:
        return [c.read_text() for c in sorted((self.path / "_delta_log").glob(COMMIT_NAME))]

    def actions(self, kind: str) -> list[Any]:
        return [a[kind] for c in self.commits() for line in c.splitlines() if line and kind in (a := json.loads(line))]

    def state(self) -> object:
        return [m.get("schemaString") for m in self.actions("metaData")][-1:], self.actions("add"), self.actions("remove")

    @property
    def version(self) -> int:
        return DeltaTable(self.uri, storage_options=self.storage_options).version()

    @property
    def schema(self) -> str:
        fields = json.loads(DeltaTable(self.uri, storage_options=self.storage_options).schema().to_json())["fields"]
        return " ".join(f"{f['name']}:{type_name(f['type'])}" for f in fields)

    def read(self) -> pa.Table:
        return read(self.uri, storage_options=self.storage_options)

    def expect(self, schema: str, *want: Iterable[object]) -> None:
        assert self.schema == schema
        same_rows([list(r.values()) for r in self.read().to_pylist()], [list(r) for r in want])
