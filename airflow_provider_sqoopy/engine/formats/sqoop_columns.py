"""Columns of the Avro and Parquet files that Sqoop wrote, whose real types only its schema reveals."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.errors import BadValueError, DataError
from airflow_provider_sqoopy.engine.formats.buffers import as_numbers, null_mask
from airflow_provider_sqoopy.engine.formats.clocks import (
    DAY,
    find_zone,
    from_hybrid_calendar,
    wall_clock,
)
from airflow_provider_sqoopy.engine.formats.data_file import ReadOptions
from airflow_provider_sqoopy.engine.formats.decoder import batch_bounds
from airflow_provider_sqoopy.engine.formats.large_objects import referenced_sizes, resolve_references
from airflow_provider_sqoopy.engine.storage.base import Location

# Constants of java.sql.Types.
LONG_BINARY = "-4"
_BLOB, _DATE, _TIME, _TIMESTAMP = "2004", "91", "92", "93"


class SqoopColumns:
    def __init__(self, avro_schema: str | None, location: Location, options: ReadOptions) -> None:
        schema = json.loads(avro_schema or "{}")
        fields = schema.get("fields", []) if isinstance(schema, dict) else []
        self._names = {field["name"]: str(field.get("columnName", field["name"])) for field in fields}
        self._types = {field["name"]: str(field.get("sqlType")) for field in fields}
        self._location = location
        self._options = options

    @property
    def has_large_objects(self) -> bool:
        """Whether some values may name files beside this one."""
        return not {LONG_BINARY, _BLOB}.isdisjoint(self._types.values())

    def names(self, stored: list[str]) -> list[str]:
        """The database's own names, which Avro may not have allowed. Hive knows only the stored ones."""
        return stored if self._options.declared else [self._names.get(name, name) for name in stored]

    def convert(self, batch: pa.RecordBatch, first_row: int) -> Iterator[pa.RecordBatch]:
        """`batch` with its real types, in pieces if it refers to large objects."""
        kinds = (LONG_BINARY, _BLOB, _DATE, _TIME, _TIMESTAMP)
        special = [index for index, name in enumerate(batch.schema.names) if self._types.get(name) in kinds]
        if not special:
            yield batch
            return
        binaries = [array for array in batch.select(special).columns if pa.types.is_binary(array.type)]
        for start, end in batch_bounds(sum(map(referenced_sizes, binaries), np.zeros(len(batch), np.int64))):
            piece = batch[start:end]
            for index in special:
                name = batch.schema.names[index]
                try:
                    piece = piece.set_column(index, name, self._convert(piece.column(index), name))
                except BadValueError as error:
                    raise DataError(
                        f"{self._location}, row {first_row + start + error.row}: {error}"
                    ) from None
            yield piece

    def _convert(self, array: pa.Array, name: str) -> pa.Array:
        kind = self._types[name]
        if pa.types.is_binary(array.type):
            return resolve_references(array, name, self._location.parent, lambda inline: inline)
        if not pa.types.is_int64(array.type):
            return array
        nulls, zone = null_mask(array), self._options.timezone or "UTC"
        seconds, milliseconds = np.divmod(as_numbers(array, pa.int64()), 1000)
        days, clock = np.divmod(wall_clock(seconds, find_zone(zone), old_java=True), DAY)
        days, clock = from_hybrid_calendar(days), clock * 1000 + milliseconds
        if kind == _TIME:
            return pa.array(clock.astype(np.int32), pa.time32("ms"), mask=nulls)
        if kind == _TIMESTAMP:
            return pa.array(days * DAY * 1000 + clock, pa.timestamp("ms"), mask=nulls)
        # Where summer time starts at midnight, the day starts at one.
        day_before = wall_clock(seconds - 1, find_zone(zone), old_java=True) // DAY
        inside_day = (from_hybrid_calendar(day_before) == days) & (clock != 0) & ~nulls
        if inside_day.any():
            problem = f"Sqoop stored a date as an instant that is not midnight in {zone}"
            raise BadValueError(
                name, int(inside_day.argmax()), problem, "Set timezone to the zone Sqoop ran in"
            )
        return pa.array(days.astype(np.int32), pa.date32(), mask=nulls)
