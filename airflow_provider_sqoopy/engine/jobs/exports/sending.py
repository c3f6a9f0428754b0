"""Sending files to one table over one connection, while the next batch is being prepared."""

import tempfile
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.control import prefetch
from airflow_provider_sqoopy.engine.databases.loader import Loader, RefusedError, TargetTable, Write, Writer
from airflow_provider_sqoopy.engine.errors import DataError
from airflow_provider_sqoopy.engine.jobs.exports.feed import Feed, Piece, joined
from airflow_provider_sqoopy.engine.jobs.exports.matching import keys_sent, unfilled
from airflow_provider_sqoopy.engine.jobs.exports.plan import KEYS_SHOWN, ExportPlan, Tally
from airflow_provider_sqoopy.engine.jobs.exports.rejects import Reject, RejectLog, row_values
from airflow_provider_sqoopy.engine.jobs.exports.validation import SentRows
from airflow_provider_sqoopy.engine.jobs.pacer import Pacer
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.progress import Meter

Undo = Literal["savepoint", "transaction", "caller", "never"]
"""How a batch that the server refused is taken back, so that its halves can be tried: to a savepoint in the
caller's transaction, or by a transaction for each batch. Otherwise the refusal ends the load."""

_SAVEPOINT = "sqoopy_batch"
_BATCHES_AHEAD = 1


def target_write(plan: ExportPlan, target: TargetTable) -> Write:
    columns = {column.name: column for column in target.columns}
    if gone := [name for name in plan.matching.columns if name not in columns]:
        raise DataError(f"{target.name} lost its column {gone[0]!r} during the export. Run all of it again.")
    mode = plan.job.target.mode
    # A bulk load turns errors into warnings, also in triggers, and fills in columns that have no default.
    is_plain = not (target.no_rollback or target.has_triggers or unfilled(target, plan.matching.columns))
    return Write(
        table=target.name,
        columns=tuple(columns[name] for name in plan.matching.columns),
        action="insert" if mode == "replace" else mode,
        key=plan.matching.key,
        bulk=may_load_in_bulk(plan) and is_plain,
        lax=plan.job.values.allow_invalid_values,
    )


def may_load_in_bulk(plan: ExportPlan) -> bool:
    """The bulk path fixes each column's character set beforehand, and tolerates no warning."""
    return plan.job.local_infile and not plan.job.values.allow_invalid_values


def sends_directly(plan: ExportPlan, target: TargetTable) -> bool:
    """Whether the target cannot take sqoopy's own staging tables, which are then only for `validate`."""
    job = plan.job
    goes_row_by_row = job.target.mode == "upsert" and unfilled(target, plan.matching.columns)
    keys = [plan.matching.key] if plan.matching.key else target.unique_keys
    misjoins = job.target.mode in ("upsert", "update") and any(map(target.misjoined.intersection, keys))
    # A throttle could not slow the one statement that moves staged rows.
    return bool(job.throttle or not job.atomic or goes_row_by_row or misjoins)


class _UpdateFirst(Writer):
    """An upsert that leaves out a required column. As an insert, it would fail for rows that exist too."""

    def __init__(self, loader: Loader, write: Write, key: tuple[str, ...]) -> None:
        self._update = loader.writer(replace(write, action="update", key=key))
        self._upsert = loader.writer(write)

    def encode(self, batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Any]:
        return batch, self._update.encode(batch)

    def send(self, payload: tuple[pa.RecordBatch, Any]) -> Sequence[int]:
        batch, updates = payload
        if new := self._update.send(updates):
            self._upsert.send(self._upsert.encode(batch.take(new)))
        return ()


def _writer(loader: Loader, write: Write, target: TargetTable) -> Writer:
    names = [column.name for column in write.columns]
    if write.action == "upsert" and unfilled(target, names):
        key = write.key or keys_sent(target, names)[0]
        if len(key) < len(names):
            return _UpdateFirst(loader, write, key)
    return loader.writer(write)


@dataclass(frozen=True)
class Load:
    """The work of one connection."""

    plan: ExportPlan
    run: Run
    loader: Loader
    target: TargetTable

    def check(self) -> None:
        """Read every file and write nothing, to raise the errors that the client can find."""
        feed = Feed(self.plan, self.target, target_write(self.plan, self.target).columns, self.run)
        with tempfile.TemporaryFile() as spool:
            rejects = self._reject_log(spool)
            for piece in feed.pieces(self.plan.all_files):
                for reject in piece.rejects:
                    rejects.add(reject, piece.file)

    def _reject_log(self, spool: IO[bytes]) -> RejectLog:
        keys = keys_sent(self.target, self.plan.matching.columns)
        key = self.plan.matching.key or (keys[0] if keys else ())
        return RejectLog(spool, self.plan.job.values.max_rejects, str(self.target.name), key)

    def forget_rejects(self) -> None:
        """Remove the reject files of this run's earlier tries."""
        if self.plan.job.values.max_rejects:
            folder = self.run.storage.locate(self.plan.reject_folder)
            folder.store.delete(folder.path)

    def send(self, write: Write, undo: Undo, split: int | None = None) -> Tally:
        """Write the files of a split, or all of them."""
        plan, run = self.plan, self.run
        files = plan.files_of(split)
        writer = _writer(self.loader, write, self.target)
        pacer = plan.job.throttle and Pacer(plan.job.throttle, run.replicas)

        def encoded() -> Generator[tuple[Piece, Any], None, None]:
            read = Feed(plan, self.target, write.columns, run).pieces(files)
            for piece in read if pacer else joined(read):
                width = piece.batch.nbytes / (piece.batch.num_rows or 1)
                for part in piece.cut(pacer.batch_rows(width)) if pacer else [piece]:
                    yield part, writer.encode(part.batch) if part.batch.num_rows else None

        meter = Meter(None, run.show_progress)
        ahead = prefetch(encoded(), _BATCHES_AHEAD, size_of=lambda pair: pair[0].batch.nbytes)
        with tempfile.TemporaryFile() as spool, ahead as pieces:
            rejects = self._reject_log(spool)
            is_staged = write.table != self.target.name
            sent = SentRows(self.loader, write) if plan.job.validate and is_staged else None
            sender = _Sender(self, write, undo, rejects, sent)
            for piece, payload in pieces:
                run.control.check()
                if pacer:
                    pacer.wait_until_healthy(self.loader.session, run.control)
                started = time.monotonic()
                sender.send(piece, writer, payload)
                if pacer:
                    pacer.spend(piece.batch.num_rows, piece.batch.nbytes, started, run.control)
                meter.add(piece.batch.num_rows)
            if sent:
                sent.validate(plan.source.location if split is None else plan.labels[split])
            tally = sender.tally
            tally.rejected = rejects.count
            if rejects.count:
                file = run.storage.locate(plan.reject_folder) / f"rejects-{split or 0:05}.jsonl"
                rejects.publish(file)
                tally.reject_files = (str(file),)
        return tally


class _Sender:
    def __init__(
        self, load: Load, write: Write, undo: Undo, rejects: RejectLog, sent: SentRows | None
    ) -> None:
        self.tally = Tally()
        self._sent = sent
        self._loader = load.loader
        self._careful = _writer(load.loader, replace(write, bulk=False), load.target)
        self._key = write.key
        self._undo = undo
        self._rejects = rejects

    def send(self, piece: Piece, writer: Writer, payload: Any) -> None:
        rows = piece.batch.num_rows
        self.tally.read += rows + len(piece.rejects)
        for reject in piece.rejects:
            self._rejects.add(reject, piece.file)
        if rows and self._try(piece, range(rows), writer, payload):
            self._search(piece, range(rows))

    def _search(self, piece: Piece, rows: range) -> None:
        """Write what the server takes of a refused batch, by halves, and reject each row that it does not."""
        half = len(rows) // 2
        for part in filter(None, (rows[:half], rows[half:])):
            payload = self._careful.encode(piece.batch[part.start : part.stop])
            refusal = self._try(piece, part, self._careful, payload)
            if refusal and len(part) > 1:
                self._search(piece, part)
            elif refusal:
                reject = Reject(
                    file=piece.file_of(part.start).url,
                    row=int(piece.numbers[part.start]),
                    reason=str(refusal),
                    remedy="Correct the row or the table",
                    values=row_values(piece.batch.schema.names, piece.batch.columns, part.start),
                )
                self._rejects.add(reject, piece.file_of(part.start))

    def _try(self, piece: Piece, rows: range, writer: Writer, payload: Any) -> RefusedError | None:
        loader, undo = self._loader, self._undo
        if undo == "savepoint":
            loader.mark(_SAVEPOINT)
        elif undo == "transaction":
            loader.begin()
        try:
            unmatched = writer.send(payload)
        except RefusedError as refusal:
            if undo == "caller":
                raise
            if undo == "never":
                raise DataError(
                    f"A row between {piece.place_of(0)} and {piece.place_of(-1)} was refused: {refusal}. "
                    "The rows before it stay in the table, which has no transactions."
                ) from None
            loader.return_to(_SAVEPOINT) if undo == "savepoint" else loader.roll_back()
            return refusal
        if undo == "transaction":
            loader.commit()
        self._count(piece, rows, unmatched)
        if self._sent:
            self._sent.add(piece.batch[rows.start : rows.stop])
        return None

    def _count(self, piece: Piece, rows: range, unmatched: Sequence[int]) -> None:
        written = np.delete(np.arange(rows.start, rows.stop), np.array(unmatched, np.int64))
        arrays = [piece.batch[name] for name in self._key]
        shown = unmatched[: KEYS_SHOWN - len(self.tally.unmatched_keys)]
        counts = Tally(
            written=len(written),
            unmatched=len(unmatched),
            unmatched_keys=tuple(
                tuple(map(str, row_values(self._key, arrays, rows.start + row).values())) for row in shown
            ),
        )
        for conversion, per_row in piece.converted.items():
            setattr(counts, conversion, int(per_row[written].sum()))
        self.tally.add(counts)
