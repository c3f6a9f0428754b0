"""What a PostgreSQL table declares. Asking needs no privilege on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from airflow_provider_sqoopy.engine.databases.base import Column, Holds, Index, Session, Size, TableSchema
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.types import MAX_DECIMAL_DIGITS

TYPES = {
    "bool": "boolean",
    "int2": "smallint",
    "int4": "int",
    "int8": "bigint",
    "oid": "bigint",
    "float4": "float",
    "float8": "double",
    "bytea": "binary",
    "date": "date",
    "timestamp": "timestamp",
    "timestamptz": "timestamp",
}
_HOLDS: dict[str, Holds] = {"date": "date", "timestamp": "timestamp", "time": "time"}
# Other types are qualified, so that none passes for a built-in one.
_TYPE_NAME = """CASE WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN t.typname::text
    ELSE t.typnamespace::regnamespace || '.' || t.typname END"""
_ATTRIBUTES = """
    WITH RECURSIVE typed (attrelid, attnum, type, modifier) AS (
        SELECT attrelid, attnum, atttypid, atttypmod FROM pg_attribute
        WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attrelid, attnum, typbasetype, typtypmod FROM typed JOIN pg_type t ON t.oid = type
        WHERE typtype = 'd')
    SELECT attname, {}, modifier, t.typcategory, format_type(atttypid, atttypmod),
        format_type(type, modifier), format_type(type, -1), NOT attnotnull,
        atthasdef OR attidentity <> '' OR own.typdefault IS NOT NULL, attgenerated <> '',
        COALESCE(col_description(attrelid, attnum), ''),
        EXISTS (SELECT FROM pg_enum WHERE enumtypid = t.oid AND enumlabel = '')
    FROM typed JOIN pg_attribute USING (attrelid, attnum)
    JOIN pg_type t ON t.oid = type JOIN pg_type own ON own.oid = atttypid
    WHERE t.typtype <> 'd' ORDER BY attnum"""
_INDEXES = """
    SELECT relname, indisunique, indisprimary, ARRAY(
        SELECT attname::text FROM unnest(indkey) WITH ORDINALITY part (attnum, place)
        LEFT JOIN pg_attribute a ON attrelid = indrelid AND a.attnum = part.attnum
        WHERE place <= indnkeyatts ORDER BY place)
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
    WHERE indrelid = {} AND indisvalid AND indpred IS NULL AND amname IN ('btree', 'brin') ORDER BY relname"""
# Scaled by its present size, as the planner does. A partitioned table has no rows of its own.
_SIZE = """
    WITH RECURSIVE tree (oid) AS (
        SELECT {}::oid UNION SELECT inhrelid FROM pg_inherits, tree WHERE inhparent = oid)
    SELECT SUM(CASE WHEN reltuples > 0 AND relpages > 0
        THEN reltuples * pg_relation_size(oid) / relpages / current_setting('block_size')::int
        ELSE pg_relation_size(oid) / {} END), SUM(pg_table_size(oid))
    FROM tree JOIN pg_class USING (oid) WHERE relkind IN ('r', 'm')"""
_GUESSED_ROW_BYTES = "100"
_HEADER = 4
"""Most type modifiers count the length word of a value too."""


@dataclass(frozen=True)
class Attribute:
    """A column. A domain counts as the type that it is based on, except in `declared`."""

    name: str
    base: str
    modifier: int
    category: str
    declared: str
    limited: str
    """The base type as SQL spells it, with its length or precision."""
    unlimited: str
    nullable: bool
    has_default: bool
    generated: bool
    comment: str
    has_empty_label: bool

    @property
    def length(self) -> int | None:
        return self.modifier - _HEADER if self.modifier >= _HEADER else None


def find(session: Session, name: TableName) -> tuple[TableName, str]:
    """A relation's true name and its number. As in SQL, Orders finds orders."""
    for spelling in (name, replace(name, name=name.name.lower())):
        asked = sql("SELECT to_regclass({})::oid", Value.of(session.dialect.table(spelling)))
        if oid := session.fetch(asked)[0][0]:
            return spelling, str(oid)
    raise OptionError(
        f"PostgreSQL has no table {str(name)!r}. Check its letter case, "
        "and write schema.table if it is not on the search path."
    )


def attributes(session: Session, oid: str) -> list[Attribute]:
    return [Attribute(*row) for row in session.fetch(sql(_ATTRIBUTES, oid, _TYPE_NAME))]


def indexes(session: Session, oid: str) -> tuple[Index, ...]:
    return tuple(
        Index(name=name, columns=tuple(columns), unique=unique, primary=primary)
        for name, unique, primary, columns in session.fetch(sql(_INDEXES, oid))
        if None not in columns
    )


def read_table(session: Session, name: TableName) -> TableSchema:
    name, oid = find(session, name)
    columns = tuple(
        replace(column_of(session, a.name, a.base, a.modifier), nullable=a.nullable, comment=a.comment)
        for a in attributes(session, oid)
    )
    comment = session.fetch(sql("SELECT obj_description({}, 'pg_class')", oid))[0][0]
    return TableSchema(name=name, columns=columns, indexes=indexes(session, oid), comment=comment or "")


def result_columns(session: Session, fields: Sequence[tuple[str, int, int]]) -> list[Column]:
    """From each field's name, type number and modifier."""
    numbers = ", ".join(str(oid) for _, oid, _ in fields)
    names = dict(session.fetch(sql("SELECT oid, {} FROM pg_type t WHERE oid IN ({})", _TYPE_NAME, numbers)))
    return [column_of(session, name, names[oid], modifier) for name, oid, modifier in fields]


def column_of(session: Session, name: str, base: str, modifier: int) -> Column:
    if base == "numeric":
        return Column(name=name, type=_numeric(modifier), declared=base, bounds_as_text=True, loose=True)
    if base == "money":
        places = session.fetch(sql("SELECT scale(0::money::numeric)"))[0][0]
        return Column(name=name, type=f"decimal(19,{places})", declared=base)
    return Column(
        name=name,
        type=TYPES.get(base, "string"),
        declared="varchar" if base == "text" else base,
        holds=_HOLDS.get(base, ""),
        bounds_as_text=base in ("text", "varchar"),
        is_instant=base == "timestamptz",
    )


def _numeric(modifier: int) -> str:
    """Without a declared precision, only text holds every value."""
    if modifier < _HEADER:
        return "string"
    digits, stored_scale = divmod(modifier - _HEADER, 1 << 16)
    scale = ((stored_scale & 0x7FF) ^ 0x400) - 0x400  # Eleven bits with a sign.
    digits, scale = max(digits - min(scale, 0), scale), max(scale, 0)
    return f"decimal({digits},{scale})" if digits <= MAX_DECIMAL_DIGITS else "string"


def estimate_size(session: Session, name: TableName) -> Size | None:
    rows, size = session.fetch(sql(_SIZE, find(session, name)[1], _GUESSED_ROW_BYTES))[0]
    return None if rows is None else Size(int(rows), int(size))


def names_in(schema: str | None) -> Sql:
    """The tables and views of a schema, without partitions, whose rows their parents show."""
    return sql(
        "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace "
        "WHERE nspname = {} AND relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition",
        Value.of(schema) if schema else "current_schema()",
    )
