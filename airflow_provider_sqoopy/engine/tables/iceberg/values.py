"""Iceberg's types, and single values of them.

A value is held as Iceberg stores it: a date or a time as a whole number, and a UUID as bytes.
"""

import datetime as dt
import struct
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from airflow_provider_sqoopy.engine.casting import cast_exactly
from airflow_provider_sqoopy.engine.types import MAX_DECIMAL128_DIGITS, parse_type, type_name

_OWN_NAMES = {
    name: name
    for name in ["boolean", "int", "float", "double", "string", "binary", "date", "timestamp", "timestamptz"]
}
_OWN_NAMES["long"] = "bigint"
_ICEBERG_NAMES = {own: name for name, own in _OWN_NAMES.items()} | {"tinyint": "int", "smallint": "int"}
_PACKING = {"boolean": "<?", "int": "<i", "date": "<i", "float": "<f", "double": "<d"}
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)


def iceberg_type(own: str) -> str:
    """The type that holds every value of one of sqoopy's."""
    kind = parse_type(own)
    if pa.types.is_decimal(kind):
        return type_name(kind) if kind.precision <= MAX_DECIMAL128_DIGITS else "string"
    return _ICEBERG_NAMES[type_name(kind)]


def own_type(kind: str) -> str | None:
    """sqoopy's name for a type, if it can write it."""
    return kind if kind.startswith("decimal") else _OWN_NAMES.get(kind)


def arrow_type(kind: str) -> pa.DataType:
    if own := own_type(kind):
        return parse_type(own)
    return pa.time64("us") if kind == "time" else pa.binary()


def is_promotion(old: str, new: str) -> bool:
    """Whether files of the type `old` can be read as `new`."""
    if old.startswith("decimal") and new.startswith("decimal"):
        one, other = parse_type(old), parse_type(new)
        return bool(one.scale == other.scale and one.precision <= other.precision)
    return old == new or (old, new) in (("int", "long"), ("float", "double"))


def as_stored(value: Any) -> Any:
    """What a library gave as a date, a time or a UUID, as Iceberg stores it."""
    if isinstance(value, dt.datetime):
        return (value - (_EPOCH.replace(tzinfo=dt.UTC) if value.tzinfo else _EPOCH)) // _MICROSECOND
    if isinstance(value, dt.date):
        return (value - _EPOCH.date()).days
    if isinstance(value, dt.time):
        return as_stored(dt.datetime.combine(_EPOCH, value))
    return value.bytes if isinstance(value, UUID) else value


def to_text(value: Any, kind: str) -> str:
    """The one spelling of a value, by which partitions are told apart."""
    if isinstance(value, bytes):
        return value.hex()
    if kind == "date":
        return (_EPOCH + dt.timedelta(days=value)).date().isoformat()
    if kind.startswith("timestamp"):
        return (_EPOCH + int(value) * _MICROSECOND).isoformat(" ") + ("Z" if kind == "timestamptz" else "")
    if isinstance(value, Decimal):
        return format(value, "f")
    return str(value).lower() if kind == "boolean" else str(value)


def from_text(text: str, kind: str) -> Any:
    if kind == "string":
        return text
    if kind == "timestamptz":
        return as_stored(dt.datetime.fromisoformat(text))
    if kind in ("time", "float", "double"):
        return int(text) if kind == "time" else pa.scalar(float(text), arrow_type(kind)).as_py()
    if pa.types.is_binary(arrow_type(kind)):
        return bytes.fromhex(text.replace("-", ""))
    return as_stored(cast_exactly(pa.array([text]), arrow_type(kind), "partition")[0].as_py())


def to_bytes(value: Any, kind: str) -> bytes:
    """A value as the bounds in a manifest hold it."""
    if isinstance(value, str | bytes):
        return value.encode() if isinstance(value, str) else value
    if isinstance(value, Decimal):
        return shortest_bytes(unscaled(value))
    return struct.pack(_PACKING.get(kind, "<q"), value)


def from_bytes(data: bytes, kind: str) -> Any:
    """A bound of a number, a date or a timestamp. One from before a promotion is shorter."""
    if kind.startswith("decimal"):
        return Decimal(f"{int.from_bytes(data, signed=True)}e-{arrow_type(kind).scale}")
    return int.from_bytes(data, "little", signed=True)


def unscaled(value: Decimal) -> int:
    sign, digits, _ = value.as_tuple()
    return int("".join(map(str, digits))) * (-1 if sign else 1)


def shortest_bytes(number: int) -> bytes:
    return number.to_bytes((number if number >= 0 else ~number).bit_length() // 8 + 1, signed=True)
