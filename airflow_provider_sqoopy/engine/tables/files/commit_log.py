"""The numbered records that put a table's commits in one order. docs/stored-formats.md has the protocol."""

import logging
import re
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import OptionError, PermanentError, TransientError
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.storage.files import remove_drafts
from airflow_provider_sqoopy.engine.storage.local import LocalStore
from airflow_provider_sqoopy.engine.storage.overlap import overlapped
from airflow_provider_sqoopy.engine.tables.base import Receipt
from airflow_provider_sqoopy.engine.tables.bookkeeping import (
    HOME,
    MOST_RACES,
    commit_of,
    dead_plans,
    explaining_damage,
    format_version,
)
from airflow_provider_sqoopy.engine.tables.files import manifest, version1
from airflow_provider_sqoopy.engine.tables.files.exchange import Exchange
from airflow_provider_sqoopy.engine.tables.files.moves import READY, Mover
from airflow_provider_sqoopy.engine.tables.files.record import VERSION, CommitRecord

log = logging.getLogger(__name__)

RECEIPTS, STATE_FILES = "runs", "keys"
KEPT_RECORDS = 100

_SCOPE = "part-"
_RECORD_NAME = re.compile(r"(\d{10})\.json")


class CommitLog:
    def __init__(
        self,
        root: Location,
        update_catalog: Callable[[Any], None] | None = None,
        scope: str = "",
        former: "CommitLog | None" = None,
    ) -> None:
        """`scope` is the digest of a part of the table that has a log of its own.

        `former` is such a log, which the job used before its store had conditional writes.
        """
        if not root.name:
            raise OptionError(f"{root} has no parent to hold the commit log. Import into a folder below it.")
        self.root = root
        self.home = root.parent / HOME / root.name / (scope and _SCOPE + scope)
        self.may_have_committed = False
        self._store = root.store
        self._update_catalog = update_catalog
        self._former = former

    def scoped_logs(self) -> list["CommitLog"]:
        """The logs that parts of this table have on an object store."""
        entries = [] if self._store.atomic else self._store.children(self.home.path)
        names = [entry.name for entry in entries if entry.name.startswith(_SCOPE)]
        return [CommitLog(self.root, None, name.removeprefix(_SCOPE)) for name in names]

    def staging(self, plan_id: str) -> Location:
        return self.home / "staging" / plan_id

    def shared_id(self, create: bool) -> str | None:
        if create and self._store.atomic:
            self._create(self.home / "id", uuid.uuid4().hex.encode())
        try:
            return self._store.read_bytes((self.home / "id").path).decode()
        except FileNotFoundError:
            return None

    def last_number(self) -> int:
        return max(self._numbers(), default=0)

    def head(self) -> CommitRecord | None:
        return self._last_of(self.names_in("log"))

    def _last_of(self, names: Iterable[str]) -> CommitRecord | None:
        number = max(_record_numbers(names), default=0)
        return self._read(self._file(number, "json")) if number else None

    def catch_up(self) -> CommitRecord | None:
        """The last record, finished first if a crash or another run has not."""
        if self._former:
            self._former.catch_up()
        names = self.names_in("log")
        record = self._last_of(names)
        if record and not (
            self._file(record.number, "done").name in names or self.has_reached(record, "done")
        ):
            log.info("Finishing commit %d of %s, which %s began.", record.number, self.root, record.run_key)
            self._finish(record, is_late=True)
        return record

    def has_reached(self, record: CommitRecord, stage: str) -> bool:
        return self._store.is_file(self._file(record.number, stage).path)

    def manifest(self, record: CommitRecord | None) -> manifest.Manifest:
        if record and record.manifests is None:
            records = (self._read(self._file(n, "json")) for n in self._numbers() if n <= record.number)
            return manifest.Manifest(self.home, {}, version1.known_folders(records))
        return manifest.Manifest(self.home, (record and record.manifests) or {})

    def receipt(self, run_key: str) -> CommitRecord | None:
        """The last finished record of a run, without its moves."""
        try:
            return self._read(self.receipt_file(run_key))
        except FileNotFoundError:
            return self._former.receipt(run_key) if self._former else None

    def receipt_file(self, run_key: str) -> Location:
        return self.home / RECEIPTS / f"{serial.digest(run_key)}.json"

    def names_in(self, folder: str) -> list[str]:
        return [entry.name for entry in self._store.children((self.home / folder).path)]

    def movers(self, record: CommitRecord) -> list[Mover]:
        staging = self.staging(record.receipt.plan_id)
        return [
            Mover(change, self.root.resolve(change.directory), staging, self._scratch(record) / str(position))
            for position, change in enumerate(record.changes)
        ]

    def commit(self, draft: Callable[[CommitRecord | None], CommitRecord | Receipt]) -> Receipt:
        """Add and finish the record that `draft` makes of the last one. A receipt in its place adds none."""
        for _ in range(MOST_RACES):
            head = self.catch_up()
            try:
                record = draft(head)
                if isinstance(record, Receipt):
                    self._tidy()
                    return record
                discard = (*record.discard, *self._leftovers(record))
                record = replace(record, scratch=f"commit-{uuid.uuid4().hex[:12]}", discard=discard)
                record = replace(record, changes=tuple(self._store.each(Mover.pinned, self.movers(record))))
                self._prepare(record)
            except (OSError, PermanentError):
                if self.last_number() == (head.number if head else 0):
                    raise
                continue  # It saw another run's commit half done.
            if self._append(record):
                self._finish(record)
                self._prune(record.number)
                self._tidy()
                return record.receipt
        raise TransientError(f"Other runs kept committing to {self.root} first. Run fewer at once.")

    def _prepare(self, record: CommitRecord) -> None:
        self._create(self._scratch(record) / READY, b"")
        exchanges, movers = self._work(record)
        overlapped(Exchange.prepare, exchanges)
        overlapped(Mover.prepare, movers)

    def _work(self, record: CommitRecord) -> tuple[list[Exchange], list[Mover]]:
        exchanges, movers = [], self.movers(record)
        for position, directory in enumerate(record.exchanges):
            top = self.root.resolve(directory).path
            within = [mover for mover in movers if f"{mover.directory.path}/".startswith(f"{top}/")]
            movers = [mover for mover in movers if not f"{mover.directory.path}/".startswith(f"{top}/")]
            scratch = self._scratch(record) / f"exchange-{position}"
            exchanges.append(Exchange(cast(LocalStore, self._store), top, within, scratch.path))
        return exchanges, movers

    def _append(self, record: CommitRecord) -> bool:
        file = self._file(record.number, "json")
        self.may_have_committed = True
        if not self._create(file, serial.dumps(record)):
            self.may_have_committed = False
            self._store.delete(self._scratch(record).path)
            return False
        if self.last_number() - record.number >= KEPT_RECORDS:  # The number was free only after pruning.
            self._store.delete(file.path)
            return False
        return True

    def _create(self, file: Location, data: bytes) -> bool:
        """Create a file, unless another run has. Tell whether it holds `data`."""
        try:
            self._store.create_exclusive(file.path, data)
        except (ConnectionError, TimeoutError):
            raise
        except OSError:
            # The winner may have removed this draft, or a request that was sent twice found its own file.
            if not self._store.exists(file.path):
                raise
            return self._store.read_bytes(file.path) == data
        return True

    def _finish(self, record: CommitRecord, is_late: bool = False) -> None:
        if not self.has_reached(record, "applied"):
            try:
                self._carry_out(record, is_late)
            except (OSError, PermanentError):
                if not self.has_reached(record, "applied"):
                    raise
        receipt = self.receipt_file(record.run_key)
        remove_drafts(self._store, receipt.parent.path, receipt.name)
        self._store.each(self._discard, [self.home.resolve(path) for path in record.discard])
        self._create(self._file(record.number, "done"), b"")

    def _carry_out(self, record: CommitRecord, is_late: bool) -> None:
        """If it `is_late`, people may have deleted or replaced folders since the record was written."""
        if not self._store.is_file((self._scratch(record) / READY).path):
            raise PermanentError(
                f"The staging of the unfinished commit {self._file(record.number, 'json')} was deleted. "
                "Delete that record too, and import again with if_exists='overwrite' or full_refresh."
            )
        exchanges, movers = self._work(record)
        movers = [mover for mover in movers if not (is_late and mover.is_superseded())]
        overlapped(Mover.hide_success, movers)
        overlapped(lambda exchange: exchange.apply(is_late), exchanges)
        marking = [mover for mover in movers if mover.only_marks]
        # The last may be the table's own marker, which must follow its partitions.
        for group in ([mover for mover in movers if not mover.only_marks], marking[:-1], marking[-1:]):
            for phase in (Mover.add, Mover.update_and_remove, Mover.mark):
                overlapped(phase, group)
        if record.catalog_update is not None:
            assert self._update_catalog, "Only a table finishes commits."
            self._update_catalog(record.catalog_update)
        self._store_receipt(record)
        self._create(self._file(record.number, "applied"), b"")

    def _store_receipt(self, record: CommitRecord) -> None:
        """A slow repeat must not replace a later receipt. Past the check, `_finish` removes its draft."""

        def check() -> None:
            if self.has_reached(record, "applied"):
                raise FileExistsError(f"Another run finished commit {record.number} first.")

        receipt = self.receipt_file(record.run_key)
        kept = serial.dumps(
            CommitRecord(number=record.number, run_key=record.run_key, receipt=record.receipt)
        )
        if self._store.atomic:
            with self._store.open_write(receipt.path) as file:
                file.write(kept)
                check()
            return
        draft = self._scratch(record) / f"receipt-{uuid.uuid4().hex}"
        try:
            self._store.create_exclusive(draft.path, kept)
            check()
            self._store.replace(draft.path, receipt.path)
        except OSError:
            self._store.delete(draft.path)
            raise

    def _discard(self, location: Location) -> None:
        if location.parent.path == (self.home / "staging").path and self._store.atomic:
            # In one step, so that a run that is still repeating a change finds nowhere to move files to.
            gone = location.parent / f"{location.name}.gone"
            with suppress(FileNotFoundError, FileExistsError):
                self._store.rename(location.path, gone.path)
            self._store.delete(gone.path)
        self._store.delete(location.path)

    def _leftovers(self, record: CommitRecord) -> list[str]:
        """The manifests, state files and staging that no commit after this one can need."""
        manifests, state_files, plans = self._store.each(
            self.names_in, (manifest.FOLDER, STATE_FILES, "staging")
        )
        used = {
            *(record.manifests or {}).values(),
            *(name for s in record.states.values() for name in s.files),
        }
        unused = [
            f"{folder}/{name}"
            for folder, names in ((manifest.FOLDER, manifests), (STATE_FILES, state_files))
            for name in names
            if name not in used and commit_of(name) <= record.number
        ]
        own = record.receipt.plan_id
        return [*unused, *(f"staging/{name}" for name in (*dead_plans(own, plans), own))]

    def _prune(self, latest: int) -> None:
        for number in self._numbers() if latest > KEPT_RECORDS else ():
            if number <= latest - KEPT_RECORDS:
                with suppress(FileNotFoundError):
                    record = self._read(self._file(number, "json"))
                    receipt = None if record.keeps_receipt else self.receipt(record.run_key)
                    if receipt and receipt.number == number:
                        self._store.delete(self.receipt_file(record.run_key).path)
                for suffix in ("done", "applied", "json"):
                    self._store.delete(self._file(number, suffix).path)

    def _tidy(self) -> None:
        self._store.each(
            lambda folder: remove_drafts(self._store, folder.path), (self.home, self.home / "log")
        )

    def _numbers(self) -> list[int]:
        return _record_numbers(self.names_in("log"))

    def _file(self, number: int, suffix: str) -> Location:
        return self.home / "log" / f"{number:010}.{suffix}"

    def _scratch(self, record: CommitRecord) -> Location:
        return self.staging(record.receipt.plan_id) / record.scratch

    def _read(self, file: Location) -> CommitRecord:
        data = self._store.read_bytes(file.path)
        with explaining_damage(file, KeyError):
            if format_version(file, data, VERSION) == 1:
                return version1.upgraded(serial.loads(dict, data))
            return serial.loads(CommitRecord, data)


def _record_numbers(names: Iterable[str]) -> list[int]:
    return sorted(int(match[1]) for name in names if (match := _RECORD_NAME.fullmatch(name)))
