"""Making calls to a store side by side, so that their round trips overlap."""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 16

_share = threading.local()


def overlapped(work: Callable[[T], R], items: Collection[T]) -> list[R]:
    """The result of `work` for each item. None is still at work when this returns or fails.

    If `work` calls this function too, all levels together keep to `MOST_THREADS`.
    """
    allowed = getattr(_share, "threads", MOST_THREADS)
    threads = min(allowed, len(items))
    if threads < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(
        threads, "sqoopy-store", setattr, (_share, "threads", allowed // threads)
    ) as pool:
        return list(pool.map(work, items))
