"""Which step a call to a program becomes."""

import itertools
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.command import without_program
from airflow_provider_sqoopy.sqoop.translate.bash.interpreter import Interpreter
from airflow_provider_sqoopy.sqoop.translate.bash.state import ExitStatus, TooLongError
from airflow_provider_sqoopy.sqoop.translate.cluster_steps import (
    CLUSTER_PROGRAMS,
    DOWNLOADS,
    READING_VERBS,
    UPLOADS,
    ClusterCall,
    file_command,
)
from airflow_provider_sqoopy.sqoop.translate.connections import Connections
from airflow_provider_sqoopy.sqoop.translate.dates import joined
from airflow_provider_sqoopy.sqoop.translate.model import Computed, Step, Translation, clean_path, overlap
from airflow_provider_sqoopy.sqoop.translate.passwords import learn_from_call
from airflow_provider_sqoopy.sqoop.translate.sql_steps import (
    CLIENTS,
    SqlClient,
    lines_before_value,
    prints_rows,
)
from airflow_provider_sqoopy.sqoop.translate.sqoop_steps import SqoopSteps

MAX_STEPS = 10_000
"""Before loops over dates are mapped."""

_FLAGS_OF_FILES = ("--options-file", "--connection-param-file", "--export-dir", "-conf")


class ScriptPrograms:
    def __init__(self, translation: Translation, connections: Connections, sqoop: SqoopSteps) -> None:
        self._translation = translation
        self._values = translation.values
        self._connections = connections
        self._sqoop = sqoop

    def run(self, words: list[str], shell: Interpreter) -> ExitStatus:
        wrapper = words[:3] if words[:2] == ["sudo", "-u"] else words[:1] if words[0] == "sudo" else []
        words = words[len(wrapper) :] or words
        name = posixpath.basename(self._values.plain(words[0]))
        learn_from_call(list(map(self._values.plain, words)), self._translation)
        if name in CLIENTS:
            output = self._call_client(name, words[1:], shell)
            has_rows = prints_rows(self._translation.steps[-1].options["sql"])
            shell.write(output, is_data=has_rows)
            if not has_rows:
                shell.files.only_logs()
            return 0
        output = self._values.unknown(f"the output of {name} on {shell.place.in_words}")
        shell.write(output, is_data=bool({"eval", "-cat"} & {*words[1:3]}))
        if (arguments := without_program(words)) is not None:
            return self._call_sqoop(arguments, wrapper[2:], shell)
        if CLUSTER_PROGRAMS.fullmatch(name):
            return self._call_cluster(words, wrapper, shell)
        if name != "kinit":
            self._values.require_known(name)
            # Its arguments are not shown, since they may hold a password.
            raise OptionError(f"{name} is not translated. Add a task for it if the DAG needs it.")
        self._translation.note("Give the connections a principal and a keytab in place of", name)
        return 0

    def knows(self, program: str) -> bool:
        name = posixpath.basename(program)
        is_sqoop = without_program([name]) is not None and "." not in name
        is_program = "/" not in program or posixpath.dirname(program).endswith("bin")
        return is_program and bool(is_sqoop or name in CLIENTS or CLUSTER_PROGRAMS.fullmatch(name))

    def _add(self, step: Step | None, shell: Interpreter) -> None:
        if not step:
            self._translation.left_to_airflow.append(shell.place)
        elif len(self._translation.steps) < MAX_STEPS:
            self._translation.steps.append(step)
            shell.outcomes_read += 1
        else:
            raise TooLongError

    def _call_sqoop(self, arguments: list[str], sudo_user: Sequence[str], shell: Interpreter) -> ExitStatus:
        pairs = itertools.pairwise(arguments)
        shell.files.require_on_disk(word for flag, word in pairs if flag in _FLAGS_OF_FILES)
        step = self._sqoop.step(shell.files.arguments(arguments), shell.place, Path(shell.state.folder))
        self._add(step, shell)
        if step and step.kind != "sql":
            shell.files.only_logs()
            for user in sudo_user or filter(None, [shell.state.exported.get("HADOOP_USER_NAME")]):
                shown = "the script's HADOOP_USER_NAME" if self._values.within(user) else user
                self._translation.note("Give the store's connection the login that Sqoop ran under", shown)
        is_question = arguments[:1] == ["job"] and bool({"--show", "-show"} & {*arguments})
        return self._values.fresh("whether a saved job exists") if is_question else 0

    def _call_client(self, name: str, arguments: list[str], shell: Interpreter) -> str:
        """What the client prints."""
        files, environment = shell.files, shell.state.exported
        client = SqlClient(
            shell.place, self._values, self._connections, files.required, shell.read_all, environment
        )
        step, streams = client.step(name, files.arguments(arguments)), shell.state.streams
        headings = lines_before_value(name, arguments, step.options["sql"])
        output = self._values.fresh(f"the output of {name} on {shell.place.in_words}")
        if headings is None or streams[1] is streams[2]:
            self._add(step, shell)
            return self._values.add(output)
        answer = self._values.answer(shell.place, null_is_empty=name == "psql")
        self._add(replace(step, answer=answer), shell)
        lines: list[Computed] = [replace(output, is_one_line=True), answer]
        return "".join(f"{self._values.add(line)}\n" for line in lines[1 - headings :])

    def _call_cluster(self, words: list[str], wrapper: Sequence[str], shell: Interpreter) -> ExitStatus:
        call = ClusterCall(self._translation, shell.place, shell.state.folder, shell.state.exported, wrapper)
        verb, flags, paths = file_command(words) or ("", [], [])
        self._translation.uses_hdfs |= bool(verb)
        if verb in READING_VERBS or words[1:] in (["version"], ["classpath"]):
            self._add(None, shell)
            return self._finds(clean_path(joined(paths[0], self._values)), verb, flags) if paths else 0
        if (
            verb in UPLOADS
            and paths[:-1]
            and all(path.endswith(".avsc") for path in paths[:-1])
            and self._sqoop.schemas
        ):
            self._add(call.schemas(paths[:-1], paths[-1], self._sqoop.schemas), shell)
            return 0
        shell.files.require_on_disk(paths[:-1] if verb in UPLOADS else () if verb else words[1:])
        takes_input = "-" in flags if verb else not shell.state.streams[0].is_read_by_lines
        self._add(replace(call, input=shell.read_all() if takes_input else "").step(words), shell)
        if verb in DOWNLOADS:
            shell.files.fill_by_task(paths[-1] if paths[1:] else posixpath.basename("".join(paths)))
        return 0

    def _finds(self, path: str, verb: str, flags: list[str]) -> ExitStatus:
        """The status of a look at the store. What the script has just imported is there."""
        for step in reversed(self._translation.steps):
            if step.change and any(overlap(path, other) for other in step.change.paths):
                break
            if step.target and verb != "-test" and overlap(path, step.target):
                return 0
        is_about_existence = verb == "-ls" or (verb == "-test" and flags in (["-e"], ["-d"]))
        doubt = self._values.fresh("what is in the store")
        return replace(doubt, tested_path=path if is_about_existence else "")
