"""Tables and sources on fake-gcs-server."""

import pyarrow as pa

from support.harness import rows, run_go_tests


def test_storage_contract(fake_gcs):
    env = fake_gcs.env | {"LAKEMERGE_BUCKET": fake_gcs.new_bucket()}
    assert "--- PASS: TestGCSContract " in run_go_tests("fakegcs", env)


def test_load_widen_and_rerun(gs):
    gs.load(gs.upload(gs.file(rows(id=pa.array([1], pa.int32()), name=["a"])), "in/a.parquet"))
    gs.load(gs.upload(gs.file(rows(id=[2**40], channel=["web"])), "in/b c+d#1%20.parquet"))
    gs.put("in/a.parquet", gs.get("in/a.parquet"))  # a new generation
    assert gs.report("load", f"{gs.top}/in/*.parquet")["files"]["skipped"] == 2
    gs.expect("id:long name:string channel:string", (1, "a", None), (2**40, None, "web"))
    assert gs.version == 1
