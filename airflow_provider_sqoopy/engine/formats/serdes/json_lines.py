"""A line of JSON as the text of each of its table's columns."""

import json
from collections.abc import Sequence
from typing import Any

from airflow_provider_sqoopy.engine.formats.data_file import DeclaredColumn
from airflow_provider_sqoopy.engine.formats.declared import STRINGS
from airflow_provider_sqoopy.engine.formats.serdes.csv_lines import LineError
from airflow_provider_sqoopy.engine.formats.text.hive_values import DeclaredType, parse_declared


class _Number(str):
    """A number as it was written, with all its digits."""


class JsonLines:
    def __init__(self, columns: Sequence[DeclaredColumn], *, ignores_case: bool) -> None:
        self._row = DeclaredType(
            "struct", tuple(parse_declared(c.type) for c in columns), tuple(c.name for c in columns)
        )
        self._ignores_case = ignores_case
        numbers: dict[str, Any] = {"parse_int": _Number, "parse_float": _Number, "parse_constant": str}
        self._decode = json.JSONDecoder(**numbers, strict=False).decode

    def fields(self, line: str) -> Sequence[str | None]:
        try:
            row = self._decode(line)
            if not isinstance(row, dict):
                raise LineError("it is not a JSON object")
            fields = [
                value if value is None or isinstance(value, str) else self._json(value, kind)
                for value, kind in zip(self._members(row, self._row), self._row.children, strict=True)
            ]
            if "\\u" in line:
                "".join(filter(None, fields)).encode()  # Half of a surrogate pair is no text.
        except (ValueError, RecursionError) as error:
            raise LineError(f"it is not valid JSON ({error})") from None
        return fields

    def _members(self, value: dict[str, Any], kind: DeclaredType) -> list[Any]:
        if not self._ignores_case:
            return list(map(value.get, kind.names))
        by_name = {key.lower(): member for key, member in value.items()}
        return [by_name.get(name.lower()) for name in kind.names]

    def _json(self, value: Any, kind: DeclaredType) -> str:
        """A struct has exactly the members that it declares."""
        inner = kind.children[-1] if kind.children else DeclaredType("")
        if isinstance(value, list):
            return f"[{','.join(self._json(item, inner) for item in value)}]"
        if not isinstance(value, dict):
            is_number = isinstance(value, _Number) and kind.kind not in STRINGS
            return value if is_number else json.dumps(value, ensure_ascii=False)
        members = [(key, member, inner) for key, member in value.items()]
        if kind.kind == "struct":
            members = list(zip(kind.names, self._members(value, kind), kind.children, strict=True))
        pairs = (f"{json.dumps(key, ensure_ascii=False)}:{self._json(item, of)}" for key, item, of in members)
        return f"{{{','.join(pairs)}}}"
