"""Planning a run that follows the log. It fetches the changed rows on one snapshot, into notes."""

from dataclasses import replace

from airflow_provider_sqoopy.engine.databases.base import Session
from airflow_provider_sqoopy.engine.databases.change_log import ChangeLog, Changes, Doubt, UnreadableLogError
from airflow_provider_sqoopy.engine.databases.labels import database_of
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.catching_up import catching_up
from airflow_provider_sqoopy.engine.jobs.imports.changed_rows import (
    changed_rows,
    is_filter_restless,
    open_log,
)
from airflow_provider_sqoopy.engine.jobs.imports.comparing import BothSides, collations_of
from airflow_provider_sqoopy.engine.jobs.imports.plan import anchors_of_group
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import choose_splits
from airflow_provider_sqoopy.engine.jobs.increments import assumptions
from airflow_provider_sqoopy.engine.jobs.increments.last_value import START_OVER
from airflow_provider_sqoopy.engine.jobs.increments.log.comparison import Comparer, DriftError
from airflow_provider_sqoopy.engine.jobs.increments.mark import Audit, Mark, Provenance
from airflow_provider_sqoopy.engine.jobs.increments.notes import Notes
from airflow_provider_sqoopy.engine.jobs.increments.plan import Findings, IncrementPlan
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.tables.base import Snapshot, Table
from airflow_provider_sqoopy.engine.tables.identities import IdentitySet


def with_log_marks(plan: IncrementPlan, snapshot: Snapshot, session: Session) -> IncrementPlan:
    """Stops where the target is not this source's mirror. Otherwise `doubt` says what needs comparing."""
    options, source, start = plan.job.increment, plan.source, plan.start
    if set(plan.key) - set(source.origin) != set(source.key):
        raise OptionError(f"The log finds rows by the primary key of {source.label}. Remove merge_key.")
    assert plan.end.provenance
    own = replace(plan.end.provenance, scope=plan.layout.static_partition)
    by = source.key if all(map(source.is_plain, source.key)) else ()
    has_wall_clocks = any(column.is_instant and column.type != "timestamptz" for column in source.imported)
    end = replace(
        plan.end,
        zone=session.zone_name() if has_wall_clocks else "",
        provenance=own,
        identity={name: source.column(name).type for name in source.contents},
        audit=start.audit if start.commit and start.audit.by == by else Audit(by=by),
    )
    assumptions.superseded_states(options, plan.name, own, start, snapshot)
    loss = snapshot.loss(plan.layout, start.commit) if start.commit else None
    if loss and (loss.is_overwrite or options.history):
        raise OptionError(f"The target no longer holds the rows of earlier runs: {loss.cause}. {START_OVER}.")
    doubts = [Doubt(loss.cause)] if loss else []
    if start.provenance:
        if cause := _edit(start.provenance, own):
            if not options.accept_changes:
                raise OptionError(
                    f"The source of {plan.name} has changed: {cause}. Nothing was written. "
                    "Run once with accept_changes=True to make the target equal to it."
                )
            doubts.append(Doubt(cause))
        if start.provenance.filter != own.filter:
            doubts.append(Doubt("its filter has other values"))
        if start.zone != end.zone:
            doubts.append(Doubt("the session has another time zone"))
        if start.provenance.key != own.key:
            doubts.append(Doubt("its key has changed"))
        if start.provenance.partition != own.partition:
            doubts.append(Doubt("it writes another partition"))
    elif snapshot.has_data(plan.layout) and not options.full_refresh:
        doubts.append(Doubt("the target has rows from before the log was followed", "gap"))
    if _has_other_columns(start, end):
        doubts.insert(0, Doubt("a column is new or has another type"))
    if start.commit and is_filter_restless(plan.job.source):
        doubts.append(Doubt("its filter depends on more than the row"))
    return replace(
        plan,
        start=replace(start, audit=end.audit),
        end=end,
        doubt=Doubt.gravest(doubts),
        accepts_loss=bool(loss),
    )


def _edit(earlier: Provenance, own: Provenance) -> str | None:
    # Another host may be the same source after a failover.
    if earlier.differs(own, "table") or database_of(earlier.database) != database_of(own.database):
        return f"earlier runs read {earlier.label} of {earlier.database}"
    return "its filter is not the one that earlier runs used" if earlier.differs(own, "filter") else None


def _has_other_columns(start: Mark, end: Mark) -> bool:
    return bool(start.commit) and not end.identity.items() <= start.identity.items()


def with_logged_rows(
    plan: IncrementPlan, run: Run, table: Table, snapshot: Snapshot, session: Session, plan_id: str
) -> IncrementPlan:
    source = plan.source
    plan = replace(plan, collations=collations_of(source, plan.key, session))
    with open_log(source, session, plan.job.increment.log_slot, run) as log:
        if not (plan.start.position or plan.doubt):
            return _first_load(plan, log, session, run)
        changes = log.follow(plan.start.position or log.position(), source.select())
        end = replace(plan.end, position=changes.position)
        plan = replace(
            plan, end=end, doubt=Doubt.gravest([plan.doubt, changes.doubt]), lag_bytes=changes.lag_bytes
        )
        sides = BothSides(plan, session, run, snapshot, plan.key, plan.collations)
        plan = _with_changes(plan, changes, sides, Notes(table, plan_id), run)
    return plan.without_reading()


def _first_load(plan: IncrementPlan, log: ChangeLog, session: Session, run: Run) -> IncrementPlan:
    position = log.position()
    splits = choose_splits(plan.job.splitting, plan.source, session, run)
    plan = replace(plan, splits=splits, end=replace(plan.end, position=position))
    if not plan.source.origin:  # Shards are not one moment in any case.
        plan = catching_up(plan, log, position, plan.job.increment.log_slot)
    return replace(plan, anchors=anchors_of_group(plan.source, splits, session, run))


def _with_changes(
    plan: IncrementPlan, changes: Changes, sides: BothSides, notes: Notes, run: Run
) -> IncrementPlan:
    comparer, doubt = Comparer(plan, sides), plan.doubt
    is_same_server = not plan.start.provenance or plan.start.provenance.database == run.database.label
    if not doubt or doubt.kind == "deletes":
        try:
            with changed_rows(changes, plan, sides, run) as changed:
                cursor, gone = comparer.audit(changed.keys, bool(doubt), not is_same_server)
                named, gone = IdentitySet([changed.gone]), [changed.gone] if gone is None else gone
                unnamed = sum(int((~named.holds(part)).sum()) for part in gone)
                found = Findings(
                    late=notes.write("late", changed.rows()),
                    deleted=notes.write_keys("deleted", gone),
                    repaired=0 if doubt else unnamed,
                    audited=comparer.compared,
                )
                return replace(plan, found=found, end=replace(plan.end, audit=cursor))
        except UnreadableLogError as error:
            doubt = Doubt(str(error))
        except DriftError:
            doubt = Doubt(
                "the audit has found a change that is not in the log", "rows" if is_same_server else "gap"
            )
    # Files with the old columns are all written anew, so that their folder has one schema.
    is_all_stale = _has_other_columns(plan.start, plan.end) and not plan.job.target.iceberg_table
    rows, gone = comparer.differences(is_all_stale, doubt.kind == "gap")
    found = Findings(
        late=notes.write("late", rows), deleted=notes.write_keys("deleted", gone), audited=comparer.compared
    )
    return replace(plan, found=found, doubt=doubt)
