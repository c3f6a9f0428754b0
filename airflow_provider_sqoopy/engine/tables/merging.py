"""Merging by key. A changed row goes back into the file that held it, so each file can change on its own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from airflow_provider_sqoopy.engine.databases.sql import Value
from airflow_provider_sqoopy.engine.spill import Spill
from airflow_provider_sqoopy.engine.tables.base import MergeRule
from airflow_provider_sqoopy.engine.tables.identities import (
    Identities,
    IdentitySet,
    are_latest,
    occurrence_numbers,
)
from airflow_provider_sqoopy.engine.tables.layout import Span
from airflow_provider_sqoopy.engine.tables.rewriting import LiveFile, Rewrite
from airflow_provider_sqoopy.engine.tables.staging import StagedFile

_NEW, _OUTDATED = -1, -2


class FileMerge:
    """Holds the keys of the staged rows, and no rows."""

    def __init__(self, rule: MergeRule, rewrite: Rewrite, live: Sequence[LiveFile]) -> None:
        self._rule = rule
        self._rewrite = rewrite
        self._live = live
        self._key = rule.stored_key(rewrite.staging.layout)
        self._deleted = rule.deleted or IdentitySet([])
        needs_keys = rule.upserts and (live or rule.latest_by)
        self._staged = [file for file in rewrite.added if file.rows] if needs_keys else []
        keys = [pair for file in self._staged for pair in self._keys(file)]
        identities = np.concatenate([identities for identities, _ in keys] or [np.empty(0)])
        self._firsts = pa.concat_arrays([first for _, first in keys]) if keys and self._key.names else None
        spans = [rewrite.spans[file] for file in self._staged if file in rewrite.spans]
        self._bounds = sorted(end.python for span in spans for end in span)
        self._ends = np.cumsum([file.rows for file in self._staged])
        # For each staged row, the number of the live file that it goes into.
        self._homes = np.full(len(identities), _NEW, np.int32)
        if rule.latest_by and occurrence_numbers(identities).any():
            self._homes[~self._are_latest(identities)] = _OUTDATED
        latest = np.flatnonzero(self._homes == _NEW)
        self._rows_by_key = latest[np.argsort(identities[latest], kind="stable")]
        self._changed = IdentitySet([identities[self._rows_by_key]])

    @property
    def outdated_rows(self) -> int:
        """How many staged rows give way to a later one with their key."""
        return int((self._homes == _OUTDATED).sum())

    def run(self, check_rewritable: Callable[[LiveFile], None]) -> None:
        affected = [number for number in range(len(self._live)) if self._take_in(number)]
        with closing(Spill[int]()) as returning:
            for file, homes in zip(self._staged, np.split(self._homes, self._ends), strict=False):
                if (homes != _NEW).any():
                    self._rewrite.replace([file], self._new_rows(file, homes, returning))
            for number in affected:
                live = self._live[number]
                check_rewritable(live)
                self._rewrite.replace([live], chain(self._staying(live), returning.read(number)), live)

    def _take_in(self, number: int) -> bool:
        """Claim for a live file the staged rows whose keys it holds. Tell whether the file changes."""
        file, changes = self._live[number], False
        if not self._deleted and not (self._changed and self._may_hold(file.span)):
            return False
        is_same_partition = np.array([staged.partition == file.partition for staged in self._staged], bool)
        for identities, _ in self._keys(file):
            rows = self._rows_by_key[self._changed.places(identities)]
            stays_here = is_same_partition[np.searchsorted(self._ends, rows, "right")]
            # Another program may have left a key in two files.
            claimed = stays_here & np.isin(self._homes[rows], (_NEW, number))
            self._homes[rows[claimed]] = number
            self._rewrite.relocates_rows |= not claimed.all()
            changes |= bool(len(rows) or self._deleted.holds(identities).any())
        return changes

    def _may_hold(self, span: Span | None) -> bool:
        if not span or self._firsts is None:
            return True
        if span[1].python < self._bounds[0] or span[0].python > self._bounds[-1]:
            return False
        low, high = (pa.scalar(end.python, self._firsts.type) for end in span)
        return bool(
            pc.any(pc.and_(pc.greater_equal(self._firsts, low), pc.less_equal(self._firsts, high))).as_py()
        )

    def _new_rows(
        self, file: StagedFile, homes: NDArray[np.int32], returning: Spill[int]
    ) -> Iterator[pa.RecordBatch]:
        """The rows of a staged file that no live file holds. The others go to `returning`."""
        for batch in self._rewrite.read(file):
            own, homes = homes[: len(batch)], homes[len(batch) :]
            numbers, positions = np.unique(own[own >= 0], return_inverse=True)
            if len(numbers):
                returning.add(batch.filter(own >= 0), numbers.tolist(), positions)
            yield batch.filter(own == _NEW)

    def _staying(self, file: LiveFile) -> Iterator[pa.RecordBatch]:
        for batch in self._rewrite.read(file):
            identities = self._key.of_batch(batch, file.partition)
            yield batch.filter(~(self._changed.holds(identities) | self._deleted.holds(identities)))

    def _keys(self, file: LiveFile | StagedFile) -> Iterator[tuple[Identities, pa.Array]]:
        """The keys of each batch, and their first column. The file's span is noted on the way."""
        ends: list[Any] = []
        names = self._key.names
        for batch in self._rewrite.read(file, names):
            first = self._key.first(batch) if names else batch.column(0)
            yield self._key.of_batch(batch, file.partition), first
            ends += pc.min_max(first).as_py().values() if names else []
        if ends:
            self._rewrite.spans[file] = (Value.of(min(ends)), Value.of(max(ends)))

    def _are_latest(self, identities: Identities) -> NDArray[np.bool_]:
        name = self._rule.latest_column(self._rewrite.staging.layout)
        values = [batch.column(name) for file in self._staged for batch in self._rewrite.read(file, [name])]
        return are_latest(identities, pa.concat_arrays(values))
