"""New columns load at once; a wider type waits until someone approves or declines it."""

from datetime import datetime, timedelta

from airflow import DAG, XComArg

from lakemerge_provider.operators import LakemergeLoadOperator
from lakemerge_provider.sensors import LakemergeReviewSensor

TABLE, SOURCES = "{{ params.lake }}/orders", "{{ params.drop }}/orders"

with DAG(
    "lakemerge_review",
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    max_active_runs=1,
    params={"lake": "s3://lake", "drop": "s3://drop"},
    default_args={"conn_id": "lake", "source_conn_id": "drop", "options": {"key": ["id"], "on": {"widen": "hold"}}, "retries": 3},
):
    load = LakemergeLoadOperator(task_id="load", table=TABLE, sources=SOURCES, on_hold="skip")
    review = LakemergeReviewSensor(
        task_id="review",
        table=TABLE,
        review_ids=XComArg(load, key="reviews"),
        trigger_rule="none_failed",
        mode="reschedule",
        poke_interval=2,
        exponential_backoff=True,
        max_wait=timedelta(minutes=10),
        timeout=timedelta(days=3),
    )
    # If nothing was held, this finds nothing new.
    review >> LakemergeLoadOperator(task_id="load_reviewed", table=TABLE, sources=SOURCES)
