"""Keeping an append from adding a row a second time, after an update has raised its check value."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.casting import show
from airflow_provider_sqoopy.engine.errors import DataError
from airflow_provider_sqoopy.engine.jobs.imports.comparing import folds_of, rows_with_keys
from airflow_provider_sqoopy.engine.jobs.imports.masking import hiding_quotes
from airflow_provider_sqoopy.engine.jobs.imports.stored_columns import joint_span
from airflow_provider_sqoopy.engine.jobs.increments.listings import IDENTITY
from airflow_provider_sqoopy.engine.jobs.increments.mark import Mark
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.spill import spilled
from airflow_provider_sqoopy.engine.tables.base import Snapshot
from airflow_provider_sqoopy.engine.tables.identities import IdentitySet, from_arrow, to_arrow, unmatched
from airflow_provider_sqoopy.engine.tables.keys import StoredKey
from airflow_provider_sqoopy.engine.tables.layout import Partition, Span
from airflow_provider_sqoopy.engine.tables.rewriting import Rewrite
from airflow_provider_sqoopy.engine.tables.staging import StagedFile, Staging

_MOST_EXAMPLES = 1000


def require_new_keys(
    plan: IncrementPlan, added: Sequence[StagedFile], run: Run, staging: Staging, snapshot: Snapshot
) -> dict[str, int]:
    """Returns `Mark.highest_keys` as they are with the `added` files."""
    files, key = [file for file in added if file.rows], _identifying(plan)
    if not files:
        return plan.start.highest_keys
    if not key or plan.job.increment.accept_changes or _shares_its_place(plan, snapshot):
        return {}
    stored_key = StoredKey(plan.layout, key, folds_of(plan.collations, run))
    span, known = joint_span(files), plan.start.highest_keys
    counters = [column.name for column in stored_key.columns if pa.types.is_integer(column.field.type)]
    if not stored_key.columns:
        return {}
    if plan.job.increment.full_refresh or not snapshot.has_data():
        is_spanned = plan.layout.spanned and counters == [plan.layout.spanned.name]
        return {counters[0]: span[1].python} if span and is_spanned else {}
    highest = {name: known[name] for name in counters if name in known}
    rewrite = Rewrite(staging, files, run.control)

    def listed(rows: Iterable[tuple[Partition, pa.RecordBatch]]) -> Iterator[pa.RecordBatch]:
        for partition, batch in rows:
            batch = batch.select(stored_key.names).drop_null()
            if len(batch) and all(partition[n] is not None for n in stored_key.routed):
                for name in counters:
                    top = pc.max(batch[name]).as_py()
                    highest[name] = max(top, highest.get(name, top))
                yield batch.add_column(0, IDENTITY, to_arrow(stored_key.of_batch(batch, partition)))

    def may_be_held(batch: pa.RecordBatch) -> pa.RecordBatch:
        for name in known.keys() & counters:
            batch = batch.filter(pc.less_equal(batch[name].cast(pa.int64()), known[name]))
        return batch

    def held() -> Iterator[pa.RecordBatch]:
        # It is read whole once, to learn its highest keys.
        may_skip = plan.row_key and known.keys() >= set(counters)
        return listed(_stored_keys(plan, snapshot, stored_key.names, span if may_skip else None))

    staged = listed((f.partition, batch) for f in files for batch in rewrite.read(f, stored_key.names))
    with spilled(map(may_be_held, staged)) as doubtful:
        if not (count := sum(map(len, doubtful()))):
            return {name: highest[name] for name in known.keys() & counters}
        with spilled(unmatched(doubtful(), held(), one_each=False)) as new:
            if count := count - sum(map(len, new())):
                examples = next(filter(len, unmatched(doubtful(), new(), one_each=False)))[:_MOST_EXAMPLES]
                if plan.row_key or _acts_as_key(plan, key[0], examples, held(), run):
                    raise _repeated(plan, key, count, examples)
    return highest


def _stored_keys(
    plan: IncrementPlan, snapshot: Snapshot, names: Sequence[str], span: Span | None
) -> Iterator[tuple[Partition, pa.RecordBatch]]:
    layout, target = plan.layout, plan.job.target
    if target.target_dir or target.warehouse_dir:
        # Another program's files are read whole, and Sqoop's have numbers for times. Text holds either.
        columns = (
            c if c.name in names or c.type == "binary" else replace(c, type="string") for c in layout.columns
        )
        layout = replace(layout, columns=tuple(columns))
    try:
        yield from snapshot.rows(layout, names, span, plan.written)
    except DataError as error:
        raise DataError(
            f"Nothing was written: the target's keys cannot be read, to check the new ones. {error} "
            f"To append without that check, add {plan.check.name} to merge_key."
        ) from None


def _identifying(plan: IncrementPlan) -> tuple[str, ...]:
    """The columns that two rows must not share. Without a key, a column named `id` may turn out to be one."""
    options, source = plan.job.increment, plan.source
    asked = [name for name in options.merge_key if name.lower() == plan.check.name.lower()]
    # Sqoop's lastmodified with --append starts at its last value, and is there to keep every version.
    if options.upserts or options.include_initial_value or asked or plan.check.name in plan.row_key:
        return ()
    if plan.row_key:
        return tuple(dict.fromkeys([*plan.row_key, *source.origin]))
    ids = (c for c in source.imported if c.name.lower() == "id" and source.is_plain(c.name))
    return () if source.origin else tuple(c.name for c in ids if c.name != plan.check.name)


def _shares_its_place(plan: IncrementPlan, snapshot: Snapshot) -> bool:
    """Whether the same key in the target may be another source's."""
    own = plan.end.provenance
    return any(
        own
        and (other := mark.provenance)
        and all(other.scope.get(key, value) == value for key, value in own.scope.items())
        and (other.database != own.database or other.differs(own, "table"))
        for name, mark in Mark.all_of(snapshot).items()
        if name != plan.name
    )


def _acts_as_key(
    plan: IncrementPlan, name: str, examples: pa.RecordBatch, held: Iterable[pa.RecordBatch], run: Run
) -> bool:
    """Whether the target and the source both have just one row with each of these values."""
    asked = IdentitySet([from_arrow(examples.column(0))])
    if len(asked.found_in(from_arrow(batch.column(0)) for batch in held)) > len(asked):
        return False
    source, values = plan.source.unfiltered(), pc.unique(examples.column(1))
    counting = source.relation.select("COUNT(*)", rows_with_keys(source, pa.table({name: values})))
    with run.database.session(run.control) as session, hiding_quotes(source):
        return bool(session.fetch(counting)[0][0] == len(values))


def _repeated(plan: IncrementPlan, key: Sequence[str], count: int, examples: pa.RecordBatch) -> DataError:
    check, own = plan.check.name, [name for name in key if name not in plan.source.origin]
    row = ", ".join(f"{name} = {show(examples[name][0])}" for name in examples.schema.names[1:])
    return DataError(
        f"Nothing was written: the target already has {count:,} of the rows to append, such as that with "
        f"{row}. An update in {plan.source.label} seems to have changed their {check}. To keep one current "
        "row for each key, use incremental='lastmodified', once with full_refresh=True. To keep every "
        f"version, set merge_key to {', '.join([*own, check])}. To add just these again, run once with "
        "accept_changes=True."
    )
