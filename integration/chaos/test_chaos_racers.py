"""Many writers work on one table at once."""

import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Lock

import pytest
from deltalake import CommitProperties, write_deltalake
from deltalake.exceptions import CommitFailedError

from chaos.feeds import Dirty, Staged, StoredDeletes, StoredLedger, begin
from chaos.model import LONG, SEED
from support.change_feed import ORDERED, cut, history, latest, shuffled_events
from support.harness import APPEND, VACUUM_ALL, finish, rows, same_rows, values

ROUNDS = 12 if LONG else 3
SHARED_KEYS = 60


class Race:
    """Appends have keys of their own, and merges an order, so the rows at the end do not depend on who wins."""

    def __init__(self, lake):
        self.lake, self.sent, self.events = lake, [], []
        # A vacuum without retention may take another engine's uncommitted files, so those two take turns.
        self.no_vacuum = Lock()

    def batch(self, keys, order):
        self.sent += [(key, order) for key in keys]
        return rows(id=keys, seq=[order] * len(keys), part=[key % 3 for key in keys])

    def own_batch(self, writer, turn):
        first = (writer + 1) * 100_000 + turn * 100
        return self.batch(list(range(first, first + 20)), 0)

    def run(self, dice, *words):
        """Runs a command until it succeeds, as a scheduler would, and kills some of the tries."""
        for _ in range(20):
            process = self.lake.start(*words)
            if dice.random() < 0.15:
                time.sleep(dice.uniform(0, 0.3))
                process.kill()
            code, said = finish(process)
            assert code in (0, -signal.SIGKILL) or (code == 1 and "gave up" in said), f"{words}: exit {code}: {said}"
            self.events.append(words[0] if code == 0 else "killed" if code < 0 else "gave up")
            if code == 0:
                return
        pytest.fail(f"{words} never succeeded")

    def append(self, dice, writer, turn):
        """All name one folder, so each file has several takers."""
        batch = self.own_batch(writer, turn)
        hidden = self.lake.file(batch, f"appends/_{writer}-{turn}.parquet")
        hidden.rename(hidden.with_name(hidden.name[1:]))
        self.run(dice, "load", hidden.parent, *APPEND)

    def merge(self, dice, writer, turn):
        batch = self.batch(dice.sample(range(SHARED_KEYS), 8), dice.randrange(1, 10**9))
        self.run(dice, "load", self.lake.file(batch, f"{writer}-{turn}.parquet"), "--key", "id", "--order-by", "seq")

    def delete(self, dice, writer, turn):
        """Deletes rows that it has just loaded, from files that others rewrite."""
        keys = [-1 - turn * 10 - i for i in range(10)]
        doomed = rows(id=keys, seq=[0] * len(keys), part=[key % 3 for key in keys])
        self.run(dice, "load", self.lake.file(doomed, f"{writer}-{turn}.parquet"), *APPEND)
        self.run(dice, "delete", "--where", "id < 0")

    def optimize(self, dice, *_):
        self.run(dice, "optimize")

    def vacuum(self, dice, *_):
        self.run(dice, "vacuum")

    def vacuum_all(self, dice, *_):
        with self.no_vacuum:
            self.run(dice, *VACUUM_ALL)

    def delta_rs(self, _, writer, turn):
        batch, patient = self.own_batch(writer, turn), CommitProperties(max_commit_retries=100)
        for _ in range(20):
            try:
                with self.no_vacuum:
                    write_deltalake(self.lake.uri, batch, mode="append", commit_properties=patient)
            except CommitFailedError:  # its append conflicts with a commit that removes files
                self.events.append("delta-rs lost a race")
            else:
                self.events.append("delta-rs")
                return
        pytest.fail("delta-rs never succeeded")


@pytest.mark.parametrize("vectors", ["false", "true"])
def test_sixteen_writers_lose_and_double_nothing(t, vectors):
    race = Race(t)
    t.load(
        race.batch(list(range(SHARED_KEYS // 2)), 0), "--partition-by=part", f"--property=delta.enableDeletionVectors={vectors}"
    )
    writers = [race.append] * 5 + [race.merge] * 5 + [race.optimize] * 2
    writers += [race.delete, race.vacuum, race.vacuum_all, race.delta_rs]

    def work(writer):
        for turn in range(ROUNDS):
            dice = Random(f"{SEED} {writer} {turn}")
            time.sleep(dice.uniform(0, 0.2))
            writers[writer](dice, writer, turn)

    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(work, range(len(writers))))

    want = sorted(dict(sorted(race.sent)).items())  # each key once, with its greatest order
    for words in (["load", t.inbox / "appends"], ["optimize"], VACUUM_ALL, None):
        got = t.read()
        assert sorted(zip(got["id"].to_pylist(), got["seq"].to_pylist(), strict=True)) == want
        if words:
            t.run(*words)
    print(f"{t.version} commits: {dict(Counter(race.events))}")


@pytest.mark.parametrize("mode, model, vectors", [("merge", latest, "true"), ("scd2", history, "false")])
def test_racing_feeds_give_the_table_of_their_events(t, mode, model, vectors):
    """There are few events to a key, so a delete often races the row that it must keep out."""
    race, feeds, flags = Race(t), 6, ["--mode", mode, *ORDERED]
    events = shuffled_events(Random(f"{SEED} {mode}"), keys=40 * ROUNDS, count=120 * ROUNDS)
    first, *files = [t.jsonl(*part) for part in cut(events, 1 + feeds * ROUNDS)]
    t.load(first, *flags, f"--property=delta.enableDeletionVectors={vectors}")
    writers = [[["load", file, *flags] for file in files[feed::feeds]] for feed in range(feeds)]
    writers += [[["optimize"]] * ROUNDS, [VACUUM_ALL] * ROUNDS]

    def work(writer):
        dice = Random(f"{SEED} {writer}")
        for words in writers[writer]:
            time.sleep(dice.uniform(0, 0.1))
            race.run(dice, *words)

    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(work, range(len(writers))))
    same_rows(values(t.read()), model(events))

    # A row that is older than all others brings back each key whose delete was lost.
    oldest = [{"op": "U", "id": key, "seq": -1, "v": "oldest"} for key in range(40 * ROUNDS)]
    t.load(t.jsonl(*oldest), *flags)
    same_rows(values(t.read()), model(events + oldest))
    print(f"{t.version} commits: {dict(Counter(race.events))}")


@pytest.mark.parametrize("kind", [Staged, Dirty, StoredDeletes, StoredLedger])
def test_racers_keep_what_lies_beside_the_rows(t, kind):
    """Each file has two takers."""
    race, feed = Race(t), begin(kind, t)
    commands = []
    for _ in range(ROUNDS):
        commands += [feed.send(), feed.send()] * 2 + [VACUUM_ALL]
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda i: race.run(Random(f"{SEED} {kind.__name__} {i}"), *commands[i]), range(len(commands))))
    feed.finish()
    print(f"{t.version} commits: {dict(Counter(race.events))}")
