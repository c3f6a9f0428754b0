"""What every kind of table does alike with its own records, and with plans that never committed."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.base import planned_at

HOME = "_sqoopy"
"""The folder of sqoopy's records. Readers skip such a name, and so does Spark's remove_orphan_files."""
MOST_RACES = 200
PLAN_ID = re.compile(r"\w+-\d+-\w+")
PLAN_LIFETIME_SECONDS = 14 * 86400
"""After so long, any run may delete a plan's files."""


def dead_plans(plan_id: str, names: Iterable[str]) -> list[str]:
    """The plans among `names` that can no longer commit: earlier tries of this plan's run, and old ones."""
    run, oldest = plan_id.partition("-")[0], time.time() - PLAN_LIFETIME_SECONDS
    return [
        name
        for name in filter(PLAN_ID.fullmatch, names)
        if planned_at(name) < (planned_at(plan_id) if name.startswith(f"{run}-") else oldest)
    ]


def commit_of(name: str) -> int:
    """The number of the commit that wrote a file of this name, or began to."""
    number = name.lstrip(".").partition("-")[0]
    return int(number) if number.isdecimal() else 0


def format_version(file: Location, data: bytes, newest: int) -> int:
    """The version of a record's format, which must be one that this release knows."""
    if (version := serial.loads(serial.Versioned, data).version) > newest:
        raise PermanentError(f"{file} has format {version}, from a newer sqoopy. Upgrade sqoopy.")
    return version


@contextmanager
def explaining_damage(file: Location, *more: type[Exception]) -> Iterator[None]:
    """Report bad JSON in the block, and `more` kinds of error, as damage to a record."""
    kinds: tuple[type[Exception], ...] = (msgspec.DecodeError, *more)
    try:
        yield
    except kinds as error:
        raise PermanentError(f"The record {file} is damaged ({error}). Restore it.") from None
