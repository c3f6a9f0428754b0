"""Running each tool on the engine. What only one tool needs is imported there, for a quick start."""

import json
import logging
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from airflow_provider_sqoopy.cli import left_files, queries
from airflow_provider_sqoopy.cli.connecting import (
    catalog_of,
    databases_of,
    mask_secret_of,
    metastore_of,
    storage_of,
)
from airflow_provider_sqoopy.cli.job_tool import manage_jobs
from airflow_provider_sqoopy.cli.terminal import naming_flags_of, show_progress
from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.control import Control, supervise
from airflow_provider_sqoopy.engine.jobs.exports.job import ExportJob
from airflow_provider_sqoopy.engine.jobs.imports.job import ImportJob
from airflow_provider_sqoopy.engine.jobs.increments.job import IncrementalJob
from airflow_provider_sqoopy.engine.jobs.kinds import steps_of
from airflow_provider_sqoopy.engine.jobs.options import build_job
from airflow_provider_sqoopy.engine.jobs.run import Run, Summary
from airflow_provider_sqoopy.engine.tables.options import TargetOptions
from airflow_provider_sqoopy.sqoop.all_tables import import_of, tables_to_import
from airflow_provider_sqoopy.sqoop.command import Command
from airflow_provider_sqoopy.sqoop.saved_jobs import SavedJob
from airflow_provider_sqoopy.sqoop.tasks import TaskKind, task_for
from airflow_provider_sqoopy.sqoop.text import input_text
from airflow_provider_sqoopy.sqoop.values import names

log = logging.getLogger(__name__)

T = TypeVar("T")

_JOBS: dict[TaskKind, type[Any]] = {"import": ImportJob, "increment": IncrementalJob, "export": ExportJob}
_QUERIES = {
    "eval": queries.evaluate,
    "list-tables": queries.list_tables,
    "list-databases": queries.list_databases,
}


@dataclass(frozen=True)
class _LastValue:
    """--last-value, over that of a saved job."""

    name: str
    given: str | None
    saved: SavedJob | None
    has_own_target: bool
    """Whether this run of the job names its directory, which then need not hold the earlier runs' rows."""

    def read(self) -> str | None:
        if not self.saved or self.given is not None:
            return self.given
        text = self.saved.read()
        if self.has_own_target and text and text.startswith("{") and '"shards"' not in text:
            value = json.loads(text).get("last_value")
            return None if value is None else str(value)
        return text

    def write(self, text: str) -> None:
        if self.saved:
            self.saved.write(text)


def run_tool(command: Command, saved: SavedJob | None = None) -> None:
    naming_flags_of(command)
    if command.tool == "job":
        manage_jobs(command, run_tool)
    elif command.tool == "merge":
        _merge(command)
    elif command.tool == "diff":
        _diff(command)
    elif command.tool == "import-all-tables":
        _import_all(command)
    elif command.tool == "create-hive-table":
        _create_hive_table(command)
    elif command.tool == "codegen":
        _generate_code(command)
    elif command.tool == "slot":
        from airflow_provider_sqoopy.cli.slot_tool import manage_slot

        _in_session(_new_run(command, uses_hive=False), lambda session: manage_slot(command, session))
    elif command.tool in _QUERIES:
        _in_session(
            _new_run(command, uses_hive=False), lambda session: _QUERIES[command.tool](command, session)
        )
    else:
        kind, job = _job(command)
        run = _new_run(command, uses_hive=bool((job.source if kind == "export" else job.target).hive_table))
        if kind == "increment":
            source = (run.database.label, job.source.table or job.source.query, job.source.where)
            name = (
                f"job {saved.name}" if saved else f"--last-value (of increment {serial.digest(source)[:8]})"
            )
            has_own_target = bool(saved and saved.command().get("target-dir") != command.get("target-dir"))
            run = replace(run, last_value=_LastValue(name, command.get("last-value"), saved, has_own_target))
            if saved and job.target.target_dir and run.mode != "dry_run":
                _catch_up_with_killed_run(saved, job.table_options, run)
        _move(command, kind, job, run)


def _catch_up_with_killed_run(saved: SavedJob, target: TargetOptions, run: Run) -> None:
    """Each run may have its own directory, whose log alone knows whether a killed one has committed."""
    url = run.table(target).url
    if (killed := saved.unfinished()) and killed[1] != url:
        receipt = run.table(replace(target, target_dir=killed[1])).snapshot().receipt(killed[0])
        if receipt and receipt.summary.get("last_value") is not None:
            saved.write(str(receipt.summary["last_value"]))
    saved.begin(run.key, url)


def _job(command: Command) -> tuple[TaskKind, Any]:
    task = task_for(command)
    return task.kind, build_job(_JOBS[task.kind], task.options)


def _new_run(command: Command, *, uses_hive: bool) -> Run:
    database, shard_databases = databases_of(command)
    return Run(
        key=_new_key(),
        storage=storage_of(command),
        metastore=metastore_of(command) if uses_hive else None,
        catalog=catalog_of(command),
        database=database,
        shard_databases=shard_databases,
        mask_secret=mask_secret_of(command),
        mode="dry_run" if "dry-run" in command else "one_task",
        show_progress=show_progress,
    )


def _supervised(run: Run, work: Callable[[Run], T]) -> T:
    return supervise(lambda control: work(run.under(control)), run.control)


def _in_session(run: Run, work: Callable[[Any], T]) -> T:
    def connected(run: Run) -> T:
        with run.database.session(run.control) as session:
            return work(session)

    return _supervised(run, connected)


def _move(command: Command, kind: TaskKind, job: Any, run: Run) -> None:
    if run.mode == "dry_run":
        from airflow_provider_sqoopy.cli import dry_run

        print(*_supervised(run, lambda run: dry_run.describe(job, run)), sep="\n")
    else:
        started = time.monotonic()
        summary = _supervised(run, lambda run: steps_of(kind).whole(job, run))
        _report("Exported" if kind == "export" else "Retrieved", summary, started)
        if "as-avrodatafile" in command and job.target.file_format == "avro" and not run.metastore:
            left_files.write_schema(command, run.storage.locate(summary["target"]))


def _report(verb: str, summary: Summary, started: float) -> None:
    """Scripts look for "Retrieved N records" and "--last-value V" in Sqoop's log."""
    details = [
        f"{name.replace('_', ' ')}: {value}" for name, value in summary.items() if value and name != "rows"
    ]
    log.info("Finished in %.1f s. %s", time.monotonic() - started, "; ".join(details))
    log.info("%s %d records.", verb, summary["rows"])
    if summary.get("last_value") is not None:
        log.info("The next increment starts from --last-value %s", summary["last_value"])


def _import_all(command: Command) -> None:
    import_of(command, "")  # Its refusals come before the password is asked for.
    run = _new_run(command, uses_hive="hive-import" in command)
    tables = _in_session(run, lambda session: session.table_names())
    for table in tables_to_import(tables, names(command, "exclude-tables") or []):
        log.info("Table %s", table)
        one = import_of(command, table)
        _move(one, *_job(one), replace(run, key=f"{run.key}/{table}"))


def _generate_code(command: Command) -> None:
    from airflow_provider_sqoopy.engine.jobs.imports.source import resolve_source

    chosen = {name: command.flags[name] for name in command.given("connect", "table", "query", "columns")}
    _, job = _job(Command("import", {**chosen, "target-dir": "."}, extras=command.extras))
    source = _in_session(_new_run(command, uses_hive=False), lambda session: resolve_source(job, session))
    left_files.write_jar(command, [column.name for column in source.imported])


def _create_hive_table(command: Command) -> None:
    from airflow_provider_sqoopy.cli import dry_run

    _, job = _job(replace(command, tool="import", flags={**command.flags, "hive-import": ""}))
    run = _new_run(command, uses_hive=True)
    _supervised(run, lambda run: dry_run.create_hive_table(job, run))


def _diff(command: Command) -> None:
    from airflow_provider_sqoopy.cli.diff_tool import diff_job
    from airflow_provider_sqoopy.engine.jobs.diff.steps import run_diff

    job = diff_job(command)
    run = _new_run(command, uses_hive=bool(job.target.hive_table))
    summary = _supervised(run, lambda run: run_diff(job, run, print))
    log.info("Compared %d records, and repaired %d.", summary["rows"], summary["repaired"])


def _merge(command: Command) -> None:
    from airflow_provider_sqoopy.engine.jobs.merge import DirectoryMerge
    from airflow_provider_sqoopy.engine.tables.base import Access

    storage, started = storage_of(command), time.monotonic()
    new_data, onto, target = (command.require(f) for f in ("new-data", "onto", "target-dir"))
    command.require("merge-key")
    key, text = names(command, "merge-key") or [], input_text(command)

    def merge(control: Control) -> Summary:
        access = Access(run_key=_new_key(), storage=storage, control=control)
        return DirectoryMerge(
            new_data=new_data,
            onto=onto,
            target=target,
            key=key,
            text=text,
            access=access,
            column_names=left_files.columns_in_jar(command),
        ).run()

    _report("Merged", supervise(merge, Control()), started)


def _new_key() -> str:
    return f"sqoopy-{uuid.uuid4().hex}"
