"""The flags of an import, as the engine's options."""

import logging
import posixpath
import re
from typing import Any

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.formats.options import FormatName, Text
from airflow_provider_sqoopy.sqoop.command import Command
from airflow_provider_sqoopy.sqoop.shared_options import (
    hcatalog_options,
    hive_partition,
    iceberg_options,
    path,
    qualified,
    shared_options,
    switch,
)
from airflow_provider_sqoopy.sqoop.text import CLEANING, output_text
from airflow_provider_sqoopy.sqoop.values import choice, column_types, names, number

log = logging.getLogger(__name__)

# In Sqoop's order: the first that is present wins.
_FORMATS: dict[str, FormatName] = {
    "as-orcfile": "orc",
    "as-parquetfile": "parquet",
    "as-avrodatafile": "avro",
    "as-textfile": "text",
}
_STORED_AS: dict[str, FormatName] = {
    "orc": "orc",
    "orcfile": "orc",
    "parquet": "parquet",
    "parquetfile": "parquet",
    "avro": "avro",
    "textfile": "text",
}
_STANZA = re.compile(
    r"""\s*stored\s+as\s+(\w+)\s*"""
    r"""(?:tblproperties\s*\(\s*["'](?:orc\.compress|parquet\.compression)["']\s*=\s*["'](\w+)["']\s*\)\s*)?""",
    re.IGNORECASE,
)
_JAVA_TYPES = {
    "string": "string",
    "integer": "int",
    "long": "bigint",
    "float": "float",
    "double": "double",
    "boolean": "boolean",
    "date": "date",
    "time": "string",
    "timestamp": "timestamp",
    "byteswritable": "binary",
    "bigdecimal": None,  # It holds every number, as the column's own type does.
}
_INCREMENT_SWITCHES = ("full-refresh", "accept-changes", "detect-deletes", "allow-mass-delete", "history")
_HIVE_ONLY = (
    "hive-table",
    "hive-database",
    "hive-overwrite",
    "create-hive-table",
    "hive-partition-key",
    "hive-partition-value",
    "map-column-hive",
)
_HCATALOG_ONLY = ("create-hcatalog-table", "drop-and-create-hcatalog-table", "hcatalog-partition-keys")


def import_options(command: Command) -> dict[str, Any]:
    command.refuse_together("query", "table", "columns")
    command.refuse_together("target-dir", "warehouse-dir")
    command.refuse_together("consistent", "follow-split-by")
    command.refuse_together("delete-target-dir", "append", "incremental")
    command.refuse_without(
        "iceberg-table" if "iceberg-table" in command else "hive-import", "external-table-dir"
    )
    command.refuse_without("iceberg-table", "iceberg-catalog", "iceberg-timezone", "partition-by")
    command.refuse_without("hcatalog-table", *_HCATALOG_ONLY)
    command.refuse_together("shards", "table", "query", "warehouse-dir")
    command.refuse_without("shards", "shard-column", "shard-hosts")
    if not command.given("query", "shards"):
        command.require("table")
    elif "query" in command and "where" in command:
        log.warning("As in Sqoop, --where does nothing beside --query. Put the filter in the query.")
    target = _hcatalog if "hcatalog-table" in command else _hive if "hive-import" in command else _directory
    options = {
        "query": command.get("query"),
        **shared_options(command),
        "where": None if "query" in command else command.get("where"),
        **(_iceberg if "iceberg-table" in command else target)(command),
        "shards": names(command, "shards"),
        "shard_column": command.get("shard-column"),
        "exclude_columns": names(command, "exclude-columns"),
        "mask": _for_each_column(command, "mask", "RULE"),
        "add_columns": _for_each_column(command, "add-columns", "VALUE"),
        "map_column": _java_types(command) or None,
        "instants": switch(command, "instants"),
        "split_by": command.get("split-by"),
        "boundary_query": command.get("boundary-query"),
        "consistent": False if "follow-split-by" in command else switch(command, "consistent"),
        "inline_lob_limit": number(command, "inline-lob-limit"),
        "on_schema_change": choice(command, "on-schema-change", "evolve", "ignore", "fail"),
    }
    if not isinstance(options["file_format"], Text) and (cleaning := command.given(*CLEANING)):
        raise OptionError(
            f"--{cleaning[0]} applies to text. Other formats keep line breaks safely: remove it."
        )
    options["compression"] = _compression(command, options["file_format"]) or options.get("compression")
    return options


def increment_options(command: Command) -> dict[str, Any]:
    command.refuse_without(
        "incremental",
        "check-column",
        "last-value",
        "lookback",
        "audit-rows",
        "log-slot",
        *_INCREMENT_SWITCHES,
    )
    command.refuse_together("incremental", "hive-overwrite", "drop-and-create-hcatalog-table")
    mode = choice(command, "incremental", "append", "lastmodified", "log")
    merges = mode == "log" or (mode == "lastmodified" and "append" not in command)
    if "merge-key" in command and not mode:
        log.warning("As in Sqoop, --merge-key does nothing without --incremental.")
    if not mode:
        return {}
    return {
        # The engine's lastmodified always merges. Appending on the same column keeps every version.
        "incremental": mode if merges else "append",
        "include_initial_value": (mode == "lastmodified" and not merges) or None,
        **{flag.replace("-", "_"): switch(command, flag) for flag in _INCREMENT_SWITCHES},
        "audit_rows": number(command, "audit-rows"),
        "check_column": command.get("check-column") if mode == "log" else command.require("check-column"),
        "log_slot": command.get("log-slot"),
        "merge_key": names(command, "merge-key"),
        "initial_value": command.get("last-value"),
        "lookback": number(command, "lookback"),
        "if_exists": None,
    }


def _directory(command: Command) -> dict[str, Any]:
    if ignored := command.given(*_HIVE_ONLY):
        log.warning("As in Sqoop, --%s does nothing without --hive-import.", ignored[0])
    target, warehouse = path(command, "target-dir"), path(command, "warehouse-dir")
    if (nameless := command.given("query", "shards")) and not target:
        raise OptionError(f"--{nameless[0]} needs --target-dir DIR, or a Hive table.")
    return {
        "target_dir": target or (None if warehouse else command.get("table")),
        "warehouse_dir": warehouse,
        "if_exists": "append"
        if "append" in command
        else "overwrite"
        if "delete-target-dir" in command
        else None,
        "file_format": _file_format(command, for_hive=False),
    }


def _iceberg(command: Command) -> dict[str, Any]:
    command.refuse_together("append", "hive-overwrite")
    overwrites = command.given("delete-target-dir", "hive-overwrite")
    return {
        **iceberg_options(command),
        "if_exists": "append" if "append" in command else "overwrite" if overwrites else None,
        "partition_by": command.get("partition-by"),
        "iceberg_timezone": command.get("iceberg-timezone"),
        "external_table_dir": path(command, "external-table-dir"),
        "map_column_hive": column_types(command, "map-column-hive") or None,
        "file_format": _format_flag(command),
    }


def _hive(command: Command) -> dict[str, Any]:
    table = command.require("hive-table" if command.given("hive-table", "query", "shards") else "table")
    if (
        "delete-target-dir" in command
        and "hive-overwrite" not in command
        and _stages_in_table(command, table)
    ):
        raise OptionError(
            "--delete-target-dir names what seems to be the Hive table's own directory. To replace the "
            "table's rows add --hive-overwrite; to add to them remove --delete-target-dir."
        )
    return {
        "hive_table": qualified(command.get("hive-database"), table),
        "partition": hive_partition(command),
        "if_exists": "overwrite" if "hive-overwrite" in command else "append",
        "create_hive_table": switch(command, "create-hive-table"),
        "external_table_dir": path(command, "external-table-dir"),
        "map_column_hive": column_types(command, "map-column-hive") or None,
        "hive_timezone": command.get("hive-timezone"),
        "file_format": _file_format(command, for_hive=True),
    }


def _stages_in_table(command: Command, table: str) -> bool:
    """Sqoop stages a Hive import in the target directory, which people sometimes point at the table."""
    staging = command.get("target-dir") or f"{command.get('warehouse-dir') or ''}/{command.get('table')}"
    staging = posixpath.normpath(staging).lower()
    external = posixpath.normpath(command.get("external-table-dir") or "\0").lower()
    own = rf"(\.db|/warehouse)/{re.escape(table.rpartition('.')[2].lower())}(/|$)"
    return f"{staging}/".startswith(f"{external}/") or bool(re.search(own, staging))


def _hcatalog(command: Command) -> dict[str, Any]:
    command.refuse_together("hcatalog-table", "hive-overwrite", "delete-target-dir")
    command.refuse_together(
        "drop-and-create-hcatalog-table",
        "create-hcatalog-table",
        "hcatalog-partition-keys",
        "hive-partition-key",
    )
    replaces = "drop-and-create-hcatalog-table" in command
    stanza = _STANZA.fullmatch(command.get("hcatalog-storage-stanza") or "stored as orc")
    chosen = _STORED_AS.get(stanza[1].lower()) if stanza else None
    if not chosen and (replaces or "create-hcatalog-table" in command):
        raise OptionError(
            "--hcatalog-storage-stanza may say STORED AS ORC, PARQUET, AVRO or TEXTFILE, and a codec in "
            "TBLPROPERTIES. For anything else, create the table in Hive and import into it."
        )
    chosen = _format_flag(command) or chosen
    return {
        **hcatalog_options(command),
        "if_exists": "overwrite" if replaces else "append",
        "create_hive_table": switch(command, "create-hcatalog-table"),
        "map_column_hive": column_types(command, "map-column-hive") or None,
        "hive_timezone": command.get("hive-timezone"),
        "java_timestamps": True,
        "file_format": _hcatalog_text(command) if chosen == "text" else chosen,
        "compression": stanza[2].lower() if stanza and stanza[2] else None,
    }


def _hcatalog_text(command: Command) -> Text:
    """HCatalog writes Hive's own layout, whatever the delimiter and null flags say."""
    flags = output_text(command, for_hive=True)
    return Text(
        hive_drop_import_delims=flags.hive_drop_import_delims,
        hive_delims_replacement=flags.hive_delims_replacement,
    )


def _format_flag(command: Command) -> FormatName | None:
    return next((name for flag, name in _FORMATS.items() if flag in command), None)


def _file_format(command: Command, *, for_hive: bool) -> FormatName | Text:
    chosen = _format_flag(command) or "text"
    return output_text(command, for_hive=for_hive) if chosen == "text" else chosen


def _compression(command: Command, file_format: FormatName | Text | None) -> str | None:
    def setting(new: str, old: str) -> str:
        prefix = "mapreduce.output.fileoutputformat."
        return command.properties.get(prefix + new, command.properties.get(f"mapred.output.{old}", ""))

    if (
        not command.given("compress", "compression-codec")
        and setting("compress", "compress").lower() != "true"
    ):
        return "none" if file_format == "avro" else None
    named = command.get("compression-codec") or setting("compress.codec", "compression.codec") or "gzip"
    codec = named.strip().rpartition(".")[2].lower().removesuffix("codec")
    codec = {"default": "deflate", "zstandard": "zstd"}.get(codec, codec)
    if codec in ("gzip", "deflate") and isinstance(file_format, str):
        return {"avro": "deflate", "orc": "zlib", "parquet": "gzip"}[file_format]
    if codec == "lzop" and file_format == "parquet":
        log.warning("Parquet has no lzop codec. As in Sqoop, Snappy is used.")
        return "snappy"
    return codec


def _for_each_column(command: Command, flag: str, what: str) -> dict[str, str] | None:
    """A comma starts another entry only where a name and = follow it."""
    if flag not in command:
        return None
    entries = [entry.partition("=") for entry in re.split(r",(?=[^,=]+=)", command.require(flag))]
    if not all(name.strip() and equals and "," not in name for name, equals, _ in entries):
        raise OptionError(f"--{flag} needs COLUMN={what} for each column, with commas between them.")
    return {name.strip(): value for name, _, value in entries}


def _java_types(command: Command) -> dict[str, str]:
    types = {}
    for column, name in column_types(command, "map-column-java").items():
        if name.lower().startswith("decimal("):
            types[column] = name
            continue
        if (simple := name.rpartition(".")[2].lower()) not in _JAVA_TYPES:
            raise OptionError(
                f"--map-column-java has no type {name}. Use String, Integer, Long, Float, Double, Boolean, "
                "java.math.BigDecimal, java.sql.Date, java.sql.Time, java.sql.Timestamp, BytesWritable, "
                "or decimal(precision,scale)."
            )
        if kind := _JAVA_TYPES[simple]:
            types[column] = kind
    return types
