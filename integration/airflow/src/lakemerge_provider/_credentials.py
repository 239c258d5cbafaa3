"""Turns a task's connections into the environment that lakemerge runs in."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from lakemerge_provider._compat import AirflowFailException, AirflowNotFoundException, BaseHook
from lakemerge_provider._connections import aws, azure, databricks, google
from lakemerge_provider._connections.connection import NO_CREDENTIALS, Connection, Variables, family, without
from lakemerge_provider._renewal import renewing

SOURCE_PREFIX = "LAKEMERGE_SOURCE_"
AWS_DEFAULT = "aws_default"
log = logging.getLogger(__name__)


class _Service(NamedTuple):
    # How the names of its variables start.
    starts: tuple[str, ...]
    # Gives those variables, from a connection and the worker's.
    variables: Callable[[Connection, Variables], Variables]
    # The credentials that lakemerge lends to sources which name none, and those that it never lends.
    identity: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()


_AWS = _Service(("AWS_",), aws.variables, aws.IDENTITY)
_AZURE = _Service(("AZURE_",), azure.variables, azure.IDENTITY, azure.KEYS)
_GOOGLE = _Service(("GOOGLE_", "SERVICE_ACCOUNT", "STORAGE_EMULATOR_HOST"), google.variables, google.IDENTITY)
_UNITY = _Service(("DATABRICKS_", "UNITY_", "UC_"), databricks.variables)
_STORES = {"aws": _AWS, "wasb": _AZURE, "adls": _AZURE, "google_cloud_platform": _GOOGLE}


@contextmanager
def environment(
    base: Mapping[str, str], conn_id: str | Sequence[str] | None, source_conn_id: str | Sequence[str] | None
) -> Iterator[Variables]:
    """Yields base, with the variables of each service that has a connection replaced. Roles are renewed meanwhile."""
    env = dict(base)
    with ExitStack() as renewals:
        for prefix, ids, types in (("", conn_id, _STORES | {"databricks": _UNITY}), (SOURCE_PREFIX, source_conn_id, _STORES)):
            for service, connection in _by_service(ids, types).items():
                # Both sides start from the worker's settings, never from each other's.
                variables = service.variables(connection, family(base, *service.starts))
                borrows = bool(prefix) and _would_borrow(service, variables, env)
                if service is _AWS and (borrows or connection.field("role_arn")):
                    issue = aws.issuer(connection)
                    variables = without(variables, *aws.IDENTITY, *aws.OTHER_IDENTITY)
                    variables |= aws.keys(issue()) | renewals.enter_context(renewing(issue))
                elif borrows:
                    raise connection.refuse(NO_CREDENTIALS)
                if prefix and not variables and service is _AWS:
                    # Any variable keeps the sources from the table's server, and S3 corrects a region.
                    variables["AWS_REGION"] = "us-east-1"
                env = without(env, *family(env, *(prefix + start for start in service.starts)))
                env |= {prefix + name: value for name, value in variables.items()}
        yield env


def _would_borrow(service: _Service, source: Variables, table: Variables) -> bool:
    """Whether lakemerge would fall back on the table's identity, as it does where the sources name none."""
    return bool(table.keys() & service.identity) and not source.keys() & {*service.identity, *service.keys}


def _by_service(ids: str | Sequence[str] | None, types: Mapping[str, _Service]) -> dict[_Service, Connection]:
    found: dict[_Service, Connection] = {}
    for connection in map(_fetch, [ids] if isinstance(ids, str) else ids or []):
        if connection.type not in types:
            raise connection.refuse(f"has the type {connection.type!r}; use one of {', '.join(types)}")
        if (other := found.setdefault(types[connection.type], connection)) is not connection:
            raise connection.refuse(f"is for the same cloud as {other.id!r}; give one as conn_id and one as source_conn_id")
    return found


def _fetch(conn_id: str) -> Connection:
    try:
        found = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException as error:
        # The Amazon provider does this for any id. A mistyped one would then write as the worker.
        if conn_id == AWS_DEFAULT:
            log.warning("There is no connection %r, so the worker's own AWS credentials apply", conn_id)
            return Connection(conn_id, "aws", None, None, None, {})
        raise AirflowFailException(f"there is no connection {conn_id!r}; add it to Airflow, or correct the task") from error
    return Connection(
        conn_id, found.conn_type or "", found.host, found.login, found.password, found.extra_dejson, found.schema, found.port
    )
