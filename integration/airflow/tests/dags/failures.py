"""Tasks that each go wrong in their own way."""

from datetime import timedelta

from airflow.sdk import DAG

from lakemerge_provider.operators import LakemergeLoadOperator

ORDERS = {"table": "{{ params.lake }}/orders", "sources": "{{ params.drop }}/orders"}

with DAG("failures", params={"lake": "", "drop": ""}, default_args={"conn_id": "lake", "retries": 2}):
    LakemergeLoadOperator(task_id="rejected", source_conn_id="drop", options={"strict": True}, **ORDERS)
    LakemergeLoadOperator(task_id="no_connection", conn_id="absent", **ORDERS)
    LakemergeLoadOperator(task_id="timeout", conn_id="silent", execution_timeout=timedelta(seconds=3), retries=0, **ORDERS)
