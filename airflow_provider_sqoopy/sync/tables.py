"""One table of a sync file, with what all its entries say about it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jinja2

from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.storage.base import is_hidden
from airflow_provider_sqoopy.sync.arguments import Options, is_template
from airflow_provider_sqoopy.sync.columns import ColumnRule
from airflow_provider_sqoopy.sync.document import FileLine
from airflow_provider_sqoopy.sync.entries import SOURCES

Render = Callable[[str], Any]
"""Renders a Jinja template, or the .sql file that the text names."""

_SQL = ("query", "where", "boundary_query")
_PLACEHOLDER = re.compile(r"\{(table|schema)\}")


@dataclass(frozen=True, kw_only=True)
class SyncedTable:
    """It survives JSON, and holds nothing that was rendered."""

    name: str
    """As a file would spell it. The table's run and its increment's state go by this name."""
    place: FileLine
    schema: str = ""
    """What {schema} stands for."""
    options: Options
    rules: tuple[ColumnRule, ...] = ()
    size: int | None = None
    """About how many bytes it has, if the database tells."""
    problem: str = ""
    """Why it cannot be copied, if planning has found that."""
    may_pass: bool = False
    """Whether another try may not meet that problem."""
    takes_over: bool = False
    """Whether this run was told to go on, whatever source the target's rows came from."""
    parent_folder: str = ""
    """Only while it is copied: the folder above all its targets, if each run has another."""

    @property
    def is_full_copy(self) -> bool:
        return not any(self.options.get(key) for key in ("incremental", "period", "if_exists"))

    @property
    def mode(self) -> str:
        mode = self.options.get("incremental") or self.options.get("if_exists")
        return f"by {period}" if (period := self.options.get("period")) else str(mode or "full copy")

    @property
    def follows_log(self) -> bool:
        return self.options.get("incremental") == "log"

    @property
    def templates(self) -> dict[str, str]:
        """As `Run.templates` has them."""
        named = {name: self.options.get(name) for name in ("table", "query", "where", "parameters")}
        if isinstance(partition := self.options.get("partition"), dict):
            named |= {f"partition {key}": value for key, value in partition.items()}
        return {name: str(value) for name, value in named.items() if value}

    def rendered(self, render: Render) -> Options:
        """Its arguments for one run, but for those that name columns."""
        name = TableName.parse(self.name)
        words = {"table": name.name, "schema": self.schema}
        # In this order, so that a table's name is never taken for a template.
        options = {key: _filled(key, value, words) for key, value in rendered(self.options, render).items()}
        if not any(options.get(source) for source in SOURCES):
            options["table"] = self.name
        elif folder := options.pop("warehouse_dir", None):
            options["target_dir"] = f"{str(folder).rstrip('/')}/{_word_for('target_dir', str(name))}"
        if self.is_full_copy:
            if options.get("partition_by") and any(options.get(key) for key in _SQL):
                raise OptionError(
                    "With partition_by and only some rows, a full copy cannot tell a stale partition from "
                    "an earlier run's. To replace the partitions that get rows, set if_exists: overwrite."
                )
            options["if_exists"] = "overwrite"
        return options


def rendered(options: Options, render: Render) -> Options:
    return {argument: _rendered(argument, value, render) for argument, value in options.items()}


def _each_text(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _rendered(argument: str, value: Any, render: Render) -> Any:
    def one(text: str) -> Any:
        return render(text) if is_template(text) or (argument in _SQL and text.endswith(".sql")) else text

    try:
        return _each_text(value, one)
    except jinja2.TemplateError as error:
        raise OptionError(f"{argument} cannot be rendered ({type(error).__name__}: {error}).") from None


def _filled(argument: str, value: Any, words: dict[str, str]) -> Any:
    """A name is never pasted into SQL."""
    if argument in (*_SQL, *SOURCES):
        return value
    return _each_text(value, lambda text: _PLACEHOLDER.sub(lambda m: _word_for(argument, words[m[1]]), text))


def _word_for(argument: str, word: str) -> str:
    if argument.endswith("_table"):
        return re.sub(r"\W", "_", word)
    if argument.endswith("_dir") and ("/" in word or is_hidden(word)):
        raise OptionError(
            f"{word!r} cannot name a visible folder. Give it a {argument} of its own, or skip it."
        )
    return word
