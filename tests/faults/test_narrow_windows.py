"""Faults that need one exact step or order, which a seeded choice would seldom find."""

import os
import sys
from operator import methodcaller

import pytest

from airflow_provider_sqoopy.engine.errors import PermanentError, TransientError
from airflow_provider_sqoopy.engine.storage.local import LocalStore
from tests.faults import injections
from tests.helpers import ids_in, run_import, staging_left


def first_step(bench, *words):
    return next(step for step in bench.clean.steps if all(word in str(step) for word in words))


@pytest.mark.parametrize("setting", [["increment"]], ids="-".join)
def test_a_kill_leaves_no_draft_in_the_log(bench):
    for words in (("os.link", ".json."), ("os.remove", ".done."), ("os.rename", "/runs/.")):
        assert injections.kill_at_step(bench.new_case(), first_step(bench, "in commit", *words), None)


@pytest.mark.parametrize("setting", [["append"]], ids="-".join)
@pytest.mark.parametrize("call", ["open", "os.rename"])
def test_a_stalled_try_does_not_replace_the_receipt_of_the_next(bench, call):
    case = bench.new_case()
    with case.start(first_step(bench, "in commit", call, "/runs/.")) as stalled:
        assert stalled.reaches_its_step()
        assert case.run().summary
        stalled.release()
        case.check_promise(stalled.outcome())
    case.check_recovery(case.run())  # The task is cleared, and must find its own files.


@pytest.mark.parametrize("setting", [["increment"]], ids="-".join)
def test_a_try_that_finds_its_run_committed_removes_its_staging(bench):
    case = bench.new_case()
    with case.start(first_step(bench, "os.mkdir", "staging/")) as stalled:
        assert stalled.reaches_its_step()
        assert case.run().summary
        stalled.release()
        case.check_recovery(stalled.outcome())


@pytest.mark.parametrize(
    ("setting", "words", "other"),
    [
        (["first_load"], ["database"], "rival"),
        (["merge", "group"], ["open", "/keys/"], "rival"),
        (["new"], ["listdir", "/case0)"], "own"),
    ],
    ids=["first_load", "merge", "new"],
)
def test_a_commit_that_comes_after_the_log_was_read_is_no_permanent_error(bench, words, other):
    case = bench.new_case()
    with case.start(first_step(bench, "before commit", *words)) as stalled:
        assert stalled.reaches_its_step()
        case.task(other).run()
        stalled.release()
        assert stalled.outcome().summary, stalled.outcome().log
    assert (bench.workload.rows(case), bench.workload.litter(case)) == (case.after, [])


@pytest.mark.parametrize("setting", [["merge_partitions", "group"]], ids="-".join)
def test_a_file_that_a_rival_replaces_under_the_audit_is_no_error(bench):
    opens = [
        s for s in bench.clean.steps if not (s.in_commit or s.changes) and "/case0/odd=0/part-m" in s.what
    ]
    assert opens
    for step in opens:
        case = bench.new_case()
        with case.start(step) as stalled:
            assert stalled.reaches_its_step()
            case.task("rival").run()
            stalled.release()
            assert stalled.outcome().summary, stalled.outcome().log


@pytest.mark.parametrize("setting", [["upsert"]], ids="-".join)
def test_staging_tables_go_although_the_connection_ends_after_the_commit(bench):
    case = bench.new_case()
    with case.start(first_step(bench, "in commit", "DROP")) as worker:
        assert worker.reaches_its_step()
        assert injections.end_connections(case)
        worker.release()
        assert worker.outcome().summary
    assert (bench.workload.rows(case), bench.workload.litter(case)) == (case.after, [])


@pytest.mark.parametrize(
    ("setting", "stalls"),
    [(["upsert"], "in commit"), (["upsert"], "database"), (["append"], "database")],
    ids=["export in commit", "export in planning", "import in planning"],
)
def test_an_earlier_try_leaves_the_staging_of_a_later_one(bench, stalls):
    case = bench.new_case()
    # An export is held before its transaction, which would keep the earlier try waiting.
    later_step = first_step(bench, "in commit")
    with case.start(first_step(bench, stalls)) as earlier:
        assert earlier.reaches_its_step()
        with case.start(later_step) as later:
            assert later.reaches_its_step()
            earlier.release()
            case.check_error(earlier.outcome(), PermanentError)
            later.release()
            assert later.outcome().summary
    case.check_recovery(later.outcome())


@pytest.mark.parametrize("setting", [["insert_no_ledger"]], ids="-".join)
def test_a_full_disk_under_the_journal_is_retried(bench):
    case = bench.new_case()
    with case.start(first_step(bench, "in commit", "disk")) as worker:
        assert worker.reaches_its_step()
        worker.release(methodcaller("refuse_new_files"))
        assert worker.outcome().error is TransientError
        case.check_recovery(worker.outcome())


def test_a_request_that_is_sent_twice_does_not_lose_to_its_own_record(mariadb, target, monkeypatch):
    """As when a NameNode's answer is lost in a failover."""
    create = LocalStore.create_exclusive

    def create_twice(store, path, data):
        create(store, path, data)
        create(store, path, data)

    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    monkeypatch.setattr(LocalStore, "create_exclusive", create_twice)
    assert run_import(mariadb, target)["commit"] == 1
    assert (ids_in(target), staging_left(target)) == ([1], [])


@pytest.mark.skipif(sys.platform != "linux", reason="needs renameat2")
def test_a_local_rename_does_not_replace_what_appeared_after_it_looked(tmp_path, monkeypatch):
    (tmp_path / "new" / "data").mkdir(parents=True)
    (tmp_path / "old").mkdir()
    monkeypatch.setattr(os.path, "lexists", lambda _: False)
    with pytest.raises(FileExistsError):
        LocalStore().rename(str(tmp_path / "new"), str(tmp_path / "old"))
    assert (tmp_path / "new" / "data").exists()
