"""What sqoopy remembers of a table: the increments' states, and which runs have committed.

Each of its snapshots names a ledger, so rows and states change together, in a commit and in a rollback.
"""

import gzip
import uuid
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from airflow_provider_sqoopy.engine.tables.base import Loss, Origin
from airflow_provider_sqoopy.engine.tables.bookkeeping import (
    HOME,
    commit_of,
    explaining_damage,
    format_version,
)
from airflow_provider_sqoopy.engine.tables.iceberg.metadata import Json, Metadata
from airflow_provider_sqoopy.engine.tables.layout import Partition

T = TypeVar("T")

VERSION = 2
LEDGER = "sqoopy.ledger"
"""The property, of a snapshot and of the table, that names the ledger's file."""
RECORDS = "records"


@dataclass(frozen=True, kw_only=True)
class KeptState:
    value: Any
    files: dict[str, str]
    """The record that holds each of the state's files."""
    commit: int
    scope: dict[str, str | None]
    """The partitions that the increment writes to."""
    has_rows: bool
    loss: Loss | None = None
    dropped: tuple[Partition, ...] = ()
    """The partitions that other programs have removed since."""


@dataclass(frozen=True, kw_only=True)
class Ledger:
    version: int = VERSION
    commit: int = 0
    last_receipt: str = ""
    states: dict[str, KeptState] = field(default_factory=dict)
    recent_runs: dict[str, str] = field(default_factory=dict)
    """The record of each run's receipt, by the run's digest, oldest first."""
    kept_runs: dict[str, str] = field(default_factory=dict)
    origins: dict[int, Origin] = field(default_factory=dict)
    """The origin of each overwrite that still has files, by its commit."""

    @property
    def records(self) -> set[str]:
        files = (name for state in self.states.values() for name in state.files.values())
        return {self.last_receipt, *self.recent_runs.values(), *self.kept_runs.values(), *files}


class Records:
    """Small files that never change. Each name starts with the number of the commit that wrote it."""

    def __init__(self, root: Location) -> None:
        self.folder = root / HOME / RECORDS

    @staticmethod
    def new_name(commit: int, kind: str) -> str:
        return f"{commit}-{uuid.uuid4().hex[:8]}.{kind}"

    def write(self, name: str, value: object) -> None:
        with self.folder.store.open_write((self.folder / name).path) as file:
            file.write(gzip.compress(serial.dumps(value), 3))

    def read(self, name: str, kind: type[T]) -> T:
        file = self.folder / name.rpartition("/")[2]
        packed = file.store.read_bytes(file.path)
        with explaining_damage(file, gzip.BadGzipFile, zlib.error, EOFError):
            data = gzip.decompress(packed)
            if kind is Ledger:
                format_version(file, data, VERSION)
            return serial.loads(kind, data)


@dataclass(frozen=True)
class Trail:
    """What has happened to a table since sqoopy's last commit among the current snapshot's ancestors."""

    ledger_name: str | None
    others: list[Json]
    """The snapshots of other programs."""
    own: Json | None = None
    has_gap: bool = False
    """Whether some of them have expired without a trace."""


def find_trail(metadata: Metadata, storage: Storage) -> Trail:
    last = metadata.properties.get(LEDGER)
    others: list[Json] = []
    for snapshot in _ancestors(metadata, storage):
        if name := snapshot.get("summary", {}).get(LEDGER):
            return Trail(name, others, snapshot)
        others.append(snapshot)
        if not last:
            break
    if not last or not others or others[-1].get("sequence-number", 0) < commit_of(last):
        return Trail(None, others)  # It has never committed here, or all of that was rolled back.
    return Trail(last, others, has_gap=True)


def _ancestors(metadata: Metadata, storage: Storage) -> Iterator[Json]:
    """Earlier metadata files still know the snapshots that another program has expired."""
    oldest = None
    for oldest in metadata.ancestors(metadata.current):
        yield oldest
    for url in reversed(metadata.earlier_files if oldest else []):
        with suppress(FileNotFoundError):
            earlier = Metadata.read(storage.locate(url), url)
            assert oldest
            same = earlier.snapshots.get(oldest["snapshot-id"], oldest)
            for oldest in list(earlier.ancestors(same))[1:]:
                yield oldest
