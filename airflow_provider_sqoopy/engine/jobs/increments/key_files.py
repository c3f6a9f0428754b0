"""Files that list rows by identity and check value."""

from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from airflow_provider_sqoopy.engine.casting import cast_exactly
from airflow_provider_sqoopy.engine.databases.sql import Value
from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.engine.jobs.increments.mark import Floor, Mark, above_floor
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.base import Table
from airflow_provider_sqoopy.engine.tables.identities import Identities, from_arrow, identify, to_arrow
from airflow_provider_sqoopy.engine.types import parse_type

_NAMES = ["identity", "check"]


class MissingKeysError(PermanentError):
    """A key file that the mark names is gone."""


def keys_of(batch: pa.RecordBatch, mark: Mark) -> pa.RecordBatch:
    remedy = "Its type changed since the last run. Run once with full_refresh=True"
    kinds = {
        n: pa.int64() if pa.types.is_integer(k := parse_type(kind)) else k
        for n, kind in mark.identity.items()
    }
    columns = [cast_exactly(batch.column(name), kind, name, remedy) for name, kind in kinds.items()]
    return pa.record_batch([to_arrow(identify(columns)), batch.column(mark.check_column)], _NAMES)


def short_identities(keys: pa.RecordBatch) -> Identities:
    """64 bits of each, since key files from before a change of the table may hold the other kind."""
    identities = from_arrow(keys.column(0))
    return identities.view(np.int64)[:: identities.dtype.itemsize // 8]


class KeyWriter(ExitStack):
    """Makes its file with the first key."""

    def __init__(self, file: Location) -> None:
        super().__init__()
        self._file = file
        self._writer: pq.ParquetWriter | None = None

    def write(self, keys: pa.RecordBatch) -> None:
        if not keys.num_rows:
            return
        if not self._writer:
            sink = self.enter_context(self._file.store.open_write(self._file.path))
            counters = {f.name: "DELTA_BINARY_PACKED" for f in keys.schema if pa.types.is_integer(f.type)}
            writer = pq.ParquetWriter(sink, keys.schema, use_dictionary=False, column_encoding=counters)
            self._writer = self.enter_context(writer)
        self._writer.write_batch(keys)


def read_key_file(file: Location) -> Iterator[pa.RecordBatch]:
    with file.store.open_read(file.path) as stream:
        yield from pq.ParquetFile(stream).iter_batches(use_threads=False)


def highest_check(file: Location) -> Value:
    return Value.of(max(pc.max(keys.column("check")).as_py() for keys in read_key_file(file)))


def known_keys(mark: Mark, table: Table, floor: Floor | None) -> Iterator[pa.RecordBatch]:
    """The rows from `floor` up that the target has."""
    for key_file in mark.key_files:
        file = table.state_file(key_file.name)
        try:
            for keys in read_key_file(file):
                yield keys.filter(above_floor(keys.column("check"), floor))
        except FileNotFoundError:
            raise MissingKeysError(
                f"{file} is missing, so late rows cannot be told from imported ones. "
                "Restore it, or run once with full_refresh=True."
            ) from None
