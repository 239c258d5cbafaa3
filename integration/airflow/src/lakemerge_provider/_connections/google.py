"""Connections of the type google_cloud_platform."""

import contextlib
import json

from lakemerge_provider._connections.connection import Connection, Variables, filled, without

IDENTITY = (
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_SERVICE_ACCOUNT_KEY",
    "GOOGLE_SERVICE_ACCOUNT",
    "GOOGLE_SERVICE_ACCOUNT_PATH",
    "GOOGLE_BEARER_TOKEN",
    "GOOGLE_SKIP_SIGNATURE",
)
_WAYS = ("key_path", "keyfile_dict", "credential_config_file", "is_anonymous")
# lakemerge asks for the first, and does nothing that the others would not allow.
_SCOPES = ("/cloud-platform", "/devstorage.full_control", "/devstorage.read_write")


def variables(connection: Connection, worker: Variables) -> Variables:
    remedy = "use a connection with that account's key_path or keyfile_dict, or run the worker as that account"
    connection.refuse_fields("impersonation_chain", "key_secret_name", "idp_issuer_url", remedy=remedy)
    if not any(scope.strip().endswith(_SCOPES) for scope in (connection.field("scope") or "").split(",")):
        connection.refuse_fields("scope", remedy="leave it empty, and limit the account by its roles")
    if identity := _identity(connection):
        worker = without(worker, *IDENTITY, "SERVICE_ACCOUNT")
    return worker | identity | filled(GOOGLE_CLOUD_QUOTA_PROJECT=connection.field("quota_project_id"))


def _identity(connection: Connection) -> Variables:
    ways = [way for way in _WAYS if connection.field(way)]
    if len(ways) > 1:
        raise connection.refuse(f"has both {ways[0]} and {ways[1]}; keep one")
    if not ways:
        return {}
    way, value = ways[0], connection.field(ways[0])
    if way == "is_anonymous":
        return {"GOOGLE_SKIP_SIGNATURE": "true"}
    if way == "key_path" or (way == "credential_config_file" and not str(value).lstrip().startswith("{")):
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(value)}
    return {"GOOGLE_SERVICE_ACCOUNT_KEY": _key(connection, way)}


def _key(connection: Connection, way: str) -> str:
    key = connection.field(way)
    if isinstance(key, str):
        # Not raised in a handler, since the parser's error holds the key.
        with contextlib.suppress(ValueError):
            key = json.loads(key)
    if not isinstance(key, dict):
        raise connection.refuse(f"has a {way} that is not JSON; give the whole of a key as Google issued it")
    if "private_key" in key:  # its line breaks are often escaped twice on the way into a connection
        key = key | {"private_key": key["private_key"].replace("\\n", "\n")}
    return json.dumps(key)
