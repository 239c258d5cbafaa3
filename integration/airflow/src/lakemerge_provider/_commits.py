"""Finds what a task has committed, in this try or in an earlier one.

A try may die between its commit and its end, and the next then finds nothing new. Airflow clears XCom between tries,
and a try that is killed leaves none, so each commit names its task in the table's history.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from lakemerge_provider._compat import Context
from lakemerge_provider.hooks import LakemergeHook, Report

REMARK_VARIABLE = "LAKEMERGE_USER_METADATA"
HISTORY_LIMIT = 1000
_COMMITTED = ("loaded", "altered", "deleted", "restored")


@dataclass(frozen=True)
class Commit:
    table: str
    version: int
    # The rows are in a batch for another engine to merge, and not yet in the table.
    staged: bool


def remark(context: Context) -> str:
    """Names the task's instance, the same in each try."""
    ti = context["ti"]
    return json.dumps({"dag_id": ti.dag_id, "task_id": ti.task_id, "run_id": ti.run_id, "map_index": ti.map_index})


def of_this_try(loads: list[Report]) -> list[Commit]:
    # A load with nothing new may still write the manifest that an earlier one owed.
    committed = (load for load in loads if load["status"] in _COMMITTED or "manifest" in load)
    return [Commit(load["table"], load["version"], "manifest" in load) for load in committed]


def of_earlier_tries(context: Context, hook: LakemergeHook, loads: list[Report]) -> Iterator[Commit]:
    """Looks only at the tables in which this try has found nothing to do."""
    if context["ti"].try_number == 1:
        return
    own = remark(context)
    for table in {load["table"] for load in loads if load["status"] == "unchanged" and load["version"] is not None}:
        for commit in hook.run("history", [table], {"limit": HISTORY_LIMIT}).check()["commits"]:
            if commit.get("user_metadata", "").endswith(own):
                yield Commit(table, commit["version"], commit["operation"] == "STAGE")
