"""What an increment's steps pass to each other."""

from dataclasses import dataclass, field, replace

from airflow_provider_sqoopy.engine.databases.base import Column
from airflow_provider_sqoopy.engine.databases.change_log import Doubt
from airflow_provider_sqoopy.engine.jobs.imports.plan import ReadingPlan
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import Splits
from airflow_provider_sqoopy.engine.jobs.imports.stored_columns import stored_sources
from airflow_provider_sqoopy.engine.jobs.increments.job import IncrementalJob, IncrementOptions
from airflow_provider_sqoopy.engine.jobs.increments.mark import Mark
from airflow_provider_sqoopy.engine.plurals import counted
from airflow_provider_sqoopy.engine.tables.base import Snapshot
from airflow_provider_sqoopy.engine.tables.layout import Layout, Scope


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What planning found behind the last value. `Notes` has the rows and keys."""

    late: int = 0
    """Rows that were read already: an append's late ones, or those that the log named."""
    wanted: int = 0
    """Rows that a merge reads again."""
    repaired: int = 0
    """How many of those the look-back range would have missed."""
    deleted: int = 0
    audited: int = 0


@dataclass(frozen=True, kw_only=True)
class IncrementPlan(ReadingPlan):
    job: IncrementalJob
    name: str
    """Which of the table's increments this is."""
    base: int
    """The commit of its last run, which must still be the last when this one commits."""
    start: Mark
    end: Mark
    key: tuple[str, ...] = ()
    """The columns that a merge or a delete matches on."""
    collations: dict[str, str] = field(default_factory=dict)
    found: Findings = Findings()
    reason_to_recheck: str = ""
    """Why this run looks at every row."""
    doubt: Doubt | None = None
    """Why a run that follows the log compares the whole table."""
    lag_bytes: int | None = None
    has_all_rows: bool = False
    """Whether planning has read all the rows, so that its one range needs no connection."""
    accepts_loss: bool = False
    is_done: bool = False
    """Whether an earlier try of this run has committed."""

    @property
    def check(self) -> Column:
        return self.source.column(self.end.check_column)

    @property
    def key_is_unique(self) -> bool:
        return self.source.is_unique(self.key)

    @property
    def row_key(self) -> tuple[str, ...]:
        return row_key_of(self.job.increment, self.source, self.layout, self.key)

    @property
    def written(self) -> Scope:
        """All the partitions that the increment has written, in any run."""
        return self.end.provenance.scope if self.end.provenance else self.layout.static_partition

    def is_overtaken(self, snapshot: Snapshot) -> bool:
        """Whether a run of this increment has committed since the plan was made."""
        logged = Mark.of(snapshot, self.name)
        return (logged.commit if logged else 0) != self.base

    def without_reading(self) -> "IncrementPlan":
        """For a run that needs only the rows that planning has read. One range stages them."""
        return replace(self, splits=Splits(key=None), has_all_rows=True) if self.found.late else self

    def describe(self) -> list[str]:
        if self.is_done:
            return ["An earlier try of this run has committed, so nothing is read."]
        if self.job.source.shards:
            return ["Increment: each shard goes on from its own position.", *super().describe()]
        lines = self._of_log() if self.job.increment.follows_log else self._of_check_column()
        if self.reason_to_recheck:
            lines.append(f"Every row is looked at, since {self.reason_to_recheck}.")
        if self.found.audited:
            audited = counted(self.found.audited, "row")
            lines.append(f"Audit: {audited} compared, {self.found.repaired:,} to fetch")
        if self.found.deleted:
            lines.append(f"To remove: {counted(self.found.deleted, 'row')} that the source no longer has")
        return [*lines, *super().describe()]

    def _of_check_column(self) -> list[str]:
        low, high = (mark.last_value or "nothing" for mark in (self.start, self.end))
        late = f", and {counted(self.found.late, 'late row')}" if self.found.late else ""
        return [f"Increment: {self.check.name} from {low} to {high}{late}"]

    def _of_log(self) -> list[str]:
        low, high = (
            mark.position.text if mark.position else "a first load" for mark in (self.start, self.end)
        )
        changed = f", with {counted(self.found.late, 'changed row')}" if self.start.position else ""
        lines = [f"Increment: the log from {low} to {high}{changed}"]
        if self.lag_bytes is not None:
            lines.append(f"The slot holds {self.lag_bytes / 1e6:,.1f} MB of the server's log.")
        if self.doubt:
            what = "key" if self.doubt.kind == "deletes" else "row"
            lines.append(f"Every {what} is compared, since {self.doubt.reason}.")
        return lines


def row_key_of(
    options: IncrementOptions, source: Source, layout: Layout, key: tuple[str, ...]
) -> tuple[str, ...]:
    """What finds a source row in the target, also for an append."""
    names = key or source.key or source.names(options.merge_key, "merge_key")
    return names if set(names) <= set(stored_sources(layout)) else ()
