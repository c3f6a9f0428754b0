"""The one step in a loop over dates, as mapped tasks."""

import datetime as dt
import re
from dataclasses import replace
from typing import Any

import pendulum

from airflow_provider_sqoopy.sqoop.placeholders import map_strings, strings_in
from airflow_provider_sqoopy.sqoop.translate.dates import ISO, printed, shifted
from airflow_provider_sqoopy.sqoop.translate.model import Answer, Computed, Dates, Moment, Step, Values

JINJA_MARK = re.compile(r"\{[{%#]")

_NAME = r"`?(\w+)`?"
_SIMPLE_QUERY = re.compile(
    r"\s*SELECT\s+(\*|\w+(?:\s*,\s*\w+)*)\s+FROM\s+([\w.`]+)\s+WHERE\s+(.*?)[\s;]*", re.IGNORECASE | re.DOTALL
)
_NOT_A_PLAIN_CONJUNCTION = re.compile(
    r"\b(OR|XOR|BETWEEN|CASE|SELECT|GROUP|HAVING|ORDER|LIMIT|UNION|FOR|LOCK)\b|\|\||--|#|/\*", re.IGNORECASE
)


def loop_options(options: dict[str, Any], values: Values) -> dict[str, Any]:
    """The options that change from one date to the next."""
    return {
        name: value
        for name, value in options.items()
        if any(isinstance(part, Moment) and part.origin == "loop" for part in values.within(value))
    }


def mapped(step: Step, dates: Dates, values: Values, *, stops_at_failure: bool) -> Step | None:
    """`step` for each date, or None if mapping cannot express it."""
    if step.kind not in ("import", "export", "sql") or step.dates or step.is_group:
        return None
    parts = values.within(step.options)
    if step.answer or any(
        isinstance(p, Answer) or (isinstance(p, Moment) and p.format == "%s") for p in parts
    ):
        return None
    # A group sorts its dates and runs several at once, so it cannot stop where the script would.
    if not stops_at_failure and (options := group_options(step, dates, values)):
        return replace(step, options=options, is_group=True)
    changing = loop_options(step.options, values)
    # Airflow renders no template in a mapped argument that a task computed.
    has_run_date = any(isinstance(part, Moment) and part.origin == "run" for part in values.within(changing))
    if not changing or has_run_date or any(map(JINJA_MARK.search, strings_in(changing))):
        return None
    others = "and the later dates" if stops_at_failure else "but no other date"
    remark = f"A date that fails stops the tasks below, {others}."
    return replace(step, dates=dates, stops_at_failure=stops_at_failure, remark=remark)


def are_independent(step: Step, values: Values) -> bool:
    """Whether each date is imported to a place of its own. SQL or an export may build on the date before."""
    places = [step.target, step.options.get("partition"), step.options.get("hive_table")]
    moments = [part for part in values.within(places) if isinstance(part, Moment) and part.origin == "loop"]
    formats = "".join(moment.format for moment in moments)
    return step.kind == "import" and all(re.search(field, formats) for field in ("%[Yy]", "%-?m", "%-?d"))


def for_date(step: Step, text: str, form: str, values: Values) -> Step:
    """`step` in the round for one date."""
    day = pendulum.instance(dt.datetime.strptime(text, form))

    def piece(part: str | Computed) -> str:
        if isinstance(part, Moment) and part.origin == "loop":
            return printed(shifted(day, part.shifts), part.format)
        return part if isinstance(part, str) else values.add(part)

    return replace(
        step, options=map_strings(step.options, lambda old: "".join(map(piece, values.parts(old))))
    )


def group_options(step: Step, dates: Dates, values: Values) -> dict[str, Any] | None:
    """The arguments of `as_task_group`, if the step copies one day of a table into that day's partition."""
    options = _as_table(step.options) if step.kind == "import" else None
    if not options or _NOT_A_PLAIN_CONJUNCTION.search(options.get("where", "")):
        return None
    day = re.escape(values.add(Moment("loop", dates.format)))
    conditions = re.split(r"\s+AND\s+", options.pop("where", "").strip(), flags=re.IGNORECASE)
    if any(
        part.count("(") != part.count(")") or part.count("'") % 2 or part.count('"') % 2
        for part in conditions
    ):
        return None
    pattern = re.compile(rf"""(?:DATE\(\s*{_NAME}\s*\)|{_NAME})\s*=\s*['"]{day}['"]""", re.IGNORECASE)
    match = next(filter(None, map(pattern.fullmatch, conditions)), None)
    partition = _take_partition(options, values)
    if not match or not partition:
        return None
    if others := [part for part in conditions if part not in (match[0], "$CONDITIONS")]:
        options["where"] = " AND ".join(others)
    # The column may be a date, or text or a number that spells one.
    column = {"date_column": match[1]} if match[1] else {"date_column": match[2], "date_format": dates.format}
    options = {
        **options,
        "if_exists": options.get("if_exists", "fail"),
        **column,
        "period": "day",
        **partition,
    }
    return None if loop_options(options, values) else options | _which_dates(dates)


def _as_table(options: dict[str, Any]) -> dict[str, Any] | None:
    if "query" not in options:
        return dict(options)
    if not (match := _SIMPLE_QUERY.fullmatch(options["query"])):
        return None
    columns = {} if match[1] == "*" else {"columns": re.split(r"\s*,\s*", match[1])}
    others = {name: value for name, value in options.items() if name != "query"}
    return {"conn_id": options["conn_id"], "table": match[2], **columns, "where": match[3], **others}


def _take_partition(options: dict[str, Any], values: Values) -> dict[str, str] | None:
    """Remove the date's own partition from the target, and describe it."""
    if len(options.get("partition", ())) == 1:
        ((key, value),) = options.pop("partition").items()
    elif match := re.fullmatch(r"(.+)/(\w+)=(.)/?", options.get("target_dir", "")):
        options["target_dir"], key, value = match.groups()
    else:
        return None
    moment, *rest = values.parts(value)
    if (
        rest
        or not isinstance(moment, Moment)
        or moment not in (Moment("loop", ISO), Moment("loop", "%Y%m%d"))
    ):
        return None
    return {"partition_key": key} | ({} if moment.format == ISO else {"partition_format": moment.format})


def _which_dates(dates: Dates) -> dict[str, Any]:
    if dates.file:
        return {"dates_file": f"file://{dates.file}"}
    days = [dt.date.fromisoformat(text) for text in dates.listed]
    if len(days) > 2 and days == [days[0] + dt.timedelta(offset) for offset in range(len(days))]:
        return {"first_date": str(days[0]), "last_date": str(days[-1])}
    return {"dates": list(map(str, days))}
