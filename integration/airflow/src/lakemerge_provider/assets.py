"""Tables as Airflow's assets, which Airflow 2 calls datasets."""

import os
import posixpath
import string
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote, unquote

from lakemerge_provider._commits import Commit
from lakemerge_provider._compat import Asset, BaseOperator, Context, outlet_for

__all__ = ["table_asset"]


def table_asset(table: str | os.PathLike[str]) -> Asset:
    """The asset that operators emit for a table's path or URI, to be given to a DAG's `schedule`."""
    uri = _uri(os.fspath(table))
    try:
        return Asset(uri)
    except ValueError:  # Airflow 2 takes only ASCII, and so does Airflow 3 on MySQL
        return Asset(quote(uri, safe=string.punctuation + " "))


def _uri(table: str) -> str:
    scheme, is_uri, rest = table.partition("://")
    authority, _, path = rest.partition("/")
    if not is_uri or scheme.lower() == "file":
        local = unquote(f"/{path}") if is_uri else table
        return Path(os.path.normpath(Path(local).absolute())).as_uri()
    # In a table's URI these are part of the name, which Airflow would cut or reorder.
    path = posixpath.normpath("/" + path.lstrip("/")).replace("#", "%23").replace("?", "%3F")
    return f"{scheme.lower()}://{authority}{path}"


def emit(task: BaseOperator, context: Context, tables: Iterable[str], commits: Iterable[Commit]) -> None:
    """Has a task that succeeds emit those of its tables that it has committed to, and none of the others.

    Airflow reads a task's outlets after it has run. They are set only then, since the tables may not be known
    before, and since a mapped task is not constructed before.
    """
    own = {table_asset(table).uri for table in tables}
    declared = {outlet.uri: outlet for outlet in task.outlets if isinstance(outlet, Asset)}
    outlets = [outlet for outlet in task.outlets if getattr(outlet, "uri", None) not in own]
    newest = {table_asset(commit.table).uri: commit.version for commit in sorted(commits, key=lambda commit: commit.version)}
    for uri, version in newest.items():
        asset = declared.get(uri) or Asset(uri)
        outlets.append(outlet_for(asset))
        context["outlet_events"][asset].extra["version"] = version
    task.outlets = outlets
