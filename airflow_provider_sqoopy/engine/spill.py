"""Rows sorted into groups on the worker's temporary disk, so that memory stays flat."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

G = TypeVar("G", bound=Hashable)

HELD_BYTES = 32 << 20
# So little is not worth a file.
_FEW_BYTES = 1 << 20
_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class Spill(Generic[G]):
    """Takes rows with their groups in any order, and gives them back a group at a time."""

    def __init__(self, encrypted: bool = False) -> None:
        """An `encrypted` file's key is never stored. That is for values which have yet to be masked."""
        self._secret = os.urandom(32) if encrypted else None
        self._numbers: dict[G, int] = {}
        self._held: list[tuple[pa.RecordBatch, NDArray[np.int32]]] = []
        self._held_bytes = 0
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._file = tempfile.TemporaryFile(prefix="sqoopy-")  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    @property
    def groups(self) -> list[G]:
        return list(self._numbers)

    def add(self, batch: pa.RecordBatch, groups: list[G], positions: NDArray[np.intp]) -> None:
        """Row i belongs to `groups[positions[i]]`."""
        numbers = [self._numbers.setdefault(group, len(self._numbers)) for group in groups]
        self._held.append((batch, np.array(numbers, np.int32)[positions]))
        self._held_bytes += batch.nbytes
        if self._held_bytes >= HELD_BYTES:
            self._flush()

    def read(self, group: G) -> Iterator[pa.RecordBatch]:
        self._flush()
        for offset, size in self._pieces.get(self._numbers.get(group, -1), ()):
            yield from pa.ipc.open_stream(self._crypted(os.pread(self._file.fileno(), size, offset), offset))

    def _flush(self) -> None:
        if not self._held:
            return
        numbers = np.concatenate([numbers for _, numbers in self._held])
        rows = pa.concat_batches([batch for batch, _ in self._held]).take(pc.sort_indices(pa.array(numbers)))
        self._held, self._held_bytes = [], 0
        counts = np.bincount(numbers)
        for number, end in zip(np.flatnonzero(counts), np.cumsum(counts[counts > 0]), strict=True):
            piece = pa.BufferOutputStream()
            with pa.ipc.new_stream(piece, rows.schema, options=_OPTIONS) as writer:
                writer.write_batch(rows[end - counts[number] : end])
            offset = self._file.tell()
            self._pieces[int(number)].append(
                (offset, self._file.write(self._crypted(piece.getvalue(), offset)))
            )
        self._file.flush()

    def _crypted(self, piece: bytes, offset: int) -> bytes:
        """In counter mode, encrypting and decrypting are the same."""
        if not self._secret:
            return piece
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        counter = modes.CTR(offset.to_bytes(8) + bytes(8))
        return Cipher(algorithms.AES(self._secret), counter).encryptor().update(bytes(piece))


@contextmanager
def spilled(batches: Iterable[pa.RecordBatch]) -> Iterator[Callable[[], Iterator[pa.RecordBatch]]]:
    """Take all of `batches`, and give a function that reads them again."""
    rest, first, size = filter(len, batches), [], 0
    for batch in rest:
        first.append(batch)
        if (size := size + batch.nbytes) > _FEW_BYTES:
            break
    else:
        yield partial(iter, [pa.concat_batches(first)] if first else [])
        return
    with closing(Spill[int]()) as spill:
        for batch in chain(first, rest):
            spill.add(batch, [0], np.zeros(len(batch), np.intp))
        yield partial(spill.read, 0)
