"""Bringing ranges that were read at different times to one moment, by fetching again what the log names."""

import logging
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.change_log import ChangeLog, LogPosition, UnreadableLogError
from airflow_provider_sqoopy.engine.databases.shared_log import read_logs_once
from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.engine.jobs.imports.changed_rows import (
    changed_rows,
    is_filter_restless,
    open_log,
)
from airflow_provider_sqoopy.engine.jobs.imports.comparing import (
    BothSides,
    collations_of,
    folds_of,
)
from airflow_provider_sqoopy.engine.jobs.imports.plan import CatchUp, ReadingPlan
from airflow_provider_sqoopy.engine.jobs.imports.routing import write_partitions
from airflow_provider_sqoopy.engine.jobs.imports.shaping import Shaper
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import cores
from airflow_provider_sqoopy.engine.jobs.imports.stored_columns import stored_sources
from airflow_provider_sqoopy.engine.jobs.run import Run, Summary
from airflow_provider_sqoopy.engine.tables.base import Snapshot, Table
from airflow_provider_sqoopy.engine.tables.identities import IdentitySet
from airflow_provider_sqoopy.engine.tables.keys import StoredKey
from airflow_provider_sqoopy.engine.tables.rewriting import Rewrite
from airflow_provider_sqoopy.engine.tables.staging import StagedFile, Staging

log = logging.getLogger(__name__)

P = TypeVar("P", bound=ReadingPlan)

# With no more, one connection is as fast as several.
_FEW_CORES = 2


def with_catch_up(plan: P, run: Run) -> P:
    """For a plain import, which does without the log if it may not read it."""
    key = set(plan.source.key)
    if _needs_log(plan) and not plan.job.source.shards and key and key <= set(stored_sources(plan.layout)):
        with (
            suppress(PermanentError),
            read_logs_once(()),
            run.database.session(run.control) as session,
            open_log(plan.source, session, None, run) as changes,
        ):
            if not (plan.splits.is_shared and changes.proves_snapshots):
                return catching_up(plan, changes, changes.position(), None)
    return plan


def catching_up(plan: P, changes: ChangeLog, position: LogPosition, slot: str | None) -> P:
    """`position` is from before any range is read."""
    splits = plan.splits
    if not _needs_log(plan) or (splits.is_shared and (changes.proves_snapshots or changes.may_cascade)):
        return plan
    catch_up = CatchUp(position=position, slot=slot, is_required=splits.is_shared)
    return replace(plan, catch_up=catch_up, splits=replace(splits, is_shared=False, is_one_moment=False))


def _needs_log(plan: ReadingPlan) -> bool:
    splits, options = plan.splits, plan.job.splitting
    if options.consistent is False or is_filter_restless(plan.job.source) or not plan.source.has_snapshots:
        return False
    return not splits.is_one_moment or (
        splits.is_shared and bool(options.num_mappers or cores() > _FEW_CORES)
    )


def catch_up(
    plan: ReadingPlan,
    files: Sequence[StagedFile],
    summary: Summary,
    run: Run,
    table: Table,
    snapshot: Snapshot,
) -> tuple[tuple[StagedFile, ...], Summary]:
    """The files and the summary to commit. The staged ones stay as they are, so that it can be done again."""
    source, wanted = plan.source, plan.catch_up
    if not wanted:
        return tuple(files), summary
    staging = Staging(table.staging(plan.id), plan.layout, plan.job.target.max_file_bytes)
    with (
        read_logs_once(()),  # A reading that others share may end before the ranges did.
        run.database.session(run.control) as session,
        open_log(source, session, wanted.slot, run) as change_log,
    ):
        collations = collations_of(source, source.key, session)
        sides = BothSides(plan, session, run, snapshot, source.key, collations)
        changes = change_log.follow(wanted.position, source.select())
        try:
            if changes.doubt:
                raise UnreadableLogError(changes.doubt.reason)
            with changed_rows(changes, plan, sides, run) as changed:
                key = StoredKey(plan.layout, source.key, folds_of(collations, run))
                kept = _without(changed.keys, key, files, Rewrite(staging, files, run.control))
                files, count = [*kept, *_staged(plan, changed.rows(), staging, run)], len(changed.keys)
        except UnreadableLogError as error:
            if not wanted.is_required:
                log.info("The ranges cannot be brought to one moment, since %s.", error)
                return tuple(files), summary
            log.info("Reading all rows again, on one connection, since %s.", error)
            files = _staged(plan, sides.source(source, plan.job.validate), staging, run)
            count = sum(file.rows for file in files) or 1
    summary = {**summary, "rows": sum(file.rows for file in files), "one_moment": True}
    return tuple(files), summary | ({"caught_up": count} if count else {})


def _without(
    changed: IdentitySet, key: StoredKey, files: Sequence[StagedFile], rewrite: Rewrite
) -> list[StagedFile]:
    for file in (file for file in files if changed and file.rows):
        if any(
            changed.holds(key.of_batch(batch, file.partition)).any()
            for batch in rewrite.read(file, key.names)
        ):
            rows = (
                batch.filter(~changed.holds(key.of_batch(batch, file.partition)))
                for batch in rewrite.read(file)
            )
            rewrite.replace([file], rows)
    return list(rewrite.added)


def _staged(
    plan: ReadingPlan, rows: Iterable[pa.RecordBatch], staging: Staging, run: Run
) -> list[StagedFile]:
    shaper = Shaper(plan)
    shaped = map(shaper.shape_naming_rows, filter(len, rows))
    folder = f"caught-up-{uuid.uuid4().hex[:12]}"
    return write_partitions(shaped, staging, folder, shaper.write, run.control)
