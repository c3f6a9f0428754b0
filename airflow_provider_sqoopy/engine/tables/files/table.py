"""A table that is folders of files, and commits through a log beside them."""

import os
import posixpath
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.storage.local import LocalStore
from airflow_provider_sqoopy.engine.tables.base import Access, Change, Receipt, Snapshot, Table
from airflow_provider_sqoopy.engine.tables.files.commit_log import STATE_FILES, CommitLog
from airflow_provider_sqoopy.engine.tables.files.publication import Publication
from airflow_provider_sqoopy.engine.tables.files.record import CommitRecord
from airflow_provider_sqoopy.engine.tables.files.snapshot import FileSnapshot
from airflow_provider_sqoopy.engine.tables.layout import Layout, Partition, Scope
from airflow_provider_sqoopy.engine.tables.options import TargetOptions


@dataclass(frozen=True, kw_only=True)
class Placement:
    folders: Mapping[Partition, str]
    """The URL that each partition's files go to, on the table's store."""
    catalog_update: Any = None
    """JSON for `update_catalog`."""
    obsolete: tuple[str, ...] = ()
    """URLs of folders to delete once the catalog no longer points to them."""


class FileTable(Table):
    """A subclass says where the partitions are."""

    files_describe_themselves = True
    """Whether readers learn the columns and the format from the files, so that an empty table needs one."""

    def __init__(self, options: TargetOptions, access: Access, url: str | None, scope: str) -> None:
        super().__init__(options, access, url, scope)
        self._known_url = url
        self._scope = scope
        self._directories: dict[str, str] = {}

    @abstractmethod
    def find_url(self) -> str: ...

    def other_folders(self) -> Iterable[Location]:
        """Where the table may keep data besides its own folder."""
        return ()

    @abstractmethod
    def folders(
        self, layout: Layout, within: Scope, among: Collection[Partition] | None = None
    ) -> dict[Partition, str]:
        """The URL of each partition that exists `within` a scope, and is `among` those wanted."""

    @abstractmethod
    def place(self, layout: Layout, partitions: Sequence[Partition], fresh_name: str | None) -> Placement:
        """Where these partitions' files go. An overwrite gives a `fresh_name` that no other commit has."""

    def prepare_catalog(self, update: Any) -> None:
        """Called before the commit point, which is the last moment to refuse."""

    def update_catalog(self, update: Any) -> None:
        """Called after the files have moved, and again, by any later job, if a crash followed."""
        raise OptionError(
            f"An import to the Hive table at {self.url} is unfinished. Run one with hive_table first."
        )

    @cached_property
    def url(self) -> str:
        return self._known_url or self.find_url()

    @cached_property
    def log(self) -> CommitLog:
        root = self.access.storage.locate(self.url)
        if root.store.atomic or not self._scope:
            return CommitLog(root, self.update_catalog)
        # Where no record can be created exclusively, tasks that load other partitions must not share a log.
        own = CommitLog(root, self.update_catalog, serial.digest(self._scope))
        return CommitLog(root, self.update_catalog, former=own) if root.store.exclusive else own

    def directory(self, url: str) -> str:
        """A folder's path from the table's own."""
        if url not in self._directories:
            self._directories[url] = self._find_directory(url)
        return self._directories[url]

    def _find_directory(self, url: str) -> str:
        root = self.log.root
        if (path := url.removeprefix(f"{root}/")) != url and self._is_plain(path):
            return path
        folder = self.access.storage.locate(url)
        if folder.store.prefix != root.store.prefix:
            raise OptionError(f"{folder} is not on the same store as its table, {root}. Move it there.")
        return posixpath.relpath(folder.path, root.path)

    def _is_plain(self, path: str) -> bool:
        """Whether a path below the table needs no resolving, which is slow for thousands of partitions."""
        root = self.log.root
        reached = root.path
        for name in path.split("/"):
            reached += f"/{name}"
            if "=" not in name or (isinstance(root.store, LocalStore) and os.path.islink(reached)):
                return False
        return True

    def snapshot(self) -> Snapshot:
        if not self.access.read_only:
            return FileSnapshot(self, self.log.catch_up())
        head = self.log.head()
        return FileSnapshot(self, head, not head or self.log.has_reached(head, "applied"))

    def staging(self, plan_id: str) -> Location:
        return self.log.staging(plan_id)

    def open_staging(self, plan_id: str) -> Location:
        staging = self.staging(plan_id)
        staging.store.make_dirs(staging.path)
        staging.store.check_exclusive(staging.path)
        staging.store.copy_permissions(self.log.root.path, self.log.home.path)
        return staging

    def abandon(self, plan_id: str) -> None:
        if not self.log.may_have_committed:
            with suppress(OSError):
                self.log.root.store.delete(self.staging(plan_id).path)

    def state_file(self, name: str) -> Location:
        file = self.log.home / STATE_FILES / name
        head = self.log.head() if self.access.read_only else None
        # An unfinished commit may not have moved it there yet.
        movers = (mover for mover in self.log.movers(head) if name in mover.change.add) if head else ()
        return next((p for mover in movers for p in mover.places(name) if p.store.exists(p.path)), file)

    def shared_id(self, create: bool = False) -> str | None:
        return self.log.shared_id(create)

    def commit(self, plan_id: str, draft: Callable[[Snapshot], Change | Receipt]) -> Receipt:
        def record_after(head: CommitRecord | None) -> CommitRecord | Receipt:
            snapshot = FileSnapshot(self, head)
            change = draft(snapshot)
            if isinstance(change, Receipt):
                return change
            record = Publication(self, snapshot, change, plan_id).record()
            self.prepare_catalog(record.catalog_update)
            return record

        return self.log.commit(record_after)
