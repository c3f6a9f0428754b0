"""What a MySQL table declares. SELECT privilege is enough to ask."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from airflow_provider_sqoopy.engine.databases.base import Column, Index, Session, Size, StorageId, TableSchema
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.mysql.faults import PermanentMySqlError
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql
from airflow_provider_sqoopy.engine.databases.watchdog import Activity

_ON_THE_NETWORK = re.compile("to net|from net|to client|from client", re.IGNORECASE)
# The commonest collations, by numbers that never change. Knowing them saves a round trip.
_KNOWN_CHARSETS = {8: "latin1", 63: "binary", **dict.fromkeys((33, 45, 46, 83, 192, 224, 255), "utf8")}


def read_table(session: Session, name: TableName) -> TableSchema:
    quoted = session.dialect.table(name)
    listed = session.fetch(sql("SHOW FULL COLUMNS FROM {}", quoted))
    # By name, since * leaves invisible columns out.
    names = [row[0] for row in listed]
    described = session.describe(
        sql("SELECT {} FROM {}", ", ".join(map(session.dialect.quote, names)), quoted)
    )
    kind, comment, engine = _status(session, name, "TABLE_TYPE", "TABLE_COMMENT", "ENGINE")
    is_view = kind == "VIEW"
    columns = tuple(
        replace(column, nullable=row[3] == "YES", comment=row[8], is_derived=is_view, is_computed=False)
        for column, row in zip(described, listed, strict=True)
    )
    comment = None if is_view else comment
    return TableSchema(
        name=name,
        columns=columns,
        indexes=read_indexes(session, name, names, kind),
        comment=comment or "",
        has_snapshots=(engine or "").lower() in ("", "innodb", "rocksdb", "tokudb"),
    )


def engine_of(session: Session, name: TableName) -> str:
    return str(_status(session, name, "ENGINE")[0]).lower()


def storage_id(session: Session, name: TableName, server: str) -> StorageId | None:
    """InnoDB's own number for the table, if the account has PROCESS. Otherwise when it was created."""
    created, path = _status(session, name, "CREATE_TIME", "CONCAT(TABLE_SCHEMA, '/', TABLE_NAME)")
    for tables in ("INNODB_SYS_TABLES", "INNODB_TABLES"):
        with suppress(PermanentMySqlError):
            asked = sql("SELECT TABLE_ID FROM information_schema.{} WHERE NAME = {}", tables, Value.of(path))
            if len(rows := session.fetch(asked)) == 1:
                return StorageId(server, str(rows[0][0]))
    counted = session.fetch(sql("SHOW GLOBAL STATUS LIKE 'Com_truncate'"))
    return StorageId(server, str(created), int(counted[0][1])) if created and counted else None


def _row_end(session: Session, name: TableName) -> str:
    """A system-versioned table's keys end in a column that all current rows share, and that may be hidden."""
    asked = sql("{} AND GENERATION_EXPRESSION = 'ROW END'", _about(name, "COLUMN_NAME", "COLUMNS"))
    return next((row[0] for row in session.fetch(asked)), "row_end")


def read_indexes(session: Session, table: TableName, columns: list[str], kind: str) -> tuple[Index, ...]:
    row_end = _row_end(session, table) if kind == "SYSTEM VERSIONED" else None
    indexes, quoted = [], session.dialect.table(table)
    for name, group in groupby(session.fetch(sql("SHOW INDEX FROM {}", quoted)), lambda row: row[2]):
        parts = list(group)
        keys = tuple(part[4] for part in parts if not row_end or part[4] != row_end)
        if keys and set(keys) <= set(columns) and parts[0][10] not in ("FULLTEXT", "SPATIAL"):
            indexes.append(Index(name=name, columns=keys, unique=not parts[0][1], primary=name == "PRIMARY"))
    return tuple(indexes)


def with_charsets(session: Session, columns: Sequence[Column], collations: Sequence[int]) -> list[Column]:
    """Columns with the traits of their character sets."""
    names = {number: _KNOWN_CHARSETS.get(number) for number in collations}
    if unknown := [str(number) for number, name in names.items() if not name]:
        asked = "SELECT ID, CHARACTER_SET_NAME FROM information_schema.COLLATIONS WHERE ID IN ({})"
        names.update(session.fetch(sql(asked, ", ".join(unknown))))
    # MariaDB does not list the collations that serve several of Unicode's character sets.
    charsets = [names[collation] or "utf" for collation in collations]
    return [
        replace(
            column,
            is_utf8=charset.startswith("utf8") and column.declared == "varchar",
            is_latin1=charset == "latin1" and column.declared in ("varchar", "enum", "set"),
            legacy_charset=not charset.startswith(("utf", "ucs", "latin1", "binary")),
        )
        for column, charset in zip(columns, charsets, strict=True)
    ]


def estimate_size(session: Session, name: TableName) -> Size | None:
    rows, size = _status(session, name, "TABLE_ROWS", "DATA_LENGTH")
    return None if rows is None else Size(rows, size or 0)


def threads_running(session: Session) -> int:
    return int(session.fetch(sql("SHOW GLOBAL STATUS LIKE 'Threads_running'"))[0][1])


def activity(session: Session, number: int) -> Activity:
    """What another of this account's connections is doing. That needs no privilege."""
    asked = sql("SELECT COMMAND, STATE FROM information_schema.PROCESSLIST WHERE ID = {}", Value.of(number))
    for command, state in session.fetch(asked):
        is_stuck = command == "Sleep" or bool(_ON_THE_NETWORK.search(state or ""))
        return Activity(f"it reports {f'{command}: {state}' if state else command!r}", is_stuck)
    return Activity("it no longer has the connection", is_stuck=True)


def _status(session: Session, name: TableName, *expressions: str) -> tuple[Any, ...]:
    rows = session.fetch(_about(name, ", ".join(expressions), "TABLES"))
    return rows[0] if rows else (None,) * len(expressions)


def _about(name: TableName, expressions: str, source: str) -> Sql:
    return sql(
        "SELECT {} FROM information_schema.{} WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {}",
        expressions,
        source,
        Value.of(name.schema) if name.schema else "DATABASE()",
        Value.of(name.name),
    )
