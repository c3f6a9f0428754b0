"""Calls to the cluster's other programs. Each is a task that runs the same command on the worker."""

import fnmatch
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.translate.bash.state import Glob
from airflow_provider_sqoopy.sqoop.translate.dates import joined
from airflow_provider_sqoopy.sqoop.translate.model import (
    SECRET,
    Digit,
    EachTable,
    PathChange,
    Place,
    Step,
    Translation,
    Unknown,
    clean_path,
)

CLUSTER_PROGRAMS = re.compile(r"hdfs|hadoop|yarn|mapred|pig|hbase|impala-shell|spark2?-(submit|sql|shell)")
READING_VERBS = (
    "-ls",
    "-lsr",
    "-cat",
    "-text",
    "-tail",
    "-head",
    "-du",
    "-dus",
    "-df",
    "-count",
    "-stat",
    "-test",
)
UPLOADS = ("-put", "-copyFromLocal", "-moveFromLocal", "-appendToFile")
DOWNLOADS = ("-get", "-getmerge", "-copyToLocal")

_CLUSTER_VARIABLE = re.compile(
    r"(HADOOP|YARN|HDFS|HIVE|HBASE|PIG|(PY)?SPARK|JAVA|KRB5|LC_)\w*|\w*PATH|TZ|LANG"
)


def file_command(words: Sequence[str]) -> tuple[str, list[str], list[str]] | None:
    """The verb, the flags and the paths of `hdfs dfs` or `hadoop fs`."""
    if posixpath.basename(words[0]) not in ("hdfs", "hadoop") or words[1:2] not in (["dfs"], ["fs"]):
        return None
    verb, *rest = words[2:] or [""]
    return verb, [word for word in rest if word[:1] == "-"], [word for word in rest if word[:1] != "-"]


@dataclass(frozen=True)
class ClusterCall:
    translation: Translation
    place: Place
    folder: str
    environment: Mapping[str, str]
    wrapper: Sequence[str] = ()
    """Such as sudo -u hdfs."""
    input: str = ""

    def step(self, words: list[str]) -> Step:
        values, name, change = self.translation.values, posixpath.basename(words[0]), None
        is_local = True
        if found := file_command(words):
            verb, flags, paths = found
            name, is_local = f"hdfs{verb}", verb in (*UPLOADS, *DOWNLOADS)
            cleaned = tuple(clean_path(joined(path, values)) for path in paths)
            # A script goes on if there is nothing to remove or the folder is there, so the task must too.
            if verb in ("-rm", "-rmr"):
                is_whole = verb == "-rmr" or bool({"-r", "-R"} & set(flags))
                others = [flag for flag in flags if flag not in ("-r", "-R", "-f")]
                words = [*words[:2], "-rm", *["-r"] * is_whole, "-f", *others, *paths]
                change = PathChange("remove" if is_whole else "remove files", cleaned)
            elif verb == "-mkdir":
                words, change = [*words[:3], "-p", *paths], PathChange("make", cleaned)
            elif verb == "-mv":
                change = PathChange("move", cleaned[:-1])
        values.require_known([*self.wrapper, *words[1:], self.input, self.folder if is_local else ""])
        if SECRET.search(" ".join([*words[1:], self.input])):
            raise OptionError(
                "The command seems to hold a password, so it is not copied. Add this task by hand."
            )
        arguments = [
            _pattern(word) if is_local and isinstance(word, Glob) else shlex.quote(word) for word in words[1:]
        ]
        settings = self._settings(is_local)
        command = " ".join([*settings, *map(shlex.quote, self.wrapper), self._word(words[0]), *arguments])
        command = f"printf %s {shlex.quote(self.input)} | {command}" if self.input else command
        command = f"cd {shlex.quote(self.folder)} && {command}" if is_local else command
        options = {"bash_command": joined(command, values)}
        names = (setting.partition("=")[0] for setting in settings)
        exported = [self.environment[name] for name in names if name != "HADOOP_USER_NAME"]
        handed = (*(() if found else words[1:]), self.input, *exported)
        return Step(self.place, name, "shell", options, change=change, arguments=handed)

    def schemas(self, sources: Sequence[str], destination: str, left: Mapping[str, str]) -> Step:
        """An upload of the .avsc files that imports `left`. The task makes them from the imported files."""
        values, chosen = self.translation.values, dict[str, str]()
        each = values.add(EachTable())
        for source in sources:
            pattern = posixpath.normpath(posixpath.join(self.folder, source))
            stem = posixpath.basename(pattern).removesuffix(".avsc")
            found = {
                posixpath.basename(file).replace(each, stem): folder.replace(each, stem)
                for file, folder in left.items()
                if fnmatch.fnmatchcase(posixpath.normpath(file).replace(each, stem), pattern)
            }
            if not found or any(re.search(r"[*?\[]", name) and name != "*.avsc" for name in found):
                raise OptionError("No import before this line leaves that .avsc file. Check the path.")
            chosen |= found
        schemas = {
            destination if destination.endswith(".avsc") else f"{clean_path(destination)}/{name}": folder
            for name, folder in chosen.items()
        }
        pairs = [[joined(folder, values), joined(file, values)] for file, folder in schemas.items()]
        values.require_known(pairs)
        return Step(self.place, "avro_schemas", "schemas", {"schemas": pairs})

    def _settings(self, may_read_any: bool) -> list[str]:
        settings, values = [], self.translation.values
        for name, text in self.environment.items():
            is_dated = any(isinstance(part, Digit) for part in values.within(text))
            if (is_dated or _CLUSTER_VARIABLE.fullmatch(name)) and not SECRET.search(f"{name}={text}"):
                settings.append(f"{name}={self._word(text, is_needed=False)}")
            elif may_read_any:
                self.translation.note("Set on the workers, if their programs read them", name)
        return settings

    def _word(self, text: str, *, is_needed: bool = True) -> str:
        """A variable that the script takes from its environment comes from the worker's."""
        values, pieces = self.translation.values, [""]
        for part in values.parts(text):
            if isinstance(part, Unknown) and part.variable:
                pieces += [f'"${{{part.variable}{":?" * is_needed}}}"', ""]
            else:
                pieces[-1] += part if isinstance(part, str) else values.add(part)
        values.require_known(pieces)
        return _quoting_text(pieces)


def _pattern(word: str) -> str:
    return _quoting_text(re.split(r"([*?]|\[[\w!-]+\])", word))


def _quoting_text(pieces: Sequence[str]) -> str:
    """Plain text and the shell's own syntax take turns in `pieces`."""
    return "".join(
        piece if index % 2 or not piece else shlex.quote(piece) for index, piece in enumerate(pieces)
    )
