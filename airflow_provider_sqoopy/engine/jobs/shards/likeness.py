"""Requiring every shard to be like the first."""

from collections.abc import Iterator
from contextlib import contextmanager

from airflow_provider_sqoopy.engine.errors import OptionError, PermanentError
from airflow_provider_sqoopy.engine.jobs.imports.mask_changes import require_no_rename
from airflow_provider_sqoopy.engine.jobs.imports.plan import ReadingPlan
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.shards.listing import Shard

Traits = dict[str, str]
"""What must be the same in each shard, in words, by what it is about."""


def traits_of(source: Source) -> Traits:
    """The order of the columns, the other indexes, and the columns that are not imported may differ."""
    key = source.key or source.hidden_key
    return {
        "the key": f"({', '.join(key)})" if key else "missing",
        **{f"the column {column.name!r}": column.type for column in source.imported},
    }


def require_alike(shard: Shard, own: Traits, first: Shard, wanted: Traits) -> None:
    for name in (name for name in (*wanted, *own) if own.get(name) != wanted.get(name)):
        raise OptionError(
            f"Nothing was written: {name} is {own.get(name, 'missing')} in {shard}, and "
            f"{wanted.get(name, 'missing')} in {first}. If a migration is under way, run again once it has "
            "reached every shard. Otherwise list the common columns in columns, give one type in map_column, "
            f"or add '!{shard}' to shards."
        )


def require_hidden_alike(plan: ReadingPlan, whole: ReadingPlan) -> None:
    """Only the first shard's order of columns is recorded, so a rename in another shows against that."""
    if whole.layout.masking:
        require_no_rename(whole.layout.masking, plan.job, plan.source)


@contextmanager
def naming(shard: Shard) -> Iterator[None]:
    """Have an error say which shard it is about."""
    try:
        yield
    except PermanentError as error:
        if str(shard) not in str(error) and len(error.args) == 1:
            error.args = (f"In the shard {shard}: {error}",)
        raise
