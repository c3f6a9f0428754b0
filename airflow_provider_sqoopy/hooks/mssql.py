"""Airflow's own SQL Server hook, which the `sqlserver` extra installs, with sqoopy's form and test."""

from typing import Any

from airflow.providers.microsoft.mssql.hooks.mssql import MsSqlHook

from airflow_provider_sqoopy.hooks.connection_types import SqlServerConnectionHook


class TestableMsSqlHook(MsSqlHook):
    def test_connection(self) -> tuple[bool, str]:  # type: ignore[override]
        return SqlServerConnectionHook(self.get_conn_id()).test_connection()

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return SqlServerConnectionHook.get_ui_field_behaviour()
