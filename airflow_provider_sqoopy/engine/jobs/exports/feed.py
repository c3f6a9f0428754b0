"""The source's rows as batches that fit the target."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import pyarrow as pa

from airflow_provider_sqoopy.engine.databases.loader import TargetColumn, TargetTable
from airflow_provider_sqoopy.engine.errors import DataError, SourceChangedError
from airflow_provider_sqoopy.engine.formats.buffers import Positions, null_mask
from airflow_provider_sqoopy.engine.formats.data_file import DataFile
from airflow_provider_sqoopy.engine.formats.decoder import FileRows
from airflow_provider_sqoopy.engine.formats.reading import FileReader
from airflow_provider_sqoopy.engine.jobs.exports.matching import file_width, keys_sent, newest_first
from airflow_provider_sqoopy.engine.jobs.exports.plan import ExportPlan
from airflow_provider_sqoopy.engine.jobs.exports.rejects import Reject, row_values
from airflow_provider_sqoopy.engine.jobs.exports.small_files import open_run, runs_of_small
from airflow_provider_sqoopy.engine.jobs.exports.values import Conversion, Fitted, Fitter, Misfit
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.plurals import counted

_LONGEST_NAME = 1024
_SINGLY = 16
_SMALL_BYTES, _JOINED_BYTES, _MOST_JOINED = 128 << 10, 1 << 20, 1000
_NO_KEY = Misfit("each unique key has a NULL in it, so every run would add the row again", "Correct the key")


@dataclass(frozen=True)
class Piece:
    file: DataFile
    batch: pa.RecordBatch
    numbers: Positions
    """Each row's place in its file."""
    converted: dict[Conversion, Positions]
    """For each row, how many of its values were converted so."""
    rejects: list[Reject]
    """Rows that were read and are not in the batch."""
    origins: Sequence[DataFile] = ()
    """Each row's file, if the rows of several were joined."""

    def file_of(self, row: int) -> DataFile:
        return self.origins[row] if self.origins else self.file

    def place_of(self, row: int) -> str:
        return f"{self.file_of(row).url}, row {self.numbers[row]}"

    def cut(self, rows: int) -> Iterator["Piece"]:
        for start in range(0, self.batch.num_rows or 1, rows):
            part = slice(start, start + rows)
            converted = {name: counts[part] for name, counts in self.converted.items()}
            rejects = [] if start else self.rejects
            yield Piece(
                self.file, self.batch[part], self.numbers[part], converted, rejects, self.origins[part]
            )


def joined(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Small files' rows together, since each piece costs round trips to the server."""
    held: list[Piece] = []
    size = 0
    for piece in pieces:
        own_size = piece.batch.get_total_buffer_size()
        is_small = own_size < _SMALL_BYTES and not piece.rejects
        if held and not (is_small and size < _JOINED_BYTES and piece.batch.schema == held[0].batch.schema):
            yield _join(held)
            held, size = [], 0
        if is_small:
            held.append(piece)
            size += max(own_size, _JOINED_BYTES // _MOST_JOINED)
        else:
            yield piece
    if held:
        yield _join(held)


def _join(pieces: list[Piece]) -> Piece:
    converted = {
        name: np.concatenate([piece.converted.get(name, np.zeros_like(piece.numbers)) for piece in pieces])
        for name in {name for piece in pieces for name in piece.converted}
    }
    batch = pa.concat_batches([piece.batch for piece in pieces])
    origins = [file for piece in pieces for file in piece.origins or [piece.file] * len(piece.numbers)]
    numbers = np.concatenate([piece.numbers for piece in pieces])
    return Piece(pieces[0].file, batch, numbers, converted, [], origins)


class Feed:
    def __init__(
        self, plan: ExportPlan, target: TargetTable, columns: Sequence[TargetColumn], run: Run
    ) -> None:
        self._plan = plan
        self._run = run
        self._names = [column.name for column in columns]
        self._wanted = [name.lower() for name in self._names]
        self._fitters = [
            Fitter(column, plan.job.values, plan.job.source.timezone, is_key=column.name in plan.matching.key)
            for column in columns
        ]
        on_any_key = plan.job.target.mode == "upsert" and not plan.matching.key
        self._any_of = keys_sent(target, self._names) if on_any_key else []

    def pieces(self, files: Sequence[int]) -> Generator[Piece, None, None]:
        for numbers in runs_of_small(self._plan.source, files):
            yield from self._read_small(numbers) if len(numbers) > 1 else self._read(numbers[0])

    def _read(self, number: int) -> Iterator[Piece]:
        file = self._plan.source.files[number]
        reader = self._plan.source.open(number, self._run.storage, len(self._plan.matching.field_order))
        for index, rows in enumerate(reader.read(self._wanted)):
            self._run.control.check()
            arrays = self._arrays(rows.batch, reader, [file], np.zeros(rows.batch.num_rows, np.int64))
            yield self._fit(file, reader, rows, arrays, is_first=not index)
        self._require_as_listed(number, reader)

    def _require_as_listed(self, number: int, reader: FileReader) -> None:
        """Without a checksum, only its time tells a file from a newer one of the same size."""
        file = self._plan.source.files[number]
        if not (file.checksums or self._plan.is_as_listed(number, reader.location)):
            raise SourceChangedError(
                f"{file.url} was changed or removed after it was listed. Run the task again once nothing "
                "is writing there; in a task group, clear it from its plan task."
            )

    def _read_small(self, numbers: list[int]) -> Iterator[Piece]:
        """Decode and fit many files as one. Where anything is amiss, reading them singly says where."""
        source = self._plan.source
        readers = open_run(source, numbers, self._run.storage, len(self._plan.matching.field_order))

        def fetch(index: int) -> bytes:
            self._run.control.check()
            content = readers[index].content()
            self._require_as_listed(numbers[index], readers[index])
            return content

        for _, group in groupby(range(len(numbers)), lambda index: readers[index].likeness):
            indexes = list(group)
            may_join = len(indexes) > 1 and readers[indexes[0]].likeness is not None
            contents = readers[0].location.store.each(fetch, indexes) if may_join else []
            while indexes:
                files = [source.files[numbers[index]] for index in indexes]
                pieces, count = self._together(readers[indexes[0]], files, contents[1:])
                yield from pieces or (p for index in indexes[:count] for p in self._read(numbers[index]))
                indexes, contents = indexes[count:], contents[count:]

    def _together(
        self, reader: FileReader, files: list[DataFile], following: list[bytes]
    ) -> tuple[list[Piece], int]:
        """The rows of the first files, and how many files that is. With no rows, read so many singly."""
        if not following:
            return [], len(files)
        try:
            batches, lengths = reader.read_with(self._wanted, following)
            before, pieces = np.cumsum([0, *lengths]), []
            for rows in batches:
                owners = np.searchsorted(before, rows.numbers) - 1
                arrays = self._arrays(rows.batch, reader, files[: len(lengths)], owners)
                piece = self._fit(files[0], reader, rows, arrays, is_first=False)
                if piece.rejects:
                    return [], len(lengths)
                origins = [files[owner] for owner in owners.tolist()]
                pieces.append(replace(piece, numbers=rows.numbers - before[owners], origins=origins))
        except DataError:
            return [], len(files)
        # Files that each differ from the next would otherwise all be read twice.
        return pieces, len(lengths) or _SINGLY

    def _arrays(
        self, batch: pa.RecordBatch, reader: FileReader, files: Sequence[DataFile], owners: Positions
    ) -> list[pa.Array]:
        """The values for each column that is sent. `owners` says which of the files each row is from."""
        order, by_name = self._plan.matching.field_order, reader.names() is not None
        if not by_name and batch.num_rows and batch.num_columns != len(order):
            self._check_older(files[0], batch.num_columns, order)
        names = [name.lower() for name in batch.schema.names] if by_name else order
        found = dict(zip(names, batch.columns, strict=False))
        in_folders = [{key.lower(): value for key, value in file.partition} for file in files]
        # Hive's rule: a folder's value wins over a field of the same name.
        return [
            found[name]
            if name in found and name not in in_folders[0]
            else pa.array([values.get(name) for values in in_folders], pa.string()).take(owners)
            for name in self._wanted
        ]

    def _check_older(self, file: DataFile, width: int, order: tuple[str | None, ...]) -> None:
        """A file may lack the last columns only if a newer one shows that they were added."""
        if width > len(order) or not self._some_file_is_whole:
            raise DataError(
                f"{file.url} has {counted(width, 'column')} without names, in place of {len(order)}: "
                f"{', '.join(name or '-' for name in order)}. List what each one is in columns."
            )

    @cached_property
    def _some_file_is_whole(self) -> bool:
        source, expected = self._plan.source, len(self._plan.matching.field_order)
        return any(
            source.open(number, self._run.storage).names()
            or file_width(source, number, self._run) == expected
            for number in newest_first(source)
        )

    def _fit(
        self, file: DataFile, reader: FileReader, rows: FileRows, arrays: list[pa.Array], is_first: bool
    ) -> Piece:
        count = rows.batch.num_rows
        for target in (fitter.column for fitter in self._fitters):
            takes_instants = target.zone and target.name.lower() in rows.in_utc
            if target.name.lower() in rows.zoneless and not takes_instants:
                raise reader.zone_error(target.name, "timezone")
        fitted = [
            fitter.fit(array, reader, fitter.column.name.lower() in rows.in_utc)
            for fitter, array in zip(self._fitters, arrays, strict=True)
        ]
        misfits: dict[int, tuple[str | None, Misfit]] = dict.fromkeys(self._keyless(fitted), (None, _NO_KEY))
        for name, column in reversed(list(zip(self._names, fitted, strict=True))):
            misfits.update({row: (name, misfit) for row, misfit in column.misfits.items()})
        if is_first and count and reader.may_have_header and self._are_names(arrays):
            remedy = f"If it is a header, {reader.header_remedy}"
            misfits[0] = None, Misfit("it holds the names of the columns", remedy)
        elif is_first and count and reader.may_have_header and 0 in misfits and len(misfits) < count:
            culprit, misfit = misfits[0]
            hint = f"If the line is a header or a title, {reader.header_remedy} or set skip_lines"
            misfits[0] = culprit, misfit._replace(remedy=f"{misfit.remedy}. {hint}")
        rejects = [
            Reject(
                file=file.url,
                row=bad.number,
                reason=bad.problem,
                remedy=bad.remedy,
                line=bad.raw.decode(errors="backslashreplace") or None,
            )
            for bad in rows.bad
        ]
        for row, (column_name, misfit) in misfits.items():
            reject = Reject(
                file=file.url,
                row=int(rows.numbers[row]),
                column=column_name,
                reason=misfit.problem,
                remedy=misfit.remedy,
                values=row_values(self._names, arrays, row),
            )
            rejects.append(reject)
        rejects.sort(key=lambda reject: reject.row)
        batch = pa.record_batch([column.array for column in fitted], self._names)
        converted: dict[Conversion, Positions] = {}
        for conversion, mask in (pair for column in fitted for pair in column.converted.items()):
            converted[conversion] = converted.get(conversion, 0) + mask.astype(np.int64)
        if not misfits:
            return Piece(file, batch, rows.numbers, converted, rejects)
        kept = np.delete(np.arange(count), list(misfits))
        converted = {name: counts[kept] for name, counts in converted.items()}
        return Piece(file, batch.take(kept), rows.numbers[kept], converted, rejects)

    def _are_names(self, arrays: list[pa.Array]) -> bool:
        """Whether the first row is a header, which columns of text would take as data."""
        names = {_spelled_loosely(name) for name in self._names}
        if any(array[:1].nbytes > _LONGEST_NAME for array in arrays):
            return False
        cells = [_spelled_loosely(array[0].as_py() or "") for array in arrays]
        return len(names.intersection(cells)) * 2 > len(cells)

    def _keyless(self, fitted: list[Fitted]) -> list[int]:
        arrays = {name: column.array for name, column in zip(self._names, fitted, strict=True)}
        if not self._any_of or any(all(not arrays[name].null_count for name in key) for key in self._any_of):
            return []
        broken = [np.any([null_mask(arrays[name]) for name in key], axis=0) for key in self._any_of]
        rows: list[int] = np.flatnonzero(np.all(broken, axis=0))[
            : self._plan.job.values.max_rejects + 1
        ].tolist()
        return rows


def _spelled_loosely(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower())) or name
