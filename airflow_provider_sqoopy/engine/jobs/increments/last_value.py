"""The copy of the last value that people see and edit, and how it is squared with the commit log."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from airflow_provider_sqoopy.engine.casting import cast_exactly
from airflow_provider_sqoopy.engine.databases.base import Column, Session
from airflow_provider_sqoopy.engine.databases.change_log import LogPosition
from airflow_provider_sqoopy.engine.databases.sql import Value
from airflow_provider_sqoopy.engine.errors import BadValueError, OptionError
from airflow_provider_sqoopy.engine.jobs.increments.job import IncrementOptions
from airflow_provider_sqoopy.engine.jobs.increments.mark import Floor, Mark, Stretch
from airflow_provider_sqoopy.engine.jobs.run import LastValue
from airflow_provider_sqoopy.engine.tables.base import Loss
from airflow_provider_sqoopy.engine.types import WALL_CLOCK

log = logging.getLogger(__name__)

VERSION = 1
_EXAMPLES = {
    "date": "2024-01-31",
    "timestamp": "2024-01-31 23:59:59",
    "timestamptz": "2024-01-31 23:59:59+08:00",
}
START_OVER = "Run once with full_refresh=True to start over"


@dataclass(frozen=True)
class _Noted:
    value: Value | None
    commit: int | None = None


def as_json(value: Value | None) -> int | str | None:
    """Only integers are safe as JSON numbers."""
    return None if value is None else int(value.text) if value.kind == "int" else value.text


def parse_value(text: str, column: Column, where: str, session: Session | None) -> Value:
    if column.type == "timestamptz" and session:
        with suppress(BadValueError):  # Without an offset it means what it means in SQL, if that is certain.
            wall = cast_exactly(pa.array([text.strip()]), WALL_CLOCK, column.name)[0].as_py()
            if not session.is_near_clock_change(column, wall):
                return Value.of(session.instant_of(wall))
    try:
        return Value.of(cast_exactly(pa.array([text.strip()]), column.field.type, column.name)[0].as_py())
    except BadValueError:
        example = _EXAMPLES.get(column.type, "1000")
        raise OptionError(
            f"{where} is {text!r}, which is not a value of {column.name!r} ({column.type}). "
            f"Write it like {example}."
        ) from None


def _parse(text: str | None, column: Column, name: str, session: Session | None = None) -> _Noted | None:
    text = (text or "").strip("\ufeff \t\r\n")
    where = f"The last value in {name}"
    if not text.startswith("{"):
        return _Noted(parse_value(text.strip("'\""), column, where, session)) if text else None
    try:
        fields: dict[str, Any] = json.loads(text, parse_float=str)
        value, commit = fields["last_value"], fields.get("commit")
        is_newer = fields.get("version", VERSION) > VERSION
        noted = _Noted(None, None if commit is None else int(commit))
    except (ValueError, KeyError, TypeError):
        raise OptionError(
            f'{name} cannot be read. Write it as {{"last_value": ...}}, or delete it: '
            "the commit log knows where the last run ended."
        ) from None
    if is_newer:
        raise OptionError(f"{name} was written by a newer sqoopy. Upgrade sqoopy.")
    return noted if value is None else replace(noted, value=parse_value(str(value), column, where, session))


def _is_edit(noted: _Noted | None, mark: Mark) -> bool:
    """An edit that was made while a run went on still names the commit before."""
    shown: dict[int | None, Value | None] = dict(mark.shown)
    shown[mark.commit] = shown[None] = mark.last_value
    if not noted or noted.commit not in shown:
        return False
    written = shown[noted.commit]
    return bool((noted.value and noted.value.python) != (written and written.python))


def starting_mark(
    options: IncrementOptions,
    column: Column,
    logged: Mark | None,
    loss: Loss | None,
    text: str | None,
    name: str,
    is_new_source: bool,
    session: Session,
) -> Mark:
    """Where this run starts. Its `commit` is 0 on a first load. `text` is what the holder `name` says."""
    fresh = Mark(incremental=options.incremental, check_column=column.name)
    initial = (
        parse_value(options.initial_value, column, "initial_value", session)
        if options.initial_value
        else None
    )
    if options.full_refresh:
        return _from_value(options, fresh, initial)
    noted = _parse(text, column, name, session)
    is_bare, is_edit = noted and noted.commit is None, logged and _is_edit(noted, logged)
    if noted and is_edit and is_new_source:
        return _from_value(options, fresh, noted.value)
    if logged and not loss:
        return _continued(options, _upgraded(options, logged, initial), noted, text, name)
    # Whoever takes files away, and then names the last value, still wants the rows that commit late.
    if logged and loss and is_bare and not (loss.is_overwrite or is_edit):
        return _upgraded(options, logged, initial).without_past()
    if (loss or noted) and not is_bare:
        cause = (
            loss.cause
            if loss
            else "it was deleted or overwritten, or it changes from run to run (use partition for that)"
        )
        raise OptionError(
            f"The target no longer holds the rows of the earlier runs of {name}: {cause}. "
            f"{START_OVER}, or set {name} to the bare value to go on from."
        )
    return _from_value(options, fresh, noted.value if noted else initial)


def _upgraded(options: IncrementOptions, logged: Mark, initial: Value | None) -> Mark:
    """A mark of version 1 does not say where it began, so the audit adds none of the rows before it."""
    if logged.provenance:
        return logged
    mark = replace(logged, highest=logged.last_value)
    if not options.detect_deletes:
        return mark.without_past()
    floor = _floor_at(options, initial)
    return mark.skipping(None, floor) if floor else mark


def _continued(
    options: IncrementOptions, logged: Mark, noted: _Noted | None, text: str | None, name: str
) -> Mark:
    if not noted or not _is_edit(noted, logged):
        return logged
    # The same text again is an edit that a crash kept from being replaced.
    if text == logged.started_from and not (options.upserts and noted.commit is None):
        return logged
    value, last, highest = noted.value, logged.last_value, logged.highest
    log.info("%s was edited: going on from %s, not from %s.", name, value, last)
    floor = _floor_at(options, value)
    anew = replace(logged, last_value=value, floor=floor, history=(), waiting=(), key_files=())
    if floor and (not last or floor.value.python > last.python):
        # Rows that commit late below the old value are still wanted, so the floor stays.
        return (replace(logged, last_value=value) if last else anew).skipping(last, floor)
    skipped = _skipped_below(logged, floor, keeps_first=not options.upserts and bool(highest))
    takes_back = set(logged.raises) - set(skipped)
    if options.upserts or not highest:
        lowest = _lower(floor, logged.floor) if takes_back else floor
        return replace(anew, floor=lowest, skipped=skipped)
    if value and value.python >= highest.python:
        lowest = _lower(Floor(value, inclusive=False), logged.floor)
        return replace(logged, last_value=value, floor=lowest, history=(), waiting=(), skipped=skipped)
    if takes_back:  # The rows that a mistaken raise passed over are then fetched.
        return replace(logged, skipped=skipped)
    raise OptionError(
        f"{name} was set back to {value}, but rows up to {highest} are appended already "
        f"and would be doubled. Set it to {highest.text} or delete it. {START_OVER}."
    )


def _lower(one: Floor | None, other: Floor | None) -> Floor | None:
    return min(one, other, key=lambda floor: floor.rank) if one and other else None


def _skipped_below(mark: Mark, floor: Floor | None, keeps_first: bool) -> tuple[Stretch, ...]:
    kept = []
    for stretch in mark.skipped:
        if (keeps_first and not stretch.after) or (
            floor and stretch.until.value.python <= floor.value.python
        ):
            kept.append(stretch)
        elif floor and (not stretch.after or stretch.after.python < floor.value.python):
            kept.append(replace(stretch, until=floor))
    return tuple(kept)


def _floor_at(options: IncrementOptions, value: Value | None) -> Floor | None:
    return Floor(value, options.upserts or options.include_initial_value) if value else None


def _from_value(options: IncrementOptions, fresh: Mark, value: Value | None) -> Mark:
    floor = _floor_at(options, value)
    return replace(fresh, last_value=value, floor=floor).skipping(None, floor) if floor else fresh


def save(mark: Mark, column: Column, holder: LastValue) -> None:
    """Show the log's mark, unless someone has made an edit that the next run should see."""
    text = holder.read()
    if text != mark.started_from:
        with suppress(OptionError):
            if _is_edit(_parse(text, column, holder.name), mark):
                return
    fields = {"last_value": as_json(mark.last_value), "commit": mark.commit, "version": VERSION}
    instance = mark.provenance and mark.provenance.instance
    holder.write(json.dumps({**fields, "instance": instance} if instance else fields))


def show_position(position: LogPosition, commit: int, holder: LastValue) -> None:
    """The position is only shown: a run never reads it from there."""
    holder.write(json.dumps({"position": position.text, "commit": commit, "version": VERSION}))
