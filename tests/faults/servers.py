"""What the harness asks of a database, in each server's own words."""

from contextlib import contextmanager, suppress

import pymysql

from tests.services import mysql, postgres


class MySql:
    password = mysql.PASSWORD
    wall_clock = "DATETIME"
    estimates_few_rows_exactly = True

    def __init__(self, db):
        self.db = db
        self.set_up()

    def set_up(self):
        self.db.run("SET GLOBAL local_infile = 1")

    @contextmanager
    def crashed(self):
        self.db.server.stop()
        try:
            yield
        finally:
            self.db.server.start()
            self.set_up()

    def connections(self):
        """The workers' own: this database has no other client but the test, which is root."""
        listing = "SELECT ID, STATE FROM information_schema.PROCESSLIST WHERE DB = %s AND USER <> 'root'"
        return dict(self.db.run(listing, (self.db.name,)))

    def kill(self, number):
        with suppress(pymysql.OperationalError):  # It was closing anyway.
            self.db.run(f"KILL {number}")

    def has_a_lock_wait(self):
        waits = self.db.run("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'")
        return int(waits[0][1]) or any("metadata lock" in str(s) for s in self.connections().values())

    def staging_tables(self):
        return self.db.run(r"SHOW TABLES LIKE '\_sqoopy\_stage%'")


class Postgres(MySql):
    password = postgres.PASSWORD
    wall_clock = "TIMESTAMP"
    estimates_few_rows_exactly = False

    def set_up(self):
        pass

    def connections(self):
        listing = "SELECT pid, wait_event_type FROM pg_stat_activity WHERE datname = %s AND usename = %s"
        return dict(self.db.run(listing, (self.db.name, postgres.USER)))

    def kill(self, number):
        self.db.run(f"SELECT pg_terminate_backend({number})")

    def has_a_lock_wait(self):
        asking = "SELECT 1 FROM pg_stat_activity WHERE starts_with(query, 'SELECT pg_try_advisory_lock')"
        # A run that waits for its turn at a slot asks again and again. So has the one that holds it, once.
        return "Lock" in self.connections().values() or len(self.db.run(asking)) > 1

    def staging_tables(self):
        return self.db.run("SELECT tablename FROM pg_tables WHERE starts_with(tablename, '_sqoopy_stage')")
