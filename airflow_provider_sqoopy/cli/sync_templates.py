"""Airflow's most common template variables, for a sync file that runs without it."""

import datetime as dt
import os
from functools import cache
from typing import Any

import jinja2
import jinja2.sandbox

from airflow_provider_sqoopy.sync.arguments import read_value
from airflow_provider_sqoopy.sync.file import SyncFile
from airflow_provider_sqoopy.sync.tables import Render

_VARIABLE = "AIRFLOW_VAR_"
_FORMATS = {"ds": "%Y-%m-%d", "ds_nodash": "%Y%m%d", "ts_nodash": "%Y%m%dT%H%M%S"}


class _Variables:
    def __getitem__(self, name: str) -> str:
        if (value := self.get(name)) is None:
            raise jinja2.UndefinedError(f"without Airflow, set ${_VARIABLE}{name.upper()}")
        return value

    def get(self, name: str, default: str | None = None) -> str | None:
        return os.environ.get(_VARIABLE + name.upper(), default)


def dag_setting(file: SyncFile, name: str) -> Any:
    return next((read_value(name, value, Any) for key, value in file.dag.pairs if key.text == name), None)


def renderer(file: SyncFile, moment: dt.datetime, run_id: str) -> Render:
    environment = jinja2.sandbox.SandboxedEnvironment(
        loader=jinja2.FileSystemLoader(file.path.parent, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    moment = moment.astimezone(dt.UTC)  # As in Airflow.
    macros = {
        "datetime": dt.datetime,
        "timedelta": dt.timedelta,
        "ds_add": lambda ds, days: str(dt.date.fromisoformat(ds) + dt.timedelta(days)),
        "ds_format": lambda ds, old, new: dt.datetime.strptime(ds, old).strftime(new),
    }
    context = {
        **{name: moment.strftime(spelling) for name, spelling in _FORMATS.items()},
        "ts": moment.isoformat(),
        "logical_date": moment,
        "run_id": run_id,
        "macros": macros,
        "params": dag_setting(file, "params") or {},
        "var": {"value": _Variables()},
    }

    @cache
    def render(text: str) -> str:
        template = environment.get_template(text) if text.endswith(".sql") else environment.from_string(text)
        return template.render(context)

    return render
