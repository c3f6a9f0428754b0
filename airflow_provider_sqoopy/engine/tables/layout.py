"""The columns, partition keys and format of a table's files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.base import Holds
from airflow_provider_sqoopy.engine.databases.sql import Value
from airflow_provider_sqoopy.engine.formats.options import OutputFormat
from airflow_provider_sqoopy.engine.types import parse_type

VALID_FROM, VALID_TO = "valid_from", "valid_to"

Partition = tuple[str | None, ...]
"""A value for each partition key; None stands for NULL. Without keys there is one, ()."""

Span = tuple[Value, Value]
"""The least and the greatest value that a file has in one column."""

Scope = Mapping[str, str | None]
"""The partitions that have these values for these keys. An empty scope is the whole table."""


@dataclass(frozen=True, kw_only=True)
class StoredColumn:
    name: str
    type: str
    """As `types.parse_type` spells it. Values are cast to it exactly, or the import fails."""
    source: str | None
    """The source column that fills it; None leaves it NULL."""
    value: str | None = None
    """Every row's value, if there is no `source`."""
    field_id: int | None = None
    required: bool = False
    zone: str | None = None
    """The zone of the wall clock, if only one of the source and the column has instants."""
    holds: Holds = ""
    max_length: int | None = None
    """The most characters that a value may have."""
    remedy: str = ""
    """For a value that does not fit, if there is more to say than `Layout.remedy` does."""
    java_timestamps: bool = False
    """Whether it takes timestamps as text with a fraction, as Sqoop spells them: "09:38:40.0"."""

    @property
    def field(self) -> pa.Field:
        metadata = {"holds": self.holds} | ({"PARQUET:field_id": str(self.field_id)} if self.field_id else {})
        return pa.field(self.name, parse_type(self.type), not (self.required and self.field_id), metadata)

    @property
    def span_name(self) -> str:
        return f"{self.name} {self.type}"


@dataclass(frozen=True, kw_only=True)
class PartitionKey:
    name: str
    type: str = "string"
    transform: str = ""
    """Iceberg's name for what makes the value of a stored column, such as "identity" or "day"."""
    source: str | None = None
    """The source column that gives each row's value, which is cast to `type` and then spelled as text."""
    value: str | None = None
    """Every row's value, if there is no `source`."""
    repeated_in: str | None = None
    """A source column that must hold `value` in every row, and is not stored."""


@dataclass(frozen=True, kw_only=True)
class Masking:
    """What an import hid of its source, for the next one to compare. Names are in lower case."""

    rules: dict[str, str]
    """For each hidden column. That of a hash also tells one secret from another."""
    source_columns: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ShardList:
    """The shards that an import read, for the next one to compare."""

    count: int
    names: str
    """All of their names, packed into one string."""
    database: str
    """A digest of where they were looked for."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The files that an import will write. It is part of the plan."""

    root: str
    """The URL of the directory or table. Staging and the commit log lie beside it."""
    format: OutputFormat
    columns: tuple[StoredColumn, ...]
    partition_keys: tuple[PartitionKey, ...] = ()
    remedy: str = "Give it a type that can with map_column"
    """What to tell the user when a value does not fit its column."""
    catalog: Any = None
    """JSON that the table wants back when it commits."""
    spanned: StoredColumn | None = None
    """The column whose span is noted for each new file."""
    masking: Masking | None = None
    shards: ShardList | None = None
    has_versions: bool = False
    """Whether a key has a row for each version, of which only the one without `VALID_TO` is current."""

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([column.field for column in self.columns])

    @property
    def static_partition(self) -> dict[str, str | None]:
        return {key.name: key.value for key in self.partition_keys if not key.source}

    def is_within(self, partition: Partition, scope: Scope) -> bool:
        if not scope:
            return True
        values = dict(zip((key.name for key in self.partition_keys), partition, strict=False))
        return all(key in values and values[key] == value for key, value in scope.items())
