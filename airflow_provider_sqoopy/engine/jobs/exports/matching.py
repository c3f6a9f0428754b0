"""Which of the files' fields go to which of the table's columns, and whether the mode can work there."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from airflow_provider_sqoopy.engine.databases.loader import TargetColumn, TargetTable
from airflow_provider_sqoopy.engine.errors import DataError, OptionError
from airflow_provider_sqoopy.engine.formats.reading import FileReader
from airflow_provider_sqoopy.engine.jobs.exports.job import SKIPPED_FIELD, WriteOptions
from airflow_provider_sqoopy.engine.jobs.exports.plan import Matching
from airflow_provider_sqoopy.engine.jobs.exports.small_files import open_run, runs_of_small
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.tables.scan import Scan

log = logging.getLogger(__name__)


def match(options: WriteOptions, source: Scan, target: TargetTable, run: Run) -> Matching:
    names = _all_field_names(source, run)
    # Columns are added at the end, so the widest file shows the order of all.
    widest_first = sorted({found for found in names if found}, key=lambda found: (-len(found), found))
    fields = list(dict.fromkeys(name for found in widest_first for name in found))
    folders = list(dict.fromkeys(key.lower() for file in source.files for key, _ in file.partition))
    listed = [_listed(target, name) for name in options.columns]
    _refuse_repeats([column.name for column in listed if column], "columns")

    if fields:
        chosen = _by_name(target, listed, fields, folders)
        order: tuple[str | None, ...] = tuple(fields)
    else:
        order = _choose_order(source, _orders(listed or list(target.columns), folders, guess=not listed), run)
        offered = (*order, *folders)
        chosen = [column for column in listed or target.columns if column and column.name.lower() in offered]
    sent = [column for column in chosen if not column.generated]
    if not sent:
        raise OptionError(f"No column of {target.name} would be written. Name some that are not generated.")
    key = tuple(_column(target, name, "update_key").name for name in options.update_key)
    _check_mode(options, target, sent, key)
    return Matching(columns=tuple(column.name for column in sent), field_order=order, key=key)


def keys_sent(target: TargetTable, columns: Iterable[str]) -> list[tuple[str, ...]]:
    sent = set(columns)
    return [key for key in target.unique_keys if sent.issuperset(key)]


def unfilled(target: TargetTable, columns: Iterable[str]) -> list[str]:
    """The columns that an insert needs and does not get."""
    sent = set(columns)
    return [column.name for column in target.columns if column.required and column.name not in sent]


def _all_field_names(source: Scan, run: Run) -> set[tuple[str, ...] | None]:
    runs = runs_of_small(source, range(len(source.files)))
    if not (numbers := [number for small in runs for number in _unlike(source, small, run)]):
        return set()
    store = run.storage.locate(source.files[0].url).store
    return set(store.each(lambda number: _field_names(source, number, run), numbers))


def _unlike(source: Scan, numbers: list[int], run: Run) -> list[int]:
    """A run's first file, and those that may have other columns."""
    run.control.check()
    first, *others = numbers
    if source.options[source.option_numbers[first]].declared is not None:
        return [first]
    if others and source.files[first].format == "parquet":
        reader, *readers = open_run(source, numbers, run.storage, None)
        with suppress(DataError):  # One by one, the error names its file.
            same = reader.shares_names_with(reader.location.store.each(FileReader.content, readers))
            return [first, *(number for number, is_same in zip(others, same, strict=True) if not is_same)]
    return numbers


def _field_names(source: Scan, number: int, run: Run) -> tuple[str, ...] | None:
    run.control.check()
    names = source.open(number, run.storage).names()
    if names is None:
        return None
    lowered = tuple(name.lower() for name in names)
    if repeated := _repeated(lowered):
        raise DataError(f"{source.files[number].url} has two columns named {repeated[0]!r}. Rename one.")
    return lowered


def _listed(target: TargetTable, name: str) -> TargetColumn | None:
    is_skipped = name == SKIPPED_FIELD and all(column.name != name for column in target.columns)
    return None if is_skipped else _column(target, name, "columns")


def _column(target: TargetTable, name: str, option: str) -> TargetColumn:
    found = [column for column in target.columns if column.name.lower() == name.lower()]
    if not found:
        known = ", ".join(column.name for column in target.columns)
        raise OptionError(f"{option} names {name!r}, which {target.name} lacks. Its columns are {known}.")
    return max(found, key=lambda column: column.name == name)


def _repeated(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _refuse_repeats(names: Sequence[str], option: str) -> None:
    if repeated := _repeated(names):
        raise OptionError(f"{option} names {repeated[0]!r} twice. Remove one.")


def _by_name(
    target: TargetTable, listed: Sequence[TargetColumn | None], fields: list[str], folders: list[str]
) -> list[TargetColumn]:
    offered = [*fields, *folders]
    if listed:
        chosen = [column for column in listed if column]
        if missing := [column.name for column in chosen if column.name.lower() not in offered]:
            raise OptionError(
                f"columns names {missing[0]!r}, which the source lacks. It has {', '.join(offered)}."
            )
        return chosen
    known = {column.name.lower() for column in target.columns}
    if homeless := [name for name in fields if name not in known and name not in folders]:
        raise OptionError(
            f"The source has columns that {target.name} lacks: {', '.join(homeless)}. "
            "Add them to the table, or list the ones to export in columns."
            + " If a title stands above a text file's header, set skip_lines."
            * known.isdisjoint(fields)
        )
    return [column for column in target.columns if column.name.lower() in offered]


def _orders(
    columns: Sequence[TargetColumn | None], folders: list[str], *, guess: bool
) -> list[tuple[str | None, ...]]:
    """Hive keeps partition columns out of its files, Sqoop keeps hidden ones out, and others do neither."""
    choices = [columns]
    if guess:
        choices.append([column for column in columns if column and not column.hidden])
        choices += [[column for column in choice if column and not column.generated] for choice in choices]
    named = [tuple(column.name.lower() if column else None for column in choice) for choice in choices]
    outside_folders = [tuple(name for name in order if name not in folders) for order in named]
    return [order for order in dict.fromkeys([*outside_folders, *named]) if order]


def _choose_order(source: Scan, orders: list[tuple[str | None, ...]], run: Run) -> tuple[str | None, ...]:
    """The order that the newest file's width picks out, which then holds for all."""
    for number in newest_first(source) if len(orders) > 1 else ():
        if width := file_width(source, number, run):
            return next((order for order in orders if len(order) == width), orders[0])
    return orders[0] if orders else ()


def newest_first(source: Scan) -> list[int]:
    return sorted(range(len(source.files)), key=lambda number: -source.files[number].modified)


def file_width(source: Scan, number: int, run: Run) -> int:
    """How many fields the first row of a file without names has; 0 if it has no rows."""
    for rows in source.open(number, run.storage).read():
        if rows.batch.num_rows:
            return int(rows.batch.num_columns)
    return 0


def _check_mode(
    options: WriteOptions, target: TargetTable, sent: list[TargetColumn], key: tuple[str, ...]
) -> None:
    names = [column.name for column in sent]
    _refuse_repeats(key, "update_key")
    if missing := [name for name in key if name not in names]:
        raise OptionError(
            f"update_key names {missing[0]!r}, which is not among the columns sent: {', '.join(names)}."
        )
    if options.mode == "update":
        if len(key) == len(names):
            raise OptionError("Every column sent is in update_key, so there is nothing to update. Send more.")
        if target.indexed.isdisjoint(key):
            log.warning(
                "No index of %s starts with update_key, so each row will scan the table.", target.name
            )
    elif options.mode == "upsert":
        usable = [key] if key and not target.needs_unique_index else keys_sent(target, names)
        if not usable or (key and set(key) not in map(set, usable)):
            found = " or ".join(f"({', '.join(key)})" for key in usable) or "none"
            raise OptionError(
                f"An upsert needs a unique index on {', '.join(key) or 'columns that it sends'}, or it would "
                f"add rows again on each run. Among the columns sent, {target.name} has {found}. "
                "Add the index, or change update_key."
            )
    elif (missing := unfilled(target, names)) and not target.has_triggers:
        raise OptionError(
            f"{target.name}.{missing[0]} is NOT NULL without a default, and the export does not send it. "
            "Send it, or give it a default."
        )
