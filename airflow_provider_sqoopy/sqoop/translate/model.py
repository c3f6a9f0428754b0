"""What is found in a script: values that are not fixed text, steps, and what cannot be translated."""

import re
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.placeholders import Placeholders, has_placeholder, map_strings
from airflow_provider_sqoopy.sqoop.tasks import TaskKind
from airflow_provider_sqoopy.sqoop.user_files import require_utf8

SECRET = re.compile(r"passw|pwd|secret|token|credential|(access|account)\W?key|://[^/\s]*:[^/\s]*@", re.I)


@dataclass(frozen=True)
class Unknown:
    """A value, or a command's result, that only running the script would give."""

    what: str
    serial: int = 0
    variable: str = ""
    """It is this variable of the environment."""
    tested_path: str = ""
    """It tells whether this path of the store exists."""
    is_one_line: bool = False
    when_filled: bool | None = None
    """It tests whether `variable` or `answer` is empty, and this is its result if not."""
    answer: "Answer | None" = None
    absent_file: str = ""
    """It tells whether this local file exists, which it does not now."""

    @property
    def bare(self) -> "Unknown":
        """The same doubt, once a test has mixed it with others."""
        return replace(self, tested_path="", when_filled=None, absent_file="")


@dataclass(frozen=True)
class Answer:
    """The one value that a query prints. Its task passes it on, and fails if there is none."""

    place: "Place"
    serial: int
    default: str = ""
    """What stands in if there is none, as in ${name:-0}."""
    null_is_empty: bool = False
    """Whether the client prints nothing for NULL. Most print the word, which then gets no default."""

    @property
    def bare(self) -> "Answer":
        return replace(self, default="")


@dataclass(frozen=True)
class MissingArgument:
    """It is empty, as in bash. But in a task it more likely means that the arguments were forgotten."""

    number: str


@dataclass(frozen=True)
class FileText:
    """The text of a file that may differ in each run."""

    path: Path


@dataclass(frozen=True)
class Shift:
    method: Literal["set", "add", "previous", "next"]
    amounts: tuple[tuple[str, int], ...]
    """As the keywords of pendulum's method of that name."""


@dataclass(frozen=True)
class Moment:
    """A date as text."""

    origin: Literal["run", "loop"]
    format: str
    shifts: tuple[Shift, ...] = ()
    zone: str | None = None
    """Where the clock is read, if not in the DAG's zone."""


@dataclass(frozen=True)
class Digit:
    """One digit of a date's field. Text keeps its length and separators, so it is cut as bash cuts it."""

    field: Moment
    index: int


@dataclass(frozen=True)
class EachTable:
    """The table of one mapped task of import-all-tables."""


Computed = Unknown | MissingArgument | FileText | Moment | Digit | EachTable | Answer


class Values(Placeholders[Computed]):
    def __init__(self) -> None:
        super().__init__()
        self._serials = count(1)

    def fresh(self, what: str) -> Unknown:
        """Two unknown values are never taken to be equal."""
        return Unknown(what, next(self._serials))

    def answer(self, place: "Place", *, null_is_empty: bool) -> Answer:
        return Answer(place, next(self._serials), null_is_empty=null_is_empty)

    def unknown(self, what: str) -> str:
        return self.add(self.fresh(what))

    def plain(self, text: str) -> str:
        """`text` without the arguments that were not given."""
        for part in self.within(text):
            text = text.replace(self.add(part), "") if isinstance(part, MissingArgument) else text
        return text

    def doubt(self, *texts: str) -> Unknown | None:
        """The first part of `texts` whose very length is not known."""
        for part in self.within(list(texts)):
            if isinstance(part, Unknown):
                return part
            if isinstance(part, FileText):
                return Unknown(f"the contents of {part.path.name}")
            if isinstance(part, Moment):
                return Unknown("the date")
            if isinstance(part, Answer):
                return Unknown(
                    f"the result of the query on {part.place.in_words}", part.serial, is_one_line=True
                )
        return None

    def require_known(self, value: Any, *, takes_answers: bool = False) -> None:
        for part in self.within(value):
            if isinstance(part, MissingArgument):
                raise OptionError(
                    f"The command needs the script's argument ${part.number}. Give the arguments after --."
                )
            if isinstance(part, Unknown) and part.variable:
                raise OptionError(f"The command needs {part.what}. Give it with -D {part.variable}=VALUE.")
            if isinstance(part, Unknown | FileText) or (isinstance(part, Answer) and not takes_answers):
                doubt = self.doubt(self.add(part))
                raise OptionError(f"The command needs {doubt and doubt.what}. Put a value in its place.")

        def checked(text: str) -> str:
            require_utf8(text, "The command")
            return text

        map_strings(value, checked)


@dataclass(frozen=True)
class Place:
    script: Path
    line: int

    def __str__(self) -> str:
        return f"{self.script.name}, line {self.line}"

    @property
    def in_words(self) -> str:
        return f"line {self.line} of {self.script.name}"


@dataclass(frozen=True)
class Dates:
    """What a loop goes over: listed dates, or a file of them."""

    format: str
    listed: tuple[str, ...] = ()
    file: Path | None = None


@dataclass(frozen=True)
class PathChange:
    """What a shell step does to paths of the store."""

    verb: Literal["make", "remove", "remove files", "move"]
    paths: tuple[str, ...]


StepKind = TaskKind | Literal["all tables", "merge", "schemas", "sql", "shell"]


@dataclass(frozen=True)
class Step:
    """Two steps are equal if they do the same."""

    place: Place = field(compare=False)
    name: str = field(compare=False)
    kind: StepKind
    options: dict[str, Any]
    dates: Dates | None = None
    """The step runs once for each of these."""
    stops_at_failure: bool = False
    """Whether a date that fails keeps the later ones from running."""
    is_group: bool = False
    job: str | None = None
    """The saved job that keeps an increment's position from run to run."""
    deleted_job: str | None = None
    """The saved job that would keep it, if the script did not delete that."""
    change: PathChange | None = None
    answer: Answer | None = field(default=None, compare=False)
    remark: str = field(default="", compare=False)
    arguments: tuple[str, ...] = field(default=(), compare=False)
    """All that a shell step hands to its program."""

    @property
    def target(self) -> str | None:
        """The directory that the step writes."""
        if "warehouse_dir" in self.options:
            return clean_path(f"{self.options['warehouse_dir']}/{self.options.get('table', '')}")
        return clean_path(self.options["target_dir"]) if "target_dir" in self.options else None


def clean_path(path: str) -> str:
    return re.sub(r"(?<=[^:/])/+", "/", path).rstrip("/")


def overlap(first: str, second: str) -> bool:
    """Whether one path or pattern may hold the other, on any store."""
    paths = (re.sub(r"^\w+:(//[^/]*)?", "", path).split("/") for path in (first, second))
    return all(a == b or bool(re.search(r"[*?{\[]", a + b)) for a, b in zip(*paths, strict=False))


@dataclass(frozen=True)
class Problem:
    place: Place
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


@dataclass
class Translation:
    values: Values = field(default_factory=Values)
    steps: list[Step] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    left_to_airflow: list[Place] = field(default_factory=list)
    """Logging, error checks and the like."""
    connections: dict[str, str] = field(default_factory=dict)
    """What each connection must say, by its id."""
    notes: dict[str, list[str]] = field(default_factory=dict)
    """What the reader must know, as a sentence and the names that it is about."""
    needed_answers: set[Answer] = field(default_factory=set)
    passwords: set[str] = field(default_factory=set, repr=False)
    uses_hdfs: bool = False
    timezone: str | None = None

    def report(self, place: Place, reason: str) -> None:
        shown = "".join("..." if has_placeholder(letter) else letter for letter in reason)
        problem = Problem(place, shown.encode(errors="replace").decode())
        if problem not in self.problems:
            self.problems.append(problem)

    def note(self, sentence: str, name: str) -> None:
        if name not in self.notes.setdefault(sentence, []):
            self.notes[sentence].append(name)
