"""An Iceberg table. Files are written where they will stay, and one swap in the catalog publishes them."""

import logging
import random
import time
import uuid
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property

from airflow_provider_sqoopy.engine.databases.base import Column
from airflow_provider_sqoopy.engine.errors import (
    CancelledError,
    OptionError,
    PermanentError,
    SqoopyError,
    TransientError,
)
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.storage.local import LocalStore
from airflow_provider_sqoopy.engine.tables.base import Access, Change, Receipt, Snapshot, Table, planned_at
from airflow_provider_sqoopy.engine.tables.bookkeeping import (
    HOME,
    MOST_RACES,
    PLAN_LIFETIME_SECONDS,
    dead_plans,
)
from airflow_provider_sqoopy.engine.tables.iceberg.catalogs.base import ConflictError
from airflow_provider_sqoopy.engine.tables.iceberg.catalogs.choosing import open_catalog
from airflow_provider_sqoopy.engine.tables.iceberg.contents import Contents, Shelf
from airflow_provider_sqoopy.engine.tables.iceberg.design import Designer, IcebergDesign
from airflow_provider_sqoopy.engine.tables.iceberg.edit import Workspace, plan_tag
from airflow_provider_sqoopy.engine.tables.iceberg.ledger import Records
from airflow_provider_sqoopy.engine.tables.iceberg.metadata import Metadata, new_metadata
from airflow_provider_sqoopy.engine.tables.iceberg.publication import IcebergPublication
from airflow_provider_sqoopy.engine.tables.iceberg.scan import scan_snapshot
from airflow_provider_sqoopy.engine.tables.iceberg.settings import IcebergName
from airflow_provider_sqoopy.engine.tables.iceberg.snapshot import IcebergSnapshot
from airflow_provider_sqoopy.engine.tables.iceberg.sweeping import Markers, Sweeper, data_folder
from airflow_provider_sqoopy.engine.tables.layout import Layout
from airflow_provider_sqoopy.engine.tables.options import TargetOptions
from airflow_provider_sqoopy.engine.tables.scan import Scan
from airflow_provider_sqoopy.engine.tables.staging import Staging

log = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 2.0


class IcebergTable(Table):
    def __init__(self, options: TargetOptions, access: Access, url: str | None, scope: str) -> None:
        super().__init__(options, access, url, scope)
        self.name = IcebergName.parse(options.iceberg_table or "")
        self.catalog = open_catalog(options.iceberg_catalog, self.name, access)
        self._known_url = url
        self._shelf = Shelf(access)
        self._may_have_committed = False
        self._last: IcebergSnapshot | None = None

    @cached_property
    def url(self) -> str:
        if known := self._known_url or (self._first_seen and self._first_seen.root):
            return known
        root = self.access.storage.locate(self.options.external_table_dir or self.catalog.default_root())
        return f"file://{root.path}" if isinstance(root.store, LocalStore) else str(root)

    def snapshot(self) -> Snapshot:
        return self._snapshot_of(self._load())

    def scan(self) -> Scan:
        if not (metadata := self._load()):
            raise OptionError(
                f"The catalog {self.catalog.label} has no table {self.name}. Correct iceberg_table."
            )
        return scan_snapshot(self._shelf, metadata, self.name, self.options.partition)

    def layout(
        self, columns: Sequence[Column], comment: str, previous: Layout | None, retyped: Collection[str]
    ) -> Layout:
        if self.name.reference:
            raise OptionError(f"Only an export can name a snapshot. Remove @{self.name.reference}.")
        metadata = self._writable(self._load())
        return Designer(str(self.name), self.options, metadata, columns).layout(self.url, comment)

    def ddl(self, layout: Layout) -> str | None:
        return IcebergDesign.of(layout).ddl(str(self.name), layout.root)

    def create_table(self, layout: Layout) -> None:
        base = self._base_for(layout, self._load())
        if (updates := IcebergDesign.of(layout).schema_updates(base, str(self.name))) or not base.url:
            self.catalog.commit(base, updates, "created")

    def staging(self, plan_id: str) -> Location:
        return self.access.storage.locate(self._workspace(plan_id).data_folder)

    def open_staging(self, plan_id: str) -> Location:
        try:
            Markers(self._root).open(plan_id)
        except PermissionError as error:
            raise PermanentError(
                f"Cannot write in {self._root / HOME}: {error}. Check storage_conn_id. A table bucket takes "
                "only Iceberg's own files, so create the table in an ordinary one, with external_table_dir."
            ) from None
        staging = self.staging(plan_id)
        staging.store.make_dirs(staging.path)
        return staging

    def abandon(self, plan_id: str) -> None:
        if not self._may_have_committed:
            with suppress(OSError, SqoopyError):
                Sweeper(self._shelf, self._first_seen or self._nothing()).discard(plan_id)

    def state_file(self, name: str) -> Location:
        snapshot = self._last or self._snapshot_of(self._load())
        records = (state.files[name] for state in snapshot.ledger.states.values() if name in state.files)
        return snapshot.records.folder / next(records, name)

    def shared_id(self, create: bool = False) -> str | None:
        file = self._root / HOME / "id"
        if not file.store.atomic:
            return None
        with suppress(FileExistsError):
            if create:
                file.store.create_exclusive(file.path, uuid.uuid4().hex.encode())
        try:
            return file.store.read_bytes(file.path).decode()
        except FileNotFoundError:
            return None

    def commit(self, plan_id: str, draft: Callable[[Snapshot], Change | Receipt]) -> Receipt:
        metadata = self._writable(self._load())
        for race in range(MOST_RACES):
            try:
                return self._commit_on(metadata, plan_id, draft)
            except (OSError, PermanentError, ConflictError) as error:
                before, metadata = metadata, self._writable(self._load())
                # Any of these errors may come from another commit that deleted files which this one read.
                if (before and before.url) == (metadata and metadata.url):
                    raise
                log.info("Another commit to %s came first: %s", self.name, error)
            self.access.control.sleep(random.uniform(0, min(0.02 * race, _LONGEST_PAUSE_SECONDS)))
        raise TransientError(f"Other writers kept committing to {self.name} first. Run fewer at once.")

    def _commit_on(
        self,
        metadata: Metadata | None,
        plan_id: str,
        draft: Callable[[Snapshot], Change | Receipt],
    ) -> Receipt:
        snapshot = self._snapshot_of(metadata)
        change = draft(snapshot)
        if isinstance(change, Receipt):
            self._may_have_committed = True
            self._sweep(snapshot.contents.metadata, plan_id, None, change.plan_id)
            return change
        earlier = snapshot.receipt(self.access.run_key)
        self._require_alive(plan_id, earlier)
        base, workspace = self._base_for(change.layout, metadata), self._workspace(plan_id)
        staging = Staging(self.open_staging(plan_id), change.layout, self.options.max_file_bytes)
        publication = IcebergPublication(str(self.name), base, snapshot, change, workspace, staging)
        receipt = publication.prepare()
        if publication.expired:
            markers = Markers(self._root)
            markers.write(plan_id, sorted({*markers.expired(plan_id), *publication.expired}))
        self.access.control.check()
        was_in_doubt, self._may_have_committed = self._may_have_committed, True
        try:
            committed = self.catalog.commit(base, publication.updates, plan_tag(plan_id))
        except ConflictError:
            found = self._load()
            if not (found and int(receipt.summary["snapshot_id"]) in found.snapshots):
                self._may_have_committed = was_in_doubt
                raise
            committed = found
        written = [*publication.written, committed.url, *committed.earlier_files]
        is_repeat = earlier and earlier.plan_id == plan_id
        self._sweep(committed, plan_id, None if is_repeat else written, plan_id, base)
        return receipt

    def _require_alive(self, plan_id: str, earlier: Receipt | None) -> None:
        """Refuse a plan whose files other runs may be deleting, or soon may."""
        if earlier and planned_at(earlier.plan_id) > planned_at(plan_id):
            raise TransientError(
                f"Nothing was committed: a later try of this run has committed to {self.name}."
            )
        if time.time() - planned_at(plan_id) > PLAN_LIFETIME_SECONDS / 2:
            raise PermanentError(
                "Nothing was committed: the plan is over a week old. Clear the whole task group."
            )

    def _sweep(
        self,
        metadata: Metadata,
        plan_id: str,
        written: Collection[str] | None,
        winner: str,
        before: Metadata | None = None,
    ) -> None:
        try:
            sweeper = Sweeper(self._shelf, metadata)
            others = {*dead_plans(plan_id, sweeper.markers.names), winner} - {plan_id}
            for plan in others.intersection(sweeper.markers.names):
                sweeper.sweep(plan)
            sweeper.sweep(plan_id, written)
            if before:
                sweeper.delete_old_metadata(before)
        except CancelledError:
            raise
        except (OSError, SqoopyError) as error:
            log.warning("The commit is made. Some unused files are left for a later run: %s", error)

    def _base_for(self, layout: Layout, metadata: Metadata | None) -> Metadata:
        design = IcebergDesign.of(layout)
        if not (metadata or design.is_new):
            raise TransientError(f"{self.name} was dropped since the plan. Run the whole job again.")
        return metadata or design.new_table(self.url)

    def _load(self) -> Metadata | None:
        metadata = self.catalog.load()
        self.__dict__.setdefault("_first_seen", metadata)
        if metadata and (metadata.format_version > 2 or "encryption.key-id" in metadata.properties):
            raise OptionError(
                f"{self.name} is encrypted or of format 3. sqoopy handles only formats 1 and 2."
            )
        return metadata

    def _writable(self, metadata: Metadata | None) -> Metadata | None:
        if metadata and metadata.format_version < 2:
            raise OptionError(
                f"{self.name} is of format 1, which sqoopy only exports. Upgrade it with "
                f"ALTER TABLE {self.name} SET TBLPROPERTIES ('format-version' = '2')."
            )
        if metadata and self.access.storage.locate(metadata.root) != self._root:
            raise TransientError(
                f"{self.name} has moved to {metadata.root} since the plan. Run the whole job again."
            )
        return metadata

    def _snapshot_of(self, metadata: Metadata | None) -> IcebergSnapshot:
        metadata = metadata or self._nothing()
        records = Records(self.access.storage.locate(metadata.root))
        self._last = IcebergSnapshot(Contents(self._shelf, metadata, metadata.current), records)
        return self._last

    def _nothing(self) -> Metadata:
        return new_metadata("", self.url, {"type": "struct", "schema-id": 0, "fields": []}, [], {})

    def _workspace(self, plan_id: str) -> Workspace:
        return Workspace(plan_id, f"{data_folder(self._first_seen or self._nothing())}/{plan_id}")

    @cached_property
    def _first_seen(self) -> Metadata | None:
        return self.catalog.load()

    @cached_property
    def _root(self) -> Location:
        return self.access.storage.locate(self.url)
