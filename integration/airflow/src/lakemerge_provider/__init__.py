"""Runs lakemerge from Apache Airflow 2.10 and later.

Airflow imports this module while it starts, so it must not import Airflow. The classes are in
`hooks`, `operators` and `sensors`, and `assets` names a table for the DAGs that wait on it.
"""

from typing import Any

DISTRIBUTION = "airflow-provider-lakemerge"


def get_provider_info() -> dict[str, Any]:
    def modules(name: str) -> list[dict[str, Any]]:
        return [{"integration-name": "lakemerge", "python-modules": [f"{__name__}.{name}"]}]

    return {
        "package-name": DISTRIBUTION,
        "name": "lakemerge",
        "description": "Loads files whose schema drifts into Delta Lake tables.",
        "hooks": modules("hooks"),
        "operators": modules("operators"),
        "sensors": modules("sensors"),
    }
