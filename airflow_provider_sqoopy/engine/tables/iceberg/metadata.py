"""A table's metadata file, and the updates that a commit makes to it.

It is kept as the JSON that it is, so that what other programs put there survives, and a job starts quickly.
"""

import copy
import gzip
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from airflow_provider_sqoopy.engine.errors import DataError, OptionError
from airflow_provider_sqoopy.engine.storage.base import Location

Json = dict[str, Any]

MAIN = "main"
FIRST_PARTITION_ID = 1000


@dataclass(frozen=True)
class SchemaField:
    id: int
    name: str
    type: str
    """As Iceberg spells it, without spaces; "struct", "list" or "map" for a nested one."""
    required: bool = False
    doc: str = ""

    @classmethod
    def of(cls, raw: Json) -> "SchemaField":
        kind = raw["type"] if isinstance(raw["type"], str) else raw["type"]["type"]
        return cls(raw["id"], raw["name"], kind.replace(" ", ""), raw["required"], raw.get("doc") or "")

    def to_json(self) -> Json:
        doc = {"doc": self.doc} if self.doc else {}
        kind = self.type.replace(",", ", ")
        return {"id": self.id, "name": self.name, "required": self.required, "type": kind, **doc}


@dataclass(frozen=True)
class PartitionField:
    id: int
    name: str
    transform: str
    source: SchemaField

    def to_json(self) -> Json:
        return {
            "name": self.name,
            "transform": self.transform,
            "source-id": self.source.id,
            "field-id": self.id,
        }


Spec = tuple[PartitionField, ...]


class Metadata:
    def __init__(self, raw: Json, url: str = "") -> None:
        self.raw = raw
        self.url = url
        """The URL of the metadata file, which is empty until it is committed."""
        self.format_version: int = raw["format-version"]
        self.uuid: str = raw.get("table-uuid", "")
        self.root: str = raw["location"].rstrip("/")
        self.properties: dict[str, str] = raw.get("properties") or {}
        self.last_sequence: int = raw.get("last-sequence-number", 0)
        self.spec_id: int = raw.get("default-spec-id", 0)
        self.snapshots: dict[int, Json] = {each["snapshot-id"]: each for each in raw.get("snapshots") or ()}
        self.current: Json | None = self.snapshots.get(raw.get("current-snapshot-id") or -1)
        self.refs: dict[str, Json] = raw.get("refs") or {}
        self._specs: dict[int, Spec] = {}

    @classmethod
    def read(cls, file: Location, url: str) -> "Metadata":
        data = file.store.read_bytes(file.path)
        try:
            return cls(json.loads(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data), url)
        except (ValueError, KeyError, EOFError) as error:
            raise DataError(
                f"{url} is not Iceberg's metadata, or is damaged ({error}). Restore it."
            ) from None

    @cached_property
    def schema(self) -> Json:
        return self.schema_of(self.raw.get("current-schema-id", 0))

    def schema_of(self, schema_id: int) -> Json:
        return next(schema for schema in self._schemas if schema.get("schema-id", 0) == schema_id)

    @cached_property
    def fields(self) -> tuple[SchemaField, ...]:
        return tuple(map(SchemaField.of, self.schema["fields"]))

    def spec(self, spec_id: int) -> Spec:
        if spec_id not in self._specs:
            specs = self.raw.get("partition-specs") or [{"spec-id": 0, "fields": self.raw["partition-spec"]}]
            (fields,) = (spec["fields"] for spec in specs if spec["spec-id"] == spec_id)
            # An old spec may name a column that has since been dropped.
            sources = {
                f["id"]: SchemaField.of(f) for schema in (*self._schemas, self.schema) for f in leaves(schema)
            }
            self._specs[spec_id] = tuple(
                PartitionField(
                    f.get("field-id", FIRST_PARTITION_ID + number),
                    f["name"],
                    f["transform"],
                    sources[f["source-id"]],
                )
                for number, f in enumerate(fields)
            )
        return self._specs[spec_id]

    def ancestors(self, snapshot: Json | None) -> Iterator[Json]:
        """A snapshot and those before it, newest first, as far as they have not expired."""
        while snapshot:
            yield snapshot
            snapshot = self.snapshots.get(snapshot.get("parent-snapshot-id") or -1)

    def flag(self, name: str, default: bool) -> bool:
        return self.properties.get(name, str(default)).lower() == "true"

    def number(self, name: str, default: int) -> int:
        try:
            return int(self.properties.get(name, default))
        except ValueError:
            raise OptionError(f"The table's property {name} must be a whole number. Correct it.") from None

    def updated(self, updates: Sequence[Json]) -> "Metadata":
        """What a catalog makes of these updates, which are in the form of the REST protocol."""
        raw = {name: copy.copy(value) for name, value in self.raw.items()}
        raw["last-updated-ms"] = max(now_ms(), raw["last-updated-ms"])
        for update in updates:
            _apply(raw, update)
        if self.url:
            log = [
                *raw.get("metadata-log", ()),
                {"timestamp-ms": self.raw["last-updated-ms"], "metadata-file": self.url},
            ]
            raw["metadata-log"] = log[-max(1, self.number("write.metadata.previous-versions-max", 100)) :]
        return Metadata(raw)

    @property
    def earlier_files(self) -> list[str]:
        """The URLs of this file's forerunners, oldest first."""
        return [entry["metadata-file"] for entry in self.raw.get("metadata-log") or ()]

    @property
    def _schemas(self) -> list[Json]:
        return self.raw.get("schemas") or [self.raw["schema"]]


def new_metadata(uuid: str, root: str, schema: Json, spec: Sequence[Json], properties: Json) -> Metadata:
    raw = {
        "format-version": 2,
        "table-uuid": uuid,
        "location": root,
        "last-sequence-number": 0,
        "last-updated-ms": now_ms(),
        "last-column-id": len(schema["fields"]),
        "current-schema-id": 0,
        "schemas": [schema],
        "default-spec-id": 0,
        "partition-specs": [{"spec-id": 0, "fields": list(spec)}],
        "last-partition-id": FIRST_PARTITION_ID - 1 + len(spec),
        "default-sort-order-id": 0,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "properties": properties,
    }
    return Metadata(raw)


def leaves(struct: Json) -> Iterator[Json]:
    """The fields of a struct, and of the structs within it at any depth."""
    for field in struct.get("fields", ()):
        yield field
        yield from leaves(field["type"]) if isinstance(field["type"], dict) else ()
    for part in ("element", "key", "value"):
        yield from leaves(struct[part]) if isinstance(struct.get(part), dict) else ()


def now_ms() -> int:
    return time.time_ns() // 10**6


def _apply(raw: Json, update: Json) -> None:
    match update["action"]:
        case "add-schema":
            raw["schemas"].append(update["schema"])
            raw["last-column-id"] = update["last-column-id"]
        case "set-current-schema":
            raw["current-schema-id"] = raw["schemas"][-1]["schema-id"]
        case "set-properties":
            raw["properties"] = (raw.get("properties") or {}) | update["updates"]
        case "add-snapshot":
            raw.setdefault("snapshots", []).append(snapshot := update["snapshot"])
            raw["last-sequence-number"] = snapshot["sequence-number"]
            raw["last-updated-ms"] = max(raw["last-updated-ms"], snapshot["timestamp-ms"])
        case "set-snapshot-ref":
            ref = {name: value for name, value in update.items() if name not in ("action", "ref-name")}
            raw["refs"] = (raw.get("refs") or {}) | {MAIN: ref}
            raw["current-snapshot-id"] = ref["snapshot-id"]
            moment = {"timestamp-ms": raw["last-updated-ms"], "snapshot-id": ref["snapshot-id"]}
            raw.setdefault("snapshot-log", []).append(moment)
        case "remove-snapshots":
            gone, log = set(update["snapshot-ids"]), raw.get("snapshot-log", [])
            for name in raw.keys() & {"snapshots", "statistics", "partition-statistics"}:
                raw[name] = [each for each in raw[name] if each["snapshot-id"] not in gone]
            # A gap in the log would send a query by time to the wrong snapshot.
            last = max((n for n, entry in enumerate(log) if entry["snapshot-id"] in gone), default=-1)
            raw["snapshot-log"] = log[last + 1 :]
