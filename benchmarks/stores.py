"""Imports to local files, HDFS and S3, also with the store across a network."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from airflow_provider_sqoopy.engine.storage.site import storage_from_site
from benchmarks.bench import medians_of, show
from benchmarks.checking import Original
from benchmarks.delay import DELAYS, delayed
from benchmarks.tables import SHAPES, orders
from tests.services.hdfs import Hdfs
from tests.services.process import LOOPBACK
from tests.services.s3 import S3

CHANGED_ROWS = 100
APPEND = ("--incremental", "append", "--check-column", "id")
MERGE = ("--incremental", "lastmodified", "--check-column", "ordered_at", "--merge-key", "id")


@dataclass(frozen=True)
class Place:
    """A folder on a store, and the Hadoop properties that reach it."""

    url: str
    properties: dict = field(default_factory=dict)

    def timed_import(self, bench, table, *flags):
        program, tool, *connecting = bench.sqoopy("import")
        properties = [f"-D{name}={value}" for name, value in self.properties.items()]
        target = ("--table", table, "--target-dir", f"{self.url}/{table}", "--as-parquetfile")
        return bench.time([program, tool, *properties, *connecting, *target, *flags])

    def check(self, bench, table, original):
        folder = storage_from_site(properties=self.properties).locate(f"{self.url}/{table}")
        copy = bench.empty("copy")
        for file in folder.store.data_files(folder.path):
            with folder.store.open_read(file.path) as source, (copy / file.name).open("wb") as sink:
                shutil.copyfileobj(source, sink, 8 << 20)
        original.check(copy)


def on_s3(port, folder):
    access = {"endpoint": f"http://{LOOPBACK}:{port}", "access.key": S3.key, "secret.key": S3.secret}
    return Place(f"s3a://{S3.bucket}/{folder}", {f"fs.s3a.{name}": value for name, value in access.items()})


def on_hdfs(port, folder):
    return Place(f"hdfs://{LOOPBACK}:{port}/{folder}")


@contextmanager
def places(bench):
    """Each place twice: as the import reaches it, and with no delay. On HDFS only the NameNode is delayed."""
    with ExitStack() as stack:
        found = {"Local files": (Place(str(bench.empty("files"))),) * 2}
        for name, kind, on_store in (("HDFS", Hdfs, on_hdfs), ("S3", S3, on_s3)):
            server = kind(bench.empty(name))
            stack.callback(server.stop)
            for delay in DELAYS:
                port = stack.enter_context(delayed(server.port, delay)) if delay else server.port
                label = f"{name}, {delay} ms away" if delay else name
                found[label] = on_store(port, f"at{delay}"), on_store(server.port, f"at{delay}")
        yield found


def append_rows(bench, table):
    ((last,),) = bench.db.run(f"SELECT MAX(id) FROM {table}")
    rows = f"seq_{last + 1}_to_{last + CHANGED_ROWS}"
    bench.db.run(f"INSERT INTO {table} SELECT {orders(0).values} FROM {rows}")


def update_rows(bench, table):
    ((latest,),) = bench.db.run(f"SELECT MAX(ordered_at) FROM {table}")
    bench.db.run(f"""UPDATE {table} SET qty = qty + 1, ordered_at = '{latest}' + INTERVAL 1 HOUR
        ORDER BY RAND(TO_SECONDS('{latest}')) LIMIT {CHANGED_ROWS}""")


def full_imports(bench, targets):
    """Each runs once, which keeps the suite short."""
    table, measures = bench.table(SHAPES["orders"]), {}
    original = Original(bench, table)
    for name, (place, nearby) in targets.items():
        measures[name] = place.timed_import(bench, table)
        nearby.check(bench, table, original)
    return measures


def increments(bench, targets, change, flags):
    """The medians of the runs after the first, each of which follows one `change`."""
    table, base = change.__name__, bench.table(orders(100_000))
    bench.db.run(f"""CREATE TABLE {table} LIKE {base}; ALTER TABLE {table} ADD INDEX (ordered_at);
        INSERT INTO {table} SELECT * FROM {base}""")
    runs = {name: [] for name in targets}
    for number in range(1 + bench.options.repeats):
        if number:
            change(bench, table)
        for name, (place, _) in targets.items():
            runs[name].append(place.timed_import(bench, table, *flags))
    original = Original(bench, table)
    for _, nearby in targets.values():
        nearby.check(bench, table, original)
    return {name: medians_of(measures[1:]) for name, measures in runs.items()}


def near_and_far(bench):
    os.environ["SQOOPY_HOME"] = str(bench.empty("home"))
    with places(bench) as targets:
        jobs = {  # The small ones come first, and warm up the servers.
            f"Append of {CHANGED_ROWS} rows": increments(bench, targets, append_rows, APPEND),
            f"Merge of {CHANGED_ROWS} rows": increments(bench, targets, update_rows, MERGE),
            f"orders, {bench.rows(SHAPES['orders']):,} rows": full_imports(bench, targets),
        }
    rows = [
        (name, *(f"{job[name].seconds:.2f} ({job[name].cpu_seconds:.2f})" for job in jobs.values()))
        for name in targets
    ]
    show("Seconds to each store, and the client's CPU seconds", ("", *jobs), rows)
