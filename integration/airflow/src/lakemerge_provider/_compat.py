"""All that differs between the releases of Airflow, from 2.10 on."""

from typing import TYPE_CHECKING, Any

from airflow import __version__

RELEASE = tuple(int(part) for part in __version__.split(".")[:2])

if TYPE_CHECKING or RELEASE >= (3, 0):
    from airflow.sdk import Asset, BaseOperator, BaseSensorOperator, Context, XComArg
else:
    from airflow.datasets import Dataset as Asset
    from airflow.models.baseoperator import BaseOperator
    from airflow.models.xcom_arg import XComArg
    from airflow.sensors.base import BaseSensorOperator
    from airflow.utils.context import Context

if TYPE_CHECKING or RELEASE >= (3, 1):
    from airflow.sdk import BaseHook
    from airflow.sdk.log import mask_secret
elif RELEASE >= (3, 0):
    from airflow.hooks.base import BaseHook
    from airflow.sdk.execution_time.secrets_masker import mask_secret
else:
    from airflow.hooks.base import BaseHook
    from airflow.utils.log.secrets_masker import mask_secret

if TYPE_CHECKING or RELEASE >= (3, 2):
    from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowNotFoundException, AirflowSkipException
else:
    from airflow.exceptions import AirflowException, AirflowFailException, AirflowNotFoundException, AirflowSkipException

__all__ = [
    "AirflowException",
    "AirflowFailException",
    "AirflowNotFoundException",
    "AirflowSkipException",
    "Asset",
    "BaseHook",
    "BaseOperator",
    "BaseSensorOperator",
    "Context",
    "XComArg",
    "mask_secret",
    "outlet_for",
]


def outlet_for(asset: Asset) -> Any:
    """In Airflow 3 an asset has a name too, and a reference finds it under whichever name the DAGs gave it."""
    return Asset.ref(uri=asset.uri) if RELEASE >= (3, 0) else asset
