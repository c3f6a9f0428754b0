"""Finding and opening runs of small files, whose cost lies in their number and not in their rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from airflow_provider_sqoopy.engine.formats.reading import FileReader
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from airflow_provider_sqoopy.engine.tables.scan import Scan

_SMALL_BYTES = 64 << 10
_RUN_BYTES, _RUN_FILES = 4 << 20, 500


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
