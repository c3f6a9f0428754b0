"""Listing the files of one whole commit, with their checksums, while other runs commit. It writes nothing."""

import logging
import posixpath
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from airflow_provider_sqoopy.engine.errors import DataError, OptionError, TransientError
from airflow_provider_sqoopy.engine.formats.data_file import DataFile
from airflow_provider_sqoopy.engine.formats.listing import folder_values, list_files
from airflow_provider_sqoopy.engine.formats.text.layout import LAYOUT_FILE, parse_layout
from airflow_provider_sqoopy.engine.storage.base import Location, is_hidden
from airflow_provider_sqoopy.engine.tables.bookkeeping import HOME
from airflow_provider_sqoopy.engine.tables.files.commit_log import CommitLog
from airflow_provider_sqoopy.engine.tables.files.manifest import FOLDER, KnownFolder
from airflow_provider_sqoopy.engine.tables.files.moves import Mover
from airflow_provider_sqoopy.engine.tables.files.record import SUCCESS, CommitRecord

log = logging.getLogger(__name__)

T = TypeVar("T")

_PAUSES = (0, 0, 0.1, 0.2, 0.5, 1, 2, 4, 8)


@dataclass(frozen=True)
class _Head:
    log: CommitLog
    record: CommitRecord
    is_applied: bool


class CommitView:
    """Shows folders as the last commits of their tables leave them, even if those are half carried out."""

    def __init__(self, roots: Iterable[Location]) -> None:
        self.roots = set(roots)
        """The tables that may hold the folders. Listing finds more."""
        self._heads = _heads(self.roots)
        self._known: dict[str, list[tuple[KnownFolder, CommitLog]]] = defaultdict(list)
        for head in self._heads:
            for directory, folder in head.log.manifest(head.record).items():
                self._known[str(head.log.root.resolve(directory))].append((folder, head.log))
        unfinished = (head.log.movers(head.record) for head in self._heads if not head.is_applied)
        self._movers = [mover for movers in unfinished for mover in movers if not mover.is_superseded()]

    @property
    def is_current(self) -> bool:
        def stages(heads: Sequence[_Head]) -> list[Any]:
            return [(str(head.log.home), head.record.number, head.is_applied) for head in heads]

        return stages(_heads(self.roots)) == stages(self._heads)

    @property
    def catalog_updates(self) -> list[Any]:
        """The updates that the catalog may not have had yet."""
        return [h.record.catalog_update for h in self._heads if not h.is_applied and h.record.catalog_update]

    def files(self, top: Location, may_be_missing: bool = False) -> list[DataFile]:
        """The data files in a folder and below it, or the one file that `top` names."""
        movers = [mover for mover in self._movers if f"{mover.directory}/".startswith(f"{top}/")]
        is_absent = (may_be_missing or movers) and not top.store.exists(top.path)
        files = {file.url: file for file in (() if is_absent else list_files(top, self._notice))}
        for mover in movers:
            going = {str(mover.directory / name) for name in mover.change.remove}
            prefix = f"{mover.directory}/" if mover.change.replace else "\0"
            files = {url: f for url, f in files.items() if url not in going and not url.startswith(prefix)}
            files.update(_incoming(mover, top))
        by_folder: dict[str, dict[str, DataFile]] = defaultdict(dict)
        for url, file in files.items():
            folder, _, name = url.rpartition("/")
            by_folder[folder][name] = file
        checked: dict[str, DataFile] = {}
        for folder, named in by_folder.items():
            checked |= {f"{folder}/{n}": f for n, f in self._checked(folder, named, str(top) not in files)}
        return [checked[url] for url in sorted(checked, key=lambda url: url.split("/"))]

    def require_no_emptied_folder(self, top: Location, files: Iterable[DataFile]) -> None:
        """A folder that still has its `_SUCCESS` must still have files, if it was committed with rows."""
        filled = {file.url.rpartition("/")[0] for file in files} | {str(m.directory) for m in self._movers}
        for url in self._known.keys() - filled:
            if f"{url}/".startswith(f"{top}/") and top.store.exists(
                f"{url.removeprefix(top.store.prefix)}/{SUCCESS}"
            ):
                list(self._checked(url, {}, is_whole=True))

    def _notice(self, hidden: Location) -> None:
        """A folder of tables, such as one for each day, has their logs among them."""
        if hidden.name == HOME:
            self.roots |= {hidden.parent / entry.name for entry in hidden.store.children(hidden.path)}

    def _checked(
        self, folder: str, files: dict[str, DataFile], is_whole: bool
    ) -> Iterator[tuple[str, DataFile]]:
        """The files with their checksums. If other programs have changed the folder, it is taken as it is."""
        entries = self._known.get(folder)
        if not entries:
            yield from files.items()
            return
        newest, commits = max(entries, key=lambda entry: entry[0].written)
        remedy = (
            f"Restore it, or import it again. To take the files as they are, delete {commits.home / FOLDER}."
        )
        missing = [name for name, known in newest.files.items() if known.rows != 0 and name not in files]
        store, path = commits.root.store, folder.removeprefix(commits.root.store.prefix)
        found = {name: (file.size, file.modified) for name, file in files.items()}
        edited = newest.edited(found, lambda: store.stat(f"{path}/{SUCCESS}"))
        is_intact = any(known.size == found.get(name, (None,))[0] for name, known in newest.files.items())
        # The times of objects are too coarse to tell.
        may_be_anew = bool(files) and not (is_intact or edited) and store.atomic
        is_anew = may_be_anew and store.exists(f"{path}/{SUCCESS}")
        is_rewritten = is_anew or not files.keys() <= newest.files.keys()
        if is_whole and missing and not is_rewritten:
            raise DataError(
                f"{folder}/{missing[0]} belongs to the last commit, and is missing or empty. {remedy}"
            )
        for name, file in files.items():
            known = newest.files.get(name)
            # Parquet and ORC end in a footer, so their readers notice by themselves.
            if known and file.size < known.size and not is_anew and (file.recorded or file.format == "avro"):
                raise DataError(
                    f"{file.url} was committed with {known.size:,} bytes, and is cut short. {remedy}"
                )
            versions = (other.files.get(name) for other, _ in entries)
            checksums = tuple(
                v.checksum for v in versions if v and v.size == file.size and v.checksum is not None
            )
            if known and name in edited and not checksums:
                raise DataError(
                    f"{file.url} was committed with {known.size:,} bytes, and has been changed. {remedy}"
                )
            is_known = known and known.size == file.size and known.checksum is not None
            yield name, replace(file, checksums=checksums) if is_known else file


def at_one_commit(roots: Iterable[Location], look: Callable[[CommitView], T]) -> T:
    """What `look` finds while no commit to these tables begins or ends."""
    roots = set(roots)
    for pause in _PAUSES:
        time.sleep(pause)
        view = CommitView(roots)
        try:
            found = look(view)
        except FileNotFoundError:  # A commit is moving files.
            continue
        except (DataError, OptionError):
            if view.is_current:
                raise
        else:
            if view.is_current:
                return found
        roots = view.roots
    raise TransientError(
        f"Commits kept changing {min(map(str, roots))} while it was listed. Run the task again."
    )


def tables_around(path: Location) -> Iterator[Location]:
    """The directories whose table a file or a partition may belong to."""
    entry = path.store.stat(path.path)
    folder = path.parent if entry and not entry.is_dir else path
    while folder.name:
        yield folder
        if "=" not in folder.name:
            return
        folder = folder.parent


def _heads(roots: Iterable[Location]) -> list[_Head]:
    heads = []
    for root in sorted(roots, key=str):
        try:
            whole = CommitLog(root)
            for commits in (whole, *whole.scoped_logs()):
                if record := commits.head():
                    heads.append(_Head(commits, record, commits.has_reached(record, "applied")))
        except NotADirectoryError:
            continue
        except PermissionError as error:
            log.info("%s is read as it is, since no commit log beside it may be read: %s", root, error)
    return heads


def _incoming(mover: Mover, top: Location) -> Iterator[tuple[str, DataFile]]:
    """The new files of a change by their final URLs, each read from wherever it has got to."""
    change, store = mover.change, top.store
    partition = folder_values(posixpath.relpath(mover.directory.path, top.path))
    recorded = change.markers.get(LAYOUT_FILE)
    for name in (name for name in (*change.add, *change.update) if not is_hidden(name)):
        place = next((place for place in mover.places(name) if store.exists(place.path)), None)
        if place is None:
            raise FileNotFoundError(name)
        for file in list_files(place):
            text = parse_layout(recorded.encode(), mover.directory) if recorded else None
            yield str(mover.directory / name), replace(file, partition=partition, recorded=text)
