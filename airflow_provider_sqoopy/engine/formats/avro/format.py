"""Avro container files with logical types."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

import pyarrow as pa

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.formats.avro.block_writer import BlockWriter
from airflow_provider_sqoopy.engine.formats.avro.records import encode_blocks
from airflow_provider_sqoopy.engine.formats.base import BatchWriter, FileFormat, refuse_values
from airflow_provider_sqoopy.engine.formats.buffers import as_numbers, null_mask
from airflow_provider_sqoopy.engine.formats.large_objects import LargeObjectWriter, is_large_object
from airflow_provider_sqoopy.engine.formats.moments import as_stored, engine_marks
from airflow_provider_sqoopy.engine.formats.options import OutputFormat
from airflow_provider_sqoopy.engine.formats.sqoop_columns import LONG_BINARY
from airflow_provider_sqoopy.engine.storage.base import Location
from airflow_provider_sqoopy.engine.types import MAX_DECIMAL128_DIGITS

_CODECS = {"snappy": "snappy", "deflate": "deflate", "gzip": "deflate", "bzip2": "bzip2", "none": "null"}
_TYPES: dict[pa.DataType, Any] = {
    pa.bool_(): "boolean",
    pa.int8(): "int",
    pa.int16(): "int",
    pa.int32(): "int",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.binary(): "bytes",
    pa.date32(): {"type": "int", "logicalType": "date"},
}


class AvroFormat(FileFormat):
    def __init__(self, options: OutputFormat) -> None:
        super().__init__(options)
        name = (options.compression or "snappy").lower()
        if name not in _CODECS:
            raise OptionError(
                f"Avro cannot be compressed with {options.compression!r}. Use one of {', '.join(_CODECS)}."
            )
        self._codec = _CODECS[name]

    @property
    def suffix(self) -> str:
        return ".avro"

    def stored_type(self, arrow_type: pa.DataType) -> pa.DataType:
        too_wide = pa.types.is_decimal(arrow_type) and arrow_type.precision > MAX_DECIMAL128_DIGITS
        return pa.string() if self.options.for_hive and too_wide else arrow_type

    @contextmanager
    def writer(self, sink: BinaryIO, schema: pa.Schema, folder: Location) -> Iterator[BatchWriter]:
        limit, for_hive = self.options.inline_lob_limit, self.options.for_hive
        with ExitStack() as stack:
            side = None if limit is None or for_hive else LargeObjectWriter(folder, stack, limit)
            yield _AvroWriter(sink, schema, self._codec, self.options, side)


class _AvroWriter:
    def __init__(
        self,
        sink: BinaryIO,
        schema: pa.Schema,
        codec: str,
        options: OutputFormat,
        side: LargeObjectWriter | None,
    ) -> None:
        self._schema = schema
        self._options, for_hive = options, options.for_hive
        self._in_millis = for_hive and not options.hive.engine.is_spark
        self._large_objects = side
        self._names = _avro_names(schema.names)
        if for_hive and self._names != schema.names:
            name = next(name for name in schema.names if name not in self._names)
            raise OptionError(f"An Avro table cannot have a column named {name!r}. Rename it, or use ORC.")
        fields = [self._field(field, name) for field, name in zip(schema, self._names, strict=True)]
        record = {"type": "record", "name": "row", "fields": fields}
        self._blocks = BlockWriter(sink, record, codec, _marks(options))

    def write(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            return
        batch = as_stored(batch, self._options)
        arrays = [
            self._stored(array, field) for array, field in zip(batch.columns, self._schema, strict=True)
        ]
        for count, pieces in encode_blocks(arrays):
            self._blocks.write(count, pieces)

    def _field(self, field: pa.Field, name: str) -> dict[str, Any]:
        kind = field.type
        if pa.types.is_decimal(kind):
            avro = {
                "type": "bytes",
                "logicalType": "decimal",
                "precision": kind.precision,
                "scale": kind.scale,
            }
        elif pa.types.is_timestamp(kind):
            logical = "timestamp-micros" if self._options.for_hive or kind.tz else "local-timestamp-micros"
            avro = {"type": "long", "logicalType": "timestamp-millis" if self._in_millis else logical}
        else:
            avro = _TYPES[kind]
        described = {"name": name, "type": ["null", avro], "default": None, "columnName": field.name}
        if self._large_objects and is_large_object(field):
            described["sqlType"] = LONG_BINARY
        return described

    def _stored(self, array: pa.Array, field: pa.Field) -> pa.Array:
        if self._large_objects and is_large_object(field):
            return self._large_objects.store(array, lambda inline: inline)
        if not pa.types.is_temporal(field.type):
            return array
        is_date = pa.types.is_date(field.type)
        kind = pa.int32() if is_date else pa.int64()
        if is_date or not self._in_millis:
            return array.view(kind)
        numbers = as_numbers(array, kind)
        remedy = "Import it as a string with map_column, or use another file_format"
        refuse_values(numbers % 1000 != 0, field.name, "Hive's Avro timestamps end at milliseconds", remedy)
        return pa.array(numbers // 1000, mask=null_mask(array))


def _marks(options: OutputFormat) -> dict[str, str]:
    """How dates and times are meant. With a zone, a directory's instants would pass for wall clocks."""
    if not options.for_hive:
        return {"writer.proleptic": "true"}
    engine = options.hive.engine
    return engine_marks(options) | {
        "writer.proleptic": str(not engine.is_julian("avro")).lower(),
        "writer.zone.conversion.legacy": str(not engine.is_spark and engine.hive < 3).lower(),
    }


def _avro_names(names: list[str]) -> list[str]:
    """Avro allows only ASCII letters, digits and "_". Each field's `columnName` keeps the real name."""
    taken, allowed = set(names), []
    for name in names:
        candidate = re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])|^$", "_", name)
        while candidate != name and candidate in taken:
            candidate += "_"
        taken.add(candidate)
        allowed.append(candidate)
    return allowed
