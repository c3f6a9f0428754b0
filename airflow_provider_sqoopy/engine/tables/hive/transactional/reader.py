"""The rows of a full ACID table's file that a snapshot shows."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.formats.buffers import Mask, Positions
from airflow_provider_sqoopy.engine.formats.data_file import DataFile, ReadOptions
from airflow_provider_sqoopy.engine.formats.decoder import FileRows
from airflow_provider_sqoopy.engine.formats.orc.events import EventDecoder
from airflow_provider_sqoopy.engine.formats.reading import FileReader
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from airflow_provider_sqoopy.engine.tables.hive.transactional.transaction import Committed
from airflow_provider_sqoopy.engine.tables.scan import Scan

_BUCKET = re.compile(r"(?:bucket_)?(\d+)")

_Deleted = dict[tuple[int, int], Positions]
"""The sorted row ids that are deleted, by write id and bucket."""


@dataclass(frozen=True)
class FilePlace:
    """Where a file lies. If its rows have no ids of their own, Hive makes them from this."""

    partition: int
    folder: str
    write_id: int
    statement: int


@dataclass(frozen=True)
class Visibility:
    writes: Committed
    deletes: tuple[tuple[DataFile, ...], ...]
    """Each partition's files of delete events."""
    places: tuple[FilePlace, ...]
    """Where each file of the scan lies."""


class _OrcFile(FileReader):
    def row_count(self) -> int:
        with self._open() as decoder:
            assert isinstance(decoder, EventDecoder)
            return decoder.row_count

    def events(self) -> Iterator[list[Positions]]:
        with self._open() as decoder:
            assert isinstance(decoder, EventDecoder)
            yield from decoder.events()


class VisibleRows(_OrcFile):
    def __init__(self, scan: Scan, number: int, storage: Storage, options: ReadOptions) -> None:
        super().__init__(storage.locate(scan.files[number].url), scan.files[number], options)
        self._scan, self._number, self._storage = scan, number, storage

    def read(self, only: Collection[str] | None = None) -> Iterator[FileRows]:
        shown = self._shown()
        for rows in super().read(only):
            kept = shown[rows.numbers - 1]
            bad = tuple(row for row in rows.bad if shown[row.number - 1])
            batch = rows.batch if kept.all() else rows.batch.filter(pa.array(kept))
            yield replace(rows, batch=batch, numbers=rows.numbers[kept], bad=bad)

    def _shown(self) -> Mask:
        visibility = _visibility(self._scan.details)
        place, writes = visibility.places[self._number], visibility.writes
        deleted = _deleted(_Deletes(visibility.deletes[place.partition], writes, self._storage))
        parts = [
            _is_committed(current, writes) & ~_among(deleted, original, bucket, row)
            for original, bucket, row, current in self.events()
        ]
        if parts:
            return np.concatenate(parts)
        bucket_number = _bucket(self._file)
        gone = deleted.get((place.write_id, 1 << 29 | bucket_number << 16 | max(place.statement, 0)))
        if gone is None:
            return np.ones(self.row_count(), np.bool_)
        earlier = (
            file
            for file, other in zip(self._scan.files[: self._number], visibility.places, strict=False)
            if other == place and _bucket(file) == bucket_number
        )
        first = sum(_open(file, self._storage).row_count() for file in earlier)
        return ~np.isin(np.arange(first, first + self.row_count()), gone)


@dataclass(frozen=True)
class _Deletes:
    files: Sequence[DataFile]
    writes: Committed
    storage: Storage

    def __hash__(self) -> int:
        return hash(tuple(file.url for file in self.files))


@lru_cache(maxsize=1)
def _visibility(details: str) -> Visibility:
    return serial.loads(Visibility, details.encode())


@lru_cache(maxsize=4)  # The files of a partition are read one after another.
def _deleted(deletes: _Deletes) -> _Deleted:
    parts = defaultdict(list)
    for file in deletes.files:
        for *ids, current in _open(file, deletes.storage).events():
            counts = _is_committed(current, deletes.writes)
            original, bucket, row = (column[counts] for column in ids)
            for key, run in _runs(original, bucket):
                parts[key].append(row[run])
    return {key: np.unique(np.concatenate(rows)) for key, rows in parts.items()}


def _among(deleted: _Deleted, original: Positions, bucket: Positions, row: Positions) -> Mask:
    found = np.zeros(len(row), np.bool_)
    for key, run in _runs(original, bucket) if deleted else ():
        if (gone := deleted.get(key)) is not None:
            found[run] = gone.take(np.searchsorted(gone, row[run]), mode="clip") == row[run]
    return found


def _runs(original: Positions, bucket: Positions) -> Iterator[tuple[tuple[int, int], slice]]:
    """The stretches that share a write id and a bucket."""
    starts = np.flatnonzero(np.diff(original, prepend=-1) | np.diff(bucket, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(original)], strict=False):
        yield (int(original[start]), int(bucket[start])), slice(start, end)


def _is_committed(write_ids: Positions, writes: Committed) -> Mask:
    return (write_ids <= writes.highest) & ~np.isin(write_ids, writes.missing)


def _bucket(file: DataFile) -> int:
    match = _BUCKET.match(file.url.rpartition("/")[2])
    return int(match[1]) if match else 0


def _open(file: DataFile, storage: Storage) -> _OrcFile:
    return _OrcFile(storage.locate(file.url), file, ReadOptions(decoder="events"))
