"""An import as plan, transfer and commit."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from airflow_provider_sqoopy.engine.jobs.imports.catching_up import with_catch_up
from airflow_provider_sqoopy.engine.jobs.imports.commit import RangesMixedError, commit_import, refuse_early
from airflow_provider_sqoopy.engine.jobs.imports.job import ImportJob
from airflow_provider_sqoopy.engine.jobs.imports.plan import ImportPlan, plan_import
from airflow_provider_sqoopy.engine.jobs.imports.transfer import RangeResult, Transfer
from airflow_provider_sqoopy.engine.jobs.run import Run, Steps, Summary, one_result_each
from airflow_provider_sqoopy.engine.jobs.shards.imports import ShardTransfer
from airflow_provider_sqoopy.engine.tables.base import Table, new_plan_id

log = logging.getLogger(__name__)


def _plan(job: ImportJob, run: Run) -> ImportPlan:
    plan_id = new_plan_id(run.key)
    plan = plan_import(job, run)
    table = plan.table(run)
    refuse_early(plan, run, table)
    plan = with_catch_up(plan, run)
    return plan.started(plan_id, run, table)


def _transfer_of(plan: ImportPlan, run: Run, table: Table) -> Transfer:
    return (ShardTransfer if plan.job.source.shards else Transfer)(plan, run, table.open_staging(plan.id))


def _transfer(plan: ImportPlan, split: int, run: Run) -> RangeResult:
    return _transfer_of(plan, run, plan.table(run)).one_range(split, run.control)


def _commit(plan: ImportPlan, results: Sequence[RangeResult], run: Run) -> Summary:
    table = plan.table(run)
    try:
        return commit_import(plan, one_result_each(plan, results), run, table)
    except RangesMixedError as error:
        log.info("%s Importing all of them again, in this task.", error)
        return _whole(plan.job, replace(run, mode="one_task"))


def _whole(job: ImportJob, run: Run) -> Summary:
    with nullcontext(run) if job.source.shards else run.reusing_a_session() as run:
        plan = _plan(job, run)
        table = plan.table(run)
        try:
            results = _transfer_of(plan, run, table).all_ranges()
            run.control.check()
            return commit_import(plan, results, run, table)
        finally:
            table.abandon(plan.id)


STEPS = Steps(
    plan_type=ImportPlan,
    result_type=RangeResult,
    plan=_plan,
    transfer=_transfer,
    commit=_commit,
    whole=_whole,
)
