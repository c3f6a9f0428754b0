"""`sqoopy job`."""

import logging
import shlex
from collections.abc import Callable

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.command import Command
from airflow_provider_sqoopy.sqoop.flags import flags_of
from airflow_provider_sqoopy.sqoop.saved_jobs import (
    SavedJob,
    command_to_save,
    job_names,
    overrides_of,
    without_secrets,
)
from airflow_provider_sqoopy.sqoop.tasks import task_for

log = logging.getLogger(__name__)

_ACTIONS = ("create", "exec", "show", "delete", "list")


def manage_jobs(command: Command, execute: Callable[[Command, SavedJob], None]) -> None:
    actions = command.given(*_ACTIONS)
    if len(actions) != 1:
        raise OptionError("job needs exactly one of --create, --exec, --show, --delete and --list.")
    if actions == ["list"]:
        print("Available jobs:", *(f"  {name}" for name in job_names()), sep="\n")
        return
    job = SavedJob(command.require(actions[0]))
    if "create" in command:
        _create(job, command)
    elif "exec" in command:
        saved = job.command()
        overrides = overrides_of(command, saved)
        with job.locked():
            execute(saved.overridden_by(overrides), job)
    elif "show" in command:
        print(f"Job: {job.name}\nCommand: {shlex.join(_arguments(job.command()))}")
        if (last_value := job.read()) is not None:
            print(f"Last value: {last_value}")
    else:
        job.delete()


def _create(job: SavedJob, command: Command) -> None:
    if not command.extras:
        raise OptionError("job --create needs a command after --, as in: job --create NAME -- import ...")
    saved = command_to_save(command)
    if saved.tool in ("job", "translate"):
        raise OptionError(f"A saved job cannot run {saved.tool}. Give an import or an export.")
    if saved.tool in ("import", "export") and "table" in saved and saved.given("target-dir", "export-dir"):
        task_for(saved)  # A command that looks complete is checked now; others may be completed by --exec.
    saved, left_out = without_secrets(saved)
    job.create(saved)
    for secret in left_out:
        log.warning("A job does not keep %s. Give it after -- on each --exec, or keep it in a file.", secret)


def _arguments(command: Command) -> list[str]:
    known = flags_of(command.tool)
    arguments = [command.tool, *(f"-D{key}={value}" for key, value in command.properties.items())]
    for name, value in command.flags.items():
        arguments += [str(known[name]), value] if known[name].value else [str(known[name])]
    return [*arguments, "--", *command.extras] if command.extras else arguments
