"""ORC files from any writer, a stripe or less at a time."""

import io
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.orc
import pyorc

from airflow_provider_sqoopy.engine.errors import DataError
from airflow_provider_sqoopy.engine.formats.conventions import Conventions, of_orc
from airflow_provider_sqoopy.engine.formats.decoder import (
    BATCH_BYTES,
    FileDecoder,
    FileRows,
    check_row_count,
    rows_per_batch,
)
from airflow_provider_sqoopy.engine.formats.flattening import flat_rows
from airflow_provider_sqoopy.engine.formats.limits import check_bytes
from airflow_provider_sqoopy.engine.formats.orc.footer import CheckedFooter, OrcFooter
from airflow_provider_sqoopy.engine.formats.shared_file import SharedFile
from airflow_provider_sqoopy.engine.storage.local import LocalStore

HUGE_STRIPE_BYTES = 96 * 1024 * 1024

ACID_COLUMNS = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"]


class OrcDecoder(FileDecoder):
    def names(self) -> list[str]:
        names: list[str] = self._orc.schema.names
        if names == ACID_COLUMNS:
            raise DataError(
                f"{self.file.url} belongs to a transactional table, whose files include deleted rows. "
                "Export the table with hive_table."
            )
        return names

    def read(self, columns: Sequence[int]) -> Iterator[FileRows]:
        conventions = self._conventions()
        row = 1
        try:
            for batch, nanoseconds in self._joined(list(columns)) or self._batches(list(columns)):
                yield from flat_rows(batch, row, [conventions] * len(columns), nanoseconds)
                row += batch.num_rows
        except (pyorc.errors.ORCError, pyorc.errors.ParseError, RuntimeError) as error:
            raise EOFError(error) from error
        check_row_count(row - 1, sum(self.lengths) or self._orc.nrows)

    def _joined(self, columns: list[int]) -> list[tuple[pa.RecordBatch, dict[int, Any]]]:
        """One batch with the following files. Nothing if the first of them is unlike."""
        batches, size = [], 0
        schema, conventions = self._orc.schema, self._conventions()
        for file in chain([self], map(self._decoder_of, self.following)) if self.following else ():
            if not (file._orc.schema.equals(schema) and file._conventions() == conventions):
                break
            batch, nanoseconds = next(file._batches(columns), (None, None))
            if not batch or nanoseconds or batch.num_rows != file._orc.nrows:
                break
            batches.append(batch)
            if (size := size + batch.get_total_buffer_size()) > BATCH_BYTES:
                break
        if len(batches) < 2:
            return []
        self.lengths = [batch.num_rows for batch in batches]
        return [(pa.concat_batches(batches), {})]

    def _decoder_of(self, content: bytes) -> "OrcDecoder":
        file = replace(self.file, size=len(content))
        return OrcDecoder(SharedFile(io.BytesIO(content)), self.location, file, self.options)

    def _conventions(self) -> Conventions:
        return of_orc(
            self.options,
            marked_julian=self._footer.is_julian,
            from_java=self._orc.writer == "ORC_JAVA",
            names_writer=self._footer.names_writer,
            from_spark=b"org.apache.spark.version" in self._orc.metadata,
        )

    @cached_property
    def _orc(self) -> pyarrow.orc.ORCFile:
        self._checked_footer.check_stripes(self.file.size)
        return pyarrow.orc.ORCFile(self.open())

    @cached_property
    def _checked_footer(self) -> CheckedFooter:
        return CheckedFooter(self.open(), self.byte_limit)

    @cached_property
    def _footer(self) -> OrcFooter:
        return OrcFooter(self._orc, self._checked_footer)

    def _batches(self, columns: list[int]) -> Iterator[tuple[pa.RecordBatch, dict[int, Any]]]:
        if not self._orc.nrows:
            return
        schema, done = self._orc.schema, 0
        size = self._footer.memory_size(columns)
        check_bytes("a row", size // self._orc.nrows, self.byte_limit)
        batch_rows = rows_per_batch(self._orc.nrows, size)
        huge = size // max(self._orc.nstripes, 1) > HUGE_STRIPE_BYTES
        timed = [index for index in columns if "timestamp[" in str(schema.field(index).type)]
        try:
            if not timed or _arrow_checks_times() or self._footer.has_only_ordinary_times:
                for batch in self._arrow_batches(columns, batch_rows, huge):
                    yield batch, {}
                    done += batch.num_rows
                return
        except pa.ArrowInvalid as error:
            if not timed or "out of range" not in str(error):
                raise
        # Arrow holds ORC's timestamps only from 1677 to 2262, so pyorc reads those columns from here on.
        slow = pyorc.Reader(self.open(), column_indices=timed, converters=_CONVERTERS)
        slow.seek(done)
        others = [index for index in columns if index not in timed]
        batches = _after(self._arrow_batches(others, batch_rows, huge), done) if others else None
        while done < self._orc.nrows:
            rest = next(batches, None) if batches else None
            records = list(islice(slow, batch_rows if rest is None else rest.num_rows))
            if not records:
                return
            arrays, nanoseconds = dict(zip(others, rest.columns if rest else (), strict=True)), {}
            for index, values in zip(timed, zip(*records, strict=True), strict=True):
                arrays[index] = _from_pyorc(values, schema.field(index).type, "us")
                nanoseconds[columns.index(index)] = _from_pyorc(values, schema.field(index).type, "ns")
            yield (
                pa.record_batch([arrays[i] for i in columns], [schema.names[i] for i in columns]),
                nanoseconds,
            )
            done += len(records)

    def _arrow_batches(self, columns: list[int], batch_rows: int, huge: bool) -> Iterator[pa.RecordBatch]:
        if huge:
            yield from self._stream_stripes([self._orc.schema.names[index] for index in columns], batch_rows)
            return
        everything = len(columns) == len(self._orc.schema)
        for index in range(self._orc.nstripes):
            stripe = self._orc.read_stripe(index, None if everything else columns)
            for start in range(0, stripe.num_rows, batch_rows):
                yield stripe[start : start + batch_rows]

    def _stream_stripes(self, names: list[str], batch_rows: int) -> Iterator[pa.RecordBatch]:
        from pyarrow import dataset  # Slow to import, but the only reader of part of a stripe.

        # It reads ahead on threads of its own, which must never call into Python: so, a local file.
        with tempfile.NamedTemporaryFile(prefix="sqoopy-") as copy:
            is_local = isinstance(self.location.store, LocalStore)
            if not is_local:
                shutil.copyfileobj(self.open(), copy, BATCH_BYTES)
                copy.flush()
            fragment = dataset.OrcFileFormat().make_fragment(
                pa.OSFile(self.location.path if is_local else copy.name)
            )
            yield from fragment.to_batches(
                columns=names, batch_size=batch_rows, batch_readahead=1, use_threads=False
            )


@cache
def _arrow_checks_times() -> bool:
    """Older releases of Arrow let a timestamp that they cannot hold wrap round."""
    sink = pa.BufferOutputStream()
    pyarrow.orc.write_table(pa.table({"far": pa.array([10**11], pa.timestamp("s"))}), sink)
    try:
        pyarrow.orc.ORCFile(sink.getvalue()).read_stripe(0)
    except pa.ArrowInvalid:
        return True
    return False


class _Nanoseconds(pyorc.converters.ORCConverter):
    @staticmethod
    def from_orc(seconds: int, nanoseconds: int, *_: object) -> int:
        return seconds * 10**9 + nanoseconds


class _Days(pyorc.converters.ORCConverter):
    @staticmethod
    def from_orc(days: int) -> int:
        return days


_CONVERTERS: Any = {pyorc.TypeKind.TIMESTAMP: _Nanoseconds, pyorc.TypeKind.DATE: _Days}


def _from_pyorc(values: Sequence[Any], kind: pa.DataType, unit: str) -> pa.Array:
    """With timestamps in "us", or in "ns", where those of far years wrap."""
    return pa.array([_value_in(unit, value, kind) for value in values], _type_in(unit, kind))


def _value_in(unit: str, value: Any, kind: pa.DataType) -> Any:
    if value is None or not (pa.types.is_nested(kind) or pa.types.is_timestamp(kind)):
        return value
    if pa.types.is_timestamp(kind):
        return value // 1000 if unit == "us" else (value + 2**63) % 2**64 - 2**63
    if pa.types.is_struct(kind):
        return tuple(_value_in(unit, member, field.type) for member, field in zip(value, kind, strict=True))
    if pa.types.is_map(kind):
        pairs = value.items()
        return [(_value_in(unit, k, kind.key_type), _value_in(unit, v, kind.item_type)) for k, v in pairs]
    return [_value_in(unit, item, kind.value_type) for item in value]


def _type_in(unit: str, kind: pa.DataType) -> pa.DataType:
    if pa.types.is_timestamp(kind):
        return pa.timestamp(unit, kind.tz)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_type_in(unit, field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_type_in(unit, kind.key_type), _type_in(unit, kind.item_type))
    return pa.list_(_type_in(unit, kind.value_type)) if pa.types.is_list(kind) else kind


def _after(batches: Iterator[pa.RecordBatch], skipped: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        if skipped < batch.num_rows:
            yield batch[skipped:]
        skipped = max(0, skipped - batch.num_rows)
