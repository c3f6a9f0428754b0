"""The one transaction that changes the target."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.loader import Loader, RefusedError, Write
from airflow_provider_sqoopy.engine.databases.sql import Sql
from airflow_provider_sqoopy.engine.databases.user_sql import bind
from airflow_provider_sqoopy.engine.errors import DataError, PermanentError, SqoopyError, TransientError
from airflow_provider_sqoopy.engine.jobs.exports import staging
from airflow_provider_sqoopy.engine.jobs.exports.job import ExportJob
from airflow_provider_sqoopy.engine.jobs.exports.journal import Journal, JournalRecord
from airflow_provider_sqoopy.engine.jobs.exports.matching import keys_sent
from airflow_provider_sqoopy.engine.jobs.exports.plan import Staged, Tally
from airflow_provider_sqoopy.engine.jobs.exports.sending import Load, Undo, sends_directly, target_write
from airflow_provider_sqoopy.engine.jobs.run import Summary
from airflow_provider_sqoopy.engine.plurals import counted

log = logging.getLogger(__name__)

_SAVEPOINT = "sqoopy_staged"


def replace_condition(job: ExportJob, loader: Loader) -> Sql:
    if job.target.replace_where is None:
        return Sql()
    return bind(job.target.replace_where, job.target.parameters, loader.dialect, "replace_where")


class ExportCommit:
    def __init__(self, load: Load, journal: Journal, results: Sequence[Staged]) -> None:
        self._load = load
        self._loader = load.loader
        self._plan = load.plan
        self._job = load.plan.job
        self._journal = journal
        self._results = results
        self._write = target_write(load.plan, load.target)
        self._condition = replace_condition(self._job, load.loader)
        self._deleted = 0

    def run(self) -> Summary:
        job, loader, journal = self._job, self._loader, self._journal
        self._check_staged()
        users_table = staging.users_table(self._plan, loader, self._write) if job.staging_table else None
        record = JournalRecord(
            plan_id=self._plan.id,
            mode=job.target.mode,
            files=self._plan.source.fingerprint,
            adds_rows=job.target.mode == "insert" or bool(self._condition),
        )
        if job.atomic:
            with self._transaction():
                journal.claim(record)
                record = self._change(record, users_table)
                journal.declare(record)
                self._load.run.before_change()
        else:
            self._load.check()
            self._load.run.before_change()
            with self._transaction():
                journal.claim(record)
                journal.declare(record)
            record = self._change(record, users_table)
            journal.declare(record)
        journal.confirm(record)
        return record.summary or {}

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._loader.begin()
        try:
            yield
        except Exception:
            # Closing would do, but the locks should be gone before the error is seen.
            with suppress(SqoopyError):
                self._loader.roll_back()
            raise
        self._loader.commit()

    def _check_staged(self) -> None:
        rejected = sum(result.tally.rejected for result in self._results)
        if rejected > self._job.values.max_rejects:
            raise DataError(
                f"{rejected:,} rows cannot go into {self._plan.table}, which is more than "
                f"max_rejects={self._job.values.max_rejects}. They are in {self._plan.reject_folder}."
            )
        for result in self._results:
            table = result.table
            exists = table and table in self._loader.tables_starting(table)
            if not (table and exists and self._loader.count(table, Sql()) == result.tally.written):
                raise PermanentError(
                    f"Nothing was committed: the staging table of {self._plan.labels[result.split]} is "
                    "gone or has changed. Clear the transfer task with its downstream."
                )

    def _change(self, record: JournalRecord, users_table: Write | None) -> JournalRecord:
        is_staged = users_table or (self._results and not sends_directly(self._plan, self._load.target))
        tally = (self._through_staging(users_table) if is_staged else None) or self._directly()
        if self._job.atomic:
            self._loader.check_deferred()
        if tally.read != tally.written + tally.rejected + tally.unmatched:
            raise DataError(f"The counts of rows do not add up, so the export stopped: {tally}.")
        adds_rows = self._added_outside_condition(tally.written) if self._condition else record.adds_rows
        return replace(record, adds_rows=adds_rows, summary=self._summary(tally))

    def _added_outside_condition(self, written: int) -> bool:
        """No later replace deletes such rows, so they may stay only where a key keeps their twins out."""
        target = self._load.target
        outside = written - self._loader.count(target.name, self._condition)
        if outside <= 0:
            return False
        problem = f"replace_where leaves out {outside:,} of the {counted(written, 'row')} sent"
        if keys_sent(target, (column.name for column in self._write.columns if not column.nullable)):
            log.info("%s. They are added, and a later export that sends them again is refused.", problem)
            return True
        outcome = "Nothing was changed" if self._job.atomic else "With atomic=False they stay, so delete them"
        raise DataError(
            f"{problem}, and {target.name} has no unique key on NOT NULL columns that are sent, so another "
            f"run would add them again. {outcome}. Widen replace_where to cover every row of the files, or "
            "export only the partition that it names, or add such a key and use mode='upsert'."
        )

    def _through_staging(self, users_table: Write | None) -> Tally | None:
        """Staged rows go over in one statement. If that is refused, reading the files finds the row."""
        loader, atomic = self._loader, self._job.atomic
        if users_table and self._job.clear_staging_table:
            loader.delete(users_table.table, Sql())
        if atomic:
            loader.mark(_SAVEPOINT)
        try:
            tally = self._apply_users(users_table) if users_table else self._apply_own()
        except RefusedError as refusal:
            if not atomic:
                raise DataError(
                    f"The staged rows were refused: {refusal}. Some may have been written."
                ) from None
            log.info(
                "The staged rows cannot go over as a whole (%s), so the files are sent directly.", refusal
            )
            loader.return_to(_SAVEPOINT)
            return None
        return tally

    def _apply_own(self) -> Tally:
        tally = Tally()
        self._delete()
        for result in self._results:
            if result.table:
                tally.add(result.tally)
                tally.add(self._apply(result.table, numbered=True))
        return tally

    def _apply_users(self, write: Write) -> Tally:
        try:
            tally = self._send(write, "caller")
        except RefusedError as refusal:
            if not self._job.validate:
                raise
            raise DataError(
                f"The rows cannot be validated, since staging_table {write.table} refused one: {refusal}. "
                "Give that table no constraints, or run without validate to find the row."
            ) from None
        self._delete()
        tally.add(self._apply(write.table, numbered=False))
        if self._loader.delete(write.table, Sql()) != tally.written + tally.unmatched:
            raise TransientError(f"Something else wrote to staging_table {write.table} during the export.")
        return tally

    def _apply(self, table: TableName, *, numbered: bool) -> Tally:
        load = self._load
        return staging.apply(
            load.loader, self._write, load.target, table, numbered=numbered, validate=self._job.validate
        )

    def _directly(self) -> Tally:
        self._delete()
        if self._job.atomic:
            return self._send(self._write, "savepoint")
        return self._send(self._write, "never" if self._load.target.no_rollback else "transaction")

    def _send(self, write: Write, undo: Undo) -> Tally:
        self._load.forget_rejects()
        return self._load.send(write, undo)

    def _delete(self) -> None:
        if self._job.target.mode == "replace":
            self._deleted = self._loader.delete(self._write.table, self._condition)

    def _summary(self, tally: Tally) -> Summary:
        summary: Summary = {
            "rows": tally.written,
            "rows_read": tally.read,
            "rows_rejected": tally.rejected,
            "empty_as_null": tally.emptied,
            "rounded": tally.rounded,
            "files": len(self._plan.source.files),
            "table": str(self._plan.table),
            "mode": self._job.target.mode,
        }
        rare = {
            "nonfinite_as_null": tally.nonfinite,
            "invalid_values": tally.invalid,
            "offsets_dropped": tally.offsets_dropped,
        }
        summary |= {name: count for name, count in rare.items() if count}
        if self._job.validate:
            summary["validated"] = True
        if self._job.target.mode == "replace":
            summary["rows_deleted"] = self._deleted
        if self._job.target.mode == "update":
            summary |= {
                "rows_unmatched": tally.unmatched,
                "unmatched_keys": list(map(list, tally.unmatched_keys)),
            }
        if tally.unmatched:
            log.warning(
                "No row matched %s, starting with %s.",
                counted(tally.unmatched, "key"),
                tally.unmatched_keys[0],
            )
        if tally.rejected:
            summary["reject_files"] = list(tally.reject_files)
            log.warning("Rejected %s. See %s.", counted(tally.rejected, "row"), self._plan.reject_folder)
        return summary
