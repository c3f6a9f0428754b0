"""A Hive table, whose folders and definition the metastore knows."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.control import with_retries
from airflow_provider_sqoopy.engine.databases.base import Column
from airflow_provider_sqoopy.engine.errors import (
    OptionError,
    TargetExistsError,
    TransientError,
)
from airflow_provider_sqoopy.engine.formats.options import Text
from airflow_provider_sqoopy.engine.formats.registry import file_format
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.base import Access, Change, Receipt, Snapshot
from airflow_provider_sqoopy.engine.tables.files.table import FileTable, Placement
from airflow_provider_sqoopy.engine.tables.hive.columns import HiveColumn, short_comment
from airflow_provider_sqoopy.engine.tables.hive.definition import TableDefinition
from airflow_provider_sqoopy.engine.tables.hive.design import Design, output_format
from airflow_provider_sqoopy.engine.tables.hive.metastore import Metastore, open_metastore
from airflow_provider_sqoopy.engine.tables.hive.names import NULL_PARTITION, HiveName, hive_url, home_location
from airflow_provider_sqoopy.engine.tables.hive.partitions import static_value
from airflow_provider_sqoopy.engine.tables.hive.placing import Placer, unused_location
from airflow_provider_sqoopy.engine.tables.hive.registered import CREATOR, RegisteredTable
from airflow_provider_sqoopy.engine.tables.hive.serdes import text_properties
from airflow_provider_sqoopy.engine.tables.hive.transactional.commit import commit
from airflow_provider_sqoopy.engine.tables.hive.transactional.log import WriteLog
from airflow_provider_sqoopy.engine.tables.hive.transactional.snapshot import TransactionalSnapshot
from airflow_provider_sqoopy.engine.tables.hive.transactional.transaction import reading
from airflow_provider_sqoopy.engine.tables.hive.update import (
    VERSION,
    CatalogUpdate,
    apply_update,
    prepare_update,
)
from airflow_provider_sqoopy.engine.tables.layout import (
    Layout,
    Partition,
    PartitionKey,
    Scope,
    StoredColumn,
)
from airflow_provider_sqoopy.engine.tables.options import TargetOptions
from airflow_provider_sqoopy.engine.types import type_name

if TYPE_CHECKING:
    from airflow_provider_sqoopy.engine.tables.scan import Scan

_NEW_REMEDY = "Give it a type that can with map_column_hive"
_EXISTING_REMEDY = "Widen the column with ALTER TABLE in Hive, or convert it in a query"


class HiveTable(FileTable):
    files_describe_themselves = False

    def __init__(self, options: TargetOptions, access: Access, url: str | None, scope: str) -> None:
        super().__init__(options, access, url, scope)
        if access.metastore is None:
            raise OptionError("hive_table needs a metastore. Set metastore_conn_id.")
        self.name = HiveName.parse(options.hive_table or "")
        self._traits = access.metastore.traits
        # Folders that the metastore makes must belong to whoever writes the files.
        self._settings = replace(access.metastore, user=access.metastore.user or access.storage.hadoop.login)

    @cached_property
    def _as_first_seen(self) -> RegisteredTable | None:
        """For what is decided once: where the table's log is, and whether Hive commits for it."""
        with self.metastore() as metastore:
            return metastore.table(self.name)

    @cached_property
    def _writes(self) -> WriteLog | None:
        """The log of a transactional table, which commits through Hive and not as a `FileTable`."""
        table = self._as_first_seen
        if not (table and table.is_transactional):
            return None
        table.check_readable()
        return WriteLog(self.log.root, table.raw.id or table.raw.createTime, self.access, self.staging)

    def snapshot(self) -> Snapshot:
        return TransactionalSnapshot(self, self._writes) if self._writes else super().snapshot()

    def commit(self, plan_id: str, draft: Callable[[Snapshot], Change | Receipt]) -> Receipt:
        return commit(self, self._writes, plan_id, draft) if self._writes else super().commit(plan_id, draft)

    def state_file(self, name: str) -> Location:
        return self._writes.state_file(name) if self._writes else super().state_file(name)

    def scan(self) -> "Scan":
        return self.scan_of(self.options.partition)

    def scan_of(self, partition: Scope) -> "Scan":
        from airflow_provider_sqoopy.engine.tables.hive.scan import readable, scan_table
        from airflow_provider_sqoopy.engine.tables.hive.transactional.scan import scan_transactional

        with self.metastore() as metastore:
            table = readable(metastore, self.name)
            scan = scan_transactional if table.is_transactional else scan_table
            return scan(metastore, table, partition, self.access)

    @contextmanager
    def being_read(self) -> Iterator[None]:
        with ExitStack() as held:
            metastore = held.enter_context(self.metastore())
            if (table := metastore.table(self.name)) and table.is_transactional and metastore.version > 3:
                held.enter_context(reading(metastore, self.name, self.access.control))
            else:
                held.close()
            yield

    def find_url(self) -> str:
        if table := self._as_first_seen:
            table.check_writable()
        with self.metastore() as metastore:
            return self._url(self._location(metastore, table))

    def other_folders(self) -> Iterator[Location]:
        """An overwrite on S3 moves the data out of the root, and a partition can lie anywhere."""
        with self.metastore() as metastore:
            if table := self._table(metastore):
                names = metastore.partition_names(self.name) if table.partition_keys else []
                for raw in chain([table.raw], metastore.partitions(self.name, names)):
                    yield self.access.storage.locate(raw.sd.location)

    def layout(
        self, columns: Sequence[Column], comment: str, previous: Layout | None, retyped: Collection[str]
    ) -> Layout:
        with self.metastore() as metastore:
            table = self._table(metastore)
            location = self._location(metastore, table)
            output = output_format(self.options, table, metastore.version)
            required = metastore.required_columns(self.name) if table else set()
        self._check_may_exist(table)
        file_format(output)  # Checks its settings.
        design = Design(self.options, columns, table, output)
        header = {"skip.header.line.count": "1"} if output.text and output.text.header else {}
        definition = TableDefinition(
            name=self.name,
            columns=design.columns,
            partition_keys=design.keys,
            format=output.name,
            location=location,
            comment=short_comment(comment),
            serde_properties=text_properties(output.text) if output.text else {},
            properties={CREATOR: serial.digest(self.access.run_key), **header},
            serde=table.layout().serde if table else None,
        )
        text = self.options.file_format
        as_java = self.options.java_timestamps or (
            isinstance(text, Text) and text.dialect == "sqoop" and not text.direct
        )
        return Layout(
            root=self._url(location),
            format=design.output,
            columns=tuple(
                replace(_target_column(column, design, as_java), required=column.name in required)
                for column in design.columns
            ),
            partition_keys=tuple(_partition_key(key, design) for key in design.keys),
            remedy=_EXISTING_REMEDY if table else _NEW_REMEDY,
            catalog=serial.to_plain(definition),
        )

    def folders(
        self, layout: Layout, within: Scope, among: Collection[Partition] | None = None
    ) -> dict[Partition, str]:
        with self.metastore() as metastore:
            existing = self._placer(metastore, layout).existing(within, among)
        return {partition: self._url(location) for partition, location in existing.items()}

    def place(self, layout: Layout, partitions: Sequence[Partition], fresh_name: str | None) -> Placement:
        with self.metastore() as metastore:
            folders = self._placer(metastore, layout).place(partitions, fresh_name)
        update = CatalogUpdate(version=VERSION, table=_definition(layout), folders=tuple(folders.values()))
        return Placement(
            folders={partition: self._url(folder.location) for partition, folder in folders.items()},
            catalog_update=serial.to_plain(update),
            obsolete=tuple(self._url(folder.replaces) for folder in folders.values() if folder.replaces),
        )

    def prepare_catalog(self, update: Any) -> None:
        self._apply(CatalogUpdate.of(update), prepare_update)

    def update_catalog(self, update: Any) -> None:
        self._apply(CatalogUpdate.of(update))

    def ddl(self, layout: Layout) -> str:
        """HiveQL for what an import would do to the table's definition: create it, add columns or nothing."""
        with self.metastore() as metastore:
            return _definition(layout).ddl(metastore.table(self.name))

    def create_table(self, layout: Layout) -> None:
        self._apply(CatalogUpdate(version=VERSION, table=_definition(layout)))

    def _apply(
        self, update: CatalogUpdate, step: Callable[[Metastore, CatalogUpdate], None] = apply_update
    ) -> None:
        # When two jobs add the same table or partition at once, one fails in the metastore's database.
        with self.metastore() as metastore:
            with_retries(lambda: step(metastore, update), f"Updating {self.name}", self.access.control)

    def metastore(self) -> AbstractContextManager[Metastore]:
        return open_metastore(self._settings, self.access.control, self._traits)

    def _url(self, location: str) -> str:
        return str(self.access.storage.locate(location))

    def _table(self, metastore: Metastore) -> RegisteredTable | None:
        if table := metastore.table(self.name):
            table.check_writable()
        return table

    def _location(self, metastore: Metastore, table: RegisteredTable | None) -> str:
        asked = self.options.external_table_dir and self._url(self.options.external_table_dir)
        if table:
            location = home_location(table.location)
            if asked and hive_url(asked) != hive_url(self._url(location)):
                raise OptionError(
                    f"Hive table {self.name} is at {location}, not at external_table_dir {asked}. "
                    "Leave external_table_dir out, or drop the table."
                )
            return location
        database = metastore.database_location(self.name.database)
        if database is None:
            raise OptionError(
                f"The metastore at {self._settings.label} has no database {self.name.database!r}. "
                "Check hive_table, or run CREATE DATABASE in Hive."
            )
        if not asked and (external := metastore.external_warehouse().rstrip("/")):
            store = "" if ":" in external else re.sub(r"(^\w+:(//[^/]*)?).*", r"\1", database)
            database = (
                store + external + ("" if self.name.database == "default" else f"/{self.name.database}.db")
            )
        if asked:
            return hive_url(asked)
        location = unused_location(f"{database}/{self.name.table}", self.access.storage)
        # The files that were seen may be those of a run that has just ended.
        created = self._table(metastore)
        return home_location(created.location) if created else location

    def _check_may_exist(self, table: RegisteredTable | None) -> None:
        if (
            table
            and self.options.create_hive_table
            and table.parameters.get(CREATOR) != serial.digest(self.access.run_key)
        ):
            raise TargetExistsError(
                f"Hive table {self.name} exists, and create_hive_table asks for a new one. "
                "Drop the table, or leave create_hive_table out."
            )

    def _placer(self, metastore: Metastore, layout: Layout) -> Placer:
        definition, table = _definition(layout), self._table(metastore)
        self._check_may_exist(table)
        conflict = table and definition.conflict_with(table)
        if bool(table and table.is_transactional) != bool(self._writes):
            conflict = "it has become transactional, or was dropped"
        if conflict:
            raise TransientError(
                f"Hive table {self.name} changed while the import ran: {conflict}. Nothing was published. "
                "Run the import again from its start."
            )
        return Placer(metastore, self.access.storage, definition, table)


def _definition(layout: Layout) -> TableDefinition:
    return serial.from_plain(TableDefinition, layout.catalog)


def _target_column(column: HiveColumn, design: Design, as_java: bool) -> StoredColumn:
    source = design.source.get(column.name)
    is_instant = column.type == "timestamp" and design.keeps_instants
    return StoredColumn(
        name=column.name,
        type="timestamptz" if is_instant else type_name(column.arrow_type),
        source=source.name if source else None,
        holds=source.holds if source else "",
        max_length=column.max_length,
        remedy=design.remedy(column),
        java_timestamps=as_java
        and column.arrow_type == pa.string()
        and bool(source and source.type == "timestamp"),
    )


def _partition_key(key: HiveColumn, design: Design) -> PartitionKey:
    kind = type_name(key.arrow_type)
    if key.name not in design.static:
        return PartitionKey(name=key.name, type=kind, source=design.source[key.name].name)
    value, repeated = static_value(key, design.static[key.name]), design.source.get(key.name)
    return PartitionKey(
        name=key.name,
        type=kind,
        value=None if value == NULL_PARTITION else value,
        repeated_in=repeated.name if repeated else None,
    )
