"""The metastore's calls that sqoopy needs, in forms that Hive 1.2 to 4.x all answer."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.engine.tables.hive.connection import (
    AlreadyExistsError,
    MetastoreConnection,
    NotFoundError,
    UnknownCallError,
)
from airflow_provider_sqoopy.engine.tables.hive.names import HiveName
from airflow_provider_sqoopy.engine.tables.hive.registered import RegisteredTable
from airflow_provider_sqoopy.engine.tables.hive.settings import MetastoreSettings, MetastoreTraits
from airflow_provider_sqoopy.engine.tables.hive.transport import structs

T = TypeVar("T")

PAGE = 300
"""Partitions in one call, as in Hive's own client."""


class Metastore:
    """Partitions are the Thrift structs themselves, so that changing one field keeps all the others."""

    def __init__(self, connection: MetastoreConnection, traits: MetastoreTraits | None = None) -> None:
        self.call = connection.call
        self.settings = connection.settings
        self.traits = traits or MetastoreTraits()

    @property
    def version(self) -> float:
        """The version of Hive, as `Engine.hive` has it."""
        if self.traits.version is None:
            self.traits.version = self._probe_version()
        return self.traits.version

    def _probe_version(self) -> float:
        """All before 4 call themselves 3.0, so the calls they know tell."""
        types = structs()
        if self._knows("get_catalogs"):
            return 3.1 if str(self.call("getVersion")).startswith("3.") else 4
        if self._knows("get_table_req", types.GetTableRequest("default", "_")):
            return 2.3
        return 2.1 if self._knows("get_primary_keys", types.PrimaryKeysRequest("default", "_")) else 1.2

    def _knows(self, call: str, *arguments: object) -> bool:
        try:
            self.call(call, *arguments)
        except PermanentError as error:
            return not isinstance(error, UnknownCallError)
        return True

    def external_warehouse(self) -> str:
        """Where Hive 3 puts external tables, if apart from the others. Hive 4 has it in the database."""
        if self.version != 3.1:
            return ""
        names = (f"{prefix}metastore.warehouse.external.dir" for prefix in ("", "hive."))
        return next(filter(None, (str(self.call("get_config_value", name, "")) for name in names)), "")

    def check_partition_values(self, values: Sequence[str]) -> None:
        """A metastore may allow only some characters."""
        for page in pages(values):
            self.call("partition_name_has_valid_characters", page, True)

    def database_location(self, database: str) -> str | None:
        try:
            return str(self.call("get_database", database).locationUri).rstrip("/")
        except NotFoundError:
            return None

    def table(self, name: HiveName) -> RegisteredTable | None:
        types = structs()
        # Without the capability, an insert-only table is an error that does not say what it is.
        capabilities = types.ClientCapabilities([types.ClientCapability.INSERT_ONLY_TABLES])
        try:
            try:
                raw = self.call(
                    "get_table_req", types.GetTableRequest(name.database, name.table, capabilities)
                )
                return RegisteredTable(raw.table, self.version)
            except UnknownCallError:  # It came with Hive 2.3, and get_table went with 4.0.1.
                return RegisteredTable(self.call("get_table", name.database, name.table), self.version)
        except NotFoundError:
            return None

    def required_columns(self, name: HiveName) -> set[str]:
        """The columns with a NOT NULL constraint that Hive enforces, as it does from version 3."""
        if self.version < 3:
            return set()
        request = structs().NotNullConstraintsRequest("hive", name.database, name.table)
        found = self.call("get_not_null_constraints", request).notNullConstraints
        return {constraint.column_name for constraint in found if constraint.enable_cstr}

    def create_table(self, raw: Any) -> None:
        """Create a table, unless one of that name is there."""
        with suppress(AlreadyExistsError):
            self.call("create_table", raw)

    def alter_table(self, raw: Any) -> None:
        self.call("alter_table_with_environment_context", raw.dbName, raw.tableName, raw, _no_statistics())

    def alter_table_and_partitions(self, raw: Any) -> None:
        """Give every partition the table's new columns too."""
        self.call("alter_table_with_cascade", raw.dbName, raw.tableName, raw, True)

    def partition_names(self, name: HiveName) -> list[str]:
        return list(self.call("get_partition_names", name.database, name.table, -1))

    def partitions(self, name: HiveName, partition_names: Sequence[str]) -> Iterator[Any]:
        """Those of the named partitions that exist, in any order."""
        for page in pages(partition_names):
            yield from self.call("get_partitions_by_names", name.database, name.table, page)

    def add_partitions(self, name: HiveName, partitions: Sequence[Any]) -> None:
        """Add those that are not there."""
        for page in pages(partitions):
            request = structs().AddPartitionsRequest(name.database, name.table, page, True, False)
            self.call("add_partitions_req", request)

    def alter_partitions(self, name: HiveName, partitions: Sequence[Any]) -> None:
        for page in pages(partitions):
            try:
                call = "alter_partitions_with_environment_context"
                self.call(call, name.database, name.table, page, _no_statistics())
            except UnknownCallError:  # It came with Hive 2.1.
                self.call("alter_partitions", name.database, name.table, page)


@contextmanager
def open_metastore(
    settings: MetastoreSettings, control: Control, traits: MetastoreTraits | None = None
) -> Iterator[Metastore]:
    with closing(MetastoreConnection(settings)) as connection, control.on_cancel(connection.interrupt):
        yield Metastore(connection, traits)


def pages(items: Sequence[T]) -> Iterator[list[T]]:
    return (list(items[start : start + PAGE]) for start in range(0, len(items), PAGE))


def _no_statistics() -> Any:
    """Spares the metastore a listing of each folder."""
    return structs().EnvironmentContext({"DO_NOT_UPDATE_STATS": "true"})
