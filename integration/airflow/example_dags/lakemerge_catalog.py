"""Every hour, new files in a bucket are upserted into a Delta table, whose entry in Glue follows its schema."""

from datetime import datetime

from airflow import DAG

from lakemerge_provider.operators import LakemergeLoadOperator

with DAG("lakemerge_catalog", schedule="@hourly", start_date=datetime(2026, 1, 1), catchup=False):
    LakemergeLoadOperator(
        task_id="load",
        table="s3://lake/orders",
        sources="s3://drop/orders",
        options={"key": ["id"], "catalog": "glue:sales.orders"},
        conn_id="lake",
        on_unchanged="skip",
        retries=3,
    )
