"""Any other connection whose hook is a `DbApiHook`. The hook connects, so its TLS settings hold."""

import re
from typing import Any

from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import Connection

from airflow_provider_sqoopy.engine.databases.dbapi.driver_session import DriverDatabase, is_kind
from airflow_provider_sqoopy.engine.databases.dbapi.probing_session import ProbedDialect, ProbingSession
from airflow_provider_sqoopy.engine.databases.dbapi.reflection import Reflection
from airflow_provider_sqoopy.engine.databases.sqlserver.dialect import SqlServerDialect
from airflow_provider_sqoopy.engine.databases.sqlserver.session import SqlServerSession
from airflow_provider_sqoopy.engine.errors import OptionError, TransientError, import_extra
from airflow_provider_sqoopy.hooks.extras import Extras

SQL_SERVER_PORT = 1433


def hook_database(connection: Connection, reader: str = "dbapi") -> DriverDatabase:
    if connection.conn_type == "mssql":
        import_extra("airflow.providers.microsoft.mssql.hooks.mssql", "sqlserver")
    hook, extras = _hook(connection), Extras(connection.conn_id, connection.extra_dejson)
    driver = (extras.text("driver") or extras.text("Driver") or "").lower()
    is_sql_server = (
        connection.conn_type == "mssql" or "sql server" in driver or extras.text("dialect") == "mssql"
    )

    def open_driver() -> Any:
        # A hook may keep its connection, so each gets a hook of its own.
        own = _hook(connection)
        opened = _pymssql_connection(own) if connection.conn_type == "mssql" else own.get_conn()
        if own.supports_autocommit:
            own.set_autocommit(opened, is_sql_server)
        return opened

    if is_sql_server:
        dialect = SqlServerDialect("%s" if connection.conn_type == "mssql" else "?")
        return DriverDatabase(SqlServerSession, open_driver, _label("mssql", connection), dialect)
    kind = connection.conn_type or "sql"
    opener, _, closer = hook.escape_word_format.partition("{}")
    reflection = Reflection(lambda: str(hook.get_sqlalchemy_engine().url.drivername), open_driver)
    standard = ProbedDialect(kind, (opener or '"', closer or '"'), extras.text("placeholder"), reflection)
    return DriverDatabase(ProbingSession, open_driver, _label(kind, connection), standard)


def _pymssql_connection(hook: Any) -> Any:
    connection = hook.connection
    # The hook would send an empty port as the word None.
    connection.port = connection.port or SQL_SERVER_PORT
    try:
        return hook.get_conn()
    except Exception as error:
        if not is_kind(error, "OperationalError"):
            raise
        raise TransientError(
            f"Cannot connect to {_label('mssql', connection)}: {_freetds_message(error)}. "
            "Check the connection's host, port, login, password and database."
        ) from None


def _freetds_message(error: Exception) -> str:
    """pymssql gives a number and some lines of bytes, some of which are only headings."""
    match error.args:
        case [(_, bytes(message))] | [_, bytes(message)]:
            lines = re.split(r"DB-Lib error message.*|\n", message.decode(errors="replace"))
            return "; ".join(dict.fromkeys(line.rstrip(".") for line in lines if line))
    return str(error)


def _hook(connection: Connection) -> Any:
    if connection.conn_type in (None, "generic"):
        raise OptionError(
            f"Connection {connection.conn_id!r} has the type 'generic', which does not say what database it "
            "is. Change its type to mysql, postgres or another database's."
        )
    try:
        hook = connection.get_hook()  # type: ignore[no-untyped-call]
    except Exception as error:
        raise OptionError(
            f"Connection {connection.conn_id!r} has the type {connection.conn_type!r}, for which Airflow "
            f"has no hook ({error}). Install that type's provider, or correct the type."
        ) from error
    if not isinstance(hook, DbApiHook):
        raise OptionError(
            f"Connection {connection.conn_id!r} has the type {connection.conn_type!r}, whose hook is not a "
            "DbApiHook. Name a database's connection."
        )
    return hook


def _label(kind: str, connection: Connection) -> str:
    host = connection.host or "localhost"
    # A JDBC connection's host is a whole URL, which may hold a password.
    address = (
        connection.conn_id
        if set(host) & set("/;@=?")
        else host + f":{connection.port}" * bool(connection.port)
    )
    return f"{kind}://{address}/{connection.schema or ''}"
