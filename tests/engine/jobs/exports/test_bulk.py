"""The fast ways to send rows give the result of the plain ones."""

from contextlib import nullcontext

import pytest

from airflow_provider_sqoopy.engine.databases.mysql.load import in_place
from airflow_provider_sqoopy.engine.jobs.exports import sending
from tests.engine.jobs.exports.helpers import Exporter, rejects_of

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, n INT{}); INSERT INTO t (id, n) VALUES (1, 0), (2, 2), (3, 0)"
UPSERTED = [(1, 9), (2, 2), (3, 0), (4, 4)]
CHILD = "CREATE TABLE c (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE); INSERT c VALUES (1)"
TRIGGER = """CREATE TABLE c (id INT);
    CREATE TRIGGER seen AFTER UPDATE ON t FOR EACH ROW INSERT c SELECT NEW.id FROM DUAL WHERE NEW.n = 9"""


@pytest.fixture
def upserting(exporter, monkeypatch):
    monkeypatch.setattr(in_place, "WORTHWHILE_BYTES", 0)
    exporter.parquet(id=[1, 2, 4, 1], n=[1, 2, 4, 9])
    return exporter


def test_an_upsert_of_whole_rows_is_loaded_in_bulk(upserting):
    upserting.db.run(TABLE.format(", twice INT AS (2 * n), KEY (n)"))
    with upserting.counting("Com_load", "Com_rollback_to_savepoint") as moved:
        assert upserting(mode="upsert", update_key="id")["rows"] == 4
    assert (upserting.rows("id, n"), list(moved.values())) == (UPSERTED, [1, 0])


def test_a_bulk_upsert_keeps_other_columns_and_heeds_other_keys(upserting):
    upserting.db.run(TABLE.format(", kept INT DEFAULT 0") + "; UPDATE t SET kept = 1")
    upserting(mode="upsert")
    assert upserting.rows("id, kept") == [(1, 1), (2, 1), (3, 1), (4, 0)]
    upserting.db.run("ALTER TABLE t DROP kept, ADD UNIQUE (n); UPDATE t SET id = 5 WHERE id = 4")
    assert upserting(mode="upsert", update_key="id", max_rejects=1)["rows_rejected"] == 1
    assert upserting.rows("id") == [(1,), (2,), (3,), (5,)]


@pytest.mark.parametrize(
    ("more", "privileges"),
    [(CHILD, None), (CHILD, "ALL"), (TRIGGER, None), (TRIGGER, "SELECT, INSERT, UPDATE, DELETE")],
    ids=["child", "unseen child", "trigger", "unseen trigger"],
)
def test_a_bulk_upsert_is_an_update_to_children_and_triggers(upserting, more, privileges):
    upserting.db.run(f"{TABLE.format('')}; {more}")
    if privileges:
        upserting.limit_to(privileges, on="t")
    upserting(mode="upsert")
    assert (upserting.rows(), upserting.rows(table="c")) == (UPSERTED, [(1,)])


def test_a_bulk_upsert_rejects_a_row_without_its_parent(upserting):
    upserting.db.run("CREATE TABLE p (n INT PRIMARY KEY); INSERT INTO p VALUES (0), (1), (2), (4)")
    upserting.db.run(TABLE.format(", FOREIGN KEY (n) REFERENCES p (n)"))
    assert [reject["row"] for reject in rejects_of(upserting(mode="upsert", max_rejects=1))] == [4]
    assert upserting.rows() == [(1, 1), *UPSERTED[1:]]


@pytest.mark.parametrize("server", ["mariadb", "postgres"])
@pytest.mark.parametrize("repeated", [None, 1, 3])
def test_batches_that_share_a_round_are_each_written_once(request, tmp_path, monkeypatch, server, repeated):
    db = request.getfixturevalue(server)
    db.run("CREATE TABLE t (id INT PRIMARY KEY)" + "; SET GLOBAL local_infile = 1" * (server == "mariadb"))
    export = Exporter(db, tmp_path)
    ids = [0 if number == repeated else number for number in range(5)]
    export.parquet(id=ids)
    # A batch for each row, and all of them ready before the first is sent.
    monkeypatch.setattr(sending, "joined", lambda pieces: (row for piece in pieces for row in piece.cut(1)))
    monkeypatch.setattr(sending, "prefetch", lambda items, *_, **__: nullcontext(iter(list(items))))
    summary = export(max_rejects=1)
    assert (summary["rows_read"], summary["rows"]) == (5, len(set(ids)))
    assert export.rows() == [(id,) for id in sorted(set(ids))]
    assert not repeated or [reject["row"] for reject in rejects_of(summary)] == [repeated + 1]
