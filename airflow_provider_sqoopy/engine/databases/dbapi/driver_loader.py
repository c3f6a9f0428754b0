"""Writing through a DB-API driver, with bound values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.dbapi.driver_session import DriverSession
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.loader import Loader, Write, Writer
from airflow_provider_sqoopy.engine.databases.sql import PARAMETER, Sql, join, sql
from airflow_provider_sqoopy.engine.errors import PermanentError

_LEDGER = (
    "CREATE TABLE {} (run_id VARCHAR(24) NOT NULL PRIMARY KEY, plan_id VARCHAR(32) NOT NULL, "
    "target {} NOT NULL, record {} NOT NULL, exported_at {} DEFAULT CURRENT_TIMESTAMP)"
)


class DriverLoader(Loader):
    session: DriverSession
    gains_from_staging = False

    def __init__(self, session: DriverSession) -> None:
        super().__init__(session)
        self._latest_savepoint: str | None = None

    def writer(self, write: Write) -> Writer:
        keys = self.matching_keys(write)
        names = [column.name for column in write.columns]
        if write.action == "insert":
            return _ManyWriter(self.session, self.insert_row(write))
        if write.action == "upsert" and len(keys) == 1:
            statement = self.dialect.upsert(write.table, names, keys[0])
            if statement:
                return _ManyWriter(self.session, statement)
        return _MatchingWriter(self, write, keys)

    def matching_keys(self, write: Write) -> list[tuple[str, ...]]:
        """The keys that may find a row, in the order in which they are tried."""
        if write.key or write.action != "upsert":
            return [write.key]
        sent = {column.name for column in write.columns}
        return [key for key in self.target(write.table).unique_keys if sent.issuperset(key)]

    def insert_row(self, write: Write) -> Sql:
        return sql("{} VALUES ({})", self.insert_into(write), join(", ", [PARAMETER] * len(write.columns)))

    def execute(self, statement: Sql) -> int:
        return self.session.execute(statement)

    def ensure_ledger(self, name: TableName) -> bool:
        table, text = self.dialect.table(name), self.dialect.long_text
        names = "run_id, plan_id, target, record"
        probes = (
            sql("INSERT INTO {} ({}) SELECT {} FROM {} WHERE 1 = 0", table, names, names, table),
            sql("UPDATE {} SET record = record WHERE 1 = 0", table),
        )
        if self.allowed(*probes):
            return True
        if self.may_create_tables():
            # If it fails, another run may have just made it.
            self.allowed(sql(_LEDGER, table, text, text, self.dialect.timestamp))
        return self.allowed(*probes)

    def may_create_tables(self) -> bool:
        return True

    def allowed(self, *statements: Sql) -> bool:
        """Run statements outside any transaction, and tell whether the server took them all."""
        with suppress(PermanentError):
            for statement in statements:
                self.session.execute(statement)
            return True
        return False

    def begin(self) -> None:
        self._latest_savepoint = None
        self.session.execute(sql(self.dialect.begin_writing))

    def mark(self, savepoint: str) -> None:
        # A name that is used again would only hide the earlier savepoint, and they would pile up.
        if self._latest_savepoint == savepoint:
            self.renew(savepoint)
        else:
            super().mark(savepoint)
        self._latest_savepoint = savepoint

    def renew(self, savepoint: str) -> None:
        self.session.execute(sql("RELEASE SAVEPOINT {}", savepoint))
        super().mark(savepoint)


class _RowWriter(Writer):
    def __init__(self, session: DriverSession) -> None:
        self._session = session

    def encode(self, batch: pa.RecordBatch) -> list[tuple[Any, ...]]:
        return list(zip(*map(self._session.bound_column, batch.columns), strict=True))


class _ManyWriter(_RowWriter):
    """One statement, with a parameter for each column."""

    def __init__(self, session: DriverSession, statement: Sql) -> None:
        super().__init__(session)
        self._text = session.with_placeholders(statement)

    def send(self, payload: list[tuple[Any, ...]]) -> Sequence[int]:
        with self._session.bare_cursor() as cursor:
            cursor.executemany(self._text, payload)
        self._session.settle()
        return ()


class _Match:
    """Finding and changing the rows that have one key."""

    def __init__(self, loader: DriverLoader, write: Write, key: tuple[str, ...]) -> None:
        names, dialect = [column.name for column in write.columns], loader.dialect
        self._key = [names.index(name) for name in key]
        self._rest = [position for position in range(len(names)) if position not in self._key]
        equals = [sql("{} = {}", dialect.quote(name), PARAMETER) for name in names]
        same, changes = (
            join(" AND ", (equals[n] for n in self._key)),
            join(", ", (equals[n] for n in self._rest)),
        )
        table, prepared = dialect.table(write.table), loader.session.with_placeholders
        self._count = prepared(sql("SELECT COUNT(*) FROM {} WHERE {}", table, same))
        self._update = prepared(sql("UPDATE {} SET {} WHERE {}", table, changes, same))

    def update(self, cursor: Any, row: tuple[Any, ...]) -> bool:
        key = tuple(row[position] for position in self._key)
        # Drivers disagree on whether an UPDATE counts rows found, rows changed, or nothing.
        cursor.execute(self._count, key)
        found = bool(cursor.fetchall()[0][0])
        if found and self._rest:
            cursor.execute(self._update, (*(row[position] for position in self._rest), *key))
        return found


class _MatchingWriter(_RowWriter):
    """An update or an upsert, row by row, in SQL that every database has."""

    def __init__(self, loader: DriverLoader, write: Write, keys: Sequence[tuple[str, ...]]) -> None:
        super().__init__(loader.session)
        self._matches = [_Match(loader, write, key) for key in keys]
        self._inserts = write.action == "upsert"
        self._insert = loader.session.with_placeholders(loader.insert_row(write))

    def send(self, payload: list[tuple[Any, ...]]) -> Sequence[int]:
        unmatched = []
        with self._session.bare_cursor() as cursor:
            for number, row in enumerate(payload):
                if any(match.update(cursor, row) for match in self._matches):
                    continue
                if self._inserts:
                    cursor.execute(self._insert, row)
                else:
                    unmatched.append(number)
        self._session.settle()
        return unmatched
