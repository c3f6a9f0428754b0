"""The text of the DAG file."""

import textwrap
from dataclasses import dataclass
from typing import Any

from airflow_provider_sqoopy.sqoop.tasks import OPERATORS
from airflow_provider_sqoopy.sqoop.translate.date_loops import loop_options
from airflow_provider_sqoopy.sqoop.translate.model import Step, StepKind, Translation
from airflow_provider_sqoopy.sqoop.translate.python import WIDTH, Brackets, Speller, comment, literal
from airflow_provider_sqoopy.sqoop.translate.sql_steps import prints_rows

_OPERATORS: dict[StepKind, str] = {
    **{kind: name for kind, name in OPERATORS.items()},  # noqa: C416
    "all tables": "SqlImportOperator",
    "merge": "MergeOperator",
    "schemas": "AvroSchemaOperator",
    "sql": "SQLExecuteQueryOperator",
    "shell": "BashOperator",
}
_AIRFLOW_NAMES = {
    "airflow.providers.common.sql.operators.sql": {"SQLExecuteQueryOperator"},
    "airflow.providers.standard.operators.bash": {"BashOperator"},
    "airflow.sdk": {"DAG", "chain", "task"},
    "airflow.timetables.trigger": {"CronTriggerTimetable"},
}
_OWN_NAMES = {
    "airflow_provider_sqoopy": {*OPERATORS.values(), "Text", "Throttle"},
    "airflow_provider_sqoopy.operators.sqoop_tools": {
        "AvroSchemaOperator",
        "MergeOperator",
        "TableListOperator",
        "stop_after_failure",
    },
}
_MACROS = ("run_date", "add_months")
_REFUSAL = """if NOT_TRANSLATED:
    raise RuntimeError("This DAG is incomplete:\\n" + "\\n".join(NOT_TRANSLATED))
"""
_ADD_MONTHS = '''def add_months(moment, count):
    """As in GNU date, a day that the month lacks runs over into the next month."""
    return moment.set(day=1).add(months=count).add(days=moment.day - 1)
'''
_RUN_DATE = '''def run_date(dag_run):
    """Stands for the clock that the script read, so that reruns and backfills get their own dates."""
    return pendulum.instance(dag_run.logical_date or dag_run.run_after).in_timezone(TIMEZONE)
'''
_OPTIONAL_VALUE = '''def optional_value(cursor, null_is_empty=False):
    """Stands for what the script read from its client's output. Empty text gets the script's default."""
    if not cursor.description:
        return None
    rows = cursor.fetchmany(2)
    if len(rows) > 1 or len(cursor.description) != 1:
        raise ValueError("The query must give at most one value.")
    if rows and rows[0][0] is None and not null_is_empty:
        raise ValueError("The query gave NULL. The script got that word, not its default. Use COALESCE.")
    value = rows[0][0] if rows and rows[0][0] is not None else ""
    return value.decode() if isinstance(value, bytes) else str(value)
'''
_ONE_VALUE = '''def one_value(cursor):
    """Stands for what the script read from its client's output."""
    if not cursor.description:
        return None
    rows = cursor.fetchmany(2)
    if len(rows) != 1 or len(rows[0]) != 1 or rows[0][0] in (None, ""):
        raise ValueError("The query must give one value, and not NULL. Use COALESCE for an empty table.")
    value = rows[0][0]
    return value.decode() if isinstance(value, bytes) else str(value)
'''
_READ_DATES = """@task
def read_dates(path, date_format):
    days = Path(path).read_text(encoding="utf-8-sig").split()
    return [date.fromisoformat(day).strftime(date_format) for day in days]
"""


@dataclass(frozen=True, kw_only=True)
class DagSettings:
    dag_id: str
    cron: str | None
    timezone: str


class DagFile:
    def __init__(self, translation: Translation, settings: DagSettings) -> None:
        self._translation = translation
        self._settings = settings
        self._speller = Speller(translation.values, {s.answer: s.name for s in translation.steps if s.answer})
        self._used = self._speller.used
        self._names: list[str] = []

    def text(self) -> str:
        body = [self._task(step) for step in self._translation.steps] or ["    pass\n"]
        if len(self._names) > 1:
            self._used.add("chain")
            body.append(f"    {Brackets('chain(', self._names, ')').source(1)}\n")
        dag = f"with {self._dag()} as dag:\n" + "\n".join(body)
        sources = {
            "run_date": _RUN_DATE,
            "add_months": _ADD_MONTHS,
            "one_value": _ONE_VALUE,
            "optional_value": _OPTIONAL_VALUE,
            "task": _READ_DATES,
        }
        helpers = [source for name, source in sources.items() if name in self._used]
        head = f"{self._notes()}\n{self._imports()}\n{self._refusal()}"
        return "\n\n".join([f"{head}TIMEZONE = {literal(self._settings.timezone)}\n", *helpers, dag])

    def _notes(self) -> str:
        translation = self._translation
        notes = ["Translated from Sqoop by sqoopy."]
        if translation.connections:
            notes += ["", "Create these Airflow connections, each with its password:"]
            notes += [f"  {conn_id}: {described}" for conn_id, described in translation.connections.items()]
        for sentence, names in translation.notes.items():
            notes += ["", f"{sentence}: {', '.join(names)}."]
        for script in dict.fromkeys(place.script for place in translation.left_to_airflow):
            lines = sorted({place.line for place in translation.left_to_airflow if place.script == script})
            where = f"{script.name}, line {', '.join(map(str, lines))}"
            notes += ["", f"Logging, error checks and housekeeping need no task: {where}."]
        wrapped = (
            textwrap.wrap(
                note, WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
            )
            for note in notes
        )
        return "".join(comment(line).rstrip() + "\n" for lines in wrapped for line in lines or [""])

    def _refusal(self) -> str:
        if not (problems := [literal(str(problem)) for problem in self._translation.problems]):
            return ""
        advice = comment("The DAG does not load while this list has an entry. Deal with each, and delete it.")
        return (
            f"{advice}\n{Brackets('NOT_TRANSLATED = [', problems, ']', is_tall=True).source(0)}\n{_REFUSAL}\n"
        )

    def _imports(self) -> str:
        def lines(modules: dict[str, set[str]]) -> list[str]:
            used = {module: sorted(names & self._used) for module, names in modules.items()}
            return [f"from {module} import {', '.join(names)}" for module, names in used.items() if names]

        standard = ["from datetime import date", "from pathlib import Path"] if "task" in self._used else []
        sections = standard, ["import pendulum", *lines(_AIRFLOW_NAMES)], lines(_OWN_NAMES)
        return "\n\n".join("\n".join(section) for section in sections if section) + "\n"

    def _dag(self) -> str:
        cron = self._settings.cron
        self._used |= {"DAG", "CronTriggerTimetable"} if cron else {"DAG"}
        macros = ", ".join(f'"{name}": {name}' for name in _MACROS if name in self._used)
        arguments = [
            literal(self._settings.dag_id),
            f"schedule=CronTriggerTimetable({literal(cron)}, timezone=TIMEZONE)" if cron else "schedule=None",
            "start_date=pendulum.datetime(2000, 1, 1, tz=TIMEZONE)",
            "catchup=False",
            "max_active_runs=1",
            *([f"user_defined_macros={{{macros}}}"] if macros else []),
        ]
        return Brackets("DAG(", arguments, ")", is_tall=True).source(0)

    def _task(self, step: Step) -> str:
        notes = "".join(f"    {comment(note)}\n" for note in (str(step.place), step.remark) if note)
        changing = loop_options(step.options, self._translation.values)
        options = {key: value for key, value in step.options.items() if key not in changing}
        if step.kind == "all tables":
            return notes + self._all_tables(step.name, options)
        if step.dates:
            options["max_active_tis_per_dag"] = 1
        method = ".as_task_group" if step.is_group else ".partial" if step.dates else ""
        callables = []
        if handler := self._handler(step):
            callables.append(f"handler={handler}")
        elif step.kind == "sql" and prints_rows(options.get("sql", "")):
            options["do_xcom_push"] = False
        if step.stops_at_failure:
            self._used.add("stop_after_failure")
            callables.append("pre_execute=stop_after_failure")
        call = self._call(step.name, _OPERATORS[step.kind], method, options, *callables)
        return f"{notes}{call}{self._expansion(step)}\n"

    def _handler(self, step: Step) -> str | None:
        """What reads the query's value, if a later task needs that."""
        if not (uses := [use for use in self._translation.needed_answers if use.bare == step.answer]):
            return None
        reader = "optional_value" if all(use.default for use in uses) else "one_value"
        self._used.add(reader)
        if reader == "optional_value" and uses[0].null_is_empty:
            return "lambda cursor: optional_value(cursor, null_is_empty=True)"
        return reader

    def _call(self, name: str, operator: str, method: str, options: dict[str, Any], *more: str) -> str:
        self._used.add(operator)
        self._names.append(name)
        named = {"group_id" if method == ".as_task_group" else "task_id": name, **options}
        arguments = [*self._speller.arguments(named), *more]
        return "    " + Brackets(f"{name} = {operator}{method}(", arguments, ")", is_tall=True).source(1)

    def _all_tables(self, name: str, options: dict[str, Any]) -> str:
        listing = {"conn_id": options["conn_id"], "exclude_tables": options.pop("exclude_tables")}
        tables = self._call(f"{name}_list", "TableListOperator", "", listing)
        more = "max_active_tis_per_dag=1", 'map_index_template="{{ task.table }}"'
        imports = self._call(name, "SqlImportOperator", ".partial", options, *more)
        return f"{tables}\n{imports}.expand(table={name}_list.output)\n"

    def _expansion(self, step: Step) -> str:
        if not (dates := step.dates):
            return ""
        changing = loop_options(step.options, self._translation.values)
        each = self._speller.value(changing, dates.format)
        assert isinstance(each, Brackets)
        if dates.file:
            self._used.add("task")
            reader = f"read_dates({literal(str(dates.file))}, {literal(dates.format)}).map("
            runs = Brackets(reader, [each.after("lambda day: ")], ")").source(2)
        else:
            listed = Brackets("for day in [", list(map(literal, dates.listed)), "]")
            runs = f"[\n            {each.source(3)}\n            {listed.source(3)}\n        ]"
        return f".expand_kwargs(\n        {runs}\n    )"
