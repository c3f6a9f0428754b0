"""How a source's columns become a table's: for a new table, and by field id for one that exists."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.databases.base import Column, find_column
from airflow_provider_sqoopy.engine.errors import BadValueError, OptionError, TransientError
from airflow_provider_sqoopy.engine.formats.options import OutputFormat
from airflow_provider_sqoopy.engine.tables.evolution import Evolution, widened
from airflow_provider_sqoopy.engine.tables.iceberg import transforms, values
from airflow_provider_sqoopy.engine.tables.iceberg.metadata import (
    FIRST_PARTITION_ID,
    Json,
    Metadata,
    PartitionField,
    SchemaField,
    Spec,
    new_metadata,
)
from airflow_provider_sqoopy.engine.tables.layout import Layout, PartitionKey, StoredColumn
from airflow_provider_sqoopy.engine.tables.options import TargetOptions
from airflow_provider_sqoopy.engine.types import type_name

CREATED_BY = "sqoopy.created"
_CODECS = ("snappy", "zstd", "gzip", "none")
_NEW_PROPERTIES = {
    CREATED_BY: "true",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "50",
}
_CLOCKS = {"timestamp", "timestamptz"}


@dataclass(frozen=True, kw_only=True)
class IcebergDesign:
    """What a plan knew of the table, and what it adds. It travels in `Layout.catalog`."""

    table_uuid: str
    is_new: bool
    fields: tuple[SchemaField, ...]
    """The fields that are written, as they will be after the commit."""
    changed: tuple[int, ...]
    """The ids of the fields that are added or widened."""
    last_field_id: int
    spec_id: int
    spec: Spec
    identifiers: tuple[int, ...] = ()
    comment: str = ""

    @classmethod
    def of(cls, layout: Layout) -> "IcebergDesign":
        return serial.from_plain(cls, layout.catalog)

    def new_table(self, root: str) -> Metadata:
        schema: Json = {
            "type": "struct",
            "schema-id": 0,
            "fields": [field.to_json() for field in self.fields],
        }
        schema["identifier-field-ids"] = list(self.identifiers)
        properties = _NEW_PROPERTIES | ({"comment": self.comment} if self.comment else {})
        return new_metadata(
            self.table_uuid, root, schema, [field.to_json() for field in self.spec], properties
        )

    def schema_updates(self, metadata: Metadata, name: str) -> list[Json]:
        """What the table still lacks. Another writer may have changed it, or created it, since the plan."""
        present, last_id = {field.id: field for field in metadata.fields}, metadata.raw["last-column-id"]
        changed = TransientError(
            f"The definition of {name} has changed since the plan. Run the whole job again."
        )
        if not (self.is_new or metadata.uuid == self.table_uuid):
            raise changed
        if self.is_new and [f.to_json() for f in metadata.spec(0)] != [f.to_json() for f in self.spec]:
            raise changed
        raws = {raw["id"]: raw for raw in metadata.schema["fields"]}
        for field in self.fields:
            theirs, is_added = present.get(field.id), field.id > self.last_field_id
            if is_added and field.id <= last_id and (not theirs or theirs.name != field.name):
                raise changed
            if not theirs:  # Otherwise it was dropped, and readers will skip it.
                raws |= {field.id: replace(field, required=False).to_json()} if is_added else {}
            elif theirs.required and not field.required:
                raise changed
            elif not values.is_promotion(field.type, theirs.type):
                if field.id not in self.changed or not values.is_promotion(theirs.type, field.type):
                    raise changed
                raws[field.id] = raws[field.id] | {"type": field.to_json()["type"]}
        if list(raws.values()) == metadata.schema["fields"]:
            return []
        schema_id = max(schema["schema-id"] for schema in metadata.raw["schemas"]) + 1
        schema = metadata.schema | {"schema-id": schema_id, "fields": list(raws.values())}
        return [
            {"action": "add-schema", "schema": schema, "last-column-id": max(last_id, *raws)},
            {"action": "set-current-schema", "schema-id": -1},
        ]

    def ddl(self, name: str, root: str) -> str:
        """The statements that create or alter the table, in Spark's SQL."""

        def column(field: SchemaField) -> str:
            kind = {"long": "bigint", "timestamp": "timestamp_ntz", "timestamptz": "timestamp"}.get(
                field.type, field.type
            )
            is_retyped = field.id <= self.last_field_id
            rest = f"TYPE {kind}" if is_retyped else f"{kind} NOT NULL" if field.required else kind
            return f"{_quoted(field.name)} {rest}"

        if self.is_new:
            terms = ", ".join(
                transforms.term(field.transform, _quoted(field.source.name)) for field in self.spec
            )
            columns = ",\n  ".join(map(column, self.fields))
            partitions = f"\nPARTITIONED BY ({terms})" if terms else ""
            return f"CREATE TABLE {name} (\n  {columns}\n) USING iceberg{partitions}\nLOCATION {root!r}"
        changes = (field for field in self.fields if field.id in self.changed)
        verbs = {True: "ADD", False: "ALTER"}
        return ";\n".join(
            f"ALTER TABLE {name} {verbs[f.id > self.last_field_id]} COLUMN {column(f)}" for f in changes
        )


class Designer:
    def __init__(
        self, name: str, options: TargetOptions, metadata: Metadata | None, columns: Sequence[Column]
    ) -> None:
        self._name, self._options, self._metadata = name, options, metadata
        self._fixed = {key.lower(): value for key, value in options.partition.items()}
        self._sourced = {column.name.lower(): column.name for column in columns}
        constants = (key for key in options.partition if key.lower() not in self._sourced)
        self._columns = [*columns, *(Column(name=key, type="string", declared="") for key in constants)]
        self._terms = [("identity", self._sourced.get(key.lower(), key)) for key in options.partition]
        for transform, column in map(transforms.parse_term, options.partition_by):
            self._terms.append((transform, find_column(columns, column, "partition_by").name))
        self._period = self._period_in_transform()
        if self._period:
            self._columns.remove(self._period)
            self._terms.remove(("identity", self._period.name))
        self._by_name = {column.name.lower(): column for column in self._columns}

    def layout(self, root: str, comment: str) -> Layout:
        design = self._continued(self._metadata) if self._metadata else self._new(comment)
        stored = {field.id: self._stored(field) for field in design.fields}
        return Layout(
            root=root,
            format=self._format(),
            columns=tuple(stored.values()),
            partition_keys=tuple(self._key(field, stored.get(field.source.id)) for field in design.spec),
            remedy=f"Change the column's type in {self._name}" if self._metadata else Layout.remedy,
            catalog=serial.to_plain(design),
        )

    def _period_in_transform(self) -> Column | None:
        """A period needs no column of its own if the table is partitioned by that very period."""
        metadata, terms = self._metadata, self._terms
        types = {column.name.lower(): values.iceberg_type(column.type) for column in self._columns}
        if metadata:
            spec = metadata.spec(metadata.spec_id)
            terms = [
                (f.transform, f.source.name)
                for f in spec
                if types.get(f.source.name.lower()) == f.source.type
            ]
        known = {transforms.term(*term).lower() for term in terms}
        taken = {field.name.lower() for field in metadata.fields} if metadata else ()
        return next(
            (c for c in self._columns if c.period_of.lower() in known and c.name.lower() not in taken), None
        )

    def _new(self, comment: str) -> IcebergDesign:
        keys = [column for column in self._columns if column.is_key]
        # Iceberg identifies no row by a float, and each fixed partition may have the same keys.
        if self._fixed or any(column.type in ("float", "double") for column in keys):
            keys = []
        fields = {
            column.name: SchemaField(
                number, column.name, values.iceberg_type(column.type), column in keys, column.comment
            )
            for number, column in enumerate(self._columns, 1)
        }
        spec = tuple(
            PartitionField(number, transforms.field_name(transform, name), transform, fields[name])
            for number, (transform, name) in enumerate(dict.fromkeys(self._terms), FIRST_PARTITION_ID)
        )
        timed = [f.source.name for f in spec if f.transform in ("year", "month", "day", "hour")]
        names = [*self._by_name, *(field.name.lower() for field in spec if field.transform != "identity")]
        for twice in (name for group in (timed, names) for name in group if group.count(name) > 1):
            raise OptionError(f"partition_by would give {self._name} {twice!r} twice. Leave one of them out.")
        return IcebergDesign(
            table_uuid=str(uuid.uuid4()),
            is_new=True,
            fields=tuple(fields.values()),
            changed=(),
            last_field_id=0,
            spec_id=0,
            spec=spec,
            identifiers=tuple(fields[column.name].id for column in keys),
            comment=comment,
        )

    def _continued(self, metadata: Metadata) -> IcebergDesign:
        spec, last_id = metadata.spec(metadata.spec_id), metadata.raw["last-column-id"]
        self._require_terms(spec)
        evolution = Evolution(self._name, self._options.on_schema_change, CREATED_BY in metadata.properties)
        known = {field.name.lower() for field in metadata.fields}
        lost = [field for field in metadata.fields if field.name.lower() not in self._by_name]
        new = evolution.added(
            [c.name for c in self._columns if c.name.lower() not in known],
            [f.name for f in lost],
            self._renaming,
        )
        for field in (field for field in lost if field.required):
            raise OptionError(
                f"{self._name} requires {field.name!r}, which the source lacks. "
                "Import it, or make it optional."
            )
        fields = [
            self._fitted(f, evolution.evolves)
            for f in metadata.fields
            if f not in lost or values.own_type(f.type)
        ]
        for number, name in enumerate(new, last_id + 1):
            column = self._by_name[name.lower()]
            fields.append(
                SchemaField(number, column.name, values.iceberg_type(column.type), doc=column.comment)
            )
        return IcebergDesign(
            table_uuid=metadata.uuid,
            is_new=False,
            fields=tuple(fields),
            changed=tuple(field.id for field in fields if field not in metadata.fields),
            last_field_id=last_id,
            spec_id=metadata.spec_id,
            spec=spec,
        )

    def _require_terms(self, spec: Spec) -> None:
        present = [
            transforms.term(field.transform, field.source.name) for field in spec if field.transform != "void"
        ]
        for wanted in (transforms.term(*term) for term in self._terms):
            if wanted.lower() not in map(str.lower, present):
                raise OptionError(
                    f"{self._name} is partitioned by {', '.join(present) or 'nothing'}, and not by {wanted}. "
                    "Leave partition_by out, or add that partition field to the table. A period needs a "
                    "field named by partition_key, or one that cuts date_column at the same times, which for "
                    "instants are in UTC."
                )

    def _fitted(self, field: SchemaField, evolves: bool) -> SchemaField:
        if not (column := self._by_name.get(field.name.lower())):
            return field
        if not values.own_type(field.type):
            raise OptionError(
                f"sqoopy cannot write {self._name}'s column {field.name!r}, of type {field.type}. "
                "Leave it out of the import, or make it a string."
            )
        if {column.type, field.type} == _CLOCKS and not self._options.iceberg_timezone:
            kinds = {"timestamp": "a wall clock", "timestamptz": "an instant"}
            raise OptionError(
                f"{column.name!r} is {kinds[column.type]} in the source, and {kinds[field.type]} in "
                f"{self._name}. Name the zone of the wall clock with iceberg_timezone, such as 'UTC'."
            )
        incoming: pa.DataType = values.arrow_type(values.iceberg_type(column.type))
        wider = values.iceberg_type(type_name(widened(values.arrow_type(field.type), incoming)))
        return replace(field, type=wider) if evolves and values.is_promotion(field.type, wider) else field

    def _renaming(self, old: str, new: str) -> str:
        return f"ALTER TABLE {self._name} RENAME COLUMN {_quoted(old)} TO {_quoted(new)}"

    def _stored(self, field: SchemaField) -> StoredColumn:
        column = self._by_name.get(field.name.lower())
        is_fixed = field.name.lower() in self._fixed.keys() - self._sourced.keys()
        aside = self._renaming(field.name, f"{field.name}_old")
        return StoredColumn(
            name=field.name,
            type=values.own_type(field.type) or "",
            source=column.name if column and not is_fixed else None,
            holds=column.holds if column else "",
            value=self._fixed_text(field) if is_fixed else None,
            remedy=f"Convert it in a query, or set on_schema_change='evolve' and run: {aside}"
            if self._metadata and column and values.own_type(field.type) != column.type
            else "",
            field_id=field.id,
            required=field.required,
            zone=self._options.iceberg_timezone if column and {column.type, field.type} == _CLOCKS else None,
        )

    def _fixed_text(self, field: SchemaField) -> str | None:
        return canonical_text(self._fixed[field.name.lower()], "identity", field, self._name)

    def _key(self, field: PartitionField, column: StoredColumn | None) -> PartitionKey:
        transform, kind = field.transform, field.source.type
        if transform == "void":
            return PartitionKey(name=field.name, transform=transform)
        if not column:
            raise OptionError(
                f"sqoopy cannot compute {self._name}'s partition field {field.name!r}. Drop that field."
            )
        transforms.require_applicable(transform, column.name, kind)
        if self._period and self._period.period_of.lower() == transforms.term(transform, column.name).lower():
            return PartitionKey(name=field.name, source=self._period.name)
        if column.name.lower() in self._fixed:
            text = self._fixed_text(field.source)
            fixed = pa.array(
                [None if text is None else values.from_text(text, kind)], values.arrow_type(kind)
            )
            value = transforms.partition_texts(fixed, transform, kind)[0].as_py()
            return PartitionKey(
                name=field.name, type=column.type, transform=transform, value=value, repeated_in=column.source
            )
        return PartitionKey(name=field.name, type=column.type, source=column.source, transform=transform)

    def _format(self) -> OutputFormat:
        options, properties = self._options, self._metadata.properties if self._metadata else {}
        if options.file_format not in (None, "parquet"):
            raise OptionError("An Iceberg table is written as Parquet. Leave file_format out.")
        theirs = properties.get("write.parquet.compression-codec", "").lower().replace("uncompressed", "none")
        codec = options.compression or (theirs if theirs in _CODECS else None)
        if codec and codec.lower() not in _CODECS:
            raise OptionError(
                f"Not every reader of Iceberg knows {codec!r}. Use one of {', '.join(_CODECS)}."
            )
        return OutputFormat(name="parquet", compression=codec)


def canonical_text(text: str | None, transform: str, source: SchemaField, table: str) -> str | None:
    """A partition value as a user typed it, in the spelling that manifests are compared in."""
    try:
        return transforms.to_text(transforms.from_text(text, transform, source.type), transform, source.type)
    except (ValueError, BadValueError):
        raise OptionError(
            f"{text!r} is not a value of {transforms.term(transform, source.name)} ({source.type}) in "
            f"{table}. Correct partition."
        ) from None


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
