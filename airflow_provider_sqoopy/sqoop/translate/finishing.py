"""What can be settled only once all steps are known: names, and where each increment keeps its position."""

import keyword
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from airflow_provider_sqoopy.sqoop.translate.date_loops import loop_options
from airflow_provider_sqoopy.sqoop.translate.dates import reads_clock
from airflow_provider_sqoopy.sqoop.translate.model import Answer, Moment, Place, Step, Translation, overlap
from airflow_provider_sqoopy.sqoop.translate.removals import with_overwrites

MAX_TASKS = 1000

_TAKEN = {
    "add_months",
    "chain",
    "dag",
    "date",
    "day",
    "one_value",
    "optional_value",
    "pendulum",
    "read_dates",
    "run_date",
    "stop_after_failure",
    "task",
}
_IDENTITY = (
    "conn_id",
    "table",
    "query",
    "where",
    "check_column",
    "target_dir",
    "warehouse_dir",
    "hive_table",
    "partition",
)


def finish(
    translation: Translation,
    dag_id: str,
    storage_conn_id: str | None,
    deleted_jobs: Mapping[str, Place],
    repeated_jobs: Collection[str],
) -> None:
    # A job that the scripts delete carries nothing from one run to the next.
    steps = [
        replace(step, job=None, remark="", deleted_job=step.job) if step.job in deleted_jobs else step
        for step in translation.steps
    ]
    steps = _named(with_overwrites(steps))
    if len(steps) > MAX_TASKS:
        reason = f"The DAG would have more than {MAX_TASKS:,} tasks. Split the script."
        translation.report(steps[MAX_TASKS].place, reason)
        del steps[MAX_TASKS:]
    translation.steps = []
    for step in steps:
        answers = {part for part in translation.values.within(step.options) if isinstance(part, Answer)}
        translation.needed_answers |= answers
        if {answer.bare for answer in answers} - {earlier.answer for earlier in translation.steps}:
            translation.report(step.place, "The command uses the result of a query that is not translated.")
        elif loop_options(step.options, translation.values) and not step.dates:
            translation.report(
                step.place, "The command uses a date of a loop that has ended. Put a value there."
            )
        else:
            is_increment = step.kind == "increment"
            translation.steps.append(_positioned(step, steps, dag_id, translation) if is_increment else step)
    for step in translation.steps:
        if (job := step.deleted_job) and (job in repeated_jobs or not _starts_over(step, translation)):
            translation.report(
                deleted_jobs[job],
                f"The job {job} is deleted, so each run starts again from --last-value, but its task would "
                "go on from the run before. Remove the deletion, or use --where in place of --incremental.",
            )
    translation.steps = [_on_store(step, storage_conn_id, translation) for step in translation.steps]
    _note_needs(translation)


def _named(steps: list[Step]) -> list[Step]:
    """Each gets a task id that is also a variable's name."""
    taken, named = set[str](), []
    for step in steps:
        stem = "_".join(re.findall("[a-z0-9]+", step.name.lower()))[:100]
        if not stem.isidentifier() or keyword.iskeyword(stem) or stem in _TAKEN:
            stem = f"job_{stem}"
        name, count = stem, 1
        while name in taken:
            count += 1
            name = f"{stem}_{count}"
        taken |= {name, f"{name}_list"} if step.kind == "all tables" else {name}
        named.append(replace(step, name=name))
    return named


def _positioned(step: Step, steps: list[Step], dag_id: str, translation: Translation) -> Step:
    """An increment's Variable is its identity: tasks that share one go on from each other."""
    values, options = translation.values, dict(step.options)
    starts_afresh = options.get("full_refresh") or (values.within(step.target) and not step.job)
    for other in steps if step.target and not starts_afresh else ():
        taken = other.change.paths if other.change and other.change.verb != "make" else ()
        if any(overlap(path, step.target or "") for path in taken):
            translation.report(
                other.place,
                f"This takes files away from the increment on {step.place.in_words}, which would then "
                "stop. Let the increment keep its target: it can merge by itself.",
            )
    if step.job:
        if values.within(options.get("target_dir")):
            match = re.fullmatch(r"([^=]+)/(\w+)=([^/]+)/?", options["target_dir"])
            if match and not values.within(match[1]):
                options |= {"target_dir": match[1], "partition": {match[2]: match[3]}}
            else:
                reason = (
                    "The job's directory changes with the date. Name it KEY=DATE, which makes it a partition."
                )
                translation.report(step.place, reason)
        return replace(step, options={**options, "variable": f"sqoopy.job.{step.job}"})
    alike = [s for s in steps if s.kind == "increment" and not s.job and _identity(s) == _identity(step)]
    # Without a job Sqoop remembers nothing, so each date's target starts from its own --last-value.
    # With none to start from, one increment goes on from partition to partition, as the command's does.
    own = step if "initial_value" in options else replace(step, options={**options, "partition": None})
    changing = dict.fromkeys(values.within(_identity(own)))
    if changing or alike[1:]:
        parts = (
            replace(p, format=re.sub("[/: ]", "-", p.format)) if isinstance(p, Moment) else p
            for p in changing
        )
        options["variable"] = ".".join(["sqoopy", dag_id, alike[0].name, *map(values.add, parts)])
    return replace(step, options=options)


def _starts_over(step: Step, translation: Translation) -> bool:
    """Whether the increment takes no position from another day's run, nor from another task."""
    variable = step.options.get("variable", "")
    is_shared = sum(other.options.get("variable") == variable for other in translation.steps) > 1
    return bool(step.options.get("full_refresh") or (translation.values.within(variable) and not is_shared))


def _on_store(step: Step, conn_id: str | None, translation: Translation) -> Step:
    if step.kind in ("sql", "shell") or "storage_conn_id" in step.options:
        return step
    paths = [
        path for name, path in step.options.items() if name.endswith("_dir") or name in ("new_data", "onto")
    ]
    paths += [path for pair in step.options.get("schemas", ()) for path in pair]
    if not conn_id and not all(re.match(r"\w+:/", path) for path in paths):
        if translation.uses_hdfs:
            conn_id = "hdfs_default"
            translation.connections[conn_id] = "hdfs or webhdfs, for the paths that have no scheme"
        else:
            translation.note(
                "Paths without a scheme are on the worker's disk. For HDFS, give", "--storage-conn-id"
            )
    return replace(step, options={**step.options, "storage_conn_id": conn_id}) if conn_id else step


def _identity(step: Step) -> list[object]:
    return [step.options.get(name) for name in _IDENTITY]


def _note_needs(translation: Translation) -> None:
    """Only the connections and the programs of the steps that are left."""
    used = {
        value
        for step in translation.steps
        for name, value in step.options.items()
        if name.endswith("conn_id")
    }
    used |= {"metastore_default" for step in translation.steps if "hive_table" in step.options}
    translation.connections = {name: text for name, text in translation.connections.items() if name in used}
    for step in translation.steps:
        parts = translation.values.within(step.options)
        if any(isinstance(part, Moment) and reads_clock(part) for part in parts):
            translation.note(
                "Each time of day is that of the run's date, whenever the script read the clock, so a start "
                "and an end are equal. This concerns",
                step.name,
            )
        if step.kind == "shell":
            translation.note(
                "These tasks run the script's own commands, whose programs the workers need", step.name
            )
