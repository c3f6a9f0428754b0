"""The kinds of increment. Each says which rows a run reads, which it keeps, and what it remembers of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.sql import Sql, all_of, any_of, sql
from airflow_provider_sqoopy.engine.jobs.imports.comparing import BothSides, compared_sources
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.imports.stored_columns import stored_sources
from airflow_provider_sqoopy.engine.jobs.increments import audit, keyless, window
from airflow_provider_sqoopy.engine.jobs.increments.audit import Drift
from airflow_provider_sqoopy.engine.jobs.increments.job import Incremental, IncrementalJob
from airflow_provider_sqoopy.engine.jobs.increments.key_files import keys_of, known_keys
from airflow_provider_sqoopy.engine.jobs.increments.late_rows import LateRows
from airflow_provider_sqoopy.engine.jobs.increments.mark import Audit, KeyFile, Mark
from airflow_provider_sqoopy.engine.jobs.increments.notes import Notes
from airflow_provider_sqoopy.engine.jobs.increments.plan import Findings, IncrementPlan
from airflow_provider_sqoopy.engine.tables.base import Table
from airflow_provider_sqoopy.engine.tables.identities import (
    HELD_IDENTITIES,
    Identities,
    IdentitySet,
    from_arrow,
    identify,
    unmatched,
)


@dataclass(frozen=True)
class Selection:
    condition: Sql | None
    """Which rows to read: all if it is empty, and none if it is None."""
    found: Findings
    audit: Audit


class ChangeSource(ABC):
    """One run's view of an increment. It travels to worker processes, so it keeps no table."""

    def __init__(self, plan: IncrementPlan) -> None:
        self.plan = plan
        self._expression = plan.source.relation.expression(plan.check.name)

    @staticmethod
    @abstractmethod
    def identity(job: IncrementalJob, start: Mark, source: Source) -> dict[str, str]:
        """The columns, with their types, by which the key files recognise a row."""

    @abstractmethod
    def select(self, sides: BothSides, table: Table, notes: Notes) -> Selection: ...

    def load(self, table: Table, notes: Notes) -> None:  # noqa: B027
        """Read what `needed` will ask for."""

    @abstractmethod
    def needed(
        self, batch: pa.RecordBatch, recent: NDArray[np.bool_]
    ) -> tuple[NDArray[np.bool_], pa.RecordBatch]:
        """Which of the rows that were read the table needs, and the keys to note of the `recent` ones."""

    @abstractmethod
    def kept_key_files(self) -> list[KeyFile]: ...

    def found_nothing(self, keys: Iterator[pa.RecordBatch], table: Table) -> bool:
        """Whether the table already has all the rows that were staged, whose `keys` these are."""
        return False

    def _first_load(self) -> Sql:
        """It has no upper bound, which a row that is updated meanwhile would pass."""
        floor = self.plan.start.floor
        return floor.condition(self._expression) if floor else Sql()

    def _slice(self, sides: BothSides) -> tuple[Sql | None, Audit]:
        if self.plan.reason_to_recheck:
            return Sql(), self.plan.start.audit
        return audit.next_slice(self.plan, sides) if self.plan.start.commit else (None, self.plan.start.audit)

    def _mirror(self, sides: BothSides, notes: Notes) -> tuple[Drift, int]:
        options = self.plan.job.increment
        if not options.detect_deletes or options.full_refresh or not sides.snapshot.has_data():
            return Drift(), 0
        drift, gone = audit.compare_all_keys(self.plan, sides)
        return drift, notes.write_keys("deleted", gone)


class Append(ChangeSource):
    """New rows only. Planning reads the late ones, and the ranges read those above the last value."""

    @staticmethod
    def identity(job: IncrementalJob, start: Mark, source: Source) -> dict[str, str]:
        merge_key = source.names(job.increment.merge_key, "merge_key")
        names = source.key or merge_key or source.contents
        return {name: source.column(name).type for name in (*names, start.check_column)}

    def select(self, sides: BothSides, table: Table, notes: Notes) -> Selection:
        plan, low, high = self.plan, self.plan.start.last_value, self.plan.end.last_value
        drift, deleted = self._mirror(sides, notes)
        if not plan.start.commit:
            return Selection(self._first_load(), Findings(deleted=deleted), plan.start.audit)
        within, cursor = (None, plan.start.audit) if plan.key else self._slice(sides)
        finder, read_before = LateRows(plan, sides, table), sides.target_rows
        if plan.source.key or plan.job.increment.merge_key:
            if within is not None and sides.key:
                drift = audit.find_drift(plan, sides, within, ())
            late = finder.with_key(drift)
        else:
            can_audit = within is not None and plan.check.name in stored_sources(plan.layout)
            compared, surplus = keyless.audit(plan, sides, within or Sql()) if can_audit else (0, [])
            drift = Drift(compared=compared, behind=sum(map(len, surplus)))
            late = chain(finder.without_key(), finder.behind_without_key(surplus, within or Sql()))
        cursor = audit.after_reading(cursor, sides.target_rows - read_before)
        found = Findings(
            late=notes.write("late", late), repaired=drift.behind, deleted=deleted, audited=drift.compared
        )
        if not high or low == high:
            return Selection(None, found, cursor)
        above = (
            sql("{} > {}", self._expression, low)
            if low
            else window.open_rows(plan.start, plan.check, self._expression)
        )
        return Selection(all_of(above, sql("{} <= {}", self._expression, high)), found, cursor)

    def needed(
        self, batch: pa.RecordBatch, recent: NDArray[np.bool_]
    ) -> tuple[NDArray[np.bool_], pa.RecordBatch]:
        start = self.plan.start
        # Where the clocks go back, a later instant may show an earlier time. It then counts as late.
        is_new = start.is_new(batch.column(start.check_column)) if start.commit else np.ones(len(batch), bool)
        return is_new, keys_of(batch.filter(is_new & recent), self.plan.end)

    def kept_key_files(self) -> list[KeyFile]:
        floor = self.plan.end.floor
        return [f for f in self.plan.start.key_files if not floor or f.highest.python >= floor.value.python]


class LastModified(ChangeSource):
    """New and changed rows. It reads the look-back range again, and drops the versions that it has seen."""

    _seen = _wanted = IdentitySet([])

    @staticmethod
    def identity(job: IncrementalJob, start: Mark, source: Source) -> dict[str, str]:
        names = [*source.contents, start.check_column]
        return {name: source.column(name).type for name in names}

    def select(self, sides: BothSides, table: Table, notes: Notes) -> Selection:
        plan, start = self.plan, self.plan.start
        mirror, deleted = self._mirror(sides, notes)
        within, cursor = self._slice(sides)
        if self._reads_all:
            return Selection(Sql(), Findings(deleted=deleted), cursor)
        drift, read_before = Drift(), sides.target_rows
        if within is not None:
            drift = audit.find_drift(
                plan, sides, within, self._compared_columns(), bool(plan.reason_to_recheck)
            )
        wanted = notes.write_keys("wanted", [*mirror.keys, *drift.keys])
        found = Findings(
            wanted=wanted, repaired=max(mirror.behind, drift.behind), deleted=deleted, audited=drift.compared
        )
        own = window.open_rows(start, plan.check, self._expression) if start.commit else self._first_load()
        condition = any_of(own, mirror.condition, drift.condition) if own else own
        return Selection(condition, found, audit.after_reading(cursor, sides.target_rows - read_before))

    @property
    def _reads_all(self) -> bool:
        return bool(self.plan.reason_to_recheck) and not self.plan.start.skipped

    def _compared_columns(self) -> list[str]:
        """A query's columns may differ at each reading, and so may a row's versions in daily partitions."""
        plan, stored = self.plan, compared_sources(self.plan)
        if plan.key_is_unique and plan.written == plan.layout.static_partition:
            return stored
        return [name for name in stored if name == plan.check.name]

    def load(self, table: Table, notes: Notes) -> None:
        """Merging a row again is harmless, so the versions are given up where they could be wrong or many."""
        plan, parts = self.plan, list[Identities]()
        self._wanted = notes.read_keys("wanted") if plan.found.wanted else self._wanted
        for keys in known_keys(plan.start, table, None) if plan.key_is_unique and not self._reads_all else ():
            parts.append(from_arrow(keys.column(0)))
            if sum(map(len, parts)) > HELD_IDENTITIES:
                return
        self._seen = IdentitySet(parts)

    def needed(
        self, batch: pa.RecordBatch, recent: NDArray[np.bool_]
    ) -> tuple[NDArray[np.bool_], pa.RecordBatch]:
        plan, checks = self.plan, batch.column(self.plan.check.name)
        is_old = ~plan.start.is_new(checks) if self._seen else np.zeros(len(batch), bool)
        looked_at = recent | is_old
        keys = keys_of(batch if looked_at.all() else batch.filter(looked_at), plan.end)
        is_needed = np.ones(len(batch), bool)
        is_needed[is_old] = ~self._seen.holds(from_arrow(keys.column(0))[is_old[looked_at]])
        if self._wanted:
            is_needed &= plan.start.is_open(checks)
            is_needed |= self._wanted.holds(identify(batch.select(plan.key).columns))
        return is_needed, keys.filter(recent[looked_at])

    def kept_key_files(self) -> list[KeyFile]:
        return []

    def found_nothing(self, keys: Iterator[pa.RecordBatch], table: Table) -> bool:
        plan, start, end = self.plan, self.plan.start, self.plan.end
        if plan.key_is_unique or plan.found.wanted or plan.reason_to_recheck or not start.commit:
            return False
        is_same_range = (start.last_value, start.floor) == (end.last_value, end.floor)
        return is_same_range and not any(map(len, unmatched(keys, known_keys(start, table, None))))


KINDS: dict[Incremental, type[ChangeSource]] = {"append": Append, "lastmodified": LastModified}


def change_source(plan: IncrementPlan) -> ChangeSource:
    return KINDS[plan.job.increment.incremental](plan)
