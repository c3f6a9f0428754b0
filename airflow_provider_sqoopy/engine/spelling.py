"""Typed values as SQL spells them."""

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.types import decimal_type

UTC_OFFSET = "+00:00"
# Arrow writes smaller decimals with an exponent.
_PLAIN_SCALE = 6


def as_text(array: pa.Array) -> pa.Array:
    """Each value as a string that names it exactly: shortest floats, plain decimals, no zero fraction."""
    kind = array.type
    if pa.types.is_decimal(kind) and kind.scale > _PLAIN_SCALE:
        return _plain_decimals(array)
    if pa.types.is_timestamp(kind):
        text = array.cast(pa.timestamp(kind.unit)).cast(pa.string())
        zeros = {"s": "", "ms": ".000", "us": ".000000", "ns": ".000000000"}[kind.unit]
        text = pc.replace_substring(text, zeros, "") if zeros else text
        return pc.binary_join_element_wise(text, UTC_OFFSET, "") if kind.tz else text
    return array.cast(pa.string())


def _plain_decimals(array: pa.Array) -> pa.Array:
    precision, scale = array.type.precision, array.type.scale
    array = array.cast(decimal_type(precision, scale))
    unscaled = array.view(decimal_type(precision, 0)).cast(pa.string())
    digits = pc.ascii_lpad(pc.ascii_ltrim(unscaled, "-"), scale + 1, "0")
    pointed = pc.binary_replace_slice(digits, -scale, -scale, ".")
    return pc.if_else(pc.starts_with(unscaled, "-"), pc.binary_replace_slice(pointed, 0, 0, "-"), pointed)
