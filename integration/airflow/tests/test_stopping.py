"""A task that is killed or times out ends its process, after time to clean up."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from fake import wait_until
from lakemerge_provider._compat import AirflowException
from lakemerge_provider._process import Process
from lakemerge_provider.hooks import LakemergeHook
from lakemerge_provider.operators import LakemergeOperator
from lakemerge_provider.sensors import LakemergeReviewSensor
from releases import AirflowTaskTimeout

# As lakemerge does: the first signal starts the clean-up, and a second ends it.
CLEANS_UP = """
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    ready()
    signal.sigwait([signal.SIGTERM])
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    time.sleep(0.3)
    (here / "clean").touch()
    print('{"error": "interrupted"}')
    sys.exit(1)
"""
HANGS = "signal.signal(signal.SIGTERM, signal.SIG_IGN); ready(); time.sleep(600)"

# A task's process, with the handler that Airflow gives it.
TASK = """
import os, signal, sys
from lakemerge_provider._process import Process
process = Process(print, 60)
signal.signal(signal.SIGTERM, lambda *_: process.stop())
sys.exit(process.run(sys.argv[1:], os.environ))
"""


@contextmanager
def once_ready(fake, action):
    with ThreadPoolExecutor() as pool:
        done = pool.submit(lambda: (wait_until(fake.is_ready), action()))
        yield
        done.result()


@contextmanager
def timing_out(fake):
    def expire(*_):
        raise AirflowTaskTimeout

    before = signal.signal(signal.SIGALRM, expire)
    try:
        with once_ready(fake, lambda: os.kill(os.getpid(), signal.SIGALRM)), pytest.raises(AirflowTaskTimeout):
            yield
    finally:
        signal.signal(signal.SIGALRM, before)


def test_lines_arrive_while_the_process_runs(fake):
    fake.does("""
        say("first")
        for _ in range(3000):
            if (here / "first").exists(): sys.exit(0)
            time.sleep(0.02)
        sys.exit(1)
    """)
    assert Process(lambda line: (fake.root / line).touch(), 1).run([fake.binary], {}) == 0


def test_a_kill_sends_one_sigterm_and_waits(fake):
    fake.does(CLEANS_UP)
    task = fake.task(LakemergeOperator, command="load")
    task.on_kill()  # before the start, there is nothing to stop
    with once_ready(fake, lambda: (task.on_kill(), task.on_kill())), pytest.raises(AirflowException, match="1: interrupted"):
        fake.execute(task)
    assert fake.xcom["return_value"] == {"error": "interrupted"}


def test_a_killed_sensor_stops_waiting(fake):
    fake.does(CLEANS_UP)
    sensor = fake.task(LakemergeReviewSensor, table="t")
    with once_ready(fake, sensor.on_kill), pytest.raises(AirflowException, match="interrupted"):
        sensor.poke({})


def test_sigkill_follows_the_grace_time(fake):
    fake.does(HANGS)
    task = fake.task(LakemergeOperator, command="load", kill_grace=0.2)
    with once_ready(fake, task.on_kill), pytest.raises(AirflowException, match="signal 9"):
        fake.execute(task)


def test_a_timeout_lets_the_process_clean_up_and_report(fake):
    fake.does(CLEANS_UP)
    with timing_out(fake):
        fake.execute(fake.task(LakemergeOperator, command="load"))
    assert fake.xcom["return_value"] == {"error": "interrupted"}


def test_a_timeout_ends_a_process_that_hangs(fake):
    fake.does(HANGS)
    with timing_out(fake):
        fake.execute(fake.task(LakemergeOperator, command="load", kill_grace=0.2))
    assert not psutil.pid_exists(fake.call["pid"])


def test_a_stopped_hook_starts_nothing(fake):
    hook = LakemergeHook(binary=str(fake.binary))
    hook.stop()
    with pytest.raises(AirflowException, match="stopped before"):
        hook.run("load")
    assert not (fake.root / "call").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL] if sys.platform == "linux" else [signal.SIGTERM])
def test_a_signal_to_the_tasks_group_becomes_one_sigterm(fake, number):
    fake.does(CLEANS_UP)
    with subprocess.Popen([sys.executable, "-c", TASK, fake.binary], start_new_session=True) as task:
        wait_until(fake.is_ready)
        os.killpg(task.pid, number)
    wait_until((fake.root / "clean").exists)


def test_a_helper_that_keeps_the_log_open_is_not_awaited(fake):
    fake.does("""
        if (helper := os.fork()) == 0: time.sleep(600)
        print(json.dumps({"helper": helper}))
    """)
    helper = psutil.Process(fake.execute(fake.task(LakemergeOperator, command="load"))["helper"])
    assert helper.status() != psutil.STATUS_ZOMBIE
    helper.kill()
