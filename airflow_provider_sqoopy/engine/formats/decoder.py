"""What the reader of each format gives to `FileReader`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.formats.buffers import Positions, offsets_of
from airflow_provider_sqoopy.engine.formats.data_file import BadRow, DataFile, ReadOptions
from airflow_provider_sqoopy.engine.formats.limits import MAX_BYTES, MAX_IMPORTED_BYTES
from airflow_provider_sqoopy.engine.formats.shared_file import SharedFile
from airflow_provider_sqoopy.engine.formats.text.layout import NAMED_BY_IMPORT
from airflow_provider_sqoopy.engine.storage.base import Location

BATCH_BYTES = 8 * 1024 * 1024
MAX_BATCH_ROWS = 65_536


@dataclass(frozen=True)
class FileRows:
    batch: pa.RecordBatch
    numbers: Positions
    """For each row of the batch, its line in a text file or its row in any other, from 1."""
    bad: tuple[BadRow, ...] = ()
    """Rows that are not in the batch. The caller must reject each, or stop."""
    in_utc: frozenset[str] = frozenset()
    """In lower case, the columns that the file holds as instants, and the batch as wall clocks in UTC."""
    zoneless: frozenset[str] = frozenset()
    """In lower case, the columns whose instants Hive or Spark shows in a zone that nothing names."""

    def split(self, sizes: Positions) -> Iterator["FileRows"]:
        """Pieces whose rows' `sizes` add up to about a batch."""
        for start, end in batch_bounds(sizes):
            bad = () if start else self.bad
            yield replace(self, batch=self.batch[start:end], numbers=self.numbers[start:end], bad=bad)


class FileDecoder(ABC):
    """One open file."""

    def __init__(self, shared: SharedFile, location: Location, file: DataFile, options: ReadOptions) -> None:
        self.open = shared.open
        self.location = location
        self.file = file
        self.options = options
        is_imported = file.checksums or NAMED_BY_IMPORT.fullmatch(location.name)
        self.byte_limit = MAX_IMPORTED_BYTES if is_imported else MAX_BYTES
        self.following: Sequence[bytes] = ()
        """The contents of the next small files. `read` may add the first ones' rows, numbering them on."""
        self.lengths: list[int] = []
        """Once `read` has added some, how many rows or lines this file and each of those has."""

    @abstractmethod
    def names(self) -> list[str]:
        """The file's own column names."""

    def has_same_names(self, content: bytes) -> bool:
        """Whether another file is quickly seen to have this one's columns."""
        return False

    @abstractmethod
    def read(self, columns: Sequence[int]) -> Iterator[FileRows]:
        """Batches of the columns at these ascending positions."""


def batch_bounds(sizes: Positions, limit: int = BATCH_BYTES) -> list[tuple[int, int]]:
    """Runs of rows that stay within `limit`, but for the last row of each."""
    starts = np.flatnonzero(np.diff(offsets_of(sizes)[:-1] // limit)) + 1
    return list(zip([0, *starts.tolist()], [*starts.tolist(), len(sizes)], strict=True))


def rows_per_batch(rows: int, size: int) -> int:
    """How many of `rows`, which take `size` bytes in all, fill a batch."""
    return max(1, min(MAX_BATCH_ROWS, rows * BATCH_BYTES // max(size, 1)))


def positional_names(count: int) -> list[str]:
    return [f"_col{index}" for index in range(count)]


def check_row_count(read: int, declared: int) -> None:
    if read != declared:
        raise EOFError(f"{read} rows were read, but its footer declares {declared}")
