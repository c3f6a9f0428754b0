"""The parts of an ORC file's footer that Arrow does not show, and checks that it does not make."""

import os
import zlib
from collections import defaultdict
from itertools import zip_longest
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow.orc import ORCFile

from airflow_provider_sqoopy.engine.formats.blocks import read_exactly, read_varint, unlz4, unlzo, unsnappy
from airflow_provider_sqoopy.engine.formats.limits import (
    check_block,
    check_bytes,
    check_depth,
    check_fields,
)
from airflow_provider_sqoopy.engine.types import MAX_DECIMAL128_DIGITS

# Field numbers of orc_proto.proto.
STRIPES, _TYPES, STATISTICS, WRITER, CALENDAR = 3, 4, 7, 9, 11
VALUE_COUNT = 1
TOTAL_LENGTHS = {4: 3, 8: 1}  # The sum within a column's string statistics, and within its binary ones.
PROLEPTIC = 2
_FIXED_SIZES = {1: 8, 5: 4}
_NONE, _ZLIB, _SNAPPY, _LZO, _LZ4, _ZSTD = range(6)
_LIST, _MAP, _STRUCT, _UNION, _DECIMAL, _LAST_KIND = 10, 11, 12, 13, 14, 20
_TIMESTAMPS, _TIME_STATISTICS = (9, 18), 9
_ORDINARY_MILLIS = 9_200_000_000_000
_DEFAULT_BLOCK = 256 * 1024


class OrcFooter:
    def __init__(self, orc: ORCFile, footer: "CheckedFooter") -> None:
        self.fields = footer.fields
        self._orc = orc

    @property
    def is_julian(self) -> bool | None:
        """Whether it says that old dates count in the Julian calendar. None if it names no calendar."""
        return PROLEPTIC not in calendars if any(calendars := self.fields[CALENDAR]) else None

    @property
    def names_writer(self) -> bool:
        return bool(self.fields[WRITER])

    def memory_size(self, columns: list[int]) -> int:
        """About how many bytes the top-level columns at these positions take once decoded."""
        size, first = 0, 1
        for index, field in enumerate(self._orc.schema):
            end = first + _count_columns(field.type)
            if index in columns:
                size += 8 * self._orc.nrows + sum(map(_decoded_size, self.fields[STATISTICS][first:end]))
            first = end
        return size

    @property
    def has_only_ordinary_times(self) -> bool:
        """Whether its statistics show that every timestamp fits in 64 bits of nanoseconds."""
        kinds = (_last(parse_message(kind), 1) for kind in self.fields[_TYPES])
        listed = zip_longest(kinds, map(parse_message, self.fields[STATISTICS]), fillvalue=parse_message(b""))
        for statistics in (found for kind, found in listed if kind in _TIMESTAMPS):
            times = [parse_message(part) for part in statistics[_TIME_STATISTICS]]
            ends = [_last(part, end) // 2 for part in times for end in (1, 2, 3, 4) if part[end]]
            if (
                max(ends, default=0 if statistics[VALUE_COUNT] == [0] else _ORDINARY_MILLIS)
                >= _ORDINARY_MILLIS
            ):
                return False
        return True


class CheckedFooter:
    """Making one checks the file's tail. ORC's library trusts it, and may end the process over it."""

    def __init__(self, file: BinaryIO, limit: int) -> None:
        self._limit = limit
        size = file.seek(-1, os.SEEK_END)
        postscript_length = file.read(1)[0]
        postscript = parse_message(_read_before(file, size, postscript_length))
        length = check_bytes("a footer", _last(postscript, 1), limit)
        self._codec = _last(postscript, 2)
        self._block_size = check_block(_last(postscript, 3) or _DEFAULT_BLOCK)
        self.fields = parse_message(self._decompress(_read_before(file, size - postscript_length, length)))
        _check_types([parse_message(kind) for kind in self.fields[_TYPES]])

    def check_stripes(self, size: int) -> None:
        for stripe in map(parse_message, self.fields[STRIPES]):
            if sum(_last(stripe, number) for number in (1, 2, 3, 4)) > size:  # Its offset and its parts.
                raise EOFError("a stripe ends after the file")

    def _decompress(self, data: bytes) -> bytes:
        if self._codec == _NONE:
            return data
        whole, position = bytearray(), 0
        while position < len(data):
            length, is_plain = divmod(int.from_bytes(data[position : position + 3], "little"), 2)
            chunk = data[position + 3 : (position := position + 3 + length)]
            whole += chunk if is_plain else self._unpack(chunk)
            check_bytes("a footer", len(whole), self._limit)
        return bytes(whole)

    def _unpack(self, chunk: bytes) -> bytes:
        if self._codec == _ZLIB:
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(chunk, self._block_size)
        if self._codec == _ZSTD:
            return bytes(pa.CompressedInputStream(pa.BufferReader(chunk), "zstd").read(self._block_size))
        return {_SNAPPY: unsnappy, _LZO: unlzo, _LZ4: unlz4}[self._codec](chunk, self._block_size)


def _read_before(file: BinaryIO, end: int, length: int) -> bytes:
    if length > end:
        raise EOFError("its footer is longer than the file")
    file.seek(end - length)
    return read_exactly(file, length)


def _last(fields: defaultdict[int, list[Any]], number: int) -> int:
    if not isinstance(value := (fields[number] or [0])[-1], int):
        raise EOFError("its footer has text in place of a number")
    return value


def _check_types(types: list[defaultdict[int, list[Any]]]) -> None:
    """They must be one tree, listed from its root down."""
    pending = [(0, 0)]
    for expected, kind in enumerate(types):
        number, depth = pending.pop() if pending else (None, 0)
        children = [child for packed in kind[2] for child in _unpacked(packed)]
        code = _last(kind, 1)
        count = {_LIST: 1, _MAP: 2, _STRUCT: len(kind[3]), _UNION: len(children) or 1}.get(code, 0)
        if (
            number != expected
            or len(children) != count
            or code > _LAST_KIND
            or not all(isinstance(name, bytes) for name in kind[3])
        ):
            raise EOFError("its footer's types are no tree")
        if code == _DECIMAL and max(_last(kind, 5), _last(kind, 6)) > MAX_DECIMAL128_DIGITS:
            raise EOFError("a decimal has more digits than ORC allows")
        check_depth(depth)
        check_fields(len([name.decode() for name in kind[3]]))
        pending += [(child, depth + 1) for child in reversed(children)]
    if pending:
        raise EOFError("its footer lacks a type")


def _unpacked(packed: int | bytes) -> list[int]:
    if isinstance(packed, int):
        return [packed]
    numbers, position = [], 0
    while position < len(packed):
        number, position = read_varint(packed, position)
        numbers.append(number)
    return numbers


def _decoded_size(statistics: bytes) -> int:
    fields = parse_message(statistics)
    sums = (
        total
        for kind, number in TOTAL_LENGTHS.items()
        for part in fields[kind]
        for total in [_last(parse_message(part), number)]
    )
    return int(_last(fields, VALUE_COUNT) + sum(sums) // 2)  # Sums are zigzag numbers.


def _count_columns(kind: pa.DataType) -> int:
    """ORC numbers a column and then everything within it. A map's entries get no number."""
    inner = sum(_count_columns(kind.field(index).type) for index in range(kind.num_fields))
    return inner + (not pa.types.is_map(kind))


def parse_message(message: bytes) -> defaultdict[int, list[Any]]:
    """A Protocol Buffers message's integers and byte strings, by field number."""
    if not isinstance(message, bytes):
        raise EOFError("its footer has a number in place of a message")
    fields, position = defaultdict[int, list[Any]](list), 0
    while position < len(message):
        key, position = read_varint(message, position)
        if key & 7 in _FIXED_SIZES:
            position += _FIXED_SIZES[key & 7]
            continue
        value, position = read_varint(message, position)
        fields[key >> 3].append(message[position : (position := position + value)] if key & 7 else value)
    return fields
