"""Making one column of a batch fit its target, and finding the values that do not."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.casting import cast_exactly, show
from airflow_provider_sqoopy.engine.databases.loader import TargetColumn
from airflow_provider_sqoopy.engine.databases.rules import NOT_FINITE
from airflow_provider_sqoopy.engine.errors import BadValueError
from airflow_provider_sqoopy.engine.formats.buffers import Mask, Positions, as_mask, as_numbers, null_mask
from airflow_provider_sqoopy.engine.formats.clocks import find_zone, wall_clock
from airflow_provider_sqoopy.engine.formats.reading import FileReader
from airflow_provider_sqoopy.engine.jobs.exports import rounding, spellings
from airflow_provider_sqoopy.engine.jobs.exports.job import ValueOptions
from airflow_provider_sqoopy.engine.spelling import as_text
from airflow_provider_sqoopy.engine.types import INSTANT

# After a bad value, the rest is cast in pieces of this many rows, so that the next one costs little.
_WINDOW = 512
_NULL_WORDS = ("null", "\\n", "none", "na", "n/a")
_NOT_FINITE = r"(?i)^\s*[+-]?(nan|inf|infinity)\s*$"
_CP1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)}
_ALLOW_INVALID = "set allow_invalid_values=True"
_CLOCKS_CHANGE = "that the session's zone %s when its clocks change"
_SKIPPED = (
    f"is a time {_CLOCKS_CHANGE % 'skips'}",
    "Set the connection's time zone to that of the data, or use a column without a zone",
)
_REPEATED = (
    f"is in an hour {_CLOCKS_CHANGE % 'repeats'}, so it stands for two instants",
    "Import with instants=True to keep them apart, or choose one with repeated_hour='earlier' or 'later'",
)

Conversion = Literal["emptied", "rounded", "nonfinite", "invalid", "offsets_dropped"]
"""Each is counted in the `Tally` field of that name."""


class Misfit(NamedTuple):
    problem: str
    remedy: str


@dataclass
class Fitted:
    array: pa.Array
    misfits: dict[int, Misfit] = field(default_factory=dict)
    """By row. They may stop once there are more than the job allows."""
    converted: dict[Conversion, Mask] = field(default_factory=dict)
    texts: pa.Array | None = None
    """Where these are not NULL, they are sent as they are, in place of the array's values."""
    offsets: tuple[Mask, Positions] | None = None
    """Which times are known as instants, and how many seconds each is ahead of UTC."""

    def note(self, conversion: Conversion, rows: Mask) -> None:
        self.converted[conversion] = self.converted.get(conversion, False) | rows

    def send_as_text(self, rows: Mask, texts: pa.Array | str) -> None:
        self.texts = pc.if_else(pa.array(rows), texts, self.texts)
        self.array = pc.if_else(pa.array(rows), None, self.array)


class Fitter:
    def __init__(
        self, column: TargetColumn, options: ValueOptions, timezone: str | None, *, is_key: bool
    ) -> None:
        self.column = column
        self._options = options
        self._timezone = timezone
        self._is_key = is_key
        kind = column.type
        # A time is a string too, and the only one with places.
        self._is_text = pa.types.is_string(kind) and column.places is None
        self._is_moment = pa.types.is_temporal(kind)
        self._is_number = not (self._is_moment or pa.types.is_string(kind) or pa.types.is_binary(kind))

    def fit(self, given: pa.Array, reader: FileReader, in_utc: bool) -> Fitted:
        """The array has the column's type, or is text if some of it is sent verbatim or with an offset."""
        column, options = self.column, self._options
        if column.takes_bytes and options.allow_invalid_values and pa.types.is_binary(given.type):
            return Fitted(given)  # The server checks its length and its NULLs.
        fitted = Fitted(given if self._is_text else reader.non_string_nulls(given))
        if in_utc and self._is_moment:
            fitted.offsets = np.ones(len(given), np.bool_), np.zeros(len(given), np.int64)
        self._set_aside(fitted, given, reader)
        self._settle_nulls(fitted, given)
        if pa.types.is_binary(column.type):
            self._convert(fitted, lambda array: reader.to_binary(array, column.name))
        else:
            self._cast(fitted)
        if column.is_latin1 and options.latin1_as_utf8:
            fitted.array = _utf8_as_latin1(fitted.array)
        if self._is_moment:
            self._settle_zone(fitted, given, in_utc)
        for rule in column.rules:
            self._flag(fitted, given, rule.broken(fitted.array), Misfit(rule.problem, rule.remedy))
        if fitted.texts is not None:
            fitted.array = pc.coalesce(fitted.texts, as_text(fitted.array))
        return fitted

    def _set_aside(self, fitted: Fitted, given: pa.Array, reader: FileReader) -> None:
        """Deal with the values that the column's Arrow type cannot hold."""
        column, options = self.column, self._options
        if column.is_finite and options.nonfinite_as_null and (rows := _not_finite(fitted.array)).any():
            fitted.array = pc.if_else(pa.array(rows), None, fitted.array)
            fitted.note("nonfinite", rows)
        if not pa.types.is_string(fitted.array.type):
            return
        if column.verbatim and (rows := _matching(fitted.array, column.verbatim)).any():
            fitted.send_as_text(rows, fitted.array)
        # In a spreadsheet's text, an empty field stands for no value.
        may_be_invalid = options.allow_invalid_values if column.zero_date else reader.has_exact_blanks
        if column.invalid and may_be_invalid and (rows := _matching(fitted.array, column.invalid)).any():
            if not options.allow_invalid_values:
                remedy = f"If the source's ENUM holds it, {_ALLOW_INVALID}. Otherwise make it NULL"
                self._flag(fitted, given, rows, Misfit("is not among the column's members", remedy))
            fitted.send_as_text(rows, fitted.array)
            fitted.note("invalid", rows)

    def _settle_nulls(self, fitted: Fitted, given: pa.Array) -> None:
        column, options = self.column, self._options
        if not column.keeps_empty and _has_bytes(given):
            self._empty_to_null(fitted, given)
        if not fitted.array.null_count or (column.nullable and not self._is_key):
            return
        nulls = null_mask(fitted.array) & (True if fitted.texts is None else null_mask(fitted.texts))
        if column.zero_date and options.allow_invalid_values and not column.nullable:
            fitted.send_as_text(nulls, column.zero_date)
            fitted.note("invalid", nulls)
        else:
            self._flag(fitted, given, nulls, self._null_misfit())

    def _settle_zone(self, fitted: Fitted, given: pa.Array, in_utc: bool) -> None:
        """Make wall clocks of instants. Where the column keeps instants, none may move."""
        zone, array = self.column.zone, fitted.array
        known, offsets = fitted.offsets or (np.zeros(len(array), np.bool_), None)
        if not zone and (in_utc or not known.any()):
            return
        if not zone:
            fitted.note("offsets_dropped", known)
        if not pa.types.is_timestamp(array.type):
            return
        utc = array if offsets is None else pc.subtract(array, pa.array(offsets, pa.duration("s")))
        if not zone:
            if self._timezone:
                seconds = as_numbers(utc, pa.int64()) // 10**6
                ahead = wall_clock(seconds, find_zone(self._timezone), old_java=False) - seconds
                array = pc.if_else(pa.array(known), pc.add(utc, pa.array(ahead, pa.duration("s"))), array)
            fitted.array = array
            return
        if known.any():
            fitted.array = array = pc.if_else(pa.array(known), zone.wall_clock(utc), array)
        self._flag(fitted, given, zone.skipped(array) & ~known, Misfit(*_SKIPPED))
        repeated = zone.repeated(array)
        if not self._options.repeated_hour:
            self._flag(fitted, given, repeated & ~known, Misfit(*_REPEATED))
        elif (repeated & ~known).any():
            chosen = zone.to_utc(array, later=self._options.repeated_hour == "later")
            utc = pc.if_else(pa.array(known), utc, chosen)
        with_offset = (repeated | known if zone.takes_offsets else repeated) & ~null_mask(array)
        if with_offset.any():
            fitted.texts = pc.if_else(pa.array(with_offset), as_text(utc.view(INSTANT)), fitted.texts)

    def _flag(self, fitted: Fitted, given: pa.Array, broken: Mask, misfit: Misfit) -> None:
        for row in np.flatnonzero(broken)[: self._options.max_rejects + 1].tolist():
            fitted.misfits.setdefault(row, misfit._replace(problem=f"{show(given[row])} {misfit.problem}"))

    def _null_misfit(self) -> Misfit:
        if self._is_key:
            return Misfit("is in update_key, where it would match nothing", "Correct the value")
        remedy = "Allow NULL there, or leave the column out of columns"
        if self.column.zero_date:
            remedy += f". For a zero date, which an import turns into NULL, {_ALLOW_INVALID}"
        return Misfit("cannot go into a NOT NULL column", remedy)

    def _empty_to_null(self, fitted: Fitted, given: pa.Array) -> None:
        empty = pc.equal(pc.binary_length(fitted.array), 0)
        if not pc.any(empty).as_py():
            return
        fitted.array = pc.if_else(empty, None, fitted.array)
        fitted.note("emptied", as_mask(empty))
        if self.column.nullable and not (self._is_key or self._options.empty_as_null):
            misfit = Misfit(
                f"is not a value of {self.column.declared}", "Set empty_as_null=True to load it as NULL"
            )
            self._flag(fitted, given, as_mask(empty), misfit)

    def _cast(self, fitted: Fitted) -> None:
        column = self.column
        may_round = self._options.allow_rounding
        with suppress(BadValueError):
            fitted.array = cast_exactly(fitted.array, column.type, column.name)
            if not (may_round and column.places is not None):
                return
        half_more = np.zeros(len(fitted.array), np.bool_)
        if self._is_number or self._is_moment:
            self._respell(fitted)
        rounded = None
        if may_round and self._is_number:
            fitted.array, rounded = rounding.round_numbers(fitted.array, column)
        elif self._is_number and not pa.types.is_floating(column.type) and _may_be_noisy(fitted.array):
            fitted.array, rounded = rounding.without_float_noise(fitted.array, column)
        elif may_round and pa.types.is_timestamp(column.type) and pa.types.is_string(fitted.array.type):
            fitted.array, rounded, half_more = rounding.cut_to_microseconds(fitted.array)
        if rounded is not None:
            fitted.note("rounded", rounded)
        self._convert(fitted, self._cast_or_explain)
        if may_round and pa.types.is_timestamp(column.type):
            places = 6 if column.places is None else column.places
            fitted.array, rounded = rounding.round_timestamps(fitted.array, places, half_more)
            fitted.note("rounded", rounded)
        elif may_round and pa.types.is_string(column.type) and column.places is not None:
            fitted.array, rounded = rounding.round_times(fitted.array, column.places)
            fitted.note("rounded", rounded)

    def _respell(self, fitted: Fitted) -> None:
        """Bring the other common spellings of numbers and dates to the one that the cast reads."""
        kind = fitted.array.type
        if not (_has_bytes(fitted.array) or (self._is_moment and pa.types.is_integer(kind))):
            return
        self._convert(
            fitted, lambda array: cast_exactly(array, pa.string(), self.column.name, "Correct the value")
        )
        if not self._is_moment:
            fitted.array = spellings.plain_numbers(fitted.array)
            return
        text, has_offset, offsets = spellings.split_offsets(fitted.array)
        fitted.array = spellings.iso_dates(text)
        if has_offset.any():
            fitted.offsets = has_offset, offsets

    def _cast_or_explain(self, array: pa.Array) -> pa.Array:
        try:
            return cast_exactly(array, self.column.type, self.column.name)
        except BadValueError as error:
            value = array.slice(error.row, 1)
            problem = f"{self.column.declared} cannot hold {show(value[0])} exactly"
            raise BadValueError(error.column, error.row, problem, self._remedy(value)) from None

    def _remedy(self, value: pa.Array) -> str:
        if pa.types.is_binary(value.type):
            as_they_are = f", or {_ALLOW_INVALID} to store its bytes" * self.column.takes_bytes
            return f"It is not UTF-8, so use a binary column{as_they_are}"
        text = as_text(value)[0].as_py()
        if text.lower() in _NULL_WORDS:
            return f"If it stands for NULL in a text file, set null_string={text!r}"
        if self.column.is_finite and _not_finite(value).any():
            return NOT_FINITE
        if self.column.invalid and _matching(as_text(value), self.column.invalid).any():
            return f"Correct the date, or {_ALLOW_INVALID}"
        if self._is_moment and re.match(r"\d\d?[/.-]\d\d?[/.-]\d", text):
            return "Its day and month could be either way round. Write it as YYYY-MM-DD hh:mm:ss"
        if self._is_moment and re.fullmatch(r"\d{5}(\.\d+)?", text):
            return "It may be a spreadsheet's number for a date. Save it as YYYY-MM-DD hh:mm:ss"
        if self._is_moment:
            return "Write it as YYYY-MM-DD hh:mm:ss, with no more detail than the column keeps"
        if self._is_number and re.fullmatch(r"\W*\d[\d.]*[,' \xa0][\d,.' \xa0]*\W*", text):
            return "Write it with a point before its decimals, and nothing between its thousands"
        if "." in text and not self._options.allow_rounding:
            return "Correct the value, widen the column, or set allow_rounding=True"
        return "Correct the value, or change the column's type"

    def _convert(self, fitted: Fitted, convert: Callable[[pa.Array], pa.Array]) -> None:
        """Convert the array, with NULL and a misfit for each value that `convert` raises for."""
        kind = fitted.array.type
        pending, done, failures = [(0, fitted.array)], [], 0
        while pending:
            start, piece = pending.pop()
            try:
                done.append(convert(piece))
            except BadValueError as error:
                fitted.misfits.setdefault(start + error.row, Misfit(error.problem, error.remedy))
                failures += 1
                after = error.row + 1
                # Past the job's limit the batch will not be sent, so the rest need not be looked at.
                if failures > self._options.max_rejects:
                    pending = [(0, pa.nulls(len(fitted.array) - start - after, kind))]
                else:
                    windows = reversed(range(after, len(piece), _WINDOW))
                    pending += [(start + at, piece[at : at + _WINDOW]) for at in windows]
                pending += [(start + error.row, pa.nulls(1, kind)), (start, piece[: error.row])]
        fitted.array = done[0] if len(done) == 1 else pa.concat_arrays(done)


def _has_bytes(array: pa.Array) -> bool:
    return bool(pa.types.is_string(array.type) or pa.types.is_binary(array.type))


def _matching(text: pa.Array, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(text, pattern))


def _not_finite(array: pa.Array) -> Mask:
    if pa.types.is_floating(array.type):
        return as_mask(pc.invert(pc.is_finite(array)))
    return _matching(array, _NOT_FINITE) if _has_bytes(array) else np.zeros(len(array), np.bool_)


def _may_be_noisy(array: pa.Array) -> bool:
    if pa.types.is_string(array.type):
        return bool(pc.any(pc.match_substring_regex(array, r"0{4}\d|9{4}\d")).as_py())
    return bool(pa.types.is_float64(array.type))


def _utf8_as_latin1(text: pa.Array) -> pa.Array:
    """The characters that MySQL's latin1, which is cp1252 without gaps, stores as each text's UTF-8."""
    texts = text.cast(pa.binary()).to_pylist()
    return pa.array(
        [None if raw is None else raw.decode("latin1").translate(_CP1252) for raw in texts], pa.string()
    )
