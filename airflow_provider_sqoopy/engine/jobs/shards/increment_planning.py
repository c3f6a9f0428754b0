"""Planning an increment of shards. Each shard's own plan is made later, by the connection that reads it."""

from collections.abc import Sequence
from dataclasses import replace

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.comparing import collations_of
from airflow_provider_sqoopy.engine.jobs.imports.job import DEFAULT_SHARD_COLUMN
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import Splits
from airflow_provider_sqoopy.engine.jobs.increments import assumptions
from airflow_provider_sqoopy.engine.jobs.increments.job import IncrementalJob
from airflow_provider_sqoopy.engine.jobs.increments.last_value import START_OVER
from airflow_provider_sqoopy.engine.jobs.increments.mark import Mark, ShardState
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.jobs.increments.planning import plan_bounds
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.jobs.shards.grouping import group_shards, total_size
from airflow_provider_sqoopy.engine.jobs.shards.imports import shard_list
from airflow_provider_sqoopy.engine.jobs.shards.likeness import naming
from airflow_provider_sqoopy.engine.jobs.shards.listing import Shard, list_shards, require_none_gone, unpacked
from airflow_provider_sqoopy.engine.jobs.shards.marks import shard_marks
from airflow_provider_sqoopy.engine.jobs.shards.views import ShardedTarget
from airflow_provider_sqoopy.engine.tables.base import Snapshot, Table

# The queries of a shard's audit cost at least as much as comparing so many rows.
_ROWS_PER_SHARD = 1000


def plan_shard_increments(job: IncrementalJob, run: Run, table: Table, snapshot: Snapshot) -> IncrementPlan:
    """The plan of the first shard, with marks that stand for all."""
    options, name = job.increment, assumptions.state_name(job, run, snapshot)
    logged, shards = Mark.of(snapshot, name), list_shards(job, run)
    earlier = None if options.full_refresh else logged
    is_done = bool(logged and snapshot.receipt(run.key))
    text = (run.last_value.read() or "").strip("\ufeff \t\r\n") if run.last_value else ""
    if not (is_done or options.full_refresh):
        job = _from_holder(job, name, text, logged) if text else job
        if earlier:
            _require_known_shards(job, run, earlier, shards)
    plan = _plan_of_first(job, run, table, snapshot, earlier, shards[0])
    source = replace(plan.source, label=", ".join(job.source.shards))
    layout, base = replace(plan.layout, shards=shard_list(shards, run)), logged.commit if logged else 0
    plan = replace(plan, job=job, source=source, layout=layout, name=name, base=base, reason_to_recheck="")
    if logged and is_done:
        return replace(plan, start=logged, end=logged, splits=Splits(key=None, ranges=()), is_done=True)
    own = assumptions.provenance_of(job, run, name, source, layout, plan.key, earlier)
    start = earlier or Mark(incremental=options.incremental, check_column=plan.end.check_column)
    if earlier:
        assumptions.require_same_kind(options, plan.end.check_column, earlier, own)
        if loss := snapshot.loss(layout, earlier.commit):
            raise OptionError(
                f"The target no longer holds the rows of the earlier runs of {name}: {loss.cause}. "
                f"{START_OVER}."
            )
    assumptions.superseded_states(options, name, own, start, snapshot)
    size = total_size(shards, run)
    first = (
        (earlier.shards.audit_from + earlier.shards.audited) % len(shards)
        if earlier and earlier.shards
        else 0
    )
    audited = min(len(shards), max(1, options.audit_rows // max(size.rows // len(shards), _ROWS_PER_SHARD)))
    state = ShardState(names=layout.shards.names if layout.shards else "", audit_from=first, audited=audited)
    end = replace(start, provenance=own, masks=plan.end.masks, shards=state, started_from=text or None)
    splits = group_shards(job.splitting, shards, size, run, is_whole=not earlier, has_snapshots=False)
    return replace(plan, start=start, end=end, splits=replace(splits, expected_rows=None))


def job_of(job: IncrementalJob, shard: Shard, is_continued: bool) -> IncrementalJob:
    """`initial_value` is for the shards of the first run. One that comes later is read from its start."""
    origin = (job.source.shard_column or DEFAULT_SHARD_COLUMN).lower()
    options = replace(
        job.increment,
        merge_key=tuple(name for name in job.increment.merge_key if name.lower() != origin),
        initial_value=None if is_continued else job.increment.initial_value,
    )
    return replace(shard.job(job), increment=options)


def _plan_of_first(
    job: IncrementalJob, run: Run, table: Table, snapshot: Snapshot, earlier: Mark | None, shard: Shard
) -> IncrementPlan:
    own_job, own_run = job_of(job, shard, bool(earlier)), shard.run(run)
    with (
        shard_marks(table, earlier) as marks,
        ShardedTarget(table, snapshot, marks, own_job.source.shard_column or "", [shard]) as target,
        target.view(shard, is_new=bool(earlier)) as view,
        own_run.database.session(run.control) as session,
        naming(shard),
    ):
        plan = plan_bounds(own_job, own_run, view, view.snapshot(), session)
        return replace(plan, collations=collations_of(plan.source, plan.row_key, session))


def _from_holder(job: IncrementalJob, holder: str, text: str, logged: Mark | None) -> IncrementalJob:
    """Before the first run, a bare value there is where every shard starts. Later it can mean nothing."""
    if text.startswith("{") and not logged:
        raise OptionError(
            f"The target no longer holds the rows of the earlier runs of {holder}: it was deleted or "
            f"overwritten, or it changes from run to run (use partition for that). {START_OVER}."
        )
    if not logged:
        return replace(job, increment=replace(job.increment, initial_value=text))
    if (
        logged.shards
        and '"shards"' not in text
        and text not in (job.increment.initial_value, logged.started_from)
    ):
        raise OptionError(
            f"{holder} has a last value, but each shard has its own, which the target keeps. "
            f"Remove it. {START_OVER}."
        )
    return job


def _require_known_shards(job: IncrementalJob, run: Run, earlier: Mark, shards: Sequence[Shard]) -> None:
    if not earlier.shards:
        raise OptionError(f"Earlier runs read one table or query, and not shards. {START_OVER}.")
    known = unpacked(earlier.shards.names)
    require_none_gone(job, run, known, shards)
    retired, new = set(known) - set(shards), set(shards) - set(known)
    if retired and new and not job.increment.accept_changes:
        raise OptionError(
            f"Nothing was written: {min(map(str, retired))} is no longer among the shards, and "
            f"{min(map(str, new))} is new. If a shard or its connection has only got another name, its rows "
            f"would be doubled. {START_OVER}. If the new shards have other rows, run once with "
            "accept_changes=True."
        )
