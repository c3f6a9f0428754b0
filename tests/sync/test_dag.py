"""A sync file's DAG, under Airflow."""

import datetime as dt
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from airflow_provider_sqoopy import dags_from_file
from airflow_provider_sqoopy.engine.errors import OptionError, TransientError
from airflow_provider_sqoopy.operators.sync_table import TableOperator
from airflow_provider_sqoopy.operators.sync_tasks import CopyTablesOperator
from airflow_provider_sqoopy.sync import batches
from tests.cli.conftest import db_flags
from tests.helpers import ids_in, rows_in
from tests.sync.conftest import SECRET
from tests.sync.helpers import copied, records

DAG_FILE = """
from airflow.sdk import AssetAlias
from airflow_provider_sqoopy import dags_from_file

dag = dags_from_file("shop.yaml", outlets=[AssetAlias("shop_tables")])
"""
REST = "defaults: {conn_id: nowhere, warehouse_dir: lake}\ntables: [a]"


@pytest.fixture
def run_file(run_dag, mariadb, tmp_path, add_connection, request):
    add_connection("sqoopy_mask", conn_type="generic", password=SECRET)

    def run(tables, defaults="", dag="", **options):
        run.path.write_text(f"""
            dag: {{dag_id: {run.dag_id}, {dag}}}
            defaults: {{conn_id: {mariadb.conn_id}, warehouse_dir: {tmp_path}/lake, {defaults}}}
            tables: {{{tables}}}""")
        return run_dag(DAG_FILE, **options)

    run.path, run.dag_id = run_dag.folder / "shop.yaml", request.node.originalname
    return run


def test_parsing_loads_no_arrow_and_no_driver(tmp_path):
    (tmp_path / "shop.yaml").write_text(REST.replace("[a]", "{a: {mask: {b: hash}}}"))
    check = "import sys; print([name for name in ('pyarrow', 'pymysql') if name in sys.modules], dag.fileloc)"
    (tmp_path / "dag.py").write_text(DAG_FILE + check)
    done = subprocess.run([sys.executable, tmp_path / "dag.py"], cwd="/", check=True, capture_output=True)
    assert done.stdout.decode().splitlines()[-1] == f"[] {tmp_path}/dag.py"


def test_the_dags_arguments(tmp_path):
    (tmp_path / "my shop.yaml").write_text(f"""
dag:
  schedule: 0 2 * * *
  start_date: 2024-01-31
  timezone: Asia/Shanghai
  catchup: no
  tags: [no, 1]
  default_args: {{retries: 2, retry_delay: 30, pool: shop}}
max_connections: 12
{REST}""")
    dag = dags_from_file(tmp_path / "my shop.yaml", description="From Python")
    assert (dag.dag_id, dag.description, dag.catchup, dag.tags) == (
        "my_shop",
        "From Python",
        False,
        {"no", "1"},
    )
    assert (dag.timezone.name, dag.start_date) == (
        "Asia/Shanghai",
        dt.datetime(2024, 1, 30, 16, tzinfo=dt.UTC),
    )
    copy = dag.get_task("copy")
    assert (copy.retries, copy.retry_delay.seconds, copy.pool, copy.max_active_tis_per_dag) == (
        2,
        30,
        "shop",
        3,
    )


@pytest.mark.parametrize(
    ("dag", "message"),
    [
        ("shedule: '@daily'", "line 2: .* Did you mean 'schedule'"),
        ("default_args: {retrys: 1}", "line 2: .* Did you mean 'retries'"),
        ("schedule: every day", "line 2: Airflow refuses"),
        ("start_date: 31.1.2024", "line 2: start_date takes a date"),
        ("timezone: Shanghai", "line 2: .* not a time zone"),
        ("dag_id: my shop", "line 2: dag_id may have"),
    ],
)
def test_a_mistake_under_dag(tmp_path, dag, message):
    (tmp_path / "f.yaml").write_text(f"dag:\n  {dag}\n{REST}")
    with pytest.raises(OptionError, match=message):
        dags_from_file(tmp_path / "f.yaml")


def test_small_tables_share_a_task_and_one_that_fails_stops_no_other(shop, run_file, tmp_path, monkeypatch):
    def keeping(task, *arguments, original=CopyTablesOperator._current_batch):
        tasks[task.batch["label"]] = task
        return original(task, *arguments)

    tasks = {}
    monkeypatch.setattr(CopyTablesOperator, "_current_batch", keeping)
    tables = '"*": {}, orders: {where: nonsense}, gone: {}, customers: {mask: {email: hash}, throttle: {}}'
    run = run_file(tables, 'exclude_columns: [password], add_columns: {day: "{{ ds }}"}')
    assert (run.state, run.labels) == ("failed", ["customers, orders, tmp_1", "gone"])
    assert copied() == ["customers", "tmp_1"]
    assert [(len(row), "@" in row["email"]) for row in records("lake/customers")] == [(3, False)] * 2
    assert records("lake/tmp_1") == [{"id": 1, "day": "2024-02-01"}]
    assert run.xcom("report") == {"tables": 2, "rows": 3, "failed": ["gone", "orders"]}
    assert {uri: extra["rows"] for uri, extra in run.asset_events()} == {
        (tmp_path / "lake/customers").as_uri(): 2,
        (tmp_path / "lake/tmp_1").as_uri(): 1,
    }
    lineage = tasks[run.labels[0]].get_openlineage_facets_on_complete(None)
    assert {f"{shop.name}.customers", f"{shop.name}.tmp_1"} <= {table.name for table in lineage.inputs}
    assert f"{tmp_path}/lake/tmp_1" in [folder.name for folder in lineage.outputs]


def test_a_typo_fails_the_run_before_anything_is_written(shop, run_file):
    run = run_file('"*": {}', "exclude_columns: [pasword]", "default_args: {retries: 1}")
    assert (run.state, run.tries["find_tables", -1], run.asset_events()) == ("failed", 1, [])
    assert not Path("lake").exists()


def test_a_table_keeps_its_state_in_any_task_and_in_the_command(shop, run_file, sqoopy, monkeypatch):
    from airflow.models import Variable

    monkeypatch.setattr(batches, "TABLES_PER_TASK", 2)
    tables = "\"*\": {}, orders: {incremental: append, check_column: id, where: \"'{{ run_id }}' > ''\"}"
    assert run_file(tables).labels == ["customers, orders", "tmp_1"]
    shop.run("CREATE TABLE a AS SELECT 1 id; INSERT INTO orders VALUES (4, 40)")
    sqoopy(f"sync {run_file.path} {db_flags(shop)} --tables orders")
    shop.run("INSERT INTO orders VALUES (5, 50)")
    run = run_file(tables)
    assert (run.state, run.labels) == ("success", ["a, customers", "orders, tmp_1"])
    assert ids_in("lake/orders") == [1, 2, 3, 4, 5]
    assert json.loads(Variable.get(f"sqoopy.{run_file.dag_id}.orders"))["last_value"] == 5
    shop.run("DELETE FROM orders WHERE id < 3")
    assert run_file(tables, run_conf={"tables": ["orders"], "full_refresh": True}).labels == ["orders"]
    assert ids_in("lake/orders") == [3, 4, 5]


def test_another_connection_to_another_server_does_not_replace_a_copy(run_file, add_connection, tmp_path):
    for number, region in enumerate(("east", "west")):
        (tmp_path / region).mkdir()
        with closing(sqlite3.connect(tmp_path / region / "shop.db")) as database:
            database.executescript(f"CREATE TABLE t (id INT); INSERT INTO t VALUES ({number})")

    def copy(conn_id, region):
        add_connection(conn_id, conn_type="sqlite", host=str(tmp_path / region / "shop.db"))
        return run_file(f"t: {{conn_id: {conn_id}}}").state, ids_in(tmp_path / "lake/t")

    assert copy("shop", "east") == ("success", [0])
    assert copy("other_shop", "west") == ("failed", [0])
    assert copy("shop", "west") == ("success", [1])


def test_a_retry_doubles_nothing_and_sees_an_edit_of_the_file(shop, run_file, monkeypatch):
    def failing_once(operator, context, original=TableOperator.copy):
        summary = original(operator, context)
        if operator.task_id == "tmp_1" and context["ti"].try_number == 1:
            edited = run_file.path.read_text().replace("customers: {}", "customers: {exclude_columns: email}")
            run_file.path.write_text(edited)
            raise TransientError("The line went dead.")
        return summary

    monkeypatch.setattr(TableOperator, "copy", failing_once)
    tables = "customers: {}, orders: {incremental: append, check_column: id}, tmp_1: {if_exists: append}"
    run = run_file(tables, dag="default_args: {retries: 1, retry_delay: 0}")
    assert (run.state, run.tries["copy", 0]) == ("success", 2)
    assert (ids_in("lake/orders"), ids_in("lake/tmp_1")) == ([1, 2, 3], [1])
    assert rows_in("lake/customers") == [(1, "hunter2"), (2, "letmein")]
