"""Exports beside the peers and the server's own limits."""

import os
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial

import pyarrow.parquet as pq

from airflow_provider_sqoopy.engine.databases.registry import loader_for
from airflow_provider_sqoopy.engine.jobs.exports.feed import Feed
from airflow_provider_sqoopy.engine.jobs.exports.job import ExportJob
from airflow_provider_sqoopy.engine.jobs.exports.planning import plan_export
from airflow_provider_sqoopy.engine.jobs.exports.sending import target_write
from airflow_provider_sqoopy.engine.jobs.options import build_job
from benchmarks.bench import FailedRunError, Measure, seconds_of, show
from benchmarks.delay import DELAYS, delayed
from benchmarks.sqoop_peer import jdbc_driver
from benchmarks.tables import SHAPES, TOTALS, orders
from tests.helpers import new_run, read_table, run_import
from tests.services import postgres

BIG_PARTITION_ROWS = 15_558_677
SMALL_FILES = 20_000
UPSERTING = ("--update-key", "id", "--update-mode", "allowinsert")
# Sqoop cannot read a line break in a value back, so its own input has a space for each.
SQOOP_LAYOUT = ("--fields-terminated-by", "\\001")


class Exports:
    """Makes contenders that fill the table `t` from files, after which it must equal the original."""

    def __init__(self, bench, shape, file_format="parquet"):
        self.bench, self.db, self.original = bench, bench.db, bench.table(shape)
        self.files = bench.empty("exported") / "files"
        run_import(self.db, self.files, table=self.original, file_format=file_format)
        self._expected = cache(self._checksum)
        names = [row[0] for row in self.db.run(f"SHOW COLUMNS FROM {self.original}")]
        self.on_duplicate = "ON DUPLICATE KEY UPDATE " + ", ".join(f"t.{n} = VALUES({n})" for n in names)
        self._outdated = ", ".join("0" if name == "qty" else name for name in names)

    def _checksum(self, table):
        return self.db.run(f"CHECKSUM TABLE {table}")[0][1]

    def checked(self, load, upsert=False, original=None):
        """An upsert finds half of the rows there already, and out of date."""
        original = original or self.original

        def run():
            self.db.run(f"""DROP TABLE IF EXISTS t, stage;
                CREATE TABLE t LIKE {original}; CREATE TABLE stage LIKE t""")
            if upsert:
                self.db.run(f"INSERT INTO t SELECT {self._outdated} FROM {original} WHERE id % 2")
            self.bench.settle()
            measure = load()
            if self._checksum("t") != self._expected(original):
                raise FailedRunError("The table differs from the original.")
            return measure

        return [run]

    def sqoopy(self, *flags):
        return self.bench.time(
            self.bench.sqoopy("export", "--table", "t", "--export-dir", self.files, *flags)
        )

    def sqoopy_without_local_infile(self):
        self.db.run("SET GLOBAL local_infile = 0")
        try:
            return self.sqoopy()
        finally:
            self.db.run("SET GLOBAL local_infile = 1")

    def client(self, function, table="t", **arguments):
        return self.bench.time(self.bench.client(function, table=table, source=self.files, **arguments))

    def through_a_stage(self, load):
        """How a tool without upsert is made to do one."""
        measure = load(table="stage")
        applying = seconds_of(lambda: self.db.run(f"INSERT INTO t SELECT * FROM stage {self.on_duplicate}"))
        return replace(measure, seconds=measure.seconds + applying)

    def sqoop(self, *flags):
        """The contender, which exports text that Sqoop itself has imported."""
        bench, text = self.bench, self.files.with_name("text")
        if not text.exists():
            self.db.run(f"""CREATE TABLE one_line LIKE {self.original};
                INSERT INTO one_line SELECT * FROM {self.original};
                UPDATE one_line SET note = REPLACE(note, '\\n', ' ') WHERE INSTR(note, '\\n')""")
            bench.time(bench.sqoop("import", "--table", "one_line", "--target-dir", text, *SQOOP_LAYOUT))
        arguments = ("--table", "t", "--export-dir", text, "-m", os.cpu_count(), *SQOOP_LAYOUT, *flags)
        batches = ["-Dsqoop.export.records.per.statement=1000"]
        return self.checked(
            lambda: bench.time(bench.sqoop("export", *arguments, properties=batches)), bool(flags), "one_line"
        )

    def sqoopy_through(self, **server):
        bench = self.bench.reaching(**server)
        return bench.time(bench.sqoopy("export", "--table", "t", "--export-dir", self.files))

    def _load_data(self, into):
        """A LOAD DATA LOCAL of a file that is ready. As binary, the server converts no text."""
        ready = self.files.with_name("ready.tsv")
        if not ready.exists():
            self.db.run(f"SELECT * FROM {self.original} INTO OUTFILE '{ready}' CHARACTER SET binary")
        return f"LOAD DATA LOCAL INFILE '{ready}' {into} CHARACTER SET binary"

    def _bare(self, *statements):
        with self.db.connect(local_infile=True) as connection:
            return Measure(seconds_of(lambda: list(map(connection.query, statements))))

    def bare_load_data(self):
        return self._bare(self._load_data("INTO TABLE t"))

    def bare_replace(self):
        return self._bare(self._load_data("REPLACE INTO TABLE t"))

    def bare_temporary_table(self):
        return self._bare(
            "CREATE TEMPORARY TABLE sent ENGINE = MyISAM SELECT * FROM t LIMIT 0",
            self._load_data("INTO TABLE sent"),
            f"INSERT INTO t SELECT * FROM sent {self.on_duplicate}",
        )

    def bare_statements(self, mode="insert"):
        """The server's time for the INSERTs that sqoopy sends, without the time to build them."""
        run = new_run(self.db)
        with closing(run.database.connect()) as session:
            loader = loader_for(session)
            options = {"table": "t", "export_dir": self.files, "mode": mode, "local_infile": False}
            job = build_job(ExportJob, options)
            plan = plan_export(job, loader, run)
            target = loader.target(plan.table)
            write = target_write(plan, target)
            writer, pieces = (
                loader.writer(write),
                Feed(plan, target, write.columns, run).pieces(plan.all_files),
            )
            payloads = [writer.encode(piece.batch) for piece in pieces]
            loader.begin()
            return Measure(seconds_of(lambda: [*map(writer.send, payloads), loader.commit()]))


def _beside_the_server(exports, title, bare, ours, upsert=False):
    contenders = {"Server alone": exports.checked(bare, upsert), "sqoopy": exports.checked(ours, upsert)}
    exports.bench.compare(title, contenders)


def beside_the_servers_limits(bench):
    exports = Exports(bench, shape := SHAPES["orders"])
    title = f"Insert of {bench.rows(shape):,} orders by LOAD DATA"
    _beside_the_server(exports, title, exports.bare_load_data, exports.sqoopy)


def of_upserts(bench):
    exports = Exports(bench, shape := orders(1_000_000))
    ways = {
        "LOAD DATA REPLACE": exports.bare_replace,
        "Ready INSERT ... ON DUPLICATE KEY UPDATE": partial(exports.bare_statements, "upsert"),
        "LOAD DATA into a temporary table, then that": exports.bare_temporary_table,
    }
    seconds = {way: exports.checked(bare, upsert=True)[0]().seconds for way, bare in ways.items()}
    title = f"Upsert of {bench.rows(shape):,} orders"
    show(f"{title}, by the server alone", ("", "Seconds"), [(way, f"{s:.2f}") for way, s in seconds.items()])
    best = min(seconds, key=seconds.get)
    _beside_the_server(
        exports, f"{title}, beside {best}", ways[best], partial(exports.sqoopy, *UPSERTING), True
    )


def of_small_files(bench):
    exports = Exports(bench, orders(SMALL_FILES))
    rows, exports.files = read_table(exports.files), bench.empty("small")
    for number in range(len(rows)):
        pq.write_table(rows.slice(number, 1), exports.files / f"{number:06}_0")
    bench.compare(
        f"Insert of {len(rows):,} Parquet files of one order", {"sqoopy": exports.checked(exports.sqoopy)}
    )


def across_a_network(bench):
    """Even the runs without a delay go through the relay, which takes CPU time too."""
    exports = Exports(bench, shape := orders(300_000))

    def compare(label, db, checked, **login):
        with ExitStack() as stack:
            ports = {f"{delay} ms": stack.enter_context(delayed(db.server.port, delay)) for delay in DELAYS}
            export = partial(exports.sqoopy_through, database=db.name, **login)
            loads = {name: partial(export, port=port) for name, port in ports.items()}
            title = f"Insert of {bench.rows(shape):,} orders into {label}, by the time of a round trip"
            bench.compare(title, {name: checked(load) for name, load in loads.items()})

    compare("MariaDB", bench.db, exports.checked)
    with postgres.PostgresServer() as server:
        db = server.new_database()

        def checked(load):
            db.run(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({shape.postgres_columns})")
            measure = load()
            if db.run(TOTALS.format("t")) != bench.db.run(TOTALS.format(exports.original)):
                raise FailedRunError("The table differs from the original.")
            return measure

        login = {"scheme": "postgresql", "user": postgres.USER, "password": postgres.PASSWORD}
        compare("PostgreSQL", db, lambda load: [partial(checked, load)], **login)


def beside_peers(bench):
    shape = orders(1_000_000)
    exports = Exports(bench, shape)
    duckdb = partial(exports.client, "duckdb_export")
    spark = partial(exports.client, "spark_export", jar=jdbc_driver(), scratch=bench.folder)
    inserts = {
        "sqoopy": exports.sqoopy,
        "Server alone": exports.bare_load_data,
        "sqoopy, local_infile off": exports.sqoopy_without_local_infile,
        "Server alone, by INSERT": exports.bare_statements,
        "DuckDB": duckdb,
        "Spark": spark,
        "executemany": partial(exports.client, "executemany", tail=""),
    }
    contenders = {name: exports.checked(load) for name, load in inserts.items()}
    bench.compare(f"Insert of {bench.rows(shape):,} orders", {**contenders, "Sqoop": exports.sqoop()})
    upserts = {
        "sqoopy": partial(exports.sqoopy, *UPSERTING),
        "DuckDB": partial(exports.through_a_stage, duckdb),
        "Spark": partial(exports.through_a_stage, spark),
        "executemany": partial(exports.client, "executemany", tail=exports.on_duplicate),
    }
    contenders = {name: exports.checked(load, upsert=True) for name, load in upserts.items()}
    bench.compare("Upsert of the same", {**contenders, "Sqoop": exports.sqoop(*UPSERTING)})


def of_a_large_partition(bench):
    shape = replace(SHAPES["strings"], rows=BIG_PARTITION_ROWS)
    exports = Exports(bench, shape, "orc")
    loads = {"Server alone": exports.bare_load_data, "sqoopy": exports.sqoopy}
    contenders = {name: exports.checked(load) for name, load in loads.items()}
    bench.compare(f"Insert of {bench.rows(shape):,} rows of strings from ORC", contenders)
