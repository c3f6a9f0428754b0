import datetime as dt
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.postgres import copy_out, copy_stream
from airflow_provider_sqoopy.engine.errors import CancelledError, DataError, OptionError, TransientError
from airflow_provider_sqoopy.engine.jobs.imports.transfer import Transfer
from airflow_provider_sqoopy.engine.jobs.options import Throttle
from tests.engine.databases.helpers import KINDS, NEW_YORK, account, create_every_kind, eventually
from tests.helpers import (
    Memory,
    by_partition,
    ids_in,
    in_order,
    read_table,
    rows_in,
    run_import,
    run_increment,
)


def test_every_type_arrives_exactly_whatever_the_account_prefers(postgres, target):
    create_every_kind(postgres)
    odd = "-c DateStyle=German -c IntervalStyle=sql_standard -c extra_float_digits=-5 -c bytea_output=escape"
    for number, source in enumerate(({}, {"query": "SELECT * FROM t"})):
        run_import(postgres.engine(options=odd), target / str(number), validate=True, **source)
        table = read_table(target / str(number))
        assert [str(kind) for kind in table.schema.types[1:]] == [kind[2] for kind in KINDS]
        assert rows_in(target / str(number)) == [(1, *(kind[3] for kind in KINDS)), (2, *[None] * len(KINDS))]


@pytest.mark.parametrize("columns", [1, 3])
def test_random_text_survives_any_cut_into_blocks(postgres, target, monkeypatch, columns):
    monkeypatch.setattr(copy_out, "BATCH_BYTES", 40)
    monkeypatch.setattr(copy_stream, "BATCH_BYTES", 40)
    rng = random.Random(columns)
    pieces = ['"', ",", "\n", "\r", "\\", "\\.", "\ufeff", " ", "é", "N"]
    rows = [
        tuple(rng.choice([None, "".join(rng.choices(pieces, k=rng.randrange(3)))]) for _ in range(columns))
        for _ in range(400)
    ]
    postgres.run(f"CREATE TABLE t ({', '.join(f'c{n} text' for n in range(columns))})")
    with postgres.connect() as connection, connection.cursor().copy("COPY t FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    run_import(postgres, target)
    assert rows_in(target) == in_order(rows)


def test_what_a_type_cannot_hold_is_an_error_until_it_is_mapped(postgres, target):
    values = {"n": "NaN", "d": "0044-03-15 BC", "far": "10000-01-01", "at": "infinity", "tz": "-infinity"}
    postgres.run(
        "CREATE TABLE t (id int PRIMARY KEY, n numeric(5,2), d date, far date, at timestamp, tz timestamptz);"
        "INSERT INTO t VALUES (6); INSERT INTO t VALUES (7, %(n)s, %(d)s, %(far)s, %(at)s, %(tz)s)",
        values,
    )
    for name in values:
        with pytest.raises(DataError, match=rf"'{name}' of t, in the row with id = 7.*map_column"):
            run_import(postgres, target, columns=["id", name])
    run_import(postgres, target, map_column=dict.fromkeys(values, "string"), validate=True)
    assert rows_in(target)[1] == (7, *values.values())


def test_a_numeric_without_precision_can_be_mapped_and_be_a_check_column(postgres, target):
    postgres.run(
        "CREATE TABLE t (id numeric PRIMARY KEY, x numeric); INSERT INTO t VALUES (9, 1.5), (10, 2.250)"
    )
    with pytest.raises(DataError, match=r"cannot hold '2\.250'"):
        run_import(postgres, target, map_column={"x": "decimal(5,1)"})
    memory = Memory()
    run_increment(postgres, target, memory, map_column={"id": "bigint", "x": "decimal(5,2)"}, validate=True)
    assert rows_in(target) == [(9, Decimal("1.5")), (10, Decimal("2.25"))]
    assert "10" in memory.text


def test_other_encodings(postgres_server, target):
    latin = postgres_server.new_database("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    latin.run("CREATE TABLE t AS SELECT chr(233) a, chr(233) b")
    run_import(latin, target, map_column={"b": "binary"}, validate=True)
    assert rows_in(target) == [("é", b"\xe9")]


@pytest.mark.parametrize(
    ("columns", "values"),
    [
        ("k uuid", "md5(n::text)::uuid"),
        ("k text", r"md5(n::text) || '''\%s'"),
        ("k bytea", "decode(md5(n::text), 'hex')"),
        ("k numeric", "n / 7.0 - 100"),
        ("k real", "n / 7.0 - 100"),
        ("k timestamptz", "'2023-11-05 06:00Z'::timestamptz + n * interval '1 second'"),
        ("k mood, k2 int", "(ARRAY['z', 'a'])[n % 2 + 1]::mood, -n"),
    ],
)
def test_ranges_on_any_key_hold_every_row_once(postgres, target, columns, values):
    key = ", ".join(column.split()[0] for column in columns.split(", "))
    postgres.run(f"""CREATE TYPE mood AS ENUM ('z', 'a');
        CREATE TABLE t (id int, {columns}, PRIMARY KEY ({key}));
        INSERT INTO t SELECT n, {values} FROM generate_series(1, 1200) n""")
    source = postgres.engine(options=NEW_YORK)
    for name, throttle in {"fast": None, "paced": Throttle(rows_per_second=1e6)}.items():
        assert run_import(source, target / name, num_mappers=3, throttle=throttle)["ranges"] == 3
        assert ids_in(target / name) == list(range(1, 1201))


def _before_each_range(monkeypatch, action):
    real = Transfer.one_range

    def one_range(self, split, *arguments, **options):
        action(split)
        return real(self, split, *arguments, **options)

    monkeypatch.setattr(Transfer, "one_range", one_range)


@pytest.mark.parametrize("options", [{}, {"consistent": True, "throttle": Throttle(rows_per_second=1e6)}])
def test_a_tasks_connections_share_one_snapshot(postgres, target, monkeypatch, options):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 900)")
    _before_each_range(monkeypatch, lambda _: postgres.run("UPDATE t SET id = id + 1000"))
    source = account(postgres, "GRANT SELECT ON t TO {}")
    assert run_import(source, target, num_mappers=3, **options)["ranges"] == 3
    assert ids_in(target) == list(range(1, 901))


def test_a_lost_snapshot_is_never_replaced_by_another(postgres, target, monkeypatch):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 900)")
    ending = (
        "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE query LIKE '%export_snapshot()'"
    )
    _before_each_range(monkeypatch, lambda _: postgres.run(ending))
    with pytest.raises(TransientError, match="snapshot that this task's connections share is gone"):
        run_import(postgres, target, num_mappers=2)
    assert not target.exists()


@pytest.mark.parametrize("validate", [False, True])
def test_a_table_that_is_being_reloaded_is_not_read_as_empty(postgres, target, monkeypatch, validate):
    postgres.run("CREATE TABLE t AS SELECT 1 id")

    def commit_once_the_import_waits():
        eventually(lambda: postgres.run("SELECT 1 FROM pg_locks WHERE NOT granted"))
        reloading.commit()

    def reload(_):
        reloading.execute("TRUNCATE t; INSERT INTO t VALUES (2)")
        pool.submit(commit_once_the_import_waits)

    _before_each_range(monkeypatch, reload)
    with postgres.connect(autocommit=False) as reloading, ThreadPoolExecutor() as pool:
        run_import(postgres, target, validate=validate)
    assert ids_in(target) == [2]


def test_an_import_gives_way_to_a_change_of_the_table(postgres, target, monkeypatch):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 900)")

    def alter(_):
        pool.submit(postgres.run, "ALTER TABLE t ALTER id TYPE bigint")
        eventually(lambda: postgres.run("SELECT 1 FROM pg_locks WHERE NOT granted"))

    _before_each_range(monkeypatch, alter)
    with ThreadPoolExecutor() as pool, pytest.raises(TransientError, match="gives way"):
        run_import(postgres, target, num_mappers=2)
    assert not target.exists()


def test_a_killed_task_kills_its_query(postgres, target):
    control = Control()

    def sleeping():
        return postgres.run("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")

    with ThreadPoolExecutor() as pool:
        task = pool.submit(
            run_import, postgres, target, query="SELECT pg_sleep(600) a", run={"control": control}
        )
        eventually(sleeping)
        control.cancel()
        with pytest.raises(CancelledError):
            task.result(30)
    eventually(lambda: not sleeping())


def test_an_error_in_mid_result_publishes_nothing(postgres, target):
    with pytest.raises(DataError, match="division by zero"):
        run_import(postgres, target, query="SELECT 1 / (5000 - n) a FROM generate_series(1, 9999) n")
    assert not target.exists()


def test_names_and_parameters_stay_data(postgres, target):
    postgres.run("""CREATE SCHEMA "a b"; CREATE TABLE "a b"."x""; {}%s" ("i""{0}%" int PRIMARY KEY, s text);
        INSERT INTO "a b"."x""; {}%s" VALUES (1, 'it''s\\'), (2, 'other')""")
    where = "s = %(s)s AND $q$;) %(s)s$q$ <> E'\\';' AND '{}'::jsonb ? 'k' IS FALSE"
    run_import(postgres, target, table='a b.x"; {}%s', where=where, parameters={"s": "it's\\"}, validate=True)
    assert rows_in(target) == [(1, "it's\\")]
    with pytest.raises(OptionError, match="no table 'absent'"):
        run_import(postgres, target / "other", table="absent")


def test_periods_of_a_partitioned_table(postgres, target):
    postgres.run("""CREATE TABLE t (id int, at timestamptz, PRIMARY KEY (at, id)) PARTITION BY RANGE (at);
        CREATE TABLE rest PARTITION OF t DEFAULT;
        INSERT INTO t VALUES (1, '2024-01-01 23:59:59.999999Z'), (2, '2024-01-02 00:00Z'),
        (3, '2024-01-03Z')""")
    options = {"date_column": "at", "period": "day", "first_date": "2024-01-01", "last_date": "2024-01-02"}
    run_import(postgres, target, table="T", grouped=True, **options)
    assert by_partition(target) == {"dt=2024-01-01": [1], "dt=2024-01-02": [2]}


def test_an_increment_finds_a_late_commit(postgres, target):
    postgres.run("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES")
    memory = Memory()
    with postgres.connect(autocommit=False) as slow:
        slow.execute("INSERT INTO t DEFAULT VALUES")
        postgres.run("INSERT INTO t DEFAULT VALUES")
        run_increment(postgres, target, memory)
        assert ids_in(target) == [1, 3]
    summary = run_increment(postgres, target, memory, validate=True)
    assert (summary["rows"], summary["validated"]) == (1, True)
    assert ids_in(target) == [1, 2, 3]


def test_a_merge_by_time(postgres, target):
    postgres.run("""CREATE TABLE t (id int PRIMARY KEY, s text, at timestamptz DEFAULT now());
        INSERT INTO t VALUES (1, 'a'), (2, 'b')""")
    source, memory = postgres.engine(options="-c TimeZone=Asia/Tokyo"), Memory()
    for change in ("SELECT 1", "UPDATE t SET s = 'c', at = now() WHERE id = 1"):
        postgres.run(change)
        run_increment(source, target, memory, incremental="lastmodified", check_column="at")
    assert [row[:2] for row in rows_in(target)] == [(1, "c"), (2, "b")]


def test_a_throttle_needs_to_see_the_load(postgres, target):
    postgres.run("CREATE TABLE t AS SELECT 1 id")
    source, throttle = account(postgres, "GRANT SELECT ON t TO {}"), Throttle(max_threads_running=5)
    with postgres.connect(), pytest.raises(OptionError, match="pg_read_all_stats"):
        run_import(source, target, throttle=throttle)
    with pytest.raises(OptionError, match="not a replica"):
        run_import(source, target, throttle=Throttle(max_replica_lag=1))
    assert run_import(postgres, target, throttle=throttle)["rows"] == 1


def test_replica_lag(postgres):
    with type(postgres.server)(primary=postgres.server) as replica:
        standby = postgres.engine(port=str(replica.port))
        with standby.session(Control()) as session:
            eventually(lambda: session.replica_lag() == 0)
            postgres.run("CREATE TABLE t ()")
            eventually(lambda: replica.run("SELECT pg_last_xact_replay_timestamp()")[0][0])
            replica.run("SELECT pg_wal_replay_pause()")
            eventually(lambda: postgres.run("INSERT INTO t DEFAULT VALUES") or session.replica_lag() > 0)


def test_infinity_and_nan_become_counted_nulls_on_request(postgres, target):
    postgres.run("""CREATE TABLE t (id int PRIMARY KEY, day date, at timestamptz, n numeric(3,1), f float8);
        INSERT INTO t VALUES (1, 'infinity', '-infinity', 'NaN', 'Infinity'),
        (2, '2024-01-02', NULL, 1, 2)""")
    with pytest.raises(DataError, match="nonfinite_as_null=True"):
        run_import(postgres, target)
    summary = run_import(postgres, target, nonfinite_as_null=True, instants=True, validate=True)
    assert rows_in(target) == [(1, None, None, None, float("inf")), (2, dt.date(2024, 1, 2), None, 1, 2)]
    assert summary["nonfinite_as_null"] == 3
