"""Calls the lakemerge binary with credentials from Airflow connections."""

import errno
import json
import logging
import os
import re
import shlex
import shutil
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from lakemerge_provider import DISTRIBUTION
from lakemerge_provider._compat import AirflowException, AirflowFailException, BaseHook, mask_secret
from lakemerge_provider._credentials import environment
from lakemerge_provider._flags import flags, operands
from lakemerge_provider._process import Process
from lakemerge_provider._secrets import redact_word, secrets

Report = dict[str, Any]

EXIT_RETRY, EXIT_WRONG_CALL, EXIT_HELD = 1, 2, 4
EXITS_BY_SIGNAL = (128 + signal.SIGINT, 128 + signal.SIGTERM)  # lakemerge's own, after a second signal
KILL_GRACE = 20.0
# Any other failure to start, such as a lack of memory or disk, may have passed by the next try.
_LASTING_ERRORS = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.ENOEXEC, errno.E2BIG)
_EXPIRED = re.compile(r"the credentials were refused \((ExpiredToken|TokenRefreshRequired)\)")
_LEVELS = {
    logging.ERROR: re.compile(r'error: |\{"time":"[^"]*","level":"error"'),
    logging.WARNING: re.compile(r'warning: |\{"time":"[^"]*","level":"warning"'),
}


@dataclass(frozen=True)
class Result:
    """How a call ended. A negative exit code is a signal's number."""

    exit_code: int
    report: Report | None
    error: str

    @property
    def retryable(self) -> bool:
        # A signal says nothing about the job, and a repeated load takes no file twice.
        if self.exit_code == EXIT_RETRY or self.exit_code < 0 or self.exit_code in EXITS_BY_SIGNAL:
            return True
        # The next try reads the connection again, and assumes its role anew.
        return self.exit_code == EXIT_WRONG_CALL and any(map(_EXPIRED.search, self._errors()))

    def _errors(self) -> list[str]:
        """The call's own, and those of a job file's tables."""
        tables = (self.report or {}).get("tables", [])
        return [self.error, *(table.get("error") or "" for table in tables)]

    def __str__(self) -> str:
        ending = f"was ended by signal {-self.exit_code}" if self.exit_code < 0 else f"exited with {self.exit_code}"
        return f"lakemerge {ending}: {self.error}" if self.error else f"lakemerge {ending}"

    def check(self) -> Report:
        """Returns the report of a success. A failure raises what makes Airflow retry the task, or fail it for good."""
        if self.retryable:
            raise AirflowException(str(self))
        if self.exit_code:
            raise AirflowFailException(str(self))
        if self.report is None:
            raise AirflowFailException("lakemerge exited with 0 but printed no JSON report; check which binary the task runs")
        return self.report


class LakemergeHook(BaseHook):
    """Runs lakemerge commands, one at a time.

    :param conn_id: an aws, wasb, adls, google_cloud_platform or databricks connection, or a list with one for each service;
        by default the worker's own credentials
    :param source_conn_id: the same for sources that have another server or account
    :param env: more environment variables, such as a job file's ${VAR}
    :param binary: the program; by default the one in this package's wheel, else the one on PATH
    :param kill_grace: the seconds from SIGTERM to SIGKILL
    """

    hook_name = "lakemerge"

    def __init__(
        self,
        conn_id: str | Sequence[str] | None = None,
        *,
        source_conn_id: str | Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        binary: str | None = None,
        kill_grace: float = KILL_GRACE,
    ) -> None:
        super().__init__()
        self.conn_id, self.source_conn_id, self.env = conn_id, source_conn_id, env
        self.binary, self.kill_grace = binary, kill_grace
        self.stopped = False
        self.report: Report | None = None  # of the last call, even if a timeout cut it short
        self._process: Process | None = None
        self._secrets: list[str] = []
        self._last_line = ""

    def run(self, command: str, args: Sequence[object] = (), options: Mapping[str, Any] | None = None) -> Result:
        """Runs `lakemerge COMMAND --json OPTIONS -- ARGS`, and logs its standard error line by line."""
        self.report, self._last_line = None, ""
        with environment(os.environ | self._given_variables(), self.conn_id, self.source_conn_id) as env:
            self._secrets = secrets(env)
            for secret in self._secrets:
                mask_secret(secret)
            return self._run(command, args, options, env)

    def _run(self, command: str, args: Sequence[object], options: Mapping[str, Any] | None, env: Mapping[str, str]) -> Result:
        words = [self._find_binary(), command, "--json", *flags(options or {}), "--", *operands(args)]
        self.log.info("Running %s", shlex.join(redact_word(self._redact(word)) for word in words))
        self._process = process = Process(self._log_line, self.kill_grace)
        if self.stopped:
            raise AirflowException("the task was stopped before lakemerge started")
        try:
            exit_code = process.run(words, env)
        except OSError as error:
            kind = AirflowFailException if error.errno in _LASTING_ERRORS else AirflowException
            raise kind(f"cannot run {words[0]}: {error}") from error
        finally:
            self.report = self._parse(process.stdout)
        message = (self.report or {}).get("error") or (self._last_line if exit_code > 0 else "")
        return Result(exit_code, self.report, message)

    def stop(self) -> None:
        """Has the running call send SIGTERM, and SIGKILL after the grace time. No later call starts."""
        self.stopped = True
        if self._process:
            self._process.stop()

    def _given_variables(self) -> dict[str, str]:
        given = {name: str(value) for name, value in (self.env or {}).items()}
        if unset := [name for name, value in (self.env or {}).items() if value is None]:
            raise AirflowFailException(f"the variable {unset[0]} is None; fill it in, or leave it out of env")
        mask_secret(dict(given))  # by name, as Airflow does for variables
        return given

    def _find_binary(self) -> str:
        name = self.binary or _packaged_binary() or "lakemerge"
        if found := shutil.which(name):
            return found
        raise AirflowFailException(f"no program {name!r} was found; install the wheel of {DISTRIBUTION}, or set binary")

    def _log_line(self, line: str) -> None:
        if line := self._redact(line).rstrip():
            self._last_line = line
            level = next((level for level, start in _LEVELS.items() if start.match(line)), logging.INFO)
            self.log.log(level, "%s", line)

    def _parse(self, stdout: bytes) -> Report | None:
        try:
            report = json.loads(stdout, object_hook=self._redact_messages)
        except ValueError:
            return None
        return report if isinstance(report, dict) else None

    def _redact_messages(self, member: Report) -> Report:
        """Airflow masks logs but not XCom. Names stay as they are, even if a bucket is spelled like a weak password."""
        return member | {key: self._redact(member[key]) for key in ("error", "warnings") if key in member}

    def _redact(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._redact(item) for item in value]
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, "***")
        return value


def _packaged_binary() -> str | None:
    """Finds the wheel's binary even where a worker runs without its environment's scripts on PATH."""
    try:
        files = metadata.files(DISTRIBUTION) or []
    except metadata.PackageNotFoundError:
        return None
    paths = (os.path.normpath(file.locate()) for file in files if file.name == "lakemerge")
    return next(filter(shutil.which, paths), None)
