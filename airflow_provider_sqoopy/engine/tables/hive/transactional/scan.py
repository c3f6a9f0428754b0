"""The files of a transactional table as of one snapshot."""

from collections.abc import Sequence
from dataclasses import replace

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import TransientError
from airflow_provider_sqoopy.engine.formats.data_file import DataFile
from airflow_provider_sqoopy.engine.formats.listing import list_files
from airflow_provider_sqoopy.engine.formats.options import FormatName
from airflow_provider_sqoopy.engine.storage.base import Entry, Location
from airflow_provider_sqoopy.engine.tables.base import Access
from airflow_provider_sqoopy.engine.tables.hive.metastore import Metastore
from airflow_provider_sqoopy.engine.tables.hive.registered import RegisteredTable
from airflow_provider_sqoopy.engine.tables.hive.scan import described_files, matching_partitions
from airflow_provider_sqoopy.engine.tables.hive.transactional.folders import (
    WriteFolder,
    current_folders,
    files_of,
)
from airflow_provider_sqoopy.engine.tables.hive.transactional.reader import FilePlace, Visibility
from airflow_provider_sqoopy.engine.tables.hive.transactional.transaction import Transaction, reading
from airflow_provider_sqoopy.engine.tables.layout import Scope
from airflow_provider_sqoopy.engine.tables.scan import Scan

_MOST_SNAPSHOTS = 5


def scan_transactional(
    metastore: Metastore, table: RegisteredTable, partition: Scope, access: Access
) -> Scan:
    with reading(metastore, table.name, access.control) as transaction:
        for _ in range(_MOST_SNAPSHOTS):
            try:
                return _scan(metastore, table, partition, access, transaction)
            except FileNotFoundError:
                continue
    raise TransientError(f"Compactions kept changing {table.name} while it was listed. Run the task again.")


def _scan(
    metastore: Metastore, table: RegisteredTable, partition: Scope, access: Access, transaction: Transaction
) -> Scan:
    transactions, writes = transaction.snapshot()
    groups, deletes, places = [], [], []
    for number, part in enumerate(matching_partitions(metastore, table, partition, ())):
        access.control.check()
        home, kind = access.storage.locate((part or table.raw).sd.location), table.layout(part).format
        folders = {folder: _files(folder, kind) for folder in current_folders(home, transactions, writes)}
        deletes.append(tuple(file for folder in folders if folder.deletes for file in folders[folder]))
        rows = [(folder, file) for folder in folders if not folder.deletes for file in folders[folder]]
        places += [FilePlace(number, at.location.name, at.first, at.statement) for at, _ in rows]
        groups.append(described_files(table, part, [file for _, file in rows], access.storage))
    scan = Scan.of(str(access.storage.locate(table.location)), groups)
    if table.is_insert_only:
        return scan
    return replace(
        scan,
        options=tuple(replace(options, decoder="events") for options in scan.options),
        reader="hive.transactional.reader:VisibleRows",
        details=serial.dumps(Visibility(writes, tuple(deletes), tuple(places))).decode(),
        delete_files=tuple(file.url for files in deletes for file in files),
    )


def _files(folder: WriteFolder, kind: FormatName) -> Sequence[DataFile]:
    def described(entry: Entry) -> DataFile:
        location = Location(folder.location.store, entry.path)
        if kind == "text":  # Only its first bytes tell how it is compressed.
            return list_files(location)[0]
        return DataFile(url=str(location), size=entry.size, modified=entry.modified, format=kind)

    return list(map(described, files_of(folder)))
