"""Which Hive transaction carried which run's rows. Hive commits; this log makes a retry find that out.

A record is written before its transaction's files move. Markers beside it say that the commit was about to be
sent, and then how it ended.
"""

import logging
import posixpath
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import TransientError, UnknownOutcomeError
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.base import Access, Origin, Receipt
from airflow_provider_sqoopy.engine.tables.bookkeeping import (
    HOME,
    dead_plans,
    explaining_damage,
    format_version,
)
from airflow_provider_sqoopy.engine.tables.files.commit_log import KEPT_RECORDS
from airflow_provider_sqoopy.engine.tables.hive.metastore import Metastore
from airflow_provider_sqoopy.engine.tables.hive.transactional.transaction import (
    HEARTBEAT_SECONDS,
    abort,
    uncommitted,
)
from airflow_provider_sqoopy.engine.tables.hive.transport import structs
from airflow_provider_sqoopy.engine.tables.layout import Partition

log = logging.getLogger(__name__)

VERSION = 2
SILENT_SECONDS = 10 * HEARTBEAT_SECONDS
"""A run whose transaction has had no heartbeat for so long is taken for dead."""


@dataclass(frozen=True, kw_only=True)
class WrittenState:
    value: Any
    files: tuple[str, ...]
    commit: int
    write_id: int
    has_rows: bool


@dataclass(frozen=True, kw_only=True)
class WriteRecord:
    version: int = VERSION
    position: int
    """Its place in the log, where aborted records count too."""
    number: int
    transaction: int
    write_id: int
    run_key: str
    receipt: Receipt
    states: dict[str, WrittenState] = field(default_factory=dict)
    filled: tuple[Partition, ...] = ()
    """The partitions that increments have added rows to."""
    origins: tuple[tuple[Partition, Origin], ...] = ()
    """Where the rows came from, for the partitions that were overwritten last."""
    moves: dict[str, str] = field(default_factory=dict)
    """Each file's path from the table's folder, and its path in staging."""
    discard: tuple[str, ...] = ()
    """State files that are no longer needed once it has committed."""


class WriteLog:
    def __init__(
        self, root: Location, created: int, access: Access, staging: Callable[[str], Location]
    ) -> None:
        """`created` tells the table from a dropped one of the same name."""
        self.root = root
        self.home = root.parent / HOME / root.name / f"transactions-{created}"
        self._store, self._access, self._staging = root.store, access, staging

    def head(self, metastore: Metastore) -> tuple[WriteRecord | None, int]:
        """The last record that has committed, and the last position. It waits for a running commit."""
        positions = self._positions()
        for position in reversed(positions):
            record = self._read(self._file(position, "json"))
            if self.settle(record, metastore):
                return record, positions[-1]
        return None, max(positions, default=0)

    def receipt(self, run_key: str) -> Receipt | None:
        try:
            return self._read(self._receipt_file(run_key)).receipt
        except FileNotFoundError:
            return None

    def append(self, record: WriteRecord) -> bool:
        file, data = self._file(record.position, "json"), serial.dumps(record)
        try:
            self._store.create_exclusive(file.path, data)
        except FileExistsError:
            return self._store.read_bytes(file.path) == data
        return True

    def move_in(self, record: WriteRecord) -> None:
        def move(pair: tuple[Location, Location]) -> None:
            final, staged = pair
            self._access.control.check()
            self._store.make_dirs(final.parent.path)
            self._store.rename(staged.path, final.path)

        self._store.each(move, self._moves(record))

    def mark(self, record: WriteRecord, stage: str) -> None:
        with suppress(FileExistsError):
            self._store.create_exclusive(self._file(record.position, stage).path, b"")

    def settle(self, record: WriteRecord, metastore: Metastore) -> bool:
        """Whether a record has committed. If nobody has yet, find out, and do what follows from it."""
        for outcome in ("committed", "aborted"):
            if self._has(record, outcome):
                return outcome == "committed"
        has_committed = self._has_committed(record, metastore)
        if self._access.read_only:
            return has_committed
        if has_committed:
            self.finish(record)
            return True
        for final, staged in self._moves(record):  # So that a task group's commit can be tried again.
            with suppress(FileNotFoundError, FileExistsError):
                self._store.rename(final.path, staged.path)
            if final.parent.path == self.state_file("").path:
                self._store.delete(final.path)
        self.mark(record, "aborted")
        return False

    def finish(self, record: WriteRecord) -> None:
        with self._store.open_write(self._receipt_file(record.run_key).path) as file:
            file.write(serial.dumps(record))
        self.mark(record, "committed")
        own = record.receipt.plan_id
        plans = [entry.name for entry in self._store.children(self._staging(own).parent.path)]
        stagings = map(self._staging, (*dead_plans(own, plans), own))
        for location in (*stagings, *map(self.state_file, record.discard)):
            self._store.delete(location.path)
        for position in (p for p in self._positions() if p <= record.position - KEPT_RECORDS):
            for suffix in ("json", "sent", "applied", "committed", "aborted"):
                self._store.delete(self._file(position, suffix).path)

    def state_file(self, name: str) -> Location:
        return self.home / "keys" / name

    def _has_committed(self, record: WriteRecord, metastore: Metastore) -> bool:
        if self._await_end(record, metastore) or not self._has(record, "sent"):
            return False
        # Hive forgets an abort only after it has deleted the files.
        written = [final for final, _ in self._moves(record) if final.parent.path != self.state_file("").path]
        if self._has(record, "aborted"):
            return False
        if not written or self._has(record, "applied") or any(self._store.exists(f.path) for f in written):
            return True
        raise UnknownOutcomeError(
            f"The run {record.run_key} ended while it committed write {record.write_id} to {self.root}, and "
            f"Hive has compacted the table since. If that run's rows are there, create the empty file "
            f"{self._file(record.position, 'applied')}, else {self._file(record.position, 'aborted')}."
        )

    def _await_end(self, record: WriteRecord, metastore: Metastore) -> bool:
        """Whether Hive lists the transaction as uncommitted, once its run has ended it or fallen silent."""
        started = heard = time.monotonic()
        heartbeat = None
        while (
            entry := uncommitted(metastore, record.transaction)
        ) and entry.state == structs().TxnState.OPEN:
            if self._access.read_only:
                break
            if time.monotonic() - started > metastore.settings.timeout:
                raise TransientError(
                    f"The run {record.run_key} is still committing to {self.root}. Try later."
                )
            if entry.lastHeartbeatTime != heartbeat:
                heartbeat, heard = entry.lastHeartbeatTime, time.monotonic()
            if record.run_key == self._access.run_key or time.monotonic() - heard > SILENT_SECONDS:
                log.info("Aborting Hive transaction %d, which %s left open.", entry.id, record.run_key)
                abort(metastore.settings, entry.id)
            self._access.control.sleep(0.2)
        return entry is not None

    def _moves(self, record: WriteRecord) -> list[tuple[Location, Location]]:
        staging = self._staging(record.receipt.plan_id)
        return [(self.root.resolve(final), staging / staged) for final, staged in record.moves.items()]

    def path_of(self, location: Location) -> str:
        return posixpath.relpath(location.path, self.root.path)

    def _has(self, record: WriteRecord, stage: str) -> bool:
        return self._store.is_file(self._file(record.position, stage).path)

    def _positions(self) -> list[int]:
        names = (entry.name for entry in self._store.children((self.home / "log").path))
        return sorted(int(name[:10]) for name in names if name[:10].isdecimal() and name[10:] == ".json")

    def _file(self, position: int, suffix: str) -> Location:
        return self.home / "log" / f"{position:010}.{suffix}"

    def _receipt_file(self, run_key: str) -> Location:
        return self.home / "runs" / f"{serial.digest(run_key)}.json"

    def _read(self, file: Location) -> WriteRecord:
        data = self._store.read_bytes(file.path)
        with explaining_damage(file):
            format_version(file, data, VERSION)
            return serial.loads(WriteRecord, data)
