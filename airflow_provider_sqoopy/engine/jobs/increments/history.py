"""`history=True`: a changed row is added as a new version, and the version before it is closed."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.base import Column
from airflow_provider_sqoopy.engine.databases.sql import Value
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.comparing import compared_sources
from airflow_provider_sqoopy.engine.jobs.imports.job import ReadingJob
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.imports.stored_columns import joint_span
from airflow_provider_sqoopy.engine.jobs.increments.job import IncrementOptions
from airflow_provider_sqoopy.engine.jobs.increments.last_value import START_OVER
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.spill import Spill
from airflow_provider_sqoopy.engine.tables.base import Change, MergeRule, Snapshot
from airflow_provider_sqoopy.engine.tables.digests import digests
from airflow_provider_sqoopy.engine.tables.identities import (
    Identities,
    IdentitySet,
    are_latest,
    to_arrow,
)
from airflow_provider_sqoopy.engine.tables.layout import VALID_FROM, VALID_TO, Partition
from airflow_provider_sqoopy.engine.tables.rewriting import Rewrite
from airflow_provider_sqoopy.engine.tables.staging import StagedFile, Staging

# Every format keeps milliseconds.
_TICK = dt.timedelta(milliseconds=1)


def require_same_choice(options: IncrementOptions, snapshot: Snapshot) -> None:
    had_versions = bool(snapshot.layout and snapshot.layout.has_versions)
    if options.history != had_versions and not options.full_refresh and snapshot.has_data():
        problem = "has versions of rows. Set history=True" if had_versions else "has rows without versions"
        raise OptionError(f"The target {problem}. Use another target, or: {START_OVER.lower()}.")


def with_validity(source: Source, job: ReadingJob) -> Source:
    for column in source.imported:
        if column.name.lower() in (VALID_FROM, VALID_TO):
            raise OptionError(
                f"history adds a column {column.name}, and {source.label} has one. "
                "Leave that out with columns, or rename it in a query."
            )
    is_instant = bool(job.source.instants or job.target.iceberg_table)
    now = _now() if is_instant else _now().replace(tzinfo=None)
    kind, has_key = "timestamptz" if is_instant else "timestamp", any(c.is_key for c in source.imported)
    columns = (
        Column(name=VALID_FROM, type=kind, declared="", is_key=has_key, nullable=False),
        Column(name=VALID_TO, type=kind, declared=""),
    )
    return replace(
        source,
        available=(*source.available, *columns),
        imported=(*source.imported, *columns),
        added={**source.added, VALID_FROM: Value.of(now), VALID_TO: Value.of(None)},
    )


def _now() -> dt.datetime:
    now = dt.datetime.now(dt.UTC)
    return now.replace(microsecond=now.microsecond // 1000 * 1000)


def with_versions(
    change: Change, plan: IncrementPlan, run: Run, staging: Staging, snapshot: Snapshot
) -> Change:
    """From a change that would replace and delete rows, to one that keeps them as closed versions."""
    assert change.merge
    versions = _Versions(change.merge, plan, Rewrite(staging, change.added, run.control))
    rule = replace(change.merge, key=(*change.merge.key, VALID_FROM), latest_by=None, deleted=None)
    has_versions = not change.overwrites and snapshot.has_data(plan.layout)
    with closing(Spill[Partition]()) as ending:
        if has_versions and (change.added or change.merge.deleted):
            versions.find_ending(snapshot, ending)
        added = versions.new_files(restamps=has_versions)
        closed = [file for partition in ending.groups for file in versions.closed(partition, ending)]
    counts = {"rows": sum(file.rows for file in added), "closed": sum(file.rows for file in closed)}
    return replace(change, added=(*added, *closed), merge=rule, summary={**change.summary, **counts})


class _Versions:
    def __init__(self, rule: MergeRule, plan: IncrementPlan, rewrite: Rewrite) -> None:
        layout = plan.layout
        self._rule, self._layout, self._rewrite, self._key = rule, layout, rewrite, rule.stored_key(layout)
        self._names = {column.source: column.name for column in layout.columns}
        if not {VALID_FROM, VALID_TO} <= self._names.keys() or any(
            key.source in (VALID_FROM, VALID_TO) for key in layout.partition_keys
        ):
            raise OptionError(
                f"history needs {VALID_FROM} and {VALID_TO} as columns that choose no partition."
            )
        compared = compared_sources(plan, rule.key)
        self._contents = [self._names[name] for name in compared if name in self._names]
        self._routed = [
            n for n, key in enumerate(layout.partition_keys) if key.source in compared and not key.transform
        ]
        self._files = [file for file in rewrite.added if file.rows]
        self._moment = _now().replace(tzinfo=None)
        self._unchanged = IdentitySet([])
        self._is_latest = self._latest_rows()

    def _latest_rows(self) -> NDArray[np.bool_]:
        """Of the staged rows that share a key, only the one with the highest check value is a version."""
        if self._files and (order := self._names.get(self._rule.latest_by or "")):
            batches = [(f, b) for f in self._files for b in self._rewrite.read(f, [*self._key.names, order])]
            identities = np.concatenate(
                [self._key.of_batch(batch, file.partition) for file, batch in batches]
            )
            return are_latest(identities, pa.concat_arrays([batch.column(order) for _, batch in batches]))
        return np.ones(sum(file.rows for file in self._files), bool)

    def _staged(self) -> Iterator[tuple[StagedFile, Iterator[pa.RecordBatch]]]:
        def latest(file: StagedFile, start: int) -> Iterator[pa.RecordBatch]:
            for batch in self._rewrite.read(file):
                if len(kept := batch.filter(self._is_latest[start : (start := start + len(batch))])):
                    yield kept

        for file, end in zip(self._files, np.cumsum([file.rows for file in self._files]), strict=True):
            yield file, latest(file, end - file.rows)

    def _digests(self, batch: pa.RecordBatch, partition: Partition) -> Identities:
        routed = [pa.repeat(pa.scalar(partition[n], pa.string()), len(batch)) for n in self._routed]
        identities = to_arrow(self._key.of_batch(batch, partition))
        return digests([identities, *batch.select(self._contents).columns, *routed])

    def find_ending(self, snapshot: Snapshot, ending: Spill[Partition]) -> None:
        """Put the open versions that this run ends into `ending`."""
        keys, contents = list[Identities](), list[Identities]()
        for file, batches in self._staged():
            for batch in batches:
                keys.append(self._key.of_batch(batch, file.partition))
                contents.append(self._digests(batch, file.partition))
        changed, staged, deleted = (
            IdentitySet(keys),
            IdentitySet(contents),
            self._rule.deleted or IdentitySet([]),
        )
        span = None if deleted else joint_span(self._files)
        unchanged = []
        for partition, batch in snapshot.rows(self._layout, (), span):
            identities = self._key.of_batch(batch, partition)
            if not len(batch := batch.filter(changed.holds(identities) | deleted.holds(identities))):
                continue
            # A worker's clock may be behind that of the run before.
            for name in (VALID_FROM, VALID_TO):
                if latest := pc.max(batch.column(self._names[name])).as_py():
                    self._moment = max(self._moment, _as_utc(latest) + _TICK)
            if not len(batch := batch.filter(batch.column(self._names[VALID_TO]).is_null())):
                continue
            own = self._digests(batch, partition)
            unchanged.append(own[is_same := staged.holds(own)])
            if len(batch := batch.filter(~is_same).select(self._layout.schema.names)):
                ending.add(batch, [partition], np.zeros(len(batch), np.intp))
        self._unchanged = IdentitySet(unchanged)

    def new_files(self, restamps: bool) -> list[StagedFile]:
        for file, batches in self._staged() if restamps or not self._is_latest.all() else ():
            new = (
                batch.filter(~self._unchanged.holds(self._digests(batch, file.partition)))
                for batch in batches
            )
            self._rewrite.replace([file], (self._stamped(batch, VALID_FROM) for batch in new))
        return list(self._rewrite.added)

    def closed(self, partition: Partition, ending: Spill[Partition]) -> Sequence[StagedFile]:
        with self._rewrite.staging.files(partition) as files:
            for batch in ending.read(partition):
                files.write(self._stamped(batch, VALID_TO))
        return files.staged

    def _stamped(self, batch: pa.RecordBatch, source: str) -> pa.RecordBatch:
        position = batch.schema.get_field_index(self._names[source])
        field = batch.schema.field(position)
        moments = pa.repeat(pa.scalar(self._moment, pa.timestamp("us")), len(batch))
        return batch.set_column(position, field, moments.cast(field.type))


def _as_utc(moment: dt.datetime | str) -> dt.datetime:
    """A Hive table may keep times as text."""
    return dt.datetime.fromisoformat(str(moment)).replace(tzinfo=None)
