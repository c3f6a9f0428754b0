"""Which hours, days or months a run loads. A period is named by its start on the wall clock."""

import datetime as dt
from collections.abc import Iterator
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.job import PeriodOptions, PeriodUnit, RunDates
from airflow_provider_sqoopy.engine.jobs.imports.periods.spellings import (
    SpelledPeriod,
    parse_span,
    read_spans,
)
from airflow_provider_sqoopy.engine.storage.resolve import Storage, split_url

MAX_PERIODS = 100_000
PARTITION_FORMATS = {"hour": "%Y-%m-%d-%H", "day": "%Y-%m-%d", "month": "%Y-%m"}

_INSTANT = dt.timedelta(microseconds=1)


def zone(name: str, option: str = "timezone") -> dt.tzinfo:
    try:
        return dt.datetime.strptime(name, "%z").tzinfo or dt.UTC if name[:1] in "+-" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise OptionError(f"{option}={name!r} is not a time zone. Write Asia/Shanghai or +08:00.") from None


def start_of(moment: dt.datetime, unit: PeriodUnit) -> dt.datetime:
    hour = moment.hour if unit == "hour" else 0
    return dt.datetime(moment.year, moment.month, 1 if unit == "month" else moment.day, hour)


def end_of(start: dt.datetime, unit: PeriodUnit) -> dt.datetime:
    return start_of(start + dt.timedelta(hours={"hour": 1, "day": 24, "month": 24 * 31}[unit]), unit)


def starts_between(first: dt.datetime, end: dt.datetime, unit: PeriodUnit) -> Iterator[dt.datetime]:
    """The periods that overlap the time from `first` up to `end`."""
    start = start_of(first, unit)
    while start < end:
        yield start
        start = end_of(start, unit)


def choose_periods(options: PeriodOptions, unit: PeriodUnit, storage: Storage) -> list[dt.datetime]:
    """The start of each period to load, in order and once."""
    local = zone(options.timezone)
    if options.lists_dates:
        stretches = list(_listed(options, storage, local))
    elif options.run_dates:
        stretches = [_of_run(options.run_dates, unit, local)]
    else:
        raise OptionError("period needs dates outside a DAG run. Set first_date and last_date, or dates.")
    starts = set()
    for first, end in stretches:
        for start in starts_between(first, end, unit):
            starts.add(start)
            if len(starts) > MAX_PERIODS:
                raise OptionError(f"That is more than {MAX_PERIODS:,} periods. Load them in several runs.")
    return sorted(starts)


def partition_value(options: PeriodOptions, unit: PeriodUnit, start: dt.datetime) -> str:
    pattern = options.partition_format or PARTITION_FORMATS[unit]
    value = start.strftime(pattern)
    try:
        is_distinct = start_of(dt.datetime.strptime(value, pattern), unit) == start
    except ValueError:
        is_distinct = False
    # 1900-01-01 00:00 is what a missing part reads as, so a start with no such part has to be tried too.
    other = start_of(dt.datetime(2013, 11, 23, 17), unit)
    if not is_distinct or start_of(dt.datetime.strptime(other.strftime(pattern), pattern), unit) != other:
        raise OptionError(
            f"partition_format={pattern!r} does not tell one {unit} from another, so runs would replace "
            f"each other's rows. Use a format such as {PARTITION_FORMATS[unit]!r}."
        )
    return value


def _wall(moment: dt.datetime, local: dt.tzinfo) -> dt.datetime:
    return (moment.astimezone(local) if moment.tzinfo else moment).replace(tzinfo=None)


def _listed(
    options: PeriodOptions, storage: Storage, local: dt.tzinfo
) -> Iterator[tuple[dt.datetime, dt.datetime]]:
    def stretch(span: SpelledPeriod) -> tuple[dt.datetime, dt.datetime]:
        start = start_of(_wall(span[0], local), span[1])
        return start, end_of(start, span[1])

    if options.first_date and options.last_date:
        first = stretch(parse_span(options.first_date, "first_date"))[0]
        end = stretch(parse_span(options.last_date, "last_date"))[1]
        if end <= first:
            raise OptionError(f"last_date ({options.last_date}) is before first_date ({options.first_date}).")
        yield first, end
    elif options.dates_file:
        # The file lies with the DAG, not with the data, unless it is a URL.
        file = (storage if split_url(options.dates_file) else Storage()).locate(options.dates_file)
        yield from map(stretch, read_spans(file))
    else:
        yield from (stretch(parse_span(text, "dates")) for text in options.dates or ())


def _of_run(dates: RunDates, unit: PeriodUnit, local: dt.tzinfo) -> tuple[dt.datetime, dt.datetime]:
    if dates.partition_date:
        moment = _wall(dates.partition_date, local)
        return moment, moment + _INSTANT
    if dates.interval and dates.interval[0] < dates.interval[1]:
        first, last = (_wall(moment, local) for moment in dates.interval)
        end = start_of(last, unit)
        return (first, end) if first < end else (first, first + _INSTANT)
    # Stepping back in real time: when the clocks go forward, the period before 03:00 began at 01:00.
    moment = dates.moment.astimezone(local)
    current = start_of(moment, unit)
    began = current.replace(tzinfo=local, fold=moment.fold if unit == "hour" else 0).astimezone(dt.UTC)
    before = _wall(began - _INSTANT, local)
    return before, max(current, before + _INSTANT)
