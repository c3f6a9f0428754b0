"""Arrow types by name, for plans, records and users' overrides."""

import re
from functools import lru_cache

import pyarrow as pa

from airflow_provider_sqoopy.engine.errors import OptionError

MAX_DECIMAL128_DIGITS = 38
MAX_DECIMAL_DIGITS = 76
WALL_CLOCK = pa.timestamp("us")
INSTANT = pa.timestamp("us", "UTC")

_TYPES = {
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "timestamp": WALL_CLOCK,
    "timestamptz": INSTANT,
}
_NAMES = {arrow_type: name for name, arrow_type in _TYPES.items()}
_ALIASES = {
    "bool": "boolean",
    "int8": "tinyint",
    "int16": "smallint",
    "int32": "int",
    "integer": "int",
    "int64": "bigint",
    "long": "bigint",
    "float32": "float",
    "float64": "double",
    "datetime": "timestamp",
}
_DECIMAL = re.compile(r"decimal\((\d+)(?:,(\d+))?\)")


def decimal_type(precision: int, scale: int) -> pa.DataType:
    return (pa.decimal128 if precision <= MAX_DECIMAL128_DIGITS else pa.decimal256)(precision, scale)


@lru_cache(maxsize=1024)
def parse_type(name: str) -> pa.DataType:
    """The Arrow type of a name spelled as in Hive, such as "bigint" or "decimal(12,2)"."""
    plain = "".join(name.lower().split())
    plain = _ALIASES.get(plain, plain)
    if plain in _TYPES:
        return _TYPES[plain]
    if match := _DECIMAL.fullmatch(plain):
        precision, scale = int(match[1]), int(match[2] or 0)
        if max(scale, 1) <= precision <= MAX_DECIMAL_DIGITS:
            return decimal_type(precision, scale)
    raise OptionError(
        f"{name!r} is not a column type. Use one of {', '.join(_TYPES)}, "
        f"or decimal(precision,scale) with at most {MAX_DECIMAL_DIGITS} digits."
    )


def type_name(arrow_type: pa.DataType) -> str:
    if pa.types.is_decimal(arrow_type):
        return f"decimal({arrow_type.precision},{arrow_type.scale})"
    return _NAMES[arrow_type]


def shown_type(arrow_type: pa.DataType) -> str:
    """For a message: the name that users write, if the type has one."""
    is_named = arrow_type in _NAMES or pa.types.is_decimal(arrow_type)
    return type_name(arrow_type) if is_named else str(arrow_type)
