"""`sqoopy sync`."""

import datetime as dt
import logging
import os
import shlex
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from airflow_provider_sqoopy.cli import dry_run
from airflow_provider_sqoopy.cli.sync_connections import SyncConnections
from airflow_provider_sqoopy.cli.sync_templates import dag_setting, renderer
from airflow_provider_sqoopy.cli.terminal import show_progress, show_tables_done
from airflow_provider_sqoopy.engine.control import Control, run_parallel, supervise
from airflow_provider_sqoopy.engine.errors import OptionError, PermanentError, storage_errors
from airflow_provider_sqoopy.engine.jobs.imports.job import RunDates
from airflow_provider_sqoopy.engine.jobs.kinds import steps_of
from airflow_provider_sqoopy.engine.jobs.run import Summary
from airflow_provider_sqoopy.engine.plurals import counted
from airflow_provider_sqoopy.sqoop.command import Command
from airflow_provider_sqoopy.sqoop.values import names
from airflow_provider_sqoopy.sync.arguments import Options, job_of
from airflow_provider_sqoopy.sync.batches import TableBatch, in_batches
from airflow_provider_sqoopy.sync.copying import copy_tables, guarded
from airflow_provider_sqoopy.sync.file import read_sync_file
from airflow_provider_sqoopy.sync.names import as_task_id
from airflow_provider_sqoopy.sync.planning import ONE_RUN, chosen, plan_tables
from airflow_provider_sqoopy.sync.results import TableResult, closing_table, failures_of
from airflow_provider_sqoopy.sync.tables import SyncedTable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _InTargetOnly:
    """A last value with no Variable. It has the name that Airflow would give it, so either can go on."""

    name: str

    def read(self) -> None:
        return None

    def write(self, text: str) -> None:
        pass


def file_operand(command: Command) -> Path | None:
    files = [word for word in command.extras if word != "--"]
    if len(files) > 1:
        raise OptionError(f"{command.tool} takes one file. Put quotes round a value that has spaces.")
    return Path(files[0]) if files else None


def sync(command: Command) -> None:
    if not (path := file_operand(command)):
        raise OptionError("sync needs a file: sqoopy sync FILE --connect URL. sqoopy init drafts one.")
    with _engine_logging_only_warnings():
        _Sync(command, path).run()


class _Sync:
    def __init__(self, command: Command, path: Path) -> None:
        self._command = command
        self._file = read_sync_file(path)
        self._zone = str(dag_setting(self._file, "timezone") or "UTC")
        self._moment = _moment(command.get("date"), self._zone)
        self._run_id = f"sqoopy-{uuid.uuid4().hex}"
        self._render = renderer(self._file, self._moment, self._run_id)
        self._connections = SyncConnections(command, self._file)
        self._is_dry = "dry-run" in command
        self._results: list[TableResult] = []
        self._plans: dict[str, list[str]] = {}
        self._lock = threading.Lock()
        self._total = 0

    def run(self) -> None:
        started, databases_of = time.monotonic(), self._connections.databases_of
        planned = supervise(
            lambda inner: plan_tables(self._file, databases_of, self._render, inner), Control()
        )
        once = [name for name in ONE_RUN if name.replace("_", "-") in self._command]
        tables = chosen(planned, names(self._command, "tables") or (), once)
        self._total = len(tables)
        # A small table's time goes to round trips, so as many run at once as there may be connections.
        narrow = [table for table in tables if _reads_on_one_connection(table)]
        wide = [table for table in tables if not _reads_on_one_connection(table)]
        log.info("Found %s.", counted(self._total, "table"))
        try:
            run_parallel(self._copy_batch, in_batches(wide, planned), self._file.tables_at_once, Control())
            run_parallel(self._copy_batch, in_batches(narrow, planned), self._file.max_connections, Control())
        finally:
            show_tables_done(None)
            for name, lines in sorted(self._plans.items()):
                print(name, *(f"  {line}" for text in lines for line in text.splitlines()), "", sep="\n")
            print(*closing_table(self._results), sep="\n", flush=True)
        if failures := failures_of(self._results):
            raise PermanentError(failures)
        rows = counted(sum(result.summary.get("rows", 0) for result in self._results), "row")
        if self._is_dry:
            log.info("This was a dry run, and nothing was written.")
        else:
            log.info(
                "Copied %s of %s in %.1f s.", rows, counted(self._total, "table"), time.monotonic() - started
            )

    def _copy_batch(self, batch: TableBatch, control: Control) -> None:
        def copy(table: SyncedTable, options: Options) -> Summary:
            with storage_errors():
                return self._copy(table, options, control)

        results = copy_tables(batch, copy, self._connections.databases_of, self._render, control)
        for result in map(_with_flags, results):
            with self._lock:
                self._results.append(result)
                done = len(self._results)
                if result.error:
                    log.error("[%d/%d] %s", done, self._total, result)
                elif not self._is_dry:
                    log.info("[%d/%d] %s", done, self._total, result)
                show_tables_done((done, self._total))

    def _copy(self, table: SyncedTable, options: Options, control: Control) -> Summary:
        name = as_task_id(table.name)
        run = replace(
            self._connections.run_for(options, f"{self._file.dag_id}/{self._run_id}/{name}"),
            control=control,
            show_progress=lambda progress: show_progress(progress, f"{table.name}: "),
        )
        if is_increment := bool(options.get("incremental")):
            variable = options.get("variable") or f"sqoopy.{self._file.dag_id}.{name}"
            run = replace(run, last_value=_InTargetOnly(variable), templates=table.templates)
        dates: dict[str, Any] = {"timezone": self._zone, "run_dates": RunDates(moment=self._moment)}
        job = job_of(dates | options if options.get("period") else options)
        # Without Airflow, a connection's id means something only within its file.
        connection = f"{options.get('conn_id') or 'the connection'} of {os.path.abspath(self._file.path)}"
        run = guarded(run, table, options, connection)
        if not self._is_dry:
            return steps_of("increment" if is_increment else "import").whole(job, run)
        self._plans[table.name] = dry_run.describe(job, run)
        return {}


def _with_flags(result: TableResult) -> TableResult:
    """A remedy for one run is a flag here. The others are arguments in the file, as the engine names them."""
    error = result.error
    for name in ONE_RUN:
        error = error.replace(
            f"{name}=True", f"--{name.replace('_', '-')} --tables {shlex.quote(result.name)}"
        )
    return replace(result, error=error)


def _reads_on_one_connection(table: SyncedTable) -> bool:
    return table.options.get("num_mappers") == 1 and not table.follows_log


def _moment(text: str | None, zone: str) -> dt.datetime:
    if zone not in available_timezones():
        raise OptionError(f"{zone!r} is not a time zone. Write one like Asia/Shanghai.")
    if text is None:
        return dt.datetime.now(dt.UTC).replace(microsecond=0)
    try:
        moment = dt.datetime.fromisoformat(text)
    except ValueError:
        raise OptionError(f"--date takes a date or a time, such as 2024-01-31, not {text!r}.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)


@contextmanager
def _engine_logging_only_warnings() -> Iterator[None]:
    """Each table's plan would bury the progress. --verbose shows them."""
    engine = logging.getLogger("airflow_provider_sqoopy.engine")
    before = engine.level
    if not log.isEnabledFor(logging.DEBUG):
        engine.setLevel(logging.WARNING)
    try:
        yield
    finally:
        engine.setLevel(before)
