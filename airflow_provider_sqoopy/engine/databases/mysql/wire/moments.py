"""Decoding DATE, DATETIME, TIMESTAMP and TIME from the binary protocol."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.mysql.wire.cursor import BlockCursor
from airflow_provider_sqoopy.engine.databases.row_bytes import fixed_array, gather
from airflow_provider_sqoopy.engine.formats.buffers import Mask

_MONTH_SLOTS = 16
_YEARS = 10_000
_MICROSECOND_DIGITS = 6

# A value is a length byte, then only its leading non-zero parts. These keep that many bytes of a word.
_KEPT_BYTES = np.array([(1 << 8 * min(size + 1, 8)) - 1 for size in range(256)], np.uint64)


@cache
def _calendar() -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """By year * 16 + month: the day before the month starts, and its length (0 if there is no such month)."""
    firsts = np.arange("0001-01", "10000-02", dtype="datetime64[M]").astype("datetime64[D]").astype(np.int32)
    eves, lengths = (np.zeros((_YEARS + 1, _MONTH_SLOTS), dtype) for dtype in (np.int32, np.uint8))
    eves[1:_YEARS, 1:13] = firsts[:-1].reshape(-1, 12) - 1
    lengths[1:_YEARS, 1:13] = np.diff(firsts).reshape(-1, 12)
    return eves.ravel(), lengths.ravel()


@dataclass(frozen=True)
class Moments:
    """The parts of each row's date and time."""

    octets: NDArray[np.uint8]
    """For each row: length, year (two bytes), month, day, hour, minute, second."""
    microseconds: NDArray[Any] | None
    present: Mask | None

    @classmethod
    def read(cls, cursor: BlockCursor) -> "Moments":
        packed = cursor.peek("<u8")
        if cursor.present is not None:
            packed *= cursor.present
        sizes = (packed & 0xFF).view(np.int64)
        packed &= _KEPT_BYTES[sizes]
        microseconds = cursor.peek("<u4", 8) * (sizes == 11) if sizes.max() == 11 else None
        cursor.skip(sizes + 1)
        return cls(packed.view(np.uint8).reshape(-1, 8), microseconds, cursor.present)

    @property
    def years(self) -> NDArray[np.int64]:
        return (self.octets.view(np.int64)[:, 0] >> 8) & 0xFFFF

    def typed(self, kind: pa.DataType) -> tuple[pa.Array, int, Mask | None]:
        """The column, how many zero dates it had, and its other impossible dates. Both kinds are NULL."""
        eves, lengths = _calendar()
        months = self.years * _MONTH_SLOTS + self.octets[:, 3]
        days = self.octets[:, 4]
        real = days - np.uint8(1) < lengths.take(months, mode="clip")
        values: NDArray[Any] = eves.take(months, mode="clip") + days
        if kind != pa.date32():
            hours, minutes, seconds = self.octets[:, 5:].T
            values = ((values * 24 + hours).astype(np.int64) * 60 + minutes) * 60 + seconds
            values *= 10**_MICROSECOND_DIGITS
            if self.microseconds is not None:
                values += self.microseconds
        unreal = ~real if self.present is None else real ^ self.present
        if not unreal.any():
            return fixed_array(kind, values, self.present), 0, None
        zero = unreal & ~self.octets[:, 1:].any(axis=1)
        if self.microseconds is not None:
            zero &= self.microseconds == 0
        return fixed_array(kind, values, real), int(zero.sum()), unreal ^ zero

    def text(self, with_time: bool, decimals: int) -> pa.Array:
        """Each value as the server spells it, possible or not."""
        fraction = 0 if self.microseconds is None else self.microseconds
        letters = _spell("0000-00-00 00:00:00.000000", [self.years, *self.octets[:, 3:].T, fraction])
        return _cut(letters, 0, 19 + _fraction_width(decimals) if with_time else 10, self.present)


def read_times(cursor: BlockCursor, decimals: int) -> pa.Array:
    """A TIME column as text, since it may be negative or last for days."""
    sizes = cursor.peek("u1")
    if cursor.present is not None:
        sizes *= cursor.present
    negative, hours, minutes, seconds = (cursor.peek("u1", offset) * (sizes > 0) for offset in (1, 6, 7, 8))
    all_hours = cursor.peek("<u4", 2) * (sizes > 0) * 24 + hours
    microseconds = cursor.peek("<u4", 9) * (sizes == 12)
    cursor.skip(sizes + 1)
    letters = _spell("-000:00:00.000000", [all_hours, minutes, seconds, microseconds])
    short = all_hours < 100
    letters[short, 1] = ord("-")
    return _cut(letters, 1 + short - (negative > 0), 10 + _fraction_width(decimals), cursor.present)


def _fraction_width(decimals: int) -> int:
    return 1 + min(decimals, _MICROSECOND_DIGITS) if decimals else 0


def _spell(pattern: str, numbers: list[Any]) -> NDArray[np.uint8]:
    """A row of letters for each value: `pattern` with its runs of zeros filled from `numbers`."""
    letters = np.tile(np.frombuffer(pattern.encode(), np.uint8), (len(numbers[0]), 1))
    remaining = list(numbers)
    number = remaining.pop()
    for place in reversed(range(len(pattern))):
        if pattern[place] == "0":
            number, digit = np.divmod(number, 10)
            letters[:, place] = digit + ord("0")
        elif remaining:
            number = remaining.pop()
    return letters


def _cut(letters: NDArray[np.uint8], starts: int | NDArray[Any], end: int, present: Mask | None) -> pa.Array:
    rows = np.arange(0, letters.size, letters.shape[1])
    return gather(letters.ravel(), rows + starts, rows + end, present).view(pa.string())
