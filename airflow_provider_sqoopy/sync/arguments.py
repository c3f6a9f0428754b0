"""The operators' arguments as a file spells them. Their names and types come from the jobs' options."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import is_dataclass, make_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from airflow_provider_sqoopy.engine.databases.sql import Value
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.hints import did_you_mean
from airflow_provider_sqoopy.engine.jobs.imports.job import ImportJob
from airflow_provider_sqoopy.engine.jobs.increments.job import IncrementalJob
from airflow_provider_sqoopy.engine.jobs.options import build_job, option_names
from airflow_provider_sqoopy.sync.document import YamlList, YamlMap, YamlNode, YamlText

Options = dict[str, Any]
"""Arguments by name, as values that survive JSON."""

WIRING: dict[str, Any] = {
    "conn_id": str | tuple[str, ...],
    **dict.fromkeys(("storage_conn_id", "metastore_conn_id", "catalog_conn_id", "mask_conn_id"), str),
    "variable": str,
    "reader": Literal["binary", "dbapi"],
}
"""The arguments that say what to connect to, which no job has. A test compares them with the operators'."""

_BOOLEANS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_NUMBER = re.compile(r"[-+]?\d{1,30}(_\d{3}){0,9}(?P<fraction>(\.\d{1,30})?([eE][-+]?\d{1,2})?)", re.ASCII)


def is_template(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(is_template, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def job_type_of(options: Mapping[str, Any]) -> Any:
    return IncrementalJob if options.get("incremental") else ImportJob


def job_of(options: Mapping[str, Any]) -> ImportJob | IncrementalJob:
    kind: type[ImportJob | IncrementalJob] = job_type_of(options)
    return build_job(kind, {name: value for name, value in options.items() if name not in WIRING})


@cache
def arguments_of(job_type: type[Any]) -> dict[str, Any]:
    """The type of each argument of the operator that runs such jobs."""
    found = _option_types(job_type) | WIRING
    found.pop("run_dates", None)
    if job_type is ImportJob:
        del found["variable"]
    return found


@cache
def all_arguments() -> dict[str, Any]:
    return arguments_of(ImportJob) | arguments_of(IncrementalJob)


def _option_types(kind: type[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    names = option_names(kind)
    for name, hint in get_type_hints(kind).items():
        found |= _option_types(hint) if is_dataclass(hint) and name not in names else {name: hint}  # type: ignore[arg-type]
    return found


def as_object(name: str, value: Any) -> Any:
    """An argument as an operator takes it: a mapping may stand for a `Text` or a `Throttle`."""
    is_object = isinstance(value, dict) and any(map(is_dataclass, _alternatives(all_arguments()[name])))
    return _checked(name, value) if is_object else value


def read_argument(name: str, node: YamlNode) -> Any:
    """None if the file says null, which takes an inherited value back."""
    if isinstance(node, YamlText) and node.is_null:
        if not node.text:
            raise node.place.error(f"{name} has no value. Give it one, or remove it.")
        return None
    value = read_value(name, node, Any if name == "parameters" else all_arguments()[name])
    if not is_template(value):
        try:
            _checked(name, value)
        except OptionError as error:
            raise node.place.error(str(error)) from None
    return value


def _checked(name: str, value: Any) -> Any:
    return getattr(build_job(_job_with_only(name), {name: value}), name)


@cache
def _job_with_only(name: str) -> type[Any]:
    return make_dataclass("OneOption", [(name, all_arguments()[name] | None)])


def read_value(name: str, node: YamlNode, hint: Any) -> Any:
    """What `node` means where a value of type `hint` is wanted."""
    kinds = _alternatives(Any if hint is Value else hint)
    if isinstance(node, YamlText):
        return _scalar(name, node, kinds)
    if isinstance(node, YamlList):
        for kind in kinds:
            if kind is Any or get_origin(kind) is tuple:
                return [read_value(name, item, (*get_args(kind), Any)[0]) for item in node.items]
        example = " Write it like mask: {email: hash}." if name == "mask" else ""
        raise node.place.error(f"{name} takes {_wanted(kinds)}, not a list.{example}")
    for kind in kinds:
        if kind is Any or get_origin(kind) is dict:
            inner = (Any, *get_args(kind))[-1]
            for key, value in node.pairs:
                if ":" in key.text and isinstance(value, YamlText) and value.is_plain and not value.text:
                    raise key.place.error(f"{key.text!r} has no value. Put a space after the colon.")
            return {key.text: read_value(f"{name}.{key.text}", value, inner) for key, value in node.pairs}
        if isinstance(kind, type) and is_dataclass(kind):
            return read_fields(name, node, get_type_hints(kind))
    raise node.place.error(f"{name} takes {_wanted(kinds)}. Put quotes round a value that starts with {{.")


def read_fields(owner: str, node: YamlMap, hints: Mapping[str, Any]) -> Options:
    for key, _ in node.pairs:
        require_known(owner, key, hints)
    return {key.text: read_value(key.text, value, hints[key.text]) for key, value in node.pairs}


def require_known(owner: str, key: YamlText, valid: Mapping[str, Any]) -> None:
    if key.text not in valid:
        listed = (
            f"Use one of {', '.join(valid)}." if len(valid) < 15 else "Check its spelling and its indent."
        )
        hint = "Put a space after the colon." if ":" in key.text else did_you_mean(key.text, valid, listed)
        raise key.place.error(f"{owner} takes no {key.text!r}. {hint}")


def _alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _choices(kinds: tuple[Any, ...]) -> list[str]:
    return [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]


def _scalar(name: str, node: YamlText, kinds: tuple[Any, ...]) -> Any:
    text, word = node.text, node.text.strip().lower()
    if node.is_null and (NoneType in kinds or Any in kinds):
        return None
    if node.is_plain and not text:
        raise node.place.error(f"{name} has no value. Give it {_wanted(kinds)}.")
    if is_template(text):
        return text
    if Any in kinds or (str in kinds and (int in kinds or bool in kinds)):
        return _self_evident(text) if node.is_plain else text
    if word in _choices(kinds):
        return word
    if str in kinds or tuple[str, ...] in kinds:
        return text
    if bool in kinds and word in _BOOLEANS:
        return _BOOLEANS[word]
    if (number := _NUMBER.fullmatch(word)) and (float in kinds or (int in kinds and not number["fraction"])):
        return float(word) if number["fraction"] else int(word)
    hint = did_you_mean(text, _choices(kinds), "")
    raise node.place.error(f"{name} takes {_wanted(kinds)}, not {text[:100]!r}. {hint}".strip())


def _self_evident(text: str) -> Any:
    """Where any type may stand, a value is a number only if that loses nothing: 007 and 1.10 stay text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for kind in (int, float):
        with suppress(ValueError):
            if _NUMBER.fullmatch(text) and str(kind(text)) == text:
                return kind(text)
    return text


def _wanted(kinds: tuple[Any, ...]) -> str:
    words = {
        bool: "true or false",
        int: "a whole number",
        float: "a number",
        str: "text",
        tuple: "a list",
        dict: "a mapping",
    }
    named = [words.get(dict if is_dataclass(kind) else get_origin(kind) or kind) for kind in kinds]
    return " or ".join([*map(repr, _choices(kinds)), *dict.fromkeys(filter(None, named))])
