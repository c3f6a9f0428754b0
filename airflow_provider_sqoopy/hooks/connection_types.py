"""The hooks behind the connection forms. A test reaches the server as a task would, and writes nothing."""

from typing import Any, ClassVar

from airflow.sdk import BaseHook

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.errors import OptionError, SqoopyError
from airflow_provider_sqoopy.engine.plurals import counted
from airflow_provider_sqoopy.hooks.forms import FORMS

# The engine is imported on use: Airflow loads every hook to list the types.


class FormHook(BaseHook):
    conn_name_attr = "conn_id"
    conn_type: ClassVar[str]
    hook_name: ClassVar[str]

    def __init__(self, conn_id: str) -> None:
        super().__init__()
        self.conn_id = conn_id

    def __init_subclass__(cls, conn_type: str | None = None) -> None:
        if conn_type:
            form = FORMS[conn_type]
            cls.conn_type, cls.hook_name = conn_type, form.title
            # Airflow 3.1 looks for this on the class itself. Later releases read the provider's info.
            cls.get_ui_field_behaviour = staticmethod(lambda: form.behaviour("_"))  # type: ignore[method-assign]

    def test_connection(self) -> tuple[bool, str]:
        try:
            return True, self.reach()
        except (SqoopyError, OSError) as error:
            return False, str(error)

    def reach(self) -> str:
        """Ask the server something, and say what it answered."""
        raise NotImplementedError


class _DatabaseHook(FormHook):
    def get_conn(self) -> Any:
        from airflow_provider_sqoopy.hooks.database import database_from

        return database_from(self.conn_id)

    def reach(self) -> str:
        database = self.get_conn()
        with database.session(Control()) as session:
            if self.conn_type == "mysql" and not self.get_connection(self.conn_id).schema:
                return f"Logged in to {database.label}. No database is set, so name tables as schema.table."
            return f"{database.label} has {counted(len(session.table_names()), 'table')} for this account."


class _StoreHook(FormHook):
    def get_conn(self) -> Any:
        from airflow_provider_sqoopy.hooks.storage import storage_from

        return storage_from(self.conn_id)

    def reach(self) -> str:
        storage = self.get_conn()
        if storage.default.endswith("://"):
            label = FORMS[self.conn_type].fields["schema"][0]
            raise OptionError(f"There is nothing to test without a {label.lower()}. Fill in {label}.")
        root = storage.locate("/")
        if not root.store.stat(root.path):
            raise OptionError(f"{root} does not exist. Check the connection's fields.")
        return f"Reached {root}"


class MySqlConnectionHook(_DatabaseHook, conn_type="mysql"): ...


class SqlServerConnectionHook(_DatabaseHook, conn_type="mssql"): ...


class SqliteConnectionHook(_DatabaseHook, conn_type="sqlite"): ...


class HdfsHook(_StoreHook, conn_type="hdfs"): ...


class WebHdfsConnectionHook(_StoreHook, conn_type="webhdfs"): ...


class S3ConnectionHook(_StoreHook, conn_type="aws"): ...


class GcsConnectionHook(_StoreHook, conn_type="google_cloud_platform"): ...


class WasbConnectionHook(_StoreHook, conn_type="wasb"): ...


class AdlsConnectionHook(_StoreHook, conn_type="adls"): ...


class MetastoreConnectionHook(FormHook, conn_type="hive_metastore"):
    def get_conn(self) -> Any:
        from airflow_provider_sqoopy.hooks.metastore import metastore_from

        return metastore_from(self.conn_id)

    def reach(self) -> str:
        from airflow_provider_sqoopy.engine.tables.hive.metastore import open_metastore

        with open_metastore(self.get_conn(), Control()) as metastore:
            return f"The metastore has {counted(len(metastore.call('get_all_databases')), 'database')}."


class IcebergConnectionHook(FormHook, conn_type="iceberg"):
    def get_conn(self) -> Any:
        from airflow_provider_sqoopy.hooks.catalog import catalog_from

        return catalog_from(self.conn_id)

    def reach(self) -> str:
        from airflow_provider_sqoopy.engine.storage.resolve import Storage
        from airflow_provider_sqoopy.engine.tables.base import Access
        from airflow_provider_sqoopy.engine.tables.iceberg.catalogs.choosing import open_catalog
        from airflow_provider_sqoopy.engine.tables.iceberg.settings import IcebergName

        access = Access(
            run_key="", storage=Storage(), control=Control(), catalog=self.get_conn(), read_only=True
        )
        catalog = open_catalog(None, IcebergName.parse("sqoopy.connection_test"), access)
        catalog.load()  # "No such table" is an answer too.
        return f"Reached the catalog {catalog.label}"
