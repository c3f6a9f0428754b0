"""What object stores are sent, and servers that fall short."""

import base64
import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.storage.files import MAX_TRANSFER
from airflow_provider_sqoopy.engine.storage.settings import Azure
from airflow_provider_sqoopy.engine.storage.site import storage_from_site
from airflow_provider_sqoopy.hooks.storage import storage_from
from tests.helpers import Memory, run_import, run_increment
from tests.services.process import LOOPBACK

ENCRYPTION = "x-amz-server-side-encryption"
OWN_KEY = base64.b64encode(bytes(32)).decode()


class Front(BaseHTTPRequestHandler):
    """Notes each request, and passes it on to S3 unless the test's `answer` has a status for it."""

    protocol_version = "HTTP/1.1"

    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers))
        if answer := self.server.answer(self):
            status, headers, body = (
                answer[0],
                [("ETag", '"1"'), ("Content-Length", len(answer[1]))],
                answer[1],
            )
        else:
            behind = http.client.HTTPConnection(LOOPBACK, self.server.behind)
            behind.request(self.command, self.path, self.body, dict(self.headers))
            reply = behind.getresponse()
            status, headers, body = reply.status, reply.getheaders(), reply.read()
            behind.close()
            if reply.chunked:
                headers = [("Content-Length", len(body))]
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = handle_any


@pytest.fixture
def front(s3):
    with ThreadingHTTPServer((LOOPBACK, 0), Front) as server:
        server.seen, server.behind, server.answer = [], s3.port, lambda request: None
        server.url = f"http://{LOOPBACK}:{server.server_port}"
        server.site = {
            "fs.s3a.endpoint": server.url,
            "fs.s3a.access.key": s3.key,
            "fs.s3a.secret.key": s3.secret,
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def source(mariadb):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    return mariadb


def test_an_account_that_has_only_its_own_prefix(source, s3, add_connection):
    fields = {"login": s3.team_key, "password": s3.secret, "extra": {"endpoint_url": s3.endpoint}}
    storage = storage_from(add_connection("team", conn_type="aws", **fields))
    target = f"s3://{s3.bucket}/{s3.team_prefix}/{source.name}"
    for mode in ("fail", "append", "overwrite"):
        assert run_import(source, target, if_exists=mode, run={"storage": storage})["rows"] == 2
    with pytest.raises(PermissionError):
        storage.locate(target).store.stat("/ready")


def test_a_missing_object_may_be_refused_instead(front, new_place):
    root = new_place("s3", endpoint_url=front.url).location
    root.store.create_exclusive(f"{root.path}/secret", b"data")
    front.answer = lambda request: request.command == "HEAD" and (403, b"")
    assert root.store.stat(f"{root.path}/missing") is None
    with pytest.raises(PermissionError):
        root.store.stat(f"{root.path}/secret")


@pytest.mark.parametrize("status", [200, 501], ids=["ignored", "unknown"])
def test_a_server_without_conditional_writes_is_not_trusted(front, new_place, source, status):
    front.answer = lambda request: "If-None-Match" in request.headers and (status, b"")
    place = new_place("s3", endpoint_url=front.url)
    with pytest.raises(OptionError, match="conditional_writes=false"):
        run_import(source, place.url, run={"storage": place.storage})
    assert not place.location.store.exists(place.location.path)
    alone = new_place("s3", endpoint_url=front.url, conditional_writes=False)
    assert run_import(source, alone.url, partition={"p": "1"}, run={"storage": alone.storage})["rows"] == 2


@pytest.mark.s3
def test_a_cleared_run_is_known_from_the_log_that_its_partition_had(new_place, source):
    earlier, place = new_place("s3", conditional_writes=False), new_place("s3")
    for storage in (earlier.storage, place.storage, place.storage):
        run_import(
            source, place.url, key="one", partition={"p": "1"}, if_exists="append", run={"storage": storage}
        )
    assert len(list(place.location.store.data_files(place.location.path))) == 1


@pytest.mark.parametrize(
    ("properties", "headers"),
    [
        ({"server-side-encryption-algorithm": "AES256"}, {ENCRYPTION: "AES256"}),
        (
            {"server-side-encryption-algorithm": "SSE-KMS", "server-side-encryption.key": "arn:key"},
            {ENCRYPTION: "aws:kms", f"{ENCRYPTION}-aws-kms-key-id": "arn:key"},
        ),
        (
            {"encryption.algorithm": "AES256", "bucket.lake.encryption.algorithm": "DSSE-KMS"},
            {ENCRYPTION: "aws:kms:dsse"},
        ),
        (
            {"encryption.algorithm": "SSE-C", "encryption.key": OWN_KEY},
            {f"{ENCRYPTION}-customer-key": OWN_KEY},
        ),
        ({"acl.default": "BucketOwnerFullControl"}, {"x-amz-acl": "bucket-owner-full-control"}),
    ],
)
def test_every_new_object_is_protected_as_asked(front, tmp_path, properties, headers):
    # SeaweedFS has no key service, so the writes get no further than here.
    started = b"<R><UploadId>1</UploadId><ETag>1</ETag></R>"
    front.answer = lambda request: (200, started)
    site = front.site | {f"fs.s3a.{name}": value for name, value in properties.items()}
    store = storage_from_site(None, site).locate("s3a://lake/").store
    store._put("/small", b"data", only_if_absent=True)
    store._copy("/small", "/copy", 4)
    (tmp_path / "large").write_bytes(bytes(MAX_TRANSFER + 1))
    with (tmp_path / "large").open("rb") as file:
        store._upload(file, MAX_TRANSFER + 1, "/large")
    creating = [sent for _, path, sent in front.seen if "uploadId" not in path]
    assert len(creating) == 3
    for sent in creating:
        assert {name: sent[name] for name in headers} == headers
        assert all(name in sent["Authorization"] for name in headers)


def test_an_import_with_a_key_of_ones_own(s3, source, new_place):
    properties = {"fs.s3a.encryption.algorithm": "SSE-C", "fs.s3a.encryption.key": OWN_KEY}
    place = new_place("s3", properties=properties)
    run_import(source, place.url, validate=True, run={"storage": place.storage})
    (file,) = place.location.store.data_files(place.location.path)
    assert place.location.store.read_bytes(file.path).startswith(b"PAR1")
    with pytest.raises(OSError, match=file.name):
        new_place("s3").location.store.read_bytes(file.path)


@pytest.mark.parametrize(
    ("url", "name", "value"),
    [
        ("s3a://lake", "fs.s3a.encryption.algorithm", "CSE-KMS"),
        ("s3a://lake", "fs.s3a.encryption.key", "hunter2"),
        ("s3a://lake", "fs.s3a.encryption.context", "hunter2"),
        ("s3a://lake", "fs.s3a.assumed.role.policy", "hunter2"),
        ("s3a://lake", "fs.s3a.aws.credentials.provider", "com.example.Vault"),
        ("s3a://lake", "fs.s3a.acl.default", "LogDeliveryWrite"),
        ("s3a://lake", "hadoop.security.credential.provider.path", "jceks://file/keys"),
        ("gs://lake", "fs.gs.encryption.key", "hunter2"),
        ("abfss://lake@a.dfs.core.windows.net", "fs.azure.encryption.context.provider.type", "hunter2"),
    ],
)
def test_a_security_setting_that_cannot_be_honoured_stops_only_its_own_store(url, name, value):
    storage = storage_from_site(None, {name: value})
    storage.locate("/local")
    with pytest.raises(OptionError, match=name) as refusal:
        storage.locate(url)
    assert "hunter2" not in str(refusal.value)


def test_a_broken_upload_is_aborted(front, new_place):
    front.answer = lambda request: "partNumber=2" in request.path and (400, b"")
    file = new_place("s3", endpoint_url=front.url).location
    with pytest.raises(OSError, match="400"), file.store.open_write(file.path) as stream:
        stream.write(bytes(2 * MAX_TRANSFER))
    assert any(verb == "DELETE" and "uploadId" in path for verb, path, _ in front.seen)
    assert not file.store.exists(file.path)


@pytest.mark.s3
def test_a_file_that_is_replaced_while_it_is_read_is_an_error(new_place):
    file = new_place("s3").location
    file.store.create_exclusive(file.path, b"old")
    with file.store.open_read(file.path) as reading:
        with file.store.open_write(file.path) as writing:
            writing.write(b"new")
        with pytest.raises(OSError, match="replaced"):
            reading.read()


def test_a_profile_and_a_role(front, s3, add_connection, tmp_path, monkeypatch):
    (tmp_path / "keys").write_text("[etl]\naws_access_key_id = own\naws_secret_access_key = secret\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    asked = []

    def as_sts(request):
        if request.path != "/":
            return None
        asked.append((parse_qs(request.body.decode()), request.headers["Authorization"]))
        keys = f"<AccessKeyId>{s3.key}</AccessKeyId><SecretAccessKey>{s3.secret}</SecretAccessKey>"
        keys += "<SessionToken></SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>"
        return 200, f"<R><AssumeRoleResult><Credentials>{keys}</Credentials></AssumeRoleResult></R>".encode()

    front.answer = as_sts
    role = "arn:aws:iam::123456789012:role/etl"
    extra = {"endpoint_url": s3.endpoint, "service_config": {"sts": {"endpoint_url": front.url}}}
    extra |= {"profile_name": "etl", "role_arn": role, "assume_role_kwargs": {"ExternalId": "ours"}}
    store = storage_from(add_connection("role", conn_type="aws", extra=extra)).locate("s3://lake").store
    assert store.read_bytes("/ready") == b"ready"
    ((form, signature),) = asked
    assert (form["RoleArn"], form["ExternalId"], "Credential=own/" in signature) == ([role], ["ours"], True)


@pytest.mark.parametrize(
    ("conn_type", "fields", "expected"),
    [
        ("wasb", {"login": "acct", "password": "k"}, Azure(account="acct", account_key="k")),
        (
            "wasb",
            {
                "extra": {
                    "connection_string": "AccountName=acct;AccountKey=k==;"
                    "EndpointSuffix=core.chinacloudapi.cn"
                }
            },
            Azure(account="acct", account_key="k==", endpoint="https://acct.blob.core.chinacloudapi.cn"),
        ),
        (
            "wasb",
            {"extra": {"extra__wasb__sas_token": "https://acct.blob.core.windows.net/?sig=s"}},
            Azure(account="acct", sas_token="sig=s", endpoint="https://acct.blob.core.windows.net"),
        ),
        (
            "adls",
            {"host": "acct", "login": "app", "password": "s", "extra": {"tenant_id": "t"}},
            Azure(account="acct", tenant_id="t", client_id="app", client_secret="s"),
        ),
    ],
)
def test_azure_connections_as_airflow_documents_them(add_connection, conn_type, fields, expected):
    storage = storage_from(add_connection("azure", conn_type=conn_type, **fields))
    assert storage.azure == expected
    with pytest.raises(OptionError, match="not in the connection's account"):
        storage.locate("abfss://lake@other.dfs.core.windows.net/raw")


def test_an_anonymous_client_of_gcs_never_asks_for_the_workers_identity(front, add_connection, monkeypatch):
    for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
        monkeypatch.setenv(name, front.url.removeprefix("http://"))
    front.answer = lambda request: (200, b"")
    extra = {"endpoint_url": front.url, "is_anonymous": True}
    storage = storage_from(add_connection("gcs", conn_type="google_cloud_platform", extra=extra))
    storage.locate("gs://lake").store._put("/file", b"data", only_if_absent=True)
    ((verb, path, headers),) = front.seen
    assert (verb, path, headers["x-goog-if-generation-match"]) == ("PUT", "/lake/file", "0")


def test_a_small_increment_makes_few_requests(front, new_place, source):
    place, memory = new_place("s3", endpoint_url=front.url), Memory()
    for new in (3, 4):
        source.run(f"INSERT INTO t VALUES ({new})")
        front.seen.clear()
        summary = run_increment(source, place.url, memory, run={"storage": place.storage})
    assert summary["rows"] == 1
    assert len(front.seen) <= 95


def test_a_small_file_is_fetched_once_however_it_is_read(front, new_place):
    file, data = new_place("s3", endpoint_url=front.url).location, bytes(range(250)) * 4000
    file.store.create_exclusive(file.path, data)
    front.seen.clear()
    assert file.store.read_bytes(file.path) == data
    with file.store.open_read(file.path) as stream:
        for start in (999_001, 7, 500_003):
            stream.seek(start)
            assert stream.read(10) == data[start : start + 10]
    assert [verb for verb, _, _ in front.seen] == ["GET", "HEAD", "GET"]
