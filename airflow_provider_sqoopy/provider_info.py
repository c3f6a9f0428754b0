"""What Airflow's provider manager reads about this package."""

from importlib import metadata
from typing import Any

from airflow_provider_sqoopy.hooks.forms import FORMS, ConnectionForm

# Hooks that only add to those of Airflow's own provider.
_EXTENDED = {"mssql": "mssql.TestableMsSqlHook", "webhdfs": "webhdfs.TestableWebHdfsHook"}


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-provider-sqoopy",
        "name": "sqoopy",
        "description": "Move tables between SQL databases and HDFS, Hive, Iceberg or object stores.",
        "connection-types": [
            {
                "connection-type": conn_type,
                "hook-name": form.title,
                "hook-class-name": f"{__package__}.hooks.{hook}",
                "ui-field-behaviour": form.behaviour("-"),
                "conn-fields": {name: extra.described() for name, extra in form.extras.items()},
            }
            for conn_type, form in FORMS.items()
            if (hook := _hook_of(conn_type, form))
        ],
    }


def _hook_of(conn_type: str, form: ConnectionForm) -> str | None:
    """Airflow takes each type from the first package by name. That is this one, so it must stand back."""
    if form.provider and any(metadata.distributions(name=f"apache-airflow-providers-{form.provider}")):
        return _EXTENDED.get(conn_type)
    return f"connection_types.{form.hook}"
