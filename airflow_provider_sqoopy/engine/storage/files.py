"""File objects for remote stores, with bounded memory."""

import errno
import io
import os
import posixpath
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from airflow_provider_sqoopy.engine.storage.base import Store

FIRST_FETCH = 64 << 10
SMALL_FILE = 1 << 20
MAX_TRANSFER = 8 << 20
WRITE_BUFFER = 1 << 20

_DRAFT_NAME_LENGTH = 48
_DRAFT = re.compile(r"\.(.+)\.[0-9a-f]{32}")


def os_error(code: int, url: str) -> OSError:
    """The error that the local file system would raise, such as `FileNotFoundError` for ENOENT."""
    return OSError(code, os.strerror(code), url)


def draft_of(path: str) -> str:
    """A hidden name beside `path`, for stores where a file is visible while it is written."""
    folder, name = posixpath.split(path)
    return posixpath.join(folder, f".{name[:_DRAFT_NAME_LENGTH]}.{uuid.uuid4().hex}")


def remove_drafts(store: Store, folder: str, only_of: str | None = None) -> None:
    """Remove the drafts, such as a crash leaves, of a folder's files that exist by now."""
    names = {entry.name for entry in store.children(folder)} if store.atomic else set()
    for name in names:
        if (draft := _DRAFT.fullmatch(name)) and draft[1] in names and only_of in (None, draft[1]):
            store.delete(posixpath.join(folder, name))


def file_size(store: Store, path: str) -> int:
    entry = store.stat(path)
    if entry is None or entry.is_dir:
        raise os_error(errno.EISDIR if entry else errno.ENOENT, store.prefix + path)
    return entry.size


def ranged_reader(url: str, size: int, fetch: Callable[[int, int], bytes]) -> BinaryIO:
    """A seekable file over `fetch(offset, length)`, which reads further ahead while reads are in order."""
    return io.BufferedReader(_Ranges(url, size, fetch))


class _Ranges(io.RawIOBase):
    def __init__(self, url: str, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._url = url
        self._size = size
        self._fetch = fetch
        self._position = 0
        self._window = memoryview(b"")
        self._window_start = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise os_error(errno.EINVAL, self._url)
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._take(MAX_TRANSFER), b""))

    def _take(self, wanted: int) -> memoryview:
        if self._position >= self._size:
            return memoryview(b"")
        offset = self._position - self._window_start
        if not 0 <= offset < len(self._window):
            ahead = 2 * len(self._window) if offset == len(self._window) else 0
            start = self._position
            length = min(max(wanted, ahead, FIRST_FETCH), MAX_TRANSFER, self._size - start)
            if start and self._size <= SMALL_FILE:  # Its reader wants more than the head, and may jump about.
                start, length = 0, self._size
            fetched = self._fetch(start, length)
            if len(fetched) != length:
                raise OSError(f"{self._url} gave {len(fetched)} bytes for {length}. It may have changed.")
            self._window, self._window_start, offset = memoryview(fetched), start, self._position - start
        data = self._window[offset : offset + wanted]
        self._position += len(data)
        return data


@contextmanager
def streaming_writer(send: Callable[[bytes], object]) -> Iterator[BinaryIO]:
    """A file that hands its bytes to `send`, and so is never ahead of the store."""
    sink = _Sink(send)
    file = io.BufferedWriter(sink, WRITE_BUFFER)
    try:
        yield file
        file.close()
    finally:
        sink.close()  # After a failure, what is still buffered must not be sent.


class _Sink(io.RawIOBase):
    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send = send
        self._position = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, buffer: Any) -> int:
        data = bytes(memoryview(buffer)[:MAX_TRANSFER])
        self._send(data)
        self._position += len(data)
        return len(data)


@contextmanager
def spooling_writer(store: Store, path: str, upload: Callable[[BinaryIO, int], None]) -> Iterator[BinaryIO]:
    """A temporary file that goes to `upload`, with its size, only if the block ends without an error."""
    with tempfile.TemporaryFile(prefix="sqoopy-") as spool:
        with open(spool.fileno(), "wb", closefd=False) as file:
            yield file
        size = spool.seek(0, os.SEEK_END)
        spool.seek(0)
        upload(spool, size)
    if (stored := file_size(store, path)) != size:
        store.delete(path)
        raise OSError(f"{store.prefix}{path}: {size} bytes were sent, but {stored} were stored.")
