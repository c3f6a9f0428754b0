"""A slot that several tables may share: it is decoded for all, and moves on once all have committed."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass

from airflow_provider_sqoopy.engine.control import POLL_SECONDS, Control
from airflow_provider_sqoopy.engine.databases.base import Session
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.postgres.copy_out import FILE_HEADER, copied_rows
from airflow_provider_sqoopy.engine.databases.postgres.log.messages import SlotScan
from airflow_provider_sqoopy.engine.databases.postgres.log.published import PublishedTable, published_table
from airflow_provider_sqoopy.engine.databases.postgres.log.slot import (
    LOG_END,
    Slot,
    lsn_of,
    lsn_text,
    server_name,
)
from airflow_provider_sqoopy.engine.databases.postgres.session import (
    ExportedSnapshot,
    PostgresDatabase,
    PostgresSession,
)
from airflow_provider_sqoopy.engine.databases.shared_log import SharedReading
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql
from airflow_provider_sqoopy.engine.errors import PermanentError, SqoopyError

log = logging.getLogger(__name__)

_PEEK = """COPY (SELECT data FROM pg_logical_slot_peek_binary_changes(
    {}, {}, NULL, 'proto_version', '1', 'publication_names', {})) TO STDOUT (FORMAT binary)"""
_ROW_HEADER = 6
_VIEW = """SELECT txid_current_snapshot()::text, ({})::text,
    CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn()::text END,
    setting::int FROM pg_settings WHERE name = 'wal_writer_delay'"""
_FLUSH_POLL_SECONDS = 0.01
_XIDS = 1 << 32


@dataclass(frozen=True)
class LogView:
    """What a snapshot sees of the log."""

    end: int
    """All that it sees was committed before this."""
    is_visible: Callable[[int], bool]

    @classmethod
    def of(cls, session: Session, control: Control) -> "LogView":
        ((snapshot, end, written, delay),) = session.fetch(sql(_VIEW, LOG_END))
        _, highest, running = snapshot.split(":")
        # A transaction that is in the log may still wait for a standby.
        hidden = {int(xid) % _XIDS for xid in running.split(",") if xid}
        # Without synchronous_commit, a commit shows before it is flushed, for up to three writer delays.
        deadline = time.monotonic() + 3 * delay / 1000
        while lsn_of(end) < lsn_of(written or "0/0") and time.monotonic() < deadline:
            control.sleep(_FLUSH_POLL_SECONDS)
            ((end,),) = session.fetch(sql("SELECT ({})::text", LOG_END))
        return cls(
            lsn_of(end), lambda xid: xid not in hidden and 0 < (int(highest) - xid) % _XIDS < _XIDS // 2
        )


class SharedSlot:
    """A peek cannot go on where another ended, so the tables share one peek and its snapshot."""

    def __init__(
        self, database: PostgresDatabase, name: str, reading: SharedReading, tables: Iterable[PublishedTable]
    ) -> None:
        self._database, self._name, self._reading = database, name, reading
        self._tables = {table.oid: table for table in tables if not table.is_missing}
        self.unconfirmed = set(self._tables)
        self.lsn: int | None = None
        """Every table stores the same, so that the next runs can share a reading too."""
        self._scans: dict[int, SlotScan] = {}
        self._held: tuple[str, LogView] | None = None
        self._confirmed: list[tuple[str, int]] = []
        reading.callback(self._advance)

    def scan_together(
        self, session: PostgresSession, table: PublishedTable, start: int, subject: Sql, control: Control
    ) -> SlotScan | None:
        """Bring the session into the shared snapshot, unless the table has been altered since that began."""
        if len(self._tables) < 2 or self._tables.get(table.oid) != table:
            return None
        if not self._held:
            holder = self._reading.enter_context(closing(self._database.connect_under(control)))
            holder.begin_snapshot(sql("SELECT"))
            self._held = holder.fetch(sql("SELECT pg_export_snapshot()"))[0][0], LogView.of(holder, control)
        name, moment = self._held
        if start > moment.end:
            return None
        try:
            session.join(ExportedSnapshot(name, subject))
            is_unchanged = published_table(session, table.name, self._name, table.key) == table
        except SqoopyError:
            is_unchanged = False
        if not is_unchanged:
            session.end_snapshot()
            return None
        if start not in self._scans:
            self._scans[start] = self.scan(list(self._tables.values()), start, moment, control)
        return self._scans[start]

    def scan(
        self, tables: Sequence[PublishedTable], start: int, moment: LogView, control: Control
    ) -> SlotScan:
        scan = self._reading.enter_context(closing(SlotScan(tables, start)))
        with closing(self._database.connect_under(control)) as session, control.on_cancel(session.interrupt):
            while not session.try_turn(f"sqoopy slot {self._name}"):  # A slot serves one reader at a time.
                control.sleep(POLL_SECONDS)
            visible_until = scan.read(self._messages(session, moment.end), moment.end, moment.is_visible)
        self.lsn = min(visible_until, self.lsn or visible_until)
        return scan

    def _messages(self, session: PostgresSession, end: int) -> Iterator[bytes]:
        peek = sql(_PEEK, Value.of(self._name), Value.of(lsn_text(end)), Value.of(self._name))
        with session.translated():
            for row in copied_rows(session.connection.pgconn, session.render(peek), session.watchdog):
                data = bytes(row)
                if message := data[_ROW_HEADER + len(FILE_HEADER) * data.startswith(FILE_HEADER) :]:
                    yield message

    def confirm(self, server: str, oid: int, lsn: int) -> None:
        self.unconfirmed.discard(oid)
        self._confirmed.append((server, lsn))

    def _advance(self) -> None:
        if not self._confirmed or self.unconfirmed:
            return
        try:
            with closing(self._database.connect()) as session:
                if {server for server, _ in self._confirmed} == {server_name(session)}:
                    Slot(session, self._name).advance(min(lsn for _, lsn in self._confirmed))
        except SqoopyError as error:
            log.warning("The commit is made. The slot %s moves on with the next run: %s", self._name, error)


def shared_slot(
    database: PostgresDatabase,
    opening: Callable[[], AbstractContextManager[Session]],
    name: str,
    reading: SharedReading,
) -> SharedSlot:
    """`opening` gives a session, which is needed only to look up the tables of a new shared reading."""

    def tables() -> Iterator[PublishedTable]:
        with opening() as session:
            for text in reading.tables:
                with suppress(PermanentError):  # That table's own run will say what is wrong.
                    yield published_table(session, TableName.parse(text), name)

    return reading.once(
        (database.label, name),
        lambda: SharedSlot(database, name, reading, tables() if reading.tables else ()),
    )
