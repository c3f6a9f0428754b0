"""Deleting what no snapshot needs: what plans left behind, and the files of expired snapshots.

A plan has a marker from before its first file until it is swept, so a crash leaves nothing for good.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.bookkeeping import HOME, PLAN_ID, commit_of
from airflow_provider_sqoopy.engine.tables.iceberg.catalogs.base import metadata_folder
from airflow_provider_sqoopy.engine.tables.iceberg.contents import Shelf
from airflow_provider_sqoopy.engine.tables.iceberg.edit import plan_tag
from airflow_provider_sqoopy.engine.tables.iceberg.ledger import LEDGER, Ledger, Records
from airflow_provider_sqoopy.engine.tables.iceberg.metadata import Json, Metadata


def data_folder(metadata: Metadata) -> str:
    return metadata.properties.get("write.data.path", f"{metadata.root}/data").rstrip("/")


class Markers:
    def __init__(self, root: Location) -> None:
        self._folder, self._store = root / HOME / "plans", root.store

    def open(self, plan_id: str) -> None:
        if not self._store.is_file((self._folder / plan_id).path):
            self.write(plan_id, [])

    def write(self, plan_id: str, expired: Sequence[str]) -> None:
        """`expired` are the manifest lists of the snapshots that the plan's commit would expire."""
        with self._store.open_write((self._folder / plan_id).path) as file:
            file.write(serial.dumps(expired))

    def expired(self, plan_id: str) -> list[str]:
        try:
            return serial.loads(list[str], self._store.read_bytes((self._folder / plan_id).path))
        except FileNotFoundError:
            return []

    def remove(self, plan_id: str) -> None:
        run = plan_id.partition("-")[0]
        # An earlier try of this run may have died while it wrote its marker.
        drafts = [
            name
            for name in self.names
            if name.startswith(f".{run}-") and name[1:].partition(".")[0] <= plan_id
        ]
        for name in (*drafts, plan_id):
            self._store.delete((self._folder / name).path)

    @cached_property
    def names(self) -> list[str]:
        return [entry.name for entry in self._store.children(self._folder.path)]


class Sweeper:
    def __init__(self, shelf: Shelf, metadata: Metadata) -> None:
        """`metadata` is no older than the last commit that any of the plans to sweep can have made."""
        self._shelf, self._metadata, self._locate = shelf, metadata, shelf.access.storage.locate
        self._root, self._data = self._locate(metadata.root), self._locate(data_folder(metadata))
        self._metadata_folder = self._locate(metadata_folder(metadata))
        self.markers = Markers(self._root)

    def sweep(self, plan_id: str, committed: Collection[str] | None = None) -> None:
        """`committed` is all that the plan has put in the table, if that is known."""
        needed = self._needed if committed is None else {self._locate(url) for url in committed}
        self._clear(self._data / plan_id, needed, {file.parent for file in needed})
        self._delete(file for file in self._metadata_files(plan_id) if file not in needed)
        if expired := self.markers.expired(plan_id):
            self._delete_expired(expired)
            self._delete_old_records()
        self.markers.remove(plan_id)

    def discard(self, plan_id: str) -> None:
        """Delete all files of a plan that is known never to have committed. `metadata` may be of any age."""
        self._data.store.delete((self._data / plan_id).path)
        self._delete(self._metadata_files(plan_id))
        self.markers.remove(plan_id)

    def delete_old_metadata(self, before: Metadata) -> None:
        if self._metadata.flag("write.metadata.delete-after-commit.enabled", False):
            dropped = set(before.earlier_files) - {self._metadata.url, *self._metadata.earlier_files}
            self._delete(map(self._locate, dropped))

    def _metadata_files(self, plan_id: str) -> list[Location]:
        folder, tag = self._metadata_folder, plan_tag(plan_id)
        return [folder / entry.name for entry in folder.store.children(folder.path) if tag in entry.name]

    def _clear(self, folder: Location, needed: Collection[Location], used: Collection[Location]) -> None:
        if not any(f"{place.path}/".startswith(f"{folder.path}/") for place in used):
            folder.store.delete(folder.path)
            return
        for entry in folder.store.children(folder.path):
            child = folder / entry.name
            if not entry.is_dir:
                if child not in needed:
                    child.store.delete(child.path)
            elif child not in used:  # A partition's folder holds nothing but its data files.
                self._clear(
                    child, needed, [place for place in used if f"{place.path}/".startswith(f"{child.path}/")]
                )

    def _delete_expired(self, lists: Sequence[str]) -> None:
        """From the leaves up, so that a second try still finds what is left."""
        manifests: dict[Location, Json] = {}
        for url in lists:
            with suppress(FileNotFoundError):
                manifests |= {
                    self._locate(each["manifest_path"]): each for each in self._shelf.manifests(url)
                }
        files: set[Location] = set()
        for place in manifests.keys() - self._needed:
            with suppress(FileNotFoundError):
                files |= {
                    self._locate(entry.url) for entry in self._shelf.entries(manifests[place], self._metadata)
                }
        self._delete_unneeded(files)
        if self._data.store.atomic:
            self._delete_empty_folders(files - self._needed)
        self._delete_unneeded(manifests)
        self._delete_unneeded(map(self._locate, lists))

    def _delete_empty_folders(self, deleted: Iterable[Location]) -> None:
        start = f"{self._data}/"
        names = {
            str(file).removeprefix(start).partition("/")[0] for file in deleted if str(file).startswith(start)
        }
        for name in filter(PLAN_ID.fullmatch, names - set(self.markers.names)):
            if not any(self._data.store.data_files((self._data / name).path)):
                self._data.store.delete((self._data / name).path)

    def _delete_old_records(self) -> None:
        """Delete the records before the oldest ledger that a rollback can reach, unless it needs them."""
        metadata, records = self._metadata, Records(self._root)
        line = [
            name
            for each in metadata.ancestors(metadata.current)
            if (name := each.get("summary", {}).get(LEDGER))
        ]
        if not line:
            return
        others = {
            name for each in metadata.snapshots.values() if (name := each.get("summary", {}).get(LEDGER))
        }
        needed = set()
        for name in {line[-1], *(others - set(line))}:
            with suppress(*(() if name == line[-1] else [FileNotFoundError])):
                needed |= {name, *records.read(name, Ledger).records}
        names = [entry.name for entry in records.folder.store.children(records.folder.path)]
        self._delete(
            records.folder / n for n in names if n not in needed and commit_of(n) <= commit_of(line[-1])
        )

    @cached_property
    def _needed(self) -> set[Location]:
        """Every file that the table's metadata leads to."""
        shelf, lists = self._shelf, [each["manifest-list"] for each in self._metadata.snapshots.values()]
        manifests = {
            each["manifest_path"]: each for found in shelf.each(shelf.manifests, lists) for each in found
        }
        entries = shelf.each(lambda manifest: shelf.entries(manifest, self._metadata), manifests.values())
        own = filter(None, (self._metadata.url, *self._metadata.earlier_files))
        return set(
            map(
                self._locate, {*own, *lists, *manifests, *(entry.url for found in entries for entry in found)}
            )
        )

    def _delete_unneeded(self, files: Iterable[Location]) -> None:
        self._delete(file for file in files if file not in self._needed)

    def _delete(self, files: Iterable[Location]) -> None:
        """A file elsewhere was only lent to the table, as by add_files."""
        own = tuple(f"{folder}/" for folder in (self._root, self._data, self._metadata_folder))
        self._shelf.each(
            lambda file: file.store.delete(file.path), (f for f in files if str(f).startswith(own))
        )
