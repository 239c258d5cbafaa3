"""Random work on a table, and a model that says what each piece of it must leave."""

import json
import os
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from support.harness import APPEND, VACUUM_ALL, Lake

# A whole number above 0 makes the tests long, and is their seed.
SEED = int(os.environ.get("LAKEMERGE_CHAOS", "0"))
LONG = SEED > 0

Row = dict[str, Any]


def files_below(folder: Path) -> set[Path]:
    return {path for path in folder.rglob("*") if path.is_file()}


def move_at_random(file: Path, folder: Path, dice: random.Random) -> None:
    """There are few places, so a file also returns to where it has been."""
    place = folder / dice.choice(["", "done", "done/old"])
    place.mkdir(parents=True, exist_ok=True)
    file.rename(place / file.name)


@dataclass(frozen=True)
class State:
    """A version of the table. Rows have their sources' names, where the second column is always "v"."""

    columns: tuple[str, ...] = ("id", "v", "part")
    rows: dict[int, Row] = field(default_factory=dict)
    appended: int = 0  # how many of Model.appends it has

    def taking(self, rows: list[Row]) -> "State":
        merged = self.rows | {row["id"]: self.rows.get(row["id"], {}) | row for row in rows}
        return replace(self.widened(rows), rows=merged)

    def widened(self, rows: list[Row]) -> "State":
        return replace(self, columns=self.columns + tuple(name for name in rows[0] if name not in (*self.columns, "v")))

    def content(self) -> object:
        names = ("id", "v", *self.columns[2:])
        return self.columns, [tuple(self.rows[key].get(name) for name in names) for key in sorted(self.rows)]


Step = tuple[list[Any], State]


class Model:
    """Each of `steps` writes its sources, and gives a command with the state that it leads to."""

    def __init__(self, lake: Lake, seed: str, *options: str) -> None:
        self.lake, self.random, self.options = lake, random.Random(f"{SEED} {seed}"), ["--partition-by", "part", *options]
        self.state, self.last_id, self.stage_dir = State(), 0, lake.path.parent / "staged"
        self.appends: list[tuple[str, list[Row]]] = []  # each with the name of its file
        self.staged: list[int] = []
        self.restorable: dict[int, State] = {}
        loads = self.append, self.grow, self.move, self.merge
        steps = *loads, self.delete, self.alter, self.stage, self.optimize, self.restore, self.overwrite, self.vacuum
        self.steps: dict[str, Callable[[], Step]] = {step.__name__: step for step in steps}

    def batch(self, keys: list[int]) -> list[Row]:
        """Rows for these keys and some new ones, now and then with a new column."""
        keys, self.last_id = [*keys, *range(self.last_id, self.last_id + 150)], self.last_id + 150
        extra = {f"c{self.random.randrange(30)}": self.last_id} if self.random.random() < 0.4 else {}
        return [{"id": key, "v": self.random.randbytes(16).hex(), "part": self.random.randrange(3)} | extra for key in keys]

    def source(self, rows: list[Row], folder: str = "other") -> Path:
        return self.lake.file(pa.Table.from_pylist(rows), f"{folder}/{self.last_id:09}.parquet")

    def appending(self, name: str, rows: list[Row]) -> Step:
        """Names the whole folder, so the record of loaded files decides."""
        self.appends.append((name, rows))
        folder, state = self.lake.inbox / "appends", self.state
        paths = {file.name: file for file in files_below(folder)}
        for _, pending in sorted(self.appends[state.appended :], key=lambda sent: paths[sent[0]]):
            state = state.taking(pending)  # new columns come in the order of the files
        return ["load", folder, *APPEND, *self.options], replace(state, appended=len(self.appends))

    def append(self) -> Step:
        rows = self.batch([])
        return self.appending(self.source(rows, "appends").name, rows)

    def grow(self) -> Step:
        """Adds lines to one file, wherever that is by now."""
        rows, folder = self.batch([]), self.lake.inbox / "appends"
        with next(folder.rglob("feed.jsonl"), folder / "feed.jsonl").open("a") as feed:
            feed.writelines(json.dumps(row) + "\n" for row in rows)
        return self.appending("feed.jsonl", rows)

    def move(self) -> Step:
        """Moves some files to other folders, and grows one."""
        folder = self.lake.inbox / "appends"
        for file in sorted(files_below(folder)):
            if self.random.random() < 0.5:
                move_at_random(file, folder, self.random)
        return self.grow()

    def merge(self) -> Step:
        rows = self.batch(self.random.sample(sorted(self.state.rows), min(60, len(self.state.rows))))
        gone = {row["id"] for row in rows[:20]}
        source, state = self.source([row | {"op": "D" if row["id"] in gone else "U"} for row in rows]), self.state.taking(rows)
        kept = {key: row for key, row in state.rows.items() if key not in gone}
        return ["load", source, "--key", "id", "--delete-when", "op=D"], replace(state, rows=kept)

    def delete(self) -> Step:
        rest = self.random.choice(sorted(self.state.rows)) % 7
        kept = {key: row for key, row in self.state.rows.items() if key % 7 != rest}
        return ["delete", "--where", f"id % 7 = {rest}"], replace(self.state, rows=kept)

    def alter(self) -> Step:
        key, old, *others = self.state.columns
        new = f"v{self.random.getrandbits(32)}"
        return ["alter", "--rename", f"{old}={new}"], replace(self.state, columns=(key, new, *others))

    def overwrite(self) -> Step:
        rows = self.batch([])
        return ["load", self.source(rows), "--mode", "overwrite"], replace(self.state, rows={}).taking(rows)

    def stage(self) -> Step:
        rows = self.batch([])
        self.staged += [row["id"] for row in rows]
        return ["load", self.source(rows), "--mode", "stage", "--stage-dir", self.stage_dir], self.state.widened(rows)

    def optimize(self) -> Step:
        return ["optimize"], self.state

    def restore(self) -> Step:
        version = self.random.choice(sorted(self.restorable)[-6:-1] or list(self.restorable))
        return ["restore", "--version", version], self.restorable[version]

    def vacuum(self) -> Step:
        self.restorable.clear()
        return [*VACUUM_ALL], self.state

    def content(self) -> object:
        """What delta-rs reads, in the form of State.content."""
        if not self.lake.commits():
            return State().content()
        table = self.lake.read()
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        return tuple(table.column_names), sorted(rows, key=lambda row: row[0])

    def staged_ids(self) -> list[int]:
        files = [file for manifest in self.stage_dir.glob("*/_manifest.json") for file in manifest.parent.rglob("*.parquet")]
        return sorted(key for file in files for key in pq.ParquetFile(file).read(["id"])["id"].to_pylist())

    def reach(self, state: State) -> None:
        """Checks the table after a command has succeeded."""
        assert self.content() == state.content()
        assert self.staged_ids() == self.staged
        self.state = self.restorable[self.lake.version] = state

    def run(self, kind: str) -> None:
        words, state = self.steps[kind]()
        self.lake.run(*words)
        self.reach(state)
