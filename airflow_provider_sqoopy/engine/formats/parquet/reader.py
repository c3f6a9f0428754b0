"""Parquet files from any writer, a row group at a time."""

import io
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from airflow_provider_sqoopy.engine.formats.blocks import varint
from airflow_provider_sqoopy.engine.formats.conventions import Conventions, of_parquet
from airflow_provider_sqoopy.engine.formats.decoder import (
    BATCH_BYTES,
    FileDecoder,
    FileRows,
    check_row_count,
    rows_per_batch,
)
from airflow_provider_sqoopy.engine.formats.flattening import flat_rows
from airflow_provider_sqoopy.engine.formats.limits import (
    MAX_BYTES,
    MAX_DEPTH,
    check_bytes,
    check_depth,
    check_fields,
    check_items,
)
from airflow_provider_sqoopy.engine.formats.sqoop_columns import SqoopColumns

_READ_BUFFER = 256 * 1024
_PROBE_ROWS = 64
_CAUTIOUS_ROWS = 1024
_SMALL_CHUNK = 4096
# The property in which Sqoop keeps the real names.
_AVRO_SCHEMA = b"avro.schema"
# If every value were its dictionary's longest, a batch would be so many times its usual size.
_WORST_CASE_BATCHES = 2

_Reads = list[tuple[str, list[int]]]
"""Physical columns to read, with the unit for those of type INT96."""


class ParquetDecoder(FileDecoder):
    def names(self) -> list[str]:
        return self._sqoop.names(self._schema.names)

    def has_same_names(self, content: bytes) -> bool:
        start, footer = self._footer_start, _footer_of(content)
        if start and footer.startswith(start) and _AVRO_SCHEMA not in footer:
            return True
        return self._alike(content, "ns") is not None

    @cached_property
    def _footer_start(self) -> bytes:
        """A start of this small file's footer that holds all its names, or nothing.

        In Thrift's encoding the schema comes first, and the number of rows and the list of groups follow it.
        Those bytes may occur by chance too, but their last occurrence cannot lie within the schema.
        """
        footer = _footer_of(self.open().read())
        end = footer.rfind(b"\x00\x16" + varint(2 * max(self._parquet.metadata.num_rows, 0)) + b"\x19")
        return b"" if _AVRO_SCHEMA in footer else footer[: end + 1]

    def read(self, columns: Sequence[int]) -> Iterator[FileRows]:
        names = self.names()
        leaves = [leaf for index in columns for leaf in self._leaves[index]]
        int96 = [i for i in columns if any(self._is_int96(leaf) for leaf in self._leaves[i])]
        # In milliseconds no INT96 wraps. A second reading gives the finer digits.
        reads = [("ms" if int96 else "ns", leaves)]
        reads += [("ns", [leaf for index in int96 for leaf in self._leaves[index]])] if int96 else []
        by_kind = {is_int96: self._conventions(is_int96) for is_int96 in {False, bool(int96)}}
        conventions, row = [by_kind[index in int96] for index in columns], 1
        for batch, *finer in self._joined(reads) or self._stored(reads):
            nanoseconds = dict(zip(map(columns.index, int96), finer[0].columns if finer else (), strict=True))
            for piece in self._sqoop.convert(batch, row):
                named = piece.rename_columns([names[index] for index in columns])
                yield from flat_rows(named, row, conventions, nanoseconds if piece is batch else None)
                row += piece.num_rows
        check_row_count(row - 1, sum(self.lengths) or self._parquet.metadata.num_rows)

    def _stored(self, reads: _Reads) -> Iterator[Sequence[pa.RecordBatch]]:
        """The same rows, once for each of `reads`."""
        files = [(self._parquet if unit == "ns" else self._open(unit), leaves) for unit, leaves in reads]
        for group in range(self._parquet.num_row_groups):
            size = self._batch_rows(group, reads[0][1])
            yield from zip(*(_batches(file, group, leaves, size) for file, leaves in files), strict=True)

    def _joined(self, reads: _Reads) -> list[Sequence[pa.RecordBatch]]:
        """As `_stored`, but one batch with the following files. Nothing if the first of them is unlike."""
        if not self.following or not self._is_flat or self._sqoop.has_large_objects:
            return []
        parts, lengths, size = [], [], 0
        for content in chain([self.open().read()], self.following):
            readers = [self._alike(content, unit) for unit, _ in reads]
            metadata = readers[0] and readers[0].metadata
            if not metadata or metadata.num_row_groups != 1 or not _is_tiny(metadata.row_group(0)):
                break
            rows = metadata.num_rows
            part: list[Any] = [
                next(reader.iter_batches(min(rows, _CAUTIOUS_ROWS), [0], leaves, use_threads=False), None)
                for reader, (_, leaves) in zip(readers, reads, strict=True)
            ]
            if rows != metadata.row_group(0).num_rows or any(not b or b.num_rows != rows for b in part):
                break
            parts.append(part)
            lengths.append(rows)
            if (size := size + part[0].get_total_buffer_size()) > BATCH_BYTES:
                break
        if len(parts) < 2:
            return []
        self.lengths = lengths
        return [[pa.concat_batches(batches) for batches in zip(*parts, strict=True)]]

    def _alike(self, content: bytes, int96_unit: str) -> Any:
        """Arrow's reader of a small file, if it has this one's schema, writer and properties."""
        reader = pq.ParquetReader()
        reader.open(
            pa.BufferReader(content),
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
            arrow_extensions_enabled=True,
        )
        metadata, (schema, marks) = reader.metadata, self._likeness
        # `metadata.schema` would make a cycle, which keeps the footer until a full garbage collection.
        is_alike = pq.ParquetSchema(metadata).equals(schema)
        is_alike = is_alike and (metadata.created_by, metadata.metadata) == marks
        return reader if is_alike else None

    @cached_property
    def _likeness(self) -> tuple[pq.ParquetSchema, object]:
        metadata = self._parquet.metadata
        return metadata.schema, (metadata.created_by, metadata.metadata)

    @cached_property
    def _is_flat(self) -> bool:
        return not any(map(pa.types.is_nested, self._schema.types))

    @cached_property
    def _parquet(self) -> pq.ParquetFile:
        try:
            parquet = self._open("ns")
        except (OSError, pa.ArrowException) as error:
            if "too deeply nested" in str(error):
                check_depth(MAX_DEPTH + 1)
            raise
        return parquet

    @cached_property
    def _schema(self) -> pa.Schema:
        schema = self._parquet.schema_arrow
        check_fields(len(schema))
        return schema

    def _open(self, int96_unit: str) -> pq.ParquetFile:
        return pq.ParquetFile(
            self.open(),
            buffer_size=_READ_BUFFER,
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
        )

    @cached_property
    def _properties(self) -> dict[str, str]:
        pairs = (self._parquet.metadata.metadata or {}).items()
        return {key.decode(errors="replace"): value.decode(errors="replace") for key, value in pairs}

    @cached_property
    def _sqoop(self) -> SqoopColumns:
        schema = self._properties.get("parquet.avro.schema") or self._properties.get("avro.schema")
        return SqoopColumns(schema, self.location, self.options)

    @cached_property
    def _leaves(self) -> list[range]:
        """For each column, the positions of its physical columns."""
        leaves, start = [], 0
        for field in self._schema:
            leaves.append(range(start, start := start + _count_leaves(field.type)))
        return leaves

    def _is_int96(self, leaf: int) -> bool:
        return bool(self._parquet.schema.column(leaf).physical_type == "INT96")

    def _batch_rows(self, group: int, leaves: list[int]) -> int:
        metadata = self._parquet.metadata.row_group(group)
        if self._is_flat and _is_tiny(metadata):
            return min(int(metadata.num_rows), _CAUTIOUS_ROWS)
        self._check_chunks(group, leaves)
        chunks, rows = {leaf: metadata.column(leaf) for leaf in leaves}, max(metadata.num_rows, 1)
        stored = sum(chunk.total_uncompressed_size for chunk in chunks.values())
        check_bytes("a row", stored // rows, self.byte_limit)
        check_items(max(chunk.num_values for chunk in chunks.values()) // rows)
        size = rows_per_batch(rows, max(stored, 8 * sum(chunk.num_values for chunk in chunks.values())))
        # The mean says little where some rows may be far larger, or where values share their starts.
        if stored > MAX_BYTES or any("DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks.values()):
            size = min(size, _CAUTIOUS_ROWS)
        hiding = [
            leaf
            for leaf, c in chunks.items()
            if "DICTIONARY" in str(c.encodings) and "BYTE_ARRAY" in c.physical_type
        ]
        widest = sum(self._longest_in_dictionary(group, leaf) * chunks[leaf].num_values for leaf in hiding)
        return min(size, rows_per_batch(rows, widest // _WORST_CASE_BATCHES))

    def _check_chunks(self, group: int, leaves: list[int]) -> None:
        """Asked for a chunk's damaged metadata, Arrow ends the process. Starting to read it only raises."""
        hollow = pq.ParquetFile(
            _Hollow(self.file.size),
            metadata=self._parquet.metadata,
            buffer_size=_READ_BUFFER,
            pre_buffer=False,
        )
        try:
            next(_batches(hollow, group, leaves, 1), None)
        except OSError as error:
            if _Hollow.REACHED not in str(error):
                raise

    def _longest_in_dictionary(self, group: int, leaf: int) -> int:
        """A dictionary hides how large its values are. Arrow gives all of it with the first value."""
        if length := self._parquet.schema.column(leaf).length:
            return int(length)
        for batch in _batches(self._with_dictionaries, group, [leaf], _PROBE_ROWS):
            values = batch.column(0)
            while pa.types.is_nested(values.type):
                values = values.field(0) if pa.types.is_struct(values.type) else values.values
            if not pa.types.is_dictionary(values.type):  # A decimal, or a type of Arrow's own.
                return int(batch.nbytes // batch.num_rows)
            if len(values.dictionary):
                return int(pc.max(pc.binary_length(values.dictionary)).as_py())
            if self._parquet.metadata.row_group(group).column(leaf).total_uncompressed_size < _SMALL_CHUNK:
                break
        return _SMALL_CHUNK

    @cached_property
    def _with_dictionaries(self) -> pq.ParquetFile:
        leaves = range(len(self._parquet.schema))
        return pq.ParquetFile(
            self.open(),
            metadata=self._parquet.metadata,
            read_dictionary=[
                leaf for leaf in leaves if self._parquet.schema.column(leaf).physical_type == "BYTE_ARRAY"
            ],
            buffer_size=_READ_BUFFER,
            pre_buffer=False,
        )

    def _conventions(self, has_int96: bool) -> Conventions:
        from_java = (self._parquet.metadata.created_by or "").startswith("parquet-mr")
        from_hive = from_java and " hive_schema {" in str(self._parquet.schema)
        return of_parquet(
            self.options, self._properties, from_java=from_java, from_hive=from_hive, is_int96=has_int96
        )


class _Hollow(io.RawIOBase):
    """A file that has a size, and fails at its first read."""

    REACHED = "the data was reached"

    def __init__(self, size: int) -> None:
        self._size, self._position = size, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: object, /) -> int:
        raise OSError(self.REACHED)


def _footer_of(content: bytes) -> bytes:
    return content[-8 - int.from_bytes(content[-8:-4], "little") : -8]


def _is_tiny(group: pq.RowGroupMetaData) -> bool:
    """Whether it fits a batch even if each of its flat rows were as large as all of it."""
    return bool(0 < group.num_rows * group.total_byte_size <= BATCH_BYTES)


def _batches(parquet: pq.ParquetFile, group: int, leaves: list[int], size: int) -> Iterator[pa.RecordBatch]:
    # By position: names may repeat, and one with a dot would be taken for a path.
    yield from parquet.reader.iter_batches(size, [group], column_indices=leaves, use_threads=False)


def _count_leaves(kind: pa.DataType, depth: int = 0) -> int:
    check_depth(depth)
    if isinstance(kind, pa.BaseExtensionType):
        return _count_leaves(kind.storage_type, depth)
    return sum(_count_leaves(kind.field(index).type, depth + 1) for index in range(kind.num_fields)) or 1
