"""Writing to MySQL and MariaDB."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.loader import (
    KEPT,
    ROW_NUMBER,
    SENT,
    Loader,
    RefusedError,
    TargetColumn,
    TargetTable,
    Write,
    Writer,
    same_column,
    unique_keys,
)
from airflow_provider_sqoopy.engine.databases.mysql import catalog
from airflow_provider_sqoopy.engine.databases.mysql.faults import PermanentMySqlError
from airflow_provider_sqoopy.engine.databases.mysql.load import in_place
from airflow_provider_sqoopy.engine.databases.mysql.load.columns import MySqlType, target_column
from airflow_provider_sqoopy.engine.databases.mysql.load.limits import ServerLimits
from airflow_provider_sqoopy.engine.databases.mysql.load.special_rows import (
    LAX_MODE,
    SpecialRowsWriter,
    may_be_special,
)
from airflow_provider_sqoopy.engine.databases.mysql.load.writers import (
    OTHER_KEY,
    InsertWriter,
    Link,
    LoadDataWriter,
    StatementWriter,
    UpdateWriter,
    refuse_warnings,
    send_query,
)
from airflow_provider_sqoopy.engine.databases.mysql.session import Identity, MySqlSession
from airflow_provider_sqoopy.engine.databases.sql import Fragment, Sql, Value, sql
from airflow_provider_sqoopy.engine.errors import DataError

# The same on every server: a change is an error or a warning, and 0 stays 0 in an AUTO_INCREMENT column.
_OWN_MODE = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
_SETUP = "SET sql_mode = {}, sql_notes = 1, unique_checks = 1, sql_safe_updates = 0, lc_messages = 'en_US'"
_LEDGER = (
    "CREATE TABLE IF NOT EXISTS {} (run_id CHAR(24) NOT NULL PRIMARY KEY, plan_id CHAR(32) NOT NULL, "
    "target VARCHAR(255) NOT NULL, record MEDIUMTEXT NOT NULL, "
    "exported_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP) "
    "ENGINE = InnoDB CHARACTER SET utf8mb4 COMMENT 'Keeps sqoopy from exporting the same run twice'"
)
_DENIED = (1044, 1142, 1143, 1227)
_NO_SUCH_TABLE = 1146
_ROW_ALIAS_SINCE = (8, 0, 19)


class MySqlLoader(Loader):
    session: MySqlSession

    def __init__(self, session: MySqlSession) -> None:
        super().__init__(session)
        asked = sql("SELECT @@version, @@sql_mode, @@local_infile, @@max_allowed_packet")
        version, self._users_mode, local_infile, packet_limit = session.fetch(asked)[0]
        self._may_load_data = bool(local_infile and session.settings.local_infile)
        self._is_tidb = "tidb" in version.lower()
        is_oracles = not (session.is_mariadb or self._is_tidb)
        self._has_row_alias = is_oracles and session.release >= _ROW_ALIAS_SINCE
        self._limits = ServerLimits(session)
        self._mode = _OWN_MODE
        started = time.monotonic()
        session.execute(sql(_SETUP, Value.of(_OWN_MODE)))
        self._link = Link(packet_limit, time.monotonic() - started)

    def read_target(self, name: TableName) -> TargetTable:
        listed = self.session.fetch(sql("SHOW FULL COLUMNS FROM {}", self.dialect.table(name)))
        kind, engine, transactions, has_triggers = self._traits(name)
        indexes = catalog.read_indexes(self.session, name, [row[0] for row in listed], kind)
        no_rollback = f"uses the {engine} engine, which has no transactions" if engine else "is a view"
        columns = tuple(target_column(row, self._limits) for row in listed)
        return TargetTable(
            name=name,
            columns=columns,
            # The server compares two TIMESTAMP columns by their wall clocks.
            misjoined=frozenset(c.name for c in columns if c.zone and self.session.zone.has_repeats),
            unique_keys=unique_keys(indexes),
            indexed=frozenset(index.columns[0] for index in indexes),
            no_rollback=None if transactions == "YES" else no_rollback,
            has_triggers=bool(has_triggers),
        )

    def _traits(self, name: TableName) -> tuple[Any, ...]:
        """The table's type and engine, whether that has transactions, and whether it has triggers."""
        triggers = self._about(name, "1", "TRIGGERS", "EVENT_OBJECT_SCHEMA", "EVENT_OBJECT_TABLE")
        what = sql("TABLE_TYPE, ENGINE, TRANSACTIONS, EXISTS ({})", triggers)
        source = "TABLES LEFT JOIN information_schema.ENGINES USING (ENGINE)"
        rows = self.session.fetch(self._about(name, what, source, "TABLE_SCHEMA", "TABLE_NAME"))
        return rows[0] if rows else (None,) * 4

    def cascades(self, name: TableName) -> list[str]:
        rules = self._referring(name)
        return sorted({table for table, rule in rules if rule not in ("RESTRICT", "NO ACTION")})

    def _referring(self, name: TableName) -> list[tuple[Any, ...]]:
        """The table and the rule for deletions of each foreign key that the account sees refer here."""
        what, source = "CONCAT(CONSTRAINT_SCHEMA, '.', TABLE_NAME), DELETE_RULE", "REFERENTIAL_CONSTRAINTS"
        return self.session.fetch(
            self._about(name, what, source, "UNIQUE_CONSTRAINT_SCHEMA", "REFERENCED_TABLE_NAME")
        )

    def _about(
        self, name: TableName, what: Fragment, source: str, schema_column: str, name_column: str
    ) -> Sql:
        template = "SELECT {} FROM information_schema.{} WHERE {} = {} AND {} = {}"
        return sql(template, what, source, schema_column, _schema(name), name_column, Value.of(name.name))

    def writer(self, write: Write) -> Writer:
        if write.lax:
            self._mode = f"STRICT_ALL_TABLES,{LAX_MODE}"
            self.session.execute(sql("SET sql_mode = {}", Value.of(self._mode)))
        ordinary = self._bulk_writer(write) or self._statement_writer(write)
        if may_be_special(write, self.session):
            return SpecialRowsWriter(self.session, write, ordinary, self._statement_writer(write))
        return ordinary

    def _bulk_writer(self, write: Write) -> Writer | None:
        if not (write.bulk and self._may_load_data):
            return None
        if write.action == "insert":
            return LoadDataWriter(self.session, write)
        replaces = (
            write.action == "upsert"
            and write.source_bytes >= in_place.WORTHWHILE_BYTES
            and not self._is_tidb
            and in_place.replace_equals_upsert(self.session, write, self.target(write.table))
            and self._traits(write.table)[:2] == ("BASE TABLE", "InnoDB")
            and not self._referring(write.table)
        )
        return in_place.InPlaceWriter(self.session, write) if replaces else None

    def _statement_writer(self, write: Write) -> StatementWriter:
        if write.action == "update":
            return UpdateWriter(self.session, write, self._link)
        tail = ""
        if write.action == "upsert" and self._has_row_alias:
            tail = f" AS {SENT}" + self._on_duplicate(write, SENT + ".{}")
        elif write.action == "upsert":
            tail = self._on_duplicate(write, "VALUES({})")
        return InsertWriter(self.session, write, f"{self.insert_into(write)} VALUES ", tail, self._link)

    def _on_duplicate(self, write: Write, sent_value: str) -> str:
        quote, table = self.dialect.quote, self.dialect.table(write.table)
        old = {column.name: f"{table}.{quote(column.name)}" for column in write.columns}
        new = {name: sent_value.format(quote(name)) for name in old}
        if write.key:
            # The server updates the row that any unique index finds. This goes first, and sees the old key.
            first = write.key[0]
            same = " AND ".join(f"{old[name]} <=> {new[name]}" for name in write.key)
            guarded = f"IF({OTHER_KEY}(NOT ({same})), {new.pop(first)}, {old[first]})"
            new = {first: guarded, **new}
        return " ON DUPLICATE KEY UPDATE " + ", ".join(
            f"{old[name]} = {value}" for name, value in new.items()
        )

    def execute(self, statement: Sql) -> int:
        reply = send_query(self.session, self.session.render(statement).encode(), self._link.packet_limit)
        refuse_warnings(self.session, reply.warnings)
        return reply.affected

    def apply(self, write: Write, staging: TableName, *, numbered: bool) -> int:
        if write.lax and any(column.zone and self.session.zone.has_repeats for column in write.columns):
            raise RefusedError("under a lax mode, MySQL 8 would copy a TIMESTAMP by its wall clock")
        if write.action == "update":
            names = [column.name for column in write.columns]
            pairs = {name: same_column(self.dialect, name) for name in names}
            statement = (
                f"UPDATE {self.dialect.table(staging)} {SENT} JOIN {self.dialect.table(write.table)} {KEPT} "
                f"ON {' AND '.join(pairs[name] for name in write.key)} "
                f"SET {', '.join(pairs[name] for name in names if name not in write.key)}"
            )
        else:
            statement = f"{self.insert_into(write)} {self.select_from(write, staging, numbered)}"
            statement += self._on_duplicate(write, SENT + ".{}") if write.action == "upsert" else ""
        return self.execute(sql("{}", statement))

    def ensure_ledger(self, name: TableName) -> bool:
        table = self.dialect.table(name)
        probes = (
            sql(
                "INSERT INTO {} (run_id, plan_id, target, record) SELECT '', '', '', '' FROM DUAL WHERE 0",
                table,
            ),
            sql("UPDATE {} SET record = record WHERE 0", table),
        )
        try:
            return self._allowed(*probes)
        except PermanentMySqlError as error:
            if error.code != _NO_SUCH_TABLE:
                raise
        return self._allowed(sql(_LEDGER, table), *probes)

    def identity(self) -> Identity:
        return self.session.identity

    def end_lost(self, identity: object) -> None:
        if isinstance(identity, Identity):
            self.session.kill(identity)

    def create_staging(self, name: TableName, like: Write) -> bool:
        table = self.dialect.table(name)
        create = sql(
            "CREATE TABLE {} ({} BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, {}) ENGINE = InnoDB",
            table,
            self.dialect.quote(ROW_NUMBER),
            ", ".join(f"{self.dialect.quote(c.name)} {_staged_type(c)} NULL" for c in like.columns),
        )
        # Dropping comes first, so that no table is made which could not be removed.
        return self._allowed(sql("DROP TABLE IF EXISTS {}", table), create)

    def _allowed(self, *statements: Sql) -> bool:
        try:
            for statement in statements:
                self.session.execute(statement)
        except PermanentMySqlError as error:
            if error.code in _DENIED:
                return False
            raise
        return True

    def tables_starting(self, prefix: TableName) -> list[TableName]:
        listing = sql(
            "SELECT TABLE_NAME FROM information_schema.TABLES "
            "WHERE TABLE_SCHEMA = {} AND INSTR(TABLE_NAME, {}) = 1",
            _schema(prefix),
            Value.of(prefix.name),
        )
        return [TableName(row[0], prefix.schema) for row in self.session.fetch(listing)]

    def delete(self, name: TableName, condition: Sql) -> int:
        with self._in_users_mode():
            return super().delete(name, condition)

    def count(self, name: TableName, condition: Sql) -> int:
        with self._in_users_mode():
            return super().count(name, condition)

    @contextmanager
    def _in_users_mode(self) -> Iterator[None]:
        """A user's SQL means what it means in any other client: the mode decides what || and quotes are."""
        self.session.execute(sql("SET sql_mode = {}", Value.of(self._users_mode)))
        yield
        self.session.execute(sql("SET sql_mode = {}", Value.of(self._mode)))

    def return_to(self, savepoint: str) -> None:
        if send_query(
            self.session, f"ROLLBACK TO SAVEPOINT {savepoint}".encode(), self._link.packet_limit
        ).warnings:
            raise DataError(
                "The server refused a row, and a trigger had already written to a table without "
                "transactions, which keeps those writes. Convert that table to InnoDB, and run the export "
                "again to find the row."
            )


def _staged_type(column: TargetColumn) -> str:
    """Staging tables are spelled out, since CREATE TABLE ... SELECT is forbidden with GTIDs before 8.0.21."""
    declared = MySqlType(column.declared)
    # SHOW COLUMNS gives "?" for a member's character beyond three bytes.
    if declared.base in ("enum", "set") and "?" in declared.text:
        return "TEXT CHARACTER SET utf8mb4"
    return declared.text


def _schema(name: TableName) -> Fragment:
    return Value.of(name.schema) if name.schema else "DATABASE()"
