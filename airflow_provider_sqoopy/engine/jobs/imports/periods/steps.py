"""An import of many dates as one task for each, in which every date is a whole import of its own."""

import logging
import math
import textwrap
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.engine.jobs.imports import steps
from airflow_provider_sqoopy.engine.jobs.imports.job import DEFAULT_MAPPERS, ImportJob
from airflow_provider_sqoopy.engine.jobs.imports.periods.calendar import PARTITION_FORMATS, choose_periods
from airflow_provider_sqoopy.engine.jobs.imports.periods.filter import DateFilter
from airflow_provider_sqoopy.engine.jobs.imports.plan import shared_table
from airflow_provider_sqoopy.engine.jobs.imports.source import resolve_source
from airflow_provider_sqoopy.engine.jobs.run import Run, Steps, Summary, one_result_each
from airflow_provider_sqoopy.engine.jobs.shards.listing import list_shards
from airflow_provider_sqoopy.engine.plurals import counted

log = logging.getLogger(__name__)

_COUNTS = ("rows", "bytes", "files", "zero_dates")
_DATES_SHOWN = 120
_TURN_POLL_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class DatesPlan:
    id: str
    shared_id: str | None
    job: ImportJob
    """The import of one date, with the date left out."""
    root: str
    groups: tuple[tuple[str, ...], ...]
    """The dates of each task: one, unless there are more dates than there can be tasks."""
    one_at_a_time: bool

    @property
    def labels(self) -> Sequence[str]:
        return [dates[0] if len(dates) == 1 else f"{dates[0]} to {dates[-1]}" for dates in self.groups]


@dataclass(frozen=True, kw_only=True)
class DatesResult:
    plan_id: str
    split: int
    counts: dict[str, int]


def _plan(job: ImportJob, run: Run) -> DatesPlan:
    unit = job.periods.period or "day"
    first = list_shards(job, run)[0] if job.source.shards else None
    with (first.run(run) if first else run).database.session(run.control) as session:
        source = resolve_source(first.job(job) if first else job, session)
    column = source.plain_column(job.periods.date_column or "", "date_column")
    periods = choose_periods(job.periods, unit, run.storage)
    # So that a wrong option fails here, and only once.
    DateFilter(job.periods, unit, column).routing(periods)
    if unindexed := source.lacks_index(column.name):
        log.warning(
            "%s has no index, so each date scans all of %s, and they run one at a time. "
            "Add an index, or use the plain operator, which scans once.",
            *(column.name, source.label),
        )
    dates = [start.strftime(PARTITION_FORMATS[unit]) for start in periods]
    size = max(1, math.ceil(len(dates) / run.max_tasks))
    groups = tuple(tuple(dates[first : first + size]) for first in range(0, len(dates), size))
    log.info("%s of %s, in %s:", counted(len(dates), "date"), source.label, counted(len(groups), "task"))
    shown = dates if len(dates) <= _DATES_SHOWN else [*dates[: _DATES_SHOWN - 1], "...", dates[-1]]
    for line in textwrap.wrap(", ".join(shown), break_on_hyphens=False):
        log.info("  %s", line)
    at_once = 1 if unindexed else max(1, min(job.splitting.num_mappers or DEFAULT_MAPPERS, len(groups)))
    throttle = job.splitting.throttle
    one_date = replace(
        job,
        periods=replace(job.periods, first_date=None, last_date=None, dates_file=None, dates=()),
        splitting=replace(job.splitting, num_mappers=1, throttle=throttle and throttle.shared_by(at_once)),
    )
    table = run.table(job.table_options)
    return DatesPlan(
        id=uuid.uuid4().hex,
        shared_id=table.shared_id(create=True),
        job=one_date,
        root=table.url,
        groups=groups,
        one_at_a_time=unindexed,
    )


def _transfer(plan: DatesPlan, split: int, run: Run) -> DatesResult:
    shared_table(run.table(plan.job.table_options, plan.root), plan.shared_id)
    summaries = []
    failures: list[tuple[str, PermanentError]] = []
    for date in plan.groups[split]:
        try:
            with _turn(plan, run):
                own_run = replace(run, key=f"{run.key}/{date}", mode="one_task")
                summaries.append(
                    steps.STEPS.whole(
                        replace(plan.job, periods=replace(plan.job.periods, dates=(date,))), own_run
                    )
                )
        except PermanentError as error:
            failures.append((date, error))
    if failures:
        raise PermanentError("\n".join(f"{date} was not loaded. {error}" for date, error in failures))
    return DatesResult(plan_id=plan.id, split=split, counts=_totals(summaries))


@contextmanager
def _turn(plan: DatesPlan, run: Run) -> Iterator[None]:
    """How many tasks run at once is fixed when the DAG is parsed, so they take turns on the server."""
    if not plan.one_at_a_time:
        yield
        return
    with run.database.session(run.control) as session:
        while not session.try_turn(f"sqoopy-{serial.digest(run.key)}"):
            run.control.sleep(_TURN_POLL_SECONDS)
        yield


def _commit(plan: DatesPlan, results: Sequence[DatesResult], run: Run) -> Summary:
    totals = _totals([result.counts for result in one_result_each(plan, results)])
    validated = {"validated": True} if plan.job.validate else {}
    dates = sum(map(len, plan.groups))
    is_one_moment = dates <= 1 and not (plan.job.splitting.throttle or plan.job.source.shards)
    return {**totals, **validated, "dates": dates, "one_moment": is_one_moment, "target": plan.root}


def _totals(summaries: Sequence[Summary]) -> dict[str, int]:
    return {name: sum(summary[name] for summary in summaries) for name in _COUNTS}


STEPS = Steps(
    plan_type=DatesPlan,
    result_type=DatesResult,
    plan=_plan,
    transfer=_transfer,
    commit=_commit,
    whole=steps.STEPS.whole,
)
