"""From words as typed to the arguments that a program gets."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.placeholders import has_placeholder
from airflow_provider_sqoopy.sqoop.shell import syntax
from airflow_provider_sqoopy.sqoop.shell.braces import expand_braces, require_few_words
from airflow_provider_sqoopy.sqoop.shell.syntax import Parameter, Part, Word
from airflow_provider_sqoopy.sqoop.shell.word_parser import BAD_OPERATOR, NAME
from airflow_provider_sqoopy.sqoop.translate.bash import editing
from airflow_provider_sqoopy.sqoop.translate.bash.patterns import Fragment, NotKnownError
from airflow_provider_sqoopy.sqoop.translate.bash.state import Glob, ShellVariable, bounded
from airflow_provider_sqoopy.sqoop.translate.bash.variables import how_to_give
from airflow_provider_sqoopy.sqoop.translate.model import Answer

if TYPE_CHECKING:
    from airflow_provider_sqoopy.sqoop.translate.bash.interpreter import Interpreter

_BREAK = Fragment("\0", False)
"""Ends a word even between quotes, as between the items of "$@"."""
_WILDCARD = re.compile(r"[*?]|\[.+\]")


class Expander:
    def __init__(self, shell: "Interpreter") -> None:
        self._shell = shell
        self._values = shell.values

    @property
    def separators(self) -> str:
        text = self._shell.variables.items("IFS").get(0, " \t\n")
        if self._values.doubt(text):
            raise OptionError("IFS is not known without running the script. Give it a fixed value.")
        return text

    def words(self, words: Iterable[Word]) -> list[str]:
        found: list[str] = []
        for word in words:
            for choice in expand_braces(word):
                found += self._split(self.fragments(choice))
                require_few_words(found)
        return found

    def text(self, word: Word) -> str:
        """As on the right of an assignment, where nothing is split."""
        return bounded("".join(" " if piece is _BREAK else piece.text for piece in self.fragments(word)))

    def pattern(self, word: Word) -> list[Fragment]:
        fragments = [piece._replace(text=self._values.plain(piece.text)) for piece in self.fragments(word)]
        if self._values.doubt(*(piece.text for piece in fragments)):
            raise NotKnownError
        return fragments

    def fragments(self, word: Word) -> list[Fragment]:
        match word.parts:
            case [syntax.Characters(text, False), *rest] if text[:2] == "~/" or (text == "~" and not rest):
                home = Fragment(self._shell.variables.items("HOME").get(0, "~"), True)
                return [home, Fragment(text[1:], False), *self._parts(rest, quoted=False)]
        return self._parts(word.parts, quoted=False)

    def _parts(self, parts: Sequence[Part], *, quoted: bool) -> list[Fragment]:
        fragments = []
        for part in parts:
            match part:
                case syntax.Characters():
                    fragments.append(Fragment(part.text, quoted or part.is_quoted))
                case syntax.DoubleQuoted():
                    fragments += self._parts(part.parts, quoted=True) if part.parts else [Fragment("", True)]
                case syntax.Substitution():
                    fragments.append(Fragment(self._shell.substitute(part), quoted, not quoted))
                case syntax.Calculation():
                    number = self._shell.variables.calculate(self.text(part.expression))
                    fragments.append(Fragment(number, quoted, not quoted))
                case Parameter():
                    fragments += self._parameter(part, quoted)
        return fragments

    def _split(self, fragments: Sequence[Fragment]) -> list[str]:
        separators = self.separators
        pattern = re.compile(f"([{re.escape(separators)}])" if separators else "(?!)")
        words: list[list[Fragment]] = []
        is_open = after_blank = False
        for fragment in fragments:
            if fragment is _BREAK:
                is_open = after_blank = False
                continue
            for index, text in enumerate(
                pattern.split(fragment.text) if fragment.splits else [fragment.text]
            ):
                if index % 2 and text in " \t\n":
                    is_open, after_blank = False, after_blank or is_open
                elif index % 2:
                    words += [] if is_open or after_blank else [[Fragment("", True)]]
                    is_open = after_blank = False
                elif text or fragment.is_quoted:
                    words += [] if is_open else [[]]
                    words[-1].append(fragment._replace(text=text))
                    is_open, after_blank = True, False
        return [word for pieces in words if (word := self._word(pieces)) is not None]

    def _word(self, pieces: Sequence[Fragment]) -> str | None:
        text = bounded("".join(piece.text for piece in pieces))
        if not (self._values.plain(text) or any(piece.is_quoted for piece in pieces)):
            self._shell.missed_arguments += 1
            return None
        bare = "".join("." if piece.is_quoted else piece.text for piece in pieces)
        return Glob(text) if _WILDCARD.search(bare) and "noglob" not in self._shell.state.options else text

    def _parameter(self, parameter: Parameter, quoted: bool) -> list[Fragment]:
        if parameter.operator == BAD_OPERATOR:
            raise OptionError(
                "Bash fails here with 'bad substitution'. If it is Hive's ${...}, escape the $."
            )
        sign = parameter.operator.removeprefix(":")
        has_default = sign in ("-", "=", "+")
        name, index = self._target(parameter)
        spread = name if name in ("@", "*") else index if index in ("@", "*") else ""
        items: dict[int | str, str] = {}
        try:
            items = self._items(name, index, spread, has_default)
            if parameter.prefix == "!" and spread:
                texts = list(map(str, items))
            elif parameter.prefix == "#":
                texts = [str(len(items) if spread else len(self._measurable("".join(items.values()))))]
                spread = ""
            elif has_default or sign == "?":
                if (chosen := self._alternative(parameter, name, list(items.values()), quoted)) is not None:
                    return chosen
                texts = list(items.values())
            elif not (items or spread):
                texts = [self._shell.variables.missing(name)]
            elif spread and parameter.operator == ":":
                script: dict[int | str, str] = {0: str(self._shell.state.script)} if name == spread else {}
                texts = editing.some_items({**script, **items}, *self._bounds(parameter))
            else:
                texts = [self._edited(parameter, text) for text in items.values()]
        except NotKnownError:
            texts, spread = [self._shell.computed(*items.values())], ""
        if not spread or (spread == "*" and quoted):
            return [Fragment(self.separators[:1].join(texts), quoted, not quoted)]
        return [piece for text in texts for piece in (_BREAK, Fragment(text, quoted, not quoted))][1:]

    def _target(self, parameter: Parameter) -> tuple[str, str | None]:
        """The name and the expanded index, after following ${!name}."""
        name, index = parameter.name, self.text(parameter.index) if parameter.index else None
        if parameter.prefix != "!" or index in ("@", "*"):
            return name, index
        named = "".join(self._items(name, index, "", has_default=False).values())
        if not (match := re.fullmatch(rf"({NAME}|[0-9]+|[@*])(?:\[(.+)\])?", named)):
            raise OptionError(f"${name} does not hold the name of a variable. Give it one.")
        return match[1], match[2]

    def _items(self, name: str, index: str | None, spread: str, has_default: bool) -> dict[int | str, str]:
        variables = self._shell.variables
        items = variables.items(name, has_default=has_default)
        if "uncounted" in self._shell.state.variables.get(name, ShellVariable()).flags:
            raise NotKnownError  # An unknown value may have been any number of items.
        if spread:
            return dict(items)
        key = variables.key(name, index) if index else 0
        if (
            key not in items
            and name not in self._shell.state.variables
            and self._values.doubt(*items.values())
        ):
            raise NotKnownError
        return {key: items[key]} if key in items else {}

    def _alternative(
        self, parameter: Parameter, name: str, texts: list[str], quoted: bool
    ) -> list[Fragment] | None:
        """What ${name:-word} and its kin give in place of the value, if anything."""
        sign, text = parameter.operator[-1], self._values.plain(" ".join(texts))
        if parameter.operator[0] == ":" and len(text) == 1 and self._values.doubt(text) and sign != "?":
            return [Fragment(self._answer_or_default(parameter, name, text), quoted, not quoted)]
        is_set = bool(text) if parameter.operator[0] == ":" else bool(texts)
        if is_set != (sign == "+"):
            return None if is_set else [Fragment("", quoted)]
        if sign == "?":
            raise OptionError(f"The script ends here, since ${name} is not set. {how_to_give(name)}.")
        if sign == "=":
            self._shell.variables.set(name, self.text(parameter.operands[0]))
            return [Fragment(self._shell.state.text(name) or "", quoted, not quoted)]
        word = parameter.operands[0]
        fragments = (self._parts(word.parts, quoted=True) if quoted else self.fragments(word)) or [
            Fragment("", quoted)
        ]
        return [
            piece if piece is _BREAK else piece._replace(splits=not piece.is_quoted) for piece in fragments
        ]

    def _answer_or_default(self, parameter: Parameter, name: str, text: str) -> str:
        """Of the values that may be empty, only a query's can get its default when the DAG runs."""
        (answer,) = self._values.parts(text)
        if not isinstance(answer, Answer) or parameter.operator == ":+":
            raise NotKnownError
        if has_placeholder(default := self.text(parameter.operands[0])):
            raise NotKnownError
        text = self._values.add(replace(answer, default=answer.default or default))
        if parameter.operator == ":=":
            self._shell.variables.set(name, text)
        return text

    def _measurable(self, text: str) -> str:
        if self._values.doubt(text):
            raise NotKnownError
        return self._values.plain(text)

    def _bounds(self, parameter: Parameter) -> tuple[int, int | None]:
        numbers = [
            self._measurable(self._shell.variables.calculate(self.text(w))) for w in parameter.operands
        ]
        if has_placeholder("".join(numbers)):
            raise NotKnownError
        return int(numbers[0]), int(numbers[1]) if numbers[1:] else None

    def _edited(self, parameter: Parameter, text: str) -> str:
        sign = parameter.operator
        if not sign or (text and not self._values.plain(text)):
            return text
        text = self._measurable(text)
        if sign == ":":
            return editing.some_text(text, *self._bounds(parameter))
        pattern = self.pattern(parameter.operands[0])
        if sign[0] in "#%":
            return editing.trimmed(text, sign, pattern)
        if sign[0] in "^,":
            return editing.recased(text, sign, pattern)
        new = self.fragments(parameter.operands[1]) if parameter.operands[1:] else []
        return bounded(editing.replaced(text, sign, pattern, new))
