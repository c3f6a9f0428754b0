"""Where a metastore is and how to sign in to it."""

import getpass
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.hadoop_xml import read_properties

DEFAULT_PORT = 9083
PROTECTIONS = ("authentication", "integrity", "privacy")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"thrift://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@dataclass
class MetastoreTraits:
    """What calls to a metastore have shown, so that a job's later connections need not find out again."""

    version: float | None = None
    takes_conditions: bool = True
    """False once it has failed on a conditional change. Hive 4 on Derby takes 20 seconds to do so."""


@dataclass(frozen=True, kw_only=True)
class MetastoreSettings:
    addresses: tuple[Address, ...]
    """The addresses in the order in which they are tried."""
    user: str | None = None
    timeout: float = 600
    """Seconds to wait for an answer, as long as Hive's own client waits."""
    connect_timeout: float = 10
    kerberos_principal: str | None = None
    """The metastore's own: "hive", or "hive/_HOST@REALM". The client's ticket comes from its cache."""
    protection: tuple[str, ...] = PROTECTIONS
    """The Kerberos protections to accept. The strongest that the server offers is used."""
    tls: bool = False
    tls_ca: str | None = None
    """A PEM file of authorities to trust in place of the system's."""

    def __post_init__(self) -> None:
        if not self.protection or not set(PROTECTIONS) >= set(self.protection):
            raise OptionError(
                f"{','.join(self.protection)!r} is not a Kerberos protection. Use {', '.join(PROTECTIONS)}."
            )

    @cached_property
    def traits(self) -> MetastoreTraits:
        """They last as long as this object, which is made for one task or command."""
        return MetastoreTraits()

    @property
    def owner(self) -> str:
        """Who owns new tables and, without Kerberos, their folders."""
        return self.user or getpass.getuser()

    @property
    def label(self) -> str:
        return str(self.addresses[0])


def parse_addresses(uris: str, default_port: int = DEFAULT_PORT) -> tuple[Address, ...]:
    """The addresses in "thrift://a:9083,thrift://b:9083". The scheme and the port may be left out."""
    addresses = tuple(_address(uri, default_port) for uri in split_list(uris))
    if not addresses:
        raise OptionError("The metastore has no host. Give one, such as thrift://metastore:9083.")
    return addresses


def split_list(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _address(uri: str, default_port: int) -> Address:
    try:
        parts = urlsplit(uri if "://" in uri else f"thrift://{uri}")
        if parts.scheme == "thrift" and parts.hostname and not parts.path.strip("/"):
            return Address(parts.hostname, parts.port or default_port)
    except ValueError:
        pass
    raise OptionError(f"{uri.rpartition('@')[2]!r} is not a metastore's address. Write thrift://host:9083.")


def settings_from_environment(
    uris: str | None = None, overrides: dict[str, str] | None = None
) -> MetastoreSettings:
    """What hive-site.xml in HIVE_CONF_DIR or HIVE_HOME/conf says. `uris` replaces its addresses."""
    properties = read_properties(*_configuration_files(), overrides=overrides or {})

    def setting(name: str) -> str:
        return properties.get(f"hive.metastore.{name}", properties.get(f"metastore.{name}", "")).strip()

    uris = uris or setting("uris") or setting("thrift.uris")
    if not uris:
        raise OptionError(
            "No Hive metastore is set. Point HIVE_CONF_DIR at a hive-site.xml that has hive.metastore.uris, "
            "or give the metastore's thrift:// address."
        )
    settings = MetastoreSettings(addresses=parse_addresses(uris), tls=setting("use.SSL").lower() == "true")
    if setting("sasl.enabled").lower() != "true":
        return settings
    # Inside TLS a metastore offers authentication alone, whatever the cluster's setting.
    protection = "" if settings.tls else properties.get("hadoop.rpc.protection", "")
    return replace(
        settings,
        kerberos_principal=setting("kerberos.principal") or "hive-metastore",
        protection=split_list(protection.lower()) or settings.protection,
    )


def _configuration_files() -> list[Path]:
    hadoop, hive, home = (os.environ.get(name) for name in ("HADOOP_CONF_DIR", "HIVE_CONF_DIR", "HIVE_HOME"))
    folders = {"core-site.xml": hadoop, "hive-site.xml": hive or (home and os.path.join(home, "conf"))}
    return [Path(folder, name) for name, folder in folders.items() if folder]
