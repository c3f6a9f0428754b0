"""Sending rows to PostgreSQL: by COPY, or as one array parameter for each column."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.loader import ROW_NUMBER, RefusedError, Write, Writer
from airflow_provider_sqoopy.engine.databases.postgres import faults, statements
from airflow_provider_sqoopy.engine.databases.postgres.catalog import Attribute
from airflow_provider_sqoopy.engine.databases.postgres.dialect import POSTGRES
from airflow_provider_sqoopy.engine.databases.postgres.load.payload import array_literal, copy_lines, texts
from airflow_provider_sqoopy.engine.databases.postgres.session import PostgresSession
from airflow_provider_sqoopy.engine.errors import PermanentError

# Types whose declared length or precision makes the server round or trim.
_ROUNDING = ("numeric", "time", "timetz", "interval")
_ROUNDING_ARRAYS = tuple(f"_{name}" for name in (*_ROUNDING, "timestamp", "timestamptz", "varchar"))
# Besides bad data and broken constraints: a value too large for an index, a view's check option, a trigger's
# RAISE, and what the input functions of tsvector and some others report as a syntax error.
_REFUSALS = ("54", "44", "P0", "42601")


@dataclass(frozen=True)
class _Payload:
    rows: int
    lines: memoryview | None
    arrays: list[str]
    doubtful: list[tuple[Attribute, str]]


class PostgresWriter(Writer):
    def __init__(
        self,
        session: PostgresSession,
        write: Write,
        attributes: Sequence[Attribute],
        keys: Sequence[tuple[str, ...]],
        may_copy: bool,
    ) -> None:
        self._session = session
        self._write = write
        self._attributes = attributes
        self._keys = keys
        # Money is read from text in the server's locale, and from numeric in none.
        self._copies = may_copy and write.action == "insert" and all(a.base != "money" for a in attributes)
        self._may_round = [
            attribute.modifier >= 0
            and attribute.base in (*_ROUNDING, *_ROUNDING_ARRAYS)
            and (pa.types.is_string(column.type) or ",-" in attribute.limited)
            for attribute, column in zip(attributes, write.columns, strict=True)
        ]

    def encode(self, batch: pa.RecordBatch) -> _Payload:
        columns = [texts(array, a) for array, a in zip(batch.columns, self._attributes, strict=True)]
        return _Payload(
            rows=batch.num_rows,
            lines=copy_lines(columns) if self._copies else None,
            arrays=[] if self._copies else list(map(array_literal, columns)),
            doubtful=[
                (attribute, array_literal(text.unique()))
                for attribute, text, may_round in zip(self._attributes, columns, self._may_round, strict=True)
                if may_round
            ],
        )

    def send(self, payload: _Payload) -> Sequence[int]:
        with self._cursor() as cursor:
            for attribute, values in payload.doubtful:
                _refuse_rounding(cursor, attribute, values)
            if payload.lines is None:
                return self._send_arrays(cursor, payload)
            self._copy(cursor, [payload])
        return ()

    def send_all(self, payloads: Iterable[_Payload]) -> list[Sequence[int]]:
        if not self._copies or any(self._may_round):
            return super().send_all(payloads)
        with self._cursor() as cursor:
            return [()] * self._copy(cursor, payloads)

    def _copy(self, cursor: Any, payloads: Iterable[_Payload]) -> int:
        """Returns how many payloads there were."""
        names, count = ", ".join(POSTGRES.quote(attribute.name) for attribute in self._attributes), 0
        with cursor.copy(f"COPY {POSTGRES.table(self._write.table)} ({names}) FROM STDIN") as copy:
            for payload in payloads:
                copy.write(payload.lines)
                count += 1
        return count

    def _send_arrays(self, cursor: Any, payload: _Payload) -> Sequence[int]:
        write, source, (key, *other_keys) = self._write, self._source(), self._keys
        if write.action == "insert":
            cursor.execute(statements.insert(write, source), payload.arrays)
        elif write.action == "update":
            if cursor.execute(statements.update(write, source, key), payload.arrays).rowcount == 0:
                return range(payload.rows)
            return [
                row - 1 for (row,) in cursor.execute(statements.unmatched(write, source, key), payload.arrays)
            ]
        else:
            # ON CONFLICT takes one key. A clash on another is refused, and the row comes again by itself.
            for each in self._keys if other_keys and payload.rows == 1 else ():
                if cursor.execute(statements.update(write, source, each), payload.arrays).rowcount:
                    return ()
            cursor.execute(statements.upsert(write, source, key), payload.arrays)
        return ()

    def _source(self) -> str:
        # A cast to a type with a length would cut values. Storing them does not.
        casts = ", ".join(
            f"CAST(c{n} AS {'numeric' if a.base == 'money' else a.unlimited}) AS {POSTGRES.quote(a.name)}"
            for n, a in enumerate(self._attributes)
        )
        numbers = range(len(self._attributes))
        arrays, names = ", ".join(f"${n + 1}::text[]" for n in numbers), ", ".join(f"c{n}" for n in numbers)
        return (
            f"(SELECT {casts}, {ROW_NUMBER} FROM unnest({arrays}) WITH ORDINALITY t ({names}, {ROW_NUMBER}))"
        )

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        session = self._session
        try:
            with (
                session.translated(),
                session.watchdog,
                session.psycopg.RawCursor(session.connection) as cursor,
            ):
                yield cursor
        except PermanentError as error:
            raise as_refusal(error) from None


def as_refusal(error: PermanentError) -> PermanentError:
    return RefusedError(str(error)) if faults.state_of(error).startswith(_REFUSALS) else error


def _refuse_rounding(cursor: Any, attribute: Attribute, values: str) -> None:
    stored, given = (
        f"CAST(CAST(v AS {attribute.unlimited}) AS {attribute.limited})",
        f"CAST(v AS {attribute.unlimited})",
    )
    asked = f"SELECT v, {stored}::text FROM unnest($1::text[]) v WHERE {stored} <> {given} LIMIT 1"
    for value, changed in cursor.execute(asked, [values]):
        raise RefusedError(
            f"{attribute.name} is {attribute.declared}, and would keep {value!r} as {changed!r}"
        )
