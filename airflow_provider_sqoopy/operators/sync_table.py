"""One table of a sync file as an import operator, which runs inside a task that it shares with others."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import Context

from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.operators.importing import ImportingOperator
from airflow_provider_sqoopy.operators.incremental import IncrementalImportOperator
from airflow_provider_sqoopy.operators.sql_import import SqlImportOperator
from airflow_provider_sqoopy.operators.wiring import Wiring
from airflow_provider_sqoopy.sync.arguments import Options, as_object, is_template
from airflow_provider_sqoopy.sync.names import as_task_id
from airflow_provider_sqoopy.sync.tables import SyncedTable

if TYPE_CHECKING:
    from airflow_provider_sqoopy.engine.jobs.run import Run

R = TypeVar("R")


class _Unmapped:
    """A task instance without its index, which passes to other tables as the list of tables changes."""

    map_index = -1

    def __init__(self, instance: object) -> None:
        self._instance = instance

    def __getattr__(self, name: str) -> Any:
        return getattr(self._instance, name)


class TableOperator(ImportingOperator):
    """It is in no DAG. Its run's key, Variable and metrics are those of a task named like the table."""

    synced: SyncedTable
    whole_options: Options
    _dag_id = ""

    @property
    def dag_id(self) -> str:
        return self._dag_id or super().dag_id

    def copy(self, context: Context) -> dict[str, Any]:
        self._dag_id = context["ti"].dag_id
        # Airflow wraps execute in a warning for any operator that is not the task's own.
        execute = inspect.unwrap(type(self).execute)
        try:
            summary: dict[str, Any] = execute(self, {**context, "ti": _Unmapped(context["ti"])})
        except AirflowFailException as error:
            raise PermanentError(str(error)) from None
        return summary

    def publish(self, wiring: Wiring, step: Callable[["Run"], R]) -> R:
        from airflow_provider_sqoopy.sync.copying import guarded

        table, options = self.synced, self.whole_options
        connection = f"the connection {wiring.conn_id!r}"
        return super().publish(wiring, lambda run: step(guarded(run, table, options, connection)))


class _Import(TableOperator, SqlImportOperator):
    pass


class _Increment(TableOperator, IncrementalImportOperator):
    pass


def operator_for(table: SyncedTable, options: Options) -> TableOperator:
    """`options` are rendered. An increment also needs the templates, to tell an edit from another day."""
    arguments = {name: as_object(name, value) for name, value in options.items()}
    templates = {
        name: value for name, value in table.options.items() if is_template(value) and name in options
    }
    kind: Any = _Increment if options.get("incremental") else _Import
    operator: TableOperator = kind(task_id=as_task_id(table.name), **{**arguments, **templates})
    for name in templates:
        setattr(operator, name, arguments[name])
    operator.synced, operator.whole_options = table, options
    return operator
