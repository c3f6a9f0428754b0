"""Sending files to one table over one connection, while the next batch is being prepared."""

import tempfile
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import IO, Any, Literal, NamedTuple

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
# The batches of a round are kept until the server has taken them all.
_ROUND_BYTES = 24 << 20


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
        source_bytes=sum(file.size for file in plan.source.files),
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
        pacer = plan.job.throttle and Pacer(plan.job.throttle, run.replicas)
        # For each piece that is encoded and not yet taken, whether it may share a round with others.
        waiting: deque[bool] = deque()

        def encoded() -> Generator[_Encoded, None, None]:
            read = Feed(plan, self.target, write.columns, run).pieces(files)
            for piece in read if pacer else joined(read):
                width = piece.batch.nbytes / (piece.batch.num_rows or 1)
                for part in piece.cut(pacer.batch_rows(width)) if pacer else [piece]:
                    writer, rows = sender.writer, part.batch.num_rows
                    payload = writer.encode(part.batch) if rows else None
                    waiting.append(bool(rows and not part.rejects and plan.job.atomic and not pacer))
                    yield _Encoded(part, writer, payload)

        def take_ready() -> _Encoded | None:
            return next(pieces) if waiting and waiting[0] and waiting.popleft() else None

        meter = Meter(None, run.show_progress)
        with ExitStack() as stack:
            rejects = self._reject_log(stack.enter_context(tempfile.TemporaryFile()))
            is_staged = write.table != self.target.name
            sent = SentRows(self.loader, write) if plan.job.validate and is_staged else None
            sender = _Sender(self, write, undo, rejects, sent)
            pieces = stack.enter_context(
                prefetch(encoded(), _BATCHES_AHEAD, size_of=lambda one: one.piece.batch.nbytes)
            )
            for first in pieces:
                waiting.popleft()
                run.control.check()
                if pacer:
                    pacer.wait_until_healthy(self.loader.session, run.control)
                started = time.monotonic()
                rows = sender.send(first, take_ready)
                if pacer:
                    pacer.spend(rows, first.piece.batch.nbytes, started, run.control)
                meter.add(rows)
            if sent:
                sent.validate(plan.source.location if split is None else plan.labels[split])
            tally = sender.tally
            tally.rejected = rejects.count
            if rejects.count:
                file = run.storage.locate(plan.reject_folder) / f"rejects-{split or 0:05}.jsonl"
                rejects.publish(file)
                tally.reject_files = (str(file),)
        return tally


class _Encoded(NamedTuple):
    piece: Piece
    writer: Writer
    payload: Any


class _Sender:
    def __init__(
        self, load: Load, write: Write, undo: Undo, rejects: RejectLog, sent: SentRows | None
    ) -> None:
        self.tally = Tally()
        self.writer = _writer(load.loader, write, load.target)
        """What the next pieces are to be encoded for."""
        self._sent = sent
        self._load = load
        self._write = write
        self._undo = undo
        self._rejects = rejects
        self._was_refused = False

    @cached_property
    def _careful(self) -> Writer:
        return _writer(self._load.loader, replace(self._write, bulk=False), self._load.target)

    def send(self, first: _Encoded, take_ready: Callable[[], _Encoded | None]) -> int:
        """Send a round: this piece and those that are ready in time, under one savepoint. Returns its rows.

        The server waits for the client only between rounds.
        """
        pieces, writer = [first.piece], first.writer
        for reject in first.piece.rejects:
            self._rejects.add(reject, first.piece.file)

        def payloads() -> Iterator[Any]:
            yield first.payload
            while not self._was_refused and sum(piece.batch.nbytes for piece in pieces) < _ROUND_BYTES:
                if not (ready := take_ready()):
                    return
                pieces.append(ready.piece)
                yield ready.payload

        if first.piece.batch.num_rows and writer is not self.writer:
            self._search(first.piece, range(first.piece.batch.num_rows))
        elif first.piece.batch.num_rows:
            outcome = self._try(first.piece, lambda: writer.send_all(payloads()))
            if isinstance(outcome, RefusedError):
                self._after_refusal(pieces)
            else:
                for piece, unmatched in zip(pieces, outcome, strict=True):
                    self._count(piece, range(piece.batch.num_rows), unmatched)
        rows = sum(piece.batch.num_rows for piece in pieces)
        self.tally.read += rows + len(first.piece.rejects)
        return int(rows)

    def _after_refusal(self, pieces: list[Piece]) -> None:
        self._was_refused, rejected = True, self._rejects.count
        for piece in pieces:
            self._search(piece, range(piece.batch.num_rows))
        if self._rejects.count == rejected:  # No row was at fault, so the bulk path was.
            self.writer = self._careful

    def _search(self, piece: Piece, rows: range) -> None:
        """Write what the server takes of a refused batch, by halves, and reject each row that it does not."""
        half = len(rows) // 2
        for part in filter(None, (rows[:half], rows[half:])):
            payload = self._careful.encode(piece.batch[part.start : part.stop])
            outcome = self._try(piece, partial(self._careful.send_all, [payload]))
            if not isinstance(outcome, RefusedError):
                self._count(piece, part, outcome[0])
            elif len(part) > 1:
                self._search(piece, part)
            else:
                reject = Reject(
                    file=piece.file_of(part.start).url,
                    row=int(piece.numbers[part.start]),
                    reason=str(outcome),
                    remedy="Correct the row or the table",
                    values=row_values(piece.batch.schema.names, piece.batch.columns, part.start),
                )
                self._rejects.add(reject, piece.file_of(part.start))

    def _try(
        self, piece: Piece, send: Callable[[], list[Sequence[int]]]
    ) -> list[Sequence[int]] | RefusedError:
        loader, undo = self._load.loader, self._undo
        if undo == "savepoint":
            loader.mark(_SAVEPOINT)
        elif undo == "transaction":
            loader.begin()
        try:
            unmatched = send()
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
        return unmatched

    def _count(self, piece: Piece, rows: range, unmatched: Sequence[int]) -> None:
        if self._sent:
            self._sent.add(piece.batch[rows.start : rows.stop])
        written = np.delete(np.arange(rows.start, rows.stop), np.array(unmatched, np.int64))
        arrays = [piece.batch[name] for name in self._write.key]
        shown = unmatched[: KEYS_SHOWN - len(self.tally.unmatched_keys)]
        counts = Tally(
            written=len(written),
            unmatched=len(unmatched),
            unmatched_keys=tuple(
                tuple(map(str, row_values(self._write.key, arrays, rows.start + row).values()))
                for row in shown
            ),
        )
        for conversion, per_row in piece.converted.items():
            setattr(counts, conversion, int(per_row[written].sum()))
        self.tally.add(counts)
