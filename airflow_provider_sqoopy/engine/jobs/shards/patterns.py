"""Which tables the patterns of `shards` mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from airflow_provider_sqoopy.engine.databases.base import Session
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.errors import OptionError

_NOT = "!"
_OWN_TABLES = "_sqoopy_"
_ON_SERVER = re.compile(r'([^/`"]+)/(.+)')
_WILDCARD = re.compile(r"[*?[]")
_CLASS_OR_CHARACTER = re.compile(r"\[!?.[^\]]*\]|.", re.DOTALL)


@dataclass(frozen=True)
class _Pattern:
    text: str
    server: str
    table: TableName

    @classmethod
    def parse(cls, text: str, has_servers: bool) -> "_Pattern":
        parts = _ON_SERVER.fullmatch(text.removeprefix(_NOT)) if has_servers else None
        server, table = parts.groups() if parts else ("*", text.removeprefix(_NOT))
        return cls(text, server, TableName.parse(table))

    def in_any_case(self) -> "_Pattern":
        schema = self.table.schema and _in_any_case(self.table.schema)
        return _Pattern(
            self.text, _in_any_case(self.server), TableName(_in_any_case(self.table.name), schema)
        )

    def matches(self, server: str, table: TableName) -> bool:
        # One without a schema leaves tables out in every schema, but asks only for the connection's own.
        return (
            (self.text.startswith(_NOT) or bool(self.table.schema) == bool(table.schema))
            and fnmatchcase(table.name, self.table.name)
            and fnmatchcase(table.schema or "", self.table.schema or "*")
            and fnmatchcase(server, self.server)
        )


class ShardPatterns:
    """As in a shell, and in the same letter case. One that starts with ! leaves tables out."""

    def __init__(self, patterns: Sequence[str], server: str = "") -> None:
        """With several servers, a pattern that starts with "NAME/" is only for the `server` of that name."""
        self._server = server
        self._wanted = [_Pattern.parse(text, bool(server)) for text in patterns if not text.startswith(_NOT)]
        self._unwanted = [_Pattern.parse(text, bool(server)) for text in patterns if text.startswith(_NOT)]

    def match(self, table: TableName) -> bool:
        return self._any(self._wanted, table) and not self._any(self._unwanted, table)

    def _any(self, patterns: Sequence[_Pattern], table: TableName) -> bool:
        return any(pattern.matches(self._server, table) for pattern in patterns)

    def tables(self, session: Session) -> list[TableName]:
        """In natural order. They have a schema if their pattern has one."""
        found = self._listed(self._wanted, session)
        tables = sorted((table for table in found if self.match(table)), key=_order)
        for pattern in self._wanted:
            if not any(pattern.matches(self._server, table) for table in found):
                for table in self._listed([pattern.in_any_case()], session):
                    if table not in found and not self._any(self._unwanted, table):
                        raise _near_miss(pattern, table, "Letter case counts")
        idle = [p for p in self._unwanted if not any(p.matches(self._server, table) for table in found)]
        default_schema = session.current_schema() if idle else None
        for pattern in idle:
            self._require_no_near_miss(pattern, tables, default_schema)
        return tables

    def _listed(self, patterns: Sequence[_Pattern], session: Session) -> set[TableName]:
        schemas = {p.table.schema for p in patterns if fnmatchcase(self._server, p.server)}
        if wild := {schema for schema in schemas if schema and _WILDCARD.search(schema)}:
            found = [name for name in session.schema_names() if any(fnmatchcase(name, p) for p in wild)]
            schemas = {*(schemas - wild), *found}
        listed = (TableName(name, schema) for schema in schemas for name in session.base_table_names(schema))
        return {t for t in listed if self._any(patterns, t) and not t.name.startswith(_OWN_TABLES)}

    def _require_no_near_miss(
        self, unwanted: _Pattern, tables: Sequence[TableName], default_schema: str | None
    ) -> None:
        """It may match nothing, since it also retires a shard that is gone."""
        loose = unwanted.in_any_case()
        without_server = replace(_Pattern.parse(unwanted.text, has_servers=True).in_any_case(), server="*")
        for table in tables:
            whole = TableName(table.name, table.schema or default_schema)
            if loose.matches(self._server, table):
                raise _near_miss(unwanted, table, "Letter case counts")
            if loose.matches(self._server, whole):
                raise _near_miss(unwanted, table, "That was asked for without a schema, so give none here")
            if not self._server and without_server.matches("", whole):
                raise _near_miss(unwanted, table, "Name a connection only if conn_id is a list")


def _near_miss(pattern: _Pattern, table: TableName, cause: str) -> OptionError:
    return OptionError(
        f"shards has {pattern.text!r}, which has no effect, though it seems meant for {table}. {cause}. "
        "Correct the pattern, or remove it."
    )


def _in_any_case(pattern: str) -> str:
    """Letters in brackets stay as they are, which is how to say that a case is meant."""
    parts = _CLASS_OR_CHARACTER.findall(pattern)
    return "".join(f"[{p.lower()}{p.upper()}]" if len(p) == 1 and p.isalpha() else p for p in parts)


def _order(table: TableName) -> list[str | int]:
    parts = re.split(r"([0-9]+)", str(table))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
