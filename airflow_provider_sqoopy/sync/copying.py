"""Copying the tables of a batch, so that one which fails stops no other."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.shared_log import read_logs_once
from airflow_provider_sqoopy.engine.errors import CancelledError, PermanentError, TransientError
from airflow_provider_sqoopy.engine.jobs.imports.plan import ReadingPlan
from airflow_provider_sqoopy.engine.jobs.run import Plan, Run, Summary
from airflow_provider_sqoopy.sync.arguments import Options, job_of
from airflow_provider_sqoopy.sync.batches import TableBatch
from airflow_provider_sqoopy.sync.dated_targets import require_hidden_as_before, with_parent_folder
from airflow_provider_sqoopy.sync.inventory import DatabasesOf
from airflow_provider_sqoopy.sync.results import TableResult
from airflow_provider_sqoopy.sync.sources import source_of, with_rules
from airflow_provider_sqoopy.sync.tables import Render, SyncedTable
from airflow_provider_sqoopy.sync.targets import require_no_names_in_clear, require_own_target, target_of

log = logging.getLogger(__name__)

Copy = Callable[[SyncedTable, Options], Summary]
"""Runs one table's job, given its whole arguments."""


def copy_tables(
    batch: TableBatch, copy: Copy, databases_of: DatabasesOf, render: Render, control: Control
) -> Iterator[TableResult]:
    with read_logs_once(batch.logged):
        for table in batch.tables:
            control.check()
            started, result = time.monotonic(), TableResult(name=table.name, mode=table.mode)
            try:
                if table.problem:
                    raise (TransientError if table.may_pass else PermanentError)(table.problem)
                options = _as_of_now(table, databases_of, render, control)
                result = replace(
                    result,
                    target=target_of(job_of(options)),
                    summary=dict(copy(with_parent_folder(table, render), options)),
                )
            except CancelledError:
                raise
            except Exception as error:
                is_known = isinstance(error, PermanentError | TransientError)
                message = str(error) if is_known else f"{type(error).__name__}: {error}"
                result = replace(result, error=message, may_retry=not isinstance(error, PermanentError))
                log.debug("Where %s failed:", table.name, exc_info=error)
            yield replace(result, seconds=time.monotonic() - started)


def _as_of_now(table: SyncedTable, databases_of: DatabasesOf, render: Render, control: Control) -> Options:
    """The table may have gained or lost a column since it was planned."""
    options = table.rendered(render)
    if not table.rules:
        return options
    source = None
    for server, database in databases_of(options).items():
        with database.session(control) as session:
            if source := source_of(options, server, session):
                break
    return with_rules(table, options, source)


def guarded(run: Run, table: SyncedTable, options: Options, connection: str) -> Run:
    """A run that stops before it reads a column that the file withholds, or writes to another's target.

    `connection` names the table's server in a way that outlasts a failover.
    """
    # A list of connections may get another first one.
    run = replace(run, connection="" if run.shard_databases else connection)

    def check(plan: Plan) -> None:
        if isinstance(plan, ReadingPlan):
            _check_plan(plan, run, table, options)
        run.show_plan(plan)

    return replace(run, show_plan=check, mirrors=table.is_full_copy)


def _check_plan(plan: ReadingPlan, run: Run, table: SyncedTable, options: Options) -> None:
    plain = [column.name for column in plan.source.imported if plan.source.is_plain(column.name)]
    others = [name for name in plain if name not in options.get("mask", ())]
    for rule in table.rules:
        if rule.withholds and rule.among(others):
            raise TransientError(f"{table.name} has just gained the column {rule.column!r}. Run it again.")
    snapshot = plan.table(run).snapshot()
    require_no_names_in_clear(plan, snapshot)
    require_hidden_as_before(plan, run, table)
    is_asked = table.takes_over or table.options.get("if_exists") == "overwrite"
    increment = getattr(plan.job, "increment", None)
    if not (is_asked or (increment and (increment.full_refresh or increment.accept_changes))):
        require_own_target(plan, run, snapshot)
