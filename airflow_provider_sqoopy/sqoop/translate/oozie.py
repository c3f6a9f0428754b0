"""Oozie workflows. The actions are followed from the start as they succeed, with a fork's paths in turn."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.command import without_program
from airflow_provider_sqoopy.sqoop.placeholders import refuse_reserved
from airflow_provider_sqoopy.sqoop.translate.bash.interpreter import Interpreter
from airflow_provider_sqoopy.sqoop.translate.bash.local_files import COPIED
from airflow_provider_sqoopy.sqoop.translate.bash.state import ShellVariable
from airflow_provider_sqoopy.sqoop.translate.model import Place
from airflow_provider_sqoopy.sqoop.translate.oozie_expressions import OozieExpressions
from airflow_provider_sqoopy.sqoop.translate.passwords import learn_from_name
from airflow_provider_sqoopy.sqoop.user_files import read_java_properties, read_text, require_utf8

_FILE_VERBS = {"delete": ["-rm", "-r"], "mkdir": ["-mkdir"], "move": ["-mv"], "touchz": ["-touchz"]}
_FILE_ATTRIBUTES = {"chmod": "permissions", "chgrp": "group"}
_LINE = "line number"


def is_oozie_file(path: Path) -> bool:
    return path.suffix in (".xml", ".properties")


def follow_workflows(files: Sequence[Path], given: Mapping[str, str], shell: Interpreter) -> None:
    """`files` are workflows, with any coordinator and properties files. `given` wins over those."""
    documents = {path: _read_xml(path) for path in files if path.suffix == ".xml"}
    workflows = [path for path, root in documents.items() if root.tag == "workflow-app"]
    if not workflows:
        raise OptionError("None of the XML files is an Oozie workflow. Give the workflow.xml too.")
    shell.translation.uses_hdfs = True
    for path in workflows:
        properties = _properties(documents[path].find("parameters"))
        if (defaults := path.with_name("config-default.xml")).exists():
            properties |= _properties(_read_xml(defaults))
        beside = [file for file in [path.with_name("job.properties")] if file.exists()]
        for file in [file for file in files if file.suffix == ".properties"] or beside:
            shell.translation.note(COPIED, str(file))
            properties |= read_java_properties(file)
        refuse_reserved("".join(properties.values()))
        properties |= given
        for other, root in documents.items():
            if root.tag != "workflow-app":
                properties |= _coordinated(other, root, properties, shell)
        for name, text in properties.items():
            learn_from_name(name, text, shell.translation)
        _Workflow(path, documents[path], OozieExpressions(properties, shell.values), shell).follow()


def _coordinated(
    path: Path, root: Element, properties: Mapping[str, str], shell: Interpreter
) -> dict[str, str]:
    if root.tag != "coordinator-app":
        raise OptionError(f"{path.name} is neither a workflow nor a coordinator. Leave it out.")
    if (events := root.find("input-events")) is not None:
        reason = "The coordinator waits for data. Add a sensor, or schedule the DAG on an asset."
        shell.translation.report(_place(path, events), reason)
    expressions = OozieExpressions(properties, shell.values)
    passed = _properties(root.find("action/workflow/configuration"))
    return {name: expressions.filled(value) for name, value in passed.items()}


def _properties(parent: Element | None) -> dict[str, str]:
    found = parent.findall("property[value]") if parent is not None else []
    return {entry.findtext("name", "").strip(): entry.findtext("value", "").strip() for entry in found}


def _place(path: Path, element: Element) -> Place:
    return Place(path, int(element.attrib[_LINE]))


def _read_xml(path: Path) -> Element:
    """The elements, without namespaces and with their lines."""
    text = re.sub(r"(?s)<!--.*?-->", lambda comment: "\n" * comment[0].count("\n"), read_text(path))
    require_utf8(text, path.name)
    refuse_reserved(text)
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: builder.start(
        tag.rpartition(":")[2], {**attributes, _LINE: str(parser.CurrentLineNumber)}
    )
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise OptionError(f"{path.name} is not valid XML: {error}. Correct it.") from None
    return builder.close()


class _Workflow:
    def __init__(self, path: Path, root: Element, expressions: OozieExpressions, shell: Interpreter) -> None:
        self._path = path
        self._root = root
        self._filled = expressions.filled
        self._shell = shell
        self._nodes = {node.attrib["name"]: node for node in root if "name" in node.attrib}
        self._followed: set[str] = set()

    def follow(self) -> None:
        start = self._root.find("start")
        self._until_join(start.get("to", "") if start is not None else "")

    def _node(self, name: str) -> Element:
        if name not in self._nodes:
            raise OptionError(f"{self._path.name} leads to the node {name!r}, which it lacks. Correct it.")
        return self._nodes[name]

    def _report(self, element: Element, reason: str) -> None:
        self._shell.translation.report(_place(self._path, element), reason)

    def _until_join(self, name: str) -> Element:
        """Follow a path, and give the node at which it ends."""
        while (node := self._node(name)).tag not in ("end", "kill", "join"):
            if name in self._followed:
                raise OptionError(f"{self._path.name} comes to the node {name!r} twice. Correct it.")
            self._followed.add(name)
            if node.tag == "fork":
                ends = {self._until_join(branch.get("start", "")) for branch in node.findall("path")}
                if len(ends) != 1 or (node := ends.pop()).tag != "join":
                    raise OptionError(f"The paths of the fork {name!r} do not end in one join. Correct them.")
                name = node.get("to", "")
            elif node.tag == "decision":
                name = self._decided(node)
            else:
                name = self._act(node)
        if node.tag == "kill":
            self._report(node, "The workflow is killed here although nothing failed. Check its properties.")
        return node

    def _decided(self, node: Element) -> str:
        for case in node.findall("switch/*"):
            outcome = "true" if case.tag == "default" else self._filled((case.text or "").strip()).lower()
            if outcome != "false":
                if outcome != "true":
                    self._report(
                        case, "What follows cannot be decided before a run. Add a branch or a sensor."
                    )
                return case.get("to", "")
        return ""

    def _act(self, node: Element) -> str:
        """Add an action's steps, and give the name of the next node."""
        after = {child.tag: child.get("to", "") for child in node if child.tag in ("ok", "error")}
        if (
            "error" in after
            and self._node(after["error"]).tag not in ("kill", "end")
            and after["error"] != after.get("ok")
        ):
            reason = "More happens after a failure. Use on_failure_callback or trigger_rule='one_failed'."
            self._report(node, reason)
        shell, steps = self._shell, self._shell.translation.steps
        for action in node[:1]:
            shell.start(self._path, {})
            shell.place = _place(self._path, action)
            try:
                self._change_files(action if action.tag == "fs" else action.find("prepare"), action)
                count = len(steps)
                self._run(action)
                if len(steps) == count + 1:
                    steps[-1] = replace(steps[-1], name=node.attrib["name"])
            except OptionError as error:
                self._report(action, str(error))
        return after.get("ok", "")

    def _texts(self, action: Element, tag: str) -> list[str]:
        return [self._filled((child.text or "").strip()) for child in action.findall(tag)]

    def _name_node(self, action: Element) -> str:
        """The store of plain paths, if it is known."""
        name = "".join(self._texts(action, "name-node") or self._texts(self._root, "global/name-node"))
        return name.rstrip("/") if "://" in name and not self._shell.values.doubt(name) else ""

    def _change_files(self, parent: Element | None, action: Element) -> None:
        for change in parent if parent is not None else ():
            if change.tag in _FILE_VERBS or change.tag in _FILE_ATTRIBUTES:
                verb = _FILE_VERBS.get(change.tag) or self._attribute_verb(change)
                typed = (
                    self._filled(change.attrib[key])
                    for key in ("path", "source", "target")
                    if key in change.attrib
                )
                paths = [self._name_node(action) * path.startswith("/") + path for path in typed]
                self._shell.programs.run(["hdfs", "dfs", *verb, *paths], self._shell)
            elif change.tag not in ("name-node", "configuration", "job-xml"):
                raise OptionError(f"<{change.tag}> is not translated. Add a task for it if the DAG needs it.")

    def _attribute_verb(self, change: Element) -> list[str]:
        value = self._filled(change.get(_FILE_ATTRIBUTES[change.tag], ""))
        if change.tag == "chmod" and re.fullmatch("[-d]([-r][-w][-x]){3}", value):
            value = format(int("".join(str(int(mark != "-")) for mark in value[1:]), 2), "03o")
        if not value or value.startswith("-"):
            raise OptionError(f"<{change.tag}> needs its {_FILE_ATTRIBUTES[change.tag]}. Correct it.")
        if self._filled(change.get("dir-files", "true")).lower() != "true":
            return [f"-{change.tag}", value]
        if change.find("recursive") is None:
            raise OptionError(
                f"hdfs has no <{change.tag}> of one level. Add <recursive/>, or dir-files='false'."
            )
        return [f"-{change.tag}", "-R", value]

    def _run(self, action: Element) -> None:
        shell = self._shell
        if action.tag == "sqoop":
            shell.programs.run(["sqoop", *self._sqoop_arguments(action)], shell)
        elif action.tag in ("hive", "hive2"):
            pairs = [
                *(("-u", url) for url in self._texts(action, "jdbc-url") if not shell.values.doubt(url)),
                *(
                    ("--hiveconf", setting)
                    for setting in self._settings(action)
                    if not setting.startswith("oozie.")
                ),
                *(("--hivevar", setting) for setting in self._texts(action, "param")),
                *(("-f", self._beside(name)) for name in self._texts(action, "script")),
                *(("-e", query) for query in self._texts(action, "query")),
            ]
            words = [word for pair in pairs for word in pair] + self._texts(action, "argument")
            shell.programs.run(["hive" if action.tag == "hive" else "beeline", *words], shell)
        elif action.tag == "shell":
            for name, _, value in (setting.partition("=") for setting in self._texts(action, "env-var")):
                learn_from_name(name, value, shell.translation)
                shell.state.variables[name] = ShellVariable({0: value}, frozenset("x"))
            program = "".join(self._texts(action, "exec"))
            shell.state.arguments = [self._beside(program) if program.endswith(".sh") else program]
            shell.state.arguments += self._texts(action, "argument")
            shell.until_exit(lambda: shell.evaluate('"$@"'))
        elif action.tag != "fs":
            raise OptionError(
                f"The {action.tag} action is not translated. Add a task for it if the DAG needs it."
            )

    def _beside(self, name: str) -> str:
        """Oozie reads a file from HDFS. Its copy must lie with the workflow."""
        return name if (self._path.parent / name).is_file() else name.rpartition("/")[2]

    def _settings(self, action: Element) -> list[str]:
        settings = _properties(self._root.find("global/configuration")) | _properties(
            action.find("configuration")
        )
        filled = (self._filled(f"{name}={value}") for name, value in settings.items())
        return [
            setting for setting in filled if not ("queue" in setting and self._shell.values.doubt(setting))
        ]

    def _sqoop_arguments(self, action: Element) -> list[str]:
        words = self._texts(action, "arg")
        if command := "".join(self._texts(action, "command")):
            if "'" in command or any(word.count('"') % 2 for word in command.split()):
                raise OptionError(
                    "Oozie 4 and 5 read quotes in <command> differently. Use an <arg> for each argument."
                )
            words = command.split()
        tool, *rest = without_program(words) or words or [""]
        store = ["-fs", name] if (name := self._name_node(action)) else []
        generic = [*store, *(f"-D{setting}" for setting in self._settings(action))]
        # An options file may hold the tool's name.
        return [tool, *rest[:1], *generic, *rest[1:]] if tool == "--options-file" else [tool, *generic, *rest]
