"""TLS, authentication and the extras of a connection."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from airflow_provider_sqoopy.engine.databases.sql import sql
from airflow_provider_sqoopy.engine.errors import OptionError, PermanentError
from airflow_provider_sqoopy.hooks.database import database_from
from airflow_provider_sqoopy.sqoop.command import parse
from airflow_provider_sqoopy.sqoop.connection_extra import connection_extra
from airflow_provider_sqoopy.sqoop.jdbc.url import endpoint_of
from tests.helpers import ids_in, rows_in, run_import
from tests.services.certificates import make_certificate
from tests.services.mysql import QUICK, MySqlServer


@pytest.fixture(scope="module")
def secured():
    with tempfile.TemporaryDirectory(prefix="sqoopy-") as folder:
        pem, key = str(make_certificate(Path(folder))), f"{folder}/key.pem"
        options = (*QUICK, f"--ssl-ca={pem}", f"--ssl-cert={pem}", f"--ssl-key={key}")
        with MySqlServer(folder, options=options) as server:
            db = server.new_database()
            db.run("""CREATE USER certified REQUIRE X509; GRANT SELECT ON *.* TO certified;
                CREATE TABLE t (id INT PRIMARY KEY, pad TEXT) SELECT seq id, REPEAT('x', 900) pad
                FROM seq_1_to_9000""")
            db.pem, db.key = pem, key
            yield db


@pytest.fixture
def connect(add_connection):
    return lambda db, **fields: database_from(add_connection("c", **db.connection(**fields)))


def cipher(database):
    with closing(database.connect()) as session:
        return session.fetch(sql("SHOW STATUS LIKE 'Ssl_cipher'"))[0][1]


def test_rows_cross_verified_tls_with_a_client_certificate(secured, connect, target):
    ssl = {"ca": secured.pem, "cert": secured.pem, "key": secured.key}
    extra = {"ssl": ssl, "ssl_mode": "VERIFY_IDENTITY"}
    run_import(connect(secured, login="certified", password="", extra=extra), target)
    assert ids_in(target) == list(range(1, 9001))
    with pytest.raises(PermanentError, match="Access denied"):
        cipher(connect(secured, login="certified", password=""))


def test_tls_is_used_where_it_is_offered_unless_it_is_turned_off(secured, connect):
    assert cipher(connect(secured))
    assert not cipher(connect(secured, extra={"ssl_mode": "disabled"}))


def test_another_authoritys_certificate_is_refused(secured, connect, tmp_path):
    other = str(make_certificate(tmp_path))
    for extra in ({"ssl": {"ca": other}}, {"ssl": f'{{"ca": "{other}"}}'}, {"ssl_ca": other}):
        with pytest.raises(PermanentError, match="certificate was refused"):
            cipher(connect(secured, extra=extra))


@pytest.mark.parametrize("extra", [{"ssl_mode": "REQUIRED"}, {"ssl": "true"}, {"ssl_verify_cert": True}])
def test_tls_is_never_downgraded(mariadb, connect, extra):
    with pytest.raises(PermanentError, match="does not offer it"):
        cipher(connect(mariadb, extra=extra))


@pytest.mark.parametrize(
    "extra",
    [{"ssl_mode": "on"}, {"ssl": {"ca_file": "x"}}, {"ssl_ca": "/no/such.pem"}, {"sslmode": "require"}],
)
def test_a_mistyped_tls_setting_is_an_error(mariadb, connect, extra):
    with pytest.raises(OptionError, match=r"ssl|TLS"):
        cipher(connect(mariadb, extra=extra))


@pytest.mark.parametrize("mode", ["DISABLED", "REQUIRED"])
@pytest.mark.parametrize("plugin", ["caching_sha2_password", "sha256_password"])
def test_mysql_8_authentication(mysql_server, connect, tmp_path, mode, plugin):
    db, password = mysql_server.new_database(), "pässwörd 密码"
    db.run(f"""CREATE USER u_{db.name} IDENTIFIED WITH {plugin} BY '{password}';
        CREATE TABLE t SELECT 1 id; GRANT SELECT ON t TO u_{db.name}""")
    account = {"login": f"u_{db.name}", "extra": {"ssl_mode": mode}}
    assert run_import(connect(db, password=password, **account), tmp_path / "t")["rows"] == 1
    with pytest.raises(PermanentError, match="login, password"):
        cipher(connect(db, password="wrong", **account))


def test_a_socket_and_an_init_command(db, connect, target):
    extra = {"unix_socket": db.server.socket, "init_command": "SET @given = 7"}
    source = connect(db, login="root", password="", port=1, extra=extra)
    run_import(source, target, query="SELECT CAST(@given AS SIGNED) AS given")
    assert rows_in(target) == [(7,)]


def test_a_urls_refusals_hold_in_the_connection_that_is_made_of_it(mysql_server, add_connection):
    db = mysql_server.new_database()
    db.run(f"CREATE USER r_{db.name} IDENTIFIED BY 'pw'; GRANT SELECT ON {db.name}.* TO r_{db.name}")
    url = "jdbc:mysql://h/d?allowPublicKeyRetrieval=false&allowLoadLocalInfile=false"
    extra = json.loads(connection_extra(endpoint_of(parse(["eval", "--connect", url]))))
    login = {"login": f"r_{db.name}", "password": "pw", "extra": extra | {"ssl_mode": "DISABLED"}}
    add_connection("refusing", **db.connection(**login))
    database = database_from("refusing")
    assert not database.settings.local_infile
    with pytest.raises(PermanentError, match="asking for the key is turned off"):
        database.connect()
