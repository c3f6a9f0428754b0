"""The connection types that Airflow's UI offers, and what its Test button says of each."""

import re
import sqlite3
from importlib import metadata
from pkgutil import resolve_name

import pytest

from airflow_provider_sqoopy.hooks.forms import FORMS
from airflow_provider_sqoopy.provider_info import get_provider_info
from tests.helpers import REPOSITORY
from tests.services.process import LOOPBACK, free_port


def offered():
    return {entry["connection-type"]: entry for entry in get_provider_info()["connection-types"]}


@pytest.fixture
def press_test(monkeypatch, add_connection):
    """Tests a connection as Airflow does where none of its own providers is installed."""
    with monkeypatch.context() as bare:
        bare.setattr(metadata, "distributions", lambda name: [])
        types = offered()

    def press(conn_type, **fields):
        hook = resolve_name(types[conn_type]["hook-class-name"])
        assert (hook.conn_type, hook.hook_name) == (conn_type, types[conn_type]["hook-name"])
        assert "get_ui_field_behaviour" in vars(hook)
        conn_id = add_connection("tested", conn_type=conn_type, **fields)
        return hook(**{hook.conn_name_attr: conn_id}).test_connection()

    return press


def fields_of(place):
    from airflow.sdk import BaseHook

    found = BaseHook.get_connection(place.conn_id)
    names = ("conn_type", "host", "port", "login", "password", "schema")
    return {name: getattr(found, name) for name in names} | {"extra": found.extra_dejson}


def test_every_type_that_the_manual_names_is_offered():
    from airflow.api_fastapi.core_api.services.ui.connections import HookMetaService

    table = (REPOSITORY / "docs/connections.md").read_text().split("\n\n")[2]
    named = {name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert set(FORMS) <= named <= {form.connection_type for form in HookMetaService.hook_meta_data()}


def test_airflows_own_hooks_are_never_displaced():
    from airflow.providers.apache.hdfs.hooks.webhdfs import WebHDFSHook
    from airflow.providers.microsoft.mssql.hooks.mssql import MsSqlHook
    from airflow.providers_manager import ProvidersManager

    theirs = {
        entry["connection-type"]
        for name, provider in ProvidersManager().providers.items()
        for entry in provider.data.get("connection-types", ())
        if name != "airflow-provider-sqoopy"
    }
    assert {"mysql", "webhdfs"} <= theirs
    assert theirs & set(offered()) == {"mssql", "webhdfs"}
    assert issubclass(resolve_name(offered()["mssql"]["hook-class-name"]), MsSqlHook)
    assert issubclass(resolve_name(offered()["webhdfs"]["hook-class-name"]), WebHDFSHook)


def test_the_ui_is_given_labels_and_hints():
    from airflow.api_fastapi.core_api.services.ui.connections import HookMetaService

    forms = {form.connection_type: form for form in HookMetaService.hook_meta_data()}
    hdfs = forms["hdfs"].standard_fields
    assert (hdfs.host.title, hdfs.host.placeholder, hdfs.password.hidden) == ("NameNodes", "nn1,nn2", True)
    assert forms["webhdfs"].standard_fields.port.placeholder == "9870"
    assert forms["mssql"].standard_fields.port.placeholder == "1433"
    assert forms["aws"].standard_fields.url_schema.title == "Bucket"


@pytest.mark.parametrize("conn_type", FORMS)
def test_a_form_left_empty_means_the_defaults(conn_type, add_connection):
    """The UI saves each field that is left empty, as null."""
    form = FORMS[conn_type]
    hook = resolve_name(f"airflow_provider_sqoopy.hooks.connection_types:{form.hook}")
    fields = {"conn_type": conn_type, **({"host": "x"} if "host" in form.fields else {})}
    plain = hook(add_connection("c", **fields)).get_conn()
    saved = hook(add_connection("c", **fields, extra=dict.fromkeys(form.extras))).get_conn()
    assert getattr(saved, "label", saved) == getattr(plain, "label", plain)


def test_mysql(press_test, mariadb):
    mariadb.run("CREATE TABLE t (id INT)")
    good = mariadb.connection()
    label = f"mysql://{LOOPBACK}:{mariadb.server.port}/{mariadb.name}"
    assert press_test(**good) == (True, f"{label} has 1 table for this account.")
    assert press_test(**good | {"schema": None})[0]
    works, message = press_test(**good | {"password": "not-the-password"})
    assert (works, "Access denied" in message, "not-the-password" in message) == (False, True, False)


def test_sqlite(press_test, tmp_path):
    file = tmp_path / "a.db"
    assert press_test("sqlite", host=str(file))[0] is file.exists() is False
    sqlite3.connect(file).execute("CREATE TABLE t (id INT)").connection.close()
    assert press_test("sqlite", host=str(file)) == (True, f"sqlite://{file} has 1 table for this account.")


@pytest.mark.parametrize("kind", ["hdfs", "webhdfs", "s3"])
def test_a_store(press_test, new_place, kind):
    place = new_place(kind)
    assert press_test(**fields_of(place)) == (True, f"Reached {place.url.rpartition('/')[0]}/")


def test_a_wrong_key_or_bucket(press_test, s3):
    good = {
        "login": s3.key,
        "password": s3.secret,
        "schema": s3.bucket,
        "extra": {"endpoint_url": s3.endpoint},
    }
    for change, cause in [
        ({"password": "wrong"}, "Check the credentials"),
        ({"schema": "no-such-bucket"}, "no-such-bucket"),
        ({"schema": None}, "Fill in Bucket"),
    ]:
        works, message = press_test("aws", **good | change)
        assert (works, cause in message) == (False, True), message


@pytest.mark.parametrize("has_port", [True, False])
def test_sql_server_says_in_plain_words_what_it_cannot_reach(add_connection, monkeypatch, has_port):
    from airflow.sdk import BaseHook

    port = free_port()
    monkeypatch.setattr("airflow_provider_sqoopy.hooks.dbapi.SQL_SERVER_PORT", port)
    fields = {"host": LOOPBACK, "login": "u", "password": "p", "schema": "shop"}
    conn_id = add_connection("erp", conn_type="mssql", **fields, port=port if has_port else None)
    works, message = BaseHook.get_connection(conn_id).get_hook().test_connection()
    assert not works
    assert re.fullmatch(
        rf"Cannot connect to mssql://{LOOPBACK}:{port}/shop: Unable to .*Connection refused.*\. Check .*",
        message,
    )


def test_the_metastore(press_test, hive2):
    works, message = press_test(**hive2.server.metastore_connection())
    assert works
    assert re.fullmatch(r"The metastore has \d+ databases\.", message)


@pytest.mark.parametrize("conn_type", ["mysql", "hive_metastore", "iceberg"])
def test_a_server_that_is_not_there_is_named(press_test, conn_type):
    port = free_port()
    host = f"http://{LOOPBACK}" if conn_type == "iceberg" else LOOPBACK
    works, message = press_test(conn_type, host=host, port=port)
    assert (works, LOOPBACK in message) == (False, True), message
