"""Dividing shards among connections. A group is one split, and its shards share their files."""

import math
from collections import Counter
from collections.abc import Sequence

from airflow_provider_sqoopy.engine.databases.base import Size
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.job import DEFAULT_MAPPERS, SplitOptions
from airflow_provider_sqoopy.engine.jobs.imports.splitting.ranges import (
    BYTES_PER_RANGE,
    MAX_RANGES,
    Range,
    Splits,
    cores,
)
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.jobs.shards.listing import Shard, servers_of

# A snapshot holds a lock on each of its tables and their indexes, and PostgreSQL has room for some thousand.
MOST_IN_ONE_SNAPSHOT = 1024
_SAMPLED = 32
# So that a retry of a task does not start a large job all over.
_BYTES_PER_TASK = 4 << 30


def total_size(shards: Sequence[Shard], run: Run) -> Size:
    """An estimate, from the statistics of a few shards."""
    sample, sizes = shards[:: math.ceil(len(shards) / _SAMPLED)], []
    for server in dict.fromkeys(shard.server for shard in sample):
        with servers_of(run)[server].session(run.control) as session:
            sizes += [session.estimate_size(shard.table) for shard in sample if shard.server == server]
    rows, size = sum(s.rows for s in sizes if s), sum(s.bytes for s in sizes if s)
    return Size(rows * len(shards) // len(sample), size * len(shards) // len(sample))


def group_shards(
    options: SplitOptions, shards: Sequence[Shard], size: Size, run: Run, is_whole: bool, has_snapshots: bool
) -> Splits:
    """`is_whole` says whether all rows are read. With `has_snapshots`, a server's shards can share one."""
    most = min(run.max_tasks, MAX_RANGES) if run.is_task_group else MAX_RANGES
    connections = options.num_mappers or min(
        DEFAULT_MAPPERS, DEFAULT_MAPPERS if run.is_task_group else cores()
    )
    wanted = options.num_mappers or min(connections, math.ceil(size.bytes / BYTES_PER_RANGE))
    if is_whole and options.rows_per_split:
        wanted = math.ceil(size.rows / options.rows_per_split)
    elif is_whole and run.is_task_group:
        wanted = max(wanted, size.bytes // _BYTES_PER_TASK)
    counts = Counter(shard.server for shard in shards)
    if len(counts) > most:
        raise OptionError(f"Each of {len(counts):,} connections needs a split, and there can be {most:,}.")
    spare = max(0, min(wanted, most) - len(counts))
    ranges, first = [], 0
    for count in counts.values():
        parts = min(count, 1 + spare * count // len(shards))
        for part in range(parts):
            start, end = first + count * part // parts, first + count * (part + 1) // parts
            label = str(shards[start])[:115] + (
                f" to {str(shards[end - 1])[:115]}" if end - start > 1 else ""
            )
            ranges.append(Range(label, shards=(start, end)))
        first += count
    is_usual = (
        options.consistent is None and not options.throttle and max(counts.values()) <= MOST_IN_ONE_SNAPSHOT
    )
    is_shared = has_snapshots and not run.is_task_group and bool(options.consistent or is_usual)
    return Splits(
        key=None,
        ranges=tuple(ranges),
        connections=min(connections, len(ranges)),
        is_shared=is_shared,
        is_one_moment=(is_shared and len(counts) == 1) or (len(shards) == 1 and not options.throttle),
        expected_rows=size.rows if is_whole else None,
    )
