"""How far an increment has come. Its table keeps it; docs/stored-formats.md has the format."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.databases.change_log import LogPosition
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql
from airflow_provider_sqoopy.engine.jobs.imports.anchors import Anchors
from airflow_provider_sqoopy.engine.jobs.imports.splitting.keys import Bound
from airflow_provider_sqoopy.engine.jobs.increments.gaps import Gaps, in_gaps
from airflow_provider_sqoopy.engine.jobs.increments.job import Incremental
from airflow_provider_sqoopy.engine.jobs.increments.wording import Wording
from airflow_provider_sqoopy.engine.tables.base import Snapshot

_MOST_STRETCHES = 64


@dataclass(frozen=True)
class Floor:
    """The check value below which no row is expected any more."""

    value: Value
    inclusive: bool = True

    def condition(self, expression: str) -> Sql:
        return sql("{} {} {}", expression, ">=" if self.inclusive else ">", self.value)

    @property
    def rank(self) -> tuple[Any, bool]:
        return self.value.python, not self.inclusive


def above_floor(checks: pa.Array, floor: Floor | None) -> NDArray[np.bool_]:
    found = checks.is_valid()
    if floor:
        compare = pc.greater_equal if floor.inclusive else pc.greater
        found = compare(checks, pa.scalar(floor.value.python, checks.type)).fill_null(False)
    return np.array(found.to_numpy(zero_copy_only=False))


@dataclass(frozen=True)
class Stretch:
    """Check values whose rows the target need not have, such as those before `initial_value`."""

    after: Value | None
    until: Floor


@dataclass(frozen=True)
class KeyFile:
    """A state file that lists imported rows of the look-back range."""

    name: str
    highest: Value


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What an increment read, and where it put it."""

    run_key: str
    instance: str
    database: str
    label: str
    rendered: Wording
    templates: Wording
    key: tuple[str, ...]
    partition: dict[str, str | None]
    scope: dict[str, str | None]
    """Those of the partition's values that every run has had."""
    deletes: bool
    filter: str = ""
    """A digest of the filter as it was rendered, with its dates."""
    is_named: bool = True
    """False for a command line, whose state is found only by its text."""

    def differs(self, other: "Provenance", part: str) -> bool:
        is_same_template = part in self.templates and self.templates[part] == other.templates.get(part)
        return not is_same_template and self.rendered.get(part) != other.rendered.get(part)


@dataclass(frozen=True, kw_only=True)
class Audit:
    """Where the rolling comparison with the target has come to."""

    by: tuple[str, ...] = ()
    after: Bound | None = None
    saved_rows: int = 0
    """The allowance of the runs that have waited."""
    wait_rows: int = 0
    """How much allowance the next slice needs, since the last one opened large files."""


@dataclass(frozen=True, kw_only=True)
class ShardState:
    """In the mark of an increment of shards, which has no position itself."""

    names: str
    """The shards, as `shards.listing.packed` spells them."""
    file: str = ""
    """The state file that has each shard's own mark."""
    audit_from: int = 0
    audited: int = 0
    """How many shards the run audits, from the one with that number."""


@dataclass(frozen=True, kw_only=True)
class Mark:
    commit: int = 0
    incremental: Incremental
    check_column: str
    position: LogPosition | None = None
    """In place of a check column and its values, if it follows the log."""
    zone: str = ""
    """With a `position`, the session's zone, if instants are stored as its wall clocks."""
    last_value: Value | None = None
    floor: Floor | None = None
    """None while a late row could still have any check value."""
    history: tuple[tuple[float, Value], ...] = ()
    """For a counter, the floors of recent runs, each with its time in seconds since the epoch."""
    waiting: tuple[tuple[int, Value], ...] = ()
    """Floors that apply once all transactions below their number have ended."""
    gaps: Gaps = ()
    skipped: tuple[Stretch, ...] = ()
    highest: Value | None = None
    """The highest check value that the source has shown, which a raised last value is above."""
    highest_keys: dict[str, int] = field(default_factory=dict)
    """For an append, the highest stored value of its key's integer columns. A row above one is surely new."""
    identity: dict[str, str] = field(default_factory=dict)
    """The columns, with their types, that the key files identify rows by."""
    key_files: tuple[KeyFile, ...] = ()
    started_from: str | None = None
    """What the Variable said when the run was planned."""
    shown: tuple[tuple[int, Value | None], ...] = ()
    """The last values of the commits before, to know an edit of a Variable that names one of them."""
    provenance: Provenance | None = None
    """None in a mark of version 1."""
    anchors: Anchors | None = None
    audit: Audit = Audit()
    dropped: str = ""
    """A digest of the partitions that were found dropped."""
    masks: dict[str, str] = field(default_factory=dict)
    """The rules of the layout's `Masking`, which another increment of the table may not share."""
    shards: ShardState | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, name: str) -> "Mark | None":
        plain = snapshot.states.get(name)
        return None if plain is None else serial.from_plain(cls, plain)

    @classmethod
    def all_of(cls, snapshot: Snapshot) -> "dict[str, Mark]":
        return {name: serial.from_plain(cls, plain) for name, plain in snapshot.states.items()}

    def is_open(self, checks: pa.Array) -> NDArray[np.bool_]:
        """Which rows the next run looks at anyway."""
        raised = replace(self, skipped=self.raises).is_skipped(checks)
        return (above_floor(checks, self.floor) & ~raised) | in_gaps(checks, self.gaps)

    @property
    def raises(self) -> tuple[Stretch, ...]:
        """What the user skipped by raising the last value."""
        return tuple(stretch for stretch in self.skipped if stretch.after)

    def is_new(self, checks: pa.Array) -> NDArray[np.bool_]:
        return above_floor(checks, Floor(self.last_value, inclusive=False) if self.last_value else None)

    def is_skipped(self, checks: pa.Array) -> NDArray[np.bool_]:
        found = np.zeros(len(checks), bool)
        for stretch in self.skipped:
            is_after = above_floor(checks, Floor(stretch.after, inclusive=False)) if stretch.after else True
            found |= is_after & ~above_floor(checks, stretch.until)
        return found

    def skipping(self, after: Value | None, until: Floor) -> "Mark":
        is_passed = self.floor and self.floor.rank >= until.rank
        older = [s for s in self.skipped if after or s.until.rank > until.rank or (s.after and not is_passed)]
        stretches = [*older, Stretch(after, until)] if after else [Stretch(None, until), *older]
        if len(stretches) > _MOST_STRETCHES:
            stretches[:2] = [Stretch(stretches[0].after, stretches[1].until)]
        return replace(self, skipped=tuple(stretches))

    def without_past(self) -> "Mark":
        """For a target that may rightly lack any of the rows imported so far."""
        return self.skipping(None, Floor(self.last_value, inclusive=False)) if self.last_value else self
