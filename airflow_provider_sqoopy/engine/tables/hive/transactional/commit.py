"""Appending to a transactional table, or overwriting it, in one Hive transaction."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import pyarrow as pa

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.errors import OptionError, SqoopyError, TransientError
from airflow_provider_sqoopy.engine.formats.registry import file_format
from airflow_provider_sqoopy.engine.tables.base import Change, Origin, PublishedFile, Receipt, Snapshot
from airflow_provider_sqoopy.engine.tables.bookkeeping import MOST_RACES
from airflow_provider_sqoopy.engine.tables.hive.metastore import Metastore, open_metastore
from airflow_provider_sqoopy.engine.tables.hive.names import partition_name
from airflow_provider_sqoopy.engine.tables.hive.transactional.folders import folder_name
from airflow_provider_sqoopy.engine.tables.hive.transactional.log import WriteLog, WriteRecord, WrittenState
from airflow_provider_sqoopy.engine.tables.hive.transactional.snapshot import TransactionalSnapshot
from airflow_provider_sqoopy.engine.tables.hive.transactional.transaction import Transaction, transaction
from airflow_provider_sqoopy.engine.tables.hive.update import CatalogUpdate
from airflow_provider_sqoopy.engine.tables.layout import Partition
from airflow_provider_sqoopy.engine.tables.staging import StagedFile, Staging

if TYPE_CHECKING:
    from airflow_provider_sqoopy.engine.tables.hive.table import HiveTable

log = logging.getLogger(__name__)

_MOST_BUCKETS = 4096
_KEPT_ORIGINS = 1000


def commit(
    table: "HiveTable", writes: WriteLog, plan_id: str, draft: Callable[[Snapshot], Change | Receipt]
) -> Receipt:
    for _ in range(MOST_RACES):
        snapshot = TransactionalSnapshot(table, writes)
        change = draft(snapshot)
        if isinstance(change, Receipt):
            return change
        if change.merge:
            raise OptionError(
                f"Hive table {table.name} is transactional, and sqoopy only appends to such tables or "
                "overwrites them. Import the changes into another table, and MERGE them in Hive."
            )
        if not change.overwrites and (earlier := snapshot.receipt(table.access.run_key)):
            log.warning(
                "An earlier try of this run added its rows to %s, and they stay as they are.", table.name
            )
            return earlier
        with table.metastore() as metastore:
            if receipt := _Write(table, writes, snapshot, change, plan_id).attempt(metastore):
                return receipt
    raise TransientError(f"Other runs kept committing to {table.name} first. Run fewer at once.")


class _Write:
    def __init__(
        self,
        table: "HiveTable",
        writes: WriteLog,
        snapshot: TransactionalSnapshot,
        change: Change,
        plan_id: str,
    ) -> None:
        self._table, self._writes, self._snapshot, self._change = table, writes, snapshot, change
        self._plan_id = plan_id
        emptied = [partition for scope in change.emptied for partition in table.folders(change.layout, scope)]
        partitions = dict.fromkeys([*change.partitions, *(file.partition for file in change.added), *emptied])
        self._placement = table.place(change.layout, list(partitions), None)

    def attempt(self, metastore: Metastore) -> Receipt | None:
        """Commit, or return None if another run has done so since the snapshot."""
        table, writes, update = self._table, self._writes, self._placement.catalog_update
        keys = [key.name for key in self._change.layout.partition_keys]
        names = [partition_name(keys, folder.values) for folder in CatalogUpdate.of(update).folders]
        record = None
        try:
            with transaction(metastore, table.name, table.access.control) as opened:
                shared = "SHARED_READ" if metastore.version < 4 else "SHARED_WRITE"  # As Hive's own INSERT.
                opened.lock("EXCLUSIVE" if self._change.overwrites else shared, names)  # type: ignore[arg-type]
                drafted = self._record(opened, opened.begin_write(names))
                if not writes.append(drafted):
                    return None
                record = drafted
                writes.move_in(record)
                table.update_catalog(update)
                writes.mark(record, "sent")
                opened.commit()
        except BaseException:
            if record:
                with suppress(SqoopyError, OSError), open_metastore(metastore.settings, Control()) as fresh:
                    writes.settle(record, fresh)
            raise
        writes.finish(record)
        return record.receipt

    def _record(self, opened: Transaction, write_id: int) -> WriteRecord:
        change, head, number = self._change, self._snapshot.head, self._snapshot.version + 1
        moves = self._moves(write_id)
        files = tuple(
            PublishedFile(directory=".", name=path, size=file.size, checksum=file.checksum, split=file.split)
            for path, file in moves.items()
        )
        counts = {"bytes": sum(file.size for file in files), "files": len(files), "commit": number}
        goes_on = head and not (
            change.overwrites and (not change.layout.partition_keys or {} in change.emptied)
        )
        states = dict(head.states) if head and goes_on else {}
        state_moves = {}
        if state := change.state:
            had_rows = state.name in states and states[state.name].has_rows and not change.overwrites
            states = {name: other for name, other in states.items() if name not in state.replaces}
            states[state.name] = WrittenState(
                value=state.value,
                files=(*state.kept_files, *state.new_files),
                commit=number,
                write_id=write_id,
                has_rows=bool(change.added) or (had_rows and not state.accepts_loss),
            )
            state_moves = {
                self._writes.path_of(self._writes.state_file(n)): p for n, p in state.new_files.items()
            }
        filled = [
            *(head.filled if head and goes_on else ()),
            *(file.partition for file in change.added if state),
        ]
        return WriteRecord(
            position=self._snapshot.position + 1,
            number=number,
            transaction=opened.id,
            write_id=write_id,
            run_key=self._table.access.run_key,
            receipt=Receipt(
                plan_id=self._plan_id,
                summary={**change.summary, **counts},
                layout=change.layout,
                files=() if state else files,
                attempts=change.attempts,
            ),
            states=states,
            filled=tuple(dict.fromkeys(filled)),
            origins=self._origins(),
            moves=state_moves | {path: file.path for path, file in moves.items()},
            discard=tuple(_state_files(head.states if head else {}) - _state_files(states)),
        )

    def _origins(self) -> tuple[tuple[Partition, Origin], ...]:
        head, origin = self._snapshot.head, self._change.origin
        written = self._placement.folders if self._change.overwrites else {}
        kept = [pair for pair in (head.origins if head else ()) if pair[0] not in written]
        return tuple([*kept, *((partition, origin) for partition in written if origin)][-_KEPT_ORIGINS:])

    def _moves(self, write_id: int) -> dict[str, StagedFile]:
        """A name starts with its bucket. Hive 4 cannot compact a delta with two plain files of one bucket."""
        change, buckets, moves = self._change, Counter[Partition](), {}
        suffix = file_format(change.layout.format).suffix if change.layout.format.text else ""
        for file in (*change.added, *self._empty_files()):
            bucket = buckets[file.partition]
            buckets[file.partition] += 1
            if bucket >= _MOST_BUCKETS:
                raise OptionError(
                    f"One write to a partition of {self._table.name} can have {_MOST_BUCKETS:,} files. "
                    "Raise max_file_bytes or rows_per_split."
                )
            moves[f"{self._folder(file.partition, write_id)}/{bucket:06}_0{suffix}"] = file
        return moves

    def _empty_files(self) -> Iterator[StagedFile]:
        """Hive 4 overlooks a base without a file, and would go on showing the old rows."""
        change = self._change
        unfilled = self._placement.folders.keys() - {file.partition for file in change.added}
        for partition in unfilled if change.overwrites else ():
            with Staging(self._table.open_staging(self._plan_id), change.layout, math.inf).files(
                partition
            ) as files:
                files.write(pa.RecordBatch.from_pylist([], change.layout.schema))
            yield from files.staged

    def _folder(self, partition: Partition, write_id: int) -> str:
        directory = self._table.directory(self._placement.folders[partition])
        return f"{directory}/{folder_name(write_id, self._change.overwrites)}"


def _state_files(states: dict[str, WrittenState]) -> set[str]:
    return {name for state in states.values() for name in state.files}
