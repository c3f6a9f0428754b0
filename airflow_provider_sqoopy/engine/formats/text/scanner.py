"""Finding the fields in a block of text, all at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.formats.buffers import (
    Bytes,
    Mask,
    Positions,
    find_any,
    offsets_of,
    pack,
    with_gaps,
)
from airflow_provider_sqoopy.engine.formats.options import HIVE_NULL, Text

_CR, _LF = ord("\r"), ord("\n")
_NOWHERE = np.empty(0, np.int64)


@dataclass(frozen=True)
class Syntax:
    text: Text
    terminator: str
    hive_table: bool
    """Hive cuts lines before it looks at escapes, and lets a backslash precede anything."""
    hive_nulls: bool


class TextBlock:
    """The complete rows at the start of `content`. Fields are numbered through the block."""

    def __init__(self, content: bytes, syntax: Syntax) -> None:
        self._syntax = syntax
        self._text = text = syntax.text
        self._content = content
        self._data = data = np.frombuffer(content, np.uint8)
        self._width = len(text.fields_terminated_by.encode())
        self._escapes = active_escapes(data, text.escape) if self._holds(text.escape) else _NOWHERE
        if syntax.hive_table:
            self._escapes = self._escapes[self._after(self._escapes) != ord(syntax.terminator)]
        separators = self._unescaped(text.fields_terminated_by + syntax.terminator)
        self._opening = self._closing = self._doubled = _NOWHERE
        if text.quote and self._holds(text.quote):
            self._pair_quotes(self._unescaped(text.quote), separators)
            outside = np.searchsorted(self._opening, separators) == np.searchsorted(self._closing, separators)
            separators = separators[outside]

        last_fields = np.flatnonzero(data[separators] == ord(syntax.terminator))
        self._ends = separators[: last_fields[-1] + 1 if len(last_fields) else 0]
        self.row_ends = self._ends[last_fields] + 1
        self.size = int(self.row_ends[-1]) if len(last_fields) else 0
        self.row_starts = np.concatenate(([0], self.row_ends))[:-1]
        self.field_counts = np.diff(last_fields, prepend=-1)
        self.first_fields = last_fields - self.field_counts + 1
        self._starts = np.concatenate(([0], self._ends + self._width))[:-1]
        self._starts[self.first_fields] = self.row_starts
        self._escapes = self._escapes[self._escapes < self.size]
        if syntax.terminator == "\n" and "\r" not in (text.fields_terminated_by, text.quote, text.escape):
            returns = self._ends[last_fields] - 1
            crlf = (data[returns] == _CR) & (returns >= self._starts[last_fields])
            self._ends[last_fields[crlf & ~_among(returns - 1, self._escapes)]] -= 1

    def raw(self, row: int) -> bytes:
        last = self.first_fields[row] + self.field_counts[row] - 1
        return self._content[self.row_starts[row] : self._ends[last]]

    def rows_of_only(self, characters: str) -> Mask:
        ends = self._ends[self.first_fields + self.field_counts - 1]
        empty: Mask = ends == self.row_starts
        for row in np.flatnonzero(np.isin(self._data[self.row_starts], list(characters.encode()))).tolist():
            empty[row] = not self.raw(row).strip(characters.encode())
        return empty

    def line_offsets(self) -> Positions:
        """How many lines precede each row, and the end of the last."""
        if not len(self._opening) and not len(self._escapes):
            return np.arange(len(self.row_ends) + 1)
        breaks = find_any(self._data[: self.size], self._syntax.terminator)
        return np.searchsorted(breaks, np.append(self.row_starts, self.size))

    def undecodable_rows(self) -> list[int]:
        if is_utf8(self._data[: self.size]):
            return []
        bounds = zip(self.row_starts.tolist(), self.row_ends.tolist(), strict=True)
        return [row for row, (start, end) in enumerate(bounds) if not is_utf8(self._data[start:end])]

    def misquoted_rows(self) -> Positions:
        """Rows in which a field goes on after its closing quote."""
        closing = self._closing[self._closing < self.size]
        return self._rows_at(closing[~_among(closing + 1, self._ends)])

    def misescaped_rows(self) -> Positions:
        """Rows that escape a character which needs none, a sign that the file has no escapes at all."""
        text = self._text
        if self._syntax.hive_table or text.dialect == "sqoop" or not len(self._escapes):
            return _NOWHERE
        reserved = (
            f"nr\ufeff{text.escape}{text.quote or ''}{text.fields_terminated_by}{self._syntax.terminator}"
        )
        known = np.arange(256) < ord(" ")
        known[[character.encode()[0] for character in reserved]] = True
        escapes = self._value_escapes
        return self._rows_at(escapes[~known[self._after(escapes)]])

    def backslash_evidence(self) -> tuple[Positions, bool]:
        """For text read without escapes: rows that escapes would change, and whether it can have none."""
        backslashes = self._outside_nulls(active_escapes(self._data[: self.size], "\\"))
        following = self._after(backslashes)
        meaningful = np.isin(following, list(b"\\nr\xef"))
        possible = np.isin(
            following, list(f"{self._text.fields_terminated_by}{self._text.quote or ''}".encode())
        )
        return self._rows_at(backslashes[meaningful | possible]), bool((~meaningful & ~possible).any())

    def column(self, fields: Positions, absent: Mask | None = None, *, raw: bool = False) -> pa.Array:
        """The values of some fields, as large binary. `raw` leaves escapes in."""
        values = with_gaps(self._data, self._starts, self._ends) if raw else self._values
        null = self._nulls[fields] if absent is None else self._nulls[fields] | absent
        return values.take(pa.array(2 * fields, mask=null))

    def header(self, row: int) -> list[bytes]:
        fields = self.first_fields[row] + np.arange(self.field_counts[row])
        names: list[bytes] = self._values.take(2 * fields).to_pylist()
        return names

    def are_empty(self, fields: Positions) -> Mask:
        empty: Mask = self._starts[fields] == self._ends[fields]
        return empty

    def last_field_start(self) -> int:
        """Where the last field of the first row starts."""
        return int(self._starts[self.field_counts[0] - 1])

    def is_inside_quotes(self, position: int) -> bool:
        return bool(np.searchsorted(self._opening, position) > np.searchsorted(self._closing, position))

    def safe_cut(self, position: int) -> int:
        """`position`, or the one before if it would part an escape from its character or a pair of quotes."""
        here = np.array([position])
        return position - int(_among(here - 1, self._escapes)[0] or _among(here, self._doubled)[0])

    def _holds(self, character: str | None) -> bool:
        return character is not None and character.encode() in self._content

    def _after(self, positions: Positions) -> Bytes:
        return self._data.take(positions + 1, mode="clip")

    def _rows_at(self, positions: Positions) -> Positions:
        rows: Positions = np.unique(np.searchsorted(self.row_ends, positions, "right"))
        return rows

    def _unescaped(self, characters: str) -> Positions:
        positions = find_any(self._data, characters)
        escaped = self._escapes + 1
        escaped = escaped[_among(escaped, positions)]
        return np.delete(positions, np.searchsorted(positions, escaped)) if len(escaped) else positions

    def _pair_quotes(self, quotes: Positions, separators: Positions) -> None:
        """A quote opens only at a field's start, and inside a quoted field two in a row stand for one."""
        if not len(quotes):
            return
        widths = np.where(self._data[separators] == ord(self._syntax.terminator), 1, self._width)
        may_open = _among(quotes, separators + widths) | (quotes == 0)
        follows_quote = np.diff(quotes, prepend=-2) == 1
        if not (may_open | follows_quote)[::2].all():
            quoting = _without_bare_quotes(may_open.tolist(), follows_quote.tolist())
            quotes, follows_quote = quotes[quoting], follows_quote[quoting]
        reopens = follows_quote[::2]
        self._opening, self._doubled = quotes[::2][~reopens], quotes[::2][reopens]
        self._closing = quotes[1::2][~np.append(reopens[1:], False)[: len(quotes) // 2]]

    @cached_property
    def _marked_null(self) -> Mask:
        marked = _equal(self._data, self._starts, self._ends, self._text.null_string)
        if self._syntax.hive_nulls:
            marked |= _equal(self._data, self._starts, self._ends, HIVE_NULL)
        return marked

    def _outside_nulls(self, positions: Positions) -> Positions:
        marked = self._marked_null
        if self._text.non_string_null != self._text.null_string:
            marked = marked | _equal(self._data, self._starts, self._ends, self._text.non_string_null)
        outside: Positions = positions[
            ~marked[np.searchsorted(self._ends, positions, "right").clip(max=len(marked) - 1)]
        ]
        return outside

    @cached_property
    def _value_escapes(self) -> Positions:
        return self._outside_nulls(self._escapes) if len(self._escapes) else _NOWHERE

    @cached_property
    def _decoded(self) -> tuple[Bytes, Positions, Positions]:
        """The block without escapes and doubled quotes, and the bounds of each value in it."""
        data, starts, ends = self._data[: self.size], self._starts, self._ends
        if len(self._opening):
            quoted = np.zeros(len(starts), np.bool_)
            quoted[np.searchsorted(starts, self._opening[self._opening < self.size])] = True
            starts, ends = starts + quoted, ends - quoted
        escapes = self._value_escapes
        dropped = np.sort(np.concatenate((escapes, self._doubled[self._doubled < self.size])))
        if not len(dropped):
            return data, starts, ends
        if self._text.dialect == "hive":
            data = data.copy()
            for name, byte in ((ord("n"), _LF), (ord("r"), _CR)):
                data[escapes[self._after(escapes) == name] + 1] = byte
        fields = np.searchsorted(self._ends, dropped, "right").clip(max=len(ends) - 1)
        shifts = offsets_of(np.bincount(fields, minlength=len(ends)))
        starts = starts - shifts[:-1]
        return np.delete(data, dropped), starts, np.maximum(ends - shifts[1:], starts)

    @cached_property
    def _values(self) -> pa.Array:
        return with_gaps(*self._decoded)

    @cached_property
    def _nulls(self) -> Mask:
        if self._text.dialect == "sqoop":  # Sqoop quotes and escapes its NULL like any value.
            return self._marked_null | _equal(*self._decoded, self._text.null_string)
        return self._marked_null


def active_escapes(data: Bytes, escape: str | None) -> Positions:
    """Where the escape character stands and is not itself escaped."""
    positions = find_any(data, escape or "")
    indexes = np.arange(len(positions))
    run_starts = np.maximum.accumulate(np.where(np.diff(positions, prepend=-2) > 1, indexes, 0))
    active: Positions = positions[(indexes - run_starts) % 2 == 0]
    return active


def is_utf8(data: Bytes) -> bool:
    try:
        pack(data, np.array([0, len(data)])).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def _among(positions: Positions, ordered: Positions) -> Mask:
    if not len(ordered):
        return np.zeros(len(positions), np.bool_)
    found: Mask = ordered.take(np.searchsorted(ordered, positions), mode="clip") == positions
    return found


def _equal(data: Bytes, starts: Positions, ends: Positions, value: str) -> Mask:
    wanted = value.encode()
    fields = np.flatnonzero(ends - starts == len(wanted))
    for distance, byte in enumerate(wanted):
        fields = fields[data[starts[fields] + distance] == byte]
    equal = np.zeros(len(starts), np.bool_)
    equal[fields] = True
    return equal


def _without_bare_quotes(may_open: list[bool], follows_quote: list[bool]) -> Mask:
    """Which quotes take part in quoting, where some stand as data in unquoted fields (a 5" disk)."""
    quoting = []
    inside = just_closed = False
    for opens, follows in zip(may_open, follows_quote, strict=True):
        counts = inside or opens or (follows and just_closed)
        quoting.append(counts)
        inside, just_closed = counts and not inside, inside
    return np.array(quoting, np.bool_)
