"""exclude_columns, mask and add_columns, and that a hidden value is left nowhere."""

import datetime as dt
import gzip
import hmac
import io
import logging
import tempfile
import zipfile
from decimal import Decimal
from functools import partial

import pyarrow.parquet as pq
import pytest

from airflow_provider_sqoopy.engine.databases import logged_keys
from airflow_provider_sqoopy.engine.errors import DataError, OptionError, PermanentError, ValidationError
from airflow_provider_sqoopy.engine.jobs.diff.job import DiffJob
from airflow_provider_sqoopy.engine.jobs.diff.steps import run_diff
from airflow_provider_sqoopy.engine.jobs.imports import transfer
from airflow_provider_sqoopy.engine.jobs.options import build_job
from tests.engine.tables.iceberg.helpers import Lake, sqlite_catalog
from tests.fixtures.sources import Source
from tests.helpers import (
    Memory,
    by_partition,
    in_order,
    new_run,
    read_table,
    rows_in,
    run_import,
    run_increment,
)

SECRET = "a secret of enough letters"
RUN = {"mask_secret": SECRET}
MERGE = {"incremental": "lastmodified", "check_column": "u", "lookback": 0, "run": RUN}
# Every hidden value starts with these digits.
HIDDEN = "7391842"


def hashed(value, secret=SECRET):
    return hmac.digest(secret.encode(), str(value).encode(), "sha256").hex()


def left_behind(folder):
    """The text of every file, records and key files included."""
    return "".join(_text(file.read_bytes()) for file in folder.rglob("*") if file.is_file())


def _text(data):
    if data.startswith(b"PAR1"):
        return str(pq.ParquetFile(io.BytesIO(data)).read().to_pydict())
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        return "".join(_text(archive.read(name)) for name in archive.namelist())
    return str(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)


def people(source, count=40):
    source.run("CREATE TABLE t (id BIGINT PRIMARY KEY, email VARCHAR(40), pin VARCHAR(40), u INT)")
    source.run("CREATE INDEX by_u ON t (u)")
    source.fill(1, count, f"{HIDDEN}000 + seq, CONCAT('{HIDDEN}@', seq), CONCAT('{HIDDEN}#', seq), seq")


def diff(db, target, **options):
    lines = []
    job = build_job(DiffJob, {"table": "t", "target_dir": target, **options})
    return run_diff(job, new_run(db, **RUN), lines.append), lines


def test_each_rule_and_added_column(source, target):
    source.run("""CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(30), card VARCHAR(20), born DATE,
        pin INT, price DECIMAL(8,3));
        INSERT INTO t VALUES (1, 'änn@x', '4111222233334444', '2000-01-02', 5, 100.50),
        (2, NULL, '4444', '2001-01-01', 6, 100), (3, '', NULL, NULL, 7, 0)""")
    summary = run_import(
        source.db,
        target,
        run=RUN,
        validate=True,
        exclude_columns="PIN",
        mask={"Email": "hash", "card": "last4", "born": None, "price": "HASH"},
        add_columns={"day": "2024-01-31", "n": 5, "rate": Decimal("1.5"), "note": "'; --"},
        map_column={"day": "date"},
    )
    added = (dt.date(2024, 1, 31), 5, Decimal("1.5"), "'; --")
    assert rows_in(target) == [
        (1, hashed("änn@x"), "****4444", None, hashed("100.5"), *added),
        (2, None, "****", None, hashed("100"), *added),
        (3, hashed(""), None, None, hashed("0"), *added),
    ]
    assert summary["validated"]
    assert str(read_table(target).schema.field("born").type) == "date32[day]"


def test_a_long_secret_is_hmacs_too(mariadb, target):
    mariadb.run("CREATE TABLE t AS SELECT 7 id")
    run_import(mariadb, target, run={"mask_secret": "é" * 40}, mask={"id": "hash"})
    assert rows_in(target) == [(hashed(7, "é" * 40),)]


@pytest.mark.parametrize(
    "hiding", [{"mask": {"id": "hash"}}, {"exclude_columns": "id"}], ids=["hash", "gone"]
)
def test_a_hidden_key_is_still_read_in_ranges(source, target, grouped, hiding, caplog):
    people(source)
    caplog.set_level(logging.DEBUG)
    options = {"columns": "u, id", "num_mappers": 4, "add_columns": {"at": "now()"}, **hiding}
    assert run_import(source.db, target, grouped=grouped, run=RUN, **options)["ranges"] == 4
    rows = rows_in(target)
    assert [row[0] for row in rows] == list(range(1, 41))
    assert len({row[-1] for row in rows}) == 1
    assert "4 of 4 by id" in caplog.text
    assert HIDDEN not in caplog.text + left_behind(target.parent)


def test_worker_processes_get_the_secret(mariadb, target, monkeypatch):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY) SELECT seq id FROM seq_1_to_20")
    monkeypatch.setattr(transfer, "_CORES_PER_GIL", 0)
    run_import(mariadb, target, run=RUN, mask={"id": "hash"}, num_mappers=2, consistent=False)
    assert rows_in(target) == in_order((hashed(n),) for n in range(1, 21))


def test_a_hashed_key_merges_deletes_and_is_audited(source, target, grouped, caplog):
    people(source)
    caplog.set_level(logging.DEBUG)
    hiding = {"mask": {"id": "hash", "email": "last2"}, "exclude_columns": ["pin"]}
    memory = Memory()

    def sync(day):
        options = {**MERGE, **hiding, "detect_deletes": True, "audit_rows": 25, "num_mappers": 2}
        return run_increment(source.db, target, memory, grouped=grouped, add_columns={"day": day}, **options)

    sync("mon")
    assert sync("tue")["rows"] == 0
    source.run("""UPDATE t SET email = 'new', u = 50 WHERE u = 1; DELETE FROM t WHERE u = 2;
        UPDATE t SET email = 'quietly' WHERE u = 30""")
    assert sync("wed")["deleted"] == 1
    sync("wed")
    assert rows_in(target) == in_order(
        (hashed(key), f"****{email[-2:]}", u, "wed" if u in (30, 50) else "mon")
        for key, email, u in source.run("SELECT id, email, u FROM t")
    )
    assert diff(source.db, target, **hiding)[0]["changed"] == 0
    assert HIDDEN not in caplog.text + memory.text + left_behind(target.parent)
    assert SECRET not in caplog.text + left_behind(target.parent)


@pytest.mark.parametrize(
    "hiding", [{"mask": {"id": "hash"}}, {"exclude_columns": "id"}], ids=["hash", "gone"]
)
def test_an_append_finds_its_late_rows(source, target, hiding):
    people(source)
    source.run("DELETE FROM t WHERE u = 38")
    memory, options = Memory(), {"check_column": "u", "columns": "u, id", "run": RUN, **hiding}
    run_increment(source.db, target, memory, add_columns={"at": "now()"}, **options)
    source.run(f"INSERT INTO t VALUES ({HIDDEN}900, '', '', 38), ({HIDDEN}901, '', '', 41)")
    for rows in (2, 0):
        assert (
            run_increment(source.db, target, memory, add_columns={"at": "now()"}, **options)["rows"] == rows
        )
    assert [row[0] for row in rows_in(target)] == list(range(1, 42))
    assert HIDDEN not in left_behind(target.parent)


@pytest.mark.parametrize("key", ["id", "email"])
def test_the_log_is_followed_by_a_hashed_key(mirror, key, target, caplog, monkeypatch):
    columns = f"id BIGINT, email VARCHAR(40), pin VARCHAR(40), u INT, PRIMARY KEY ({key})"
    mirror.create(columns, 9, f"{HIDDEN}000 + seq, CONCAT('{HIDDEN}@a', seq), '{HIDDEN}', seq")
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(logged_keys, "_HELD_KEYS", 2)
    monkeypatch.setattr(
        tempfile, "TemporaryFile", partial(tempfile.NamedTemporaryFile, dir=target.parent, delete=False)
    )
    options = {
        "mask": {"id": "hash", "email": "hash"},
        "exclude_columns": "pin",
        "run": RUN,
        "num_mappers": 2,
    }
    mirror.sync(**options)
    mirror.run("""UPDATE t SET u = 20 WHERE u = 1; DELETE FROM t WHERE u = 2;
        UPDATE t SET id = id + 100, email = UPPER(email) WHERE u = 3""")
    summary = mirror.sync(audit_rows=100, **options)
    assert (summary["compared"], summary["rows"], summary["deleted"]) == (None, 2, 2)
    assert rows_in(target) == in_order(
        (hashed(n), hashed(e), u) for n, e, u in mirror.run("SELECT id, email, u FROM t")
    )
    assert HIDDEN not in caplog.text + mirror.memory.text + left_behind(target.parent)
    with pytest.raises(OptionError, match="another secret"):
        mirror.sync(**options | {"run": {"mask_secret": "another secret altogether"}})


def test_a_hashed_text_key_survives_a_new_spelling(mariadb, target):
    mariadb.run(
        "CREATE TABLE t (name VARCHAR(9) PRIMARY KEY, u INT); INSERT INTO t VALUES ('Bob', 1), ('Al', 1)"
    )
    memory, options = Memory(), {**MERGE, "mask": {"name": "hash"}}
    with pytest.raises(OptionError, match="Set detect_deletes=True"):
        run_increment(mariadb, target, memory, **options)
    run_increment(mariadb, target, memory, detect_deletes=True, **options)
    mariadb.run("UPDATE t SET name = 'bob', u = 2 WHERE name = 'Bob'")
    run_increment(mariadb, target, memory, detect_deletes=True, **options)
    assert rows_in(target) == in_order([(hashed("Al"), 1), (hashed("bob"), 2)])


def test_diff_names_and_repairs_rows_by_their_hashes(source, target):
    people(source)
    hiding = {"mask": {"id": "hash", "email": "hash", "pin": "null"}, "add_columns": {"at": "now()"}}
    run_import(source.db, target, run=RUN, **hiding)
    source.run("UPDATE t SET email = 'x' WHERE u = 1; UPDATE t SET pin = 'x'; DELETE FROM t WHERE u = 2")
    with pytest.raises(ValidationError, match="1 changed, 1 extra") as error:
        diff(source.db, target, **hiding)
    _, lines = diff(source.db, target, repair=True, **hiding)
    assert lines == [f"changed id = '{hashed(HIDDEN + '001')}'", f"extra id = '{hashed(HIDDEN + '002')}'"]
    assert diff(source.db, target, **hiding)[1] == []
    with pytest.raises(OptionError, match="Give the masks that the import had"):
        diff(source.db, target, repair=True)
    assert HIDDEN not in str(error.value) + left_behind(target.parent)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"run": {"mask_secret": "another secret altogether"}}, "another secret"),
        ({"mask": {"email": "last4"}}, "masked by 'hash'.*masked by 'last4'"),
        ({"mask": {}}, "would be in the clear"),
        ({"exclude_columns": "pin"}, "'pin' in the clear.*excluded"),
    ],
)
def test_a_target_never_mixes_masks(source, target, tmp_path, change, told):
    people(source, 5)
    memory, before = Memory(), {"run": RUN, "mask": {"email": "hash"}}
    run_increment(source.db, target, memory, **MERGE | before)
    run_import(source.db, tmp_path / "appended", **before)
    source.run("UPDATE t SET u = 9 WHERE u = 1")
    with pytest.raises(OptionError, match=f"{told}.*full_refresh"):
        run_increment(source.db, target, memory, accept_changes=True, **MERGE | before | change)
    with pytest.raises(OptionError, match=f"{told}.*overwrite"):
        run_import(source.db, tmp_path / "appended", if_exists="append", **before | change)
    run_increment(source.db, target, memory, full_refresh=True, **MERGE | before | change)
    run_increment(source.db, target, memory, **MERGE | before | change)
    run_import(source.db, tmp_path / "appended", if_exists="overwrite", **before | change)
    assert rows_in(target) == rows_in(tmp_path / "appended")


def test_an_append_may_keep_its_old_rows_if_told_to(mariadb, target):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a')")
    memory = Memory()
    run_increment(mariadb, target, memory)
    mariadb.run("INSERT INTO t VALUES (2, 'b')")
    with pytest.raises(OptionError, match="accept_changes"):
        run_increment(mariadb, target, memory, mask={"v": "null"})
    for accepts in (True, False):
        run_increment(mariadb, target, memory, mask={"v": "null"}, accept_changes=accepts)
    assert rows_in(target) == [(1, "a"), (2, None)]


def test_a_renamed_column_does_not_leak(source, target):
    people(source, 3)

    def load(**mask):
        run_import(source.db, target, if_exists="overwrite", on_schema_change="evolve", run=RUN, mask=mask)

    load(email="hash", pin="null")
    source.run("ALTER TABLE t ADD note INT")
    load(email="hash", pin="null")
    source.run("ALTER TABLE t RENAME COLUMN email TO mail")
    with pytest.raises(OptionError, match="Did you mean 'mail'"):
        load(email="hash", pin="null")
    with pytest.raises(OptionError, match="new column 'mail', which may be the hidden column 'email'"):
        load(pin="null")
    source.run("ALTER TABLE t ADD email TEXT")
    with pytest.raises(OptionError, match="new column 'mail'"):
        load(email="hash", pin="null")
    assert f"{HIDDEN}@" not in left_behind(target.parent)
    load(email="hash", pin="null", mail="clear")
    assert rows_in(target)[0][1] == f"{HIDDEN}@1"


@pytest.mark.parametrize(
    "migration",
    [
        "RENAME COLUMN email TO a, RENAME COLUMN a TO email",
        "RENAME COLUMN email TO a, RENAME COLUMN a TO b, RENAME COLUMN b TO email",
        "RENAME COLUMN email TO b, RENAME COLUMN b TO a, RENAME COLUMN a TO email, ADD c INT FIRST",
        "RENAME COLUMN n TO email, RENAME COLUMN email TO a, RENAME COLUMN a TO z",
    ],
)
def test_columns_that_pass_their_names_round_do_not_leak(mariadb, target, migration):
    mariadb.run(f"CREATE TABLE t AS SELECT 1 id, 'n' n, '{HIDDEN}' email, 'a' a, 'b' b")
    options = {"if_exists": "overwrite", "mask": {"email": "null"}}
    run_import(mariadb, target, **options)
    mariadb.run(f"ALTER TABLE t {migration}")
    with pytest.raises(OptionError, match="swapped names"):
        run_import(mariadb, target, **options)
    assert HIDDEN not in left_behind(target.parent)


def test_a_hidden_column_that_takes_a_dropped_ones_name_does_not_leak(mariadb, target):
    mariadb.run(f"CREATE TABLE t AS SELECT 1 id, '{HIDDEN}' email, 'a' a, 'b' b")
    run_import(mariadb, target, exclude_columns="email")
    mariadb.run("ALTER TABLE t DROP b; ALTER TABLE t RENAME COLUMN email TO b")
    with pytest.raises(OptionError, match="'b' stands where the hidden column 'email' stood"):
        run_import(mariadb, target, if_exists="overwrite")


def test_a_new_column_does_not_pass_an_overwrite_unasked(mariadb, target):
    mariadb.run("CREATE TABLE t AS SELECT 1 id")
    run_import(mariadb, target)
    mariadb.run("ALTER TABLE t ADD n INT")
    with pytest.raises(OptionError, match="on_schema_change is 'fail'"):
        run_import(mariadb, target, if_exists="overwrite", on_schema_change="fail")
    run_import(mariadb, target, if_exists="overwrite", on_schema_change="ignore")
    assert rows_in(target) == [(1,)]


def test_a_number_in_iceberg_cannot_become_a_hash(mariadb, tmp_path):
    mariadb.run("CREATE TABLE t AS SELECT 1 id, 5 phone")
    lake = Lake(mariadb, *sqlite_catalog(tmp_path), **RUN)
    lake.load()
    with pytest.raises(OptionError, match="the mask of 'phone' gives text"):
        lake.load(if_exists="overwrite", mask={"phone": "hash"})


def test_a_query_hides_each_column_of_a_name(source, target):
    people(source, 1)
    query = "SELECT a.u, a.email, b.email, a.pin FROM t a JOIN t b ON a.id = b.id"
    run_import(source.db, target, run=RUN, query=query, mask={"email": "hash"}, exclude_columns="pin")
    assert rows_in(target) == [(1, hashed(f"{HIDDEN}@1"), hashed(f"{HIDDEN}@1"))]


def test_errors_show_no_hidden_value(mariadb, target):
    mariadb.run(f"""SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, born DATE, n INT);
        INSERT INTO t VALUES ({HIDDEN}, '1987-00-15', 999)""")
    for options in ({}, {"exclude_columns": "born", "map_column": {"n": "tinyint"}}):
        with pytest.raises(DataError, match=hashed(HIDDEN)) as error:
            run_import(mariadb, target, run=RUN, mask={"id": "hash", "born": "hash"}, **options)
        assert HIDDEN not in str(error.value)
        assert "1987-" not in str(error.value)


def test_a_servers_complaint_shows_no_hidden_value(postgres, target):
    people(Source(postgres))
    options = {"where": "pin::int > 0", "exclude_columns": "pin"}
    for job in (
        lambda: run_import(postgres, target, **options),
        lambda: run_import(postgres, target, num_mappers=2, **options),
        lambda: run_increment(postgres, target, Memory(), **options),
    ):
        with pytest.raises(PermanentError, match="invalid input syntax") as error:
            job()
        assert HIDDEN not in str(error.value)


def test_periods_and_a_partition_by_an_added_column(mariadb, target):
    mariadb.run("CREATE TABLE t AS SELECT 1 id, DATE '2024-01-02' d")
    options = {"date_column": "d", "period": "day", "dates": ["2024-01-02"], "partition_by": "region"}
    run_import(
        mariadb, target, grouped=True, run=RUN, mask={"id": "hash"}, add_columns={"region": "eu"}, **options
    )
    assert by_partition(target) == {"dt=2024-01-02/region=eu": [hashed(1)]}
    with pytest.raises(OptionError, match="date_column shows its values"):
        run_import(mariadb, target, exclude_columns="d", **options)


def test_iceberg(source, tmp_path):
    people(source, 12)
    lake = Lake(source.db, *sqlite_catalog(tmp_path), **RUN)
    options = {"incremental": "lastmodified", "check_column": "u", "detect_deletes": True}
    options |= {
        "mask": {"id": "hash", "pin": "null"},
        "exclude_columns": "email",
        "add_columns": {"at": "now()"},
    }
    started = dt.datetime.now(dt.UTC)
    lake.sync(**options)
    source.run("UPDATE t SET u = 20 WHERE u = 1; DELETE FROM t WHERE u = 2")
    lake.sync(**options)
    assert [row[:3] for row in lake.rows()] == in_order(
        (hashed(row[0]), None, row[3]) for row in lake.source()
    )
    assert len({row[3] for row in lake.rows() if row[3] >= started}) == 2
    assert HIDDEN not in left_behind(tmp_path)
    with pytest.raises(OptionError, match="in the clear"):
        lake.sync(**options | {"mask": {"id": "hash"}})


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"exclude_columns": "pim"}, "Did you mean 'pin'"),
        ({"mask": {"email": "md5"}}, "Use 'hash'"),
        ({"mask": {"email": "last0"}}, "Use 'hash'"),
        ({"mask": ["email"]}, "Give a dict"),
        ({"mask": {"email": "hash", "EMAIL": "clear"}}, "two rules"),
        ({"mask": {"email": "hash"}, "run": {}}, "needs a secret"),
        ({"mask": {"email": "hash"}, "run": {"mask_secret": "short"}}, "at least 16"),
        ({"mask": {"id": "last4"}}, "Mask it with 'hash', or set merge_key"),
        ({"exclude_columns": "id"}, "Mask it with 'hash', or set merge_key"),
        ({"mask": {"u": "hash"}}, "check_column shows its values"),
        ({"exclude_columns": "id, email, pin, u"}, "leave nothing"),
        ({"add_columns": {"Email": 1}}, "another name"),
        ({"add_columns": {"a": [1]}}, "one number"),
        ({"add_columns": {"a": "x"}, "map_column": {"a": "date"}}, "which is no date"),
        ({"add_columns": {"a": 2**70}}, "which is no bigint"),
        ({"add_columns": {"a": 1}, "split_by": "a"}, "not one of add_columns"),
        ({"add_columns": {"a": "now()"}, "merge_key": "id, a"}, "not one of add_columns"),
        ({"mask": {"id": "hash"}, "boundary_query": "SELECT 1, 2"}, "boundary_query shows"),
    ],
)
def test_refusals(mariadb, target, options, told):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY, email TEXT, pin TEXT, u INT)")
    with pytest.raises(OptionError, match=told):
        run_increment(mariadb, target, Memory(), **MERGE | options)
    assert not target.exists()
