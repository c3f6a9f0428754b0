"""Sling as a peer, with nowhere to send telemetry or look for updates."""

import socket
from functools import cache
from importlib.resources import files
from platform import machine

from benchmarks.clients import server_url
from tests.services.process import LOOPBACK


@cache
def _dead_end():
    """A port of ours that takes no connection. Sling's update check has no switch, but obeys a proxy."""
    held = socket.socket()
    held.bind((LOOPBACK, 0))
    return held


def sling_command(server, table, target, home):
    """With its own Parquet writer. The other, DuckDB's command, downloads itself and an extension."""
    processor = "arm64" if machine() == "aarch64" else "amd64"
    program = files(f"sling_linux_{processor}") / "bin" / f"sling-linux-{processor}"
    proxy = "http://{}:{}".format(*_dead_end().getsockname())
    is_postgres = "scheme" in server
    settings = {
        "SLING_DISABLE_TELEMETRY": "true",
        "HTTPS_PROXY": proxy,
        "HTTP_PROXY": proxy,
        "HOME": home,
        "SLING_DUCKDB_COMPUTE": "false",
        "SLING_LOADED_AT_COLUMN": "false",
        "SOURCE": server_url(server) + "?sslmode=disable" * is_postgres,
    }
    stream = f"{'public' if is_postgres else server['database']}.{table}"
    arguments = [
        "--src-conn",
        "SOURCE",
        "--src-stream",
        stream,
        "--tgt-object",
        f"file://{target}/part.parquet",
    ]
    return ["env", "-i", *(f"{name}={value}" for name, value in settings.items()), program, "run", *arguments]
