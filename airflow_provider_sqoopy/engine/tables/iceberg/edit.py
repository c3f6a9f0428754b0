"""One new snapshot: files to add and to remove, rows to delete, and the manifests that say so."""

import secrets
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.formats.buffers import Positions
from airflow_provider_sqoopy.engine.tables.iceberg import data_files, manifests, transforms
from airflow_provider_sqoopy.engine.tables.iceberg.catalogs.base import metadata_folder
from airflow_provider_sqoopy.engine.tables.iceberg.contents import Contents
from airflow_provider_sqoopy.engine.tables.iceberg.manifests import (
    ADDED,
    DATA,
    DELETED,
    EXISTING,
    PATH_ID,
    POSITION_DELETES,
    ManifestEntry,
)
from airflow_provider_sqoopy.engine.tables.iceberg.metadata import MAIN, Json, SchemaField, now_ms
from airflow_provider_sqoopy.engine.tables.iceberg.metrics import as_pairs, column_metrics
from airflow_provider_sqoopy.engine.tables.layout import Partition
from airflow_provider_sqoopy.engine.tables.staging import StagedFile

MOST_SMALL_MANIFESTS = 12
_SMALL_MANIFEST_FILES = 500
_MANIFEST_FILES = 2000


@dataclass(frozen=True)
class Workspace:
    """Where a plan's files go. Their names tell whose they are, should the plan never commit."""

    plan_id: str
    data_folder: str


def plan_tag(plan_id: str) -> str:
    """What marks a plan's files in the metadata folder."""
    return serial.digest(plan_id)


class Edit:
    def __init__(self, contents: Contents, workspace: Workspace) -> None:
        self.contents = contents
        self.metadata = metadata = contents.metadata
        self.added: list[ManifestEntry] = []
        self.removed: dict[str, ManifestEntry] = {}
        self.written: list[str] = []
        """The URLs of all files that the snapshot brings."""
        self._workspace = workspace
        self._storage = contents.shelf.access.storage
        self._snapshot: Json = {
            "snapshot-id": secrets.randbits(63) or 1,
            **({"parent-snapshot-id": metadata.current["snapshot-id"]} if metadata.current else {}),
            "sequence-number": metadata.last_sequence + 1,
            "schema-id": metadata.schema["schema-id"],
        }

    def add(
        self, staged: Sequence[StagedFile], fields: Sequence[SchemaField], spec_id: int
    ) -> list[ManifestEntry]:
        """Add files whose columns are `fields`."""

        def described(file: StagedFile) -> ManifestEntry:
            url = f"{self._workspace.data_folder}/{file.path}"
            with data_files.open_parquet(self._storage.locate(url)) as parquet:
                metrics = column_metrics(parquet.metadata, dict(enumerate(fields)), self.metadata.properties)
            return self._entry(DATA, url, file.rows, file.size, spec_id, file.partition, metrics)

        entries = self.contents.shelf.each(described, staged)
        self.added += entries
        return entries

    def remove(self, files: Iterable[ManifestEntry]) -> None:
        self.removed |= {file.url: file for file in files}

    def delete_rows(self, file: ManifestEntry, positions: Positions) -> None:
        """Call it once for a file. Its one delete file takes the place of those that named only it."""
        is_new = not file.manifest
        before = data_files.NO_POSITIONS if is_new else self.contents.deleted(file)
        after = data_files.united(before, positions)
        if len(after) == len(before):
            return
        if len(after) == file.rows and not is_new:
            self.remove([file])
            return
        url = f"{self._workspace.data_folder}/deletes-{uuid.uuid4().hex}.parquet"
        size = data_files.write_deletes(self._storage.locate(url), file.url, after)
        target = as_pairs({PATH_ID: file.url.encode()})
        more = {"lower_bounds": target, "upper_bounds": target, "referenced_data_file": file.url}
        self.added.append(
            self._entry(POSITION_DELETES, url, len(after), size, file.spec_id, file.partition, more)
        )
        self.remove(each for each in self.contents.deletes_of(file) if each.only_target)

    def finish(self, properties: Mapping[str, str], keeps_rows: bool = False) -> list[Json]:
        """Write the manifests, and return the updates that make this the table's current snapshot."""
        self._drop_idle_deletes()
        listed = self._write_manifests()
        snapshot = self._snapshot | {
            "timestamp-ms": max(now_ms(), self.metadata.raw["last-updated-ms"]),
            "manifest-list": self._new_metadata_file("list"),
            "summary": {
                "operation": "replace" if keeps_rows else self._operation(),
                **self._counts(listed),
                **properties,
            },
        }
        manifests.write_list(self._storage, snapshot, listed)
        ref = self.metadata.refs.get(MAIN, {}) | {"type": "branch", "snapshot-id": snapshot["snapshot-id"]}
        return [
            {"action": "add-snapshot", "snapshot": snapshot},
            {"action": "set-snapshot-ref", "ref-name": MAIN, **ref},
        ]

    def _entry(
        self, content: int, url: str, rows: int, size: int, spec_id: int, partition: Partition, more: Json
    ) -> ManifestEntry:
        spec, sequence = self.metadata.spec(spec_id), self._snapshot["sequence-number"]
        stored = (
            transforms.from_text(text, f.transform, f.source.type)
            for text, f in zip(partition, spec, strict=True)
        )
        file = {"content": content, "file_path": url, "file_format": "PARQUET", "partition": tuple(stored)}
        self.written.append(url)
        return ManifestEntry(
            file={**file, "record_count": rows, "file_size_in_bytes": size, **more},
            spec_id=spec_id,
            partition=partition,
            snapshot_id=self._snapshot["snapshot-id"],
            sequence=sequence,
            file_sequence=sequence,
        )

    def _drop_idle_deletes(self) -> None:
        """Remove the delete files that no remaining data file needs."""
        if self.removed:
            left = (file for file in self.contents.files.values() if file.url not in self.removed)
            needed = {each.url for file in left for each in self.contents.deletes_of(file)}
            self.remove(
                each for each in self.contents.entries if each.content != DATA and each.url not in needed
            )

    def _write_manifests(self) -> list[Json]:
        """A manifest is written anew if it loses a file, or if there are many small ones of its kind."""
        contents, touched = self.contents, {entry.manifest for entry in self.removed.values()}
        small: dict[tuple[int, int], list[str]] = defaultdict(list)
        live = [manifest for manifest in contents.manifests if _live(manifest, "files") != 0]
        for manifest in live:
            if (count := _live(manifest, "files")) is None or _live(manifest, "rows") is None:
                touched.add(manifest["manifest_path"])  # Format 1 did not have to count.
            elif count < _SMALL_MANIFEST_FILES:
                small[manifest["partition_spec_id"], manifest["content"]].append(manifest["manifest_path"])
        touched.update(url for urls in small.values() if len(urls) >= MOST_SMALL_MANIFESTS for url in urls)
        groups: dict[tuple[int, bool], list[tuple[int, ManifestEntry]]] = defaultdict(list)
        for entry in self.added:
            groups[entry.spec_id, entry.content == DATA].append((ADDED, entry))
        for manifest in (manifest for manifest in live if manifest["manifest_path"] in touched):
            for entry in contents.shelf.entries(manifest, self.metadata):
                status = DELETED if entry.url in self.removed else EXISTING
                groups[entry.spec_id, entry.content == DATA].append((status, entry))
        written = [
            manifests.write_manifest(
                self._storage,
                self._new_metadata_file("m"),
                self.metadata,
                self._snapshot,
                group[start : start + _MANIFEST_FILES],
            )
            for group in groups.values()
            for start in range(0, len(group), _MANIFEST_FILES)
        ]
        return [*written, *(manifest for manifest in live if manifest["manifest_path"] not in touched)]

    def _new_metadata_file(self, kind: str) -> str:
        name = f"{plan_tag(self._workspace.plan_id)}-{kind}-{uuid.uuid4().hex[:12]}.avro"
        self.written.append(url := f"{metadata_folder(self.metadata)}/{name}")
        return url

    def _operation(self) -> str:
        adds_rows = any(entry.content == DATA for entry in self.added)
        takes_rows = self.removed or any(entry.content != DATA for entry in self.added)
        return "append" if not takes_rows else "overwrite" if adds_rows else "delete"

    def _counts(self, listed: Sequence[Json]) -> dict[str, str]:
        before = self.metadata.current.get("summary", {}) if self.metadata.current else defaultdict(int)
        counts: dict[str, int] = {}
        for name, gone, measure in (
            ("data-files", "deleted", lambda e: e.content == DATA),
            ("records", "deleted", lambda e: e.rows * (e.content == DATA)),
            ("delete-files", "removed", lambda e: e.content != DATA),
            ("position-deletes", "removed", lambda e: e.rows * (e.content == POSITION_DELETES)),
            ("equality-deletes", "removed", lambda e: e.rows * (e.content > POSITION_DELETES)),
            ("files-size", "removed", lambda e: e.size),
        ):
            more, fewer = (sum(map(measure, entries)) for entries in (self.added, self.removed.values()))
            counts |= {
                key: count for key, count in ((f"added-{name}", more), (f"{gone}-{name}", fewer)) if count
            }
            if f"total-{name}" in before or not self.metadata.current:
                counts[f"total-{name}"] = int(before[f"total-{name}"]) + more - fewer
        data = [manifest for manifest in listed if not manifest["content"]]
        counts["total-data-files"] = sum(_live(manifest, "files") or 0 for manifest in data)
        counts["total-records"] = sum(_live(manifest, "rows") or 0 for manifest in data)
        return {name: str(count) for name, count in counts.items()}


def _live(manifest: Json, what: str) -> int | None:
    counts = [manifest.get(f"{status}_{what}_count") for status in ("added", "existing")]
    return None if None in counts else sum(count or 0 for count in counts)
