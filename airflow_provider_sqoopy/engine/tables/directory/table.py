"""A plain directory, with key=value folders for partitions."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING

from airflow_provider_sqoopy.engine.databases.base import Column, find_column
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.formats.data_file import ReadOptions
from airflow_provider_sqoopy.engine.formats.registry import file_format
from airflow_provider_sqoopy.engine.storage.base import Store, is_hidden
from airflow_provider_sqoopy.engine.storage.local import LocalStore
from airflow_provider_sqoopy.engine.tables.evolution import Evolution, widened
from airflow_provider_sqoopy.engine.tables.files.table import FileTable, Placement
from airflow_provider_sqoopy.engine.tables.hive.names import NULL_PARTITION, partition_name, unescape
from airflow_provider_sqoopy.engine.tables.layout import (
    Layout,
    Partition,
    PartitionKey,
    Scope,
    StoredColumn,
)
from airflow_provider_sqoopy.engine.types import type_name

if TYPE_CHECKING:
    from airflow_provider_sqoopy.engine.tables.scan import Scan


class DirectoryTable(FileTable):
    def find_url(self) -> str:
        return str(self.access.storage.locate(self.options.target_dir or self.options.warehouse_dir or ""))

    def scan(self) -> "Scan":
        from airflow_provider_sqoopy.engine.tables.files.scanning import (
            CommitView,
            at_one_commit,
            tables_around,
        )
        from airflow_provider_sqoopy.engine.tables.scan import Scan

        top = self.access.storage.locate(self.url)

        def look(view: CommitView) -> Scan:
            files = view.files(top)
            view.require_no_emptied_folder(top, files)
            return Scan.of(self.url, [(ReadOptions(), files)])

        return at_one_commit(tables_around(top), look)

    def layout(
        self, columns: Sequence[Column], comment: str, previous: Layout | None, retyped: Collection[str]
    ) -> Layout:
        root, wanted = self.log.root, self.options
        if (entry := root.store.stat(root.path)) and not entry.is_dir:
            raise OptionError(f"{root} is a file. The target must be a directory.")
        if isinstance(root.store, LocalStore) and os.path.ismount(root.path):
            raise OptionError(f"{root} is a mount point, which cannot be swapped. Use a folder inside it.")
        options = wanted.output_format("parquet")
        stored_type = file_format(options).stored_type
        routing = [find_column(columns, name, "partition_by") for name in wanted.partition_by]
        keys = (
            *(PartitionKey(name=name, value=value) for name, value in wanted.partition.items()),
            *(PartitionKey(name=column.name, source=column.name) for column in routing),
        )
        stored = tuple(
            StoredColumn(name=c.name, type=type_name(stored_type(c.field.type)), source=c.name, holds=c.holds)
            for c in columns
            if c not in routing
        )
        _check_names(stored, keys)
        layout = Layout(root=self.url, format=options, columns=stored, partition_keys=keys)
        return self._continuing(layout, previous, retyped) if previous else layout

    def _continuing(self, layout: Layout, previous: Layout, retyped: Collection[str]) -> Layout:
        """New files keep the old ones' columns, order and types, and add the source's new columns."""
        if _key_names(layout) != _key_names(previous):
            raise OptionError(
                f"{layout.root} is partitioned by {_key_names(previous) or 'nothing'}, and this import by "
                f"{_key_names(layout) or 'nothing'}. Use the same keys, or another directory."
            )
        chosen = {name.lower() for name in retyped}
        fresh = {column.name.lower(): column for column in layout.columns}
        # Files name their own columns, so a renamed column is no reason to stop.
        evolution = Evolution(layout.root, self.options.on_schema_change or "evolve", is_own=True)
        kept = []
        for old in previous.columns:
            new = fresh.pop(old.name.lower(), replace(old, source=None))
            if {old.type, new.type} == {"timestamp", "timestamptz"}:
                raise OptionError(
                    f"{layout.root} holds {old.name!r} as {old.type}, and this import would add it as "
                    f"{new.type}. Set instants as it was, or replace the target's rows."
                )
            wider = type_name(widened(old.field.type, new.field.type, across_kinds=True))
            kind = new.type if old.name.lower() in chosen else wider if evolution.evolves else old.type
            kept.append(replace(new, name=old.name, type=kind))
        added = evolution.added(list(fresh), [column.name for column in kept if not column.source])
        remedy = "The files already there have that type: change it with map_column, or overwrite them"
        return replace(layout, columns=(*kept, *(fresh[name] for name in added)), remedy=remedy)

    def folders(
        self, layout: Layout, within: Scope, among: Collection[Partition] | None = None
    ) -> dict[Partition, str]:
        root = self.log.root
        if among is not None:
            named = {
                partition: root / _folder(_key_names(layout), partition)
                for partition in among
                if len(partition) == len(layout.partition_keys)
            }
            exist = root.store.each(root.store.exists, [folder.path for folder in named.values()])
            return {partition: str(named[partition]) for partition in compress(named, exist)}
        if not layout.partition_keys:
            return {(): str(root)} if root.store.exists(root.path) else {}
        paths: dict[Partition, str] = {(): root.path}
        for key in _key_names(layout):
            below = root.store.each(partial(_subfolders, root.store, key, within), paths.values())
            paths = {
                (*partition, value): path
                for partition, found in zip(paths, below, strict=True)
                for value, path in found
            }
        return {partition: root.store.prefix + path for partition, path in paths.items()}

    def place(self, layout: Layout, partitions: Sequence[Partition], fresh_name: str | None) -> Placement:
        return Placement(folders={p: str(self.log.root / _folder(_key_names(layout), p)) for p in partitions})


def _key_names(layout: Layout) -> list[str]:
    return [key.name for key in layout.partition_keys]


def _check_names(columns: Sequence[StoredColumn], keys: Sequence[PartitionKey]) -> None:
    if not columns:
        raise OptionError("Every column is a partition key, so the files would be empty. Leave one out.")
    taken = {column.name.lower() for column in columns}
    for key in keys:
        if key.name.lower() in taken:
            raise OptionError(
                f"The partition key {key.name!r} is also a column or another key. Give it another name, "
                "or partition by the column's own values with partition_by."
            )
        if not key.name or is_hidden(key.name):
            raise OptionError(f"Readers would skip folders of the partition key {key.name!r}. Rename it.")
        taken.add(key.name.lower())


def _folder(keys: Sequence[str], partition: Partition) -> str:
    return partition_name(keys, [value or NULL_PARTITION for value in partition])


def _subfolders(store: Store, key: str, within: Scope, path: str) -> list[tuple[str | None, str]]:
    """The value and path of each folder of one partition key."""
    if key in within:
        entries = [store.stat(f"{path}/{_folder([key], (within[key],))}")]
    else:
        entries = [*store.children(path)]
    prefix = f"{path}/{_folder([key], (None,)).removesuffix(NULL_PARTITION)}"
    paths = [entry.path for entry in entries if entry and entry.is_dir and entry.path.startswith(prefix)]
    values = (unescape(path.removeprefix(prefix)) for path in paths)
    return [
        (None if value == NULL_PARTITION else value, path) for value, path in zip(values, paths, strict=True)
    ]
