import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.registry import loader_for
from airflow_provider_sqoopy.engine.errors import ValidationError
from airflow_provider_sqoopy.engine.formats.options import Text
from airflow_provider_sqoopy.engine.jobs.exports import steps as export_steps
from airflow_provider_sqoopy.engine.jobs.imports import transfer
from airflow_provider_sqoopy.engine.jobs.imports.steps import STEPS
from airflow_provider_sqoopy.engine.jobs.options import Throttle
from airflow_provider_sqoopy.hooks.database import database_from
from tests.engine.databases.helpers import create_every_kind
from tests.engine.databases.mysql.random_tables import create_random_table
from tests.engine.jobs.exports.helpers import Exporter
from tests.helpers import data_files, import_job, new_run, run_import


def fill(db):
    rows = ", ".join(f"({n}, 'name {n}', {n}.5)" for n in range(600))
    db.run("CREATE TABLE t (id INTEGER PRIMARY KEY, s VARCHAR(20), x DOUBLE PRECISION)")
    db.run(f"INSERT INTO t VALUES {rows}")
    return db


@pytest.fixture(params=["mariadb", "postgres", "sqlite"])
def any_db(request):
    return fill(request.getfixturevalue(request.param))


@pytest.mark.parametrize("seed", range(2))
def test_no_false_alarm_on_any_of_mysqls_types(db, tmp_path, seed):
    create_random_table(db, random.Random(seed), columns=60, rows=40)
    exporter = Exporter(db, tmp_path)
    assert run_import(db, exporter.folder, validate=True)["validated"]
    assert run_import(
        database_from(db.conn_id, "dbapi"), tmp_path / "a", query="SELECT * FROM t", validate=True
    )
    db.run("CREATE TABLE back LIKE t")
    assert exporter(table="back", validate=True)["validated"]


def test_no_false_alarm_on_zero_dates_or_the_clock(db, target):
    db.run("""SET sql_mode = ''; CREATE TABLE t (d DATE, at DATETIME(3), kept DATE, flag BOOL, g POINT);
        INSERT INTO t VALUES ('0000-00-00', '0000-00-00', '2024-00-15', 1, POINT(1, 2))""")
    query = "SELECT *, NOW(6) AS now, flag / 3 AS third, -10.00 * flag % 1 AS cents FROM t"
    summary = run_import(db, target, query=query, map_column={"kept": "string"}, validate=True)
    assert (summary["zero_dates"], summary["validated"]) == (2, True)


SQOOPS = Text(dialect="sqoop", fields_terminated_by="|", hive_delims_replacement="_", null_string="null")


@pytest.mark.parametrize("file_format", ["orc", "avro", "text", SQOOPS])
def test_no_false_alarm_in_any_format(postgres, target, file_format):
    create_every_kind(postgres)
    postgres.run("INSERT INTO t (id, c5, c7) VALUES (3, 'NaN', 'infinity'::float8 * 0), (4, '-0', '-0')")
    options = {"partition_by": "c0", "max_file_bytes": 1, "map_column": {"c10": "string"}}
    assert run_import(postgres, target, file_format=file_format, validate=True, **options)["rows"] == 4


@pytest.mark.parametrize(
    "options", [{"grouped": True}, {}, {"throttle": Throttle(rows_per_second=1e6)}], ids=str
)
def test_no_false_alarm_on_a_table_being_written_to(any_db, target, monkeypatch, options):
    with any_db.engine().session(Control()) as session:
        kind = type(session)
    read, writing = kind.read, threading.Lock()

    def read_and_change(*arguments):
        yield from read(*arguments)
        with writing:
            any_db.run("UPDATE t SET x = x + 1")
            any_db.run("INSERT INTO t SELECT MAX(id) + 1, 'new', 0 FROM t")

    monkeypatch.setattr(kind, "read", read_and_change)
    assert run_import(any_db, target, num_mappers=2, validate=True, **options)["rows"] >= 600


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda batch: batch[1:], "the database has 600 rows, and the worker counted 599"),
        (
            lambda batch: batch.set_column(1, "s", pc.ascii_upper(batch["s"])),
            "the checksums of column 's' differ",
        ),
        (
            lambda batch: batch.set_column(2, "x", pc.add(batch["x"], 0.001)),
            "the checksums of column 'x' differ",
        ),
    ],
)
def test_a_reader_that_goes_wrong_is_caught(any_db, target, monkeypatch, damage, message):
    with any_db.engine().session(Control()) as session:
        kind = type(session)
    read, damages = kind.read, iter([damage])

    def misread(*arguments):
        for rows in read(*arguments):
            yield replace(rows, batch=next(damages, lambda batch: batch)(rows.batch))

    monkeypatch.setattr(kind, "read", misread)
    with pytest.raises(ValidationError, match=f"range all rows of t .*{message}"):
        run_import(any_db, target, num_mappers=1, validate=True)
    assert not target.exists()


def swap_two_values(file):
    table = pq.read_table(file)
    order = pa.array([1, 0, *range(2, len(table))])
    pq.write_table(table.set_column(2, "x", table["x"].take(order)), file)


@pytest.mark.parametrize(
    ("file_format", "damage", "message"),
    [
        ("parquet", swap_two_values, "the checksums of column 'x' differ"),
        (
            "text",
            lambda file: file.write_text(file.read_text().replace("name 77", "nane 77")),
            "column 's' differ",
        ),
        ("text", lambda file: file.write_text(file.read_text().partition("\n")[2]), "has 599 rows, not 600"),
        ("orc", lambda file: file.write_bytes(file.read_bytes()[:-9]), "damaged"),
    ],
)
def test_a_corrupted_file_is_caught(sqlite, target, monkeypatch, file_format, damage, message):
    write = transfer.write_partitions

    def write_badly(*arguments):
        staged = write(*arguments)
        damage(*data_files(target.parent / "_sqoopy"))
        return staged

    monkeypatch.setattr(transfer, "write_partitions", write_badly)
    with pytest.raises(ValidationError, match=f"files of range all rows .*{message}"):
        run_import(fill(sqlite), target, file_format=file_format, num_mappers=1, validate=True)
    assert not target.exists()


def test_a_file_corrupted_while_it_waits_for_the_commit_is_caught(sqlite, target):
    run = new_run(fill(sqlite), tasks=8)
    plan = STEPS.plan(import_job(target, file_format="text", num_mappers=2, validate=True), run)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda split: STEPS.transfer(plan, split, run), range(2)))
    file = data_files(target.parent / "_sqoopy")[1]
    file.write_text(file.read_text().replace("599.5", "599.6"))
    with pytest.raises(ValidationError, match=r"range id >= 300 .* column 'x' differ"):
        STEPS.commit(plan, results, run)
    assert not target.exists()


@pytest.mark.parametrize("options", [{}, {"mode": "upsert"}, {"atomic": False}], ids=str)
def test_an_export_that_changes_a_value_on_the_way_is_caught(any_db, tmp_path, monkeypatch, options):
    exporter = Exporter(any_db, tmp_path)
    exporter.parquet(id=[1000, 1001], s=["a", None], x=[0.1, 0.2])

    def shouting(session):
        loader = loader_for(session)
        make = loader.writer

        def writer(write):
            made = make(write)
            encode = made.encode
            made.encode = lambda batch: encode(batch.set_column(1, "s", pc.ascii_upper(batch["s"])))
            return made

        loader.writer = writer
        return loader

    with monkeypatch.context() as patch:
        patch.setattr(export_steps, "loader_for", shouting)
        with pytest.raises(ValidationError, match=r"a\.parquet .* column 's' differ"):
            exporter(validate=True, **options)
    assert exporter.rows("COUNT(*)") == [(600,)]
    assert exporter(validate=True, **options)["validated"]
    assert exporter.rows()[600:] == [(1000, "a", 0.1), (1001, None, 0.2)]


def test_an_export_whose_rows_a_trigger_drops_is_caught(postgres, to_postgres):
    postgres.run("""CREATE TABLE t (id int);
        CREATE FUNCTION drop_it() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER picky BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION drop_it()""")
    to_postgres.parquet(id=[1, 2])
    with pytest.raises(ValidationError, match="t took 1 of the 2 rows"):
        to_postgres(validate=True)
    assert to_postgres.rows() == []


def test_no_false_alarm_on_many_values_of_mysqls(db, target):
    """With enough rows for the worker to hash them all at once."""
    db.run(f"""CREATE TABLE t (z INT(9) ZEROFILL, u BIGINT UNSIGNED, n BIGINT, y YEAR, d DATE,
            at DATETIME(6),
            x DECIMAL(20, 4), a VARCHAR(9) CHARSET latin1,
            b VARCHAR(9) CHARSET utf16, c TEXT CHARSET utf8);
        INSERT INTO t SELECT seq, ~seq, -1e0 * seq * seq * seq, 1901 + seq % 200,
            '0001-01-01' + INTERVAL seq * 6000 DAY,
            '9999-12-31 23:59:59.999999' - INTERVAL seq * 500000000000001 MICROSECOND,
            (300.0 - seq) / 7, 'é', 'é€',
            REPEAT('é', seq % 20) FROM {db.numbers(600)}""")
    assert run_import(db, target, validate=True)["rows"] == 600


def test_no_false_alarm_on_postgres_text_of_every_length(postgres, target):
    postgres.run("""CREATE TABLE t AS SELECT left(repeat(md5(n::text) || 'é', 9), n) a,
        left(md5(n::text), n % 9)::char(9) b
        FROM generate_series(0, 290) n""")
    assert run_import(postgres, target, validate=True)["rows"] == 291
