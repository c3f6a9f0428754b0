"""From a change to the record that carries it out: which files go where, under which names, in what steps."""

import os
import posixpath
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from airflow_provider_sqoopy.engine.formats.registry import file_format
from airflow_provider_sqoopy.engine.storage.base import is_hidden
from airflow_provider_sqoopy.engine.tables.base import Change, PublishedFile, Receipt
from airflow_provider_sqoopy.engine.tables.compaction import compact
from airflow_provider_sqoopy.engine.tables.files.commit_log import RECEIPTS, STATE_FILES, CommitLog
from airflow_provider_sqoopy.engine.tables.files.exchange import can_exchange
from airflow_provider_sqoopy.engine.tables.files.manifest import KnownFile, KnownFolder
from airflow_provider_sqoopy.engine.tables.files.other_files import require_known_columns, require_same_format
from airflow_provider_sqoopy.engine.tables.files.record import (
    SUCCESS,
    CommitRecord,
    FolderChange,
    StoredState,
)
from airflow_provider_sqoopy.engine.tables.files.snapshot import FileSnapshot
from airflow_provider_sqoopy.engine.tables.layout import Partition
from airflow_provider_sqoopy.engine.tables.merging import FileMerge
from airflow_provider_sqoopy.engine.tables.rewriting import LiveFile, Rewrite
from airflow_provider_sqoopy.engine.tables.staging import SIDE_FOLDER, StagedFile, Staging

if TYPE_CHECKING:
    from airflow_provider_sqoopy.engine.tables.files.table import FileTable

_PART_NAME = re.compile(r"part-[mr]-(\d+)(?:-[0-9a-f]{8})?(.*)")


@dataclass
class _Edit:
    """What happens in one folder."""

    partition: Partition | None = None
    added: list[StagedFile] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


class Publication:
    """Drafts one record, against one snapshot."""

    def __init__(self, table: "FileTable", snapshot: FileSnapshot, change: Change, plan_id: str) -> None:
        self._table, self._snapshot, self._change, self._plan_id = table, snapshot, change, plan_id
        self._log, self._root, self._layout = table.log, table.log.root, change.layout
        self._format = file_format(change.layout.format)
        self._markers = {name: data.decode() for name, data in self._format.layout_files().items()}
        home = table.staging(plan_id) if change.added else table.open_staging(plan_id)
        staging = Staging(home, change.layout, table.options.max_file_bytes)
        self._rewrite = Rewrite(staging, change.added, table.access.control)
        self._swaps = self._root.store.swaps(staging.home.path)
        self._span_column = change.layout.spanned.span_name if change.layout.spanned else ""
        if change.merge:
            self._span_column = change.merge.stored_key(change.layout).span_column
        self._published: dict[StagedFile, PublishedFile] = {}
        self._known: dict[str, KnownFolder | None] = {}
        self._is_unsafe = bool(change.removed or change.overwrites)

    def record(self) -> CommitRecord:
        change, number = self._change, self._snapshot.version + 1
        outdated_rows = self._merge_and_compact()
        edits, catalog_update, obsolete = self._edits()
        exchanges = self._exchanges(edits)
        self._forget_lost_files(obsolete)
        self._snapshot.list_together(() if change.overwrites else edits)
        changes = [self._folder_change(directory, edit, exchanges) for directory, edit in edits.items()]
        if self._table.files_describe_themselves and self._layout.partition_keys:
            changes.append(FolderChange(directory=".", markers={SUCCESS: ""}))
        if self._is_unsafe and len(exchanges) != 1:
            changes = self._root.store.each(
                lambda c: replace(c, hides_success=not c.replace and self._has_success(c.directory)), changes
            )
        if change.state and change.state.new_files:
            directory = posixpath.relpath((self._log.home / STATE_FILES).path, self._root.path)
            changes.insert(0, FolderChange(directory=directory, add=dict(change.state.new_files)))
        files = (*change.kept, *self._published.values())
        counts = {"bytes": sum(file.size for file in files), "files": len(files), "commit": number}
        receipt = Receipt(
            plan_id=self._plan_id,
            summary={**change.summary, **counts, "rows": change.summary["rows"] - outdated_rows},
            layout=self._layout,
            files=() if change.state else files,
            attempts=change.attempts,
        )
        discard = [posixpath.relpath(self._root.resolve(d).path, self._log.home.path) for d in obsolete]
        return CommitRecord(
            number=number,
            run_key=self._table.access.run_key,
            receipt=receipt,
            keeps_receipt=change.keeps_receipt,
            states=self._states(),
            manifests=self._snapshot.manifest.save(number, self._known),
            changes=tuple(changes),
            exchanges=exchanges,
            catalog_update=catalog_update,
            discard=(*discard, *self._outdated_receipts()),
        )

    @property
    def _replaces_table(self) -> bool:
        return self._change.overwrites and (not self._layout.partition_keys or {} in self._change.emptied)

    def _states(self) -> dict[str, StoredState]:
        """Every record carries all increments' states on, until the whole table is replaced."""
        head, state = self._snapshot.head, self._change.state
        states = dict(head.states) if head and not self._replaces_table else {}
        if state:
            states = {name: other for name, other in states.items() if name not in state.replaces}
            states[state.name] = StoredState(value=state.value, files=(*state.kept_files, *state.new_files))
        return states

    def _outdated_receipts(self) -> list[str]:
        own = self._log.receipt_file(self._table.access.run_key).name
        names = self._log.names_in(RECEIPTS) if self._replaces_table and not self._change.state else []
        return [f"{RECEIPTS}/{name}" for name in names if name != own]

    def _merge_and_compact(self) -> int:
        """Merge and compact, and tell how many of the added rows gave way to later ones."""
        change, table, rewrite = self._change, self._table, self._rewrite
        compacts = change.compact and bool(change.added)
        if change.overwrites or not (change.merge or compacts):
            folders = {}
        else:  # An append looks only at the partitions that it adds to, however many others there are.
            among = None if change.merge else {file.partition for file in change.added}
            folders = table.folders(self._layout, self._layout.static_partition, among)
        live = list(self._snapshot.files(folders, self._span_column))
        rewrite.spans.update({file: file.span for file in live if file.span})
        merge = change.merge and FileMerge(change.merge, rewrite, live)
        if merge:
            merge.run(self._check_rewritable)
        if compacts:
            written = {file.partition for file in rewrite.added}
            may_join = self._swaps != "files" or rewrite.relocates_rows
            compact((file for file in live if file.partition in written), rewrite, may_join)
        self._is_unsafe |= rewrite.relocates_rows
        return merge.outdated_rows if merge else 0

    def _check_rewritable(self, file: LiveFile) -> None:
        if self._table.files_describe_themselves and not file.by_increment:
            require_known_columns(file.location, self._layout)

    def _edits(self) -> tuple[dict[str, _Edit], object, list[str]]:
        """The edit of each folder, the catalog's update, and the folders that the catalog leaves behind."""
        change, table, rewrite = self._change, self._table, self._rewrite
        written = [
            *change.partitions,
            *(f.partition for f in rewrite.added),
            *(f.partition for f in rewrite.removed),
        ]
        emptied = [partition for scope in change.emptied for partition in table.folders(self._layout, scope)]
        fresh_name = uuid.uuid4().hex if change.overwrites else None
        placement = table.place(self._layout, list(dict.fromkeys([*written, *emptied])), fresh_name)
        directories = {partition: table.directory(url) for partition, url in placement.folders.items()}
        edits: dict[str, _Edit] = defaultdict(_Edit)
        for partition, directory in directories.items():
            edits[directory].partition = partition
        for staged in rewrite.added:
            edits[directories[staged.partition]].added.append(staged)
        for directory, name in [
            (f.directory, f.name) for files in (change.removed, rewrite.removed) for f in files
        ]:
            edits[directory].removed.append(name)
        for partition in change.partitions if self._layout.partition_keys else directories:
            self._keep_schema(directories[partition], edits[directories[partition]], partition)
        return dict(edits), placement.catalog_update, list(map(table.directory, placement.obsolete))

    def _keep_schema(self, directory: str, edit: _Edit, partition: Partition) -> None:
        """Give a folder that would be left without files one without rows."""
        if edit.added or not self._table.files_describe_themselves:
            return
        if self._change.overwrites or set(self._snapshot.sizes(directory)) <= set(edit.removed):
            with self._rewrite.staging.files(partition) as files:
                files.write(pa.RecordBatch.from_pylist([], self._layout.schema))
            edit.added += files.staged

    def _exchanges(self, edits: dict[str, _Edit]) -> tuple[str, ...]:
        """The local directories to exchange: the lowest one above all edits, and any outside the table."""
        rewrite, overwrites = self._rewrite, self._change.overwrites
        if self._swaps != "directories":
            return ()
        takes_away = overwrites or rewrite.removed or self._change.removed or any(rewrite.added.values())
        # One new file, or one new directory, is a single step as it is.
        is_one_step = (len(rewrite.added) < 2 and not takes_away) or (
            len(edits) == 1 and not self._root.store.exists(self._root.resolve(*edits).path)
        )
        if is_one_step:
            return ()
        outside = [directory for directory in edits if directory.split("/")[0] == ".."]
        inside = [self._root.resolve(directory).path for directory in edits.keys() - outside]
        tops = [
            *outside,
            *([posixpath.relpath(os.path.commonpath(inside), self._root.path)] if inside else []),
        ]
        replaced = {self._root.resolve(directory).path for directory in edits} if overwrites else set()
        scratch = rewrite.staging.home.path
        return (
            tuple(tops)
            if all(can_exchange(self._root.resolve(t).path, scratch, replaced) for t in tops)
            else ()
        )

    def _has_success(self, directory: str) -> bool:
        return self._root.store.is_file(self._root.resolve(directory, SUCCESS).path)

    def _forget_lost_files(self, obsolete: Iterable[str]) -> None:
        """Bring the manifest in line with the folders that an increment has looked at and accepted."""
        snapshot, layout, state = self._snapshot, self._layout, self._change.state
        self._known.update(dict.fromkeys(obsolete))
        if self._replaces_table or (state and state.accepts_loss):
            scope = {} if self._replaces_table else layout.static_partition
            for directory, folder in snapshot.manifest.items():
                if layout.is_within(folder.partition, scope):
                    emptied = KnownFolder(partition=folder.partition, next_number=folder.next_number)
                    self._known[directory] = emptied if state and directory not in obsolete else None
        for directory in list(snapshot.listings) if state and not self._change.overwrites else ():
            known, sizes = snapshot.manifest.get(directory), snapshot.sizes(directory)
            if known and any(sizes.get(name) != file.size for name, file in known.files.items()):
                self._folder(directory, None)
        for file, span in self._rewrite.spans.items():
            if isinstance(file, LiveFile) and file.span != span:
                files = self._folder(file.directory, file.partition).files
                files[file.name] = replace(files.get(file.name, KnownFile(size=file.size)), span=span)

    def _folder(self, directory: str, partition: Partition | None) -> KnownFolder:
        """The manifest's new entry for a folder. It starts with the known files that are still there."""
        if (folder := self._known.get(directory)) and folder.written:
            return folder
        old = self._known[directory] if directory in self._known else self._snapshot.manifest.get(directory)
        old = old or KnownFolder(partition=partition or ())
        sizes = {} if self._change.overwrites else self._snapshot.sizes(directory)
        files = {name: file for name, file in old.files.items() if sizes.get(name) == file.size}
        is_reset = self._change.overwrites or (
            len(files) < len(old.files) and not (self._change.state or self._change.merge)
        )
        if is_reset and not self._change.overwrites:  # Exports must go on refusing a damaged file.
            entries = {entry.name: entry for entry in self._snapshot.entries(directory)}
            found = {name: (entry.size, entry.modified) for name, entry in entries.items()}
            files |= {name: old.files[name] for name in old.edited(found, lambda: entries.get(SUCCESS))}
        if self._span_column and old.span_column != self._span_column:
            files = {name: replace(file, span=None) for name, file in files.items()}
        folder = self._known[directory] = KnownFolder(
            partition=old.partition if partition is None else partition,
            files=files,
            has_other_files=len(files) < len(sizes),
            span_column=self._span_column or old.span_column,
            next_number=old.next_number if self._change.state or files else 0,
            reset_after=self._last_commit_of_table if is_reset else old.reset_after,
            written=time.time(),
            origin=self._change.origin if self._change.overwrites else old.origin,
        )
        return folder

    @cached_property
    def _last_commit_of_table(self) -> int:
        """Increments count in the table's own log, and this commit may be in that of a partition."""
        whole = CommitLog(self._root)
        return self._snapshot.version if whole.home == self._log.home else whole.last_number()

    def _folder_change(self, directory: str, edit: _Edit, exchanges: tuple[str, ...]) -> FolderChange:
        change, rewrite = self._change, self._rewrite
        known = self._folder(directory, edit.partition)
        entries = [] if change.overwrites else self._snapshot.entries(directory)
        staying = [entry for entry in entries if entry.name not in edit.removed]
        if edit.added and self._table.files_describe_themselves:
            require_same_format(
                self._root.resolve(directory), staying, known.files, self._layout, self._markers
            )
        numbers = [int(match[1]) + 1 for entry in entries if (match := _PART_NAME.match(entry.name))]
        known.next_number = max([known.next_number, *numbers])
        add, update, remove = {}, {}, list(edit.removed)
        for file in edit.added:
            old = rewrite.added.get(file)
            if old and not exchanges and self._swaps != "nothing" and self._may_keep(old.name):
                name = old.name
                update[name] = file.path
            else:
                name = self._new_name(file, known)
                add[name] = file.path
                if old:
                    remove.append(old.name)
                    self._is_unsafe = True
            self._note(file, directory, name, known)
        for name in remove:
            known.files.pop(name, None)
        # Side files are not tracked, so they go only with the last file that could refer to them.
        is_emptied = bool(remove) and all(
            e.name in (SUCCESS, SIDE_FOLDER, *self._markers, *remove) for e in entries
        )
        replaces = change.overwrites or (is_emptied and (bool(exchanges) or not change.state))
        markers = self._markers if edit.added else {}
        stale = [
            e.name
            for e in staying
            if e.name in markers and self._root.store.read_bytes(e.path) != markers[e.name].encode()
        ]
        return FolderChange(
            directory=directory,
            replace=replaces,
            add=add,
            update=update,
            remove=() if replaces else (*remove, *stale),
            markers={**markers, SUCCESS: ""},
        )

    def _may_keep(self, name: str) -> bool:
        """Whether new content may go under an old name. Readers tell how text is compressed by its suffix."""
        match = _PART_NAME.fullmatch(name)
        return "/" not in name and (
            not self._layout.format.text or bool(match and match[2] == self._format.suffix)
        )

    def _new_name(self, file: StagedFile, known: KnownFolder) -> str:
        if file.is_side_file:
            return posixpath.join(SIDE_FOLDER, posixpath.basename(file.path))
        known.next_number += 1
        # On an object store, a run that is late in deleting an old file must not find a new one there.
        unique = "" if self._root.store.atomic else f"-{uuid.uuid4().hex[:8]}"
        return f"{self._change.file_prefix}-{known.next_number - 1:05}{unique}{self._format.suffix}"

    def _note(self, file: StagedFile, directory: str, name: str, known: KnownFolder) -> None:
        self._published[file] = PublishedFile(
            directory=directory, name=name, size=file.size, checksum=file.checksum, split=file.split
        )
        if not is_hidden(name):
            known.files[name] = KnownFile(
                size=file.size,
                checksum=file.checksum,
                rows=file.rows,
                by_increment=bool(self._change.state),
                span=self._rewrite.spans.get(file),
            )
