"""Connections of the type databricks, for Unity Catalog."""

from urllib.parse import urlsplit

from lakemerge_provider._connections.connection import Connection, Variables, without

# The worker's server must not get the connection's calls, nor the connection's server the worker's token.
_REPLACED = (
    *("UNITY_CATALOG_URL", "UNITY_WORKSPACE_URL", "UC_URI"),
    *("DATABRICKS_TOKEN", "DATABRICKS_ACCESS_TOKEN", "DATABRICKS_CLIENT_ID", "DATABRICKS_CLIENT_SECRET"),
)
_OTHER_WAYS = (
    *("azure_tenant_id", "use_azure_managed_identity", "use_default_azure_credential"),
    *("federated_token_provider", "federated_aws", "federated_k8s"),
)
_REMEDY = "give a token as the password with no login, or a service principal with service_principal_oauth"


def variables(connection: Connection, worker: Variables) -> Variables:
    connection.refuse_fields("proxies", remedy="use a connection without it, and set HTTPS_PROXY in the task's env")
    return without(worker, *_REPLACED) | {"DATABRICKS_HOST": _address(connection)} | _identity(connection)


def _address(connection: Connection) -> str:
    """As in the Databricks provider, only the connection's schema can turn TLS off."""
    host = connection.field("host") or connection.host or ""
    url = urlsplit(host if "://" in host else f"//{host}")
    if not url.hostname:
        raise connection.refuse("has no host; give the workspace's address")
    port = connection.port or url.port
    return f"{connection.schema or 'https'}://{url.hostname}" + (f":{port}" if port else "")


def _identity(connection: Connection) -> Variables:
    login, password = connection.login, connection.password
    if token := connection.field("token") or (password if login in (None, "", "token") else None):
        return {"DATABRICKS_TOKEN": token}
    connection.refuse_fields(*_OTHER_WAYS, remedy=_REMEDY)
    if connection.field("service_principal_oauth"):
        if not (login and password):
            raise connection.refuse(
                "has service_principal_oauth; give the client's id as the login and its secret as the password"
            )
        return {"DATABRICKS_CLIENT_ID": login, "DATABRICKS_CLIENT_SECRET": password}
    if login:
        raise connection.refuse(f"has a login, which lakemerge cannot honour; {_REMEDY}")
    return {}  # an open-source server may ask for nothing
