"""Keeping a target from mixing two ways of masking, and from gaining a hidden column under a new name."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.job import CLEAR, EXCLUDE, HASH, NULL, ReadingJob
from airflow_provider_sqoopy.engine.jobs.imports.masking import secret_name
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.imports.stored_columns import stored_sources
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.tables.base import Snapshot
from airflow_provider_sqoopy.engine.tables.layout import Layout, Masking


def with_masking(layout: Layout, job: ReadingJob, source: Source, snapshot: Snapshot, run: Run) -> Layout:
    """`layout` with a note of what is hidden, once no hidden column seems to have been renamed."""
    now = Masking(rules=_rules(source, run), source_columns=_own_names(source)) if source.hidden else None
    if snapshot.layout and snapshot.layout.masking:
        require_no_rename(snapshot.layout.masking, job, source)
    for column in layout.columns:
        is_text = source.hidden.get(column.source or "", NULL) not in (NULL, EXCLUDE)
        if is_text and column.type not in ("string", "binary"):
            raise OptionError(
                f"Nothing was written: the mask of {column.source!r} gives text, and {layout.root} holds it "
                f"as {column.type}. Drop the target and import it again, or use the mask 'null'."
            )
    return replace(layout, masking=now)


def require_planned_secret(layout: Layout, source: Source, run: Run) -> None:
    if layout.masking and layout.masking.rules != _rules(source, run):
        raise OptionError("The mask's secret has changed since the plan. Clear the whole task group.")


def _masks_in(layout: Layout) -> dict[str, str]:
    """The rule of each column that is hidden or stored, by its name in lower case."""
    stored = {name.lower(): CLEAR for name in stored_sources(layout)}
    return stored | (layout.masking.rules if layout.masking else {})


def changed_masks(
    layout: Layout, snapshot: Snapshot, earlier: Mapping[str, str] | None = None
) -> dict[str, str]:
    """For each column that the rows which stay hold in another way: a sentence that says so.

    `earlier` are the rules of this job's last run, if it remembers them. Otherwise the last commit's count.
    """
    now = _masks_in(layout)
    if earlier is None and not snapshot.has_data(layout):
        return {}
    if snapshot.layout:
        before = _masks_in(snapshot.layout)
        before = before if earlier is None else {**dict.fromkeys(before, CLEAR), **earlier}
    else:  # Another program wrote the rows.
        before = {name: CLEAR for name, rule in now.items() if rule != EXCLUDE}
    return {
        name: _sentence(layout.root, name, old, now[name])
        for name, old in before.items()
        if old not in (EXCLUDE, now.get(name, old))
    }


def require_same_masks(changed: Mapping[str, str], remedy: str) -> None:
    for sentence in changed.values():
        raise OptionError(
            f"Nothing was written: {sentence}. Undo that change, or replace the old rows. {remedy}."
        )


def _rules(source: Source, run: Run) -> dict[str, str]:
    return {
        name.lower(): f"{HASH} {secret_name(run)}" if rule == HASH else rule
        for name, rule in source.hidden.items()
    }


def _sentence(root: str, name: str, old: str, new: str) -> str:
    def told(rule: str) -> str:
        return {CLEAR: "in the clear", EXCLUDE: "excluded"}.get(rule, f"masked by {rule.partition(' ')[0]!r}")

    if told(old) == told(new):
        return f"{root} holds {name!r} hashed with another secret than this run has"
    return f"{root} holds {name!r} {told(old)}, and in new rows it would be {told(new)}"


def _own_names(source: Source) -> tuple[str, ...]:
    return tuple(column.name.lower() for column in source.available if column.name not in source.added)


def require_no_rename(earlier: Masking, job: ReadingJob, source: Source) -> None:
    """Stops at a column that is imported without a rule, and may be a hidden one under another name."""
    decided = {name.lower() for name in (*source.hidden, *job.source.mask)}
    undecided = {column.name.lower() for column in source.imported} - decided
    for hidden, name in _possible_renames(earlier, _own_names(source)):
        if name == hidden or name not in undecided:
            continue
        place = "stands in the first shard, or stood" if source.origin else "stood"
        doubt = (
            f"in {source.label}, {name!r} stands where the hidden column {hidden!r} {place}, "
            "as if columns had swapped names"
            if name in earlier.source_columns
            else f"{source.label} has a new column {name!r}, which may be the hidden column {hidden!r} "
            "under another name"
        )
        raise OptionError(
            f"Nothing was written: {doubt}. Name it in mask or exclude_columns. "
            f"If it is no secret, give it the mask {CLEAR!r}."
        )


def _possible_renames(earlier: Masking, names: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Hidden columns, each with a name that it may have now. A rename leaves a column in its place."""
    known = earlier.source_columns
    if names == known:
        return
    kept, replaced = set(known) & set(names), set()

    def follows(name: str, columns: tuple[str, ...]) -> list[str]:
        return [other for other in columns[: columns.index(name)] if other in kept]

    for new, hidden in product((name for name in names if name not in known), earlier.rules):
        if hidden not in names:
            yield hidden, new
        # As after RENAME COLUMN email TO old_email, ADD COLUMN email.
        elif follows(new, names) == follows(hidden, known) and (
            follows(hidden, names) != follows(hidden, known) or hidden in new
        ):
            replaced.add(hidden)
            yield hidden, new
    # Places are counted among the names that have stayed, since others may come and go in one migration.
    before, after = ([name for name in side if name in kept - replaced] for side in (known, names))
    yield from (pair for pair in zip(before, after, strict=True) if pair[0] in earlier.rules)
    for hidden, name in zip(known, names, strict=False):
        is_gone = hidden not in names and list(names) != before  # Otherwise it was just dropped.
        if hidden in earlier.rules and (len(names) == len(known) or is_gone):
            yield hidden, name
