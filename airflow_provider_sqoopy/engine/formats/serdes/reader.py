"""Files with a row in each line, for the SerDes that cut lines in their own ways."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.formats.clocks import find_zone
from airflow_provider_sqoopy.engine.formats.compression import decompressed
from airflow_provider_sqoopy.engine.formats.data_file import BadRow, DeclaredColumn
from airflow_provider_sqoopy.engine.formats.declared import kind_of, rounded
from airflow_provider_sqoopy.engine.formats.decoder import FileDecoder, FileRows, positional_names
from airflow_provider_sqoopy.engine.formats.engines import LineSerDe
from airflow_provider_sqoopy.engine.formats.limits import check_bytes
from airflow_provider_sqoopy.engine.formats.options import Text
from airflow_provider_sqoopy.engine.formats.serdes.csv_lines import LineError, OpenCsv, SparkCsv
from airflow_provider_sqoopy.engine.formats.serdes.json_lines import JsonLines
from airflow_provider_sqoopy.engine.formats.text.binary import from_base64
from airflow_provider_sqoopy.engine.formats.text.hive_values import declared_values, parsed

_BLOCK_BYTES = 1 << 20
_REMEDY = "Correct the line"
_OFFSET = r"(:\d\d(?:\.\d+)?)(?:Z|[+-]\d\d(?::?\d\d){0,2})$"


class LineDecoder(FileDecoder):
    def names(self) -> list[str]:
        return positional_names(len(self.options.declared or ()))

    def read(self, columns: Sequence[int]) -> Iterator[FileRows]:
        options, text = self.options, self.options.text or Text()
        assert options.serde
        assert options.declared
        split, first = _splitter(options.serde, options.declared), 1
        skips_blanks = options.serde.kind not in ("opencsv", "multi_delimit")
        to_skip = max(options.skip_lines, text.header)
        for lines in self._blocks(text):
            rows, numbers, bad = [], [], {}
            for number, line in enumerate(lines, first):
                if skips_blanks and not line.strip():
                    continue
                if to_skip:
                    to_skip -= 1
                    continue
                try:
                    rows.append(split(line.decode()))
                    numbers.append(number)
                except LineError as error:
                    bad[number] = BadRow(number, str(error), _REMEDY, line)
                except UnicodeDecodeError:
                    bad[number] = BadRow(number, "it is not valid UTF-8", _REMEDY, line)
            fields, arrays = list(zip_longest(*rows)), []
            for index in columns:
                given = pa.array(fields[index] if index < len(fields) else [None] * len(rows), pa.string())
                array, faults = self._values(given, options.declared[index], options.serde, text)
                for row, problem, remedy in faults:
                    bad[numbers[row]] = BadRow(numbers[row], problem, remedy, lines[numbers[row] - first])
                arrays.append(array)
            batch = pa.record_batch(arrays, [self.names()[index] for index in columns])
            sound = np.flatnonzero(~np.isin(numbers, list(bad)))
            unread = tuple(bad[number] for number in sorted(bad))
            yield FileRows(batch.take(sound) if bad else batch, np.array(numbers, np.int64)[sound], unread)
            first += len(lines)

    def _blocks(self, text: Text) -> Iterator[list[bytes]]:
        stream = decompressed(self.open(), self.file.compression)
        read = pa.transcoding_input_stream(stream, text.encoding, "utf-8").read
        content = read(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        while more := read(_BLOCK_BYTES if b"\n" in content else max(_BLOCK_BYTES, len(content))):
            # A carriage return at the very end may be half of a line's end.
            end = max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1
            check_bytes("a row", len(content) - end, self.byte_limit)
            yield content[:end].splitlines()
            content = content[end:]
            content += more
        yield content.splitlines()

    def _values(
        self, array: pa.Array, column: DeclaredColumn, serde: LineSerDe, text: Text
    ) -> tuple[pa.Array, list[tuple[int, str, str]]]:
        kind = kind_of(column)
        if serde.kind in ("multi_delimit", "spark_csv"):
            array = pc.if_else(pc.equal(array, serde.null), None, array)
        if serde.kind == "multi_delimit":
            return declared_values(array, column, text, self.options)
        if kind == "decimal":
            return rounded(pc.replace_substring(array, ",", ""), column), []
        if kind == "binary" and serde.kind == "spark_json":
            return from_base64(array, column.name).cast(pa.binary()), []
        if kind in ("timestamp", "timestamp_ntz"):
            return self._wall_clocks(array), []
        # Where the engine fails or shows NULL for a value, the export names it.
        return parsed(array, column) if kind in ("boolean", "float") else array, []

    def _wall_clocks(self, array: pa.Array) -> pa.Array:
        """Spark writes its own wall clock and offset, so that is the one meant, unless `timezone` is set."""
        if self.options.timezone and pc.any(pc.match_substring_regex(array, _OFFSET)).as_py():
            zone = find_zone(self.options.timezone)

            def in_zone(text: str | None) -> str | None:
                with suppress(ValueError, OverflowError):
                    if text and (moment := datetime.fromisoformat(text)).tzinfo:
                        return moment.astimezone(zone).isoformat()
                return text

            array = pa.array(map(in_zone, array.to_pylist()), pa.string())
        return pc.replace_substring(pc.replace_substring_regex(array, _OFFSET, r"\1"), "T", " ")


def _splitter(serde: LineSerDe, columns: Sequence[DeclaredColumn]) -> Callable[[str], Sequence[str | None]]:
    if serde.kind == "opencsv":
        return OpenCsv(serde).fields
    if serde.kind == "spark_csv":
        return SparkCsv(serde).fields
    if serde.kind == "multi_delimit":
        return lambda line: line.split(serde.separator)
    return JsonLines(columns, ignores_case=serde.kind == "json").fields
