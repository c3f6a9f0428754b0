"""Real faults at seeded steps of real jobs. `make faults` runs them all, and the suite a few of each kind."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import pytest

from tests.faults import injections
from tests.faults.sites import SITE_MARKS

RUNS_ALL = os.environ.get("SQOOPY_FAULTS") == "all"
SEEDS = os.environ.get("SQOOPY_FAULT_SEED", "1 2 3" if RUNS_ALL else "1").split()
_MOST_MISSES = 40


@dataclass(frozen=True)
class Fault:
    inject: Callable
    strikes: Callable
    """Which steps it may come at."""
    times: int | None
    """For each setting; None is once at every step."""
    settings: str
    """Each a workload, then any of: a site, "iceberg", "group" for a task group, "large" for
    24 MB of rows, and "postgres", or "mysql" for Oracle's server.

    The suite runs those with a star."""


def _changes_in_commit(step):
    return step.in_commit and step.changes


def _any(step):
    return True


def _does_work(step):
    return not step.what.startswith(("SET", "SELECT CONNECTION_ID"))


def _on(system):
    return lambda step: step.system == system


FAULTS = {
    "kill_at_commit_step": Fault(
        injections.kill_at_step,
        _changes_in_commit,
        None,
        """new overwrite* append+group partitions increment* merge* compaction first_load+group
        insert* insert+group+mysql insert_no_ledger* upsert update+mysql replace+group
        overwrite+hdfs* increment+s3 partitions+hive merge_partitions merge+hdfs merge+s3 compaction+hdfs
        new+iceberg overwrite+iceberg append+iceberg+group merge+iceberg* compaction+iceberg merge+iceberg+s3
        merge+iceberg+hive new+s3 overwrite+s3 compaction+s3 partitions+iceberg first_load+iceberg+s3
        new+iceberg+rest merge+iceberg+rest insert+postgres upsert+postgres replace+group+postgres
        log log+iceberg+postgres""",
    ),
    "kill_in_mid_stream": Fault(
        injections.kill_at_step,
        _on("stream"),
        3,
        """overwrite+large append+large+s3 merge+large+postgres merge+large+iceberg insert+large
        upsert+large+group replace+large+postgres""",
    ),
    "cut_in_mid_stream": Fault(
        injections.kill_connections,
        _on("stream"),
        3,
        """append+large* append+large+postgres overwrite+large+group+postgres increment+large+mysql
        merge+large+iceberg+postgres insert+large insert+large+postgres upsert+large+postgres log+large""",
    ),
    "restart_in_mid_stream": Fault(
        injections.restart_database,
        _on("stream"),
        2,
        "append+large+iceberg increment+large+postgres insert+large replace+large+postgres",
    ),
    "kill_at_random_instant": Fault(
        injections.kill_at_random,
        _any,
        6,
        """new+group overwrite append* days+group increment+group* first_load merge merge_partitions+group
        insert upsert+group* replace+mysql append+webhdfs merge+hdfs overwrite+s3 merge+hive
        days+iceberg+group increment+iceberg merge_partitions+iceberg+hdfs insert+iceberg
        merge+s3 merge+iceberg+s3 merge+large increment+postgres insert+large+postgres
        log+postgres log+iceberg+group first_log""",
    ),
    "kill_the_retry_too": Fault(
        injections.kill_the_retry_too,
        lambda step: step.system == "disk" and _changes_in_commit(step),
        6,
        "overwrite append* increment merge* append+iceberg merge+iceberg compaction+iceberg",
    ),
    "killed_connections": Fault(
        injections.kill_connections,
        _on("database"),
        6,
        """overwrite* append+group+mysql increment* merge+group insert* insert_no_ledger upsert* update+group
        replace+group+mysql overwrite+postgres merge+iceberg+postgres insert+postgres
        upsert+group+postgres log log+postgres first_log+postgres log+mysql""",
    ),
    "database_restart": Fault(
        injections.restart_database,
        lambda step: step.system == "database" and _does_work(step),
        2,
        """overwrite increment+group merge insert* upsert replace+group+mysql merge+postgres insert+postgres
        log log+postgres""",
    ),
    "full_disk": Fault(
        injections.fill_disk,
        lambda step: step.system == "disk" and step.changes,
        6,
        """new overwrite* append+group partitions increment* merge* merge_partitions+group insert_no_ledger
        new+iceberg merge+iceberg""",
    ),
    "full_hdfs": Fault(injections.fill_hdfs, _on("store"), 3, "overwrite+hdfs increment+webhdfs merge+hdfs"),
    "full_database": Fault(injections.fill_database, _any, 3, "insert upsert replace+group* replace+mysql"),
    "namenode_outage": Fault(
        injections.stop_namenode,
        _on("store"),
        2,
        "overwrite+hdfs* append+webhdfs increment+hdfs+group merge+hdfs insert+hdfs merge+iceberg+hdfs",
    ),
    "metastore_outage": Fault(
        injections.cut_off_metastore,
        _on("metastore"),
        5,
        """new+hive partitions+hive* increment+hive+group merge_partitions+hive replace+hive
        merge+iceberg+hive""",
    ),
    "racing_runs": Fault(
        injections.race,
        _does_work,
        10,
        """first_load new* overwrite* append+group partitions increment* increment+group merge*
        merge_partitions+group insert* upsert+mysql replace overwrite+hdfs merge+hdfs append+hive
        new+s3 overwrite+s3 append+s3 partitions+s3 increment+s3 merge+s3*
        new+iceberg append+iceberg* partitions+iceberg merge+iceberg append+iceberg+hive
        first_load+s3 compaction+s3 merge_partitions+s3+group first_load+iceberg compaction+iceberg
        overwrite+iceberg+s3 merge+iceberg+s3 new+iceberg+rest first_load+iceberg+rest merge+iceberg+rest
        merge+postgres insert+postgres replace+postgres log log+iceberg+postgres""",
    ),
    "racing_tries_of_one_run": Fault(
        injections.race_own_retry,
        _does_work,
        8,
        """first_load new overwrite append* increment merge* insert* upsert replace
        overwrite+s3 append+s3 merge+s3 new+iceberg overwrite+iceberg
        append+iceberg* merge+iceberg new+s3 increment+s3 append+iceberg+s3 append+iceberg+rest
        insert+postgres log+postgres""",
    ),
}


def _settings():
    for name, fault in FAULTS.items():
        for setting in fault.settings.split():
            if RUNS_ALL or setting.endswith("*"):
                words = setting.removesuffix("*").split("+")
                marks = [getattr(pytest.mark, SITE_MARKS[word]) for word in words if word in SITE_MARKS]
                marks += [pytest.mark.postgres] * ("postgres" in words)
                yield pytest.param(name, words, id=f"{name}-{'-'.join(words)}", marks=marks)


@pytest.mark.timeout(3600 if RUNS_ALL else 600)
@pytest.mark.parametrize(("name", "setting"), list(_settings()))
def test_the_promises_hold_and_a_retry_gives_the_clean_result(name, setting, bench, record_property):
    fault = FAULTS[name]
    steps = sorted(filter(fault.strikes, bench.clean.steps), key=lambda s: (s.system, s.changes, s.number))

    def hits(step, seed, random):
        try:
            outcome = fault.inject(bench.new_case(), step, random)
        except BaseException as error:
            error.add_note(f"With SQOOPY_FAULT_SEED={seed}, at {step}")
            raise
        if outcome:
            record_property("fault", (name, bench.workload.family, outcome.ending))
        return outcome is not None

    assert steps
    for seed in SEEDS:
        random = Random(f"{seed} {name} {setting}")
        if RUNS_ALL and fault.times is None:
            missed = [step for step in steps if not hits(step, seed, random)]
            # SeaweedFS drops empty folders in its own time, so a commit there may take a step or two fewer.
            assert len(missed) <= 2 * ("s3" in setting), missed
            return
        for _ in range(fault.times if RUNS_ALL else 1):
            assert any(hits(random.choice(steps), seed, random) for _ in range(_MOST_MISSES))
