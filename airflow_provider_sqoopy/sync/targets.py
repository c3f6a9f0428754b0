"""Keeping two tables out of one target, within a file and across files."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence

from airflow_provider_sqoopy.engine.errors import TargetExistsError
from airflow_provider_sqoopy.engine.jobs.imports.job import ReadingJob
from airflow_provider_sqoopy.engine.jobs.imports.origins import origin_of
from airflow_provider_sqoopy.engine.jobs.imports.plan import ReadingPlan
from airflow_provider_sqoopy.engine.jobs.increments.mark import Mark
from airflow_provider_sqoopy.engine.jobs.run import Run, task_of
from airflow_provider_sqoopy.engine.tables.base import Origin, Snapshot
from airflow_provider_sqoopy.engine.tables.hive.names import HiveName
from airflow_provider_sqoopy.engine.tables.iceberg.settings import IcebergName
from airflow_provider_sqoopy.engine.tables.options import TABLE_KINDS
from airflow_provider_sqoopy.sync.arguments import Options


def target_of(job: ReadingJob) -> str:
    return next(str(target) for name in TABLE_KINDS if (target := getattr(job.table_options, name)))


def claims_of(job: ReadingJob, options: Options) -> list[str]:
    """What no other table may have too, each as a path. Letter case is dropped, as some stores drop it."""
    target, claims = job.table_options, []
    if target.hive_table:
        claims.append(f"table {HiveName.parse(target.hive_table)}")
    if target.iceberg_table:
        claims.append(f"table {IcebergName.parse(target.iceberg_table)}")
    if folder := target.target_dir or target.warehouse_dir or target.external_table_dir:
        claims.append(f"folder {posixpath.normpath(folder.removeprefix('file://'))}")
    return [claim.lower() for claim in claims] + (
        [f"variable {options['variable']}".replace("/", " ")] if options.get("variable") else []
    )


def clashes(
    claims: Mapping[str, list[str]], partitions: Mapping[str, Mapping[str, str | None]]
) -> dict[str, str]:
    """For each table that would share a place with another, a sentence that says so."""
    owners = defaultdict(list)
    for name, own in claims.items():
        for claim in own:
            owners[claim].append(name)
    found = {}
    for name, own in claims.items():
        for claim in own:
            parts = claim.split("/")
            for outer in ("/".join(parts[:end]) for end in range(1, len(parts) + 1)):
                may_share = outer == claim and not claim.startswith("variable")
                for other in owners.get(outer, ()):
                    if other != name and not (may_share and _are_apart(partitions[name], partitions[other])):
                        found[name] = found[other] = (
                            f"{' and '.join(sorted([name, other]))} would share the {outer}. "
                            "Give each its own, or skip one. To join like tables, use shards."
                        )
    return found


def _are_apart(one: Mapping[str, str | None], other: Mapping[str, str | None]) -> bool:
    return any(str(value).lower() != str(other.get(key, value)).lower() for key, value in one.items())


def require_no_names_in_clear(plan: ReadingPlan, snapshot: Snapshot) -> None:
    """A partition that is emptied keeps its name, which is a value of its column."""
    if not (earlier := snapshot.layout) or plan.job.target.iceberg_table:
        return
    newly_hidden = {name.lower() for name in plan.source.hidden} - set(
        earlier.masking.rules if earlier.masking else ()
    )
    for key in earlier.partition_keys:
        if (key.source or "").lower() in newly_hidden and snapshot.has_data():
            raise TargetExistsError(
                f"Nothing was written: the partitions of {target_of(plan.job)} are named by values of "
                f"{key.source!r}, which is now hidden. Delete the target and its files, and run again."
            )


def require_own_target(plan: ReadingPlan, run: Run, snapshot: Snapshot) -> None:
    """Another file or DAG may keep a table of the same name here, which no file can show."""
    partition = plan.layout.static_partition
    if not snapshot.version:
        return
    own = origin_of(plan.job, plan.source, run)
    origins = list(snapshot.origins(plan.layout, [partition]))
    writers = [(other.run_key, other.source, other.fingerprint == own.fingerprint) for other in origins]
    # An increment knows its source by its rows.
    if origins and plan.job.existing_data == "overwrite":
        _require_same_database(target_of(plan.job), own, origins)
    writers += [
        (kept.run_key, kept.label, (kept.database, kept.label) == (run.database.label, own.source))
        for mark in Mark.all_of(snapshot).values()
        if (kept := mark.provenance) and not _are_apart(kept.partition, partition)
    ]
    if writers and not any(same or task_of(key) == task_of(run.key) for key, _, same in writers):
        key, source, _ = writers[0]
        raise TargetExistsError(
            f"Nothing was written: {target_of(plan.job)} holds the rows that {key} loaded from another "
            f"source or filter ({source}). Give this table its own target. To replace those rows, run "
            "once with full_refresh=True."
        )


def _require_same_database(target: str, own: Origin, origins: Sequence[Origin]) -> None:
    """One origin that agrees is enough: after an accepted change, earlier partitions keep the old one."""

    def is_same(other: Origin) -> bool:
        # A failover changes only the server, and a renamed connection or a moved file keeps it.
        is_elsewhere = own.connection and other.connection not in ("", own.connection)
        return other.database in ("", own.database) and not (is_elsewhere and other.server != own.server)

    def described(origin: Origin) -> str:
        return f"{origin.server}/{origin.database}" + f" ({origin.connection})" * bool(origin.connection)

    if not any(map(is_same, origins)):
        raise TargetExistsError(
            f"Nothing was written: {target} holds rows of {described(origins[0])}, and this run reads "
            f"{described(own)}. Give each its own target. To replace those rows, run once with "
            "accept_changes=True."
        )
