"""PostgreSQL's own hash, Bob Jenkins' lookup3, of many values at once. It is the same in every release."""

import numpy as np
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.row_bytes import Places, words
from airflow_provider_sqoopy.engine.formats.buffers import Bytes

Hashes = NDArray[np.uint32]

_SEED = 0x9E3779B9 + 3_923_095
_BLOCK = 12
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(5)], np.uint32)


def hash_integers(numbers: NDArray[np.int64]) -> Hashes:
    """As `hashint8`."""
    folded = (numbers ^ (numbers >> 32) ^ (numbers >> 63)).astype(np.uint32)
    a, b, c = np.full((3, len(numbers)), _SEED + 4, np.uint32)
    return _finish([a + folded, b, c])


def hash_doubles(numbers: NDArray[np.float64]) -> Hashes:
    """As `hashfloat8` on a little-endian server."""
    halves = np.where(np.isnan(numbers), np.nan, numbers).view(np.uint32)
    a, b, c = np.full((3, len(numbers)), _SEED + 8, np.uint32)
    hashes: Hashes = _finish([a + halves[0::2], b + halves[1::2], c]) * (numbers != 0)
    return hashes


def hash_texts(data: Bytes, starts: Places, sizes: Places) -> Hashes:
    """As `hashtext` on a little-endian server, for values of less than 3,072 bytes."""
    padded = words(np.concatenate([data, np.zeros(_BLOCK, np.uint8)]), "<u4")
    # With the longest first, those that have another block are always at the front.
    blocks = (sizes // _BLOCK).astype(np.uint8)
    order = np.argsort(~blocks, kind="stable")
    places, sizes = starts[order], sizes[order]
    state = [(sizes + _SEED).astype(np.uint32) for _ in range(3)]
    for count in np.cumsum(np.bincount(blocks)[:0:-1])[::-1]:
        front = [part[:count] for part in state]
        for part in front:
            part += padded[places[:count]]
            places[:count] += 4
        _mix(front)
    rest = sizes % _BLOCK
    for number, part in enumerate(state):
        last = padded[places + 4 * number] & _FIRST_BYTES.take(rest - 4 * number, mode="clip")
        part += last << 8 if number == 2 else last
    hashes = np.empty(len(sizes), np.uint32)
    hashes[order] = _finish(state)
    return hashes


def _rotated(numbers: Hashes, bits: int) -> Hashes:
    rotated: Hashes = (numbers << bits | numbers >> 32 - bits).view(np.uint32)
    return rotated


def _mix(state: list[Hashes]) -> None:
    for step, bits in enumerate((4, 6, 8, 16, 19, 4)):
        own, following, previous = (state[(step + n) % 3] for n in range(3))
        own -= previous
        own ^= _rotated(previous, bits)
        previous += following


def _finish(state: list[Hashes]) -> Hashes:
    for step, bits in enumerate((14, 11, 25, 16, 4, 14, 24)):
        own, previous = state[(step + 2) % 3], state[(step + 1) % 3]
        own ^= previous
        own -= _rotated(previous, bits)
    return state[2]
