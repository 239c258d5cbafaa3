"""One task for each table of a job file, so that each table has its own retries, log and state."""

from datetime import datetime

from airflow import DAG

from lakemerge_provider.operators import LakemergeListOperator, LakemergeRunOperator

with DAG(
    "lakemerge_tables",
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    params={"lake": "s3://lake", "drop": "s3://drop"},
    default_args={
        "parameters": {"LAKE": "{{ params.lake }}", "DROP": "{{ params.drop }}"},
        "retries": 3,
    },
):
    names = LakemergeListOperator(task_id="list_tables", job_file="tables.yaml")
    LakemergeRunOperator.partial(
        task_id="load",
        job_file="tables.yaml",
        conn_id="lake",
        source_conn_id="drop",
        map_index_template="{{ task.only }}",
    ).expand(only=names.output)
