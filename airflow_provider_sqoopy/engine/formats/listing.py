"""The data files under a path, as Hive, Spark, Impala and Sqoop leave them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from urllib.parse import unquote

from airflow_provider_sqoopy.engine.errors import DataError, OptionError
from airflow_provider_sqoopy.engine.formats.compression import detect_compression
from airflow_provider_sqoopy.engine.formats.data_file import DataFile
from airflow_provider_sqoopy.engine.formats.options import FormatName, Text
from airflow_provider_sqoopy.engine.formats.text.layout import LAYOUT_FILE, load_layout
from airflow_provider_sqoopy.engine.storage.base import Entry, Location, Store, is_hidden

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

_HEAD_BYTES = 512
_MAX_DEPTH = 32
# A copy under way, a marker of a folder on S3, and the index that lets Hadoop split an LZO file.
NOT_DATA = ("._COPYING_", "_$folder$", ".lzo.index", ".lzo.index.tmp")
_TRANSACTIONAL = re.compile(r"_delta_log|\.hoodie|_orc_acid_version|(delete_)?delta_\d{7,}_\d{7,}\w*")
_UNREADABLE = {
    b"SEQ\x06": "a SequenceFile",
    b"RCF\x01\x01": "an RCFile",
    b"RCF\x01\x00": "an RCFile",
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"PARE\x15": "encrypted Parquet",
}
# Bytes that Parquet's and ORC's first structures hold, and that neither text nor Hive's delimiters do.
_NOT_TEXT = re.compile(rb"[\x00\x0e-\x1a]")
_AVRO_ENTRY_COUNT = re.compile(rb"[\x02\x04\x06\x08\x0c\x0e]")

_Partition = tuple[tuple[str, str | None], ...]
_Notice = Callable[[Location], None]


def list_files(root: Location, notice: _Notice = lambda _: None) -> tuple[DataFile, ...]:
    """Every file with data under a directory, in order of name, or the one file that `root` names.

    `notice` is called with each hidden folder.
    """
    store = root.store
    entry = store.stat(root.path)
    if entry is None:
        raise OptionError(f"{root} does not exist. Check the path, and that the job which fills it has run.")
    if entry.is_dir:
        found = list(_walk(root, (), None, 0, notice))
    else:
        layout = root.parent / LAYOUT_FILE
        may_be_text = not _binary_format(entry.name, b"")
        recorded = load_layout(layout) if may_be_text and store.is_file(layout.path) else None
        found = [(entry, _describe(store, entry, (), recorded))]
    filled = [pair for pair in found if pair[0].size]
    return tuple(store.each(lambda pair: _identify(store, *pair), filled))


def _walk(
    folder: Location, partition: _Partition, recorded: Text | None, depth: int, notice: _Notice
) -> Iterator[tuple[Entry, DataFile]]:
    if depth > _MAX_DEPTH:
        raise DataError(f"{folder} is more than {_MAX_DEPTH} folders deep. Remove any link that loops.")
    entries = folder.store.children(folder.path)
    if any(entry.name == LAYOUT_FILE for entry in entries):
        recorded = load_layout(folder / LAYOUT_FILE)
    for entry in entries:
        if _TRANSACTIONAL.fullmatch(entry.name):
            raise DataError(
                f"{folder} holds a transactional table ({entry.name}), whose files include deleted rows. "
                "Export one of Hive's with hive_table, and copy any other into a plain table first."
            )
        if is_hidden(entry.name) and entry.is_dir:
            notice(folder / entry.name)
        if is_hidden(entry.name) or entry.name.endswith(NOT_DATA):
            continue
        if entry.is_dir:
            yield from _walk(
                folder / entry.name, partition + folder_values(entry.name), recorded, depth + 1, notice
            )
        else:
            yield entry, _describe(folder.store, entry, partition, recorded)


def folder_values(path: str) -> _Partition:
    """The keys and values of the key=value folders in a relative path."""
    pairs = (name.split("=", 1) for name in path.split("/") if "=" in name[1:] and name[0] != "=")
    return tuple((unquote(key), None if value == NULL_PARTITION else unquote(value)) for key, value in pairs)


def _describe(store: Store, entry: Entry, partition: _Partition, recorded: Text | None) -> DataFile:
    return DataFile(
        url=str(Location(store, entry.path)),
        size=entry.size,
        modified=entry.modified,
        format="text",
        partition=partition,
        recorded=recorded,
    )


def _identify(store: Store, entry: Entry, file: DataFile) -> DataFile:
    if file.recorded and re.fullmatch(r"part-[mr]-[\d-]+", entry.name):
        return file  # An import's plain text, whatever its first value looks like.
    with store.open_read(entry.path) as stream:
        head = stream.read(_HEAD_BYTES)
    if name := _binary_format(entry.name, head):
        return replace(file, format=name, recorded=None)
    kind = next((kind for magic, kind in _UNREADABLE.items() if head.startswith(magic)), None)
    if kind:
        raise DataError(
            f"{file.url} is {kind}, which sqoopy does not read. Rewrite it as Parquet, ORC, Avro or text."
        )
    return replace(file, compression=detect_compression(entry.name, head))


def _binary_format(name: str, head: bytes) -> FormatName | None:
    if head.startswith(b"Obj\x01") and (b"avro." in head or _AVRO_ENTRY_COUNT.match(head, 4)):
        return "avro"
    if head.startswith(b"PAR1") and _NOT_TEXT.search(head):
        return "parquet"
    if head.startswith(b"ORC") and _NOT_TEXT.search(head):
        return "orc"
    # So that a damaged file is reported as such, and not loaded as text.
    by_suffix: dict[str, FormatName] = {"parquet": "parquet", "orc": "orc", "avro": "avro"}
    return by_suffix.get(name.rpartition(".")[2]) if "." in name else None
