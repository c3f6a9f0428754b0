"""Telling new rows from changed ones in a source without a key, among rows that share a check value."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.sql import Sql
from airflow_provider_sqoopy.engine.errors import DataError
from airflow_provider_sqoopy.engine.jobs.imports.comparing import (
    BothSides,
    compared_sources,
    rows_with_keys,
    until_all_found,
)
from airflow_provider_sqoopy.engine.jobs.imports.stored_columns import stored_sources
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.spill import Spill, spilled
from airflow_provider_sqoopy.engine.tables.digests import Digests, digests
from airflow_provider_sqoopy.engine.tables.identities import IdentitySet, occurrence_numbers, unmatched

ID_NAME = re.compile(r"(?i:(.*_)?(id|uuid|guid))|.*[a-z](Id|ID)")
_BUCKETS = 16
_MOST_SHIFTED = 0.1

_Mask = NDArray[np.bool_]


def new_rows(
    plan: IncrementPlan, sides: BothSides, rows: Iterable[pa.RecordBatch], imported: int | None = None
) -> Iterator[pa.RecordBatch]:
    """Those of `rows` that the target lacks. They must be all that the source has at their check values.

    `imported` is how many rows with those values the target should have, if that is known.
    """
    check = plan.check.name
    names = list(dict.fromkeys([check, *compared_sources(plan)]))
    with closing(Spill[int]()) as source, closing(Spill[int]()) as target, spilled(rows) as listed:
        count, held, values = sum(map(len, listed())), 0, []
        if count and check in stored_sources(plan.layout):
            for batch in listed():
                values.append(digests(sides.as_stored(batch, [check]).columns))
                source.add(batch, list(range(_BUCKETS)), values[-1] % _BUCKETS)
            wanted = IdentitySet(values)
            span = sides.span_of(sides.as_stored(batch, [check]) for batch in listed())
            for stored in sides.target(names, plan.written, span):
                own = digests([stored.column(check)])
                if (is_wanted := wanted.holds(own)).any():
                    target.add(stored.filter(is_wanted), list(range(_BUCKETS)), own[is_wanted] % _BUCKETS)
                    held += int(is_wanted.sum())
        if imported not in (None, held):
            if count > (imported or 0):
                raise _ambiguous(plan)
            return
        for bucket in source.groups:
            if batches := list(source.read(bucket)):
                batch = pa.concat_batches(batches)
                theirs = [_by_column(stored) for stored in target.read(bucket)]
                ours = _by_column(sides.as_stored(batch, names))
                is_new = pick_new(ours, np.hstack(theirs) if theirs else ours[:, :0], names)
                if is_new is None:
                    raise _ambiguous(plan)
                yield batch.filter(is_new)


def without_moved_rows(
    plan: IncrementPlan, sides: BothSides, rows: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """A row whose check value was set back is not new, if the target has its `id` as often as the source."""
    name = next((name for name in compared_sources(plan) if name.lower() == "id"), None)
    with spilled(rows) as listed:
        ids = [batch.select([name]) for batch in listed()] if name and name != plan.check.name else []
        if not (name and ids):
            yield from listed()
            return

        def digested(stored: pa.RecordBatch) -> Digests:
            return digests([stored.column(name)])

        condition = rows_with_keys(plan.source, pa.Table.from_batches(ids).drop_null())
        in_source = sides.source(plan.source.only([name]).narrowed(condition))
        source = IdentitySet(digested(sides.as_stored(batch, [name])) for batch in in_source)
        target = IdentitySet(
            own[source.holds(own)] for own in map(digested, sides.target([name], plan.written))
        )
        for batch in listed():
            own = digested(sides.as_stored(batch, [name]))
            yield batch.filter((source.counts(own) > target.counts(own)) | ~source.holds(own))


def audit(plan: IncrementPlan, sides: BothSides, within: Sql) -> tuple[int, list[pa.Array]]:
    """How many rows were compared, and the check values at which the source has more than the target."""
    start, check = plan.start, plan.check.name

    def listing() -> Iterator[pa.RecordBatch]:
        for batch in sides.source(plan.source.only([check]).narrowed(within)):
            checks = batch.column(check)
            batch = batch.filter(~(start.is_open(checks) | start.is_new(checks) | start.is_skipped(checks)))
            stored = sides.as_stored(batch, [check]).column(0)
            yield pa.record_batch(
                [digests([stored]), stored, batch.column(check)], ["digest", check, "as read"]
            )

    with spilled(listing()) as listed:
        if not (compared := sum(map(len, listed()))):
            return 0, []
        target = sides.target([check], plan.written, span := sides.span_of(listed()))
        digested = (pa.record_batch([digests(batch.columns)], ["digest"]) for batch in target)
        with spilled(until_all_found(digested, listed())) as held:
            surplus = [batch.column("as read") for batch in unmatched(listed(), held())]
            gone = sum(map(len, unmatched(held(), listed()))) if surplus and span else 0
    if min(sum(map(len, surplus)), gone) > max(_MOST_SHIFTED * compared, 1):
        raise DataError(
            f"Nothing was written: many imported rows of {plan.source.label} now have another {check}, so "
            "they cannot be told from new ones. Set merge_key to the columns that identify a row."
        )
    return compared, surplus


def pick_new(source: Digests, target: Digests, names: Sequence[str]) -> _Mask | None:
    """Which source rows are new, or None if that is ambiguous. Each side has a line of digests per column.

    The first column is the check column. One that is named like an id is taken for the key. Otherwise
    rows are counted, and those that are least like any of the target's are the new ones.
    """
    for column in (n for n, name in enumerate(names) if n and ID_NAME.fullmatch(name)):
        ours, theirs = _joined(source, [0, column]), _joined(target, [0, column])
        # A newer column is NULL in the target's older rows.
        is_filled = digests([pa.nulls(1, pa.int64())])[0] not in target[column]
        if is_filled and not (occurrence_numbers(ours).any() or occurrence_numbers(theirs).any()):
            return ~np.isin(ours, theirs)
    is_left = IdentitySet([source[0]]).counts(source[0]) > IdentitySet([target[0]]).counts(source[0])
    variety = [len(np.unique(line)) for line in target]
    target = target[:, np.isin(target[0], source[0][is_left])]
    columns = list(range(len(names)))
    while target.shape[1]:
        left = source[:, is_left]
        ours, theirs = _joined(left, columns), _joined(target, columns)
        is_matched = occurrence_numbers(ours) < IdentitySet([theirs]).counts(ours)
        # Rows that are alike in these columns, of which only some are matched, must be alike in all.
        whole, is_split = (
            _joined(left, range(len(names))),
            np.isin(ours, np.intersect1d(ours[is_matched], ours[~is_matched])),
        )
        if len(np.unique(whole[is_split])) > len(np.unique(ours[is_split])):
            return None
        is_left[np.flatnonzero(is_left)[is_matched]] = False
        target = target[:, occurrence_numbers(theirs) >= IdentitySet([ours]).counts(theirs)]
        left = source[:, is_left]
        if shared := {n: np.isin(_joined(target, [0, n]), _joined(left, [0, n])).sum() for n in columns[1:]}:
            columns.remove(min(shared, key=lambda n: (shared[n], variety[n], -n)))
    return is_left


def _by_column(stored: pa.RecordBatch) -> Digests:
    return np.array([digests([column]) for column in stored.columns])


def _joined(lines: Digests, columns: Iterable[int]) -> Digests:
    return digests([pa.array(lines[column]) for column in columns])


def _ambiguous(plan: IncrementPlan) -> DataError:
    return DataError(
        f"Nothing was written: {plan.source.label} has no key, and among rows with one {plan.check.name} "
        "the new cannot be told from the changed. Set merge_key to the columns that identify a row."
    )
