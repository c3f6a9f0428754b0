"""Dropping the rows that the target already has, and noting those that the next run will look at again."""

from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.base import Database
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import Range
from airflow_provider_sqoopy.engine.jobs.imports.transfer import RowFilter, Transfer
from airflow_provider_sqoopy.engine.jobs.increments.gaps import is_counter
from airflow_provider_sqoopy.engine.jobs.increments.key_files import KeyWriter, keys_of
from airflow_provider_sqoopy.engine.jobs.increments.mark import above_floor
from airflow_provider_sqoopy.engine.jobs.increments.notes import Notes, read_note
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.jobs.increments.sources import change_source
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.base import Table
from airflow_provider_sqoopy.engine.tables.keys import require_no_nulls

KEYS_FILE = "keys.parquet"


def row_filter_of(plan: IncrementPlan, table: Table) -> RowFilter:
    if not plan.job.increment.follows_log:
        return KnownRowFilter(plan, table)
    return partial(_logged_rows, plan)


def _logged_rows(
    plan: IncrementPlan, batches: Iterator[pa.RecordBatch], staging: Location, attempt: str, is_first: bool
) -> Generator[pa.RecordBatch, None, None]:
    for batch in chain(read_note(staging, "late") if plan.found.late else (), batches):
        require_no_nulls(plan.key, batch.select(plan.key).columns)
        yield batch


class KnownRowFilter:
    def __init__(self, plan: IncrementPlan, table: Table) -> None:
        self._plan = plan
        self._changes = change_source(plan)
        self._changes.load(table, Notes(table, plan.id))

    def __call__(
        self, batches: Iterator[pa.RecordBatch], staging: Location, attempt: str, is_first: bool
    ) -> Generator[pa.RecordBatch, None, None]:
        with KeyWriter(staging / attempt / KEYS_FILE) as writer:
            for batch in read_note(staging, "late") if is_first and self._plan.found.late else ():
                writer.write(keys_of(batch.filter(self._recent(batch)), self._plan.end))
                yield batch
            for batch in filter(len, batches):
                is_needed, keys = self._changes.needed(batch, self._recent(batch))
                writer.write(keys)
                yield batch if is_needed.all() else batch.filter(is_needed)

    def _recent(self, batch: pa.RecordBatch) -> NDArray[np.bool_]:
        """Of a counter, all rows are noted, since the commit works out its gaps from them."""
        checks = batch.column(self._plan.check.name)
        return above_floor(checks, None if is_counter(checks.type) else self._plan.end.floor)


class NotedRowsTransfer(Transfer):
    """Stages the rows that planning has read, without a connection."""

    def shaped_rows(
        self, database: Database, part: Range, attempt: str, counts: Counter[str], control: Control
    ) -> Generator[pa.RecordBatch, None, None]:
        assert self._row_filter
        with closing(self._row_filter(iter(()), self._staging.home, attempt, True)) as batches:
            yield from map(self._shaper.shape_naming_rows, filter(len, batches))
