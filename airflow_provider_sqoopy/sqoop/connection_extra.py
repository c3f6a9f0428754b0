"""The parameters of a JDBC URL, as the extra of an Airflow connection."""

import json
from typing import Any

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.jdbc.mysql import mysql_settings
from airflow_provider_sqoopy.sqoop.jdbc.postgres import libpq_extra
from airflow_provider_sqoopy.sqoop.jdbc.url import Endpoint


def connection_extra(endpoint: Endpoint) -> str:
    """JSON for the parameters that bear on security or on data; "" if there are none."""
    extra = _mysql_extra(endpoint) if endpoint.product == "mysql" else _plain_extra(endpoint)
    return json.dumps(extra) if extra else ""


def _mysql_extra(endpoint: Endpoint) -> dict[str, Any]:
    settings = mysql_settings(endpoint)
    if len(settings.init_commands) > 1:
        raise OptionError(
            "An Airflow connection runs one statement at its start, and this URL has two. Move the settings "
            "of initSql to sessionVariables."
        )
    tls = settings.tls
    extra = {
        "ssl_mode": tls.mode not in ("PREFERRED", "DISABLED") and tls.mode,
        "ssl": {name: path for name, path in (("ca", tls.ca), ("cert", tls.cert)) if path},
        "tls_versions": ",".join(tls.versions),
        "server_public_key_path": settings.public_key_file,
        "public_key_retrieval_disabled": not settings.public_key_retrieval,
        "local_infile_disabled": not settings.local_infile,
        "unix_socket": settings.unix_socket,
        "init_command": "".join(settings.init_commands),
    }
    return {name: value for name, value in extra.items() if value}


def _plain_extra(endpoint: Endpoint) -> dict[str, Any]:
    parameters = libpq_extra(endpoint) if endpoint.product == "postgres" else endpoint.parameters
    return {name: value for name, value in parameters.items() if "password" not in name}
