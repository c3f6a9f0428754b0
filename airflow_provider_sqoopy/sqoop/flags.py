"""Every tool and flag. The parser, --help and the migration page all read this table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

TOOLS = {
    "import": "Copy a table or a query to files or to Hive",
    "import-all-tables": "Copy every table of a database",
    "export": "Copy files or a Hive table into a table",
    "merge": "Merge two imports by key",
    "diff": "Compare an import's target with its source, and repair it",
    "create-hive-table": "Create a Hive table like a database table",
    "codegen": "Record a table's columns in a jar, for merge",
    "eval": "Run one SQL statement and print its rows",
    "list-tables": "List a database's tables and views",
    "list-databases": "List a server's databases",
    "job": "Save, list and run saved jobs",
    "sync": "Copy the tables that a sync file lists",
    "init": "Draft a sync file from a database",
    "slot": "Create, show or drop a slot for PostgreSQL's log",
    "translate": "Print an Airflow DAG for shell scripts or Oozie workflows that call Sqoop",
}

Status = Literal["implemented", "added", "no effect", "refused"]


@dataclass(frozen=True)
class Flag:
    name: str
    value: str | None
    """What --help calls its value; None for a switch."""
    tools: frozenset[str]
    status: Status
    text: str
    """What it does, why it changes nothing, or what to use in its place."""
    argument: str = ""
    """The operators' argument that does the same."""
    short: str | None = None

    def __str__(self) -> str:
        return f"-{self.name}" if self.name in _ONE_HYPHEN else f"--{self.name}"

    @property
    def usage(self) -> str:
        spellings = f"-{self.short}, {self}" if self.short else str(self)
        return f"{spellings} {self.value}" if self.value else spellings


_ONE_HYPHEN = ("D", "P", "conf", "fs", "jt", "files", "libjars", "archives")

_IMPORT = frozenset({"import", "diff"})
_EXPORT = frozenset({"export"})
_IMPORTS = _IMPORT | {"import-all-tables"}
_MOVES = _IMPORTS | _EXPORT
_HIVE = _IMPORTS | {"create-hive-table", "codegen"}
_TABLES = _MOVES | _HIVE
_TEXT = _TABLES | {"merge"}
_CONNECTED = _TABLES | {"eval", "list-tables", "list-databases", "sync", "init", "slot"}
_ALL = frozenset(TOOLS)
_SQOOP = _ALL - {"translate"}


def _flags(tools: Iterable[str], status: Status, *rows: tuple[str, ...]) -> list[Flag]:
    """Each row is (spellings, text) or (spellings, text, argument), spelled as "name|short VALUE, ..."."""
    flags = []
    for spellings, text, *argument in rows:
        for spelling in spellings.split(", "):
            names, _, value = spelling.partition(" ")
            name, _, short = names.partition("|")
            flags.append(
                Flag(name, value or None, frozenset(tools), status, text, "".join(argument), short or None)
            )
    return flags


_GENERAL = [
    *_flags(
        _ALL,
        "implemented",
        ("help|h", "Print the tool's flags"),
        ("verbose", "Log more, and show tracebacks"),
    ),
    *_flags(
        _SQOOP,
        "implemented",
        ("options-file FILE", "Read arguments from a file, one on each line"),
        ("D KEY=VALUE", "Set a Hadoop or Hive property; may be repeated"),
        ("outdir DIR", "Where an import to Avro leaves its .avsc file"),
        ("bindir DIR", "Where codegen leaves its jar"),
        ("class-name NAME", "The name of both files; by default the table's"),
        ("jar-file FILE", "A jar of codegen, which tells merge the columns of Sqoop's own text"),
        ("conf FILE", "Read such properties from an XML file"),
        ("fs URL", "The store of paths that have no scheme", "storage_conn_id"),
    ),
    *_flags(
        _TABLES | {"sync"},
        "added",
        ("metastore URL", "The Hive metastore, as thrift://HOST:PORT", "metastore_conn_id"),
        ("dry-run", "Print the plan, and change nothing"),
    ),
    *_flags(
        _SQOOP,
        "no effect",
        (
            "jt URL, files LIST, libjars LIST, archives LIST, skip-dist-cache, hadoop-home DIR, "
            "hadoop-mapred-home DIR, mapreduce-job-name NAME, hive-home DIR, hcatalog-home DIR",
            "No Hadoop or Hive program is started",
        ),
        ("package-name NAME, escape-mapping-column-names BOOL", "No Java class is generated or loaded"),
        ("throw-on-error", "A failure always exits with status 1"),
        ("temporary-rootdir DIR", "Work is staged beside the target"),
    ),
]
_CONNECTION = [
    *_flags(
        _CONNECTED,
        "implemented",
        ("connect URL", "A JDBC URL", "conn_id"),
        ("username NAME", "The account", "conn_id"),
        ("password TEXT", "Its password, which other users of the machine can see", "conn_id"),
        ("P", "Ask for the password", "conn_id"),
        ("password-file PATH", "Read the password from a file", "conn_id"),
        ("connection-param-file FILE", "More JDBC parameters, as a properties file", "conn_id"),
    ),
    *_flags(
        _CONNECTED,
        "no effect",
        ("driver CLASS, connection-manager CLASS", "The URL chooses the driver"),
        ("relaxed-isolation, metadata-transaction-isolation-level LEVEL", "Reads see committed rows only"),
        ("oracle-escaping-disabled BOOL", "Names are always quoted"),
    ),
    *_flags(_CONNECTED, "refused", ("password-alias NAME", "Use --password-file")),
]
_ROWS = [
    *_flags(_TABLES - {"import-all-tables"}, "implemented", ("table NAME", "The table", "table")),
    *_flags(
        _IMPORT | _EXPORT,
        "implemented",
        ("columns LIST", "The columns, in order", "columns"),
        ("validate", "Compare row counts and column checksums before publishing", "validate"),
    ),
    *_flags(
        _IMPORT | {"eval", "codegen"},
        "implemented",
        ("query|e SQL", "A statement, in place of a table", "query"),
    ),
    *_flags(_IMPORT, "implemented", ("where SQL", "A filter on the table", "where")),
    *_flags(
        _IMPORT | {"create-hive-table"},
        "added",
        ("shards PATTERN,...", "Many like tables, in place of one", "shards"),
        ("shard-column NAME", "The column that says which shard a row is from", "shard_column"),
        ("exclude-columns LIST", "Columns to leave out", "exclude_columns"),
        ("mask COLUMN=RULE,...", "Hide values: hash, null, or last4", "mask"),
    ),
    *_flags(
        _IMPORT | {"create-hive-table", "sync"},
        "added",
        ("mask-secret-file FILE", "The secret of hashes; otherwise $SQOOPY_MASK_SECRET"),
    ),
    *_flags(
        _IMPORTS | {"create-hive-table"},
        "added",
        ("add-columns COLUMN=VALUE,...", "Constants for each row; now() is the load time", "add_columns"),
    ),
    *_flags(
        _IMPORT | {"create-hive-table", "sync"},
        "added",
        ("shard-hosts HOST:PORT,...", "Look for shards on these servers, as --connect says", "conn_id"),
    ),
    *_flags({"import-all-tables"}, "implemented", ("exclude-tables LIST", "Tables to leave out")),
    *_flags(
        _TABLES,
        "implemented",
        (
            "map-column-java COLUMN=TYPE,...",
            "Convert imported columns, exactly. BigDecimal keeps a column's type, and decimal(P,S) sets one",
            "map_column",
        ),
    ),
    *_flags(
        _HIVE,
        "added",
        ("instants", "Store TIMESTAMP and timestamptz as moments, not wall clocks", "instants"),
    ),
    *_flags(
        _MOVES,
        "added",
        ("latin1-as-utf8", "The bytes in latin1 columns are UTF-8", "latin1_as_utf8"),
        (
            "nonfinite-as-null",
            "NaN and infinity become NULL where the column's type lacks them",
            "nonfinite_as_null",
        ),
    ),
    *_flags(
        _IMPORT | _EXPORT,
        "refused",
        (
            "validator CLASS, validation-threshold CLASS, validation-failurehandler CLASS",
            "Use --validate alone, which fails on any difference",
        ),
    ),
]
_LOAD = [
    *_flags(
        _MOVES,
        "implemented",
        ("num-mappers|m N", "The most connections to use", "num_mappers"),
        ("direct", "Write text as Sqoop's direct mode does. Every transfer takes the fast path"),
    ),
    *_flags(
        _IMPORT,
        "implemented",
        ("split-by COLUMN", "The column to cut ranges on, where that is safe", "split_by"),
        ("boundary-query SQL", "Gives the least and greatest value to cut between", "boundary_query"),
    ),
    *_flags(
        _MOVES,
        "added",
        ("rows-per-second N", "Limit the rate", "throttle"),
        ("max-threads-running N", "Pause while the server runs more statements than this", "throttle"),
    ),
    *_flags(
        _IMPORTS,
        "added",
        ("consistent", "Read in one pass, on one snapshot", "consistent=True"),
        (
            "follow-split-by",
            "Cut ranges on --split-by even if rows could move between them",
            "consistent=False",
        ),
    ),
    *_flags(
        _IMPORTS,
        "no effect",
        ("split-limit N", "Ranges are cut by their number of rows"),
        ("autoreset-to-one-mapper", "A table without a key is always read in one pass"),
        ("fetch-size N, direct-split-size N", "Rows are streamed in batches of a fixed size in bytes"),
    ),
]
_FILES = [
    *_flags(_IMPORT | {"merge"}, "implemented", ("target-dir DIR", "Where the files go", "target_dir")),
    *_flags(
        _IMPORT,
        "implemented",
        ("append", "Add files to the directory", 'if_exists="append"'),
        ("delete-target-dir", "Replace the directory, once the import is complete", 'if_exists="overwrite"'),
    ),
    *_flags(
        _IMPORTS,
        "implemented",
        ("warehouse-dir DIR", "Write to DIR/TABLE", "warehouse_dir"),
        ("as-textfile", "Write text, which is the default", "file_format=Text(...)"),
        ("as-parquetfile", "Write Parquet", 'file_format="parquet"'),
        ("as-avrodatafile", "Write Avro", 'file_format="avro"'),
        ("compress|z", "Compress with gzip, or Avro with deflate", "compression"),
        ("compression-codec NAME", "Compress with a codec, by name or by Hadoop's class", "compression"),
        ("inline-lob-limit BYTES", "Put longer BLOB values in side files", "inline_lob_limit"),
    ),
    *_flags(
        _IMPORTS,
        "added",
        ("as-orcfile", "Write ORC", 'file_format="orc"'),
        ("hive-timezone ZONE", "The zone of the Spark or Hive that reads the table", "hive_timezone"),
        ("on-schema-change WHAT", "If the columns differ: evolve, ignore or fail", "on_schema_change"),
    ),
    *_flags(
        _IMPORTS,
        "refused",
        ("as-sequencefile", "Use --as-parquetfile or --as-avrodatafile"),
        (
            "hbase-table NAME, hbase-row-key COLUMN, hbase-create-table, hbase-bulkload, column-family NAME",
            "Import to files or to Hive, and load HBase from there",
        ),
        (
            "accumulo-table NAME, accumulo-column-family NAME, accumulo-row-key COLUMN, "
            "accumulo-visibility TEXT, accumulo-create-table, accumulo-batch-size N, accumulo-max-latency N, "
            "accumulo-zookeepers LIST, accumulo-instance NAME, accumulo-user NAME, accumulo-password TEXT",
            "Import to files or to Hive, and load Accumulo from there",
        ),
    ),
]
_DELIMITERS = [
    *_flags(
        _TEXT,
        "implemented",
        ("fields-terminated-by CHAR", "Between fields; a comma by default", "Text(fields_terminated_by=)"),
        ("lines-terminated-by CHAR", "After each row; \\n by default", "Text(lines_terminated_by=)"),
        ("enclosed-by CHAR", "Round every field", "Text(enclosed_by=)"),
        (
            "optionally-enclosed-by CHAR",
            "Round fields that hold a delimiter",
            "Text(optionally_enclosed_by=)",
        ),
        ("escaped-by CHAR", "The escape character", "Text(escaped_by=)"),
        ("mysql-delimiters", "Commas, optional single quotes and backslash escapes", "Text(...)"),
        ("null-string TEXT", "NULL in text columns; null by default", "Text(null_string=)"),
        ("null-non-string TEXT", "NULL in other columns; null by default", "Text(null_non_string=)"),
        (
            "input-fields-terminated-by CHAR, input-lines-terminated-by CHAR, input-enclosed-by CHAR, "
            "input-optionally-enclosed-by CHAR, input-escaped-by CHAR, input-null-string TEXT, "
            "input-null-non-string TEXT",
            "The same for files that are read",
            "Text(...)",
        ),
    ),
    *_flags(
        _HIVE,
        "implemented",
        (
            "hive-drop-import-delims",
            "Remove \\n, \\r and \\001 from strings",
            "Text(hive_drop_import_delims=)",
        ),
        ("hive-delims-replacement TEXT", "Replace each of them", "Text(hive_delims_replacement=)"),
    ),
]
_CATALOG = [
    *_flags(
        _HIVE,
        "implemented",
        ("hive-import", "Import into a Hive table, which is created if need be", "hive_table"),
        ("hive-table NAME", "That table; by default named like the source", "hive_table"),
        ("hive-database NAME", "Its database", "hive_table"),
        ("hive-overwrite", "Replace the rows of the table or the partition", 'if_exists="overwrite"'),
        ("create-hive-table", "Fail if the table exists", "create_hive_table"),
        ("external-table-dir DIR", "Where a new table's files go", "external_table_dir"),
    ),
    *_flags(
        _TABLES,
        "implemented",
        ("map-column-hive COLUMN=TYPE,...", "Types of a new table's columns", "map_column_hive"),
        ("hive-partition-key NAME, hive-partition-value TEXT", "One partition", "partition"),
    ),
    *_flags(
        _MOVES,
        "implemented",
        ("hcatalog-table NAME, hcatalog-database NAME", "A Hive table in any format", "hive_table"),
        ("hcatalog-partition-keys LIST, hcatalog-partition-values LIST", "A partition of it", "partition"),
    ),
    *_flags(
        _IMPORTS,
        "implemented",
        ("create-hcatalog-table", "Create it, and fail if it exists", "create_hive_table"),
        ("drop-and-create-hcatalog-table", "Create it, or replace its rows", 'if_exists="overwrite"'),
        ("hcatalog-storage-stanza SQL", "Its format, as STORED AS ...; ORC by default", "file_format"),
    ),
]
_ICEBERG = [
    *_flags(
        _IMPORT | _EXPORT,
        "added",
        ("iceberg-table NAME", "An Iceberg table, which an import creates if need be", "iceberg_table"),
        ("iceberg-catalog NAME", "Its catalog, in pyiceberg's configuration", "iceberg_catalog"),
    ),
    *_flags(
        _IMPORT,
        "added",
        ("partition-by LIST", "Its partitions, such as day(at),bucket(16,id)", "partition_by"),
        ("iceberg-timezone ZONE", "The zone in which wall clocks become instants", "iceberg_timezone"),
    ),
]
_INCREMENTS = [
    *_flags(
        _IMPORT,
        "implemented",
        ("incremental MODE", "append or lastmodified, or sqoopy's own log", "incremental"),
        ("check-column COLUMN", "The column that grows", "check_column"),
        ("last-value VALUE", "Import the rows after this value", "initial_value"),
    ),
    *_flags(
        _IMPORT | {"merge"},
        "implemented",
        ("merge-key COLUMN", "Keep the newest row of each key", "merge_key"),
    ),
    *_flags(
        _IMPORT,
        "added",
        ("lookback SECONDS", "How late a row may commit; 3600 by default", "lookback"),
        ("full-refresh", "Replace the target and start the increment over", "full_refresh"),
        ("accept-changes", "Go on although the source or its filter has changed", "accept_changes"),
        ("detect-deletes", "Remove the rows that the source no longer has", "detect_deletes"),
        ("history", "Keep every version of a row, with valid_from and valid_to", "history"),
        ("audit-rows N", "How many old rows each run compares; 100000 by default", "audit_rows"),
    ),
    *_flags(
        _IMPORT,
        "added",
        ("allow-mass-delete", "Remove rows even if they are nearly all", "allow_mass_delete"),
    ),
    *_flags(
        _IMPORT | {"slot"}, "added", ("log-slot NAME", "PostgreSQL's slot for --incremental log", "log_slot")
    ),
    *_flags(
        {"slot"},
        "added",
        ("add-tables LIST", "Create the slot if there is none, and have it show these tables"),
        ("drop", "Drop the slot, so that the server keeps no more log for it"),
    ),
    *_flags({"diff"}, "added", ("repair", "Make the target equal to the source", "repair")),
    *_flags({"merge"}, "implemented", ("new-data DIR", "The newer rows"), ("onto DIR", "The older rows")),
]
_EXPORTS = [
    *_flags(
        _EXPORT,
        "implemented",
        ("export-dir DIR", "The files to export", "export_dir"),
        ("update-key LIST", "Update the rows that match on these columns", "update_key"),
        ("update-mode MODE", "updateonly, or allowinsert to insert the other rows", "mode"),
        ("staging-table NAME", "Load through this table", "staging_table"),
        ("clear-staging-table", "Empty it first", "clear_staging_table"),
    ),
    *_flags(
        _EXPORT,
        "added",
        ("max-rejects N", "Set aside up to so many bad rows", "max_rejects"),
        ("reject-dir DIR", "Where they go; --max-rejects needs it", "reject_dir"),
        ("allow-rounding", "Round values that have more decimals than their column", "allow_rounding"),
        (
            "allow-invalid-values",
            "Store zero dates, and what else only a lax sql_mode takes",
            "allow_invalid_values",
        ),
        (
            "repeated-hour WHICH",
            "earlier or later: the instant of a time that the zone shows twice",
            "repeated_hour",
        ),
        ("header", "The first line of each text file names its columns", "Text(header=)"),
        ("skip-lines N", "Drop so many lines from the top of each text file", "skip_lines"),
        (
            "input-encoding NAME",
            "The encoding of text files, such as gbk; UTF-8 by default",
            "Text(encoding=)",
        ),
        ("non-atomic", "Allow a table that has no transactions", "atomic=False"),
        ("timezone ZONE", "The zone in which Sqoop wrote Avro or Parquet files", "timezone"),
    ),
    *_flags(_EXPORT, "no effect", ("batch", "Rows are always loaded in bulk")),
    *_flags(
        _EXPORT,
        "refused",
        ("call PROCEDURE", "Export to a table, then run a procedure on it with sqoopy eval"),
    ),
]
_JOBS = [
    *_flags(
        {"job"},
        "implemented",
        ("create NAME", "Save the command that follows --"),
        ("exec NAME", "Run a saved job; flags after -- apply to this run"),
        ("show NAME", "Print a saved job and its last value"),
        ("delete NAME", "Forget a saved job"),
        ("list", "List the saved jobs"),
    ),
    *_flags({"job"}, "no effect", ("meta-connect URL", "To share jobs, set SQOOPY_HOME to a shared folder")),
]
_SYNC = [
    *_flags(
        {"sync"},
        "added",
        ("tables LIST", "Copy only these of the file's tables; names or patterns"),
        ("full-refresh", "Start the increments of those tables over", "full_refresh"),
        ("accept-changes", "Go on although those tables' sources have changed", "accept_changes"),
        ("date DATE", "The run's date or time, for templates and periods; now by default"),
    ),
    *_flags(
        {"init"},
        "added",
        ("warehouse-dir DIR", "Draft copies to a folder for each table; the default", "warehouse_dir"),
        ("hive-database NAME", "Draft copies to tables of this Hive database", "hive_table"),
        ("iceberg-namespace NAME", "Draft copies to Iceberg tables in this namespace", "iceberg_table"),
    ),
]
_TRANSLATION = _flags(
    {"translate"},
    "added",
    ("cron SCHEDULE", "When the DAG runs, as in a crontab; by default only when triggered"),
    ("timezone ZONE", "The zone of the machine that ran the scripts; UTC by default"),
    ("D NAME=VALUE", "Set a variable of the scripts' environment, or an Oozie property; may be repeated"),
    ("dag-id NAME", "The DAG's name; by default the first script's"),
    ("storage-conn-id NAME", "The Airflow connection to the store of paths that have no scheme"),
)

SECTIONS = {
    "Connection": _CONNECTION,
    "Rows and columns": _ROWS,
    "Ranges and load": _LOAD,
    "Files": _FILES,
    "Text": _DELIMITERS,
    "Hive and HCatalog": _CATALOG,
    "Iceberg": _ICEBERG,
    "Increments and merges": _INCREMENTS,
    "Export": _EXPORTS,
    "Saved jobs": _JOBS,
    "Sync files": _SYNC,
    "Translation": _TRANSLATION,
    "General": _GENERAL,
}
FLAGS = [flag for section in SECTIONS.values() for flag in section]


def flags_of(tool: str) -> dict[str, Flag]:
    """A tool's flags, by long and by short name."""
    return {name: flag for flag in FLAGS if tool in flag.tools for name in (flag.name, flag.short) if name}
