"""Planning an increment: where it starts and ends, and which rows it reads. It changes nothing."""

from dataclasses import replace

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.databases.base import Column, Session
from airflow_provider_sqoopy.engine.errors import DataError, OptionError
from airflow_provider_sqoopy.engine.jobs.imports import anchors
from airflow_provider_sqoopy.engine.jobs.imports.changed_rows import require_table_with_key
from airflow_provider_sqoopy.engine.jobs.imports.comparing import (
    BothSides,
    collations_of,
)
from airflow_provider_sqoopy.engine.jobs.imports.mask_changes import with_masking
from airflow_provider_sqoopy.engine.jobs.imports.plan import anchors_of_group, plan_layout
from airflow_provider_sqoopy.engine.jobs.imports.reloads import Comparison, compare
from airflow_provider_sqoopy.engine.jobs.imports.source import Source, resolve_source
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import Splits, choose_splits
from airflow_provider_sqoopy.engine.jobs.imports.stored_columns import spanned_column, stored_sources
from airflow_provider_sqoopy.engine.jobs.increments import assumptions, history, masked_keys, window
from airflow_provider_sqoopy.engine.jobs.increments.job import IncrementalJob, IncrementOptions
from airflow_provider_sqoopy.engine.jobs.increments.key_files import MissingKeysError
from airflow_provider_sqoopy.engine.jobs.increments.keyless import ID_NAME
from airflow_provider_sqoopy.engine.jobs.increments.last_value import START_OVER, starting_mark
from airflow_provider_sqoopy.engine.jobs.increments.log.planning import with_log_marks, with_logged_rows
from airflow_provider_sqoopy.engine.jobs.increments.mark import Audit, Mark, Provenance
from airflow_provider_sqoopy.engine.jobs.increments.notes import Notes
from airflow_provider_sqoopy.engine.jobs.increments.open_transactions import held_back
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan, row_key_of
from airflow_provider_sqoopy.engine.jobs.increments.sources import KINDS, change_source
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.tables.base import Snapshot, Table
from airflow_provider_sqoopy.engine.tables.layout import Layout

_NOTHING = Splits(key=None, ranges=())
_COMMITS_SHOWN = 16


def plan_increment(job: IncrementalJob, run: Run, plan_id: str = "") -> IncrementPlan:
    table = run.table(job.table_options)
    snapshot = table.snapshot()
    while True:
        try:
            if job.source.shards:  # That module builds on this one.
                from airflow_provider_sqoopy.engine.jobs.shards.increment_planning import (
                    plan_shard_increments,
                )

                return plan_shard_increments(job, run, table, snapshot)
            with run.database.session(run.control) as session:
                plan = plan_bounds(job, run, table, snapshot, session)
                return plan if plan.is_done else with_rows(plan, run, table, snapshot, session, plan_id)
        except BaseException as error:
            if plan_id and not table.access.read_only:
                table.abandon(plan_id)
            # Files or a Variable that disagree with the snapshot may be a run's that has just committed.
            if not isinstance(error, OptionError | DataError | MissingKeysError | FileNotFoundError):
                raise
            planned_on, snapshot = snapshot, table.snapshot()
            if snapshot.version == planned_on.version:
                raise


def plan_bounds(
    job: IncrementalJob, run: Run, table: Table, snapshot: Snapshot, session: Session
) -> IncrementPlan:
    """The marks that the run starts and ends with, once the source and the target are the ones it knew."""
    plan = _outline(job, run, table, snapshot, session)
    if plan.is_done:
        return plan
    if job.increment.follows_log:
        return with_log_marks(plan, snapshot, session)
    return _with_window(plan, run, snapshot, session)


def _outline(
    job: IncrementalJob, run: Run, table: Table, snapshot: Snapshot, session: Session
) -> IncrementPlan:
    """What all kinds of increment decide alike. Its end mark has no position yet."""
    options, name = job.increment, assumptions.state_name(job, run, snapshot)
    logged, source = Mark.of(snapshot, name), resolve_source(job, session)
    check = [] if options.follows_log else [window.check_column(options, source).name]
    source = source.also_reading(*check)
    if logged and (receipt := snapshot.receipt(run.key)):
        return IncrementPlan(
            job=job, source=source, splits=_NOTHING, layout=receipt.layout, name=name, base=logged.commit,
            start=logged, end=logged, is_done=True,
        )  # fmt: skip
    if options.follows_log:
        require_table_with_key(source)
    history.require_same_choice(options, snapshot)
    source = history.with_validity(source, job) if options.history else source
    layout = plan_layout(job, table, snapshot, source.imported, source.comment)
    layout = replace(with_masking(layout, job, source, snapshot, run), has_versions=options.history)
    masked_keys.require_usable_key(options, source, session)
    key = _matching_key(options, source, layout)
    source = source.with_columns(lambda column: replace(column, is_matched=column.name in key))
    row_key = row_key_of(options, source, layout, key)
    layout = replace(layout, spanned=spanned_column(layout, row_key or check))
    earlier = None if options.full_refresh else logged
    masked_keys.require_masks_of_earlier_runs(options, row_key, layout, snapshot, earlier)
    own = assumptions.provenance_of(job, run, name, source, layout, key, earlier)
    if earlier and earlier.shards:
        raise OptionError(f"Earlier runs read shards. {START_OVER}.")
    fresh = Mark(incremental=options.incremental, check_column="".join(check))
    if earlier:
        assumptions.require_same_kind(options, fresh.check_column, earlier, own)
    return IncrementPlan(
        job=job,
        source=source,
        splits=_NOTHING,
        layout=layout,
        name=name,
        base=logged.commit if logged else 0,
        start=earlier or fresh,
        end=replace(fresh, provenance=own, masks=layout.masking.rules if layout.masking else {}),
        key=key,
    )


def _with_window(plan: IncrementPlan, run: Run, snapshot: Snapshot, session: Session) -> IncrementPlan:
    job, options, name, source, layout = plan.job, plan.job.increment, plan.name, plan.source, plan.layout
    holder, text = (run.last_value.name, run.last_value.read()) if run.last_value else (name, None)
    logged, earlier = Mark.of(snapshot, name), plan.start if plan.start.commit else None
    column, row_key, own = plan.check, plan.row_key, plan.end.provenance
    assert own
    anchored_by = _anchored_by(options, source, column)
    high, found = (
        window.highest(source, column, session),
        _anchors(earlier, anchored_by, source, column, session),
    )
    cause = earlier and assumptions.changed_source(
        earlier, own, found, None if window.is_clock(column) else high
    )
    if cause and not options.accept_changes:
        raise assumptions.stop_for(cause, holder)
    if cause:
        own = replace(own, scope=own.partition if earlier and _moves(earlier, own) else own.scope)
    loss = snapshot.loss(layout, earlier.commit) if earlier else None
    start = starting_mark(options, column, logged, loss, text, holder, bool(cause), session)
    window.require_certain_start(start, column, session)
    assumptions.superseded_states(options, name, own, start, snapshot)
    if not (
        options.upserts or options.full_refresh or start.commit or start.last_value
    ) and snapshot.has_data(layout):
        raise OptionError(
            f"{layout.root} already holds data, and appending all rows could double it. "
            f"Set initial_value to the highest {column.name} that it has from this source, "
            "or run once with full_refresh=True."
        )
    reason = _reason_to_recheck(options, earlier, start, own, found, source, snapshot) or (
        cause if start.commit else ""
    )
    own_key = tuple(name for name in row_key if name not in source.origin)
    is_key_plain = all(map(source.is_plain, own_key))  # The audit remembers where it has come to.
    start = _forgetting(
        replace(start, check_column=column.name), own_key if is_key_plain else (), snapshot, layout, own
    )
    identity = KINDS[options.incremental].identity(job, start, source)
    start = replace(start, identity=identity)
    remembered = found.now if found and not cause else anchors.read_anchors(source, anchored_by, session)
    remembered = replace(remembered, restless=found.now.restless if found else ())
    end = replace(
        window.advance(options, start, high, source, column, session),
        started_from=text,
        shown=(*logged.shown, (logged.commit, logged.last_value))[-_COMMITS_SHOWN:] if logged else (),
        provenance=own,
        anchors=remembered,
        masks=plan.end.masks,
    )
    return replace(
        plan,
        source=source.also_reading(*identity),
        start=start,
        end=end,
        reason_to_recheck=reason or "",
        accepts_loss=bool(loss),
    )


def with_rows(
    plan: IncrementPlan, run: Run, table: Table, snapshot: Snapshot, session: Session, plan_id: str
) -> IncrementPlan:
    if plan.job.increment.follows_log:
        return with_logged_rows(plan, run, table, snapshot, session, plan_id)
    collations = collations_of(plan.source, plan.row_key, session)
    sides = BothSides(plan, session, run, snapshot, plan.row_key, collations)
    plan = replace(
        plan, collations=collations, end=held_back(plan.start, plan.end, plan.source, sides, run.control)
    )
    selection = change_source(plan).select(sides, table, Notes(table, plan_id))
    plan = replace(plan, found=selection.found, end=replace(plan.end, audit=selection.audit))
    if selection.condition is None:
        return plan.without_reading()
    source, splitting = plan.source.narrowed(selection.condition), plan.job.splitting
    if plan.key and [source.column(name, "split_by") for name in splitting.split_by] == [plan.check]:
        # An update would move a row between ranges.
        splitting = replace(splitting, split_by=tuple(name for name in plan.key if name not in source.origin))
    splits = choose_splits(splitting, source, session, run)
    return replace(plan, source=source, splits=splits, anchors=anchors_of_group(source, splits, session, run))


def _anchored_by(options: IncrementOptions, source: Source, check: Column) -> tuple[str, ...]:
    key = source.key or source.names(options.merge_key, "merge_key")
    if key and all(map(source.is_plain, key)):
        return key
    ids = [c.name for c in (check, *source.imported) if ID_NAME.fullmatch(c.name) and source.is_plain(c.name)]
    return tuple(dict.fromkeys([check.name, *ids[:1]]))


def _anchors(
    earlier: Mark | None, by: tuple[str, ...], source: Source, column: Column, session: Session
) -> Comparison | None:
    old = earlier and earlier.anchors
    if not old or old.by != by:
        return None
    return compare(old, source, session, column.name)


def _moves(earlier: Mark, own: Provenance) -> bool:
    was = earlier.provenance
    return bool(was and any(was.differs(own, f"partition {key}") for key in own.partition))


def _reason_to_recheck(
    options: IncrementOptions,
    earlier: Mark | None,
    start: Mark,
    own: Provenance,
    found: Comparison | None,
    source: Source,
    snapshot: Snapshot,
) -> str | None:
    if not options.upserts:
        takes_back = earlier and set(earlier.raises) - set(start.raises)
        is_reopened = earlier and takes_back and start.last_value == earlier.last_value
        return "the last value was set back over rows that a raise had skipped" if is_reopened else None
    if options.full_refresh or own.scope != own.partition or not snapshot.layout:
        return None
    if earlier and start.commit:
        known = {name.lower(): kind for name, kind in earlier.identity.items()}
        added = [c.name for c in source.imported if known.get(c.name.lower()) != c.type]
    else:
        names = {name.lower() for name in stored_sources(snapshot.layout)}
        added = [c.name for c in source.imported if c.name.lower() not in names and start.last_value]
    if added := [name for name in added if name not in source.added]:
        return f"the column {added[0]!r} is new or has another type"
    if earlier and earlier.provenance and earlier.provenance.differs(own, "selection"):
        return "the query selects other values"
    if found and (found.changed or found.reused):
        return "old rows have changed without a new check value"
    return None


def _forgetting(
    start: Mark, row_key: tuple[str, ...], snapshot: Snapshot, layout: Layout, own: Provenance
) -> Mark:
    """The audit must not bring back a dropped partition, or take old rows for new under a new key."""
    by = row_key or (start.check_column,)
    if not start.commit:
        return replace(start, audit=Audit(by=by))
    dropped = snapshot.dropped(layout, own.scope)
    digest = serial.digest(sorted(map(repr, dropped))) if dropped else ""
    if digest not in ("", start.dropped) or not set(by) <= set(start.audit.by or by):
        start = start.without_past()
    return replace(start, dropped=digest, audit=start.audit if start.audit.by == by else Audit(by=by))


def _matching_key(options: IncrementOptions, source: Source, layout: Layout) -> tuple[str, ...]:
    if not (options.upserts or options.detect_deletes):
        return ()
    key = source.names(options.merge_key, "merge_key") or source.key
    if not key:
        raise OptionError(f"{source.label} has no primary key to match rows on. Set merge_key.")
    if missing := [name for name in key if name not in stored_sources(layout)]:
        raise OptionError(f"Rows are matched on {missing[0]!r}, which is not imported. Add it to columns.")
    return (*key, *source.origin)
