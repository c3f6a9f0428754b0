"""Comparing rows that passed through the worker with what a database holds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.base import Column, Session
from airflow_provider_sqoopy.engine.databases.relation import Relation
from airflow_provider_sqoopy.engine.plurals import counted

# The length of a select list is limited.
_COLUMNS_PER_QUERY = 800


@dataclass
class _Sum:
    values: int = 0
    """How many are not NULL."""
    total: int = 0

    def number(self, is_only_counted: bool) -> int:
        """Each value adds 1, so that NULL differs from a value whose hash is 0."""
        return self.values + (0 if is_only_counted else self.total)


class Sums:
    """A row count, and a count and a checksum for each column. The order of the rows does not matter."""

    def __init__(self, session: Session, columns: Sequence[Column]) -> None:
        self.rows = 0
        self._session = session
        self._columns = columns
        self._sums = [_Sum() for _ in columns]

    def add(self, batch: pa.RecordBatch) -> None:
        self.rows += batch.num_rows
        for array, found in zip(batch.columns, self._sums, strict=True):
            found.values += len(array) - array.null_count
            found.total += int(self._session.hashes(array).sum())

    def differences(self, relation: Relation, only_counted: Collection[str] = ()) -> str | None:
        """How the relation differs from the rows that were added, if it does."""
        rows, theirs = self._measure(relation, only_counted)
        if rows != self.rows:
            return f"the database has {counted(rows, 'row')}, and the worker counted {self.rows:,}"
        pairs = zip(self._columns, self._numbers(only_counted), theirs, strict=True)
        differing = [column.name for column, own, other in pairs if own != other]
        return f"the checksums of {named(differing)} differ" if differing else None

    def _numbers(self, only_counted: Collection[str]) -> list[int]:
        return [
            found.number(c.name in only_counted) for c, found in zip(self._columns, self._sums, strict=True)
        ]

    def _measure(self, relation: Relation, only_counted: Collection[str]) -> tuple[int, list[int]]:
        """The relation's count of rows, and its `_numbers`."""
        session, columns = self._session, self._columns
        asked = [
            f"COUNT({checksum.counted})" if c.name in only_counted else f"SUM({checksum.summed} + 1)"
            for c in columns
            if (checksum := session.checksum(relation.expression(c.name), c))
        ]
        if not asked:  # The server cannot compute them.
            again = Sums(session, columns)
            for read in session.read(relation.select(relation.listed([c.name for c in columns])), columns):
                again.add(read.batch)
            return again.rows, again._numbers(only_counted)
        numbers: list[int] = []
        for first in range(0, len(asked), _COLUMNS_PER_QUERY):
            rows, *found = _aggregates(
                session, relation, ["COUNT(*)", *asked[first : first + _COLUMNS_PER_QUERY]]
            )
            numbers += found
        return rows, numbers


def _aggregates(session: Session, relation: Relation, asked: Sequence[str]) -> list[int]:
    columns = [
        Column(name=f"sqoopy_sum{n}", type="decimal(38,0)", declared="decimal") for n in range(len(asked))
    ]
    listed = ", ".join(f"{text} AS {column.name}" for text, column in zip(asked, columns, strict=True))
    # Read like rows, since a session may do that on a connection of its own.
    (rows,) = session.read(relation.select(listed), columns)
    return [int(array[0].as_py() or 0) for array in rows.batch.columns]


def named(columns: Sequence[str]) -> str:
    return f"column{'s' * (len(columns) > 1)} {', '.join(map(repr, columns))}"
