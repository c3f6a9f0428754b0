"""Any data file as a stream of Arrow batches."""

import io
import lzma
import tempfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.casting import cast_exactly
from airflow_provider_sqoopy.engine.errors import BadValueError, DataError, SourceChangedError, TransientError
from airflow_provider_sqoopy.engine.formats.data_file import BadRow, DataFile, ReadOptions
from airflow_provider_sqoopy.engine.formats.declared import declared_rows, is_positional
from airflow_provider_sqoopy.engine.formats.decoder import FileDecoder, FileRows
from airflow_provider_sqoopy.engine.formats.engines import HiveFiles
from airflow_provider_sqoopy.engine.formats.last_words import naming_on_crash
from airflow_provider_sqoopy.engine.formats.limits import MAX_DEPTH, LimitError
from airflow_provider_sqoopy.engine.formats.listing import list_files
from airflow_provider_sqoopy.engine.formats.options import Text
from airflow_provider_sqoopy.engine.formats.registry import decoder_type
from airflow_provider_sqoopy.engine.formats.shared_file import SharedFile
from airflow_provider_sqoopy.engine.formats.text.layout import NAMED_BY_HIVE, NAMED_BY_IMPORT, choose_layout
from airflow_provider_sqoopy.engine.formats.text.reader import field_to_binary, header_remedy
from airflow_provider_sqoopy.engine.formats.text.writer import holds_text
from airflow_provider_sqoopy.engine.storage.base import Location, checksum_of
from airflow_provider_sqoopy.engine.storage.local import LocalStore
from airflow_provider_sqoopy.engine.types import INSTANT

# What the libraries raise for bytes that make no sense.
_DAMAGE = (
    pa.ArrowException,
    OSError,
    EOFError,
    ValueError,
    LookupError,
    OverflowError,
    zlib.error,
    lzma.LZMAError,
)


class FileReader:
    def __init__(self, location: Location, file: DataFile, options: ReadOptions) -> None:
        self.location = location
        self._file = file
        self.url = file.url
        self._options = options
        self._layout = layout = choose_layout(location.name, file, options) if file.format == "text" else None
        is_from_engine = NAMED_BY_HIVE.fullmatch(location.name) or NAMED_BY_IMPORT.fullmatch(location.name)
        self._seen_names: list[str] = []
        self._text = layout.text if layout else None
        self.may_have_header = bool(
            layout and not (layout.imported or layout.text.header or options.declared or is_from_engine)
        )
        """It is text that a person may have saved, and is read without a header."""
        self.has_exact_blanks = not layout or layout.imported
        """Whether '' is a value that the writer told from NULL."""

    def names(self) -> tuple[str, ...] | None:
        """The names of the batches' columns, or None if only their positions mean anything.

        Once reading has begun, this does not open the file again.
        """
        if self._options.declared is not None:
            return tuple(column.name for column in self._options.declared)
        if self._text and not self._text.header:
            return None
        names = self._seen_names or list(naming_on_crash(self._names(), self.url))
        return None if is_positional(names) else tuple(names)

    def read(self, only: Collection[str] | None = None) -> Iterator[FileRows]:
        """The file's rows. Named columns whose lower-case name is not in `only` may be left out."""
        return naming_on_crash(self._rows(only), self.url)

    def content(self) -> bytes:
        """All of a small file, once it is known to be the one that was listed."""
        file = self._file
        try:
            content = self.location.store.read_bytes(self.location.path)
        except FileNotFoundError:
            raise self._changed() from None
        if len(content) != file.size:
            raise self._changed()
        if file.checksums and zlib.crc32(content) not in file.checksums:
            raise self._wrong_checksum()
        return content

    def shares_names_with(self, contents: Sequence[bytes]) -> list[bool]:
        """Which of these small files surely have this one's columns."""
        with self._open() as decoder:
            return list(naming_on_crash(map(decoder.has_same_names, contents), self._with_next(contents)))

    @property
    def likeness(self) -> object:
        """Equal for files of one format that may be read as one. None if this file must be read alone."""
        is_alone = self.may_have_header or self._file.compression or self._options.decoder
        return None if is_alone or self._file.format == "avro" else (self._layout,)

    def read_with(
        self, only: Collection[str], following: Sequence[bytes]
    ) -> tuple[list[FileRows], list[int]]:
        """This file's rows and those of the first of `following`, with each file's rows or lines.

        If the first cannot be added, there are no lengths, and the rows are not read.
        """
        with self._open(checks=True) as decoder:
            decoder.following = following
            batches = naming_on_crash(self._decoded(decoder, only), self._with_next(following))
            first = list(islice(batches, 1))
            return ([*first, *batches], decoder.lengths) if decoder.lengths else ([], [])

    def _with_next(self, following: Sequence[bytes]) -> str:
        return f"{self.url}, or one of the next {len(following)} files"

    def _names(self) -> Iterator[str]:
        with self._open() as decoder:
            yield from decoder.names()

    def _rows(self, only: Collection[str] | None) -> Iterator[FileRows]:
        with self._open(checks=True) as decoder:
            yield from self._decoded(decoder, only)

    def _decoded(self, decoder: FileDecoder, only: Collection[str] | None) -> Iterator[FileRows]:
        names = self._seen_names = decoder.names()
        if self._options.declared is not None:
            yield from declared_rows(decoder, names, self._options, only)
        elif not names:
            return
        elif only is None or is_positional(names):
            yield from decoder.read(range(len(names)))
        else:
            yield from decoder.read([i for i, name in enumerate(names) if name.lower() in only] or [0])

    @property
    def header_remedy(self) -> str:
        return header_remedy(self._options)

    def error(self, bad: BadRow) -> DataError:
        unit = "line" if self._text else "row"
        return DataError(f"{self._file.url}, {unit} {bad.number}: {bad.problem}. {bad.remedy}.")

    def zone_error(self, column: str, option: str) -> DataError:
        return DataError(
            f"{self._file.url} holds {column!r} shifted to UTC, and does not say from which zone. "
            f"Set {option} to the zone of the Hive or Spark that wrote it, such as 'Asia/Shanghai' or 'UTC'."
        )

    def to_binary(self, array: pa.Array, column: str) -> pa.Array:
        """The bytes that a string column stands for."""
        if self._text and self._options.declared is None and pa.types.is_string(array.type):
            return field_to_binary(self.non_string_nulls(array), column, self._text, self.location.parent)
        return cast_exactly(array, pa.binary(), column)

    def non_string_nulls(self, array: pa.Array) -> pa.Array:
        """Apply `null_non_string` to a column of a text file that is not meant as text."""
        text = self._text
        if not text or text.non_string_null == text.null_string or not pa.types.is_string(array.type):
            return array
        return pc.if_else(pc.equal(array, text.non_string_null), None, array)

    @contextmanager
    def _open(self, checks: bool = False) -> Iterator[FileDecoder]:
        file, location = self._file, self.location
        try:
            stream = location.store.open_read(location.path)
        except FileNotFoundError:
            raise self._changed() from None
        with stream, ExitStack() as stack:
            if stream.seek(0, io.SEEK_END) != file.size:
                raise self._changed()
            shared = SharedFile(self._checked(stream, stack) if checks and file.checksums else stream)
            try:
                yield decoder_type(self._options.decoder or file.format)(
                    shared, location, file, self._options
                )
            except BadValueError as error:
                raise DataError(f"{file.url}: {error}") from error
            except (LimitError, RecursionError) as error:
                what = (
                    error
                    if isinstance(error, LimitError)
                    else f"a type that nests more than {MAX_DEPTH} deep"
                )
                raise DataError(
                    f"{file.url} has {what}, which is past sqoopy's limit. Check that it is not damaged, and "
                    "that it is read with the right layout."
                ) from None
            except UnicodeError as error:
                if not self._text:
                    raise DataError(
                        f"{file.url} is damaged, or holds a name or a string that is not UTF-8 ({error})."
                    ) from error
                raise DataError(
                    f"{file.url} is not {self._text.encoding} ({error}). Correct encoding."
                ) from error
            except MemoryError as error:
                raise TransientError(
                    f"Memory ran out while {file.url} was read. It is damaged, or has values too large for "
                    "this worker."
                ) from error
            except _DAMAGE as error:
                shared.raise_failure()
                raise DataError(
                    f"{file.url} is cut short or damaged ({file.compression or file.format}: {error}). "
                    "Restore it, or write it again."
                ) from error

    def _checked(self, stream: BinaryIO, stack: ExitStack) -> BinaryIO:
        """Check the very bytes that will be decoded. A remote file is fetched once, to the temporary disk."""
        is_local = isinstance(self.location.store, LocalStore)
        copy = None if is_local else stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        stream.seek(0)
        if checksum_of(stream, copy) not in self._file.checksums:
            raise self._wrong_checksum()
        return copy or stream

    def _wrong_checksum(self) -> DataError:
        entry = self.location.store.stat(self.location.path)
        if not entry or entry.modified != self._file.modified:
            return self._changed()
        return DataError(
            f"{self.url} is damaged: its checksum is not the one that it was committed with. Restore it, or "
            "import it again. If it was edited on purpose, give it another name."
        )

    def _changed(self) -> DataError:
        is_local = isinstance(self.location.store, LocalStore)
        return SourceChangedError(
            f"{self._file.url} was changed or removed after it was listed. "
            "Run the task again once nothing is writing there; in a task group, clear it from its plan task."
            + (" In a task group, a local path must be a mount that all workers share." if is_local else "")
        )


def read_as(
    file: Location,
    schema: pa.Schema,
    text: Text | None = None,
    checksum: int | None = None,
    hive: HiveFiles | None = None,
) -> Iterator[pa.RecordBatch]:
    """Stream a file as `schema`: by name if the file has names, else by position. What it lacks is NULL."""
    for listed in list_files(file):
        checked = replace(listed, checksums=() if checksum is None else (checksum,))
        options = ReadOptions(text=listed.recorded or text)
        yield from batches_as(FileReader(file, checked, options.within(hive) if hive else options), schema)


def batches_as(reader: FileReader, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for rows in reader.read({name.lower() for name in schema.names}):
        by_name = reader.names() is not None
        if rows.bad:
            raise reader.error(rows.bad[0])
        for name in rows.zoneless & {
            field.name.lower() for field in schema if not getattr(field.type, "tz", 0)
        }:
            raise reader.zone_error(name, "hive_timezone")
        if not by_name and rows.batch.num_columns > len(schema):
            raise DataError(
                f"{reader.url} has {rows.batch.num_columns} unnamed columns, but {len(schema)} are imported. "
                "Import the same columns as before, or use a new target."
            )
        names = rows.batch.schema.names if by_name else schema.names
        found = {name.lower(): array for name, array in zip(names, rows.batch.columns, strict=False)}
        absent = pa.nulls(rows.batch.num_rows)
        try:
            arrays = [_as_field(reader, found.get(field.name.lower(), absent), field) for field in schema]
        except BadValueError as error:
            problem = f"column {error.column!r}: {error.problem}"
            raise reader.error(BadRow(int(rows.numbers[error.row]), problem, error.remedy)) from error
        yield pa.record_batch(arrays, schema=schema)


def _as_field(reader: FileReader, array: pa.Array, field: pa.Field) -> pa.Array:
    if pa.types.is_binary(field.type):
        return reader.to_binary(array, field.name)
    if field.type == INSTANT and pa.types.is_timestamp(
        array.type
    ):  # Readers give instants as UTC shows them.
        return array.view(INSTANT)
    return cast_exactly(
        array if holds_text(field) else reader.non_string_nulls(array), field.type, field.name
    )
