"""Comparing a source with its target where the log does not tell, and a slice of them in every run."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.sql import Sql
from airflow_provider_sqoopy.engine.jobs.imports.comparing import (
    BothSides,
    compared_sources,
    require_no_mass_delete,
    rows_with_keys,
)
from airflow_provider_sqoopy.engine.jobs.increments import audit
from airflow_provider_sqoopy.engine.jobs.increments.listings import (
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
    unmatched,
)

_MOST_LISTED_KEYS = 100_000

_Batches = Callable[[], Iterator[pa.RecordBatch]]


class DriftError(Exception):
    """The target differs from its source in a row that the log has not named."""


class Comparer:
    """Compares a plan's source and target. The session of `sides` must be in a snapshot."""

    def __init__(self, plan: IncrementPlan, sides: BothSides) -> None:
        self._plan, self._sides = plan, sides
        self._contents = compared_sources(plan, sides.key)
        self.compared = 0

    def audit(
        self, changed: IdentitySet, has_deletes: bool, may_be_another_table: bool
    ) -> tuple[Audit, list[Identities] | None]:
        """Check the next slice. Returns where the next run goes on, and all keys that only the target has.

        Those are looked for only at the end of a round, or if the log may lack deletes (`has_deletes`).
        """
        plan, sides, gone = self._plan, self._sides, None
        within, cursor = self._next_slice()
        if within is not None:
            read_before = sides.target_rows
            with spilled(source_listing(plan, sides, within, self._contents)) as listed:
                self.compared = sum(len(_unnamed(batch, changed)) for batch in listed())
                if not within:  # The slice is the whole table, so its listing has all keys.
                    gone = self._gone_unless_drifted(listed, self._contents, changed, may_be_another_table)
                elif self.compared:
                    span = sides.span_of(filter(len, (_unnamed(batch, changed) for batch in listed())))
                    _require_no_drift(listed(), target_listing(plan, sides, self._contents, span), changed)
            cursor = audit.after_reading(cursor, sides.target_rows - read_before)
        if gone is None and (has_deletes or (within is not None and not cursor.after)):
            with spilled(source_listing(plan, sides, Sql())) as listed:
                gone = self._gone_unless_drifted(listed, (), changed, may_be_another_table)
        return cursor, gone

    def _next_slice(self) -> tuple[Sql | None, Audit]:
        plan, cursor = self._plan, self._plan.start.audit
        if cursor.by:
            return audit.next_slice(plan, self._sides)
        # A hidden key cannot say where a slice ends, so the allowance is saved for the whole table.
        saved = cursor.saved_rows + plan.job.increment.audit_rows
        is_due = saved and saved >= (plan.source.size.rows if plan.source.size else 0)
        return (Sql(), Audit()) if is_due else (None, Audit(saved_rows=saved))

    def _gone_unless_drifted(
        self, listed: _Batches, contents: Sequence[str], changed: IdentitySet, may_be_another_table: bool
    ) -> list[Identities]:
        with spilled(target_listing(self._plan, self._sides, contents)) as stored:
            _require_no_drift(listed(), stored(), changed)
            return self._gone(listed, stored, may_be_another_table)

    def differences(
        self, is_all_stale: bool, may_be_another_table: bool
    ) -> tuple[Iterator[pa.RecordBatch], list[Identities]]:
        """The rows to merge, and the keys to delete."""
        plan, sides, contents = self._plan, self._sides, () if is_all_stale else self._contents
        with (
            spilled(source_listing(plan, sides, Sql(), contents)) as listed,
            spilled(target_listing(plan, sides, contents)) as stored,
        ):
            self.compared = sum(map(len, listed()))
            gone = self._gone(listed, stored, may_be_another_table)
            if is_all_stale:
                return self._rows(Sql(), None), gone
            wanted, keys = list[Identities](), list[pa.RecordBatch]()
            for batch in unmatched(listed(), stored(), one_each=False):
                wanted.append(identities_of(batch).copy())
                if sum(map(len, wanted)) <= _MOST_LISTED_KEYS:
                    keys.append(keys_as_read(batch, sides.key))
            # A key that another program has added a second time is merged again.
            known = IdentitySet([*wanted, *gone])
            doubled = [identities_of(_unnamed(b, known)) for b in unmatched(stored(), listed())]
        if not (everything := IdentitySet([*wanted, *doubled])):
            return iter(()), gone
        if sum(map(len, keys)) < len(everything):
            return self._rows(Sql(), everything), gone
        return self._rows(rows_with_keys(plan.source, pa.Table.from_batches(keys)), everything), gone

    def _rows(self, condition: Sql, wanted: IdentitySet | None) -> Iterator[pa.RecordBatch]:
        sides = self._sides
        for batch in sides.source(self._plan.source.narrowed(condition), self._plan.job.validate):
            yield (
                batch.filter(wanted.holds(sides.identify(sides.as_stored(batch, sides.key))))
                if wanted
                else batch
            )

    def _gone(self, listed: _Batches, stored: _Batches, may_be_another_table: bool) -> list[Identities]:
        own, present = ((batch.select([IDENTITY]) for batch in side()) for side in (stored, listed))
        gone = [from_arrow(batch.column(0)) for batch in unmatched(own, present, one_each=False)]
        if may_be_another_table and not self._plan.job.increment.allow_mass_delete:
            require_no_mass_delete(self._plan.source, sum(map(len, gone)), sum(map(len, stored())))
        return gone


def _require_no_drift(
    listed: Iterable[pa.RecordBatch], stored: Iterable[pa.RecordBatch], changed: IdentitySet
) -> None:
    if any(map(len, unmatched((_unnamed(batch, changed) for batch in listed), stored, one_each=False))):
        raise DriftError


def _unnamed(batch: pa.RecordBatch, named: IdentitySet) -> pa.RecordBatch:
    return batch.filter(~named.holds(identities_of(batch)))
