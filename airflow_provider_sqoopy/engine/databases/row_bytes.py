"""Taking one value out of every row of a block of bytes at once."""

import time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.formats.buffers import Bytes, Mask, pack, unpack

Places = NDArray[np.intp]
Words = NDArray[np.uint64]

PADDING = 32
"""A block has so many bytes after its last row, since a whole word is read even where a value is shorter."""

_LAST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)
_TRICKLE_BYTES, _GATHERING_SECONDS = 128 << 10, 0.001


def let_bytes_gather(received: int, filled: int, room: int) -> None:
    """Pause amid a long result. A server sends 8 or 16 KB at a time, and waking for each costs both ends."""
    if received < _TRICKLE_BYTES < filled < room:
        time.sleep(_GATHERING_SECONDS)


def words(data: Bytes, dtype: str) -> NDArray[Any]:
    """A view of `data` whose item i is the value that starts at byte i."""
    return np.ndarray((len(data) - np.dtype(dtype).itemsize + 1,), dtype, data, strides=(1,))


def last_bytes(sizes: Places) -> Words:
    """Masks that keep so many of a word's last bytes: none below 0, and all above 8."""
    return _LAST_BYTES.take(sizes, mode="clip")


def fixed_array(kind: pa.DataType, values: NDArray[Any], present: Mask | None) -> pa.Array:
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.Array.from_buffers(kind, len(values), [validity, pa.py_buffer(values)])


def decimal_array(
    kind: pa.DataType, unscaled: NDArray[np.int64], present: Mask | None, rows: Places | slice = slice(None)
) -> pa.Array:
    """`unscaled` has a number for each of `rows`."""
    parts = np.zeros((len(unscaled if present is None else present), kind.byte_width // 8), np.int64)
    parts[:, 0][rows] = unscaled
    for place in range(1, parts.shape[1] if unscaled.min() < 0 else 0):
        parts[:, place][rows] = unscaled >> 63
    return fixed_array(kind, parts, present)


def share(data: Bytes, start: int, end: int) -> pa.Array:
    """One span of `data` as an array, without a copy."""
    offsets = pa.py_buffer(np.array([0, end - start], np.int32))
    return pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(data[start:end])])


def gather(data: Bytes, starts: Places, ends: Places, present: Mask | None) -> pa.Array:
    """Copy spans out of `data`, seen as a binary array whose slots are value, gap, value and so on."""
    offsets = np.empty(2 * len(starts), np.int32)
    offsets[0::2], offsets[1::2] = starts, ends
    slots = pa.Array.from_buffers(
        pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    )
    values = fixed_array(pa.int32(), np.arange(0, len(offsets), 2, dtype=np.int32), present)
    return pc.take(slots, values, boundscheck=False)


def as_utf8(values: pa.Array) -> pa.Array:
    """Binary values as text, or as they are if one is not. This checks faster than Arrow's cast."""
    data, offsets = unpack(values)
    if data.max(initial=0) >= 0x80:
        try:
            pack(data, offsets[[0, -1]]).cast(pa.large_string())
        except pa.ArrowInvalid:
            return values
        first_bytes = data.take(offsets[: np.searchsorted(offsets, len(data))])
        if (first_bytes & 0xC0 == 0x80).any():  # A character lies across two values.
            return values
    return values.view(pa.string())
