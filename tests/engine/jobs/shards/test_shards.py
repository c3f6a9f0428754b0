"""Many like tables into one target."""

import json
import logging
import random

import pytest

from airflow_provider_sqoopy.engine.databases.base import Size
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.errors import DataError, OptionError, ValidationError
from airflow_provider_sqoopy.engine.jobs.imports.job import SplitOptions
from airflow_provider_sqoopy.engine.jobs.increments.job import IncrementalJob
from airflow_provider_sqoopy.engine.jobs.kinds import steps_of
from airflow_provider_sqoopy.engine.jobs.options import build_job
from airflow_provider_sqoopy.engine.jobs.shards import imports
from airflow_provider_sqoopy.engine.jobs.shards.grouping import group_shards
from airflow_provider_sqoopy.engine.jobs.shards.listing import Shard, packed, unpacked
from tests.engine.jobs.test_masks import HIDDEN, RUN, diff, hashed, left_behind
from tests.engine.tables.iceberg.helpers import Lake, sqlite_catalog
from tests.fixtures.sources import Source
from tests.helpers import (
    Memory,
    by_partition,
    data_files,
    in_order,
    new_run,
    rows_in,
    run_import,
    run_increment,
)

MERGE = {"incremental": "lastmodified", "check_column": "u", "lookback": 0}


class Shop:
    """Schemas of like tables, in which the same ids recur."""

    def __init__(self, source, schemas=2, tables=3):
        self.source, self.db, self.run, self.tables = source, source.db, source.run, []
        self.options = {"table": None, "shards": f"{self.db.name}_s*.t_*"}
        for schema in range(schemas):
            self.run(f"CREATE SCHEMA {self.db.name}_s{schema}")
            for table in range(tables):
                self.add(schema, table)

    def __getitem__(self, number):
        return self.tables[number]

    def add(self, schema, table, rows=3):
        name = f"{self.db.name}_s{schema}.t_{table}"
        self.run(f"CREATE TABLE {name} (id INT PRIMARY KEY, v VARCHAR(20), u INT)")
        self.source.fill(1, rows, f"seq, 'in {schema}/{table}', seq", name)
        self.tables.append(name)

    def rows(self):
        return in_order(
            (*row, name) for name in self.tables for row in self.run(f"SELECT id, v, u FROM {name}")
        )

    def load(self, target, **options):
        return run_import(self.db, target, **{"if_exists": "overwrite", **self.options, **options})

    def sync(self, target, memory, **options):
        return run_increment(self.db, target, memory, **self.options | options)


@pytest.fixture
def shop(source):
    return Shop(source)


@pytest.fixture
def small_shop(mariadb):
    return Shop(Source(mariadb), 1)


def test_every_row_once_with_its_origin(shop, target, grouped):
    shop.run(f"CREATE VIEW {shop.db.name}_s0.t_view AS SELECT * FROM {shop[0]}")
    summary = shop.load(target, grouped=grouped, num_mappers=2, validate=True)
    assert rows_in(target) == shop.rows()
    assert (summary["shards"], summary["ranges"], summary["files"]) == (6, 2, 2)
    assert summary["one_moment"] is not grouped
    shop.add(1, 10)
    shop.load(target, grouped=grouped, throttle={"rows_per_second": 10**6})
    assert rows_in(target) == shop.rows()


def test_a_row_that_moves_between_shards_is_read_once(shop, target, monkeypatch):
    before, resolve = shop.rows(), imports.resolve_source

    def moving(job, session):
        if job.source.table == shop[1]:
            shop.run(f"INSERT INTO {shop[5]} SELECT 9, v, u FROM {shop[0]} WHERE id = 1")
            shop.run(f"DELETE FROM {shop[0]} WHERE id = 1")
        return resolve(job, session)

    monkeypatch.setattr(imports, "resolve_source", moving)
    shop.load(target, num_mappers=1)
    assert rows_in(target) == before


def test_a_shard_that_vanishes_is_an_error_until_it_is_retired(shop, target, tmp_path):
    memory, before = Memory(), shop.rows()
    shop.load(target)
    shop.sync(tmp_path / "kept", memory)
    gone = shop.tables.pop(1)
    shop.run(f"CREATE TABLE aside AS SELECT * FROM {gone}; DROP TABLE {gone}")
    with pytest.raises(OptionError, match=f"add '!{gone}' to shards"):
        shop.load(target)
    with pytest.raises(OptionError, match=f"add '!{gone}' to shards"):
        shop.sync(tmp_path / "kept", memory)
    assert rows_in(target) == before
    retired = [shop.options["shards"], f"!{gone}"]
    shop.load(target, shards=retired)
    shop.sync(tmp_path / "kept", memory, shards=retired)
    assert rows_in(target) == shop.rows()
    shop.add(0, 1)
    assert shop.sync(tmp_path / "kept", memory)["rows"] == 0
    assert rows_in(tmp_path / "kept") == before


def test_a_shard_that_differs_is_an_error_until_all_agree(shop, target, tmp_path, grouped):
    memory = Memory()
    shop.sync(tmp_path / "merged", memory, **MERGE)
    shop.run(f"ALTER TABLE {shop[4]} ADD w INT DEFAULT 7")
    told = f"the column 'w' is int in {shop[4]}, and missing in {shop[0]}"
    with pytest.raises(OptionError, match=told):
        shop.load(target, grouped=grouped)
    with pytest.raises(OptionError, match=told):
        shop.sync(tmp_path / "merged", memory, grouped=grouped, **MERGE)
    assert not target.exists()
    shop.load(target, columns="id, v, u", where="id > 0")
    assert rows_in(target) == rows_in(tmp_path / "merged") == shop.rows()
    for table in {*shop.tables} - {shop[4]}:
        shop.run(f"ALTER TABLE {table} ADD w INT DEFAULT 7")
    shop.sync(tmp_path / "merged", memory, grouped=grouped, **MERGE)
    assert rows_in(tmp_path / "merged") == [(*row, 7) for row in shop.rows()]


def test_each_shard_has_its_own_position(shop, target, grouped):
    memory = Memory()
    shop.run(f"INSERT INTO {shop[0]} VALUES (1000, 'far', 0), (5, 'past a gap', 0)")
    shop.sync(target, memory, grouped=grouped, num_mappers=2, key="first")
    shop.run(f"INSERT INTO {shop[3]} VALUES (4, 'new', 0); INSERT INTO {shop[0]} VALUES (4, 'late', 0)")
    shop.add(0, 7)
    summary = shop.sync(target, memory, grouped=grouped, num_mappers=2, key="second", initial_value=2)
    assert (summary["rows"], summary["late_rows"], summary["commit"]) == (5, 1, 2)
    assert shop.sync(target, memory, grouped=grouped, key="second")["commit"] == 2
    assert shop.sync(target, memory, grouped=grouped)["rows"] == 0
    assert rows_in(target) == shop.rows()
    assert json.loads(memory.text) == {"shards": 7, "commit": 3, "version": 1}


@pytest.mark.parametrize("options", [{}, {"partition_by": "shard"}, {"iceberg": True}], ids=str)
def test_merges_and_deletes_keep_the_shards_apart(shop, target, tmp_path, options):
    lake, memory = Lake(shop.db, *sqlite_catalog(tmp_path / "lake")), Memory()
    where = {"iceberg_table": lake.name, "run": lake.reach} if options.get("iceberg") else options

    def sync():
        own = None if "iceberg" in options else target
        summary = shop.sync(own, memory, detect_deletes=True, num_mappers=2, **MERGE, **where)
        if "partition_by" in options:
            assert by_partition(target) == {
                f"shard={t}": [r[0] for r in shop.rows() if r[3] == t] for t in shop.tables
            }
        else:
            assert (rows_in(target) if own else lake.rows()) == shop.rows()
        return summary["rows"], summary["deleted"], summary["repaired"]

    assert sync() == (18, 0, 0)
    shop.run(f"UPDATE {shop[1]} SET v = 'changed', u = 9 WHERE id = 1; DELETE FROM {shop[2]} WHERE id = 1")
    shop.run(f"DELETE FROM {shop[5]} WHERE id = 2")
    assert sync() == (1, 2, 0)
    assert sync() == (0, 0, 0)


def test_shards_without_a_key(small_shop, target, tmp_path):
    shop, merged, appended = small_shop, Memory(), Memory()
    for table in shop.tables:
        shop.run(f"ALTER TABLE {table} DROP PRIMARY KEY")
    for _ in range(2):
        shop.sync(target, merged, merge_key="id", **MERGE)
        shop.sync(tmp_path / "appended", appended)
        assert rows_in(target) == rows_in(tmp_path / "appended") == shop.rows()
        shop.run(f"INSERT INTO {shop[1]} SELECT MAX(id) + 1, '', 9 FROM {shop[1]}")
    shop.run(f"INSERT INTO {shop[2]} VALUES (1, 'newer', 8)")
    shop.sync(target, merged, merge_key="id", **MERGE)
    assert rows_in(target) == [row for row in shop.rows() if row != (1, "in 0/2", 1, shop[2])]


def test_text_keys_are_matched_as_their_collation_has_it(mariadb, target):
    for name in ("t_1", "t_2"):
        mariadb.run(
            f"CREATE TABLE {name} (k VARCHAR(9) PRIMARY KEY, u INT); INSERT INTO {name} VALUES ('Bob', 1)"
        )
    memory, options = Memory(), {"table": None, "shards": "t_*", **MERGE}
    run_increment(mariadb, target, memory, **options)
    mariadb.run("UPDATE t_2 SET k = 'bob', u = 2")
    run_increment(mariadb, target, memory, **options)
    assert rows_in(target) == [("Bob", 1, "t_1"), ("bob", 2, "t_2")]
    mariadb.run("ALTER TABLE t_2 MODIFY k VARCHAR(9) COLLATE utf8mb4_bin")
    with pytest.raises(OptionError, match=r"the collation of 'k' is .*utf8mb4_bin in t_2"):
        run_increment(mariadb, target, memory, **options)


def test_hive(small_shop, hive4):
    shop, memory = small_shop, Memory()
    options = {
        "hive_table": f"{hive4.name}.t",
        "mask": {"v": "hash"},
        "run": {"metastore": hive4.settings, **RUN},
    }
    shop.sync(None, memory, detect_deletes=True, add_columns={"at": "now()"}, **MERGE, **options)
    shop.run(f"UPDATE {shop[0]} SET v = 'x', u = 9 WHERE id = 1; DELETE FROM {shop[1]} WHERE id = 1")
    shop.sync(None, memory, detect_deletes=True, add_columns={"at": "now()"}, **MERGE, **options)
    found = hive4.sql("SELECT id, v, u, shard FROM t WHERE `at` IS NOT NULL")
    assert in_order(found) == in_order((row[0], hashed(row[1]), *row[2:]) for row in shop.rows())
    with pytest.raises(OptionError, match="in the clear"):
        shop.sync(None, memory, **MERGE, **options | {"mask": {}})


def test_the_audit_comes_round_to_every_shard(small_shop, target):
    shop, memory = small_shop, Memory()
    for table in shop.tables:
        shop.source.fill(4, 200, "seq, '', seq", table)
        shop.run(f"ANALYZE TABLE {table}")
    shop.sync(target, memory, **MERGE)
    for table in shop.tables:
        shop.run(f"UPDATE {table} SET v = 'quietly' WHERE id = 1")
    assert [shop.sync(target, memory, audit_rows=250, **MERGE)["repaired"] for _ in range(4)] == [1, 1, 1, 0]
    assert rows_in(target) == shop.rows()


def test_a_failure_in_one_shard_commits_none(small_shop, target):
    shop, memory = small_shop, Memory()
    shop.sync(target, memory, detect_deletes=True, **MERGE)
    before = shop.rows()
    shop.run(f"UPDATE {shop[0]} SET u = 9; DELETE FROM {shop[2]}")
    with pytest.raises(DataError, match=f"{shop[2]} lacks 3 of"):
        shop.sync(target, memory, detect_deletes=True, **MERGE)
    assert rows_in(target) == before
    shop.sync(target, memory, detect_deletes=True, allow_mass_delete=True, merge_key="shard, id", **MERGE)
    assert rows_in(target) == shop.rows()


def test_an_overtaken_task_group_appends_nothing_twice(small_shop, target):
    shop, memory, steps = small_shop, Memory(), steps_of("increment")
    shop.sync(target, memory)
    shop.run(f"INSERT INTO {shop[0]} VALUES (4, '', 4); INSERT INTO {shop[2]} VALUES (4, '', 4)")
    job = build_job(
        IncrementalJob, {"target_dir": target, "check_column": "id", "num_mappers": 2, **shop.options}
    )
    run = new_run(shop.db, tasks=8, last_value=memory)
    plan = steps.plan(job, run)
    results = [steps.transfer(plan, 0, run)]
    shop.sync(target, memory)
    shop.run(f"INSERT INTO {shop[1]} VALUES (4, '', 4)")
    assert steps.commit(plan, [*results, steps.transfer(plan, 1, run)], run)["rows"] == 1
    assert rows_in(target) == shop.rows()


def test_several_servers(mariadb, postgres, target):
    eu, us, memory = Source(mariadb), Source(postgres), Memory()
    for source in (eu, us):
        source.run("CREATE TABLE t_1 (id INT PRIMARY KEY); CREATE TABLE t_2 (id INT PRIMARY KEY)")
        source.run("INSERT INTO t_1 VALUES (1); INSERT INTO t_2 VALUES (1)")

    def sync(shards="t_*", **servers):
        run = {"shard_databases": {name: source.engine() for name, source in servers.items()}}
        return run_increment(mariadb, target, memory, table=None, shards=shards, shard_column="site", run=run)

    sync(eu=eu)
    sync(["t_*", "!us/t_2"], eu=eu, us=us)
    assert rows_in(target) == [(1, "eu/t_1"), (1, "eu/t_2"), (1, "us/t_1")]
    with pytest.raises(OptionError, match="eu/t_1 and again/t_1 are one table"):
        sync(eu=eu, again=eu)
    with pytest.raises(OptionError, match="only got another name"):
        sync(europe=eu, us=us)
    run = {"shard_databases": {"eu": eu.engine(), "us": us.engine()}}
    summary = run_import(mariadb, target, table=None, shards="t_?", if_exists="overwrite", run=run)
    assert (summary["rows"], summary["one_moment"]) == (4, False)


def test_periods(small_shop, target, grouped):
    shop = small_shop
    for table in shop.tables:
        shop.run(
            f"ALTER TABLE {table} ADD d DATE; UPDATE {table} SET d = DATE '2024-01-01' + INTERVAL id DAY"
        )
    shop.load(target, grouped=grouped, date_column="d", period="day", dates=["2024-01-02", "2024-01-04"])
    assert by_partition(target) == {"dt=2024-01-02": [1, 1, 1], "dt=2024-01-04": [3, 3, 3]}


def test_masks_and_one_load_time(small_shop, target, grouped, caplog):
    shop, memory = small_shop, Memory()
    caplog.set_level(logging.DEBUG)
    for table in shop.tables:
        shop.run(f"UPDATE {table} SET id = id + {HIDDEN}0, v = '{HIDDEN}'")
    options = {"mask": {"id": "hash"}, "exclude_columns": "v", "add_columns": {"at": "now()"}, "run": RUN}
    shop.sync(target, memory, grouped=grouped, detect_deletes=True, num_mappers=3, **MERGE, **options)
    assert len({row[2] for row in rows_in(target)}) == 1
    shop.run(f"DELETE FROM {shop[0]} WHERE u = 1; UPDATE {shop[1]} SET u = 9 WHERE u = 1")
    shop.sync(target, memory, grouped=grouped, detect_deletes=True, **MERGE, **options)
    assert in_order((r[0], r[1], r[3]) for r in rows_in(target)) == in_order(
        (hashed(r[0]), *r[2:]) for r in shop.rows()
    )
    assert HIDDEN not in caplog.text + left_behind(target.parent)


@pytest.mark.parametrize("is_merged", [False, True], ids=["copy", "merged"])
def test_diff_finds_and_repairs_each_shards_rows(shop, target, is_merged):
    shop.sync(target, Memory(), **MERGE) if is_merged else shop.load(target, partition_by="u")
    assert diff(shop.db, target, **shop.options)[0]["rows"] == 18
    shop.run(f"DELETE FROM {shop[1]} WHERE id = 2; DELETE FROM {shop[4]} WHERE id = 3")
    with pytest.raises(ValidationError, match=f"2 extra. The first: extra id = 2, shard = '{shop[1]}'"):
        diff(shop.db, target, **shop.options)
    if not is_merged:
        shop.run(f"UPDATE {shop[2]} SET v = 'changed' WHERE id = 1")
    assert diff(shop.db, target, repair=True, **shop.options)[0]["repaired"] == 3 - is_merged
    assert [(*row[:2], row[-1]) for row in rows_in(target)] == [(*row[:2], row[-1]) for row in shop.rows()]


def test_a_bad_value_names_its_shard(small_shop, target):
    small_shop.run(f"UPDATE {small_shop[1]} SET u = 999 WHERE id = 2")
    with pytest.raises(DataError, match=f"of {small_shop[1]}, in the row with id = 2"):
        small_shop.load(target, map_column={"u": "tinyint"})


def test_a_misspelt_name_in_a_list_is_an_error(small_shop, target):
    with pytest.raises(OptionError, match="which is no table"):
        small_shop.load(target, shards=[small_shop[0], small_shop[1] + "x"])


def test_a_parent_and_its_heir_are_not_both_shards(postgres, target):
    postgres.run("CREATE TABLE m (id INT); CREATE TABLE m_1 () INHERITS (m); INSERT INTO m_1 VALUES (1)")
    with pytest.raises(OptionError, match="Add '!m' to shards"):
        run_import(postgres, target, table=None, shards="m*")
    run_import(postgres, target, table=None, shards="m*, !m")
    assert rows_in(target) == [(1, "m_1")]


def test_awkward_names(mariadb, target):
    for name in ("`t.1`", "`t``2`", "`t '3`"):
        mariadb.run(f"CREATE TABLE {name} AS SELECT 1 id")
    run_increment(mariadb, target, Memory(), table=None, shards="t*")
    assert [row[1] for row in rows_in(target)] == ["`t '3`", "`t.1`", "`t``2`"]


def test_a_table_and_shards_do_not_go_on_from_each_other(small_shop, target):
    shop, memory, one = small_shop, Memory(), {"shards": None, "table": small_shop[0]}
    shop.sync(target, memory, **one)
    memory.text = None
    with pytest.raises(OptionError, match=r"not shards.*full_refresh"):
        shop.sync(target, memory)
    shop.sync(target, memory, full_refresh=True)
    assert rows_in(target) == shop.rows()
    with pytest.raises(OptionError, match=r"read shards.*full_refresh"):
        shop.sync(target, memory, **one)
    memory.text = "2"
    with pytest.raises(OptionError, match="each shard has its own"):
        shop.sync(target, memory)
    memory.text = None
    data_files(target)[0].unlink()
    with pytest.raises(OptionError, match="no longer holds the rows"):
        shop.sync(target, memory)


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"shards": "T_*"}, "No table matches"),
        ({"table": "t"}, "exactly one of table, query, shards"),
        ({"shard_column": "V"}, "Give shard_column another name"),
        ({"add_columns": {"shard": 1}}, "Set shard_column"),
        ({"boundary_query": "SELECT 1, 2"}, "filter the rows with where"),
        ({"shards": "a.b.c"}, "too many parts"),
        ({"shards": None, "table": "t", "shard_column": "s"}, "only with shards"),
    ],
)
def test_refusals(small_shop, target, options, told):
    with pytest.raises(OptionError, match=told):
        small_shop.load(target, **options)


@pytest.mark.parametrize("seed", range(20))
def test_groups_cover_every_shard_once_within_the_map_limit(seed):
    rng = random.Random(seed)
    counts = [rng.choice([1, 3, 500, 5000]) for _ in range(rng.randint(1, 6))]
    shards = [
        Shard(f"s{s}", TableName(f"t_{n}", "d")) for s, count in enumerate(counts) for n in range(count)
    ]
    options = SplitOptions(num_mappers=rng.choice([None, 1, 7]), rows_per_split=rng.choice([None, 1, 10**6]))
    run, size = (
        new_run(None, tasks=rng.choice([6, 1024])),
        Size(10 ** rng.randrange(12), 10 ** rng.randrange(15)),
    )
    splits = group_shards(options, shards, size, run, True, True)
    groups = [shards[slice(*part.shards)] for part in splits.ranges]
    assert [shard for group in groups for shard in group] == shards
    assert all(len({shard.server for shard in group}) == 1 for group in groups)
    assert len(groups) <= run.max_tasks
    assert splits.connections <= (options.num_mappers or 4)


def test_the_names_of_many_shards_are_small():
    shards = [Shard("", TableName(f"orders_{n}", f"shop_{n // 128}")) for n in range(16_384)]
    assert unpacked(packed(shards)) == shards
    assert len(packed(shards)) < 64_000


@pytest.mark.parametrize("swapped", [[0], [2], [0, 1, 2]], ids=str)
def test_names_that_are_swapped_in_shards_do_not_leak(small_shop, target, tmp_path, swapped):
    shop, memory, options = small_shop, Memory(), {"mask": {"v": "null"}}
    for table in shop.tables:
        shop.run(f"ALTER TABLE {table} ADD note VARCHAR(20); UPDATE {table} SET v = '{HIDDEN}'")
    shop.load(target, **options)
    shop.sync(tmp_path / "merged", memory, **MERGE, **options)
    for number in swapped:
        shop.run(f"ALTER TABLE {shop[number]} RENAME COLUMN v TO note, RENAME COLUMN note TO v")
    for job in (
        lambda: shop.load(target, **options),
        lambda: shop.sync(tmp_path / "merged", memory, **MERGE, **options),
    ):
        with pytest.raises(
            OptionError, match=f"{shop[swapped[0]]}, 'note' stands where the hidden column 'v'"
        ):
            job()
    assert HIDDEN not in left_behind(tmp_path)
    shop.load(target, mask={"v": "null", "note": "null"})


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("!T_[1-9]", "Letter case counts"),
        ("X_*", "Letter case counts"),
        ("!{db}.t_1", "without a schema"),
        ("!eu/t_1", "only if conn_id is a list"),
    ],
)
def test_a_pattern_that_narrowly_misses_is_an_error(mariadb, target, pattern, cause):
    for name in ("t_0", "t_1", "x_1"):
        mariadb.run(f"CREATE TABLE {name} AS SELECT 1 id")
    with pytest.raises(OptionError, match=f"has no effect.* meant for [tx]_1.*{cause}"):
        run_import(mariadb, target, table=None, shards=["t_*", pattern.format(db=mariadb.name)])
    mariadb.run("CREATE TABLE T_0 AS SELECT 1 id")
    run_import(mariadb, target, table=None, shards=["?_0", "t_*", "later_*", "!T_0", "!gone", "!*[T]_1"])
    assert rows_in(target) == [(1, "t_0"), (1, "t_1")]
