"""What the jobs need from a database."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.change_log import ChangeLog, LogPosition
from airflow_provider_sqoopy.engine.databases.checksums import crcs
from airflow_provider_sqoopy.engine.databases.dialect import Dialect, TableName, split_name
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql
from airflow_provider_sqoopy.engine.errors import BadValueError, OptionError, PermanentError
from airflow_provider_sqoopy.engine.hints import did_you_mean
from airflow_provider_sqoopy.engine.types import parse_type

BATCH_BYTES = 4 << 20
CLOCK_CHANGE = dt.timedelta(hours=2)
"""The furthest that any zone moves its clocks for daylight saving."""
UNKNOWN_TYPE = "any"
"""What a column is declared as if the database does not say."""

Holds = Literal["", "date", "timestamp", "time", "choice", "large_object"]
"""What a column's values are, whichever type they are read as.

A "choice", such as an ENUM, sorts by its number and compares by its text, unless 0 is added to it.
"""


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str
    type: str
    """The Arrow type that holds its values exactly, as `types.parse_type` spells it."""
    declared: str
    """The database's own name for the type, in lower case and without arguments, such as "varchar".

    Only that database's own code may compare it. Jobs ask the traits below.
    """
    holds: Holds = ""
    bounds_as_text: bool = False
    """Whether the bounds of its ranges must be read as text, to be compared as its values are."""
    is_key: bool = False
    """Whether it is part of a primary key that is imported whole."""
    period_of: str = ""
    """For a period's column: the partition transform that gives the same values, such as "day(at)"."""
    nullable: bool = True
    comment: str = ""
    renamed: bool = False
    """Whether the query gives it a name that another column has too, so that it got a new one."""
    is_flag: bool = False
    """It is MySQL's TINYINT(1), which is what BOOLEAN means there."""
    is_instant: bool = False
    """It holds moments, which SELECT shows in the session's zone. It can be read as "timestamptz"."""
    is_matched: bool = False
    """Rows are matched by what is read, so a wall clock that stands for two instants is an error."""
    is_derived: bool = False
    """It belongs to a view or a query, and not to a table."""
    is_computed: bool = False
    """A query gives it by an expression."""
    is_utf8: bool = False
    """It is text that the server is known to keep as UTF-8."""
    is_latin1: bool = False
    holds_utf8: bool = False
    """It is declared as latin1, and its bytes are to be read as UTF-8."""
    nonfinite_as_null: bool = False
    """NaN and infinity are read as NULL if `type` lacks them."""
    legacy_charset: bool = False
    """Its character set has bytes that stand for no Unicode character."""
    loose: bool = False
    """Its declaration does not settle what it holds, so it can be read as text, or from text as any type."""

    @property
    def field(self) -> pa.Field:
        # Always nullable: zero dates, outer joins and dropped columns all give NULL.
        return pa.field(self.name, parse_type(self.type))


def find_column(columns: Sequence[Column], name: str, option: str) -> Column:
    """The column that a user means by `name`, in any letter case, quoted or not."""
    spellings = [name]
    with suppress(OptionError):  # A column's own name may have dots anywhere, as "No." does.
        spellings.append(split_name(name)[-1])
    for spelling in spellings:
        matches = [c for c in columns if c.name == spelling]
        if matches := matches or [c for c in columns if c.name.lower() == spelling.lower()]:
            return matches[0]
    known = ", ".join(column.name for column in columns)
    hint = did_you_mean(name, (column.name for column in columns), "")
    raise OptionError(f"{option} names {name!r}, which is not a column. Use one of: {known}. {hint}".strip())


@dataclass(frozen=True)
class Size:
    rows: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class Index:
    name: str
    columns: tuple[str, ...]
    unique: bool
    primary: bool = False


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    name: TableName
    columns: tuple[Column, ...]
    indexes: tuple[Index, ...] = ()
    comment: str = ""
    has_snapshots: bool = True
    """False for a table without transactions, which is unchanging only while one statement reads it."""

    @property
    def key(self) -> tuple[str, ...]:
        """The primary key, else the first unique index without NULLs, else nothing."""
        required = {column.name for column in self.columns if not column.nullable}
        keys = [i for i in self.indexes if i.primary or (i.unique and required.issuperset(i.columns))]
        return max(keys, key=lambda index: index.primary).columns if keys else ()


@dataclass(frozen=True)
class StorageId:
    """Names the place where a table keeps its rows. A rebuild or a swap gives it another."""

    server: str
    """Ids from different servers say nothing about each other."""
    value: str
    truncations: int | None = None
    """If TRUNCATE leaves `value` as it is: how many such statements the server has run, on any table."""


@dataclass(frozen=True)
class SourceRows:
    """A batch as it was read."""

    batch: pa.RecordBatch
    zero_dates: int = 0
    """How many all-zero MySQL dates became NULL."""
    fault: BadValueError | None = None
    """The batch's first bad value. The rest is decoded, so that its row's key can be told."""
    nonfinite: int = 0
    """How many values became NULL by `Column.nonfinite_as_null`."""


@dataclass(frozen=True)
class Checksum:
    """What a server can say of a column, as SQL."""

    counted: str
    """It is NULL where the value that is read is."""
    summed: str
    """A whole number for each value, which `Session.hashes` gives too."""


class Session(ABC):
    """One connection, in autocommit, for one thread at a time. Drivers' errors leave it as sqoopy's own."""

    dialect: Dialect
    in_snapshot = False

    @abstractmethod
    def fetch(self, statement: Sql) -> list[tuple[Any, ...]]:
        """All rows of a small result, as the driver's Python values."""

    @abstractmethod
    def execute(self, statement: Sql) -> int:
        """Run a statement and return how many rows it affected."""

    @abstractmethod
    def cursor(self, statement: Sql) -> AbstractContextManager[Any]:
        """A DB-API cursor that has run a statement of any kind."""

    @abstractmethod
    def table_names(self) -> list[str]: ...

    @abstractmethod
    def table(self, name: TableName) -> TableSchema:
        """A table or view as declared; an error if there is none."""

    @abstractmethod
    def describe(self, query: Sql) -> list[Column]:
        """The columns that a query returns, whose names may repeat, without reading its rows."""

    @abstractmethod
    def estimate_size(self, name: TableName) -> Size | None:
        """A cheap guess, which may be far off."""

    @abstractmethod
    def read(self, query: Sql, columns: Sequence[Column]) -> Generator[SourceRows, None, None]:
        """Stream a query, on one snapshot, in batches of about `BATCH_BYTES`.

        A date or time column whose `type` was changed to "string" arrives as the server spells it, and a
        text column changed to "binary" as it is stored, and an instant changed to "timestamptz" exactly.
        """

    def checksum(self, expression: str, column: Column) -> Checksum | None:
        """None if the server has no hash that the worker can repeat."""
        return None

    def hashes(self, array: pa.Array) -> NDArray[np.int64]:
        """`Checksum.summed` for each value that was read and is not NULL."""
        return crcs(array)

    def begin_snapshot(self, subject: Sql) -> None:
        """Have every later read of this session see the same data. `subject` selects what it will read."""
        if not self.in_snapshot:
            self.start_transaction(subject)
            self.in_snapshot = True

    def end_snapshot(self) -> None:
        self.end_transaction()
        self.in_snapshot = False

    def start_transaction(self, subject: Sql) -> None:
        self.execute(sql("BEGIN"))

    def end_transaction(self) -> None:
        self.execute(sql("ROLLBACK"))

    def storage_id(self, name: TableName) -> StorageId | None:
        return None

    def collation(self, select: Callable[[str], Sql], expression: str, column: Column) -> str | None:
        """SQL that makes the text in its {} compare as a column does. None if it compares by bytes.

        `select` makes a query for an expression, over none of the rows of the column's table.
        """
        return None

    def uncommitted(self) -> AbstractContextManager[None] | None:
        """A block whose queries also see what is not committed yet, if the database has that."""
        return None

    def writing_transactions(self) -> range | None:
        """The numbers within which all open transactions that have written lie, if any account may know."""
        return None

    def try_turn(self, name: str) -> bool:
        """Hold `name` until this session closes, unless another does. It locks no data."""
        return True

    def database_names(self) -> list[str]:
        return [row[0] for row in self.fetch(sql(self.dialect.list_databases))]

    def schema_names(self) -> list[str]:
        return [row[0] for row in self.fetch(sql(self.dialect.list_schemas))]

    def current_schema(self) -> str | None:
        """Where a name without a schema is looked for."""
        name: str | None = self.fetch(sql("SELECT {}", self.dialect.current_schema))[0][0]
        return name

    def base_table_names(self, schema: str | None = None) -> list[str]:
        """The tables of a schema, or of the current one, without its views."""
        asked = sql(self.dialect.list_base_tables, Value.of(schema or self.current_schema()))
        return sorted(row[0] for row in self.fetch(asked))

    def threads_running(self) -> int:
        raise OptionError(f"{self.dialect.name} does not report its load. Remove max_threads_running.")

    def replica_lag(self) -> float:
        """In seconds; infinite if replication has stopped."""
        raise OptionError(f"{self.dialect.name} does not report replica lag. Remove max_replica_lag.")

    def now(self) -> dt.datetime:
        """The server's wall clock, in the session's zone."""
        moment = self.fetch(sql("SELECT CURRENT_TIMESTAMP"))[0][0]
        return dt.datetime.fromisoformat(str(moment)).replace(tzinfo=None)

    def zone_name(self) -> str:
        """Tells one zone of sessions from another. Needed only with `Column.is_instant`."""
        raise NotImplementedError

    def is_near_clock_change(self, column: Column, moment: dt.datetime) -> bool:
        """Whether the column's index and its values may disagree on what lies before `moment`."""
        return False

    def end_of_repeated_hour(self, column: Column, moment: dt.datetime) -> dt.datetime | None:
        """If SQL cannot tell which of two instants `moment` is for this column, the next one that it can."""
        return None

    def instant_of(self, wall: dt.datetime) -> dt.datetime:
        """The moment at which the session's zone shows this time. Needed only with `Column.is_instant`."""
        raise NotImplementedError

    def prepare_to_sort(self) -> None:  # noqa: B027
        """Make ORDER BY agree with < on long values too."""

    @abstractmethod
    def interrupt(self) -> None:
        """From another thread, stop the running statement on the server. The session is then unusable."""

    @abstractmethod
    def close(self) -> None: ...


class SpareSession:
    """The first session that a job is done with, kept for its next step. Connecting costs round trips."""

    def __init__(self) -> None:
        self._places: list[None] = [None]
        self._kept: list[Session] = []

    def keep(self, session: Session) -> bool:
        with suppress(IndexError):
            self._places.pop()
            self._kept.append(session)
            return True
        return False

    def take(self) -> Session | None:
        with suppress(IndexError):
            return self._kept.pop()
        return None

    def close(self) -> None:
        self._places.clear()
        if session := self.take():
            session.close()


class Database(ABC):
    """A way to open sessions."""

    dialect: Dialect
    spare: SpareSession | None = None

    @property
    @abstractmethod
    def label(self) -> str:
        """Where it is, for logs and lineage, such as "mysql://host:3306/shop". It holds no secret."""

    @property
    def is_portable(self) -> bool:
        """Whether a pickled copy works in another process."""
        return False

    @abstractmethod
    def connect(self) -> Session: ...

    def connect_under(self, control: Control) -> Session:
        """Like `connect`. A database whose sessions may change threads stops waiting when cancelled."""
        return self.connect()

    @contextmanager
    def session(self, control: Control) -> Iterator[Session]:
        """A session whose statements are stopped if `control` is cancelled."""
        session = (self.spare and self.spare.take()) or self.connect_under(control)
        with ExitStack() as ending:
            ending.callback(session.close)
            with control.on_cancel(session.interrupt):
                yield session
            if self.spare and not session.in_snapshot and self.spare.keep(session):
                ending.pop_all()

    def with_spare(self, spare: SpareSession | None) -> "Database":
        """This database with a place for a spare session, if its sessions may change threads."""
        return self

    def sessions_at_one_moment(
        self, subject: Sql, most: int, control: Control, stack: ExitStack
    ) -> list[Session]:
        """Sessions that are proved to see the same data until `stack` closes them: at least one."""
        session = stack.enter_context(self.session(control))
        session.begin_snapshot(subject)
        return [session]

    @contextmanager
    def shared_snapshot(self, subject: Sql, control: Control) -> Iterator["Database"]:
        """This database with sessions that all see the same data, if `Dialect.shares_snapshots`."""
        yield self

    def change_log(
        self, session: Session, table: TableName, key: Sequence[Column], slot: str | None, control: Control
    ) -> ChangeLog:
        """The log of a table with this primary key, or an `OptionError` that says what it lacks."""
        raise OptionError(
            "Only the logs of MySQL, MariaDB and PostgreSQL can be followed. "
            "Use incremental='lastmodified' with detect_deletes."
        )

    def log_obstacle(self, session: Session, table: TableSchema, control: Control) -> str | None:
        """Why the table's log cannot be followed without a slot, if it cannot."""
        key = [find_column(table.columns, name, "The key") for name in table.key]
        try:
            with closing(self.change_log(session, table.name, key, None, control)) as log:
                log.position()
        except PermanentError as error:
            return str(error)
        return None

    def release_log(self, position: LogPosition, slot: str | None, control: Control) -> None:  # noqa: B027
        """Say that what lies before `position` is committed, if the server waits to hear that."""
