"""Tables and sources on Azurite. Every run has an endpoint on loopback, to which no identity is ever sent."""

from datetime import date
from urllib.parse import parse_qs, quote_plus

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from support.azurite_server import Azurite, ContainerLake, running_azurite
from support.fault_proxy import Fault, once_each, running_proxy
from support.harness import BAD_DATA, USAGE, VACUUM_ALL, noise, rows, run_go_tests
from support.minio_server import BucketLake


@pytest.fixture(scope="module")
def partner(tmp_path_factory):
    """Another account, on another server."""
    with running_azurite(tmp_path_factory.mktemp("azurite"), "partner") as server:
        yield server


def for_sources(env):
    return {f"LAKEMERGE_SOURCE_{name}": value for name, value in env.items()}


def sign_ins(server, sas):
    """Each way to give credentials, with its secret."""
    signature, connection = parse_qs(sas)["sig"][0], f"DefaultEndpointsProtocol=http;BlobEndpoint={server.endpoint};"
    return [
        (server.env, server.key),
        ({"AZURE_STORAGE_SERVICE_ENDPOINT": server.endpoint, "AZURE_STORAGE_KEY": server.key}, server.key),
        ({"AZURE_STORAGE_CONNECTION_STRING": f"{connection}AccountName={server.account};AccountKey={server.key}"}, server.key),
        ({"AZURE_STORAGE_CONNECTION_STRING": f"{connection}SharedAccessSignature={sas}"}, signature),
        (server.address | {"AZURE_STORAGE_SAS_TOKEN": f"?{sas}"}, signature),
        ({"AZURE_STORAGE_ENDPOINT": f"{server.endpoint}?{sas}"}, signature),
    ]


def printed(lake, verb, *args, exit):
    """All that a command prints, for people and as JSON."""
    said = ""
    for flags in ([], ["--json"]):
        done = lake.attempt(verb, *args, *flags)
        said += done.stdout + done.stderr
        assert done.returncode == exit, said
    return said


def assert_hidden(secret, text):
    assert secret not in text
    assert quote_plus(secret) not in text


def varint(data):
    """The number that some bytes start with, and the rest of them."""
    length = next(i for i, byte in enumerate(data) if byte < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[:length])), data[length:]


def ledger_body(segment):
    """The entries of a segment with one page, which follows the header."""
    header_size, rest = varint(segment[9:-4])
    page = rest[header_size:]
    return pa.decompress(page, varint(page)[0], "snappy", asbytes=True)  # a Snappy block starts with its size


def test_storage_contract(az):
    assert "--- PASS: TestContractOnAnEmulator " in run_go_tests("emulator", az.env | {"LAKEMERGE_TOP": az.top})


def test_load_widen_and_rerun_in_every_spelling(az):
    az.load(az.upload(az.file(rows(id=pa.array([1], pa.int32()), name=["a"])), "in/a.parquet"))
    az.load(az.upload(az.file(rows(id=[2**40], channel=["web"])), "in/b c+d.parquet"))
    az.expect("id:long name:string channel:string", (1, "a", None), (2**40, None, "web"))
    az.put("in/a.parquet", az.get("in/a.parquet"))  # a new ETag
    for root in ("az://{}", "abfs://{}", "abfss://{}@lake.dfs.core.windows.net", "wasbs://{}@lake.blob.core.windows.net"):
        az.uri = f"{root.format(az.container)}/table"
        assert az.report("load", f"{root.format(az.container)}/in/")["files"]["skipped"] == 2
    assert len(az.commits()) == 2


def test_merge_into_a_table_of_delta_rs(az):
    first = rows(id=[1, 2, 3], place=["North East", "a/b", "a+b"], v=[1, 2, 3])
    write_deltalake(az.uri, first, partition_by=["place"], storage_options=az.storage_options)
    az.load(rows(id=[1, 2, 4], place=["Acme Inc.", "50%", "São Paulo"], v=[10, 20, 40]), "--key", "id")
    az.expect("id:long place:string v:long", (1, "Acme Inc.", 10), (2, "50%", 20), (3, "a+b", 3), (4, "São Paulo", 40))


def test_a_file_of_several_blocks(az):
    data = noise(1_200_000)
    az.load(az.upload(az.file(data), "in/large.parquet"))
    assert max(add["size"] for add in az.actions("add")) > 8 << 20
    assert az.read().sort_by("id").equals(data)


def test_folder_entries_are_not_sources(az):
    for folder in ("in", "in/day=2026-01-31", "in/empty.parquet", "table", "table/_delta_log"):
        az.put(folder, b"", hdi_isfolder="true")
    az.put("in/day=2026-02-01", b"")
    az.upload(az.file(rows(id=[1])), "in/day=2026-01-31/a.parquet")
    az.upload(az.csv("id\n2\n"), "in/day=2026-02-01/b.csv")
    assert az.report("load", f"az://{az.container}/in")["files"]["loaded"] == 2
    assert az.report("load", f"az://{az.container}/in/*/*")["files"]["skipped"] == 2
    assert az.report("load", f"az://{az.container}/in/empty.parquet")["status"] == "unchanged"
    az.expect("id:long day:date", (1, date(2026, 1, 31)), (2, date(2026, 2, 1)))


@pytest.mark.parametrize("table_exists", [True, False])
def test_racers_each_with_a_new_column_and_a_twin(az, table_exists):
    if table_exists:
        az.load(rows(id=[0]))
    ids = list(range(1, 6))
    az.race([[az.file(pa.table({"id": [i], f"c{i}": [i]}))] for i in ids] * 2)
    got = [{name: v for name, v in row.items() if v is not None} for row in az.read().sort_by("id").to_pylist()]
    assert got == [{"id": 0}] * table_exists + [{"id": i, f"c{i}": i} for i in ids]
    assert az.version == 4 + table_exists


def test_optimize_and_vacuum(az):
    for i in range(3):
        az.load(rows(id=[i], place=["a b"]), "--partition-by", "place")
    az.put("table/place=a b", b"", hdi_isfolder="true")
    az.run("optimize")
    az.run(*VACUUM_ALL)
    assert len([key for key in az.objects() if key.startswith("table/place=a b/")]) == 1
    az.expect("id:long place:string", *([i, "a b"] for i in range(3)))


def test_a_failed_load_leaves_no_blob(az):
    az.load(rows(qty=[1]))
    before = az.objects()
    az.load(rows(qty=[2.0]), rows(qty=[19.99]), "--cast", "qty=long", exit=BAD_DATA, says=["19.99"])
    assert az.objects() == before


@pytest.mark.parametrize("fault", [Fault.BUSY, Fault.LOST_REPLY, Fault.CUT_REPLY], ids=lambda fault: fault.name)
def test_every_request_of_a_merge_fails_once(az, fault):
    az.load(rows(id=[1, 2], v=[1, 2]))
    source = az.upload(az.file(rows(id=[2, 3], v=[20, 30])), "in/a.parquet")
    with running_proxy(az.server.port, once_each(fault)) as proxy:
        az.env["AZURE_STORAGE_ENDPOINT"] = proxy.url
        assert az.report("load", source, "--key", "id")["version"] == 1
    assert any(request.method == "PUT" and request.target.endswith("1.json") for request in proxy.spoiled)
    az.expect("id:long v:long", (1, 1), (2, 20), (3, 30))


def test_sources_in_another_account_under_the_same_names(az, partner, tmp_path):
    az.load(az.upload(az.file(rows(id=[1])), "in/a.parquet"))
    theirs = ContainerLake(tmp_path, partner)
    partner.request("PUT", az.container, "restype=container")
    theirs.container, theirs.top = az.container, az.top
    source = theirs.upload(az.file(rows(id=[2])), "in/a.parquet")
    az.load(f"abfss://{az.container}@partner.dfs.core.windows.net/in", exit=USAGE, says=["LAKEMERGE_SOURCE_AZURE_STORAGE_"])
    az.env |= for_sources(partner.address | {"AZURE_STORAGE_SAS_TOKEN": partner.sas("rl")})
    report = az.report("load", source)
    assert (report["files"]["loaded"], report["warnings"]) == (1, [])
    az.env = az.server.env
    assert az.report("load", source)["status"] == "unchanged"
    az.expect("id:long", [1], [2])


def test_from_s3_to_azure_and_back(az, minio, tmp_path):
    s3 = BucketLake(tmp_path, minio)
    az.env = s3.env = az.env | s3.env
    az.load(s3.upload(az.file(rows(id=[1])), "in/a.parquet"))
    az.run("scan", "--format", "parquet", "--output", f"az://{az.container}/out/a.parquet")
    s3.load(f"az://{az.container}/out")
    s3.expect("id:long", [1])


def test_archives_in_and_between_stores(az, minio, tmp_path):
    s3 = BucketLake(tmp_path, minio)
    az.env = s3.env = az.env | s3.env
    small, large = tmp_path / "small.jsonl", tmp_path / "large.jsonl"
    roots = {s3: f"s3://{s3.bucket}", az: f"az://{az.container}"}
    for i, (source, archive) in enumerate([(s3, s3), (s3, az), (az, az), (az, s3)]):
        small.write_text(f'{{"id": {i}}}\n')
        large.write_text(f'{{"id": {i + 10}}}' + " \n" * (9 << 20))
        for file in (small, large):
            source.upload(file, f"in/{file.name}")
        call = ("load", f"{roots[source]}/in", "--archive", f"{roots[archive]}/done", "--key", "id")
        assert s3.report(*call)["files"]["archived"] == 2
        assert s3.report(*call)["status"] == "unchanged"
    for store in roots:
        keys = [key for key in store.objects() if not key.startswith("table/")]
        assert len(keys) == 4
        assert all(key.startswith("done/") for key in keys)
    s3.load(f"{roots[s3]}/done", f"{roots[az]}/done", "--mode", "overwrite")
    s3.expect("id:long", *([i] for i in (0, 1, 2, 3, 10, 11, 12, 13)))


def test_each_way_to_sign_in_and_no_secret_is_kept(az):
    ways = sign_ins(az.server, az.server.sas())
    said = ""
    for i, (env, _) in enumerate(ways):
        az.env = env
        said += printed(az, "load", az.upload(az.file(rows(id=[i])), f"in/{i}.parquet"), exit=0)
    az.expect("id:long", *([i] for i in range(len(ways))))
    stored = {key: az.get(key) for key in az.objects()}
    ledger = [ledger_body(content) for key, content in stored.items() if key.endswith(".ledger")]
    assert f"abfss://{az.container}@lake.dfs.core.windows.net/in/0.parquet" in str(ledger)
    for _, secret in ways:
        assert_hidden(secret, said + printed(az, "history", exit=0) + str(ledger) + str(stored))


def test_wrong_credentials_are_not_shown(az):
    impostor = Azurite(az.server.account, az.server.port)
    for env, secret in sign_ins(impostor, impostor.sas()):
        az.env = env
        said = printed(az, "load", rows(id=[1]), exit=USAGE)
        assert "credentials" in said
        assert_hidden(secret, said)


def test_a_secret_in_a_uri_is_refused_and_not_shown(az):
    sas, table = az.server.sas(), az.uri
    for uri, secret in [
        (f"{table}?{sas}", parse_qs(sas)["sig"][0]),
        (f"az://lake:{az.server.key}@{az.container}/t", az.server.key),
    ]:
        az.uri = table
        said = printed(az, "load", uri, exit=USAGE)
        az.uri = uri
        assert_hidden(secret, said + printed(az, "load", rows(id=[1]), exit=USAGE) + printed(az, "scan", exit=USAGE))
    assert az.objects() == []


def test_what_is_missing_or_not_allowed(az):
    az.load(rows(id=[1]))
    az.load("az://no-such-container/in", exit=USAGE, says=["no-such-container", "does not exist"])
    az.load(f"az://{az.container}/nowhere", exit=USAGE, says=["nowhere", "does not exist"])
    az.env = az.server.address | {"AZURE_STORAGE_SAS_TOKEN": az.server.sas("rl")}
    assert az.report("plan", rows(id=[2]))["status"] == "planned"
    az.load(rows(id=[2]), exit=USAGE, says=["denied", "write permission"])
    az.env = az.server.address | {"AZURE_STORAGE_SAS_TOKEN": az.server.sas(expiry="2020-01-01T00:00:00Z")}
    az.load(rows(id=[2]), exit=USAGE, says=["expired at 2020-01-01"])
    az.env, az.uri = az.server.env, "az://no-such-container/table"
    az.load(rows(id=[2]), exit=USAGE, says=["no-such-container", "create it"])
