"""Deciding what an export will do, without writing anything."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.loader import Loader, TargetTable
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.formats.data_file import DataFile
from airflow_provider_sqoopy.engine.formats.options import Text
from airflow_provider_sqoopy.engine.jobs.exports.commit import replace_condition
from airflow_provider_sqoopy.engine.jobs.exports.job import ExportJob, ScanOptions
from airflow_provider_sqoopy.engine.jobs.exports.matching import match
from airflow_provider_sqoopy.engine.jobs.exports.plan import ExportPlan
from airflow_provider_sqoopy.engine.jobs.exports.sending import sends_directly
from airflow_provider_sqoopy.engine.jobs.exports.wildcards import has_wildcards, scan_matches
from airflow_provider_sqoopy.engine.jobs.imports.job import DEFAULT_MAPPERS
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.tables.scan import Scan


def plan_export(job: ExportJob, loader: Loader, run: Run) -> ExportPlan:
    target = checked_target(job, loader)
    replace_condition(job, loader)  # So that a bad one fails before any file is read.
    source, rejects = _scan(job.source, run), job.values.reject_dir
    if rejects and f"{run.storage.locate(rejects)}/".startswith(f"{source.location}/"):
        raise OptionError(
            f"reject_dir lies in {source.location}, where its files would be read as data. Move it."
        )
    beside = run.storage.locate(source.location).parent / "_sqoopy" / "_exports"
    plan = ExportPlan(
        id=uuid.uuid4().hex,
        run_id=serial.digest((run.key, str(target.name))),
        job=job,
        source=source,
        matching=match(job.target, source, target, run),
        state_dir=str(run.storage.locate(job.state_dir) if job.state_dir else beside),
    )
    return replace(plan, splits=_splits(plan, target, loader, run))


def _scan(options: ScanOptions, run: Run) -> Scan:
    def scan_of(options: ScanOptions) -> Scan:
        return run.table(options.table_options).scan()

    if options.export_dir and has_wildcards(pattern := run.storage.locate(options.export_dir)):
        scan = scan_matches(pattern, lambda url: scan_of(replace(options, export_dir=url)))
    else:
        scan = scan_of(options)
    wanted = options.file_format
    # Sqoop's command lines give delimiters whatever the files are, so a Text demands nothing.
    for file in scan.files if isinstance(wanted, str) else ():
        if file.format != wanted:
            raise OptionError(f"{file.url} is {file.format}, not {wanted}. Leave file_format out.")
    text = wanted if isinstance(wanted, Text) else None
    return replace(
        scan,
        options=tuple(
            replace(
                o,
                text=text or o.text,
                timezone=options.timezone or o.timezone,
                skip_lines=options.skip_lines or o.skip_lines,
            )
            for o in scan.options
        ),
    )


def checked_target(job: ExportJob, loader: Loader) -> TargetTable:
    target = loader.target(TableName.parse(job.target.table))
    if target.no_rollback and job.atomic:
        raise OptionError(
            f"{target.name} {target.no_rollback}, so a failed export might not be undone. "
            "Export to a table with transactions, such as InnoDB's, or set atomic=False."
        )
    if job.target.mode == "replace" and (children := loader.cascades(target.name)):
        raise OptionError(
            f"Deleting from {target.name} would change {', '.join(children)} through a foreign key. "
            "Use mode='upsert'."
        )
    return target


def _splits(plan: ExportPlan, target: TargetTable, loader: Loader, run: Run) -> tuple[tuple[int, int], ...]:
    job = plan.job
    if job.staging_table:
        return ()
    if sends_directly(plan, target) or not loader.gains_from_staging:
        return cut(plan.source.files, 1) if job.validate else ()
    if run.is_task_group:
        return cut(plan.source.files, min(job.num_mappers or DEFAULT_MAPPERS, run.max_tasks))
    splits = cut(plan.source.files, job.num_mappers or 1)
    return splits if len(splits) > 1 or job.validate else ()


def cut(files: Sequence[DataFile], count: int) -> tuple[tuple[int, int], ...]:
    """At most `count` runs of neighbouring files, of about equal size. Their order is the files'."""
    ends = list(accumulate(file.size for file in files))
    shares = [(2 * end - file.size) * count // (2 * ends[-1]) for end, file in zip(ends, files, strict=True)]
    starts = [number for number, share in enumerate(shares) if not number or share != shares[number - 1]]
    return tuple(pairwise([*starts, len(shares)]))
