"""What the log knows of each folder's files. It is stored in parts, so that a commit rewrites little."""

import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.engine.storage.base import Entry, Location
from airflow_provider_sqoopy.engine.tables.base import Origin
from airflow_provider_sqoopy.engine.tables.layout import Partition, Span

FOLDER = "manifests"
_PARTS = 16
_LONGEST_COMMIT_SECONDS = 600


@dataclass(frozen=True, kw_only=True)
class KnownFile:
    size: int
    checksum: int | None = None
    rows: int | None = None
    by_increment: bool = False
    span: Span | None = None


@dataclass(kw_only=True)
class KnownFolder:
    partition: Partition
    files: dict[str, KnownFile] = field(default_factory=dict)
    has_other_files: bool = False
    span_column: str = ""
    next_number: int = 0
    """The lowest number that no file here has had."""
    reset_after: int = 0
    """The commit after which the folder was last overwritten, or found to have lost files."""
    written: float = 0
    """When it was last committed to, in seconds since the epoch."""
    origin: Origin | None = None
    """Where the rows of the last overwrite came from."""

    def edited(
        self, found: Mapping[str, tuple[int, float]], success: Callable[[], Entry | None]
    ) -> list[str]:
        """The files that were changed in place. `found` has each file's size and time.

        A folder that was written anew may have the same names. It has no file left, and a later `_SUCCESS`.
        """
        present = [name for name in self.files if name in found]
        resized = [name for name in present if found[name][0] != self.files[name].size]
        if len(resized) < len(present) or not resized:
            return resized
        marker = success()
        is_ours = marker and marker.modified < self.written + _LONGEST_COMMIT_SECONDS
        return [name for name in resized if marker and is_ours and found[name][1] > marker.modified]


class Manifest:
    def __init__(
        self, home: Location, parts: Mapping[str, str], unsaved: Mapping[str, KnownFolder] | None = None
    ) -> None:
        self._folder = home / FOLDER
        self._parts = parts
        self._unsaved = unsaved or {}
        self._loaded: dict[str, dict[str, KnownFolder]] = {}
        for directory, folder in self._unsaved.items():
            self._part(_part_of(directory))[directory] = folder

    def get(self, directory: str) -> KnownFolder | None:
        return self._part(_part_of(directory)).get(directory)

    def items(self) -> Iterator[tuple[str, KnownFolder]]:
        self._folder.store.each(self._part, self._parts.keys() - self._loaded.keys())
        for part in sorted(self._loaded):
            yield from self._part(part).items()

    def save(self, number: int, updates: Mapping[str, KnownFolder | None]) -> dict[str, str]:
        """Write the parts that commit `number` changes, and name every part's file. None drops a folder."""
        changed: dict[str, dict[str, KnownFolder | None]] = {}
        for directory, folder in {**self._unsaved, **updates}.items():
            part = _part_of(directory)
            if part not in changed:
                changed[part] = dict(self._part(part))
            changed[part][directory] = folder
        names = {part: f"{number}-{part}-{uuid.uuid4().hex[:8]}.json" for part in changed}

        def write(part: str) -> None:
            with self._folder.store.open_write((self._folder / names[part]).path) as file:
                file.write(serial.dumps({name: folder for name, folder in changed[part].items() if folder}))

        self._folder.store.each(write, changed)
        return {**self._parts, **names}

    def _part(self, part: str) -> dict[str, KnownFolder]:
        if part not in self._loaded:
            self._loaded[part] = self._read(self._folder / self._parts[part]) if part in self._parts else {}
        return self._loaded[part]

    @staticmethod
    def _read(file: Location) -> dict[str, KnownFolder]:
        try:
            return serial.loads(dict[str, KnownFolder], file.store.read_bytes(file.path))
        except FileNotFoundError:  # A newer commit has replaced it, or a person wants the files as they are.
            return {}
        except msgspec.DecodeError as error:
            raise PermanentError(f"The manifest {file} is damaged ({error}). Restore or delete it.") from None


def _part_of(directory: str) -> str:
    return str(zlib.crc32(directory.encode()) % _PARTS)
