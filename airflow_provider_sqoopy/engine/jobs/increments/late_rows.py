"""The rows at or below an append's last value that its target lacks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.sql import Sql, all_of, any_of, sql
from airflow_provider_sqoopy.engine.jobs.imports.comparing import BothSides
from airflow_provider_sqoopy.engine.jobs.increments import keyless, window
from airflow_provider_sqoopy.engine.jobs.increments.audit import Drift
from airflow_provider_sqoopy.engine.jobs.increments.key_files import keys_of, known_keys, short_identities
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.spill import spilled
from airflow_provider_sqoopy.engine.tables.base import Table
from airflow_provider_sqoopy.engine.tables.identities import IdentitySet, from_arrow, identify, unmatched

_Batches = Callable[[], Iterator[pa.RecordBatch]]


class LateRows:
    """Lists the source's rows in the look-back range and the gaps, and compares them with the key files."""

    def __init__(self, plan: IncrementPlan, sides: BothSides, table: Table) -> None:
        self._plan, self._sides, self._table = plan, sides, table
        self._start, self._check = plan.start, plan.check.name
        self._expression = plan.source.relation.expression(self._check)
        self._taken: Counter[int] = Counter()

    def with_key(self, drift: Drift) -> Iterator[pa.RecordBatch]:
        """The late rows, and those that the audit has found."""
        plan, sides = self._plan, self._sides
        with spilled(self._open_rows(list(self._start.identity))) as listed:
            unknown, doubtful = self._unknown(listed)
            if len(doubtful) and sides.key:
                held = self._held_already(self._at(listed(), doubtful))
                unknown = [keys.filter(~held.holds(from_arrow(keys.column(0)))) for keys in unknown]
        late, repairs = IdentitySet(from_arrow(keys.column(0)) for keys in unknown), IdentitySet(drift.keys)
        checks = pa.chunked_array([keys.column("check") for keys in unknown], plan.check.field.type)
        condition = any_of(self._with_checks(checks), drift.condition)
        for batch in sides.source(plan.source.narrowed(condition), plan.job.validate) if condition else ():
            is_wanted = self._are_missing(batch, late)
            if repairs:
                is_wanted |= repairs.holds(identify(batch.select(sides.key).columns))
            yield batch.filter(is_wanted & ~self._start.is_new(batch.column(self._check)))

    def without_key(self) -> Iterator[pa.RecordBatch]:
        """Rows are not read twice, since a column such as NOW() would then differ."""
        with spilled(self._open_rows(())) as listed:
            unknown, doubtful = self._unknown(listed)
            late = IdentitySet(from_arrow(keys.column(0)) for keys in unknown)
            for batch in self._at(listed(), doubtful, invert=True) if late else ():
                yield batch.filter(self._are_missing(batch, late))
            if not len(doubtful):
                return
            if self._plan.check.type != "date":
                # One row in place of one other is the same row, changed.
                alone = [_occurring_once(self._at(self._keys(listed()), doubtful, "check"))]
                alone.append(_occurring_once(self._at(self._known(), doubtful, "check")))
                doubtful = doubtful.filter(
                    pc.invert(pc.and_(*(pc.is_in(doubtful, values) for values in alone)))
                )
            imported = sum(map(len, self._at(self._known(), doubtful, "check")))
            yield from keyless.new_rows(self._plan, self._sides, self._at(listed(), doubtful), imported)

    def behind_without_key(self, surplus: Sequence[pa.Array], within: Sql) -> Iterator[pa.RecordBatch]:
        if surplus:
            values = pc.unique(pa.concat_arrays(surplus))
            condition = within if values.null_count else self._with_checks(values)
            rows = self._sides.source(self._plan.source.narrowed(condition), self._plan.job.validate)
            found = keyless.new_rows(self._plan, self._sides, self._at(rows, values))
            yield from keyless.without_moved_rows(self._plan, self._sides, found)

    def _open_rows(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        start, source = self._start, self._plan.source
        if not start.last_value:
            return
        above = window.open_rows(start, self._plan.check, self._expression)
        listing = (source.only(names) if names else source).narrowed(
            all_of(above, sql("{} <= {}", self._expression, start.last_value))
        )
        for batch in self._sides.source(listing):
            yield batch.filter(start.is_open(batch.column(self._check)))

    def _unknown(self, listed: _Batches) -> tuple[list[pa.RecordBatch], pa.Array]:
        """The keys that the key files lack, and the check values at which such a row may be a changed one."""
        kind = self._plan.check.field.type
        with spilled(self._keys(listed())) as present:
            unknown = list(unmatched(present(), self._known()))
            gone = list(unmatched(self._known(), present())) if unknown else []
        new, old = (
            pc.unique(pa.chunked_array([keys["check"] for keys in side], kind)) for side in (unknown, gone)
        )
        return unknown, new.filter(pc.is_in(new, old))

    def _held_already(self, rows: Iterable[pa.RecordBatch]) -> IdentitySet:
        """Those whose key the target has, though spelled in another way or under earlier key columns."""
        sides = self._sides
        batches = list(filter(len, map(sides.with_keys, rows)))
        stored = [sides.as_stored(batch, sides.key) for batch in batches]
        asked = IdentitySet(map(sides.identify, stored))
        target = sides.target(sides.key, self._plan.written, sides.span_of(stored))
        found = asked.found_in(sides.identify(sides.with_keys(batch)) for batch in target)
        return IdentitySet(
            from_arrow(keys.column(0))[found.holds(sides.identify(own))]
            for keys, own in zip(self._keys(batches), stored, strict=True)
        )

    def _are_missing(self, batch: pa.RecordBatch, late: IdentitySet) -> NDArray[np.bool_]:
        """Of rows with one identity, only as many as are missing."""
        identities = from_arrow(next(self._keys([batch])).column(0))
        missing = late.counts(identities)
        is_late = missing > 0
        for row in () if self._plan.source.key else np.flatnonzero(is_late):
            self._taken[identities[row]] += 1
            is_late[row] = self._taken[identities[row]] <= missing[row]
        return is_late

    def _keys(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (self._comparable(keys_of(batch, self._start)) for batch in batches)

    def _known(self) -> Iterator[pa.RecordBatch]:
        return map(self._comparable, known_keys(self._start, self._table, self._start.floor))

    def _comparable(self, keys: pa.RecordBatch) -> pa.RecordBatch:
        checks = keys["check"].cast(self._plan.check.field.type)  # It may have been widened since.
        return pa.record_batch([short_identities(keys), checks], ["identity", "check"])

    def _at(
        self, batches: Iterable[pa.RecordBatch], values: pa.Array, name: str = "", invert: bool = False
    ) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            is_at = pc.is_in(batch.column(name or self._check), values)
            if len(found := batch.filter(pc.invert(is_at) if invert else is_at)):
                yield found

    def _with_checks(self, values: pa.Array) -> Sql:
        return window.rows_with_checks(
            values, self._start, self._plan.check, self._expression, self._sides.session
        )


def _occurring_once(keys: Iterable[pa.RecordBatch]) -> pa.Array:
    counts = pc.value_counts(pa.concat_arrays([batch.column("check") for batch in keys]))
    return counts.field("values").filter(pc.equal(counts.field("counts"), 1))
