"""The few file operations that staging and publishing need from a store."""

import posixpath
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

from airflow_provider_sqoopy.engine.storage.overlap import R, T, overlapped

Swaps = Literal["directories", "files", "nothing"]


class Entry(NamedTuple):
    path: str
    is_dir: bool
    size: int
    modified: float
    """Seconds since the epoch; 0 for a directory on a store that has none."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def is_hidden(name: str) -> bool:
    """Whether Hive, Spark and MapReduce skip a file or folder of this name."""
    return name.startswith(("_", "."))


class Store(ABC):
    """A tree of files, safe to use from several threads.

    Paths are absolute, use "/" and are never percent-encoded. Failures are `OSError`s (with
    `FileNotFoundError`, `FileExistsError` and `PermissionError` where they apply) or sqoopy's own errors.
    """

    prefix: str
    """What goes before a path to make its URL, such as "hdfs://nn:8020". It holds no secret."""

    atomic: bool = True
    """False on object stores, where a rename copies one file and an empty directory does not exist."""

    exclusive: bool = True
    """Whether `create_exclusive` has one winner. False only where the user vouches for a single writer."""

    @abstractmethod
    def stat(self, path: str) -> Entry | None: ...

    @abstractmethod
    def children(self, path: str) -> list[Entry]:
        """What a directory holds, sorted by name; nothing if it does not exist."""

    @abstractmethod
    def open_read(self, path: str) -> BinaryIO:
        """A seekable file that the caller closes."""

    @abstractmethod
    def open_write(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Create or replace a file, and its parents. It appears whole, if the block ends without error."""

    @abstractmethod
    def create_exclusive(self, path: str, data: bytes) -> None:
        """Create a small file, and its parents, whole or not at all; `FileExistsError` if it is there."""

    @abstractmethod
    def rename(self, source: str, destination: str) -> None:
        """Move a file or, on an atomic store, a directory.

        It never replaces or nests (`FileExistsError`). A missing source is a `FileNotFoundError`, and on
        an atomic store so is a missing parent of the destination.
        """

    @abstractmethod
    def replace(self, source: str, destination: str) -> None:
        """Move a file onto another in one step, which needs a store that `swaps` files."""

    def check_exclusive(self, folder: str) -> None:  # noqa: B027
        """Stop if the store is not as `exclusive` as it should be. It may write in `folder` to find out."""

    def swaps(self, folder: str) -> Swaps:
        """The most that the store can replace in one step in a folder that exists."""
        return "files"

    @abstractmethod
    def make_dirs(self, path: str) -> None: ...

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file or a whole directory, if it exists."""

    @abstractmethod
    def copy_permissions(self, source: str, destination: str) -> None:
        """Give a directory the mode, ACL and, where allowed, group and owner of `source`, if it exists."""

    def exists(self, path: str) -> bool:
        return self.stat(path) is not None

    def is_file(self, path: str) -> bool:
        """On an object store, this takes half the requests of `exists`."""
        entry = self.stat(path)
        return bool(entry and not entry.is_dir)

    def each(self, work: Callable[[T], R], items: Collection[T]) -> list[R]:
        """Do `work`, which calls this store, on each item. Across a network they go in no order."""
        return overlapped(work, items)

    def read_bytes(self, path: str) -> bytes:
        with self.open_read(path) as file:
            return file.read()

    def data_files(self, path: str) -> Iterator[Entry]:
        """The files under a directory, at any depth, that are not hidden."""
        for entry in self.children(path):
            if is_hidden(entry.name):
                continue
            if entry.is_dir:
                yield from self.data_files(entry.path)
            else:
                yield entry


@dataclass(frozen=True)
class Location:
    store: Store
    path: str

    def __truediv__(self, name: str) -> "Location":
        return Location(self.store, posixpath.join(self.path, name) if name else self.path)

    def __str__(self) -> str:
        return self.store.prefix + self.path

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    def resolve(self, *names: str) -> "Location":
        """The location of a relative path, which may lead upwards."""
        return Location(self.store, posixpath.normpath(posixpath.join(self.path, *names)))

    def checksum(self) -> int:
        with self.store.open_read(self.path) as stream:
            return checksum_of(stream)

    @property
    def parent(self) -> "Location":
        return Location(self.store, posixpath.dirname(self.path))


def checksum_of(stream: BinaryIO, copy: BinaryIO | None = None) -> int:
    """The CRC-32 of a stream, whose bytes also go to `copy`."""
    crc = 0
    while data := stream.read(1 << 20):
        crc = zlib.crc32(data, crc)
        if copy:
            copy.write(data)
    return crc
