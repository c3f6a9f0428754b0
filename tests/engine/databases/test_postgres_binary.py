"""Binary COPY, with and without TLS: every value as the server's own text has it, and every row once."""

import datetime as dt
import random
import struct
from contextlib import closing
from decimal import Decimal

import pytest

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.postgres import copy_out, copy_stream
from airflow_provider_sqoopy.engine.databases.sql import Value, sql
from airflow_provider_sqoopy.engine.errors import DataError, PermanentError, TransientError
from airflow_provider_sqoopy.engine.jobs.imports.transfer import Transfer
from tests.engine.databases.helpers import KINDS, create_every_kind
from tests.helpers import ids_in, rows_in, run_import


@pytest.fixture(params=["disable", "require"])
def source(request, postgres):
    return postgres.engine(sslmode=request.param)


def fill(postgres, columns, rows):
    postgres.run(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    with postgres.connect() as connection, connection.cursor().copy("COPY t FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def test_every_type(postgres, source, target):
    create_every_kind(postgres)
    run_import(source, target, validate=True)
    assert rows_in(target) == [(1, *(kind[3] for kind in KINDS)), (2, *[None] * len(KINDS))]


def test_random_numbers_and_times(postgres, source, target):
    rng = random.Random(0)
    sizes = [
        (digits, scale) for digits in (1, 4, 5, 12, 15, 17, 18, 19, 38) for scale in range(min(digits, 9) + 1)
    ]

    def decimal(digits, scale):
        number = rng.choice(
            [10**digits - 1, 0, 10 ** rng.randrange(digits), rng.randrange(10 ** min(digits, 13))]
        )
        return Decimal(f"{rng.choice('+-')}{number}e-{scale}")

    def row():
        moment = dt.datetime.min + (dt.datetime.max - dt.datetime.min) * rng.random()
        values = [
            rng.randint(-(2**63), 2**63 - 1),
            rng.gauss(0, 1e9),
            moment,
            moment.date(),
            "é" * rng.randrange(200),
        ]
        return [rng.choice([None, value, value]) for value in (*values, *(decimal(*size) for size in sizes))]

    rows = [(number, *row()) for number in range(400)]
    decimals = ", ".join(f"c{n} numeric{size}" for n, size in enumerate(sizes))
    fill(postgres, f"a bigint, b float8, c timestamp, d date, e text, {decimals}", rows)
    run_import(source, target, validate=True)
    assert rows_in(target) == rows


@pytest.mark.parametrize("block_bytes", [40, 5000, 4 << 20])
def test_values_that_look_like_messages_are_only_values(postgres, source, target, monkeypatch, block_bytes):
    for module in (copy_out, copy_stream):
        monkeypatch.setattr(module, "BATCH_BYTES", block_bytes)
    rng = random.Random(block_bytes)
    fake_row = b"d" + struct.pack(">ihiii", 18, 2, 4, 7, -1)
    decoys = [fake_row, fake_row * 3, b"Z\0\0\0\5I", b"c\0\0\0\4", b"\xff\xff", b"", None, bytes(3000)]
    count = 150 if block_bytes == 40 else 9000
    rows = [(n, rng.choice(decoys) if rng.random() < 0.02 else rng.randbytes(9)) for n in range(count)]
    fill(postgres, "b bytea", rows)
    run_import(source, target)
    assert rows_in(target) == rows


def test_notices_among_the_rows_are_passed_over(postgres, source, target):
    postgres.run("""CREATE FUNCTION noisy(n int) RETURNS int LANGUAGE plpgsql AS
        $$ BEGIN IF n % 900 = 0 THEN RAISE NOTICE 'row %', n; END IF; RETURN n; END $$""")
    run_import(source, target, query="SELECT noisy(n) AS id FROM generate_series(1, 20000) n")
    assert ids_in(target) == list(range(1, 20001))


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        ("1 / (n - 20000)", PermanentError, "22012: division by zero"),
        (
            "CASE n WHEN 20000 THEN pg_terminate_backend(pg_backend_pid())::int END",
            TransientError,
            "PostgreSQL",
        ),
    ],
)
def test_a_result_that_stops_short_is_an_error(source, value, error, text):
    query = sql("{}", f"SELECT {value} AS a FROM generate_series(1, 30000) n")
    with source.session(Control()) as session, pytest.raises(error, match=text):
        list(session.read(query, session.describe(query)))


def test_a_session_goes_on_after_a_refused_or_empty_read(postgres, source):
    postgres.run("CREATE TABLE t (id int)")
    with source.session(Control()) as session:
        columns = session.table(TableName("t")).columns
        with pytest.raises(PermanentError, match="42P01"):
            list(session.read(sql("SELECT id FROM missing"), columns))
        assert list(session.read(sql("SELECT id FROM t"), columns)) == []
        assert session.fetch(sql("SELECT 7")) == [(7,)]


def test_the_rest_of_an_abandoned_result_is_never_another_statements_answer(postgres, monkeypatch):
    monkeypatch.setattr(copy_stream, "BATCH_BYTES", 100)
    query = sql("SELECT generate_series(1, 1000) AS id")
    with postgres.engine(sslmode="disable").session(Control()) as session:
        with closing(session.read(query, session.describe(query))) as batches:
            next(batches)
        with pytest.raises(TransientError):
            session.fetch(sql("SELECT 7"))


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("int", "bigint", None),
        ("numeric(9,2)", "numeric(12,4)", None),
        ("bigint", "float8", None),
        ("bigint", "float8 USING x + 0.5", DataError),
        ("numeric(9,2)", "numeric(12,4) USING x + 0.001", DataError),
        ("numeric(9,2)", "numeric USING x * 1e20", DataError),
        ("bigint", "money", TransientError),
    ],
)
def test_a_type_that_changes_after_planning_is_not_misread(
    postgres, source, target, monkeypatch, old, new, outcome
):
    fill(postgres, f"x {old}", [(1, 5), (2, -70000)])
    start = Transfer.all_ranges

    def alter_and_start(self):
        postgres.run(f"ALTER TABLE t ALTER x TYPE {new}")
        return start(self)

    monkeypatch.setattr(Transfer, "all_ranges", alter_and_start)
    monkeypatch.setattr("airflow_provider_sqoopy.engine.control.RETRY_PAUSES", ())
    if outcome:
        with pytest.raises(outcome, match="'x'"):
            run_import(source, target)
    else:
        run_import(source, target)
        assert rows_in(target) == [(1, 5), (2, -70000)]


def test_a_statement_larger_than_the_sockets_buffer(source):
    query = sql("SELECT length({}) AS id", Value.of("x" * 6_000_000))
    with source.session(Control()) as session:
        (rows,) = session.read(query, session.describe(sql("SELECT 1 AS id")))
    assert rows.batch["id"].to_pylist() == [6_000_000]
