"""Arrow strings as one run of bytes and its offsets, which NumPy can work on whole."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]

_CACHED_BYTES = 512 * 1024  # Scanning this much at a time keeps the masks in the processor's cache.


def unpack(array: pa.Array) -> tuple[Bytes, Positions]:
    """The bytes of a string or binary array, and where each value starts in them (and the last one ends)."""
    if not len(array):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    large = pa.types.is_large_binary(array.type) or pa.types.is_large_string(array.type)
    _, offset_buffer, data = array.buffers()
    count = array.offset + len(array) + 1
    offsets = np.frombuffer(offset_buffer, np.int64 if large else np.int32, count)[array.offset :]
    content = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return content, np.subtract(offsets, offsets[0], dtype=np.int64)


def unpack_lines(joined: pa.Array, line_end: str) -> tuple[Bytes, Positions]:
    """Rows that were joined with one delimiter too many, which becomes `line_end`. That saves a copy."""
    data, offsets = unpack(joined)
    data = np.require(data, requirements="W")
    data[offsets[1:] - 1] = ord(line_end)
    return data, offsets


def pack(data: Bytes | bytes, offsets: Positions, nulls_of: pa.Array | None = None) -> pa.Array:
    """The reverse of `unpack`, as large binary."""
    validity = nulls_of.is_valid().buffers()[1] if nulls_of is not None and nulls_of.null_count else None
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(offsets, np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def with_gaps(data: Bytes | bytes, starts: Positions, ends: Positions) -> pa.Array:
    """An array, sharing `data`, with these stretches in its even slots and what lies between in the odd."""
    offsets = np.empty(2 * len(starts) + 1, np.int64)
    offsets[0:-1:2], offsets[1::2], offsets[-1] = starts, ends, len(data)
    return pack(data, offsets)


def spans(data: Bytes | bytes, starts: Positions, ends: Positions, null: Mask | None = None) -> pa.Array:
    """The stretches of `data` from each start to its end, which must be in ascending order."""
    return with_gaps(data, starts, ends).take(pa.array(np.arange(0, 2 * len(starts), 2), mask=null))


def offsets_of(lengths: Positions) -> Positions:
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def find_any(data: Bytes, characters: str) -> Positions:
    """Where any of `characters` starts in UTF-8 `data`."""
    encoded = [character.encode() for character in set(characters)]
    return np.concatenate(
        [_find_in(data, start, encoded) for start in range(0, len(data) + 1, _CACHED_BYTES)]
    )


def _find_in(data: Bytes, start: int, characters: list[bytes]) -> Positions:
    window = data[start : start + _CACHED_BYTES]
    found = np.zeros(len(window), np.bool_)
    for first, *rest in characters:
        here = window == first
        for distance, byte in enumerate(rest, 1):
            following = data[start + distance : start + distance + len(window)] == byte
            here[: len(following)] &= following
            here[len(following) :] = False
        found |= here
    return np.flatnonzero(found) + start


def insert(array: pa.Array, positions: Positions, added: Positions, character: str) -> pa.Array:
    """Put `character` at ascending `positions` of the array's bytes; each value gets `added` of them."""
    data, offsets = unpack(array)
    pieces = pack(data, np.concatenate(([0], positions, [len(data)])))
    joined = pc.binary_join(
        pa.ListArray.from_arrays([0, len(pieces)], pieces), pa.scalar(character, pieces.type)
    )
    return pack(unpack(joined)[0], offsets + offsets_of(added), array)


def holds_any(array: pa.Array, characters: str) -> Mask:
    """Which values hold any of `characters`."""
    data, offsets = unpack(array)
    holds = np.zeros(len(array), np.bool_)
    holds[np.searchsorted(offsets, find_any(data, characters), "right") - 1] = True
    return holds & ~null_mask(array) if array.null_count else holds


def null_mask(array: pa.Array) -> Mask:
    return as_mask(array.is_null()) if array.null_count else np.zeros(len(array), np.bool_)


def as_mask(flags: pa.Array) -> Mask:
    """Arrow booleans for NumPy, with NULL as false."""
    mask: Mask = flags.fill_null(False).to_numpy(zero_copy_only=False)
    return mask


def as_numbers(array: pa.Array, kind: pa.DataType) -> NDArray[Any]:
    """The numbers that a fixed-width array stores, with NULL as zero."""
    numbers: NDArray[Any] = array.view(kind).fill_null(0).to_numpy()
    return numbers


def concatenate(*parts: pa.Array | str) -> pa.Array:
    """Join arrays and constants value by value. The result has the type of the first array."""
    kind = next(part.type for part in parts if not isinstance(part, str))
    pieces = [pa.scalar(part, kind) if isinstance(part, str) else part.cast(kind) for part in parts]
    return pc.binary_join_element_wise(*pieces, pa.scalar("", kind))
