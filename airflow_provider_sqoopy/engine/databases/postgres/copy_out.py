"""Getting the rows of a binary COPY, as blocks of bytes."""

import select
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from airflow_provider_sqoopy.engine.databases.base import BATCH_BYTES
from airflow_provider_sqoopy.engine.databases.row_bytes import PADDING, Places, words
from airflow_provider_sqoopy.engine.databases.sql import Sql, sql
from airflow_provider_sqoopy.engine.databases.watchdog import Watchdog
from airflow_provider_sqoopy.engine.errors import import_extra
from airflow_provider_sqoopy.engine.formats.buffers import Bytes

FILE_HEADER = b"PGCOPY\n\xff\r\n" + bytes(9)
_TRAILER = -1


@dataclass(frozen=True)
class CopiedBlock:
    data: Bytes
    rows: Places
    """Where each row's count of fields is."""
    types: tuple[int, ...]
    """The number of each field's type."""


def touch(query: Sql) -> Sql:
    """Read no row, but wait for any change to the query's tables themselves, and keep the next one waiting.

    To a snapshot from before a TRUNCATE or a rewriting ALTER, the table is empty. So this must come first.
    """
    return sql("SELECT * FROM ({}) sqoopy_rows LIMIT 0", query)


def described_copy(query: Sql) -> Sql:
    """COPY does not tell its fields' types. One message is one transaction, so they cannot change between."""
    return sql("{}; COPY ({}) TO STDOUT (FORMAT binary)", touch(query), query)


def copied_rows(link: Any, statement: bytes, watchdog: Watchdog) -> Iterator[memoryview]:
    """It calls libpq directly: psycopg's loop costs more per row."""
    with watchdog:
        _check(link.exec_(statement))
    yield from _rows_of_copy(link, watchdog)


def _rows_of_copy(link: Any, watchdog: Watchdog) -> Iterator[memoryview]:
    next_row = link.get_copy_data
    readable = poller_of(link.socket, select.POLLIN)
    came_up_empty = False
    while True:
        size, row = next_row(1)
        if size > 0:
            came_up_empty = False
            yield row
        elif size == 0:
            if came_up_empty:  # Mostly more has arrived, and a wait for each 8 KB would give up the GIL.
                with watchdog:
                    readable.poll()
            link.consume_input()
            came_up_empty = True
        else:
            break
    _check(*_results(link, watchdog))


def _results(link: Any, watchdog: Watchdog) -> list[Any]:
    """Up to the start of a COPY, or the end. If `get_result` had to wait, it would stop every thread."""
    results: list[Any] = []
    with watchdog:
        while not (results and _is_status(results[-1], "COPY_OUT")):
            while (is_sending := link.flush()) or link.is_busy():
                poller_of(link.socket, select.POLLIN | select.POLLOUT * is_sending).poll()
                try:
                    link.consume_input()
                except Exception:
                    _check(*results)  # A server that hangs up may have said why.
                    raise
            if (result := link.get_result()) is None:
                break
            results.append(result)
    return results


def blocks_through_libpq(link: Any, statement: bytes, watchdog: Watchdog) -> Iterator[CopiedBlock]:
    """The rows of a `described_copy`, about a batch at a time."""
    link.send_query(statement)
    _check(*(results := _results(link, watchdog)))
    types = tuple(map(results[0].ftype, range(results[0].nfields)))
    data, starts = bytearray(), [len(FILE_HEADER)]
    for row in _rows_of_copy(link, watchdog):
        data += row
        if (size := len(data)) >= BATCH_BYTES:
            yield from block_of(_padded(data), np.array(starts), types)
            data, starts = bytearray(), [0]
        else:
            starts.append(size)
    yield from block_of(_padded(data), np.array(starts[:-1], np.intp), types)


def _padded(data: bytearray) -> Bytes:
    data += bytes(PADDING)
    return np.frombuffer(data, np.uint8)


def block_of(data: Bytes, rows: Places, types: tuple[int, ...]) -> Iterator[CopiedBlock]:
    """The rows without COPY's trailer, unless there are none."""
    if len(rows) and words(data, ">i2")[rows[-1]] == _TRAILER:
        rows = rows[:-1]
    if len(rows):
        yield CopiedBlock(data, rows, types)


def _is_status(result: Any, name: str) -> bool:
    return bool(result.status == import_extra("psycopg", "postgres").pq.ExecStatus[name])


def _check(*results: Any) -> None:
    for result in results:
        if _is_status(result, "FATAL_ERROR"):
            raise import_extra("psycopg", "postgres").errors.error_from_result(result)


def poller_of(link: Any, event: int) -> Any:
    poller = select.poll()
    poller.register(link, event)
    return poller
