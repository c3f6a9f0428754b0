"""Writing to PostgreSQL."""

import uuid
from typing import NamedTuple

from airflow_provider_sqoopy.engine.databases.dbapi.driver_loader import DriverLoader
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.loader import (
    ROW_NUMBER,
    TargetTable,
    Write,
    Writer,
    unique_keys,
)
from airflow_provider_sqoopy.engine.databases.postgres import catalog, statements
from airflow_provider_sqoopy.engine.databases.postgres.load.columns import target_column
from airflow_provider_sqoopy.engine.databases.postgres.load.writers import PostgresWriter, as_refusal
from airflow_provider_sqoopy.engine.databases.postgres.session import PostgresSession
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql
from airflow_provider_sqoopy.engine.errors import PermanentError, TransientError

_TRAITS = """
    SELECT relkind, EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal),
        relrowsecurity OR relhasrules
    FROM pg_class c WHERE oid = {}"""
_CASCADES = """
    SELECT DISTINCT conrelid::regclass::text FROM pg_constraint
    WHERE confrelid = {} AND confdeltype IN ('c', 'n', 'd') ORDER BY 1"""
# After a restart or a failover the number may be someone else's, but not with the time.
_IDENTITY = "pid || ' ' || extract(epoch FROM backend_start)"


class _Relation(NamedTuple):
    name: TableName
    oid: str
    attributes: list[catalog.Attribute]
    kind: str
    has_triggers: bool
    has_policies_or_rules: bool


class PostgresLoader(DriverLoader):
    session: PostgresSession
    gains_from_staging = True

    def __init__(self, session: PostgresSession) -> None:
        super().__init__(session)
        self._found: dict[TableName, _Relation] = {}

    def _relation(self, name: TableName) -> _Relation:
        if name not in self._found:
            spelled, oid = catalog.find(self.session, name)
            traits = self.session.fetch(sql(_TRAITS, oid))[0]
            relation = _Relation(spelled, oid, catalog.attributes(self.session, oid), *traits)
            self._found[name] = self._found[spelled] = relation
        return self._found[name]

    def read_target(self, name: TableName) -> TargetTable:
        relation = self._relation(name)
        indexes = catalog.indexes(self.session, relation.oid)
        return TargetTable(
            name=relation.name,
            columns=tuple(target_column(attribute, self.session) for attribute in relation.attributes),
            unique_keys=unique_keys(indexes),
            indexed=frozenset(index.columns[0] for index in indexes),
            no_rollback="is a foreign table" if relation.kind == "f" else None,
            has_triggers=relation.has_triggers,
        )

    def cascades(self, name: TableName) -> list[str]:
        return [row[0] for row in self.session.fetch(sql(_CASCADES, self._relation(name).oid))]

    def writer(self, write: Write) -> Writer:
        relation = self._relation(write.table)
        attributes = {attribute.name: attribute for attribute in relation.attributes}
        return PostgresWriter(
            self.session,
            write,
            [attributes[column.name] for column in write.columns],
            self.matching_keys(write),
            may_copy=relation.kind in ("r", "p") and not relation.has_policies_or_rules,
        )

    def execute(self, statement: Sql) -> int:
        try:
            return self.session.execute(statement)
        except PermanentError as error:
            raise as_refusal(error) from None

    def apply(self, write: Write, staging: TableName, *, numbered: bool) -> int:
        source, key = self.dialect.table(staging), self.matching_keys(write)[0]
        if not numbered:
            names = self.listed([column.name for column in write.columns])
            source = f"(SELECT {names}, row_number() OVER () AS {ROW_NUMBER} FROM {source})"
        if write.action == "insert":
            return self.execute(sql("{}", statements.insert(write, source)))
        build = statements.upsert if write.action == "upsert" else statements.update
        return self.execute(sql("{}", build(write, source, key)))

    def may_create_tables(self) -> bool:
        """A new table would be published too, and would stop every subscriber that lacks it."""
        return not self.session.fetch(sql("SELECT 1 FROM pg_publication WHERE puballtables"))

    def create_staging(self, name: TableName, like: Write) -> bool:
        # One message is one transaction, so no half-made table stays.
        # Tasks that start together would be given the same name for their sequences, cut from the tables'.
        sequence = TableName(f"_sqoopy_rows_{uuid.uuid4().hex}", name.schema)
        create = sql(
            "CREATE TABLE {} AS SELECT {} FROM {} WITH NO DATA; "
            "ALTER TABLE {} ADD {} bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME {} CACHE 1000)",
            self.dialect.table(name),
            self.listed([column.name for column in like.columns]),
            self.dialect.table(like.table),
            self.dialect.table(name),
            ROW_NUMBER,
            self.dialect.table(sequence),
        )
        return self.may_create_tables() and self.allowed(create)

    def tables_starting(self, prefix: TableName) -> list[TableName]:
        listing = sql(
            "{} AND starts_with(relname, {})", catalog.names_in(prefix.schema), Value.of(prefix.name)
        )
        return [TableName(row[0], prefix.schema) for row in self.session.fetch(listing)]

    def identity(self) -> object:
        asked = sql("SELECT {} FROM pg_stat_activity WHERE pid = pg_backend_pid()", _IDENTITY)
        return self.session.fetch(asked)[0][0]

    def end_lost(self, identity: object) -> None:
        ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {} = {}"
        self.allowed(sql(ending, _IDENTITY, Value.of(identity)))

    def delete(self, name: TableName, condition: Sql) -> int:
        # Two replaces at once would each miss the other's new rows, and both sets would stay.
        oid = self._relation(name).oid
        self.session.execute(sql("SELECT pg_advisory_xact_lock(hashtext('sqoopy'), {}::oid::int)", oid))
        return super().delete(name, condition)

    def renew(self, savepoint: str) -> None:
        self.session.execute(sql("RELEASE SAVEPOINT {}; SAVEPOINT {}", savepoint, savepoint))

    def check_deferred(self) -> None:
        self.execute(sql("SET CONSTRAINTS ALL IMMEDIATE"))

    def commit(self) -> None:
        with self.session.cursor(sql("COMMIT")) as cursor:
            if cursor.statusmessage != "COMMIT":
                raise TransientError("PostgreSQL rolled the transaction back. Run the task again.")
