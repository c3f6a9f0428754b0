"""Column checksums, by the server and by the worker."""

import hashlib

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.base import Checksum, Column
from airflow_provider_sqoopy.engine.databases.checksums import as_integers, spelled
from airflow_provider_sqoopy.engine.databases.postgres.decoder import DAY_MICROSECONDS, EPOCH_DAYS
from airflow_provider_sqoopy.engine.databases.postgres.forms import (
    NONFINITE_TEXTS,
    drops_nonfinite,
    read_form,
)
from airflow_provider_sqoopy.engine.databases.postgres.lookup3 import (
    Hashes,
    hash_doubles,
    hash_integers,
    hash_texts,
)
from airflow_provider_sqoopy.engine.formats.buffers import unpack

SELF_TEST = "SELECT hashtext('little-endian')"
SELF_TEST_ANSWER = 1_184_723_230

# MD5 is slow to start, on both ends, and lookup3 is slow in NumPy on long values.
_SHORT_BYTES = 240
_MD5 = "('x' || left(md5({}), 8))::bit(32)::int4"
_HASHES = {
    "boolean": "hashint8(({0})::int)",
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), "hashint8(({0})::int8)"),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), "timestamp_hash(({0})::timestamp)"),
    # NaN has many bit patterns, which only PostgreSQL 13 and later hash alike.
    "float": "hashfloat8(CASE WHEN ({0})::float4 = 'NaN' THEN 'NaN' ELSE ({0})::float4::float8 END)",
    "double": "hashfloat8(CASE WHEN ({0})::float8 = 'NaN' THEN 'NaN' ELSE ({0})::float8 END)",
    "binary": _MD5.format("{0}"),
}


def checksum(expression: str, column: Column, keeps_utf8: bool) -> Checksum:
    if drops_nonfinite(column):
        expression = f"(CASE WHEN {expression}::text NOT IN {NONFINITE_TEXTS} THEN {expression} END)"
    kind, value = column.field.type, read_form(column, is_utc=True).format(expression)
    if column.declared in ("numeric", "money") and column.type not in ("string", "binary", "float", "double"):
        value = f"round({expression}::numeric, {getattr(kind, 'scale', 0)})"
    if column.type in _HASHES:
        number = _HASHES[column.type].format(value)
    elif pa.types.is_decimal(kind):
        number = f"hashtext(({value})::text)"
    else:
        # A cast would drop the padding of a char(n).
        text = f"textin(bpcharout({value}))" if column.declared == "bpchar" else value
        number = _MD5.format(f"convert_to({text}, 'UTF8')")
        if keeps_utf8:
            short = f'hashtext(({text}) COLLATE "C")'
            number = f"CASE WHEN octet_length({text}) <= {_SHORT_BYTES} THEN {short} ELSE {number} END"
    return Checksum(expression, f"({number} + 2147483648)")


def hashes(array: pa.Array, keeps_utf8: bool) -> NDArray[np.int64]:
    return _hashes(array.drop_null(), keeps_utf8).view(np.int32).astype(np.int64) + 2**31


def _hashes(array: pa.Array, keeps_utf8: bool) -> Hashes:
    kind = array.type
    if pa.types.is_floating(kind):
        return hash_doubles(array.cast(pa.float64()).to_numpy())
    if (integers := as_integers(array)) is not None:
        numbers = integers.to_numpy() * (DAY_MICROSECONDS if pa.types.is_date(kind) else 1)
        return hash_integers(numbers - EPOCH_DAYS * DAY_MICROSECONDS * pa.types.is_temporal(kind))
    values = spelled(array)
    data, offsets = unpack(values)
    sizes = np.diff(offsets)
    is_short = (sizes <= _SHORT_BYTES) & (pa.types.is_decimal(kind) or (keeps_utf8 and kind != pa.binary()))
    found = hash_texts(data if is_short.any() else data[:0], offsets[:-1] * is_short, sizes * is_short)
    long_values = values.filter(pa.array(~is_short)).to_pylist()
    digests = b"".join([hashlib.md5(value, usedforsecurity=False).digest()[:4] for value in long_values])
    found[~is_short] = np.frombuffer(digests, ">u4")
    return found
