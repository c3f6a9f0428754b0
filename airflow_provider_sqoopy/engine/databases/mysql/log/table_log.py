"""One table's changes in the binary log."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.base import Column
from airflow_provider_sqoopy.engine.databases.change_log import (
    ChangeLog,
    Changes,
    Doubt,
    KeyBlock,
    LogPosition,
)
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.mysql.log.keys import key_block
from airflow_provider_sqoopy.engine.databases.mysql.log.places import BinlogFacts
from airflow_provider_sqoopy.engine.databases.mysql.log.reading import BinlogReader, SharedBinlog
from airflow_provider_sqoopy.engine.databases.mysql.log.scan import LogScan
from airflow_provider_sqoopy.engine.databases.mysql.log.server import LogServer
from airflow_provider_sqoopy.engine.databases.mysql.log.watched import WatchedTable, qualified, watch
from airflow_provider_sqoopy.engine.databases.mysql.log.xa import Carried
from airflow_provider_sqoopy.engine.databases.mysql.session import MySqlDatabase, MySqlSession
from airflow_provider_sqoopy.engine.databases.shared_log import SharedReading, current_reading
from airflow_provider_sqoopy.engine.databases.sql import Sql, sql
from airflow_provider_sqoopy.engine.errors import PermanentError


class MySqlTableLog(ChangeLog):
    def __init__(
        self,
        database: MySqlDatabase,
        session: MySqlSession,
        name: TableName,
        key: Sequence[Column],
        control: Control,
    ) -> None:
        self._session, self._key = session, key
        self._server = server = LogServer(session)
        self._schemas = server.require_complete_log()
        self._table = watch(session, qualified(session, name), [c.name for c in key], server.logs_cascades)
        self.may_cascade, self.proves_snapshots = bool(self._table.parents), session.is_mariadb
        self._reader = BinlogReader(database, server, control)
        self._own = SharedReading()
        reading = current_reading() or self._own
        self._shared = reading.once(
            (database.label, server.name, server.started),
            lambda: SharedBinlog(self._others(reading), reading),
        )

    def _others(self, reading: SharedReading) -> list[WatchedTable]:
        session, tables = self._session, []
        for text in reading.tables:
            with suppress(PermanentError):  # That table's own run will say what is wrong.
                table = session.table(TableName.parse(text))
                if table.key:
                    tables.append(
                        watch(session, qualified(session, table.name), table.key, self._server.logs_cascades)
                    )
        return tables

    def close(self) -> None:
        self._own.close()

    def position(self) -> LogPosition:
        return _position(self._facts())

    def _facts(self, prepared: Carried | None = None) -> BinlogFacts:
        place, schemas = self._shared.place(self._reader), self._schemas
        storage = self._session.storage_id(self._table.name) if schemas.only or schemas.ignored else None
        return BinlogFacts(place=place, storage=storage, prepared=prepared or {})

    def follow(self, start: LogPosition, subject: Sql) -> Changes:
        earlier = start.read_as(BinlogFacts)
        session, name = self._session, self._table.name
        # Most of the reading is done before the snapshot, which holds up ALTER and the server's purge.
        scan = self._shared.scan(self._reader, earlier.place, self._table)
        session.begin_snapshot(subject)
        # The first read takes the snapshot.
        session.fetch(sql("SELECT 1 FROM {} LIMIT 1", session.dialect.table(name)))
        self._reader.go_on(scan)
        facts = self._facts(scan.xa.to_carry(name, earlier.prepared))
        doubts = [scan.keys.doubts.get(name)]
        if (committed := scan.xa.committed_keys(earlier.prepared)) is None:
            doubts.append(Doubt("an XA transaction was committed, and not all its rows are known"))
        for table in (name, *(parent.table for parent in self._table.parents)):
            if self._schemas.leaves_out(table):
                doubts.append(Doubt(f"binlog_do_db or binlog_ignore_db keeps {table.schema} out of the log"))
        if not self._table.is_logged:
            doubts.append(Doubt("the table's engine can change its rows unlogged"))
        if facts.storage != earlier.storage:
            doubts.append(Doubt("the log is filtered, and may lack a TRUNCATE or an ALTER"))
        return Changes(
            position=_position(facts),
            doubt=Doubt.gravest(doubts),
            blocks=partial(self._blocks, scan, committed or []),
        )

    def _blocks(self, scan: LogScan, committed: list[bytes]) -> Iterator[KeyBlock]:
        for keys in chain(filter(None, [committed]), scan.keys.blocks(self._table.name)):
            yield key_block(self._session, self._table.key, self._key, keys)


def _position(facts: BinlogFacts) -> LogPosition:
    return LogPosition(str(facts.place), serial.to_plain(facts))
