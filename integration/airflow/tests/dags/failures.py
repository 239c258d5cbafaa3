"""Tasks that each go wrong in their own way."""

from datetime import timedelta

from airflow import DAG

from lakemerge_provider.operators import LakemergeLoadOperator

ORDERS = {"table": "{{ params.lake }}/orders", "sources": "{{ params.drop }}/orders"}

with DAG("failures", schedule=None, params={"lake": "", "drop": ""}, default_args={"conn_id": "lake", "retries": 2}):
    rejected = LakemergeLoadOperator(task_id="rejected", source_conn_id="drop", options={"strict": True}, **ORDERS)
    no_connection = LakemergeLoadOperator(task_id="no_connection", conn_id="absent", **ORDERS)
    # Airflow 2's `dags test` ends at a timeout, so that comes last.
    [rejected, no_connection] >> LakemergeLoadOperator(
        task_id="timeout", conn_id="silent", trigger_rule="all_done", execution_timeout=timedelta(seconds=3), retries=0, **ORDERS
    )
