"""Changing a folder a step at a time. Any number of runs may repeat the steps, even at once.

All folders of a commit take each phase together. New rows come before old ones go, so no key is ever missing.
On an object store nothing can be moved only once. There a step deletes only names that never come back, and
copies only from staging, which is gone before the next commit begins.
"""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.engine.storage.base import Location, is_hidden
from airflow_provider_sqoopy.engine.tables.files.record import SUCCESS, FolderChange

_FILES_NOTED = 8
READY = "ready"
"""A file beside the movers' scratch folders, for as long as their commit is not done."""


@dataclass(frozen=True)
class Mover:
    """Carries out one change. `scratch` belongs to it, and vanishes once the change is known to be done."""

    change: FolderChange
    directory: Location
    staging: Location
    scratch: Location

    @property
    def only_marks(self) -> bool:
        change = self.change
        return not (change.add or change.update or change.remove or change.replace)

    def places(self, name: str) -> list[Location]:
        """Where one of the new files can be, in the order in which it gets there."""
        staged = self.change.add.get(name) or self.change.update[name]
        return [self.staging / staged, self._new / name, self.directory / name]

    def pinned(self) -> FolderChange:
        """The change to record. On an object store, one that replaces a folder names each file that goes."""
        change = self.change
        if self.directory.store.atomic:
            files = (
                entry for entry in self.directory.store.children(self.directory.path) if not entry.is_dir
            )
            stay = (entry for entry in files if not (entry.name == SUCCESS and change.hides_success))
            return replace(change, found={entry.name: entry.modified for entry in islice(stay, _FILES_NOTED)})
        going = _names_below(self.directory) if change.replace else change.remove
        remove = tuple(name for name in going if name not in change.markers)
        return replace(change, remove=(SUCCESS, *remove) if change.replace else remove)

    def has_other_directory(self) -> bool:
        """Whether none of the files that the change found is there any more."""
        store, found = self.directory.store, self.change.found
        entries = (store.stat((self.directory / name).path) for name in found)
        return bool(found) and not any(entry and entry.modified == found[entry.name] for entry in entries)

    def is_superseded(self) -> bool:
        """Whether someone deleted or replaced the directory before the first step. That then stands."""
        store, change = self.directory.store, self.change
        # In this order, since another run may take the steps meanwhile.
        if not self.has_other_directory() or store.exists((self.scratch / "old").path):
            return False
        if change.remove and not change.replace and store.exists((self.scratch / "old-0").path):
            return False
        waiting = (self.places(name)[:2] for name in (*change.add, *change.update))
        return all(any(store.exists(place.path) for place in places) for places in waiting)

    def prepare(self) -> None:
        """Before the record exists. Nothing is created in `scratch` later, so a late repeat fails safely."""
        store = self.directory.store
        if not store.atomic:
            for name in self.change.markers.keys() - {SUCCESS}:
                _write(self._new / name, self.change.markers[name])
            return
        store.make_dirs(self._new.path)
        store.copy_permissions(self.directory.path, self._new.path)
        for folder in self._subfolders():
            store.make_dirs((self._new / folder).path)
        self._write_markers(self._new)

    def hide_success(self) -> None:
        if self.change.hides_success:
            self._take_away(SUCCESS, "old-success")

    def add(self) -> None:
        change, store = self.change, self.directory.store
        if store.atomic:
            store.each(lambda name: _move(self.staging / change.add[name], self._new / name), change.add)
            if self._move_whole_directory():
                return
            for folder in self._subfolders():
                store.make_dirs((self.directory / folder).path)
        elif change.replace and change.remove:
            for names in (change.remove[:1], change.remove[1:]):  # `_SUCCESS` goes before any data.
                store.each(lambda name: self._take_away(name, name), names)
        elif change.replace and not store.exists((self.scratch / "cleared").path):  # A record of version 1.
            store.delete((self.directory / SUCCESS).path)
            store.delete(self.directory.path)
            _write(self.scratch / "cleared", "")
        store.each(self._add_file, [name for name in change.add if "/" in name])  # Side files come first.
        store.each(self._add_file, [name for name in change.add if "/" not in name])

    def _add_file(self, name: str) -> None:
        is_atomic = self.directory.store.atomic
        try:
            _move(
                self._new / name if is_atomic else self.staging / self.change.add[name], self.directory / name
            )
        except FileExistsError:
            if is_atomic:  # On an object store, it was copied before a crash.
                raise PermanentError(
                    f"Another program wrote {self.directory / name} during a commit. Rename that file."
                ) from None

    def update_and_remove(self) -> None:
        self.directory.store.each(self._update_file, self.change.update)
        for number, name in enumerate(() if self.change.replace else self.change.remove):
            self._take_away(name, f"old-{number}")

    def _update_file(self, name: str) -> None:
        store, staged = self.directory.store, self.staging / self.change.update[name]
        try:
            store.replace(staged.path, (self.directory / name).path)
        except FileNotFoundError:
            if store.exists(staged.path):
                raise

    def mark(self) -> None:
        if not self.directory.store.atomic:
            for name, text in self.change.markers.items():
                self._mark_object(name, text)
            return
        for name in self.change.markers:
            with suppress(FileExistsError):
                _move(self._new / name, self.directory / name)

    def _mark_object(self, name: str, text: str) -> None:
        store, marker = self.directory.store, self.directory / name
        if name == SUCCESS:  # A late repeat may have hidden it again.
            with suppress(FileNotFoundError):  # The next commit hid it before its size was checked.
                _write(marker, text)
            return
        try:
            store.replace((self._new / name).path, marker.path)
        except FileNotFoundError:
            if not store.exists(marker.path) and self._is_unfinished:  # Version 1 staged no markers.
                _write(marker, text)

    @property
    def _is_unfinished(self) -> bool:
        return self.scratch.store.is_file((self.scratch.parent / READY).path)

    @property
    def _new(self) -> Location:
        return self.scratch / "new"

    def _subfolders(self) -> set[str]:
        return {posixpath.dirname(name) for name in self.change.add} - {""}

    def _move_whole_directory(self) -> bool:
        """Put the new directory in place, unless an old one stays. Tell whether it is there now."""
        store, directory = self.directory.store, self.directory
        # In this order: while the new one still waits, what was seen before it is the old directory.
        existed = store.exists(directory.path)
        if not store.exists(self._new.path):
            return True
        if existed and not self.change.replace:
            return False
        if existed:
            with suppress(FileExistsError):
                _move(directory, self.scratch / "old")
        else:
            store.make_dirs(directory.parent.path)
        try:
            _move(self._new, directory)
        except Exception:
            with suppress(OSError):
                _move(self.scratch / "old", directory)
            raise
        return True

    def _take_away(self, name: str, kept_as: str) -> None:
        """By a move that cannot be made twice, so that a repeat spares a newer file of that name."""
        if not self.directory.store.atomic:
            if not is_hidden(name) or self._is_unfinished:  # Markers' names do come back.
                self.directory.store.delete((self.directory / name).path)
            return
        with suppress(FileExistsError):
            _move(self.directory / name, self.scratch / kept_as)

    def _write_markers(self, folder: Location) -> None:
        for name, text in self.change.markers.items():
            _write(folder / name, text)


def _names_below(folder: Location, above: str = "") -> Iterator[str]:
    for entry in folder.store.children(folder.path):
        if entry.is_dir:
            yield from _names_below(folder / entry.name, f"{above}{entry.name}/")
        else:
            yield above + entry.name


def _move(source: Location, destination: Location) -> None:
    """Rename, unless that was done before."""
    try:
        source.store.rename(source.path, destination.path)
    except (FileNotFoundError, FileExistsError):
        if source.store.exists(source.path):
            raise


def _write(file: Location, text: str) -> None:
    with file.store.open_write(file.path) as stream:
        stream.write(text.encode())
