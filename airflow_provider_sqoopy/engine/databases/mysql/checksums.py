"""Column checksums, by the server and by the worker. CRC32 is the one hash that every MySQL has."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.base import Checksum, Column
from airflow_provider_sqoopy.engine.databases.checksums import crcs

_MOST_DIGITS = 65
# SQL cannot get at a float's bits, but it can cut out those on both sides of the point, exactly.
_WINDOW = 2**20
_INTEGERS = ("tinyint", "smallint", "mediumint", "int", "bigint", "year")
_UNITS = {"date": "DAY", "timestamp": "MICROSECOND", "timestamptz": "MICROSECOND"}


def checksum(expression: str, column: Column) -> Checksum:
    kind = column.field.type
    if pa.types.is_floating(kind):
        bits = f"FLOOR(MOD({expression} * 1e0, {_WINDOW}e0) * {_WINDOW}e0)"
        return Checksum(expression, f"CAST({bits} AS SIGNED)")
    if unit := _UNITS.get(column.type):
        # An instant goes by its wall clock, which is all that comes through a view.
        elapsed = f"TIMESTAMPDIFF({unit}, TIMESTAMP '1970-01-01 00:00:00', {expression})"
        # A zero date is read as NULL. Other impossible dates must not pass for that.
        digits = f"NULLIF({expression} + 0, 0)"
        return Checksum(digits, f"COALESCE(CRC32({elapsed}), CRC32({digits}))")
    if column.holds_utf8 or column.type == "binary":
        text = f"CAST({expression} AS BINARY)"
    elif column.declared == "bit":
        text = f"CAST({expression} AS UNSIGNED)"
    elif column.type == "string":
        text = expression if column.is_utf8 else f"CONVERT({expression} USING utf8mb4)"
    elif column.declared in _INTEGERS and pa.types.is_integer(kind):
        text = f"{expression} + 0"  # Without the zeros of ZEROFILL.
    else:
        # Adding 0 drops the sign of MariaDB's -0.00.
        text = f"CAST({expression} + 0 AS DECIMAL({_MOST_DIGITS}, {getattr(kind, 'scale', 0)}))"
    return Checksum(expression, f"CRC32({text})")


def hashes(array: pa.Array) -> NDArray[np.int64]:
    if not pa.types.is_floating(array.type):
        return crcs(array)
    numbers = array.drop_null().cast(pa.float64()).to_numpy()
    return np.array(np.floor(np.fmod(numbers, _WINDOW) * _WINDOW), np.int64)
