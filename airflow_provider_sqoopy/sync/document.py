"""A YAML file as a tree that keeps each value's line and its text as typed.

YAML's own guesses would make `no` a boolean, `010` eight and `1.10` a number, so nothing is typed here.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.user_files import read_text

MAX_CHARACTERS = 1 << 20
MAX_VALUES = 200_000
"""With every alias counted as all that it stands for."""
MAX_DEPTH = 20

_NULLS = ("", "~", "null", "Null", "NULL")
_MERGE = "<<"
_HINTS = {
    r"^ *\t": "Indent with spaces, not tabs",
    "^```": "Remove the Markdown fences",
    r"(^|[{,\[])\s*(- )?[*?`%@][^\s:]*\s*(:|$)": 'Put quotes round a pattern or such a name, as in "*"',
    r"""(?<!["'])\{\{|[\w./]\{\w+\}""": "Put quotes round a value that has braces",
    "[\N{LEFT DOUBLE QUOTATION MARK}\N{LEFT SINGLE QUOTATION MARK}]": "Type straight quotes",
}


@dataclass(frozen=True)
class FileLine:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"

    def error(self, message: str) -> OptionError:
        return OptionError(f"{self}: {message}")


@dataclass(frozen=True)
class YamlText:
    place: FileLine
    text: str
    is_plain: bool = True
    """Whether it was typed without quotes."""

    @property
    def is_null(self) -> bool:
        return self.is_plain and self.text in _NULLS


@dataclass(frozen=True)
class YamlList:
    place: FileLine
    items: list["YamlNode"] = field(default_factory=list)


@dataclass(frozen=True)
class YamlMap:
    place: FileLine
    pairs: list[tuple[YamlText, "YamlNode"]] = field(default_factory=list)


YamlNode = YamlText | YamlList | YamlMap


def read_document(path: Path) -> YamlNode:
    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise OptionError(
            f"{path} is larger than {MAX_CHARACTERS >> 20} MiB. Use patterns, or several files."
        )
    if found := re.search("[\ud800-\udfff]", text):
        raise _place_at(path, text, found.start()).error("this is not UTF-8 text. Save the file as UTF-8.")
    # YAML takes these for part of a name, so an indented line would pass for another table.
    if found := re.search(r"(?m)^[ -]*([\w*\"]+:)?[^\S\n\t ]", text):
        raise _place_at(path, text, found.end()).error("it has a special space. Type a plain one.")
    try:
        return _TreeBuilder(path.name, yaml.parse(text, yaml.SafeLoader)).document()
    except yaml.reader.ReaderError as error:
        raise _place_at(path, text, error.position).error("it has a control character. Remove it.") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None


def _place_at(path: Path, text: str, position: int) -> FileLine:
    return FileLine(path.name, text.count("\n", 0, position) + 1)


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> OptionError:
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    lines = [_place_at(path, text, min(mark.index, len(text.rstrip()))).line for mark in marks]
    typed = text.split("\n")[lines[0] - 1]
    hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, typed[:1000])), None)
    since = f" from line {lines[-1]} on" if lines[-1] != lines[0] else ""
    return FileLine(path.name, lines[0]).error(
        f"this is not valid YAML ({error.problem}). {hint or f'Check indents, quotes and brackets{since}'}."
    )


class _TreeBuilder:
    def __init__(self, file: str, events: Iterator[yaml.Event]) -> None:
        self._file = file
        self._events = events
        self._anchors: dict[str, tuple[YamlNode, int, int]] = {}
        """Each anchor's node, its number of values, and its depth."""
        self._values = self._deepest = 0

    def document(self) -> YamlNode:
        roots = [self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        roots = [root for root in roots if not (isinstance(root, YamlText) and root.is_null)]
        if len(roots) > 1:
            raise roots[1].place.error("a second document starts here. Give it a file of its own.")
        return roots[0] if roots else YamlMap(FileLine(self._file, 1))

    def _node(self, event: yaml.Event, depth: int) -> YamlNode:
        place = FileLine(self._file, event.start_mark.line + 1 if event.start_mark else 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise place.error(f"*{event.anchor} names no anchor above it. Put quotes round a pattern.")
            node, values, height = self._anchors[event.anchor]
            self._count(place, values, depth + height)
            return node
        if getattr(event, "tag", None):
            raise place.error("a sync file has no tags. Put quotes round a value that starts with !.")
        before, deepest, self._deepest = self._values, self._deepest, 0
        self._count(place, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            node = YamlText(place, event.value, is_plain=event.style is None)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = YamlList(place, list(self._children(depth)))
        else:
            children = list(self._children(depth))
            node = _mapping(place, zip(children[::2], children[1::2], strict=True))
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = node, self._values - before, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return node

    def _children(self, depth: int) -> Iterator[YamlNode]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _count(self, place: FileLine, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise place.error(f"values are nested more than {MAX_DEPTH} deep. Check the brackets.")
        if self._values > MAX_VALUES:
            raise place.error(f"with its aliases, the file has over {MAX_VALUES:,} values. Use defaults.")


def _mapping(place: FileLine, pairs: Iterable[tuple[YamlNode, YamlNode]]) -> YamlMap:
    own: dict[str, tuple[YamlText, YamlNode]] = {}
    for key, value in pairs:
        if not isinstance(key, YamlText):
            raise key.place.error('a name must be text. Put quotes round a template, as in "{{ ds }}".')
        if key.text in own:
            first = own[key.text][0].place.line
            raise key.place.error(f"{key.text!r} is on line {first} too. Make one entry of the two.")
        own[key.text] = key, value
    merged: dict[str, tuple[YamlText, YamlNode]] = {}
    if _MERGE in own:
        key, value = own.pop(_MERGE)
        for other in value.items if isinstance(value, YamlList) else [value]:
            if not isinstance(other, YamlMap):
                raise key.place.error("<< takes an alias of a mapping, or a list of them.")
            for pair in other.pairs:
                _add_merged(pair, merged, own)
    return YamlMap(place, [*merged.values(), *own.values()])


def _add_merged(
    pair: tuple[YamlText, YamlNode],
    merged: dict[str, tuple[YamlText, YamlNode]],
    own: dict[str, tuple[YamlText, YamlNode]],
) -> None:
    name = pair[0].text
    if not (other := own.get(name) or merged.get(name)):
        merged[name] = pair
    elif name in ("mask", "exclude_columns"):
        raise other[0].place.error(
            f"this {name} would replace the one of line {pair[0].place.line} that << brings. "
            "List the columns of both here, without <<, or put the shared ones under a pattern."
        )
