"""What the jobs need from a file format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, Protocol

import pyarrow as pa

from airflow_provider_sqoopy.engine.errors import BadValueError
from airflow_provider_sqoopy.engine.formats.buffers import Mask
from airflow_provider_sqoopy.engine.formats.options import OutputFormat, Text
from airflow_provider_sqoopy.engine.storage.base import Location


class BatchWriter(Protocol):
    def write(self, batch: pa.RecordBatch) -> None:
        """Add rows, or raise `BadValueError` for a value of this batch that the file cannot keep."""


def refuse_values(wrong: Mask, column: str, problem: str, remedy: str) -> None:
    """Raise for the first of the values that a file cannot keep, if there are any."""
    if wrong.any():
        raise BadValueError(column, int(wrong.argmax()), problem, remedy)


class FileFormat(ABC):
    """One format with its settings. Making one checks the settings."""

    recorded_text: Text | None = None
    """For text, the options that a reader needs."""

    def __init__(self, options: OutputFormat) -> None:
        self.options = options

    @property
    @abstractmethod
    def suffix(self) -> str:
        """What follows "part-m-00000" in a file's name."""

    def stored_type(self, arrow_type: pa.DataType) -> pa.DataType:
        """The type that a column must be cast to before it is written."""
        return arrow_type

    def layout_files(self) -> dict[str, bytes]:
        """Hidden files, by name, that belong beside the data and tell a reader how it was written."""
        return {}

    @abstractmethod
    def writer(
        self, sink: BinaryIO, schema: pa.Schema, folder: Location
    ) -> AbstractContextManager[BatchWriter]:
        """Write one file to `sink`, and leave `sink` open.

        Side files go in `folder / "_lob"` under unique names, and are published with the file.
        """

    def read_back(
        self, file: Location, schema: pa.Schema, checksum: int | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Stream a data file of an import's target as `schema`. A column that the file lacks is NULL."""
        from airflow_provider_sqoopy.engine.formats.reading import read_as

        hive = self.options.hive if self.options.for_hive else None
        return read_as(file, schema, self.recorded_text, checksum, hive)
