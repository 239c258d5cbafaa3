"""Describes loads to OpenLineage. Only a worker that has Airflow's OpenLineage provider can import this."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import attrs
from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.facet_v2 import (
    DatasetFacet,
    OutputDatasetFacet,
    dataset_version_dataset,
    output_statistics_output_dataset,
    schema_dataset,
    storage_dataset,
)

from lakemerge_provider.hooks import Report

Field = schema_dataset.SchemaDatasetFacetFields


@attrs.define
class RowsFacet(OutputDatasetFacet):
    """OpenLineage's own statistics have one count, of the rows written."""

    inserted: int
    updated: int
    deleted: int
    quarantined: int


def lineage(loads: list[Report], schemas: Mapping[str, Report]) -> OperatorLineage[Any, Any]:
    """The schemas are Delta's, by the table's location."""
    sources = sorted({source for load in loads for source in load.get("source_locations", [])})
    by_table: dict[str, list[Report]] = {}
    for load in loads:
        by_table.setdefault(load["location"], []).append(load)
    return OperatorLineage(
        inputs=[InputDataset(*name(source)) for source in sources],
        outputs=[_output(location, own, schemas.get(location)) for location, own in by_table.items()],
    )


def name(location: str) -> tuple[str, str]:
    """The namespace and the name. lakemerge spells a bucket or a container as OpenLineage does."""
    if location.startswith("/"):
        return "file", location
    scheme, _, rest = location.partition("://")
    authority, _, key = rest.partition("/")
    return f"{scheme}://{authority}", key or "/"


def _output(location: str, loads: list[Report], schema: Report | None) -> OutputDataset:
    rows: Counter[str] = Counter()
    for load in loads:
        rows.update(load["rows"])
    facets: dict[str, DatasetFacet] = {"storage": storage_dataset.StorageDatasetFacet("delta", "parquet")}
    if (version := loads[-1]["version"]) is not None:
        facets["version"] = dataset_version_dataset.DatasetVersionDatasetFacet(str(version))
    if schema:
        facets["schema"] = schema_dataset.SchemaDatasetFacet(fields=_fields(schema))
    written = rows["inserted"] + rows["updated"]
    statistics: dict[str, OutputDatasetFacet] = {
        "outputStatistics": output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rowCount=written),
        "lakemerge_rows": RowsFacet(rows["inserted"], rows["updated"], rows["deleted"], rows["quarantined"]),
    }
    return OutputDataset(*name(location), facets=facets, outputFacets=statistics)


def _fields(struct: Report) -> list[Field]:
    return [_field(field["name"], field["type"], field["metadata"].get("comment")) for field in struct["fields"]]


def _field(name: str, kind: str | Report, comment: str | None = None) -> Field:
    """Nests as OpenLineage's Spark integration does."""
    if isinstance(kind, str):
        return Field(name=name, type=kind, description=comment)
    if kind["type"] == "array":
        parts = [_field("_element", kind["elementType"])]
    elif kind["type"] == "map":
        parts = [_field("key", kind["keyType"]), _field("value", kind["valueType"])]
    else:
        parts = _fields(kind)
    return Field(name=name, type=kind["type"], description=comment, fields=parts)
