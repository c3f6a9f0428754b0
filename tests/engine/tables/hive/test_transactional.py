"""Transactional tables on Hive 3.1 and 4, beside Hive's own writes, aborts and compactions."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import pyorc
import pytest

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.errors import OptionError, TargetExistsError, TransientError
from airflow_provider_sqoopy.engine.jobs.exports.job import ExportJob
from airflow_provider_sqoopy.engine.jobs.imports.job import ImportJob
from airflow_provider_sqoopy.engine.jobs.increments.job import IncrementalJob
from airflow_provider_sqoopy.engine.jobs.kinds import steps_of
from airflow_provider_sqoopy.engine.tables.hive.metastore import open_metastore
from airflow_provider_sqoopy.engine.tables.hive.names import HiveName
from airflow_provider_sqoopy.engine.tables.hive.transactional import log, transaction
from airflow_provider_sqoopy.engine.tables.hive.transactional.log import WriteLog
from tests.crashes import Crash, crash_at
from tests.engine.tables.hive.helpers import location_of, rows
from tests.fixtures.hive import versions
from tests.services.process import wait_until

pytestmark = pytest.mark.hive

BOTH = [3.1, 4]
FULL = "STORED AS ORC TBLPROPERTIES ('transactional'='true')"
INSERT_ONLY = "TBLPROPERTIES ('transactional'='true', 'transactional_properties'='insert_only')"
TABLE = "CREATE TABLE t (id INT, s STRING)"


@pytest.fixture
def source(mariadb):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY, s TEXT); INSERT INTO t SELECT seq, 'a' FROM seq_1_to_6")
    mariadb.run("CREATE TABLE back (id INT, s TEXT)")
    return mariadb


@pytest.fixture
def agreed(source, any_hive, export):
    """A function that gives the table's rows, once Hive and an export are found to show the same."""

    def check():
        export(any_hive, table="back", mode="replace")
        found = rows(any_hive, "SELECT id, s FROM t")
        assert source.run("SELECT * FROM back ORDER BY id, s") == found
        return found

    return check


@contextmanager
def open_transaction(hive):
    with (
        open_metastore(hive.settings, Control()) as metastore,
        transaction.transaction(metastore, HiveName(hive.name, "t"), Control()) as opened,
    ):
        yield opened


def delete_and_abort(hive, condition):
    """Leave the files of a DELETE whose transaction did not commit."""
    (spelled,) = hive.sql(f"SELECT ROW__ID FROM t WHERE {condition}")[0]
    write_id, bucket, row_id = json.loads(spelled).values()
    with open_transaction(hive) as opened:
        own = opened.begin_write(())
        folder = location_of(hive) / f"delete_delta_{own:07}_{own:07}_0000"
        folder.mkdir()
        schema = (
            "struct<operation:int,originalTransaction:bigint,bucket:int,rowId:bigint,"
            "currentTransaction:bigint,row:struct<id:int,s:string>>"
        )
        with open(folder / "bucket_00000", "wb") as file, pyorc.Writer(file, schema) as writer:
            writer.write((2, write_id, bucket, row_id, own, None))


def compact(hive, kind, until=("ready for cleaning", "succeeded")):
    def states():
        time.sleep(0.5)
        return [{*row} for row in hive.sql("SHOW COMPACTIONS") if hive.name in row]

    hive.sql(f"ALTER TABLE t COMPACT '{kind}'")
    wait_until(lambda: all(state & {*until, "failed", "refused"} for state in states()), "the compaction")
    assert not any(state & {"failed", "refused"} for state in states())


@versions(short=[3.1], full=BOTH)
def test_appends_updates_and_an_overwrite(source, any_hive, load, agreed):
    any_hive.sql(f"{TABLE} {FULL}")
    load(any_hive, num_mappers=3)
    with pytest.raises(TargetExistsError):
        load(any_hive)
    any_hive.sql("UPDATE t SET s = 'b' WHERE id IN (2, 5)")
    load(any_hive, where="id = 1", if_exists="append")
    assert agreed() == [(1, "a"), (1, "a"), (2, "b"), (3, "a"), (4, "a"), (5, "b"), (6, "a")]
    load(any_hive, where="id = 4", if_exists="overwrite")
    assert agreed() == [(4, "a")]
    load(any_hive, where="id = 0", if_exists="overwrite")
    assert agreed() == []
    assert load(any_hive, where="id = 1")["rows"] == 1


@versions(full=BOTH)
def test_a_converted_table_through_aborts_and_compactions(source, any_hive, load, agreed):
    any_hive.sql(f"{TABLE} STORED AS ORC")
    any_hive.sql("INSERT INTO t VALUES (11, 'x'), (12, 'x')", "INSERT INTO t VALUES (13, 'x'), (14, 'x')")
    any_hive.sql("ALTER TABLE t SET TBLPROPERTIES ('EXTERNAL'='false', 'transactional'='true')")
    load(any_hive, if_exists="append", num_mappers=2)
    any_hive.sql("DELETE FROM t WHERE id IN (1, 5, 12, 13)")
    delete_and_abort(any_hive, "id = 2")
    expected = [(2, "a"), (3, "a"), (4, "a"), (6, "a"), (11, "x"), (14, "x")]
    assert agreed() == expected
    compact(any_hive, "major")
    assert agreed() == expected
    any_hive.sql("INSERT INTO t VALUES (20, 'y')", "INSERT INTO t VALUES (21, 'y')")
    any_hive.sql("DELETE FROM t WHERE id IN (3, 20)")
    assert agreed() == [expected[0], *expected[2:], (21, "y")]
    compact(any_hive, "minor")
    any_hive.sql("ALTER TABLE t CHANGE s z STRING", "ALTER TABLE t CHANGE z s VARCHAR(9)")
    assert agreed() == [expected[0], *expected[2:], (21, "y")]


@versions(full=BOTH)
@pytest.mark.parametrize(
    "kind", [FULL, f"STORED AS PARQUET {INSERT_ONLY}", INSERT_ONLY], ids=["full", "parquet", "text"]
)
def test_partitions(source, any_hive, load, export, kind):
    any_hive.sql(f"CREATE TABLE t (id INT) PARTITIONED BY (s STRING) {kind}")
    source.run("UPDATE t SET s = 'b/c' WHERE id > 4")
    load(any_hive)
    load(any_hive, where="id = 1", if_exists="overwrite")
    load(any_hive, where="id = 6", if_exists="append")
    assert rows(any_hive) == [(1, "a"), (5, "b/c"), (6, "b/c"), (6, "b/c")]
    export(any_hive, table="back", partition={"s": "b/c"})
    assert sorted(source.run("SELECT id FROM back")) == [(5,), (6,), (6,)]


@versions(full=BOTH)
@pytest.mark.parametrize("partitioning", ["", "PARTITIONED BY (p STRING)"], ids=["whole", "partition"])
def test_counts_are_not_answered_from_stale_statistics(source, any_hive, load, partitioning):
    into = "PARTITION (p='x')" if partitioning else ""
    any_hive.sql(f"{TABLE} {partitioning} {FULL}", f"INSERT INTO t {into} VALUES (0, 'h')")
    load(any_hive, if_exists="append", partition={"p": "x"} if partitioning else {})
    assert any_hive.sql("SELECT count(*) FROM t") == [(7,)]


@versions(full=BOTH)
def test_a_crash_at_any_step_and_a_retry_append_once(source, any_hive, prepare, export, monkeypatch):
    any_hive.sql(f"{TABLE} {FULL}")
    steps = steps_of("import")
    for step in count():
        job, run = prepare(ImportJob, any_hive, where="id < 3", if_exists="append", num_mappers=1)
        plan = steps.plan(job, run)
        results = [steps.transfer(plan, 0, run)]
        with monkeypatch.context() as patch, crash_at(step), suppress(Crash):
            patch.setattr(transaction, "abort", lambda *_: None)
            patch.setattr(WriteLog, "settle", settling_only(WriteLog.settle, before=run.key))
            steps.commit(plan, results, run)
            break
        steps.whole(job, run) if step % 2 else steps.commit(plan, results, run)
    assert step > 5
    export(any_hive, table="back")
    assert (
        sorted(source.run("SELECT * FROM back"))
        == rows(any_hive)
        == sorted([(1, "a"), (2, "a")] * (step + 1))
    )


def settling_only(settle, before):
    """A run that has crashed does not settle its own record."""
    return lambda self, record, metastore: record.run_key != before and settle(self, record, metastore)


@versions(full=BOTH)
def test_an_open_write_stays_unseen_and_a_dead_run_is_aborted(source, any_hive, load, agreed, monkeypatch):
    any_hive.sql(f"{TABLE} {FULL}")
    with monkeypatch.context() as patch, suppress(Crash):
        patch.setattr(transaction, "abort", lambda *_: None)
        patch.setattr(WriteLog, "settle", settling_only(WriteLog.settle, before="dead"))
        patch.setattr(transaction.Transaction, "commit", lambda _: (_ for _ in ()).throw(Crash))
        load(any_hive, run_id="dead")
    assert list(location_of(any_hive).glob("delta*/0*"))
    assert agreed() == []
    monkeypatch.setattr(log, "SILENT_SECONDS", 1)
    load(any_hive, where="id = 1")
    assert agreed() == [(1, "a")]


@versions(full=BOTH)
def test_an_overwrite_waits_for_hives_locks(source, any_hive, load, agreed):
    any_hive.sql(f"{TABLE} {FULL}")
    with ThreadPoolExecutor() as pool:
        with open_transaction(any_hive) as other:
            other.lock("SHARED_WRITE", ())
            loading = pool.submit(load, any_hive, if_exists="overwrite")
            wait_until(lambda: any("WAITING" in row for row in any_hive.sql("SHOW LOCKS t")), "the lock")
            assert not loading.done()
        assert loading.result()["rows"] == 6
    assert len(agreed()) == 6


@versions(full=BOTH)
def test_racing_appends_and_exports_beside_updates(source, any_hive, load, export, agreed):
    any_hive.sql(f"{TABLE} {FULL}")
    load(any_hive)

    def update():
        with any_hive.server.connect(any_hive.name) as session:
            for letter in "bc":
                session.cursor().execute(f"UPDATE t SET s = '{letter}' WHERE id <= 6")

    with ThreadPoolExecutor() as pool:
        options = {"table": None, "if_exists": "append"}
        work = [pool.submit(load, any_hive, query=f"SELECT {n} id, 'n' s", **options) for n in (7, 8, 9)]
        work.append(pool.submit(update))
        while not all(future.done() for future in work):
            export(any_hive, table="back", mode="replace")
            assert source.run("SELECT COUNT(*), COUNT(DISTINCT s) FROM back WHERE id <= 6") == [(6, 1)]
        for future in work:
            future.result()
    assert agreed() == [(n, "c" if n <= 6 else "n") for n in range(1, 10)]


@versions(full=BOTH)
def test_an_export_holds_off_the_cleaner(source, any_hive, load, prepare):
    with open_metastore(any_hive.settings, Control()) as metastore:
        for number in metastore.call(
            "get_open_txns"
        ).open_txns:  # Those of crashed runs would hold it off too.
            transaction.abort(any_hive.settings, number)
    any_hive.sql(f"{TABLE} {FULL}")
    for number in (1, 2):
        load(any_hive, where=f"id = {number}", if_exists="append")
    job, run = prepare(ExportJob, any_hive, table="back")
    plans = []

    def compact_meanwhile(plan):
        plans.append(plan)
        compact(any_hive, "major")
        time.sleep(4)

    object.__setattr__(run, "show_plan", compact_meanwhile)
    assert steps_of("export").whole(job, run)["rows"] == 2
    assert len(plans) == 1
    wait_until(lambda: not list(location_of(any_hive).glob("delta*")), "the cleaner")


@versions(short=[4], full=BOTH)
def test_increments_append_and_do_not_merge(source, any_hive, prepare, load):
    def increment(**options):
        return steps_of("increment").whole(*prepare(IncrementalJob, any_hive, check_column="id", **options))

    any_hive.sql(f"{TABLE} {FULL}")
    assert increment()["rows"] == 6
    source.run("INSERT INTO t VALUES (8, 'b')")
    assert [increment()["rows"] for _ in range(2)] == [1, 0]
    source.run("INSERT INTO t VALUES (7, 'late')")
    assert increment()["rows"] == 1
    assert rows(any_hive) == source.run("SELECT * FROM t")
    any_hive.sql("TRUNCATE TABLE t")
    with pytest.raises(OptionError, match=r"deleted|truncated"):
        increment()
    any_hive.sql(f"CREATE TABLE u (id INT, s STRING, u TIMESTAMP) {FULL}")
    source.run("ALTER TABLE t ADD u DATETIME DEFAULT '2024-01-01'")
    with pytest.raises(OptionError, match="MERGE them in Hive"):
        steps_of("increment").whole(
            *prepare(IncrementalJob, any_hive, "u", incremental="lastmodified", check_column="u")
        )


@versions(full=BOTH)
def test_a_group_commits_after_hive_aborted_its_first_try(source, any_hive, prepare, monkeypatch, agreed):
    any_hive.sql(f"{TABLE} {FULL}")
    steps, (job, run) = steps_of("import"), prepare(ImportJob, any_hive)
    steps.transfer(steps.plan(job, run), 0, run)  # A plan that was given up.
    plan = steps.plan(job, run)
    results = [steps.transfer(plan, split, run) for split in range(len(plan.labels))]
    commit = transaction.Transaction.commit

    def aborted_first(opened):
        transaction.abort(any_hive.settings, opened.id)
        commit(opened)

    with monkeypatch.context() as patch:
        patch.setattr(transaction.Transaction, "commit", aborted_first)
        with pytest.raises(TransientError, match="abort"):
            steps.commit(plan, results, run)
    assert agreed() == []
    assert [steps.commit(plan, results, run)["rows"] for _ in range(2)] == [6, 6]
    assert len(agreed()) == 6
    assert list((location_of(any_hive).parent / "_sqoopy/t/staging").iterdir()) == []


@pytest.mark.matrix
@pytest.mark.hdfs
def test_on_hdfs(source, hive_servers, database_on, load, export):
    hive, storage = database_on(hive_servers(3.1), "hdfs")
    hive.sql(f"{TABLE} {FULL}")
    for mode in ("append", "overwrite"):
        load(hive, storage=storage, if_exists=mode, num_mappers=2)
    hive.sql("DELETE FROM t WHERE id > 1")
    export(hive, storage=storage, table="back")
    assert source.run("SELECT * FROM back") == rows(hive) == [(1, "a")]


@versions(full=[3.1])
def test_an_append_leaves_a_dropped_partition_dropped(source, any_hive, prepare):
    def increment():
        steps_of("increment").whole(*prepare(IncrementalJob, any_hive, check_column="id"))

    any_hive.sql(f"CREATE TABLE t (id INT) PARTITIONED BY (s STRING) {FULL}")
    source.run("UPDATE t SET s = 'b' WHERE id = 6")
    increment()
    any_hive.sql("ALTER TABLE t DROP PARTITION (s='a')")
    for _ in range(3):
        increment()
    assert rows(any_hive) == [(6, "b")]
