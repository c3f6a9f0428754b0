"""PostgreSQL sessions."""

import datetime as dt
import math
import os
import socket
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.control import Control, unless_cancelled
from airflow_provider_sqoopy.engine.databases.base import (
    CLOCK_CHANGE,
    Checksum,
    Column,
    Database,
    Session,
    Size,
    SourceRows,
    SpareSession,
    StorageId,
    TableSchema,
)
from airflow_provider_sqoopy.engine.databases.change_log import ChangeLog, LogPosition
from airflow_provider_sqoopy.engine.databases.dbapi.driver_session import DriverSession
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.postgres import catalog, checksums, copy_out, faults
from airflow_provider_sqoopy.engine.databases.postgres.activity import IDENTITY, activity
from airflow_provider_sqoopy.engine.databases.postgres.copy_stream import CopyStream
from airflow_provider_sqoopy.engine.databases.postgres.decoder import decode
from airflow_provider_sqoopy.engine.databases.postgres.dialect import POSTGRES
from airflow_provider_sqoopy.engine.databases.postgres.forms import in_read_forms
from airflow_provider_sqoopy.engine.databases.postgres.zone import NamedZone
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql
from airflow_provider_sqoopy.engine.databases.watchdog import KILL_SECONDS, Activity, Watchdog
from airflow_provider_sqoopy.engine.errors import OptionError, PermanentError, TransientError, import_extra

_DEFAULTS = {"connect_timeout": "30", "fallback_application_name": "sqoopy"}
_SETUP = (
    # No setting may change how a value is spelled, and a slow store must not make the server hang up.
    "SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex; "
    "SET standard_conforming_strings = on; SET idle_in_transaction_session_timeout = 0; "
    # A statement that follows a wait must see what it waited for.
    "SET default_transaction_isolation = 'read committed'; SET array_nulls = on; SET xmloption = content"
)
# Stops the statement of a worker that was killed outright. Only PostgreSQL 14 and later, and not on Windows.
_WATCH_CLIENT = "SET client_connection_check_interval = 1000"
_USES_GSS = "(SELECT encrypted FROM pg_stat_gssapi WHERE pid = pg_backend_pid())"
_BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_LOCK_TIMEOUT = "55P03"
_JOINING_MILLISECONDS = 1000
_RUNNING = "SELECT COUNT(*), bool_or(state IS NULL) FROM pg_stat_activity WHERE usesysid IS NOT NULL AND {}"
_LAG = """
    SELECT pg_is_in_recovery(), EXISTS (SELECT FROM pg_stat_wal_receiver),
        pg_last_wal_replay_lsn() >= pg_last_wal_receive_lsn(),
        extract(epoch FROM clock_timestamp() - pg_last_xact_replay_timestamp())"""


class SnapshotLostError(TransientError):
    """Reading one range again would mix two states of the source."""

    retry_at_once = False


@dataclass(frozen=True)
class ExportedSnapshot:
    name: str
    subject: Sql


@dataclass(frozen=True)
class PostgresDatabase(Database):
    parameters: Mapping[str, str] = field(repr=False)
    """The connection's parameters, as libpq names them."""
    credentials: Callable[[], Mapping[str, str]] | None = None
    """Gives parameters that expire, such as a token, anew for each connection."""
    snapshot: ExportedSnapshot | None = None
    spare: SpareSession | None = None

    dialect = POSTGRES

    @property
    def label(self) -> str:
        get = self.parameters.get
        return f"postgres://{get('host', 'localhost')}:{get('port', 5432)}/{get('dbname', '')}"

    def connect(self) -> "PostgresSession":
        session = PostgresSession(self._open)
        try:
            session.set_up(self.snapshot)
        except BaseException:
            session.close()
            raise
        return session

    def with_spare(self, spare: SpareSession | None) -> Database:
        return replace(self, spare=spare)

    def connect_under(self, control: Control) -> "PostgresSession":
        return unless_cancelled(self.connect, PostgresSession.close, control)

    def _open(self) -> Any:
        fresh = self.credentials() if self.credentials else {}
        parameters = {**_DEFAULTS, **self.parameters, **fresh, "client_encoding": "UTF8"}
        psycopg = import_extra("psycopg", "postgres")
        address = psycopg.conninfo.make_conninfo(**parameters)
        return psycopg.connect(address, autocommit=True, prepare_threshold=None)

    @contextmanager
    def shared_snapshot(self, subject: Sql, control: Control) -> Iterator[Database]:
        with self.session(control) as holder:
            holder.begin_snapshot(subject)
            name = holder.fetch(sql("SELECT pg_export_snapshot()"))[0][0]
            yield replace(self, snapshot=ExportedSnapshot(name, subject), spare=None)

    def change_log(
        self, session: Session, table: TableName, key: Sequence[Column], slot: str | None, control: Control
    ) -> ChangeLog:
        from airflow_provider_sqoopy.engine.databases.postgres.log.table_log import (
            PostgresTableLog,  # It builds on this module.
        )

        assert isinstance(session, PostgresSession)
        return PostgresTableLog(self, session, table, key, slot, control)

    def release_log(self, position: LogPosition, slot: str | None, control: Control) -> None:
        from airflow_provider_sqoopy.engine.databases.postgres.log.table_log import release

        release(self, position, slot or "", control)


class PostgresSession(DriverSession):
    _was_cut = False
    _is_encrypted = True

    def __init__(self, open_driver: Callable[[], Any]) -> None:
        self.psycopg = import_extra("psycopg", "postgres")
        super().__init__(open_driver, POSTGRES)
        # libpq closes its own descriptor when it fails, and the number may then be another file's.
        self._socket = socket.socket(fileno=os.dup(self.connection.fileno()))
        self._closing = threading.Lock()
        self._open_driver = open_driver
        self._number = self.connection.info.backend_pid
        self._server: object = None
        self._keeps_utf8 = self.connection.info.parameter_status("server_encoding") == "UTF8"
        self.watchdog = Watchdog(self._socket, self._activity, self._cut)

    def set_up(self, snapshot: ExportedSnapshot | None) -> None:
        with self.cursor(sql("{}, {}; {}", IDENTITY, _USES_GSS, _SETUP)) as cursor:
            self._number, self._server, uses_gss = cursor.fetchone()
        self._is_encrypted = bool(uses_gss or self.connection.pgconn.ssl_in_use)
        if self.connection.info.server_version >= 140000:
            with suppress(PermanentError):
                self.execute(sql(_WATCH_CLIENT))
        if snapshot:
            self.join(snapshot)

    def join(self, snapshot: ExportedSnapshot) -> None:
        try:
            self.execute(sql("{}; SET TRANSACTION SNAPSHOT {}", _BEGIN, Value.of(snapshot.name)))
        except PermanentError as error:
            raise SnapshotLostError(
                f"The snapshot that this task's connections share is gone ({error}). Run the task again. "
                "If the host name stands for several servers, name one, or set num_mappers=1."
            ) from None
        self.in_snapshot = True
        try:
            self.execute(_touch_within(snapshot.subject, _JOINING_MILLISECONDS))
        except TransientError as error:
            if faults.state_of(error) != _LOCK_TIMEOUT:
                raise
            # It waits for the snapshot's holder, which waits for this range. The server sees no deadlock.
            raise SnapshotLostError(
                "Another session is waiting to alter or lock the source, so this import gives way. "
                "Run the task again."
            ) from None

    def is_transient(self, error: Exception) -> bool:
        return not isinstance(error, self.psycopg.Error) or faults.is_transient(error)

    def explain(self, error: Exception) -> str:
        return faults.explain(error) if isinstance(error, self.psycopg.Error) else super().explain(error)

    def render(self, statement: Sql) -> bytes:
        """The statement with its values as literals, since COPY takes no parameters."""
        return b"".join(
            part.encode() if isinstance(part, str) else self._literal(part) for part in statement.parts
        )

    def _literal(self, value: Value) -> bytes:
        literal: bytes = self.psycopg.sql.Literal(value.python).as_bytes(self.connection)
        return b"(%s)" % literal if literal.startswith(b" -") else literal  # :: binds tighter than a sign.

    @contextmanager
    def cursor(self, statement: Sql) -> Iterator[Any]:
        with self.translated(), self.connection.cursor() as cursor:
            with self.watchdog:
                cursor.execute(self.render(statement))
            yield cursor

    def table_names(self) -> list[str]:
        return sorted(row[0] for row in self.fetch(catalog.names_in(None)))

    def table(self, name: TableName) -> TableSchema:
        return catalog.read_table(self, name)

    def estimate_size(self, name: TableName) -> Size | None:
        return catalog.estimate_size(self, name)

    def describe(self, query: Sql) -> list[Column]:
        with self.cursor(copy_out.touch(query)) as cursor:
            result = cursor.pgresult
            fields = [
                (result.fname(n).decode(), result.ftype(n), result.fmod(n)) for n in range(result.nfields)
            ]
        if not fields:
            raise OptionError("The query returns no columns. Select at least one.")
        return catalog.result_columns(self, fields)

    @property
    def zone(self) -> str:
        return str(self.connection.info.parameter_status("TimeZone"))

    @property
    def is_utc(self) -> bool:
        return self.zone in ("UTC", "Etc/UTC", "GMT")

    def read(self, query: Sql, columns: Sequence[Column]) -> Generator[SourceRows, None, None]:
        with self.translated():
            statement = self.render(copy_out.described_copy(in_read_forms(query, columns, self.is_utc)))
            with closing(self._blocks(statement)) as blocks:
                for block in blocks:
                    yield decode(block, columns)

    def _blocks(self, statement: bytes) -> Generator[copy_out.CopiedBlock, None, None]:
        if self._is_encrypted:
            yield from copy_out.blocks_through_libpq(self.connection.pgconn, statement, self.watchdog)
            return
        stream = CopyStream(self._socket, self.watchdog)
        try:
            yield from stream.blocks(statement)
        finally:
            if not stream.is_finished:  # libpq would take the rest for its next statement's answer.
                self._cut()

    def checksum(self, expression: str, column: Column) -> Checksum | None:
        return checksums.checksum(expression, column, self._keeps_utf8) if self._hashes_as_we_do else None

    def hashes(self, array: pa.Array) -> NDArray[np.int64]:
        return checksums.hashes(array, self._keeps_utf8)

    @cached_property
    def _hashes_as_we_do(self) -> bool:
        """A big-endian server does not."""
        return bool(self.fetch(sql(checksums.SELF_TEST))[0][0] == checksums.SELF_TEST_ANSWER)

    def start_transaction(self, subject: Sql) -> None:
        # The first statement takes the snapshot before it waits, so any waiting is done beforehand.
        self.execute(copy_out.touch(subject))
        self.execute(sql("{}; {}", _BEGIN, _touch_within(subject, 1)))

    def storage_id(self, name: TableName) -> StorageId | None:
        asked = "SELECT oid, relfilenode FROM pg_class WHERE oid = {} AND relkind = 'r'"
        rows = self.fetch(sql(asked, catalog.find(self, name)[1]))
        return StorageId("", "/".join(map(str, rows[0]))) if rows else None

    def collation(self, select: Callable[[str], Sql], expression: str, column: Column) -> str | None:
        if column.declared.endswith(".citext"):
            return "lower({})"
        if column.declared not in ("varchar", "bpchar"):
            return None
        ((name,),) = self.fetch(sql("SELECT pg_collation_for(({}))", select(expression)))
        return None if name in (None, '"default"') else f"{{}}::text COLLATE {name}"

    def writing_transactions(self) -> range:
        asked = "SELECT txid_snapshot_xmin(s), txid_snapshot_xmax(s) FROM txid_current_snapshot() s"
        return range(*self.fetch(sql(asked))[0])

    def try_turn(self, name: str) -> bool:
        return bool(
            self.fetch(sql("SELECT pg_try_advisory_lock(hashtextextended({}, 0))", Value.of(name)))[0][0]
        )

    def threads_running(self) -> int:
        self.execute(sql("SELECT pg_stat_clear_snapshot()"))
        busy = "datid IS NOT NULL AND (state IS NULL OR state = 'active' AND backend_type <> 'walsender')"
        running, some_hidden = self.fetch(sql(_RUNNING, busy))[0]
        if some_hidden and not self.fetch(sql("SELECT pg_has_role('pg_read_all_stats', 'USAGE')"))[0][0]:
            raise OptionError(
                "The account cannot see what other accounts are running. "
                "Grant it pg_read_all_stats, or remove max_threads_running."
            )
        return int(running)

    def replica_lag(self) -> float:
        is_replica, is_receiving, has_caught_up, seconds = self.fetch(sql(_LAG))[0]
        if not is_replica:
            raise OptionError(
                "The server is not a replica. Name the replicas in Throttle's replica_conn_ids."
            )
        if is_receiving and has_caught_up:
            return 0  # The last transaction of an idle primary may be very old.
        return float(seconds) if is_receiving and seconds is not None else math.inf

    def zone_name(self) -> str:
        return self.zone

    def is_near_clock_change(self, column: Column, moment: dt.datetime) -> bool:
        if column.declared != "timestamptz" or moment.tzinfo:
            return False
        ends = (Value.of(moment + CLOCK_CHANGE), Value.of(moment - CLOCK_CHANGE))
        elapsed = self.fetch(sql("SELECT extract(epoch FROM {}::timestamptz - {}::timestamptz)", *ends))[0][0]
        return bool(elapsed != 2 * CLOCK_CHANGE.total_seconds())

    def end_of_repeated_hour(self, column: Column, moment: dt.datetime) -> dt.datetime | None:
        is_near = self.is_near_clock_change(column, moment)
        return NamedZone(self.zone, self.is_utc).end_of_repetition(moment) if is_near else None

    def instant_of(self, wall: dt.datetime) -> dt.datetime:
        utc: dt.datetime = self.fetch(sql("SELECT {}::timestamptz AT TIME ZONE 'UTC'", Value.of(wall)))[0][0]
        return utc.replace(tzinfo=dt.UTC)

    def interrupt(self) -> None:
        with self._closing:
            with suppress(self.psycopg.Error):
                if not self._was_cut:
                    self.connection.cancel_safe(timeout=KILL_SECONDS)
            self._cut()

    def _cut(self) -> None:
        self._was_cut = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _activity(self) -> Activity:
        with closing(PostgresSession(self._open_driver)) as other:
            if self._server not in (None, other.fetch(sql(IDENTITY))[0][1]):
                return Activity("a new connection reaches another server", is_stuck=False)
            return activity(other, self._number)

    def close(self) -> None:
        self.watchdog.close()
        with self._closing:
            super().close()
            self._socket.close()


def _touch_within(subject: Sql, milliseconds: int) -> Sql:
    template = "SET LOCAL lock_timeout = {}; {}; SET LOCAL lock_timeout = DEFAULT"
    return sql(template, str(milliseconds), copy_out.touch(subject))
