"""The database, the stores, the metastore and the secrets of a command line."""

import getpass
import os
import sys
from dataclasses import replace

from airflow_provider_sqoopy.engine.databases.base import Database
from airflow_provider_sqoopy.engine.databases.registry import PRODUCTS, load
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from airflow_provider_sqoopy.engine.storage.site import storage_from_site
from airflow_provider_sqoopy.engine.tables.hive.settings import MetastoreSettings, settings_from_environment
from airflow_provider_sqoopy.engine.tables.iceberg.settings import CatalogSettings
from airflow_provider_sqoopy.sqoop.command import PASSWORD_SOURCES, Command
from airflow_provider_sqoopy.sqoop.jdbc.url import endpoint_of, parse_url
from airflow_provider_sqoopy.sqoop.values import names

_MAX_SECRET_BYTES = 1 << 16


def storage_of(command: Command) -> Storage:
    return storage_from_site(command.get("fs"), command.properties)


def metastore_of(command: Command) -> MetastoreSettings:
    return settings_from_environment(
        command.get("metastore") or command.properties.get("hive.metastore.uris"), command.properties
    )


def catalog_of(command: Command) -> CatalogSettings | None:
    if "iceberg-table" in command and "metastore" in command:
        return CatalogSettings(metastore=metastore_of(command))
    return None


def database_of(command: Command) -> Database:
    return databases_of(command)[0]


def databases_of(command: Command) -> tuple[Database, dict[str, Database]]:
    """That of --connect, and the same on each of --shard-hosts. It asks for the password, if told to."""
    endpoint_of(command)  # A mistake in the URL is told before the password is asked for.
    endpoint = endpoint_of(with_password_given(command))
    from_jdbc, shards = load(PRODUCTS[endpoint.product].from_jdbc), {}
    for host in names(command, "shard-hosts") or ():
        there = parse_url(f"jdbc:{endpoint.scheme}://{host}")
        shards[host] = from_jdbc(
            replace(endpoint, host=there.host, port=there.port or endpoint.port, other_hosts=())
        )
    return next(iter(shards.values())) if shards else from_jdbc(endpoint), shards


def with_password_given(command: Command) -> Command:
    """The same command with --password, so that it is asked for or read only once."""
    if not command.given("P", "password-file"):
        return command
    password = _typed_password() if "P" in command else _password_in_file(command)
    flags = {name: value for name, value in command.flags.items() if name not in PASSWORD_SOURCES}
    return replace(command, flags={**flags, "password": password})


def _typed_password() -> str:
    if sys.stdin.isatty():
        return getpass.getpass("Enter password: ")
    if not (line := sys.stdin.readline(_MAX_SECRET_BYTES)):
        raise OptionError("There is no terminal to ask for the password. Use --password-file.")
    return line.rstrip("\r\n")


def _password_in_file(command: Command) -> str:
    password = _secret_in_file(command, "password-file")
    if any(mark in password for mark in "\0\r\n"):
        raise OptionError(
            f"{command.get('password-file')} must hold the password alone, on one line, in UTF-8."
        )
    return password


def mask_secret_of(command: Command) -> str | None:
    if "mask-secret-file" in command:
        return _secret_in_file(command, "mask-secret-file")
    return os.environ.get("SQOOPY_MASK_SECRET", "").strip("\r\n") or None


def _secret_in_file(command: Command, flag: str) -> str:
    """Unlike in Sqoop, the line break that editors and echo add is not part of it."""
    file = storage_of(command).locate(command.require(flag))
    entry = file.store.stat(file.path)
    if not entry or entry.is_dir or entry.size > _MAX_SECRET_BYTES:
        raise OptionError(
            f"--{flag} must name a small file, and {file} is none. A local one is file:///PATH."
        )
    try:
        return file.store.read_bytes(file.path).decode("utf-8-sig").strip("\r\n")
    except UnicodeDecodeError:
        raise OptionError(f"{file} must hold the secret as text in UTF-8.") from None
