"""The record, kept beside an import's text files, of how they were written.

Nothing in a text file says whether a backslash is an escape, as in ours, or data, as in Hive's.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

import msgspec

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import DataError
from airflow_provider_sqoopy.engine.formats.data_file import DataFile, ReadOptions
from airflow_provider_sqoopy.engine.formats.options import HIVE_NULL, Text
from airflow_provider_sqoopy.engine.storage.base import Location

LAYOUT_FILE = "_text.json"
_VERSION = 1
NAMED_BY_IMPORT = re.compile(r"part-[mr]-\d+.*")
NAMED_BY_HIVE = re.compile(r"\d{6}_\d+.*")
_NAMED_BY_ENGINE = re.compile(
    NAMED_BY_HIVE.pattern + r"|part-\d{5}.*"  # Spark
    r"|[0-9a-f-]+_\d+_data\.\d+.*"  # Impala
    r"|\d{8}_\d{6}_\d{5}_.*"  # Trino
)


@dataclass(frozen=True)
class ChosenLayout:
    text: Text
    imported: bool = False
    """An import wrote the file, so nobody added blank lines or changed its line ends."""
    escapes_unknown: bool = False
    """`text` has no escape character, but the file's writer may have used backslashes."""
    hive_nulls: bool = False
    """Hive's NULL marker counts as well as that of `text`."""
    skipped: int = 0
    """Lines at the top that are about the file."""


def choose_layout(name: str, file: DataFile, options: ReadOptions) -> ChosenLayout:
    recorded = file.recorded
    imported = bool(recorded and NAMED_BY_IMPORT.fullmatch(name))
    given = options.text
    if given and given.dialect == "sqoop":
        return _for_command_line(name, given.for_writing, recorded if imported else None)
    if given and given.escaped_by != "auto":
        return ChosenLayout(given, imported)
    if recorded and (imported or recorded.escape != "\\"):
        return ChosenLayout(_escaped_by(given, recorded.escape) if given else recorded, imported)
    unescaped = _escaped_by(given or recorded, None)
    return ChosenLayout(unescaped, escapes_unknown=bool(recorded) or not _NAMED_BY_ENGINE.fullmatch(name))


@lru_cache  # Checking a new layout takes longer than reading a small file.
def _escaped_by(text: Text | None, escape: str | None) -> Text:
    return replace(text or Text(), escaped_by=escape)


def _for_command_line(name: str, given: Text, recorded: Text | None) -> ChosenLayout:
    """A Sqoop command line holds Sqoop's default for each flag it lacks, so a file's origin counts too."""
    nulls_given = given.null_string != "null" or given.null_non_string is not None
    if recorded and nulls_given:
        recorded = replace(recorded, null_string=given.null_string, null_non_string=given.null_non_string)
    if recorded:
        return ChosenLayout(recorded, imported=True)
    if not NAMED_BY_HIVE.fullmatch(name):
        return ChosenLayout(given, hive_nulls=not nulls_given)
    if not nulls_given:
        given = replace(given, null_string=HIVE_NULL, null_non_string="null")
    return ChosenLayout(replace(given, dialect="hive"))


@dataclass(frozen=True)
class _LayoutFile(serial.Versioned):
    text: Text


def dump_layout(text: Text) -> bytes:
    return serial.dumps(_LayoutFile(_VERSION, text)) + b"\n"


def load_layout(file: Location) -> Text:
    return parse_layout(file.store.read_bytes(file.path), file)


def parse_layout(data: bytes, file: Location) -> Text:
    try:
        if serial.loads(serial.Versioned, data).version > _VERSION:
            raise DataError(f"{file} was written by a newer sqoopy. Upgrade this one.")
        return serial.loads(_LayoutFile, data).text
    except msgspec.DecodeError as error:
        raise DataError(f"{file} is damaged ({error}). Delete it and pass the layout as a Text.") from error
