"""A file is corrected while a task group's export waits, and the task that failed on it is cleared."""

import os

import pytest

from airflow_provider_sqoopy.engine.errors import DataError, SourceChangedError
from airflow_provider_sqoopy.engine.jobs.exports.feed import Feed
from airflow_provider_sqoopy.engine.jobs.exports.steps import STEPS
from airflow_provider_sqoopy.engine.jobs.run import EarlierSummary
from tests.helpers import run_import


def rewrite(exporter, name, content):
    """With a later time, also where the clock is coarse."""
    modified = exporter.path(name).stat().st_mtime + 2
    exporter.text(content, name)
    os.utime(exporter.path(name), (modified, modified))


@pytest.fixture
def stuck(on_mariadb):
    """A group whose first split is staged, and whose second has failed on b."""
    on_mariadb.db.run("CREATE TABLE t (v INT)")
    on_mariadb.text("1\n", "a")
    on_mariadb.text("x\n", "b")
    run = on_mariadb.new_run("group", tasks=1024)
    plan = STEPS.plan(on_mariadb.job(), run)
    first = STEPS.transfer(plan, 0, run)
    with pytest.raises(DataError, match="cannot hold 'x'"):
        STEPS.transfer(plan, 1, run)
    return plan, first, run


@pytest.mark.parametrize("value", [2, 2000], ids=["same size", "longer"])
def test_the_cleared_task_reads_the_corrected_file(on_mariadb, stuck, value):
    plan, first, run = stuck
    rewrite(on_mariadb, "b", f"{value}\n")
    assert STEPS.commit(plan, [first, STEPS.transfer(plan, 1, run)], run)["rows"] == 2
    # Clearing it once more adds nothing and says so, as does clearing the whole group.
    assert isinstance(STEPS.commit(plan, [first, STEPS.transfer(plan, 1, run)], run), EarlierSummary)
    assert STEPS.commit(*on_mariadb.staged())["already_exported"]
    assert (on_mariadb.rows(), on_mariadb.staging_tables()) == ([(1,), (value,)], [])


def test_two_versions_of_a_folder_are_not_mixed(on_mariadb, stuck):
    plan, first, run = stuck
    rewrite(on_mariadb, "a", "2\n")
    rewrite(on_mariadb, "b", "1\n")
    with pytest.raises(SourceChangedError, match=r"a changed after it was staged.*clear the plan task"):
        STEPS.commit(plan, [first, STEPS.transfer(plan, 1, run)], run)
    assert on_mariadb.rows() == []
    STEPS.commit(*on_mariadb.staged())
    assert on_mariadb.rows() == [(1,), (2,)]


def test_other_files_need_a_new_plan(on_mariadb, stuck):
    plan, _, run = stuck
    on_mariadb.path("b").unlink()
    on_mariadb.text("2\n", "c")
    with pytest.raises(SourceChangedError, match="clear the plan task"):
        STEPS.transfer(plan, 1, run)
    STEPS.commit(*on_mariadb.staged())
    assert on_mariadb.rows() == [(1,), (2,)]


def test_a_commit_that_reads_the_files_itself_takes_the_corrected_one(on_mariadb):
    on_mariadb.db.run("CREATE TABLE t (v INT)")
    on_mariadb.text("x\n", "a")
    plan, results, run = on_mariadb.staged(atomic=False)
    with pytest.raises(DataError, match="cannot hold 'x'"):
        STEPS.commit(plan, results, run)
    rewrite(on_mariadb, "a", "10\n")
    STEPS.commit(plan, results, run)
    assert (results, on_mariadb.rows()) == ([], [(10,)])


def test_a_folder_that_is_rewritten_during_an_export_with_files_of_the_same_size(on_mariadb, monkeypatch):
    on_mariadb.db.run("CREATE TABLE t (v INT)")
    on_mariadb.text("1\n", "a")
    on_mariadb.text("2\n", "b")
    read = Feed._read

    def swap_after_the_first(feed, number):
        if number == 1:
            monkeypatch.setattr(Feed, "_read", read)
            rewrite(on_mariadb, "a", "2\n")
            rewrite(on_mariadb, "b", "1\n")
        return read(feed, number)

    monkeypatch.setattr(Feed, "_read", swap_after_the_first)
    on_mariadb()
    assert on_mariadb.rows() == [(1,), (2,)]


def test_a_group_keeps_to_its_iceberg_snapshot(on_mariadb, tmp_path, monkeypatch):
    monkeypatch.setenv("SQOOPY_HOME", str(tmp_path))
    db = on_mariadb.db
    db.run("CREATE TABLE s AS SELECT 1 v; CREATE TABLE t (v INT)")
    run_import(db, None, table="s", iceberg_table="ods.s")
    run = on_mariadb.new_run(tasks=1024)
    plan = STEPS.plan(on_mariadb.job(export_dir=None, iceberg_table="ods.s"), run)
    db.run("UPDATE s SET v = 2")
    run_import(db, None, table="s", iceberg_table="ods.s", if_exists="overwrite")
    STEPS.commit(plan, [STEPS.transfer(plan, 0, run)], run)
    assert on_mariadb.rows() == [(1,)]


@pytest.mark.parametrize("lag", [0, 1], ids=["one time", "two times"])
def test_an_unchanged_file_passes_on_every_store(on_mariadb, store_place, monkeypatch, lag):
    on_mariadb.db.run("CREATE TABLE t (v INT)")
    file = store_place.location / "a"
    with file.store.open_write(file.path) as stream:
        stream.write(b"1\n")
    stat = type(file.store).stat

    def later(store, path):
        entry = stat(store, path)
        return entry and entry._replace(modified=entry.modified + lag)

    monkeypatch.setattr(type(file.store), "stat", later)
    on_mariadb(export_dir=store_place.url, run=on_mariadb.new_run(storage=store_place.storage))
    assert on_mariadb.rows() == [(1,)]
