"""Writing to SQLite, which checks next to nothing, and turns text that looks like a number into one."""

import re
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.databases import rules
from airflow_provider_sqoopy.engine.databases.base import Column
from airflow_provider_sqoopy.engine.databases.dbapi.driver_loader import DriverLoader
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.loader import (
    ROW_NUMBER,
    TargetColumn,
    TargetTable,
    Write,
    unique_keys,
)
from airflow_provider_sqoopy.engine.databases.rules import Rule
from airflow_provider_sqoopy.engine.databases.sql import Value, sql
from airflow_provider_sqoopy.engine.databases.sqlite.session import SqliteSession
from airflow_provider_sqoopy.engine.formats.buffers import as_mask

_DOUBLE_DIGITS = 15
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
_NOT_NAN = Rule(lambda array: as_mask(pc.is_nan(array)), "would be stored as NULL", rules.CORRECT)
_CASCADES = (
    "SELECT DISTINCT m.name FROM {}.sqlite_master m, pragma_foreign_key_list(m.name, {}) f "
    "WHERE f.`table` = {} COLLATE NOCASE AND on_delete NOT IN ('RESTRICT', 'NO ACTION') ORDER BY 1"
)


class SqliteLoader(DriverLoader):
    session: SqliteSession

    def __init__(self, session: SqliteSession) -> None:
        super().__init__(session)
        session.execute(sql("PRAGMA foreign_keys = ON"))

    def read_target(self, name: TableName) -> TargetTable:
        table = self.session.table(name)
        indexes = table.indexes
        row_id = next((index.columns for index in indexes if index.name == "rowid"), ())
        details = self.session.pragma("type, dflt_value, hidden", "table_xinfo", name.name, name.schema)
        triggers = "SELECT 1 FROM {}.sqlite_master WHERE type = 'trigger' AND tbl_name = {} COLLATE NOCASE"
        return TargetTable(
            name=name,
            columns=tuple(
                TargetColumn(
                    name=column.name,
                    declared=declared.lower(),
                    type=column.field.type,
                    nullable=column.nullable,
                    required=not (column.nullable or default or hidden or column.name in row_id),
                    generated=bool(hidden),
                    **_limits(column, declared.lower()),
                )
                for column, (declared, default, hidden) in zip(table.columns, details, strict=True)
            ),
            unique_keys=unique_keys(indexes),
            indexed=frozenset(index.columns[0] for index in indexes),
            has_triggers=bool(self.session.fetch(sql(triggers, self._schema(name), Value.of(name.name)))),
        )

    def _schema(self, name: TableName) -> str:
        return self.dialect.quote(name.schema or "main")

    def cascades(self, name: TableName) -> list[str]:
        asked = sql(_CASCADES, self._schema(name), Value.of(name.schema or "main"), Value.of(name.name))
        return [row[0] for row in self.session.fetch(asked)]

    def insert_into(self, write: Write) -> str:
        # A table's own ON CONFLICT clause could skip or delete rows unseen.
        return super().insert_into(write).replace("INSERT", "INSERT OR ABORT", 1)

    def create_staging(self, name: TableName, like: Write) -> bool:
        typed = [
            f"{self.dialect.quote(c.name)} {self.dialect.quote(c.declared) * bool(c.declared)}"
            for c in like.columns
        ]
        create = "CREATE TABLE {} ({} INTEGER PRIMARY KEY, {})"
        return self.allowed(sql(create, self.dialect.table(name), ROW_NUMBER, ", ".join(typed)))

    def tables_starting(self, prefix: TableName) -> list[TableName]:
        listing = "SELECT name FROM {}.sqlite_master WHERE type = 'table' AND INSTR(name, {}) = 1"
        rows = self.session.fetch(sql(listing, self._schema(prefix), Value.of(prefix.name)))
        return [TableName(row[0], prefix.schema) for row in rows]


def _limits(column: Column, declared: str) -> dict[str, Any]:
    kind = column.field.type
    if column.declared == "varchar" or not declared:
        return {"keeps_empty": True, "keeps_spelling": True}
    if pa.types.is_floating(kind):
        return {"rules": (_NOT_NAN,)}
    if pa.types.is_decimal(kind) or declared.startswith(("numeric", "decimal")):
        problem = f"has more than the {_DOUBLE_DIGITS} digits that SQLite keeps of a number"
        return {"rules": (rules.each(_survives, problem, "Use a TEXT column"),)}
    if pa.types.is_string(kind):
        stays_text = rules.each(
            _keeps_spelling, "would be stored as a number, and so change", "Use a TEXT column"
        )
        return {"rules": (stays_text,), "keeps_empty": True}
    return {"keeps_empty": pa.types.is_binary(kind)}


def _survives(value: Decimal | str) -> bool:
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return True
    number = Decimal(value)
    is_integer = number.as_tuple().exponent == 0 and abs(number) < 2**63
    return is_integer or Decimal(f"{float(number):.{_DOUBLE_DIGITS}g}") == number == _as_stored(float(number))


def _as_stored(number: float) -> Decimal:
    """A whole double becomes an integer, with all its binary digits."""
    return Decimal(int(number) if number.is_integer() and abs(number) < 2**63 else repr(number))


def _keeps_spelling(text: str) -> bool:
    return not _NUMBER.fullmatch(text) or (_survives(text) and str(_as_stored(float(text))) == text)
