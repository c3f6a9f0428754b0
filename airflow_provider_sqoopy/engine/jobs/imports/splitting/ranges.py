"""Deciding how a source is divided among connections."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from airflow_provider_sqoopy.engine.databases.base import Session
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.job import DEFAULT_MAPPERS, SplitOptions
from airflow_provider_sqoopy.engine.jobs.imports.masking import (
    SHORTEST_SECRET,
    WHERE_THE_SECRET_GOES,
    hiding_quotes,
)
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.imports.splitting.keys import Bound, Key, show_bound
from airflow_provider_sqoopy.engine.jobs.imports.splitting.sampling import measure_spread
from airflow_provider_sqoopy.engine.jobs.run import Run

log = logging.getLogger(__name__)

MAX_RANGES = 1024
BYTES_PER_RANGE = 32 << 20
_BYTES_PER_VALUE = 12


@dataclass(frozen=True)
class Range:
    label: str = "all rows"
    low: Bound | None = None
    high: Bound | None = None
    shards: tuple[int, int] | None = None
    """For a group of shards, its slice of their list."""


@dataclass(frozen=True, kw_only=True)
class Splits:
    key: Key | None
    ranges: tuple[Range, ...] = (Range(),)
    connections: int = 1
    one_snapshot: bool = False
    """Whether short queries along the key must share a transaction."""
    is_shared: bool = False
    """Whether the ranges are all read on one snapshot."""
    is_one_moment: bool = True
    expected_rows: int | None = None


def choose_splits(
    options: SplitOptions, source: Source, session: Session, run: Run, split: bool = True
) -> Splits:
    """Ranges of nearly equal row counts or, unless `split`, a single one."""
    in_one_task = not run.is_task_group
    source = replace(source, key=source.key or source.hidden_key)
    key, one_snapshot = _choose_key(options, source, in_one_task)
    unfiltered_rows = source.size.rows if source.size and not source.relation.condition else None
    # A throttle is there to hold no snapshot for long.
    is_held = one_snapshot or not (options.throttle and key)
    single = Splits(key=key, one_snapshot=one_snapshot, is_one_moment=is_held, expected_rows=unfiltered_rows)
    connections = options.num_mappers or min(DEFAULT_MAPPERS, cores() if in_one_task else DEFAULT_MAPPERS)
    size = source.size
    row_bytes = size.bytes / size.rows if size and size.rows else _BYTES_PER_VALUE * len(source.imported)

    def ranges_for(rows: int) -> int:
        by_size = options.num_mappers or min(connections, math.ceil(rows * row_bytes / BYTES_PER_RANGE))
        wanted = math.ceil(rows / options.rows_per_split) if options.rows_per_split else by_size
        return max(1, min(wanted, MAX_RANGES if in_one_task else run.max_tasks, MAX_RANGES))

    shares_snapshot = in_one_task and session.dialect.shares_snapshots and source.key
    if key is None or (one_snapshot and not shares_snapshot) or not split:
        return single
    if not options.rows_per_split and (connections == 1 or (size and ranges_for(size.rows) == 1)):
        return single
    if key.is_hidden and not in_one_task and len(run.mask_secret or "") < SHORTEST_SECRET:
        log.warning(
            "Reading in one task: ranges of the hidden key (%s) pass to others only encrypted with the "
            "masks' secret, and there is none. %s",
            *(key, WHERE_THE_SECRET_GOES),
        )
        return single
    is_shared = in_one_task and is_held and (session.dialect.shares_snapshots or options.consistent is None)
    if is_shared and not source.has_snapshots and not session.dialect.shares_snapshots:
        log.info(
            "Reading in one query, since %s is not known to give snapshots. consistent=False reads ranges.",
            source.label,
        )
        return single
    with hiding_quotes(source):
        spread = measure_spread(session, source, key, ranges_for)
    count = ranges_for(spread.rows)
    if options.rows_per_split and spread.rows > count * options.rows_per_split:
        log.info("Ranges are larger than rows_per_split, since there can be at most %d.", count)
    bounds = dict.fromkeys(filter(None, (spread.bound_at(number / count) for number in range(1, count))))
    ranges = _ranges(key, list(bounds))
    return Splits(
        key=key,
        ranges=ranges,
        connections=min(connections, len(ranges)),
        one_snapshot=one_snapshot,
        is_shared=is_shared and len(ranges) > 1,
        is_one_moment=is_shared if len(ranges) > 1 else is_held,
        expected_rows=spread.rows,
    )


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _ranges(key: Key, bounds: Sequence[Bound]) -> tuple[Range, ...]:
    name = f"({str(key)[:60]})" if len(key.columns) > 1 else str(key)[:60]

    def label(low: Bound | None, high: Bound | None) -> str:
        if key.is_hidden:
            return f"{bounds.index(high) + 1 if high else len(bounds) + 1} of {len(bounds) + 1} by {name}"
        if low and high:
            return f"{show_bound(low)} <= {name} < {show_bound(high)}"[:240]
        return f"{name} {'>=' if low else '<'} {show_bound(low or high or ())}"

    pairs = pairwise([None, *bounds, None])
    return tuple(Range(label(low, high), low, high) for low, high in pairs) if bounds else (Range(),)


def _choose_key(options: SplitOptions, source: Source, in_one_task: bool) -> tuple[Key | None, bool]:
    """The key to cut on, and whether the source must be read on one snapshot."""
    asked = source.names(options.split_by, "split_by")
    if asked and options.consistent is False:
        return _following(source, asked), False
    if source.key and source.column(source.key[0]).holds != "choice":
        if asked and asked != source.key[: len(asked)]:
            why = (
                "an update could move a row between its ranges"
                if source.is_indexed(asked[0])
                else "it has no index"
            )
            log.info(
                "Ranges follow the key (%s), not split_by (%s), since %s. consistent=False overrides this.",
                *(", ".join(source.key), ", ".join(asked), why),
            )
        return Key.of(source, source.key), bool(options.consistent)
    if asked and not (in_one_task or options.consistent or source.key):
        return _following(source, asked), False
    if asked or (options.num_mappers or 1) > 1:
        log.info(
            "Reading in one pass on one snapshot, since %s has no key whose ranges an index can find. "
            "To read it in parallel, set split_by and consistent=False.",
            source.label,
        )
    return _stepping_key(options, source, asked), True


def _following(source: Source, names: tuple[str, ...]) -> Key:
    if source.lacks_index(names[0]):
        log.warning("split_by (%s) has no index, so each range scans all of %s.", names[0], source.label)
    return Key.of(source, names)


def _stepping_key(options: SplitOptions, source: Source, asked: tuple[str, ...]) -> Key | None:
    """What a throttled pass takes its short steps along."""
    if not options.throttle:
        return None
    if asked and not source.lacks_index(asked[0]):
        return Key.of(source, asked)
    for index in source.indexes:
        if source.column(index.columns[0]).holds != "choice":
            return Key.of(source, index.columns)
    if source.size and source.size.bytes <= BYTES_PER_RANGE:
        return None
    raise OptionError(
        f"throttle reads in short queries along an index, and {source.label} shows none. "
        "Set split_by to an indexed column, or remove throttle."
    )
