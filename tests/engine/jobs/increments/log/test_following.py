"""A run takes what the log names, and compares where the log does not tell."""

import json
import re
import threading
from contextlib import contextmanager

import pytest

from airflow_provider_sqoopy.engine.databases import logged_keys
from airflow_provider_sqoopy.engine.databases.mysql.log import reading
from airflow_provider_sqoopy.engine.databases.postgres.log.reading import SharedSlot
from airflow_provider_sqoopy.engine.databases.shared_log import read_logs_once
from airflow_provider_sqoopy.engine.errors import DataError, OptionError
from airflow_provider_sqoopy.engine.jobs.imports.changed_rows import is_filter_restless
from airflow_provider_sqoopy.engine.jobs.imports.job import SourceOptions
from tests.crashes import crash_after_the_record
from tests.helpers import Memory, data_files, rows_in, run_import, run_increment
from tests.services.process import wait_until

CHANGES = "INSERT INTO t VALUES (11, 0); UPDATE t SET v = 0 WHERE id = 2; UPDATE t SET id = 30 WHERE id = 3; "
CHANGES += "DELETE FROM t WHERE id = 4"


@pytest.fixture
def loaded(mirror):
    mirror.create()
    mirror.follows()
    return mirror


def counts(summary):
    return summary["rows"], summary["deleted"]


def test_inserts_updates_and_deletes(loaded):
    loaded.run(CHANGES)
    summary = loaded.follows()
    assert counts(summary) == (3, 2)
    assert json.loads(loaded.memory.text)["position"] == summary["position"]
    files = data_files(loaded.target)
    assert (counts(loaded.follows(grouped=True, audit_rows=None)), data_files(loaded.target)) == (
        (0, 0),
        files,
    )
    loaded.run("UPDATE t SET v = -7; DELETE FROM t WHERE id = 1")
    assert counts(loaded.follows(grouped=True, validate=True)) == (9, 1)
    loaded.run("DELETE FROM t")
    assert counts(loaded.follows()) == (0, 9)


def test_rows_enter_and_leave_a_filter(mirror):
    mirror.create("secret INT, v INT, id INT PRIMARY KEY", values="0, seq, seq")
    options = {"where": "v > 5", "columns": "id, v"}
    mirror.sync(**options)
    mirror.run("UPDATE t SET v = 11 - v")
    assert mirror.sync(**options)["compared"] is None
    mirror.check("SELECT id, v FROM t WHERE v > 5")
    with pytest.raises(OptionError, match="accept_changes"):
        mirror.sync(**options | {"where": "v > 2"})
    mirror.sync(**options | {"where": "v > 2"}, accept_changes=True)
    mirror.check("SELECT id, v FROM t WHERE v > 2")


def test_a_filter_that_moves_by_itself(one_log):
    one_log.create()
    one_log.run("CREATE TABLE wanted (id INT PRIMARY KEY) SELECT 1 id")
    where = "id IN (SELECT id FROM wanted)"
    one_log.sync(where=where)
    one_log.run("UPDATE wanted SET id = 2")
    assert "more than the row" in one_log.sync(where=where)["compared"]
    assert rows_in(one_log.target) == [(2, 2)]
    for day in (1, 5):
        one_log.sync(where=f"id <= DAY('2024-01-0{day}')", accept_changes=day == 1)
        one_log.check(f"SELECT * FROM t WHERE id <= {day}")


@pytest.mark.parametrize(
    ("where", "moves"),
    [
        ("v IN (1, 2) AND (COALESCE(s, 'f(x) a@b') <> '' OR YEAR(d) = 2024)", False),
        ("v < lim()", True),
        ("s = 'a' AND d > CURRENT_DATE - 1", True),
        ("d > 'yesterday'", True),
        ("d > date_sub(now (), interval 1 day)", True),
    ],
)
def test_which_filters_move(where, moves):
    assert is_filter_restless(SourceOptions(table="t", where=where)) == moves


def test_a_zero_date_in_the_key(one_log):
    one_log.create("id INT, d DATE, v INT, PRIMARY KEY (id, d)", 2, "seq, '0000-00-00', 0")
    with pytest.raises(DataError, match="map_column"):
        one_log.sync()
    one_log.sync(map_column={"d": "string"})
    one_log.run("UPDATE t SET v = 1; DELETE FROM t WHERE id = 1")
    one_log.follows(map_column={"d": "string"})


def test_a_key_that_gains_a_column_keeps_the_history(one_log):
    one_log.create(rows=2)
    one_log.sync(history=True)
    one_log.run("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, v); INSERT INTO t VALUES (1, 5)")
    one_log.run("DELETE FROM t WHERE id = 2")
    one_log.sync(history=True)
    assert [(*row[:2], not row[3]) for row in rows_in(one_log.target)] == [
        (1, 1, True),
        (1, 5, True),
        (2, 2, False),
    ]
    one_log.run("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (v)")
    with pytest.raises(OptionError, match="new target"):
        one_log.sync(history=True)


def test_changes_to_the_table_itself(loaded):
    loaded.run("ALTER TABLE t ADD w INT DEFAULT 5")
    loaded.compares("column")
    loaded.like("new")
    loaded.run("INSERT INTO new SELECT id, v + 1, w FROM t WHERE id > 2")
    loaded.swap_in("new")
    loaded.publish()
    loaded.compares("for" if loaded.is_mysql else "altered")
    loaded.run("TRUNCATE t; INSERT INTO t VALUES (5, 0, 0)")
    loaded.compares("TRUNCATE")
    loaded.run("CREATE TABLE other (id INT); TRUNCATE other; UPDATE t SET v = 1")
    loaded.follows()


def test_a_slow_transaction_is_taken_when_it_commits(loaded):
    with loaded.begin("UPDATE t SET v = 0 WHERE id = 1") as slow:
        loaded.run("UPDATE t SET v = 0 WHERE id = 2")
        loaded.follows()
        slow.commit()
    assert counts(loaded.follows()) == (1, 0)


def test_a_crash_after_the_commit_point(loaded):
    loaded.run(CHANGES)
    with crash_after_the_record():
        loaded.sync()
    loaded.run("UPDATE t SET v = 1 WHERE id = 9")
    assert counts(loaded.follows()) == (1, 0)


def test_a_large_transaction_goes_through_the_disk(one_log, monkeypatch):
    one_log.create(rows=3000)
    one_log.sync()
    monkeypatch.setattr(logged_keys, "_HELD_KEYS", 500)
    one_log.run("UPDATE t SET v = 0 WHERE id % 2; UPDATE t SET v = 1; DELETE FROM t WHERE id % 3 = 0")
    assert counts(one_log.follows()) == (2000, 1000)
    monkeypatch.setattr(logged_keys, "MOST_KEYS", 1000)
    one_log.run("UPDATE t SET v = 2")
    one_log.compares("more than 1,000 rows")


@pytest.mark.parametrize("grouped", [False, True])
def test_a_parallel_first_load_ends_at_one_moment(mirror, grouped, tmp_path):
    """Each transaction moves an amount, and a row, between the ends of the table."""
    mirror.create(rows=2000)
    steps = iter(range(1, 1000))

    def moves():
        step = next(steps, 0)
        return [
            "UPDATE t SET v = v + 1 WHERE id = 1000",
            "UPDATE t SET v = v - 1 WHERE id = 2000",
            f"UPDATE t SET id = {5000 + step} WHERE id = {step}",
        ]

    options = {"num_mappers": 2, "rows_per_split": 250, "grouped": grouped}
    with mirror.busy(moves):
        summaries = [mirror.sync(**options)]
        if mirror.is_mysql:
            summaries.append(run_import(mirror.database, tmp_path / "plain", **options))
    for summary in summaries:
        rows = rows_in(summary["target"].removeprefix("file://"))
        assert (summary["one_moment"], summary["ranges"] > 4, summary["rows"]) == (True, True, 2000)
        assert (len(rows), sum(v for _, v in rows)) == (2000, 2001000)
    mirror.follows()


def test_tables_that_are_run_together_read_the_log_once(mirror, tmp_path, monkeypatch):
    names = ["a", "b", "c"]
    for name in names:
        mirror.run(
            f"CREATE TABLE {name} (id INT PRIMARY KEY, v INT); INSERT INTO {name} VALUES (1, 1), (2, 2)"
        )
    mirror.publish(*names)
    readings = []
    owner, method = (reading.BinlogReader, "begin") if mirror.is_mysql else (SharedSlot, "scan")
    original = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments: readings.append(1) or original(*arguments))

    def sync_all(between=lambda name: None):
        readings.clear()
        with read_logs_once(names):
            summaries = []
            for name in names:
                summaries.append(mirror.sync(tmp_path / name, table=name, audit_rows=None))
                between(name)
        return [summary["compared"] for summary in summaries]

    sync_all()
    for name in names:
        mirror.run(f"DELETE FROM {name} WHERE id = 1")
    assert sync_all(lambda name: mirror.run("UPDATE c SET v = v + 1")) == [None] * 3
    assert len(readings) == 1
    compared = sync_all(lambda name: name == "a" and mirror.run("TRUNCATE b; INSERT INTO b VALUES (7, 7)"))
    assert [bool(reason) for reason in compared] == [False, True, False]
    for name in names:
        mirror.check(f"SELECT * FROM {name}", tmp_path / name)


def test_shards(mirror):
    for name in ("t_1", "t_2"):
        mirror.run(
            f"CREATE TABLE {name} (id INT PRIMARY KEY, v INT); INSERT INTO {name} VALUES (1, 1), (2, 2)"
        )
    mirror.publish("t_1", "t_2")
    options = {"table": None, "shards": "t_*", "history": True}
    mirror.sync(**options)
    mirror.run("DELETE FROM t_1 WHERE id = 1; UPDATE t_2 SET v = 0 WHERE id = 2")
    assert counts(mirror.sync(**options)) == (1, 1)
    assert counts(mirror.sync(**options | {"audit_rows": None})) == (0, 0)
    found = [(row[0], row[1], row[2][-3:], row[-1] is None) for row in rows_in(mirror.target)]
    assert sorted(found) == [
        *((1, 1, "t_1", False), (1, 1, "t_2", True)),
        *((2, 0, "t_2", True), (2, 2, "t_1", True), (2, 2, "t_2", False)),
    ]


def test_a_hashed_key_still_deletes(one_log):
    one_log.create("name VARCHAR(9) PRIMARY KEY, v INT", 3, "CONCAT('name', seq), seq")
    options = {"mask": {"name": "hash"}, "run": {"mask_secret": "s" * 16}}
    one_log.sync(**options)
    one_log.run("UPDATE t SET name = 'NAME1', v = 0 WHERE v = 1; DELETE FROM t WHERE v = 2")
    assert one_log.sync(**options, audit_rows=None)["compared"] is None
    assert sorted(v for _, v in rows_in(one_log.target)) == [0, 3]


def test_a_target_that_has_rows_or_lost_some_is_made_equal(one_log):
    one_log.create()
    run_import(one_log.database, one_log.target, num_mappers=3)
    one_log.run(CHANGES)
    assert counts(one_log.compares("from before")) == (3, 2)
    data_files(one_log.target)[0].unlink()
    one_log.compares("part-")
    one_log.follows()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"check_column": "id"}, "Remove check_column"),
        ({"query": "SELECT 1"}, "not a query"),
        ({"merge_key": "v"}, "Remove merge_key"),
        ({"columns": "v"}, "Add it to columns"),
        ({"table": "keyless"}, "Add a primary key"),
        ({"incremental": "append", "check_column": "id", "history": True}, "sees no updates"),
    ],
)
def test_refusals(one_log, options, message):
    one_log.create()
    one_log.run("CREATE TABLE keyless (v INT)")
    with pytest.raises(OptionError, match=message):
        one_log.sync(**options)


# The binary log


@contextmanager
def globally(mirror, **settings):
    before = {name: mirror.run(f"SELECT @@global.{name}")[0][0] for name in settings}
    try:
        for name, value in settings.items():
            mirror.run(f"SET GLOBAL {name} = %s", [value])
        yield
    finally:
        for name, value in before.items():
            mirror.run(f"SET GLOBAL {name} = %s", [value])


@pytest.fixture
def begun(binlog):
    binlog.create()
    binlog.sync()
    return binlog


def test_what_is_logged_as_a_statement_or_not_at_all(begun):
    begun.run("SET binlog_format = STATEMENT; UPDATE t SET v = 12345 WHERE id = 1")
    assert "12345" not in begun.compares("UPDATE as a statement")["compared"]
    begun.run("SET sql_log_bin = 0; DELETE FROM t WHERE id = 2")
    assert begun.follows(audit_rows=None)["repaired"] == 1
    begun.run("SET sql_log_bin = 0; UPDATE t SET v = 0 WHERE id = 9")
    reasons = [begun.sync(audit_rows=4)["compared"] for _ in range(3)]
    assert ["audit" in reason for reason in filter(None, reasons)] == [True]
    begun.check()


def test_rotation_purge_and_reset(begun):
    begun.run(
        "UPDATE t SET v = 0 WHERE id = 1; FLUSH BINARY LOGS; DELETE FROM t WHERE id = 2; FLUSH BINARY LOGS"
    )
    begun.follows()
    begun.run("UPDATE t SET v = 0 WHERE id = 3; FLUSH BINARY LOGS")

    def purge():
        begun.run(f"PURGE BINARY LOGS TO '{begun.run('SHOW BINARY LOGS')[-1][0]}'")
        return len(begun.run("SHOW BINARY LOGS")) == 1

    wait_until(purge, "the purge")
    begun.compares("purged")
    is_old = begun.is_mariadb or begun.run("SELECT VERSION()")[0][0] < "8.2"
    begun.run(f"DELETE FROM t; RESET {'MASTER' if is_old else 'BINARY LOGS AND GTIDS'}")
    with pytest.raises(DataError, match="allow_mass_delete"):
        begun.sync()
    begun.compares("reset", allow_mass_delete=True)
    begun.run("INSERT INTO t VALUES (1, 1)")
    begun.follows()


@pytest.mark.parametrize("image", ["FULL", "MINIMAL", "NOBLOB"])
def test_row_images_and_compression(binlog, image):
    documents = ", ".join(f"j{n} JSON" for n in range(10))
    binlog.run(
        f"CREATE TABLE t (b LONGBLOB, {documents}, c CHAR(200), id INT, k VARCHAR(300), PRIMARY KEY (k, id))"
    )
    document = json.dumps({"a": "x" * 300, "b": 1})
    insert = f"INSERT INTO t (b, j9, c, id, k) VALUES (REPEAT('x', 999), '{document}', 'c', %d, 'k')"
    binlog.run("; ".join(insert % n for n in range(4)))
    binlog.sync()
    is_old = binlog.run("SELECT VERSION()")[0][0].startswith("5.7")
    compressed = (
        {} if is_old else {"log_bin_compress" if binlog.is_mariadb else "binlog_transaction_compression": 1}
    )
    partial = "" if is_old or binlog.is_mariadb else ", binlog_row_value_options = PARTIAL_JSON"
    for n, settings in enumerate([{}, compressed]):
        with globally(binlog, **settings):
            binlog.run(f"""SET binlog_row_image = {image} {partial}; {insert % (10 + n)};
                UPDATE t SET j9 = JSON_REPLACE(j9, '$.b', {5 + n}), c = NULL;
                UPDATE t SET id = id + 20 WHERE id = {n};
                DELETE FROM t WHERE id = {2 + n}""")
            assert binlog.follows()["deleted"] == 2
    with globally(binlog, **compressed):
        binlog.run(f"TRUNCATE /* {'long ' * 100} */ t")
    binlog.compares("TRUNCATE")


def test_an_event_of_several_packets(one_log):
    one_log.create("b LONGBLOB, id INT PRIMARY KEY", 1, "'', seq")
    one_log.sync(columns="id")
    one_log.run("INSERT INTO t VALUES (REPEAT('x', 40000000), 2), ('', 3)")
    assert one_log.sync(columns="id")["compared"] is None
    one_log.check("SELECT id FROM t")


@pytest.mark.parametrize("outcome", ["COMMIT", "ROLLBACK"])
def test_xa(begun, outcome):
    with begun.connect() as connection:
        cursor = connection.cursor()
        for statement in (
            "XA START 'x'",
            "UPDATE t SET id = 20 WHERE id = 1",
            "XA END 'x'",
            "XA PREPARE 'x'",
        ):
            cursor.execute(statement)
        begun.follows()
        begun.follows()
        cursor.execute(f"XA {outcome} 'x'")
    begun.follows()
    begun.run("XA START 'y'; DELETE FROM t WHERE id = 2; XA END 'y'; XA COMMIT 'y' ONE PHASE")
    begun.follows()


def test_xa_from_before_the_first_load(binlog):
    binlog.create()
    with binlog.connect() as connection:
        for statement in ("XA START 'x'", "DELETE FROM t WHERE id = 1", "XA END 'x'", "XA PREPARE 'x'"):
            connection.cursor().execute(statement)
        binlog.sync()
        connection.cursor().execute("XA COMMIT 'x'")
    binlog.sync()
    binlog.check()


def test_cascades(binlog):
    binlog.run("""CREATE TABLE top (id INT PRIMARY KEY, v INT); INSERT INTO top VALUES (1, 1), (2, 2), (3, 3);
        CREATE TABLE `mid dle` (v INT, id INT PRIMARY KEY, FOREIGN KEY (id)
            REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE);
        INSERT INTO `mid dle` SELECT v, id FROM top""")
    binlog.create(
        "id INT PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES `mid dle` (id) "
        "ON DELETE CASCADE ON UPDATE CASCADE",
        values="seq, seq % 3 + 1",
    )
    binlog.sync()
    binlog.run("UPDATE top SET v = 0; INSERT INTO top VALUES (4, 4); UPDATE `mid dle` SET v = NULL")
    binlog.follows()
    for statement in ("DELETE FROM top WHERE id = 1", "UPDATE top SET id = 9 WHERE id = 2"):
        binlog.run(statement)
        binlog.sync()
        binlog.check()


def test_a_commit_that_is_logged_and_not_yet_visible(begun):
    """Semi-synchronous replication without a replica holds it there."""
    is_old = begun.is_mariadb or begun.run("SELECT VERSION()")[0][0] < "8.1"
    role = "master" if is_old else "source"
    prefix = f"rpl_semi_sync_{role}"
    if not begun.run(f"SHOW VARIABLES LIKE '{prefix}_enabled'"):
        if begun.db.server.version == "5.7":
            pytest.skip("This build has no plugins")
        begun.run(f"INSTALL PLUGIN {prefix} SONAME 'semisync_{role}.so'")
    settings = {f"{prefix}_wait_point": "AFTER_SYNC", f"{prefix}_timeout": 600_000, f"{prefix}_enabled": 1}
    writer = threading.Thread(target=begun.run, args=["UPDATE t SET v = 0 WHERE id = 1"])
    with globally(begun, **settings):
        writer.start()
        waiting = f"SHOW STATUS LIKE '{prefix}_wait_sessions'"
        wait_until(lambda: begun.run(waiting)[0][1] == "1", "the commit to wait")
        begun.follows()
        begun.follows()
        assert rows_in(begun.target)[0] == (1, 1)
    writer.join()
    begun.follows()
    assert rows_in(begun.target)[0] == (1, 0)


def statement_in(error):
    return re.search(r"Run: (.*?;)", str(error.value))[1]


def test_each_missing_privilege_and_setting_names_its_statement(binlog):
    binlog.run("CREATE TABLE parent (id INT PRIMARY KEY)")
    binlog.create(
        "id INT PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES parent (id) ON DELETE SET NULL", 3, "seq, NULL"
    )
    user = f"few_{binlog.db.name}"
    binlog.run(f"CREATE USER {user} IDENTIFIED BY 'x'; GRANT SELECT (id, v) ON t TO {user}")
    binlog.run("ALTER TABLE t ADD secret INT FIRST")
    binlog.database, statements = binlog.engine(user=user, password="x"), []
    with globally(binlog, binlog_format="MIXED"):
        while not data_files(binlog.target):
            try:
                binlog.sync()
            except OptionError as error:
                statements.append(re.search(r"Run: (.*?;)", str(error))[1])
                assert len(statements) < 5
                binlog.run(statements[-1])
    assert [statement.split()[1] for statement in statements[:2]] == ["GLOBAL", "REPLICATION"]
    binlog.run("DELETE FROM t WHERE id = 1")
    assert binlog.sync()["compared"] is None
    binlog.check("SELECT id, v FROM t")


def test_an_engine_that_keeps_its_rows_elsewhere(one_log):
    one_log.run("CREATE TABLE m (id INT PRIMARY KEY) ENGINE MyISAM")
    one_log.run("CREATE TABLE t (id INT PRIMARY KEY) ENGINE MERGE UNION (m)")
    one_log.sync()
    one_log.run("INSERT INTO m VALUES (1)")
    one_log.compares("engine")


def test_another_time_zone(one_log):
    one_log.create("id INT PRIMARY KEY, at TIMESTAMP", 2, "seq, '2024-01-01'")
    one_log.sync()
    with globally(one_log, time_zone="+08:00"):
        one_log.compares("time zone")


def test_a_server_without_a_log(mariadb, target):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY)")
    with pytest.raises(OptionError, match=r'"log_bin".*restart'):
        run_increment(mariadb, target, Memory(), incremental="log", check_column=None)


# PostgreSQL


def confirmed(slot):
    asked = "SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = %s"
    return slot.run(asked, [slot.options["log_slot"]])[0][0]


def test_a_slot_is_made_only_on_request_and_moves_only_after_the_commit(slot):
    slot.run("CREATE TABLE t (id INT NOT NULL UNIQUE, v INT); INSERT INTO t VALUES (2, 2), (3, 3), (4, 4)")
    slot.database = slot.reader()
    with pytest.raises(OptionError, match="REPLICATION") as error:
        slot.sync()
    slot.run(statement_in(error))
    with pytest.raises(OptionError, match="creates none unasked") as error:
        slot.sync()
    assert slot.run("SELECT * FROM pg_replication_slots") == []
    for statement in str(error.value).partition("one by one: ")[2].split("; "):
        slot.run(statement)
    slot.sync()
    before = confirmed(slot)
    slot.run(CHANGES)
    with crash_after_the_record():
        slot.sync()
    assert confirmed(slot) == before
    summary = slot.follows()
    assert (confirmed(slot), summary["lag_bytes"] > 0) == (summary["position"], True)


def test_what_a_slot_does_not_show(slot):
    name = slot.options["log_slot"]
    slot.run("CREATE TYPE mood AS ENUM ('sad')")
    slot.run("CREATE DOMAIN own AS mood; CREATE TYPE pair AS (moods own[], n INT)")
    slot.create("id INT PRIMARY KEY, v pair", values="seq, '({sad},1)'")
    slot.sync()
    slot.run("ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'")
    slot.compares("altered")
    slot.run(f"ALTER PUBLICATION {name} DROP TABLE t; DELETE FROM t WHERE id = 1")
    slot.publish()
    slot.compares("altered")
    slot.run(f"DELETE FROM t WHERE id = 2; SELECT pg_drop_replication_slot('{name}')")
    slot.publish()
    slot.compares("made anew")
    slot.run("SET synchronous_commit = off; DELETE FROM t WHERE id = 3")
    slot.follows()


def test_a_new_partition_without_a_primary_key_stays_writable(slot):
    slot.run("""CREATE TABLE t (id INT NOT NULL UNIQUE, v INT) PARTITION BY LIST (id);
        CREATE TABLE first PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES (1, 1)""")
    slot.publish()
    slot.sync()
    slot.run("CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (2, 2); UPDATE t SET v = 0")
    with pytest.raises(OptionError, match="ADD TABLE ONLY public"):
        slot.sync()
    slot.publish()
    slot.compares("altered")
    slot.run("DELETE FROM t WHERE id = 2")
    slot.follows()


def test_a_write_from_before_its_table_was_published(slot):
    slot.run("CREATE TABLE first (id INT PRIMARY KEY); CREATE TABLE t (id INT PRIMARY KEY)")
    slot.publish("first")
    with slot.begin("INSERT INTO t VALUES (1)") as slow:
        slot.publish()
        slot.sync()
        slow.commit()
    slot.compares("altered")
    slot.follows()


@pytest.mark.parametrize("via_root", [False, True])
def test_partitions(slot, via_root):
    slot.run(f"""CREATE TABLE t (id INT PRIMARY KEY, v INT) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (6);
        CREATE TABLE high (v INT, id INT NOT NULL);
        ALTER TABLE t ATTACH PARTITION high DEFAULT; INSERT INTO t SELECT n, n FROM generate_series(1, 10) n;
        CREATE PUBLICATION {slot.options["log_slot"]} WITH (publish_via_partition_root = {via_root})""")
    slot.publish()
    slot.sync()
    slot.run(CHANGES)
    slot.follows()
    for statement in ("TRUNCATE low", "ALTER TABLE t DETACH PARTITION high"):
        slot.run(statement)
        slot.sync()
        slot.check()


def test_a_commit_that_waits_for_a_standby(slot):
    slot.create()
    slot.sync()

    def wait_for(names):
        slot.run(f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
        slot.run("SELECT pg_reload_conf()")

    def is_waiting():
        if not writers or not writers[-1].is_alive():  # The setting takes a moment to apply.
            writers.append(threading.Thread(target=slot.run, args=["UPDATE t SET v = v + 1 WHERE id = 1"]))
            writers[-1].start()
        return slot.run("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")

    writers = []
    wait_for("absent")
    try:
        wait_until(is_waiting, "the commit to wait")
        slot.follows()
        slot.follows()
    finally:
        wait_for("")
    writers[-1].join()
    assert counts(slot.follows()) == (1, 0)


def test_a_run_opens_no_connection_that_it_does_not_need(loaded, monkeypatch):
    opened, kind = [], type(loaded.database)
    connect = kind.connect
    monkeypatch.setattr(kind, "connect", lambda database: opened.append(1) or connect(database))
    loaded.run(CHANGES)
    loaded.follows()
    # One reads the rows and one the log. A third moves the slot on, or reads what was logged meanwhile.
    assert len(opened) <= 3
