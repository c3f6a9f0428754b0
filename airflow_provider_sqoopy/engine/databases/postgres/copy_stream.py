"""Running a COPY on an unencrypted connection's own socket, since libpq hands over one row at a time."""

import select
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from airflow_provider_sqoopy.engine.databases.base import BATCH_BYTES
from airflow_provider_sqoopy.engine.databases.postgres.copy_out import (
    FILE_HEADER,
    CopiedBlock,
    block_of,
    poller_of,
)
from airflow_provider_sqoopy.engine.databases.row_bytes import PADDING, Places, let_bytes_gather, words
from airflow_provider_sqoopy.engine.databases.watchdog import Watchdog
from airflow_provider_sqoopy.engine.errors import TransientError, import_extra
from airflow_provider_sqoopy.engine.formats.buffers import Bytes

_HEADER = struct.Struct(">ci")
"""A message's kind, and its length without that one byte."""
_QUERY, _ROW, _DESCRIPTION, _DONE, _ERROR, _READY = b"Q", b"d", b"T", b"c", b"E", b"Z"
_READY_START = _HEADER.pack(_READY, 5)
_FEWEST_TO_SEARCH = 64 << 10
_SEARCHED_AT_ONCE = 128 << 10  # So that the masks stay in the processor's cache.
_MOST_SEARCHES = 4
_LONGEST_SEARCHED_ROW = 2048


class CopyStream:
    """The rows of a `described_copy`. libpq must be idle, and never learns of the statement."""

    def __init__(self, link: socket.socket, watchdog: Watchdog) -> None:
        self.is_finished = False
        """Whether the whole answer was taken, so that libpq may use the connection again."""
        self._link = link
        self._watchdog = watchdog
        self._data = np.empty(BATCH_BYTES + PADDING, np.uint8)
        self._filled = 0
        self._types: tuple[int, ...] = ()
        self._error: Exception | None = None
        self._has_begun = self._is_done = self._is_closed = False

    def blocks(self, statement: bytes) -> Iterator[CopiedBlock]:
        """Each block is valid only until the next is read."""
        self._send(_HEADER.pack(_QUERY, len(statement) + 5) + statement + b"\0")
        while not self.is_finished:
            self._fill()
            rows, end = self._take_messages()
            if self._error and (self.is_finished or self._is_closed):
                raise self._error
            if (self.is_finished or self._is_closed) and not (self.is_finished and self._is_done):
                raise TransientError("The connection to PostgreSQL ended before the last row of the result.")
            yield from block_of(self._data, rows, self._types)
            self._keep_from(end)

    def _send(self, message: bytes) -> None:
        rest, writable = memoryview(message), poller_of(self._link, select.POLLOUT)
        with self._watchdog, suppress(ConnectionError):  # Reading then tells why.
            while rest:
                writable.poll()
                with suppress(BlockingIOError):
                    rest = rest[self._link.send(rest) :]

    def _fill(self) -> None:
        """Read until the buffer is full or the answer may have ended."""
        room, readable = self._data[:-PADDING].data, poller_of(self._link, select.POLLIN)
        while self._filled < len(room) and not self._is_closed:
            try:
                with self._watchdog:
                    readable.poll()
                    count = self._link.recv_into(room[self._filled :])
            except BlockingIOError:
                continue
            except OSError:
                count = 0
            self._is_closed = count == 0
            self._filled += count
            if _READY_START in room[max(self._filled - 64, 0) : self._filled].tobytes():
                return
            let_bytes_gather(count, self._filled, len(room))

    def _take_messages(self) -> tuple[Places, int]:
        """Where the whole rows in the buffer are, and where its last whole message ends."""
        searched: list[Places] = []
        rows: list[int] = []
        position, data = 0, self._data.data
        while position + _HEADER.size <= self._filled and not self.is_finished:
            kind, length = _HEADER.unpack_from(data, position)
            start, end = position + _HEADER.size, position + 1 + length
            if end < start:
                raise TransientError("PostgreSQL's answer holds a message that cannot be read.")
            if end > self._filled:
                break
            if kind == _ROW:
                rows.append(start if self._has_begun else start + len(FILE_HEADER))
                self._has_begun = True
            else:
                self._note(kind, data[start:end].tobytes())
            position = end
            is_short_row = kind == _ROW and length < _LONGEST_SEARCHED_ROW
            if is_short_row and len(searched) < _MOST_SEARCHES and self._filled - end > _FEWEST_TO_SEARCH:
                found, position = find_rows(self._data, end, self._filled, len(self._types))
                searched.append(found)
        return np.sort(np.concatenate([*searched, np.array(rows, np.intp)]), kind="stable"), position

    def _note(self, kind: bytes, body: bytes) -> None:
        if kind == _DESCRIPTION:
            self._types = _types_in(body)
        elif kind == _ERROR:
            self._error = _error_in(body)
        self._is_done |= kind == _DONE
        self.is_finished = kind == _READY

    def _keep_from(self, start: int) -> None:
        """Move an unfinished message to the front of a buffer that can hold it."""
        rest = self._data[start : self._filled]
        needed = 1 + _HEADER.unpack_from(rest.data)[1] if len(rest) >= _HEADER.size else 0
        if len(self._data) != (size := max(BATCH_BYTES, needed) + PADDING):
            self._data = np.empty(size, np.uint8)
        self._data[: len(rest)] = rest
        self._filled = len(rest)


def _error_in(response: bytes) -> Exception:
    """The error that psycopg would raise."""
    errors = import_extra("psycopg", "postgres").errors
    fields = {field[0]: field[1:] for field in response.split(b"\0") if field}
    try:
        kind = errors.lookup(fields[ord("C")].decode())
    except KeyError:  # A function may raise a state of its own.
        kind = errors.DatabaseError
    error: Exception = kind(info=fields)
    return error


def _types_in(description: bytes) -> tuple[int, ...]:
    types, position = [], 2
    while position < len(description):
        position = description.index(0, position) + 1  # After the field's name.
        types.append(int.from_bytes(description[position + 6 : position + 10]))
        position += 18
    return tuple(types)


def find_rows(data: Bytes, first: int, size: int, fields: int) -> tuple[Places, int]:
    """The rows that follow one another from `first`, and where the last ends. Values may look like rows."""
    found = []
    for at in range(first, size + 1, _SEARCHED_AT_ONCE):
        window = data[at : min(at + _SEARCHED_AT_ONCE, size) + 6]
        found.append(np.flatnonzero((window[:-6] == _ROW[0]) & (window[6:] == fields % 256)) + at)
    starts = np.concatenate(found)
    ends = starts + 1 + words(data, "<u4")[starts + 1].byteswap(inplace=True)
    if not np.array_equal(starts[1:], ends[:-1]):
        is_likely = (data.take(ends, mode="clip") == _ROW[0]) & (data[starts + _HEADER.size] == fields >> 8)
        is_likely &= data.take(ends + 6, mode="clip") == fields % 256
        starts, ends = starts[is_likely], ends[is_likely]
    proven = (starts == np.append(first, ends)[:-1]) & (ends <= size) & (ends >= starts + _HEADER.size + 2)
    count = len(starts) if proven.all() else int(proven.argmin())
    return starts[:count] + _HEADER.size, int(ends[count - 1]) if count else first
