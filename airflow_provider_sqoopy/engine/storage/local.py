"""The worker's own file system, or one mounted on it."""

import ctypes
import errno
import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, BinaryIO

from airflow_provider_sqoopy.engine.storage.base import Entry, Swaps
from airflow_provider_sqoopy.engine.storage.files import draft_of, os_error
from airflow_provider_sqoopy.engine.storage.overlap import R, T
from airflow_provider_sqoopy.engine.storage.permissions import Permissions, StoreWithPermissions

ACL_ATTRIBUTES = ("system.posix_acl_access", "system.posix_acl_default")

_AT_FDCWD, _RENAME_NOREPLACE, _RENAME_EXCHANGE = -100, 1, 2
_renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
_UNSENT_BYTES = 4 << 20


class _EagerFile(io.BufferedWriter):
    """It sends its bytes on to the disk as they come, so that the sync at its end has little to wait for."""

    def __init__(self, path: str) -> None:
        super().__init__(io.FileIO(path, "w"))
        self._sent = self._unsent = 0

    def write(self, data: Any) -> int:
        count = super().write(data)
        self._unsent += count
        if self._unsent >= _UNSENT_BYTES and sys.platform == "linux":
            os.posix_fadvise(self.fileno(), self._sent, self._unsent, os.POSIX_FADV_DONTNEED)
            self._sent, self._unsent = self._sent + self._unsent, 0
        return count


class LocalStore(StoreWithPermissions):
    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self._swaps: dict[int, Swaps] = {}

    def stat(self, path: str) -> Entry | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Entry(path, stat.S_ISDIR(status.st_mode), status.st_size, status.st_mtime)

    def children(self, path: str) -> list[Entry]:
        try:
            names = sorted(os.listdir(path))
        except FileNotFoundError:
            return []
        above = path.removesuffix("/")
        return [entry for name in names if (entry := self.stat(f"{above}/{name}"))]

    def each(self, work: Callable[[T], R], items: Collection[T]) -> list[R]:
        return list(map(work, items))

    def open_read(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def open_write(self, path: str) -> AbstractContextManager[BinaryIO]:
        return self._drafted(path, os.replace)

    def create_exclusive(self, path: str, data: bytes) -> None:
        with self._drafted(path, os.link) as file:
            file.write(data)

    @contextmanager
    def _drafted(self, path: str, publish: Callable[[str, str], None]) -> Iterator[BinaryIO]:
        directory, draft = os.path.dirname(path), draft_of(path)
        self.make_dirs(directory)
        try:
            with _EagerFile(draft) as file:
                yield file
            sync(draft)
            publish(draft, path)
        finally:
            self.delete(draft)
        sync(directory)

    def rename(self, source: str, destination: str) -> None:
        if os.path.lexists(destination):
            raise os_error(errno.EEXIST, destination)
        try:
            # `os.rename` would replace a file or an empty directory that another run has just put there.
            if not _rename_with(_RENAME_NOREPLACE, source, destination):
                os.rename(source, destination)
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:
                raise os_error(errno.EEXIST, destination) from error
            raise
        sync(os.path.dirname(destination))

    def replace(self, source: str, destination: str) -> None:
        os.replace(source, destination)
        sync(os.path.dirname(destination))

    def exchange(self, one: str, other: str) -> None:
        """Give two directories each other's place in one step, where the store `swaps` directories."""
        if not _rename_with(_RENAME_EXCHANGE, one, other):
            raise os_error(errno.ENOTSUP, other)
        sync(os.path.dirname(other))

    def swaps(self, folder: str) -> Swaps:
        device = os.stat(folder).st_dev
        if device not in self._swaps:
            with (
                tempfile.TemporaryDirectory(dir=folder) as one,
                tempfile.TemporaryDirectory(dir=folder) as other,
            ):
                self._swaps[device] = "directories" if _rename_with(_RENAME_EXCHANGE, one, other) else "files"
        return self._swaps[device]

    def make_dirs(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def delete(self, path: str) -> None:
        while os.path.lexists(path):  # Another run may be deleting the same tree.
            with suppress(FileNotFoundError):
                if stat.S_ISDIR(os.lstat(path).st_mode):
                    shutil.rmtree(path)
                else:
                    os.unlink(path)

    def permissions(self, path: str) -> Permissions:
        status = os.stat(path)
        acl = tuple((name, os.getxattr(path, name)) for name in _acl_attributes(path))
        return Permissions(str(status.st_uid), str(status.st_gid), stat.S_IMODE(status.st_mode), acl)

    def set_mode(self, path: str, mode: int) -> None:
        os.chmod(path, mode)

    def set_acl(self, path: str, acl: tuple[Any, ...]) -> None:
        for name in _acl_attributes(path):
            os.removexattr(path, name)
        for name, value in acl:
            os.setxattr(path, name, value)

    def set_owner(self, path: str, owner: str | None, group: str | None) -> None:
        try:
            os.chown(path, int(owner or -1), int(group or -1))
        except OSError as error:
            if error.errno in (errno.EINVAL, errno.ENOTSUP):  # An id that a container or a mount lacks.
                raise PermissionError(errno.EPERM, error.strerror, path) from error
            raise


def _rename_with(flag: int, source: str, destination: str) -> bool:
    """Rename with one of Linux's flags. False if the system or the file system lacks it, as NFS does."""
    if not _renameat2:
        return False
    if _renameat2(_AT_FDCWD, os.fsencode(source), _AT_FDCWD, os.fsencode(destination), flag) == 0:
        return True
    if (code := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS):
        raise OSError(code, os.strerror(code), source, None, destination)
    return False


def _acl_attributes(path: str) -> list[str]:
    try:
        names = os.listxattr(path) if sys.platform == "linux" else []
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return []
    return [name for name in ACL_ATTRIBUTES if name in names]


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
