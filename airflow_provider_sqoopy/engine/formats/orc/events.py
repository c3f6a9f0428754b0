"""The ORC files of a full ACID table, which wrap each row in an event. Plain files are legal there too."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.formats.buffers import Positions
from airflow_provider_sqoopy.engine.formats.decoder import FileRows
from airflow_provider_sqoopy.engine.formats.flattening import flat_rows
from airflow_provider_sqoopy.engine.formats.orc.reader import ACID_COLUMNS, OrcDecoder

_ROW = ACID_COLUMNS.index("row")


class EventDecoder(OrcDecoder):
    """Reads every row of such a file, deleted or not."""

    @property
    def row_count(self) -> int:
        return int(self._orc.nrows)

    def events(self) -> Iterator[list[Positions]]:
        """For each row, the write that made it, its bucket, its id, and the write that this event is of."""
        for index in range(self._orc.nstripes if self._has_events else 0):
            stripe = self._orc.read_stripe(index, list(range(1, _ROW)))
            yield [column.to_numpy().astype(np.int64) for column in stripe.columns]

    def names(self) -> list[str]:
        return (
            [field.name for field in self._orc.schema.field(_ROW).type]
            if self._has_events
            else super().names()
        )

    def read(self, columns: Sequence[int]) -> Iterator[FileRows]:
        return self._wrapped_rows(list(columns)) if self._has_events else super().read(columns)

    @property
    def _has_events(self) -> bool:
        return bool(self._orc.schema.names == ACID_COLUMNS)

    def _wrapped_rows(self, columns: list[int]) -> Iterator[FileRows]:
        conventions, row = [self._conventions()] * len(columns), 1
        for events, finer in self._batches([_ROW]):
            nanoseconds = dict(enumerate(_members(finer[0], columns).columns)) if finer else None
            yield from flat_rows(_members(events.column(0), columns), row, conventions, nanoseconds)
            row += events.num_rows


def _members(rows: pa.Array, columns: list[int]) -> pa.RecordBatch:
    return pa.RecordBatch.from_struct_array(rows).select(columns)
