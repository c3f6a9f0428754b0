"""From a parsed command line to a kind of job and its options, for the command and for DAGs alike."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.command import Command
from airflow_provider_sqoopy.sqoop.export_options import export_options
from airflow_provider_sqoopy.sqoop.import_options import import_options, increment_options
from airflow_provider_sqoopy.sqoop.jdbc.url import endpoint_of

TaskKind = Literal["import", "increment", "export"]

OPERATORS: dict[TaskKind, str] = {
    "import": "SqlImportOperator",
    "increment": "IncrementalImportOperator",
    "export": "HiveExportOperator",
}
_NO_TASK = {
    "import-all-tables": "Map over the tables, with SqlImportOperator.partial(...).expand(table=[...])",
    "merge": "Use MergeOperator, or give the incremental import a --merge-key",
    "diff": "Use DiffOperator",
    "create-hive-table": "An import creates its Hive table, so leave this step out",
    "eval": "Use SQLExecuteQueryOperator",
    "job": "Give the command that the job saves: Airflow keeps the last value",
}


@dataclass(frozen=True)
class Task:
    kind: TaskKind
    options: dict[str, Any]
    """By the names of the operators' arguments."""


def task_for(command: Command, folder: Path = Path()) -> Task:
    kind: TaskKind
    if command.tool == "export":
        kind, options = "export", export_options(command)
    elif command.tool == "import":
        increment = increment_options(command)
        kind, options = "increment" if increment else "import", import_options(command) | increment
        options["tinyint1_is_bit"] = _has_bit_columns(command, folder)
    else:
        remedy = _NO_TASK.get(command.tool, "Leave this step out")
        raise OptionError(f"No operator does what {command.tool} does. {remedy}.")
    given = {name: value for name, value in options.items() if value is not None}
    return Task(kind, given)


def dag_task_for(command: Command, folder: Path = Path()) -> Task:
    """In a DAG, connections say where the servers are."""
    if "shard-hosts" in command:
        raise OptionError(
            "A DAG cannot take --shard-hosts. Remove it, and give conn_id a list of connections."
        )
    return task_for(command, folder)


def _has_bit_columns(command: Command, folder: Path) -> bool | None:
    """Whether Sqoop would write TINYINT(1) as true and false. Its direct mode writes numbers."""
    if "direct" in command and not command.given("query", "columns"):
        return None
    if "connect" not in command:
        return True
    endpoint = endpoint_of(command, folder)
    return (endpoint.product == "mysql" and endpoint.flag("tinyInt1isBit") is not False) or None
