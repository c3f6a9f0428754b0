"""What a server says of its binary log: whether it can be followed, and where it ends."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.mysql.faults import PermanentMySqlError
from airflow_provider_sqoopy.engine.databases.mysql.log.dump import Offset
from airflow_provider_sqoopy.engine.databases.sql import Value, sql
from airflow_provider_sqoopy.engine.errors import OptionError

if TYPE_CHECKING:
    from airflow_provider_sqoopy.engine.databases.mysql.session import MySqlSession

_VARIABLES = (
    "log_bin binlog_format gtid_mode server_id server_uuid log_slave_updates log_replica_updates "
    "slave_parallel_workers replica_parallel_workers innodb_native_foreign_keys event_scheduler"
)
DENIED = (1045, 1227)
_TRIES = 5
_RECOUNT_SECONDS = 0.02


@dataclass(frozen=True)
class LogFilter:
    """The schemas of binlog_do_db and binlog_ignore_db."""

    only: tuple[str, ...]
    ignored: tuple[str, ...]

    def leaves_out(self, table: TableName) -> bool:
        schema = (table.schema or "").lower()
        return schema not in self.only if self.only else schema in self.ignored


def account(session: "MySqlSession") -> str:
    user, _, host = session.fetch(sql("SELECT CURRENT_USER()"))[0][0].rpartition("@")
    return f"{session.dialect.quote(user)}@{session.dialect.quote(host)}"


class LogServer:
    def __init__(self, session: "MySqlSession") -> None:
        self._session, self.is_mariadb = session, session.is_mariadb
        self._variables = self._shown("GLOBAL VARIABLES", *_VARIABLES.split())
        host, port, self.started = session.identity.server
        self.name = self._variables.get("server_uuid") or f"{host}:{port}/{self._variables['server_id']}"
        self.has_gtids = self._variables.get("gtid_mode") == "ON"
        """Whether it has MySQL's. MariaDB always has its own."""
        self.logs_cascades = self._variables.get("innodb_native_foreign_keys") == "OFF"

    def require_complete_log(self) -> LogFilter:
        """Returns the schemas that it may lack nevertheless, which change only with a restart."""
        variables = self._variables
        if variables.get("log_bin") != "ON":
            raise _needs("keeps no binary log", "log_bin", "server_id = 1", "binlog_format = ROW")
        if variables["binlog_format"] != "ROW":
            raise OptionError(
                "The server logs statements, which do not say which rows they changed. "
                "Run: SET GLOBAL binlog_format = 'ROW'; and put binlog_format = ROW under [mysqld] in its "
                "option file."
            )
        schemas = self._status()[1]
        if (
            variables.get("log_replica_updates", variables.get("log_slave_updates")) != "ON"
            and self._is_replica()
        ):
            raise _needs("is a replica that does not log what it applies", "log_slave_updates = ON")
        return schemas

    def denied(self) -> OptionError:
        return OptionError(
            "The account may not read the binary log. "
            f"Run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account(self._session)};"
        )

    def end(self) -> Offset:
        return self._status()[0]

    def _status(self) -> tuple[Offset, LogFilter]:
        session = self._session
        words = "MASTER" if session.is_mariadb or session.release < (8, 2) else "BINARY LOG"
        try:
            ((file, byte, *filters),) = session.fetch(sql("SHOW {} STATUS", words))
        except PermanentMySqlError as error:
            if error.code in DENIED:
                raise self.denied() from None
            raise
        only, ignored = (tuple(filter(None, text.lower().split(","))) for text in filters[:2])
        return Offset(file, int(byte)), LogFilter(only, ignored)

    def executed_gtids(self) -> str:
        """MySQL adds a transaction to these only once it is visible."""
        return "".join(self._one("SELECT @@global.gtid_executed").split())

    def has_executed(self, gtids: str) -> bool:
        return bool(self._one("SELECT GTID_SUBSET({}, @@global.gtid_executed)", gtids))

    def mariadb_commits(self) -> tuple[Offset, str]:
        """The end of the last visible commit, and GTIDs that are not after it."""
        for _ in range(_TRIES):
            gtids, end = self._one("SELECT @@gtid_binlog_pos"), self.end()
            shown = self._shown("STATUS", "binlog_snapshot_file", "binlog_snapshot_position")
            visible = Offset(shown["binlog_snapshot_file"], int(shown["binlog_snapshot_position"]))
            if visible.rank >= end.rank:
                return visible, gtids
        # This reads the file up to there.
        return visible, self._one("SELECT BINLOG_GTID_POS({}, {})", visible.file, visible.byte) or ""

    def committing(self) -> tuple[int, bool]:
        """The most transactions that can be logged and not yet visible, and whether one may stay so."""
        for _ in range(_TRIES):  # Each count is a bound, and many threads run only for a moment.
            if not (found := self._count_committing())[0]:
                break
            time.sleep(_RECOUNT_SECONDS)
        return found

    def _count_committing(self) -> tuple[int, bool]:
        waiting = ("rpl_semi_sync_master_wait_sessions", "rpl_semi_sync_source_wait_sessions")
        shown = self._shown("GLOBAL STATUS", "threads_running", *waiting)
        variables, others = self._variables, int(shown["threads_running"]) - 1
        if variables.get("event_scheduler") == "ON" and self._session.release >= (8,):
            others -= 1
        if self._is_replica():
            others += 1 + int(
                variables.get("replica_parallel_workers", variables.get("slave_parallel_workers", 0))
            )
        return max(others, 0), any(int(shown.get(name, 0)) for name in waiting)

    def _is_replica(self) -> bool:
        session = self._session
        if session.is_mariadb:
            return bool({*self._shown("STATUS", "slaves_running", "wsrep_ready").values()} - {"0", "OFF"})
        return bool(
            session.fetch(sql("SHOW {} STATUS", "SLAVE" if session.release < (8, 0, 22) else "REPLICA"))
        )

    def _shown(self, what: str, *names: str) -> dict[str, str]:
        listed = ", ".join(f"'{name}'" for name in names)
        rows = self._session.fetch(sql("SHOW {} WHERE Variable_name IN ({})", what, listed))
        return {name.lower(): value for name, value in rows}

    def _one(self, template: str, *values: object) -> Any:
        return self._session.fetch(sql(template, *map(Value.of, values)))[0][0]


def _needs(problem: str, *lines: str) -> OptionError:
    listed = ", ".join(f'"{line}"' for line in lines)
    return OptionError(
        f"The server {problem}. Put {listed} under [mysqld] in its option file, and restart it."
    )
