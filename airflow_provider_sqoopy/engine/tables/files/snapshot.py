"""A table of files as its last commit left it, and as its folders show it now."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import pyarrow as pa

from airflow_provider_sqoopy.engine.storage.base import Entry, Location, is_hidden
from airflow_provider_sqoopy.engine.tables.base import Loss, Origin, PublishedFile, Receipt, Snapshot
from airflow_provider_sqoopy.engine.tables.files.manifest import KnownFolder, Manifest
from airflow_provider_sqoopy.engine.tables.files.record import CommitRecord
from airflow_provider_sqoopy.engine.tables.layout import Layout, Partition, Scope, Span
from airflow_provider_sqoopy.engine.tables.rewriting import LiveFile, read_file

if TYPE_CHECKING:
    from airflow_provider_sqoopy.engine.tables.files.table import FileTable

AUDITED_FOLDERS = 32
"""A run looks for lost files in so many of the folders written last, and in so many others in turn."""


class FileSnapshot(Snapshot):
    def __init__(self, table: "FileTable", head: CommitRecord | None, is_settled: bool = True) -> None:
        """Unless it `is_settled`, the last commit's files are not all in place."""
        self.head = head
        self.version = head.number if head else 0
        self.layout = head.receipt.layout if head else None
        self.states = {name: state.value for name, state in head.states.items()} if head else {}
        self.listings: dict[str, list[Entry]] = {}
        """What each folder held when it was first looked at."""
        self._sizes: dict[str, dict[str, int]] = {}
        self._folders: dict[str, dict[Partition, str]] = {}
        self._table = table
        self._root = table.log.root
        self._is_settled = is_settled

    @cached_property
    def manifest(self) -> Manifest:
        return self._table.log.manifest(self.head)

    def file_count(self) -> int:
        return sum(len(folder.files) for _, folder in self.manifest.items())

    def receipt(self, run_key: str) -> Receipt | None:
        record = self._table.log.receipt(run_key)
        return record.receipt if record else None

    def entries(self, directory: str) -> list[Entry]:
        if directory not in self.listings:
            self.listings[directory] = self._root.store.children(self._root.resolve(directory).path)
        return self.listings[directory]

    def sizes(self, directory: str) -> dict[str, int]:
        """The size of each data file in a folder or below it, by its path from there."""
        if directory not in self._sizes:
            sizes = {}
            for entry in self.entries(directory):
                if is_hidden(name := entry.name):
                    continue
                for file in self._root.store.data_files(entry.path) if entry.is_dir else (entry,):
                    sizes[name + file.path.removeprefix(entry.path)] = file.size
            self._sizes[directory] = sizes
        return self._sizes[directory]

    def list_together(self, directories: Iterable[str]) -> None:
        """List folders ahead of their use, so that the round trips overlap."""
        self._root.store.each(self.sizes, set(directories) - self._sizes.keys())

    def folders(self, layout: Layout, within: Scope) -> Mapping[Partition, str]:
        """The URL of each partition that existed `within` a scope when that was first looked at."""
        key = repr((layout.partition_keys, within))
        if key not in self._folders:
            self._folders[key] = self._table.folders(layout, within)
        return self._folders[key]

    def files(self, folders: Mapping[Partition, str], span_column: str = "") -> Iterator[LiveFile]:
        """The files in the folders at these URLs."""
        self.list_together(map(self._table.directory, folders.values()))
        for partition, url in folders.items():
            directory = self._table.directory(url)
            folder = self.manifest.get(directory) or KnownFolder(partition=partition)
            for name, size in self.sizes(directory).items():
                known = file if (file := folder.files.get(name)) and file.size == size else None
                yield LiveFile(
                    partition=partition,
                    directory=directory,
                    name=name,
                    location=self._root.resolve(directory, name),
                    size=size,
                    checksum=known.checksum if known else None,
                    by_increment=bool(known and known.by_increment),
                    span=known.span if known and folder.span_column == span_column else None,
                )

    def has_data(self, layout: Layout | None = None) -> bool:
        folders: Iterable[Location] = chain([self._root], self._table.other_folders())
        if layout and (static := layout.static_partition):
            folders = map(self._table.access.storage.locate, self._table.folders(layout, static).values())
        return any(any(folder.store.data_files(folder.path)) for folder in folders)

    def occupied(self, layout: Layout, partitions: Sequence[Partition]) -> str | None:
        folders = self._table.place(layout, partitions, None).folders
        self.list_together(map(self._table.directory, folders.values()))
        return self._first_with_data(folders)

    def holds(self, file: PublishedFile) -> bool:
        location = self._root.resolve(file.directory, file.name)
        entry = location.store.stat(location.path)
        return bool(entry and entry.size == file.size and file.checksum in (None, location.checksum()))

    def rows(
        self,
        layout: Layout,
        columns: Sequence[str] = (),
        span: Span | None = None,
        scope: Scope | None = None,
    ) -> Iterator[tuple[Partition, pa.RecordBatch]]:
        span_column = layout.spanned.span_name if layout.spanned else ""

        def is_outside(other: Span | None) -> bool:
            return bool(
                span and other and (other[0].python > span[1].python or span[0].python > other[1].python)
            )

        def may_hold(url: str) -> bool:
            known = self.manifest.get(self._table.directory(url))
            if not (known and known.files) or known.has_other_files or known.span_column != span_column:
                return True
            return not all(is_outside(file.span) for file in known.files.values())

        folders = self.folders(layout, layout.static_partition if scope is None else scope)
        files = self.files(
            {partition: url for partition, url in folders.items() if may_hold(url)}, span_column
        )
        for file in sorted(files, key=lambda file: file.span is None):
            if not is_outside(file.span):
                for batch in read_file(file.location, layout, self._table.access.control, columns):
                    yield file.partition, batch

    def dropped(self, layout: Layout, scope: Scope) -> list[Partition]:
        known = [
            f.partition for _, f in self.manifest.items() if f.files and layout.is_within(f.partition, scope)
        ]
        left = self.folders(layout, scope) if layout.partition_keys else known
        return [partition for partition in known if partition not in left]

    def origins(self, layout: Layout, scopes: Sequence[Scope]) -> Iterator[Origin]:
        found = set()
        for scope in scopes:
            for directory in map(self._table.directory, self.folders(layout, scope).values()):
                folder = self.manifest.get(directory)
                if folder and folder.origin and folder.origin not in found and self.sizes(directory):
                    found.add(folder.origin)
                    yield folder.origin

    def loss(self, layout: Layout, since: int) -> Loss | None:
        """A partition that was dropped whole is no loss, as long as some other one is left."""
        if not self._is_settled:
            return None
        if self._root.store.atomic and not self._root.store.exists(self._root.path):
            return Loss(f"{self._root} was deleted")
        scope, logs = layout.static_partition, self._table.log.scoped_logs()
        for manifest in (self.manifest, *(log.manifest(log.head()) for log in logs)):
            for directory, folder in manifest.items():
                if folder.reset_after >= since and layout.is_within(folder.partition, scope):
                    return Loss(
                        f"another import overwrote {self._root.resolve(directory)}", is_overwrite=True
                    )
        audited = self._audited(layout)
        urls = self._table.folders(layout, scope, {folder.partition for folder in audited.values()})
        left = audited.keys() & set(map(self._table.directory, urls.values()))
        if audited and not left and not self._first_with_data(self._table.folders(layout, scope)):
            return Loss(f"the files of {self._root.resolve(next(iter(audited)))} were deleted")
        self.list_together(left)
        for directory in sorted(left):
            if name := self._lost_file(directory, audited[directory], layout):
                return Loss(f"{self._root.resolve(directory, name)} was deleted or changed")
        return None

    def _first_with_data(self, folders: Mapping[Partition, str]) -> str | None:
        return next((url for url in folders.values() if self.sizes(self._table.directory(url))), None)

    def _audited(self, layout: Layout) -> dict[str, KnownFolder]:
        known = [
            (directory, folder)
            for directory, folder in self.manifest.items()
            if folder.files and layout.is_within(folder.partition, layout.static_partition)
        ]
        turns = -(-len(known) // AUDITED_FOLDERS) or 1
        newest = sorted(known, key=lambda pair: -pair[1].written)[:AUDITED_FOLDERS]
        return dict([*newest, *sorted(known, key=lambda pair: pair[0])[self.version % turns :: turns]])

    def _lost_file(self, directory: str, folder: KnownFolder, layout: Layout) -> str | None:
        """A file that is gone, unless another program has put as many rows in its place, as by compacting."""
        sizes = self.sizes(directory)
        gone = {
            name: file
            for name, file in folder.files.items()
            if sizes.get(name) != file.size and file.rows != 0
        }
        others = [name for name in sizes if name in gone or name not in folder.files]
        if others and not gone.keys() <= sizes.keys():  # No compaction leaves every name in place.
            if any(file.rows is None for file in gone.values()):
                return None
            first, control = [layout.columns[0].name], self._table.access.control
            files = (self._root.resolve(posixpath.join(directory, name)) for name in others)
            found = sum(len(batch) for file in files for batch in read_file(file, layout, control, first))
            surplus = found - sum(file.rows or 0 for file in gone.values())
            if surplus == 0 or (surplus > 0 and folder.has_other_files):
                return None
        return next(iter(gone), None)
