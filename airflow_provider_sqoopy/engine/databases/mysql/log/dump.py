"""Asking a server for its binary log, and cutting the answer into events."""

import re
import struct
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass

from pymysql.constants import COMMAND

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.mysql.faults import (
    CONNECTION_LOST,
    mysql_error,
    translated,
)
from airflow_provider_sqoopy.engine.databases.mysql.session import MySqlDatabase
from airflow_provider_sqoopy.engine.databases.mysql.wire.packets import HEADER, MAX_PAYLOAD
from airflow_provider_sqoopy.engine.databases.sql import Value, sql

FIRST_EVENT = 4
_ENDS_WITH_THE_LOG, _BY_GTID = 1, 4
# A reader without an id displaces no replica, and no other reader.
_NO_SERVER_ID = 0
_EVENT, _END = 0x00, 0xFE
_RECEIVED_BYTES = 1 << 20
# Events come as they are stored, with their checksums and MariaDB's own kinds.
_SETUP = (
    "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4"
    # MariaDB's statement limit would cut a long log short.
    " /*M!100101 , max_statement_time = 0 */"
)


@dataclass(frozen=True)
class Offset:
    file: str
    byte: int

    @property
    def rank(self) -> tuple[int, int]:
        return int(self.file.rpartition(".")[2] or 0), self.byte

    def __str__(self) -> str:
        return f"{self.file}:{self.byte}"


def dump(database: MySqlDatabase, control: Control, start: Offset | str) -> Generator[bytes, None, None]:
    """The events from an offset, or after a set of GTIDs, to the log's present end."""
    with (
        closing(database.connect_under(control)) as session,
        control.on_cancel(session.channel.cut),
        translated(),
    ):
        session.execute(sql(_SETUP))
        if isinstance(start, str) and not session.is_mariadb:
            gtids = encode_gtids(start)
            flags = _ENDS_WITH_THE_LOG | _BY_GTID
            command = COMMAND.COM_BINLOG_DUMP_GTID
            request = struct.pack("<HIIQI", flags, _NO_SERVER_ID, 0, FIRST_EVENT, len(gtids)) + gtids
        else:
            if isinstance(start, str):
                session.execute(
                    sql("SET @slave_connect_state = {}, @slave_gtid_strict_mode = 1", Value.of(start))
                )
                start = Offset("", FIRST_EVENT)
            command = COMMAND.COM_BINLOG_DUMP
            request = struct.pack("<IHI", start.byte, _ENDS_WITH_THE_LOG, _NO_SERVER_ID) + start.file.encode()
        session.channel.send(command, request)
        yield from split_events(session.channel.receive_into)


def split_events(receive_into: Callable[[memoryview], int]) -> Iterator[bytes]:
    """It ends only at the server's last packet: anything else is an error."""
    buffer, held, parts = memoryview(bytearray(_RECEIVED_BYTES)), bytearray(), list[bytes]()
    needed = HEADER
    while count := receive_into(buffer):
        held += buffer[:count]
        if len(held) < needed:
            continue
        data, at, length, needed = bytes(held), 0, len(held), HEADER
        while at + HEADER <= length:
            size = data[at] | data[at + 1] << 8 | data[at + 2] << 16
            if (end := at + HEADER + size) > length:
                needed = HEADER + size
                break
            if size == MAX_PAYLOAD or parts:
                parts.append(data[at + HEADER + (not parts) : end])
                if size < MAX_PAYLOAD:
                    event, parts = b"".join(parts), []
                    yield event
            elif data[at + HEADER] == _EVENT:
                yield data[at + HEADER + 1 : end]
            elif data[at + HEADER] == _END:
                return
            else:
                error = data[at + HEADER + 1 : end]
                message = re.sub(r"^#.{5}", "", error[2:].decode(errors="replace"))
                raise mysql_error(int.from_bytes(error[:2], "little"), message)
            at = end
        del held[:at]
    raise mysql_error(CONNECTION_LOST, "The connection was lost while the binary log was read")


def encode_gtids(text: str) -> bytes:
    """MySQL's "uuid:1-5:8,uuid:tag:1-2" as its protocol wants it."""
    sources: dict[tuple[bytes, str], list[bytes]] = {}
    for entry in filter(None, "".join(text.split()).split(",")):
        server, *parts = entry.split(":")
        tag = ""
        for part in parts:
            if part[0].isdigit():
                first, _, last = part.partition("-")
                interval = struct.pack("<QQ", int(first), int(last or first) + 1)
                sources.setdefault((uuid.UUID(server).bytes, tag), []).append(interval)
            else:
                tag = part
    has_tags = any(tag for _, tag in sources)
    encoded = [struct.pack("<Q", 1 << 56 | len(sources) << 8 | 1 if has_tags else len(sources))]
    for (identity, tag), intervals in sources.items():
        named = bytes([len(tag) << 1]) + tag.encode() if has_tags else b""
        encoded += [identity, named, struct.pack("<Q", len(intervals)), *intervals]
    return b"".join(encoded)
