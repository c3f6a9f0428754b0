"""A server's binary log, read from each stored place once, and then only onwards."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, closing

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.change_log import Doubt
from airflow_provider_sqoopy.engine.databases.mysql.faults import PermanentMySqlError
from airflow_provider_sqoopy.engine.databases.mysql.log.dump import FIRST_EVENT, Offset, dump
from airflow_provider_sqoopy.engine.databases.mysql.log.places import BinlogPlace
from airflow_provider_sqoopy.engine.databases.mysql.log.scan import LogScan
from airflow_provider_sqoopy.engine.databases.mysql.log.server import DENIED, LogServer
from airflow_provider_sqoopy.engine.databases.mysql.log.watched import WatchedTable
from airflow_provider_sqoopy.engine.databases.mysql.session import MySqlDatabase

_CANNOT_SEND = 1236
_RESET = Doubt("the binary log was reset", "gap")
# Unless it waits for a replica, a commit that was logged so long ago is over.
_COMMIT_SECONDS = 10


class BinlogReader:
    """Reads for one session. `SharedBinlog` has what outlives it."""

    def __init__(self, database: MySqlDatabase, server: LogServer, control: Control) -> None:
        self._database, self.server, self._control = database, server, control

    def visible_place(self, earlier: BinlogPlace | None, scan: LogScan | None) -> BinlogPlace:
        """`scan` is from `earlier` and has not begun. It is brought up to the log's end."""
        server, gtids, now = self.server, None, time.time()
        if server.is_mariadb:
            offset, gtids = server.mariadb_commits()
            end = offset
        else:
            gtids = server.executed_gtids() if server.has_gtids else None
            offset = end = server.end()
        with closing(LogScan([])) as unwatched:
            # Without GTIDs, MySQL does not say which of the last transactions are still committing.
            count, may_wait = server.committing() if gtids is None else (0, False)
            scan = scan or unwatched
            scan.recent = deque(maxlen=count)
            is_continued = bool(earlier and self.begin(scan, earlier, end))
            if count:
                first = Offset(end.file, FIRST_EVENT)  # A file is closed only when its commits are over.
                if earlier and is_continued:
                    is_over = now - earlier.noted >= _COMMIT_SECONDS and not may_wait
                    first = max(first, earlier.end if is_over else earlier.offset, key=lambda o: o.rank)
                else:
                    scan = unwatched
                    scan.recent = deque(maxlen=count)
                    self.read(scan, first, end)
                offset = max(
                    first, scan.recent[0] if len(scan.recent) == count else first, key=lambda o: o.rank
                )
            scan.recent = deque(maxlen=0)
            created = scan.created.get(offset.file) or self._created(offset.file) or 0
        is_idle = earlier and is_continued and earlier.end == end
        return BinlogPlace(
            server=server.name,
            started=server.started,
            offset=offset,
            created=created,
            gtids=gtids,
            end=end,
            noted=earlier.noted if earlier and is_idle else now,
        )

    def begin(self, scan: LogScan, place: BinlogPlace, end: Offset) -> bool:
        """Read from a stored place, or else doubt every table. Returns whether its offset still holds."""
        server = self.server
        is_same = (place.server, place.started) == (server.name, server.started)
        # A reading from an offset starts with its file's first event, which tells whether it is that file.
        is_by_offset = (
            is_same and (server.is_mariadb or place.gtids is None) and place.offset.rank <= end.rank
        )
        if is_by_offset and self.read(scan, place.offset, end):
            if scan.created.get(place.offset.file) == place.created:
                return True
            scan.doubt_all(_RESET)
            scan.reached = end
            return False
        created = self._created(place.offset.file) if is_same else None
        is_there = created == place.created and place.offset.rank <= end.rank
        is_purged = created is None and place.offset.rank[0] < end.rank[0]
        start: Offset | str | None = None
        if place.server == server.name and not is_same:
            doubt = Doubt("the server has restarted, and may have lost commits or run without its log", "gap")
        elif is_same and not (is_there or is_purged):
            doubt = _RESET
        else:
            problem = "the log has been purged" if is_same else "this is another server"
            doubt, start = (
                Doubt(f"{problem}, and it lacks the position {place}", "gap"),
                self._start(place, is_there),
            )
        if start is None or not self.read(scan, start, end):
            scan.doubt_all(doubt)
            scan.reached = end
            return False
        if not is_same:  # Unrelated servers can have the same GTIDs.
            scan.doubt_all(Doubt("this is another server, on which the log goes on by GTID", "deletes"))
        return is_there

    def _start(self, place: BinlogPlace, is_there: bool) -> Offset | str | None:
        server = self.server
        if server.is_mariadb:
            return place.offset if is_there else place.gtids if ":" not in (place.gtids or ":") else None
        if place.gtids is None:
            return place.offset if is_there else None
        is_known = server.has_gtids and (is_there or ":" in place.gtids) and server.has_executed(place.gtids)
        return place.gtids if is_known else None

    def go_on(self, scan: LogScan) -> None:
        end = self.server.end()
        if scan.reached and scan.reached.rank < end.rank and not self.read(scan, scan.reached, end):
            scan.doubt_all(Doubt("the log was purged while it was read"))
            scan.reached = end

    def read(self, scan: LogScan, start: Offset | str, end: Offset) -> bool:
        """False if the server does not have that part of the log."""
        try:
            with closing(dump(self._database, self._control, start)) as events:
                scan.read(events, end)
        except PermanentMySqlError as error:
            if error.code in DENIED:
                raise self.server.denied() from None
            if error.code != _CANNOT_SEND:
                raise
            return False
        return True

    def _created(self, file: str) -> int | None:
        with closing(LogScan([])) as scan:
            self.read(scan, Offset(file, FIRST_EVENT), Offset(file, FIRST_EVENT))
            return scan.created.get(file)


class SharedBinlog:
    """What the tables of one server have in common, while they are read together."""

    def __init__(self, tables: Sequence[WatchedTable], stack: ExitStack) -> None:
        self._tables = {table.name: table for table in tables}
        self._stack = stack
        self._place: BinlogPlace | None = None
        self._scans: dict[BinlogPlace, LogScan] = {}

    def place(self, reader: BinlogReader) -> BinlogPlace:
        """Every table stores the same, so that the next runs can share a reading too."""
        self._place = self._place or reader.visible_place(None, None)
        return self._place

    def scan(self, reader: BinlogReader, start: BinlogPlace, table: WatchedTable) -> LogScan:
        scan = self._scans.get(start)
        if scan and scan.tables.get(table.name) == table:
            return scan
        self._tables[table.name] = table
        # A table that was altered since the shared reading began is read for alone.
        tables = [table] if scan else list(self._tables.values())
        fresh = self._stack.enter_context(closing(LogScan(tables)))
        if self._place:
            reader.begin(fresh, start, reader.server.end())
        else:
            self._place = reader.visible_place(start, fresh)
        self._scans.setdefault(start, fresh)
        return fresh
