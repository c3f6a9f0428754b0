"""The table that an import writes for, as the metastore takes it and as HiveQL."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from airflow_provider_sqoopy.engine.formats.engines import LineSerDe
from airflow_provider_sqoopy.engine.formats.options import FormatName, Text
from airflow_provider_sqoopy.engine.tables.hive.columns import HiveColumn, joined
from airflow_provider_sqoopy.engine.tables.hive.names import HiveName, home_location
from airflow_provider_sqoopy.engine.tables.hive.registered import RegisteredTable, is_prefix
from airflow_provider_sqoopy.engine.tables.hive.serdes import SERDES, declared_text
from airflow_provider_sqoopy.engine.tables.hive.transport import structs


@dataclass(frozen=True, kw_only=True)
class TableDefinition:
    """A new table is external, since Hive 3 and 4 may make a managed one transactional, or move it."""

    name: HiveName
    columns: tuple[HiveColumn, ...]
    partition_keys: tuple[HiveColumn, ...]
    format: FormatName
    location: str
    comment: str
    serde_properties: dict[str, str]
    properties: dict[str, str]
    serde: LineSerDe | None = None
    """The special SerDe of an existing table. sqoopy creates no table that has one."""

    def to_thrift(self, owner: str) -> Any:
        types, serde = structs(), SERDES[self.format]
        storage = types.StorageDescriptor(
            cols=to_fields(self.columns),
            location=self.location,
            inputFormat=serde.input_format,
            outputFormat=serde.output_format,
            compressed=False,
            numBuckets=-1,
            serdeInfo=types.SerDeInfo(
                serializationLib=serde.library,
                parameters={"serialization.format": "1", **self.serde_properties},
            ),
            bucketCols=[],
            sortCols=[],
            parameters={},
        )
        comment = {"comment": self.comment} if self.comment else {}
        return types.Table(
            dbName=self.name.database,
            tableName=self.name.table,
            owner=owner,
            createTime=int(time.time()),
            sd=storage,
            partitionKeys=to_fields(self.partition_keys),
            # Without EXTERNAL the metastore makes it a managed table, whatever tableType says.
            parameters={"EXTERNAL": "TRUE", **comment, **self.properties},
            tableType="EXTERNAL_TABLE",
        )

    def conflict_with(self, table: RegisteredTable) -> str | None:
        """Why `table` would misread files written for this definition. Either may have grown."""
        layout = table.layout()
        text = declared_text(self.serde_properties) if self.format == "text" else None
        header_lines = int(self.properties.get("skip.header.line.count", 0))
        if (layout.format, layout.header_lines, layout.serde) != (
            self.format,
            header_lines,
            self.serde,
        ) or text != (layout.text and replace(layout.text, encoding=Text.encoding)):
            return "it has another format or other delimiters"
        if joined(table.columns, self.columns) is None:
            return "it has other columns"
        if len(self.partition_keys) != len(table.partition_keys) or not is_prefix(
            self.partition_keys, table.partition_keys
        ):
            return "it has other partition keys"
        # The metastore may spell the host in its own way.
        if _path(home_location(table.location)) != _path(self.location):
            return f"it is at {table.location}"
        return None

    def ddl(self, existing: RegisteredTable | None = None) -> str:
        """The statement that creates this table, or those that widen and add columns of `existing`."""
        name = f"`{self.name.database}`.`{self.name.table}`"
        if existing:
            added = self.columns[len(existing.columns) :]
            changes = [
                f"CHANGE `{new.name}` `{new.name}` {new.type}{' CASCADE' if self.partition_keys else ''}"
                for old, new in zip(existing.columns, self.columns, strict=False)
                if old.type != new.type
            ]
            changes += [f"ADD COLUMNS {_columns(added)}"] if added else []
            return ";\n".join(f"ALTER TABLE {name} {change}" for change in changes)
        clauses = [f"CREATE EXTERNAL TABLE {name} {_columns(self.columns)}"]
        if self.comment:
            clauses.append(f"COMMENT {_literal(self.comment)}")
        if self.partition_keys:
            clauses.append(f"PARTITIONED BY {_columns(self.partition_keys)}")
        if self.serde_properties:
            clauses.append(f"ROW FORMAT SERDE {_literal(SERDES[self.format].library)}")
            clauses.append(f"WITH SERDEPROPERTIES {_properties(self.serde_properties)}")
        clauses += [f"STORED AS {SERDES[self.format].stored_as}", f"LOCATION {_literal(self.location)}"]
        if self.properties:
            clauses.append(f"TBLPROPERTIES {_properties(self.properties)}")
        return "\n".join(clauses)


def to_fields(columns: Iterable[HiveColumn]) -> list[Any]:
    return [structs().FieldSchema(column.name, column.type, column.comment or None) for column in columns]


def _path(location: str) -> str:
    return re.sub(r"^\w+:(//[^/]*)?", "", location)


def _columns(columns: Iterable[HiveColumn]) -> str:
    return _list(
        f"`{column.name}` {column.type}" + (f" COMMENT {_literal(column.comment)}" if column.comment else "")
        for column in columns
    )


def _properties(properties: dict[str, str]) -> str:
    return _list(f"{_literal(key)} = {_literal(value)}" for key, value in properties.items())


def _list(items: Iterable[str]) -> str:
    return "(\n  " + ",\n  ".join(items) + "\n)"


def _literal(text: str) -> str:
    """Hive's clients split at ";" and fill in "${...}" even between quotes, so those are escaped too."""

    def spell(character: str) -> str:
        if character < " " or character in ";$\x7f":
            return f"\\{ord(character):03o}"
        return f"\\{character}" if character in "\\'" else character

    return "'" + "".join(map(spell, text)) + "'"
