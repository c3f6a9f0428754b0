import json
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from airflow_provider_sqoopy.engine.errors import OptionError, PermanentError, TargetExistsError
from airflow_provider_sqoopy.engine.jobs.imports.steps import STEPS
from airflow_provider_sqoopy.engine.tables import bookkeeping
from airflow_provider_sqoopy.engine.tables.files import commit_log
from tests.crashes import Crash, crash_at
from tests.helpers import (
    by_partition,
    data_files,
    ids_in,
    import_job,
    new_run,
    read_table,
    rows_in,
    run_import,
    staging_left,
)


@pytest.fixture
def db(mariadb):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3), (4)")
    return mariadb


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_files_are_named_as_sqoop_names_them(db, target):
    run_import(db, target, num_mappers=2)
    run_import(db, target, if_exists="append")
    assert names(target) == ["_SUCCESS", *(f"part-m-0000{n}.parquet" for n in range(3))]
    assert ids_in(target) == [1, 1, 2, 2, 3, 3, 4, 4]
    assert not staging_left(target)


def test_by_default_another_runs_data_is_left_alone(db, target):
    target.mkdir()
    (target / ".keep").touch()
    run_import(db, target, where="id = 1")
    with pytest.raises(TargetExistsError, match="if_exists"):
        run_import(db, target)
    assert (ids_in(target), (target / ".keep").exists(), staging_left(target)) == ([1], True, [])


def test_an_empty_result_replaces_old_rows_and_keeps_the_schema(db, target, grouped):
    run_import(db, target, partition={"dt": "2024-01-02"})
    options = {
        "where": "id > 9",
        "num_mappers": 4,
        "partition": {"dt": "2024-01-02"},
        "if_exists": "overwrite",
    }
    assert run_import(db, target, grouped=grouped, **options)["rows"] == 0
    assert by_partition(target) == {"dt=2024-01-02": []}
    assert read_table(target).column_names == ["id"]


@pytest.mark.parametrize("mode", ["fail", "append", "overwrite"])
def test_a_cleared_run_replaces_only_its_own_files(db, target, mode):
    run_import(db, target, key="cleared", if_exists=mode, where="id < 3")
    run_import(db, target, if_exists="append", where="id = 4")
    db.run("DELETE FROM t WHERE id = 1")
    run_import(db, target, key="cleared", if_exists=mode, where="id < 3")
    assert ids_in(target) == ([2] if mode == "overwrite" else [2, 4])


def test_a_cleared_run_does_not_take_anothers_file_of_the_same_name(db, target):
    options = {"partition": {"p": "x"}, "if_exists": "append"}
    run_import(db, target, key="cleared", where="id = 1", **options)
    run_import(db, target, where="id = 2", **{**options, "if_exists": "overwrite"})
    run_import(db, target, key="cleared", where="id = 1", **options)
    assert ids_in(target) == [1, 2]


def test_a_run_is_recognised_after_its_record_is_pruned(db, target, monkeypatch):
    monkeypatch.setattr(commit_log, "KEPT_RECORDS", 2)
    for key in ("a", "b", "c", "d", "a"):
        run_import(db, target, key=key, if_exists="append", where="id = 1")
    assert ids_in(target) == [1] * 4
    assert len(list((target.parent / "_sqoopy/out/log").glob("*.json"))) == 2


@pytest.mark.parametrize("mode", ["fail", "overwrite", "append"])
@pytest.mark.parametrize("retry_key", ["same", "another"])
def test_a_crash_at_any_step_then_a_retry_equals_a_clean_run(db, tmp_path, mode, retry_key):
    for step in count():
        target = tmp_path / str(step) / "out"
        old = [] if mode == "fail" else [1]
        if old:
            run_import(db, target, where="id = 1")
        clean = [1, 2, 3, 4] if mode == "append" else [2, 3, 4]
        options = {"where": "id > 1", "num_mappers": 2, "if_exists": mode}
        try:
            with crash_at(step):
                run_import(db, target, key="same", grouped=True, **options)
        except Crash:
            assert mode == "append" or ids_in(target) in (old, clean, [])
        else:
            break
        if retry_key == "same":
            run_import(db, target, key="same", **options)
            assert (ids_in(target), staging_left(target)) == (clean, [])
        else:
            run_import(db, target, if_exists="append", where="id > 9")
            assert ids_in(target) in (old, clean)
    assert step > 10


def test_a_failed_swap_puts_the_old_data_back(db, target, monkeypatch):
    from airflow_provider_sqoopy.engine.storage.local import LocalStore

    run_import(db, target, where="id = 1")
    rename = LocalStore.rename

    def refusing(store, source, destination):
        if source.endswith("/new"):
            raise OSError("injected")
        rename(store, source, destination)

    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "rename", refusing)
        with pytest.raises(OSError, match="injected"):
            run_import(db, target, key="k", if_exists="overwrite")
    assert ids_in(target) == [1]
    run_import(db, target, key="k", if_exists="overwrite")
    assert ids_in(target) == [1, 2, 3, 4]


@pytest.mark.parametrize("mode", ["fail", "overwrite", "append"])
def test_racing_runs_never_mix_their_files(db, tmp_path, mode):
    def attempt(target, number):
        query = f"SELECT {number} n, id FROM t"
        try:
            run_import(db, target, query=query, split_by="id", num_mappers=2, grouped=True, if_exists=mode)
        except TargetExistsError:
            return False
        return True

    for target in (tmp_path / str(n) / "out" for n in range(4)):
        with ThreadPoolExecutor(5) as pool:
            wins = sum(pool.map(attempt, [target] * 5, range(5)))
        assert wins == (1 if mode == "fail" else 5)
        runs = sorted(set(ids_in(target)))
        assert len(runs) == (5 if mode == "append" else 1)
        assert rows_in(target) == [(run, row) for run in runs for row in (1, 2, 3, 4)]


class TestTaskGroup:
    @pytest.fixture
    def steps(self, db, target):
        run = new_run(db, "group", tasks=1024)

        def plan_and_transfer(**options):
            plan = STEPS.plan(import_job(target, **{"num_mappers": 2, **options}), run)
            return plan, [STEPS.transfer(plan, split, run) for split in range(len(plan.labels))]

        return run, plan_and_transfer

    def test_results_of_an_earlier_plan_are_ignored(self, steps, target):
        run, go = steps
        _, stale = go(num_mappers=4)
        plan, fresh = go()
        with pytest.raises(PermanentError, match="no result for the current plan"):
            STEPS.commit(plan, [*stale, fresh[0]], run)
        assert not target.exists()
        STEPS.commit(plan, [*fresh, *stale[2:]], run)
        assert (ids_in(target), staging_left(target)) == ([1, 2, 3, 4], [])

    @pytest.mark.parametrize("mode", ["fail", "overwrite", "append"])
    def test_clearing_one_range_replaces_that_range(self, steps, db, target, mode):
        run, go = steps
        plan, results = go(if_exists=mode)
        first = STEPS.commit(plan, results, run)
        assert STEPS.commit(plan, results, run) == first
        db.run("DELETE FROM t WHERE id IN (1, 4)")
        results[1] = STEPS.transfer(plan, 1, run)
        assert STEPS.commit(plan, results, run)["rows"] == 3
        assert (ids_in(target), staging_left(target)) == ([1, 2, 3], [])

    def test_clearing_one_range_after_another_run_overwrote_is_refused(self, steps, db, target):
        run, go = steps
        plan, results = go(if_exists="overwrite")
        STEPS.commit(plan, results, run)
        run_import(db, target, if_exists="overwrite", where="id = 2")
        with pytest.raises(PermanentError, match="lear the whole task group"):
            STEPS.commit(plan, [results[0], STEPS.transfer(plan, 1, run)], run)
        assert ids_in(target) == [2]

    def test_a_staged_file_that_is_cut_short_is_not_published(self, steps, target):
        run, go = steps
        plan, results = go()
        data_files(target.parent / "_sqoopy")[0].write_bytes(b"PAR1")
        with pytest.raises(PermanentError, match="not whole"):
            STEPS.commit(plan, results, run)
        assert not target.exists()

    def test_a_worker_that_sees_another_disk_says_so(self, steps, target):
        run, go = steps
        plan, _ = go()
        shutil.rmtree(target.parent / "_sqoopy")
        with pytest.raises(PermanentError, match="all workers share"):
            STEPS.transfer(plan, 0, run)

    def test_abandoned_staging_expires(self, steps, db, target, monkeypatch):
        steps[1]()
        run_import(db, target)
        assert staging_left(target)
        monkeypatch.setattr(bookkeeping, "PLAN_LIFETIME_SECONDS", 0)
        run_import(db, target, if_exists="overwrite")
        assert not staging_left(target)


def test_a_private_target_stays_private(db, target):
    target.mkdir(0o700)
    run_import(db, target, if_exists="overwrite")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (target, target.parent / "_sqoopy/out")} == {0o700}


def test_a_copy_of_the_dataset_never_touches_the_original(db, tmp_path):
    run_import(db, tmp_path / "a/out", key="k", if_exists="append")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    run_import(db, tmp_path / "b/out", key="k", if_exists="append", where="id = 1")
    assert (ids_in(tmp_path / "a/out"), ids_in(tmp_path / "b/out")) == ([1, 2, 3, 4], [1])


def test_a_record_of_a_newer_format_is_refused(db, target):
    run_import(db, target)
    file = target.parent / "_sqoopy/out/log/0000000001.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "version": 3}))
    with pytest.raises(PermanentError, match="Upgrade sqoopy"):
        run_import(db, target, if_exists="append")


@pytest.mark.parametrize("second", ["orc", "text"])
def test_appending_another_format_is_refused(db, target, second):
    run_import(db, target)
    with pytest.raises(OptionError, match="laid out differently"):
        run_import(db, target, file_format=second, if_exists="append")
    assert ids_in(target) == [1, 2, 3, 4]


def test_an_append_keeps_the_columns_of_the_files_before_it(db, target):
    db.run("ALTER TABLE t ADD old INT DEFAULT 7")
    run_import(db, target, where="id = 1")
    db.run("ALTER TABLE t DROP old, ADD new CHAR(1) DEFAULT 'n' FIRST, MODIFY id BIGINT")
    run_import(db, target, where="id = 2", if_exists="append")
    assert rows_in(target) == [(1, 7, None), (2, None, "n")]
