"""Tables and sources on fake-gcs-server. Every run has STORAGE_EMULATOR_HOST, so none looks for credentials."""

import gzip
import itertools
import json
import re
from datetime import date

import pyarrow as pa
import pytest

from support.fault_proxy import Fault, once_each, running_proxy
from support.harness import BAD_DATA, KEY, USAGE, VACUUM_ALL, noise, rows, run_go_tests

SCHEMA, OLD, NEW = "id:long v:long", [(1, 1), (2, 2)], [(1, 1), (2, 20), (3, 30)]


def through(gs, rule, *args):
    """Loads through a proxy, and returns the exit code, the report and the spoiled requests."""
    with running_proxy(gs.server.port, rule) as proxy:
        done = gs.attempt("load", *args, "--json", STORAGE_EMULATOR_HOST=proxy.url)
    return done.returncode, json.loads(done.stdout), proxy.spoiled


def prepare_merge(gs):
    gs.load(rows(id=[1, 2], v=[1, 2]))
    return gs.upload(gs.file(rows(id=[2, 3], v=[20, 30])), "in/a.parquet"), *KEY


def is_commit(request):
    return request.method == "POST" and re.search(r"_delta_log%2F\d{20}\.json", request.target) is not None


def test_storage_contract(gs):
    assert "--- PASS: TestContractOnAnEmulator " in run_go_tests("emulator", gs.env | {"LAKEMERGE_TOP": gs.top})


def test_load_widen_and_rerun(gs):
    gs.load(gs.upload(gs.file(rows(id=pa.array([1], pa.int32()), name=["a"])), "in/a.parquet"))
    gs.load(gs.upload(gs.file(rows(id=[2**40], channel=["web"])), "in/b c+d#1%20.parquet"))
    gs.put("in/a.parquet", gs.get("in/a.parquet"))  # a new generation
    assert gs.report("load", f"{gs.top}/in/*.parquet")["files"]["skipped"] == 2
    gs.expect("id:long name:string channel:string", (1, "a", None), (2**40, None, "web"))
    assert gs.version == 1


def test_merge_optimize_and_vacuum_with_odd_partitions(gs):
    gs.load(rows(id=[1, 2, 3], place=["North East", "a/b", "a+b"]), "--partition-by", "place")
    gs.load(rows(id=[2, 4, 5], place=["50%", "São Paulo", "a+b"]), *KEY)
    gs.run("optimize")
    gs.run(*VACUUM_ALL)
    assert len([key for key in gs.objects() if key.startswith("table/place=")]) == 4
    gs.expect("id:long place:string", (1, "North East"), (2, "50%"), (3, "a+b"), (4, "São Paulo"), (5, "a+b"))


def test_a_log_with_absolute_paths(gs):
    gs.load(rows(id=[1, 2], v=[1, 2]))
    gs.put(f"table/_delta_log/{0:020}.json", gs.commits()[0].replace('"path":"', f'"path":"{gs.uri}/').encode())
    gs.run(*VACUUM_ALL)
    gs.load(rows(id=[2, 3], v=[20, 30]), *KEY)
    assert sorted(gs.run("scan", "--format", "csv").split()) == ["1,1", "2,20", "3,30", "id,v"]


def test_folder_markers_and_gzip_encoded_sources(gs):
    """As the console and `gcloud storage cp --gzip-local` leave them."""
    gs.put("in/", b"")
    gs.put("in/day=2026-01-31/", b"")
    gs.put("in/day=2026-01-31/a.csv", gzip.compress(b"id\n1\n"), encoding="gzip")
    gs.put("in/day=2026-02-01/b.jsonl.gz", gzip.compress(b'{"id": 2}\n'), encoding="gzip")
    gs.put("in/day=2026-02-01/c.parquet", gs.file(rows(id=[3])).read_bytes())
    gs.load(f"{gs.top}/in")
    gs.expect("id:long day:date", (1, date(2026, 1, 31)), (2, date(2026, 2, 1)), (3, date(2026, 2, 1)))
    packed = gs.put("packed/d.parquet", gzip.compress(gs.get("in/day=2026-02-01/c.parquet")), encoding="gzip")
    gs.load(packed, exit=BAD_DATA, says=["compressed with gzip", "Content-Encoding"])


def test_a_large_file_is_loaded_and_archived_and_a_bad_one_quarantined(gs):
    data = noise(1_200_000)
    content = gs.file(data).read_bytes()
    gs.put("in/large.parquet", content)
    gs.put("in/damaged.parquet", b"PAR1 and no more")
    gs.load(f"{gs.top}/in", "--archive", f"{gs.top}/done", "--quarantine", f"{gs.top}/bad")
    assert max(add["size"] for add in gs.actions("add")) > 8 << 20
    assert gs.read().sort_by("id").equals(data)
    [archived] = [key for key in gs.objects() if key.endswith("large.parquet")]
    assert (archived.split("/")[0], gs.get(archived)) == ("done", content)
    assert any(key.startswith("bad/") for key in gs.objects())


def test_a_staged_batch_and_a_scan_go_to_the_bucket(gs, t):
    source, *key = prepare_merge(gs)
    gs.load(source, *key, "--mode", "stage", "--stage-dir", f"{gs.top}/staged")
    assert any(name.startswith("staged/") and name.endswith(".parquet") for name in gs.objects())
    gs.run("scan", "--format", "parquet", "--output", f"{gs.top}/out/a.parquet")
    t.env, t.uri = gs.env, str(t.root / "on-disk")
    t.load(f"{gs.top}/out")
    t.expect(SCHEMA, *OLD)


@pytest.mark.parametrize("table_exists", [True, False])
def test_racers_each_with_a_new_column_and_a_twin(gs, table_exists):
    if table_exists:
        gs.load(rows(id=[0]))
    ids = list(range(1, 7))
    gs.race([[gs.file(pa.table({"id": [i], f"c{i}": [i]}))] for i in ids] * 2)
    got = [{name: v for name, v in row.items() if v is not None} for row in gs.read().sort_by("id").to_pylist()]
    assert got == [{"id": 0}] * table_exists + [{"id": i, f"c{i}": i} for i in ids]
    assert gs.version == 5 + table_exists


def test_a_failed_load_leaves_no_object(gs):
    gs.load(rows(qty=[1]))
    before = gs.objects()
    gs.load(rows(qty=[2.0]), rows(qty=[19.99]), "--cast", "qty=long", exit=BAD_DATA, says=["19.99"])
    assert gs.objects() == before


def test_a_missing_bucket_or_source(gs):
    gs.load("gs://no-such-bucket/in", exit=USAGE, says=["no-such-bucket", "does not exist"])
    gs.load(f"{gs.top}/nowhere", exit=USAGE, says=["nowhere", "does not exist"])
    gs.uri = "gs://no-such-bucket/table"
    gs.load(rows(id=[1]), exit=USAGE, says=["no-such-bucket", "create it"])


@pytest.mark.parametrize(
    "fault", [Fault.BUSY, Fault.RESET, Fault.LOST_REPLY, Fault.CUT_REPLY, Fault.CUT_REQUEST], ids=lambda f: f.name
)
def test_every_request_of_a_merge_fails_once(gs, fault):
    code, report, spoiled = through(gs, once_each(fault), *prepare_merge(gs))
    assert (code, report["status"], report["version"], gs.version) == (0, "loaded", 1, 1)
    assert any(map(is_commit, spoiled))
    gs.expect(SCHEMA, *NEW)
    assert not [key for key in gs.objects() if "probe" in key]


@pytest.mark.parametrize(("spoiled_part", "fault"), [(0, Fault.CUT_REQUEST), (1, Fault.LOST_REPLY), (0, Fault.LOST_REPLY)])
def test_a_part_of_an_upload_fails_once(gs, spoiled_part, fault):
    data, parts = noise(1_200_000), itertools.count()
    source = gs.file(data)
    code, report, _ = through(gs, lambda r: fault if r.method == "PUT" and next(parts) == spoiled_part else None, source)
    if (spoiled_part, fault) == (0, Fault.LOST_REPLY):  # The emulator stores the repeated part twice.
        assert (code, gs.objects()) == (1, [])
        assert "other bytes" in report["error"]
        gs.load(source)
    else:
        assert code == 0, report
    assert gs.read().sort_by("id").equals(data)


def test_a_store_that_ignores_generations_is_refused(gs):
    code, report, _ = through(gs, lambda _: Fault.NO_CONDITION, rows(id=[1]))
    assert (code, gs.objects()) == (USAGE, [])
    assert "ifGenerationMatch" in report["error"]


def test_a_commit_whose_every_reply_is_lost_is_recognised(gs):
    code, report, spoiled = through(gs, lambda r: Fault.LOST_REPLY if is_commit(r) else None, *prepare_merge(gs))
    assert (code, report["version"], gs.version, len(spoiled)) == (0, 1, 1, 8)
    gs.expect(SCHEMA, *NEW)
