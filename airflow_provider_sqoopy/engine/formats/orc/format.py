"""Writing ORC."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import orc

from airflow_provider_sqoopy.engine.formats.base import BatchWriter
from airflow_provider_sqoopy.engine.formats.buffers import as_numbers
from airflow_provider_sqoopy.engine.formats.columnar import ColumnarFormat
from airflow_provider_sqoopy.engine.formats.moments import MICROS, as_stored, refuse_moments
from airflow_provider_sqoopy.engine.formats.orc.tail import MAGIC, Part, Tail
from airflow_provider_sqoopy.engine.storage.base import Location

STRIPE_BYTES = 32 << 20
_LONG_STRING_BYTES = 2 << 20


class OrcFormat(ColumnarFormat):
    codecs = {  # noqa: RUF012
        **{name: name for name in ("snappy", "zlib", "zstd", "lz4")},
        "gzip": "zlib",
        "deflate": "zlib",
        "none": "uncompressed",
    }
    hive_codecs = ("snappy", "zlib", "gzip", "deflate", "none")

    def stored_type(self, arrow_type: pa.DataType) -> pa.DataType:
        return pa.string() if pa.types.is_decimal256(arrow_type) else arrow_type

    @contextmanager
    def writer(self, sink: BinaryIO, schema: pa.Schema, folder: Location) -> Iterator[BatchWriter]:
        writer = _Writer(self, sink, pa.schema([field.remove_metadata() for field in schema]))
        try:
            yield writer
        except BaseException:
            with suppress(Exception):
                writer.file.close()
            raise
        writer.close()


class _Writer:
    """A file is written in up to three parts, since Arrow's writer has two faults.

    It garbles a fraction of a second before 1970, so pyorc takes over at the first of those. And for its
    statistics it copies a string twenty times, so from the first long one, strings are written as bytes.
    Both are encoded alike.
    """

    def __init__(self, file_format: OrcFormat, sink: BinaryIO, schema: pa.Schema) -> None:
        self._options, self._codec, self._sink, self._schema = (
            file_format.options,
            file_format.codec,
            sink,
            schema,
        )
        self._tail: Tail | None = None
        self._written = 0
        self._uses_pyorc = self._has_long_strings = False
        sink.write(MAGIC)
        self._start_part()

    def write(self, batch: pa.RecordBatch) -> None:
        timestamps = [n for n, field in enumerate(batch.schema) if pa.types.is_timestamp(field.type)]
        is_early = sum(self._has_early_fractions(batch.schema.names[n], batch.column(n)) for n in timestamps)
        is_long = batch.nbytes > _LONG_STRING_BYTES and any(map(_has_long_string, batch.columns))
        if (is_early and not self._uses_pyorc) or (is_long and not self._has_long_strings):
            self._end_part()
            self._uses_pyorc |= bool(is_early)
            self._has_long_strings |= is_long
            self._start_part()
        batch = as_stored(batch, self._options)
        if self._has_long_strings:
            arrays = [array.view(_as_bytes(array.type)) for array in batch.columns]
            batch = pa.RecordBatch.from_arrays(arrays, schema=self._schema)
        if self._uses_pyorc:
            self.file.writerows(zip(*map(_for_pyorc, batch.columns), strict=True))
        else:
            self.file.write(pa.Table.from_batches([batch], self._schema))

    def close(self) -> None:
        tail, engine = self._end_part(), self._options.hive.engine
        if self._has_long_strings:  # Readers would take a string without a least value for NULL.
            tail.hide_indexes()
        if self._options.for_hive:
            tail.mark_calendar(engine.is_julian("orc"))
            if engine.has_old_orc_reader:
                tail.pass_for_hive_2()
            if engine.misreads_timestamp_statistics and any(map(pa.types.is_timestamp, self._schema.types)):
                tail.hide_indexes()
        self._sink.write(bytes(tail))

    def _has_early_fractions(self, name: str, array: pa.Array) -> bool:
        if (pc.min(array.view(pa.int64())).as_py() or 0) >= 0:
            return False
        seconds, fractions = np.divmod(as_numbers(array, pa.int64()), MICROS)
        early, options = (seconds < 0) & (fractions > 0), self._options
        why = "it has no way to write the last second of 1969 with a fraction"
        refuse_moments(options, name, array, (seconds == -1) & (fractions >= 1000), why)
        if options.for_hive and options.hive.engine.misreads_small_fractions:
            why = f"before 1970, {options.hive.engine} misreads a fraction below a millisecond"
            refuse_moments(options, name, array, early & (fractions < 1000), why)
        return bool(early.any())

    def _start_part(self) -> None:
        if self._has_long_strings:
            self._schema = pa.schema([field.with_type(_as_bytes(field.type)) for field in self._schema])
        self._part = Part(self._sink)
        self.file: Any = self._pyorc_writer() if self._uses_pyorc else self._arrow_writer(self._part)

    def _end_part(self) -> Tail:
        tail = self._part.end(self.file)
        if self._tail:
            self._tail.extend(tail, self._written, self._part.size)
        self._tail, self._written = self._tail or tail, self._written + self._part.size
        return self._tail

    def _arrow_writer(self, sink: Any) -> orc.ORCWriter:
        writer = orc.ORCWriter(sink, compression=self._codec, stripe_size=STRIPE_BYTES)
        writer.write(self._schema.empty_table())
        return writer

    def _pyorc_writer(self) -> Any:
        import pyorc

        self._arrow_writer(empty := io.BytesIO()).close()
        kinds = pyorc.TypeKind
        return pyorc.Writer(
            self._part,  # type: ignore[arg-type]
            pyorc.Reader(empty).schema,
            compression=pyorc.CompressionKind[self._codec.upper().replace("UNCOMPRESSED", "NONE")],
            stripe_size=STRIPE_BYTES,
            converters={kinds.TIMESTAMP: _Micros, kinds.DATE: _Number, kinds.DECIMAL: _Number},  # type: ignore[dict-item]
        )


def _has_long_string(array: pa.Array) -> bool:
    return (
        pa.types.is_string(array.type) and (pc.max(pc.binary_length(array)).as_py() or 0) > _LONG_STRING_BYTES
    )


def _as_bytes(kind: pa.DataType) -> pa.DataType:
    return pa.binary() if pa.types.is_string(kind) else kind


class _Micros:
    from_orc = None

    @staticmethod
    def to_orc(micros: int, *_: object) -> tuple[int, int]:
        return micros // MICROS, micros % MICROS * 1000


class _Number:
    from_orc = None

    @staticmethod
    def to_orc(*arguments: Any) -> int:
        return int(arguments[-1])


def _for_pyorc(array: pa.Array) -> list[Any]:
    kind = array.type
    if pa.types.is_temporal(kind):
        array = array.view(pa.int32() if pa.types.is_date(kind) else pa.int64())
    elif pa.types.is_decimal(kind):
        array = array.view(pa.decimal128(kind.precision, 0))
    return list(array.to_pylist())
