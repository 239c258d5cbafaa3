"""What the tests use of Airflow that differs between 2 and 3."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from lakemerge_provider._compat import RELEASE

if RELEASE >= (3, 0):
    from airflow.sdk.exceptions import AirflowTaskTimeout
    from airflow.sdk.execution_time.context import OutletEventAccessors
    from airflow.sdk.log import redact
    from structlog.testing import capture_logs

    ASSET = "asset"
else:
    from airflow.exceptions import AirflowTaskTimeout
    from airflow.utils.context import OutletEventAccessors
    from airflow.utils.log.secrets_masker import redact

    ASSET = "dataset"

    @contextmanager
    def capture_logs() -> Iterator[list[dict[str, str]]]:
        """Takes each record before Airflow's own masking, as structlog's does."""
        logs, make = [], logging.getLogRecordFactory()

        def capture(*args: object, **kwargs: object) -> logging.LogRecord:
            record = make(*args, **kwargs)
            logs.append({"log_level": record.levelname.lower(), "event": record.getMessage()})
            return record

        logging.setLogRecordFactory(capture)
        try:
            yield logs
        finally:
            logging.setLogRecordFactory(make)


__all__ = ["ASSET", "AirflowTaskTimeout", "OutletEventAccessors", "capture_logs", "redact"]
