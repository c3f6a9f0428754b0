"""The peers, each as a whole process: python -m benchmarks.clients FUNCTION ARGUMENTS_AS_JSON"""

import gc
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path


def server_url(server, scheme="mysql"):
    return "{scheme}://{user}:{password}@{host}:{port}/{database}".format(**{"scheme": scheme, **server})


def mysql_replication_keys(server, table, file, byte, rows):
    from pymysqlreplication import BinLogStreamReader
    from pymysqlreplication.row_event import WriteRowsEvent

    login = {name: server[name] for name in ("host", "port", "user", "password")}
    options = {"log_file": file, "log_pos": byte, "only_events": [WriteRowsEvent], "only_tables": [table]}
    stream = BinLogStreamReader(login, server_id=100, resume_stream=True, **options)
    keys = {next(iter(row["values"].values())) for event in stream for row in event.rows}
    assert len(keys) == rows


def sqoopy_keys(server, table, position, rows):
    from airflow_provider_sqoopy.engine.control import Control
    from airflow_provider_sqoopy.engine.databases.change_log import LogPosition
    from airflow_provider_sqoopy.engine.databases.dialect import TableName
    from airflow_provider_sqoopy.engine.databases.mysql.session import MySqlDatabase
    from airflow_provider_sqoopy.engine.databases.mysql.settings import MySqlSettings
    from airflow_provider_sqoopy.engine.databases.sql import sql

    database, name = MySqlDatabase(MySqlSettings(**server)), TableName(table)
    session = database.connect()
    log = database.change_log(session, name, session.table(name).columns[:1], None, Control())
    changes = log.follow(LogPosition(**position), sql("SELECT 1"))
    assert (changes.doubt, sum(len(block.keys) for block in changes.blocks())) == (None, rows)


def connectorx_import(server, table, target, partitions, return_type):
    import connectorx

    split = {"partition_on": "id", "partition_num": partitions} if partitions > 1 else {}
    result = connectorx.read_sql(
        server_url(server), f"SELECT * FROM {table}", return_type=return_type, **split
    )
    _write_parquet(iter(result) if return_type == "arrow_stream" else iter([result]), target)


def adbc_import(server, table, target):
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(server_url(server)) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table}")
        _write_parquet(iter(cursor.fetch_record_batch()), target)


def odbc_import(server, table, target):
    """Both drivers would hold the whole result, if they were not told to stream it."""
    import arrow_odbc
    import pyarrow as pa

    def with_doubles(schema):
        """It would take PostgreSQL's doubles for floats."""
        return pa.schema(
            field.with_type(pa.float64()) if field.type == pa.float32() else field for field in schema
        )

    if "scheme" in server:
        driver = "{PostgreSQL Unicode};UseDeclareFetch=1;Fetch=20000"
    else:
        driver = "{MariaDB Unicode};STREAMRS=1;FORWARDONLY=1"
    address = "Server={host};Port={port};Database={database};Uid={user};Pwd={password}".format(**server)
    connection = arrow_odbc.connect(f"Driver={driver};{address}")
    options = {"max_binary_size": 1 << 17, "max_bytes_per_batch": 64 << 20, "map_schema": with_doubles}
    _write_parquet(iter(connection.read_arrow_batches(f"SELECT * FROM {table}", **options)), target)


def _write_parquet(parts, target):
    """With sqoopy's choices: a dictionary only where values repeat, and no compression that saves little."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import parquet

    first = next(parts)
    sample = pa.table(first.slice(0, min(2048, (2 << 20) * len(first) // first.nbytes)))
    repeating = [
        name
        for name, values in zip(sample.schema.names, sample.columns, strict=True)
        if not isinstance(values.type, pa.BaseExtensionType)
        and pc.count_distinct(values).as_py() * 4 <= len(values) - values.null_count
    ]
    written = []
    parquet.write_table(sample, pa.BufferOutputStream(), use_dictionary=False, metadata_collector=written)
    chunks = map(written[0].row_group(0).column, range(sample.num_columns))
    shares = {c.path_in_schema: c.total_compressed_size / c.total_uncompressed_size for c in chunks}
    codecs = {name: "none" if share > 7 / 8 else "snappy" for name, share in shares.items()}
    options = {"use_dictionary": repeating, "compression": codecs}
    with parquet.ParquetWriter(f"{target}/part.parquet", first.schema, **options) as writer:
        writer.write(first)
        for part in parts:
            writer.write(part)


def duckdb_session(server):
    """With the server attached as `db`."""
    import duckdb

    session = duckdb.connect(config={"autoinstall_known_extensions": False})
    extensions = files("duckdb_extension_mysql_scanner") / "extensions" / f"v{duckdb.__version__}"
    address = " ".join(f"{name}={value}" for name, value in server.items())
    session.execute(f"""LOAD '{extensions / "mysql_scanner.duckdb_extension"}';
        SET preserve_insertion_order = false; SET TimeZone = 'UTC'; SET enable_progress_bar = false;
        ATTACH '{address}' AS db (TYPE mysql)""")
    return session


def duckdb_import(server, table, target, passed_through):
    source = f"mysql_query('db', 'SELECT * FROM {table}')" if passed_through else f"db.{table}"
    duckdb_session(server).execute(f"COPY (SELECT * FROM {source}) TO '{target}/part.parquet'")


def duckdb_export(server, table, source):
    duckdb_session(server).execute(f"INSERT INTO db.{table} SELECT * FROM '{source}/*.parquet'")


def dlt_import(server, table, target, backend, chunk_size):
    os.environ.update(RUNTIME__DLTHUB_TELEMETRY="false", DLT_DATA_DIR=f"{target}/../dlt")
    import dlt
    from dlt.sources.sql_database import sql_table

    options = {"conn": server_url(server)} if backend == "connectorx" else {}
    rows = sql_table(
        server_url(server, "mysql+mysqldb") + "?charset=utf8mb4",
        table,
        backend=backend,
        backend_kwargs=options,
        chunk_size=chunk_size,
    )
    pipeline = dlt.pipeline("bench", destination=dlt.destinations.filesystem(target))
    pipeline.run(rows, loader_file_format="parquet")


def _spark(server, table, jar, scratch):
    """A session, and the options that reach the table."""
    os.environ.update(SPARK_LOCAL_IP=server["host"], SPARK_LOCAL_DIRS=scratch, TZ="UTC")
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[*]",
        "spark.ui.enabled": "false",
        "spark.driver.memory": "4g",
        "spark.driver.host": server["host"],
        "spark.driver.extraClassPath": jar,
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    }
    url = "jdbc:mysql://{host}:{port}/{database}?rewriteBatchedStatements=true".format(**server)
    reach = {"url": url, "dbtable": table, "user": server["user"], "password": server["password"]}
    return SparkSession.builder.config(map=settings).getOrCreate(), reach | {
        "driver": "org.mariadb.jdbc.Driver"
    }


def spark_import(server, table, target, bounds, jar, scratch):
    spark, reach = _spark(server, table, jar, scratch)
    if bounds:
        reach |= {"partitionColumn": "id", "lowerBound": bounds[0], "upperBound": bounds[1]}
        reach |= {"numPartitions": os.cpu_count()}
    spark.read.format("jdbc").options(**reach, fetchsize=1000).load().write.parquet(target, "overwrite")


def spark_export(server, table, source, jar, scratch):
    spark, reach = _spark(server, table, jar, scratch)
    spark.read.parquet(source).write.format("jdbc").options(**reach, batchsize=10_000).mode("append").save()


def executemany(server, table, source, tail):
    import MySQLdb
    from pyarrow import parquet

    with MySQLdb.connect(**server, charset="utf8mb4") as driver:
        for file in sorted(Path(source).glob("part-*")):
            for batch in parquet.ParquetFile(file).iter_batches(50_000):
                statement = f"INSERT INTO {table} VALUES ({', '.join(['%s'] * batch.num_columns)}) {tail}"
                rows = list(zip(*(column.to_pylist() for column in batch.columns), strict=True))
                driver.cursor().executemany(statement, rows)
        driver.commit()


def sqoopy_text_import(server, table, target):
    """The operators' text, which the command does not write."""
    from airflow_provider_sqoopy.engine.databases.mysql.session import MySqlDatabase
    from airflow_provider_sqoopy.engine.databases.mysql.settings import MySqlSettings
    from airflow_provider_sqoopy.engine.jobs.imports.job import ImportJob
    from airflow_provider_sqoopy.engine.jobs.imports.steps import STEPS
    from airflow_provider_sqoopy.engine.jobs.options import build_job
    from airflow_provider_sqoopy.engine.jobs.run import Run

    run = Run(key="bench", database=MySqlDatabase(MySqlSettings(**server)))
    STEPS.whole(build_job(ImportJob, {"table": table, "target_dir": target, "file_format": "text"}), run)


def drain(server, queries):
    """Have the server send binary results, and throw their bytes away."""
    from pymysql.constants import COMMAND

    from airflow_provider_sqoopy.engine.databases.mysql.settings import MySqlSettings
    from airflow_provider_sqoopy.engine.databases.mysql.wire.channel import Channel
    from airflow_provider_sqoopy.engine.databases.row_bytes import let_bytes_gather

    def read(query):
        channel, room = Channel(MySqlSettings(**server)), memoryview(bytearray(1 << 20))
        channel.send(COMMAND.COM_STMT_PREPARE, query.encode())
        statement = channel.receive()[1:5]
        channel.send(COMMAND.COM_STMT_EXECUTE, statement + b"\0\1\0\0\0")
        channel.send(COMMAND.COM_QUIT, b"")
        while count := channel.receive_into(room):
            let_bytes_gather(count, len(room) - 1, len(room))

    with ThreadPoolExecutor(len(queries)) as pool:
        list(pool.map(read, queries))


class _NoPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


if __name__ == "__main__":
    # What the sqoopy command does for itself, so that no peer starts or ends more slowly for want of it.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(5000)
    if sys.argv[1].startswith(("connectorx", "adbc", "odbc", "drain", "sqoopy")):
        sys.meta_path.insert(0, _NoPandas())
    globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    gc.freeze()
