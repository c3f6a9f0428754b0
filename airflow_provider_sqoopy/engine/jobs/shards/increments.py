"""Reading an increment of shards. Each is planned and read as a table of its own."""

import json
import zipfile
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.base import Database, Session
from airflow_provider_sqoopy.engine.databases.lending import lending
from airflow_provider_sqoopy.engine.databases.shared_log import read_logs_once
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import Range
from airflow_provider_sqoopy.engine.jobs.imports.transfer import RangeResult, note_files
from airflow_provider_sqoopy.engine.jobs.increments.commit import draft_change
from airflow_provider_sqoopy.engine.jobs.increments.key_files import MissingKeysError
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.jobs.increments.planning import plan_bounds, with_rows
from airflow_provider_sqoopy.engine.jobs.increments.row_filter import NotedRowsTransfer, row_filter_of
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.jobs.shards.imports import ShardTransfer
from airflow_provider_sqoopy.engine.jobs.shards.increment_commit import DELETED, FOUND, GROUP_FILE
from airflow_provider_sqoopy.engine.jobs.shards.increment_planning import job_of
from airflow_provider_sqoopy.engine.jobs.shards.likeness import (
    Traits,
    naming,
    require_alike,
    require_hidden_alike,
    traits_of,
)
from airflow_provider_sqoopy.engine.jobs.shards.listing import Shard
from airflow_provider_sqoopy.engine.jobs.shards.marks import (
    folder_of,
    shard_marks,
    write_mark,
    writing,
)
from airflow_provider_sqoopy.engine.jobs.shards.views import ShardedTarget, ShardTable
from airflow_provider_sqoopy.engine.tables.base import Change, Table
from airflow_provider_sqoopy.engine.tables.identities import to_arrow
from airflow_provider_sqoopy.engine.tables.layout import VALID_FROM, VALID_TO

_COUNTS = ("late_rows", "repaired", "deleted")


class ShardIncrements(ShardTransfer):
    """Leaves the new marks of each group beside its files."""

    def __init__(self, plan: IncrementPlan, run: Run, table: Table) -> None:
        super().__init__(plan, run, table.open_staging(plan.id))
        self._whole = plan

    def shaped_rows(
        self, database: Database, part: Range, attempt: str, counts: Counter[str], control: Control
    ) -> Generator[pa.RecordBatch, None, None]:
        plan, found = self._whole, Counter[str]()
        table = plan.table(self._run.under(control))
        snapshot = table.snapshot()
        if plan.is_overtaken(snapshot):
            raise MissingKeysError("Another run of this increment committed first.")
        with ExitStack() as stack:
            marks = stack.enter_context(shard_marks(table, plan.start))
            target = ShardedTarget(table, snapshot, marks, plan.source.origin[0], self._group(part))
            stack.enter_context(target).layout = plan.layout
            archive = stack.enter_context(writing(self._staging.home / attempt / GROUP_FILE))
            session = stack.enter_context(database.session(control))
            stack.enter_context(read_logs_once([shard.quoted for shard in self._group(part)]))
            for number in range(*part.shards or (0, 0)):
                control.check()
                shard = self._shards[number]
                run = shard.run(self._run).under(control)
                with naming(shard), target.view(shard, is_new=bool(plan.start.commit)) as view:
                    own = self._plan_of_shard(number, run, view, session)
                    results = []
                    if own.labels:
                        home, row_filter = view.staging(plan.id), row_filter_of(own, view)
                        one = (
                            NotedRowsTransfer(own, run, home, row_filter)
                            if own.has_all_rows
                            else self.for_shard(own, run, home, row_filter)
                        )
                        lent = lending(database, session)
                        yield from one.shaped_rows(lent, own.splits.ranges[0], "read", counts, control)
                        note_files(home / "read", [])
                        results = [
                            RangeResult(
                                plan_id=plan.id, split=0, attempt="read", rows=0, bytes=0, zero_dates=0
                            )
                        ]
                    if session.in_snapshot:
                        session.end_snapshot()
                    change = draft_change(own, results, run, view, view.snapshot())
                    assert isinstance(change, Change)
                    _keep(change, shard, view, archive)
                    found.update({name: change.summary[name] for name in _COUNTS if name in change.summary})
            archive.writestr(FOUND, json.dumps(found))

    def _plan_of_shard(self, number: int, run: Run, view: ShardTable, session: Session) -> IncrementPlan:
        whole, shard, state = self._whole, self._shards[number], self._whole.end.shards
        job = job_of(whole.job, shard, bool(whole.start.commit))
        own = (VALID_FROM, VALID_TO) if whole.layout.has_versions else ()
        added = {name: value for name, value in whole.source.added.items() if name not in own}
        job = replace(job, source=shard.job(whole.job, added).source)
        if state and (number - state.audit_from) % len(self._shards) >= state.audited:
            job = replace(job, increment=replace(job.increment, audit_rows=0))
        plan = plan_bounds(job, run, view, view.snapshot(), session)
        require_alike(shard, traits_of(plan.source), self._shards[0], self._traits)
        require_hidden_alike(plan, whole)
        plan = with_rows(plan, run, view, view.snapshot(), session, whole.id)
        require_alike(shard, _collations(plan), self._shards[0], _collations(whole))
        return replace(plan, id=whole.id, source=replace(plan.source, label=str(shard)))


def _collations(plan: IncrementPlan) -> Traits:
    """One merge serves all shards, so it must spell their keys in one way."""
    return {
        f"the collation of {name!r}": plan.collations.get(name, "{} by its bytes").format(name)
        for name in plan.key
    }


def _keep(change: Change, shard: Shard, view: ShardTable, archive: zipfile.ZipFile) -> None:
    assert change.state
    write_mark(archive, shard, change.state.value)
    files = {name: view.state_file(name) for name in change.state.kept_files}
    files |= {name: view.staging("") / path for name, path in change.state.new_files.items()}
    for name, file in files.items():
        archive.write(file.path, f"{folder_of(shard)}/{name}")
    if change.merge and change.merge.deleted:
        keys, sink = (
            pa.record_batch([to_arrow(change.merge.deleted.identities)], ["identity"]),
            pa.BufferOutputStream(),
        )
        with pa.ipc.new_stream(sink, keys.schema) as writer:
            writer.write_batch(keys)
        archive.writestr(DELETED + folder_of(shard), sink.getvalue().to_pybytes())
