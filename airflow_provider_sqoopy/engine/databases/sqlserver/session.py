"""SQL Server sessions. The connection is in autocommit."""

import datetime as dt
from collections.abc import Generator, Mapping, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.base import Column, Index, SourceRows
from airflow_provider_sqoopy.engine.databases.dbapi.declarations import Declaration
from airflow_provider_sqoopy.engine.databases.dbapi.driver_session import DriverDatabase
from airflow_provider_sqoopy.engine.databases.dbapi.probing_session import ProbingSession
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql
from airflow_provider_sqoopy.engine.databases.sqlserver.columns import DESCRIBE, SEVEN_DIGITS, declaration
from airflow_provider_sqoopy.engine.databases.sqlserver.dialect import SqlServerDialect
from airflow_provider_sqoopy.engine.errors import OptionError, import_extra

_INDEXES = (
    "SELECT i.name, i.is_unique, i.is_primary_key, COL_NAME(c.object_id, c.column_id) FROM sys.indexes i "
    "JOIN sys.index_columns c ON c.object_id = i.object_id AND c.index_id = i.index_id "
    "WHERE i.object_id = OBJECT_ID({}) AND c.key_ordinal > 0 AND i.has_filter = 0 AND i.is_disabled = 0 "
    "ORDER BY i.index_id, c.key_ordinal"
)
# Some clients start with settings that cut long values, or let the server do so without an error.
_SETUP = "SET TEXTSIZE 2147483647; SET ANSI_WARNINGS ON; SET ANSI_NULLS ON; SET DATEFORMAT ymd"


def sql_server_database(keywords: Mapping[str, str], label: str) -> DriverDatabase:
    """Through Microsoft's own driver, with the keywords of its connection string."""
    address = ";".join(f"{name}={{{value.replace('}', '}}')}}}" for name, value in keywords.items())
    driver = import_extra("mssql_python", "sqlserver")
    return DriverDatabase(
        SqlServerSession, lambda: driver.connect(address, autocommit=True), label, SqlServerDialect()
    )


class SqlServerSession(ProbingSession):
    current_schemas = ("SCHEMA_NAME()",)

    def set_up(self) -> None:
        self.execute(sql(_SETUP))

    def settle(self) -> None:
        """The connection is in autocommit, so there is nothing to commit."""

    def bound(self, value: Value) -> Any:
        return _as_literal(value.python) if value.kind == "datetime" else super().bound(value)

    def bound_column(self, array: pa.Array) -> list[Any]:
        values = super().bound_column(array)
        return (
            [value and _as_literal(value) for value in values]
            if pa.types.is_timestamp(array.type)
            else values
        )

    def declarations(self, name: TableName) -> list[Declaration]:
        return self.observe(sql("SELECT * FROM {}", self.dialect.table(name)))

    def describe(self, query: Sql) -> list[Column]:
        return [found.column for found in self.observe(query)]

    def observe(self, query: Sql) -> list[Declaration]:
        text = "".join(part if isinstance(part, str) else "NULL" for part in query.parts)
        rows = self.fetch(sql(DESCRIBE, Value.of(text)))
        if not rows or rows[0][-1]:
            problem = rows[0][-1] if rows else "It returns no rows."
            raise OptionError(
                f"SQL Server cannot describe the table or query: {problem} Check its name or its SQL."
            )
        return list(map(declaration, rows))

    def indexes(self, name: TableName) -> tuple[Index, ...]:
        found = self.fetch(sql(_INDEXES, Value.of(self.dialect.table(name))))
        return tuple(
            Index(
                name=index, columns=tuple(row[3] for row in rows), unique=bool(unique), primary=bool(primary)
            )
            for (index, unique, primary), rows in groupby(found, lambda row: row[:3])
        )

    def read(self, query: Sql, columns: Sequence[Column]) -> Generator[SourceRows, None, None]:
        return super().read(with_all_digits(query, columns), columns)

    def start_transaction(self, subject: Sql) -> None:
        self.execute(sql("SET TRANSACTION ISOLATION LEVEL SNAPSHOT; BEGIN TRANSACTION"))

    def end_transaction(self) -> None:
        self.execute(sql("ROLLBACK TRANSACTION; SET TRANSACTION ISOLATION LEVEL READ COMMITTED"))


def with_all_digits(query: Sql, columns: Sequence[Column]) -> Sql:
    names = [f"c{position}" for position in range(len(columns))]
    forms = [
        f"CONVERT(varchar(40), {name}, 121)" if column.declared in SEVEN_DIGITS else name
        for name, column in zip(names, columns, strict=True)
    ]
    if forms == names:
        return query
    # A derived table's order is not kept, and the keys that bounds are taken from need theirs.
    is_key_list = all(column.name.startswith("sqoopy_key") for column in columns)
    order = f" ORDER BY {', '.join(names)}" if is_key_list else ""
    return sql("SELECT {} FROM ({}) AS sqoopy_exact ({}){}", ", ".join(forms), query, ", ".join(names), order)


def _as_literal(moment: dt.datetime) -> str:
    """Text takes the type of the column that it meets. As a datetime2, .003 would not equal a datetime's."""
    return moment.isoformat(timespec="microseconds" if moment.microsecond % 1000 else "milliseconds")
