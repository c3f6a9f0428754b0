"""Insert, upsert, update and replace, sent directly and through each kind of staging table."""

import pytest

from airflow_provider_sqoopy.engine.errors import DataError, OptionError, PermanentError
from tests.engine.jobs.exports.helpers import Exporter, rejects_of

PEOPLE = "CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(20) UNIQUE, v INT, kept INT DEFAULT 7);"


@pytest.fixture(params=["direct", "own-staging", "users-staging"])
def export(request, exporter):
    def run(**options):
        if request.param == "own-staging":
            options["run"] = exporter.new_run(tasks=9)
        if request.param == "users-staging":
            exporter.db.run("CREATE TABLE IF NOT EXISTS stage LIKE t")
            options["staging_table"] = "stage"
        try:
            return exporter(**options)
        finally:
            assert exporter.staging_tables() == []
            assert request.param != "users-staging" or exporter.rows(table="stage") == []

    return run


def test_upsert_changes_only_what_was_sent(exporter, export):
    exporter.db.run(PEOPLE + "INSERT INTO t VALUES (1, 'a', 10, 1), (2, 'b', 20, 2)")
    exporter.parquet(ID=[1, 3], V=[11, None])
    with exporter.counting("Com_rollback_to_savepoint") as moved:
        assert export(mode="upsert", update_key="Id")["rows"] == 2
    assert exporter.rows() == [(1, "a", 11, 1), (2, "b", 20, 2), (3, None, None, 7)]
    assert moved == {"Com_rollback_to_savepoint": 0}


def test_upsert_never_reaches_a_row_through_another_unique_index(exporter, export):
    exporter.db.run(PEOPLE + "INSERT INTO t VALUES (1, 'a@x', 10, 7)")
    exporter.parquet(id=[3, 2], email=["c@x", "a@x"], v=[30, 99])
    with pytest.raises(DataError, match=r"a\.parquet, row 2 .*another row"):
        export(mode="upsert", update_key="id")
    assert exporter.rows() == [(1, "a@x", 10, 7)]
    assert export(mode="upsert", update_key="id", max_rejects=1)["rows_rejected"] == 1
    assert exporter.rows() == [(1, "a@x", 10, 7), (3, "c@x", 30, 7)]


def test_upsert_on_a_secondary_key_leaves_the_row_with_that_primary_key(exporter, export):
    exporter.db.run(PEOPLE + "INSERT INTO t VALUES (1, NULL, 10, 7), (2, 'b', 20, 7)")
    exporter.parquet(id=[1, 2, 3], email=["new", "B", None], v=[0, 21, 0])
    summary = export(mode="upsert", update_key="email", max_rejects=2)
    assert exporter.rows() == [(1, None, 10, 7), (2, "B", 21, 7)]
    assert sorted((reject["row"], reject["column"]) for reject in rejects_of(summary)) == [
        (1, None),
        (3, "email"),
    ]


def test_upsert_without_update_key_matches_on_any_unique_key(exporter, export):
    exporter.db.run(PEOPLE + "INSERT INTO t VALUES (1, 'a', 10, 1), (2, 'b', 20, 2)")
    exporter.parquet(id=[1, 5, 6], email=["x", "b", "c"], v=[11, 21, 31])
    export(mode="upsert")
    assert exporter.rows() == [(1, "x", 11, 1), (5, "b", 21, 2), (6, "c", 31, 7)]


def test_upsert_refuses_a_row_that_no_key_would_find_again(on_mariadb):
    on_mariadb.db.run("CREATE TABLE t (a INT UNIQUE, b INT UNIQUE)")
    on_mariadb.parquet(a=[1, None, None], b=[None, 1, None])
    with pytest.raises(DataError, match=r"row 3 .*each unique key has a NULL"):
        on_mariadb(mode="upsert")


def test_upsert_may_leave_out_a_required_column_for_rows_that_exist(exporter, export):
    exporter.db.run(
        "CREATE TABLE t (id INT PRIMARY KEY, name TEXT NOT NULL, v INT); INSERT INTO t VALUES (1, 'a', 0)"
    )
    exporter.parquet(id=[1, 2], v=[5, 6])
    (reject,) = rejects_of(export(mode="upsert", max_rejects=1))
    assert exporter.rows() == [(1, "a", 5)]
    assert (reject["row"], "'name'" in reject["reason"]) == (2, True)


@pytest.mark.parametrize("mode", ["upsert", "update"])
def test_the_last_row_with_a_key_wins(exporter, export, mode):
    exporter.db.run(
        "CREATE TABLE t (day DATE, hour INT, v INT, UNIQUE (hour, day));"
        "INSERT INTO t VALUES ('2024-01-01', 1, 0)"
    )
    exporter.text("2024-01-01\x011\x013\n2024-01-01\x011\x019\n", "000000_0")
    exporter.text("2024-01-01\x011\x018\n2024-01-01\x011\x015\n", "000001_0")
    export(mode=mode, update_key="day,hour")
    assert exporter.rows("v") == [(5,)]


def test_update_reports_the_keys_that_matched_nothing(exporter, export):
    exporter.db.run(
        "CREATE TABLE t (k VARCHAR(9) CHARSET latin1, n DECIMAL(20), v INT, KEY (k));"
        f"INSERT INTO t VALUES ('é', {2**60}, 0), ('é', {2**60}, 0), ('é', {2**60 + 1}, 0), ('same', 1, 2)"
    )
    exporter.parquet(k=["é", "same", "x';--"], n=[2**60, 1, 1], v=[1, 2, 3])
    summary = export(mode="update", update_key=["k", "n"])
    assert exporter.rows("v") == [(0,), (1,), (1,), (2,)]
    assert (summary["rows"], summary["rows_unmatched"], summary["unmatched_keys"]) == (2, 1, [["x';--", "1"]])


def test_update_of_many_rows_with_a_refusal_among_them(exporter):
    db = exporter.db
    db.run(f"""CREATE TABLE t (id INT PRIMARY KEY, v INT UNIQUE) SELECT seq id FROM {db.numbers(3000)};
        INSERT INTO t (id, v) VALUES (0, 2500)""")
    exporter.parquet(id=list(range(1, 3201)), v=list(range(1, 3201)))
    summary = exporter(mode="update", update_key="id", max_rejects=1)
    assert (summary["rows"], summary["rows_unmatched"], len(summary["unmatched_keys"])) == (2999, 200, 100)
    assert db.run("SELECT id FROM t WHERE NOT v <=> id AND id") == [(2500,)]


def test_replace_deletes_by_a_bound_condition(exporter, export):
    exporter.db.run("CREATE TABLE t (id INT, day TEXT); INSERT INTO t VALUES (1, 'a''\\\\'), (2, 'b')")
    exporter.parquet(id=[3], day=["a'\\"])
    summary = export(mode="replace", replace_where="day = %(day)s -- today", parameters={"day": "a'\\"})
    assert (exporter.rows("id"), summary["rows_deleted"]) == ([(2,), (3,)], 1)
    assert (export(mode="replace")["rows_deleted"], exporter.rows("id")) == (2, [(3,)])


@pytest.mark.parametrize("key", ["", ", UNIQUE (id)", ", n SERIAL"])
@pytest.mark.parametrize("day", ["b", None])
def test_a_replace_stops_at_rows_that_the_next_one_would_double(mariadb, tmp_path, key, day):
    mariadb.run(f"CREATE TABLE t (id INT, day TEXT{key}); INSERT INTO t (id, day) VALUES (1, 'a')")
    export = Exporter(mariadb, tmp_path)
    export.parquet("a.parquet", id=[2], day=["a"])
    export.parquet("b.parquet", id=[None], day=[day])
    for mappers in (1, 2):
        with pytest.raises(DataError, match=r"leaves out 1 of the 2 rows sent.*Nothing was changed. Widen"):
            export(mode="replace", replace_where="day = 'a'", num_mappers=mappers)
        assert export.rows("id") == [(1,)]


def test_replace_where_means_what_it_means_to_the_server(exporter):
    exporter.db.run("CREATE TABLE t (s VARCHAR(9) PRIMARY KEY); INSERT INTO t VALUES ('a\\\\'), ('1')")
    modes = "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'"
    exporter.database = exporter.db.engine(init_commands=(modes,))
    exporter.parquet(s=["\\'"])
    exporter(mode="replace", replace_where="\"s\" || 'b' = %s", parameters=["a\\b"], local_infile=False)
    assert sorted(exporter.rows()) == [("1",), ("\\'",)]


def test_replace_keeps_the_table_if_a_file_is_cut_short(exporter, export):
    exporter.db.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    exporter.orc("a.orc", id=[3])
    exporter.orc("b.orc", id=list(range(4, 4000)))
    exporter.path("b.orc").write_bytes(exporter.path("b.orc").read_bytes()[:100])
    with pytest.raises(DataError, match=r"b\.orc is cut short"):
        export(mode="replace")
    assert exporter.rows() == [(1,), (2,)]


@pytest.mark.parametrize("rule", ["CASCADE", "SET NULL"])
def test_replace_refuses_to_cascade(exporter, rule):
    exporter.db.run(
        "CREATE TABLE t (id INT PRIMARY KEY);"
        f"CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE {rule})"
    )
    with pytest.raises(OptionError, match=r"would change \w+\.child"):
        exporter(mode="replace")


def test_rows_that_the_server_refuses_are_found(either_way, export):
    if either_way.db.server.version == "5.7":
        pytest.skip("It ignores CHECK")
    either_way.db.run(
        "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1);"
        "CREATE TABLE t (id INT PRIMARY KEY, p INT, v INT CHECK (v >= 0),"
        "FOREIGN KEY (p) REFERENCES parent (id));"
        "INSERT INTO t VALUES (40, 1, 9)"
    )
    ids = [*range(1, 100), 7]
    either_way.parquet(id=ids, p=[2 if n == 60 else 1 for n in ids], v=[-1 if n == 80 else 0 for n in ids])
    with pytest.raises(DataError, match=r"row 100 .*Duplicate entry '7'.*max_rejects=3"):
        export(max_rejects=3)
    assert either_way.rows("COUNT(*)") == [(1,)]
    summary = export(max_rejects=4)
    assert [reject["row"] for reject in rejects_of(summary)] == [40, 60, 80, 100]
    assert (summary["rows"], either_way.rows("COUNT(*), SUM(v)")) == (96, [(97, 9)])


def test_triggers_fire_once_for_each_row_that_stays(exporter, export):
    exporter.db.run(
        "CREATE TABLE t (id INT, stamp INT NOT NULL); CREATE TABLE audit (id INT);"
        "CREATE TRIGGER b BEFORE INSERT ON t FOR EACH ROW BEGIN "
        "IF NEW.id = 2 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not two'; END IF;"
        "SET NEW.stamp = 9; INSERT INTO audit VALUES (NEW.id); END"
    )
    exporter.parquet(id=[1, 2, 3])
    assert "not two" in rejects_of(export(max_rejects=1))[0]["reason"]
    assert (exporter.rows(), exporter.rows(table="audit")) == ([(1, 9), (3, 9)], [(1,), (3,)])


def test_names_are_only_names(exporter):
    table, key, other = "a`b.{}%s", "k`; --{0}", "sqoopy_sent"
    exporter.db.run(f"CREATE TABLE `a``b.{{}}%s` (`k``; --{{0}}` INT PRIMARY KEY, {other} BIT(8))")
    quoted = f"`{table.replace('`', '``')}`"
    for value, mode in enumerate(["insert", "upsert", "update", "replace"] * 2):
        exporter.parquet(**{key: [value // 4], other: [value]})
        keys = {"update_key": [key]} if mode.startswith("up") else {}
        run = exporter.new_run(tasks=9 if value > 3 else None)
        assert exporter(table=f"{exporter.db.name}.{quoted}", mode=mode, run=run, **keys)["rows"] == 1
        assert exporter.rows(f"MAX({other} + 0)", quoted) == [(value,)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "upsert", "update_key": "v"}, r"needs a unique index on v.* has \(id\)"),
        ({"mode": "upsert", "update_key": "id,v"}, "needs a unique index on id, v"),
        ({"mode": "upsert", "columns": "v"}, "needs a unique index"),
        ({"mode": "upsert", "update_key": "email"}, "not among the columns sent"),
        ({"mode": "update", "update_key": "id,v"}, "nothing to update"),
        ({"mode": "update"}, "needs update_key"),
        ({"update_key": "id"}, "works only with mode="),
        ({"mode": "replace", "replace_where": " "}, "replace_where is empty"),
        ({"mode": "replace", "replace_where": "1; DROP TABLE t"}, "more than one statement"),
        ({"replace_where": "1"}, "only with mode='replace'"),
        ({"mode": "merge"}, "Use one of 'insert'"),
        ({"columns": "v"}, r"t\.id is NOT NULL without a default"),
        ({"columns": "id,ID"}, "twice"),
        ({"columns": "id,nope"}, "'nope', which t lacks"),
        ({"columns": "id,email"}, "'email', which the source lacks"),
        ({"max_rejects": -1}, "0 or more"),
        ({"file_format": "orc"}, "is parquet, not orc"),
        ({"export_dir": "/no/such/folder"}, "does not exist"),
        ({"staging_table": "t", "clear_staging_table": True}, "is the target itself"),
    ],
)
def test_wrong_options_change_nothing(on_mariadb, options, message):
    on_mariadb.db.run(PEOPLE + "INSERT INTO t (id) VALUES (9)")
    on_mariadb.parquet(id=[1], v=[2])
    with pytest.raises(PermanentError, match=message):
        on_mariadb(**options)
    assert on_mariadb.rows("id") == [(9,)]
