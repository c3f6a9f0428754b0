"""Parsing short decimals eight digits at a time, which is several times as fast as Arrow's parser."""

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.row_bytes import Places, Words, decimal_array, last_bytes, words
from airflow_provider_sqoopy.engine.formats.buffers import Bytes, Mask

# More would not fit 63 bits.
_MOST_CHARACTERS = 18
_ZEROS = 0x3030303030303030
_BEYOND_NINE, _HIGH_BITS = np.uint64(0x7676767676767676), np.uint64(0x8080808080808080)


def parse_short_decimals(
    data: Bytes, starts: Places, ends: Places, present: Mask | None, kind: pa.DataType
) -> pa.Array | None:
    """None unless each value is short, fits `kind`, and is plainly spelled with exactly its scale."""
    rows = slice(None) if present is None else np.flatnonzero(present)
    starts, ends, scale = starts[rows], ends[rows], kind.scale
    is_negative = data[starts] == ord("-")
    sizes = ends - starts - is_negative
    longest = int(sizes.max())
    if longest > _MOST_CHARACTERS or sizes.min() < (scale + 2 if scale else 1) or ends[0] < longest + 7:
        return None
    numbers = np.zeros(len(sizes), np.int64)
    for skipped in range(0, longest, 8):
        point = 0xFF << 8 * (7 - scale + skipped) if scale and 0 <= scale - skipped < 8 else 0
        digits = words(data, "<u8")[ends - (skipped + 8)]
        digits ^= np.uint64(_ZEROS ^ (point & 0x1E1E1E1E1E1E1E1E))  # The point becomes a zero too.
        digits &= last_bytes(sizes - skipped)
        seen = np.bitwise_or.reduce(digits)
        if seen & np.uint64(point) or (seen | np.bitwise_or.reduce(digits + _BEYOND_NINE)) & _HIGH_BITS:
            return None
        numbers += _number_of(digits).view(np.int64) * 10**skipped
    if scale:
        numbers -= numbers // 10 ** (scale + 1) * (9 * 10**scale)
    if int(numbers.max()) >= 10**kind.precision:  # An expression may exceed the type that it declares.
        return None
    if is_negative.any():
        numbers *= 1 - 2 * is_negative.view(np.int8)
    return decimal_array(kind, numbers, present, rows)


def _number_of(digits: Words) -> Words:
    """Each multiplication joins neighbours: digits to pairs, pairs to fours, and fours to the number."""
    for bits, mask in ((8, 0x00FF00FF00FF00FF), (16, 0x0000FFFF0000FFFF), (32, 0xFFFFFFFF)):
        digits *= np.uint64(10 ** (bits // 8) << bits | 1)
        digits >>= np.uint64(bits)
        digits &= np.uint64(mask)
    return digits
