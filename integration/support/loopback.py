"""What keeps a test on this machine: servers of its own on loopback, and no cloud account."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from signal import SIGKILL, Signals
from typing import Any

HOST = "127.0.0.1"
START_SECONDS = 180
CLOUD_SETTINGS = ("AWS_", "AZURE_", "GOOGLE_", "SERVICE_ACCOUNT", "STORAGE_EMULATOR_HOST", "LAKEMERGE_SOURCE_")
CATALOG_SETTINGS = ("DATABRICKS_", "UNITY_", "UC_")
NO_AWS_ACCOUNT = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "AWS_EC2_METADATA_DISABLED": "true"}
# Google's libraries stop at a key file that is no key, and so never ask the metadata server.
NO_GOOGLE_ACCOUNT = {"GOOGLE_APPLICATION_CREDENTIALS": os.devnull}


def forget_accounts() -> None:
    """Keeps the machine's own cloud settings from every client that this process starts."""
    for name in [name for name in os.environ if name.startswith(CLOUD_SETTINGS + CATALOG_SETTINGS)]:
        del os.environ[name]
    os.environ |= NO_AWS_ACCOUNT | NO_GOOGLE_ACCOUNT


def free_port() -> int:
    with socket.create_server((HOST, 0)) as free:
        return int(free.getsockname()[1])


@contextmanager
def serving(
    command: Sequence[str], log: Path, is_ready: Callable[[], bool], stop: Signals = SIGKILL, **options: Any
) -> Iterator[None]:
    """Runs a server from the moment that it is ready. The options go to Popen."""
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield
        finally:
            process.send_signal(stop)
