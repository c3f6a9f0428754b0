"""Writing to a database that sqoopy knows nothing of."""

from airflow_provider_sqoopy.engine.databases.dbapi.driver_loader import DriverLoader
from airflow_provider_sqoopy.engine.databases.dbapi.probing_session import ProbingSession
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.loader import Loader, TargetTable, unique_keys
from airflow_provider_sqoopy.engine.databases.sql import Sql, Value, sql

_CASCADES = (
    "SELECT DISTINCT r.CONSTRAINT_NAME FROM INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS r "
    "JOIN INFORMATION_SCHEMA.TABLE_CONSTRAINTS c ON c.CONSTRAINT_SCHEMA = r.UNIQUE_CONSTRAINT_SCHEMA "
    "AND c.CONSTRAINT_NAME = r.UNIQUE_CONSTRAINT_NAME "
    "WHERE r.DELETE_RULE NOT IN ('RESTRICT', 'NO ACTION') AND c.TABLE_SCHEMA = {} AND c.TABLE_NAME = {}"
)


class ProbingLoader(DriverLoader):
    session: ProbingSession

    def __init__(self, session: ProbingSession) -> None:
        super().__init__(session)
        self._can_undo = self.has_savepoints()

    def has_savepoints(self) -> bool:
        """A driver that commits each statement by itself fails this too."""
        probes = (sql("SAVEPOINT sqoopy_probe"), sql("ROLLBACK TO SAVEPOINT sqoopy_probe"))
        works = all(self.session.attempt(probe) is not None for probe in probes)
        self.session.roll_back()
        return works

    def read_target(self, name: TableName) -> TargetTable:
        indexes = self.session.indexes(name)
        return TargetTable(
            name=name,
            columns=tuple(declaration.target for declaration in self.session.declarations(name)),
            unique_keys=unique_keys(indexes),
            indexed=frozenset(index.columns[0] for index in indexes),
            no_rollback=None if self._can_undo else "is in a database without savepoints",
            needs_unique_index=False,
        )

    def cascades(self, name: TableName) -> list[str]:
        schema = name.schema or self.session.current_schema()
        rows = self.session.attempt(sql(_CASCADES, Value.of(schema), Value.of(name.name)))
        return [f"the table of {row[0]}" for row in rows or ()]

    def allowed(self, *statements: Sql) -> bool:
        if any(self.session.attempt(statement) is None for statement in statements):
            return False
        self.session.settle()
        return True

    def begin(self) -> None:
        self.session.is_writing = True

    def commit(self) -> None:
        self.session.is_writing = False
        self.session.settle()

    def roll_back(self) -> None:
        self.session.is_writing = False
        self.session.roll_back()

    def mark(self, savepoint: str) -> None:
        Loader.mark(self, savepoint)  # Not every database can release one.
