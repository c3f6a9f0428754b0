"""The tasks that a translated script needs beside imports and exports."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from airflow.sdk import Context

from airflow_provider_sqoopy.engine.control import Control, supervise
from airflow_provider_sqoopy.engine.errors import TransientError
from airflow_provider_sqoopy.engine.formats.options import Text
from airflow_provider_sqoopy.operators.engine_task import KillableTask, failing_for_good

R = TypeVar("R")


def stop_after_failure(context: Context) -> None:
    """As the `pre_execute` of a mapped task, it fails each instance that comes after one which has failed."""
    own = context["ti"]
    states = own.get_task_states(own.dag_id, task_ids=[own.task_id], run_ids=[own.run_id])[own.run_id]
    for index in range(own.map_index or 0):
        if states.get(f"{own.task_id}_{index}") in ("failed", "up_for_retry"):
            # Not for good, so that this one is retried along with that one.
            raise TransientError(
                f"This was not run, since the script would have stopped when map index {index} failed. "
                "See that one's log, and then clear the failed tasks."
            )


class _ToolOperator(KillableTask):
    """Its work imports the engine when it runs, so that parsing a DAG loads neither Arrow nor a driver."""

    def supervised(self, work: Callable[[Control], R]) -> R:
        self._control = Control()
        with failing_for_good():
            return supervise(work, self._control)


class TableListOperator(_ToolOperator):
    """Return a database's tables and views, for `SqlImportOperator.partial(...).expand(table=...)`.

    :param conn_id: The database.
    :param exclude_tables: The exact names of those to leave out.
    """

    template_fields: Sequence[str] = ("conn_id", "exclude_tables")

    def __init__(self, *, conn_id: str, exclude_tables: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.conn_id = conn_id
        self.exclude_tables = exclude_tables

    def execute(self, context: Context) -> list[str]:
        from airflow_provider_sqoopy.hooks.database import database_from
        from airflow_provider_sqoopy.sqoop.all_tables import tables_to_import

        with failing_for_good():
            database = database_from(self.conn_id)

        def names(control: Control) -> list[str]:
            with database.session(control) as session:
                return tables_to_import(session.table_names(), self.exclude_tables)

        return self.supervised(names)


class MergeOperator(_ToolOperator):
    """Merge two directories by key into a new one, as `sqoop merge` does.

    :param new_data: The newer rows, which win.
    :param onto: The older rows.
    :param target_dir: Where the result goes. It must hold no data.
    :param merge_key: The key's columns, by name or by position from 1.
    :param text: The layout of text files that record none.
    :param storage_conn_id: The store of paths that have no scheme.
    """

    template_fields: Sequence[str] = ("new_data", "onto", "target_dir", "merge_key", "storage_conn_id")

    def __init__(
        self,
        *,
        new_data: str,
        onto: str,
        target_dir: str,
        merge_key: str | Sequence[str],
        text: Text | None = None,
        storage_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.new_data = new_data
        self.onto = onto
        self.target_dir = target_dir
        self.merge_key = merge_key
        self.text = text
        self.storage_conn_id = storage_conn_id

    def execute(self, context: Context) -> dict[str, Any]:
        from airflow_provider_sqoopy.engine.jobs.merge import DirectoryMerge
        from airflow_provider_sqoopy.engine.tables.base import Access
        from airflow_provider_sqoopy.hooks.storage import storage_from

        with failing_for_good():
            storage = storage_from(self.storage_conn_id)
        instance = context["ti"]
        run_key = f"{instance.dag_id}/{instance.run_id}/{self.task_id}[{instance.map_index}]"

        def merge(control: Control) -> dict[str, Any]:
            return DirectoryMerge(
                new_data=self.new_data,
                onto=self.onto,
                target=self.target_dir,
                key=[self.merge_key] if isinstance(self.merge_key, str) else self.merge_key,
                text=self.text or Text(),
                access=Access(run_key=run_key, storage=storage, control=control),
            ).run()

        summary = self.supervised(merge)
        self.log.info("Merged into %s. Rows: %s", summary["target"], f"{summary['rows']:,}")
        return dict(summary)


class AvroSchemaOperator(_ToolOperator):
    """Write the schemas of imported Avro files to the store, for Hive's `avro.schema.url`.

    :param schemas: Pairs of a directory and the .avsc file for it. A pair such as
        `["/raw/*", "/schemas/*.avsc"]` stands for each folder of a directory.
    :param storage_conn_id: The store of paths that have no scheme.
    """

    template_fields: Sequence[str] = ("schemas", "storage_conn_id")

    def __init__(
        self, *, schemas: Sequence[Sequence[str]], storage_conn_id: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.schemas = schemas
        self.storage_conn_id = storage_conn_id

    def execute(self, context: Context) -> None:
        from airflow_provider_sqoopy.engine.storage.base import is_hidden
        from airflow_provider_sqoopy.hooks.storage import storage_from
        from airflow_provider_sqoopy.sqoop.avro_schemas import schema_in

        with failing_for_good():
            storage = storage_from(self.storage_conn_id)
            for directory, file in self.schemas:
                folder = storage.locate(directory.removesuffix("/*"))
                folders = {file: folder}
                if directory.endswith("/*"):
                    folders = {
                        file.replace("*.avsc", f"{entry.name}.avsc"): folder / entry.name
                        for entry in folder.store.children(folder.path)
                        if entry.is_dir and not is_hidden(entry.name)
                        if any(data.name.endswith(".avro") for data in folder.store.data_files(entry.path))
                    }
                for url, source in folders.items():
                    target, schema = storage.locate(url), schema_in(source)
                    with target.store.open_write(target.path) as sink:
                        sink.write(schema.encode())
                    self.log.info("Wrote %s", target)
