"""A plain import of shards. Its plan is that of the first shard, with groups of shards for ranges."""

from collections import Counter, defaultdict
from collections.abc import Generator, Sequence
from dataclasses import replace

import pyarrow as pa

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.control import Control, run_parallel
from airflow_provider_sqoopy.engine.databases.base import Database, Session
from airflow_provider_sqoopy.engine.databases.lending import lending
from airflow_provider_sqoopy.engine.databases.sql import join, sql
from airflow_provider_sqoopy.engine.jobs.imports.job import ImportJob
from airflow_provider_sqoopy.engine.jobs.imports.plan import (
    ImportPlan,
    ReadingPlan,
    plan_import,
    with_dates_as_stored,
)
from airflow_provider_sqoopy.engine.jobs.imports.source import resolve_source
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import Range, choose_splits
from airflow_provider_sqoopy.engine.jobs.imports.transfer import RangeResult, Transfer
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.jobs.shards.grouping import group_shards, total_size
from airflow_provider_sqoopy.engine.jobs.shards.likeness import (
    naming,
    require_alike,
    require_hidden_alike,
    traits_of,
)
from airflow_provider_sqoopy.engine.jobs.shards.listing import (
    Shard,
    list_shards,
    packed,
    require_none_gone,
    servers_of,
    unpacked,
)
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.layout import ShardList


def plan_shards(job: ImportJob, run: Run) -> ImportPlan:
    shards = list_shards(job, run)
    with naming(shards[0]):
        plan = plan_import(shards[0].job(job), shards[0].run(run))
    listed, last = shard_list(shards, run), plan.table(run).snapshot().layout
    # Another job may load other partitions from like names on its own server.
    if last and last.shards and (last.shards.database == listed.database or run.shard_databases):
        require_none_gone(job, run, unpacked(last.shards.names), shards)
    size = total_size(shards, run)
    splits = group_shards(job.splitting, shards, size, run, not plan.dates, plan.source.has_snapshots)
    splits = replace(splits, expected_rows=None) if plan.source.relation.condition else splits
    return replace(
        plan,
        job=replace(job, target=plan.job.target),
        source=replace(plan.source, label=", ".join(job.source.shards)),
        splits=splits if plan.splits.ranges else replace(splits, ranges=()),
        layout=replace(plan.layout, shards=listed),
    )


def shard_list(shards: Sequence[Shard], run: Run) -> ShardList:
    return ShardList(count=len(shards), names=packed(shards), database=serial.digest(run.database.label))


class ShardTransfer(Transfer):
    """Reads each group's shards one after the other, on one connection and into the same files."""

    def __init__(self, plan: ReadingPlan, run: Run, staging: Location) -> None:
        super().__init__(plan, run, staging)
        self._shards = unpacked(plan.layout.shards.names if plan.layout.shards else "")
        self._traits = traits_of(plan.source)

    def all_ranges(self) -> list[RangeResult]:
        splits, run = self._plan.splits, self._run
        if not splits.is_shared:
            return run_parallel(self.one_range, range(len(splits.ranges)), splits.connections, run.control)
        by_server: dict[str, list[int]] = defaultdict(list)
        for split, part in enumerate(splits.ranges):
            by_server[self._group(part)[0].server].append(split)
        servers_at_once = max(1, min(len(by_server), splits.connections))

        def read(server: str, control: Control) -> list[RangeResult]:
            database, own = servers_of(run)[server], by_server[server]
            tables = (database.dialect.table(s.table) for s in self._shards if s.server == server)
            subject = join(" UNION ALL ", (sql("SELECT 1 FROM {}", table) for table in tables))
            connections = min(len(own), splits.connections // servers_at_once)
            return self._at_one_moment(database, subject, own, connections, control)

        return [
            r
            for results in run_parallel(read, list(by_server), servers_at_once, run.control)
            for r in results
        ]

    def one_range(self, split: int, control: Control, database: Database | None = None) -> RangeResult:
        server = self._group(self._plan.splits.ranges[split])[0].server
        return super().one_range(split, control, database or servers_of(self._run)[server])

    def shaped_rows(
        self, database: Database, part: Range, attempt: str, counts: Counter[str], control: Control
    ) -> Generator[pa.RecordBatch, None, None]:
        with database.session(control) as session:
            for shard in self._group(part):
                control.check()
                with naming(shard):
                    run = shard.run(self._run).under(control)
                    one = self.for_shard(self._plan_of(shard, run, session), run)
                    was_in_snapshot = session.in_snapshot
                    yield from one.shaped_rows(
                        lending(database, session), Range(str(shard)), attempt, counts, control
                    )
                    if session.in_snapshot and not was_in_snapshot:
                        session.end_snapshot()

    def _group(self, part: Range) -> Sequence[Shard]:
        return self._shards[slice(*part.shards or (0, 0))]

    def _plan_of(self, shard: Shard, run: Run, session: Session) -> ReadingPlan:
        plan, first = self._plan, self._plan.source
        job = shard.job(plan.job, first.added)
        source = with_dates_as_stored(resolve_source(job, session), plan.layout)
        require_alike(shard, traits_of(source), self._shards[0], self._traits)
        relation = replace(source.relation, condition=first.relation.condition)
        source = replace(source, label=str(shard), relation=relation, helpers=first.helpers)
        splits = choose_splits(job.splitting, source, session, run, split=False)
        own = replace(plan, job=job, source=source, splits=splits)
        require_hidden_alike(own, plan)
        return own
