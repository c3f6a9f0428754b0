import datetime as dt
import json
import random
import re
import runpy
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from airflow_provider_sqoopy.sqoop.translate.bash import loops
from tests.cli.conftest import db_flags, lines_in
from tests.services.mysql import PASSWORD, USER
from tests.services.process import LOOPBACK
from tests.sqoop.translate.conftest import DB, IMPORT, rendered

MOMENT = dt.datetime(2024, 3, 1, 0, 6, tzinfo=dt.UTC)


def client_flags(database):
    return f"-h {LOOPBACK} -P {database.server.port} -u {USER} -p{PASSWORD} {database.name}"


def on_connection(dag, database):
    (conn_id,) = set(re.findall(r'conn_id="\w+"', dag))
    return dag.replace(conn_id, f'conn_id="{database.conn_id}"')


def test_a_script_becomes_tasks_in_order(translate):
    Path("db.env").write_text(f'PW=s3cret\nexport DB="{DB.replace("s3cret", "$PW")}"\n')
    Path("options").write_text("export\n--table\nr\n")
    script = r"""#!/bin/bash
        set -eu
        . /etc/profile
        source "$(dirname "$0")/db.env"
        die() { echo "$1" >&2; exit 1; }
        load() {
            local table=$1
            $SQOOP_HOME/bin/sqoop import $DB --table $table --target-dir /raw/\
$table "${MORE[@]}" >> $LOG 2>&1
        }
        MORE=(--where "a = 'b c'")
        hadoop fs -rm -r -f /raw/b/
        for table in a b; do load $table || die "failed"; done
        if [ $? -ne 0 ]; then exit 1; fi
        sqoop eval $DB -e "DELETE FROM r" && sqoop --options-file options $DB --export-dir /r | tee -a log
    """
    outcome = translate("\ufeff" + script.replace("\n", "\r\n"), "--cron '6 * * * *' --storage-conn-id hdfs")
    first, second, third, fourth = outcome.dag.tasks
    assert [task.task_id for task in outcome.dag.tasks] == ["import_a", "import_b", "eval", "export_r"]
    assert [task.upstream_list for task in outcome.dag.tasks] == [[], [first], [second], [third]]
    assert (first.target_dir, first.where, first.if_exists) == ("/raw/a", "a = 'b c'", None)
    assert (second.if_exists, third.sql) == ("overwrite", "DELETE FROM r")
    assert (fourth.conn_id, fourth.storage_conn_id) == ("shop", "hdfs")
    assert "shop: mysql, host h, port 3306, schema shop, login u" in outcome.out
    assert 'CronTriggerTimetable("6 * * * *"' in outcome.out


def test_dates_are_in_the_scripts_zone(translate):
    dag = translate(f"export TZ=America/Lima\n{IMPORT} --table t --where $(date +%FT%H)").dag
    assert rendered(dag, "where", MOMENT) == ["2024-02-29T19"]


@pytest.mark.parametrize("seed", range(5))
def test_text_stays_text(seed, translate):
    rng = random.Random(seed)
    marks = [
        '"',
        "'",
        '"""',
        "\\",
        "\n",
        "{",
        "}",
        "{{",
        "{%",
        "{#",
        "$x",
        "`",
        "é",
        "\x01",
        "\u2028",
        " ",
        "%s",
    ]
    texts = [["a" + "".join(rng.choices(marks, k=5)) for _ in "ab"] for _ in range(20)]
    lines = [f"{IMPORT} --table t --where {shlex.quote(a)}$(date +%Y){shlex.quote(b)}z" for a, b in texts]
    assert rendered(translate("\n".join(lines)).dag, "where") == [f"{a}2024{b}z" for a, b in texts]


def test_nothing_is_run_and_nothing_is_dropped(translate):
    Path("ready").write_text("yes")
    Path("last_id").write_text("17\n")
    lines = {
        "touch ran": "The file ran is written",
        "python notify.py s3cret": "python is not translated",
        "top=$(curl example)": "curl is not translated",
        f"{IMPORT} --table t --where $top": "needs the output of curl on line 3",
        "sqoop import $DB --table t": "-D DB=VALUE",
        f"{IMPORT} --table t --target-dir /raw/$1": "the script's argument $1",
        f"load() {{ {IMPORT} --table t --target-dir /raw/$1; }}; load $2": "the script's argument $1",
        f"{IMPORT} --table t --as-sequencefile": "--as-sequencefile is not supported",
        f"if [ -f x ]; then {IMPORT} --table t; fi": "cannot be decided",
        "[ -f ready ] || exit 1": "cannot be decided",
        "hdfs dfs -test -e /in/_SUCCESS || exit 1": "depends on what is in the store",
        f"[ $(date +%d) = 01 ] && {IMPORT} --table monthly": "depends on the date",
        f"case $a in b) {IMPORT} --table t;; esac": "-D a=VALUE",
        f"for t in /data/*.sql; do {IMPORT} --table $t; done": "files that match a pattern",
        f"for t in $(sqoop list-tables {DB}); do {IMPORT} --table t; done": "rounds are not known",
        "while [ ! -f arrived ]; do sleep 5; done": "rounds are not known",
        f"while true; do {IMPORT} --table t; done": "never ends",
        f"for t in $(cat absent); do {IMPORT} --table $t; done": "loop over absent",
        f"{IMPORT} --table t || mail -s failed root": "only after a failure",
        f"{IMPORT} --table t; rc=$?; [ $rc -eq 0 ] || hive -e 'DROP TABLE t'": "only after a failure",
        "trap 'hive -e \"DROP TABLE t\"' ERR": "only after a failure",
        f"sqoop eval {DB} -e 'SELECT 1' > top.txt": "may not be a log",
        "hive -e 'SELECT 1' | sed s/a/b/ > /data/out/report": "may not be a log",
        f'{IMPORT} --table t --where "id > $(cat last_id)"': "the contents of last_id",
        "date +%F > last_id": "from one run to the next",
        'hive -e "SET fs.s3a.secret.key=s3cret"': "seems to hold a password",
        "spark-submit job.py --password s3cret": "seems to hold a password",
        "hive -e \"LOAD DATA LOCAL INPATH 'a' INTO TABLE t\"": "names a local file",
        "sqoop job --exec unknown": "is not known",
        f"sqoop job --create j -- import {DB} --table t$(date +%F); sqoop job --exec j": "keeps the date",
        f"{IMPORT} --table t --where $(date -d '2024-01-01 10:00 -1 day' +%F)": "the output of date",
        f"d=$(date +%F); {IMPORT} --table t --where ${{d/01/x}}": "the value computed",
        f"{IMPORT} --table t --where $(echo select * from t)": "unquoted pattern",
        "n=$(mysql -Ne 'SELECT 1'); [ -n \"$n\" ] && exit 0": "the result of the query",
        "hdfs dfs -rm -r /x/$n": "the result of the query",
        f"{IMPORT} --table t --where \"$(mysql -e 'SELECT 1')\"": "the output of mysql",
        '[ "$STAGE" = live ] || exit 0': "-D STAGE=VALUE",
        '[ -n "$PAUSED" ] && exit 1': "-D PAUSED=VALUE",
        f"hive -e \"SELECT 1 WHERE dt='a'\"; {IMPORT} --table t --target-dir /x/dt=$dt": "-D dt=VALUE",
        f"day=${{day//-/}}; {IMPORT} --table t --target-dir /x/$day": "the value computed",
        "echo ok > /flags/access_log.done": "may not be a log",
        "hive -e 'SELECT 1' > a.csv; hdfs dfs -put *.csv /in; rm a.csv": "reads a file that is written",
        "{ hive -e 'SELECT 1'; hive -e 'USE a'; } > b.csv": "b.csv is written",
        f"{IMPORT} --table t | tee a.log; [ ${{PIPESTATUS[0]}} = 0 ] || hive -e 'USE a'": "after a failure",
        "if [ -f needed ]; then . needed; else exit 1; fi": "Cannot read",
        f'{IMPORT} --table t --where $(date -d "2024-01-05 -$(date +%d) days" +%F)': "the output of date",
        "f() { f; }; f": "nested more than",
    }
    reported = translate("\n".join(lines), status=1).err.splitlines()
    for number, reason in enumerate(lines.values(), 1):
        assert any(f"job.sh, line {number}: " in line and reason in line for line in reported), reason
    assert not Path("ran").exists()


def test_an_incomplete_dag_loads_only_once_its_list_is_emptied(translate):
    outcome = translate("hive -e 'DROP DATABASE shop CASCADE'\nrestore_it", status=1)
    (entry,) = (line for line in outcome.out.splitlines() if "restore_it is not translated" in line)
    Path("job.py").write_text(outcome.out.replace(entry, ""))
    assert [task.sql for task in runpy.run_path("job.py")["dag"].tasks] == [["DROP DATABASE shop CASCADE"]]


@pytest.mark.parametrize(
    ("script", "flags", "message"),
    [
        ("echo a\necho 'b", "", "Line 2 is not valid shell"),
        ("if true; then\necho a", "", "Line 1 is not valid shell: what starts there lacks its fi"),
        (f"{IMPORT} --table t \\ \n --where a", "", "space after its backslash"),
        ("{ " * 200 + "a; " + "}; " * 200, "", "nested more than"),
        ("echo " + "$(" * 500, "", "nested more than"),
        ("for a in {1..999}; do for b in {1..999}; do c=1; done; done", "", "100,000 statements"),
        ("a=aaaa; for n in {1..40}; do a=$a$a; done", "", "longer than"),
        ("while true; do n=$((n + 1)); done", "", "has not ended after 5,000 rounds"),
        ("echo a", "", "no call to Sqoop"),
        (f"hive -e 'USE a'; [ $# = 1 ] || exit 2; {IMPORT} --table $1", "", "give them after --"),
        (f"{IMPORT} --table t", "--cron hourly", "five fields"),
        (f"{IMPORT} --table t", "--timezone Mars", "not a time zone"),
        (f"{IMPORT} --table t --where 北京".encode("gbk"), "", "is not UTF-8"),
    ],
    ids=range(13),
)
def test_refusals(script, flags, message, translate):
    assert message in translate(script, flags, status=1).err


def test_lzop_is_kept_for_text_and_is_snappy_for_parquet(translate):
    line = f"{IMPORT} --table t --compress --compression-codec lzop"
    assert rendered(translate(f"{line}\n{line} --as-parquetfile").dag, "compression") == ["lzop", "snappy"]


def test_comments_and_messages_need_not_be_utf_8(translate):
    Path("q.hql").write_bytes("-- 查询\nSELECT 1".encode("gbk"))
    script = f'# 导入订单\necho "开始"\n{IMPORT} --table t # 表\nhive -f q.hql'.encode("gbk")
    assert len(translate(script).dag.tasks) == 2


def test_arguments_choose_the_branch_and_a_date_follows_the_run(translate):
    script = f"""
        day=${{2:-$(date -d yesterday +%F)}}
        load() {{ {IMPORT} --table $1 --where "$day $3 $REGION"; }}
        case $1 in orders) load orders;; all) load orders; load users x $3;; *) echo usage; exit 1;; esac
    """

    def filters(arguments):
        return rendered(translate(script, f"-D REGION=eu -- {arguments}").dag, "where", MOMENT)

    assert filters("orders") == ["2024-02-29  eu"]
    assert filters("all 2019-05-05 20190503") == ["2024-03-01  eu", "2024-03-01 20240228 eu"]
    assert filters("orders '$(date -d \"2 days ago\" +%Y/%m/%d)'") == ["2024/02/28  eu"]
    assert filters("orders '$(echo 2019-05-05)'") == ["2019-05-05  eu"]
    assert "Check its arguments" in translate(script, "-- other", status=1).err


def test_checks_and_housekeeping_need_no_task(translate):
    Path("db.conf").write_text("table=orders\n")
    dag = translate(f"""
        set -euo pipefail
        cd "$(dirname "$(readlink -f "$0")")"; pushd . > /dev/null
        [ -f db.conf ] || {{ echo "no settings"; exit 1; }}
        [ -z "$DB_PASSWORD" ] && exit 1
        table=$(grep ^table db.conf | cut -d= -f2); start=$(date +%s); log=/var/log/etl/$(date +%F).log
        if [ ! -d /var/log/etl ]; then mkdir -p /var/log/etl; fi
        exec >> $log 2>&1
        if hdfs dfs -test -e /raw/$table; then hdfs dfs -rm -r -skipTrash /raw/$table; else echo new; fi
        hdfs dfs -mkdir -p /raw
        for try in 1 2 3; do {IMPORT} --table $table --target-dir /raw/$table && break; sleep 60; done
        hdfs dfs -ls /raw/$table | while read line; do echo "$line"; done
        rm -f *.java; popd; find /var/log/etl -mtime +7 -delete
        command -v sqoop > /dev/null || exit 1; echo done | tee -a "$LOG_FILE"
        echo "took $(( $(date +%s) - start )) s on $(hostname)"
    """).dag
    assert [(task.table, task.if_exists) for task in dag.tasks] == [("orders", "overwrite")]
    assert dag.tasks[0].storage_conn_id == "hdfs_default"


def test_branches_that_differ_only_in_mappers_take_the_fewer(translate):
    dag = translate(f"""
        if sqoop eval {DB} -e 'DESCRIBE t' | grep -q PRI
        then {IMPORT} --table t; else {IMPORT} --table t -m 1; fi
    """).dag
    assert rendered(dag, "num_mappers") == [None, 1]


def test_a_removal_is_an_overwrite_only_if_nothing_could_tell(translate):
    dag = translate(f"""
        {IMPORT} --table a --target-dir /a; hadoop fs -rmr /a
        hdfs dfs -rm -r /b; sqoop export {DB} --table b --export-dir /b/x; {IMPORT} --table b --target-dir /b
    """).dag
    assert rendered(dag, "bash_command") == [
        None,
        "hadoop fs -rm -r -f /a",
        "hdfs dfs -rm -r -f /b",
        None,
        None,
    ]
    assert not any(rendered(dag, "if_exists"))


def test_other_cluster_programs_run_as_they_are(translate, tmp_path):
    outcome = translate(f"""
        export SPARK_CONF_DIR=/etc/spark API_TOKEN=s3cret
        {IMPORT} --table t
        $SPARK_HOME/bin/spark-submit job.py "it's $(date +%F)" *.csv
    """)
    assert rendered(outcome.dag, "bash_command", MOMENT)[1] == (
        f'cd {tmp_path} && SPARK_CONF_DIR=/etc/spark "${{SPARK_HOME:?}}"/bin/spark-submit job.py '
        """'it'"'"'s 2024-03-01' *.csv"""
    )
    assert "API_TOKEN" in outcome.out


def test_sql_clients_share_sqoops_connections(translate):
    Path("load.sql").write_text("CREATE FUNCTION f() AS $$ SELECT 1; $$; -- done;\nSELECT ';'")
    outcome = translate(f"""
        mysql -h h -uu -ps3cret shop -N -e "TRUNCATE r; # old; rows
            DELETE FROM s WHERE a = 'x;y'"
        sqoop export {DB} --table r --export-dir /r
        PGSSLMODE=verify-full PGPASSWORD=s3cret psql -h pg -U etl -f load.sql dwh
    """)
    assert rendered(outcome.dag, "conn_id") == ["shop", "shop", "dwh"]
    assert '"sslmode": "verify-full"' in outcome.out
    assert rendered(outcome.dag, "sql") == [
        ["TRUNCATE r", "DELETE FROM s WHERE a = 'x;y'"],
        None,
        ["CREATE FUNCTION f() AS $$ SELECT 1; $$", "SELECT ';'"],
    ]


def test_what_a_connection_must_keep_is_not_dropped(translate):
    outcome = translate("""
        sqoop import -D fs.s3a.server-side-encryption-algorithm=SSE-KMS -D fs.s3a.secret.key=s3cret \\
          --connect "jdbc:mysql://$HOST/x?tinyInt1isBit=false" --table t --target-dir s3a://b/t
        for db in a b; do sqoop import --connect "$(cat $db.url)" --table t --target-dir /$db; done
    """)
    assert rendered(outcome.dag, "conn_id") == ["database", "database_2", "database_3"]
    assert (outcome.dag.tasks[0].tinyint1_is_bit, outcome.dag.tasks[0].storage_conn_id) == (False, "store")
    assert '"SSE-KMS"' in outcome.out


def test_connections(translate):
    outcome = translate("""
        sqoop import --connect 'jdbc:mysql://a/shop?sslMode=VERIFY_CA&password=s3cret' --table t
        sqoop import --connect jdbc:mysql://b/shop --username s3cret --password s3cret --table t
        sqoop import --connect "jdbc:mysql://$HOST:$PORT/x" --password "$(cat .pw)" --table t
        sqoop import --driver com.microsoft.jdbc.sqlserver.SQLServerDriver --table t \\
          --connect 'jdbc:sqlserver://c;databaseName=erp;password=s3cret'
    """)
    assert [task.conn_id for task in outcome.dag.tasks] == ["shop", "shop_2", "database", "erp"]
    assert 'extra {"ssl_mode": "VERIFY_CA"}' in outcome.out
    assert "erp: mssql, host c, port 1433" in outcome.out


def test_a_file_of_tables_is_written_out(translate):
    Path("tables").write_bytes(b"a id\r\n\r\nb no\r\n")
    dag = translate(f"cat tables | while read -r t key; do {IMPORT} --table $t --split-by $key; done").dag
    assert [(task.table, task.split_by) for task in dag.tasks] == [("a", "id"), ("b", "no")]


def test_control_flow(translate):
    dag = translate(f"""
        where=outer
        quiet() {{ local where=inner; }}
        for t in a b c d; do
          [ $t = b ] && continue
          if [[ $t == d ]]; then break; fi
          quiet
          {IMPORT} --table $t --where $where
        done
    """).dag
    assert [(task.table, task.where) for task in dag.tasks] == [("a", "outer"), ("c", "outer")]


def test_the_status_of_a_stage_is_checked_like_any_other(translate):
    dag = translate(f"""
        {IMPORT} --table a 2>&1 | tee -a x.log
        if [ ${{PIPESTATUS[0]}} -ne 0 ]; then echo failed; exit 1; fi
        {IMPORT} --table b | tee -a x.log; rc=${{PIPESTATUS[0]}}; [ $rc -ne 0 ] && exit $rc
        {IMPORT} --table c
    """).dag
    assert rendered(dag, "table") == ["a", "b", "c"]


def test_optional_settings_are_read_if_they_are_there(translate, tmp_path):
    script = f"t=a; if [ -f own.conf ]; then . own.conf; fi; {IMPORT} --table $t"
    outcome = translate(script)
    assert rendered(outcome.dag, "table") == ["a"]
    assert f"translate there: {tmp_path}/own.conf" in outcome.err
    Path("own.conf").write_text("t=b")
    assert rendered(translate(script).dag, "table") == ["b"]


@pytest.mark.parametrize(
    ("client", "query", "expected"),
    [
        ("hive -S -e", "SELECT 7", "7"),
        ("hive -S -e", "SELECT 0", "0"),
        ("hive -S -e", "SELECT ''", "-1"),
        ("hive -S -e", "SELECT 1 WHERE 0", "-1"),
        ("psql -Atc", "SELECT NULL", "-1"),
    ],
)
def test_a_querys_value_has_its_default(client, query, expected, translate):
    script = f"""last=$({client} 'SELECT 1'); n=${{last:--1}}; {IMPORT} --table t --where "id > $n" """
    dag = translate(script).dag
    with closing(sqlite3.connect(":memory:")) as database:
        value = dag.tasks[0].handler(database.execute(query))
    context = {"ti": SimpleNamespace(xcom_pull=lambda task_ids: {dag.tasks[0].task_id: [value]}[task_ids])}
    assert dag.tasks[1].render_template(dag.tasks[1].where, context) == f"id > {expected}"
    assert "handler=one_value" in translate(f"{script} --target-dir /$last").out


def test_a_refusal_names_where_its_value_comes_from(translate):
    Path("lib.sh").write_text(f'load() {{ {IMPORT} --table t --where "${{1:-1=1}}"; }}')
    assert (
        "lib.sh, line 1: The command needs the value computed on line 1 of lib.sh from the output of "
        "hostname on line 3 of job.sh."
    ) in translate(". lib.sh\n\nload $(hostname)", status=1).err


def test_a_deleted_job_must_start_over_in_the_dag_too(translate):
    def script(target, before="", after=""):
        return f"""{before}
            sqoop job --delete j
            sqoop job --create j -- import {DB} --table t --incremental append --check-column id \\
              --last-value 0 --target-dir {target}
            sqoop job --exec j; {after}"""

    for lasting in (
        script("/t"),
        script("/t/$(date +%F)", after="sqoop job --exec j -- --target-dir /$(date +%F)"),
    ):
        assert "line 2: The job j is deleted" in translate(lasting, status=1).err
    assert rendered(translate(script("/t", "hdfs dfs -rm -r /t")).dag, "full_refresh") == [True]
    assert rendered(translate(script("/t/$(date +%F)")).dag, "variable") == ["sqoopy.job.j.2024-03-31"]


@pytest.mark.parametrize(
    ("before", "body", "is_chained"),
    [
        ("", "mysql -e \"CALL roll('$d')\"", True),
        ("", f"sqoop export {DB} --table t --export-dir /t/$d", True),
        ("", f"{IMPORT} --table t --where $d --append --target-dir /t", True),
        ("set -e", f"{IMPORT} --table t --target-dir /t/$d", True),
        ("trap 'exit 1' ERR", f"{IMPORT} --table t --target-dir /t/$d", True),
        ("", f"{IMPORT} --table t --target-dir /t/$d || break", True),
        ("", f"{IMPORT} --table t --target-dir /t/$d || echo failed", False),
    ],
    ids=range(7),
)
def test_dates_are_chained_if_a_failure_or_their_order_matters(before, body, is_chained, translate):
    tasks = translate(f"{before}\nfor d in 2024-01-01 2024-01-02 2024-01-03; do {body}; done").dag.tasks
    assert [task.upstream_list for task in tasks] == ([[], tasks[:1], tasks[1:2]] if is_chained else [[]])


def test_a_file_of_dates_cannot_be_chained(translate):
    Path("days").write_text("2024-01-01\n2024-01-02\n")
    script = "for d in $(cat days); do mysql -e \"CALL roll('$d')\"; done"
    assert "but no other date" in translate(script).out
    assert "stops at a failure" in translate(f"set -e; {script}", status=1).err


@pytest.mark.parametrize("days", ["$(cat days)", "$(cat elsewhere)", "2024-01-0{1..3}"])
@pytest.mark.parametrize("check", ["", "|| exit 1"])
def test_mapped_dates_stop_if_the_script_does(days, check, translate, monkeypatch):
    monkeypatch.setattr(loops, "MAX_CHAINED_DATES", 2)
    Path("days").write_text("2024-01-01\n2024-01-02\n")
    body = f"""{IMPORT} --table t --where "day = '$d'" --target-dir /t/day=$d {check}"""
    text = translate(f"for d in {days}; do {body}; done").out
    assert ("pre_execute=stop_after_failure" in text, "as_task_group" in text) == (bool(check), not check)


def test_no_date_is_loaded_after_one_has_failed(translate, run_dag, mariadb, tmp_path, monkeypatch):
    from airflow.models.taskinstance import TaskInstance

    # Unlike the scheduler, DAG.test takes the tasks of a set in the order of their hashes.
    monkeypatch.setattr(TaskInstance, "__hash__", lambda task: task.map_index + 1)
    mariadb.run("CREATE TABLE t AS SELECT 1 id")
    Path("days").write_text("2024-01-03\n2024-01-02\n2024-01-01\n")
    Path("t/2024-01-02").mkdir(parents=True)
    Path("t/2024-01-02/part-m-00000").write_text("0\n")
    outcome = translate(f"""set -e
        for d in $(cat days); do sqoop import {db_flags(mariadb)} --table t --target-dir {tmp_path}/t/$d; done
    """)
    states = run_dag(on_connection(outcome.out, mariadb)).states
    assert [states["import_t", index] for index in range(3)] == ["success", "failed", "failed"]
    assert (lines_in("t/2024-01-03"), Path("t/2024-01-01").exists()) == (["1"], False)


def test_the_dag_says_that_its_clock_stands_still(translate):
    outcome = translate(f"""
        start=$(date '+%F %T'); {IMPORT} --table t --where $(date +%F)
        mysql -e "INSERT audit VALUES ('$start', '$(date '+%F %T')')"
    """)
    assert "a start and an end are equal. This concerns: mysql." in re.sub(r"\n# +", " ", outcome.out)


def test_two_statements_at_the_start_of_a_session_are_not_run_together(translate):
    url = "jdbc:mysql://h/shop?initSql=SET @b = 2"
    assert '"SET @b = 2"' in re.sub(r"\n# +", " ", translate(f"sqoop import --connect '{url}' --table t").out)
    refused = translate(f"sqoop import --connect '{url}&sessionVariables=@a=1' --table t", status=1)
    assert "Move the settings of initSql" in refused.err


def test_hiveql(translate):
    Path("q.hql").write_text("-- it's daily; mostly\nSELECT ';', '${hivevar:d}';\n\nSELECT 2;\n")
    dag = translate("hive -S --database x --hiveconf a.b=1 --hivevar d=$(date +%Y) -f q.hql").dag
    assert rendered(dag, "sql") == [["USE x", "SET a.b=1", "SELECT ';', '2024'", "SELECT 2"]]


def test_loops_over_dates_run_as_mapped_tasks(translate, run_dag, sample_data, tmp_path):
    shop = sample_data[0]
    Path("dates.txt").write_text("2024-01-01\n2024-01-03\n")
    outcome = translate(rf"""
        DB="{db_flags(shop)}"
        for d in $(cat dates.txt); do
          sqoop import $DB --query "SELECT id FROM staff WHERE hired = '$d' AND \$CONDITIONS" \
            --target-dir {tmp_path}/a/day=$d -m 1
        done
        while read d; do
          next=$(date -d "$d +1 day" +%F)
          sqoop import $DB --table staff --columns id --where "hired >= '$d' AND hired < '$next'" \
            --target-dir {tmp_path}/b/${{d//-/}}
        done < dates.txt
        d=20240101
        while [ $d -le 20240103 ]; do
          sqoop import $DB --table staff --columns id --where "hired = $d" --target-dir {tmp_path}/c/$d
          d=$(date -d "$d 2 days" +%Y%m%d)
        done
    """)
    assert "SqlImportOperator.as_task_group(" in outcome.out
    finished = run_dag(outcome.out)
    assert finished.state == "success"
    mapped = {task for task, index in finished.states if index == 1}
    assert mapped == {"import_staff.transfer", "import_staff_2", "import_staff_3"}
    for day in ("2024-01-01", "2024-01-03"):
        expected = [str(key) for (key,) in shop.run("SELECT id FROM staff WHERE hired = %s ORDER BY id", day)]
        for folder in (f"a/day={day}", f"b/{day.replace('-', '')}", f"c/{day.replace('-', '')}"):
            assert sorted(lines_in(folder), key=int) == expected


def test_a_saved_job_is_one_increment_however_often_it_runs(translate, run_dag, sample_data, tmp_path):
    outcome = translate(f"""
        sqoop job --exec new-orders -- --target-dir {tmp_path}/orders
        sqoop job --list | grep -q new-orders ||
        sqoop job --meta-connect jdbc:hsqldb:hsql://m/sqoop --create new-orders \\
          -- import {db_flags(sample_data[0])} \\
          --table orders --columns id --incremental append --check-column id --last-value 3098
        for n in 2 3; do sqoop job --exec new-orders -- --target-dir {tmp_path}/orders; done
    """)
    finished = run_dag(outcome.out)
    assert [finished.xcom(f"new_orders{n}")["rows"] for n in ("", "_2", "_3")] == [2, 0, 0]
    assert lines_in("orders") == ["3099", "3100"]


def test_dated_partitions_share_a_position_unless_each_has_a_last_value(translate):
    line = f"{IMPORT} --incremental append --check-column at --hive-import --hive-partition-key dt"
    line += " --hive-partition-value $1"
    dag = translate(f"{line} --table a\n{line} --table b --last-value $1", "--dag-id d -- 2020-01-01").dag
    assert rendered(dag, "variable", MOMENT) == [None, "sqoopy.d.import_b.2024-03-01"]


def test_a_dated_last_value_works_every_day(translate, run_dag, mariadb, tmp_path):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME)")
    line = f'sqoop import {db_flags(mariadb)} --table t --check-column at --last-value "$d 00:00:00"'
    outcome = translate(
        f"""
        d=$(date -d yesterday +%F)
        {line} --incremental lastmodified --merge-key id --target-dir file://{tmp_path}/x/$d
        hdfs dfs -rm -r file://{tmp_path}/latest
        {line} --incremental append --target-dir file://{tmp_path}/latest
        """,
        f"--dag-id {mariadb.name}",
    )
    for day in (1, 2):
        mariadb.run(f"INSERT t VALUES ({day}, '2024-05-0{day} 12:00:00')")
        dag = on_connection(outcome.out, mariadb)
        assert run_dag(dag, logical_date=dt.datetime(2024, 5, day + 1, tzinfo=dt.UTC)).state == "success"
        assert lines_in(f"x/2024-05-0{day}") == lines_in("latest") == [f"{day},2024-05-0{day} 12:00:00.0"]


def test_a_querys_one_value_goes_on_by_xcom(translate, run_dag, mariadb, tmp_path):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME); CREATE TABLE done (at DATETIME)")
    mariadb.run("INSERT t VALUES (1, '2024-01-01 10:00'), (2, '2024-01-02 10:00')")
    outcome = translate(f"""
        last=$(mysql {client_flags(mariadb)} -e "SET @a = 1; SELECT MAX(at) FROM done" | tail -1)
        if [ -z "$last" ]; then echo "no answer"; exit 1; fi
        sqoop import {db_flags(mariadb)} --table t --columns id --where "at > '$last'" \\
          --target-dir {tmp_path}/t
    """)
    dag = on_connection(outcome.out, mariadb)
    assert run_dag(dag).states == {("mysql", -1): "failed", ("import_t", -1): "upstream_failed"}
    mariadb.run("INSERT done VALUES ('2024-01-01 10:00')")
    assert (run_dag(dag).state, lines_in("t")) == ("success", ["2"])


def test_a_default_stands_in_for_no_row_but_not_for_the_word_null(translate, run_dag, mariadb, tmp_path):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT t VALUES (1), (2); CREATE TABLE done LIKE t")
    outcome = translate(f"""
        last=$(mysql {client_flags(mariadb)} -Ne "SELECT MAX(id) FROM done")
        sqoop import {db_flags(mariadb)} --table t --where "id > ${{last:-1}}" --target-dir {tmp_path}/t
    """)
    dag = on_connection(outcome.out, mariadb)
    assert run_dag(dag).states == {("mysql", -1): "failed", ("import_t", -1): "upstream_failed"}
    assert (run_dag(dag.replace("MAX(id)", "id")).state, lines_in("t")) == ("success", ["2"])


def test_all_tables_their_schemas_and_a_merge(translate, run_dag, mariadb, tmp_path):
    mariadb.run("CREATE TABLE a (id INT PRIMARY KEY, v TEXT); INSERT a VALUES (1, 'old'), (2, 'kept')")
    mariadb.run("CREATE TABLE `b b` AS SELECT * FROM a; CREATE TABLE c LIKE a")
    outcome = translate(f"""
        DB="{db_flags(mariadb)}"; root=file://{tmp_path}
        sqoop import-all-tables $DB --exclude-tables c --as-avrodatafile --warehouse-dir $root/raw --outdir o
        hdfs dfs -mkdir $root/schemas; hdfs dfs -put o/*.avsc $root/schemas
        mysql {client_flags(mariadb)} -e "UPDATE a SET v = 'new' WHERE id = 1"
        sqoop import $DB --table a --where 'id = 1' --as-avrodatafile --target-dir $root/new
        sqoop codegen $DB --table a
        sqoop merge --new-data $root/new --onto $root/raw/a --target-dir $root/all --merge-key id
        sqoop export $DB --table c --export-dir $root/all
    """)
    finished = run_dag(on_connection(outcome.out, mariadb))
    assert (finished.state, finished.labels) == ("success", ["a", "`b b`"])
    assert mariadb.run("SELECT * FROM c ORDER BY id") == [(1, "new"), (2, "kept")]
    assert sorted(path.name for path in Path("schemas").iterdir()) == ["a.avsc", "b b.avsc"]
    assert [field["name"] for field in json.loads(Path("schemas/a.avsc").read_text())["fields"]] == [
        "id",
        "v",
    ]


@pytest.mark.hive
def test_rollup_scripts_become_one_dag(sqoopy, run_dag, sample_data, hive2, add_connection):
    reports = sample_data[1]
    add_connection("hiveserver2_default", **hive2.server.server_connection())
    totals = "page_views bigint, visitors bigint, views_per_visitor double, addresses bigint"
    keys = {"d": "log_date", "h": "log_date,log_hour", "m": "log_date,log_hour,log_minute"}
    for unit, key in keys.items():
        hive2.sql(f"CREATE TABLE visits_{unit} ({key.replace(',', ' string, ')} string, {totals})")
        Path(f"{unit}.sh").write_text(rf"""
day=$(date -d "1 hour ago" +%F)
hive <<END
USE {hive2.name};
INSERT OVERWRITE TABLE visits_{unit} SELECT '$day', {"23, " * key.count(",")} 7, 0, NULL, 3;
END
sqoop-export {db_flags(reports)} --table visits_{unit} --update-key {key} --update-mode allowinsert \
  --export-dir {hive2.location}/visits_{unit} --input-fields-terminated-by '\001';
""")
    assert (
        run_dag(sqoopy("translate d.sh h.sh m.sh --cron '6 * * * *'").out, logical_date=MOMENT).state
        == "success"
    )
    for unit in keys:
        assert reports.run(f"SELECT log_date, page_views, views_per_visitor FROM visits_{unit}") == [
            (dt.date(2024, 2, 29), 7, None)
        ]
