"""An increment as plan, transfer and commit."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from airflow_provider_sqoopy.engine.errors import SourceChangedError
from airflow_provider_sqoopy.engine.jobs.imports.transfer import RangeResult, Transfer
from airflow_provider_sqoopy.engine.jobs.increments import last_value
from airflow_provider_sqoopy.engine.jobs.increments.commit import OvertakenError, draft_change
from airflow_provider_sqoopy.engine.jobs.increments.history import with_versions
from airflow_provider_sqoopy.engine.jobs.increments.job import IncrementalJob
from airflow_provider_sqoopy.engine.jobs.increments.key_files import MissingKeysError
from airflow_provider_sqoopy.engine.jobs.increments.mark import Mark
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.jobs.increments.planning import plan_increment
from airflow_provider_sqoopy.engine.jobs.increments.row_filter import NotedRowsTransfer, row_filter_of
from airflow_provider_sqoopy.engine.jobs.run import EarlierSummary, Run, Steps, Summary, one_result_each
from airflow_provider_sqoopy.engine.jobs.shards.increment_commit import (
    draft_shard_change,
    release_shard_logs,
    show_shards,
)
from airflow_provider_sqoopy.engine.jobs.shards.increments import ShardIncrements
from airflow_provider_sqoopy.engine.tables.base import Change, Receipt, Snapshot, Table, new_plan_id
from airflow_provider_sqoopy.engine.tables.staging import Staging

log = logging.getLogger(__name__)

_MOST_TRIES = 5
# What reading the target raises once another run's commit has replaced or pruned its files.
_STALE_READS = (MissingKeysError, FileNotFoundError, SourceChangedError)


def _plan(job: IncrementalJob, run: Run) -> IncrementPlan:
    plan_id = new_plan_id(run.key)
    plan = plan_increment(job, run, plan_id)
    return plan.started(plan_id, run, plan.table(run))


def _transfer_of(plan: IncrementPlan, run: Run, table: Table) -> Transfer:
    if plan.job.source.shards:
        return ShardIncrements(plan, run, table)
    kind = NotedRowsTransfer if plan.has_all_rows else Transfer
    return kind(plan, run, table.open_staging(plan.id), row_filter_of(plan, table))


def _transfer(plan: IncrementPlan, split: int, run: Run) -> RangeResult:
    table = plan.table(run)
    if not plan.is_overtaken(table.snapshot()):
        try:
            return _transfer_of(plan, run, table).one_range(split, run.control)
        except _STALE_READS:
            if not plan.is_overtaken(table.snapshot()):
                raise
    log.info("This run or another has committed since the plan was made, so there is nothing to read.")
    return RangeResult(plan_id=plan.id, split=split, attempt="", rows=0, bytes=0, zero_dates=0)


def _draft(
    plan: IncrementPlan, results: Sequence[RangeResult], run: Run, table: Table, snapshot: Snapshot
) -> Change | Receipt:
    change = (draft_shard_change if plan.job.source.shards else draft_change)(
        plan, results, run, table, snapshot
    )
    if isinstance(change, Receipt) or not plan.job.increment.history:
        return change
    staging = Staging(table.open_staging(plan.id), plan.layout, plan.job.target.max_file_bytes)
    return with_versions(change, plan, run, staging, snapshot)


def _announce(mark: Mark, plan: IncrementPlan, run: Run, table: Table) -> None:
    """Tell people, and a server that keeps its log for this increment, what is committed."""
    slot, holder = plan.job.increment.log_slot, run.last_value
    if holder and mark.shards:
        show_shards(mark, holder)
    elif holder and mark.position:
        last_value.show_position(mark.position, mark.commit, holder)
    elif holder:
        last_value.save(mark, plan.check, holder)
    if slot and mark.shards:
        release_shard_logs(plan, mark, run, table)
    elif slot and mark.position:
        run.database.release_log(mark.position, slot, run.control)


def _publish(plan: IncrementPlan, results: Sequence[RangeResult], run: Run, table: Table) -> Summary:
    earlier = table.snapshot().receipt(run.key) if run.is_task_group else None
    receipt = run.commit(table, plan.id, partial(_draft, plan, results, run, table))
    # The newest mark, which a cleared old run must not lower.
    if (run.last_value or plan.job.increment.log_slot) and (mark := Mark.of(table.snapshot(), plan.name)):
        _announce(mark, plan, run, table)
    return (
        EarlierSummary(receipt.summary)
        if receipt == earlier or receipt.plan_id != plan.id
        else receipt.summary
    )


def _commit(plan: IncrementPlan, results: Sequence[RangeResult], run: Run) -> Summary:
    table = plan.table(run)
    try:
        return _publish(plan, one_result_each(plan, results), run, table)
    except OvertakenError as error:
        log.info("%s Importing what is left, in this task.", error)
        return _whole(plan.job, replace(run, mode="one_task"))


def _whole(job: IncrementalJob, run: Run) -> Summary:
    for _ in range(_MOST_TRIES - 1):
        try:
            return _once(job, run)
        except (OvertakenError, MissingKeysError) as error:  # A newer commit also prunes key files.
            log.info("Planning again. %s", error)
    return _once(job, run)


def _once(job: IncrementalJob, run: Run) -> Summary:
    with nullcontext(run) if job.source.shards else run.reusing_a_session() as run:
        plan = _plan(job, run)
        table = plan.table(run)
        try:
            results = _transfer_of(plan, run, table).all_ranges() if plan.labels else []
            run.control.check()
            return _publish(plan, results, run, table)
        except _STALE_READS:
            if plan.is_overtaken(table.snapshot()):
                raise OvertakenError("Another run has committed while this one read the target.") from None
            raise
        finally:
            table.abandon(plan.id)


STEPS = Steps(
    plan_type=IncrementPlan,
    result_type=RangeResult,
    plan=_plan,
    transfer=_transfer,
    commit=_commit,
    whole=_whole,
)
