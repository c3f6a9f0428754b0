"""Sending rows to MySQL: LOAD DATA LOCAL, multi-row INSERT, and runs of UPDATE."""

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pymysql.constants import COMMAND, SERVER_STATUS

from airflow_provider_sqoopy.engine.databases.loader import RefusedError, TargetColumn, Write, Writer
from airflow_provider_sqoopy.engine.databases.mysql.dialect import MYSQL
from airflow_provider_sqoopy.engine.databases.mysql.faults import MySqlError, translated
from airflow_provider_sqoopy.engine.databases.mysql.load.columns import MySqlType
from airflow_provider_sqoopy.engine.databases.mysql.load.payload import lines, literals, runs
from airflow_provider_sqoopy.engine.databases.mysql.session import MySqlSession
from airflow_provider_sqoopy.engine.databases.mysql.wire.fields import read_length
from airflow_provider_sqoopy.engine.databases.sql import sql
from airflow_provider_sqoopy.engine.errors import PermanentError

OTHER_KEY = "18446744073709551615 + "
"""Overflows, which is an error in any mode, when an upsert has met a row that its key does not name."""

_NEAR_SECONDS = 0.002
_INSERT_BYTES = 1 << 20, 4 << 20
# The server copies the rest of a packet for each statement in it.
_UPDATE_BYTES = 64 << 10, 512 << 10
_PACKET_MARGIN = 64

_OVERFLOW = 1690
_TRUNCATED = 1265
_ABOUT_A_ROW = {
    *(1022, 1062, 1169, 1586, 1761, 1762, 1859),  # a duplicate key
    *(1216, 1217, 1451, 1452),  # a foreign key
    *(1369, 1526, 1591, 1644, 3819, 4025),  # a check, no partition, a trigger's SIGNAL
    *(1048, 1118, 1139, 1263, 1364, 1423),  # NULL, no default, too big
    *(1264, 1265, 1292, 1299, 1300, 1365, 1366, 1367, 1406, 1411, _OVERFLOW, 1977, 3854, 3988),  # a value
    *(1416, 3037, 3616, 3617, 3643, 3673, 3140, 3141, 3144, 3157, 6138),  # geometry, JSON and vectors
}
_NO_LOCAL_INFILE = (1148, 3948, 4166)
# Deprecations, and a statement that is unsafe for the binary log.
_HARMLESS_WARNINGS = (1287, 1681, 6414, 1592)


@contextmanager
def refusals(*also: int) -> Iterator[None]:
    try:
        with translated():
            yield
    except MySqlError as error:
        if error.code == _OVERFLOW and OTHER_KEY in error.message:
            raise RefusedError(
                "it has the unique value of another row than the one update_key names"
            ) from None
        if error.code in _ABOUT_A_ROW or error.code in also:
            raise RefusedError(f"MySQL error {error.code}: {error.message.rstrip('.')}") from None
        raise


def refuse_warnings(session: MySqlSession, count: int, truncatable: Sequence[str] = ()) -> None:
    """A warning is how the server says that it changed or skipped something."""
    shown = session.fetch(sql("SHOW WARNINGS")) if count else []
    for _, code, message in shown:
        is_expected = code == _TRUNCATED and any(f"column '{name}' " in message for name in truncatable)
        if code not in _HARMLESS_WARNINGS and not is_expected:
            raise RefusedError(f"MySQL warning {code}: {message.rstrip('.')}")
    if len(shown) < count:
        raise RefusedError(f"MySQL gave {count} warnings")


class Reply:
    """An OK packet."""

    def __init__(self, packet: bytes) -> None:
        self.affected, position = read_length(packet, 1)
        _, position = read_length(packet, position)
        status, self.warnings = struct.unpack_from("<HH", packet, position)
        self.has_more = bool(status & SERVER_STATUS.SERVER_MORE_RESULTS_EXISTS)
        self.info = packet[position + 4 :]


def send_query(session: MySqlSession, statement: bytes, packet_limit: int) -> Reply:
    if len(statement) + _PACKET_MARGIN > packet_limit:
        raise RefusedError(
            f"its statement takes {len(statement):,} bytes, and max_allowed_packet is {packet_limit:,}"
        )
    with refusals():
        session.channel.send(COMMAND.COM_QUERY, statement)
        return Reply(session.channel.receive())


@dataclass(frozen=True)
class Link:
    """What decides how much to send at a time."""

    packet_limit: int
    round_trip_seconds: float

    def size(self, near: int, far: int) -> int:
        """Bytes for one packet. The server works best on few, and a distant one waits after each."""
        wanted = max(near, int(near * self.round_trip_seconds / _NEAR_SECONDS))
        return min(wanted, far, self.packet_limit - _PACKET_MARGIN)


class LoadDataWriter(Writer):
    on_duplicate = ""

    def __init__(self, session: MySqlSession, write: Write) -> None:
        self._session = session
        self._columns = write.columns
        fields, assignments = [], []
        for position, column in enumerate(write.columns):
            name, conversion = MYSQL.quote(column.name), _conversion(column)
            fields.append(f"@f{position}" if conversion else name)
            if conversion:
                assignments.append(f"{name} = {conversion.format(fields[-1])}")
        self._statement = sql(
            "LOAD DATA LOCAL INFILE 'sqoopy'{} INTO TABLE {} CHARACTER SET binary ({}){}",
            self.on_duplicate,
            MYSQL.table(write.table),
            ", ".join(fields),
            f" SET {', '.join(assignments)}" if assignments else "",
        )

    def encode(self, batch: pa.RecordBatch) -> tuple[memoryview, int]:
        return lines(batch, self._columns), batch.num_rows

    def send(self, payload: tuple[memoryview, int]) -> Sequence[int]:
        return self.send_all([payload])[0]

    def send_all(self, payloads: Iterable[tuple[memoryview, int]]) -> list[Sequence[int]]:
        counts = []

        def chunks() -> Iterator[memoryview]:
            for data, rows in payloads:
                counts.append(rows)
                yield data

        with refusals(*_NO_LOCAL_INFILE):
            reply = self._session.load_data(self._statement, chunks())
        refuse_warnings(self._session, reply.warning_count)
        if (loaded := self._loaded(reply)) != sum(counts):
            raise RefusedError(f"MySQL loaded {loaded:,} of {sum(counts):,} rows")
        return [()] * len(counts)

    def _loaded(self, reply: Any) -> int:
        return int(reply.affected_rows)


def _conversion(column: TargetColumn) -> str | None:
    """How to read a field that the column would misread as raw bytes."""
    declared = MySqlType(column.declared)
    if declared.base in ("bit", "year"):
        return "CAST({} AS UNSIGNED)"
    if pa.types.is_string(column.type) and not (declared.charset or "").startswith("utf8"):
        return "CONVERT({} USING utf8mb4)"
    return None


class StatementWriter(Writer):
    truncatable: Sequence[str] = ()
    """The ENUM columns whose '' the server warns of, though it stores it."""


class InsertWriter(StatementWriter):
    def __init__(self, session: MySqlSession, write: Write, head: str, tail: str, link: Link) -> None:
        self._session = session
        self._columns = write.columns
        self._head, self._tail = head.encode(), tail.encode()
        self._link = link

    def encode(self, batch: pa.RecordBatch) -> list[bytes]:
        pieces: list[pa.Array | bytes] = [b"("]
        for array, column in zip(batch.columns, self._columns, strict=True):
            pieces += [*literals(array, column), b","]
        pieces[-1] = b"),"
        room = self._link.size(*_INSERT_BYTES) - len(self._head) - len(self._tail)
        return [b"".join((self._head, run[:-1], self._tail)) for run in runs(pieces, room)]

    def send(self, payload: list[bytes]) -> Sequence[int]:
        for statement in payload:
            reply = send_query(self._session, statement, self._link.packet_limit)
            refuse_warnings(self._session, reply.warnings, self.truncatable)
        return ()


class UpdateWriter(StatementWriter):
    """One statement a row, many to a packet. Each reply tells whether its key was found."""

    def __init__(self, session: MySqlSession, write: Write, link: Link) -> None:
        self._session = session
        self._write = write
        self._link = link

    def encode(self, batch: pa.RecordBatch) -> list[bytes]:
        write = self._write
        pieces: list[pa.Array | bytes] = [f"UPDATE {MYSQL.table(write.table)}".encode()]
        for keys, first, others in ((False, " SET ", ","), (True, " WHERE ", " AND ")):
            for array, column in zip(batch.columns, write.columns, strict=True):
                if (column.name in write.key) == keys:
                    pieces += [f"{first}{MYSQL.quote(column.name)}=".encode(), *literals(array, column)]
                    first = others
        size = self._link.size(*_UPDATE_BYTES)
        return [bytes(run[:-1]) for run in runs([*pieces, b";"], 0 if self.truncatable else size)]

    def send(self, payload: list[bytes]) -> Sequence[int]:
        replies = []
        with self._many_statements(), refusals():
            for statements in payload:
                replies.append(send_query(self._session, statements, self._link.packet_limit))
                while replies[-1].has_more:
                    replies.append(Reply(self._session.channel.receive()))
                refuse_warnings(self._session, replies[-1].warnings, self.truncatable)
        # Only the last statement's warnings can be read. If all have some, those speak for the rest.
        if not self.truncatable and any(reply.warnings > replies[-1].warnings for reply in replies):
            raise RefusedError("MySQL gave a warning")
        return [row for row, reply in enumerate(replies) if not (reply.affected or _matched(reply))]

    @contextmanager
    def _many_statements(self) -> Iterator[None]:
        self._set_option(0)
        try:
            yield
        except RefusedError:
            self._set_option(1)
            raise
        self._set_option(1)

    def _set_option(self, option: int) -> None:
        with translated():
            self._session.channel.send(COMMAND.COM_SET_OPTION, struct.pack("<H", option))
            self._session.channel.receive()


def _matched(reply: Reply) -> int:
    if found := re.search(rb"matched: (\d+)", reply.info):
        return int(found[1])
    raise PermanentError(
        "The server does not say how many rows an UPDATE matched. Connect without the proxy."
    )
