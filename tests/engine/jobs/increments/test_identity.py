"""An increment knows its source, filter, key and partition, and which of its rows is which."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_sqoopy.engine.errors import DataError, OptionError
from airflow_provider_sqoopy.engine.tables.files.snapshot import FileSnapshot
from tests.helpers import (
    Memory,
    by_partition,
    data_files,
    ids_in,
    in_order,
    rows_in,
    run_import,
    run_increment,
)

MERGE = {"incremental": "lastmodified", "check_column": "u"}


@pytest.fixture
def table(source):
    source.run("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20), u INT, r CHAR(2))")
    source.fill(1, 200, "seq, CONCAT('v', seq), seq, CASE WHEN MOD(seq, 2) = 0 THEN 'eu' ELSE 'us' END")
    return source


@pytest.mark.parametrize("check", ["id", "u"])
@pytest.mark.parametrize("extra", ["{now} loaded", "'2024-01-0{day}' etl_date"])
def test_a_computed_column_makes_no_row_new(source, load, target, extra, check):
    source.run("CREATE TABLE t (id INT PRIMARY KEY, v INT, u INT)")
    for day, ids in enumerate([(1, 3), (), (2, 4), (5,), ()], 1):
        for number in ids:
            source.run(f"INSERT INTO t VALUES ({number}, 0, {number // 4})")
        load(query=f"SELECT id, v, u, {extra.format(now=source.now, day=day)} FROM t", check_column=check)
    assert ids_in(target) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("check", ["n", "u"])
@pytest.mark.parametrize("options", [{}, {"query": "SELECT * FROM t"}], ids=["table", "query"])
def test_a_changed_row_without_a_key_is_not_appended_again(source, load, target, options, check):
    source.run("CREATE TABLE t (n INT, v INT, u INT); INSERT INTO t VALUES (1, 1, 7), (3, 3, 7), (5, 5, 7)")
    load(check_column=check, **options)
    source.run("UPDATE t SET v = 30 WHERE n = 3")
    assert load(check_column=check, **options)["rows"] == 0
    source.run("UPDATE t SET v = 10 WHERE n = 1; INSERT INTO t VALUES (2, 2, 7)")
    assert [load(check_column=check, **options)["rows"] for _ in range(2)] == [1, 0]
    assert [row[:2] for row in rows_in(target)] == [(1, 1), (2, 2), (3, 3), (5, 5)]


def test_in_a_query_an_id_tells_a_new_row_from_a_deleted_one(source, load, target):
    source.run("CREATE TABLE t (id INT, v INT, d DATE); INSERT INTO t VALUES (1, 0, '2024-01-01')")
    load(query="SELECT * FROM t", check_column="d")
    source.run("UPDATE t SET id = 2")
    load(query="SELECT * FROM t", check_column="d")
    assert ids_in(target) == [1, 2]


def test_rows_that_cannot_be_told_apart_are_a_stop(source, load, target):
    source.run("CREATE TABLE t (v INT, u INT); INSERT INTO t VALUES (1, 7)")
    load(check_column="u")
    source.run("UPDATE t SET v = 2; INSERT INTO t VALUES (3, 7)")
    with pytest.raises(DataError, match="Set merge_key"):
        load(check_column="u")
    assert rows_in(target) == [(1, 7)]


@pytest.mark.parametrize("kind", [{}, MERGE], ids=["append", "merge"])
def test_another_filter_is_a_stop_until_it_is_accepted(table, load, target, kind):
    load(where="r = 'eu'", **kind)
    assert load(where="  R='eu' -- Europe", **kind)["rows"] == 0
    with pytest.raises(OptionError, match=r"its filter is not the one.*accept_changes"):
        load(where="r IN ('eu', 'us')", **kind)
    assert len(ids_in(target)) == 100
    load(where="r IN ('eu', 'us')", accept_changes=True, audit_rows=0, **kind)
    assert (load(where="r IN ('eu', 'us')", **kind)["rows"], ids_in(target)) == (0, list(range(1, 201)))


def test_a_template_or_a_date_that_renders_differently_is_no_change(table, load, target):
    for day in (1, 2):
        table.run(f"INSERT INTO t VALUES ({200 + day}, '', 0, 'eu')")
        templates = {"table": "t", "where": "v <> '{{ run_id }}'", "partition dt": "{{ ds }}"}
        options = {"where": f"v <> 'run {day}'", "partition": {"dt": f"day{day}"}}
        load(run={"templates": templates}, **options)
    assert by_partition(target) == {"dt=day1": list(range(1, 202)), "dt=day2": [202]}


def test_a_date_that_the_shell_filled_in_is_no_change(table, load, target):
    for day in (1, 2, 3):
        table.run(f"INSERT INTO t VALUES ({200 + day}, '', 0, 'eu')")
        load(where=f"v <> '2024-01-0{day} 10:00:00'", partition={"dt": f"2024010{day}"})
    assert [len(ids) for _, ids in sorted(by_partition(target).items())] == [201, 1, 1]


def test_another_partition_or_key_is_a_stop(table, load):
    load(partition={"region": "eu"}, **MERGE)
    with pytest.raises(OptionError, match="earlier runs wrote region=eu, not us"):
        load(partition={"region": "us"}, **MERGE)
    with pytest.raises(OptionError, match=r"matched rows on \(id\)"):
        load(partition={"region": "eu"}, merge_key="v", **MERGE)


def test_a_renamed_table_goes_on_and_another_one_stops(table, load, target):
    load()
    table.run("ALTER TABLE t RENAME TO renamed; INSERT INTO renamed VALUES (201, '', 0, 'eu')")
    assert load(table="renamed")["rows"] == 1
    table.like("other", "renamed")
    table.fill(1, 300, "seq, CONCAT('x', seq), seq, 'eu'", "other")
    with pytest.raises(OptionError, match="earlier runs read renamed"):
        load(table="other")
    assert len(ids_in(target)) == 201


@pytest.mark.parametrize("second", [MERGE, {**MERGE, "full_refresh": True}], ids=["merge", "refresh"])
def test_two_sources_do_not_merge_into_each_other(table, target, second):
    table.like("other")
    table.run("INSERT INTO other VALUES (1, 'other', 1, 'eu')")
    run_increment(table, target, Memory(name="a"), key="dag/run/load[0]", **MERGE)
    with pytest.raises(OptionError, match="its own partition"):
        run_increment(table, target, Memory(name="b"), key="dag/run/load[1]", table="other", **second)
    assert rows_in(target) == in_order(table.run("SELECT * FROM t"))


def test_a_renamed_task_does_not_append_all_rows_to_the_next_days_partition(table, target):
    run_increment(table, target, Memory(name="old"), partition={"dt": "2024-01-01"})
    with pytest.raises(OptionError, match="Set initial_value to 200"):
        run_increment(table, target, Memory(name="new"), partition={"dt": "2024-01-02"})


class TestKeysCompareAsTheSourceDoes:
    @pytest.fixture
    def people(self, source):
        if not source.is_mysql:
            source.run(
                "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
            )
        kind = "COLLATE " + ("utf8mb4_unicode_ci" if source.is_mysql else "blind")
        source.run(f"CREATE TABLE t (k VARCHAR(20) {kind} PRIMARY KEY, u INT)")
        return source

    @pytest.mark.parametrize(
        ("old", "new"), [("bob", "Bob"), ("José", "JOSE"), ("straße", "strasse"), ("я", "Я")]
    )
    @pytest.mark.parametrize("incremental", ["append", "lastmodified"])
    def test_a_respelled_key_is_one_row(self, people, load, target, incremental, old, new):
        people.run(f"INSERT INTO t VALUES ('{old}', 1), ('carl', 1), ('北京', 1)")
        load(incremental=incremental, check_column="u")
        merges = incremental == "lastmodified"
        people.run(
            f"UPDATE t SET k = '{new}', u = {1 + merges} WHERE k = '{old}'; INSERT INTO t VALUES ('上海', 1)"
        )
        for _ in range(2):
            load(incremental=incremental, check_column="u")
        assert set(ids_in(target)) == {new if merges else old, "carl", "北京", "上海"}
        assert len(ids_in(target)) == 4

    def test_keys_that_the_source_tells_apart_stay_apart(self, source, load, target):
        source.run(f"CREATE TABLE t (k VARCHAR(9) {'BINARY' * source.is_mysql} PRIMARY KEY, u INT)")
        for number, key in enumerate(["bob", "Bob", "böb"]):
            source.run(f"INSERT INTO t VALUES ('{key}', {number})")
            load(**MERGE)
        assert ids_in(target) == ["Bob", "bob", "böb"]

    def test_padding_and_citext(self, source, load, target):
        source.run("SELECT 1" if source.is_mysql else "CREATE EXTENSION citext")
        source.run(f"CREATE TABLE t (k {'VARCHAR(9)' if source.is_mysql else 'citext'} PRIMARY KEY, u INT)")
        source.run("INSERT INTO t VALUES ('bob', 1)")
        load(**MERGE)
        new = "BOB  " if source.is_mysql else "BOB"
        source.run(f"UPDATE t SET k = '{new}', u = 2")
        load(**MERGE)
        assert rows_in(target) == [(new, 2)]


class TestEditsOfTheLastValue:
    def edit(self, memory, value):
        memory.text = json.dumps({**json.loads(memory.text), "last_value": value})

    @pytest.mark.parametrize("passed", [False, True])
    def test_a_mistaken_raise_can_be_taken_back(self, table, load, target, memory, passed):
        load()
        self.edit(memory, 2000)
        table.fill(201, 210, "seq, '', 0, 'eu'")
        table.run("INSERT INTO t VALUES (2001, '', 0, 'eu')" if passed else "SELECT 1")
        assert [load()["rows"] for _ in range(2)] == [passed, 0]
        self.edit(memory, 200)
        assert [load()["rows"] for _ in range(2)] == [10, 0]
        assert ids_in(target) == [*range(1, 211), *[2001] * passed]

    def test_an_edit_during_a_run_takes_effect(self, table, load, target, memory):
        load()
        table.fill(201, 210, "seq, '', 0, 'eu'")
        load(run={"show_plan": lambda _: self.edit(memory, 215)})
        table.fill(211, 220, "seq, '', 0, 'eu'")
        assert [load()["rows"] for _ in range(2)] == [5, 0]
        assert ids_in(target) == [*range(1, 211), *range(216, 221)]

    def test_a_rewind_during_an_append_stops_the_next_run(self, table, load, memory):
        load()
        table.fill(201, 210, "seq, '', 0, 'eu'")
        load(run={"show_plan": lambda _: self.edit(memory, 100)})
        with pytest.raises(OptionError, match="set back to 100"):
            load()

    @pytest.mark.parametrize("kind", [{}, {**MERGE, "detect_deletes": True}], ids=["append", "merge"])
    def test_rows_before_the_initial_value_stay_out(self, table, load, target, kind):
        for _ in range(3):
            load(initial_value=150, include_initial_value=True, lookback=0, **kind)
        assert (ids_in(target), len(data_files(target))) == (list(range(150, 201)), 1)


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("seq", {}),
        ("seq", {"detect_deletes": True, "partition_by": "r"}),
        ("CONCAT('k', seq)", {"grouped": True}),
        ("seq", {"query": "SELECT * FROM t"}),
        ("seq", {"table": None, "shards": "t*"}),
    ],
    ids=["table", "partitions", "text", "query", "shards"],
)
@pytest.mark.parametrize("moment", ["2024-01-02 00:00:00", "2024-01-01 11:30:00"], ids=["new", "late"])
def test_an_append_stops_before_it_adds_an_updated_row_again(mariadb, sync, target, key, options, moment):
    def insert(number, at):
        mariadb.run(f"INSERT INTO t SELECT {key}, '2024-01-01 {at}', 'eu' FROM seq_{number}_to_{number}")

    options = {"check_column": "at", **options}
    mariadb.run(
        f"CREATE TABLE t (id {'INT' if key == 'seq' else 'CHAR(9)'} PRIMARY KEY, at DATETIME, r TEXT)"
    )
    for number, at in ((1, "01:00"), (3, "11:00"), (2, "12:00")):
        insert(number, at)
        assert sync(**options)["rows"] == 1
    before = rows_in(target)
    mariadb.run(f"UPDATE t SET at = '{moment}', r = 'us' WHERE id LIKE '%3'")
    with pytest.raises(DataError, match=r"already has 1 of .* id = '?k?3.* merge_key to id, at"):
        sync(**options)
    assert rows_in(target) == before
    assert sync(**options | {"merge_key": "id, at", "detect_deletes": False})["rows"] == 1


def test_an_append_checks_its_keys_against_an_earlier_import(table, load, target):
    run_import(table.db, target)
    table.run("UPDATE t SET u = 201 WHERE id = 7")
    with pytest.raises(DataError, match="id = 7"):
        load(check_column="u", initial_value=200)
    assert load(check_column="u", initial_value=200, accept_changes=True)["rows"] == 1


def test_an_append_of_rising_keys_does_not_search_its_target(table, load, target, monkeypatch):
    load(check_column="u")
    monkeypatch.setattr(FileSnapshot, "rows", None)
    for number in (201, 202):
        table.run(f"INSERT INTO t VALUES ({number}, '', {number}, 'eu')")
        assert load(check_column="u", audit_rows=0)["rows"] == 1


def test_an_id_that_repeats_in_the_source_is_no_key(source, load, target):
    source.run("CREATE TABLE t (id INT, u INT)")
    for number in range(3):
        source.run(f"INSERT INTO t VALUES (1, {number})")
        load(check_column="u")
    assert rows_in(target) == [(1, 0), (1, 1), (1, 2)]


def test_an_append_finds_its_keys_in_files_that_have_numbers_for_times(mariadb, sync, target):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME); INSERT INTO t VALUES (2, '2024-01-02')")
    target.mkdir()
    pq.write_table(pa.table({"id": [1], "at": [1_700_000_000_000]}), target / "0a1b.parquet")
    assert sync(check_column="at", initial_value="2024-01-01")["rows"] == 1
    mariadb.run("INSERT INTO t VALUES (1, '2024-01-03')")
    with pytest.raises(DataError, match="id = 1"):
        sync(check_column="at")
