"""A connection, and what its kinds share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from lakemerge_provider._compat import AirflowFailException

Variables = dict[str, str]

NO_CREDENTIALS = "has no credentials, so the sources would be read with the table's; give it its own"


@dataclass(frozen=True, repr=False)
class Connection:
    id: str
    type: str
    host: str | None
    login: str | None
    password: str | None
    extra: Mapping[str, Any]
    schema: str | None = None
    port: int | None = None

    def field(self, name: str) -> Any:
        return self.extra.get(name) or self.extra.get(f"extra__{self.type}__{name}")

    def refuse(self, problem: str) -> AirflowFailException:
        return AirflowFailException(f"connection {self.id!r} {problem}")

    def refuse_fields(self, *names: str, remedy: str) -> None:
        """Fails on a field that lakemerge cannot honour, where to go on would be to act as someone else."""
        for name in filter(self.field, names):
            raise self.refuse(f"has {name}, which lakemerge cannot honour; {remedy}")


def family(env: Mapping[str, str], *starts: str) -> Variables:
    return {name: value for name, value in env.items() if name.startswith(starts)}


def without(env: Variables, *names: str) -> Variables:
    return {name: value for name, value in env.items() if name not in names}


def filled(**variables: object) -> Variables:
    return {name: str(value) for name, value in variables.items() if value}


def proxy_for(proxies: Mapping[str, str] | None, address: str | None) -> str | None:
    """Chooses as requests does, on which Azure's SDK is built. boto knows only the keys that are schemes."""
    url = urlsplit(address or "")
    scheme = url.scheme or "https"
    keys = (f"{scheme}://{url.hostname}", scheme, f"all://{url.hostname}", "all")
    return next((proxies[key] for key in keys if proxies and key in proxies), None)
