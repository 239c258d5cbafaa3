"""Connections of the types wasb and adls."""

import re
from urllib.parse import urlsplit

from lakemerge_provider._connections.connection import Connection, Variables, family, filled, proxy_for, without

IDENTITY = ("AZURE_CLIENT_ID",)
KEYS = ("AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS_TOKEN")


def variables(connection: Connection, worker: Variables) -> Variables:
    access = _access(connection, worker)
    account = access.get("AZURE_STORAGE_ACCOUNT_NAME")
    address = access.get("AZURE_STORAGE_ENDPOINT") or f"https://{account}.blob.core.windows.net"
    if in_string := re.search(r"BlobEndpoint=([^;]+)", access.get("AZURE_STORAGE_CONNECTION_STRING", "")):
        address = in_string[1]
    sign_in = connection.field("client_secret_auth_config") or {}
    proxy = proxy_for(connection.field("proxies") or sign_in.get("proxies"), address)
    return access | filled(AZURE_PROXY_URL=proxy, AZURE_AUTHORITY_HOST=sign_in.get("authority"))


def _access(connection: Connection, worker: Variables) -> Variables:
    # The worker's connection string or key would go before this connection's.
    worker = without(worker, *family(worker, "AZURE_STORAGE_"), "AZURE_ENDPOINT", "AZURE_SKIP_SIGNATURE")
    if connection_string := connection.field("connection_string"):
        return worker | {"AZURE_STORAGE_CONNECTION_STRING": connection_string}
    tenant, sas = connection.field("tenant_id"), connection.field("sas_token")
    address = connection.field("account_url") or connection.host
    if sas and sas.startswith(("https://", "http://")):
        address, sas = sas, None
    if address and "?" in address:
        address, _, sas = address.partition("?")
    account, endpoint = _account(connection, address)
    place = filled(AZURE_STORAGE_ACCOUNT_NAME=account, AZURE_STORAGE_ENDPOINT=endpoint)
    if tenant:
        if not (connection.login and connection.password):
            raise connection.refuse("has a tenant_id; give the client's id as the login and its secret as the password")
        client = filled(AZURE_TENANT_ID=tenant, AZURE_CLIENT_ID=connection.login, AZURE_CLIENT_SECRET=connection.password)
        return worker | place | client
    if not sas and "sig=" in (connection.password or "")[:-2]:  # Azure's SDK takes either there. A key has = only at its end.
        sas = connection.password
    if sas and not connection.field("shared_access_key"):
        return worker | place | {"AZURE_STORAGE_SAS_TOKEN": sas.lstrip("?")}
    if key := connection.field("shared_access_key") or connection.password or connection.field("account_key"):
        return worker | place | {"AZURE_STORAGE_ACCOUNT_KEY": key}
    identity, tenant = connection.field("managed_identity_client_id"), connection.field("workload_identity_tenant_id")
    if identity:
        worker = without(worker, "AZURE_CLIENT_SECRET")
    return worker | place | filled(AZURE_CLIENT_ID=identity, AZURE_TENANT_ID=tenant)


def _account(connection: Connection, address: str | None) -> tuple[str | None, str | None]:
    """The account's name, and its blob endpoint unless that is the public cloud's."""
    login = connection.login if connection.type == "wasb" and not connection.field("tenant_id") else None
    if not address or not re.search(r"[.:]", address):
        return login or address, None
    url = urlsplit(address if "://" in address else f"https://{address}")
    name, _, domain = (url.hostname or "").partition(".")
    if domain in ("blob.core.windows.net", "dfs.core.windows.net"):
        return name, None
    endpoint = f"{url.scheme}://{url.netloc.replace('.dfs.', '.blob.')}/{url.path.strip('/')}".rstrip("/")
    return login or url.path.strip("/") or name, endpoint
