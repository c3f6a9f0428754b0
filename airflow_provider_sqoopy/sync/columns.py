"""The arguments that name columns. Entries add to them, and a shared one applies where its column is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from airflow_provider_sqoopy.engine.hints import did_you_mean
from airflow_provider_sqoopy.sync.arguments import Options
from airflow_provider_sqoopy.sync.document import FileLine

WITHHOLDING = ("exclude_columns", "mask")
COLUMN_ARGUMENTS = (*WITHHOLDING, "map_column", "map_column_hive")


@dataclass(frozen=True, kw_only=True)
class ColumnRule:
    """What one argument of one entry says about one column."""

    argument: str
    column: str
    value: Any = None
    place: FileLine
    is_required: bool
    """Whether the entry is for this table alone, so that the table must have the column."""

    @property
    def withholds(self) -> bool:
        return self.argument in WITHHOLDING and not self.reveals

    @property
    def reveals(self) -> bool:
        return self.argument == "mask" and str(self.value).strip().lower() == "clear"

    def among(self, columns: Iterable[str]) -> list[str]:
        return [name for name in columns if name.lower() == self.column.lower()]

    def unmatched(self, where: str, columns: Iterable[str]) -> str:
        hint = did_you_mean(self.column, columns, "Correct the name, or remove it.")
        return (
            f"{self.place}: {self.argument} names {self.column!r}, which is not a column of {where}. {hint}"
        )


def column_options(rules: Sequence[ColumnRule], columns: Sequence[str], imported: Sequence[str]) -> Options:
    """The arguments that these rules, in the file's order, come to for a table with these columns."""
    chosen: dict[str, dict[str, Any]] = {name: {} for name in COLUMN_ARGUMENTS}
    for rule in rules:
        for name in rule.among(columns if rule.argument in WITHHOLDING else imported):
            chosen[rule.argument][name] = rule.value
            if rule.reveals:
                chosen["exclude_columns"].pop(name, None)
    excluded = list(chosen.pop("exclude_columns"))
    kept = {
        argument: {name: value for name, value in values.items() if name not in excluded}
        for argument, values in chosen.items()
    }
    return {name: value for name, value in {**kept, "exclude_columns": excluded}.items() if value}
