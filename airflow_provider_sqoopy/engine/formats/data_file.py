"""What goes into reading a file and what comes out. Plans hold these, so this module loads no Arrow."""

from dataclasses import dataclass, replace

from airflow_provider_sqoopy.engine.formats.engines import DeclaredColumn, Engine, HiveFiles, LineSerDe
from airflow_provider_sqoopy.engine.formats.options import FormatName, Text

__all__ = ["BadRow", "DataFile", "DeclaredColumn", "ReadOptions"]


@dataclass(frozen=True, kw_only=True)
class DataFile:
    url: str
    size: int
    modified: float
    format: FormatName
    compression: str | None = None
    """The codec of a text file. The other formats declare their own."""
    partition: tuple[tuple[str, str | None], ...] = ()
    """From the key=value folders between the listed directory and the file, outermost first."""
    recorded: Text | None = None
    """The layout that an import recorded beside this text file."""
    checksums: tuple[int, ...] = ()
    """If there are any, the file's CRC-32 must be one of them."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    text: Text | None = None
    """None is the layout recorded beside the file, else Hive's default, which has no escapes."""
    field_count: int | None = None
    """How many fields a line of text without a header has; by default as many as the first line."""
    declared: tuple[DeclaredColumn, ...] | None = None
    """A Hive table's data columns. They name the result's columns, and text is read by Hive's rules."""
    skip_lines: int = 0
    """Lines to drop from the top of each text file."""
    nested_delimiters: str = "\x02\x03"
    """What separates collection items, and map keys from their values, in a Hive table's text."""
    timezone: str | None = None
    """The zone whose wall clock is wanted where a file holds instants and names no zone of its own."""
    engine: Engine | None = None
    """Whose table the file belongs to. It settles what the file leaves unsaid."""
    by_position: bool = False
    """Whether the names in the file mean nothing to that engine."""
    visible_columns: int | None = None
    """How many of the declared columns a partition has that is older than the rest."""
    has_own_spellings: bool = False
    """Whether the table's properties allow other spellings of timestamps and booleans than Hive's."""
    serde: LineSerDe | None = None
    decoder: str | None = None
    """The decoder's name in the registry, if it is not the format's."""

    def within(self, table: HiveFiles) -> "ReadOptions":
        return replace(
            self,
            declared=table.columns or None,
            timezone=table.timezone,
            engine=table.engine,
            by_position=table.by_position,
            serde=table.serde,
            decoder="lines" if table.serde else None,
        )


@dataclass(frozen=True)
class BadRow:
    """A row that could not be read."""

    number: int
    """Its line in a text file, else its row; both count from 1."""
    problem: str
    remedy: str
    raw: bytes = b""
    """The line as it stands in a text file."""
