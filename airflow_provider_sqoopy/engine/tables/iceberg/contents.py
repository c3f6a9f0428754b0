"""The files of one snapshot, and their rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.control import run_parallel
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.formats.buffers import Mask, Positions
from airflow_provider_sqoopy.engine.tables.base import Access
from airflow_provider_sqoopy.engine.tables.iceberg import data_files, manifests
from airflow_provider_sqoopy.engine.tables.iceberg.data_files import Limits
from airflow_provider_sqoopy.engine.tables.iceberg.manifests import (
    DATA,
    EQUALITY_DELETES,
    POSITION_DELETES,
    ManifestEntry,
)
from airflow_provider_sqoopy.engine.tables.iceberg.metadata import Json, Metadata, SchemaField
from airflow_provider_sqoopy.engine.tables.iceberg.selection import PartitionFilter

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 4


class Shelf:
    """Keeps the manifests and manifest lists that have been read, since they never change."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self._lists: dict[str, list[Json]] = {}
        self._entries: dict[str, list[ManifestEntry]] = {}

    def manifests(self, url: str) -> list[Json]:
        if url not in self._lists:
            self._lists[url] = manifests.read_list(self.access.storage, url)
        return self._lists[url]

    def entries(self, manifest: Json, metadata: Metadata) -> list[ManifestEntry]:
        if (url := manifest["manifest_path"]) not in self._entries:
            self._entries[url] = manifests.read_entries(self.access.storage, manifest, metadata)
        return self._entries[url]

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Do `work` on several items at a time, since most of it is waiting for the store."""
        listed = list(items)
        if len(listed) < 2:
            return list(map(work, listed))
        return run_parallel(lambda item, _: work(item), listed, _THREADS, self.access.control)


class Contents:
    def __init__(self, shelf: Shelf, metadata: Metadata, snapshot: Json | None) -> None:
        self.shelf = shelf
        self.metadata = metadata
        self.snapshot = snapshot
        self._storage = shelf.access.storage

    @property
    def manifests(self) -> list[Json]:
        return self.shelf.manifests(self.snapshot["manifest-list"]) if self.snapshot else []

    @cached_property
    def entries(self) -> list[ManifestEntry]:
        found = self.shelf.each(lambda manifest: self.shelf.entries(manifest, self.metadata), self.manifests)
        return list(chain.from_iterable(found))

    @cached_property
    def files(self) -> dict[str, ManifestEntry]:
        """The data files by their URLs, oldest first."""
        data = (entry for entry in self.entries if entry.content == DATA)
        return {entry.url: entry for entry in sorted(data, key=lambda entry: entry.sequence)}

    def within(self, selection: PartitionFilter) -> Iterator[tuple[ManifestEntry, bool]]:
        """The data files that may have selected rows, and whether they have only such."""
        for file in self.files.values():
            if (verdict := selection.covers(self.metadata.spec(file.spec_id), file.partition)) is not False:
                yield file, bool(verdict)

    def deletes_of(self, file: ManifestEntry) -> list[ManifestEntry]:
        """The delete files that may name rows of a data file."""
        near = (*self._deletes[file.url], *self._deletes[file.spec_id, file.partition], *self._deletes[None])
        return [each for each in near if each.sequence - (each.content == EQUALITY_DELETES) >= file.sequence]

    def deleted(self, file: ManifestEntry) -> Positions:
        deletes = [each for each in self.deletes_of(file) if each.content == POSITION_DELETES]
        for each in deletes:
            _require_parquet(each)
        return data_files.read_deletes(self._storage, (each.url for each in deletes), file.url)

    def is_readable(self, file: ManifestEntry) -> bool:
        deletes = self.deletes_of(file)
        return all(_is_parquet(each) and each.content != EQUALITY_DELETES for each in (file, *deletes))

    def require_readable(self, file: ManifestEntry) -> None:
        for each in (file, *self.deletes_of(file)):
            _require_parquet(each)
            if each.content == EQUALITY_DELETES:
                raise OptionError(
                    f"{each.url} holds equality deletes, which sqoopy does not apply. "
                    "Compact the table first, as with Spark's rewrite_data_files."
                )

    def constants(self, file: ManifestEntry) -> dict[int, str | None]:
        spec = zip(self.metadata.spec(file.spec_id), file.partition, strict=True)
        return {field.source.id: value for field, value in spec if field.transform == "identity"}

    def batches(
        self,
        file: ManifestEntry,
        fields: Sequence[SchemaField],
        selection: PartitionFilter | None = None,
        limits: Limits | None = None,
    ) -> Iterator[tuple[int, pa.RecordBatch, Mask | None]]:
        """A file's batches, deleted rows too, each with its first position and which rows are selected."""
        _require_parquet(file)
        wanted = {field.id: field for field in (*(selection.sources if selection else ()), *fields)}
        place, mapping = self._storage.locate(file.url), self.metadata.properties.get(data_files.NAME_MAPPING)
        for start, batch in data_files.read_fields(
            place, [*wanted.values()], self.constants(file), mapping, limits
        ):
            self.shelf.access.control.check()
            columns = dict(zip(wanted, batch.columns, strict=True))
            mask = selection.mask(columns, len(batch)) if selection else None
            yield start, batch.select([[*wanted].index(field.id) for field in fields]), mask

    def rows(
        self,
        file: ManifestEntry,
        fields: Sequence[SchemaField],
        selection: PartitionFilter | None = None,
        limits: Limits | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """The rows that readers see. Some of those outside `limits` are left out."""
        self.require_readable(file)
        deleted = self.deleted(file)
        for start, batch, selected in self.batches(file, fields, selection, limits):
            stays = data_files.staying(deleted, start, len(batch)) & (True if selected is None else selected)
            if stays.any():
                yield batch if stays.all() else batch.filter(stays)

    def selected_positions(self, file: ManifestEntry, selection: PartitionFilter) -> Positions:
        parts = self.batches(file, [], selection)
        return data_files.united(
            *(start + np.flatnonzero(mask) for start, _, mask in parts if mask is not None)
        )

    def has_rows(self, selection: PartitionFilter) -> bool:
        return any(
            file.rows > sum(each.rows for each in self.deletes_of(file))
            or file.rows > len(self.deleted(file))
            if is_whole
            else len(np.setdiff1d(self.selected_positions(file, selection), self.deleted(file)))
            for file, is_whole in self.within(selection)
        )

    @cached_property
    def _deletes(self) -> dict[object, list[ManifestEntry]]:
        """By the data file that they name, else by partition. Under None are those of the whole table."""
        found: dict[object, list[ManifestEntry]] = defaultdict(list)
        for entry in self.entries:
            place = (entry.spec_id, entry.partition)
            if entry.content == POSITION_DELETES:
                found[entry.only_target or place].append(entry)
            elif entry.content == EQUALITY_DELETES:
                is_partitioned = any(field.transform != "void" for field in self.metadata.spec(entry.spec_id))
                found[place if is_partitioned else None].append(entry)
        return found


def _is_parquet(file: ManifestEntry) -> bool:
    return bool(file.file["file_format"].upper() == "PARQUET")


def _require_parquet(file: ManifestEntry) -> None:
    if not _is_parquet(file):
        raise OptionError(
            f"{file.url} is {file.file['file_format']}, and sqoopy reads only the Parquet files of an "
            "Iceberg table. Set write.format.default to parquet, and rewrite the table's files."
        )
