"""Checks on the files in a directory that other programs, or other jobs, may have written."""

from collections.abc import Container, Mapping, Sequence

from airflow_provider_sqoopy.engine.errors import DataError, OptionError
from airflow_provider_sqoopy.engine.formats.data_file import ReadOptions
from airflow_provider_sqoopy.engine.formats.listing import list_files
from airflow_provider_sqoopy.engine.storage.base import Entry, Location, is_hidden
from airflow_provider_sqoopy.engine.tables.layout import Layout


def require_same_format(
    folder: Location,
    entries: Sequence[Entry],
    committed: Container[str],
    layout: Layout,
    markers: Mapping[str, str],
) -> None:
    """`committed` names the files that the manifest knows."""
    ours = layout.format
    with_rows = [entry for entry in entries if entry.size and not entry.is_dir and not is_hidden(entry.name)]
    if not with_rows:
        return
    name = with_rows[-1].name
    if name in committed and name.endswith(f".{ours.name}") and not ours.text:
        return
    (theirs,) = list_files(folder / name)
    if theirs.recorded:
        recorded = (entry for entry in entries if entry.name in markers)
        differs = any(
            folder.store.read_bytes(entry.path) != markers[entry.name].encode() for entry in recorded
        )
    else:  # Another program's text has no escapes, unless it is Sqoop's and the flags are the same.
        differs = bool(ours.text and ours.text.dialect == "hive" and ours.text.escaped_by)
    if theirs.format != ours.name or differs:
        raise OptionError(
            f"{folder} holds {theirs.format} files that are laid out differently from this import's. "
            "Give the file_format that they have, or overwrite them, or use another directory."
        )


def require_known_columns(file: Location, layout: Layout) -> None:
    """A file may have columns that writing it anew would lose."""
    from airflow_provider_sqoopy.engine.formats.reading import FileReader

    for listed in () if layout.format.text else list_files(file):
        names = {name.lower() for name in FileReader(file, listed, ReadOptions()).names() or ()}
        if extra := names - {column.name.lower() for column in layout.columns}:
            raise DataError(
                f"{file} has the column {extra.pop()!r}, which is not imported and would be lost "
                "in a merge. Import it too, or run once with full_refresh=True."
            )
