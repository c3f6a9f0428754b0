"""One table's changes in a logical slot. Reading only peeks: the slot moves on after the commit."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.base import Column
from airflow_provider_sqoopy.engine.databases.change_log import (
    ChangeLog,
    Changes,
    Doubt,
    KeyBlock,
    LogPosition,
    UnreadableLogError,
    integer_conditions,
)
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.logged_keys import key_parts
from airflow_provider_sqoopy.engine.databases.postgres import catalog
from airflow_provider_sqoopy.engine.databases.postgres.log.messages import SlotScan
from airflow_provider_sqoopy.engine.databases.postgres.log.published import published_table
from airflow_provider_sqoopy.engine.databases.postgres.log.reading import LogView, shared_slot
from airflow_provider_sqoopy.engine.databases.postgres.log.slot import (
    Slot,
    lsn_text,
    require_logical_log,
    server_name,
)
from airflow_provider_sqoopy.engine.databases.postgres.session import PostgresDatabase, PostgresSession
from airflow_provider_sqoopy.engine.databases.shared_log import SharedReading, current_reading
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, join, sql
from airflow_provider_sqoopy.engine.errors import OptionError

_KEYS_PER_ARRAY = 5000


@dataclass(frozen=True, kw_only=True)
class SlotFacts:
    """docs/stored-formats.md has the format."""

    server: str
    table: int
    lsn: int
    fingerprint: str


class PostgresTableLog(ChangeLog):
    def __init__(
        self,
        database: PostgresDatabase,
        session: PostgresSession,
        name: TableName,
        key: Sequence[Column],
        slot: str | None,
        control: Control,
    ) -> None:
        if not slot:
            raise OptionError(
                "PostgreSQL's log is read through a slot. Create one with sqoopy slot, and set log_slot."
            )
        require_logical_log(session)
        self._session, self._name, self._key, self._control = session, name, key, control
        self._slot = Slot(session, slot)
        self._table = table = published_table(session, name, slot, tuple(column.name for column in key))
        if table.missing_identities and not table.is_missing:
            raise OptionError(
                f"{name} is published, and its replica identity lacks its key. If it has none, the server "
                f"refuses all updates and deletes of it. Run: {'; '.join(table.missing_identities)};"
            )
        if steps := self._slot.missing_steps([table]):
            raise OptionError(
                f"The slot {slot} does not show the changes of {name}. A slot keeps the server's log "
                "until it is read, so sqoopy creates none unasked. "
                f"Use sqoopy slot --add-tables, or run these one by one: {'; '.join(steps)};"
            )
        self._server = server_name(session)
        self._own = SharedReading()
        self._shared = shared_slot(
            database, lambda: nullcontext(session), slot, current_reading() or self._own
        )
        self._shared.unconfirmed.add(self._table.oid)

    def close(self) -> None:
        self._own.close()

    def position(self) -> LogPosition:
        if self._shared.lsn is None:
            self._shared.scan([], 0, LogView.of(self._session, self._control), self._control)
        return self._position()

    def _position(self) -> LogPosition:
        lsn = self._shared.lsn or 0
        facts = SlotFacts(
            server=self._server, table=self._table.oid, lsn=lsn, fingerprint=self._table.fingerprint
        )
        return LogPosition(lsn_text(lsn), serial.to_plain(facts))

    def follow(self, start: LogPosition, subject: Sql) -> Changes:
        earlier = start.read_as(SlotFacts)
        session, shared, control = self._session, self._shared, self._control
        if not (scan := shared.scan_together(session, self._table, earlier.lsn, subject, control)):
            session.begin_snapshot(subject)
            self._table = published_table(session, self._name, self._slot.name, self._table.key)
            scan = shared.scan([self._table], earlier.lsn, LogView.of(session, control), control)
        table = self._table
        doubts = [scan.keys.doubts.get(table.oid)]
        state = self._slot.state()
        if earlier.server != self._server or (state and earlier.lsn > state.log_end):
            doubts.append(Doubt("this is another server, or one that was restored or promoted", "gap"))
        # Another job may have moved it while this one waited to read it.
        if not state or state.confirmed > earlier.lsn:
            doubts.append(
                Doubt(f"the slot {self._slot.name} was made anew, or another job has moved it on", "gap")
            )
        if earlier.fingerprint != table.fingerprint:
            doubts.append(Doubt("the table, its partitions or its publication were altered or rebuilt"))
        if table.has_policies:
            doubts.append(Doubt("row security may hide or show rows without a change to them"))
        return Changes(
            position=self._position(),
            doubt=Doubt.gravest(doubts),
            blocks=partial(self._blocks, scan),
            lag_bytes=state.lag_bytes if state else None,
        )

    def _blocks(self, scan: SlotScan) -> Iterator[KeyBlock]:
        session, key = self._session, self._key
        names = [session.dialect.quote(column.name) for column in key]
        types: dict[str, str] = {}
        for keys in scan.keys.blocks(self._table.oid):
            if len(key) == 1 and pa.types.is_integer(key[0].field.type):
                numbers = list(map(int, keys))
                batch = pa.record_batch([pa.array(numbers, key[0].field.type)], [key[0].name])
                yield KeyBlock(batch, integer_conditions(names[0], numbers))
                continue
            keys.sort()
            types = types or {a.name: a.limited for a in catalog.attributes(session, str(self._table.oid))}
            casts = ", ".join(
                f"{name}::{types[c.name]} AS {name}" for name, c in zip(names, key, strict=True)
            )
            for first in range(0, len(keys), _KEYS_PER_ARRAY):
                arrays = join(", ", map(_array, key_parts(keys[first : first + _KEYS_PER_ARRAY], len(key))))
                # The server turns the log's texts into values, which are then read like any other.
                values = sql("SELECT {} FROM unnest({}) logged ({})", casts, arrays, ", ".join(names))
                read = list(session.read(values, key))
                if any(rows.fault for rows in read):
                    raise UnreadableLogError("the log has a key that cannot be read")
                condition = sql("({}) IN ({})", ", ".join(names), values)
                yield KeyBlock(pa.concat_batches([rows.batch for rows in read]), iter([condition]))


def _array(texts: Sequence[bytes]) -> Sql:
    quoted = (text.replace(b"\\", b"\\\\").replace(b'"', b'\\"') for text in texts)
    return sql("{}::text[]", Value.of((b'{"%s"}' % b'","'.join(quoted)).decode()))


def release(database: PostgresDatabase, position: LogPosition, slot: str, control: Control) -> None:
    facts = position.read_as(SlotFacts)
    with SharedReading() as own:
        shared = shared_slot(database, partial(database.session, control), slot, current_reading() or own)
        shared.confirm(facts.server, facts.table, facts.lsn)
