"""What a comparison reads on each side."""

from dataclasses import dataclass, replace

from airflow_provider_sqoopy.engine.databases.base import Session
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.diff.job import DiffJob
from airflow_provider_sqoopy.engine.jobs.imports.comparing import (
    collations_of,
)
from airflow_provider_sqoopy.engine.jobs.imports.mask_changes import changed_masks, with_masking
from airflow_provider_sqoopy.engine.jobs.imports.plan import ReadingPlan, plan_layout
from airflow_provider_sqoopy.engine.jobs.imports.source import Source, resolve_source
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import Splits
from airflow_provider_sqoopy.engine.jobs.imports.stored_columns import spanned_column, stored_sources
from airflow_provider_sqoopy.engine.jobs.increments.history import with_validity
from airflow_provider_sqoopy.engine.jobs.increments.mark import Mark
from airflow_provider_sqoopy.engine.jobs.increments.masked_keys import require_whole_key
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.jobs.shards.views import ShardTable
from airflow_provider_sqoopy.engine.tables.base import Snapshot
from airflow_provider_sqoopy.engine.tables.layout import Layout
from airflow_provider_sqoopy.engine.tables.options import TargetOptions


@dataclass(frozen=True, kw_only=True)
class DiffPlan(ReadingPlan):
    job: DiffJob
    key: tuple[str, ...]
    collations: dict[str, str]
    mark: Mark | None
    """Of the increment that keeps the target, if one does."""
    compared: dict[str, str | None]
    """The partitions to compare."""


def plan_diff(
    job: DiffJob, run: Run, snapshot: Snapshot, session: Session, view: ShardTable | None = None
) -> DiffPlan:
    """`view` stands in for the target, if the source is one of its shards."""
    source, compared = resolve_source(job, session), dict(job.target.partition)
    if snapshot.layout:
        job = replace(job, target=_as_written(job.target, snapshot.layout, source))
    if has_versions := bool(snapshot.layout and snapshot.layout.has_versions):
        if job.repair:
            raise OptionError(
                "A repair would not keep the target's history. Raise its increment's audit_rows instead."
            )
        source = with_validity(source, job)
    table = run.table(job.table_options)
    layout = plan_layout(
        job, view.laid_out_by(table) if view else table, snapshot, source.imported, source.comment
    )
    compared = {k: v for k, v in layout.static_partition.items() if k.lower() in map(str.lower, compared)}
    key = source.names(job.merge_key, "merge_key")
    require_whole_key(source, key)
    mark = _mark(snapshot, source, compared)
    layout = with_masking(layout, job, source, snapshot, run)
    for sentence in changed_masks(layout, snapshot, mark.masks if mark else None).values():
        raise OptionError(f"Nothing was compared: {sentence}. Give the masks that the import had.")
    key = key or (mark.provenance.key if mark and mark.provenance else ()) or source.key
    key = key and tuple(dict.fromkeys([*key, *source.origin]))
    if missing := [name for name in key if name not in stored_sources(layout)]:
        if job.merge_key:
            raise OptionError(
                f"Rows are matched on {missing[0]!r}, which is not imported. Add it to columns."
            )
        key = ()
    if job.repair and not key:
        raise OptionError(
            f"{source.label} has no imported key to repair rows by. Set merge_key, or import it again."
        )
    if job.repair and (unknown := layout.static_partition.keys() - compared.keys()):
        raise OptionError(
            f"A repair must know which {min(unknown)} a row belongs in. Name one with partition."
        )
    source = source.with_columns(lambda column: replace(column, is_matched=column.name in key))
    identity = [column.name for column in source.imported if mark and column.name in mark.identity]
    return DiffPlan(
        job=job,
        source=source.also_reading(source.column(mark.check_column).name, *identity) if mark else source,
        splits=Splits(key=None),
        layout=replace(layout, spanned=spanned_column(layout, key), has_versions=has_versions),
        key=key,
        collations=collations_of(source, key, session),
        mark=mark,
        compared=compared,
    )


def _as_written(target: TargetOptions, written: Layout, source: Source) -> TargetOptions:
    """The options need not repeat the format and the partition keys that the table has."""
    names = {column.name for column in source.imported}
    given = {name.lower(): value for name, value in target.partition.items()}
    routed = tuple(
        k.name for k in written.partition_keys if k.source in names and k.name.lower() not in given
    )
    keys = [k for k in written.partition_keys if k.transform == "identity" or not target.iceberg_table]
    fixed = {k.name: given.get(k.name.lower()) for k in keys if k.name not in routed}
    if target.target_dir or target.warehouse_dir:
        kept = written.format
        target = replace(
            target,
            file_format=kept.text or kept.name,
            compression=kept.compression,
            inline_lob_limit=kept.inline_lob_limit,
        )
        target = replace(target, partition_by=target.partition_by or routed)
    unnamed = {name: value for name, value in fixed.items() if name.lower() not in given}
    return replace(target, partition={**fixed, **target.partition} if unnamed else target.partition)


def _mark(snapshot: Snapshot, source: Source, compared: dict[str, str | None]) -> Mark | None:
    names = {column.name.lower() for column in source.available}
    marks = []
    for mark in Mark.all_of(snapshot).values():
        scope = mark.provenance.scope if mark.provenance else {}
        if mark.check_column.lower() in names and all(compared.get(key, v) == v for key, v in scope.items()):
            marks.append(mark)
    return max(marks, key=lambda mark: mark.commit, default=None)
