"""Several workers append to one table at once, each its share of the new files; then the table is compacted."""

from datetime import datetime

from airflow import DAG

from lakemerge_provider.operators import LakemergeLoadOperator, LakemergeOperator

SHARDS = 3
TABLE = "{{ params.lake }}/clicks"

with DAG(
    "lakemerge_shards",
    schedule="@hourly",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    max_active_runs=1,
    params={"lake": "s3://lake", "drop": "s3://drop"},
    default_args={"conn_id": "lake", "retries": 3},
):
    load = LakemergeLoadOperator.partial(
        task_id="load",
        table=TABLE,
        sources="{{ params.drop }}/clicks",
        source_conn_id="drop",
    ).expand(shard=[f"{i}/{SHARDS}" for i in range(SHARDS)])
    load >> LakemergeOperator(task_id="optimize", command="optimize", args=TABLE)
