"""Whether files hold a table's rows. ConnectorX reads the table, and DuckDB sums a hash of each row."""

import connectorx
import duckdb
import pyarrow as pa

from airflow_provider_sqoopy.engine.formats.options import OutputFormat
from airflow_provider_sqoopy.engine.formats.registry import file_format
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from benchmarks.bench import FailedRunError
from benchmarks.clients import duckdb_session, server_url


class Original:
    def __init__(self, bench, table):
        self._session = duckdb_session(bench.server)
        empty = self._session.sql(f"SELECT * FROM db.{table} LIMIT 0")
        self._schema = pa.table(empty).schema
        self._types = dict(zip(empty.columns, empty.types, strict=True))
        rows = connectorx.read_sql(
            server_url(bench.server), f"SELECT * FROM {table}", return_type="arrow_stream"
        )
        self._session.register("original", rows)
        self._fingerprint = self._summed("original")

    def _summed(self, source):
        values = ", ".join(f"CAST({name} AS {kind})" for name, kind in self._types.items())
        return self._session.execute(f"SELECT count(*), sum(hash({values})) FROM {source}").fetchall()

    def check(self, folder, name="parquet", text=None):
        source = f"'{folder}/**/*.parquet'"
        if name != "parquet":  # DuckDB reads neither ORC nor escaped text.
            reader = file_format(OutputFormat(name=name, text=text))
            files = [Storage().locate(str(file)) for file in folder.glob("part-*")]
            batches = (batch for file in files for batch in reader.read_back(file, self._schema))
            source = "read_back"
            self._session.register(source, pa.RecordBatchReader.from_batches(self._schema, batches))
        try:
            fingerprint = self._summed(source)
        except duckdb.Error as error:
            raise FailedRunError(f"The files cannot be read as the table: {str(error)[:100]}") from None
        if fingerprint != self._fingerprint:
            raise FailedRunError("The files differ from the table.")
