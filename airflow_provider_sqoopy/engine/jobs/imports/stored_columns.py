"""Which of a source's columns a table keeps, and the one whose span is noted for each file."""

from collections.abc import Sequence

import pyarrow as pa

from airflow_provider_sqoopy.engine.tables.layout import Layout, Span, StoredColumn
from airflow_provider_sqoopy.engine.tables.staging import StagedFile
from airflow_provider_sqoopy.engine.types import parse_type


def stored_sources(layout: Layout) -> list[str]:
    """The source columns that the table keeps, in its files or in the names of its partitions."""
    sources = [column.source for column in layout.columns] + [key.source for key in layout.partition_keys]
    return list(filter(None, dict.fromkeys(sources)))


def spanned_column(layout: Layout, names: Sequence[str]) -> StoredColumn | None:
    """The first stored one of `names`, if the source and the worker order its values alike."""
    column = next((column for column in layout.columns if column.source in names), None)
    kind = parse_type(column.type) if column else pa.null()
    is_ordered = pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_temporal(kind)
    return column if is_ordered else None


def joint_span(files: Sequence[StagedFile]) -> Span | None:
    """The least and greatest value of the spanned column, if every file has noted its own."""
    ends = sorted((end for file in files for end in file.span or ()), key=lambda end: end.python)
    return (ends[0], ends[-1]) if ends and all(file.span for file in files) else None
