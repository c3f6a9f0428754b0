"""SQLite, whose declared types are only a wish: a value that does not fit its column's is an error."""

import os
import re
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.base import UNKNOWN_TYPE, Column, Holds, Index, TableSchema
from airflow_provider_sqoopy.engine.databases.dbapi.driver_session import DriverDatabase, DriverSession
from airflow_provider_sqoopy.engine.databases.dialect import Dialect, TableName
from airflow_provider_sqoopy.engine.databases.sql import PARAMETER, Sql, Value, join, sql
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.spelling import as_text
from airflow_provider_sqoopy.engine.types import MAX_DECIMAL_DIGITS

# By what a declared type contains, in SQLite's own order of precedence where it has one.
_TYPES = {
    "int": ("bigint", "bigint"),
    "char|clob|text": ("string", "varchar"),
    "blob|binary": ("binary", "blob"),
    "real|floa|doub": ("double", "double"),
    "bool": ("boolean", "boolean"),
    "datetime|timestamp": ("timestamp", "datetime"),
    "date": ("date", "date"),
}
_HOLDS: dict[str, Holds] = {"date": "date", "datetime": "timestamp", "blob": "large_object"}
_DECIMAL = re.compile(r"(?:decimal|numeric)\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)")
_DESCRIBING_VIEW = "sqoopy_describe"


class SqliteDialect(Dialect):
    name = product = "sqlite"
    list_databases = "SELECT name FROM pragma_database_list"
    list_schemas = list_databases
    list_base_tables = (
        "SELECT name FROM sqlite_master WHERE {} = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*'"
    )
    current_schema = "'main'"
    random = "(RANDOM() & 1073741823) / 1073741824.0"
    opaque = Dialect.opaque + r"|`[^`]*`|\[[^\]]*\]"
    has_limit = True
    begin_writing = "BEGIN IMMEDIATE"

    def quote(self, name: str) -> str:
        # In double quotes, the name of a column that is gone would be read as a string.
        return "`" + name.replace("`", "``") + "`"

    def upsert(self, table: TableName, columns: Sequence[str], key: Sequence[str]) -> Sql:
        changes = ", ".join(
            f"{self.quote(name)} = excluded.{self.quote(name)}" for name in columns if name not in key
        )
        return sql(
            "INSERT OR ABORT INTO {} ({}) VALUES ({}) ON CONFLICT ({}) DO {}",
            self.table(table),
            ", ".join(map(self.quote, columns)),
            join(", ", [PARAMETER] * len(columns)),
            ", ".join(map(self.quote, key)),
            f"UPDATE SET {changes}" if changes else "NOTHING",
        )


def sqlite_database(path: str) -> DriverDatabase:
    def open_file() -> sqlite3.Connection:
        if not os.path.isfile(path):
            raise OptionError(f"There is no SQLite database at {path}. Check the connection's host.")
        return sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)

    return DriverDatabase(SqliteSession, open_file, f"sqlite://{os.path.abspath(path)}", SqliteDialect())


def from_connection(connection: Any, reader: str) -> DriverDatabase:
    return sqlite_database(connection.host or connection.schema or "")


def from_jdbc(endpoint: Any) -> DriverDatabase:
    endpoint.refuse_parameters_except("busy_timeout")
    return sqlite_database(endpoint.database or "")


class SqliteSession(DriverSession):
    def is_transient(self, error: Exception) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith(
            ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL")
        )

    def bound(self, value: Value) -> Any:
        return value.text if value.kind in ("decimal", "datetime", "date", "time", "uuid") else value.python

    def bound_column(self, array: pa.Array) -> list[Any]:
        has_no_type = pa.types.is_decimal(array.type) or pa.types.is_temporal(array.type)
        return super().bound_column(as_text(array) if has_no_type else array)

    def table_names(self) -> list[str]:
        listing = (
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        )
        return sorted(row[0] for row in self.fetch(sql(listing)))

    def table(self, name: TableName) -> TableSchema:
        rows = self.pragma('name, type, "notnull", pk', "table_xinfo", name.name, name.schema)
        if not rows:
            raise OptionError(f"SQLite has no table {str(name)!r}. It has: {', '.join(self.table_names())}.")
        indexes = [
            Index(name=index, columns=columns, unique=bool(unique), primary=origin == "pk")
            for index, unique, origin, partial in self.pragma(
                'name, "unique", origin, partial', "index_list", name.name, name.schema
            )
            if not partial
            and all(columns := tuple(row[0] for row in self.pragma("name", "index_info", index, name.schema)))
        ]
        # Only the row id, which has no index of its own, is a primary key that cannot be NULL.
        row_id = () if any(index.primary for index in indexes) else tuple(row[0] for row in rows if row[3])
        indexes += [Index(name="rowid", columns=row_id, unique=True, primary=True)] if row_id else []
        described = tuple(
            replace(_column(row[0], row[1]), nullable=not row[2] and row[0] not in row_id) for row in rows
        )
        return TableSchema(name=name, columns=described, indexes=tuple(indexes))

    def pragma(self, what: str, pragma: str, subject: str, schema: str | None) -> list[tuple[Any, ...]]:
        arguments = (Value.of(subject), Value.of(schema or "main"))
        return self.fetch(sql("SELECT {} FROM pragma_{}({}, {})", what, pragma, *arguments))

    def describe(self, query: Sql) -> list[Column]:
        """The driver tells no types, but a view of the query does."""
        text = "".join(part if isinstance(part, str) else "NULL" for part in query.parts)
        self.execute(sql("CREATE TEMP VIEW {} AS {}", _DESCRIBING_VIEW, text))
        try:
            rows = self.pragma("name, type", "table_info", _DESCRIBING_VIEW, "temp")
        finally:
            self.execute(sql("DROP VIEW temp.{}", _DESCRIBING_VIEW))
        # A view calls a repeated name "id:1".
        names = {name for name, _ in rows}
        repeats = {name: re.sub(r":\d+$", "", name) for name in names}
        return [_column(repeats[name] if repeats[name] in names else name, kind) for name, kind in rows]


def _column(name: str, declared: str) -> Column:
    declared = declared.lower()
    match = _DECIMAL.fullmatch(declared)
    digits, scale = (int(match[1]), int(match[2] or 0)) if match else (0, 0)
    if max(scale, 1) <= digits <= MAX_DECIMAL_DIGITS:
        kind = f"decimal({digits},{scale})"
        return Column(name=name, type=kind, declared="decimal", loose=True)
    kinds = (kind for pattern, kind in _TYPES.items() if re.search(pattern, declared))
    kind, family = next(kinds, ("string", UNKNOWN_TYPE))
    return Column(
        name=name,
        type=kind,
        declared=family,
        holds=_HOLDS.get(family, ""),
        bounds_as_text=family == "varchar",
        loose=family != "varchar",
    )
