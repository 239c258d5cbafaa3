"""Tables with all that recent Databricks runtimes and Spark 4 switch on unasked, shredded variants among it."""

import json

import pyarrow.parquet as pq

from support.harness import BY_NAME, FEED, KEY, ROW_IDS, VECTORS, WIDENING, rows, same_rows
from support.spark_session import properties

SHREDDING = "enableVariantShredding=true"
DEFAULTS = [
    *(VECTORS, ROW_IDS, SHREDDING, WIDENING, BY_NAME, FEED),
    *("checkpointPolicy=v2", "enableInCommitTimestamps=true", "checkpointInterval=2"),
    *("checkpoint.writeStatsAsJson=false", "checkpoint.writeStatsAsStruct=true"),
    *("feature.vacuumProtocolCheck=supported", "feature.checkpointProtection=supported"),
]
DOCUMENTS = [
    {"a": 1, "b": "x", "c": [1, 2], "d": {"e": True, "f": [{"g": 1.25}, {"g": None}, {}]}},
    {"a": 2**40, "b": "y" * 300, "c": [], "d": {"e": False, "f": []}},
    {"a": "no number", "c": [None, "z", [3]], "d": 4},
    {"a": None, "b": "é", "d": {"f": [{"g": -2.5, "h": 1}]}} | {f"rare{i}": i for i in range(300)},
    {"a": 5, "c": list(range(300))},
    {},
    "text",
    None,
]
SHAPE = "a bigint, b string, c array<smallint>, d struct<e boolean, f array<struct<g decimal(9, 2)>>>"
FORCED_SHAPE = "spark.sql.variant.forceShreddingSchemaForTest"


def is_shredded(s):
    """Says for each live file whether it has typed columns."""
    files = s.query("SELECT DISTINCT _metadata.file_path FROM $t")[0].to_pylist()
    return ["typed_value" in str(pq.read_metadata(file.removeprefix("file:")).schema) for file in files]


def test_a_table_with_every_default(s):
    s.sql(f"CREATE TABLE $t (id long, n int, v variant) USING delta CLUSTER BY (id) {properties(*DEFAULTS)}")
    documents = ", ".join(f"({i}, '{json.dumps(d, ensure_ascii=False)}')" for i, d in enumerate(DOCUMENTS))
    source = f"0, parse_json(text) FROM VALUES {documents}, (8, null) v(id, text)"
    with s.setting(FORCED_SHAPE, SHAPE):
        s.sql(f"INSERT INTO $t SELECT id + 10, {source}")
    s.sql(f"INSERT INTO $t SELECT id, {source} WHERE id != 6")  # Spark finds the shape, if all are objects
    s.keep_only_checkpoint(2)
    assert is_shredded(s) == [True, True]
    read = "SELECT id, n, to_json(v) v, v:d.f[0].g::double g, v:rare299::int r, _metadata.row_id FROM $t WHERE id < 20"
    before = s.select(read)

    s.load(rows(id=[20], n=[2**40], note=["new"]))
    s.load(rows(id=[3, 13, 14], n=[7, 7, 7]), *KEY)
    s.run("delete", "--where", "id = 11 OR (v IS NULL AND id < 10)")
    want = [row | {"n": 7} if row["id"] in (3, 13, 14) else row for row in before if row["id"] not in (8, 11)]
    same_rows(s.select(read), want)

    s.run("optimize")
    s.keep_only_checkpoint(6)
    assert is_shredded(s) == [False]
    same_rows(s.select(read), want)
    s.sql("UPDATE $t SET n = 1 WHERE id = 20")
    assert s.select("SELECT n, note, v IS NULL AS absent FROM $t WHERE id = 20") == [{"n": 1, "note": "new", "absent": True}]


def test_every_shredded_type_also_in_a_struct(s):
    scalars = {
        "tinyint": "-1", "smallint": "-300", "int": "70000", "bigint": "-5000000000", "float": "1.5", "double": "0.1",
        "decimal(5,2)": "-1.25", "decimal(15,2)": "1e12", "decimal(30,2)": "-1e25", "boolean": "true", "binary": "'b'",
        "date": "'1500-01-31'", "timestamp": "'2026-01-31 01:02:03.456789'", "timestamp_ntz": "'2026-01-31 01:02:03'",
    }  # fmt: skip
    fields = ", ".join(f"'f{i}', cast({value} AS {name})" for i, (name, value) in enumerate(scalars.items()))
    v = f"to_variant_object(named_struct({fields}))"
    columns = "id long, n long, top variant, deep struct<v variant>"
    s.sql(f"CREATE TABLE $t ({columns}) USING delta {properties(SHREDDING)}")
    s.sql(f"INSERT INTO $t VALUES (1, 0, {v}, struct({v})), (2, 0, null, null)")
    assert is_shredded(s) == [True]
    read = "SELECT id, to_json(struct(top, deep)) whole, schema_of_variant(top) types FROM $t"
    before = s.select(read)
    s.load(rows(id=[1], n=[1]), *KEY)
    assert is_shredded(s) == [False]
    same_rows(s.select(read), before)


def test_an_export_with_shredded_variants(s):
    documents = ", ".join(f"({i}, '{json.dumps(d, ensure_ascii=False)}')" for i, d in enumerate(DOCUMENTS) if i != 6)
    source = f"(SELECT id, parse_json(text) v, struct(parse_json(text) AS w) deep FROM VALUES {documents}, (8, null) v(id, text))"
    export = s.root / "export"
    s.session.sql(source).coalesce(1).write.parquet(str(export))
    assert "typed_value" in str(pq.read_metadata(next(export.glob("*.parquet"))).schema)
    s.load(export)
    read = "SELECT id, to_json(v) v, v IS NULL AS absent, to_json(deep.w) w FROM "
    same_rows(s.select(read + "$t"), s.select(read + source))
