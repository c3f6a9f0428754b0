"""The words of a single command that no shell will run."""

from collections.abc import Callable, Sequence

from airflow_provider_sqoopy.sqoop.shell.parser import ScriptParser
from airflow_provider_sqoopy.sqoop.shell.syntax import Call, Characters, DoubleQuoted, Part, Word


def command_words(line: str, expand: Callable[[Part], str]) -> list[str] | None:
    """None if `line` is more than one plain command. `expand` gives each expansion's text."""

    def text(parts: Sequence[Part]) -> str:
        return "".join(map(piece, parts))

    def piece(part: Part) -> str:
        if isinstance(part, Characters):
            return part.text
        return text(part.parts) if isinstance(part, DoubleQuoted) else expand(part)

    match ScriptParser(line.replace("\r\n", "\n")).script().statements:
        case [Call(words=words, redirections=())]:
            return [text(word.parts) for word in words if isinstance(word, Word)]
    return None
