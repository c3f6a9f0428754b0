"""A logical slot, and the publication of the same name that says which tables it shows."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from airflow_provider_sqoopy.engine.databases.base import Session
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.postgres.log.published import PublishedTable, published_table
from airflow_provider_sqoopy.engine.databases.sql import Value, sql
from airflow_provider_sqoopy.engine.errors import OptionError

_SLOT = """SELECT confirmed_flush_lsn::text, pg_wal_lsn_diff(log_end, restart_lsn), plugin,
        database = current_database(), to_jsonb(s) ->> 'wal_status' = 'lost', log_end::text
    FROM pg_replication_slots s, (SELECT {} log_end) now WHERE slot_name = {}"""
LOG_END = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END"
_ACCESS = """SELECT current_setting('wal_level'), quote_ident(current_user),
    rolsuper OR rolreplication OR EXISTS (
        SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'USAGE'))
    FROM pg_roles WHERE rolname = current_user"""
_SERVER = """SELECT system_identifier::text,
    CASE WHEN pg_is_in_recovery() THEN (SELECT timeline_id FROM pg_control_checkpoint())
    ELSE ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END FROM pg_control_system()"""
_PUBLISHES_ALL = """SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate
    FROM pg_publication WHERE pubname = {}"""


def lsn_of(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def lsn_text(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


def server_name(session: Session) -> str:
    """Tells a server from any other, and from itself after it was restored or promoted."""
    return "/".join(map(str, session.fetch(sql(_SERVER))[0]))


def require_logical_log(session: Session) -> None:
    ((level, account, may_read),) = session.fetch(sql(_ACCESS))
    if level != "logical":
        raise OptionError(
            "The server's log does not say which rows have changed. "
            "Run: ALTER SYSTEM SET wal_level = logical; and restart it."
        )
    if not may_read:
        raise OptionError(f"The account may not read the log. Run: ALTER ROLE {account} REPLICATION;")


@dataclass(frozen=True)
class SlotState:
    confirmed: int
    """It no longer gives what was committed before this."""
    lag_bytes: int
    log_end: int


class Slot:
    def __init__(self, session: Session, name: str) -> None:
        if not re.fullmatch(r"[a-z0-9_]{1,63}", name):
            raise OptionError(
                f"log_slot is {name!r}. Use up to 63 lower-case letters, digits and underscores."
            )
        self._session, self.name, self._quoted = session, name, session.dialect.quote(name)

    def state(self) -> SlotState | None:
        for confirmed, lag, plugin, is_here, is_lost, end in self._session.fetch(
            sql(_SLOT, LOG_END, Value.of(self.name))
        ):
            if plugin != "pgoutput" or not is_here:
                raise OptionError(
                    f"The slot {self.name} is another database's or program's. Name another in log_slot."
                )
            if is_lost:
                raise OptionError(
                    f"The server has given up the log of the slot {self.name}. "
                    f"Run: SELECT pg_drop_replication_slot('{self.name}'); {self._creation}; "
                    "The next run then compares all rows."
                )
            return SlotState(lsn_of(confirmed or "0/0"), int(lag or 0), lsn_of(end))
        return None

    @property
    def _creation(self) -> str:
        return f"SELECT pg_create_logical_replication_slot('{self.name}', 'pgoutput')"

    def missing_steps(self, tables: Iterable[PublishedTable]) -> list[str]:
        """The statements after which the slot shows every change to these tables."""
        session, steps = self._session, []
        found = session.fetch(sql(_PUBLISHES_ALL, Value.of(self.name)))
        if not found:
            steps.append(f"CREATE PUBLICATION {self._quoted}")
        elif not found[0][0]:
            steps.append(
                f"ALTER PUBLICATION {self._quoted} SET (publish = 'insert, update, delete, truncate')"
            )
        for table in tables:
            # First, since a published table without an identity refuses updates.
            steps += table.missing_identities
            steps += [f"ALTER PUBLICATION {self._quoted} DROP TABLE ONLY {part}" for part in table.filtered]
            if table.is_missing or table.filtered:
                steps += [f"ALTER PUBLICATION {self._quoted} ADD TABLE {part}" for part in table.to_add]
        return steps if self.state() else [*steps, self._creation]

    def create(
        self, tables: Sequence[TableName], announce: Callable[[str], None] = lambda step: None
    ) -> None:
        require_logical_log(self._session)
        for step in self.missing_steps(published_table(self._session, name, self.name) for name in tables):
            announce(f"{step};" + "  -- waits until open transactions end" * (step == self._creation))
            self._session.execute(sql("{}", step))

    def drop(self) -> None:
        asked = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {} "
        asked += "AND plugin = 'pgoutput' AND database = current_database()"
        has_slot = self._session.fetch(sql(asked, Value.of(self.name)))
        if not (has_slot or self._session.fetch(sql(_PUBLISHES_ALL, Value.of(self.name)))):
            raise OptionError(
                f"This database has no slot {self.name}. See pg_replication_slots for the names."
            )
        self._session.execute(sql("DROP PUBLICATION IF EXISTS {}", self._quoted))

    def advance(self, lsn: int) -> None:
        if (state := self.state()) and state.confirmed < lsn <= state.log_end:
            values = Value.of(self.name), Value.of(lsn_text(lsn))
            self._session.fetch(sql("SELECT pg_replication_slot_advance({}, {})", *values))
