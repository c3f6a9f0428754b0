"""Committing the increments of all shards as one change."""

import json
import posixpath
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

import pyarrow as pa

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.databases.shared_log import current_reading, read_logs_once
from airflow_provider_sqoopy.engine.jobs.imports.transfer import RangeResult
from airflow_provider_sqoopy.engine.jobs.increments.commit import draft_change
from airflow_provider_sqoopy.engine.jobs.increments.last_value import VERSION
from airflow_provider_sqoopy.engine.jobs.increments.mark import Mark
from airflow_provider_sqoopy.engine.jobs.increments.plan import IncrementPlan
from airflow_provider_sqoopy.engine.jobs.run import LastValue, Run
from airflow_provider_sqoopy.engine.jobs.shards.listing import unpacked
from airflow_provider_sqoopy.engine.jobs.shards.marks import (
    copy_entries,
    reading,
    shard_marks,
    writing,
)
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.tables.base import Change, Receipt, Snapshot, Table
from airflow_provider_sqoopy.engine.tables.identities import Identities, IdentitySet, from_arrow

GROUP_FILE = "shards.zip"
# Entries of a group's file that are for its commit, and not for the next run.
FOUND, DELETED = "found.json", "deleted/"


def draft_shard_change(
    plan: IncrementPlan, results: Sequence[RangeResult], run: Run, table: Table, snapshot: Snapshot
) -> Change | Receipt:
    """The change of the whole plan, with what each group has found."""
    change = draft_change(plan, results, run, table, snapshot)
    if isinstance(change, Receipt):
        return change
    assert change.state
    assert plan.end.shards
    home, found, deleted = table.staging(plan.id), Counter[str](), list[Identities]()
    name = f"{snapshot.version + 1}-{GROUP_FILE}"
    with writing(home / name) as joined, shard_marks(table, plan.start) as marks:
        for archive in _group_files(home, results):
            names = archive.namelist()
            found.update(json.loads(archive.read(FOUND)))
            for entry in (entry for entry in names if entry.startswith(DELETED)):
                deleted += (from_arrow(keys.column(0)) for keys in pa.ipc.open_stream(archive.read(entry)))
            copy_entries(archive, joined, (n for n in names if n != FOUND and not n.startswith(DELETED)))
        marks.copy_others(unpacked(plan.end.shards.names), joined)
    mark = replace(serial.from_plain(Mark, change.state.value), shards=replace(plan.end.shards, file=name))
    return replace(
        change,
        summary={**change.summary, **found},
        merge=change.merge and replace(change.merge, deleted=IdentitySet(deleted) if deleted else None),
        state=replace(change.state, value=serial.to_plain(mark), kept_files=(), new_files={name: name}),
    )


def _group_files(home: Location, results: Sequence[RangeResult]) -> Iterator[zipfile.ZipFile]:
    for result in results:
        with reading(home / posixpath.join(result.attempt, GROUP_FILE)) as archive:
            yield archive


def show_shards(mark: Mark, holder: LastValue) -> None:
    """Thousands of positions would not fit there, and could not be edited."""
    count = len(unpacked(mark.shards.names)) if mark.shards else 0
    holder.write(json.dumps({"shards": count, "commit": mark.commit, "version": VERSION}))


def release_shard_logs(plan: IncrementPlan, mark: Mark, run: Run, table: Table) -> None:
    """A slot moves on only as far as all its shards have come."""
    with shard_marks(table, mark) as marks, nullcontext() if current_reading() else read_logs_once(()):
        for shard in unpacked(mark.shards.names) if mark.shards else ():
            if (own := marks.mark(shard)) and own.position:
                shard.run(run).database.release_log(own.position, plan.job.increment.log_slot, run.control)
