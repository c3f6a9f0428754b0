"""The change that an increment makes to its table: rows to upsert, keys to delete, and its new mark."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import TransientError
from airflow_provider_sqoopy.engine.jobs.imports.catching_up import catch_up
from airflow_provider_sqoopy.engine.jobs.imports.commit import certain_partitions, summarise
from airflow_provider_sqoopy.engine.jobs.imports.comparing import folds_of
from airflow_provider_sqoopy.engine.jobs.imports.transfer import RangeResult, staged_files
from airflow_provider_sqoopy.engine.jobs.increments.assumptions import superseded_states
from airflow_provider_sqoopy.engine.jobs.increments.gaps import is_counter, next_gaps
from airflow_provider_sqoopy.engine.jobs.increments.key_files import highest_check, read_key_file
from airflow_provider_sqoopy.engine.jobs.increments.last_value import as_json
from airflow_provider_sqoopy.engine.jobs.increments.mark import KeyFile, Mark
from airflow_provider_sqoopy.engine.jobs.increments.notes import Notes
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.jobs.increments.repeated_keys import require_new_keys
from airflow_provider_sqoopy.engine.jobs.increments.row_filter import KEYS_FILE
from airflow_provider_sqoopy.engine.jobs.increments.sources import change_source
from airflow_provider_sqoopy.engine.jobs.run import Run, Summary
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.base import Change, MergeRule, Receipt, Snapshot, State, Table
from airflow_provider_sqoopy.engine.tables.staging import Staging


class OvertakenError(TransientError):
    """The table has changed since this run was planned, in a way that calls for a new plan."""


def draft_change(
    plan: IncrementPlan, results: Sequence[RangeResult], run: Run, table: Table, snapshot: Snapshot
) -> Change | Receipt:
    options, logged = plan.job.increment, Mark.of(snapshot, plan.name)
    if logged and (receipt := snapshot.receipt(run.key)):
        return receipt
    if plan.is_overtaken(snapshot):
        raise OvertakenError("Another run of this increment committed first.")
    if (
        logged
        and not (options.full_refresh or plan.accepts_loss)
        and (loss := snapshot.loss(plan.layout, logged.commit))
    ):
        raise OvertakenError(f"Since the plan was made, {loss.cause}.")
    own = plan.end.provenance
    superseded = superseded_states(options, plan.name, own, plan.start, snapshot) if own else ()
    home, number = table.staging(plan.id), snapshot.version + 1
    added = staged_files(plan, results, run, home)
    added, summary = catch_up(plan, added, summarise(plan, results), run, table, snapshot)
    paths = (posixpath.join(result.attempt, KEYS_FILE) for result in results)
    new_files = {
        f"{number}-{n}.parquet": p for n, p in enumerate(paths) if home.store.exists((home / p).path)
    }
    kept: Sequence[KeyFile] = ()
    if not (options.follows_log or plan.end.shards):  # Each shard has key files of its own.
        changes = change_source(plan)
        noted = (keys for path in new_files.values() for keys in read_key_file(home / path))
        added, kept = () if changes.found_nothing(noted, table) else added, changes.kept_key_files()
    staging = Staging(home, plan.layout, plan.job.target.max_file_bytes)
    mark = replace(
        _with_keys(plan, kept, {name: home / path for name, path in new_files.items()}),
        commit=number,
        highest_keys=require_new_keys(plan, added, run, staging, snapshot),
    )
    return Change(
        layout=plan.layout,
        summary={
            **summary,
            "rows": sum(file.rows for file in added),
            "repaired": plan.found.repaired,
            "deleted": plan.found.deleted,
            **(_of_log(plan) if options.follows_log else _of_check_column(plan, mark)),
        },
        added=added,
        partitions=() if plan.start.commit else certain_partitions(plan),
        overwrites=options.full_refresh,
        emptied=(plan.layout.static_partition,) if options.full_refresh else (),
        merge=_merge_rule(plan, run, table) if plan.key else None,
        compact=options.compact,
        state=State(
            name=plan.name,
            value=serial.to_plain(mark),
            kept_files=tuple(file.name for file in kept),
            new_files=new_files,
            accepts_loss=plan.accepts_loss,
            replaces=superseded,
        ),
        keeps_receipt=options.full_refresh,
    )


def _of_check_column(plan: IncrementPlan, mark: Mark) -> Summary:
    last = as_json(mark.last_value)
    return {
        "late_rows": plan.found.late,
        "low": as_json(plan.start.last_value),
        "high": last,
        "last_value": last,
    }


def _of_log(plan: IncrementPlan) -> Summary:
    return {
        "position": plan.end.position and plan.end.position.text,
        "compared": plan.doubt and plan.doubt.reason,
        **({} if plan.lag_bytes is None else {"lag_bytes": plan.lag_bytes}),
    }


def _with_keys(plan: IncrementPlan, kept: Sequence[KeyFile], files: dict[str, Location]) -> Mark:
    """The end mark, with what only the rows that were read can tell."""
    start, end, upserts = plan.start, plan.end, plan.job.increment.upserts
    new = [KeyFile(name, highest_check(file)) for name, file in files.items()]
    values = [*filter(None, [end.highest]), *(file.highest for file in new)]
    if values and not upserts:  # A first load has no upper bound.
        top = max(values, key=lambda value: value.python)
        is_last = not end.last_value or top.python > end.last_value.python
        end = replace(end, highest=top, last_value=top if is_last else end.last_value)
    # In a gap, a row that shares its merge_key might be an older version.
    if end.last_value and is_counter(plan.check.field.type) and (plan.key_is_unique or not upserts):
        checks = (keys.column("check") for file in files.values() for keys in read_key_file(file))
        options = plan.job.source
        is_filtered = bool(options.query or options.where or not plan.source.is_indexed(plan.check.name))
        end = replace(end, gaps=next_gaps(start.gaps, start.last_value, end.last_value, checks, is_filtered))
    else:
        end = replace(end, gaps=())
    return replace(end, key_files=(*kept, *new))


def _merge_rule(plan: IncrementPlan, run: Run, table: Table) -> MergeRule:
    upserts = plan.job.increment.upserts
    return MergeRule(
        key=plan.key,
        upserts=upserts,
        latest_by=plan.check.name if upserts and not plan.key_is_unique else None,
        deleted=Notes(table, plan.id).read_keys("deleted") if plan.found.deleted else None,
        folds=folds_of(plan.collations, run),
    )
