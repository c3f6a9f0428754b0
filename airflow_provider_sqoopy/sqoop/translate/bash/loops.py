"""Loops. Each round is followed. Where the rounds are dates with one step each, they become mapped tasks."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.shell.syntax import Block, Call, ForLoop, Node, WhileLoop, Word
from airflow_provider_sqoopy.sqoop.translate.bash.forks import Checkpoint
from airflow_provider_sqoopy.sqoop.translate.bash.state import ExitStatus, Jump, Stream
from airflow_provider_sqoopy.sqoop.translate.date_loops import (
    are_independent,
    for_date,
    group_options,
    mapped,
)
from airflow_provider_sqoopy.sqoop.translate.dates import ISO, date_format, spelled
from airflow_provider_sqoopy.sqoop.translate.model import Dates, Moment, Step, Unknown
from airflow_provider_sqoopy.sqoop.translate.removals import with_overwrites

if TYPE_CHECKING:
    from airflow_provider_sqoopy.sqoop.translate.bash.interpreter import Interpreter

MAX_ROUNDS = 5000
MAX_CHAINED_DATES = 366
"""More are mapped, unless that could change the result."""

_NOT_KNOWN = "The loop's rounds are not known without running it: they depend on {}."


@dataclass
class _Rounds:
    shell: "Interpreter"
    body: Node
    stops_before: int
    status: ExitStatus = 0
    first: Checkpoint | None = None
    dated: dict[str, list[str]] = field(default_factory=dict)
    """The values of the variables that began the first round as dates."""

    @property
    def stops_at_failure(self) -> bool:
        ends_anyway = {"errexit", "exit by trap"} & self.shell.state.options
        return bool(ends_anyway) or self.shell.forks.stops > self.stops_before

    def needs_chain(self, step: Step, count: int) -> bool:
        """Only a chain promises that a date runs after the one before it has succeeded."""
        reasons = self.stops_at_failure, not are_independent(step, self.shell.values)
        return not step.is_group and (any(reasons) if count <= MAX_CHAINED_DATES else all(reasons))

    def mapped(self, step: Step, dates: Dates) -> Step | None:
        return mapped(step, dates, self.shell.values, stops_at_failure=self.stops_at_failure)

    def run(self) -> bool:
        """Follow one round, and say whether the loop goes on."""
        state = self.shell.state
        if not self.first:
            self.first = self.shell.forks.checkpoint()
            self.dated = {name: [] for name in state.variables if date_format([state.text(name) or ""])}
        for name, texts in self.dated.items():
            texts.append(state.text(name) or "")
        return self.follow()

    def follow(self) -> bool:
        try:
            self.status = self.shell.run(self.body)
        except Jump as jump:
            if jump.kind not in ("break", "continue") or not isinstance(jump.number, int):
                raise
            if jump.number > 1:
                raise Jump(jump.kind, jump.number - 1) from None
            self.status = 0
            return jump.kind == "continue"
        return True

    def over_blank_line(self) -> bool:
        """Sqoop fails on the empty name, and the script goes on. A task that fails would stop the DAG."""
        translation = self.shell.translation
        steps, problems = len(translation.steps), len(translation.problems)
        goes_on = self.follow()
        del translation.steps[steps:], translation.problems[problems:]
        return goes_on

    def map_dates(self) -> None:
        """Put one step for any date in place of the rounds' steps, if it gives exactly those."""
        if not self.first:
            return
        steps, values = self.shell.translation.steps, self.shell.values
        added = with_overwrites(steps[len(self.first.steps) :])
        for name, texts in self.dated.items():
            if (form := date_format(texts)) and len(set(texts)) == len(texts) == len(added) > 1:
                with self.shell.forks.trying():
                    self.shell.forks.go_back(self.first)
                    general = self.for_any_date(name, form)
                is_same = general and added == [for_date(general, text, form, values) for text in texts]
                if general and is_same and (step := self.mapped(general, Dates(form, tuple(texts)))):
                    if not self.needs_chain(step, len(texts)):
                        steps[len(self.first.steps) :] = [step]
                    return

    def for_any_date(self, name: str, form: str) -> Step | None:
        translation = self.shell.translation
        steps, problems = len(translation.steps), len(translation.problems)
        self.shell.variables.set(name, spelled(Moment("loop", form), self.shell.values))
        with suppress(Jump):
            if self.follow() and not translation.problems[problems:]:
                added = with_overwrites(translation.steps[steps:])
                return added[0] if len(added) == 1 else None
        return None

    def over_file(self, name: str, path: Path) -> str | None:
        """A file of dates is read by each run. The text of any other is returned."""
        shell = self.shell
        text = shell.files.required(str(path), is_copied=False) if path.exists() else None
        if not (form := date_format(text.split()) if text else ISO):
            return shell.files.required(str(path))
        start = shell.forks.checkpoint()
        general = self.for_any_date(name, form)
        shell.forks.forget_differences("a value from a loop that has ended", [start])
        with shell.forks.trying():  # It must not depend on what an earlier round left behind.
            is_steady = general == self.for_any_date(name, form)
        dates = Dates(form, file=path)
        # Only its use shows that a file which is not here lists dates.
        lists_dates = text is not None or (general and group_options(general, dates, shell.values))
        step = self.mapped(general, dates) if general and is_steady and lists_dates else None
        del shell.translation.steps[len(start.steps) :]
        if not step:
            raise OptionError(
                f"The loop over {path.name} is not translated. It needs that file to exist here and, "
                "if the file lists dates, a body with one import or export."
            )
        if self.needs_chain(step, MAX_CHAINED_DATES + 1):
            raise OptionError(
                f"The loop over {path.name} stops at a failure, and a date may need the one before. Mapped "
                "tasks have no sure order. List the dates in the script, which chains their tasks."
            )
        shell.translation.steps.append(step)
        return None

    def over_unknown(self, doubt: Unknown, set_item: Callable[[], object]) -> None:
        """This is harmless if the body only logs."""
        steps = len(self.shell.translation.steps)

        def one_round() -> ExitStatus:
            set_item()
            self.follow()
            return 0

        for _ in range(2):  # The second round sees what the first changed as unknown.
            self.shell.forks.either(doubt, one_round, lambda: 0)
        if self.shell.translation.steps[steps:]:
            raise OptionError(_NOT_KNOWN.format(doubt.what))


@contextmanager
def _looping(shell: "Interpreter", body: Node) -> Iterator[_Rounds]:
    rounds = _Rounds(shell, body, shell.forks.stops)
    shell.state.loops += 1
    try:
        yield rounds
        rounds.map_dates()
    finally:
        shell.state.loops -= 1


def for_loop(node: ForLoop, shell: "Interpreter") -> ExitStatus:
    # Between quotes even an unknown value is one item.
    groups = [(word, shell.files.listed(shell.expander.words([word]))) for word in node.items]
    items = [item for _, found in groups for item in found]
    unsure = [item for word, found in groups for item in found if not _is_one_item(word)]
    with _looping(shell, node.body) as rounds:
        if len(unsure) == len(items) == 1 and (path := shell.changing_file(items[0])):
            items = (rounds.over_file(node.name, path) or "").split()
        elif doubt := shell.values.doubt(*unsure):
            rounds.over_unknown(doubt, lambda: shell.variables.set(node.name, shell.values.add(doubt)))
            items = []
        for item in items:
            shell.variables.set(node.name, item)
            if not rounds.run():
                break
    return rounds.status


def _is_one_item(word: Word) -> bool:
    return word.typed[:1] == word.typed[-1:] == '"' and word.typed.count('"') == 2 and "@" not in word.typed


def while_loop(node: WhileLoop, shell: "Interpreter") -> ExitStatus:
    place, names = shell.place, _names_read(node.condition)
    with _looping(shell, node.body) as rounds:
        if names and (path := shell.changing_file(shell.state.streams[0].text)):
            shell.state.streams[0] = Stream()
            text = shell.files.required(str(path)) if names[1:] else rounds.over_file(names[0], path)
            if text is None:
                return 0
            shell.state.streams[0] = Stream(text)
        problems = len(shell.translation.problems)
        for count in itertools.count():
            # After a line that is not translated, the loop may have lost what ends it.
            if count > MAX_ROUNDS or (count > 100 and shell.translation.problems[problems:]):
                raise OptionError(f"The loop has not ended after {count - 1:,} rounds. Check its condition.")
            before, unread = _progress(shell), shell.state.streams[0].text if names else ""
            status = shell.test(node.condition)
            shell.place = place
            if isinstance(status, Unknown):
                if not names:
                    raise OptionError(_NOT_KNOWN.format(status.what))
                rounds.over_unknown(status, lambda: shell.test(node.condition))
            elif status and unread.strip() and "\n" not in unread:
                shell.translation.note("As in bash, a last line without a line break is not read", str(place))
            is_blank = bool(unread) and not unread.partition("\n")[0].strip()
            if status or not (rounds.over_blank_line() if is_blank else rounds.run()):
                break
            if node.step:
                shell.run(node.step)
            if before == _progress(shell):
                raise OptionError("The loop never ends. Give the DAG a schedule instead.")
    return rounds.status


def _progress(shell: "Interpreter") -> Sequence[object]:
    state = shell.state
    return dict(state.variables), list(state.arguments), [stream.text for stream in state.streams.values()]


def _names_read(condition: Node) -> list[str]:
    """The variables of a loop such as `while read -r a b`, also with `|| [ -n "$a" ]`."""
    first = condition.statements[0] if isinstance(condition, Block) and condition.statements else None
    first = getattr(first, "first", first)
    typed = [word.typed for word in first.words if isinstance(word, Word)] if isinstance(first, Call) else []
    return ([word for word in typed[1:] if word.isidentifier()] or ["REPLY"]) if typed[:1] == ["read"] else []
