"""Writing Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from airflow_provider_sqoopy.engine.formats.base import BatchWriter
from airflow_provider_sqoopy.engine.formats.columnar import ColumnarFormat
from airflow_provider_sqoopy.engine.formats.large_objects import is_large_object
from airflow_provider_sqoopy.engine.formats.moments import as_stored, engine_marks
from airflow_provider_sqoopy.engine.formats.options import OutputFormat
from airflow_provider_sqoopy.engine.storage.base import Location

ROW_GROUP_BYTES = 16 << 20
_SAMPLE_ROWS, _FEWEST_SAMPLED, _SAMPLE_BYTES = 2048, 16, 2 << 20
_SMALL_FILE_BYTES = 4 << 20
_LONGEST_STATISTIC = 4096


class ParquetFormat(ColumnarFormat):
    codecs = {name: name for name in ("snappy", "zstd", "gzip", "lz4", "brotli", "none")}  # noqa: RUF012
    hive_codecs = ("snappy", "gzip", "none")

    @contextmanager
    def writer(self, sink: BinaryIO, schema: pa.Schema, folder: Location) -> Iterator[BatchWriter]:
        writer = _Writer(self, sink, schema)
        try:
            yield writer
            writer.flush()
        except BaseException:
            with suppress(Exception):
                writer.close()
            raise
        writer.close()


class _Writer:
    def __init__(self, file_format: ParquetFormat, sink: BinaryIO, schema: pa.Schema) -> None:
        self._format = file_format
        self._sink = sink
        self._schema = pa.schema([_with_id_only(field) for field in schema])
        self._fields = schema
        self._batches: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._file: pq.ParquetWriter | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        self._batches.append(as_stored(batch, self._format.options))
        self._held_bytes += batch.nbytes
        if self._held_bytes >= ROW_GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        table = pa.Table.from_batches(self._batches, self._schema)
        self._batches, self._held_bytes = [], 0
        self._file = self._file or self._open(table)
        if table.num_rows:
            self._file.write_table(table, row_group_size=table.num_rows)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _open(self, first_rows: pa.Table) -> pq.ParquetWriter:
        for_hive = self._format.options.for_hive
        sample = _sample(first_rows)
        repeating = [name for name in sample.column_names if _repeats(sample[name])]
        may_stay_plain = not self._format.options.compression and first_rows.nbytes > _SMALL_FILE_BYTES
        plain = set(_incompressible(sample)) - set(repeating) if may_stay_plain else set()
        codecs = {name: "none" if name in plain else self._format.codec for name in first_rows.column_names}
        return pq.ParquetWriter(
            self._sink,
            self._schema.with_metadata(_marks(self._format.options)) if for_hive else self._schema,
            version="1.0" if for_hive else "2.6",  # Impala before 4 reads only the encodings of 1.0.
            compression=codecs if plain else self._format.codec,
            use_dictionary=repeating,
            use_deprecated_int96_timestamps=for_hive,
            write_statistics=[field.name for field in self._fields if not _may_be_large(field, first_rows)],
            write_page_checksum=True,
            write_batch_size=_batch_rows(first_rows),
        )


def _marks(options: OutputFormat) -> dict[str, str]:
    """What tells later versions of Hive and Spark how dates and times are meant."""
    is_julian = options.hive.engine.is_julian("parquet")
    return engine_marks(options) | {"writer.date.proleptic": str(not is_julian).lower()}


def _with_id_only(field: pa.Field) -> pa.Field:
    kept = {name: value for name, value in (field.metadata or {}).items() if name == b"PARQUET:field_id"}
    return field.with_metadata(kept) if kept else field.remove_metadata()


def _may_be_large(field: pa.Field, first_rows: pa.Table) -> bool:
    """Finding a column's least and greatest value copies each six times, and long ones are not stored."""
    if not (pa.types.is_string(field.type) or pa.types.is_binary(field.type)):
        return False
    longest = pc.max(pc.binary_length(first_rows[field.name])).as_py() or 0
    return is_large_object(field) or longest > _LONGEST_STATISTIC


def _sample(rows: pa.Table) -> pa.Table:
    fitting = _SAMPLE_BYTES * rows.num_rows // max(rows.nbytes, 1)
    return rows.slice(0, min(_SAMPLE_ROWS, max(fitting, _FEWEST_SAMPLED)))


def _repeats(sample: pa.ChunkedArray) -> bool:
    """Whether a dictionary is likely to pay for its hashing."""
    return bool(pc.count_distinct(sample).as_py() * 4 <= len(sample) - sample.null_count)


def _incompressible(sample: pa.Table) -> list[str]:
    """The columns that Snappy shrinks by less than an eighth, such as hashes and images."""
    if sample.nbytes > ROW_GROUP_BYTES:  # A copy of such values would cost too much memory.
        return []
    written: list[pq.FileMetaData] = []
    options = {"use_dictionary": False, "write_statistics": False, "metadata_collector": written}
    pq.write_table(sample, pa.BufferOutputStream(), compression="snappy", **options)
    chunks = map(written[0].row_group(0).column, range(written[0].num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.total_compressed_size > max(chunk.total_uncompressed_size * 7 / 8, 2 * _SAMPLE_ROWS)
    ]


def _batch_rows(table: pa.Table) -> int:
    """Pages are cut only between these many rows, and long values must not make them huge."""
    return int(max(1, min(8192, (4 << 20) * table.num_rows // max(table.nbytes, 1))))
