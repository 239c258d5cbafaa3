"""Connections of the type aws, for S3 and Glue."""

from collections.abc import Callable
from typing import Any

from lakemerge_provider._connections.connection import NO_CREDENTIALS, Connection, Variables, filled, proxy_for, without
from lakemerge_provider._renewal import Credentials

IDENTITY = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_PROFILE",
    "AWS_RENEWAL_URL",
    "AWS_SKIP_SIGNATURE",
)
# Older names, and a pod's role, which the SDK prefers to a profile.
OTHER_IDENTITY = ("AWS_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_DEFAULT_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN")
# By their names in boto, and in the extra_args of Airflow's S3Hook.
_ENCRYPTION = {
    "ServerSideEncryption": "AWS_SERVER_SIDE_ENCRYPTION",
    "SSEKMSKeyId": "AWS_SSE_KMS_KEY_ID",
    "BucketKeyEnabled": "AWS_SSE_BUCKET_KEY_ENABLED",
}
_EXTRA_ARGS = _ENCRYPTION | {"RequestPayer": "AWS_REQUEST_PAYER"}


def variables(connection: Connection, worker: Variables) -> Variables:
    # A key must not meet the worker's session token, nor a profile yield to its keys.
    if identity := _identity(connection):
        worker = without(worker, *IDENTITY, *OTHER_IDENTITY)
    verify = connection.field("verify")
    server = filled(
        # AWS_ENDPOINT_URL would also be STS's.
        AWS_ENDPOINT_URL_S3=_endpoint(connection, "s3"),
        AWS_ENDPOINT_URL_GLUE=_endpoint(connection, "glue"),
        AWS_REGION=connection.field("region_name"),
        AWS_CA_BUNDLE=verify if isinstance(verify, str) and verify.lower() not in ("true", "false") else None,
    )
    found = _with_s3_settings(connection, worker) | identity | server
    address = found.get("AWS_ENDPOINT_URL_S3") or found.get("AWS_ENDPOINT_URL")
    return found | filled(AWS_PROXY_URL=proxy_for(_config(connection, "proxies"), address))


def _config(connection: Connection, name: str) -> Any:
    return (connection.field("config_kwargs") or {}).get(name)


def _service(connection: Connection, name: str) -> Any:
    return (connection.field("service_config") or {}).get(name, {})


def _endpoint(connection: Connection, service: str) -> Any:
    return _service(connection, service).get("endpoint_url", connection.field("endpoint_url"))


def _with_s3_settings(connection: Connection, worker: Variables) -> Variables:
    of_s3 = _service(connection, "s3")
    arguments = of_s3.get("extra_args") or {}
    for name in arguments.keys() - _EXTRA_ARGS.keys():
        raise connection.refuse(f"has {name} in extra_args, which lakemerge cannot honour; it takes {', '.join(_EXTRA_ARGS)}")
    if arguments.keys() & _ENCRYPTION.keys():
        worker = without(worker, *_ENCRYPTION.values())
    if style := (_config(connection, "s3") or {}).get("addressing_style"):
        worker = without(worker, "AWS_VIRTUAL_HOSTED_STYLE_REQUEST")
    settings = filled(AWS_S3_ADDRESSING_STYLE=style, AWS_REQUEST_PAYER=of_s3.get("requester_pays"))
    return worker | settings | {_EXTRA_ARGS[name]: str(value) for name, value in arguments.items() if value is not None}


def _identity(connection: Connection) -> Variables:
    if _config(connection, "signature_version") == "unsigned":
        return {"AWS_SKIP_SIGNATURE": "true"}
    key, secret, token = connection.login, connection.password, connection.field("aws_session_token")
    if not (key and secret):
        key, secret = connection.field("aws_access_key_id") or key, connection.field("aws_secret_access_key") or secret
    if key and secret:
        return filled(AWS_ACCESS_KEY_ID=key, AWS_SECRET_ACCESS_KEY=secret, AWS_SESSION_TOKEN=token)
    if (key or secret) and not connection.field("role_arn"):
        raise connection.refuse("has half of a key; give the key's id as the login and its secret as the password")
    return filled(AWS_PROFILE=connection.field("profile_name"))


def issuer(connection: Connection) -> Callable[[], Credentials]:
    """Has the Amazon provider get a connection's credentials: its role's, or else the worker's."""
    try:
        from airflow.providers.amazon.aws.hooks.base_aws import AwsBaseHook
    except ImportError as error:
        if connection.field("role_arn"):
            raise connection.refuse("has a role_arn; install apache-airflow-providers-amazon to assume it") from error
        raise connection.refuse(NO_CREDENTIALS) from error
    # The hook keeps the connection after the first call, so later ones ask Airflow nothing and may come from a thread.
    hook = AwsBaseHook(aws_conn_id=connection.id, client_type="s3")

    def issue() -> Credentials:
        found = hook.get_session().get_credentials()
        if found is None:
            raise connection.refuse(NO_CREDENTIALS)
        frozen: Credentials = found.get_frozen_credentials()
        return frozen

    return issue


def keys(issued: Credentials) -> Variables:
    return filled(AWS_ACCESS_KEY_ID=issued.access_key, AWS_SECRET_ACCESS_KEY=issued.secret_key, AWS_SESSION_TOKEN=issued.token)
