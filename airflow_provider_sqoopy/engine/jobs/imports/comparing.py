"""Reading a source and its target in one form, to compare them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.databases.base import Session
from airflow_provider_sqoopy.engine.databases.collation import Collation
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, all_of, join, sql
from airflow_provider_sqoopy.engine.errors import DataError
from airflow_provider_sqoopy.engine.formats.text.writer import without_hive_delims
from airflow_provider_sqoopy.engine.jobs.imports.plan import ReadingPlan
from airflow_provider_sqoopy.engine.jobs.imports.reading import read_range
from airflow_provider_sqoopy.engine.jobs.imports.shaping import Shaper
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import Range, choose_splits
from airflow_provider_sqoopy.engine.jobs.imports.stored_columns import stored_sources
from airflow_provider_sqoopy.engine.jobs.pacer import Pacer
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.tables.base import Snapshot
from airflow_provider_sqoopy.engine.tables.digests import Digests, digests
from airflow_provider_sqoopy.engine.tables.identities import (
    Identities,
    IdentitySet,
    from_arrow,
    occurrence_numbers,
)
from airflow_provider_sqoopy.engine.tables.keys import StoredKey
from airflow_provider_sqoopy.engine.tables.layout import VALID_TO, Scope, Span

_MOST_LISTED_VALUES = 1000
_MASS_DELETE = 0.9


def compared_sources(plan: ReadingPlan, key: Sequence[str] = ()) -> list[str]:
    """The stored columns that say whether a row has changed. An added one may differ in every run."""
    return [name for name in stored_sources(plan.layout) if name in key or name not in plan.source.added]


def collations_of(source: Source, key: Sequence[str], session: Session) -> dict[str, str]:
    def select(what: str) -> Sql:
        return source.unfiltered().relation.select(what, sql("1 = 0"))

    texts = [
        c for c in map(source.column, filter(source.is_plain, key)) if c.type == "string" and not c.holds
    ]
    forms = {c.name: session.collation(select, source.relation.expression(c.name), c) for c in texts}
    return {name: form for name, form in forms.items() if form}


def folds_of(collations: Mapping[str, str], run: Run) -> dict[str, Collation]:
    return {name: Collation(form, run.database, run.control) for name, form in collations.items()}


def rows_with_keys(source: Source, keys: pa.Table) -> Sql:
    """A condition that an index can serve, and that holds for these rows and perhaps for others."""
    conditions = []
    for name in filter(source.is_plain, keys.column_names):
        column, expression, values = (
            source.column(name),
            source.relation.expression(name),
            pc.unique(keys[name]),
        )
        if column.holds == "timestamp" or column.is_instant or column.type in ("timestamp", "float"):
            continue  # A value that was read may not find its row again, as in the hour that repeats.
        if not len(values):
            return sql("1 = 0")
        if len(values) <= _MOST_LISTED_VALUES:
            conditions.append(sql("{} IN ({})", expression, join(", ", map(Value.of, values.to_pylist()))))
        elif column.type not in ("string", "binary"):
            conditions.append(
                sql("{} BETWEEN {} AND {}", expression, *map(Value.of, pc.min_max(values).as_py().values()))
            )
    return all_of(*conditions) or sql("1 = 1")


class BothSides:
    """Batches have the source's column names, and the types that the table stores."""

    def __init__(
        self,
        plan: ReadingPlan,
        session: Session,
        run: Run,
        snapshot: Snapshot,
        key: Sequence[str],
        collations: Mapping[str, str],
    ) -> None:
        self.session, self.snapshot, self.key = session, snapshot, key
        self.target_rows = 0
        """How many have been read so far."""
        self._plan, self._run, self._collations = plan, run, collations
        self._layout, self._shaper = plan.layout, Shaper(plan)
        self._columns = {column.source: column for column in plan.layout.columns}
        self._routed = {part.source: n for n, part in enumerate(plan.layout.partition_keys)}

    def source(self, source: Source, validate: bool = False) -> Iterator[pa.RecordBatch]:
        """Rows as the database has them, on this session, and as gently as the job would read them."""
        options, run, session = self._plan.job.splitting, replace(self._run, mode="one_task"), self.session
        single = replace(options, num_mappers=1, split_by=options.split_by if options.throttle else ())
        splits = choose_splits(single, source, session, run, split=False)
        pacer = Pacer(options.throttle, run.replicas) if options.throttle else None
        was_in_snapshot = session.in_snapshot
        for rows in read_range(session, source, splits, Range(), pacer, run, validate):
            if rows.fault:
                names = [name for name in self._shaper.row_names if name in rows.batch.schema.names]
                row = ", ".join(f"{name} = {rows.batch.column(name)[rows.fault.row]}" for name in names)
                raise DataError(f"In {source.label}{row and f', in the row with {row}'}: {rows.fault}")
            if len(rows.batch):
                yield rows.batch
        if session.in_snapshot and not was_in_snapshot:
            session.end_snapshot()

    def as_stored(self, batch: pa.RecordBatch, names: Sequence[str]) -> pa.RecordBatch:
        def stored(name: str) -> pa.Array:
            if name not in self._columns:
                return self._shaper.routing(batch, self._layout.partition_keys[self._routed[name]])
            array, text = self._shaper.stored(batch, self._columns[name]), self._layout.format.text
            return without_hive_delims(array, text) if text and pa.types.is_string(array.type) else array

        return pa.record_batch(list(map(stored, names)), list(names))

    def target(
        self, names: Sequence[str], scope: Scope, span: Span | None = None
    ) -> Iterator[pa.RecordBatch]:
        """With a `span`, only the rows whose value of `Layout.spanned` lies in it."""
        spanned = self._layout.spanned
        wanted = [self._columns[name].name for name in names if name in self._columns]
        ended = [self._columns[VALID_TO].name] if self._layout.has_versions else []
        for partition, batch in self.snapshot.rows(self._layout, [*wanted, *ended], span, scope):
            self.target_rows += len(batch)
            if ended:
                batch = batch.filter(batch.column(*ended).is_null())
            if span and spanned:
                values = batch.column(spanned.name)
                low, high = (pa.scalar(end.python, values.type) for end in span)
                batch = batch.filter(pc.and_(pc.greater_equal(values, low), pc.less_equal(values, high)))
            arrays = [
                batch.column(self._columns[name].name)
                if name in self._columns
                else pa.repeat(pa.scalar(partition[self._routed[name]], pa.string()), len(batch))
                for name in names
            ]
            if len(batch):
                yield pa.record_batch(arrays, list(names))

    def span_of(self, batches: Iterable[pa.RecordBatch]) -> Span | None:
        """What to ask `target` for, to find the stored rows of `batches`."""
        name = self._layout.spanned and self._layout.spanned.source
        ends: list[Any] = []
        for batch in batches if name else ():
            ends += (
                pc.min_max(batch[name], skip_nulls=False).as_py().values()
                if name in batch.schema.names
                else [None]
            )
        return (Value.of(min(ends)), Value.of(max(ends))) if ends and None not in ends else None

    @cached_property
    def _stored_key(self) -> StoredKey:
        return StoredKey(self._layout, self.key, folds_of(self._collations, self._run))

    def identify(self, stored: pa.RecordBatch) -> Identities:
        return self._stored_key.identify(stored.select(self._stored_key.sources).columns)

    def with_keys(self, stored: pa.RecordBatch) -> pa.RecordBatch:
        """Without the rows that have NULL in the key, as those from before it was one do."""
        if not any(stored.column(name).null_count for name in self.key):
            return stored
        is_whole = np.all([stored.column(name).is_valid().to_numpy(False) for name in self.key], axis=0)
        return stored.filter(is_whole)


def row_digests(identities: pa.Array, stored: pa.RecordBatch, contents: Sequence[str]) -> Digests:
    return digests([identities, *stored.select(contents).columns])


def latest_rows(batches: Iterable[pa.RecordBatch], identity: str, check: str) -> Iterator[pa.RecordBatch]:
    """Of the rows that share an identity, the one that a merge keeps."""
    if batches := list(batches):
        rows = pa.concat_batches(batches)
        rows = rows.take(pc.array_sort_indices(rows.column(check), order="descending"))
        yield rows.filter(occurrence_numbers(from_arrow(rows.column(identity))) == 0)


def require_no_mass_delete(source: Source, deleted: int, stored: int) -> None:
    if deleted and deleted >= _MASS_DELETE * stored:
        raise DataError(
            f"Nothing was written: {source.label} lacks {deleted:,} of the target's {stored:,} rows, "
            "as between a TRUNCATE and its new load. Run again once the table is complete. "
            "If the rows are meant to go, set allow_mass_delete=True."
        )


def until_all_found(
    target: Iterable[pa.RecordBatch], source: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """`target` up to where it has matched every row of `source`, by the digest in their first columns.

    Files that other programs wrote may hold any row, and are then opened only if one is missing.
    """
    asked, missing = np.unique(
        np.concatenate([from_arrow(batch.column(0)) for batch in source]), return_counts=True
    )
    wanted = IdentitySet([asked])
    for batch in target:
        yield batch
        np.subtract.at(missing, wanted.places(from_arrow(batch.column(0))), 1)
        if missing.max() <= 0:
            return
