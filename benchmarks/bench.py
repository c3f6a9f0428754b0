"""Timing whole processes, fairly, and printing what was measured."""

import copy
import json
import shutil
import subprocess
import sys
import time
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks.sqoop_peer import sqoop_command
from tests.services.mysql import PASSWORD, USER
from tests.services.process import LOOPBACK, wait_until

HERE = Path(__file__).parent
PROGRAMS = Path(sys.executable).parent


@dataclass(frozen=True)
class Measure:
    seconds: float
    cpu_seconds: float = 0
    megabytes: float = 0


class FailedRunError(Exception):
    """A contender stopped with an error, or left other rows than it was given."""


class Bench:
    def __init__(self, db, folder, options):
        self.db, self.folder, self.options = db, folder, options
        self.table = cache(self._table)
        address = {"host": LOOPBACK, "port": db.server.port, "database": db.name}
        self.server = {**address, "user": USER, "password": PASSWORD}

    def reaching(self, **server):
        """This bench, with contenders that connect elsewhere. For PostgreSQL, `scheme` is "postgresql"."""
        other = copy.copy(self)
        other.server = self.server | server
        return other

    def rows(self, shape):
        return int(shape.rows * self.options.scale)

    def _table(self, shape):
        """The name of a table of this shape, which is made on first use."""
        name = f"table{self.table.cache_info().currsize}"
        self.db.run(f"""CREATE TABLE {name} ({shape.columns}) CHARSET {shape.charset};
            SET unique_checks = 0, foreign_key_checks = 0;
            INSERT INTO {name} SELECT {shape.values} FROM {self.db.numbers(self.rows(shape))};
            ANALYZE TABLE {name}""")
        self.settle()
        return name

    def settle(self):
        """Let the server finish writing and purging, which would take a core from the next contender."""
        self.db.run("SET GLOBAL innodb_max_purge_lag_wait = 0, GLOBAL innodb_max_dirty_pages_pct = 0")
        wait_until(lambda: self._dirty_pages() < 100, "the server to settle", 600)
        self.db.run("SET GLOBAL innodb_max_dirty_pages_pct = DEFAULT")

    def _dirty_pages(self):
        return int(self.db.run("SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_pages_dirty'")[0][1])

    def empty(self, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return self.folder / name

    def time(self, command):
        report, log = self.folder / "report", self.folder / "output"
        with log.open("w") as output:
            watched = [sys.executable, "-S", HERE / "stopwatch.py", report, *command]
            if subprocess.run(
                list(map(str, watched)), stdout=output, stderr=output, cwd=HERE.parent
            ).returncode:
                raise FailedRunError(log.read_text(errors="replace")[-1500:])
        return Measure(*map(float, report.read_text().split()))

    @property
    def _connecting(self):
        url = "jdbc:{scheme}://{host}:{port}/{database}".format(**{"scheme": "mysql", **self.server})
        return ["--connect", url, "--username", self.server["user"], "--password", self.server["password"]]

    def sqoopy(self, tool, *arguments):
        return [PROGRAMS / "sqoopy", tool, *self._connecting, *arguments]

    def sqoop(self, tool, *arguments, properties=()):
        return sqoop_command(tool, *properties, *self._connecting, *arguments, folder=self.empty("sqoop"))

    def client(self, function, **arguments):
        """The command for one of the functions in clients.py."""
        arguments["server"] = self.server
        return [sys.executable, "-m", "benchmarks.clients", function, json.dumps(arguments, default=str)]

    def compare(self, title, contenders):
        """Print and return each one's medians. A contender is a list of functions: one for each setting.

        The fastest setting is found first. Then all take turns, so that a slow minute hits them alike.
        """
        wanted = {n: c for n, c in contenders.items() if not n.startswith(tuple(self.options.without))}
        best = {name: _fastest(name, settings) for name, settings in wanted.items()}
        runs = {name: [measure] for name, (_, measure) in best.items() if measure}
        slowest = next(iter(runs.values()))[0].seconds * self.options.once_beyond
        repeated = [name for name in runs if runs[name][0].seconds <= slowest]
        for _ in range(self.options.repeats - 1):
            for name in repeated:
                runs[name].append(best[name][0]())
        medians = {name: medians_of(measures) for name, measures in runs.items()}
        first = next(iter(medians.values())).seconds
        rows = [(name, *_cells(medians[name], first), len(runs[name])) for name in medians]
        rows += [(name, "failed", "", "", "", 1) for name in wanted if name not in medians]
        show(title, ("", "Seconds", "Ratio", "Client CPU s", "Peak MB", "Runs"), rows)
        return medians


def _cells(measure, first_seconds):
    client = (f"{measure.cpu_seconds:.2f}", f"{measure.megabytes:.0f}") if measure.megabytes else ("", "")
    return f"{measure.seconds:.2f}", f"{measure.seconds / first_seconds:.2f}", *client


def _fastest(name, settings):
    """The fastest setting that works, and its measure."""
    tried = []
    for run in settings:
        try:
            tried.append((run, run()))
        except FailedRunError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
    return min(tried, key=lambda pair: pair[1].seconds, default=(None, None))


def medians_of(measures):
    return Measure(*map(median, zip(*map(astuple, measures), strict=True)))


def seconds_of(work):
    started = time.monotonic()
    work()
    return time.monotonic() - started


def show(title, heading, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (heading, ["---"] * len(heading), *rows)]
    print(f"### {title}", "", *lines, "", sep="\n", flush=True)
