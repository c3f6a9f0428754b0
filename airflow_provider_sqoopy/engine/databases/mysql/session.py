"""MySQL and MariaDB sessions."""

import datetime as dt
import importlib
import math
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pymysql
from numpy.typing import NDArray
from pymysql.constants import COMMAND

from airflow_provider_sqoopy.engine.control import Control, in_background, unless_cancelled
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
from airflow_provider_sqoopy.engine.databases.change_log import ChangeLog
from airflow_provider_sqoopy.engine.databases.dialect import Dialect, TableName
from airflow_provider_sqoopy.engine.databases.mysql import catalog, checksums, snapshots
from airflow_provider_sqoopy.engine.databases.mysql.dialect import MYSQL, OLD_MYSQL
from airflow_provider_sqoopy.engine.databases.mysql.exact_query import ALL_ROWS, ExactQuery
from airflow_provider_sqoopy.engine.databases.mysql.faults import (
    MySqlError,
    PermanentMySqlError,
    mysql_error,
    translated,
)
from airflow_provider_sqoopy.engine.databases.mysql.settings import MySqlSettings
from airflow_provider_sqoopy.engine.databases.mysql.wire.channel import Channel
from airflow_provider_sqoopy.engine.databases.mysql.wire.fields import Field
from airflow_provider_sqoopy.engine.databases.mysql.wire.statements import Statement, read_result_fields
from airflow_provider_sqoopy.engine.databases.mysql.wire.text_rows import read_text_rows
from airflow_provider_sqoopy.engine.databases.mysql.zone import SessionZone
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql
from airflow_provider_sqoopy.engine.databases.user_sql import outermost_text
from airflow_provider_sqoopy.engine.databases.watchdog import KILL_SECONDS, Activity, DriverLink, Watchdog
from airflow_provider_sqoopy.engine.errors import DataError, OptionError, SqoopyError
from airflow_provider_sqoopy.engine.types import WALL_CLOCK

_SETUP = (
    "SET NAMES utf8mb4, "
    # A slow store must not make the server hang up, and no global setting may hide rows.
    "net_write_timeout = 86400, wait_timeout = 86400, "
    f"sql_select_limit = {ALL_ROWS}, sql_auto_is_null = 0, sql_big_selects = 1, "
    # The greeting misreports autocommit, so the driver leaves it as it is.
    "autocommit = 1, completion_type = 0 "
    # MySQL 8 would give a table's size and age from a cache that is a day old.
    "/*!80003 , information_schema_stats_expiry = 0 */ "
    "/*M!100300 , idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
)
# Under these, MySQL 8 takes a TIMESTAMP through its wall clock on the way into a temporary table.
_CONVERTING_MODES = {"NO_ZERO_IN_DATE", "NO_ZERO_DATE", "ALLOW_INVALID_DATES", "TRADITIONAL"}
# After a connection's own statements, which must not hide rows or leave writes uncommitted.
_ROWS_STAY_WHOLE = (
    f"SET sql_select_limit = {ALL_ROWS}, sql_auto_is_null = 0, autocommit = 1, completion_type = 0"
)
SHOWN_WARNINGS = 16
"""A warning is how the server says that it changed a value, so at least so many must be kept."""
_OWN_CHARSETS = sql("SET character_set_results = NULL")
# Unknown command, unsupported in the prepared protocol, too many prepared statements.
_CANNOT_PREPARE = (1047, 1295, 1461)
# The server warns, and carries on, when it cuts a value or a result.
_LOSSY_WARNINGS = {
    1260: "Raise group_concat_max_len",
    1301: "Raise max_allowed_packet",
    1931: "Remove LIMIT ROWS EXAMINED",
}


@dataclass(frozen=True)
class Identity:
    """Which connection it is. After a restart, or behind a load balancer, its number is someone else's."""

    number: int
    server: tuple[Any, ...]
    """Host, port and time of starting."""


@dataclass(frozen=True)
class MySqlDatabase(Database):
    settings: MySqlSettings
    open_driver: Callable[[], Any] | None = None
    """Opens a DB-API connection to read rows through, in place of the binary protocol."""
    spare: SpareSession | None = None

    dialect = MYSQL

    @property
    def label(self) -> str:
        return f"mysql://{self.settings.host}:{self.settings.port}/{self.settings.database or ''}"

    @property
    def is_portable(self) -> bool:
        return not self.open_driver and isinstance(self.settings.password, str)

    def connect(self) -> "MySqlSession":
        return MySqlSession(self)

    def with_spare(self, spare: SpareSession | None) -> Database:
        return replace(self, spare=spare)

    def connect_under(self, control: Control) -> "MySqlSession":
        return unless_cancelled(self.connect, MySqlSession.close, control)

    def sessions_at_one_moment(
        self, subject: Sql, most: int, control: Control, stack: ExitStack
    ) -> list[Session]:
        first = stack.enter_context(self.session(control))
        if most > 1 and not self.open_driver and snapshots.logs_every_commit(first):
            with ExitStack() as others:
                sessions = [first, *(others.enter_context(self.session(control)) for _ in range(1, most))]
                if snapshots.begin_together(sessions, subject):
                    stack.push(others.pop_all())
                    return sessions
        first.begin_snapshot(subject)
        return [first]

    def change_log(
        self, session: Session, table: TableName, key: Sequence[Column], slot: str | None, control: Control
    ) -> ChangeLog:
        from airflow_provider_sqoopy.engine.databases.mysql.log.table_log import (
            MySqlTableLog,  # It builds on this module.
        )

        assert isinstance(session, MySqlSession)
        return MySqlTableLog(self, session, table, key, control)


class MySqlSession(Session):
    dialect: Dialect = MYSQL

    def __init__(self, database: MySqlDatabase) -> None:
        self._database, own = database, database.settings.init_commands
        self.settings = database.settings
        self._killing: Future[None] | None = None
        self._setup = (*_SETUP, *own, _ROWS_STAY_WHOLE) if own else _SETUP
        self._driver: Any = None
        with translated():
            self.channel = Channel(database.settings)
        self.identity = self._set_up(self.channel)
        ask = partial(self._activity, self.identity)
        self._watchdog = self.channel.hand_to(lambda link: Watchdog(link, ask, self.channel.cut))
        self._driver_link = DriverLink(None, ask)
        greeting = self.channel.get_server_info().lower()
        self.is_mariadb = "mariadb" in greeting
        self.release = tuple(map(int, re.findall(r"\d+", greeting.removeprefix("5.5.5-"))[:3]))
        if self.release < ((10, 2) if self.is_mariadb else (8,)):
            self.dialect = OLD_MYSQL

    @cached_property
    def zone(self) -> SessionZone:
        return SessionZone(self, self.is_mariadb)

    def _wall_clock(self, instant: dt.datetime) -> dt.datetime:
        offset = dt.timedelta(seconds=self.zone.offset_at(instant.timestamp()))
        return instant.astimezone(dt.timezone(offset)).replace(tzinfo=None)

    def _set_up(self, connection: Any) -> Identity:
        # The high bits of UUID_SHORT() are the second at which the server started. TiDB lacks the function.
        started = "0" if "tidb" in self.channel.get_server_info().lower() else "UUID_SHORT() >> 24"
        with translated(), closing(_unbuffered_cursor(connection)) as cursor:
            asked = "SELECT CONNECTION_ID(), @@max_error_count, @@character_set_client, "
            asked += f"@@hostname, @@port, {started}"
            for statement in (*self._setup, asked):
                cursor.execute(statement)
                rows = list(cursor.fetchall()) if cursor.description else []
            number, shown_warnings, charset, *server = rows[0]
            if not charset.startswith("utf8"):
                raise OptionError(
                    f"The connection's own statements set its character set to {charset}, which would lose "
                    "characters. Remove that. For UTF-8 that is kept in latin1 columns, set latin1_as_utf8."
                )
            if charset != "utf8mb4":
                cursor.execute("SET NAMES utf8mb4")
            if shown_warnings < SHOWN_WARNINGS:  # MySQL 8 asks for a privilege, so only where it is needed.
                cursor.execute(f"SET max_error_count = {SHOWN_WARNINGS}")
        return Identity(int(number), tuple(server))

    def render(self, statement: Sql) -> str:
        """The statement with its values as literals, which is how MySQL's drivers bind them."""
        return "".join(part if isinstance(part, str) else self._literal(part) for part in statement.parts)

    def _literal(self, value: Value) -> str:
        if value.kind == "bytes" or (value.kind == "str" and not value.text):
            # MariaDB's EMPTY_STRING_IS_NULL mode would read '' as NULL.
            return f"{'_binary' if value.kind == 'bytes' else '_utf8mb4'} X'{value.text}'"
        if value.kind == "datetime" and value.python.tzinfo:  # The driver would drop the zone.
            value = Value.of(self._wall_clock(value.python))
        return str(self.channel.escape(value.text if value.kind == "uuid" else value.python))

    def fetch(self, statement: Sql) -> list[tuple[Any, ...]]:
        with translated(), self.channel.cursor() as cursor:
            cursor.execute(self.render(statement))
            return list(cursor.fetchall())

    def execute(self, statement: Sql) -> int:
        with translated(), self.channel.cursor() as cursor:
            return int(cursor.execute(self.render(statement)))

    @contextmanager
    def cursor(self, statement: Sql) -> Iterator[Any]:
        with translated(), closing(_unbuffered_cursor(self.channel)) as cursor:
            cursor.execute(self.render(statement))
            yield cursor

    def load_data(self, statement: Sql, chunks: Iterable[bytes | memoryview]) -> Any:
        with translated():
            return self.channel.load_data(self.render(statement), chunks)

    def table_names(self) -> list[str]:
        return [row[0] for row in self.fetch(sql("SHOW TABLES"))]

    def table(self, name: TableName) -> TableSchema:
        return catalog.read_table(self, name)

    def estimate_size(self, name: TableName) -> Size | None:
        return catalog.estimate_size(self, name)

    def checksum(self, expression: str, column: Column) -> Checksum:
        return checksums.checksum(expression, column)

    def hashes(self, array: pa.Array) -> NDArray[np.int64]:
        if getattr(array.type, "tz", None):
            array = self.zone.wall_clock(array.view(WALL_CLOCK))
        return checksums.hashes(array)

    def start_transaction(self, subject: Sql) -> None:
        self.execute(sql("START TRANSACTION READ ONLY"))
        # So that a filter on NOW() finds the same rows each time. MariaDB's secure_timestamp forbids it.
        with suppress(PermanentMySqlError):
            self.execute(sql("SET timestamp = @@timestamp"))

    def end_transaction(self) -> None:
        self.execute(sql("ROLLBACK"))
        with suppress(PermanentMySqlError):
            self.execute(sql("SET timestamp = DEFAULT"))
        if self._driver is not None:
            with self._driver_link.waiting:
                self._driver.rollback()

    def storage_id(self, name: TableName) -> StorageId | None:
        return catalog.storage_id(self, name, "{}:{}".format(*self.identity.server))

    def collation(self, select: Callable[[str], Sql], expression: str, column: Column) -> str | None:
        ((charset, name),) = self.fetch(select(f"CHARSET(MAX({expression})), COLLATION(MAX({expression}))"))
        return None if charset == "binary" else f"CONVERT({{}} USING {charset}) COLLATE {name}"

    def uncommitted(self) -> AbstractContextManager[None] | None:
        return None if self._database.open_driver else self._reading_uncommitted()

    @contextmanager
    def _reading_uncommitted(self) -> Iterator[None]:
        with suppress(PermanentMySqlError):  # TiDB refuses the level.
            self.execute(sql("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"))
        yield
        self.execute(sql("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"))

    def try_turn(self, name: str) -> bool:
        return bool(self.fetch(sql("SELECT GET_LOCK({}, 0)", Value.of(name)))[0][0])

    def threads_running(self) -> int:
        return catalog.threads_running(self)

    def replica_lag(self) -> float:
        with translated(), self.channel.cursor(pymysql.cursors.DictCursor) as cursor:
            try:
                cursor.execute("SHOW REPLICA STATUS")
            except pymysql.ProgrammingError:  # Before MySQL 8.0.22 and MariaDB 10.5.
                cursor.execute("SHOW SLAVE STATUS")
            lags = [row.get("Seconds_Behind_Source", row.get("Seconds_Behind_Master")) for row in cursor]
        if not lags:
            raise OptionError(
                f"{self._database.label} is not a replica. Name the replicas in Throttle's replica_conn_ids."
            )
        return max(math.inf if lag is None else float(lag) for lag in lags)

    def describe(self, query: Sql) -> list[Column]:
        self.execute(_OWN_CHARSETS)
        try:
            with translated():
                if statement := self._prepare(query):
                    statement.close()
                fields = statement.fields if statement else self._describe_by_running(query)
        finally:
            self.execute(sql("SET character_set_results = utf8mb4"))
        if not fields:
            raise OptionError("The query returns no columns. It must be a SELECT.")
        is_union = re.search(r"\bUNION\b", outermost_text(query, self.dialect), re.IGNORECASE)
        columns = [replace(f.column, is_derived=True, is_computed=not (f.table or is_union)) for f in fields]
        return catalog.with_charsets(self, columns, [field.charset for field in fields])

    def _describe_by_running(self, query: Sql) -> list[Field]:
        with closing(self._database.connect()) as other:
            other.execute(_OWN_CHARSETS)
            other.execute(sql("SET sql_select_limit = 0"))
            other.execute(sql("START TRANSACTION READ ONLY"))
            other.channel.send(COMMAND.COM_QUERY, self.render(query).encode())
            fields = read_result_fields(other.channel)
            other.channel.cut()  # A query with its own LIMIT still sends rows.
            return fields

    def _prepare(self, query: Sql) -> Statement | None:
        try:
            with translated():
                return Statement(self.channel, self.render(query))
        except MySqlError as error:
            if error.code in _CANNOT_PREPARE:
                return None
            raise

    def read(self, query: Sql, columns: Sequence[Column]) -> Generator[SourceRows, None, None]:
        if self._database.open_driver:
            yield from self._read_through_driver(self._database.open_driver, query, columns)
            return
        exact = ExactQuery(query, columns, self, text_protocol=False)
        with translated(), _keeping_instants(self.channel, exact):
            if statement := self._prepare(exact.query):
                yield from map(exact.checked, statement.rows(exact.columns))
                if statement.warnings:
                    _refuse_losses(self.channel)
                statement.close()
            else:
                yield from self._read_text(self.channel, query, columns)

    def _read_through_driver(
        self, open_driver: Callable[[], Any], query: Sql, columns: Sequence[Column]
    ) -> Generator[SourceRows, None, None]:
        try:
            if self._driver is None:
                self._driver = open_driver()
                self.identity = self._set_up(self._driver)
                self._driver_link = DriverLink(self._driver, partial(self._activity, self.identity))
            yield from self._driver_link.watched(self._read_text(self._driver, query, columns))
            if not self.in_snapshot:
                with self._driver_link.waiting:
                    self._driver.rollback()
        except SqoopyError:
            raise
        except Exception as error:
            if error.args and isinstance(error.args[0], int):
                raise mysql_error(error.args[0], str(error.args[1])) from None
            raise

    def _read_text(
        self, connection: Any, query: Sql, columns: Sequence[Column]
    ) -> Generator[SourceRows, None, None]:
        exact = ExactQuery(query, columns, self, text_protocol=True)
        with _keeping_instants(connection, exact):
            cursor = _unbuffered_cursor(connection)
            yield from map(exact.checked, read_text_rows(cursor, self.render(exact.query), exact.columns))
            _refuse_losses(connection)

    def zone_name(self) -> str:
        return str(
            self.fetch(sql("SELECT IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)"))[0][0]
        )

    def is_near_clock_change(self, column: Column, moment: dt.datetime) -> bool:
        if not column.is_instant:
            return False
        if moment.tzinfo:
            return bool(self.zone.repeated(pa.array([self._wall_clock(moment)], WALL_CLOCK))[0])
        ends = (Value.of(moment + CLOCK_CHANGE), Value.of(moment - CLOCK_CHANGE))
        seconds = self.fetch(sql("SELECT UNIX_TIMESTAMP({}) - UNIX_TIMESTAMP({})", *ends))[0][0]
        return bool(seconds != 2 * CLOCK_CHANGE.total_seconds())

    def end_of_repeated_hour(self, column: Column, moment: dt.datetime) -> dt.datetime | None:
        if not self.is_near_clock_change(column, moment):
            return None
        end = self.zone.end_of_repetition(self._wall_clock(moment) if moment.tzinfo else moment)
        return self.instant_of(end) if end and moment.tzinfo else end

    def instant_of(self, wall: dt.datetime) -> dt.datetime:
        utc: dt.datetime = self.zone.to_utc(pa.array([wall], WALL_CLOCK), later=False)[0].as_py()
        return utc.replace(tzinfo=dt.UTC)

    def prepare_to_sort(self) -> None:
        self.execute(sql("SET max_sort_length = 65536, sort_buffer_size = 8388608"))

    def kill(self, other: Identity) -> None:
        """End another of this account's connections, if it is still there."""
        if other.server == self.identity.server:
            with suppress(PermanentMySqlError):
                self.execute(sql("KILL {}", Value.of(other.number)))

    def interrupt(self) -> None:
        def kill() -> None:
            with closing(self._database.connect()) as other:
                other.kill(self.identity)

        if self._killing is None:
            self._killing = in_background(kill)
            wait([self._killing], KILL_SECONDS)
        self.channel.cut()
        self._driver_link.cut()

    def _activity(self, identity: Identity) -> Activity:
        with closing(self._database.connect()) as other:
            if other.identity.server != identity.server:
                return Activity("a new connection reaches another server", is_stuck=False)
            return catalog.activity(other, identity.number)

    def close(self) -> None:
        self._watchdog.close()
        self._driver_link.close()
        with suppress(pymysql.MySQLError):
            self.channel.close()
        if self._driver is not None:
            with suppress(Exception):
                self._driver.close()


def _unbuffered_cursor(connection: Any) -> Any:
    """A cursor that streams tuples, whatever the connection's own kind of cursor is."""
    if isinstance(connection, Channel):
        return connection.cursor(pymysql.cursors.SSCursor)
    if type(connection).__module__.startswith("MySQLdb"):
        return connection.cursor(importlib.import_module("MySQLdb.cursors").SSCursor)
    return connection.cursor(buffered=False)


@contextmanager
def _keeping_instants(connection: Any, exact: ExactQuery) -> Iterator[None]:
    if not exact.counts_microseconds:
        yield
        return
    with closing(_unbuffered_cursor(connection)) as cursor:
        cursor.execute("SELECT @@sql_mode")
        ((mode,),) = cursor.fetchall()
        kept = ",".join(part for part in mode.split(",") if part not in _CONVERTING_MODES)
        cursor.execute(f"SET sql_mode = '{kept}'")
    yield
    with closing(_unbuffered_cursor(connection)) as cursor:
        cursor.execute(f"SET sql_mode = '{mode}'")


def _refuse_losses(connection: Any) -> None:
    with closing(_unbuffered_cursor(connection)) as cursor:
        cursor.execute("SHOW WARNINGS")
        for _, code, message in cursor.fetchall():
            if code in _LOSSY_WARNINGS:
                raise DataError(f"The server changed a value: {message}. {_LOSSY_WARNINGS[code]}.")
