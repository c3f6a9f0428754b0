"""Calls that are made side by side."""

import threading

import pytest

from airflow_provider_sqoopy.engine.storage.overlap import MOST_THREADS, overlapped


def test_nested_calls_share_the_threads_and_keep_their_order():
    together, threads = threading.Barrier(MOST_THREADS, timeout=60), set()

    def inner(number):
        threads.add(threading.get_ident())
        together.wait()
        return number

    numbers = list(range(MOST_THREADS))
    assert overlapped(lambda _: overlapped(inner, numbers), "ab") == [numbers, numbers]
    assert len(threads) == MOST_THREADS


def test_a_failure_waits_for_the_calls_that_have_begun():
    begun, failed, ended = threading.Event(), threading.Event(), []

    def work(name):
        if name == "fails":
            begun.wait(60)
            failed.set()
            raise KeyError(name)
        begun.set()
        failed.wait(60)
        ended.append(name)

    with pytest.raises(KeyError):
        overlapped(work, ["fails", "goes on"])
    assert ended == ["goes on"]
