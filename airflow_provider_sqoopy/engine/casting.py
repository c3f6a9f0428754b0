"""Changing a column's type without changing a value."""

import reprlib
from collections.abc import Callable
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.errors import BadValueError
from airflow_provider_sqoopy.engine.spelling import as_text
from airflow_provider_sqoopy.engine.types import MAX_DECIMAL128_DIGITS, MAX_DECIMAL_DIGITS, shown_type

# Any decimal of so many digits survives a float of this width.
_SAFE_DIGITS = {32: 6, 64: 15}
_INEXACT = (pa.ArrowInvalid, pa.ArrowNotImplementedError, InvalidOperation)


def cast_exactly(
    array: pa.Array, to: pa.DataType, column: str, remedy: str = "Give it a type that can with map_column"
) -> pa.Array:
    """`array` as another type, or a `BadValueError` for the first value that would change."""
    try:
        return _convert(array, to)
    except _INEXACT:
        row = _first_failure(array, to)
        problem = f"{shown_type(to)} cannot hold {show(array[row])} exactly"
        raise BadValueError(column, row, problem, remedy) from None


def cast_or_null(array: pa.Array, to: pa.DataType) -> pa.Array:
    """`array` as another type, with NULL for each value that would change."""
    try:
        return _convert(array, to)
    except _INEXACT:
        if len(array) == 1:
            return pa.nulls(1, to)
    half = len(array) // 2
    return pa.concat_arrays([cast_or_null(array[:half], to), cast_or_null(array[half:], to)])


def show(scalar: pa.Scalar) -> str:
    """A value, kept short, for a message."""
    if not scalar.is_valid:
        return "NULL"
    if _is_string(scalar.type) or _is_binary(scalar.type):
        shortener = reprlib.Repr()
        shortener.maxstring = shortener.maxother = 80
        return shortener.repr(scalar.as_py())
    return str(as_text(pa.repeat(scalar, 1))[0])


def _first_failure(array: pa.Array, to: pa.DataType) -> int:
    low, high = 0, len(array)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _convert(array[low:middle], to)
            low = middle
        except _INEXACT:
            high = middle
    return low


def _is_string(kind: pa.DataType) -> bool:
    return bool(kind in (pa.string(), pa.large_string(), pa.string_view()))


def _is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def _is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _require(holds: pa.Array) -> None:
    if pc.all(holds).as_py() is False:
        raise pa.ArrowInvalid("inexact")


def _convert(array: pa.Array, to: pa.DataType) -> pa.Array:
    kind = array.type
    if kind == to:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), to)
    if pa.types.is_dictionary(kind):
        return _convert(array.dictionary_decode(), to)
    if _is_binary(to):
        return (array if _is_binary(kind) else as_text(array)).cast(to)
    if _is_string(to):
        return as_text(array).cast(to)
    if _is_string(kind) or _is_binary(kind):
        return _parse(array.cast(pa.string()), to)
    if _is_moment(kind) and _is_moment(to):
        return _convert_moments(array, to)
    if pa.types.is_boolean(kind) and _is_number(to):
        return _convert(array.cast(pa.int8()), to)
    if _is_number(kind) and pa.types.is_boolean(to):
        bits = _convert(array, pa.uint8())
        _require(pc.less_equal(bits, 1))
        return bits.cast(to)
    if _is_number(kind) and _is_number(to):
        return _convert_numbers(array, to)
    raise pa.ArrowNotImplementedError(f"{kind} to {to}")


def _convert_moments(array: pa.Array, to: pa.DataType) -> pa.Array:
    """An instant may become the wall clock in UTC. A wall clock has no zone, so it is never an instant."""
    if getattr(to, "tz", None) and not getattr(array.type, "tz", None):
        raise pa.ArrowInvalid("no zone")
    if pa.types.is_timestamp(array.type) and not getattr(to, "tz", None):
        array = array.cast(pa.timestamp(array.type.unit))
    result = array.cast(to)
    _require(pc.equal(result.cast(array.type), array))
    return result


def _convert_numbers(array: pa.Array, to: pa.DataType) -> pa.Array:
    kind = array.type
    if pa.types.is_floating(kind) and pa.types.is_floating(to):
        result = array.cast(to)
        if pc.all(pc.equal(result.cast(kind), array)).as_py() or to.bit_width > kind.bit_width:
            return result
    elif pa.types.is_integer(to):
        return array.cast(to)
    elif pa.types.is_decimal(to) and not pa.types.is_floating(kind):
        return _rescale(array.cast(pa.decimal128(20, 0)) if pa.types.is_integer(kind) else array, to)
    return _parse(as_text(array), to)


def _rescale(decimals: pa.Array, to: pa.DataType) -> pa.Array:
    # Arrow checks the digits only after it has multiplied, which can overflow unseen.
    whole_digits = to.precision - to.scale
    if decimals.type.precision - decimals.type.scale > whole_digits:
        for end in pc.min_max(decimals).as_py().values():
            if end and end.adjusted() >= whole_digits:
                raise pa.ArrowInvalid("out of range")
    return decimals.cast(to)


def _parse(text: pa.Array, to: pa.DataType) -> pa.Array:
    if pa.types.is_decimal(to):
        return _parse_decimals(text, to)
    if pa.types.is_floating(to):
        return _parse_floats(text, to)
    try:
        # Arrow would take 0x10 for 16.
        if pa.types.is_integer(to) and _holds_letter(text, "x"):
            raise pa.ArrowInvalid("hexadecimal")
        return text.cast(to)
    except pa.ArrowInvalid:
        if pa.types.is_integer(to):
            return _parse_decimals(text, pa.decimal128(20, 0)).cast(to)
        if _is_moment(to):
            trimmed = pc.replace_substring_regex(text, r"(\.\d{6})0+$", r"\1")
            return _convert(trimmed.cast(pa.timestamp("us")), to)
        raise


def _holds_letter(text: pa.Array, letter: str) -> bool:
    _, offsets, data = text.buffers()
    first, last = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]]
    return bool(last > first and ((np.frombuffer(data, np.uint8)[first:last] | 0x20) == ord(letter)).any())


def _parse_decimals(text: pa.Array, to: pa.DataType) -> pa.Array:
    # Arrow's parser overflows unseen on exponents and on more digits than its integer has.
    longest = pc.max(pc.binary_length(text)).as_py()
    if _holds_letter(text, "e") or longest + to.scale > MAX_DECIMAL_DIGITS:
        return pa.array(_each(text, lambda value: _plain_decimal(value, to)), pa.string()).cast(to)
    if longest + to.scale > MAX_DECIMAL128_DIGITS:
        return text.cast(pa.decimal256(to.precision, to.scale)).cast(to)
    return text.cast(to)


def _each(text: pa.Array, change: Callable[[str], str]) -> list[str | None]:
    return [None if value is None else change(value) for value in text.to_pylist()]


def _plain_decimal(text: str, to: pa.DataType) -> str:
    number = Decimal(text)
    if "_" in text or not number.is_finite() or (number and number.adjusted() >= to.precision - to.scale):
        raise pa.ArrowInvalid("out of range")
    plain = f"{number if number else Decimal(0):.{to.scale}f}"
    if Decimal(plain) != number:
        raise pa.ArrowInvalid("too many decimal places")
    return plain


def _parse_floats(text: pa.Array, to: pa.DataType) -> pa.Array:
    result = text.cast(to)
    doubtful = pc.greater(pc.binary_length(text), _SAFE_DIGITS[to.bit_width])
    if _holds_letter(text, "e"):
        doubtful = pc.or_(doubtful, pc.match_substring(text, "e", ignore_case=True))
    written, parsed = text.filter(doubtful), result.filter(doubtful)
    unusual = pc.not_equal(written, as_text(parsed))
    for value, number in zip(*(part.filter(unusual).to_pylist() for part in (written, parsed)), strict=True):
        if Decimal(value).is_finite() and not prints_as(number, Decimal(value)):
            raise pa.ArrowInvalid("too many digits")
    return result


def prints_as(number: float, exact: Decimal) -> bool:
    """Whether printing a float to as many digits as a decimal has gives that decimal."""
    digits = len("".join(map(str, exact.as_tuple().digits)).strip("0")) or 1
    return Decimal(f"{number:.{digits - 1}e}") == exact
