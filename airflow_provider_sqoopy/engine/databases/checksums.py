"""The worker's half of the checksums that a server computes. They are sums, so order does not matter."""

import zlib
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.row_bytes import last_bytes, words
from airflow_provider_sqoopy.engine.formats.buffers import unpack
from airflow_provider_sqoopy.engine.spelling import as_text
from airflow_provider_sqoopy.engine.types import WALL_CLOCK

# Beyond this, a call of zlib for each value is faster than NumPy on all of them.
_SHORT_BYTES = 40
_FEWEST_VALUES = 256


def spelled(array: pa.Array) -> pa.Array:
    """The values that are not NULL, as bytes. Booleans are 1 and 0, and dates and times counted from 1970."""
    array = array.drop_null()
    if pa.types.is_binary(array.type):
        return array
    if pa.types.is_floating(array.type):
        array = pa.array(array.to_numpy() + 0.0)  # Some servers keep no sign on a zero.
    numbers = as_integers(array)
    return as_text(array if numbers is None else numbers).cast(pa.binary())


def as_integers(array: pa.Array) -> pa.Array | None:
    """Booleans, integers, dates in days and times in microseconds, as 64 bits."""
    if pa.types.is_timestamp(array.type):
        return array.cast(WALL_CLOCK).view(pa.int64())
    if pa.types.is_date32(array.type):
        array = array.view(pa.int32())
    is_whole = pa.types.is_signed_integer(array.type) or pa.types.is_boolean(array.type)
    return array.cast(pa.int64()) if is_whole else None


def crcs(array: pa.Array) -> NDArray[np.int64]:
    """The CRC-32 of each `spelled` value."""
    values = spelled(array)
    data, offsets = unpack(values)
    sizes = np.diff(offsets)
    if len(sizes) < _FEWEST_VALUES or (longest := int(sizes.max())) > _SHORT_BYTES:
        return np.fromiter(map(zlib.crc32, values.to_numpy(zero_copy_only=False).tolist()), np.int64)
    # A CRC is linear, and zeros in front change only the part that the length decides.
    of_pairs, of_length = _tables()
    padded = words(np.concatenate([np.zeros(_SHORT_BYTES, np.uint8), data]), "<u8")
    crc = np.zeros(len(sizes), np.uint32)
    for after in reversed(range(0, longest, 8)):
        word = padded[offsets[1:] + (_SHORT_BYTES - 8 - after)]
        word &= last_bytes(sizes - after)
        word ^= crc
        pairs = word.view(np.uint16)
        crc = of_pairs[0].take(pairs[0::4])
        for place in (1, 2, 3):
            crc ^= of_pairs[place].take(pairs[place::4])
    return (crc ^ of_length.take(sizes)).astype(np.int64)


@cache
def _tables() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """What each pair of bytes in a word adds to its CRC, and the CRC of each number of zeros."""
    of_length = np.array([zlib.crc32(bytes(size)) for size in range(_SHORT_BYTES + 1)], np.uint32)
    alone = [[zlib.crc32((byte << 8 * at).to_bytes(8, "little")) for byte in range(256)] for at in range(8)]
    of_bytes = np.array(alone, np.uint32) ^ of_length[8]
    return (of_bytes[1::2, :, None] ^ of_bytes[0::2, None, :]).reshape(4, -1), of_length
