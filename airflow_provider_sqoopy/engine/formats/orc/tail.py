"""The end of an ORC file, which describes the rest: amending it, and joining two files by it."""

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

from pyarrow.orc import ORCFile

from airflow_provider_sqoopy.engine.formats.blocks import varint
from airflow_provider_sqoopy.engine.formats.limits import MAX_IMPORTED_BYTES
from airflow_provider_sqoopy.engine.formats.orc.footer import (
    CALENDAR,
    PROLEPTIC,
    STATISTICS,
    STRIPES,
    TOTAL_LENGTHS,
    VALUE_COUNT,
    WRITER,
    CheckedFooter,
    parse_message,
)

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

MAGIC = b"ORC"

# Field numbers of orc_proto.proto: of the postscript, the footer, a stripe and a column's statistics.
_FOOTER_LENGTH, _METADATA_LENGTH, _WRITER_VERSION = 1, 5, 6
_CONTENT_LENGTH, _ROWS, _INDEX_STRIDE = 2, 6, 8
_OFFSET = 1
_HAS_NULL = 10
_JAVA, _HIVE_13083 = 0, 4
_JULIAN = 1


class Part(io.RawIOBase):
    """Takes a whole ORC file, and passes on only its stripes."""

    def __init__(self, sink: BinaryIO) -> None:
        self._sink = sink
        self._position = 0
        self._held: bytearray | None = None
        self.size = 0
        """How many bytes of stripes were passed on."""

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: "ReadableBuffer", /) -> int:
        view = memoryview(data).cast("B")
        after_magic = view[max(0, len(MAGIC) - self._position) :]
        self._position += len(view)
        if self._held is None:
            self._pass_on(after_magic)
        else:
            self._held += after_magic
        return len(view)

    def end(self, writer: Any) -> "Tail":
        """Close the writer, which then writes its last stripe and its tail."""
        self._held = held = bytearray()
        writer.close()
        postscript = parse_message(bytes(held[-1 - held[-1] : -1]))
        start = len(held) - 1 - held[-1] - postscript[_FOOTER_LENGTH][0] - sum(postscript[_METADATA_LENGTH])
        self._pass_on(memoryview(held)[:start])
        return Tail(bytes(held[start:]))

    def _pass_on(self, data: memoryview) -> None:
        self._sink.write(data)
        self.size += len(data)


class Tail:
    def __init__(self, data: bytes) -> None:
        file = io.BytesIO(MAGIC + data)  # It reads as a file whose stripes are missing.
        self._orc = ORCFile(file)
        self._footer = CheckedFooter(file, MAX_IMPORTED_BYTES).fields
        self._postscript = parse_message(data[-1 - data[-1] : -1])
        self._metadata = data[: sum(self._postscript[_METADATA_LENGTH])]
        self._data: bytes | None = data

    def mark_calendar(self, is_julian: bool) -> None:
        self._footer[CALENDAR], self._data = [_JULIAN if is_julian else PROLEPTIC], None

    def pass_for_hive_2(self) -> None:
        """Hive 2.1 knows no later version, and newer readers take this one only from Java's writer."""
        self._footer[WRITER], self._postscript[_WRITER_VERSION], self._data = [_JAVA], [_HIVE_13083], None

    def hide_indexes(self) -> None:
        """Readers then skip no stripe and no group of rows."""
        self._footer[_INDEX_STRIDE], self._metadata, self._data = [0], b"", None

    def extend(self, later: "Tail", distance: int, length: int) -> None:
        """Add another file's stripes, which lie `distance` bytes further on than they did in it."""
        for stripe in map(parse_message, later._footer[STRIPES]):
            self._footer[STRIPES].append(_encode({**stripe, _OFFSET: [stripe[_OFFSET][0] + distance]}))
        self._footer[_ROWS] = [sum(self._footer[_ROWS] + later._footer[_ROWS])]
        self._footer[_CONTENT_LENGTH] = [sum(self._footer[_CONTENT_LENGTH]) + length]
        pairs = zip(self._footer[STATISTICS], later._footer[STATISTICS], strict=True)
        self._footer[STATISTICS] = [_counts(list(map(parse_message, pair))) for pair in pairs]
        self._metadata, self._data = self._metadata + later._metadata, None

    def __bytes__(self) -> bytes:
        if self._data is not None:
            return self._data
        footer = _encode(self._footer)
        if self._orc.compression != "UNCOMPRESSED":
            size = self._orc.compression_size
            chunks = (footer[start : start + size] for start in range(0, len(footer), size))
            footer = b"".join((2 * len(chunk) + 1).to_bytes(3, "little") + chunk for chunk in chunks)
        lengths = {_FOOTER_LENGTH: [len(footer)], _METADATA_LENGTH: [len(self._metadata)]}
        postscript = _encode({**self._postscript, **lengths})
        return self._metadata + footer + postscript + bytes([len(postscript)])


def _counts(columns: Sequence[Mapping[int, list[Any]]]) -> bytes:
    """The statistics of both parts, without least and greatest values. The stripes keep theirs."""
    merged: dict[int, list[Any]] = {
        VALUE_COUNT: [sum(count for column in columns for count in column[VALUE_COUNT])],
        _HAS_NULL: [int(any(flag for column in columns for flag in column[_HAS_NULL]))],
    }
    lengths = [
        length
        for column in columns
        for kind, total in TOTAL_LENGTHS.items()
        for part in column[kind]
        for length in parse_message(part)[total]
    ]
    # The first part has the column's real type. A later one may hold its strings as bytes.
    for kind, total in TOTAL_LENGTHS.items():
        if columns[0][kind]:
            merged[kind] = [_encode({total: [sum(lengths)]})]
    return _encode(merged)


def _encode(fields: Mapping[int, list[Any]]) -> bytes:
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number in sorted(fields)
        for value in fields[number]
    )
