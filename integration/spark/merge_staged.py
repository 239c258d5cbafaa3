"""Merges the batches of `lakemerge load --mode stage` into their Delta table: in order, one commit each, exactly once.

    spark-submit merge_staged.py TABLE STAGE_DIR
    spark-submit merge_staged.py TABLE STAGE_DIR/BATCH/_manifest.json

Exit 0 is done or nothing new, 1 a failure that a rerun may get past, and 2 a refusal. See docs/spark-merge.md.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import expr
from pyspark.sql.types import ArrayType, DataType, MapType, NullType, StringType, StructField, StructType, TimestampType

FORMAT = 1
MANIFEST, DRAFT = "_manifest.json", "_draft"
BATCH_FOLDER = re.compile(r"\d{10,}-[0-9a-f]{8}-[0-9a-f]{16}")
STAGED_APP_ID, BATCH_APP_ID, MERGED_APP_ID = "lakemerge.stage", "lakemerge.stage.batch", "lakemerge.stage.merged."
FORMER_NAMES, DROPPED = "lakemerge.formerNames.v1", "lakemerge.droppedColumns.v1"
GENERATED, DEFAULT, EXPLICIT_IDENTITY = "delta.generationExpression", "CURRENT_DEFAULT", "delta.identity.allowExplicitInsert"
UNTYPED = "lakemerge.untypedElements.v1"
ATTEMPTS = 5
# What a cluster's own defaults must not change.
SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.caseSensitive": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.readSideCharPadding": "false",  # with it, Delta cannot resolve a MERGE on a char key
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.databricks.delta.schema.autoMerge.enabled": "false",
}

Path = tuple[str, ...]


class Refusal(Exception):
    """What no rerun will change."""


# The table and its batches


@dataclass(frozen=True)
class Table:
    """One version of the table."""

    uri: str
    id: str
    version: int
    schema: StructType
    dropped: list[Path]
    staged: int  # the number of the last batch that was staged
    staged_id: int
    merged: int  # and of the last that was merged

    @staticmethod
    def read(spark: SparkSession, uri: str) -> Table:
        # No public API gives an application's version, or tells which columns are generated.
        java: Any = spark._jvm
        txn = java.org.apache.spark.sql.delta.DeltaLog.forTable(spark._jsparkSession, uri).startTransaction()
        if txn.readVersion() < 0:
            raise Refusal(f"there is no Delta table at {uri}; check the path")
        metadata = txn.metadata()
        dropped = metadata.configuration().get(DROPPED)
        return Table(
            uri=uri,
            id=metadata.id(),
            version=txn.readVersion(),
            schema=StructType.fromJson(json.loads(metadata.schemaString())),
            dropped=[fold(path) for path in json.loads(dropped.get())] if dropped.isDefined() else [],
            staged=max(txn.txnVersion(STAGED_APP_ID), 0),
            staged_id=txn.txnVersion(BATCH_APP_ID),
            merged=max(txn.txnVersion(MERGED_APP_ID + metadata.id()), 0),
        )


@dataclass(frozen=True)
class Batch:
    folder: str
    manifest: dict[str, Any]

    @property
    def sequence(self) -> int:
        return int(self.manifest["sequence"])


class Files:
    """Hadoop's file systems, with the session's credentials."""

    def __init__(self, spark: SparkSession) -> None:
        self.java: Any = spark._jvm
        self.conf = spark._jsparkSession.sessionState().newHadoopConf()

    def locate(self, uri: str) -> tuple[Any, Any]:
        path = self.java.org.apache.hadoop.fs.Path(uri)
        system = path.getFileSystem(self.conf)
        return system, system.makeQualified(path)

    def qualified(self, uri: str) -> str:
        return str(self.locate(uri)[1].toString())

    def exists(self, uri: str) -> bool:
        system, path = self.locate(uri)
        return bool(system.exists(path))

    def names(self, folder: str) -> list[str]:
        system, path = self.locate(folder)
        return sorted(status.getPath().getName() for status in system.listStatus(path))

    def read(self, uri: str) -> bytes:
        system, path = self.locate(uri)
        stream = system.open(path)
        try:
            return bytes(self.java.org.apache.commons.io.IOUtils.toByteArray(stream))
        finally:
            stream.close()


def read_batch(files: Files, folder: str) -> Batch:
    try:
        manifest = json.loads(files.read(f"{folder}/{MANIFEST}"))
        if manifest["format"] != FORMAT:
            raise Refusal(
                f"{folder}/{MANIFEST} has format {manifest['format']}, and this job reads {FORMAT}; "
                "use the merge_staged.py of the lakemerge release that staged it"
            )
        members = {"table", "table_id", "sequence", "schema", "keys", "order_by", "insert_only", "delete_missing"}
        if lacking := (members | {"files", "deletes", "earlier"}) - set(manifest):
            raise ValueError(f"it lacks {', '.join(sorted(lacking))}")
    except (ValueError, KeyError, TypeError) as error:
        raise Refusal(f"{folder}/{MANIFEST} is damaged ({error}); copy {DRAFT} in that folder over it") from error
    return Batch(folder, manifest)


def find_batches(files: Files, table: Table, source: str, first: int) -> Iterator[Batch]:
    """Yields the batches from number `first` on, and refuses at a gap."""
    source = files.qualified(source)
    if not files.exists(source):
        raise Refusal(f"{source} does not exist; name the load's --stage-dir, or a {MANIFEST} in it")
    folder = source.removesuffix("/" + MANIFEST)
    single = files.exists(f"{folder}/{MANIFEST}")
    folders = [folder] if single else [f"{source}/{name}" for name in files.names(source) if BATCH_FOLDER.fullmatch(name)]
    found = [read_batch(files, f) for f in folders if files.exists(f"{f}/{MANIFEST}")]
    # Tables may share a stage folder.
    own = sorted((b for b in found if b.manifest["table_id"] == table.id), key=lambda b: b.sequence)
    if found and not own and (single or not table.staged):
        other = found[0].manifest
        raise Refusal(
            f"{found[0].folder} was staged for another table, {other['table']} with id {other['table_id']}; "
            f"{table.uri} has id {table.id}"
        )
    if table.merged > table.staged or len({b.sequence for b in own}) < len(own):
        raise Refusal(
            f"the batches of {table.uri} do not have one number each, as after a copy of a folder, or when "
            "delta.setTransactionRetentionDuration lets the table forget them; merge the waiting ones by other means"
        )
    for batch in own:
        if batch.sequence > first:
            raise gap(first, source)
        if batch.sequence == first:
            yield batch
            first += 1
    if single or first > table.staged:
        return
    if first < table.staged or not any(f.endswith(f"{table.staged_id:016x}") for f in folders):
        raise gap(first, source)
    print(f"Batch {first} has no manifest yet; if its load was cut off, run that again.", file=sys.stderr)


def gap(sequence: int, source: str) -> Refusal:
    return Refusal(
        f"batch {sequence} comes next, and is not at {source}; merge it first, "
        f"or pass --start-at {sequence + 1} if it was merged by other means"
    )


# From the batch's schema to the table's, which may have moved on


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def fold(names: Iterable[str]) -> Path:
    return tuple(name.lower() for name in names)


def spell(t: DataType) -> str:
    """Returns a type in SQL, nullable throughout."""
    if isinstance(t, StructType):
        return "STRUCT<" + ", ".join(f"{quote(f.name)}: {spell(f.dataType)}" for f in t) + ">"
    if isinstance(t, ArrayType):
        return f"ARRAY<{spell(t.elementType)}>"
    if isinstance(t, MapType):
        return f"MAP<{spell(t.keyType)}, {spell(t.valueType)}>"
    return t.simpleString()


def former_names(field: StructField) -> Path:
    return fold(json.loads(field.metadata.get(FORMER_NAMES, "[]")))


def true_type(field: StructField) -> DataType:
    """Returns a field's type, with the null type for the elements of lists that have only been empty."""
    untyped = field.metadata.get(UNTYPED, "").split()

    def visit(t: DataType, position: Path) -> DataType:
        if isinstance(t, ArrayType):
            return ArrayType(visit(t.elementType, (*position, "element")))
        if isinstance(t, MapType):
            return MapType(t.keyType, visit(t.valueType, (*position, "value")))
        return NullType() if t == StringType() and ".".join(position) in untyped else t

    return visit(field.dataType, ()) if untyped else field.dataType


def pair_fields(staged: StructType, present: StructType) -> dict[str, StructField]:
    """Maps the names of the table's fields to the staged fields that they were."""
    pairs: dict[str, StructField] = {}
    # A name can pass from one field to another, so those with the longest history choose first.
    for old in sorted(staged, key=lambda f: -len(former_names(f))):
        past, name = former_names(old), old.name.lower()
        heirs = [f for f in present if f.name not in pairs and former_names(f)[: len(past)] == past]
        renamed = [f for f in heirs if name in former_names(f)[len(past) :]]
        if same := renamed or [f for f in heirs if f.name.lower() == name]:
            pairs[same[0].name] = old
    return pairs


def unit_paths(t: DataType, path: Path = ()) -> list[Path]:
    """Lists, depth first, what a merge sets as a whole: all but structs."""
    return [unit for f in t for unit in unit_paths(f.dataType, (*path, f.name))] if isinstance(t, StructType) else [path]


class Conformer:
    """Writes the SQL that gives a staged value the table's present type."""

    def __init__(self, batch: Batch, ignore_unknown: bool) -> None:
        self.batch, self.ignore_unknown = batch, ignore_unknown
        self.origins: dict[Path, Path] = {}  # the staged path of each of the table's fields
        manifest = batch.manifest
        self.carried = [tuple(c) for f in manifest["files"] for c in f.get("columns", [])] if manifest["keys"] else [()]

    def value(self, sql: str, old: DataType, new: DataType, origin: Path, path: Path, dropped: list[Path]) -> str:
        def part(sql: str, old: DataType, new: DataType, name: str) -> str:
            return self.value(sql, old, new, (*origin, name), (*path, name), [p[1:] for p in dropped if p[:1] == (name,)])

        x, k = f"x{len(path)}", f"k{len(path)}"
        if isinstance(old, NullType) or (old == ArrayType(NullType()) and isinstance(new, StructType)):
            return f"CAST(NULL AS {spell(new)})"
        if isinstance(old, StructType) and isinstance(new, StructType):
            return f"IF({sql} IS NULL, NULL, {self.struct(sql + '.', old, new, origin, path, dropped)})"
        if isinstance(old, ArrayType) and isinstance(new, ArrayType):
            element = part(x, old.elementType, new.elementType, "element")
            return sql if element == x else f"transform({sql}, {x} -> {element})"
        if isinstance(old, MapType) and isinstance(new, MapType):
            key, value = part(k, old.keyType, new.keyType, "key"), part(x, old.valueType, new.valueType, "value")
            sql = sql if key == k else f"transform_keys({sql}, ({k}, {x}) -> {key})"
            return sql if value == x else f"transform_values({sql}, ({k}, {x}) -> {value})"
        return sql if old == new else self.cast(sql, old, new, path)

    def struct(self, prefix: str, old: StructType, new: StructType, origin: Path, path: Path, dropped: list[Path]) -> str:
        pairs, parts = pair_fields(old, new), []
        kept = {f.name for f in pairs.values()}
        for name in old.names:
            if name not in kept and fold([name]) not in dropped:
                self.check_unused((*origin, name))
        for field in new:
            sql = f"CAST(NULL AS {spell(field.dataType)})"
            if was := pairs.get(field.name):
                names = (field.name.lower(), *former_names(field))
                inside = [p[1:] for p in dropped if p and p[0] in names]
                here, there = (*path, field.name), (*origin, was.name)
                self.origins[here] = there
                sql = self.value(prefix + quote(was.name), true_type(was), field.dataType, there, here, inside)
            parts.append(f"{sql} AS {quote(field.name)}")
        return f"struct({', '.join(parts)})"

    def check_unused(self, origin: Path) -> None:
        """A rename by another engine looks like a drop, and would lose the values."""
        if not self.ignore_unknown and any(c[: len(origin)] == origin[: len(c)] for c in self.carried):
            raise Refusal(
                f"batch {self.batch.sequence} has values for {'.'.join(origin)}, which the table has lost without a record; "
                "give the column that name again, or pass --ignore-unknown-columns if it was dropped"
            )

    def cast(self, sql: str, old: DataType, new: DataType, path: Path) -> str:
        # Spark's casts cut off fractions even in ANSI mode, so each value has to survive the way back.
        if any(isinstance(t, (TimestampType, StructType, ArrayType, MapType)) for t in (old, new)):
            raise Refusal(
                f"{'.'.join(path)} was {old.simpleString()} when batch {self.batch.sequence} was staged, and is "
                f"{new.simpleString()} now; stage its sources again with --reload, and pass --start-at"
            )
        cast = f"CAST({sql} AS {spell(new)})"
        problem = f"concat('the staged value ', CAST({sql} AS STRING), ' does not fit the present type, {spell(new)}')"
        return f"IF(CAST({cast} AS {spell(old)}) <=> {sql}, {cast}, raise_error({problem}))"


# The MERGE


@dataclass(frozen=True)
class Effect:
    """What the rows of some files do. Columns have their staged paths."""

    columns: frozenset[Path]
    replaces: bool


class Merge:
    """One batch's statement.

    A source row has `data`, the number of its `effect` or -1 to delete, and orders by column: `earlier` and `late`.
    """

    def __init__(self, table: Table, batch: Batch, ignore_unknown: bool) -> None:
        self.table, self.batch, self.manifest = table, batch, batch.manifest
        self.schema = StructType.fromJson(self.manifest["schema"])
        self.units = {path: number for number, path in enumerate(unit_paths(self.schema))}
        conformer = Conformer(batch, ignore_unknown)
        self.data = conformer.struct("staged.", self.schema, table.schema, (), (), table.dropped)
        self.origins = conformer.origins
        self.keys = [self.present(key) for key in self.manifest["keys"]]
        self.order = self.present(self.manifest["order_by"]) if self.manifest["order_by"] else None
        self.lists = [name for name in ("earlier", "late") if self.manifest.get(name)]
        self.effects: dict[Effect, list[Any]] = {}
        for file in self.manifest["files"]:
            columns = frozenset(map(tuple, file.get("columns", [])) if self.keys else self.units)
            self.effects.setdefault(Effect(columns, file.get("replaces", False)), []).append(file)

    def present(self, staged: Sequence[str]) -> Path:
        for path, origin in self.origins.items():
            if origin == tuple(staged):
                return path
        raise Refusal(f"batch {self.batch.sequence} is merged by {'.'.join(staged)}, which the table no longer has")

    def source(self, spark: SparkSession) -> DataFrame:
        def read(schema: str, files: list[Any]) -> DataFrame:
            paths = [re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", f"{self.batch.folder}/{f['path']}") for f in files]  # not globs
            return spark.read.schema(schema).parquet(*paths)

        schema = ", ".join(f"{quote(f.name)} {spell(f.dataType)}" for f in self.schema)
        groups = [*enumerate(self.effects.values()), (-1, self.manifest["deletes"])]
        frames = [
            read(schema, files).selectExpr("struct(*) AS staged", f"{number} AS effect")
            for number, files in [group for group in groups if group[1]] or groups
        ]
        rows = reduce(DataFrame.union, frames)
        keys = {f"key{i}": key for i, key in enumerate(self.manifest["keys"])}
        same_key = " AND ".join(f"{at('staged', key)} <=> {name}" for name, key in keys.items())
        for name in self.lists:
            fields = [f"{name} {spell(self.staged_type(key))}" for name, key in keys.items()]
            fields += ["`column` INT", f"`order` {spell(self.staged_type(self.manifest['order_by']))}"]
            order = f"CAST(`order` AS {spell(type_at(self.table.schema, self.order or ()))})"
            # In a struct, a null order differs from no entry.
            entries = f"map_from_entries(collect_list(struct(`column`, struct({order} AS at)))) AS {name}"
            orders = read(", ".join(fields), self.manifest[name]).groupBy(*keys).agg(expr(entries))
            rows = rows.join(orders, expr(same_key), "left").drop(*keys)
        return rows.selectExpr(f"{self.data} AS data", "effect", *self.lists)

    def staged_type(self, path: Sequence[str]) -> DataType:
        return type_at(self.schema, path)

    def statement(self, source: str) -> str:
        on = " AND ".join(f"{at('t', key)} <=> {at('s.data', key)}" for key in self.keys) or "false"
        clauses = []
        if self.keys and not self.manifest["insert_only"]:
            counts = f"({self.is_newer()} OR {self.is_late()})" if "late" in self.lists else self.is_newer()
            if self.manifest["deletes"]:
                clauses.append(f"WHEN MATCHED AND s.effect < 0 AND {self.is_newer()} THEN DELETE")
                clauses += self.late_deletes()
            for effects, fields in self.group(updates=True):
                values = self.keeping_lineage([(f, value) for f in fields if (value := self.updated(f, (f.name,)))])
                if sets := ", ".join(f"t.{quote(f.name)} = {value}" for f, value in values):
                    clauses.append(f"WHEN MATCHED AND {among(effects)} AND {counts} THEN UPDATE SET {sets}")
        for effects, fields in self.group(updates=False):
            names = ", ".join(quote(f.name) for f in fields)
            inserted = ", ".join(with_not_null(at("s.data", [f.name]), f.dataType) for f in fields)
            clauses.append(f"WHEN NOT MATCHED AND {among(effects)} THEN INSERT ({names}) VALUES ({inserted})")
        if self.manifest["delete_missing"]:
            clauses.append("WHEN NOT MATCHED BY SOURCE THEN DELETE")
        # A batch without rows takes its commit too, which records it.
        clauses = clauses or ["WHEN NOT MATCHED BY SOURCE AND false THEN DELETE"]
        return f"MERGE INTO delta.{quote(self.table.uri)} t USING {source} s ON {on}\n" + "\n".join(clauses)

    def late_deletes(self) -> list[str]:
        """A delete that newer events have undone clears the columns that they lacked."""
        sets = []
        for field in self.table.schema if "late" in self.lists else []:
            origin, stored = self.origins.get((field.name,)), at("t", [field.name])
            is_filled = {GENERATED, DEFAULT, EXPLICIT_IDENTITY} & set(field.metadata)
            if origin and field.nullable and not is_filled and not isinstance(field.dataType, NullType):
                first = unit_paths(self.staged_type(origin), origin)[0]
                sets.append(f"{stored} = IF({self.is_late(first)}, NULL, {stored})")
        return [f"WHEN MATCHED AND s.effect < 0 AND {self.is_late()} THEN UPDATE SET {', '.join(sets)}"] if sets else []

    def keeping_lineage(self, values: list[tuple[StructField, str]]) -> list[tuple[StructField, str]]:
        """Lets a matched row keep its lineage, unless another of its values changes or its key came anew."""
        filled = [tuple(path) for path in self.manifest.get("lineage", [])]
        lineage = {f.name for f, _ in values if self.origins[(f.name,)] in filled}
        changes = [differs(value, at("t", [f.name]), f.dataType) for f, value in values if f.name not in lineage]
        if anew := [number for number, e in enumerate(self.effects) if e.replaces]:
            changes.append(among(anew))
        # An array, since Spark's parser nests a long chain of ORs too deeply.
        changed = f"array_contains(array({', '.join(['false', *changes])}), true)"
        return [(f, f"IF({changed}, {value}, {at('t', [f.name])})" if f.name in lineage else value) for f, value in values]

    def group(self, updates: bool) -> list[tuple[list[int], list[StructField]]]:
        """Groups the effects by the columns that their clause names. Delta fills in the others."""
        groups: dict[Path, list[int]] = {}
        for number, effect in enumerate(self.effects):
            groups.setdefault(tuple(f.name for f in self.table.schema if self.names(f, effect, updates)), []).append(number)
        return [(effects, [self.table.schema[name] for name in names]) for names, effects in groups.items()]

    def names(self, field: StructField, effect: Effect, updates: bool) -> bool:
        origin = self.origins.get((field.name,))
        carried = any(column[:1] == origin for column in effect.columns)
        if EXPLICIT_IDENTITY in field.metadata:
            # Spark updates no identity, and takes none for GENERATED ALWAYS, which an append has had filled in.
            return carried and not updates and bool(self.keys or field.metadata[EXPLICIT_IDENTITY])
        if GENERATED in field.metadata:
            return carried and not (updates and self.lists)
        if DEFAULT in field.metadata and not updates:
            return carried
        return origin is not None and not isinstance(field.dataType, NullType)

    def not_older(self, order: str) -> str:
        stored = at("t", self.order or ())
        return f"({stored} IS NULL OR coalesce({order} >= {stored}, false))"

    def is_newer(self) -> str:
        return self.not_older(at("s.data", self.order)) if self.order else "true"

    def is_late(self, origin: Path | None = None) -> str:
        """Returns when a staged column, or any, is one that the events of the stored row lacked."""
        entry = f"try_element_at(s.late, {self.units[origin]})" if origin else "try_element_at(map_values(s.late), 1)"
        return f"coalesce({entry}.at = {at('t', self.order or ())}, false)"

    def applies(self, origin: Path) -> str | None:
        """Returns when a row sets a staged column, or None if none does."""
        effects = [number for number, e in enumerate(self.effects) if e.replaces or origin in e.columns]
        if not effects or origin not in self.units:
            return None
        condition = "true" if len(effects) == len(self.effects) else among(effects)
        if "earlier" in self.lists:
            entry = f"try_element_at(s.earlier, {self.units[origin]})"
            condition = f"({condition} AND ({entry} IS NULL OR {self.not_older(entry + '.at')}))"
        if "late" in self.lists:
            condition = f"({condition} AND {self.is_newer()} OR {self.is_late(origin)})"
        return condition

    def updated(self, field: StructField, path: Path) -> str | None:
        """Returns a matched row's new value for a field, or None if the stored one stays."""
        if path not in self.origins:
            return None
        origin, stored, new = self.origins[path], at("t", path), at("s.data", path)
        units = unit_paths(self.staged_type(origin), origin)
        conditions = list(dict.fromkeys(filter(None, map(self.applies, units))))
        if isinstance(field.dataType, StructType) and not self.order:
            # A source may have the struct and none of its fields. The manifest does not say with which order.
            conditions.append(f"{new} IS NOT NULL")
        if not conditions:
            return None
        if isinstance(field.dataType, StructType):
            parts = [(f, self.updated(f, (*path, f.name)) or at("t", (*path, f.name))) for f in field.dataType]
            new = f"IF({new} IS NULL, NULL, {struct_of(parts)})"
        anew = [number for number, e in enumerate(self.effects) if e.replaces and origin not in e.columns]
        if anew and DEFAULT in field.metadata and not isinstance(field.dataType, StructType):
            new = f"IF({among(anew)}, CAST(({field.metadata[DEFAULT]}) AS {spell(field.dataType)}), {new})"
        return new if "true" in conditions else f"IF({' OR '.join(conditions)}, {new}, {stored})"


def differs(new: str, old: str, t: DataType) -> str:
    """Spark cannot compare maps and variants, so what may hold one is compared as JSON."""
    if t.typeName() in ("struct", "array", "map", "variant"):
        micros = "'yyyy-MM-dd HH:mm:ss.SSSSSS'"
        options = f"map('timestampFormat', {micros}, 'timestampNTZFormat', {micros})"
        new, old = (f"to_json(array({sql}), {options})" for sql in (new, old))
    return f"NOT ({new} <=> {old})"


def struct_of(parts: Iterable[tuple[StructField, str]]) -> str:
    """Spark assigns to a struct's NOT NULL field only what cannot be null by its form, hence the value that is never reached."""
    values = []
    for field, sql in parts:
        error = "raise_error('a row has null for the NOT NULL field " + re.sub(r"['\\]", r"\\\g<0>", field.name) + "')"
        value = sql if field.nullable else f"coalesce({sql}, {error}, {any_value(field.dataType)})"
        values.append(f"{value} AS {quote(field.name)}")
    return f"struct({', '.join(values)})"


def any_value(t: DataType) -> str:
    if isinstance(t, StructType):
        return "struct(" + ", ".join(f"{any_value(f.dataType)} AS {quote(f.name)}" for f in t) + ")"
    if t.typeName() in ("date", "timestamp", "timestamp_ntz"):
        return f"{t.typeName()} '1970-01-01'"
    literals = {"array": "array()", "map": "map()", "string": "''", "binary": "X''", "boolean": "false", "decimal": "0.0"}
    return f"CAST({literals.get(t.typeName(), '0')} AS {spell(t)})"


def has_not_null(t: DataType) -> bool:
    return isinstance(t, StructType) and any(not f.nullable or has_not_null(f.dataType) for f in t)


def with_not_null(sql: str, t: DataType) -> str:
    if not isinstance(t, StructType) or not has_not_null(t):
        return sql
    return f"IF({sql} IS NULL, NULL, {struct_of((f, with_not_null(f'{sql}.{quote(f.name)}', f.dataType)) for f in t)})"


def type_at(t: DataType, path: Sequence[str]) -> DataType:
    return type_at(t[path[0]].dataType, path[1:]) if path and isinstance(t, StructType) else t


def at(row: str, path: Sequence[str]) -> str:
    return ".".join([row, *map(quote, path)])


def among(effects: list[int]) -> str:
    return f"s.effect IN ({', '.join(map(str, effects))})"


@contextmanager
def settings(spark: SparkSession, values: dict[str, str]) -> Iterator[None]:
    before = {key: spark.conf.get(key, None) for key in values}
    try:
        for key, value in values.items():
            spark.conf.set(key, value)
        yield
    finally:
        for key, was in before.items():
            if was is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, was)


def run_merge(spark: SparkSession, merge: Merge) -> None:
    """Delta skips the statement if the table has this version of the application, and fails it if a racer commits one."""
    view = "staged_" + uuid.uuid4().hex
    once = {
        "spark.databricks.delta.write.txnAppId": MERGED_APP_ID + merge.table.id,
        "spark.databricks.delta.write.txnVersion": str(merge.batch.sequence),
    }
    with settings(spark, SETTINGS | once):
        merge.source(spark).createTempView(view)
        try:
            spark.sql(merge.statement(view))
        finally:
            spark.catalog.dropTempView(view)


def merge_batch(spark: SparkSession, table: Table, batch: Batch, ignore_unknown: bool) -> Table:
    """Returns the table once it holds the batch, by this job's commit or a racer's."""
    for attempt in range(1, ATTEMPTS + 1):
        if table.merged >= batch.sequence:
            break
        if table.id != batch.manifest["table_id"]:
            raise Refusal(f"{table.uri} was replaced by another table while batch {batch.sequence} was being merged")
        merge = Merge(table, batch, ignore_unknown)
        try:
            run_merge(spark, merge)
        except Exception:
            # A conflict, a schema that moved on and a lost reply fail in many ways, but all leave a newer version.
            table = Table.read(spark, table.uri)
            if table.merged < batch.sequence and (table.version == merge.table.version or attempt == ATTEMPTS):
                raise
        else:
            table = Table.read(spark, table.uri)
            if table.merged < batch.sequence:
                raise Refusal(f"Delta did not record batch {batch.sequence} with its MERGE, so a rerun would merge it again")
    return table


def merge_staged(spark: SparkSession, table_uri: str, source: str, start_at: int = 1, ignore_unknown: bool = False) -> list[int]:
    """Merges the waiting batches of a stage folder, or one manifest's, and returns their numbers."""
    files = Files(spark)
    table, merged = Table.read(spark, files.qualified(table_uri)), []
    for batch in find_batches(files, table, source, max(table.merged + 1, start_at)):
        table = merge_batch(spark, table, batch, ignore_unknown)
        merged.append(batch.sequence)
        print(f"Batch {batch.sequence} is merged; {table.uri} is at version {table.version}.", flush=True)
    return merged


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", metavar="TABLE")
    parser.add_argument("source", metavar="STAGE_DIR", help="the load's --stage-dir, or one batch's folder or manifest")
    parser.add_argument("--start-at", type=int, default=1, metavar="N", help="pass over the batches before N for good")
    parser.add_argument("--ignore-unknown-columns", action="store_true", help="leave out columns that another engine dropped")
    args = parser.parse_args()
    spark = SparkSession.builder.appName(f"lakemerge {args.table}").getOrCreate()
    try:
        if not merge_staged(spark, args.table, args.source, args.start_at, args.ignore_unknown_columns):
            print("Nothing to merge.")
    except Refusal as refusal:
        print(f"error: {refusal}", file=sys.stderr)
        return 2
    finally:
        spark.stop()
    return 0


if __name__ == "__main__":
    sys.exit(main())
