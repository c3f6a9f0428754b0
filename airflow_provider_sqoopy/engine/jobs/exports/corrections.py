"""Files that were corrected after a task group had planned their export.

The task that failed on a file is cleared, and reads it as it is now. The commit then goes ahead only if all
that was staged is what the source holds, so two versions of a folder are never mixed.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

from airflow_provider_sqoopy.engine.databases.loader import Loader
from airflow_provider_sqoopy.engine.errors import SourceChangedError
from airflow_provider_sqoopy.engine.jobs.exports.plan import ExportPlan, Staged
from airflow_provider_sqoopy.engine.jobs.exports.planning import plan_export
from airflow_provider_sqoopy.engine.jobs.run import Run

log = logging.getLogger(__name__)

_CLEAR_PLAN = "Once nothing is writing there, clear the plan task with its downstream."


def with_corrected_files(plan: ExportPlan, numbers: range, loader: Loader, run: Run) -> ExportPlan:
    """The plan, with the source as it is now if one of these files has changed."""
    files = [plan.source.files[number] for number in numbers]
    locations = [run.storage.locate(file.url) for file in files]
    if all(map(plan.is_as_listed, numbers, locations)):
        return plan
    folders = {location.parent for location in locations}
    if not any(folder.store.exists(folder.path) for folder in folders):
        return plan  # Reading says that they are gone, or on another worker's disk.
    now = plan_export(plan.job, loader, run)
    listed = {(file.url, file.size, file.modified) for file in now.source.files}
    changed = next((file for file in files if (file.url, file.size, file.modified) not in listed), None)
    if changed is None:
        return plan
    if _outline(now) != _outline(plan):
        raise SourceChangedError(
            f"{changed.url} was changed or removed after it was listed, and the source now has other files "
            f"or columns. {_CLEAR_PLAN}"
        )
    log.info("%s has changed since the plan was made, and is read as it is now.", changed.url)
    return replace(plan, source=now.source)


def as_transferred(plan: ExportPlan, results: Sequence[Staged], loader: Loader, run: Run) -> ExportPlan:
    """The plan to commit. Without results, the commit reads the files itself."""
    if results and not _stale(plan, results):
        return plan
    plan = with_corrected_files(plan, plan.all_files, loader, run)
    if stale := _stale(plan, results):
        raise SourceChangedError(
            f"Nothing was committed: {stale[0]} changed after it was staged, and would be mixed with newer "
            f"files of {plan.source.location}. {_CLEAR_PLAN}"
        )
    return plan


def _outline(plan: ExportPlan) -> object:
    """What the splits of a plan rely on."""
    return [file.url for file in plan.source.files], plan.source.delete_files, plan.matching


def _stale(plan: ExportPlan, results: Sequence[Staged]) -> list[str]:
    return [plan.labels[one.split] for one in results if one.files != plan.fingerprint_of(one.split)]
