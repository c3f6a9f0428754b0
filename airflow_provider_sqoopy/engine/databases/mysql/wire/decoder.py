"""Binary-protocol rows into Arrow, a column at a time and with no Python object per value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pymysql.constants import FIELD_TYPE

from airflow_provider_sqoopy.engine.databases.base import Column, SourceRows
from airflow_provider_sqoopy.engine.databases.batches import BatchBuilder
from airflow_provider_sqoopy.engine.databases.decimal_digits import parse_short_decimals
from airflow_provider_sqoopy.engine.databases.mysql.wire.cursor import BlockCursor
from airflow_provider_sqoopy.engine.databases.mysql.wire.fields import UNSIGNED_BIGINT, Field
from airflow_provider_sqoopy.engine.databases.mysql.wire.moments import Moments, read_times
from airflow_provider_sqoopy.engine.databases.mysql.wire.packets import PacketBlock
from airflow_provider_sqoopy.engine.databases.row_bytes import as_utf8, fixed_array, gather, share
from airflow_provider_sqoopy.engine.errors import TransientError
from airflow_provider_sqoopy.engine.formats.buffers import Mask

_INTEGER_BYTES = {
    FIELD_TYPE.TINY: 1,
    FIELD_TYPE.SHORT: 2,
    FIELD_TYPE.YEAR: 2,
    FIELD_TYPE.INT24: 4,
    FIELD_TYPE.LONG: 4,
    FIELD_TYPE.LONGLONG: 8,
}
_FLOATS = {FIELD_TYPE.FLOAT: ("<f4", pa.float32()), FIELD_TYPE.DOUBLE: ("<f8", pa.float64())}
_DATES = (FIELD_TYPE.DATE, FIELD_TYPE.NEWDATE)
_MOMENTS = (*_DATES, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP)


class RowDecoder:
    """Decodes by the `fields` that the server sent, into the `columns` that were planned."""

    def __init__(self, fields: Sequence[Field], columns: Sequence[Column]) -> None:
        if len(fields) != len(columns):
            raise TransientError(
                f"The source has {len(fields)} columns now and had {len(columns)} when the import was "
                "planned. Run the whole import again."
            )
        self._fields = [(field, field.column.field.type) for field in fields]
        self._schema = pa.schema([column.field for column in columns])

    def decode(self, block: PacketBlock) -> SourceRows:
        cursor = BlockCursor(block, len(self._fields))
        builder = BatchBuilder(self._schema)
        for (field, kind), wanted in zip(self._fields, self._schema.types, strict=True):
            if not cursor.next_column():
                builder.add(pa.nulls(len(cursor), wanted))
            elif field.code in _MOMENTS:
                _add_moments(builder, Moments.read(cursor), field, wanted if wanted == pa.string() else kind)
            else:
                values = _read(cursor, field, kind)
                builder.add(
                    as_utf8(values) if (values.type, wanted) == (pa.binary(), pa.string()) else values
                )
        return builder.finish()


def _add_moments(builder: BatchBuilder, moments: Moments, field: Field, kind: pa.DataType) -> None:
    with_time = field.code not in _DATES
    if kind == pa.string():
        builder.add(moments.text(with_time, field.decimals))
        return
    array, zero_dates, impossible = moments.typed(kind)
    builder.zero_dates += zero_dates
    if impossible is not None and impossible.any():
        row = int(impossible.argmax())
        builder.refuse(row, f"{moments.text(with_time, field.decimals)[row]} is not a date")
    builder.add(array)


def _read(cursor: BlockCursor, field: Field, kind: pa.DataType) -> pa.Array:
    if width := _INTEGER_BYTES.get(field.code):
        values = cursor.peek(f"<{'u' if field.is_unsigned else 'i'}{width}")
        cursor.skip(width)
        return _integers(values, kind, cursor.present)
    if field.code in _FLOATS:
        values = cursor.peek(_FLOATS[field.code][0])
        cursor.skip(values.itemsize)
        return fixed_array(kind, values, cursor.present)
    if field.code == FIELD_TYPE.TIME:
        return read_times(cursor, field.decimals)
    starts, ends = cursor.spans()
    if not cursor.is_reused and 2 * (ends[0] - starts[0]) > len(cursor.data):
        return share(cursor.data, int(starts[0]), int(ends[0]))
    if field.code == FIELD_TYPE.NEWDECIMAL and (
        parsed := parse_short_decimals(cursor.data, starts, ends, cursor.present, kind)
    ):
        return parsed
    return gather(cursor.data, starts, ends, cursor.present)


def _integers(values: NDArray[Any], kind: pa.DataType, present: Mask | None) -> pa.Array:
    if kind == UNSIGNED_BIGINT:
        halves = np.zeros((len(values), 2), np.uint64)
        halves[:, 0] = values
        return fixed_array(kind, halves, present)
    return fixed_array(kind, values.astype(f"<i{kind.byte_width}", copy=False), present)
