"""Delimited text to string columns, a block at a time."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice, pairwise, takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.errors import DataError
from airflow_provider_sqoopy.engine.formats.buffers import Mask, Positions
from airflow_provider_sqoopy.engine.formats.compression import decompressed
from airflow_provider_sqoopy.engine.formats.data_file import BadRow, ReadOptions
from airflow_provider_sqoopy.engine.formats.decoder import FileDecoder, FileRows, positional_names
from airflow_provider_sqoopy.engine.formats.large_objects import (
    REFERENCE_PREFIX,
    referenced_sizes,
    resolve_references,
)
from airflow_provider_sqoopy.engine.formats.limits import check_fields
from airflow_provider_sqoopy.engine.formats.options import Text
from airflow_provider_sqoopy.engine.formats.text.binary import from_base64, from_hex
from airflow_provider_sqoopy.engine.formats.text.hive_values import declared_values, is_nested
from airflow_provider_sqoopy.engine.formats.text.layout import ChosenLayout, choose_layout
from airflow_provider_sqoopy.engine.formats.text.long_row import LongRow, UnendedRowError
from airflow_provider_sqoopy.engine.formats.text.scanner import Syntax, TextBlock
from airflow_provider_sqoopy.engine.storage.base import Location

BLOCK_BYTES = 2 * 1024 * 1024
LONG_ROW_BYTES = 64 * 1024

_BAD_ROWS = 4096
_MOST_TITLE_ROWS = 20
_SEPARATOR_LINE = re.compile(rb'(?:\xef\xbb\xbf)?"?sep=([,;|\t])"?[\r\n]')
_USUAL_DELIMITERS = "\x01\t,|;"
_LIKELY_DELIMITERS = _USUAL_DELIMITERS + ": "


def field_to_binary(array: pa.Array, column: str, text: Text, folder: Location) -> pa.Array:
    decode = from_hex if text.dialect == "sqoop" else from_base64
    return resolve_references(array, column, folder, partial(decode, column=column))


def header_remedy(options: ReadOptions) -> str:
    return "add --header" if options.text and options.text.dialect == "sqoop" else "pass Text(header=True)"


class _Lines(NamedTuple):
    block: TextBlock | LongRow
    numbers: Positions
    kept: Mask
    """Which rows hold data."""


@dataclass(frozen=True)
class _Fields:
    """What each row holds."""

    names: list[str]
    positions: Sequence[int]
    """Of the named fields."""
    count: int
    """The others must be empty: a spreadsheet's blank columns, or one after a line's last delimiter."""


class TextDecoder(FileDecoder):
    _saved_by_hand = False
    _has_references = False

    def names(self) -> list[str]:
        return self._start[0].names

    def read(self, columns: Sequence[int]) -> Iterator[FileRows]:
        doubtful_line, has_no_escapes = 0, not self._layout.escapes_unknown
        for block, lines, kept in self._start[1]:
            if not has_no_escapes:
                doubtful, has_no_escapes = block.backslash_evidence()
                doubtful_line = doubtful_line or (lines[doubtful[0]] if len(doubtful) else 0)
            for part in self._parts(block, kept):
                rows = self._rows(block, lines, part, columns)
                if self._has_references:
                    strings = [array for array in rows.batch.columns if pa.types.is_string(array.type)]
                    yield from rows.split(sum(map(referenced_sizes, strings), np.zeros_like(rows.numbers)))
                else:
                    yield rows
        if doubtful_line and not has_no_escapes:
            raise DataError(
                f"{self.file.url}, line {doubtful_line}: a backslash may be an escape or may be data, and "
                "nothing in the file tells which. Pass a Text with escaped_by='\\\\' if an import wrote the "
                "file, or with escaped_by=None if backslashes are data, as they are in Hive by default."
            )

    def _parts(self, block: TextBlock | LongRow, kept: Mask) -> Iterator[Mask]:
        """The rows with data, in parts if many are bad: each of those costs far more than its bytes."""
        fields = self._start[0]
        if self.options.declared is not None:
            yield kept
            return
        if not self._blank_lines_are_rows():
            kept = kept & ~(self._blank_rows(block) if fields.count > 1 else block.rows_of_only(""))
        cuts = np.flatnonzero(kept & (block.field_counts != fields.count))[_BAD_ROWS::_BAD_ROWS].tolist()
        for start, end in pairwise([0, *cuts, len(kept)]):
            part = np.zeros_like(kept)
            part[start:end] = kept[start:end]
            yield part

    @cached_property
    def _layout(self) -> ChosenLayout:
        layout = choose_layout(self.location.name, self.file, self.options)
        if layout.imported or self.options.declared is not None:
            return layout
        # Excel takes its delimiter from such a first line.
        if named := _SEPARATOR_LINE.match(self._utf8().read(16)):
            return replace(
                layout, text=replace(layout.text, fields_terminated_by=named[1].decode()), skipped=1
            )
        return layout

    @cached_property
    def _start(self) -> tuple[_Fields, Iterator[_Lines]]:
        blocks = self._blocks()
        if (declared := self.options.declared) is not None:
            return _Fields(positional_names(len(declared)), range(len(declared)), len(declared)), blocks
        for first in blocks:
            block, _, kept = first
            filled = np.flatnonzero(kept if self._layout.imported else kept & ~self._blank_rows(block))
            if not self._layout.text.header:
                return self._unnamed_fields(block, filled), chain([first], blocks)
            if len(filled):
                filled = filled[self._title_rows(block, filled) :]
                kept[: filled[0] + 1] = False
                return self._named_fields(block, int(filled[0]), filled[1:]), chain([first], blocks)
        count = 0 if self._layout.text.header else self.options.field_count or 0
        return _Fields(positional_names(count), range(count), count), blocks

    def _unnamed_fields(self, block: TextBlock | LongRow, filled: Positions) -> _Fields:
        counts = block.field_counts[filled]
        count = self.options.field_count or check_fields(int(counts[0]) if len(filled) else 1)
        # Only if every line does. Otherwise one with a delimiter in a value could pass, shifted.
        end_in_delimiter = (
            not self._layout.imported
            and (counts == count + 1).sum() * 2 > len(filled)
            and block.are_empty(block.first_fields[filled] + counts - 1).all()
        )
        return _Fields(positional_names(count), range(count), count + bool(end_in_delimiter))

    def _title_rows(self, block: TextBlock | LongRow, filled: Positions) -> int:
        """How many rows above the header hold a single cell. Had one been the header, no name would match."""
        lines = [block.raw(row) for row in filled[:2].tolist()]
        others = _USUAL_DELIMITERS.replace(self._layout.text.fields_terminated_by, "").encode()
        if self._layout.imported or any(0 < lines[0].count(d) == lines[-1].count(d) for d in others):
            return 0  # With the wrong delimiter, a header is one cell too.
        for above, row in enumerate(filled[:_MOST_TITLE_ROWS].tolist()):
            if sum(bool(cell.strip()) for cell in block.header(row)) > 1:
                return above
        return 0

    def _named_fields(self, block: TextBlock | LongRow, row: int, below: Positions) -> _Fields:
        count = check_fields(int(block.field_counts[row]))
        try:
            names = [name.decode() for name in block.header(row)]
        except UnicodeDecodeError:
            raise DataError(f"{self.file.url}: the header is not UTF-8. {self._encoding_remedy}.") from None
        if self._layout.imported:
            return _Fields(names, range(count), count)
        others = _USUAL_DELIMITERS.replace(self._layout.text.fields_terminated_by, "")
        if count == 1 and (delimiter := next((item for item in others if item in names[0]), None)):
            raise DataError(f"{self.file.url}: the header has one field. {self._suggest(delimiter)}.")
        firsts = block.first_fields[below[block.field_counts[below] == count]]
        used = [n for n, name in enumerate(names) if name.strip() or not block.are_empty(firsts + n).all()]
        trailing = self._unnamed_fields(block, below).count > count == self.options.field_count
        return _Fields([names[n].strip() or f"unnamed {n + 1}" for n in used], used, count + trailing)

    def _blocks(self) -> Iterator[_Lines]:
        text, declared = self._layout.text, self.options.declared
        skipped = max(self.options.skip_lines, self._layout.skipped, declared is not None and text.header)
        stream = (not skipped and self._joined()) or self._utf8()
        chunks = iter(partial(stream.read, max(BLOCK_BYTES, len(codecs.BOM_UTF8))), b"")
        start = b"".join(islice(chunks, 2))
        if start.startswith(codecs.BOM_UTF8):
            start, self._saved_by_hand = start.removeprefix(codecs.BOM_UTF8), True
        elif not self._layout.imported and start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise DataError(f"{self.file.url} starts as UTF-16 does. {self._encoding_remedy}.")
        terminator = text.lines_terminated_by[-1]
        if terminator == "\n" and not self._layout.imported and _ends_lines_in_returns(start):
            terminator = "\r"
        syntax = Syntax(text, terminator, declared is not None, self._layout.hive_nulls)
        chunks = chain([start[:BLOCK_BYTES], start[BLOCK_BYTES:]], chunks)
        if declared is not None and terminator == "\n":
            chunks = _with_line_feeds(chunks)
        chunks = _ending_in(terminator.encode(), filter(None, chunks))
        line, content = 1, b""
        while more := next(chunks, b""):
            content += more
            while content:
                block: TextBlock | LongRow = TextBlock(content, syntax)
                self._has_references = REFERENCE_PREFIX.encode() in content
                if block.size:
                    content = content[block.size :]
                elif len(content) <= max(BLOCK_BYTES, LONG_ROW_BYTES):
                    break
                else:
                    block = self._long_row(content, chunks, syntax, line)
                    content, self._has_references = block.rest, True
                lines = line + block.line_offsets()
                yield _Lines(block, lines[:-1], lines[:-1] > skipped)
                line = int(lines[-1])
                if isinstance(block, TextBlock):
                    break
        if content:
            raise self._unended(line, "")

    def _joined(self) -> pa.NativeFile | None:
        """This file and the following ones, for as long as each means the same in the middle of another."""
        text = self._layout.text
        is_utf8 = codecs.lookup(text.encoding).name == "utf-8"
        if not (self.following and is_utf8) or text.header or self._layout.escapes_unknown:
            return None
        end = text.lines_terminated_by[-1].encode()
        open_end = (text.escape.encode() + end,) if text.escape else ()
        special = ("\r", REFERENCE_PREFIX, "\ufeff", "sep=", *filter(None, [text.quote]))
        has_special = re.compile("|".join(map(re.escape, special)).encode()).search

        def is_plain(content: bytes) -> bool:
            starts_as_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            is_ended = content.endswith(end) and not content.endswith(open_end)
            return is_ended and not starts_as_utf16 and not has_special(content)

        contents = list(takewhile(is_plain, chain([self.open().read()], self.following)))
        if len(contents) < 2:
            return None
        self.lengths = [content.count(end) for content in contents]
        return pa.BufferReader(b"".join(contents))

    def _long_row(self, start: bytes, chunks: Iterator[bytes], syntax: Syntax, line: int) -> LongRow:
        nested = [n for n, column in enumerate(self.options.declared or ()) if is_nested(column.type)]
        try:
            return LongRow(start, partial(next, chunks, b""), syntax, nested, self.byte_limit)
        except UnendedRowError as error:
            is_past_limit = error.args[0]
        raise self._unended(line, f" within the limit of {self.byte_limit >> 20:,} MiB" * is_past_limit)

    def _unended(self, line: int, within: str) -> DataError:
        return DataError(
            f"{self.file.url}, line {line}: the row does not end{within}. "
            "The file is cut short, or a quote or an escape there was not meant as one: "
            "check enclosed_by, optionally_enclosed_by, escaped_by and lines_terminated_by."
        )

    def _utf8(self) -> pa.NativeFile:
        stream = decompressed(self.open(), self.file.compression)
        encoding = choose_layout(self.location.name, self.file, self.options).text.encoding
        return pa.transcoding_input_stream(stream, encoding, "utf-8")

    @property
    def _encoding_remedy(self) -> str:
        is_command = self.options.text and self.options.text.dialect == "sqoop"
        option = "--input-encoding" if is_command else "encoding on Text"
        return f"Set {option}, such as 'gbk', 'cp1252' or 'utf-16'"

    def _rows(
        self, block: TextBlock | LongRow, lines: Positions, kept: Mask, columns: Sequence[int]
    ) -> FileRows:
        names, declared = self.names(), self.options.declared
        bad: dict[int, BadRow] = {}
        for row, problem, remedy in self._faults(block, lines, kept):
            if kept[row] and row not in bad:
                bad[row] = BadRow(int(lines[row]), problem, remedy, block.raw(row))
        good = np.delete(np.arange(len(kept)), [*bad, *np.flatnonzero(~kept).tolist()])
        firsts, counts = block.first_fields[good], block.field_counts[good]
        arrays = []
        for index in columns:
            position = self._start[0].positions[index]
            absent = counts <= position
            raw = declared is not None and is_nested(declared[index].type)
            fields = block.column(np.where(absent, firsts, firsts + position), absent, raw=raw)
            array = fields.cast(pa.binary()).view(pa.string())
            if declared is not None:
                array, faults = declared_values(array, declared[index], self._layout.text, self.options)
                for position, problem, remedy in faults:
                    row = int(good[position])
                    bad.setdefault(row, BadRow(int(lines[row]), problem, remedy, block.raw(row)))
            arrays.append(array)
        rows = FileRows(pa.record_batch(arrays, [names[index] for index in columns]), lines[good])
        if not bad:
            return rows
        sound = ~np.isin(good, list(bad))
        return replace(
            rows,
            batch=rows.batch.filter(pa.array(sound)),
            numbers=rows.numbers[sound],
            bad=tuple(bad[row] for row in sorted(bad)),
        )

    def _blank_rows(self, block: TextBlock | LongRow) -> Mask:
        """Under a header, a line of only delimiters is blank too: spreadsheets save empty rows so."""
        text = self._layout.text
        if self._layout.imported or not (text.header or text.quote):
            return block.rows_of_only("")
        padding = " \t".replace(text.fields_terminated_by, "")
        return block.rows_of_only(padding + text.fields_terminated_by * text.header)

    def _blank_lines_are_rows(self) -> bool:
        """With one column, a program's blank line is an empty value, and a person's is nothing."""
        text = self._layout.text
        by_person = self._saved_by_hand or text.header or (text.quote and text.dialect == "hive")
        return self._start[0].count == 1 and (self._layout.imported or not by_person)

    def _faults(
        self, block: TextBlock | LongRow, lines: Positions, kept: Mask
    ) -> Iterator[tuple[int, str, str]]:
        text, fields = self._layout.text, self._start[0]
        expected = fields.count
        for row in block.undecodable_rows():
            yield row, "it is not valid UTF-8", self._encoding_remedy
        for row in block.misquoted_rows().tolist():
            remedy = (
                f"Double or escape quotes inside a field, or check {self._option('fields_terminated_by')}"
            )
            yield row, "a field goes on after its closing quote", remedy
        for row in block.misescaped_rows().tolist():
            problem = f"{text.escape!r} stands before a character that needs no escape"
            yield row, problem, "If it is data, as in Hive's default text and in CSV, pass escaped_by=None"
        if self.options.declared is None:  # Hive pads short rows and ignores extra fields.
            for row in np.flatnonzero(kept & (block.field_counts != expected)).tolist():
                count = block.field_counts[row]
                problem = f"it has {count} field{'s' * int(count != 1)}, but {expected} are expected"
                remedy = self._field_count_remedy(block.raw(row), count, expected)
                if (
                    lines[row] <= _MOST_TITLE_ROWS
                    and count < expected
                    and _precedes_whole_rows(block, row, expected)
                ):
                    remedy += (
                        f". If it is a title, set {self._option('skip_lines')} to the lines before the data"
                    )
                yield row, problem, remedy
            whole = np.flatnonzero(kept & (block.field_counts == expected))
            for position in set(range(expected)) - set(fields.positions):
                for row in whole[~block.are_empty(block.first_fields[whole] + position)].tolist():
                    problem = f"its field {position + 1} has a value, which the first lines leave empty"
                    yield row, problem, "Remove the value, or give every line a field for it"

    def _field_count_remedy(self, line: bytes, count: int, expected: int) -> str:
        text = self._layout.text
        others = {item: line.count(item.encode()) + 1 for item in _LIKELY_DELIMITERS}
        others.pop(text.fields_terminated_by, None)
        likely = [item for item, fields in others.items() if fields == expected > 1]
        if count == 1:
            likely += [item for item, fields in others.items() if fields > 1 and item not in ": "]
        if likely and count < expected:
            return self._suggest(likely[0])
        if count == expected + 1 and line.endswith(text.fields_terminated_by.encode()):
            return "It ends in a delimiter, and other lines do not. End all of them alike"
        if count > expected and b'"' in line and not text.quote:
            return f"If fields are quoted, set {self._option('optionally_enclosed_by')} to '\"'"
        if count > expected and b"\\" + text.fields_terminated_by.encode() in line and not text.escape:
            return f"If delimiters are escaped, set {self._option('escaped_by')} to a backslash"
        return (
            f"Check {self._option('fields_terminated_by')}, or list the fields in {self._option('columns')}"
        )

    def _option(self, name: str) -> str:
        spelled = self.options.text.spell(name) if self.options.text else name
        return spelled if name in ("columns", "skip_lines") else spelled.replace("--", "--input-")

    def _suggest(self, delimiter: str) -> str:
        if self.options.text and self.options.text.dialect == "sqoop":
            typed = {"\x01": "\\001", "\t": "\\t"}.get(delimiter, delimiter)
            return f"The delimiter seems to be {delimiter!r}: add --input-fields-terminated-by '{typed}'"
        return f"The delimiter seems to be {delimiter!r}: pass Text(fields_terminated_by={delimiter!r})"


def _ends_lines_in_returns(start: bytes) -> bool:
    """As Excel saves "CSV (Macintosh)"."""
    return b"\n" not in start and b"\r" in start.removesuffix(b"\r")


def _precedes_whole_rows(block: TextBlock | LongRow, row: int, expected: int) -> bool:
    """Whether the row comes before the first that has the expected fields."""
    whole = block.field_counts == expected
    return bool(whole.any() and not whole[:row].any())


def _with_line_feeds(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Hadoop ends a line at CR, LF or both."""
    follows_return = False
    for chunk in filter(None, chunks):
        rest, follows_return = chunk.removeprefix(b"\n") if follows_return else chunk, chunk.endswith(b"\r")
        yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in rest else rest


def _ending_in(terminator: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The chunks, and a terminator if the last lacks one."""
    last = terminator
    for last in chunks:
        yield last
    if not last.endswith(terminator):
        yield terminator
