"""Gives Airflow a home of its own before it is imported, and the tests their stand-in and their MinIO."""

import itertools
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support.loopback import forget_accounts

# Airflow reads its settings when it is imported. No client may find the machine's own accounts, or report home.
forget_accounts()
home = tempfile.TemporaryDirectory()
for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
    del os.environ[name]
os.environ |= {
    "AIRFLOW_HOME": home.name,
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
    "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "False",
    "SCARF_ANALYTICS": "false",
    "DO_NOT_TRACK": "1",
}

pytest.register_assert_rewrite("cluster", "support.harness")

from fake import Fake  # noqa: E402
from support.minio_server import Minio, running_minio  # noqa: E402


def pytest_unconfigure() -> None:
    home.cleanup()


@pytest.fixture
def fake(tmp_path: Path) -> Fake:
    return Fake(tmp_path)


@pytest.fixture
def connect(monkeypatch: pytest.MonkeyPatch) -> Callable[[object], str]:
    """Gives Airflow a connection, and returns its id."""
    numbers = itertools.count()

    def connect(connection: object) -> str:
        conn_id = f"c{next(numbers)}"
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(connection))
        return conn_id

    return connect


@pytest.fixture(scope="session")
def minio(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Minio]:
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server
