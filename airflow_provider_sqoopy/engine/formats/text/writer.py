"""Batches to lines of text, a column at a time. What could not be read back is refused."""

from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.formats.base import refuse_values
from airflow_provider_sqoopy.engine.formats.buffers import (
    Bytes,
    Mask,
    Positions,
    as_mask,
    concatenate,
    find_any,
    holds_any,
    insert,
    pack,
    unpack,
    unpack_lines,
)
from airflow_provider_sqoopy.engine.formats.compression import Compressor
from airflow_provider_sqoopy.engine.formats.engines import Engine
from airflow_provider_sqoopy.engine.formats.large_objects import LargeObjectWriter, is_large_object
from airflow_provider_sqoopy.engine.formats.options import Text
from airflow_provider_sqoopy.engine.formats.text.binary import to_base64, to_hex
from airflow_provider_sqoopy.engine.formats.text.java_spelling import spell

_LONGEST_LINE = 1024**3
BYTE_ORDER_MARK = "\ufeff"

_NUMBER_AND_DATE_PUNCTUATION = frozenset("+-.: ")
_CHARACTER_NAMES = {"\n": "a line break", "\r": "a carriage return"}


def holds_text(field: pa.Field) -> bool:
    """Whether `null_string` rather than `null_non_string` applies."""
    return pa.types.is_string(field.type) and (field.metadata or {}).get(b"holds") != b"time"


def rules_for_hive(text: Text) -> Text:
    """A Hive table has one NULL marker, and its own rules for escapes and binary values."""
    return replace(text, dialect="hive", null_non_string=None)


def without_hive_delims(values: pa.Array, text: Text) -> pa.Array:
    replacement = "" if text.hive_drop_import_delims else text.hive_delims_replacement
    if replacement is not None and holds_any(values, "\n\r\x01").any():
        return pc.replace_substring_regex(values, r"[\n\r\x01]", replacement.replace("\\", "\\\\"))
    return values


class TextWriter:
    def __init__(
        self,
        sink: BinaryIO,
        schema: pa.Schema,
        text: Text,
        *,
        engine: Engine | None,
        compressor: Compressor,
        large_objects: LargeObjectWriter | None,
    ) -> None:
        self._sink = sink
        self._schema = schema
        self._asked = text
        self._text = rules_for_hive(text) if engine else text
        self._engine, self._for_hive = engine, engine is not None
        self._compressor = compressor
        self._large_objects = large_objects
        self._hive_rules = self._text.dialect == "hive"
        self._delimiters = text.fields_terminated_by + text.lines_terminated_by[-1]
        self._breaks = "\r\n" if text.lines_terminated_by in "\r\n" else ""
        reserved = {*self._delimiters, text.quote, text.escape}
        self._numbers_are_plain = not text.enclosed_by and reserved.isdisjoint(_NUMBER_AND_DATE_PUNCTUATION)
        if text.header:
            names = [pa.array([name], pa.large_binary()) for name in schema.names]
            self._write_lines([self._protect(name, index) for index, name in enumerate(names)])

    def write(self, batch: pa.RecordBatch) -> None:
        if batch.num_rows:
            self._write_lines([self._fields(array, index) for index, array in enumerate(batch.columns)])

    def _write_lines(self, columns: list[pa.Array]) -> None:
        data, offsets = _lines(columns, self._text.fields_terminated_by, self._text.lines_terminated_by)
        if len(data) > _LONGEST_LINE:
            widest = max(range(len(columns)), key=lambda index: columns[index].nbytes)
            too_long = np.diff(offsets) > _LONGEST_LINE
            self._refuse(too_long, widest, "makes a line of over 1 GiB", "Use Parquet or ORC")
        self._sink.write(self._compressor.compress(data.data))

    def _fields(self, array: pa.Array, index: int) -> pa.Array:
        field, text = self._schema.field(index), self._text
        values = self._spell(array, field)
        marker = text.null_string if holds_text(field) else text.non_string_null
        if not self._hive_rules:  # Sqoop's NULL is a value like any other, so quotes cannot set it apart.
            self._refuse_null_lookalikes(values, index)
            values = values.fill_null(marker.encode())
        varies = pa.types.is_string(field.type) or pa.types.is_binary(field.type)
        escaped_marker = not self._hive_rules and array.null_count and text.escape and text.escape in marker
        if varies or escaped_marker or not self._numbers_are_plain:
            values = self._protect(values, index)
        if not self._hive_rules:
            return values
        self._refuse_null_lookalikes(values, index)
        return values.fill_null(marker.encode())

    def _spell(self, array: pa.Array, field: pa.Field) -> pa.Array:
        if pa.types.is_binary(field.type):
            encode = to_base64 if self._hive_rules else to_hex
            if self._large_objects and is_large_object(field):
                return self._large_objects.store(array, encode)
            return encode(array)
        if not pa.types.is_string(field.type):
            return spell(array, java=self._asked.dialect == "sqoop" and not self._asked.direct).cast(
                pa.large_binary()
            )
        return without_hive_delims(array.cast(pa.large_binary()), self._text)

    def _protect(self, values: pa.Array, index: int) -> pa.Array:
        """Escape and enclose values so that each reads back as one field."""
        text = self._text
        quote, escape = text.quote, text.escape
        leads_with_mark = index == 0 and as_mask(pc.starts_with(values, BYTE_ORDER_MARK))
        if quote:
            return self._enclose(values, index, leads_with_mark)
        if not escape:
            self._refuse_characters(values, index, self._delimiters + self._breaks)
            self._refuse_mark(leads_with_mark)
            return values
        if not self._hive_rules:
            self._refuse_mark(leads_with_mark)
            self._refuse_final_return(values, index, enclosed=False)
            return _escape(values, escape + self._delimiters, escape)
        if self._engine and not self._engine.escapes_line_breaks:
            remedy = f"Use ORC, or {self._asked.spell('hive_drop_import_delims')} to remove it"
            problem = f"holds a line break, for which {self._engine} has no escape"
            self._refuse(holds_any(values, "\r\n"), index, problem, remedy)
        mark = BYTE_ORDER_MARK if np.any(leads_with_mark) else ""
        return _escape(values, escape + self._delimiters + "\r\n" + mark, escape, name_breaks=True)

    def _enclose(self, values: pa.Array, index: int, leads_with_mark: Mask | bool) -> pa.Array:
        text = self._text
        quote, escape = text.quote, text.escape
        assert quote
        if text.enclosed_by:
            enclosed = np.ones(len(values), np.bool_)
        elif self._hive_rules:
            enclosed = holds_any(values, self._delimiters + ("" if escape else "\r\n" + quote))
            enclosed |= self._null_lookalikes(values) | leads_with_mark
            if len(self._schema) == 1:  # Readers skip blank lines.
                enclosed |= as_mask(pc.equal(values, pa.scalar(b"", values.type)))
        else:
            enclosed = holds_any(values, self._delimiters)
            self._refuse_mark(leads_with_mark & ~enclosed)
            self._refuse_final_return(values, index, enclosed)

        if escape:
            breaks = "\r\n" if self._hive_rules else ""
            values = _escape(values, escape + quote + breaks, escape, name_breaks=self._hive_rules)
        elif self._hive_rules:
            values = _escape(values, quote, quote)
        else:
            unreadable = holds_any(values, quote) & (enclosed | as_mask(pc.starts_with(values, quote)))
            self._refuse(unreadable, index, f"holds the quote {quote!r}", self._add_escape())
        if not enclosed.any():
            return values
        offsets = unpack(values)[1]
        edges = np.column_stack((offsets[:-1][enclosed], offsets[1:][enclosed])).ravel()
        return insert(values, edges, 2 * enclosed.astype(np.int64), quote)

    def _null_lookalikes(self, values: pa.Array) -> Mask:
        found = np.zeros(len(values), np.bool_)
        for marker in {self._text.null_string, self._text.non_string_null}:
            found |= as_mask(pc.equal(values, pa.scalar(marker, values.type)))
        return found

    def _refuse_null_lookalikes(self, values: pa.Array, index: int) -> None:
        text, is_text = self._text, holds_text(self._schema.field(index))
        # A reader takes null_string for NULL in every column.
        for name, marker in {
            "null_string": text.null_string,
            "null_non_string": text.null_non_string,
        }.items():
            if marker is None or (is_text and name == "null_non_string"):
                continue
            same = pc.equal(values, pa.scalar(marker, values.type))
            if same.true_count:
                remedy = f"Set {self._asked.spell(name)} to something that the data does not hold"
                if self._for_hive:
                    remedy += " (serialization.null.format, in a Hive table that exists)"
                self._refuse(as_mask(same), index, f"is {marker!r}, which also stands for NULL", remedy)

    def _refuse_characters(self, values: pa.Array, index: int, characters: str) -> None:
        wrong = holds_any(values, characters)
        if wrong.any():
            value = values[wrong.argmax()].as_py()
            found = next(character for character in characters if character.encode() in value)
            remedy = self._add_escape()
            if found in "\n\r\x01":
                remedy += f", or {self._asked.spell('hive_drop_import_delims')} to remove it"
            name = _CHARACTER_NAMES.get(found, f"the delimiter {found!r}")
            self._refuse(wrong, index, f"holds {name}, which would split it", remedy)

    def _refuse_final_return(self, values: pa.Array, index: int, enclosed: Mask | bool) -> None:
        if index == len(self._schema) - 1 and self._text.lines_terminated_by == "\n":
            wrong = as_mask(pc.ends_with(values, "\r")) & np.logical_not(enclosed)
            problem = "ends in a carriage return, which would be read as part of the line's end"
            self._refuse(wrong, index, problem, "Use --enclosed-by '\"', or --hive-drop-import-delims")

    def _refuse_mark(self, wrong: Mask | bool) -> None:
        if not isinstance(wrong, bool):
            problem = "starts with a byte order mark, which readers drop from the start of a file"
            remedy = self._add_escape() if self._for_hive else f"Use {self._asked.spell('enclosed_by')}"
            self._refuse(wrong, 0, problem, remedy)

    def _add_escape(self) -> str:
        remedy = "Add --escaped-by '\\\\'" if self._asked.dialect == "sqoop" else "Set escaped_by='\\\\'"
        if self._for_hive:
            remedy += (
                " (for a Hive table that exists, the SerDe properties escape.delim='\\\\' and "
                "serialization.escape.crlf='true')"
            )
        return remedy

    def _refuse(self, wrong: Mask, index: int, problem: str, remedy: str) -> None:
        refuse_values(wrong, self._schema.names[index], f"the value {problem}", remedy)


def _lines(columns: list[pa.Array], delimiter: str, line_end: str) -> tuple[Bytes, Positions]:
    between, nothing = (pa.scalar(text, pa.large_binary()) for text in (delimiter, ""))
    if len((delimiter + line_end).encode()) > 2:
        return unpack(pc.binary_join_element_wise(*columns[:-1], concatenate(columns[-1], line_end), between))
    return unpack_lines(pc.binary_join_element_wise(*columns, nothing, between), line_end)


def _escape(values: pa.Array, characters: str, escape: str, *, name_breaks: bool = False) -> pa.Array:
    """Put `escape` before each of `characters`; with `name_breaks`, LF and CR become "n" and "r"."""
    data, offsets = unpack(values)
    positions = find_any(data, characters)
    if not len(positions):
        return values
    added = np.bincount(np.searchsorted(offsets, positions, "right") - 1, minlength=len(values))
    escaped = insert(values, positions, added, escape)
    if not name_breaks:
        return escaped
    content, offsets = unpack(escaped)
    content = np.require(content, requirements="W")
    moved = positions + np.arange(1, len(positions) + 1)
    for byte, name in (b"\nn", b"\rr"):
        content[moved[data[positions] == byte]] = name
    return pack(content, offsets, values)
