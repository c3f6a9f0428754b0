"""Brace expansion: {a,b} and {1..9}."""

import re
from collections.abc import Iterator, Sequence, Sized
from itertools import groupby, islice

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.sqoop.shell.syntax import Characters, Parameter, Part, Word

MAX_WORDS = 10_000

_Atom = str | Part
_NUMBER = "-?[0-9]{1,18}"
_RANGE = re.compile(rf"(?:({_NUMBER})\.\.({_NUMBER})|([a-z]\.\.[a-z]|[A-Z]\.\.[A-Z]))(?:\.\.({_NUMBER}))?")


def require_few_words(words: Sized) -> None:
    if len(words) > MAX_WORDS:
        raise OptionError(f"This makes more than {MAX_WORDS:,} words. Shorten it.")


def expand_braces(word: Word) -> list[Word]:
    if "{" not in word.typed:
        return [word]
    atoms: list[_Atom] = []
    for part in word.parts:
        atoms += part.text if isinstance(part, Characters) and not part.is_quoted else [part]
    words = [Word(_parts(choice), word.typed) for choice in islice(_choices(atoms), MAX_WORDS + 1)]
    require_few_words(words)
    return words


def _choices(atoms: Sequence[_Atom]) -> Iterator[list[_Atom]]:
    for start, atom in enumerate(atoms):
        if atom == "{" and (found := _alternatives(atoms, start)):
            alternatives, end = found
            for alternative in alternatives:
                for middle in _choices(alternative):
                    for tail in _choices(atoms[end + 1 :]):
                        yield [*atoms[:start], *middle, *tail]
            return
    yield list(atoms)


def _alternatives(atoms: Sequence[_Atom], start: int) -> tuple[Sequence[Sequence[_Atom]], int] | None:
    depth, cuts = 0, [start]
    for end in range(start, len(atoms)):
        depth += (atoms[end] == "{") - (atoms[end] == "}")
        if atoms[end] == "," and depth == 1:
            cuts.append(end)
        elif not depth and cuts[1:]:
            return [atoms[a + 1 : b] for a, b in zip(cuts, [*cuts[1:], end], strict=True)], end
        elif not depth:
            inner = "".join(atom if isinstance(atom, str) else "$" for atom in atoms[start + 1 : end])
            return (_range(match), end) if (match := _RANGE.fullmatch(inner)) else None
    return None


def _range(match: re.Match[str]) -> list[str]:
    first, last = (ord(match[3][0]), ord(match[3][-1])) if match[3] else (int(match[1]), int(match[2]))
    direction = 1 if first <= last else -1
    numbers = range(first, last + direction, direction * (abs(int(match[4] or 1)) or 1))[: MAX_WORDS + 1]
    if match[3]:
        return list(map(chr, numbers))
    ends = match[1], match[2]
    width = max(map(len, ends)) if any(re.match("-?0.", end) for end in ends) else 0
    return [f"{number:0{width}}" for number in numbers]


def _parts(atoms: Sequence[_Atom]) -> tuple[Part, ...]:
    parts: list[Part] = []
    for is_text, group in groupby(atoms, lambda atom: isinstance(atom, str)):
        members = list(group)
        if not is_text:
            parts += [part for part in members if not isinstance(part, str)]
            continue
        text, last = "".join(map(str, members)), parts[-1] if parts else None
        # Braces go first, so $t{a,b} names the variables ta and tb.
        if isinstance(last, Parameter) and not last.is_braced and last.name.isidentifier():
            more = re.split("[^A-Za-z0-9_]", text)[0]
            parts[-1], text = Parameter(last.name + more), text[len(more) :]
        parts.append(Characters(text))
    return tuple(parts)
