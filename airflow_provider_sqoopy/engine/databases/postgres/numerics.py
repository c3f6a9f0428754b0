"""Decoding binary NUMERIC: a count of base-10,000 digits, the first's weight, a sign, a scale, the digits."""

import struct
from decimal import Decimal

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.row_bytes import Places, decimal_array, words
from airflow_provider_sqoopy.engine.formats.buffers import Bytes, Mask

_NEGATIVE = 0x4000
_NOT_FINITE = {0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}
_POWERS = np.array([0, *(10_000**exponent for exponent in range(5))], np.int64)


def fits_63_bits(kind: pa.DataType) -> bool:
    """Whether it is a decimal that does so even with its scale rounded up to whole digits of base 10,000."""
    return bool(pa.types.is_decimal(kind) and kind.precision + -kind.scale % 4 <= 18)


def read_numerics(data: Bytes, starts: Places, present: Mask | None, kind: pa.DataType) -> pa.Array:
    """As `kind` if all values plainly fit it, and otherwise as text."""
    headers = words(data, "<u8")[starts]
    if present is not None:
        headers *= present
    counts, weights, signs, _ = headers.view(">i2").reshape(-1, 4).T.astype(np.intp, order="C")
    unscaled = _unscaled(data, starts + 8, counts, weights, kind) if fits_63_bits(kind) else None
    if unscaled is None or (signs & ~_NEGATIVE).any():
        texts = [_spelled(data, at) if present is None or present[n] else None for n, at in enumerate(starts)]
        return pa.array(texts, pa.string())
    if signs.any():
        unscaled *= 1 - (signs >> 13)
    return decimal_array(kind, unscaled, present)


def _unscaled(
    data: Bytes, starts: Places, counts: Places, weights: Places, kind: pa.DataType
) -> Places | None:
    excess = 10 ** (-kind.scale % 4)
    exponents = weights + -(-kind.scale // 4)
    if exponents.max() > 4 or (counts > exponents + 1).any() or counts.min() < 0:
        return None
    numbers = np.zeros(len(starts), np.int64)
    for place in range(counts.max()):
        digits = words(data, "<i2")[starts + 2 * place].byteswap(inplace=True) * (counts > place)
        if place == 0 and (digits[exponents == 4] >= 100).any():  # It would overflow.
            return None
        numbers += digits * _POWERS.take(exponents + (1 - place), mode="clip")
    unscaled: Places = numbers // excess
    is_exact = np.array_equal(unscaled * excess, numbers) and int(unscaled.max()) < 10**kind.precision
    return unscaled if is_exact else None


def _spelled(data: Bytes, start: int) -> str:
    count, weight, sign, scale = struct.unpack_from(">HhHH", data.data, start)
    digits = "".join(f"{digit:04}" for digit in struct.unpack_from(f">{count}H", data.data, start + 8))
    number = Decimal(f"{'-' * (sign == _NEGATIVE)}0{digits}e{4 * (weight + 1 - count)}")
    return _NOT_FINITE.get(sign) or f"{number:.{scale}f}"
