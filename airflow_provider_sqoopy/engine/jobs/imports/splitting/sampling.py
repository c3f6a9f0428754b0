"""Finding out cheaply how the rows are spread over a key."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.base import Session
from airflow_provider_sqoopy.engine.databases.relation import Relation
from airflow_provider_sqoopy.engine.databases.sql import Value, join, sql
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.imports.splitting.keys import Bound, Key, read_keys

# With the fewest, a range's size is off by 4% on average, and by a quarter never.
_KEYS_PER_RANGE, _FEWEST_KEYS_PER_RANGE = 1000, 600
_MOST_KEYS = 2_000_000
_MOST_TRIES = 12
_UNFIT_BOUNDS = 50

_PROBES_PER_RANGE = 32
_PROBE_WIDTH = 100
_PROBES_PER_QUERY = 128
_LOWEST_DENSITY = 0.25
_INTEGERS = ("tinyint", "smallint", "int", "bigint", "decimal(20,0)")


@dataclass(frozen=True)
class Spread:
    rows: int
    """An estimate, filter included."""
    bound_at: Callable[[float], Bound | None]
    """The key that this share of the rows lies below."""


def measure_spread(session: Session, source: Source, key: Key, ranges_for: Callable[[int], int]) -> Spread:
    """Accurately enough for the number of ranges that `ranges_for` wants of so many rows."""
    if not session.dialect.random:
        return _count_off(session, source, key)
    return _probe(session, source, key, ranges_for) or _sample(session, source, key, ranges_for)


def _count_off(session: Session, source: Source, key: Key) -> Spread:
    """For a server that cannot be asked for a sample: count the rows, and skip to each bound."""
    rows = int(session.fetch(source.relation.select("COUNT(*)", key.after(None)))[0][0])
    ordered = sql("{} ORDER BY {}", source.relation.select(key.listed, key.after(None)), key.order)

    def bound_at(share: float) -> Bound | None:
        keys = read_keys(session, session.dialect.first_rows(ordered, 1, max(1, round(share * rows))), key)
        return key.bound_at(keys, 0, session) if keys else None

    return Spread(rows, bound_at)


def _probe(session: Session, source: Source, key: Key, ranges_for: Callable[[int], int]) -> Spread | None:
    """Count rows in narrow windows of a unique integer key.

    No stretch of such a key can hide more rows than it is wide, so this is safe where the key is dense.
    """
    column, expression, relation = key.columns[0], key.expressions[0], source.relation
    is_unique = any(index.unique and index.columns == (column.name,) for index in source.indexes)
    if not (is_unique and column.type in _INTEGERS and not column.nullable and source.size):
        return None
    whole = Relation(source=relation.source, expressions=relation.expressions)
    ends = session.fetch(
        sql("SELECT ({}), ({})", *(whole.select(f"{e}({expression})") for e in ("MIN", "MAX")))
    )[0]
    if not all(isinstance(end, int) for end in ends):
        return None
    low, span = ends[0], ends[1] - ends[0] + 1
    probes = _PROBES_PER_RANGE * ranges_for(source.size.rows)
    if span < 10 * probes * _PROBE_WIDTH or source.size.rows < span * _LOWEST_DENSITY / 2:
        return None

    counts: list[int] = []
    for first in range(0, probes, _PROBES_PER_QUERY):
        counters = []
        for probe in range(first, min(first + _PROBES_PER_QUERY, probes)):
            start = low + span * (2 * probe + 1) // (2 * probes)
            window = sql(
                "{} BETWEEN {} AND {}", expression, Value.of(start), Value.of(start + _PROBE_WIDTH - 1)
            )
            counters.append(sql("({})", relation.select("COUNT(*)", window)))
        counts.extend(session.fetch(sql("SELECT {}", join(", ", counters)))[0])
    density = sum(counts) / (probes * _PROBE_WIDTH)
    # Windows that differ much from their neighbours say little about what lies between them.
    if density < _LOWEST_DENSITY or np.abs(np.diff(counts)).mean() > 0.25 * np.mean(counts):
        return None
    shares = np.cumsum([0, *counts]) / sum(counts)

    def bound_at(share: float) -> Bound:
        return (Value.of(low + int(span * np.interp(share, shares, np.linspace(0, 1, probes + 1)))),)

    return Spread(int(span * density), bound_at)


def _sample(session: Session, source: Source, key: Key, ranges_for: Callable[[int], int]) -> Spread:
    """One pass in which the server picks keys at random and sorts them."""
    session.prepare_to_sort()
    rows = source.size.rows if source.size else 0
    for _ in range(_MOST_TRIES):
        wanted = min(_KEYS_PER_RANGE * ranges_for(rows), _MOST_KEYS // 2)
        chance, most = min(1.0, wanted / max(rows, 1)), min(100 * wanted, _MOST_KEYS)
        keys = _sorted_sample(session, source, key, chance, most)
        rows = round(len(keys) / chance)
        if len(keys) == most:  # Only the front was seen.
            rows *= 20
        elif chance == 1 or len(keys) >= min(_FEWEST_KEYS_PER_RANGE * ranges_for(rows), _MOST_KEYS // 4):
            break

    def bound_at(share: float) -> Bound | None:
        row = round(share * len(keys))
        nearby = range(max(row, 1), min(row + _UNFIT_BOUNDS, len(keys)))
        return next(filter(None, (key.bound_at(keys, position, session) for position in nearby)), None)

    return Spread(rows, bound_at)


def _sorted_sample(session: Session, source: Source, key: Key, chance: float, most: int) -> pa.Table:
    dialect = session.dialect
    picks = [sql("{} < {}", dialect.random, Value.of(chance))] if chance < 1 and dialect.random else []
    picked = dialect.first_rows(source.relation.select(key.listed, *picks), most)
    sample = Relation.of_query(dialect, picked, key.read_as)
    names = sample.listed([column.name for column in key.read_as])
    # The limit keeps the order where the reader has to wrap this query.
    return read_keys(
        session, dialect.first_rows(sql("{} ORDER BY {}", sample.select(names), names), most), key
    )
