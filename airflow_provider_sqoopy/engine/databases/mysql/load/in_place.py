"""An upsert by LOAD DATA REPLACE, for tables where the server does that by updating each row in place.

That takes the server about 30% less time than parsing and running INSERT ... ON DUPLICATE KEY UPDATE.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.loader import RefusedError, TargetTable, Write
from airflow_provider_sqoopy.engine.databases.mysql.dialect import MYSQL
from airflow_provider_sqoopy.engine.databases.mysql.load.writers import LoadDataWriter
from airflow_provider_sqoopy.engine.databases.mysql.session import MySqlSession
from airflow_provider_sqoopy.engine.databases.sql import sql

WORTHWHILE_BYTES = 1 << 20
"""Smaller files gain less than the questions below cost."""

_GRANT = re.compile(r"GRANT ([^`\"']+) ON (.+?) TO ")
# Without TRIGGER, the account may not be shown the table's triggers.
_NEEDED = {"INSERT", "UPDATE", "DELETE", "TRIGGER"}


def replace_equals_upsert(session: MySqlSession, write: Write, target: TargetTable) -> bool:
    """Whether its columns, keys and triggers allow it. It must also be InnoDB's, with no children."""
    sent = {column.name for column in write.columns}
    if target.has_triggers or not all(column.generated or column.name in sent for column in target.columns):
        return False
    # As the server lists them, since an index on an expression or a prefix counts too.
    parts = session.fetch(sql("SHOW INDEX FROM {}", MYSQL.table(write.table)))
    unique = {(part[2], part[7]) for part in parts if not part[1]}
    return unique == {("PRIMARY", None)} and _has_privileges(session, write.table)


def _has_privileges(session: MySqlSession, name: TableName) -> bool:
    grants = [row[0] for row in session.fetch(sql("SHOW GRANTS"))]
    if any(grant.startswith(("REVOKE", "DENY")) for grant in grants):
        return False
    schema = MYSQL.quote(name.schema or session.current_schema() or "")
    escaped = schema.replace("_", r"\_")
    scopes = ("*.*", f"{schema}.*", f"{escaped}.*", f"{schema}.{MYSQL.quote(name.name)}")
    matches = (_GRANT.match(grant) for grant in grants)
    held = {one for found in matches if found and found[2] in scopes for one in found[1].split(", ")}
    return "ALL PRIVILEGES" in held or held >= _NEEDED


class InPlaceWriter(LoadDataWriter):
    """Where a foreign key that the account cannot see refers to the table, the server deletes and inserts.

    Its count of deletions shows that, and the refusal has it undone.
    """

    on_duplicate = " REPLACE"

    def __init__(self, session: MySqlSession, write: Write) -> None:
        super().__init__(session, write)
        self._deletions = self._count_deletions()

    def send_all(self, payloads: Iterable[Any]) -> list[Sequence[int]]:
        unmatched = super().send_all(payloads)
        if self._deletions is None or self._count_deletions() != self._deletions:
            raise RefusedError("MySQL deleted rows to replace them")
        return unmatched

    def _count_deletions(self) -> str | None:
        rows = self._session.fetch(sql("SHOW SESSION STATUS LIKE 'Handler_delete'"))
        return rows[0][1] if rows else None

    def _loaded(self, reply: Any) -> int:
        """A row that replaces another is affected twice."""
        found = re.search(rb"Deleted: (\d+)", reply.message)
        return int(reply.affected_rows) - int(found[1]) if found else 0
