"""Keeping two sources from overwriting each other's rows in one target."""

from collections.abc import Iterable

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.databases.labels import database_of, server_of
from airflow_provider_sqoopy.engine.errors import TargetExistsError
from airflow_provider_sqoopy.engine.jobs.imports.job import ReadingJob
from airflow_provider_sqoopy.engine.jobs.imports.plan import ImportPlan
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.run import Run, dag_run_of, task_of
from airflow_provider_sqoopy.engine.tables.base import Origin


def origin_of(job: ReadingJob, source: Source, run: Run) -> Origin:
    options = job.source
    fingerprint = serial.digest(
        [run.database.label, source.label, options.query, options.where, options.parameters]
    )
    return Origin(
        run_key=run.key,
        source=source.label,
        fingerprint=fingerprint,
        database=database_of(run.database.label),
        server=server_of(run.database.label),
        connection=run.connection,
    )


def require_own_rows(plan: ImportPlan, own: Origin, earlier: Iterable[Origin]) -> None:
    """A later run may replace rows from anywhere, if asked to. One that runs beside them never means to."""
    for other in earlier:
        if other.fingerprint == own.fingerprint or other.run_key == own.run_key:
            continue
        is_same_task = task_of(other.run_key) == task_of(own.run_key)
        is_same_dag_run = dag_run_of(other.run_key) == dag_run_of(own.run_key)
        # Tasks that follow each other may use one plain folder for scratch.
        is_beside = is_same_dag_run and (is_same_task or bool(plan.layout.partition_keys))
        is_unasked = not plan.job.if_exists and not is_same_task and other.source != own.source
        if is_beside or is_unasked:
            remedy = "" if is_beside else " To replace them, set if_exists='overwrite'."
            raise TargetExistsError(
                f"Nothing was written: {own.source} would replace the rows that {other.run_key} loaded from "
                f"{other.source} into {plan.layout.root}. Give each source its own partition, "
                f"such as partition={{'source': 'a'}}, or its own target.{remedy}"
            )
