"""Entries in the open-source Unity Catalog, which Delta's own client for it resolves for Spark."""

import json

import pytest
from pyspark.sql.types import StructType

from support.harness import BY_NAME, USAGE, rows, same_rows, values
from support.unity_server import running_unity


@pytest.fixture(scope="module")
def unity(tmp_path_factory):
    with running_unity(tmp_path_factory.mktemp("unity")) as server:
        yield server


@pytest.fixture
def named(t, unity):
    t.env = {"UNITY_CATALOG_URL": unity.url}
    return t


def status(lake, verb, name, *args):
    return lake.report(verb, *args, "--catalog", f"unity:main.sales.{name}")["catalog"]["status"]


def attach(s, unity):
    """Makes Spark's catalog main a DeltaCatalog over Delta's client for Unity, and returns the client."""
    catalogs = s.java.org.apache.spark.sql.delta.catalog
    options = s.java.java.util.HashMap({"uri": unity.url, "token": "none"})
    client = catalogs.UCDeltaCatalogClientImpl.fromCatalogOptions("main", options, None)
    s.session.conf.set("spark.sql.catalog.main", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
    main = s.session._jsparkSession.sessionState().catalogManager().catalog("main")
    # Unity's own Spark connector would do the rest. The delegate only gives the catalog its name.
    sql = s.java.org.apache.spark.sql
    delegate = sql.execution.datasources.v2.jdbc.JDBCTableCatalog()
    delegate.initialize("main", sql.util.CaseInsensitiveStringMap({"url": "jdbc:derby:memory:unused"}))
    main.setDelegateCatalog(delegate)
    main.deltaCatalogClient()  # a lazy field, which would be set again on first use
    field = main.getClass().getSuperclass().getDeclaredField("deltaCatalogClient")
    field.setAccessible(True)
    field.set(main, s.java.scala.Option.apply(client))
    return client


def read_by_name(s, unity, name):
    """Returns the rows, once Spark has found the entry's columns equal to those of the log."""
    namespace = s.session.sparkContext._gateway.new_array(s.java.String, 1)
    namespace[0] = "sales"
    identifier = s.java.org.apache.spark.sql.connector.catalog.Identifier.of(namespace, name)
    entry = attach(s, unity).loadTable(identifier).catalogTable()
    table = s.session.sql(f"SELECT * FROM main.sales.{name}")
    assert StructType.fromJson(json.loads(entry.schema().json())).simpleString() == table.schema.simpleString()
    return values(table.toArrow())


def test_spark_reads_by_name_before_and_after_a_new_column(s, unity):
    s.env, s.uri = {"UNITY_CATALOG_URL": unity.url}, str(s.root / "orders of 2026")
    first = {"id": 1, "day": "a", "home town": {"a:b`>": [1.5]}}
    new_table = ("--partition-by", "day", f"--property=delta.{BY_NAME}", "--cast", "id=integer")
    assert status(s, "load", "orders", s.jsonl(first), *new_table) == "created"
    same_rows(read_by_name(s, unity, "orders"), [first])
    before = unity.call("GET", "tables/main.sales.orders")

    second = {"id": 2, "day": "b", "home town": {"a:b`>": None}, "note": "new"}
    source = s.jsonl(second)
    assert status(s, "plan", "orders", source, *new_table) == "stale"
    assert status(s, "load", "orders", source, *new_table) == "updated"
    same_rows(read_by_name(s, unity, "orders"), [first | {"note": None}, second])
    after = unity.call("GET", "tables/main.sales.orders")
    assert after["table_id"] == before["table_id"]
    assert [(c["name"], c["partition_index"]) for c in after["columns"]] == [(n, 0 if n == "day" else None) for n in second]

    assert status(s, "load", "orders", source, *new_table) == "unchanged"
    assert unity.call("GET", "tables/main.sales.orders") == after


def test_every_type_is_right_after_a_create_and_after_an_update(named, unity):
    types = "byte short integer float double decimal(30,2) boolean binary date timestamp timestamp_ntz map<string,array<long>>"
    named.load(rows(id=[1]), "--enable-feature", "timestampNtz")
    assert status(named, "alter", "types", "--not-null", "id") == "created"
    added = ",".join(f"c{i}={name}" for i, name in enumerate(types.split()))
    assert status(named, "alter", "types", "--add", added) == "updated"
    assert status(named, "alter", "types", "--add", added) == "unchanged"

    def columns():
        keys = "name", "type_name", "type_text", "nullable", "position"
        return [[c[key] for key in keys] for c in unity.call("GET", "tables/main.sales.types")["columns"]]

    spelled_by_server = columns()
    unity.call("DELETE", "tables/main.sales.types")
    assert status(named, "alter", "types", "--add", added) == "created"
    assert columns() == spelled_by_server


def test_what_others_set_stays(named, unity):
    named.load(rows(id=[1], qty=[2]))
    field = {"name": "id", "type": "long", "nullable": True, "metadata": {}}
    column = {"name": "id", "type_name": "LONG", "type_text": "bigint", "type_json": json.dumps(field), "position": 0}
    entry = {"catalog_name": "main", "schema_name": "sales", "table_type": "EXTERNAL", "data_source_format": "DELTA"}
    theirs = {"columns": [column | {"comment": "theirs"}], "comment": "about", "properties": {"team": "x"}}
    unity.call("POST", "tables", name="theirs", storage_location=f"file:{named.uri}/", **entry, **theirs)

    def comments():
        now = unity.call("GET", "tables/main.sales.theirs")
        assert (now["comment"], now["properties"]["team"]) == ("about", "x")
        return [c["comment"] for c in now["columns"]]

    assert status(named, "alter", "theirs", "--comment", "qty=ours") == "updated"
    assert comments() == ["theirs", "ours"]
    assert status(named, "restore", "theirs", "--version", "0") == "updated"
    assert comments() == ["theirs", None]


def test_racing_loads_leave_every_column(named, unity):
    named.race([named.jsonl({"id": i, f"c{i}": i}), "--catalog", "unity:main.sales.raced"] for i in range(6))
    columns = unity.call("GET", "tables/main.sales.raced")["columns"]
    assert " ".join(f"{c['name']}:long" for c in columns) == named.schema


def test_a_name_that_cannot_be_the_tables_is_refused(named):
    assert status(named, "load", "taken", rows(id=[1])) == "created"
    named.uri += "2"
    for name, says in {"main.sales.taken": "is for the table at", "main.none.t": "no schema", "none.s.t": "no catalog"}.items():
        named.load(rows(id=[1]), "--catalog", f"unity:{name}", exit=USAGE, says=[says])
    assert not (named.root / "table2").exists()
