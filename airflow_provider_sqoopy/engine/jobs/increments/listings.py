"""The rows of a source and of its target as digests and identities, which `unmatched` can compare."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.sql import Sql
from airflow_provider_sqoopy.engine.jobs.imports.comparing import BothSides, row_digests
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.tables.identities import Identities, from_arrow, to_arrow
from airflow_provider_sqoopy.engine.tables.layout import Span

IDENTITY, CHECK = "sqoopy identity", "sqoopy check"
_DIGEST = "sqoopy digest"


def source_listing(
    plan: IncrementPlan, sides: BothSides, within: Sql, contents: Sequence[str] = ()
) -> Iterator[pa.RecordBatch]:
    """For each row: a digest of key and `contents`, its identity, key as read, check and spanned value."""
    names, spanned, check = _with_key(sides, contents), plan.layout.spanned, plan.end.check_column
    read = list(dict.fromkeys([*names, check])) if check else names
    for batch in sides.source(plan.source.only(read).narrowed(within)):
        if not plan.key:  # An append may have rows with NULL in a merge_key.
            batch = sides.with_keys(batch)
        stored = sides.as_stored(batch, names)
        columns = _digested(sides, stored, contents) | {f"read {name}": batch[name] for name in sides.key}
        columns |= {CHECK: batch[check]} if check else {}
        yield pa.record_batch(columns | ({spanned.source: stored[spanned.source]} if spanned else {}))


def target_listing(
    plan: IncrementPlan, sides: BothSides, contents: Sequence[str] = (), span: Span | None = None
) -> Iterator[pa.RecordBatch]:
    """For each row that the increment has written: a digest of key and `contents`, and its identity."""
    for batch in sides.target(_with_key(sides, contents), plan.written, span):
        if len(stored := sides.with_keys(batch)):
            yield pa.record_batch(_digested(sides, stored, contents))


def identities_of(listed: pa.RecordBatch) -> Identities:
    return from_arrow(listed.column(IDENTITY))


def keys_as_read(listed: pa.RecordBatch, key: Sequence[str]) -> pa.RecordBatch:
    return listed.select([f"read {name}" for name in key]).rename_columns(list(key))


def _with_key(sides: BothSides, contents: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*sides.key, *contents]))


def _digested(sides: BothSides, stored: pa.RecordBatch, contents: Sequence[str]) -> dict[str, pa.Array]:
    identities = to_arrow(sides.identify(stored))
    return {_DIGEST: pa.array(row_digests(identities, stored, contents)), IDENTITY: identities}
