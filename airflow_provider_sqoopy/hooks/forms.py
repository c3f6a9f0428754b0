"""The forms of Airflow's UI for the connection types that sqoopy reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_FIELDS = ("host", "port", "login", "password", "schema")
_YES_OR_NO = ("true", "false")


@dataclass(frozen=True)
class ExtraField:
    """Always text, also for a switch: an untouched checkbox would be saved as false."""

    label: str
    hint: str
    choices: tuple[str, ...] = ()
    is_secret: bool = False

    def described(self) -> dict[str, Any]:
        schema: dict[str, Any] = {"type": ["string", "null"]}
        if self.choices:
            schema["enum"] = list(self.choices)
        if self.is_secret:
            schema["format"] = "password"
        return {"label": self.label, "description": self.hint, "schema": schema}


@dataclass(frozen=True, kw_only=True)
class ConnectionForm:
    title: str
    hook: str
    """A class in `hooks.connection_types`."""
    provider: str | None
    """The end of the name of Airflow's own provider for this type."""
    fields: Mapping[str, tuple[str, str]]
    """The label and an example for each standard field that is shown."""
    extras: Mapping[str, ExtraField] = field(default_factory=dict)

    def behaviour(self, separator: str) -> dict[str, Any]:
        """Airflow's keys have a hyphen in a provider's info, and an underscore on a hook."""
        return {
            f"hidden{separator}fields": [name for name in _FIELDS if name not in self.fields],
            "relabeling": {name: label for name, (label, _) in self.fields.items()},
            "placeholders": {name: example for name, (_, example) in self.fields.items() if example},
        }


# The Test button of Airflow 3.3 refuses every connection that has no port.
_ANY_PORT = {"port": ("Port, only for the Test button", "443")}
_KERBEROS = {
    "kerberos": ExtraField(
        "Kerberos", "By default as the site files and Airflow's settings say.", _YES_OR_NO
    ),
    "principal": ExtraField("Principal", "Log in as this principal. By default the worker's ticket is used."),
    "keytab": ExtraField("Keytab", "The path of the principal's keytab, on the workers."),
}
_HADOOP = {
    "nameservice": ExtraField("Nameservice", "The name that URLs use for these NameNodes."),
    "conf_dir": ExtraField("Site files", "The folder of core-site.xml. By default HADOOP_CONF_DIR."),
    **_KERBEROS,
}
_AZURE_FIELDS = {
    "host": ("Account name or URL", "myaccount"),
    "login": ("Account name, or application ID", "myaccount"),
    "password": ("Account key, or application secret", ""),
    "schema": ("Container", "lake"),
    **_ANY_PORT,
}
_AZURE_EXTRAS = {
    "tenant_id": ExtraField("Tenant ID", "With it, the login is an application's."),
    "sas_token": ExtraField("SAS token", "In place of a key.", is_secret=True),
    "connection_string": ExtraField("Connection string", "In place of account and key.", is_secret=True),
}

FORMS = {
    "mysql": ConnectionForm(
        title="MySQL or MariaDB (sqoopy)",
        hook="MySqlConnectionHook",
        provider="mysql",
        fields={
            "host": ("Host", "db.example.com"),
            "port": ("Port", "3306"),
            "login": ("User", "reader"),
            "password": ("Password", ""),
            "schema": ("Database", "shop"),
        },
        extras={
            "ssl_mode": ExtraField(
                "TLS",
                "By default PREFERRED, which does not verify the server.",
                ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"),
            ),
            "ssl_ca": ExtraField("CA file", "The path of a PEM file, on the workers."),
        },
    ),
    "mssql": ConnectionForm(
        title="SQL Server (sqoopy)",
        hook="SqlServerConnectionHook",
        provider="microsoft-mssql",
        fields={
            "host": ("Host", "db.example.com"),
            "port": ("Port", "1433"),
            "login": ("User", "reader"),
            "password": ("Password", ""),
            "schema": ("Database", "shop"),
        },
    ),
    "sqlite": ConnectionForm(
        title="SQLite (sqoopy)",
        hook="SqliteConnectionHook",
        provider="sqlite",
        fields={"host": ("File", "/data/shop.db"), **_ANY_PORT},
    ),
    "hdfs": ConnectionForm(
        title="HDFS (sqoopy)",
        hook="HdfsHook",
        provider=None,
        fields={"host": ("NameNodes", "nn1,nn2"), "port": ("Port", "8020"), "login": ("User", "airflow")},
        extras=_HADOOP,
    ),
    "webhdfs": ConnectionForm(
        title="WebHDFS (sqoopy)",
        hook="WebHdfsConnectionHook",
        provider="apache-hdfs",
        fields={
            "host": ("NameNodes", "nn1,nn2"),
            "port": ("Port", "9870"),
            "login": ("User", "airflow"),
            "password": ("Password, for a gateway", ""),
            "schema": ("A gateway's path", "gateway/default"),
        },
        # No field for use_ssl: Airflow's own hook shares the connection, and takes the text "false" as true.
        extras=_HADOOP,
    ),
    "hive_metastore": ConnectionForm(
        title="Hive metastore (sqoopy)",
        hook="MetastoreConnectionHook",
        provider="apache-hive",
        fields={
            "host": ("Hosts", "metastore1,metastore2"),
            "port": ("Port", "9083"),
            "login": ("Owner of new tables", "airflow"),
        },
        extras={
            "auth_mechanism": ExtraField("Authentication", "GSSAPI is Kerberos.", ("NOSASL", "GSSAPI")),
            "kerberos_service_name": ExtraField("Kerberos service", "By default hive."),
            "use_ssl": ExtraField("TLS", "The server is always verified.", _YES_OR_NO),
            "ssl_ca": ExtraField("CA file", "The path of a PEM file, on the workers."),
        },
    ),
    "iceberg": ConnectionForm(
        title="Iceberg REST catalog (sqoopy)",
        hook="IcebergConnectionHook",
        provider="apache-iceberg",
        fields={
            "host": ("URL", "https://catalog.example.com/api/catalog"),
            "port": ("Port", "443"),
            "login": ("OAuth client ID", ""),
            "password": ("Client secret, or a token", ""),
        },
        extras={
            "warehouse": ExtraField("Warehouse", "The name or location that the catalog knows it by."),
            "scope": ExtraField("OAuth scope", "By default catalog."),
        },
    ),
    "aws": ConnectionForm(
        title="Amazon S3 (sqoopy)",
        hook="S3ConnectionHook",
        provider="amazon",
        fields={
            "login": ("Access key ID", "Empty for the worker's own role"),
            "password": ("Secret access key", ""),
            "schema": ("Bucket", "lake"),
            **_ANY_PORT,
        },
        extras={
            "region_name": ExtraField("Region", "Such as eu-west-1."),
            "endpoint_url": ExtraField("Endpoint URL", "For a server other than Amazon's."),
            "role_arn": ExtraField("Role to assume", "Its ARN."),
        },
    ),
    "google_cloud_platform": ConnectionForm(
        title="Google Cloud Storage (sqoopy)",
        hook="GcsConnectionHook",
        provider="google",
        fields={"schema": ("Bucket", "lake"), **_ANY_PORT},
        extras={
            "key_path": ExtraField("Key file", "A service account's, on the workers. Empty for their own."),
            "keyfile_dict": ExtraField("Key", "In place of the file: its JSON.", is_secret=True),
        },
    ),
    "wasb": ConnectionForm(
        title="Azure Blob Storage (sqoopy)",
        hook="WasbConnectionHook",
        provider="microsoft-azure",
        fields=_AZURE_FIELDS,
        extras=_AZURE_EXTRAS,
    ),
    "adls": ConnectionForm(
        title="Azure Data Lake Storage (sqoopy)",
        hook="AdlsConnectionHook",
        provider="microsoft-azure",
        fields=_AZURE_FIELDS,
        extras=_AZURE_EXTRAS,
    ),
}
