"""The columns of Parquet, ORC and Avro files as flat values that mean what their writer meant."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.errors import BadValueError
from airflow_provider_sqoopy.engine.formats.buffers import (
    Mask,
    Positions,
    as_mask,
    as_numbers,
    concatenate,
    null_mask,
    unpack,
)
from airflow_provider_sqoopy.engine.formats.clocks import (
    DAY,
    FIRST_DAY,
    FIRST_GREGORIAN_DAY,
    LAST_DAY,
    from_hybrid_calendar,
    wall_clock,
)
from airflow_provider_sqoopy.engine.formats.conventions import Conventions
from airflow_provider_sqoopy.engine.formats.data_file import BadRow
from airflow_provider_sqoopy.engine.formats.decoder import BATCH_BYTES, FileRows, rows_per_batch
from airflow_provider_sqoopy.engine.formats.text.binary import to_base64
from airflow_provider_sqoopy.engine.formats.text.java_spelling import spell
from airflow_provider_sqoopy.engine.types import decimal_type

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_OUT_OF_RANGE = "holds a date that the calendar from year 0 to 9999 does not have"


class _UnknownCalendarError(Exception):
    pass


def flat_rows(
    batch: pa.RecordBatch,
    first_row: int,
    conventions: Sequence[Conventions],
    nanoseconds: Mapping[int, pa.Array] | None = None,
) -> Iterator[FileRows]:
    """`nanoseconds` has some columns again, by position, with timestamps in that unit, which may wrap."""
    arrays, bad = [], dict[int, BadRow]()
    for index, (name, array) in enumerate(zip(batch.schema.names, batch.columns, strict=True)):
        try:
            flat, wrong = _flatten(array, conventions[index], (nanoseconds or {}).get(index))
        except TypeError as error:
            raise BadValueError(name, 0, str(error), "Leave it out with columns") from None
        except _UnknownCalendarError:
            problem = "it has a date before 1582-10-15, and the file does not say in which calendar"
            remedy = (
                "Export its table with hive_table, since Hive's version tells, or leave it out with columns"
            )
            raise BadValueError(name, 0, problem, remedy) from None
        arrays.append(flat)
        for row in () if wrong is None else np.flatnonzero(wrong).tolist():
            remedy = "Correct the value, or leave the column out with columns"
            bad.setdefault(row, BadRow(first_row + row, f"column {name!r} {_OUT_OF_RANGE}", remedy))
    in_utc = frozenset(
        field.name.lower()
        for field, own in zip(batch.schema, conventions, strict=False)
        if _stays_in_utc(field, own)
    )
    zoneless = frozenset(
        field.name.lower()
        for field, array, own in zip(batch.schema, batch.columns, conventions, strict=False)
        if own.lacks_zone and array.null_count < len(array) and _holds_instants(field.type, own)
    )
    batch = pa.record_batch(arrays, batch.schema.names)
    kept = np.delete(np.arange(batch.num_rows), list(bad))
    unread = tuple(bad[row] for row in sorted(bad))
    rows = FileRows(batch.take(kept) if bad else batch, first_row + kept, unread, in_utc, zoneless)
    if batch.nbytes <= 2 * BATCH_BYTES:
        yield rows
    else:
        yield from rows.split(np.full(len(kept), BATCH_BYTES // rows_per_batch(len(kept), batch.nbytes)))


def _holds_instants(kind: pa.DataType, conventions: Conventions) -> bool:
    if pa.types.is_timestamp(kind):
        return bool(kind.tz or conventions.naive_are_instants)
    return any(_holds_instants(kind.field(index).type, conventions) for index in range(kind.num_fields))


def _stays_in_utc(field: pa.Field, conventions: Conventions) -> bool:
    is_instant = pa.types.is_timestamp(field.type) and (field.type.tz or conventions.naive_are_instants)
    return bool(is_instant and conventions.zone is UTC and not conventions.names_zone)


def _flatten(
    array: pa.Array, conventions: Conventions, nanoseconds: pa.Array | None
) -> tuple[pa.Array, Mask | None]:
    """Flat values, and which of them are out of range."""
    array = _plain(array)
    kind = array.type
    if pa.types.is_nested(kind):
        return _to_json(array, conventions, nanoseconds)
    if pa.types.is_timestamp(kind):
        return _timestamps(array, conventions, nanoseconds)
    if pa.types.is_date(kind):
        stored = as_numbers(array.cast(pa.date32()), pa.int32()).astype(np.int64)
        days, wrong = _days(stored, conventions.julian_dates)
        return pa.array(days.astype(np.int32), pa.date32(), mask=null_mask(array) | wrong), wrong
    if pa.types.is_time(kind):
        return pc.replace_substring_regex(array.cast(pa.string()), r"\.0+$|(\.\d*?)0+$", r"\1"), None
    return array, None


def _plain(array: pa.Array) -> pa.Array:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(array.storage)
    if pa.types.is_dictionary(kind):
        return _plain(array.dictionary_decode())
    if pa.types.is_null(kind) or kind in (pa.large_string(), pa.string_view()):
        return array.cast(pa.string())
    if pa.types.is_fixed_size_binary(kind) or kind in (pa.large_binary(), pa.binary_view()):
        return array.cast(pa.binary())
    if pa.types.is_float16(kind):
        return array.cast(pa.float32())
    if pa.types.is_decimal(kind):
        return array.cast(decimal_type(kind.precision, kind.scale))
    if pa.types.is_union(kind) or pa.types.is_duration(kind) or pa.types.is_interval(kind):
        raise TypeError(f"its type {kind} has no SQL counterpart")
    return array


def _days(days: Positions, julian: bool | None) -> tuple[Positions, Mask]:
    if julian is not False and (days < FIRST_GREGORIAN_DAY).any():
        if julian is None:
            raise _UnknownCalendarError
        days = from_hybrid_calendar(days)
    wrong = (days < FIRST_DAY) | (days > LAST_DAY)
    return np.where(wrong, 0, days), wrong


def _timestamps(array: pa.Array, conventions: Conventions, wrapped: pa.Array | None) -> tuple[pa.Array, Mask]:
    per_second, stored = _PER_SECOND[array.type.unit], as_numbers(array, pa.int64())
    seconds, fractions = np.divmod(stored, per_second)
    nanoseconds = fractions * (10**9 // per_second)
    if wrapped is not None and wrapped.type.unit == "ns":
        # Both sides wrap alike, so the difference is the finer digits.
        nanoseconds += as_numbers(wrapped, pa.int64()) - stored * (10**9 // per_second)
    if array.type.tz or conventions.naive_are_instants:
        seconds = wall_clock(seconds, conventions.zone, old_java=conventions.old_java_zones)
    days, clock = np.divmod(seconds, DAY)
    days, wrong = _days(days, conventions.julian_timestamps)
    microseconds, finer = np.divmod(nanoseconds, 1000)
    values = (days * DAY + clock) * 10**6 + microseconds
    moments = pa.array(values, pa.timestamp("us"), mask=null_mask(array) | wrong)
    if not finer[~wrong].any():
        return moments, wrong
    digits = pc.ascii_lpad(pa.array(finer).cast(pa.string()), 3, "0")
    text = pc.ascii_rtrim(concatenate(moments.cast(pa.string()), digits), "0")
    return pc.ascii_rtrim(text, "."), wrong


def _to_json(
    array: pa.Array, conventions: Conventions, nanoseconds: pa.Array | None
) -> tuple[pa.Array, Mask]:
    """JSON text, NULL where the value is, and which values hold a date that is out of range."""
    array = _plain(array)
    kind = array.type
    if not pa.types.is_nested(kind):
        flat, wrong = _flatten(array, conventions, nanoseconds)
        return scalars_to_json(flat), np.zeros(len(array), np.bool_) if wrong is None else wrong
    finer = () if nanoseconds is None else _children(_plain(nanoseconds))
    members = [_to_json(child, conventions, twin) for child, twin in zip_longest(_children(array), finer)]
    if pa.types.is_struct(kind):
        parts = [pa.array(np.full(len(array), ""), pa.string(), mask=null_mask(array)), "{"]
        for index, (field, (text, _)) in enumerate(zip(kind, members, strict=True)):
            parts += [
                "," * bool(index) + json.dumps(field.name, ensure_ascii=False) + ":",
                text.fill_null("null"),
            ]
        return concatenate(*parts, "}"), np.any([np.zeros(len(array), np.bool_), *(m[1] for m in members)], 0)

    is_map = pa.types.is_map(kind)
    if is_map:
        array = _as_list(array)
        (keys, wrong_keys), (values, wrong) = members
        keys = pc.if_else(pc.starts_with(keys, '"'), keys, _quote(keys)).fill_null('"null"')
        text, wrong = concatenate(keys, ":", values.fill_null("null")), wrong | wrong_keys
    else:
        ((text, wrong),) = members
    ends = np.cumsum(pc.list_value_length(array).fill_null(0).to_numpy())
    offsets = pa.array(np.concatenate(([0], ends)), pa.int32())
    joined = pc.binary_join(
        pa.ListArray.from_arrays(offsets, text.fill_null("null"), mask=array.is_null()), ","
    )
    holds_wrong = np.zeros(len(array), np.bool_)
    holds_wrong[np.searchsorted(ends, np.flatnonzero(wrong), "right")] = True
    return concatenate("{" if is_map else "[", joined, "}" if is_map else "]"), holds_wrong


def _children(array: pa.Array) -> list[pa.Array]:
    """A struct's members, a map's keys and values, or a list's items."""
    if pa.types.is_map(array.type):
        array = _as_list(array).flatten()
    return list(array.flatten()) if pa.types.is_struct(array.type) else [array.flatten()]


def _as_list(pairs: pa.Array) -> pa.Array:
    entry = pa.struct([pairs.type.key_field, pairs.type.item_field])
    return pairs.view(pa.list_(pa.field("entries", entry, False)))


def scalars_to_json(array: pa.Array) -> pa.Array:
    kind = array.type
    if pa.types.is_string(kind):
        return _quote(array)
    if pa.types.is_binary(kind):
        return _quote(to_base64(array).cast(pa.string()))
    text = spell(array, java=False)
    if pa.types.is_temporal(kind):
        return _quote(text)
    if pa.types.is_floating(kind) and as_mask(pc.invert(pc.is_finite(array))).any():
        return pc.if_else(pc.is_finite(array), text, _quote(text))
    return text


def _quote(text: pa.Array) -> pa.Array:
    present = np.bincount(unpack(text)[0], minlength=256)
    for byte in b'\\"' + bytes(range(32)):
        if present[byte]:
            text = pc.replace_substring(text, chr(byte), json.dumps(chr(byte))[1:-1])
    return concatenate('"', text, '"')
