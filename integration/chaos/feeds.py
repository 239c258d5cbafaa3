"""Feeds whose loads keep more than rows, and what each must leave, in whatever order its files are loaded."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any

import pyarrow.parquet as pq

from chaos.model import SEED, Row, files_below
from support.change_feed import ORDERED, history, latest, shuffled_events
from support.harness import Lake, same_rows, values

STORED = Path(__file__).parents[2] / "testdata/stored"


def rows_of(file: Path) -> list[Row]:
    return values(pq.ParquetFile(file).read(use_threads=False))


class Feed(ABC):
    """Its folders lie beside the table, on the same disk."""

    def __init__(self, lake: Lake) -> None:
        self.lake, self.disk, self.dice = lake, lake.path.parent, Random(f"{SEED} {type(self).__name__}")

    @abstractmethod
    def send(self) -> list[Any]:
        """Writes the next file, and gives the command that loads it."""

    @abstractmethod
    def check(self) -> None:
        """Holds once all that was sent is loaded."""

    def finish(self) -> None:
        self.check()

    def rows(self) -> list[Row]:
        return values(self.lake.read())

    @contextmanager
    def all_or_nothing(self) -> Iterator[list[list[Row]]]:
        """Gives a list for the rows that failed runs leave, around runs of which the last succeeds."""
        before = self.rows()
        seen: list[list[Row]] = []
        yield seen
        self.check()
        allowed = [sorted(map(str, rows)) for rows in (before, self.rows())]
        assert all(sorted(map(str, rows)) in allowed for rows in seen)


class Changes(Feed):
    """Change data out of order, whose deletes must be remembered."""

    keys = 40

    def __init__(self, lake: Lake, *flags: object) -> None:
        super().__init__(lake)
        self.flags, self.waiting = [*ORDERED, *flags], shuffled_events(self.dice, self.keys, 20_000)
        self.events: list[Row] = []

    def deliver(self, events: list[Row]) -> list[Any]:
        self.events += events
        return ["load", self.lake.jsonl(*events), *self.flags]

    def send(self) -> list[Any]:
        return self.deliver([self.waiting.pop() for _ in range(20)])

    def check(self) -> None:
        same_rows(self.rows(), latest(self.events))

    def finish(self) -> None:
        """A row that is older than all others brings back each key whose delete was lost."""
        self.check()
        self.lake.run(*self.deliver([{"op": "U", "id": key, "seq": -1, "v": "oldest"} for key in range(self.keys)]))
        self.check()


class History(Changes):
    def __init__(self, lake: Lake) -> None:
        super().__init__(lake, "--mode", "scd2")

    def check(self) -> None:
        same_rows(self.rows(), history(self.events))


class Staged(Changes):
    """The rows are those that another engine would get by merging the batches."""

    def __init__(self, lake: Lake) -> None:
        super().__init__(lake, "--mode", "stage", "--stage-dir", lake.path.parent / "staged")

    def rows(self) -> list[Row]:
        merged: dict[int, Row] = {}
        for path in sorted(self.disk.glob("staged/*/_manifest.json")):
            manifest = json.loads(path.read_text())
            for kind in ("deletes", "files"):
                for row in (row for file in manifest[kind] for row in rows_of(path.parent / file["path"])):
                    if row["seq"] >= merged.get(row["id"], row)["seq"]:
                        merged[row["id"]] = row
                        if kind == "deletes":
                            del merged[row["id"]]
        return list(merged.values())

    def check(self) -> None:
        super().check()
        folders = sorted(self.disk.glob("staged/*/_manifest.json"))
        assert [json.loads(path.read_text())["sequence"] for path in folders] == list(range(1, len(folders) + 1))


class StoredDeletes(Changes):
    """Goes on with a table that an earlier version wrote, which remembers that key 2 was deleted."""

    def __init__(self, lake: Lake) -> None:
        super().__init__(lake)
        shutil.copytree(STORED / "4/table", lake.path)
        self.kept = self.rows()
        self.waiting = [event | {"id": event["id"] + 4} for event in self.waiting]
        self.events = [{"op": "D", "id": 2, "seq": 5}]

    def check(self) -> None:
        kept = {row["id"] for row in self.kept}
        same_rows(self.rows(), self.kept + [row | {"n": None} for row in latest(self.events) if row["id"] not in kept])


class StoredLedger(Feed):
    """Goes on with a table of the first release, whose sources must never load again."""

    def __init__(self, lake: Lake) -> None:
        super().__init__(lake)
        shutil.copytree(STORED / "1/table", lake.path)
        self.want = self.rows()

    def send(self) -> list[Any]:
        key = 100 + len(self.want)
        self.want.append(dict.fromkeys(self.want[0]) | {"id": key, "n": key})
        return ["load", self.lake.csv(f"id,n\n{key},{key}\n"), "--mode", "append"]

    def check(self) -> None:
        same_rows(self.rows(), self.want)

    def finish(self) -> None:
        shutil.copytree(STORED / "1/in", self.lake.inbox / "moved")
        self.lake.load(self.lake.inbox, "--mode", "append")
        self.check()


class Dirty(Feed):
    """Each file has a good row, one with a value to rescue and one for the quarantine, and is then archived."""

    def __init__(self, lake: Lake) -> None:
        super().__init__(lake)
        self.sent: dict[str, str] = {}

    def send(self) -> list[Any]:
        n = len(self.sent)
        text = f"id,qty\n{2 * n},{n}\n{2 * n + 1},A-{n}\n{n},one,too many\n"
        file = self.lake.file(text, f"{n}/{n}.csv")
        self.sent[file.name] = text
        folders = "--quarantine", self.disk / "bad", "--archive", self.disk / "archive"
        return ["load", file.parent, "--cast", "qty=long", "--rescue", *folders]

    def check(self) -> None:
        numbers = range(len(self.sent))
        got = [(row["id"], row["qty"], json.loads(row["_rescued_data"] or "{}").get("qty")) for row in self.rows()]
        same_rows(got, [row for n in numbers for row in ((2 * n, n, None), (2 * n + 1, None, f"A-{n}"))])
        lines = [line for file in self.disk.glob("bad/**/[!.]*.jsonl") for line in file.read_text().splitlines()]
        same_rows([json.loads(line)["record"] for line in lines], [f"{n},one,too many" for n in numbers])
        same_rows([(file.name, file.read_text()) for file in self.disk.glob("archive/**/[!.]*.csv")], self.sent.items())
        assert not files_below(self.lake.inbox)


def begin(kind: type[Feed], lake: Lake) -> Feed:
    feed = kind(lake)
    lake.run(*feed.send())
    return feed
