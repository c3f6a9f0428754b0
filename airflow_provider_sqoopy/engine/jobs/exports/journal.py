"""What a run has exported so far: a row in a ledger table or, without the privilege for one, two files."""

import errno
import logging
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.loader import Loader, RefusedError
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql
from airflow_provider_sqoopy.engine.errors import (
    DataError,
    OptionError,
    SqoopyError,
    TransientError,
    UnknownOutcomeError,
)
from airflow_provider_sqoopy.engine.jobs.exports.job import Mode
from airflow_provider_sqoopy.engine.jobs.exports.plan import ExportPlan
from airflow_provider_sqoopy.engine.jobs.run import Run, Summary
from airflow_provider_sqoopy.engine.plurals import counted
from airflow_provider_sqoopy.engine.storage.base import Location

log = logging.getLogger(__name__)

LEDGER = "_sqoopy_exports"
_VERSION = 1
_RACE = "Another try of this export got there first. The next try will see what it did."


@dataclass(frozen=True)
class _Versioned:
    version: int = _VERSION


@dataclass(frozen=True, kw_only=True)
class JournalRecord(_Versioned):
    plan_id: str
    mode: Mode
    files: str
    """The source's fingerprint."""
    adds_rows: bool
    """Doing it again would leave rows in the table twice."""
    summary: Summary | None = None
    """None while it is not known to have finished."""


def _parse(data: bytes | str, where: object) -> JournalRecord:
    try:
        if serial.loads(_Versioned, data).version > _VERSION:
            raise DataError(f"{where} was written by a newer sqoopy. Upgrade this one.")
        return serial.loads(JournalRecord, data)
    except msgspec.DecodeError as error:
        raise DataError(f"{where} is damaged ({error}). Check the table, then delete that record.") from None


class Journal(ABC):
    previous: JournalRecord | None
    erasure: str
    """How a person removes `previous`."""

    def __init__(self, plan: ExportPlan) -> None:
        self._plan = plan

    @abstractmethod
    def claim(self, record: JournalRecord) -> None:
        """Keep other tries of this run out. It is called first in the transaction."""

    @abstractmethod
    def declare(self, record: JournalRecord) -> None:
        """Store what the run has done. It is called just before a COMMIT."""

    def confirm(self, record: JournalRecord) -> None:  # noqa: B027
        """Note that a COMMIT has succeeded."""

    def settled(self) -> Summary | None:
        """The result, if this run's export must not be done again."""
        plan, previous = self._plan, self.previous
        if previous is None:
            return None
        if previous.summary is not None and previous.plan_id == plan.id:
            return previous.summary
        added_outside = plan.job.target.replace_where and previous.mode == "replace" and previous.adds_rows
        if not (plan.job.target.mode == "insert" or added_outside):
            return None
        if previous.summary is None:
            raise UnknownOutcomeError(
                f"An earlier try of this export may have written to {plan.table}, and another could double "
                "its rows. Look at the table. If all the rows are there, mark the task as successful. "
                f"Otherwise remove any that are, {self.erasure}, and run the task again."
            )
        if previous.files == plan.source.fingerprint:
            log.info("This run has already exported these files to %s, so nothing is written.", plan.table)
            return {**previous.summary, "already_exported": True}
        if not previous.summary["rows"]:
            return None
        raise DataError(
            f"This run has already added {counted(previous.summary['rows'], 'row')} to {plan.table}, and the "
            f"files in {plan.source.location} have changed since. Use mode='upsert', or mode='replace' on "
            f"exactly those rows. Or delete them, {self.erasure}, and run the task again."
        )


class _FileJournal(Journal):
    """Intent is stored before the COMMIT and the outcome after it, so a crash between them is seen."""

    def __init__(self, plan: ExportPlan, run: Run) -> None:
        super().__init__(plan)
        folder = run.storage.locate(plan.state_dir)
        self._started, self._done = (folder / f"{plan.run_id}.{state}.json" for state in ("started", "done"))
        self._declared = False
        started = self._read(self._started)
        done = self._read(self._done) if started else None
        self.previous = done if started and done and done.plan_id == started.plan_id else started
        self.erasure = f"delete {self._started}"

    @staticmethod
    def _read(file: Location) -> JournalRecord | None:
        try:
            return _parse(file.store.read_bytes(file.path), file)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return None

    def claim(self, record: JournalRecord) -> None:
        store = self._started.store
        if self.previous:
            store.delete(self._started.path)
        if record.adds_rows:
            # Before the load, so that hours of it are not lost to this.
            probe = f"{self._started.path}.{record.plan_id}"
            try:
                store.delete(probe)
                store.create_exclusive(probe, b"")
                store.delete(probe)
            except FileNotFoundError:  # Another try took the draft for a leftover.
                raise TransientError(_RACE) from None
            except OSError as error:
                is_refusal = isinstance(error, PermissionError | NotADirectoryError | FileExistsError)
                if not is_refusal and error.errno != errno.EROFS:  # An outage or a full disk will pass.
                    raise
                raise OptionError(
                    f"A retry could load these rows twice: the account may not use the table {LEDGER}, and "
                    f"{self._started.parent} cannot be written ({error}). Set state_dir to a directory that "
                    "every worker can write, or create that table as the export page of the docs shows."
                ) from None

    def declare(self, record: JournalRecord) -> None:
        if record.adds_rows and not self._declared:
            intent = replace(record, summary=None)
            try:
                self._started.store.create_exclusive(self._started.path, serial.dumps(intent))
            except (FileExistsError, FileNotFoundError):
                raise TransientError(_RACE) from None
            self._declared = True

    def confirm(self, record: JournalRecord) -> None:
        if not self._declared:
            return
        try:
            self._done.store.delete(self._done.path)
            self._done.store.create_exclusive(self._done.path, serial.dumps(record))
            self._remove_leftovers()
        except (OSError, SqoopyError) as error:
            log.warning("The export is committed, but %s could not be written: %s", self._done, error)

    def settled(self) -> Summary | None:
        if summary := super().settled():
            with suppress(OSError):
                self._remove_leftovers()
        return summary

    def _remove_leftovers(self) -> None:
        """The probes and drafts of tries that crashed."""
        store, kept = self._done.store, (self._started.name, self._done.name)
        for entry in store.children(self._done.parent.path):
            if self._plan.run_id in entry.name and entry.name not in kept:
                store.delete(entry.path)


class _LedgerJournal(Journal):
    """The record commits with the rows, so there is never a doubt."""

    def __init__(self, plan: ExportPlan, loader: Loader, name: TableName, files: _FileJournal) -> None:
        super().__init__(plan)
        self._loader = loader
        self._table = loader.dialect.table(name)
        self._is_own = sql("run_id = {}", Value.of(plan.run_id))
        rows = loader.session.fetch(sql("SELECT record FROM {} WHERE {}", self._table, self._is_own))
        self._stored = _parse(rows[0][0], f"Run {plan.run_id} in {name}") if rows else None
        # The ledger may be newer than this run's first try.
        self.previous = self._stored or files.previous
        self.erasure = f"run DELETE FROM {self._table} WHERE {self._is_own}" if rows else files.erasure

    def claim(self, record: JournalRecord) -> None:
        # Either statement waits for a try that is still open, even one whose COMMIT is under way.
        if self._stored:
            changed = self._update(record, sql("plan_id = {}", Value.of(self._stored.plan_id)))
            if not changed and self._stored != record:
                raise TransientError(_RACE)
            return
        values = (self._plan.run_id, record.plan_id, str(self._plan.table), serial.dumps(record).decode())
        template = "INSERT INTO {} (run_id, plan_id, target, record) VALUES ({}, {}, {}, {})"
        try:
            self._loader.execute(sql(template, self._table, *map(Value.of, values)))
        except RefusedError:
            raise TransientError(_RACE) from None

    def declare(self, record: JournalRecord) -> None:
        self._update(record, sql("plan_id = {}", Value.of(record.plan_id)))

    def _update(self, record: JournalRecord, condition: Sql) -> int:
        values = (Value.of(record.plan_id), Value.of(serial.dumps(record).decode()))
        template = "UPDATE {} SET plan_id = {}, record = {} WHERE {} AND {}"
        return self._loader.execute(sql(template, self._table, *values, self._is_own, condition))


def open_journal(plan: ExportPlan, loader: Loader, run: Run) -> Journal:
    """Call this outside any transaction, since it may create the ledger."""
    files = _FileJournal(plan, run)
    name = TableName(LEDGER, plan.table.schema)
    return _LedgerJournal(plan, loader, name, files) if loader.ensure_ledger(name) else files
