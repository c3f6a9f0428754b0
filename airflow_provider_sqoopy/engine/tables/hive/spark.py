"""The schema that Spark keeps in the properties of its tables, beside or in place of Hive's."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.formats.engines import DeclaredColumn, LineSerDe
from airflow_provider_sqoopy.engine.tables.hive.columns import HiveColumn

_SCHEMA = "spark.sql.sources.schema"
_PART_LENGTH = 4000
_HIVE_NAMES = {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
_LENGTH = "__CHAR_VARCHAR_TYPE_STRING"
# Options of CSV and JSON, with the values that change nothing.
_NEUTRAL_OPTIONS = {
    **dict.fromkeys(("multiline", "ignoreleadingwhitespace", "ignoretrailingwhitespace"), "false"),
    **dict.fromkeys(("comment", "emptyvalue", "pathglobfilter", "timezone", "timestampntzformat"), ""),
    "mode": "permissive",
    "linesep": "\n",
    "dateformat": "yyyy-mm-dd",
    "timestampformat": "yyyy-mm-dd hh:mm:ss",
}


def fields(parameters: Mapping[str, str]) -> list[dict[str, Any]] | None:
    """The fields of Spark's schema, if there is one. Partition keys come last."""
    count = int(parameters.get(f"{_SCHEMA}.numParts", 0))
    text = parameters.get(_SCHEMA) or "".join(parameters[f"{_SCHEMA}.part.{n}"] for n in range(count))
    return json.loads(text)["fields"] if text else None


def partition_keys(parameters: Mapping[str, str]) -> set[str]:
    return {value.lower() for key, value in parameters.items() if key.startswith(f"{_SCHEMA}.partCol.")}


def declared(field: Mapping[str, Any]) -> DeclaredColumn:
    metadata = field.get("metadata", {})
    literal = re.fullmatch(
        r"NULL|CAST\(NULL .*|[A-Z_ ]*'([^'\\]*)'|(-?[\d.]+)[A-Z]*|(true|false)",
        metadata.get("EXISTS_DEFAULT", "NULL"),
    )
    if not literal:
        raise OptionError(f"the default of {field['name']} is not a plain literal")
    default = next((text for text in literal.groups() if text is not None), None)
    return DeclaredColumn(field["name"], metadata.get(_LENGTH) or _hive_type(field["type"]), default)


def lacks(parameters: Mapping[str, str], columns: Sequence[HiveColumn]) -> bool:
    """Whether the table has a schema of Spark's, and that has missed a column which Hive's gained."""
    known = {field["name"].lower() for field in fields(parameters) or ()}
    return bool(known) and any(column.name not in known for column in columns)


def with_columns(parameters: Mapping[str, str], added: Sequence[HiveColumn]) -> dict[str, str]:
    """A table's properties once Spark's schema, if it has one, has these columns too."""
    known = fields(parameters)
    if known is None:
        return dict(parameters)
    keys, names = partition_keys(parameters), {field["name"].lower() for field in known}
    new = [_field(column) for column in added if column.name not in names]
    ordered = sorted([*known, *new], key=lambda field: field["name"].lower() in keys)
    text = json.dumps({"type": "struct", "fields": ordered}, separators=(",", ":"))
    parts = [text[start : start + _PART_LENGTH] for start in range(0, len(text), _PART_LENGTH)]
    kept = {k: v for k, v in parameters.items() if k != _SCHEMA and not k.startswith(f"{_SCHEMA}.part.")}
    return (
        kept
        | {f"{_SCHEMA}.numParts": str(len(parts))}
        | {f"{_SCHEMA}.part.{n}": p for n, p in enumerate(parts)}
    )


def line_serde(provider: str, options: Mapping[str, str]) -> LineSerDe:
    """`options` have their keys in lower case."""
    for name, neutral in _NEUTRAL_OPTIONS.items():
        if options.get(name, neutral).lower() != neutral:
            raise OptionError(f"it sets the option {name}")
    if provider == "json":
        return LineSerDe(kind="spark_json")
    separator = (
        options.get("sep", options.get("delimiter", ",")).replace("\\t", "\t").replace("\\u0001", "\x01")
    )
    return LineSerDe(
        kind="spark_csv",
        separator=separator,
        quote=options.get("quote", '"') or "\0",
        escape=options.get("escape", "\\") or "\0",
        null=options.get("nullvalue", ""),
    )


def _field(column: HiveColumn) -> dict[str, Any]:
    spark_names = {hive: spark for spark, hive in _HIVE_NAMES.items()}
    kind = "string" if column.max_length else spark_names.get(column.type, column.type)
    metadata = {_LENGTH: column.type} if column.max_length else {}
    metadata |= {"comment": column.comment} if column.comment else {}
    return {"name": column.name, "type": kind, "nullable": True, "metadata": metadata}


def _hive_type(kind: Any) -> str:
    if isinstance(kind, str):
        return _HIVE_NAMES.get(kind, kind)
    if kind["type"] == "struct":
        return (
            f"struct<{','.join(field['name'] + ':' + _hive_type(field['type']) for field in kind['fields'])}>"
        )
    inner = (kind[part] for part in ("elementType", "keyType", "valueType", "sqlType") if part in kind)
    return f"{kind['type']}<{','.join(map(_hive_type, inner))}>"
