"""An export as plan, transfer and commit."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from airflow_provider_sqoopy.engine.control import (
    Control,
    in_background,
    run_parallel,
    supervise,
    with_retries,
)
from airflow_provider_sqoopy.engine.databases.loader import Loader
from airflow_provider_sqoopy.engine.databases.registry import loader_for
from airflow_provider_sqoopy.engine.errors import OptionError, PermanentError, SourceChangedError, SqoopyError
from airflow_provider_sqoopy.engine.jobs.exports import staging
from airflow_provider_sqoopy.engine.jobs.exports.commit import ExportCommit
from airflow_provider_sqoopy.engine.jobs.exports.corrections import as_transferred, with_corrected_files
from airflow_provider_sqoopy.engine.jobs.exports.job import ExportJob
from airflow_provider_sqoopy.engine.jobs.exports.journal import open_journal
from airflow_provider_sqoopy.engine.jobs.exports.plan import ExportPlan, Staged, Tally
from airflow_provider_sqoopy.engine.jobs.exports.planning import checked_target, plan_export
from airflow_provider_sqoopy.engine.jobs.exports.sending import Load, target_write
from airflow_provider_sqoopy.engine.jobs.run import EarlierSummary, Run, Steps, Summary, one_result_each
from airflow_provider_sqoopy.engine.plurals import counted

log = logging.getLogger(__name__)

T = TypeVar("T")

_MOST_PLANS = 5
_SWEEP_SECONDS = 5


def make_plan(job: ExportJob, run: Run) -> ExportPlan:
    made = _now()
    return _connected(lambda loader, run: _shown(_plan(job, made, loader, run), run), "Planning", run)


def _now() -> int:
    """Taken before connecting, so that a try which stalls there does not pass for a later one."""
    return time.time_ns() // 10**6


def _shown(plan: ExportPlan, run: Run) -> ExportPlan:
    run.show_plan(plan)
    return plan


def transfer(plan: ExportPlan, split: int, run: Run) -> Staged:
    return _connected(lambda loader, run: _stage(plan, split, loader, run), plan.labels[split], run)


def commit(plan: ExportPlan, results: Sequence[Staged], run: Run) -> Summary:
    return _connected(lambda loader, run: _commit(plan, results, loader, run), "The export", run)


def export(job: ExportJob, run: Run) -> Summary:
    with run.table(job.source.table_options).being_read():
        for _ in range(_MOST_PLANS - 1 if job.atomic else 0):
            try:
                return _export_once(job, run)
            except SourceChangedError as error:
                log.info("Planning again. %s", error)
        return _export_once(job, run)


def _export_once(job: ExportJob, run: Run) -> Summary:
    made, plans = _now(), list[ExportPlan]()

    def without_staging(loader: Loader, run: Run) -> Summary | None:
        # A second try keeps the plan, whose id tells it whether the first has committed.
        if not plans:
            plans.append(_shown(_plan(job, made, loader, run), run))
        return None if plans[0].splits else _commit(plans[0], (), loader, run)

    if (summary := _connected(without_staging, "The export", run)) is not None:
        return summary
    (plan,) = plans
    try:
        splits = range(len(plan.splits))
        results = run_parallel(
            lambda split, control: transfer(plan, split, run.under(control)),
            splits,
            len(splits),
            run.control,
        )
        return commit(plan, results, run)
    except BaseException:
        # No later try can use them, since it makes a plan of its own.
        _sweep_on_new_connection(plan, run)
        raise


STEPS = Steps(
    plan_type=ExportPlan, result_type=Staged, plan=make_plan, transfer=transfer, commit=commit, whole=export
)


def _connected(work: Callable[[Loader, Run], T], what: str, run: Run) -> T:
    """Do `work` on a connection of its own, and again on a new one after a transient error."""
    lost = None

    def attempt(control: Control) -> T:
        nonlocal lost
        with run.database.session(control) as session:
            loader = loader_for(session)
            if lost is not None:
                loader.end_lost(lost)
            lost = loader.identity()
            return work(loader, run.under(control))

    return supervise(lambda control: with_retries(lambda: attempt(control), what, control), run.control)


def _plan(job: ExportJob, made: int, loader: Loader, run: Run) -> ExportPlan:
    """Keep the plan's splits only if there is work for them, and tables can be made for it."""
    plan = replace(plan_export(job, loader, run), made=made)
    if run.mode == "dry_run":
        return plan
    if not plan.splits or open_journal(plan, loader, run).settled():
        return replace(plan, splits=())
    staging.sweep(plan, loader)
    target, probe = loader.target(plan.table), staging.new_name(plan)
    if not loader.create_staging(probe, target_write(plan, target)):
        if job.validate:
            raise OptionError(
                "validate checks the rows in a staging table, and none can be created here. Let the account "
                "create and drop tables, or name one in staging_table, or remove validate."
            )
        log.info("The account cannot create and drop staging tables, so one connection loads all the files.")
        return replace(plan, splits=())
    loader.drop(probe)
    Load(plan, run, loader, target).forget_rejects()
    return plan


def _stage(plan: ExportPlan, split: int, loader: Loader, run: Run) -> Staged:
    if open_journal(plan, loader, run).settled():
        log.info("This plan has been committed. To export again, clear the plan task with its downstream.")
        return Staged(plan_id=plan.id, split=split, table=None, tally=Tally())
    if run.is_task_group:
        plan = with_corrected_files(plan, plan.files_of(split), loader, run)
    target = loader.target(plan.table)
    write, name = target_write(plan, target), staging.new_name(plan)
    if not loader.create_staging(name, write):
        raise PermanentError("The account can no longer create staging tables. Clear the plan task.")
    try:
        tally = Load(plan, run, loader, target).send(
            staging.staging_write(write, name, plan), "transaction", split
        )
    except Exception:
        with suppress(SqoopyError):
            loader.drop(name)
        raise
    log.info("Staged %s: %s.", plan.labels[split], counted(tally.written, "row"))
    return Staged(plan_id=plan.id, split=split, table=name, tally=tally, files=plan.fingerprint_of(split))


def _commit(plan: ExportPlan, results: Sequence[Staged], loader: Loader, run: Run) -> Summary:
    journal = open_journal(plan, loader, run)
    summary = journal.settled()
    if summary is None:
        results = one_result_each(plan, results)
        if run.is_task_group:
            plan = as_transferred(plan, results, loader, run)
        try:
            summary = ExportCommit(
                Load(plan, run, loader, checked_target(plan.job, loader)), journal, results
            ).run()
        except PermanentError:
            staging.sweep(plan, loader)
            raise
    elif any(result.table is None for result in results):
        summary = EarlierSummary(summary)
    if not staging.sweep(plan, loader):
        _sweep_on_new_connection(plan, run)
    return summary


def _sweep_on_new_connection(plan: ExportPlan, run: Run) -> None:
    def sweep() -> None:
        with suppress(SqoopyError), run.database.session(Control()) as session:
            staging.sweep(plan, loader_for(session))

    # What a server that does not answer keeps, a later export drops.
    wait([in_background(sweep)], _SWEEP_SECONDS)
