"""Names that moved into the Task SDK in the course of Airflow 3."""

from typing import TYPE_CHECKING

from airflow import __version__

_RELEASE = tuple(int(part) for part in __version__.split(".")[:2])

if TYPE_CHECKING or _RELEASE >= (3, 1):
    from airflow.sdk import BaseHook
    from airflow.sdk.log import mask_secret
else:
    from airflow.hooks.base import BaseHook
    from airflow.sdk.execution_time.secrets_masker import mask_secret

if TYPE_CHECKING or _RELEASE >= (3, 2):
    from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowNotFoundException, AirflowSkipException
else:
    from airflow.exceptions import AirflowException, AirflowFailException, AirflowNotFoundException, AirflowSkipException

__all__ = [
    "AirflowException",
    "AirflowFailException",
    "AirflowNotFoundException",
    "AirflowSkipException",
    "BaseHook",
    "mask_secret",
]
