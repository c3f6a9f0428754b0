"""Joining small files, and rewriting those that have lost many rows. It is a snapshot that changes no row."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from airflow_provider_sqoopy.engine.tables.compaction import FILES_PER_TIER, SMALLEST_TIER_BYTES, tier_of
from airflow_provider_sqoopy.engine.tables.iceberg import values
from airflow_provider_sqoopy.engine.tables.iceberg.edit import Edit
from airflow_provider_sqoopy.engine.tables.iceberg.manifests import ManifestEntry
from airflow_provider_sqoopy.engine.tables.layout import Partition, StoredColumn
from airflow_provider_sqoopy.engine.tables.staging import Staging

MOST_DELETED_SHARE = 0.25
_SMALL_SHARE = 8
_FILES_FOR_EACH_RUN = 4
"""A run rewrites about so many full files at most, and leaves the rest to later runs."""

Place = tuple[int, Partition]
"""A spec's id, and a partition of it."""


def compact(edit: Edit, staging: Staging, places: Collection[Place]) -> None:
    contents, fields = edit.contents, edit.metadata.fields
    types = [values.own_type(field.type) for field in fields]
    if not all(types):  # Its columns of other types would be lost.
        return
    columns = tuple(
        StoredColumn(
            name=field.name, type=kind or "", source=None, field_id=field.id, required=field.required
        )
        for field, kind in zip(fields, types, strict=True)
    )
    staging = replace(staging, layout=replace(staging.layout, columns=columns, spanned=None))
    allowance = _FILES_FOR_EACH_RUN * staging.max_file_bytes
    for group in sorted(_groups(edit, places, staging.max_file_bytes / _SMALL_SHARE), key=_size):
        if allowance <= 0:
            break
        allowance -= _size(group)
        with staging.files(group[0].partition) as written:
            for file in group:
                for batch in contents.rows(file, fields):
                    written.write(batch)
        edit.add(written.staged, fields, group[0].spec_id)
        edit.remove(group)


def _groups(edit: Edit, places: Collection[Place], small: float) -> Iterator[Sequence[ManifestEntry]]:
    """The files to rewrite together: each full tier of small ones, and each that has lost many rows."""
    contents = edit.contents
    tiers: dict[tuple[Place, int], list[ManifestEntry]] = defaultdict(list)
    worn = []
    for file in contents.files.values():
        if (place := (file.spec_id, file.partition)) in places and contents.is_readable(file):
            deleted = sum(each.rows for each in contents.deletes_of(file) if each.only_target)
            if file.size < small:
                tiers[place, tier_of(file.size)].append(file)
            if deleted >= MOST_DELETED_SHARE * file.rows and file.size > SMALLEST_TIER_BYTES:
                worn.append(file)
    full = [files for files in tiers.values() if len(files) >= FILES_PER_TIER]
    joined = {file for files in full for file in files}
    yield from full
    yield from ([file] for file in worn if file not in joined)


def _size(files: Sequence[ManifestEntry]) -> int:
    return sum(file.size for file in files)
