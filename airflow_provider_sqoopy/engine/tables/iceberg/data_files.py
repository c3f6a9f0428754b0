"""Reading a table's Parquet files by field id, and their position deletes."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from airflow_provider_sqoopy.engine.errors import DataError, SourceChangedError
from airflow_provider_sqoopy.engine.formats.buffers import Mask, Positions
from airflow_provider_sqoopy.engine.formats.decoder import rows_per_batch
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from airflow_provider_sqoopy.engine.tables.iceberg import values
from airflow_provider_sqoopy.engine.tables.iceberg.manifests import PATH_ID, POSITION_ID, ManifestEntry
from airflow_provider_sqoopy.engine.tables.iceberg.metadata import SchemaField

FIELD_ID = b"PARQUET:field_id"
NAME_MAPPING = "schema.name-mapping.default"
NO_POSITIONS: Positions = np.empty(0, np.int64)

_DELETES = pa.schema(
    [
        pa.field("file_path", pa.dictionary(pa.int32(), pa.string()), False, {FIELD_ID: str(PATH_ID)}),
        pa.field("pos", pa.int64(), False, {FIELD_ID: str(POSITION_ID)}),
    ]
)
_READ_BUFFER = 1 << 20
_ROWS_OF_NUMBERS = 1 << 20


@dataclass(frozen=True)
class Limits:
    """The values of one field that are wanted: numbers, dates or timestamps, as Iceberg stores them."""

    field: SchemaField
    low: Any
    high: Any

    def may_be_in(self, file: ManifestEntry) -> bool:
        bounds = file.bounds(self.field.id)
        return not bounds or self._meet(*(values.from_bytes(end, self.field.type) for end in bounds))

    def may_be_among(self, statistics: pq.Statistics | None) -> bool:
        if not (statistics is not None and statistics.has_min_max):
            return True
        return self._meet(values.as_stored(statistics.min), values.as_stored(statistics.max))

    def _meet(self, low: Any, high: Any) -> bool:
        return bool(low <= self.high and self.low <= high)


@contextmanager
def open_parquet(file: Location, **options: Any) -> Iterator[pq.ParquetFile]:
    try:
        stream = file.store.open_read(file.path)
    except FileNotFoundError:
        raise SourceChangedError(
            f"{file} belongs to the table's snapshot, and is missing. "
            "If that has expired, run the job again. Otherwise restore the file."
        ) from None
    with stream:
        try:
            yield pq.ParquetFile(
                stream,
                buffer_size=_READ_BUFFER,
                pre_buffer=False,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
                **options,
            )
        except pa.ArrowInvalid as error:
            raise DataError(f"{file} is cut short or damaged ({error}). Restore it.") from None


def columns_by_id(schema: pa.Schema, name_mapping: str | None, url: str) -> dict[int, int]:
    """The position of each field in a file. One that was taken over from Hive has only names."""
    found = {int(f.metadata[FIELD_ID]): n for n, f in enumerate(schema) if FIELD_ID in (f.metadata or ())}
    if found:
        return found
    if not name_mapping:
        raise DataError(f"{url} has no field ids, and its table has no {NAME_MAPPING}. Set that property.")
    ids = {name: entry.get("field-id") for entry in json.loads(name_mapping) for name in entry["names"]}
    return {ids[name]: number for number, name in enumerate(schema.names) if ids.get(name)}


def constant(text: str | None, field: SchemaField, rows: int) -> pa.Array:
    """A column that a file lacks: its partition's value, or NULL."""
    value = None if text is None else values.from_text(text, field.type)
    return pa.repeat(pa.scalar(value, values.arrow_type(field.type)), rows)


def read_fields(
    file: Location,
    fields: Sequence[SchemaField],
    constants: Mapping[int, str | None],
    name_mapping: str | None,
    limits: Limits | None = None,
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """A file's batches, deleted rows too, each with its first position. Fields have their current types."""
    with open_parquet(file) as parquet:
        schema, footer = parquet.schema_arrow, parquet.metadata
        positions = columns_by_id(schema, name_mapping, str(file))
        leaves = {parquet.schema.column(leaf).path: leaf for leaf in reversed(range(footer.num_columns))}
        present = {
            field.id: leaves[schema.names[positions[field.id]]] for field in fields if field.id in positions
        }
        chosen = sorted(present.values()) or [0]
        are_numbers = len(fields) < 4 and all(field.type in ("int", "long") for field in fields)
        limited, start = positions.get(limits.field.id) if limits else None, 0
        for number in range(footer.num_row_groups):
            group = footer.row_group(number)
            if (
                limits
                and limited is not None
                and not limits.may_be_among(group.column(leaves[schema.names[limited]]).statistics)
            ):
                start += group.num_rows
                continue
            size = (
                _ROWS_OF_NUMBERS if are_numbers else rows_per_batch(group.num_rows, 2 * group.total_byte_size)
            )
            for batch in parquet.reader.iter_batches(
                size, [number], column_indices=chosen, use_threads=False
            ):
                arrays = [
                    batch.column(chosen.index(present[field.id])).cast(values.arrow_type(field.type))
                    if field.id in present
                    else constant(constants.get(field.id), field, len(batch))
                    for field in fields
                ]
                yield start, pa.record_batch(arrays, [field.name for field in fields])
                start += len(batch)


def read_deletes(storage: Storage, delete_files: Iterable[str], data_file: str) -> Positions:
    """The sorted positions that these files delete from one data file."""
    found = [NO_POSITIONS]
    for url in delete_files:
        with open_parquet(storage.locate(url), read_dictionary=["file_path"]) as parquet:
            for batch in parquet.iter_batches(
                _ROWS_OF_NUMBERS, columns=["file_path", "pos"], use_threads=False
            ):
                paths = batch.column(0)
                if (number := pc.index(paths.dictionary, data_file).as_py()) >= 0:
                    found.append(batch.column(1).to_numpy()[paths.indices.to_numpy() == number])
    return united(*found)


def write_deletes(file: Location, data_file: str, positions: Positions) -> int:
    """Write a position delete file, and return its size."""
    paths = pa.DictionaryArray.from_arrays(np.zeros(len(positions), np.int32), [data_file])
    sink = pa.BufferOutputStream()
    table = pa.table([paths, positions], _DELETES)
    pq.write_table(table, sink, use_dictionary=["file_path"], store_schema=False, write_page_checksum=True)
    with file.store.open_write(file.path) as stream:
        return stream.write(sink.getvalue())


def united(*parts: Positions) -> Positions:
    ordered = np.sort(np.concatenate([NO_POSITIONS, *parts]), kind="stable")
    distinct: Positions = ordered[np.diff(ordered, prepend=-1) != 0]
    return distinct


def staying(deleted: Positions, start: int, rows: int) -> Mask:
    """Which of `rows` rows, from the position `start`, are not deleted."""
    mask = np.ones(rows, bool)
    mask[deleted[np.searchsorted(deleted, start) : np.searchsorted(deleted, start + rows)] - start] = False
    return mask
