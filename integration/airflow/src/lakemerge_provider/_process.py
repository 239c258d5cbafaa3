"""A child process whose log is followed, and which does not outlive its task."""

import contextlib
import ctypes
import math
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import IO

POLL_SECONDS = 0.1
PR_SET_PDEATHSIG = 1


class Process:
    """Runs once. `stdout` is set even where `run` raises, as it does when the task times out."""

    def __init__(self, on_line: Callable[[str], None], grace: float) -> None:
        self.stdout = b""
        self.stopped = False
        self._on_line, self._grace = on_line, grace
        self._child: subprocess.Popen[bytes] | None = None
        self._kill_at = math.inf
        self._partial_line = b""

    def run(self, command: Sequence[str], env: Mapping[str, str]) -> int:
        with (
            tempfile.TemporaryFile() as stdout,
            subprocess.Popen(
                command,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.PIPE,
                # Airflow signals the task's whole group and then calls on_kill. Within that group
                # lakemerge would get two signals, and the second ends it before it has cleaned up.
                start_new_session=True,
                preexec_fn=_end_with_parent(),  # noqa: PLW1509 (one system call, looked up beforehand)
            ) as child,
        ):
            assert child.stderr
            try:
                self._child = child
                self._follow(child, child.stderr)
            except BaseException:  # a timeout is no Exception
                self.stop()
                self._follow(child, child.stderr)
                raise
            finally:
                self._signal(signal.SIGKILL)
                stdout.seek(0)
                self.stdout = stdout.read()
        return child.returncode

    def stop(self) -> None:
        """Asks `run` to end the process. It neither waits nor locks, so a signal handler may call it."""
        self.stopped = True

    def _follow(self, child: subprocess.Popen[bytes], stderr: IO[bytes]) -> None:
        # The end of the pipe is not awaited: a credential helper may keep it open.
        with selectors.DefaultSelector() as selector:
            selector.register(stderr, selectors.EVENT_READ)
            while True:
                self._escalate()
                ended = child.poll() is not None
                if selector.select(0 if ended else POLL_SECONDS):
                    if not self._read(stderr):
                        selector.unregister(stderr)
                elif ended:
                    break
        if self._partial_line:
            self._on_line(self._partial_line.decode(errors="replace"))

    def _read(self, stderr: IO[bytes]) -> bool:
        chunk = os.read(stderr.fileno(), 1 << 16)
        *lines, self._partial_line = (self._partial_line + chunk).split(b"\n")
        for line in lines:
            self._on_line(line.decode(errors="replace"))
        return bool(chunk)

    def _escalate(self) -> None:
        if self.stopped and self._kill_at == math.inf:
            self._kill_at = time.monotonic() + self._grace
            self._signal(signal.SIGTERM)
        elif time.monotonic() >= self._kill_at:
            self._signal(signal.SIGKILL)

    def _signal(self, number: signal.Signals) -> None:
        if self._child and self._child.poll() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # it has just ended
                os.killpg(self._child.pid, number)


def _end_with_parent() -> Callable[[], object] | None:
    """Has Linux send SIGTERM to the child if the task is killed outright."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM))
