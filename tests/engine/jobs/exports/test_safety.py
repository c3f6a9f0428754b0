"""Retries, clears, lost connections, deadlocks and kills."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pymysql.constants import COMMAND

from airflow_provider_sqoopy import Throttle
from airflow_provider_sqoopy.engine.databases.mysql.load.loader import MySqlLoader
from airflow_provider_sqoopy.engine.databases.sql import sql
from airflow_provider_sqoopy.engine.errors import (
    CancelledError,
    DataError,
    OptionError,
    TransientError,
    UnknownOutcomeError,
)
from airflow_provider_sqoopy.engine.jobs.exports import sending
from tests.services.process import wait_until

ROWS = [(1,), (2,), (3,)]


@pytest.fixture
def keyless(exporter):
    exporter.db.run("CREATE TABLE t (id INT)")
    exporter.parquet("a.parquet", id=[1, 2])
    exporter.parquet("b.parquet", id=[3])
    return exporter


@pytest.fixture(params=["ledger", "files"])
def either_journal(request, keyless):
    if request.param == "files":
        keyless.limit_to("SELECT, INSERT, UPDATE, DELETE")
    return keyless


@pytest.fixture
def lose_commit(monkeypatch):
    """Cut the connection at the next COMMIT: before it is sent, or before its reply is read."""

    def arm(when):
        commit = MySqlLoader.commit

        def cut(loader):
            monkeypatch.setattr(MySqlLoader, "commit", commit)
            if when == "after":
                loader.session.channel.send(COMMAND.COM_QUERY, b"COMMIT")
                loader.session.channel.receive()
            loader.session.channel.cut()
            commit(loader)

        monkeypatch.setattr(MySqlLoader, "commit", cut)

    return arm


def hold_row(exporter, key):
    """Another client's open transaction, at whose row an export has to wait."""
    other = exporter.db.connect(autocommit=False)
    other.cursor().execute(f"INSERT INTO t VALUES ({key})")
    return other


def waiting(exporter):
    """The export's connection, once it waits for a lock."""
    waits = "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'"
    wait_until(lambda: int(exporter.db.run(waits)[0][1]), "a lock wait")
    return exporter.statements_running("%`t`%")[0][0]


def test_a_cleared_insert_changes_nothing_unless_its_files_changed(either_journal):
    export = either_journal
    first = export(run="one")
    assert export(run="one") == {**first, "already_exported": True}
    export.parquet("b.parquet", id=[3, 4])
    with pytest.raises(DataError, match=r"already added 3 rows .* have changed since"):
        export(run="one")
    assert export.rows() == ROWS
    export(run="one", mode="replace")
    export(run="two")
    assert export.rows("COUNT(*)") == [(8,)]


def test_an_insert_of_nothing_can_be_cleared_once_files_arrive(on_mariadb):
    on_mariadb.db.run("CREATE TABLE t (id INT)")
    on_mariadb(run="one")
    on_mariadb.parquet(id=[1])
    assert on_mariadb(run="one")["rows"] == 1


def test_a_cleared_replace_reads_again_unless_that_would_double_rows(either_journal):
    export = either_journal
    for _ in range(2):
        export.db.run("DELETE FROM t WHERE id = 1")
        export(run="within", mode="replace", replace_where="id < 9")
        assert export.rows() == ROWS
    export.db.run("DELETE FROM t WHERE id = 3; ALTER TABLE t ADD PRIMARY KEY (id)")
    for _ in range(2):
        export(run="beyond", mode="replace", replace_where="id < 3")
        assert export.rows() == ROWS


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_ledger_settles_a_lost_commit(keyless, lose_commit, when):
    lose_commit(when)
    assert keyless()["rows"] == 3
    assert keyless.rows() == ROWS


@pytest.mark.parametrize("when", ["before", "after"])
def test_without_a_ledger_a_lost_commit_stops_for_a_person(keyless, lose_commit, when, tmp_path):
    keyless.limit_to("SELECT, INSERT, UPDATE")
    lose_commit(when)
    with pytest.raises(UnknownOutcomeError):
        keyless(run="one")
    # The doubt outlasts the arrival of a ledger.
    keyless.database = keyless.db.engine()
    with pytest.raises(UnknownOutcomeError, match=r"delete .*started\.json"):
        keyless(run="one")
    assert keyless.rows() == (ROWS if when == "after" else [])
    keyless.db.run("DELETE FROM t")
    next(tmp_path.glob("_sqoopy/_exports/*.started.json")).unlink()
    assert (keyless(run="one")["rows"], keyless.rows()) == (3, ROWS)


def test_a_small_account_upserts_and_updates_through_a_lost_commit(exporter, lose_commit):
    exporter.db.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    exporter.limit_to("SELECT, INSERT, UPDATE", on="t")
    for value, mode in enumerate(["upsert", "update"]):
        exporter.parquet("a.parquet", id=[1], v=[value])
        exporter.parquet("b.parquet", id=[2], v=[value])
        lose_commit("after")
        exporter(mode=mode, update_key="id", num_mappers=2)
        assert exporter.rows() == [(1, value), (2, value)]


def test_a_small_account_uses_a_ledger_that_exists(keyless, lose_commit):
    keyless(mode="replace")
    keyless.db.run("DELETE FROM t")
    keyless.limit_to("SELECT, INSERT, UPDATE")
    lose_commit("after")
    assert (keyless()["rows"], keyless.rows()) == (3, ROWS)


def test_with_nowhere_to_record_an_insert_it_does_not_start(keyless, tmp_path):
    keyless.limit_to("SELECT, INSERT")
    (tmp_path / "_sqoopy").write_text("in the way")
    with pytest.raises(OptionError, match="Set state_dir"):
        keyless()
    assert (keyless(state_dir=tmp_path / "state")["rows"], keyless.rows()) == (3, ROWS)


def test_a_newer_ledger_record_is_refused(keyless):
    keyless(run="one")
    keyless.db.run("""UPDATE _sqoopy_exports SET record = '{"version": 2}'""")
    with pytest.raises(DataError, match="newer sqoopy"):
        keyless(run="one")


def test_racing_tries_of_one_run_load_once(either_journal):
    with ThreadPoolExecutor() as pool:
        tries = [pool.submit(either_journal, run="one") for _ in range(3)]
    assert all(isinstance(one.exception(), UnknownOutcomeError | None) for one in tries)
    assert either_journal.rows() == ROWS


def test_a_killed_connection_is_retried_and_readers_never_see_a_part(either_way):
    either_way.db.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (0)")
    either_way.parquet("a.parquet", id=[1, 2])
    either_way.parquet("b.parquet", id=[3])
    with ThreadPoolExecutor() as pool, hold_row(either_way, 3) as other:
        export = pool.submit(either_way, mode="replace", replace_where="id = 0")
        connection = waiting(either_way)
        assert either_way.rows() == [(0,)]
        either_way.db.run(f"KILL {connection}")
        other.rollback()
        assert export.result()["rows"] == 3
    assert either_way.rows() == ROWS


def test_a_retry_ends_the_connection_that_only_the_client_lost(keyless, monkeypatch):
    commit, lingering = MySqlLoader.commit, []

    def vanish(loader):
        monkeypatch.setattr(MySqlLoader, "commit", commit)
        lingering.append(loader.session)
        loader.session.close = lambda: None
        raise TransientError("the network is down")

    monkeypatch.setattr(MySqlLoader, "commit", vanish)
    assert (keyless()["rows"], keyless.rows()) == (3, ROWS)
    with pytest.raises(TransientError):
        lingering[0].fetch(sql("SELECT 1"))


def test_an_upsert_in_many_transactions_is_retried(exporter, lose_commit):
    exporter.db.run("CREATE TABLE t (id INT PRIMARY KEY)")
    exporter.parquet(id=[1, 2, 3])
    lose_commit("after")
    assert (exporter(mode="upsert", atomic=False)["rows"], exporter.rows()) == (3, ROWS)


def test_a_deadlock_is_retried(either_way, caplog):
    db = either_way.db
    db.run("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE ballast (n INT)")
    either_way.parquet(id=[1, 2, 3])
    with ThreadPoolExecutor() as pool, hold_row(either_way, 3) as other:
        # The server sacrifices the smaller transaction.
        other.cursor().execute(f"INSERT INTO ballast SELECT seq FROM {db.numbers(100)}")
        export = pool.submit(either_way)
        waiting(either_way)
        other.cursor().execute("INSERT INTO t VALUES (1)")
        other.rollback()
        assert export.result()["rows"] == 3
    assert (either_way.rows(), "Deadlock" in caplog.text) == (ROWS, True)


@pytest.mark.parametrize("num_mappers", [None, 2])
def test_a_kill_stops_the_statement_on_the_server(exporter, num_mappers):
    exporter.db.run("CREATE TABLE t (id INT PRIMARY KEY)")
    exporter.parquet("a.parquet", id=[1, 2])
    exporter.parquet("b.parquet", id=[3])
    run = exporter.new_run("one")
    with ThreadPoolExecutor() as pool, hold_row(exporter, 3):
        export = pool.submit(exporter, run=run, num_mappers=num_mappers)
        waiting(exporter)
        run.control.cancel()
        assert isinstance(export.exception(20), CancelledError)
        wait_until(lambda: not exporter.statements_running("%"), "the statement to end", 20)
    assert (exporter.rows(), exporter.staging_tables()) == ([], [])
    assert exporter(run="one")["rows"] == 3


def test_an_engine_without_transactions_needs_atomic_false(exporter):
    exporter.db.run("CREATE TABLE t (id INT PRIMARY KEY) ENGINE = MyISAM; CREATE VIEW v AS SELECT * FROM t")
    exporter.parquet("a.parquet", id=["1", "2"])
    exporter.parquet("b.parquet", id=["x"])
    for table, reason in (("t", "uses the MyISAM engine"), ("v", "is a view")):
        with pytest.raises(OptionError, match=f"{reason}.*atomic=False"):
            exporter(table=table)
    with pytest.raises(DataError, match="'x'"):
        exporter(atomic=False, run="one")
    assert exporter.rows() == []
    exporter.parquet("b.parquet", id=["2"])
    with pytest.raises(DataError, match=r"Duplicate entry.*stay in the table"):
        exporter(atomic=False, run="one")
    with pytest.raises(UnknownOutcomeError, match="DELETE FROM `_sqoopy_exports`"):
        exporter(atomic=False, run="one")
    exporter.parquet("b.parquet", id=["3"])
    exporter(atomic=False, run="one", mode="replace")
    assert exporter.rows() == ROWS


def test_atomic_false_commits_batch_by_batch_and_only_once(either_journal, monkeypatch):
    monkeypatch.setattr(sending, "joined", lambda pieces: (part for piece in pieces for part in piece.cut(2)))
    with either_journal.counting("Com_commit") as moved:
        either_journal(atomic=False, run="one")
    assert either_journal(atomic=False, run="one")["already_exported"]
    assert (either_journal.rows(), moved["Com_commit"]) == (ROWS, 3)


def test_rows_are_not_replayed_into_a_trigger_that_cannot_be_undone(exporter):
    exporter.db.run(
        "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE audit (id INT) ENGINE = MyISAM;"
        "CREATE TRIGGER a AFTER INSERT ON t FOR EACH ROW INSERT INTO audit VALUES (NEW.id)"
    )
    exporter.parquet(id=[1, 1])
    with pytest.raises(DataError, match="a table without transactions"):
        exporter(max_rejects=1)
    assert (exporter.rows(), exporter.rows(table="audit")) == ([], [(1,)])


def test_a_throttle_sends_short_statements_no_faster_than_its_rate(on_mariadb):
    on_mariadb.db.run("CREATE TABLE t (id INT)")
    on_mariadb.parquet(id=list(range(500)))
    started = time.monotonic()
    with on_mariadb.counting("Com_savepoint") as moved:
        assert on_mariadb(throttle=Throttle(rows_per_second=1000), num_mappers=4)["rows"] == 500
    assert (moved["Com_savepoint"], time.monotonic() - started >= 0.5) == (5, True)
