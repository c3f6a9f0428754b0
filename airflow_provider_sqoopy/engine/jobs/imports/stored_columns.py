"""Which of a source's columns a table keeps."""

from collections.abc import Sequence

import pyarrow as pa

from airflow_provider_sqoopy.engine.tables.layout import Layout, StoredColumn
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
