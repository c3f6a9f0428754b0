"""`orders` from and to a private PostgreSQL, which is filled and checked from MariaDB's copy."""

from contextlib import contextmanager
from functools import partial

from benchmarks.bench import FailedRunError
from benchmarks.imports import VALIDATING, Imports, compare_with_delays
from benchmarks.tables import SHAPES, TOTALS, orders
from tests.services.postgres import PASSWORD, USER, PostgresServer


@contextmanager
def _copied(bench, shape, tls="off"):
    """The `Imports` of a copy of the table, its database, and Parquet files of its rows."""
    with PostgresServer(ssl=tls, shared_buffers="2GB", max_wal_size="8GB") as server:
        db, original, files = server.new_database(), Imports(bench, shape), bench.empty("rows") / "files"
        login = {"user": USER, "password": PASSWORD, "database": db.name}
        imports = original.reaching(scheme="postgresql", port=server.port, **login)
        bench.time(
            bench.sqoopy("import", "--table", imports.table, "--target-dir", files, "--as-parquetfile")
        )
        db.run(f"CREATE TABLE {imports.table} ({shape.postgres_columns})")
        bench.time(imports.bench.sqoopy("export", "--table", imports.table, "--export-dir", files))
        for statement in ("VACUUM ANALYZE", "CHECKPOINT"):
            db.run(statement)
        yield imports, db, files


def beside_peers(bench):
    shape = SHAPES["orders"]
    title = f"Import of {bench.rows(shape):,} orders from PostgreSQL"
    with _copied(bench, shape) as (imports, _, _):
        contenders = {
            "sqoopy": [imports.sqoopy()],
            "ConnectorX": imports.connectorx(),
            "ADBC": [imports.client("adbc_import")],
            "arrow-odbc": imports.odbc(),
            "Sling": imports.sling(),
            "sqoopy with `validate`": [imports.sqoopy(VALIDATING)],
        }
        bench.compare(title, contenders)
        compare_with_delays(imports, "PostgreSQL")
    with _copied(bench, shape, tls="on") as (imports, _, _):
        bench.compare(
            f"{title}, with TLS", {"sqoopy": [imports.sqoopy()], "ConnectorX": imports.connectorx()[:4]}
        )
    with _copied(bench, orders(1000)) as (imports, _, _):
        compare_with_delays(imports, "PostgreSQL")


def exports(bench):
    with _copied(bench, shape := orders(1_000_000)) as (imports, db, files):

        def export(*flags, is_filled=False):
            db.run(f"""DROP TABLE IF EXISTS t; CREATE TABLE t ({shape.postgres_columns});
                INSERT INTO t SELECT * FROM {imports.table} WHERE {is_filled} AND id % 2 = 1""")
            measure = bench.time(
                imports.bench.sqoopy("export", "--table", "t", "--export-dir", files, *flags)
            )
            if db.run(TOTALS.format("t")) != bench.db.run(TOTALS.format(imports.table)):
                raise FailedRunError("The table differs from the original.")
            return measure

        contenders = {
            "Insert": [export],
            "Insert with `validate`": [partial(export, "--validate")],
            "Upsert": [partial(export, "--update-key", "id", "--update-mode", "allowinsert", is_filled=True)],
        }
        bench.compare(f"Export of {bench.rows(shape):,} orders to PostgreSQL", contenders)
