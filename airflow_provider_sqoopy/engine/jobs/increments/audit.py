"""Comparing the rows behind the last value with the target: a slice in each run, or all of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.sql import Sql, all_of
from airflow_provider_sqoopy.engine.jobs.imports.comparing import (
    BothSides,
    latest_rows,
    require_no_mass_delete,
    rows_with_keys,
    until_all_found,
)
from airflow_provider_sqoopy.engine.jobs.imports.splitting.keys import Key, bound_after
from airflow_provider_sqoopy.engine.jobs.increments.listings import (
    CHECK,
    IDENTITY,
    identities_of,
    keys_as_read,
    source_listing,
    target_listing,
)
from airflow_provider_sqoopy.engine.jobs.increments.mark import Audit
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.spill import spilled
from airflow_provider_sqoopy.engine.tables.identities import (
    Identities,
    IdentitySet,
    from_arrow,
    identify,
    to_arrow,
    unmatched,
)

_MOST_BYTES = 64 << 20
# Reading a row of the target costs this much less than comparing one of the source.
_TARGET_ROWS_PER_ROW = 10
_MOST_RUNS_SAVED = 20
# Opening a file costs as much as comparing so many rows. It is counted only past the fewest.
_ROWS_PER_FILE, _FEWEST_FILES = 1000, 100


@dataclass(frozen=True, kw_only=True)
class Drift:
    """Rows that the target lacks, or has in another version."""

    compared: int = 0
    condition: Sql = field(default_factory=Sql)
    """Holds for those that the run would not read anyway, and perhaps for others."""
    keys: Sequence[Identities] = ()
    """As `identify` gives them for the key's columns as they are read."""
    behind: int = 0
    """How many of them the look-back range would have missed."""


def next_slice(plan: IncrementPlan, sides: BothSides) -> tuple[Sql | None, Audit]:
    """The rows to compare in this run, if any, and where the next run goes on."""
    source, allowance = plan.source, plan.job.increment.audit_rows
    audit, by = plan.start.audit, plan.start.audit.by
    if source.size and source.size.rows and plan.job.increment.upserts:
        allowance = min(allowance, max(1, _MOST_BYTES * source.size.rows // max(source.size.bytes, 1)))
    if source.size and source.size.rows and (files := sides.snapshot.file_count()):
        most_files = max(_FEWEST_FILES, allowance // _ROWS_PER_FILE)
        if files > most_files:
            allowance = min(allowance, max(1, source.size.rows * most_files // files))
    rows = audit.saved_rows + allowance
    if not allowance or rows < audit.wait_rows:
        return None, replace(audit, saved_rows=rows)
    key = Key.of(source, by)
    end = bound_after(
        sides.session, source.unfiltered(), key, audit.after, None, min(rows, _MOST_RUNS_SAVED * allowance)
    )
    return key.between(audit.after, end), Audit(by=by, after=end)


def after_reading(audit: Audit, target_rows: int) -> Audit:
    """A slice that has read many of the target's rows makes the next one wait."""
    return replace(audit, wait_rows=target_rows // _TARGET_ROWS_PER_ROW) if target_rows else audit


def find_drift(
    plan: IncrementPlan, sides: BothSides, within: Sql, contents: Sequence[str], is_all_stale: bool = False
) -> Drift:
    """Compare by key, and by the columns `contents`. `is_all_stale` makes every row count as changed."""
    with spilled(source_listing(plan, sides, within, contents)) as listed:
        return _drift(plan, sides, listed, within, contents, is_all_stale)


def compare_all_keys(plan: IncrementPlan, sides: BothSides) -> tuple[Drift, list[Identities]]:
    """The rows that the target lacks, and the keys that only it has."""
    stored = 0

    def own_keys() -> Iterator[pa.RecordBatch]:
        nonlocal stored
        for batch in sides.target(sides.key, plan.layout.static_partition):
            stored += len(batch)
            yield pa.record_batch([to_arrow(sides.identify(batch))], [IDENTITY])

    with spilled(source_listing(plan, sides, Sql())) as listed:
        present = (batch.select([IDENTITY]) for batch in listed())
        gone = [from_arrow(batch.column(0)) for batch in unmatched(own_keys(), present, one_each=False)]
        if not plan.job.increment.allow_mass_delete:
            require_no_mass_delete(plan.source, sum(map(len, gone)), stored)
        return _drift(plan, sides, listed, Sql(), ()) if plan.start.commit else Drift(), gone


def _drift(
    plan: IncrementPlan,
    sides: BothSides,
    listed: Callable[[], Iterator[pa.RecordBatch]],
    within: Sql,
    contents: Sequence[str],
    is_all_stale: bool = False,
) -> Drift:
    start, options = plan.start, plan.job.increment

    def due() -> Iterator[pa.RecordBatch]:
        """The rows that the target should have by now, or may have."""
        batches = (
            listed() if plan.key_is_unique or not options.upserts else latest_rows(listed(), IDENTITY, CHECK)
        )
        for batch in batches:
            checks = batch.column(CHECK)
            is_due = ~start.is_new(checks)
            yield batch.filter(is_due if contents or is_all_stale else is_due & ~start.is_skipped(checks))

    if not (compared := sum(map(len, due()))):
        return Drift()
    may_stop_early = not (options.upserts or options.detect_deletes or plan.reason_to_recheck)
    target = target_listing(plan, sides, contents, sides.span_of(filter(len, due())))
    with spilled(until_all_found(target, due()) if may_stop_early else target) as held:
        has_one_each = bool(contents) and plan.written == plan.layout.static_partition
        matching = _without_doubled(held, due()) if has_one_each and not is_all_stale else held()
        differing = list(filter(len, due() if is_all_stale else unmatched(due(), matching, one_each=False)))
        if any(start.is_skipped(batch.column(CHECK)).any() for batch in differing):
            differing = list(filter(len, _wanted_or_held(plan, differing, held())))
    behind = [batch.filter(~start.is_open(batch.column(CHECK))) for batch in differing]
    to_fetch = list(filter(len, behind if options.upserts else differing))
    keys = pa.Table.from_batches([keys_as_read(b, sides.key) for b in to_fetch]) if to_fetch else None
    return Drift(
        compared=compared,
        condition=all_of(within, rows_with_keys(plan.source, keys)) if keys else Sql(),
        keys=[identify(keys_as_read(batch, sides.key).columns) for batch in differing],
        behind=sum(map(len, behind)),
    )


def _without_doubled(
    held: Callable[[], Iterator[pa.RecordBatch]], due: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """A key that another program has added a second time matches nothing, and so is merged again."""
    asked = IdentitySet(identities_of(batch) for batch in due)
    found = asked.found_in(identities_of(batch) for batch in held())
    return (batch.filter(found.counts(identities_of(batch)) == 1) for batch in held())


def _wanted_or_held(
    plan: IncrementPlan, differing: Sequence[pa.RecordBatch], held: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """A row from before the increment's start is brought up to date, but never added."""
    asked = IdentitySet(identities_of(batch) for batch in differing)
    found = asked.found_in(identities_of(batch) for batch in held)
    for batch in differing:
        is_held = found.holds(identities_of(batch))
        yield batch.filter(is_held | ~plan.start.is_skipped(batch.column(CHECK)))
