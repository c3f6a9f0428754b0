"""Run the benchmarks on a private MariaDB, and print their tables."""

import argparse
import tempfile
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.bench import Bench
from benchmarks.tables import SHAPES
from tests.services.mysql import MySqlServer

# By name, so that a suite runs without the peers of the others.
SUITES = {
    "imports": "imports:beside_peers",
    "postgres": "postgres:beside_peers",
    "validate": "imports:with_validate",
    "import-delay": "imports:across_a_network",
    "formats": "imports:in_each_format",
    "export-limits": "exports:beside_the_servers_limits",
    "upserts": "exports:of_upserts",
    "small-files": "exports:of_small_files",
    "export-delay": "exports:across_a_network",
    "exports": "exports:beside_peers",
    "postgres-exports": "postgres:exports",
    "big-export": "exports:of_a_large_partition",
    "growth": "growth:at_ten_times_the_rows",
    "iceberg": "iceberg:beside_plain_parquet",
    "iceberg-merge": "iceberg:merge_spread_over_all_keys",
    "stores": "stores:near_and_far",
    "partitions": "partitions:one_row_merge",
    "log": "change_log:beside_mysql_replication",
    "throttle": "protection:foreground_latency",
    "overhead": "overhead:of_an_operator",
    "warehouse": "warehouse:into_hive",
}
# Every table fits in memory, so that the disk is not what is measured.
SERVER_OPTIONS = ("--innodb-buffer-pool-size=8G", "--innodb-log-file-size=2G", "--innodb-io-capacity=20000")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES), help="for imports")
parser.add_argument("--without", nargs="+", default=[], metavar="PEER", help="such as Spark")
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--once-beyond", type=float, default=3, help="do not repeat runs so many times as slow")
parser.add_argument("--scale", type=float, default=1, help="a factor for every number of rows")
parser.add_argument("--chart", type=Path, default=Path("build/speed.png"))
options = parser.parse_args()

with tempfile.TemporaryDirectory() as folder, MySqlServer(folder, options=SERVER_OPTIONS) as server:
    bench = Bench(server.new_database(), Path(folder), options)
    for name in options.suites:
        resolve_name(f"benchmarks.{SUITES[name]}")(bench)
