"""Calls to Sqoop, as steps."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.all_tables import import_of
from airflow_provider_sqoopy.sqoop.avro_schemas import schema_name
from airflow_provider_sqoopy.sqoop.command import Command, parse
from airflow_provider_sqoopy.sqoop.saved_jobs import SavedJob, command_to_save, overrides_of
from airflow_provider_sqoopy.sqoop.shared_options import path
from airflow_provider_sqoopy.sqoop.tasks import dag_task_for
from airflow_provider_sqoopy.sqoop.text import input_text
from airflow_provider_sqoopy.sqoop.translate.connections import Connections
from airflow_provider_sqoopy.sqoop.translate.dates import joined
from airflow_provider_sqoopy.sqoop.translate.model import Answer, EachTable, Moment, Place, Step, Translation
from airflow_provider_sqoopy.sqoop.translate.sql_steps import sql_step
from airflow_provider_sqoopy.sqoop.values import names

_MOVE_NOTHING = ("list-tables", "list-databases", "codegen")
_ACCOUNT_FLAGS = ("connect", "username", "password", "password-file")
_LAST_VALUE = "Set initial_value to the job's current last value, which `{} job --show` prints."


class SqoopSteps:
    def __init__(
        self,
        translation: Translation,
        connections: Connections,
        earlier_jobs: dict[str, tuple[Place, Command]],
    ) -> None:
        """`earlier_jobs` are those that an earlier run of the scripts has saved."""
        self._translation = translation
        self._values = translation.values
        self._connections = connections
        self._earlier_jobs = earlier_jobs
        self.jobs: dict[str, tuple[Place, Command]] = {}
        self.missed_jobs: set[str] = set()
        self.deleted_jobs: dict[str, Place] = {}
        self.repeated_jobs: set[str] = set()
        """Those that run twice without being deleted in between."""
        self._advanced: set[str] = set()
        self._just_deleted: set[str] = set()
        self._executed: set[str] = set()
        self.schemas: dict[str, str] = {}
        """The .avsc files that Sqoop would have left, and the directories that they describe."""

    def step(self, arguments: Sequence[str], place: Place, folder: Path) -> Step | None:
        """None if the call moves no data."""
        if not arguments or arguments[0] in ("help", "version"):
            return None
        words = [joined(word, self._values) for word in arguments]
        try:
            step = self._step(parse(words, folder), place, folder)
        except OptionError:
            # A word that is not known may stand for any flags, which explains the error.
            for previous, word in zip(["", *words], words, strict=False):
                if not {previous.lstrip("-"), word.lstrip("-").partition("=")[0]} & {*_ACCOUNT_FLAGS}:
                    self._values.require_known(word, takes_answers=True)
            raise
        if step:
            self._values.require_known(step.options, takes_answers=True)
        return step

    def finish(self) -> None:
        for name, (place, command) in self.jobs.items():
            parts = self._values.within(command.flags | {"last-value": "", "outdir": "", "bindir": ""})
            if name not in self._executed:
                self._translation.report(
                    place, f"The job {name} is saved but never run. Add the script that runs it."
                )
            elif name not in self.deleted_jobs and any(isinstance(part, Moment | Answer) for part in parts):
                self._translation.report(
                    place,
                    f"The job {name} keeps the date of the day on which it was first saved. Put that date in "
                    "its place, or delete the job before creating it.",
                )

    def _step(self, command: Command, place: Place, folder: Path) -> Step | None:
        if command.tool in _MOVE_NOTHING or command.given("help", "dry-run"):
            return None
        self._values.require_known([value for key, value in command.properties.items() if "compress" in key])
        self._values.require_known([*command.extras] if command.tool != "job" else [])
        if command.tool == "job":
            return self._job(command, place, folder)
        if command.tool == "merge":
            return self._merge(command, place)
        if command.tool == "eval":
            conn_id = self._connections.of_command(command, place, folder)
            return sql_step(
                place, "eval", {"conn_id": conn_id, "sql": command.require("query")}, self._values
            )
        if command.tool == "create-hive-table":
            flags = {**command.flags, "hive-import": "", "where": "1 = 0"}
            flags.pop("hive-overwrite", None)
            step = self._transfer(replace(command, tool="import", flags=flags), place, folder)
            return replace(step, name=step.name.replace("import", "create", 1), remark="It copies no rows.")
        if command.tool == "import-all-tables":
            step = self._transfer(import_of(command, self._values.add(EachTable())), place, folder)
            options = {name: value for name, value in step.options.items() if name != "table"}
            options["exclude_tables"] = names(command, "exclude-tables") or []
            return Step(place, f"import_all_{options['conn_id']}", "all tables", options)
        return self._transfer(command, place, folder)

    def _transfer(self, command: Command, place: Place, folder: Path) -> Step:
        task = dag_task_for(self._connections.with_readable_url(command), folder)
        options = {"conn_id": self._connections.of_command(command, place, folder), **task.options}
        options |= self._connections.metastore(command) if "hive_table" in options else {}
        options |= self._connections.storage(command)
        source = re.search(r"\bFROM\s+([\w.`]+)", options.get("query", ""), re.IGNORECASE)
        subject = options.get("table") or options.get("hive_table") or (source[1] if source else "query")
        step = Step(place, f"{command.tool}_{subject.rpartition('.')[2]}", task.kind, options)
        if options.get("file_format") == "avro" and step.target:
            self.schemas[str(folder / (command.get("outdir") or "") / schema_name(command))] = step.target
        return step

    def _merge(self, command: Command, place: Place) -> Step:
        for flag in ("new-data", "onto", "target-dir", "merge-key"):
            command.require(flag)
        options = {
            **{flag.replace("-", "_"): path(command, flag) for flag in ("new-data", "onto", "target-dir")},
            "merge_key": names(command, "merge-key"),
            "text": input_text(command),
            **self._connections.storage(command),
        }
        return Step(place, "merge", "merge", options)

    def _job(self, command: Command, place: Place, folder: Path) -> Step | None:
        self._values.require_known([command.get(action) for action in ("create", "exec", "delete")])
        if name := command.get("delete"):
            self.deleted_jobs[name] = place
            self._advanced.discard(name)
            self._just_deleted.add(name)
        elif name := command.get("create"):
            saved = command_to_save(command, folder)
            if name in self.jobs and name not in self._just_deleted and self.jobs[name][1] != saved:
                raise OptionError(
                    f"The job {name} is saved twice, and Sqoop would keep the first. Remove one."
                )
            self._just_deleted.discard(name)
            self.jobs[name] = place, saved
        elif name := command.get("exec"):
            return self._executing(name, command, place, folder)
        return None

    def _executing(self, name: str, command: Command, place: Place, folder: Path) -> Step | None:
        self._executed.add(name)
        (self.repeated_jobs if name in self._advanced else self._advanced).add(name)
        if known := self.jobs.get(name) or self._earlier_jobs.get(name):
            saved, program = known[1], "sqoop"
        elif SavedJob(name).exists():
            saved, program = SavedJob(name).command(), "sqoopy"
        else:
            self.missed_jobs.add(name)
            raise OptionError(f"The saved job {name} is not known. Add the script that creates it.")
        overrides = overrides_of(command, saved, folder)
        step = self._step(saved.overridden_by(overrides), place, folder)
        if step and step.kind == "increment" and "last-value" not in overrides:
            return replace(step, name=name, job=name, remark=_LAST_VALUE.format(program))
        return step and replace(step, name=name)
