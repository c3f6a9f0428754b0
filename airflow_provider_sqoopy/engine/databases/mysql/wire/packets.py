"""Cutting the stream of a binary result into blocks of whole rows."""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.mysql.faults import CONNECTION_LOST, mysql_error
from airflow_provider_sqoopy.engine.databases.row_bytes import PADDING, Places, let_bytes_gather, words

HEADER = 4
MAX_PAYLOAD = 0xFFFFFF

_ROW, _EOF, _ERROR = 0x00, 0xFE, 0xFF
_EOF_PACKET = re.compile(rb"\x05\0\0.\xfe....", re.DOTALL)
_ERROR_START = re.compile(rb"(?=\xff..#)", re.DOTALL)
_LONGEST_ERROR = 1024
_ROWS_PER_LANE = 48
_FEWEST_LANES = 32


@dataclass(frozen=True)
class PacketBlock:
    data: NDArray[np.uint8]
    rows: Places
    """Where each row's payload starts."""
    is_reused: bool = True
    """Whether `data` is valid only until the next block is read."""


class RowStream:
    """The rows of one result. It ends only at the server's EOF packet: anything else is an error."""

    def __init__(self, receive_into: Callable[[memoryview], int], sequence: int, block_bytes: int) -> None:
        self.warnings = 0
        self._receive_into = receive_into
        self._sequence = sequence
        self._data = np.empty(block_bytes + PADDING, np.uint8)
        self._filled = 0
        self._closed = False

    def __iter__(self) -> Iterator[PacketBlock]:
        while True:
            self._fill()
            starts, end = find_rows(self._data, self._filled)
            if len(starts):
                self._check_sequence(self._data[starts + 3])
                yield PacketBlock(self._data, starts + HEADER)
            self._discard(end)
            if self._filled > HEADER and (self._data[HEADER] != _ROW or not len(starts)):
                payload = self._take_payload()
                if payload[0] != _ROW:
                    self._finish(payload)
                    return
                payload.extend(bytes(PADDING))
                yield PacketBlock(np.frombuffer(payload, np.uint8), np.zeros(1, np.intp), is_reused=False)
            elif self._closed:
                raise _short_read()

    def _fill(self) -> None:
        """Read until the buffer is full or the result may have ended."""
        room = self._data[:-PADDING].data
        while self._filled < len(room) and not self._closed and not _may_end(room[: self._filled]):
            count = self._receive_into(room[self._filled :])
            self._closed = count == 0
            self._filled += count
            let_bytes_gather(count, self._filled, len(room))

    def _discard(self, count: int) -> None:
        self._data[: self._filled - count] = self._data[count : self._filled]
        self._filled -= count

    def _take_payload(self) -> bytearray:
        """The next payload alone, however many packets it spans."""
        payload = bytearray()
        size = MAX_PAYLOAD
        while size == MAX_PAYLOAD:
            header = self._take(HEADER)
            size = int.from_bytes(header[:3], "little")
            payload += self._take(size)
            # A dying MariaDB numbers its error packet wrongly.
            if payload[:1] != bytes([_ERROR]):
                self._check_sequence(np.frombuffer(header, np.uint8)[3:])
        return payload

    def _take(self, size: int) -> memoryview:
        taken = memoryview(bytearray(size))
        have = min(size, self._filled)
        taken[:have] = self._data[:have].data
        self._discard(have)
        while have < size:
            if not (count := self._receive_into(taken[have:])):
                raise _short_read()
            have += count
        return taken

    def _check_sequence(self, numbers: NDArray[np.uint8]) -> None:
        if numbers[0] != self._sequence or (np.diff(numbers) != 1).any():
            raise mysql_error(CONNECTION_LOST, "Packets of the result are missing or out of order")
        self._sequence = (self._sequence + len(numbers)) % 256

    def _finish(self, payload: bytearray) -> None:
        number = int.from_bytes(payload[1:3], "little")
        if payload[0] == _ERROR:
            raise mysql_error(number, payload[9:].decode(errors="replace"))
        if payload[0] != _EOF or len(payload) != 5:
            raise mysql_error(CONNECTION_LOST, "The result holds a packet that is not a row")
        self.warnings = number


def _short_read() -> Exception:
    return mysql_error(CONNECTION_LOST, "The connection ended before the last row of the result")


def _may_end(received: memoryview) -> bool:
    """True for every stream that ends in an EOF or error packet, and for a few that only seem to."""
    if _EOF_PACKET.fullmatch(received[-9:]):
        return True
    tail = bytes(received[-_LONGEST_ERROR:])
    return b"#" in tail and any(
        tail[match.start() - HEADER : match.start() - 1] == (len(tail) - match.start()).to_bytes(3, "little")
        for match in _ERROR_START.finditer(tail)
    )


def find_rows(data: NDArray[np.uint8], size: int) -> tuple[Places, int]:
    """Where each whole single-packet row at the front of `data` starts, and where the last one ends."""
    head, position = _walk(data, 0, size, limit=16)
    row_bytes = position // max(len(head), 1)
    if not row_bytes:
        return head, position
    middle, position = _walk_in_lanes(data, position, size, row_bytes)
    tail, position = _walk(data, position, size, limit=size)
    return np.concatenate([head, middle, tail]), position


def _walk(data: NDArray[np.uint8], position: int, size: int, limit: int) -> tuple[Places, int]:
    unpack, buffer = struct.Struct("<IB").unpack_from, data.data
    starts = []
    for _ in range(limit):
        header, kind = unpack(buffer, position)
        length = header & MAX_PAYLOAD
        end = position + HEADER + length
        if end > size or kind != _ROW or length == MAX_PAYLOAD:
            break
        starts.append(position)
        position = end
    return np.array(starts, np.intp), position


def _walk_in_lanes(data: NDArray[np.uint8], first: int, size: int, row_bytes: int) -> tuple[Places, int]:
    """Follow the chain of rows from many guessed starts at once, and keep the part that proves right."""
    lanes = (size - first) // (row_bytes * _ROWS_PER_LANE)
    if lanes < _FEWEST_LANES:
        return np.empty(0, np.intp), first
    guesses = np.append(first, _guess_starts(data, first, size, lanes, row_bytes))
    positions, stops = guesses[:-1], guesses[1:]
    short_lengths = words(data, "<u2")
    steps = [positions]
    while len(steps) < 16 * _ROWS_PER_LANE and (positions < stops).any():
        for _ in range(8):
            positions = np.minimum(positions + HEADER + short_lengths[positions], stops)
            steps.append(positions)
    by_lane = np.array(steps).T
    starts = by_lane[by_lane < stops[:, None]]

    ends = starts + HEADER + (words(data, "<u4")[starts] & MAX_PAYLOAD)
    proven = (starts == np.append(first, ends[:-1])) & (data[starts + HEADER] == _ROW) & (ends <= size)
    proven &= ends - starts < HEADER + MAX_PAYLOAD
    count = len(starts) if proven.all() else int(proven.argmin())
    return starts[:count], int(ends[count - 1]) if count else first


def _guess_starts(data: NDArray[np.uint8], first: int, size: int, lanes: int, row_bytes: int) -> Places:
    """Near the end of each lane, a place where a few packets with consecutive numbers seem to start."""
    lane_bytes, width = (size - first) // lanes, 2 * row_bytes
    windows = data[first : first + lanes * lane_bytes].reshape(lanes, lane_bytes)[:, -width - HEADER :]
    lane, offset = np.nonzero((windows[:, 2:-2] | windows[:, HEADER:]) == 0)
    starts = first + (lane + 1) * lane_bytes - width - HEADER + offset
    headers = words(data, "<u4")
    positions = starts
    for _ in range(3):
        following = np.minimum(positions + HEADER + (headers[positions] & MAX_PAYLOAD), size)
        likely = (data[following + 3] - data[positions + 3] == 1) & (data[following + 2] == 0)
        likely &= (data[following + HEADER] == _ROW) & (following > positions + HEADER)
        lane, starts, positions = lane[likely], starts[likely], following[likely]
    chosen: Places = starts[np.diff(lane, prepend=-1) != 0]
    return chosen
