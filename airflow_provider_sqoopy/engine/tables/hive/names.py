"""How Hive names tables, columns and the folders of partitions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from airflow_provider_sqoopy.engine.errors import OptionError

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
MAX_NAME_LENGTH = 128

_FRESH = ".sqoopy-"
_TABLE_NAME = re.compile(r"(?:(`?)(\w+)\1\.)?(`?)(\w+)\3", re.ASCII)
# Commas and colons separate columns and types inside Hive, and it takes a dot for a field of a struct.
_BAD_IN_COLUMN = re.compile(r"[\x00-\x1f,:;.`]|^\s|\s$")
_ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\\[\]^{]""")
_ESCAPE = re.compile(r"%([0-9A-Fa-f]{2})")


@dataclass(frozen=True)
class HiveName:
    database: str
    table: str

    @classmethod
    def parse(cls, text: str) -> "HiveName":
        match = _TABLE_NAME.fullmatch(text.strip())
        if not match or max(len(match[2] or ""), len(match[4])) > MAX_NAME_LENGTH:
            raise OptionError(
                f"{text!r} is not a Hive table's name. Write hive_table as database.table, "
                f"each of at most {MAX_NAME_LENGTH} ASCII letters, digits and underscores."
            )
        return cls((match[2] or "default").lower(), match[4].lower())

    def __str__(self) -> str:
        return f"{self.database}.{self.table}"


def column_name(name: str) -> str:
    """The name that a source column has in Hive."""
    if not name or len(name) > MAX_NAME_LENGTH or _BAD_IN_COLUMN.search(name):
        raise OptionError(
            f"Hive cannot have a column called {name!r}: a name has 1 to {MAX_NAME_LENGTH} characters, "
            "none of , : ; . ` and no space at either end. Rename it with AS in a query."
        )
    return name.lower()


def partition_name(keys: Iterable[str], values: Iterable[str]) -> str:
    """A partition's name in the metastore, which is also its usual folder: "year=2024/city=a%2Fb"."""
    pairs = zip(keys, values, strict=True)
    return "/".join(f"{_escape(key)}={_escape(value or NULL_PARTITION)}" for key, value in pairs)


def partition_values(name: str) -> tuple[str, ...]:
    return tuple(unescape(part.partition("=")[2]) for part in name.split("/"))


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text) if "%" in text else text


def hive_url(url: str) -> str:
    """One of sqoopy's URLs as Hadoop must be given it."""
    return re.sub(r"^(file://)?/", "file:/", re.sub(r"^s3n?://", "s3a://", url))


def fresh_location(home: str, fresh_name: str) -> str:
    """A folder that takes over from a table's own. It lies beside it, since Hive trips over one inside."""
    return f"{home}{_FRESH}{fresh_name}"


def home_location(location: str) -> str:
    """A table's own folder, wherever an overwrite has pointed the table since."""
    return re.sub(f"{_FRESH}[^/]+$", "", location)


def _escape(text: str) -> str:
    return _ESCAPED.sub(lambda match: f"%{ord(match[0]):02X}", text)
