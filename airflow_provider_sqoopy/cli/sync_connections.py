"""What the connection ids of a sync file mean on a command line, where there is no Airflow to ask."""

import os
import re
from dataclasses import replace
from functools import cached_property

from airflow_provider_sqoopy.cli.connecting import (
    databases_of,
    mask_secret_of,
    metastore_of,
    storage_of,
    with_password_given,
)
from airflow_provider_sqoopy.engine.databases.base import Database
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from airflow_provider_sqoopy.engine.tables.hive.settings import MetastoreSettings
from airflow_provider_sqoopy.engine.tables.iceberg.settings import CatalogSettings
from airflow_provider_sqoopy.sqoop.command import PASSWORD_SOURCES, Command
from airflow_provider_sqoopy.sqoop.jdbc.url import parse_url
from airflow_provider_sqoopy.sync.arguments import Options
from airflow_provider_sqoopy.sync.file import SyncFile

_FLAG_OF = {
    "storage_conn_id": "-fs",
    "metastore_conn_id": "--metastore",
    "catalog_conn_id": "--metastore",
    "mask_conn_id": "--mask-secret-file",
}


class SyncConnections:
    """The flags stand for the first connection of each kind that the file names."""

    def __init__(self, command: Command, file: SyncFile) -> None:
        self._command = with_password_given(command)
        self._file = file
        self._databases: dict[tuple[str | None, bool], tuple[Database, dict[str, Database]]] = {}

    def databases_of(self, options: Options) -> dict[str, Database]:
        return self._shard_databases(options) or {"": self._database(_conn_ids(options)[0])}

    def _shard_databases(self, options: Options) -> dict[str, Database]:
        """Named as in Airflow if the file lists their connections, so that rows keep their origins."""
        if isinstance(options.get("conn_id"), list):
            return {str(conn_id): self._database(conn_id) for conn_id in _conn_ids(options)}
        return self._connected(options.get("conn_id"), for_shards=True)[1] if options.get("shards") else {}

    def run_for(self, options: Options, key: str) -> Run:
        self._require_flags(options)
        uses_catalog = options.get("iceberg_table") and not options.get("iceberg_catalog")
        return Run(
            key=key,
            database=next(iter(self.databases_of(options).values())),
            shard_databases=self._shard_databases(options),
            mask_secret=self._mask_secret,
            storage=self._storage,
            metastore=self._metastore if options.get("hive_table") else None,
            catalog=CatalogSettings(metastore=self._metastore)
            if uses_catalog and "metastore" in self._command
            else None,
            replicas=tuple(map(self._database, _replicas(options))),
            mode="dry_run" if "dry-run" in self._command else "one_task",
        )

    @cached_property
    def _mask_secret(self) -> str | None:
        return mask_secret_of(self._command)

    @cached_property
    def _storage(self) -> Storage:
        return storage_of(self._command)

    @cached_property
    def _metastore(self) -> MetastoreSettings:
        return metastore_of(self._command)

    def _first(self, argument: str) -> object:
        entries = (self._file.defaults, *self._file.entries)
        return next(filter(None, (entry.options.get(argument) for entry in entries)), None)

    def _database(self, conn_id: str | None) -> Database:
        return self._connected(conn_id, for_shards=False)[0]

    def _connected(self, conn_id: str | None, for_shards: bool) -> tuple[Database, dict[str, Database]]:
        if (conn_id, for_shards) not in self._databases:
            command = self._command_for(conn_id)
            flags = {
                name: value for name, value in command.flags.items() if for_shards or name != "shard-hosts"
            }
            self._databases[conn_id, for_shards] = databases_of(replace(command, flags=flags))
        return self._databases[conn_id, for_shards]

    def _command_for(self, conn_id: str | None) -> Command:
        variable = "SQOOPY_CONNECT_" + re.sub(r"\W", "_", conn_id or "").upper()
        first = _conn_ids({"conn_id": self._first("conn_id")})[0]
        is_first = conn_id in (None, first) or ("{{" in (first or "") and not os.environ.get(variable))
        if is_first and ("connect" in self._command or not os.environ.get(variable)):
            return self._command
        if not (url := os.environ.get(variable)):
            raise OptionError(f"The connection {conn_id!r} needs a JDBC URL. Put it in ${variable}.")
        endpoint = parse_url(url)
        own_account = (
            ("username", *PASSWORD_SOURCES) if endpoint.user or "user" in endpoint.parameters else ()
        )
        flags = {name: value for name, value in self._command.flags.items() if name not in own_account}
        return replace(self._command, flags=flags | {"connect": url})

    def _require_flags(self, options: Options) -> None:
        """Rows must not go to a default place, or to another's, where the file means a connection."""
        folder = options.get("target_dir") or options.get("warehouse_dir")
        needed = {
            "storage_conn_id": bool(folder and "://" not in folder),
            "metastore_conn_id": bool(options.get("iceberg_table") and not options.get("iceberg_catalog")),
            "catalog_conn_id": bool(options.get("iceberg_table")),
        }
        for argument, flag in _FLAG_OF.items():
            if not (conn_id := options.get(argument)):
                continue
            first = str(self._first(argument))
            if conn_id != first and "{{" not in first:
                raise OptionError(
                    f"{flag} stands for {first!r}, and this table's {argument} is {conn_id!r}. "
                    "Run it in Airflow, or from a file of its own."
                )
            if needed.get(argument) and flag.lstrip("-") not in self._command:
                other = ", or name the catalog with iceberg_catalog" if flag == "--metastore" else ""
                raise OptionError(f"Only Airflow knows the connection {conn_id!r}. Give {flag}{other}.")


def _conn_ids(options: Options) -> list[str | None]:
    given = options.get("conn_id")
    return given if isinstance(given, list) and given else [given or None]


def _replicas(options: Options) -> list[str]:
    given = (options.get("throttle") or {}).get("replica_conn_ids") or []
    return [given] if isinstance(given, str) else list(given)
