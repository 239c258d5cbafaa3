"""The real binary is killed at random moments, and has its sources changed under it."""

import itertools
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from chaos.feeds import Dirty, Staged, StoredDeletes, StoredLedger, begin
from chaos.model import LONG, SEED, Model, files_below, move_at_random
from support.change_feed import ORDERED, history, latest, shuffled_events
from support.harness import BAD_DATA, VACUUM_ALL, finish, rows, same_rows, values


def kill_at_random(lake, seed, words, duration):
    """Kills a run at any moment, or just after it begins to write in the log. Says whether it was still running."""
    log, dice = lake.path / "_delta_log", Random(seed)
    before, process = set(log.glob("*")), lake.start(*words)
    if dice.random() < 0.4:
        while process.poll() is None and set(log.glob("*")) <= before:
            pass
        time.sleep(dice.uniform(0, duration / 10))
    else:
        time.sleep(dice.uniform(0, duration))
    process.kill()
    code, said = finish(process)
    assert code in (0, -signal.SIGKILL), said
    return code != 0


@pytest.mark.parametrize("vectors", ["false", "true"])
def test_killed_runs_lose_and_double_nothing(t, vectors):
    model = Model(t, vectors, f"--property=delta.enableDeletionVectors={vectors}", "--property=delta.checkpointInterval=3")
    kinds, durations, kills, landed = list(model.steps), {}, Counter(), 0
    for turn in range(2000):
        if kills.total() >= (150 if LONG else 20) and len(kills) == len(kinds):
            break
        kind = kinds[turn] if turn < len(kinds) else model.random.choice(kinds)
        words, new = model.steps[kind]()
        commits, staged, duration = len(t.commits()), model.staged_ids(), durations.get(kind, 0.03)
        for _ in range(2):  # the second meets what the first has left
            killed = kill_at_random(t, model.random.random(), words, duration)
            committed = len(t.commits()) > commits
            assert model.content() == (new if committed else model.state).content(), words
            assert model.staged_ids() in ([staged, model.staged] if committed else [staged])
            kills.update([kind] * killed)
            landed += killed and committed
            if committed:
                break
        began = time.monotonic()
        code, said = finish(t.start(*words))
        assert code == 0, said
        durations[kind] = duration * 0.8 if committed else time.monotonic() - began
        assert kind == "vacuum" or len(t.commits()) <= commits + 1, "the work was committed twice"
        model.reach(new)
    assert len(kills) == len(kinds)

    model.run("vacuum")
    left = {path for path in files_below(t.path) if path.suffix in (".parquet", ".tmp") and "checkpoint" not in path.name}
    assert {str(path) for path in left} == set(DeltaTable(t.uri).file_uris())
    print(f"{kills.total()} kills, {landed} of them after the commit: {dict(kills)}")


@pytest.mark.parametrize("mode, model", [("merge", latest), ("scd2", history)])
def test_killed_runs_remember_deletes_with_their_rows(t, mode, model):
    dice, words = Random(f"{SEED} {mode}"), ["load", t.inbox, "--mode", mode, *ORDERED]
    events, sent, loaded, kills = shuffled_events(dice, keys=40, count=20_000), 100, 100, 0
    t.jsonl(*events[:sent])
    began = time.monotonic()
    t.run(*words)
    duration = time.monotonic() - began
    while kills < (150 if LONG else 15):
        assert sent < len(events), f"only {kills} runs were killed"
        t.jsonl(*events[sent : sent + 20])
        sent += 20
        commits = len(t.commits())
        killed = kill_at_random(t, dice.random(), words, duration)
        kills, duration = kills + killed, duration * (1.1 if killed else 0.8)
        if len(t.commits()) > commits:
            loaded = sent
        same_rows(values(t.read()), model(events[:loaded]))
        if dice.random() < 0.2:
            t.run(*VACUUM_ALL)

    # A row that is older than all others brings back each key whose delete was lost.
    oldest = [{"op": "U", "id": key, "seq": -1, "v": "oldest"} for key in range(40)]
    t.jsonl(*oldest)
    t.run(*words)
    same_rows(values(t.read()), model(events[:sent] + oldest))
    print(f"{kills} kills, {t.version} commits")


@pytest.mark.parametrize("kind", [Staged, Dirty, StoredDeletes, StoredLedger])
def test_killed_runs_keep_what_lies_beside_the_rows(t, kind):
    feed, duration, kills = begin(kind, t), 0.03, 0
    for _ in range(500):
        words = feed.send()
        with feed.all_or_nothing() as seen:
            for _ in range(2):  # the second meets what the first has left
                kills += kill_at_random(t, feed.dice.random(), words, duration)
                seen.append(feed.rows())
            if feed.dice.random() < 0.2:
                t.run(*VACUUM_ALL)
            began = time.monotonic()
            t.run(*words)
            duration = time.monotonic() - began
        if kills >= (100 if LONG else 6):
            break
    else:
        pytest.fail(f"only {kills} runs were killed")
    feed.finish()
    print(f"{kills} kills, {t.version} commits")


@pytest.mark.parametrize("store", ["disk", "bucket"])  # a rename, or a copy and a delete
def test_kills_between_growths_moves_and_archiving_lose_no_row_and_no_file(t, s3, store):
    dice, sent, kills = Random(f"{SEED} {store}"), {}, 0
    t.env, archive = s3.env, ["--archive", t.root / "archive" if store == "disk" else f"{s3.top}/archive"]
    if store == "bucket":  # a file that is moved after a kill between the two steps is a copy of the archived one
        archive += ["--copies", "skip"]
    ids = itertools.count()

    def send(file):
        lines = ("" if file.exists() else "id\n") + "".join(f"{next(ids)}\n" for _ in range(50))
        with file.open("a") as out:
            out.write(lines)
        sent[file.name] = file.read_bytes()

    send(t.inbox / "first.csv")
    began = time.monotonic()
    t.load(t.inbox, *archive)
    duration = time.monotonic() - began
    for turn in range(1000):
        if kills >= (200 if LONG else 20):
            break
        for file in sorted(files_below(t.inbox)):
            if dice.random() < 0.3:
                send(file)
            if dice.random() < 0.3:
                move_at_random(file, t.inbox, dice)
        send(t.inbox / f"{turn}.csv")
        killed = kill_at_random(t, dice.random(), ["load", t.inbox, *dice.choice([[], archive])], duration)
        kills, duration = kills + killed, duration * (1.1 if killed else 0.8)  # so that it strikes near the end too
    else:
        pytest.fail(f"only {kills} runs were killed")

    t.load(t.inbox, *archive)
    assert sorted(t.read()["id"].to_pylist()) == list(range(next(ids)))
    assert not files_below(t.inbox)
    archived = [(file.name, file.read_bytes()) for file in files_below(t.root / "archive")]
    archived += [(Path(key).name, s3.get(key)) for key in s3.objects()]
    assert set(sent.items()) <= set(archived)
    print(f"{kills} kills in {turn} runs, {t.version} commits")


def has_open(process, path):
    with suppress(OSError):  # a file is closed meanwhile, or the process ends
        return any(link.readlink() == path for link in Path(f"/proc/{process.pid}/fd").iterdir())
    return False


def encoded(ending, first, count):
    text = f"row {first}" * (20 if ending == "parquet" else 1)  # a small Parquet file is read all at once
    table, out = rows(id=range(first, first + count), text=[text] * count), pa.BufferOutputStream()
    if ending == "parquet":
        pq.write_table(table, out, row_group_size=5000, compression="none", use_dictionary=False)
    elif ending == "csv":
        pyarrow.csv.write_csv(table, out)
    else:
        with pa.ipc.new_file(out, table.schema) as writer:
            writer.write_table(table, max_chunksize=5000)
    return out.getvalue().to_pybytes()


@pytest.mark.parametrize("ending", ["parquet", "csv", "arrow"])
def test_a_source_that_changes_or_vanishes_loads_whole_or_not_at_all(t, ending):
    dice, outcomes = Random(f"{SEED} {ending}"), Counter()
    old = range(1_000_000, 1_040_000)
    changes = {"replaced": 40_000, "overwritten": 40_000, "shortened": 9_000, "lengthened": 60_000, "deleted": 0}
    for turn, (change, count) in enumerate(list(changes.items()) * (12 if LONG else 2)):
        t.path = t.root / f"table{turn}"
        t.uri, new = str(t.path), range(2_000_000, 2_000_000 + count)
        words = ["load", t.inbox, *dice.choice([[], ["--key", "id"]])]
        t.load(t.file(rows(id=[0], text=["first"]), "a.parquet"))
        t.file(rows(id=[1], text=["steady"]), "b.parquet")
        source, content = t.file(encoded(ending, old.start, len(old)), f"c.{ending}"), encoded(ending, new.start, count)

        process = t.start(*words)
        while process.poll() is None and not has_open(process, source):
            pass
        time.sleep(dice.choice([0, 0.002, 0.02]) * dice.random())
        process.send_signal(signal.SIGSTOP)  # so that it meets no file that is half written, which would be bad data
        if change in ("replaced", "deleted"):
            source.unlink()
        if count:
            source.write_bytes(content)
        process.send_signal(signal.SIGCONT)
        code, said = finish(process)

        got = sorted(t.read()["id"].to_pylist())
        outcome = "retry" if code else "old" if old.start in got else "new"
        assert code == 0 or (code == 1 and source.name in said), f"{change}: exit {code}: {said}"
        assert got == {"retry": [0], "old": [0, 1, *old], "new": [0, 1, *new]}[outcome], change
        if outcome == "old" and count and "--key" not in words:
            t.run(*words, exit=BAD_DATA, says=["has changed since it was loaded"])
            words += ["--changed", "append"]
        t.run(*words)
        assert sorted(t.read()["id"].to_pylist()) == [0, 1, *(old if outcome == "old" else []), *new], change
        outcomes[outcome] += 1
    print(dict(outcomes))
