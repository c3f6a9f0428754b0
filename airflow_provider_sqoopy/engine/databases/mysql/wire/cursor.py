"""Reading one value from every row of a block at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.mysql.wire.packets import PacketBlock
from airflow_provider_sqoopy.engine.databases.row_bytes import Places, words
from airflow_provider_sqoopy.engine.formats.buffers import Mask

_RESERVED_BITS = 2
_LONG_LENGTHS = {0xFC: 2, 0xFD: 3, 0xFE: 8}


class BlockCursor:
    """A position in each row, moved a column at a time."""

    def __init__(self, block: PacketBlock, column_count: int) -> None:
        self.data = block.data
        self.is_reused = block.is_reused
        self.positions = block.rows + (1 + (column_count + _RESERVED_BITS + 7) // 8)
        self.present: Mask | None = None
        """The rows where the current column is not NULL; None if that is all of them."""
        self._rows = block.rows
        self._bit = _RESERVED_BITS - 1
        self._load_null_bits()

    def __len__(self) -> int:
        return len(self._rows)

    def _load_null_bits(self) -> None:
        self._null_bits = self.data[1 + self._bit // 8 :][self._rows]
        self._some_null = int(np.bitwise_or.reduce(self._null_bits))
        self._all_null = int(np.bitwise_and.reduce(self._null_bits))

    def next_column(self) -> bool:
        """Move to the next column, and tell whether it holds any value."""
        self._bit += 1
        bit = 1 << self._bit % 8
        if bit == 1:
            self._load_null_bits()
        self.present = self._null_bits & bit == 0 if self._some_null & bit else None
        return not self._all_null & bit

    def peek(self, dtype: str, offset: int = 0) -> NDArray[Any]:
        """What lies at each position; anything at all where the column is NULL."""
        values: NDArray[Any] = words(self.data[offset:], dtype)[self.positions]
        return values

    def skip(self, sizes: int | NDArray[Any]) -> None:
        self.positions = self.positions + (sizes if self.present is None else sizes * self.present)

    def spans(self) -> tuple[Places, Places]:
        """Where each length-prefixed value starts and ends. A NULL is empty."""
        sizes = self.data[self.positions]
        if self.present is not None:
            sizes *= self.present
        starts = self.positions + (1 if self.present is None else self.present)
        ends = starts + sizes
        if sizes.max() >= min(_LONG_LENGTHS):
            for marker, width in _LONG_LENGTHS.items():
                rows = np.flatnonzero(sizes == marker)
                lengths = words(self.data, "<i8")[starts[rows]] & ((1 << min(8 * width, 63)) - 1)
                starts[rows] += width
                ends[rows] = starts[rows] + lengths
        self.positions = ends
        return starts, ends
