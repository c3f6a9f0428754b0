"""Reading and writing variables, arrays and arguments, and calculating with them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.placeholders import has_placeholder
from airflow_provider_sqoopy.sqoop.shell.arithmetic import Calculator
from airflow_provider_sqoopy.sqoop.shell.syntax import Assignment, Word
from airflow_provider_sqoopy.sqoop.shell.word_parser import NAME
from airflow_provider_sqoopy.sqoop.translate.bash.patterns import NotKnownError
from airflow_provider_sqoopy.sqoop.translate.bash.state import ShellVariable, bounded
from airflow_provider_sqoopy.sqoop.translate.dates import calculated
from airflow_provider_sqoopy.sqoop.translate.model import MissingArgument, Unknown
from airflow_provider_sqoopy.sqoop.translate.passwords import learn_from_name

if TYPE_CHECKING:
    from airflow_provider_sqoopy.sqoop.translate.bash.interpreter import Interpreter

ASSUMED_UNSET = "Taken to be missing from the environment. Give any that is there with -D NAME=VALUE"

_VOLATILE = re.compile(r"[$!_-]|S?RANDOM|SECONDS|EPOCH\w+|LINENO|FUNCNAME|PPID|E?UID|BASH(PID|_V\w+)")
_FROM_LOGIN = re.compile(r"HOME|USER|LOGNAME|HOSTNAME|SHELL|\w*PATH")
_CHANGED = re.compile(rf"({NAME})\s*(?:[-+*/%]?=(?!=)|\+\+|--)|(?:\+\+|--)({NAME})")


def how_to_give(name: str) -> str:
    """The remedy for an argument or a variable that is not set."""
    return "Give the arguments after --" if name.isdigit() else f"Give it with -D {name}=VALUE"


class Variables:
    def __init__(self, shell: "Interpreter") -> None:
        self._shell = shell
        self._values = shell.values
        self._own: set[str] = set()
        self._extended: set[str] = set()

    def learn_names(self, assignments: Iterable[Assignment]) -> None:
        """A variable that a script sets is its own, and empty until then.

        One that is set from its old value may come from the environment, unless a loop collects in it.
        """
        for assignment in assignments:
            name, typed = assignment.name, getattr(assignment.value, "typed", "")
            is_extended = assignment.appends or re.search(rf"(\$\{{?|\(\(.*\b){name}\b", typed)
            if not _FROM_LOGIN.fullmatch(name):
                (self._extended if is_extended else self._own).add(name)

    def items(self, name: str, *, has_default: bool = False) -> Mapping[int | str, str]:
        shell, state = self._shell, self._shell.state
        if name in state.variables:
            shell.outcomes_read += "?" in state.variables[name].flags
            return state.variables[name].items
        if name in ("@", "*") or name.isdigit():
            shell.outcomes_read += shell.has_outcome_arguments
            arguments = [str(state.script), *state.arguments]
            if name.isdigit():
                return {0: arguments[int(name)]} if int(name) < len(arguments) else {}
            shell.missed_arguments += state.may_lack_arguments and not state.arguments
            return dict(enumerate(state.arguments, 1))
        if name in ("?", "PIPESTATUS"):
            shell.outcomes_read += shell.has_outcome_status
            return {
                index: str(status)
                if isinstance(status, int)
                else self._values.add(replace(status, when_filled=None))
                for index, status in enumerate([state.status] if name == "?" else state.stage_statuses)
            }
        fixed = {"#": str(len(state.arguments)), "BASH_SOURCE": str(state.file), "PWD": state.folder}
        if name in (fixed := fixed | {"IFS": " \t\n", "OPTIND": "1"}):
            return {0: fixed[name]}
        if _VOLATILE.fullmatch(name):
            return {0: self._values.unknown(f"${name}")}
        is_own = bool(state.loops) if name in self._extended else name in self._own
        if is_own or (has_default and not _FROM_LOGIN.fullmatch(name)):
            shell.translation.note(ASSUMED_UNSET, name)
            return {}
        return {0: self._values.add(Unknown(f"${name}, which the script does not set", variable=name))}

    def missing(self, name: str) -> str:
        """What a parameter that is not set expands to."""
        if "nounset" in self._shell.state.options:
            raise OptionError(
                f"Under set -u the script ends here, since ${name} is not set. {how_to_give(name)}."
            )
        is_argument = name.isdigit() and self._shell.state.may_lack_arguments
        return self._values.add(MissingArgument(name)) if is_argument else ""

    def key(self, name: str, index: str) -> int | str:
        """Which item of an array an expanded index names."""
        variable = self._shell.state.variables.get(name, ShellVariable())
        if "A" in variable.flags:
            if has_placeholder(index := self._values.plain(index)):
                raise OptionError(
                    f"A key of {name} is not known without running the script. Use a fixed one."
                )
            return index
        if not re.fullmatch("-?[0-9]+", number := self.calculate(index)):
            raise OptionError(f"An index of {name} is not known without running the script. Use a fixed one.")
        if (key := int(number) + (_end(variable.items) if int(number) < 0 else 0)) < 0:
            raise OptionError(f"Bash fails here, since {name} has too few items. Check the index.")
        return key

    def set(self, name: str, text: str, key: int | str = 0, *, appends: bool = False) -> None:
        variable = self._shell.state.variables.get(name, ShellVariable())
        old = self.items(name).get(key, "") if appends and name.isupper() else variable.items.get(key, "")
        if "i" in variable.flags:
            text = self.calculate(f"{old or 0}+({text or 0})" if appends else text)
        elif appends:
            text = old + text
        text = text.upper() if "u" in variable.flags else text.lower() if "l" in variable.flags else text
        self.store(name, {**variable.items, key: bounded(text)})

    def store(self, name: str, items: Mapping[int | str, str]) -> None:
        state = self._shell.state
        flags = state.variables.get(name, ShellVariable()).flags - {"?"}
        if "r" in flags:
            raise OptionError(f"Bash fails here, since {name} is read-only. Remove the assignment.")
        for key, text in items.items():
            label = key if isinstance(key, str) else name
            learn_from_name(label, self._values.plain(text), self._shell.translation)
        ordered = items if "A" in flags else dict(sorted(items.items()))
        state.variables[name] = ShellVariable(
            ordered, flags | ({"x"} if "allexport" in state.options else set())
        )

    def expanded(self, assignment: Assignment) -> "str | list[tuple[str | None, str]]":
        """The right side: one text, or an array's items, each with the index that it names."""
        expander = self._shell.expander
        if isinstance(assignment.value, Word):
            return expander.text(assignment.value)
        items: list[tuple[str | None, str]] = []
        for index, word in assignment.value:
            if index:
                items.append((expander.text(index), expander.text(word)))
            else:
                items += [(None, text) for text in self._shell.files.listed(expander.words([word]))]
        return items

    def assign(self, assignment: Assignment, value: "str | list[tuple[str | None, str]]") -> None:
        name = assignment.name
        if isinstance(value, str):
            key = self.key(name, self._shell.expander.text(assignment.index)) if assignment.index else 0
            self.set(name, value, key, appends=assignment.appends)
            return
        old = self._shell.state.variables.get(name, ShellVariable())
        items = dict(old.items) if assignment.appends else {}
        position = _end(items)
        for index, text in value:
            if index is None and "A" in old.flags:
                raise OptionError(f"An item of {name} has no key. Write it as [key]=value.")
            key = position if index is None else self.key(name, index)
            items[key] = text
            position = key + 1 if isinstance(key, int) else 0
        self.store(name, items)
        if any(index is None and self._values.doubt(text) for index, text in value):
            self._shell.state.flag(name, "uncounted")

    def calculate(self, expression: str) -> str:
        """A number, or a placeholder if the expression holds something unknown."""
        try:
            return str(self._number(expression, 0))
        except NotKnownError:
            written_out = re.sub(NAME, lambda name: f"({self.items(name[0]).get(0) or 0})", expression)
            if not _CHANGED.search(expression) and (dated := calculated(written_out, self._values)):
                return dated
            for names in _CHANGED.findall(expression):
                self.set("".join(names), self._shell.computed())
            is_lone = has_placeholder(expression) and len(expression.strip()) == 1
            if is_lone and self._values.doubt(expression):
                return expression.strip()
            return self._shell.computed(expression)

    def _number(self, expression: str, depth: int) -> int:
        def place(token: str) -> tuple[str, int | str]:
            name, _, index = token.removesuffix("]").partition("[")
            return name, self.key(name, index) if index else 0

        def read(token: str) -> int:
            name, key = place(token)
            return self._number(self.items(name).get(key, ""), depth + 1)

        def write(token: str, number: int) -> None:
            name, key = place(token)
            self.set(name, str(number), key)

        if has_placeholder(expression := self._values.plain(expression)) or depth > 10:
            raise NotKnownError
        return Calculator(expression, read, write).result()


def _end(items: Mapping[int | str, str]) -> int:
    return max((key + 1 for key in items if isinstance(key, int)), default=0)
