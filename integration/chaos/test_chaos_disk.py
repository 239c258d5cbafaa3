"""The table's disk, or that of --temp-dir, runs full."""

import os
import random
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from chaos.feeds import Changes, Dirty, History, Staged, StoredLedger, begin
from chaos.model import LONG, Model, files_below
from support.harness import Lake, finish, rows

PAGE = 4096


class SmallDisk(Lake):
    """A tmpfs, filled up to the room that is to be left."""

    complaint, step = "no space left", PAGE

    @contextmanager
    def room(self, size):
        ballast = self.root / "disk" / "ballast"
        with ballast.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(ballast).free - size)
        yield
        ballast.unlink()


class SizeLimit(Lake):
    """No file may grow beyond the room."""

    complaint, step, limit = "file too large", 1024, "unlimited"

    def command(self, verb, *args):
        return ["bash", "-c", f'ulimit -f {self.limit} && exec "$@"', "bash", *super().command(verb, *args)]

    @contextmanager
    def room(self, size):
        self.limit = size // 1024
        yield
        del self.limit


@pytest.fixture(params=["tmpfs", "file-size limit"])
def cramped(request, tmp_path):
    """A lake that can run out of room in its folder "disk"."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if request.param != "tmpfs":
        yield SizeLimit(tmp_path)
        return
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk], capture_output=True, check=False).returncode:
        pytest.skip("this user may not mount a tmpfs")
    yield SmallDisk(tmp_path)
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_leaves_the_table_as_it_was(cramped):
    t, disk, failures = cramped, cramped.root / "disk", 0
    t.path = disk / "table"
    t.uri = str(t.path)
    model = Model(t, "disk", "--property=delta.checkpointInterval=2")
    for kind in list(model.steps) * (4 if LONG else 1):
        (words, new), before, commits = model.steps[kind](), files_below(disk), t.commits()
        for size in range(0, 1 << 20, t.step):
            with t.room(size):
                code, said = finish(t.start(*words))
            if code == 0:
                break
            failures += 1
            assert code == 1 and t.complaint in said, f"{kind}: exit {code}: {said}"
            if kind != "stage" or t.commits() == commits:  # a batch's manifest follows its commit
                assert files_below(disk) == before, f"{kind}: {said}"
        assert code == 0, said
        model.reach(new)
    assert failures >= len(model.steps)
    print(f"{failures} runs met a full disk")


@pytest.mark.parametrize("kind", [Staged, Dirty, *([Changes, History, StoredLedger] if LONG else [])])
def test_a_full_disk_loses_nothing_that_lies_beside_the_rows(cramped, kind):
    t, failures = cramped, 0
    t.path = t.root / "disk" / "table"
    t.uri = str(t.path)
    feed = begin(kind, t)
    for _ in range(6 if LONG else 1):
        words = feed.send()
        with feed.all_or_nothing() as seen:
            for size in range(0, 1 << 20, t.step):
                with t.room(size):
                    code, said = finish(t.start(*words))
                if code == 0:
                    break
                assert code == 1 and t.complaint in said, f"exit {code}: {said}"
                seen.append(feed.rows())
        failures += len(seen)
    assert failures
    feed.finish()
    print(f"{failures} runs met a full disk")


@pytest.mark.parametrize("options", [["--key", "id"], []], ids=["merge", "append"])
def test_a_full_temp_dir_leaves_the_table_as_it_was(cramped, options):
    t, count, dice = cramped, 100_000, random.Random(0)
    t.load(rows(id=[-1], part=[0], text=[b""]), "--partition-by", "part")
    source = t.file(rows(id=range(count), part=[i % 40 for i in range(count)], text=[dice.randbytes(200) for _ in range(count)]))
    words, before = [source, *options, "--memory", "16MiB"], files_below(t.path)
    for size in (0, 100 * PAGE, *([PAGE, 400 * PAGE] if LONG else [])):
        with t.room(size):
            code, said = finish(t.start("load", *words, "--temp-dir", t.root / "disk"))
        assert code == 1 and t.complaint in said, f"exit {code}: {said}"
        assert "--temp-dir" in said or isinstance(t, SizeLimit), said  # that limit holds for the table's files too
        assert files_below(t.path) == before
        assert not files_below(t.root / "disk")
    t.load(*words)
    assert sorted(t.read()["id"].to_pylist()) == list(range(-1, count))
