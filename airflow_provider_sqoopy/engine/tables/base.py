"""What jobs know of a table: its snapshot, and the change that they commit against that snapshot."""

import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.base import Column
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from airflow_provider_sqoopy.engine.tables.hive.settings import MetastoreSettings
from airflow_provider_sqoopy.engine.tables.iceberg.settings import CatalogSettings
from airflow_provider_sqoopy.engine.tables.keys import Fold, StoredKey
from airflow_provider_sqoopy.engine.tables.layout import Layout, Partition, Scope, Span
from airflow_provider_sqoopy.engine.tables.options import TABLE_KINDS, TargetOptions
from airflow_provider_sqoopy.engine.tables.staging import StagedFile

if TYPE_CHECKING:
    from airflow_provider_sqoopy.engine.tables.identities import IdentitySet
    from airflow_provider_sqoopy.engine.tables.scan import Scan


@dataclass(frozen=True, kw_only=True)
class Access:
    """Who uses a table, and what they can reach."""

    run_key: str
    storage: Storage
    control: Control
    metastore: MetastoreSettings | None = None
    catalog: CatalogSettings | None = None
    read_only: bool = False
    """Whether even a commit that a crash left unfinished must stay as it is."""


@dataclass(frozen=True, kw_only=True)
class PublishedFile:
    directory: str
    """The folder's path from the table's own."""
    name: str
    size: int
    checksum: int | None
    split: int | None


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """What a run has committed."""

    plan_id: str
    summary: dict[str, Any]
    layout: Layout
    files: tuple[PublishedFile, ...] = ()
    attempts: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class State:
    """An increment's position, which commits with its rows. Only the increment understands `value`."""

    name: str
    value: Any
    kept_files: tuple[str, ...] = ()
    """The files of the previous state that this one still needs."""
    new_files: Mapping[str, str] = field(default_factory=dict)
    """Each new file's name, which no commit has used yet, and its path in staging."""
    accepts_loss: bool = False
    """Whether the user has chosen to go on although `Snapshot.loss` found one."""
    replaces: tuple[str, ...] = ()
    """The names of other states that end with this commit."""


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where the rows of an overwrite came from."""

    run_key: str
    source: str
    """The table's name, or a word for a query."""
    fingerprint: str
    """Differs between two databases, tables, queries or filters."""
    database: str = ""
    """The database's name without its server, which a failover changes."""
    server: str = ""
    connection: str = ""
    """What a sync file called that server, which a failover does not change."""


@dataclass(frozen=True, kw_only=True)
class MergeRule:
    """How a change finds the rows that it replaces or deletes."""

    key: tuple[str, ...]
    """The source columns that identify a row."""
    upserts: bool
    """Whether an added row replaces the table's row with its key."""
    latest_by: str | None = None
    """If added rows can share a key: the source column that is highest in the one to keep."""
    deleted: "IdentitySet | None" = None
    """The keys to delete, as `stored_key` identifies them. An added row with such a key stays."""
    folds: Mapping[str, Fold] = field(default_factory=dict)
    """How to compare each text column of the key that the source does not compare by its bytes."""

    def stored_key(self, layout: Layout) -> StoredKey:
        return StoredKey(layout, self.key, self.folds)

    def latest_column(self, layout: Layout) -> str:
        """The stored column of `latest_by`."""
        for column in layout.columns:
            if column.source == self.latest_by:
                return column.name
        raise OptionError(
            f"Rows share a merge_key, and {self.latest_by!r} must tell the latest. Store it as a column."
        )


@dataclass(frozen=True, kw_only=True)
class Change:
    """Everything that one commit does."""

    layout: Layout
    summary: Mapping[str, Any]
    """What the job reports. The table adds "files", "bytes" and "commit"."""
    added: tuple[StagedFile, ...] = ()
    kept: tuple[PublishedFile, ...] = ()
    """Files of this run's earlier commit that stay."""
    removed: tuple[PublishedFile, ...] = ()
    """Files of this run's earlier commit that go."""
    partitions: tuple[Partition, ...] = ()
    """These are written even if they get no rows."""
    overwrites: bool = False
    """Whether each partition that is written loses its old rows."""
    emptied: tuple[Scope, ...] = ()
    """With `overwrites`, all partitions within these lose their old rows too."""
    merge: MergeRule | None = None
    compact: bool = False
    file_prefix: str = "part-m"
    state: State | None = None
    attempts: tuple[str, ...] = ()
    """For each split, the attempt that staged its files."""
    origin: Origin | None = None
    keeps_receipt: bool = False
    """Whether the run must be recognised for good, and not only for the next hundred commits."""


@dataclass(frozen=True)
class Loss:
    """Something other than an increment has taken away or replaced rows that it relies on."""

    cause: str
    is_overwrite: bool = False


class Snapshot(ABC):
    """A table as its last commit left it."""

    version: int
    """The number of that commit, or 0 if there is none. The next has this number plus one."""
    layout: Layout | None
    states: Mapping[str, Any]
    """The value of each increment's `State`, by its name."""

    def file_count(self) -> int:
        """About how many data files there are, or 0 if that takes long to tell."""
        return 0

    @abstractmethod
    def receipt(self, run_key: str) -> Receipt | None:
        """The last commit of a run, if it has made one."""

    @abstractmethod
    def has_data(self, layout: Layout | None = None) -> bool:
        """Whether there are files anywhere or, with `layout`, in the partitions that it would write to."""

    @abstractmethod
    def occupied(self, layout: Layout, partitions: Sequence[Partition]) -> str | None:
        """The URL of the first of these partitions that holds data."""

    @abstractmethod
    def holds(self, file: PublishedFile) -> bool:
        """Whether a file is still there, and not another one of the same name."""

    @abstractmethod
    def rows(
        self,
        layout: Layout,
        columns: Sequence[str] = (),
        span: Span | None = None,
        scope: Scope | None = None,
    ) -> Iterator[tuple[Partition, pa.RecordBatch]]:
        """The rows within `scope`, or else in the partitions that `layout` writes to.

        Batches have at least the stored `columns`, or all. Files may be left out if their values of
        `layout.spanned` lie outside `span`. Those whose span is known come first: a reader may stop early.
        """

    def dropped(self, layout: Layout, scope: Scope) -> list[Partition]:
        """The partitions within `scope` that held rows, and that someone else has removed whole."""
        return []

    def origins(self, layout: Layout, scopes: Sequence[Scope]) -> Iterator[Origin]:
        """The origins of the overwrites whose rows are still within these scopes, each once."""
        return iter(())

    @abstractmethod
    def loss(self, layout: Layout, since: int) -> Loss | None:
        """What became of the partitions that `layout` writes to after commit `since`, if they lost rows."""


class Table(ABC):
    """Only `commit` changes what readers see."""

    def __init__(self, options: TargetOptions, access: Access, url: str | None, scope: str) -> None:
        self.options = options
        self.access = access

    @property
    @abstractmethod
    def url(self) -> str:
        """Where the table is, or will be."""

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    @abstractmethod
    def scan(self) -> "Scan":
        """One whole commit's rows, in the partitions that the option `partition` selects."""

    def being_read(self) -> AbstractContextManager[None]:
        """Asks other programs to keep the files of a scan that is made within the block, until it ends."""
        return nullcontext()

    @abstractmethod
    def layout(
        self, columns: Sequence[Column], comment: str, previous: Layout | None, retyped: Collection[str]
    ) -> Layout:
        """How a source's columns will be stored, or an error if they cannot be.

        `previous` is the layout of the files that stay. `retyped` are the columns whose type the user chose.
        """

    def ddl(self, layout: Layout) -> str | None:
        """The statement for what a commit would do to the table's definition; None if it has none."""
        return None

    def create_table(self, layout: Layout) -> None:  # noqa: B027
        """Do what `ddl` says, and add no rows."""

    @abstractmethod
    def staging(self, plan_id: str) -> Location:
        """The folder where a plan's files wait for its commit."""

    @abstractmethod
    def open_staging(self, plan_id: str) -> Location:
        """Create the folder that `staging` names, and return it."""

    @abstractmethod
    def abandon(self, plan_id: str) -> None:
        """Delete a plan's staging, unless this object may have committed it."""

    @abstractmethod
    def state_file(self, name: str) -> Location:
        """One of the files that a committed `State` has."""

    @abstractmethod
    def shared_id(self, create: bool = False) -> str | None:
        """A random name that lets workers check that they see the same store. None if they always do."""

    @abstractmethod
    def commit(self, plan_id: str, draft: Callable[[Snapshot], Change | Receipt]) -> Receipt:
        """Commit the change that `draft` makes of a snapshot, or nothing if it returns a receipt.

        If another run commits first, `draft` is called again with the newer snapshot.
        """


def open_table(options: TargetOptions, access: Access, url: str | None = None, scope: str = "") -> Table:
    """`url` is the table's, if a plan knows it. `scope` names a part that no other job writes to."""
    path = next(path for option, path in TABLE_KINDS.items() if getattr(options, option))
    kind: type[Table] = resolve_name(f"{__package__}.{path}")
    return kind(options, access, url, scope)


def new_plan_id(run_key: str) -> str:
    return f"{serial.digest(run_key)}-{time.time_ns() // 1000}-{uuid.uuid4().hex[:8]}"


def planned_at(plan_id: str) -> float:
    """When a plan was begun, in seconds since the epoch."""
    return int(plan_id.split("-")[1]) / 1e6
