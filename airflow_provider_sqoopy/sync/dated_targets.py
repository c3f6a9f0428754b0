"""Remembering what a table hid, where each run has a new target that cannot."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.mask_changes import require_no_rename
from airflow_provider_sqoopy.engine.jobs.imports.plan import ReadingPlan
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.tables.layout import Masking
from airflow_provider_sqoopy.engine.tables.options import TABLE_KINDS
from airflow_provider_sqoopy.sync.tables import Render, SyncedTable

VERSION = 1
# Variables and connections are the same in every run.
_MOVING = re.compile(r"\{\{(?!-?\s*(?:var|conn)\.)|\{%")


@dataclass(frozen=True)
class _Note:
    version: int
    masking: Masking | None


def _moving_target(table: SyncedTable) -> tuple[str, str] | None:
    texts = ((name, str(table.options.get(name) or "")) for name in TABLE_KINDS)
    return next(((name, text) for name, text in texts if _MOVING.search(text)), None)


def with_parent_folder(table: SyncedTable, render: Render) -> SyncedTable:
    name, text = _moving_target(table) or ("", "")
    if not name.endswith("_dir"):
        return table
    folder = _MOVING.split(text)[0].rpartition("/")[0]
    above = replace(table, options={"target_dir": folder}).rendered(render)
    return replace(table, parent_folder=str(above["target_dir"]))


def require_hidden_as_before(plan: ReadingPlan, run: Run, table: SyncedTable) -> None:
    """A rule under `defaults` lapses without a word once its column is renamed."""
    if not (target := _moving_target(table)) or not any(rule.withholds for rule in table.rules):
        return
    folder = run.storage.locate(table.parent_folder or plan.layout.root.rpartition("/")[0])
    file, earlier = folder / "_sqoopy" / "_hidden" / f"{serial.digest([table.name, *target])}.json", None
    with suppress(FileNotFoundError):
        data = file.store.read_bytes(file.path)
        if serial.loads(serial.Versioned, data).version > VERSION:
            raise OptionError(f"{file} was written by a newer sqoopy. Upgrade sqoopy.")
        earlier = serial.loads(_Note, data).masking
    if earlier:
        require_no_rename(earlier, plan.job, plan.source)
    if earlier != plan.layout.masking and run.mode != "dry_run":
        with file.store.open_write(file.path) as stream:
            stream.write(serial.dumps(_Note(VERSION, plan.layout.masking)))
