"""`sqoopy sync` on MariaDB, into folders."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pyiceberg.table import StaticTable

from airflow_provider_sqoopy.engine.databases.mysql.session import MySqlDatabase
from airflow_provider_sqoopy.sync import copying
from tests.cli.conftest import db_flags, url_of
from tests.engine.tables.iceberg.helpers import rows_of
from tests.helpers import by_partition, ids_in, rows_in
from tests.services.process import LOOPBACK, free_port
from tests.sync.conftest import SECRET
from tests.sync.helpers import copied, records

ALL = '"*": {}\n'


def everything_written():
    return b"".join(file.read_bytes() for file in Path("lake").rglob("*") if file.is_file())


def test_patterns_find_new_tables_and_each_run_replaces_the_last(shop, sync):
    tables = ALL + '"TMP_*": {skip: true}'
    outcome = sync(tables)
    assert copied() == ["customers", "orders"]
    assert re.search(r"\[[12]/2\] orders: 3 rows to lake/orders in", outcome.err)
    assert [line.split()[:4] for line in outcome.out.splitlines()] == [
        ["Table", "Mode", "Rows", "Seconds"],
        ["customers", "full", "copy", "2"],
        ["orders", "full", "copy", "3"],
    ]
    shop.run("CREATE TABLE `v1.prices` AS SELECT 7 id; DELETE FROM orders WHERE id = 2")
    sync(tables)
    assert (ids_in("lake/orders"), ids_in("lake/v1.prices")) == ([1, 3], [7])


def test_naming_a_table_copies_it_though_it_is_a_view_or_was_skipped(shop, sync):
    sync('"*": {skip: true}\nLOGINS: {}\norders:')
    assert copied() == ["logins", "orders"]


def test_later_entries_refine_earlier_ones_and_keep_what_they_withhold(shop, sync):
    tables = """
        "*": {add_columns: {src: "{schema}.{table}"}, compression: none}
        "c*": {mask: {EMAIL: last4}}
        customers: {mask: {id: hash}, add_columns: {n: 007}, where: id = 1}
        "*s": {exclude_columns: [total]}"""
    sync(tables, defaults="exclude_columns: [password], mask: {id: clear}")
    [row] = records("lake/customers")
    assert row.pop("id") not in (1, "1")
    assert row.pop("email").endswith(".com")
    assert row == {"src": f"{shop.name}.customers", "n": "007"}
    assert records("lake/orders")[0] == {"id": 1, "src": f"{shop.name}.orders"}
    assert not re.search(b"hunter2|ann@", everything_written())


def test_only_clear_takes_a_mask_or_an_exclusion_back(shop, sync):
    withheld = "exclude_columns: [password, total], mask: {email: null}"
    sync(
        "customers: {mask: {email: clear, password: hash}}\norders: {mask: {total: clear}}", defaults=withheld
    )
    assert rows_in("lake/customers") == [(1, "ann@example.com"), (2, "bob@example.com")]
    assert rows_in("lake/orders") == [(1, 10), (2, 20), (3, 30)]


def test_masks_follow_a_table_under_another_name(shop, sync):
    sync(ALL + "customers: {exclude_columns: [password]}\nvip: {table: customers, where: id = 2}")
    assert rows_in("lake/vip") == [(2, "bob@example.com")]


def test_a_renamed_table_is_not_also_copied_by_a_pattern(shop, sync):
    sync(ALL + f"clients: {{table: {shop.name}.customers, exclude_columns: [password]}}")
    assert copied() == ["clients", "orders", "tmp_1"]


def test_a_mask_that_follows_a_table_is_not_weakened_by_the_defaults(shop, sync):
    sync("customers: {mask: {email: null}}\nvip: {table: customers}", defaults="mask: {email: last4}")
    assert {row["email"] for row in records("lake/vip")} == {None}


def test_shards_are_not_copied_on_their_own_and_keep_each_others_masks(
    mariadb, mariadb_server, sync, monkeypatch
):
    other = mariadb_server.new_database()
    for number, db in [(0, mariadb), (1, mariadb), (9, mariadb), (0, other)]:
        db.run(f"CREATE TABLE part_{number} AS SELECT 1 id, 'ann@' email, 'hunter2' pin")
    monkeypatch.setenv("SQOOPY_CONNECT_US", url_of(other))
    tables = """
        "*": {}
        part_1: {exclude_columns: pin}
        parts: {conn_id: [eu, us], shards: ["part_*", "!eu/part_9"], mask: {email: null}}"""
    sync(tables, defaults="conn_id: eu")
    assert copied() == ["part_1", "parts"]
    assert rows_in("lake/parts") == [(1, None, shard) for shard in ("eu/part_0", "eu/part_1", "us/part_0")]
    assert rows_in("lake/part_1") == [(1, None)]
    assert "Add '!part_1' to shards" in sync('part_1: {skip: true}\np: {shards: "part_*"}', status=1).out
    assert "only with shards" in sync('"*": {conn_id: [eu, us]}', defaults="conn_id: eu", status=1).err


def test_a_query_gets_the_defaults_masks(shop, sync):
    Path("q.sql").write_text("SELECT id, password FROM customers WHERE id = {{ 1 + 1 }}")
    sync("q: {query: q.sql}", defaults="exclude_columns: password")
    assert records("lake/q") == [{"id": 2}]


@pytest.mark.parametrize(
    ("tables", "defaults", "message"),
    [
        (
            ALL,
            "exclude_columns: [pasword]",
            "line 1: exclude_columns names 'pasword'.* Did you mean 'Password'",
        ),
        (ALL + '"c*": {mask: {emial: hash}}', "", "line 4: mask names 'emial'.* Did you mean 'email'"),
        (ALL + '"kust*": {mask: {email: hash}}', "", "line 4: 'kust.' matches no table"),
        (
            ALL + "custmers: {mask: {email: hash}}",
            "",
            "line 4: .*no table 'custmers'. Did you mean 'customers'",
        ),
        (ALL + "custmers: {skip: true}", "", "line 4: .*no table 'custmers'"),
        (ALL + 'all: {shards: "kust*", mask: {email: hash}}', "", "line 4: no table matches shards"),
        ('"x*": {}', "", "selects no table"),
    ],
)
def test_a_typo_that_could_leak_stops_everything(shop, sync, tables, defaults, message):
    assert re.search(message, sync(tables, defaults=defaults, status=1).err)
    assert not Path("lake").exists()


def test_a_name_that_only_a_skipped_table_has_is_no_typo(shop, sync):
    sync(ALL + "customers: {skip: true}", defaults="exclude_columns: [password]")
    assert copied() == ["orders", "tmp_1"]


@pytest.mark.parametrize(
    ("entries", "change"),
    [
        ("customers: {%s}", "CREATE TABLE clients AS SELECT email FROM customers"),
        ('"cust*": {%s}', "CREATE TABLE cust_notes LIKE customers; RENAME TABLE customers TO clients"),
        ("customers: {%s}\nclients:", "CREATE TABLE clients AS SELECT *, 1 more FROM customers"),
    ],
    ids=["a copy", "renamed", "named, with all its columns"],
)
def test_a_hidden_column_does_not_leak_through_another_table(shop, sync, entries, change):
    shop.run(f"CREATE TABLE _customers_gho AS SELECT * FROM customers; {change}")
    tables = ALL + entries % "mask: {email: hash}"
    outcome = sync(tables, status=1)
    assert "clients has a column 'email', which line 4 hides" in outcome.out
    assert "1 of 4 tables failed" in outcome.err
    assert b"ann@" not in everything_written()
    sync(tables.removesuffix("\nclients:") + "\nclients: {mask: {email: clear}}")
    assert "ann@example.com" in [row["email"] for row in records("lake/clients")]


def test_another_table_may_have_a_column_that_one_hides(shop, sync):
    shop.run("CREATE TABLE staff AS SELECT 'hr@' email; CREATE TABLE leads AS SELECT 'x@' email, 1 score")
    sync(ALL + "customers: {mask: {email: hash}}\nstaff:")
    assert (rows_in("lake/staff"), rows_in("lake/leads")) == ([("hr@",)], [("x@", 1)])


def test_a_full_copy_leaves_no_stale_partition(shop, sync):
    tables = "orders: {partition_by: total, partition: {src: %s}}"
    sync(tables % "a")
    sync(tables % "b")
    shop.run("UPDATE orders SET total = 20 WHERE id = 1")
    sync(tables % "b")
    assert {name: ids for name, ids in by_partition("lake/orders").items() if ids} == {
        "src=a/total=10": [1],
        "src=a/total=20": [2],
        "src=a/total=30": [3],
        "src=b/total=20": [1, 2],
        "src=b/total=30": [3],
    }


def test_a_copy_for_each_day_keeps_the_earlier_days(shop, sync):
    tables = "orders:\ntmp_1: {iceberg_table: ods.t}"
    for day in (1, 2):
        sync(tables, f"--date 2024-01-0{day}", 'add_columns: {day: "{{ ds }}"}, partition_by: day')
    assert by_partition("lake/orders") == {f"day=2024-01-0{day}": [1, 2, 3] for day in (1, 2)}
    table = StaticTable.from_metadata(str(max(Path("home").rglob("*.metadata.json"))))
    assert rows_of(table) == [(1, "2024-01-01"), (1, "2024-01-02")]


def test_a_new_mask_does_not_leave_values_in_folders_names(shop, sync):
    sync("customers: {partition_by: email}")
    masked = "customers: {partition_by: email, mask: {email: hash}}"
    assert "Delete the target" in sync(masked, "--full-refresh", status=1).out
    shutil.rmtree("lake/customers")
    for _ in range(2):
        sync(masked)
    assert ids_in("lake/customers") == [1, 2]
    assert list(Path("lake").rglob("*ann*")) == []


def test_some_rows_into_partitions_need_a_choice(shop, sync):
    tables = "orders: {partition_by: total, where: id = %d}"
    assert "set if_exists: overwrite" in sync(tables % 1, status=1).err
    for number in (1, 2):
        sync(tables % number, defaults="if_exists: overwrite")
    assert ids_in("lake/orders") == [1, 2]


def test_another_database_does_not_replace_the_copies_by_accident(shop, mariadb_server, sync, sqoopy):
    other = mariadb_server.new_database()
    other.run("CREATE TABLE orders AS SELECT 7 id")
    sync("orders:")
    line = f"sync shop.yaml {db_flags(other)}"
    assert "run once with --accept-changes --tables orders" in sqoopy(line, status=1).out
    assert ids_in("lake/orders") == [1, 2, 3]
    sqoopy(f"{line} --accept-changes")
    sqoopy(line)
    assert ids_in("lake/orders") == [7]


def test_a_change_is_accepted_once_although_earlier_days_stay(shop, mariadb_server, sync, sqoopy):
    other = mariadb_server.new_database()
    other.run("CREATE TABLE orders (id INT PRIMARY KEY, total INT); INSERT orders VALUES (7, 70)")
    sync("orders:", "--date 2024-01-01", 'add_columns: {day: "{{ ds }}"}, partition_by: day')
    line = f"sync shop.yaml {db_flags(other)} --date"
    sqoopy(f"{line} 2024-01-02", status=1)
    sqoopy(f"{line} 2024-01-02 --accept-changes")
    sqoopy(f"{line} 2024-01-03")
    assert sorted(by_partition("lake/orders").values()) == [[1, 2, 3], [7], [7]]


def test_a_new_address_is_a_failover_unless_another_file_has_it(sqoopy):
    for number, region in enumerate(("east", "west")):
        Path(region).mkdir()
        Path(region, "shop.yaml").write_text("defaults: {warehouse_dir: lake}\ntables: [t]")
        with closing(sqlite3.connect(f"{region}/shop.db")) as database:
            database.executescript(f"CREATE TABLE t (id INT); INSERT INTO t VALUES ({number})")

    def copy(file, database, flags="", status=0):
        url = f"jdbc:sqlite:{Path(database, 'shop.db').absolute()}"
        return sqoopy(f"sync {file}/shop.yaml --connect {url} {flags}", status=status).out, ids_in("lake/t")

    copy("east", "east")
    output, ids = copy("west", "west", status=1)
    assert ("east/shop.yaml" in output, "--accept-changes" in output, ids) == (True, True, [0])
    assert copy("east", "west")[1] == [1]
    assert copy("west", "west")[1] == [1]
    assert copy("east", "east", "--accept-changes")[1] == [0]


@pytest.mark.parametrize("is_transactional", [False, True])
def test_a_full_copy_leaves_no_stale_partition_in_hive(shop, sync, hive4, is_transactional):
    if is_transactional:
        hive4.sql(
            "CREATE TABLE orders (id INT) PARTITIONED BY (src STRING, total INT) "
            "STORED AS ORC TBLPROPERTIES ('transactional'='true')"
        )

    def copy(source):
        entry = f"hive_table: {hive4.name}.orders, partition_by: total, partition: {{src: {source}}}"
        sync(f"orders: {{{entry}}}", f"--metastore {hive4.server.uri}")

    def in_hive():
        return sorted(map(tuple, hive4.sql("SELECT src, total, id FROM orders")))

    copy("a")
    copy("b")
    shop.run("UPDATE orders SET total = 20 WHERE id = 1; DELETE FROM orders WHERE id = 3")
    copy("b")
    untouched = [("a", 10, 1), ("a", 20, 2), ("a", 30, 3)]
    assert in_hive() == [*untouched, ("b", 20, 1), ("b", 20, 2)]
    shop.run("DELETE FROM orders")
    copy("b")
    assert in_hive() == untouched


def test_a_line_end_is_no_part_of_the_secret(shop, sync, monkeypatch):
    sync("customers: {mask: {email: hash}}")
    before = records("lake/customers")
    monkeypatch.setenv("SQOOPY_MASK_SECRET", f"{SECRET}\n")
    sync("customers: {mask: {email: hash}}")
    assert records("lake/customers") == before


def test_a_column_that_appears_at_the_last_moment_does_not_leak(shop, sync, monkeypatch):
    def then_altering(table, *arguments, original=copying._as_of_now):
        options = original(table, *arguments)
        if table.name == "orders":
            shop.run("ALTER TABLE orders ADD IF NOT EXISTS password CHAR(7) DEFAULT 'hunter2'")
        return options

    monkeypatch.setattr(copying, "_as_of_now", then_altering)
    outcome = sync(ALL, defaults="exclude_columns: [password]", status=1)
    assert "orders has just gained the column 'password'" in outcome.err
    sync(ALL, defaults="exclude_columns: [password]")
    assert rows_in("lake/orders") == [(1, 10), (2, 20), (3, 30)]


def test_one_failing_table_stops_no_other(shop, sync, monkeypatch):
    monkeypatch.setenv("SQOOPY_CONNECT_CRM", f"jdbc:mysql://{LOOPBACK}:{free_port()}/crm")
    shop.run("CREATE TABLE `..` AS SELECT 1 id")
    tables = """
        "*": {}
        customers: {mask: {emial: hash}}
        ordrs: {}
        tmp_1: {where: nonsense = 1}
        leads: {conn_id: crm}
        "crm_*": {conn_id: crm}
        hr: {conn_id: hr}"""
    outcome = sync(tables, defaults="conn_id: shop", status=1)
    assert copied() == ["orders"]
    failed = dict(re.findall(r"(?m)^(\S+) .* FAILED: (.*)", outcome.out))
    assert "line 4: mask names 'emial', which is not a column of customers" in failed.pop("customers")
    assert "Did you mean 'orders'?" in failed.pop("ordrs")
    assert "nonsense" in failed.pop("tmp_1")
    assert "$SQOOPY_CONNECT_HR" in failed.pop("hr")
    assert "cannot name a visible folder" in failed.pop("`..`")
    assert sorted(failed) == ["crm_*", "leads"]
    assert "7 of 8 tables failed" in outcome.err


def test_a_cause_that_all_tables_share_is_told_once(shop, sync, sqoopy):
    sync("orders:\ncustomers:", "--dry-run", "exclude_columns: password")
    outcome = sqoopy(f"sync shop.yaml --connect {url_of(shop)} --username nobody", status=1)
    assert (outcome.out, outcome.err.count("Access denied")) == ("", 1)
    assert "sync needs --connect" in sqoopy("sync shop.yaml", status=1).err


def test_other_connections_and_schemas(shop, mariadb_server, sync, monkeypatch):
    crm, hr = mariadb_server.new_database(), mariadb_server.new_database()
    crm.run("CREATE TABLE customers AS SELECT 8 id")
    hr.run("CREATE TABLE customers AS SELECT 9 id, 'x' password")
    monkeypatch.setenv("SQOOPY_CONNECT_CRM", url_of(crm))
    tables = f"""
        "c*": {{}}
        "{hr.name}.*": {{}}
        {shop.name}.customers: {{exclude_columns: email}}
        leads: {{conn_id: crm, table: customers}}"""
    sync(tables, defaults="conn_id: shop, exclude_columns: password")
    found = {name: rows_in(f"lake/{name}") for name in copied()}
    assert found == {"customers": [(1,), (2,)], f"{hr.name}.customers": [(9,)], "leads": [(8,)]}


@pytest.mark.parametrize(
    "tables",
    [
        "orders: {target_dir: lake/x}\ntmp_1: {target_dir: lake//X/}",
        "orders: {target_dir: lake/x}\ntmp_1: {target_dir: lake/x/y}",
        "orders: {iceberg_table: ods.x}\ntmp_1: {iceberg_table: '{{ \"ods.x\" }}'}",
        "orders: {target_dir: lake/x, partition: {a: 1}}\ntmp_1: {target_dir: lake/x, partition: {a: 1}}",
    ],
)
def test_two_tables_do_not_share_a_target(shop, sync, tables):
    outcome = sync(f"customers: {{}}\n{tables}", status=1)
    assert outcome.out.count("orders and tmp_1 would share") == 2
    assert copied() == ["customers"]


def test_names_that_hive_cannot_tell_apart(mariadb, sync):
    mariadb.run("CREATE TABLE `a-b` (id INT); CREATE TABLE A_b (id INT)")
    assert (
        "A_b and a-b would share the table ods.a_b" in sync('"*": {hive_table: "ods.{table}"}', status=1).out
    )


def test_partitions_share_a_target_on_purpose(mariadb, sync):
    mariadb.run("CREATE TABLE a AS SELECT 1 id; CREATE TABLE b AS SELECT 2 id")
    for _ in range(2):
        sync('"*": {target_dir: both, partition: {src: "{table}"}}')
    assert by_partition("both") == {"src=a": [1], "src=b": [2]}


MERGE = "incremental: lastmodified, check_column: id"


@pytest.mark.parametrize(("first", "second"), [("", ""), ("", MERGE), (MERGE, "")])
def test_another_files_target_is_not_taken_by_accident(mariadb, sync, first, second):
    mariadb.run("""CREATE TABLE a (id INT PRIMARY KEY) SELECT 1 id;
        CREATE TABLE b (id INT PRIMARY KEY) SELECT 2 id""")
    sync(f"a: {{{first}}}")
    other = {"tables": f"a: {{table: b, {second}}}", "name": "crm.yaml"}
    assert "holds the rows that shop/" in sync(**other, status=1).out
    assert ids_in("lake/a") == [1]
    sync(**other, flags="--full-refresh")
    sync(**other)
    assert ids_in("lake/a") == [2]


def test_increments_go_on_and_start_over(shop, sync):
    tables = ALL + "orders: {incremental: append, check_column: id}"
    sync(tables, defaults="lookback: 0")
    shop.run("INSERT INTO orders VALUES (4, 40); DELETE FROM orders WHERE id = 1; DELETE FROM tmp_1")
    assert re.search(r"orders +append +1 ", sync(tables, "--tables orders").out)
    assert (ids_in("lake/orders"), ids_in("lake/tmp_1")) == ([1, 2, 3, 4], [1])
    sync(tables, "--tables 'ord*' --full-refresh")
    assert ids_in("lake/orders") == [2, 3, 4]
    assert "Did you mean 'orders'?" in sync(tables, "--tables ordrs", status=1).err


def test_a_dry_run_shows_each_table_and_writes_nothing(shop, sync):
    tables = ALL + "orders: {incremental: append, check_column: id}\nv: {table: tmp_1, iceberg_table: ods.v}"
    out = sync(tables, "--dry-run", "exclude_columns: [password]").out
    assert "Columns: id int, email string\n" in out
    assert "Hidden: Password (exclude)" in out
    assert re.search(r"(?m)^orders +append +- ", out)
    assert [path.name for path in Path().iterdir()] == ["shop.yaml"]


def test_templates_and_periods(mariadb, sync, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_LAKE", "pond")
    mariadb.run("""CREATE TABLE `{{ 7 * 7 }}` AS SELECT 1 id;
        CREATE TABLE days AS SELECT 1 id, DATE '2024-01-30' d UNION SELECT 2, DATE '2024-01-31'""")
    tables = """
        "*": {target_dir: "{{ var.value.lake }}/{table}", add_columns: {day: "{{ macros.ds_add(ds, -1) }}"}}
        days: {date_column: d, period: day}"""
    sync(tables, "--date 2024-01-31")
    assert records("pond/{{ 7 * 7 }}") == [{"id": 1, "day": "2024-01-30"}]
    assert by_partition("pond/days") == {"dt=2024-01-30": [1]}
    assert "$AIRFLOW_VAR_SEA" in sync('days: {target_dir: "{{ var.value.sea }}"}', status=1).out


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [("storage_conn_id: hdfs", "-fs"), ("iceberg_table: ods.t, catalog_conn_id: lake", "--metastore")],
)
def test_rows_do_not_go_to_a_default_place_where_the_file_means_a_connection(shop, sync, arguments, flag):
    assert f"Give {flag}" in sync(f"orders: {{{arguments}}}", status=1).out
    assert [path.name for path in Path().iterdir()] == ["shop.yaml"]


def test_the_connections_are_bounded(mariadb, sqoopy, monkeypatch):
    def counting(*arguments, original=MySqlDatabase.connect_under):
        session, close = original(*arguments), []
        opened.append(session)
        peaks.append(len(opened))
        close.append(session.close)
        session.close = lambda: (session in opened and opened.remove(session), close[0]())
        return session

    opened, peaks = [], []
    monkeypatch.setattr(MySqlDatabase, "connect_under", counting)
    for number in range(8):
        mariadb.run(f"CREATE TABLE t{number} (id INT PRIMARY KEY) SELECT seq id FROM seq_1_to_50")
    defaults = "{warehouse_dir: lake, num_mappers: 2}"
    Path("f.yaml").write_text(f'{{max_connections: 4, defaults: {defaults}, tables: ["*"]}}')
    sqoopy(f"sync f.yaml {db_flags(mariadb)}")
    assert [len(ids_in(f"lake/{name}")) for name in copied()] == [50] * 8
    assert 2 <= max(peaks) <= 4


def test_on_sqlite(sqoopy):
    with closing(sqlite3.connect("a.db")) as db:
        db.executescript(
            "CREATE TABLE t (id INTEGER, pin TEXT); INSERT INTO t VALUES (1, 'x'); CREATE VIEW v AS SELECT 1"
        )
    sqoopy("init a.yaml --connect jdbc:sqlite:a.db")
    sqoopy("sync a.yaml --connect jdbc:sqlite:a.db")
    assert (copied("warehouse"), rows_in("warehouse/t")) == (["t"], [(1, "x")])


@pytest.mark.parametrize("folder", ["lake/{table}/{{ ds }}", "lake/{{ ds }}/{table}"])
def test_a_renamed_column_does_not_leak_into_the_next_days_folder(shop, sync, folder):
    shop.run("CREATE TABLE leads AS SELECT 'x@' email, 1 score")
    tables = f'"*": {{target_dir: "{folder}"}}'
    sync(tables, "--date 2024-01-01", defaults="mask: {email: hash}")
    shop.run("ALTER TABLE customers RENAME COLUMN email TO mail")
    assert "another name" in sync(tables, "--date 2024-01-02", defaults="mask: {email: hash}", status=1).out
    sync(tables, "--date 2024-01-02", defaults="mask: {email: hash, mail: hash}")
    assert b"ann@" not in everything_written()
