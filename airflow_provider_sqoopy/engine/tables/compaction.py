"""Keeping down the number of small files that frequent runs leave."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from airflow_provider_sqoopy.engine.tables.layout import Partition
from airflow_provider_sqoopy.engine.tables.rewriting import LiveFile, Rewrite
from airflow_provider_sqoopy.engine.tables.staging import StagedFile

# Only files of a like size are joined, so a row is rewritten a few times in its life and no more.
FILES_PER_TIER = 8
SMALLEST_TIER_BYTES = 64 << 10
_SMALL_SHARE = 16
# A file is extended up to this size, or to so many times the size of the new rows.
_EXTENDED_BYTES, _EXTENDED_TIMES = 2 << 20, 32

_Version = LiveFile | StagedFile


def tier_of(size: int) -> int:
    return math.ceil(math.log(max(size / SMALLEST_TIER_BYTES, 1), FILES_PER_TIER))


def compact(live: Iterable[LiveFile], rewrite: Rewrite, may_join: bool) -> None:
    """Join small files where `may_join`. Otherwise the last one takes the new rows, in a single step."""
    limit = rewrite.staging.max_file_bytes // _SMALL_SHARE
    rewritten = {old: new for new, old in rewrite.added.items() if old}
    gone = set(rewrite.removed)
    small: dict[Partition, list[tuple[LiveFile, _Version]]] = defaultdict(list)
    for file in live:
        if file.by_increment and file not in gone and (version := rewritten.get(file, file)).size < limit:
            small[file.partition].append((file, version))
    for files in (files for files in small.values() if len(files) >= FILES_PER_TIER):
        if may_join:
            _join([version for _, version in files], rewrite)
        else:
            _extend(*max(files, key=lambda pair: (len(pair[0].name), pair[0].name)), limit, rewrite)


def _join(files: Sequence[_Version], rewrite: Rewrite) -> None:
    tiers: dict[int, list[_Version]] = defaultdict(list)
    for file in files:
        tiers[tier_of(file.size)].append(file)
    for alike in tiers.values():
        if len(alike) >= FILES_PER_TIER:
            rewrite.replace(alike, chain.from_iterable(map(rewrite.read, alike)))
            rewrite.relocates_rows = True


def _extend(last: LiveFile, version: _Version, limit: float, rewrite: Rewrite) -> None:
    new = [f for f, old in rewrite.added.items() if f.partition == last.partition and f.rows and not old]
    size = sum(file.size for file in new)
    if new and size < limit and version.size <= max(_EXTENDED_BYTES, _EXTENDED_TIMES * size):
        files = [version, *new]
        rewrite.replace(files, chain.from_iterable(map(rewrite.read, files)), last)
