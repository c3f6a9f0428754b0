"""A few remembered rows, which tell a table that was emptied or reloaded from one that was changed."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.base import Column, Session, StorageId
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.sql import Sql, all_of, any_of, sql
from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.imports.splitting.keys import Bound, Key, read_keys

AT_EACH_END = 8
_MOST_COLUMNS = 24
_MOST_TIES = 8
_FIRST_TABLE = re.compile(r'\bFROM\s+([\w.`"]+)', re.IGNORECASE)


@dataclass(frozen=True)
class Anchor:
    place: Bound
    digests: tuple[int, ...] = ()
    """One for each column. There are none if several rows share the place."""
    is_gone: bool = False


@dataclass(frozen=True, kw_only=True)
class Anchors:
    by: tuple[str, ...]
    """The columns that find a row again."""
    columns: dict[str, str] = field(default_factory=dict)
    rows: tuple[Anchor, ...] = ()
    storage: StorageId | None = None
    restless: tuple[str, ...] = ()
    """Columns that have changed in nearly all rows before, so that it means nothing."""


def read_anchors(source: Source, by: Sequence[str], session: Session, old: Sequence[Bound] = ()) -> Anchors:
    """The rows at `old` places, and the first and last of the source, whatever its filter."""
    parts, relation = [Key.of(source, [name]) for name in by], source.unfiltered().relation
    key = Key(tuple(part.columns[0] for part in parts), tuple(part.expressions[0] for part in parts))
    indexed = key.expressions if tuple(by) in (source.key, source.hidden_key) else key.expressions[:1]
    columns = [c for c in source.read_columns if c.holds != "large_object" and c.name not in by]
    columns = [column for column in columns if source.is_plain(column.name)]
    helpers_first = sorted(columns, key=lambda column: column.name not in source.helpers)
    columns = helpers_first[:_MOST_COLUMNS]
    places = list(old)
    for direction in ("ASC", "DESC"):
        order = ", ".join(f"{expression} {direction}" for expression in indexed)
        ordered = sql("{} ORDER BY {}", relation.select(key.listed, key.after(None)), order)
        ends = read_keys(session, session.dialect.first_rows(ordered, AT_EACH_END), key)
        places += filter(None, (key.bound_at(ends, row, session) for row in range(len(ends))))
        if len(ends) < AT_EACH_END:  # That was every row.
            break
    return Anchors(
        by=tuple(by),
        columns={column.name: column.type for column in columns},
        rows=_rows_at(list(dict.fromkeys(places)), key, columns, source, session) if places else (),
        storage=_storage_id(source, session),
    )


def _storage_id(source: Source, session: Session) -> StorageId | None:
    """For a query, that of the first table that it names."""
    if source.table:
        return session.storage_id(source.table)
    outermost = re.sub(r"\([^()]*\)", " ", str(source.query))
    with suppress(PermanentError):
        if match := _FIRST_TABLE.search(outermost):
            return session.storage_id(TableName.parse(match[1]))
    return None


def _rows_at(
    places: Sequence[Bound], key: Key, columns: Sequence[Column], source: Source, session: Session
) -> tuple[Anchor, ...]:
    def is_at(place: Bound) -> Sql:
        return all_of(*(sql("{} = {}", *pair) for pair in zip(key.expressions, place, strict=True)))

    relation, most = source.unfiltered().relation, _MOST_TIES * len(places)
    values = [replace(column, name=f"sqoopy_value{n}", renamed=False) for n, column in enumerate(columns)]
    listed = [
        f"{relation.expression(c.name)} AS {value.name}" for c, value in zip(columns, values, strict=True)
    ]
    query = relation.select(", ".join([key.listed, *listed]), any_of(*map(is_at, places)))
    found: dict[Bound | None, list[tuple[int, ...]]] = {}
    for rows in session.read(session.dialect.first_rows(query, most), [*key.read_as, *values]):
        keys = pa.Table.from_batches([rows.batch.select(range(len(key.columns)))])
        for row in range(len(keys)):
            texts = (repr(rows.batch.column(value.name)[row].as_py()) for value in values)
            digests = tuple(zlib.crc32(text.encode()) & 0xFFFF for text in texts)
            found.setdefault(key.bound_at(keys, row, session), []).append(digests)
    if sum(map(len, found.values())) == most:  # Some were cut off, so all that is known is that rows exist.
        return tuple(map(Anchor, places))
    return tuple(Anchor(p, found[p][0] if len(found[p]) == 1 else ()) for p in places if p in found)
