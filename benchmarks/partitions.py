"""Whether a small merge takes longer when its target has many partitions."""

import json
import os

import duckdb

from benchmarks.bench import FailedRunError, medians_of, show
from benchmarks.tables import Shape

ROWS = 50_000
PARTITIONS = (50, 5000)
MERGE = {"incremental": "lastmodified", "check_column": "changed_at", "merge_key": "id"}


def _shape(partitions):
    """Each partition holds a run of keys, as a day's does."""
    columns = "id BIGINT PRIMARY KEY, part INT NOT NULL, qty INT, changed_at DATETIME, INDEX (changed_at)"
    values = f"seq, (seq - 1) DIV {ROWS // partitions}, seq % 40, '2024-01-01' + INTERVAL seq MINUTE"
    return Shape(ROWS, columns, values)


def _merges(bench, partitions):
    table, folder = bench.table(_shape(partitions)), bench.empty("files")
    options = {"warehouse_dir": str(folder), "partition_by": ["part"], **MERGE}
    (folder / "sync.yaml").write_text(json.dumps({"tables": {table: options}}))
    target, command, measures = folder / table, bench.sqoopy("sync", folder / "sync.yaml"), []
    bench.time(command)
    for number in range(1, bench.options.repeats + 1):
        bench.db.run(f"""UPDATE {table} SET qty = qty + 1, changed_at = '2025-01-01' + INTERVAL {number} DAY
            WHERE id = 1 + CRC32({number}) % {bench.rows(_shape(partitions))}""")
        measures.append(bench.time(command))
    sums = "SELECT COUNT(*), SUM(id * qty), SUM(id * part) FROM"
    if duckdb.sql(f"{sums} '{target}/*/*.parquet'").fetchall() != bench.db.run(f"{sums} {table}"):
        raise FailedRunError("The files differ from the table.")
    return medians_of(measures)


def one_row_merge(bench):
    os.environ["SQOOPY_HOME"] = str(bench.empty("home"))
    measures = {count: _merges(bench, count) for count in PARTITIONS}
    few = measures[PARTITIONS[0]]
    rows = [
        (f"{count:,}", f"{m.seconds:.2f}", f"{m.seconds / few.seconds:.2f}", f"{m.cpu_seconds:.2f}")
        for count, m in measures.items()
    ]
    show("A merge of one row", ("Partitions", "Seconds", "Ratio", "Client CPU s"), rows)
