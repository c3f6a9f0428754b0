"""Codecs that compress a block at a time, and the frames that Hadoop puts round their blocks."""

import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO

import cramjam
import pyarrow as pa

from airflow_provider_sqoopy.engine.formats.limits import MAX_BYTES, check_block

LENGTH = struct.Struct(">I")

HADOOP_BLOCK = 128 * 1024  # Hadoop's decompressors hold 256 KiB.


def varint(number: int) -> bytes:
    """A number that is not negative, in base 128."""
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def read_varint(data: bytes, position: int = 0) -> tuple[int, int]:
    """The base-128 number at `position`, and the position after it."""
    value = shift = 0
    while True:
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if byte < 0x80:
            return value, position
        if shift > 63:
            raise EOFError("a number has too many digits")


def read_exactly(file: BinaryIO, size: int) -> bytes:
    if len(data := file.read(size)) < size:
        raise EOFError("it ends inside a block")
    return data


def unsnappy(chunk: bytes, most: int = 0) -> bytes:
    raw: bytes = pa.decompress(chunk, check_block(read_varint(chunk)[0]), "snappy", asbytes=True)
    return raw


def unlz4(chunk: bytes, most: int) -> bytes:
    block = bytearray(check_block(most))
    try:
        return bytes(memoryview(block)[: cramjam.lz4.decompress_block_into(chunk, block, len(block))])
    except cramjam.DecompressionError as error:
        raise EOFError(error) from error


def unlzo(chunk: bytes, most: int) -> bytes:
    from lzallright import LZOCompressor, LZOError

    # The library takes `most` only as a hint. This keeps a damaged block within 300 times that.
    if len(chunk) > most + most // 8 + 128:
        raise EOFError("an LZO block is longer than it declares")
    try:
        return LZOCompressor.decompress(chunk, check_block(most))
    except LZOError as error:
        raise EOFError(f"an LZO block is not valid ({error})") from error


class HadoopCompressor:
    def __init__(self, pack: Callable[[bytes], bytes]) -> None:
        self._pack = pack

    def compress(self, data: memoryview, /) -> bytes:
        parts = []
        for start in range(0, len(data), HADOOP_BLOCK):
            block = bytes(data[start : start + HADOOP_BLOCK])
            packed = self._pack(block)
            parts += [LENGTH.pack(len(block)), LENGTH.pack(len(packed)), packed]
        return b"".join(parts)

    def flush(self) -> bytes:
        return b""


def hadoop_chunks(file: BinaryIO, unpack: Callable[[bytes, int], bytes]) -> Iterator[bytes]:
    while first := file.read(1):
        (remaining,) = LENGTH.unpack(first + read_exactly(file, 3))
        while remaining > 0:
            (size,) = LENGTH.unpack(read_exactly(file, 4))
            if size > MAX_BYTES:
                raise EOFError("it lacks Hadoop's framing")
            chunk = unpack(read_exactly(file, size), min(remaining, MAX_BYTES))
            remaining -= len(chunk)
            yield chunk
        if remaining:
            raise EOFError("a block is longer than it declares")
