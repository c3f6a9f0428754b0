"""A `mysql` connection, whose fields and extras mean what they do to Airflow's `MySqlHook`."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast, get_args

from airflow.sdk import Connection

from airflow_provider_sqoopy.engine.databases.mysql.session import MySqlDatabase
from airflow_provider_sqoopy.engine.databases.mysql.settings import MySqlSettings, Tls, TlsMode
from airflow_provider_sqoopy.engine.errors import import_extra
from airflow_provider_sqoopy.hooks.extras import FLAGS, Extras

_TLS_FILES = ("ca", "capath", "cert", "key", "cipher")
_TLS_EXTRAS = (
    *("ssl", "ssl_mode", "ssl_verify_cert", "ssl_verify_identity", "ssl_disabled", "tls_versions"),
    *(f"ssl_{name}" for name in _TLS_FILES),
)


def mysql_database(connection: Connection, reader: str) -> MySqlDatabase:
    extras = Extras(connection.conn_id, connection.extra_dejson)
    init_command = extras.text("init_command")
    settings = MySqlSettings(
        host=connection.host or MySqlSettings.host,
        port=connection.port or MySqlSettings.port,
        user=connection.login or "",
        password=_token_maker(connection) if extras.flag("iam") else connection.password or "",
        database=connection.schema or None,
        unix_socket=extras.text("unix_socket"),
        tls=_tls(extras),
        connect_timeout=extras.seconds("connect_timeout", MySqlSettings.connect_timeout),
        init_commands=(init_command,) if init_command else (),
        public_key_file=extras.text("server_public_key_path"),
        public_key_retrieval=not extras.flag("public_key_retrieval_disabled"),
        local_infile=not extras.flag("local_infile_disabled"),
    )
    return MySqlDatabase(settings, _hook(connection).get_conn if reader == "dbapi" else None)


def _hook(connection: Connection) -> Any:
    module = import_extra("airflow.providers.mysql.hooks.mysql", "mysql")
    return module.MySqlHook(mysql_conn_id=connection.conn_id, connection=connection)


def _token_maker(connection: Connection) -> Callable[[], str]:
    hook = _hook(connection)
    return lambda: str(hook.get_iam_token(connection)[0])


def _tls(extras: Extras) -> Tls:
    """mysqlclient's `ssl` and `ssl_mode`, or Connector/Python's `ssl_*`."""
    switch = FLAGS.get((extras.text("ssl") or "").lower())
    section = extras.section("ssl") if switch is None else Extras(extras.conn_id, {})
    if unknown := set(section.values) - {*_TLS_FILES, "check_hostname", "verify_mode"}:
        raise extras.error(f"ssl has no setting {', '.join(sorted(unknown))}. Use {', '.join(_TLS_FILES)}")
    for name in extras.values:
        if re.search("ssl|tls", name, re.IGNORECASE) and name not in _TLS_EXTRAS:
            raise extras.error(f"the extra {name} would be ignored. For TLS, use {', '.join(_TLS_EXTRAS)}")
    files: dict[str, Any] = {name: section.text(name) or extras.text(f"ssl_{name}") for name in _TLS_FILES}
    tls = Tls(**files, versions=tuple(re.findall(r"[\w.]+", extras.text("tls_versions") or "")))
    if mode := extras.text("ssl_mode"):
        mode = mode.upper().replace("-", "_")
        if mode not in get_args(TlsMode):
            raise extras.error(f"ssl_mode must be one of {', '.join(get_args(TlsMode))}")
        return replace(tls, mode=cast(TlsMode, mode))
    if extras.flag("ssl_verify_identity") or section.flag("check_hostname"):
        return replace(tls, mode="VERIFY_IDENTITY")
    if tls.ca or tls.capath or extras.flag("ssl_verify_cert") or section.flag("verify_mode"):
        return replace(tls, mode="VERIFY_CA")
    # An IAM token is sent as it is.
    if switch or any(files.values()) or section.values or extras.flag("iam"):
        return replace(tls, mode="REQUIRED")
    return replace(tls, mode="DISABLED" if extras.flag("ssl_disabled") else "PREFERRED")
