"""How each column is asked for: in binary where the decoder knows its type, and otherwise as text."""

from collections.abc import Sequence

from airflow_provider_sqoopy.engine.databases.base import Column
from airflow_provider_sqoopy.engine.databases.postgres.catalog import TYPES
from airflow_provider_sqoopy.engine.databases.postgres.numerics import fits_63_bits
from airflow_provider_sqoopy.engine.databases.sql import Sql, sql

NONFINITE_TEXTS = ("infinity", "-infinity", "Infinity", "-Infinity", "NaN")
# A time that the zone shows twice keeps its offset, unless it is the one that the bare time stands for.
_WALL_CLOCK = "CASE WHEN {0}::timestamp::timestamptz = {0} THEN {0}::timestamp::text ELSE {0}::text END"
# Unlike a cast, concat gives the text that SELECT shows.
_SHOWN = "CASE WHEN num_nulls({0}) = 0 THEN concat({0}) END"
_STORED = "CASE WHEN num_nulls({0}) = 0 THEN convert_to(concat({0}), current_setting('server_encoding')) END"


def drops_nonfinite(column: Column) -> bool:
    has_them = column.declared in ("date", "timestamp", "timestamptz", "numeric")
    return (
        column.nonfinite_as_null and has_them and column.type not in ("string", "binary", "float", "double")
    )


def read_form(column: Column, is_utc: bool) -> str:
    """The expression to read, with {0} for the column."""
    kind, declared = column.field.type, column.declared
    if column.is_instant and column.type == "timestamp":
        return _WALL_CLOCK if column.is_matched and not is_utc else "{0}::timestamp"
    if column.type == "timestamptz":
        return "({0} AT TIME ZONE 'UTC')"
    if column.type == "binary" and declared != "bytea":
        return _STORED
    if declared == "money":
        return "{0}::numeric::text"
    if declared == "numeric" and (column.nonfinite_as_null or not fits_63_bits(kind)):
        return "{0}::text"
    if declared in ("numeric", "bpchar") or TYPES.get(declared) == column.type:
        return "{0}"
    return "{0}::text" if declared == "varchar" else _SHOWN


def in_read_forms(query: Sql, columns: Sequence[Column], is_utc: bool) -> Sql:
    names = [f"c{position}" for position in range(len(columns))]
    forms = [read_form(column, is_utc).format(name) for column, name in zip(columns, names, strict=True)]
    return sql("SELECT {} FROM ({}) sqoopy_rows ({})", ", ".join(forms), query, ", ".join(names))
