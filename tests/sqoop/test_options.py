"""From flags and JDBC URLs to the engine's options."""

import shlex

import pytest

from airflow_provider_sqoopy.cli.terminal import in_flags
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.options import Throttle
from airflow_provider_sqoopy.sqoop.command import parse
from airflow_provider_sqoopy.sqoop.jdbc.mysql import mysql_settings
from airflow_provider_sqoopy.sqoop.jdbc.url import endpoint_of, parse_url, without_password
from airflow_provider_sqoopy.sqoop.tasks import task_for

LAST_MODIFIED = "--incremental lastmodified --check-column at --merge-key id"
STANZA = """--hcatalog-storage-stanza 'stored as orc tblproperties ("orc.compress"="SNAPPY")'"""


def options(line):
    return task_for(parse(shlex.split(line))).options


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {"target_dir": "t", "if_exists": None, "num_mappers": None, "tinyint1_is_bit": True}),
        ("-m 0 --append", {"num_mappers": None, "if_exists": "append"}),
        ("-fs hdfs://nn/ --target-dir /a", {"target_dir": "hdfs://nn/a"}),
        ("-- --schema s", {"table": "s.t"}),
        ("--connect jdbc:mysql://h/d?tinyInt1isBit=false", {"tinyint1_is_bit": None}),
        ("--as-avrodatafile", {"file_format": "avro", "compression": "none"}),
        ("--as-avrodatafile -z", {"compression": "deflate"}),
        ("--as-textfile --as-parquetfile", {"file_format": "parquet", "compression": None}),
        ("--compression-codec org.apache.hadoop.io.compress.SnappyCodec", {"compression": "snappy"}),
        ("-Dmapred.output.compress=true", {"compression": "gzip"}),
        ("--map-column-java 'a=decimal(18,2),b=Long'", {"map_column": {"a": "decimal(18,2)", "b": "bigint"}}),
        ("--map-column-java a=String,b=java.sql.Date", {"map_column": {"a": "string", "b": "date"}}),
        ("--rows-per-second 5", {"throttle": Throttle(rows_per_second=5)}),
        ("--hive-import --target-dir /tmp/x --delete-target-dir", {"hive_table": "t", "if_exists": "append"}),
        (
            "--hive-import --map-column-hive 'a=DECIMAL(9,2),b=DECIMAL(1%2C0)'",
            {"map_column_hive": {"a": "DECIMAL(9,2)", "b": "DECIMAL(1,0)"}},
        ),
        (
            f"--hcatalog-table h --create-hcatalog-table {STANZA}",
            {"file_format": "orc", "compression": "snappy"},
        ),
        (LAST_MODIFIED, {"merge_key": ["id"]}),
        (f"{LAST_MODIFIED} --append", {"merge_key": ["id"], "if_exists": None}),
    ],
)
def test_import_flags(flags, expected):
    found = options(f"import --table t {flags}")
    assert {name: found.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("flags", "delimiter"),
    [("", "\x01"), ("--escaped-by '\\\\'", ","), ("--fields-terminated-by '\\t'", "\t")],
)
def test_any_delimiter_flag_ends_hives_defaults(flags, delimiter):
    assert options(f"import --table t --hive-import {flags}")["file_format"].fields_terminated_by == delimiter


@pytest.mark.parametrize(
    ("flags", "mode"),
    [
        ("--update-mode allowinsert", None),
        ("-update-key a,b", "update"),
        ("--update-key a --update-mode allowinsert", "upsert"),
    ],
)
def test_export_modes(flags, mode):
    assert options(f"export --table t --export-dir d {flags}").get("mode") == mode


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("import", "needs --table"),
        ("import --table t --query q", "--query cannot be used with --table"),
        ("import --query q", "needs --target-dir"),
        ("import --query q --hive-import", "needs --hive-table"),
        ("import --table t --target-dir ''", "needs --target-dir"),
        ("import --table t --check-column c", "only with --incremental"),
        ("import --table t --incremental append --check-column c --hive-overwrite", "cannot be used with"),
        ("import --table t --hive-import --hive-partition-key k", "needs --hive-partition-value"),
        (
            "import --table t --hive-import --delete-target-dir --target-dir /w/a.db/t/",
            "add --hive-overwrite",
        ),
        ("import --table t --hcatalog-table h --hive-drop-import-delims", "applies to text"),
        (
            "import --table t --hcatalog-table h --create-hcatalog-table --hcatalog-storage-stanza x",
            "STORED AS",
        ),
        ("import --table t --map-column-java a=Thing", "no type Thing"),
        ("import --table t -m many", "whole number"),
        ("import --table t -Dmapreduce.output.basename=x", "is not supported"),
        ("import --table t --direct -- --where=x", "--where after -- is not supported"),
        ("export --table t", "needs --export-dir"),
        (
            "export --table t --hcatalog-table h --hcatalog-partition-keys a,b --hcatalog-partition-values 1",
            "each",
        ),
    ],
)
def test_refused_combinations(line, message):
    with pytest.raises(OptionError, match=message):
        options(line)


@pytest.mark.parametrize(
    ("url", "mode"),
    [
        ("mysql://h/d", "PREFERRED"),
        ("mysql://h/d?useSSL=false", "DISABLED"),
        ("mysql://h/d?useSSL=false&requireSSL=true", "VERIFY_CA"),
        ("mysql://h/d?useSSL=true", "VERIFY_CA"),
        ("mysql://h/d?useSSL=true&verifyServerCertificate=true", "VERIFY_CA"),
        ("mysql://h/d?useSSL=true&verifyServerCertificate=false", "REQUIRED"),
        ("mysql://h/d?useSSL=false&sslMode=verify_identity", "VERIFY_IDENTITY"),
        ("mysql://h/d?trustCertificateKeyStoreUrl=file:/ca.pem", "VERIFY_CA"),
        ("mariadb://h/d?useSsl=true", "VERIFY_IDENTITY"),
        ("mariadb://h/d?useSsl&trustServerCertificate=true", "REQUIRED"),
        ("mariadb://h/d?sslMode=verify-full", "VERIFY_IDENTITY"),
    ],
)
def test_tls_is_never_weaker_than_in_todays_driver(url, mode):
    assert mysql_settings(parse_url(f"jdbc:{url}")).tls.mode == mode


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mysql://u:s3cret@h/d", "needs a JDBC URL"),
        ("jdbc:oracle:thin:u/s3cret@h", "no driver for jdbc:oracle"),
        ("jdbc:mysql://(host=a,password=s3cret)/d", "only host and port"),
        ("jdbc:mysql://h:99999/d", "name its server"),
        ("jdbc:mysql://h/d?password=a&s3cret", "not supported"),
        ("jdbc:mysql://h/d?padCharsWithSpace=true", "only as padCharsWithSpace=false"),
        ("jdbc:mysql://h/d?zeroDateTimeBehavior=round", "zero date"),
        ("jdbc:mysql://h/d?useSSL=maybe", "true or false"),
        ("jdbc:mysql://h/d?sslMode=high", "sslMode must be"),
        ("jdbc:mysql://h/d?tlsVersions=SSLv3", "not a version of TLS"),
        ("jdbc:mysql://h/d?trustCertificateKeyStoreUrl=file:a.jks", "keytool"),
    ],
)
def test_refused_urls(url, message):
    with pytest.raises(OptionError, match=message) as caught:
        mysql_settings(parse_url(url))
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "jdbc:mysql://[::1]:7/d?user=u&password=s3%3Bcret",
        "jdbc:postgresql://u:s3%3Bcret@[::1]:7/d",
        "jdbc:sqlserver://[::1]:7;password={s3;cret};databaseName=d;username=u",
    ],
)
def test_credentials_in_urls(url):
    endpoint = endpoint_of(parse(["eval", "--connect", url]))
    assert (endpoint.host, endpoint.port, endpoint.database) == ("::1", 7, "d")
    assert (endpoint.user, endpoint.password) == ("u", "s3;cret")
    assert "cret" not in without_password(url) + repr(endpoint)
    assert endpoint_of(parse(["eval", "--connect", without_password(url)])).user == "u"


def test_messages_name_flags_but_leave_data_alone():
    message = """Column 'split_by' in /a/target_dir: set split_by, map_column or if_exists="append"."""
    assert in_flags(message, parse(["import"])) == (
        "Column 'split_by' in /a/target_dir: set --split-by, --map-column-java or --append."
    )
