"""Batches to the lines of an OpenCSV or a JSON table."""

import json
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.formats.base import refuse_values
from airflow_provider_sqoopy.engine.formats.buffers import (
    as_mask,
    concatenate,
    holds_any,
    null_mask,
    unpack,
)
from airflow_provider_sqoopy.engine.formats.compression import Compressor
from airflow_provider_sqoopy.engine.formats.engines import LineSerDe
from airflow_provider_sqoopy.engine.formats.flattening import scalars_to_json
from airflow_provider_sqoopy.engine.formats.options import Text
from airflow_provider_sqoopy.engine.formats.text.writer import without_hive_delims


class LineWriter:
    def __init__(
        self, sink: BinaryIO, schema: pa.Schema, serde: LineSerDe, text: Text, compressor: Compressor
    ) -> None:
        self._sink, self._serde, self._text, self._compressor = sink, serde, text, compressor
        self._names: list[str] = schema.names
        if text.header:
            self._write_lines(self._csv([pa.array([name]) for name in self._names]))

    def write(self, batch: pa.RecordBatch) -> None:
        arrays = [
            without_hive_delims(array, self._text) if pa.types.is_string(array.type) else array
            for array in batch.columns
        ]
        self._write_lines(self._json(arrays) if self._serde.kind == "json" else self._csv(arrays))

    def _write_lines(self, parts: list[pa.Array | str]) -> None:
        self._sink.write(self._compressor.compress(unpack(concatenate(*parts, "\n"))[0].data))

    def _json(self, arrays: list[pa.Array]) -> list[pa.Array | str]:
        parts: list[pa.Array | str] = []
        for name, array in zip(self._names, arrays, strict=True):
            if pa.types.is_floating(array.type):
                wrong = as_mask(pc.invert(pc.is_finite(array)))
                refuse_values(wrong, name, "JSON has no NaN or infinity", "Change it in a query")
            key = ("," if parts else "{") + json.dumps(name, ensure_ascii=False) + ":"
            parts += [key, scalars_to_json(array).fill_null("null").cast(pa.large_string())]
        return [*parts, "}"]

    def _csv(self, arrays: list[pa.Array]) -> list[pa.Array | str]:
        """The only NULL that OpenCSVSerde reads is a field that is missing at the end of a line."""
        serde, parts = self._serde, []
        follows = np.zeros(len(arrays[0]), np.bool_)
        for index, array in reversed(list(enumerate(arrays))):
            name, nulls = self._names[index], null_mask(array)
            if serde.null is None:
                remedy = "Choose the text to stand for it with Text(null_string=), or COALESCE it in a query"
                refuse_values(nulls & follows, name, "OpenCSVSerde has no NULL before another value", remedy)
            else:
                array = pc.if_else(pa.array(nulls & follows), serde.null, array)
            remedy = f"Use another format, or {self._text.spell('hive_drop_import_delims')} to remove it"
            refuse_values(
                holds_any(array, "\r\n"), name, "OpenCSVSerde has no escape for a line break", remedy
            )
            follows |= ~nulls
            for character in (serde.escape, serde.quote):
                array = pc.replace_substring(array, character, serde.escape + character)
            opening = (serde.separator if index else "") + serde.quote
            parts.append(concatenate(opening, array.cast(pa.large_string()), serde.quote).fill_null(""))
        return parts[::-1]
