"""Finding and fetching runs of small files, whose cost lies in their number and not in their rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from airflow_provider_sqoopy.engine.control import Control, run_parallel
from airflow_provider_sqoopy.engine.formats.reading import FileReader
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from airflow_provider_sqoopy.engine.tables.scan import Scan

T = TypeVar("T")
R = TypeVar("R")

_SMALL_BYTES = 64 << 10
_RUN_BYTES, _RUN_FILES = 4 << 20, 500
_THREADS = 8


def runs_of_small(source: Scan, numbers: Iterable[int]) -> Iterator[list[int]]:
    """The files in order. Small neighbours that are read in the same way share a list."""
    run: list[int] = []
    size, kind = 0, None
    for number in numbers:
        file, own = source.files[number], None
        if file.size <= _SMALL_BYTES and not source.reader:
            own = (source.option_numbers[number], file.format, [key for key, _ in file.partition])
        if run and (not own or own != kind or size > _RUN_BYTES or len(run) == _RUN_FILES):
            yield run
            run, size = [], 0
        run.append(number)
        size, kind = size + file.size, own
    if run:
        yield run


def open_run(
    source: Scan, numbers: Sequence[int], storage: Storage, field_count: int | None
) -> list[FileReader]:
    """As `Scan.open` for each file of a run, but what they share is looked up once."""
    files = [source.files[number] for number in numbers]
    if files[0].format == "text":  # Its layout depends on its name, which a link may change.
        return [source.open(number, storage, field_count) for number in numbers]
    options, locate = source.options[source.option_numbers[numbers[0]]], cache(storage.locate)
    paths = (file.url.rpartition("/") for file in files)
    return [
        FileReader(locate(f"{folder}/") / name, file, options)
        for (folder, _, name), file in zip(paths, files, strict=True)
    ]


def for_each_file(source: Scan, work: Callable[[T], R], items: Sequence[T], control: Control) -> list[R]:
    """Do work that waits for the source's store side by side. On a local disk, threads only slow it."""
    if not source.location.startswith(("/", "file:")):
        return run_parallel(lambda item, _: work(item), items, _THREADS, control)
    results = []
    for item in items:
        control.check()
        results.append(work(item))
    return results
