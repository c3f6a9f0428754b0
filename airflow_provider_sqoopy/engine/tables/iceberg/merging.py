"""Merging by key. Position delete files name the rows that give way, and no data file is rewritten."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.formats.buffers import Positions
from airflow_provider_sqoopy.engine.tables.base import MergeRule
from airflow_provider_sqoopy.engine.tables.iceberg import data_files
from airflow_provider_sqoopy.engine.tables.iceberg.edit import Edit
from airflow_provider_sqoopy.engine.tables.iceberg.manifests import ManifestEntry
from airflow_provider_sqoopy.engine.tables.iceberg.snapshot import fields_named, scope_of
from airflow_provider_sqoopy.engine.tables.identities import (
    Identities,
    IdentitySet,
    are_latest,
    occurrence_numbers,
)
from airflow_provider_sqoopy.engine.tables.layout import Layout


class PositionMerge:
    """Holds the keys of the added rows, and no rows."""

    def __init__(self, rule: MergeRule, layout: Layout, edit: Edit) -> None:
        self._rule, self._layout, self._edit, self._contents = rule, layout, edit, edit.contents
        self._key = rule.stored_key(layout)
        self._fields = fields_named(layout, self._key.names)
        self._scope = scope_of(layout)
        self._gone = [rule.deleted] if rule.deleted else []
        self._numbers: Identities | None = None
        """The sorted values that changed rows have in `_number_field`."""
        self._number_field = next((field for field in self._fields if field.type in ("int", "long")), None)

    def run(self, added: Sequence[ManifestEntry]) -> int:
        """Merge, and tell how many of the added rows give way to later ones."""
        rule, contents = self._rule, self._contents
        live = [pair for pair in contents.within(self._scope) if pair[0].url not in self._edit.removed]
        outdated = 0
        if rule.upserts and added and (live or rule.latest_by):
            batches = [batch for file in added for _, batch, _ in contents.batches(file, self._fields)]
            identities = np.concatenate([self._key.of_batch(batch, ()) for batch in batches])
            if rule.latest_by and occurrence_numbers(identities).any():
                outdated = self._keep_latest(added, identities)
            if self._number_field and not rule.deleted:
                columns = [batch.column(self._number_field.name).to_numpy() for batch in batches]
                self._numbers = np.sort(np.concatenate(columns))
            self._gone.append(IdentitySet([identities]))
        if self._gone:
            contents.shelf.each(
                lambda pair: self._edit.delete_rows(pair[0], self._matches(*pair)),
                filter(self._may_hold, live),
            )
        return outdated

    def _may_hold(self, pair: tuple[ManifestEntry, bool]) -> bool:
        bounds = self._number_field and pair[0].bounds(self._number_field.id)
        if self._numbers is None or not bounds:
            return True
        low, high = (int.from_bytes(end, "little", signed=True) for end in bounds)
        return bool(len(self._between(low, high)))

    def _between(self, low: int, high: int) -> Identities:
        assert self._numbers is not None
        return self._numbers[
            np.searchsorted(self._numbers, low) : np.searchsorted(self._numbers, high, "right")
        ]

    def _matches(self, file: ManifestEntry, is_whole: bool) -> Positions:
        found = []
        for start, batch, selected in self._contents.batches(
            file, self._fields, None if is_whole else self._scope
        ):
            rows = self._candidates(batch)
            rows = rows if selected is None else rows[selected[rows]]
            # Rows from before a column was part of the key have NULL there, and match nothing.
            for column in (column for column in batch.columns if column.null_count):
                rows = rows[column.is_valid().to_numpy(False)[rows]]
            if len(rows):
                identities = self._key.of_batch(batch if len(rows) == len(batch) else batch.take(rows), ())
                found.append(start + rows[np.any([keys.holds(identities) for keys in self._gone], axis=0)])
        return data_files.united(*found)

    def _candidates(self, batch: pa.RecordBatch) -> Positions:
        """The rows that can match. Telling by one column of numbers spares the work on all the others."""
        if (
            self._numbers is None
            or not self._number_field
            or batch.column(self._number_field.name).null_count
        ):
            return np.arange(len(batch))
        numbers = batch.column(self._number_field.name).to_numpy()
        if not (numbers[1:] > numbers[:-1]).all():
            return np.flatnonzero(np.isin(numbers, self._between(numbers.min(), numbers.max())))
        wanted = self._between(numbers[0], numbers[-1])
        places = np.searchsorted(numbers, wanted.astype(numbers.dtype))
        return np.unique(places[numbers[places] == wanted])

    def _keep_latest(self, added: Sequence[ManifestEntry], identities: Identities) -> int:
        fields = fields_named(self._layout, [self._rule.latest_column(self._layout)])
        values = [batch.column(0) for file in added for _, batch, _ in self._contents.batches(file, fields)]
        loses = ~are_latest(identities, pa.concat_arrays(values))
        for file, own in zip(added, np.split(loses, np.cumsum([file.rows for file in added])), strict=False):
            self._edit.delete_rows(file, np.flatnonzero(own))
        return int(loses.sum())
