"""Imports of each shape beside the peers, and in each format."""

import copy
import os
from itertools import pairwise

from airflow_provider_sqoopy import Text
from benchmarks import chart
from benchmarks.checking import Original
from benchmarks.delay import DELAYS, delayed
from benchmarks.sling_peer import sling_command
from benchmarks.sqoop_peer import jdbc_driver
from benchmarks.tables import SHAPES, orders
from tests.services.installing import debian_packages

# Sqoop's default text cannot keep the commas and line breaks in orders.
QUOTING = ("--optionally-enclosed-by", '"', "--escaped-by", "\\")
SQOOP_TEXT = Text(
    dialect="sqoop", fields_terminated_by=",", optionally_enclosed_by='"', escaped_by="\\", null_string="null"
)
VALIDATING = ("--as-parquetfile", "--validate")


class Imports:
    """Makes contenders that import one table, and whose files are checked after every run."""

    def __init__(self, bench, shape):
        self.bench, self.shape, self.table = bench, shape, bench.table(shape)
        self.original = Original(bench, self.table)
        self.target = bench.folder / "files" / "target"

    def _checked(self, command, *file_format):
        def run():
            self.bench.empty("files")
            measure = self.bench.time(command())
            self.original.check(self.target, *file_format)
            return measure

        return run

    def sqoopy(self, flags=("--as-parquetfile",), file_format=()):
        arguments = ("import", "--table", self.table, "--target-dir", self.target, *flags)
        return self._checked(lambda: self.bench.sqoopy(*arguments), *file_format)

    def sqoop(self):
        mappers = os.cpu_count() if self.shape.has_key else 1
        arguments = ("import", "--table", self.table, "--target-dir", self.target, "-m", mappers, *QUOTING)
        return self._checked(lambda: self.bench.sqoop(*arguments), "text", SQOOP_TEXT)

    def client(self, function, *file_format, **arguments):
        def command():
            self.target.mkdir()
            return self.bench.client(function, table=self.table, target=self.target, **arguments)

        return self._checked(command, *file_format)

    def sling(self):
        def command():
            self.target.mkdir()
            return sling_command(self.bench.server, self.table, self.target, self.bench.empty("sling"))

        return [self._checked(command)]

    def odbc(self):
        debian_packages("unixodbc", "odbc-mariadb", "odbc-postgresql")
        return [self.client("odbc_import")]

    def reaching(self, **server):
        """The same table elsewhere."""
        other = copy.copy(self)
        other.bench = self.bench.reaching(**server)
        return other

    def connectorx(self):
        partitions = (1, os.cpu_count(), 2 * os.cpu_count()) if self.shape.has_key else (1,)
        return [
            self.client("connectorx_import", partitions=count, return_type=kind)
            for count in partitions
            for kind in ("arrow_stream", "arrow")
        ]

    def peers(self):
        bench = self.bench
        bounds = self.shape.has_key and bench.db.run(f"SELECT MIN(id), MAX(id) FROM {self.table}")[0]
        chunk_size = max(1, bench.rows(self.shape) // 20)
        return {
            "ConnectorX": self.connectorx(),
            "arrow-odbc": self.odbc(),
            "DuckDB": [self.client("duckdb_import", passed_through=choice) for choice in (False, True)],
            "dlt": [self.client("dlt_import", backend="connectorx", chunk_size=chunk_size)],
            "Sling": self.sling(),
            "Spark": [self.client("spark_import", bounds=bounds, jar=jdbc_driver(), scratch=bench.folder)],
            "Sqoop (text)": [self.sqoop()],
        }

    def server_alone(self):
        """On one connection, and on one for each core."""
        whole, cores = f"SELECT * FROM {self.table}", os.cpu_count()
        choices = [[whole]]
        if self.shape.has_key:
            offsets = [self.bench.rows(self.shape) * part // cores for part in range(1, cores)]
            keys = [self.bench.db.run(f"{whole} ORDER BY id LIMIT {n}, 1")[0][0] for n in offsets]
            choices.append([f"{whole} WHERE id >= {a} AND id < {b}" for a, b in pairwise([0, *keys, 2**62])])
        return [
            lambda q=queries: self.bench.time(self.bench.client("drain", queries=q)) for queries in choices
        ]


def beside_peers(bench):
    results = {}
    for name in bench.options.shapes:
        imports = Imports(bench, SHAPES[name])
        contenders = {"sqoopy": [imports.sqoopy()], **imports.peers(), "Server alone": imports.server_alone()}
        results[name] = bench.compare(f"Import of {name}, {bench.rows(imports.shape):,} rows", contenders)
    chart.draw(results, bench.options.chart)


def in_each_format(bench):
    imports = Imports(bench, SHAPES["orders"])
    contenders = {
        "Parquet": [imports.sqoopy()],
        "ORC": [imports.sqoopy(["--as-orcfile"], ["orc"])],
        "Text": [imports.client("sqoopy_text_import", "text", Text())],
        "Text in Sqoop's dialect": [imports.sqoopy(QUOTING, ["text", SQOOP_TEXT])],
        "Avro": [imports.sqoopy(["--as-avrodatafile"], ["avro"])],
        "Sqoop (text)": [imports.sqoop()],
    }
    bench.compare("Import of orders in each format", contenders)


def with_validate(bench):
    imports = Imports(bench, SHAPES["orders"])
    contenders = {"Import": [imports.sqoopy()], "With `validate`": [imports.sqoopy(VALIDATING)]}
    bench.compare("Import of orders from MariaDB", contenders)


def across_a_network(bench):
    for shape in (orders(1000), SHAPES["orders"]):
        compare_with_delays(Imports(bench, shape), "MariaDB")


def compare_with_delays(imports, product):
    for delay in filter(None, DELAYS):
        with delayed(imports.bench.server["port"], delay) as port:
            far = imports.reaching(port=port)
            title = f"Import of {far.bench.rows(far.shape):,} orders from {product}, {delay} ms away"
            far.bench.compare(title, {"sqoopy": [far.sqoopy()], "ConnectorX": far.connectorx()[:4]})
