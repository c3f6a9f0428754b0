"""What an export's steps pass to each other."""

from dataclasses import dataclass, fields

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.jobs.exports.job import ExportJob
from airflow_provider_sqoopy.engine.plurals import counted
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.scan import Scan

KEYS_SHOWN = 100


@dataclass(frozen=True, kw_only=True)
class Matching:
    """Which fields go to which columns."""

    columns: tuple[str, ...]
    """The columns that are sent, as the target spells them."""
    field_order: tuple[str | None, ...]
    """What the fields of a file without names are, in lower case. None is one that is skipped."""
    key: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ExportPlan:
    id: str
    made: int = 0
    """When planning began, in milliseconds since the epoch."""
    run_id: str
    """The same for every try of this run's export to this table."""
    job: ExportJob
    source: Scan
    matching: Matching
    state_dir: str
    splits: tuple[tuple[int, int], ...] = ()
    """Runs of files, each for a staging table. With none, the commit step reads the files itself."""

    @property
    def table(self) -> TableName:
        return TableName.parse(self.job.target.table)

    @property
    def all_files(self) -> range:
        return range(len(self.source.files))

    @property
    def reject_folder(self) -> str:
        return f"{(self.job.values.reject_dir or self.state_dir + '/rejects').rstrip('/')}/{self.run_id}"

    @property
    def labels(self) -> list[str]:
        names = [file.url.removeprefix(f"{self.source.location}/") for file in self.source.files]
        return [
            names[start] if end - start == 1 else f"{end - start} files, {names[start]} to {names[end - 1]}"
            for start, end in self.splits
        ]

    def files_of(self, split: int | None) -> range:
        """The numbers of a split's files, or of all."""
        return self.all_files if split is None else range(*self.splits[split])

    def is_as_listed(self, number: int, location: Location) -> bool:
        """Whether a file still has the size and the time that it was planned with."""
        if self.source.reader:  # Iceberg and transactional Hive tables never write to a file twice.
            return True
        file = self.source.files[number]
        entry = location.store.stat(location.path)
        if entry is None or entry.size != file.size:
            return False
        # An object store may list another time than it gives for the one file.
        return entry.modified == file.modified or any(
            (listed.path, listed.modified) == (entry.path, file.modified)
            for listed in location.store.children(location.parent.path)
        )

    def fingerprint_of(self, split: int) -> str:
        files = (self.source.files[number] for number in self.files_of(split))
        return serial.digest([(file.url, file.size, file.modified) for file in files])

    def describe(self) -> list[str]:
        source, matching = self.source, self.matching
        size = sum(file.size for file in source.files)
        staging = counted(len(self.splits), "staging table") if self.splits else self.job.staging_table
        formats = ", ".join(sorted({file.format for file in source.files})) or "none"
        return [
            f"Source: {source.location}",
            f"Files: {len(source.files):,} ({formats}), {size:,} bytes",
            f"Target: {self.table}, by {self.job.target.mode}"
            + (f" on {', '.join(matching.key)}" if matching.key else ""),
            f"Columns: {', '.join(matching.columns)}",
            f"Through: {staging or 'one connection, with no staging table'}",
        ]


@dataclass(kw_only=True)
class Tally:
    read: int = 0
    written: int = 0
    rejected: int = 0
    unmatched: int = 0
    emptied: int = 0
    rounded: int = 0
    nonfinite: int = 0
    invalid: int = 0
    offsets_dropped: int = 0
    unmatched_keys: tuple[tuple[str, ...], ...] = ()
    """The first `KEYS_SHOWN` of them."""
    reject_files: tuple[str, ...] = ()

    def add(self, other: "Tally") -> None:
        for field in fields(self):
            setattr(self, field.name, getattr(self, field.name) + getattr(other, field.name))
        self.unmatched_keys = self.unmatched_keys[:KEYS_SHOWN]


@dataclass(frozen=True, kw_only=True)
class Staged:
    plan_id: str
    split: int
    table: TableName | None
    """None if the plan had been committed already."""
    tally: Tally
    files: str = ""
    """The fingerprint of the files as they were read."""
