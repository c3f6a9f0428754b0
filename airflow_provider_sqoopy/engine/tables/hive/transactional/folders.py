"""Which of a partition's base and delta folders a snapshot reads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from airflow_provider_sqoopy.engine.errors import DataError
from airflow_provider_sqoopy.engine.storage.base import Entry, Location, is_hidden
from airflow_provider_sqoopy.engine.tables.hive.transactional.transaction import Committed

_BASE = re.compile(r"base_(-?\d+)(?:_v(\d+))?")
_DELTA = re.compile(r"(delete_)?delta_(\d+)_(\d+)(?:_(\d+))?(?:_v(\d+))?")


@dataclass(frozen=True)
class WriteFolder:
    location: Location
    first: int
    last: int
    statement: int = -1
    """Tells apart the folders of one transaction. A compaction's folder has -1."""
    is_base: bool = False
    deletes: bool = False
    compaction: int = 0
    """The transaction that compacted it, where the name tells."""

    @classmethod
    def of(cls, location: Location) -> "WriteFolder | None":
        if match := _BASE.fullmatch(location.name):
            return cls(location, int(match[1]), int(match[1]), is_base=True, compaction=int(match[2] or 0))
        if match := _DELTA.fullmatch(location.name):
            first, last, statement = int(match[2]), int(match[3]), int(match[4] or -1)
            return cls(location, first, last, statement, False, bool(match[1]), int(match[5] or 0))
        return None

    @property
    def is_compacted(self) -> bool:
        store, marker = self.location.store, (self.location / "_metadata_acid").path
        return bool(self.compaction) or (store.exists(marker) and b"compacted" in store.read_bytes(marker))


def folder_name(write_id: int, overwrites: bool) -> str:
    return f"base_{write_id:07}" if overwrites else f"delta_{write_id:07}_{write_id:07}_0000"


def current_folders(partition: Location, transactions: Committed, writes: Committed) -> list[WriteFolder]:
    """The folders that a snapshot reads, with the base first.

    Without a base, the partition itself takes that place, for files from before it became transactional.
    """
    entries = partition.store.children(partition.path)
    named = (WriteFolder.of(partition / entry.name) for entry in entries if entry.is_dir)
    folders = [f for f in named if f and (not f.compaction or f.compaction in transactions)]
    bases = sorted((f for f in folders if f.is_base), key=lambda base: (-base.last, -base.compaction))
    chosen = [next((base for base in bases if _is_usable(base, writes)), WriteFolder(partition, 0, 0))]
    if not chosen[0].is_base and any(base.is_compacted for base in bases):
        raise FileNotFoundError(f"{partition} was compacted beyond the snapshot")
    deltas = [f for f in folders if not f.is_base and writes.has_any(f.first, f.last)]
    for delta in sorted(deltas, key=lambda f: (f.first, -f.last, f.statement, -f.compaction)):
        last = chosen[-1]
        is_sibling = len(chosen) > 1 and (delta.first, delta.last) == (last.first, last.last)
        if delta.last > last.last or (is_sibling and _complements(delta, chosen)):
            chosen.append(delta)
    return chosen


def files_of(folder: WriteFolder) -> Iterator[Entry]:
    """A folder's files, without those of write folders below it, which belong to other writes."""
    store = folder.location.store
    for entry in store.children(folder.location.path):
        if entry.name.endswith("_flush_length"):
            raise DataError(
                f"{folder.location} is still being streamed into. Export once that batch is closed, "
                "or after a compaction."
            )
        is_scratch = is_hidden(entry.name) or entry.name.startswith("-tmp.")
        if not is_scratch and not WriteFolder.of(folder.location / entry.name):
            files = store.data_files(entry.path) if entry.is_dir else [entry]
            yield from (file for file in files if file.size)


def _is_usable(base: WriteFolder, writes: Committed) -> bool:
    if base.last <= 0:
        return True
    if base.is_compacted:
        return base.last <= writes.highest and base.last < writes.lowest_open
    return base.last in writes


def _complements(delta: WriteFolder, chosen: list[WriteFolder]) -> bool:
    """Whether it is another statement of the write just chosen, or the other half of its compaction."""
    same = [other for other in chosen[1:] if (other.first, other.last) == (delta.first, delta.last)]
    if (delta.statement < 0) != (same[0].statement < 0):
        return False
    return not any((other.statement, other.deletes) == (delta.statement, delta.deletes) for other in same)
