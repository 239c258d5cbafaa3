"""Files that are moved, copied and extended in MinIO, Azurite and fake-gcs-server."""

import pytest

from support.harness import BAD_DATA, USAGE, rows


def ids(last):
    """A CSV file with the ids from 1, so each is the start of the next."""
    return "".join(f"{line}\n" for line in ["id", *range(1, last + 1)]).encode()


def counts(lake, *args):
    """Loads, and gives those counts of source files that are not 0."""
    files = lake.report("load", *args)["files"]
    return {kind: count for kind, count in files.items() if count and kind not in ("added", "removed")}


@pytest.fixture(params=["s3", "az", "gs"])
def lake(request):
    return request.getfixturevalue(request.param)


def test_a_file_is_moved_copied_and_extended(lake):
    inbox, parquet = f"{lake.top}/in", lake.file(rows(id=[0])).read_bytes()
    for name, content in (("a.parquet", parquet), ("b.csv", ids(2))):
        lake.put(f"in/{name}", content)
    lake.load(inbox)

    lake.put("in/done/a.parquet", parquet)
    lake.delete("in/a.parquet")
    assert counts(lake, inbox) == {"skipped": 2, "moved": 1}
    assert counts(lake, inbox) == {"skipped": 2}
    assert lake.version == 0

    lake.put("in/again/b.csv", ids(2))
    lake.load(inbox, exit=BAD_DATA, says=["again/b.csv", "copy of", "--copies skip"])
    assert counts(lake, inbox, "--copies", "skip") == {"skipped": 3, "copies": 1}

    lake.put("in/b.csv", ids(3))
    assert counts(lake, inbox) == {"loaded": 1, "skipped": 2, "grown": 1}
    lake.put("in/done/b.csv", ids(4))
    lake.delete("in/b.csv")
    assert counts(lake, inbox) == {"loaded": 1, "skipped": 2, "grown": 1}

    lake.put("in/done/b.csv", b"id\n7\n")
    lake.load(inbox, exit=BAD_DATA, says=["b.csv", "--changed append"])
    lake.expect("id:long", *([i] for i in range(5)))


@pytest.mark.parametrize("lake", ["s3", "az"], indirect=True)  # fake-gcs-server checks no credentials
def test_files_move_to_another_bucket_with_credentials_for_that_alone(lake, t):
    new = type(lake)(lake.root, lake.server)
    t.env = lake.reader_env()
    t.load(lake.put("in/a.csv", b"id\n0\n"), lake.put("in/b.csv", ids(1)))
    new.put("drop/a.csv", b"id\n0\n")
    new.put("drop/b.csv", ids(2))

    t.env = lake.env  # with both named, and the first still there, it is no move
    t.load(f"{lake.top}/in", f"{new.top}/drop/a.csv", exit=BAD_DATA, says=["drop/a.csv", "copy of"])
    t.load(f"{lake.top}/in", f"{new.top}/drop/b.csv", exit=BAD_DATA, says=["drop/b.csv", "may still be there"])
    t.env = new.reader_env()
    t.load(f"{lake.top}/in", exit=USAGE)
    assert counts(t, f"{new.top}/drop") == {"loaded": 1, "skipped": 1, "moved": 1, "grown": 1}
    t.expect("id:long", [0], [1], [2])


@pytest.mark.parametrize("last", [1, 2], ids=["as it was", "grown"])
def test_a_move_from_a_folder_that_may_not_be_looked_at_needs_a_choice(s3, t, last):
    t.env = s3.env
    t.load(s3.put("old/a.csv", ids(1)))
    s3.put("new/a.csv", ids(last))
    s3.delete("old/a.csv")
    t.env = s3.server.env_allowing(("s3:ListBucket", s3.bucket), ("s3:GetObject", f"{s3.bucket}/new/*"))
    t.load(f"{s3.top}/new", exit=BAD_DATA, says=["old/a.csv", "--copies skip"])
    t.load(f"{s3.top}/new", "--copies", "skip")
    assert counts(t, f"{s3.top}/new") == {"skipped": 1}
    t.expect("id:long", *([i + 1] for i in range(last)))


def test_twins_load_the_tail_of_a_grown_file_once(lake):
    for version, last in enumerate((1000, 2000, 3000)):
        lake.race([[lake.put("in/a.csv", ids(last))]] * 4)
        assert lake.version == version
    assert sorted(lake.read()["id"].to_pylist()) == list(range(1, 3001))
