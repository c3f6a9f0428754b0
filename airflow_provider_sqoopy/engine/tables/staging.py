"""Writing one partition's rows to staged files of a sensible size."""

import io
import posixpath
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.databases.sql import Value
from airflow_provider_sqoopy.engine.formats.base import BatchWriter, FileFormat
from airflow_provider_sqoopy.engine.formats.registry import file_format
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.layout import Layout, Partition, Span

SIDE_FOLDER = "_lob"
# A writer may hold rows back, so a file is also closed after so many times its limit in Arrow's bytes.
_MOST_COMPRESSION = 16


@dataclass(frozen=True, kw_only=True)
class StagedFile:
    partition: Partition
    path: str
    """The path from the plan's staging."""
    size: int
    rows: int = 0
    checksum: int | None = None
    """The file's CRC-32; None for a side file, which holds large objects."""
    split: int | None = None
    span: Span | None = None
    """The span of the column `Layout.spanned`, if that holds no NULL."""

    @property
    def is_side_file(self) -> bool:
        return self.checksum is None


@dataclass(frozen=True)
class Staging:
    """Hands out the writers of a plan's files."""

    home: Location
    layout: Layout
    max_file_bytes: float

    @contextmanager
    def files(self, partition: Partition, folder: str = "") -> Iterator["PartFiles"]:
        """The block's rows are complete files, listed in `staged`, once it ends."""
        folder = folder or f"extra-{uuid.uuid4().hex[:12]}"
        with ExitStack() as open_file:
            files = PartFiles(self, folder, partition, open_file)
            yield files
        if all(column.holds != "large_object" for column in self.layout.columns):
            return
        for entry in self.home.store.children((self.home / folder / SIDE_FOLDER).path):
            path = posixpath.join(folder, SIDE_FOLDER, entry.name)
            files.staged.append(StagedFile(partition=partition, path=path, size=entry.size))


class PartFiles:
    def __init__(self, staging: Staging, folder: str, partition: Partition, open_file: ExitStack) -> None:
        self.staged: list[StagedFile] = []
        self._staging = staging
        self._folder = folder
        self._partition = partition
        self._format: FileFormat = file_format(staging.layout.format)
        self._schema = staging.layout.schema
        self._open_file = open_file
        self._current: tuple[BatchWriter, _CountingSink] | None = None
        self._rows = self._arrow_bytes = 0
        self._ends: list[Any] = []

    def write(self, batch: pa.RecordBatch) -> None:
        """Write the batch's leading columns, which are the layout's. Without rows, it still makes a file."""
        self._current = writer, sink = self._current or self._open_file.enter_context(self._file())
        if batch.num_rows:
            writer.write(pa.record_batch(batch.columns[: len(self._schema)], schema=self._schema))
            if spanned := self._staging.layout.spanned:
                values = batch.column(self._schema.get_field_index(spanned.name))
                self._ends += pc.min_max(values, skip_nulls=False).as_py().values()
        self._rows += batch.num_rows
        self._arrow_bytes += batch.nbytes
        if max(sink.size, self._arrow_bytes // _MOST_COMPRESSION) >= self._staging.max_file_bytes:
            self._open_file.close()

    @contextmanager
    def _file(self) -> Iterator[tuple[BatchWriter, "_CountingSink"]]:
        home = self._staging.home
        path = posixpath.join(self._folder, f"part-m-{len(self.staged):05}{self._format.suffix}")
        with home.store.open_write((home / path).path) as stream:
            for name, text in self._format.layout_files().items():  # So that it can be read where it waits.
                with home.store.open_write((home / self._folder / name).path) as layout_file:
                    layout_file.write(text)
            sink = _CountingSink(stream)
            with self._format.writer(cast(BinaryIO, sink), self._schema, home / self._folder) as writer:
                yield writer, sink
        ends = [] if None in self._ends else self._ends
        self.staged.append(
            StagedFile(
                partition=self._partition,
                path=path,
                size=sink.size,
                rows=self._rows,
                checksum=sink.crc,
                span=(Value.of(min(ends)), Value.of(max(ends))) if ends else None,
            )
        )
        self._current, self._rows, self._arrow_bytes, self._ends = None, 0, 0, []


class _CountingSink(io.RawIOBase):
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.size = self.crc = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size

    def write(self, data: Any) -> int:
        self._stream.write(data)
        self.crc = zlib.crc32(data, self.crc)
        count = memoryview(data).nbytes
        self.size += count
        return count
