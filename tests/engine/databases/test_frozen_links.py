"""A link that stops moving while TCP stays up, as behind a stuck proxy."""

import logging
import select
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from airflow_provider_sqoopy.engine import control
from airflow_provider_sqoopy.engine.databases import watchdog
from airflow_provider_sqoopy.engine.databases.sql import sql
from airflow_provider_sqoopy.engine.errors import TransientError
from airflow_provider_sqoopy.hooks.database import database_from
from tests.engine.jobs.exports.helpers import Exporter
from tests.fixtures.mysql import IN_MATRIX
from tests.helpers import ids_in, run_import
from tests.services.process import LOOPBACK, wait_until

ROWS = 20_000


class Freezer(socketserver.ThreadingTCPServer):
    """Leads to a server. The first connection to carry `after` bytes freezes; with `everything`, all do."""

    daemon_threads = True

    def __init__(self, port, after, everything=False):
        super().__init__((LOOPBACK, 0), socketserver.BaseRequestHandler)
        self.port, self._target = self.server_address[1], port
        self._after, self._everything = after, everything
        self.frozen, self._ended = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self._ended.set()
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        carried = 0
        with socket.create_connection((LOOPBACK, self._target)) as server, suppress(ConnectionError):
            while True:
                for source in select.select([client, server], [], [])[0]:
                    carried += len(data := source.recv(1 << 16))
                    if self._everything if self.frozen.is_set() else carried > self._after:
                        self.frozen.set()
                        self._ended.wait()
                    if not data or self._ended.is_set():
                        return
                    (server if source is client else client).sendall(data)


@pytest.fixture(params=["mariadb", pytest.param("mysql", marks=IN_MATRIX), "postgres"])
def server(request, start_mysql, monkeypatch):
    monkeypatch.setattr(watchdog, "QUIET_SECONDS", 0.25)
    if request.param == "postgres":
        db, numbers = (
            request.getfixturevalue("debian_postgres").new_database(),
            f"generate_series(1, {ROWS}) seq",
        )
    else:
        db = start_mysql(request.param).new_database()
        numbers = db.numbers(ROWS)
    db.run("CREATE TABLE t (id INT PRIMARY KEY, pad TEXT)")
    db.run(f"INSERT INTO t SELECT seq, REPEAT('x', 99) FROM {numbers}")
    db.scheme = "postgresql" if request.param == "postgres" else "mysql"
    return db


def test_an_import_logs_a_frozen_link_and_reads_again(server, target, caplog):
    with Freezer(server.server.port, after=500_000) as link:
        run_import(server.engine(port=link.port), target, num_mappers=1)
    assert ids_in(target) == list(range(1, ROWS + 1))
    assert "The server has sent nothing for" in caplog.text
    assert "The link to the database is frozen" in caplog.text


@pytest.mark.parametrize("sslmode", ["disable", "require"])
def test_postgres_is_watched_with_and_without_tls(debian_postgres, monkeypatch, target, caplog, sslmode):
    monkeypatch.setattr(watchdog, "QUIET_SECONDS", 0.25)
    query = f"SELECT id, REPEAT('x', 99) pad FROM generate_series(1, {ROWS}) id"
    with Freezer(debian_postgres.port, after=500_000) as link:
        run_import(
            debian_postgres.new_database().engine(port=link.port, sslmode=sslmode), target, query=query
        )
    assert ids_in(target) == list(range(1, ROWS + 1))
    assert "The link to the database is frozen" in caplog.text


def test_the_hooks_own_driver_is_watched_too(server, add_connection, target, caplog):
    slow = "length(pg_sleep(1.3)::text)" if server.scheme == "postgresql" else "SLEEP(1.3)"
    with Freezer(server.server.port, after=500_000) as link:
        source = database_from(add_connection("far", **server.connection() | {"port": link.port}), "dbapi")
        with closing(source.connect()) as session:
            query, columns = sql("SELECT 7 AS n, {} AS s", slow), session.describe(sql("SELECT 7 n, 0 s"))
            assert [rows.batch["n"].to_pylist() for rows in session.read(query, columns)] == [[7]]
        assert "frozen" not in caplog.text
        run_import(source, target, num_mappers=1)
    assert ids_in(target) == list(range(1, ROWS + 1))
    assert "The link to the database is frozen" in caplog.text


def test_an_export_ends_the_frozen_transaction_and_loads_once(server, tmp_path, caplog):
    export = Exporter(server, tmp_path)
    export.parquet(id=range(ROWS), pad=["y" * 99] * ROWS)
    with Freezer(server.server.port, after=500_000) as link:
        export.database = server.engine(port=link.port)
        export(mode="replace")
    assert export.rows("COUNT(*), MIN(pad)") == [(ROWS, "y" * 99)]
    assert "The link to the database is frozen" in caplog.text


def test_a_server_that_answers_nobody_is_a_retryable_error(server, target, monkeypatch):
    monkeypatch.setattr(control, "RETRY_PAUSES", ())
    with (
        Freezer(server.server.port, after=500_000, everything=True) as link,
        pytest.raises(TransientError, match=r"frozen.*does not answer a new connection"),
    ):
        run_import(server.engine(port=link.port), target, num_mappers=1)
    assert not target.exists()


def test_a_load_that_waits_for_a_lock_goes_on(server, tmp_path, caplog):
    if server.scheme == "mysql":
        server.run("SET GLOBAL local_infile = 1")
    export = Exporter(server, tmp_path)
    export.parquet(id=[0], pad=["ours"])
    with server.connect(autocommit=False) as other:
        other.cursor().execute("INSERT INTO t VALUES (0, 'theirs')")
        threading.Timer(2.5, other.rollback).start()
        assert export()["rows"] == 1
    assert "frozen" not in caplog.text


def test_a_slow_query_and_a_slow_reader_go_on(server, caplog):
    caplog.set_level(logging.INFO)
    with closing(server.engine().connect()) as session:
        assert (
            session.fetch(sql("SELECT 7, {}(1.6)", "pg_sleep" if server.scheme == "postgresql" else "SLEEP"))[
                0
            ][0]
            == 7
        )
        assert "The server has sent nothing for" in caplog.text
        query = sql("SELECT id, REPEAT(pad, 9) pad FROM t")
        batches = session.read(query, session.describe(query))
        first = next(batches).batch.num_rows
        time.sleep(1.6)
        assert first + sum(rows.batch.num_rows for rows in batches) == ROWS


@pytest.mark.parametrize(
    ("tool", "after"),
    [
        ("import", 200_000),
        pytest.param("import", 0, marks=IN_MATRIX),
        pytest.param("export", 200_000, marks=IN_MATRIX),
    ],
)
def test_sigterm_ends_a_job_whose_server_is_frozen(server, tmp_path, tool, after):
    export = Exporter(server, tmp_path)
    for part in (1, 2):
        export.parquet(
            f"{part}.parquet", id=range(part * ROWS + 1, (part + 1) * ROWS), pad=["y" * 99] * (ROWS - 1)
        )
    where = ["--export-dir", export.folder] if tool == "export" else ["--target-dir", tmp_path / "out"]
    account = server.connection()
    with Freezer(server.server.port, after, everything=True) as link:
        command = [Path(sys.executable).with_name("sqoopy"), tool, "--table", "t", "-m", "4", *where]
        command += ["--connect", f"jdbc:{server.scheme}://{LOOPBACK}:{link.port}/{server.name}"]
        job = subprocess.Popen([*command, "--username", account["login"], "--password", account["password"]])
        try:
            wait_until(link.frozen.is_set, "the link to freeze")
            job.send_signal(signal.SIGTERM)
            assert job.wait(20) == 1  # Connecting alone would wait for 30 seconds.
        finally:
            job.kill()
