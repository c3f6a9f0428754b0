"""Reading one range into staged files."""

import logging
import math
import time
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.control import Control, prefetch, run_parallel, with_retries
from airflow_provider_sqoopy.engine.databases.base import Database, SourceRows
from airflow_provider_sqoopy.engine.databases.lending import one_snapshot
from airflow_provider_sqoopy.engine.databases.sql import Sql
from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.engine.jobs.imports.mask_changes import require_planned_secret
from airflow_provider_sqoopy.engine.jobs.imports.plan import ReadingPlan
from airflow_provider_sqoopy.engine.jobs.imports.reading import read_range
from airflow_provider_sqoopy.engine.jobs.imports.reloads import require_same_table
from airflow_provider_sqoopy.engine.jobs.imports.routing import write_partitions
from airflow_provider_sqoopy.engine.jobs.imports.shaping import Shaper
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import Range, cores
from airflow_provider_sqoopy.engine.jobs.imports.validation import (
    FileSums,
    validate_files,
    validate_unchanged,
)
from airflow_provider_sqoopy.engine.jobs.pacer import Pacer
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.plurals import counted
from airflow_provider_sqoopy.engine.processes import Count, call_in_process
from airflow_provider_sqoopy.engine.progress import Meter
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.storage.files import file_size
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from airflow_provider_sqoopy.engine.tables.staging import PartFiles, StagedFile, Staging

log = logging.getLogger(__name__)

_FILE_LIST = "manifest.json"
# Enough to keep reading while a row group is encoded.
_BATCHES_AHEAD = 4
# A fifth of the work holds the GIL, so threads alone fill only so many cores.
_CORES_PER_GIL = 4
_CONNECTIONS_PER_PROCESS = 2

RowFilter = Callable[[Iterator[pa.RecordBatch], Location, str, bool], Generator[pa.RecordBatch, None, None]]
"""Passes on the rows to store, of those read, and may leave files of its own in the attempt's folder.

It gets the batches, the plan's staging, the attempt's folder in it, and whether the range is the first.
"""


@dataclass(frozen=True, kw_only=True)
class RangeResult:
    plan_id: str
    split: int
    attempt: str
    """The folder in staging that holds its files and their list."""
    rows: int
    bytes: int
    zero_dates: int
    empty_partition_values: int = 0
    nonfinite_as_null: int = 0
    checksums: tuple[int, ...] = ()
    """Of each stored column, with `validate`."""


def note_files(attempt: Location, files: Sequence[StagedFile]) -> None:
    with attempt.store.open_write((attempt / _FILE_LIST).path) as file:
        file.write(serial.dumps(files))


def staged_files(
    plan: ReadingPlan, results: Sequence[RangeResult], run: Run, home: Location
) -> tuple[StagedFile, ...]:
    """The files that these results report, once they are known to be in staging and whole."""
    store = home.store

    def whole_files(result: RangeResult) -> list[StagedFile] | None:
        try:
            files = serial.loads(
                list[StagedFile], store.read_bytes((home / result.attempt / _FILE_LIST).path)
            )
            sizes = store.each(lambda file: file_size(store, (home / file.path).path), files)
        except FileNotFoundError:
            return None
        return files if sizes == [file.size for file in files] else None

    staged: list[StagedFile] = []
    for result, files in zip(results, store.each(whole_files, results), strict=True):
        label = plan.labels[result.split]
        if files is None:
            raise PermanentError(
                f"Nothing was committed: the files of range {label} are not in {home}, or not whole. "
                "A local path must be a mount that all workers share. Otherwise they were removed, "
                "or a newer plan replaced this one: clear the whole task group."
            )
        if result.checksums and run.is_task_group:
            staging = Staging(home, plan.layout, plan.job.target.max_file_bytes)
            validate_unchanged(staging, files, result.checksums, label, run.control)
        staged += [replace(file, split=result.split) for file in files]
    return tuple(staged)


class Transfer:
    """The ranges of a plan that this process reads."""

    def __init__(
        self, plan: ReadingPlan, run: Run, staging: Location, row_filter: RowFilter | None = None
    ) -> None:
        require_planned_secret(plan.layout, plan.source, run)
        self._plan = plan
        self._run = run
        self._staging = Staging(staging, plan.layout, plan.job.target.max_file_bytes)
        self._row_filter = row_filter
        self._shaper = Shaper(plan)
        splits, throttle = plan.splits, plan.job.splitting.throttle
        alone = not run.is_task_group
        rows = splits.expected_rows
        meter = Meter(rows if alone or not rows else rows // len(splits.ranges), run.show_progress)
        self.count_rows: Count = meter.add
        tasks, connections = (1, splits.connections) if alone else (splits.connections, 1)
        self._pacer = Pacer(throttle.shared_by(tasks), run.replicas, connections) if throttle else None

    def for_shard(
        self, plan: ReadingPlan, run: Run, home: Location | None = None, row_filter: RowFilter | None = None
    ) -> "Transfer":
        """One that reads another plan, at this one's pace and towards its progress."""
        other = Transfer(plan, run, home or self._staging.home, row_filter)
        other.count_rows, other._pacer = self.count_rows, self._pacer
        return other

    def all_ranges(self) -> list[RangeResult]:
        splits, database, control = self._plan.splits, self._run.database, self._run.control
        usable_cores, numbers = min(splits.connections, cores()), range(len(splits.ranges))
        is_lent = splits.is_shared and not database.dialect.shares_snapshots
        if usable_cores > _CORES_PER_GIL and database.is_portable and not (self._pacer or is_lent):
            return self._in_processes(math.ceil(usable_cores / _CONNECTIONS_PER_PROCESS))
        if splits.is_shared:
            return self._at_one_moment(
                database, self._plan.source.select(), numbers, splits.connections, control
            )
        return run_parallel(self.one_range, numbers, splits.connections, control)

    def _at_one_moment(
        self, database: Database, subject: Sql, splits: Sequence[int], connections: int, control: Control
    ) -> list[RangeResult]:
        if database.dialect.shares_snapshots:
            with database.shared_snapshot(subject, control) as shared:
                return run_parallel(partial(self.one_range, database=shared), splits, connections, control)

        def on_lent_sessions() -> list[RangeResult]:
            with one_snapshot(database, subject, connections, control) as lender:
                return run_parallel(partial(self._attempt, lender), splits, connections, control)

        # A lost connection takes the snapshot with it, so every range starts again.
        return with_retries(on_lent_sessions, "The import", control)

    def _in_processes(self, processes: int) -> list[RangeResult]:
        run, connections = self._run, self._plan.splits.connections

        def work(number: int, control: Control) -> list[RangeResult]:
            share = _Share(
                plan=self._plan,
                database=run.database.with_spare(None),
                storage=run.storage,
                mask_secret=run.mask_secret,
                staging=str(self._staging.home),
                row_filter=self._row_filter,
                splits=[n for n in range(len(self._plan.labels)) if n % connections % processes == number],
                connections=len(range(number, connections, processes)),
            )
            return call_in_process(share.transfer, self.count_rows, control)

        shares = run_parallel(work, range(processes), processes, run.control)
        return sorted((result for share in shares for result in share), key=lambda result: result.split)

    def one_range(self, split: int, control: Control, database: Database | None = None) -> RangeResult:
        read = partial(self._attempt, database or self._run.database, split, control)
        return with_retries(read, f"Range {self._plan.labels[split]}", control)

    def _attempt(self, database: Database, split: int, control: Control) -> RangeResult:
        started = time.monotonic()
        attempt = f"{split}-{uuid.uuid4().hex[:12]}"
        folder = self._staging.home / attempt
        counts: Counter[str] = Counter()
        part = self._plan.splits.ranges[split]
        sums = FileSums(self._plan.layout) if self._plan.job.validate else None
        try:
            staged = self._stage(database, part, attempt, counts, sums, control)
            if sums:
                validate_files(self._staging, staged, sums.checksums, part.label, control)
            note_files(folder, staged)
        except BaseException:
            with suppress(OSError):
                folder.store.delete(folder.path)
            raise
        rows = sum(file.rows for file in staged)
        which = f" ({part.label})" if len(self._plan.splits.ranges) > 1 else ""
        log.info("Read %s in %.1f s%s.", counted(rows, "row"), time.monotonic() - started, which)
        return RangeResult(
            plan_id=self._plan.id,
            split=split,
            attempt=attempt,
            rows=rows,
            bytes=sum(file.size for file in staged),
            zero_dates=counts["zero_dates"],
            empty_partition_values=counts["empty_partition_values"],
            nonfinite_as_null=counts["nonfinite"],
            checksums=sums.checksums if sums else (),
        )

    def _stage(
        self,
        database: Database,
        part: Range,
        attempt: str,
        counts: Counter[str],
        sums: FileSums | None,
        control: Control,
    ) -> list[StagedFile]:
        with closing(self.shaped_rows(database, part, attempt, counts, control)) as shaped:
            return write_partitions(shaped, self._staging, attempt, partial(self._write, sums), control)

    def shaped_rows(
        self, database: Database, part: Range, attempt: str, counts: Counter[str], control: Control
    ) -> Generator[pa.RecordBatch, None, None]:
        """The rows of a range that are to be stored."""
        plan, reading = self._plan, Control()

        def rows() -> Generator[SourceRows, None, None]:
            # The session is free for the next range while this one's last rows are written.
            with database.session(reading) as session:
                run = self._run.under(reading)
                yield from read_range(
                    session, plan.source, plan.splits, part, self._pacer, run, plan.job.validate
                )
                if plan.anchors:
                    require_same_table(plan.anchors, plan.source, session)

        with (
            control.on_cancel(reading.cancel),
            prefetch(rows(), _BATCHES_AHEAD, reading.cancel, lambda ahead: ahead.batch.nbytes) as read,
            ExitStack() as filtering,
        ):
            batches = self._checked(read, counts)
            if self._row_filter:
                kept = self._row_filter(batches, self._staging.home, attempt, part == plan.splits.ranges[0])
                batches = filtering.enter_context(closing(kept))
            yield from (self._shaper.shape_naming_rows(batch) for batch in batches if batch.num_rows)

    def _checked(self, read: Iterator[SourceRows], counts: Counter[str]) -> Iterator[pa.RecordBatch]:
        for rows in read:
            if rows.fault:
                with self._shaper.naming_rows(rows.batch.select(self._shaper.row_names).columns):
                    raise rows.fault
            counts.update(
                zero_dates=rows.zero_dates,
                nonfinite=rows.nonfinite,
                empty_partition_values=self._shaper.empty_keys(rows.batch),
            )
            self.count_rows(rows.batch.num_rows)
            yield rows.batch

    def _write(self, sums: FileSums | None, files: PartFiles, shaped: pa.RecordBatch) -> None:
        self._shaper.write(files, shaped)
        if sums:
            sums.add_as_stored(shaped)


@dataclass(frozen=True, kw_only=True)
class _Share:
    """The ranges that a worker process reads."""

    plan: ReadingPlan
    database: Database
    storage: Storage
    mask_secret: str | None = field(repr=False)
    staging: str
    row_filter: RowFilter | None
    splits: Sequence[int]
    connections: int

    def transfer(self, count_rows: Count, control: Control) -> list[RangeResult]:
        run = Run(
            key=self.plan.id,
            database=self.database,
            storage=self.storage,
            mask_secret=self.mask_secret,
            control=control,
        )
        transfer = Transfer(self.plan, run, self.storage.locate(self.staging), self.row_filter)
        transfer.count_rows = count_rows
        return run_parallel(transfer.one_range, self.splits, self.connections, control)
