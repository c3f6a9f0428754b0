"""The Hive metastore as a catalog. A commit takes the lock that others take, and swaps conditionally."""

import copy
import logging
import socket
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from airflow_provider_sqoopy.engine.errors import OptionError, PermanentError, SqoopyError, TransientError
from airflow_provider_sqoopy.engine.tables.base import Access
from airflow_provider_sqoopy.engine.tables.hive.columns import short_comment
from airflow_provider_sqoopy.engine.tables.hive.connection import AlreadyExistsError
from airflow_provider_sqoopy.engine.tables.hive.metastore import Metastore, open_metastore
from airflow_provider_sqoopy.engine.tables.hive.names import HiveName
from airflow_provider_sqoopy.engine.tables.hive.settings import MetastoreSettings
from airflow_provider_sqoopy.engine.tables.hive.transport import structs
from airflow_provider_sqoopy.engine.tables.iceberg.catalogs.base import ConflictError, PointerCatalog
from airflow_provider_sqoopy.engine.tables.iceberg.metadata import Metadata
from airflow_provider_sqoopy.engine.tables.iceberg.settings import IcebergName

log = logging.getLogger(__name__)

POINTER = "metadata_location"
LOCK_TIMEOUT_SECONDS = 300
"""After so long without a heartbeat, Hive itself takes a lock for abandoned."""

_AGENT = "sqoopy"
_LOCK_POLL_SECONDS = 0.2
_SWAP_REFUSED = "The table has been modified"
_HIVE_TYPES = {"long": "bigint", "timestamptz": "timestamp", "time": "string", "uuid": "string"}
_STATISTICS = {"numFiles": "total-data-files", "numRows": "total-records", "totalSize": "total-files-size"}


class HiveCatalog(PointerCatalog):
    def __init__(
        self, settings: MetastoreSettings, warehouse: str | None, name: IcebergName, access: Access
    ) -> None:
        super().__init__(name, access)
        self._settings = settings
        self._warehouse = warehouse
        self._name = HiveName.parse(str(name))
        self.label = settings.label

    def pointer(self) -> str | None:
        with self._connected() as metastore:
            table = self._table(metastore)
        return str(table.parameters[POINTER]) if table else None

    def default_root(self) -> str:
        with self._connected() as metastore:
            folder = metastore.database_location(self._name.database)
        if folder is None:
            raise OptionError(f"The metastore has no database {self._name.database!r}. Create it first.")
        if self._warehouse:
            folder = f"{self._warehouse.rstrip('/')}/{self._name.database}.db"
        return f"{folder}/{self._name.table}"

    def swap(self, old: str, new: Metadata) -> None:
        conflict = ConflictError(f"Another writer changed {self.name} first.")
        with self._connected() as metastore:
            if not old:
                try:
                    metastore.call("create_table", self._described(self._new_table(new), old, new))
                except (AlreadyExistsError, TransientError):  # A race may end as an error of its database.
                    if self._table(metastore):
                        raise conflict from None
                    raise
                return
            with self._locked(metastore, new.flag("engine.hive.lock-enabled", True)) as lock:
                table = self._table(metastore)
                if not table or table.parameters[POINTER] != old:
                    raise conflict
                if lock is None:
                    self._require_conditions(metastore, table)
                changed = self._described(table, old, new)
                # Some metastores fail on any condition. The lock is then enough.
                with_lock = (old, None) if metastore.traits.takes_conditions else (None,)
                for expected in with_lock if lock else (old,):
                    if lock:
                        metastore.call("heartbeat", structs().HeartbeatRequest(lockid=lock))
                    try:
                        self._alter(metastore, changed, expected)
                        if not expected:
                            metastore.traits.takes_conditions = False
                        return
                    except (PermanentError, TransientError) as error:
                        if not (table := self._table(metastore)) or table.parameters[POINTER] != old:
                            raise conflict from None
                        if not (lock and expected) or " refused " not in str(error):
                            raise

    def _table(self, metastore: Metastore) -> Any:
        found = metastore.table(self._name)
        if found and (
            found.raw.parameters.get("table_type", "").upper() != "ICEBERG"
            or POINTER not in found.raw.parameters
        ):
            raise OptionError(f"{self.name} is not an Iceberg table. Use hive_table, or another name.")
        return found and found.raw

    def _alter(self, metastore: Metastore, table: Any, expected: str | None) -> None:
        condition = (
            {"expected_parameter_key": POINTER, "expected_parameter_value": expected} if expected else {}
        )
        context = structs().EnvironmentContext({"DO_NOT_UPDATE_STATS": "true", **condition})
        metastore.call("alter_table_with_environment_context", table.dbName, table.tableName, table, context)

    def _require_conditions(self, metastore: Metastore, table: Any) -> None:
        try:
            self._alter(metastore, table, "no such file")
        except SqoopyError as error:
            if _SWAP_REFUSED in str(error):
                return
            raise
        raise OptionError(
            f"The metastore at {self.label} neither locks {self.name} nor changes it conditionally, so "
            "commits could be lost. Install its transaction schema with schematool and leave "
            "engine.hive.lock-enabled on, or upgrade it to Hive 2.3.10 or 4."
        )

    @contextmanager
    def _locked(self, metastore: Metastore, is_wanted: bool) -> Iterator[int | None]:
        types, name, answer = structs(), self._name, None
        component = types.LockComponent(
            types.LockType.EXCLUSIVE, types.LockLevel.TABLE, name.database, name.table
        )
        request = types.LockRequest([component], None, self._settings.owner, socket.gethostname(), _AGENT)
        try:
            answer = metastore.call("lock", request) if is_wanted else None
        except TransientError as error:
            if " refused " not in str(error):
                raise
            log.info("The metastore gives no locks, so the commit relies on its condition. %s", error)
        if answer is None:
            yield None
            return
        try:
            deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS + 60
            while answer.state != types.LockState.ACQUIRED:
                if time.monotonic() > deadline or answer.state != types.LockState.WAITING:
                    raise TransientError(f"Another writer keeps {self.name} locked. See SHOW LOCKS in Hive.")
                self._release_abandoned(metastore)
                self.access.control.sleep(_LOCK_POLL_SECONDS)
                answer = metastore.call("check_lock", types.CheckLockRequest(answer.lockid))
            yield answer.lockid
        finally:
            with suppress(SqoopyError):
                metastore.call("unlock", types.UnlockRequest(answer.lockid))

    def _release_abandoned(self, metastore: Metastore) -> None:
        """Many metastores run no housekeeper, and a killed task's lock would stay for ever."""
        types = structs()
        locks = metastore.call(
            "show_locks", types.ShowLocksRequest(self._name.database, self._name.table)
        ).locks
        latest = max((lock.lastheartbeat for lock in locks), default=0)
        for lock in locks:
            if lock.agentInfo == _AGENT and latest - lock.lastheartbeat > LOCK_TIMEOUT_SECONDS * 1000:
                with suppress(PermanentError):
                    metastore.call("unlock", types.UnlockRequest(lock.lockid))

    def _new_table(self, new: Metadata) -> Any:
        types, classes = structs(), "org.apache.iceberg.mr.hive.HiveIceberg"
        descriptor = types.StorageDescriptor(
            inputFormat=f"{classes}InputFormat",
            outputFormat=f"{classes}OutputFormat",
            serdeInfo=types.SerDeInfo(serializationLib=f"{classes}SerDe", parameters={}),
        )
        parameters = {
            "EXTERNAL": "TRUE",
            "table_type": "ICEBERG",
            "storage_handler": f"{classes}StorageHandler",
        }
        return types.Table(
            tableName=self._name.table,
            dbName=self._name.database,
            owner=self._settings.owner,
            createTime=int(time.time()),
            sd=descriptor,
            partitionKeys=[],
            tableType="EXTERNAL_TABLE",
            parameters={**new.properties, **parameters, "uuid": new.uuid},
        )

    @staticmethod
    def _described(table: Any, old: str, new: Metadata) -> Any:
        """Readers trust only the pointer. The rest is for those who browse the metastore."""
        table, current = copy.deepcopy(table), new.current or {}
        known = {column.name.lower(): column.type for column in table.sd.cols or ()}
        table.sd.location = new.root
        table.sd.cols = [
            structs().FieldSchema(
                f.name, _hive_type(f.type, known.get(f.name.lower())), short_comment(f.doc) or None
            )
            for f in new.fields
        ]
        summary = current.get("summary", {})
        fresh = {
            POINTER: new.url,
            "previous_metadata_location": old,
            "snapshot-count": len(new.snapshots),
            "current-snapshot-id": current.get("snapshot-id"),
            "current-snapshot-timestamp-ms": current.get("timestamp-ms"),
            "current-snapshot-summary": None,
            "current-schema": None,
            **{name: summary.get(total) for name, total in _STATISTICS.items()},
        }
        table.parameters = {
            name: str(value) for name, value in (table.parameters | fresh).items() if value not in (None, "")
        }
        return table

    def _connected(self) -> AbstractContextManager[Metastore]:
        return open_metastore(self._settings, self.access.control, self._settings.traits)


def _hive_type(kind: str, known: str | None) -> str:
    if kind in ("struct", "list", "map") or (kind == "timestamptz" and known):
        return known or "string"
    return "binary" if kind.startswith("fixed") else _HIVE_TYPES.get(kind, kind)
