"""What an export needs from a database. The SQL here is standard; a loader overrides what differs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.base import Index, Session
from airflow_provider_sqoopy.engine.databases.dialect import Dialect, TableName
from airflow_provider_sqoopy.engine.databases.rules import Rule
from airflow_provider_sqoopy.engine.databases.sql import Sql, sql, where
from airflow_provider_sqoopy.engine.databases.zones import Zone
from airflow_provider_sqoopy.engine.errors import DataError

ROW_NUMBER = "_sqoopy_row"
"""The column that keeps the order of the rows in sqoopy's own staging tables."""
SENT, KEPT = "sqoopy_sent", "sqoopy_kept"
"""The aliases of the rows that arrive and of the target."""


class RefusedError(DataError):
    """The server would not take some row as it is. Rows before it may have been written."""


@dataclass(frozen=True, kw_only=True)
class TargetColumn:
    name: str
    declared: str
    """The database's full name for the type. Values copy unchanged between columns with the same one."""
    type: pa.DataType
    """What values are cast to, exactly, before `rules` see them."""
    rules: tuple[Rule, ...] = ()
    zone: Zone | None = None
    """For a column that keeps instants: the zone that it reads a wall clock in."""
    places: int | None = None
    """Digits after the point that a float, a timestamp or a time keeps, if that is limited."""
    keeps_empty: bool = False
    """'' is one of its values."""
    keeps_spelling: bool = False
    """A text comes back as it was sent, and not as another spelling of the same value."""
    verbatim: str | None = None
    """Matches texts that the column holds exactly and `type` cannot, such as "infinity"."""
    invalid: str | None = None
    """Matches texts that the column holds only under a lax mode, such as a zero date."""
    zero_date: str | None = None
    """What a NOT NULL column has for no date, under a lax mode."""
    is_finite: bool = False
    """It is a number or a date, and has neither NaN nor infinity."""
    is_latin1: bool = False
    takes_bytes: bool = False
    """It is text, and under a lax mode it takes bytes that are no Unicode."""
    nullable: bool = True
    required: bool = False
    """An insert that leaves it out fails."""
    generated: bool = False
    hidden: bool = False
    """SELECT * leaves it out."""


@dataclass(frozen=True, kw_only=True)
class TargetTable:
    name: TableName
    columns: tuple[TargetColumn, ...]
    unique_keys: tuple[tuple[str, ...], ...] = ()
    """The primary key first."""
    indexed: frozenset[str] = frozenset()
    """The columns that an index starts with."""
    no_rollback: str | None = None
    """Why a write may not be undone, such as "uses the MyISAM engine"."""
    has_triggers: bool = False
    misjoined: frozenset[str] = frozenset()
    """The columns by which a join with a staging table could find the wrong row."""
    needs_unique_index: bool = True
    """Whether an upsert cannot find a row by `update_key` without one."""


@dataclass(frozen=True, kw_only=True)
class Write:
    """What to do with batches that have these columns, in this order."""

    table: TableName
    columns: tuple[TargetColumn, ...]
    action: Literal["insert", "upsert", "update"] = "insert"
    key: tuple[str, ...] = ()
    """It alone finds the row. An upsert without one matches on any unique key."""
    bulk: bool = False
    """The bulk path may be used, whose refusals need not be exact and may leave any rows written."""
    source_bytes: int = 0
    """The size of the files that the rows come from."""
    lax: bool = False
    """Values that match a column's `invalid` are to be stored."""


def unique_keys(indexes: Iterable[Index]) -> tuple[tuple[str, ...], ...]:
    return tuple(
        index.columns for index in sorted(indexes, key=lambda index: not index.primary) if index.unique
    )


def same_column(dialect: Dialect, name: str) -> str:
    return f"{KEPT}.{dialect.quote(name)} = {SENT}.{dialect.quote(name)}"


class Writer(ABC):
    """Writes rows in order, so the last one with a key wins."""

    @abstractmethod
    def encode(self, batch: pa.RecordBatch) -> Any:
        """What `send` takes. It runs in another thread, and must not use the session."""

    @abstractmethod
    def send(self, payload: Any) -> Sequence[int]:
        """Write every row exactly, or raise `RefusedError`. Returns the rows that an update did not find."""

    def send_all(self, payloads: Iterable[Any]) -> list[Sequence[int]]:
        """As `send` for each, in fewer round trips if it can. Taking the next payload never waits."""
        return list(map(self.send, payloads))


class Loader(ABC):
    """A session set up for writing."""

    gains_from_staging = True
    """Whether several connections can fill staging tables at once."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.dialect = session.dialect
        self._targets: dict[TableName, TargetTable] = {}

    def target(self, name: TableName) -> TargetTable:
        """The table as it was when this connection first asked."""
        if name not in self._targets:
            self._targets[name] = self.read_target(name)
        return self._targets[name]

    @abstractmethod
    def read_target(self, name: TableName) -> TargetTable: ...

    @abstractmethod
    def cascades(self, name: TableName) -> list[str]:
        """The tables that a DELETE here would change through a foreign key."""

    @abstractmethod
    def writer(self, write: Write) -> Writer: ...

    @abstractmethod
    def execute(self, statement: Sql) -> int:
        """Like the session's, but a broken constraint or a changed value is a `RefusedError`."""

    @abstractmethod
    def ensure_ledger(self, name: TableName) -> bool:
        """Whether the ledger can be read and written, after creating it if need be and if allowed.

        Its columns are run_id (24 characters, the primary key), plan_id (32), target and record (text).
        """

    def identity(self) -> object:
        """What lets another loader find this connection on the server."""
        return None

    def end_lost(self, identity: object) -> None:  # noqa: B027
        """End a lost connection that the server still thinks open, so that its locks go."""

    def create_staging(self, name: TableName, like: Write) -> bool:
        """Create a table of `ROW_NUMBER` and these columns, with no constraint, if that is allowed."""
        return False

    def tables_starting(self, prefix: TableName) -> list[TableName]:
        """The tables of a schema whose names start so. Needed only with `create_staging`."""
        return []

    def apply(self, write: Write, staging: TableName, *, numbered: bool) -> int:
        """Write a staging table's rows, by `ROW_NUMBER` if it has one. Otherwise no key repeats in it.

        For an insert, it returns how many the target took.
        """
        if write.action != "insert":
            raise RefusedError(f"{self.dialect.name} takes an {write.action} only row by row.")
        return self.execute(sql("{} {}", self.insert_into(write), self.select_from(write, staging, numbered)))

    def insert_into(self, write: Write) -> str:
        names = self.listed([column.name for column in write.columns])
        return f"INSERT INTO {self.dialect.table(write.table)} ({names})"

    def select_from(self, write: Write, staging: TableName, numbered: bool) -> str:
        """The staged rows, under the alias `SENT`."""
        names = self.listed([column.name for column in write.columns])
        order = f" ORDER BY {self.dialect.quote(ROW_NUMBER)}" if numbered else ""
        return f"SELECT {names} FROM {self.dialect.table(staging)} {SENT}{order}"

    def listed(self, names: Sequence[str]) -> str:
        return ", ".join(map(self.dialect.quote, names))

    def delete(self, name: TableName, condition: Sql) -> int:
        """Delete the rows that meet a user's condition, or all if it is empty."""
        return self.session.execute(sql("DELETE FROM {}{}", self.dialect.table(name), where(condition)))

    def count(self, name: TableName, condition: Sql) -> int:
        statement = sql("SELECT COUNT(*) FROM {}{}", self.dialect.table(name), where(condition))
        return int(self.session.fetch(statement)[0][0])

    def drop(self, name: TableName) -> None:
        self.session.execute(sql("DROP TABLE IF EXISTS {}", self.dialect.table(name)))

    def begin(self) -> None:
        self.session.execute(sql("BEGIN"))

    def check_deferred(self) -> None:  # noqa: B027
        """Raise now what the COMMIT would, so that its failure leaves no doubt about the outcome."""

    def commit(self) -> None:
        self.session.execute(sql("COMMIT"))

    def roll_back(self) -> None:
        self.session.execute(sql("ROLLBACK"))

    def mark(self, savepoint: str) -> None:
        """Set a savepoint, in place of any earlier one of that name."""
        self.session.execute(sql("SAVEPOINT {}", savepoint))

    def return_to(self, savepoint: str) -> None:
        self.session.execute(sql("ROLLBACK TO SAVEPOINT {}", savepoint))
