"""From dates and wall clocks to the days and instants that make a table's engine show them."""

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.casting import show
from airflow_provider_sqoopy.engine.errors import BadValueError
from airflow_provider_sqoopy.engine.formats.buffers import Mask, as_numbers, null_mask
from airflow_provider_sqoopy.engine.formats.clocks import (
    DAY,
    FIRST_GREGORIAN_DAY,
    find_zone,
    instants_of,
    to_hybrid_calendar,
)
from airflow_provider_sqoopy.engine.formats.options import OutputFormat

MICROS = 10**6


def as_stored(batch: pa.RecordBatch, options: OutputFormat) -> pa.RecordBatch:
    if not options.for_hive:
        return batch
    arrays = [
        _stored(name, array, options) if pa.types.is_temporal(array.type) else array
        for name, array in zip(batch.schema.names, batch.columns, strict=True)
    ]
    return pa.record_batch(arrays, schema=batch.schema)


def engine_marks(options: OutputFormat) -> dict[str, str]:
    """The metadata that Parquet and Avro have in common."""
    zone = _written_zone(options)
    # Spark 3 refuses old dates unless a file claims a version that has its calendar.
    marks = {"org.apache.spark.version": "3.1.0"} if options.hive.engine.is_spark else {}
    return marks | ({"writer.time.zone": zone} if zone else {})


def _written_zone(options: OutputFormat) -> str | None:
    """The zone in which stored timestamps show their wall clocks. None if they stand for instants."""
    hive = options.hive
    return hive.timezone if hive.engine.shifts_timestamps(options.name) else "UTC"


def refuse_moments(options: OutputFormat, name: str, array: pa.Array, bad: Mask, why: str) -> None:
    if bad.any():
        row, option = int(bad.argmax()), "map_column_hive" if options.for_hive else "map_column"
        remedy = f"Keep it as text with {option}={{{name!r}: 'string'}}, or use another file_format"
        raise BadValueError(name, row, f"{options.name} cannot hold {show(array[row])}: {why}", remedy)


def _stored(name: str, array: pa.Array, options: OutputFormat) -> pa.Array:
    engine, is_timestamp = options.hive.engine, pa.types.is_timestamp(array.type)
    per_day, kind = (DAY * MICROS, pa.int64()) if is_timestamp else (1, pa.int32())
    given = numbers = as_numbers(array, kind)
    if engine.is_julian(options.name) and int(given.min(initial=0)) < FIRST_GREGORIAN_DAY * per_day:
        days, clock = np.divmod(given.astype(np.int64), per_day)
        days, skipped = to_hybrid_calendar(days)
        refuse_moments(
            options, name, array, skipped, f"the calendar of {engine} goes from 1582-10-04 to 1582-10-15"
        )
        numbers = days * per_day + clock
    if is_timestamp and (zone := _written_zone(options)) not in (None, "UTC"):
        seconds, fractions = np.divmod(numbers, MICROS)
        seconds, skipped = instants_of(seconds, find_zone(zone), old_java=not engine.is_spark)
        refuse_moments(options, name, array, skipped & ~null_mask(array), f"the clocks of {zone} skip it")
        numbers = seconds * MICROS + fractions
    return array if numbers is given else pa.array(numbers, kind, mask=null_mask(array)).view(array.type)
