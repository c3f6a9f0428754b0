"""The rows of a binary COPY into Arrow, a column at a time and with no Python object per value."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.databases.base import Column, SourceRows
from airflow_provider_sqoopy.engine.databases.batches import BatchBuilder, repeated_time
from airflow_provider_sqoopy.engine.databases.decimal_digits import parse_short_decimals
from airflow_provider_sqoopy.engine.databases.postgres.copy_out import CopiedBlock
from airflow_provider_sqoopy.engine.databases.postgres.forms import NONFINITE_TEXTS, drops_nonfinite
from airflow_provider_sqoopy.engine.databases.postgres.numerics import read_numerics
from airflow_provider_sqoopy.engine.databases.row_bytes import Places, fixed_array, gather, words
from airflow_provider_sqoopy.engine.errors import TransientError
from airflow_provider_sqoopy.engine.formats.buffers import Bytes, Mask
from airflow_provider_sqoopy.engine.types import INSTANT, WALL_CLOCK

EPOCH_DAYS = 10_957
"""From 1970 to 2000, where PostgreSQL starts to count."""
DAY_MICROSECONDS = 86_400_000_000

# By the numbers of the types, which never change.
_BOOL, _BYTEA, _DATE, _TIMESTAMP, _NUMERIC = 16, 17, 1082, 1114, 1700
_TEXTS = (25, 1042, 1043)
_FIXED = {
    20: ("i8", pa.int64()),
    21: ("i2", pa.int16()),
    23: ("i4", pa.int32()),
    26: ("u4", pa.uint32()),
    700: ("f4", pa.float32()),
    701: ("f8", pa.float64()),
    _DATE: ("i4", pa.date32()),
    _TIMESTAMP: ("i8", WALL_CLOCK),
}
_DAYS_OF_YEAR_1, _DAYS_OF_YEAR_10000 = -730_119, 2_921_940
_OFFSET = r"[+-]\d\d(:\d\d){0,2}$"


def decode(block: CopiedBlock, columns: Sequence[Column]) -> SourceRows:
    """Decode by the types that the server sent, into the `columns` that were planned."""
    data, ends = block.data, block.rows + 2
    builder = BatchBuilder(pa.schema([column.field for column in columns]))
    for column, sent in zip(columns, block.types, strict=True):
        sizes, starts = words(data, "<i4")[ends].byteswap(inplace=True), ends + 4
        present = sizes >= 0 if sizes.min() < 0 else None
        ends = starts + (sizes if present is None else np.maximum(sizes, 0))
        if present is not None and not present.any():
            array = pa.nulls(len(starts), column.field.type)
        elif sent in _FIXED:
            array = _fixed(data, starts, present, sent, column, builder)
        elif sent == _BOOL:
            array = pc.not_equal(fixed_array(pa.uint8(), data[starts], present), 0)
        elif sent == _NUMERIC:
            array = read_numerics(data, starts, present, column.field.type)
        elif sent == _BYTEA:
            array = gather(data, starts, ends, present)
        elif sent in _TEXTS:
            array = _from_text(data, starts, ends, present, column, builder)
        else:
            raise TransientError(
                f"Column {column.name!r} has another type than when the import was planned. "
                "Run the whole import again."
            )
        builder.add(array)
    return builder.finish()


def _fixed(
    data: Bytes, starts: Places, present: Mask | None, sent: int, column: Column, builder: BatchBuilder
) -> pa.Array:
    dtype, kind = _FIXED[sent]
    values = words(data, f"<{dtype}")[starts].byteswap(inplace=True)
    if sent not in (_DATE, _TIMESTAMP):
        return fixed_array(kind, values, present)
    day = 1 if sent == _DATE else DAY_MICROSECONDS
    if present is not None:
        values *= present
    first, end = _DAYS_OF_YEAR_1 * day, _DAYS_OF_YEAR_10000 * day
    if values.min() < first or values.max() >= end:
        is_odd, limits = (values < first) | (values >= end), np.iinfo(values.dtype)
        is_endless = (values == limits.min) | (values == limits.max)
        is_dropped = is_endless & drops_nonfinite(column)
        builder.nonfinite += int(is_dropped.sum())
        for row in np.flatnonzero(is_odd & ~is_dropped)[:1].tolist():
            shown = _odd_day(int(values[row]) // day, is_endless[row])
            builder.refuse(row, f"{column.type} cannot hold {shown!r} exactly")
        present = ~is_odd if present is None else present & ~is_odd
    values += EPOCH_DAYS * day
    return fixed_array(INSTANT if column.type == "timestamptz" else kind, values, present)


def _odd_day(days: int, is_endless: bool) -> str:
    if is_endless:
        return "infinity" if days > 0 else "-infinity"
    year, month, day = str(np.datetime64(days + EPOCH_DAYS, "D")).rsplit("-", 2)
    return f"{year}-{month}-{day}" if int(year) > 0 else f"{1 - int(year):04}-{month}-{day} BC"


def _from_text(
    data: Bytes, starts: Places, ends: Places, present: Mask | None, column: Column, builder: BatchBuilder
) -> pa.Array:
    kind = column.field.type
    if pa.types.is_decimal(kind) and (parsed := parse_short_decimals(data, starts, ends, present, kind)):
        return parsed
    text = gather(data, starts, ends, present).view(pa.string())  # The server has checked the encoding.
    if drops_nonfinite(column):
        finite = pc.if_else(pc.is_in(text, pa.array(NONFINITE_TEXTS)), None, text)
        builder.nonfinite += finite.null_count - text.null_count
        text = finite
    if column.is_instant and column.is_matched and column.type == "timestamp":
        with suppress(pa.ArrowInvalid):
            return text.cast(kind)
        if (row := pc.index(pc.match_substring_regex(text, _OFFSET), True).as_py()) >= 0:
            builder.fail(repeated_time(column.name, row, text[row]))
    return text
