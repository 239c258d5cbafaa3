"""Loads that each end in their own way, and for each table a DAG that waits on it."""

import os
from datetime import datetime
from pathlib import Path

from airflow import DAG

from lakemerge_provider._compat import RELEASE, Asset
from lakemerge_provider.assets import table_asset
from lakemerge_provider.operators import LakemergeLoadOperator, LakemergeRunOperator

if RELEASE >= (3, 0):
    from airflow.providers.standard.operators.empty import EmptyOperator
else:
    from airflow.operators.empty import EmptyOperator

LAKE = os.environ["TEST_LAKE"]
PLACES = {"LAKE": "{{ params.lake }}", "DROP": "{{ params.drop }}"}


def load(table: str, **arguments: object) -> LakemergeLoadOperator:
    return LakemergeLoadOperator(
        task_id=table, table="{{ params.lake }}/" + table, sources="{{ params.drop }}/orders/*", **arguments
    )


with DAG("producer", schedule=None, params={"lake": "", "drop": ""}, default_args={"conn_id": "lake", "source_conn_id": "drop"}):
    load("templated")
    LakemergeRunOperator.partial(task_id="job", job_file=os.environ["TEST_JOB_FILE"], parameters=PLACES).expand(only=["clicks"])
    load("planned", plan=True)
    load("orders", options={"on": {"widen": "hold"}}, on_hold="skip")
    load("unchanged", outlets=[table_asset(f"{LAKE}/unchanged")])
    load("skipped", on_unchanged="skip") >> EmptyOperator(task_id="after_skipped")
    killed = load("killed", on_unchanged="skip", retries=1, binary=str(Path(__file__).with_name("dies-once")))
    killed >> EmptyOperator(task_id="after_killed")

for name in ("templated", "clicks", "planned", "orders", "unchanged", "skipped", "killed"):
    # In Airflow 3 an asset may have a name of its own.
    asset = Asset(name=name, uri=f"{LAKE}/{name}") if RELEASE >= (3, 0) and name == "clicks" else Asset(f"{LAKE}/{name}")
    with DAG(f"after_{name}", schedule=[asset], start_date=datetime(2026, 1, 1), is_paused_upon_creation=False):
        EmptyOperator(task_id="consume")
