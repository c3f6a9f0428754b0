"""The file format of the lzop program, which Hadoop's LzopCodec shares."""

import struct
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO

from airflow_provider_sqoopy.engine.formats.blocks import HADOOP_BLOCK, LENGTH, read_exactly, unlzo
from airflow_provider_sqoopy.engine.formats.limits import check_block

MAGIC = b"\x89LZO\0\r\n\x1a\n"

_HAS_LEVEL_SINCE = 0x0940
_LZO1X_METHODS = (1, 2, 3)
_ADLER_OF_DATA, _ADLER_OF_PACKED, _CRC_OF_DATA, _CRC_OF_PACKED = 0x1, 0x2, 0x100, 0x200
_EXTRA_FIELD, _FILTER, _CRC_OF_HEADER = 0x40, 0x800, 0x1000
# The versions of lzop, of its library and of the oldest reader; method, level, flags, mode, time and no name.
_HEADER = struct.pack(">HHHBBIIQB", 0x1010, 0x2060, _HAS_LEVEL_SINCE, 1, 5, _ADLER_OF_DATA, 0o100644, 0, 0)


class LzopCompressor:
    def __init__(self) -> None:
        from lzallright import LZOCompressor

        self._pack = LZOCompressor().compress
        self._start = MAGIC + _HEADER + LENGTH.pack(zlib.adler32(_HEADER))

    def compress(self, data: memoryview, /) -> bytes:
        parts, self._start = [self._start], b""
        for start in range(0, len(data), HADOOP_BLOCK):
            block = bytes(data[start : start + HADOOP_BLOCK])
            stored = min(block, self._pack(block), key=len)
            parts += [struct.pack(">III", len(block), len(stored), zlib.adler32(block)), stored]
        return b"".join(parts)

    def flush(self) -> bytes:
        return self._start + LENGTH.pack(0)


def lzop_chunks(file: BinaryIO) -> Iterator[bytes]:
    """The data of a file, or of several that were joined."""
    while magic := file.read(len(MAGIC)):
        if magic != MAGIC:
            raise EOFError("it goes on after its end")
        flags = _read_header(file)
        while size := _number(file):
            packed_size = _number(file)
            check_block(max(size, packed_size))
            sums = _sums(file, flags, _ADLER_OF_DATA, _CRC_OF_DATA)
            if packed_size < size:
                _sums(file, flags, _ADLER_OF_PACKED, _CRC_OF_PACKED)
            stored = read_exactly(file, packed_size)
            block = unlzo(stored, size) if packed_size < size else stored
            if len(block) != size or any(checksum(block) != expected for checksum, expected in sums):
                raise EOFError("a block does not match its checksum")
            yield block


def _number(file: BinaryIO) -> int:
    return int.from_bytes(read_exactly(file, LENGTH.size))


def _sums(file: BinaryIO, flags: int, adler: int, crc: int) -> list[tuple[Callable[[bytes], int], int]]:
    kinds = ((adler, zlib.adler32), (crc, zlib.crc32))
    return [(checksum, _number(file)) for flag, checksum in kinds if flags & flag]


def _read_header(file: BinaryIO) -> int:
    header = read_exactly(file, 4)
    layout = struct.Struct(">4x2xBxI12xB" if int.from_bytes(header[:2]) >= _HAS_LEVEL_SINCE else ">4xBI8xB")
    header += read_exactly(file, layout.size - len(header))
    method, flags, name_length = layout.unpack(header)
    if method not in _LZO1X_METHODS or flags & _FILTER:
        raise EOFError("it has a method or a filter that Hadoop does not read either")
    header += read_exactly(file, name_length)
    if (zlib.crc32 if flags & _CRC_OF_HEADER else zlib.adler32)(header) != _number(file):
        raise EOFError("its header does not match its checksum")
    if flags & _EXTRA_FIELD:
        read_exactly(file, check_block(_number(file)) + LENGTH.size)
    return int(flags)
