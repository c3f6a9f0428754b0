"""What S3, Google Cloud Storage and Azure share: a flat set of objects, reached through obstore."""

import errno
import math
import posixpath
import re
import shutil
import uuid
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from obstore import exceptions

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.storage.base import Entry, Store
from airflow_provider_sqoopy.engine.storage.files import (
    MAX_TRANSFER,
    file_size,
    os_error,
    ranged_reader,
    spooling_writer,
)
from airflow_provider_sqoopy.engine.storage.settings import ObjectAccess

CONNECT_SECONDS = 10
MAX_COPY_BYTES = 5 << 30
"""The largest object that S3 copies in one request."""

_RETRIES = 4
_MOST_PARTS = 10_000
_PARTS_AT_ONCE = 3
_QUERY = re.compile(r"(https?://[^\s?\"]*)\?[^\s\"]*")
_NO_BUCKET = ("NoSuchBucket", "ContainerNotFound")
_REFUSALS = ("403 Forbidden", "401 Unauthorized", "ExpiredToken", "InvalidToken")


class ObjectStore(Store):
    """A directory is there while some object's name starts with it."""

    atomic = False
    _copies = True
    """Whether the server may be asked to copy an object."""

    def __init__(self, prefix: str, access: ObjectAccess) -> None:
        self.prefix = prefix
        self.exclusive = access.conditional_writes
        self._access = access
        self._is_checked = False

    @abstractmethod
    def _connect(self) -> Any:
        """obstore's client of the bucket."""

    def stat(self, path: str) -> Entry | None:
        file = self._head(path) if _key(path) else None
        # Some servers show a directory as an empty object too.
        if file and file.size:
            return file
        with self._explained(path):
            is_dir = next(iter(self._client.list(_key(path), chunk_size=1)), None) or not _key(path)
        return Entry("/" + _key(path), True, 0, 0) if is_dir else file

    def is_file(self, path: str) -> bool:
        return bool(_key(path) and (entry := self._head(path)) and not entry.is_dir)

    def children(self, path: str) -> list[Entry]:
        found = self._listing(path)
        if not found and self._is_only_a_file(path):
            raise os_error(errno.ENOTDIR, self.prefix + path)
        return found

    def open_read(self, path: str) -> BinaryIO:
        meta = self._get(path, head=True).meta

        def fetch(offset: int, length: int) -> bytes:
            # Ranges of two versions must never make up one file.
            same = {"if_match": meta["e_tag"]} if meta["e_tag"] else {}
            with self._explained(path):
                answer = self._client.get(_key(path), options={"range": (offset, offset + length), **same})
                return bytes(answer.bytes())

        return ranged_reader(self.prefix + path, meta["size"], fetch)

    def read_bytes(self, path: str) -> bytes:
        answer = self._get(path, head=False)
        with self._explained(path):
            data = bytes(answer.bytes())
        return data or super().read_bytes(path)  # Some servers answer with nothing for a directory.

    def open_write(self, path: str) -> AbstractContextManager[BinaryIO]:
        return spooling_writer(self, path, lambda spool, size: self._upload(spool, size, path))

    def create_exclusive(self, path: str, data: bytes) -> None:
        if self.exclusive:
            self.check_exclusive(posixpath.dirname(path))
        elif self.exists(path):
            raise os_error(errno.EEXIST, self.prefix + path)
        for _ in range(_RETRIES):
            try:
                return self._put(path, data, self.exclusive)
            except FileExistsError:
                if self._head(path):  # Otherwise it clashed with a request that has not succeeded.
                    raise
        return self._put(path, data, self.exclusive)

    def check_exclusive(self, folder: str) -> None:
        if self._is_checked or not self.exclusive:
            return
        probe = posixpath.join(folder, f".probe-{uuid.uuid4().hex}")
        try:
            for _ in range(2):
                self._put(probe, b"", only_if_absent=True)
        except FileExistsError:
            self._is_checked = True
        except OSError as error:
            if "501 Not Implemented" not in str(error):
                raise
        finally:
            with suppress(OSError):
                self._remove([_key(probe)], probe)
        if not self._is_checked:
            raise OptionError(
                f"The server of {self.prefix} does not honour conditional writes, so runs that commit at "
                "once could lose rows. Upgrade it. Or keep to one run at a time for each target, and say so "
                "with the connection's extra conditional_writes=false, or with "
                "-D fs.s3a.create.conditional.enabled=false."
            )

    def rename(self, source: str, destination: str) -> None:
        if self.exists(destination):
            raise os_error(errno.EEXIST, self.prefix + destination)
        self.replace(source, destination)

    def replace(self, source: str, destination: str) -> None:
        if (size := file_size(self, source)) > MAX_COPY_BYTES or not self._copies:
            with self.open_read(source) as original, self.open_write(destination) as copy:
                shutil.copyfileobj(original, copy, MAX_TRANSFER)
        else:
            try:
                self._copy(source, destination, size)
            except OSError:
                file_size(self, source)  # Some servers fail in other ways if a rival moves it meanwhile.
                raise
        self._remove([_key(source)], source)

    def make_dirs(self, path: str) -> None:
        if self._is_only_a_file(path):
            raise os_error(errno.EEXIST, self.prefix + path)

    def delete(self, path: str) -> None:
        file = self._head(path) if _key(path) else None
        if file and file.size:
            self._remove([_key(path)], path)
            return
        with self._explained(path):
            for page in self._client.list(_key(path), chunk_size=1000):
                self._remove([meta["path"] for meta in page], path)
        self._remove_empty(path)

    def copy_permissions(self, source: str, destination: str) -> None:
        """Policies go by an object's name, so there is nothing to carry."""

    @cached_property
    def _client(self) -> Any:
        return self._connect()

    def _http_options(self, endpoint: str | None, **more: Any) -> dict[str, Any]:
        access = self._access
        options = {
            "allow_http": (endpoint or "").startswith("http:"),
            "connect_timeout": timedelta(seconds=min(CONNECT_SECONDS, access.timeout)),
            "read_timeout": timedelta(seconds=access.timeout),
            "timeout": timedelta(hours=1),  # Only silence is a fault. A large part may take long.
            **({"proxy_url": access.proxy} if access.proxy else {}),
            **({"root_certificate": Path(access.ca_file).read_bytes()} if access.ca_file else {}),
        }
        retries = {"max_retries": _RETRIES, "retry_timeout": timedelta(seconds=2.5 * access.timeout)}
        return {"client_options": options | more, "retry_config": retries}

    def _listing(self, path: str) -> list[Entry]:
        with self._explained(path):
            found = self._client.list_with_delimiter(_key(path))
        # Hadoop marks a directory with an object of its own name.
        entries = {
            "/" + meta["path"]: _entry(meta) for meta in found["objects"] if meta["path"] != _key(path)
        }
        entries |= {"/" + key: Entry("/" + key, True, 0, 0) for key in found["common_prefixes"]}
        return [entries[name] for name in sorted(entries)]

    def _is_only_a_file(self, path: str) -> bool:
        """Whether there is an object, and it does not stand for a directory."""
        return self.is_file(path) and super().is_file(path)

    def _head(self, path: str) -> Entry | None:
        try:
            return _entry(self._get(path, head=True).meta)
        except FileNotFoundError:
            return None
        except IsADirectoryError:
            return Entry("/" + _key(path), True, 0, 0)

    def _get(self, path: str, head: bool) -> Any:
        try:
            with self._explained(path):
                answer = self._client.get(_key(path), options={"head": head})
        except PermissionError:
            # An account that may list only some prefixes is not told that an object is missing.
            folder, name = posixpath.split("/" + _key(path))
            try:
                siblings = self._listing(folder)
            except PermissionError:
                siblings = []
                self._listing(path)  # If this is allowed, `path` is the top of the account's prefix.
            if any(entry.name == name and not entry.is_dir for entry in siblings):
                raise
            raise os_error(errno.ENOENT, self.prefix + path) from None
        kind = answer.attributes
        if kind.get("hdi_isfolder") == "true" or kind.get("Content-Type", "").endswith("directory"):
            raise os_error(errno.EISDIR, self.prefix + path)
        return answer

    def _put(self, path: str, data: bytes, only_if_absent: bool) -> None:
        with self._explained(path):
            mode = "create" if only_if_absent else "overwrite"
            self._client.put(_key(path), data, mode=mode, use_multipart=False)

    def _upload(self, file: BinaryIO, size: int, path: str) -> None:
        part = max(MAX_TRANSFER, math.ceil(size / _MOST_PARTS))
        with self._explained(path):
            self._client.put(
                _key(path), file, use_multipart=size > part, chunk_size=part, max_concurrency=_PARTS_AT_ONCE
            )

    def _copy(self, source: str, destination: str, size: int) -> None:
        with self._explained(source):
            self._client.copy(_key(source), _key(destination))

    def _remove_empty(self, path: str) -> None:
        """Some servers have real directories, which stay when their files go."""
        self.each(self._remove_empty, [entry.path for entry in self._listing(path) if entry.is_dir])
        if _key(path):
            self._remove([_key(path)], path)

    def _remove(self, keys: list[str], path: str) -> None:
        try:
            with self._explained(path):
                self._client.delete(keys)
        except FileNotFoundError:  # Another run is deleting them too, and the request may have stopped short.
            for key in keys if len(keys) > 1 else ():
                self._remove([key], path)

    @contextmanager
    def _explained(self, path: str) -> Iterator[None]:
        url = self.prefix + path
        try:
            yield
        except (FileNotFoundError, exceptions.BaseError, ValueError) as error:
            # The cause is dropped, since its URL may hold a signature.
            raise _own_error(error, url) from None


def _own_error(error: Exception, url: str) -> Exception:
    whole = str(error)
    text = " ".join(_QUERY.sub(r"\1", whole.partition("\n\nDebug source")[0]).split())
    if any(code in whole for code in _NO_BUCKET):
        return OptionError(f"The bucket of {url} does not exist. Create it first.")
    if isinstance(error, FileNotFoundError):
        return os_error(errno.ENOENT, url)
    if isinstance(error, exceptions.AlreadyExistsError):
        return os_error(errno.EEXIST, url)
    if isinstance(error, exceptions.PreconditionError):
        return OSError(errno.ESTALE, "The object was replaced while it was read", url)
    if any(refusal in whole for refusal in _REFUSALS):
        return PermissionError(f"{url}: {text}. Check the credentials and their rights")
    if "InvalidCertificate" in whole:
        return OptionError(
            f"{url}: the server's certificate cannot be trusted. "
            "Name the file of its authority in the connection's `verify` extra."
        )
    if isinstance(error, ValueError | exceptions.InvalidPathError):
        return OptionError(f"Cannot use {url}: {text}")
    if "TimedOut" in whole or "kind: Timeout" in whole:
        return TimeoutError(f"{url}: no answer. {text}")
    return OSError(f"{url}: {text}")


def _key(path: str) -> str:
    return path.strip("/")


def _entry(meta: dict[str, Any]) -> Entry:
    # Listings give milliseconds and a single look-up only seconds, but both must agree.
    return Entry("/" + meta["path"], False, meta["size"], int(meta["last_modified"].timestamp()))
