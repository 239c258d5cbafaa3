"""Operators that run one lakemerge command each."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from lakemerge_provider import _commits, assets
from lakemerge_provider._compat import AirflowFailException, AirflowSkipException, BaseOperator, Context, XComArg
from lakemerge_provider._flags import flag_of, flags, is_list
from lakemerge_provider.hooks import EXIT_HELD, KILL_GRACE, LakemergeHook, Report, Result

__all__ = ["LakemergeListOperator", "LakemergeLoadOperator", "LakemergeOperator", "LakemergeRunOperator"]


class _CommandOperator(BaseOperator):
    template_fields: Sequence[str] = ("options", "conn_id", "source_conn_id", "env")
    template_fields_renderers = {"options": "json", "env": "json"}  # noqa: RUF012 (Airflow declares it so)
    ui_color = "#cfe8f3"

    def __init__(
        self,
        *,
        options: Mapping[str, Any] | None = None,
        conn_id: str | Sequence[str] | None = None,
        source_conn_id: str | Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        on_hold: Literal["fail", "skip"] = "fail",
        on_unchanged: Literal["succeed", "skip"] = "succeed",
        emit_assets: bool = True,
        binary: str | None = None,
        kill_grace: float = KILL_GRACE,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if on_hold not in ("fail", "skip"):
            raise ValueError(f"on_hold is {on_hold!r}; use 'fail' or 'skip'")
        if on_unchanged not in ("succeed", "skip"):
            raise ValueError(f"on_unchanged is {on_unchanged!r}; use 'succeed' or 'skip'")
        self.options, self.on_hold, self.on_unchanged, self.emit_assets = options, on_hold, on_unchanged, emit_assets
        self.conn_id, self.source_conn_id, self.env = conn_id, source_conn_id, env
        self.binary, self.kill_grace = binary, kill_grace
        self._hook: LakemergeHook | None = None
        self._located: list[Report] = []  # the loads that lineage describes
        self._schemas: dict[str, Report] = {}

    def on_kill(self) -> None:
        if self._hook:
            self._hook.stop()

    def get_openlineage_facets_on_complete(self, task_instance: object) -> Any:
        """Airflow's OpenLineage provider calls this, after a failure too."""
        from lakemerge_provider._openlineage import lineage

        return lineage(self._located, self._schemas)

    def _run(self, context: Context, command: str, args: Sequence[object], **own_options: Any) -> Report:
        options = _joined(self.options or {}, own_options)
        self._hook = hook = LakemergeHook(
            self.conn_id,
            source_conn_id=self.source_conn_id,
            env=self._env(context),
            binary=self.binary,
            kill_grace=self.kill_grace,
        )
        is_plan = command == "plan" or not {"--plan", "--dry-run"}.isdisjoint(flags(options))
        try:
            try:
                result = hook.run(command, args, options)
            finally:
                report = hook.report  # also after a timeout, and before the hook's further calls
                loads = _loads(report)
                self._located = [load for load in loads if "location" in load and not is_plan]
                self._publish(context, loads)
            if self.on_hold == "skip" and _only_held(result):
                raise AirflowSkipException(str(result))
            checked = result.check()
            self._schemas = self._read_schemas(hook) if _has_openlineage() else {}
            self._tell_downstream(context, hook, loads)
            return checked
        except BaseException:
            # Airflow pushes only what execute returns.
            if report is not None and self.do_xcom_push:
                context["ti"].xcom_push(key="return_value", value=report)
            raise

    def _env(self, context: Context) -> Mapping[str, str]:
        env = self.env or {}
        if not _in_dag_run(context):
            return env
        given = env.get(_commits.REMARK_VARIABLE) or os.environ.get(_commits.REMARK_VARIABLE, "")
        return {**env, _commits.REMARK_VARIABLE: f"{given} {_commits.remark(context)}".lstrip()}

    def _publish(self, context: Context, loads: list[Report]) -> None:
        for load in loads:
            self.log.info("Report: %s", json.dumps(load, ensure_ascii=False))
        if loads and self.do_xcom_push:
            context["ti"].xcom_push(key="reviews", value=[review for load in loads for review in load.get("reviews") or []])

    def _read_schemas(self, hook: LakemergeHook) -> dict[str, Report]:
        """The task reads them, since OpenLineage drops an event that takes more than ten seconds to make."""
        schemas = {}
        last_loads = {load["location"]: load for load in self._located if load["version"] is not None}
        for location, load in last_loads.items():
            result = hook.run("schema", [load["table"]], {"version": load["version"]})
            if result.exit_code:
                self.log.warning("OpenLineage gets no schema of %s: %s", location, result)
            else:
                schemas[location] = result.check()["schema"]
        return schemas

    def _tell_downstream(self, context: Context, hook: LakemergeHook, loads: list[Report]) -> None:
        emits = self.emit_assets and _in_dag_run(context)
        if not loads or not (emits or self.on_unchanged == "skip"):
            return
        commits = _commits.of_this_try(loads)
        if _in_dag_run(context):
            commits += _commits.of_earlier_tries(context, hook, loads)
        if self.on_unchanged == "skip" and not commits and all(load["status"] == "unchanged" for load in loads):
            raise AirflowSkipException("nothing is new")
        if emits:
            assets.emit(self, context, [load["table"] for load in loads], [commit for commit in commits if not commit.staged])


def _in_dag_run(context: Context) -> bool:
    """False where a test calls execute itself."""
    return "run_id" in context


def _has_openlineage() -> bool:
    try:
        from airflow.providers.openlineage.conf import is_disabled
    except ImportError:
        return False
    return not is_disabled()


def _loads(report: Report | None) -> list[Report]:
    """The report of each table that a command loaded or planned."""
    return [load for load in (report or {}).get("tables") or [report or {}] if "status" in load]


def _only_held(result: Result) -> bool:
    # A job file's exit is the lowest of its tables', so a 4 can hide another table's bad data.
    return result.exit_code == EXIT_HELD and not any(load["status"] in ("failed", "rejected") for load in _loads(result.report))


def _joined(options: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    own = {flag_of(name): value for name, value in own.items() if value is not None}
    for name, value in options.items():
        if value is not None and own.get(flag_of(name), value) != value:
            raise AirflowFailException(f"{flag_of(name)} is given twice, in options and by the operator; take it out of options")
    return {**options, **own}


class LakemergeOperator(_CommandOperator):
    """Runs any command, such as optimize or vacuum, and returns its JSON report.

    Exit 1 and death by a signal use the task's retries; other failures are final. The report is in XCom either way.
    See LakemergeHook for conn_id, source_conn_id, env, binary and kill_grace.

    :param command: the command's name
    :param args: what follows it, such as the table
    :param options: flags by name: True is a switch, a list repeats the flag, a dict gives KEY=VALUE, a timedelta seconds
    :param on_hold: what exit 4, a change held for review, does to the task
    :param on_unchanged: what it does that nothing was new, in this try and in earlier ones
    :param emit_assets: whether a table whose rows or schema the task has changed wakes the DAGs that wait on it
    """

    template_fields = ("command", "args", *_CommandOperator.template_fields)

    def __init__(self, *, command: str, args: str | Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.command, self.args = command, args

    def execute(self, context: Context) -> Report:
        return self._run(context, self.command, [self.args])


class LakemergeLoadOperator(_CommandOperator):
    """Loads files into one table. See LakemergeOperator for the other parameters.

    :param table: the table's path or URI
    :param sources: files, folders or globs
    :param shard: "I/N", to load only the I-th of N shares of the new files, from 0
    :param plan: decide, but write nothing
    """

    template_fields = ("table", "sources", "shard", *_CommandOperator.template_fields)

    def __init__(
        self, *, table: str, sources: str | Sequence[str] | XComArg, shard: str | None = None, plan: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.table, self.sources, self.shard, self.plan = table, sources, shard, plan

    def execute(self, context: Context) -> Report:
        if is_list(self.table):
            raise AirflowFailException("table is a list or a map; give one path or URI, and map the task over several")
        return self._run(context, "plan" if self.plan else "load", [self.table, self.sources], shard=self.shard)


class _JobFileOperator(_CommandOperator):
    template_fields = ("job_file", "only", "parameters", *_CommandOperator.template_fields)

    def __init__(
        self,
        *,
        job_file: str,
        only: str | Sequence[str] | XComArg | None = None,
        parameters: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.job_file, self.only, self.parameters = job_file, only, parameters

    def _run_job(self, context: Context, **own_options: Any) -> Report:
        dag = self.get_dag()
        path = Path(dag.folder if dag else "", self.job_file)
        return self._run(context, "run", [path], only=self.only, set=self.parameters, **own_options)


class LakemergeRunOperator(_JobFileOperator):
    """Loads the tables of a job file. See LakemergeOperator for the other parameters.

    :param job_file: a path, which may be relative to the DAG's folder
    :param only: names of tables or groups; by default all
    :param parameters: values for the file's ${NAME}; secrets belong in env, which stays off the command line
    :param plan: decide, but write nothing
    """

    def __init__(self, *, plan: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.plan = plan

    def execute(self, context: Context) -> Report:
        return self._run_job(context, plan=self.plan or None)


class LakemergeListOperator(_JobFileOperator):
    """Returns the names in a job file, to map a LakemergeRunOperator over. It takes the same parameters."""

    def execute(self, context: Context) -> list[str]:
        return [entry["name"] for entry in self._run_job(context, list=True)["tables"]]
