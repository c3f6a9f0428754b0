"""Dates as people type them in arguments and in files."""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import suppress

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.job import PeriodUnit
from airflow_provider_sqoopy.engine.storage.base import Location

MAX_FILE_BYTES = 4 << 20

SpelledPeriod = tuple[dt.datetime, PeriodUnit]
"""A moment, and how much around it was meant."""

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_YEAR_FIRST = re.compile(
    r"(?P<year>\d{4})(?:[-/.年](?P<month>\d\d?)(?:[-/.月](?P<day>\d\d?)日?"
    r"(?:[-T_ ]+(?P<hour>\d\d?)(?::\d\d(?::\d\d(?:\.\d+)?)?)?)?|月)?)"
)
_COMPACT = re.compile(r"(?P<year>(?:19|2\d)\d\d)(?P<month>\d\d)(?:(?P<day>\d\d)(?P<hour>\d\d)?)?")
_DAY_NAME_YEAR = re.compile(r"(?P<day>\d\d?)[-. ]+(?P<month>[a-z]{3,})[-., ]+(?P<year>\d{4})", re.IGNORECASE)
_NAME_DAY_YEAR = re.compile(r"(?P<month>[a-z]{3,})[. ]+(?P<day>\d\d?)[, ]+(?P<year>\d{4})", re.IGNORECASE)
_HEADINGS = ("date", "dates", "day", "days", "dt", "hour", "month")
_PADDING = "\"' \t\xa0\ufeff"


def parse_span(text: str, where: str) -> SpelledPeriod:
    if span := _span(text.strip(_PADDING)):
        return span
    raise OptionError(f"{where}: {text!r} is not a date, or could be two. Write it as 2024-01-31.")


def _span(text: str) -> SpelledPeriod | None:
    with suppress(ValueError):
        for pattern in (_YEAR_FIRST, _COMPACT, _DAY_NAME_YEAR, _NAME_DAY_YEAR):
            if match := pattern.fullmatch(text):
                day, hour = match["day"], match.groupdict().get("hour")
                moment = dt.datetime(
                    int(match["year"]), _month(match["month"]), int(day or 1), int(hour or 0)
                )
                return moment, "hour" if hour else "day" if day else "month"
        if (moment := dt.datetime.fromisoformat(text)).tzinfo:
            return moment, "hour"
    return None


def _month(text: str) -> int:
    return int(text) if text.isdigit() else 1 + [name[: len(text)] for name in _MONTHS].index(text.lower())


def read_spans(file: Location) -> Iterator[SpelledPeriod]:
    """The dates in a file: one or more on each line, with # comments and perhaps a heading."""
    entry = file.store.stat(file.path)
    if not entry or entry.is_dir or entry.size > MAX_FILE_BYTES:
        raise OptionError(f"dates_file must be a file of at most 4 MB on every worker, and {file} is not.")
    try:
        text = file.store.read_bytes(file.path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise OptionError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    for number, line in enumerate(text.splitlines(), 1):
        content = line.partition("#")[0].strip(_PADDING + ",;")
        if span := _span(content):
            yield span
            continue
        for field in re.split(r"[,;\t]", content):
            field = field.strip(_PADDING)
            for word in [field] if _span(field) else field.split():
                if word.lower() not in _HEADINGS:
                    yield parse_span(word, f"{file}, line {number}")
