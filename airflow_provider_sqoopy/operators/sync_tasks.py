"""The tasks of a sync file's DAG. They load Arrow and the drivers only once they run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSkipException
from airflow.sdk import Asset, AssetAlias, BaseOperator, Context

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.control import Control, supervise
from airflow_provider_sqoopy.engine.errors import OptionError, TransientError
from airflow_provider_sqoopy.engine.plurals import counted
from airflow_provider_sqoopy.operators.datasets import DatasetName
from airflow_provider_sqoopy.operators.engine_task import KillableTask, failing_for_good, max_mapped_tasks
from airflow_provider_sqoopy.operators.sync_table import TableOperator, operator_for
from airflow_provider_sqoopy.sync.arguments import Options
from airflow_provider_sqoopy.sync.batches import TableBatch, in_batches
from airflow_provider_sqoopy.sync.file import SyncFile, read_sync_file
from airflow_provider_sqoopy.sync.results import TableResult, closing_table, failures_of
from airflow_provider_sqoopy.sync.tables import Render, SyncedTable

if TYPE_CHECKING:
    from airflow_provider_sqoopy.engine.databases.base import Database
    from airflow_provider_sqoopy.sync.inventory import DatabasesOf

RESULTS_KEY = "results"


class _FileTask(KillableTask):
    template_ext: Sequence[str] = (".sql",)

    def __init__(self, *, path: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.path = path

    def renderer(self, context: Context) -> Render:
        """Each text is rendered once, so that 400 tables do not fetch one Variable 400 times."""
        environment = context["dag"].get_template_env()
        return cache(lambda text: self.render_template(text, context, environment))

    def planned(self, file: SyncFile, context: Context, control: Control) -> list[TableBatch]:
        from airflow_provider_sqoopy.sync.planning import ONE_RUN, chosen, plan_tables

        render, params = self.renderer(context), context["params"]
        tables = supervise(lambda inner: plan_tables(file, _databases(), render, inner), control)
        wanted = chosen(tables, params.get("tables") or (), [name for name in ONE_RUN if params.get(name)])
        return in_batches(wanted, tables, max_mapped_tasks())


def _databases() -> "DatabasesOf":
    from airflow_provider_sqoopy.hooks.database import database_from

    named = cache(database_from)

    def databases_of(options: Options) -> "dict[str, Database]":
        if not (given := options.get("conn_id")):
            raise OptionError("No conn_id is given. Add the database's connection to defaults.")
        return {"": named(given)} if isinstance(given, str) else {name: named(name) for name in given}

    return databases_of


class FindTablesOperator(_FileTask):
    """Lists the file's tables, checks the file against them, and shares them out among tasks."""

    def execute(self, context: Context) -> list[dict[str, Any]]:
        self._control = Control()
        with failing_for_good():
            file = read_sync_file(Path(self.path))
            batches = self.planned(file, context, self._control)
        tables = [table for batch in batches for table in batch.tables]
        self.log.info("Found %s, for %s.", counted(len(tables), "table"), counted(len(batches), "task"))
        for table in tables:
            if table.problem:
                self.log.warning("%s cannot be copied. %s", table.name, table.problem)
        digest = file.digest
        # As one string: a name may hold characters that PostgreSQL's JSON type refuses.
        return [{"label": b.label, "file": digest, "tables": serial.dumps(b).decode()} for b in batches]


class CopyTablesOperator(_FileTask):
    """Copies a batch of tables, each as if it were a task of its own."""

    def __init__(self, *, path: str, batch: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(path=path, **kwargs)
        self.batch = batch
        self._operators: list[TableOperator] = []

    def execute(self, context: Context) -> None:
        from airflow_provider_sqoopy.sync.copying import copy_tables

        def copy(table: SyncedTable, options: Options) -> dict[str, Any]:
            self.log.info("Table %s", table.name)
            self._operators.append(operator := operator_for(table, options))
            with control.on_cancel(operator.on_kill):
                return operator.copy(context)

        self._control = control = Control()
        self._operators, results = [], []
        with failing_for_good():
            batch = self._current_batch(context, control)
        try:
            for result in copy_tables(batch, copy, _databases(), self.renderer(context), control):
                results.append(result)
        finally:
            context["ti"].xcom_push(RESULTS_KEY, serial.dumps(results).decode())
        self.log.info("%s", "\n".join(closing_table(results)))
        if failed := [result for result in results if result.error]:
            message = "\n".join([failures_of(results), *map(str, failed)])
            raise (
                TransientError(message) if any(r.may_retry for r in failed) else AirflowFailException(message)
            )

    def _current_batch(self, context: Context, control: Control) -> TableBatch:
        """A task that is cleared after a repair, of the file or of a table, sees the repair."""
        batch, file = serial.loads(TableBatch, self.batch["tables"]), read_sync_file(Path(self.path))
        if file.digest == self.batch["file"] and not any(table.problem for table in batch.tables):
            return batch
        now = {table.name: table for other in self.planned(file, context, control) for table in other.tables}
        gone = "The file now selects other tables. Clear find_tables, with its downstream tasks."
        tables = (now.get(table.name) or replace(table, problem=gone) for table in batch.tables)
        return replace(batch, tables=tuple(tables))

    def get_openlineage_facets_on_complete(self, task_instance: object) -> Any:
        from airflow.providers.openlineage.extractors import OperatorLineage

        each = [o.get_openlineage_facets_on_complete(task_instance) for o in self._operators]
        return OperatorLineage(
            inputs=[dataset for lineage in each if lineage for dataset in lineage.inputs],
            outputs=[dataset for lineage in each if lineage for dataset in lineage.outputs],
        )


class ReportTablesOperator(BaseOperator):
    """Logs one line for each table, and sends the asset events of those that were copied."""

    def execute(self, context: Context) -> dict[str, Any]:
        batches = context["ti"].xcom_pull(task_ids="find_tables", map_indexes=-1) or []
        results = [
            result for index, batch in enumerate(batches) for result in _results(context, index, batch)
        ]
        self.log.info("%s", "\n".join([*closing_table(results), failures_of(results)]))
        copied = [result for result in results if not result.error]
        if not copied:
            raise AirflowSkipException("No table was copied.")
        summary: dict[str, Any] = {
            "tables": len(copied),
            "rows": sum(result.summary["rows"] for result in copied),
            "failed": sorted(result.name for result in results if result.error),
        }
        for outlet in self.outlets:
            if isinstance(outlet, AssetAlias):
                for result in copied:
                    asset = Asset(DatasetName.of_directory(result.summary["target"]).uri)
                    context["outlet_events"][outlet].add(asset, result.summary)
            elif isinstance(outlet, Asset):
                context["outlet_events"][outlet].extra.update(summary)
        return summary


def _results(context: Context, index: int, batch: dict[str, Any]) -> list[TableResult]:
    text = context["ti"].xcom_pull(task_ids="copy", key=RESULTS_KEY, map_indexes=index)
    found = {result.name: result for result in serial.loads(list[TableResult], text or "[]")}
    unknown = "Its task ended without a result. See that task's log."
    return [
        found.get(table.name) or TableResult(name=table.name, mode=table.mode, error=unknown)
        for table in serial.loads(TableBatch, batch["tables"]).tables
    ]


class SyncDoneOperator(BaseOperator):
    """Succeeds only if every table was copied, so it gives the run its state."""

    def execute(self, context: Context) -> None:
        self.log.info("Every table was copied.")
