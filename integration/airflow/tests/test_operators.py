"""The calls that operators and the sensor make, and what each outcome does to the task. A stand-in plays lakemerge."""

import errno
import subprocess
from collections import UserList
from datetime import timedelta

import pytest
from airflow import DAG

from lakemerge_provider._compat import AirflowException, AirflowFailException, AirflowSkipException
from lakemerge_provider.operators import LakemergeListOperator, LakemergeLoadOperator, LakemergeOperator, LakemergeRunOperator
from lakemerge_provider.sensors import LakemergeReviewSensor
from releases import capture_logs

HELD = {"status": "held", "reviews": ["a1"], "error": "held for review"}


def load(fake, **arguments):
    return fake.execute(fake.task(LakemergeLoadOperator, **{"table": "t", "sources": "in"} | arguments))


def test_options_become_flags(fake):
    options = {
        "key": ["id", "unit price"],
        "on": {"add": "hold", "widen": "reject"},
        "delete_when": {"op": ["D", "X"]},
        "property": {"delta.appendOnly": True},
        "--not-invented-yet": "-1",
        "skip_rows": 0,
        "null": "",
        "strict": True,
        "reload": False,
        "memory": None,
    }
    load(fake, sources=UserList(["a b", "--c; $(d)"]), options=options, shard="0/4")
    assert fake.call["args"] == [
        *["load", "--json", "--key=id", "--key=unit price", "--on=add=hold", "--on=widen=reject", "--delete-when=op=D,X"],
        *["--property=delta.appendOnly=true", "--not-invented-yet=-1", "--skip-rows=0", "--null=", "--strict", "--shard=0/4"],
        *["--", "t", "a b", "--c; $(d)"],
    ]


@pytest.mark.parametrize("value", [[], (), [None], {"id": None}, {"op": []}])
def test_an_empty_value_does_not_pass_for_the_default(fake, value):
    with pytest.raises(AirflowFailException, match="--key has an empty value"):
        load(fake, options={"key": value})


@pytest.mark.parametrize(
    "arguments",
    [{"table": None}, {"table": "None"}, {"sources": ["a", None]}, {"env": {"DAY": None}}, {"options": {"archive": "None"}}],
)
def test_none_from_an_earlier_task_does_not_become_a_name(fake, arguments):
    with pytest.raises(AirflowFailException, match="is None"):
        load(fake, **arguments)


@pytest.mark.parametrize("table", [[], ["a", "b"], {"table": "a"}])
def test_a_load_has_one_table(fake, table):
    with pytest.raises(AirflowFailException, match="give one path or URI"):
        load(fake, table=table, sources=["in", "more"])


def test_sources_may_be_the_lists_of_a_mapped_task(fake):
    load(fake, sources=UserList([["a", "b"], [], ["c"]]))
    assert fake.call["args"] == ["load", "--json", "--", "t", "a", "b", "c"]


def test_a_parameter_does_not_silently_replace_an_option(fake):
    task = fake.task(LakemergeRunOperator, job_file="job.yaml", options={"set": {"A": 1}}, parameters={"B": 2})
    with pytest.raises(AirflowFailException, match="--set is given twice"):
        fake.execute(task)


def test_an_empty_selection_does_not_run_every_table(fake):
    with pytest.raises(AirflowFailException, match="--only has an empty value"):
        fake.execute(fake.task(LakemergeRunOperator, job_file="job.yaml", only=[]))


@pytest.mark.parametrize(
    ("kind", "arguments", "words"),
    [
        (LakemergeLoadOperator, {"table": "t", "sources": "in", "plan": True}, "plan --json -- t in"),
        (LakemergeOperator, {"command": "vacuum", "args": "t", "options": {"dry_run": True}}, "vacuum --json --dry-run -- t"),
        (LakemergeOperator, {"command": "vacuum", "options": {"retain": timedelta(days=8)}}, "vacuum --json --retain=691200s --"),
        (LakemergeRunOperator, {"job_file": "/j.yaml", "options": {"parallel": 2}}, "run --json --parallel=2 -- /j.yaml"),
        (
            LakemergeRunOperator,
            {"job_file": "j.yaml", "only": ["a", "b"], "parameters": {"DAY": 1}, "plan": True},
            "run --json --only=a --only=b --set=DAY=1 --plan -- j.yaml",
        ),
    ],
)
def test_commands(fake, kind, arguments, words):
    fake.execute(fake.task(kind, **arguments))
    assert fake.call["args"] == words.split()


def test_listing_gives_the_names_in_a_file_beside_the_dag(fake):
    fake.answers({"tables": [{"name": "a", "table": "x"}, {"name": "b", "table": ["y", "z"]}]})
    dag = DAG("dag", schedule=None)
    dag.fileloc = "/dags/team/dag.py"
    assert fake.execute(fake.task(LakemergeListOperator, job_file="job.yaml", dag=dag)) == ["a", "b"]
    assert fake.call["args"] == ["run", "--json", "--list", "--", "/dags/team/job.yaml"]


def test_fields_are_templated(fake):
    day = "{{ ds }}"
    task = fake.task(LakemergeLoadOperator, table=day, sources=[day], shard=day, options={"on": {"add": day}}, env={"DAY": day})
    task.render_template_fields({"ds": "x"})
    fake.execute(task)
    assert fake.call["args"] == ["load", "--json", "--on=add=x", "--shard=x", "--", "x", "x"]
    assert fake.call["env"]["DAY"] == "x"


def test_success_returns_the_report(fake):
    report = {"status": "loaded", "changes": [{"column": "é" * 1_000_000}], "error": None}
    fake.answers(report)
    assert load(fake) == report
    assert fake.xcom == {"reviews": []}


@pytest.mark.parametrize(
    ("code", "raised"),
    [(code, AirflowException) for code in (1, 130, 143)] + [(code, AirflowFailException) for code in (2, 3, 4, 5, 6, 127)],
)
def test_only_a_fault_is_retried_and_the_report_is_kept(fake, code, raised):
    report = {"status": "failed", "error": "the reason"}
    fake.answers(report, code)
    with pytest.raises(AirflowException, match=f"exited with {code}: the reason") as failure:
        load(fake)
    assert failure.type is raised
    assert fake.xcom["return_value"] == report


def test_death_by_a_signal_is_retried(fake):
    fake.does("print('{\"sta', flush=True); os.kill(os.getpid(), signal.SIGKILL)")
    with pytest.raises(AirflowException, match="ended by signal 9") as failure:
        load(fake)
    assert failure.type is AirflowException
    assert fake.xcom == {}


@pytest.mark.parametrize(
    ("script", "says"),
    [("print('hello')", "no JSON report"), ("print([])", "no JSON report"), ("say('out of memory'); sys.exit(2)", "of memory")],
)
def test_no_report_is_a_failure(fake, script, says):
    fake.does(script)
    with pytest.raises(AirflowFailException, match=says):
        load(fake)


def test_a_binary_that_cannot_run_is_not_retried(fake):
    fake.binary.write_bytes(b"\0")
    with pytest.raises(AirflowFailException, match="cannot run"):
        load(fake)
    fake.binary.unlink()
    with pytest.raises(AirflowFailException, match="no program"):
        load(fake)


@pytest.mark.parametrize("number", [errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENOSPC, errno.ETXTBSY])
def test_a_worker_that_is_short_of_something_is_retried(fake, monkeypatch, number):
    def fail(*args, **kwargs):
        raise OSError(number, "not now")

    monkeypatch.setattr(subprocess, "Popen", fail)
    with pytest.raises(AirflowException, match="not now") as failure:
        load(fake)
    assert failure.type is AirflowException


def test_a_hold_can_skip(fake):
    fake.answers(HELD, 4)
    with pytest.raises(AirflowSkipException, match="held for review"):
        load(fake, on_hold="skip")
    assert fake.xcom == {"return_value": HELD, "reviews": ["a1"]}


def test_only_a_hold_skips(fake):
    fake.answers({"status": "rejected"}, 3)
    with pytest.raises(AirflowFailException):
        load(fake, on_hold="skip", do_xcom_push=False)
    assert fake.xcom == {}
    with pytest.raises(ValueError, match="on_hold"):
        load(fake, on_hold="wait")


@pytest.mark.parametrize(("other", "raised"), [("loaded", AirflowSkipException), ("failed", AirflowFailException)])
def test_a_hold_does_not_hide_another_tables_failure(fake, other, raised):
    fake.answers({"tables": [HELD, {"status": other}]}, 4)
    with pytest.raises(raised):
        fake.execute(fake.task(LakemergeRunOperator, job_file="job.yaml", on_hold="skip"))
    assert fake.xcom["reviews"] == ["a1"]


def test_the_log_has_lines_at_their_levels_and_the_report(fake):
    fake.does(
        r"""
        os.write(2, b'50% \xff\n\nwarning: w\n{"time":"t","level":"error"}\nerror: e'); print('{"status": "loaded"}')"""
    )
    with capture_logs() as logs:
        load(fake)
    assert [(entry["log_level"], entry["event"]) for entry in logs[-5:]] == [
        ("info", "50% \ufffd"),
        ("warning", "warning: w"),
        ("error", '{"time":"t","level":"error"}'),
        ("error", "error: e"),
        ("info", 'Report: {"status": "loaded"}'),
    ]


@pytest.mark.parametrize(
    ("held", "review_ids", "done"),
    [
        ([], None, True),
        (["a1"], None, False),
        (["a1"], [], True),
        (["a1"], "a1", False),
        (["a1"], ["a12"], True),
        (["a1", "b2"], ["c3", "b2"], False),
        (["a1"], "['c3', 'a1']", False),
        (["a1"], UserList([[], ["a1"]]), False),
    ],
)
def test_the_sensor_waits_for_undecided_reviews(fake, held, review_ids, done):
    fake.answers({"held": [{"id": id, "changes": [{"kind": "add", "column": "c"}], "ddl": ""} for id in held]})
    assert fake.task(LakemergeReviewSensor, table="t", review_ids=review_ids).poke({}) is done
    assert fake.call["args"] == ["review", "--json", "--", "t"]


def test_the_sensor_outlasts_a_fault_but_not_a_wrong_call(fake):
    sensor = fake.task(LakemergeReviewSensor, table="t")
    fake.answers({"error": "the server is down"}, 1)
    assert sensor.poke({}) is False
    fake.answers({"error": "access denied"}, 2)
    with pytest.raises(AirflowFailException, match="access denied"):
        sensor.poke({})
