"""What each MySQL type can keep unchanged."""

import datetime as dt
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.databases import rules
from airflow_provider_sqoopy.engine.databases.loader import TargetColumn
from airflow_provider_sqoopy.engine.databases.mysql.load.limits import ServerLimits
from airflow_provider_sqoopy.engine.databases.rules import Rule
from airflow_provider_sqoopy.engine.formats.buffers import Mask, as_mask, as_numbers
from airflow_provider_sqoopy.engine.types import decimal_type

_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_LOB_BYTES = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": 2**32 - 1}
_OTHER_BINARY = re.compile(r"geom.*|(multi)?(point|linestring|polygon)|vector")
_ESCAPES = {"''": "'", r"\\": "\\", r"\n": "\n", r"\r": "\r", r"\0": "\0"}
_COMMON_YEAR = r"(?:\d\d(?:[02468][1235679]|[13579][01345789])|(?:[02468][1235679]|[13579][01345789])00|0000)"
_INVALID_DAY = (
    r"(?:\d{4}-(?:00-(?:[0-2]\d|3[01])|(?:0\d|1[0-2])-00|02-3[01]|(?:0[469]|11)-31)"
    rf"|{_COMMON_YEAR}-02-29)"
)
_TIME = r"^-?((\d?\d|[0-7]\d\d|8[0-2]\d|83[0-8]):[0-5]\d(:[0-5]\d(\.\d+)?)?)$"


@dataclass(frozen=True)
class MySqlType:
    """A type as SHOW COLUMNS spells it, with its collation."""

    text: str

    @property
    def base(self) -> str:
        return re.split(r"\W", self.text, maxsplit=1)[0]

    @property
    def numbers(self) -> list[int]:
        found = re.match(r"\w+\(([\d,]+)\)", self.text)
        return [int(number) for number in found[1].split(",")] if found else []

    @property
    def charset(self) -> str | None:
        found = re.search(r" collate ([a-z0-9]+)\w*$", self.text)
        return found[1] if found else None

    @property
    def members(self) -> set[str]:
        quoted = re.findall(r"'((?:[^'\\]|''|\\.)*)'", self.text, re.DOTALL)
        return {re.sub(r"''|\\.", lambda found: _ESCAPES.get(found[0], found[0]), text) for text in quoted}


def target_column(row: tuple[Any, ...], limits: ServerLimits) -> TargetColumn:
    """From a row of SHOW FULL COLUMNS."""
    name, spelled, collation, null, _, default, extra = row[:7]
    declared = MySqlType(f"{spelled} collate {collation}" if collation else spelled)
    generated = bool(re.search(r"(VIRTUAL|STORED) GENERATED", extra))
    filled = default is not None or generated or "auto_increment" in extra or declared.base == "enum"
    return TargetColumn(
        name=name,
        declared=declared.text,
        nullable=null == "YES",
        required=null != "YES" and not filled,
        generated=generated,
        hidden="INVISIBLE" in extra,
        **(_number(declared) or _moment(declared, limits) or _bytes(declared) or _text(declared, limits)),
    )


def _number(declared: MySqlType) -> dict[str, Any] | None:
    base, numbers = declared.base, declared.numbers
    unsigned = " unsigned" in declared.text
    if base in _INTEGER_BITS or base == "bit":
        bits = numbers[0] if base == "bit" else _INTEGER_BITS[base]
        low = 0 if unsigned or base == "bit" else -(2 ** (bits - 1))
        high = low + 2**bits - 1
        kind = pa.int64() if high < 2**63 else pa.uint64()
        return {"type": kind, "rules": (rules.between(low, high),) if bits < 64 else (), "is_finite": True}
    if base == "year":
        is_year = rules.each(lambda year: year == 0 or 1901 <= year <= 2155, "is outside 1901 to 2155")
        return {"type": pa.int64(), "rules": (is_year,)}
    signs = (Rule(lambda array: as_mask(pc.less(array, 0)), "is negative", rules.WIDEN),) if unsigned else ()
    if base == "decimal":
        return {"type": decimal_type(*numbers), "rules": signs, "is_finite": True}
    if base in ("float", "double"):
        digits = (_fixed_float(*numbers),) if len(numbers) == 2 else ()
        return {
            "type": pa.float32() if base == "float" else pa.float64(),
            "rules": (rules.finite(), *signs, *digits),
            "places": numbers[1] if digits else None,
            "is_finite": True,
        }
    return None


def _fixed_float(digits: int, places: int) -> Rule:
    def broken(array: pa.Array) -> Mask:
        given = as_numbers(array, array.type)
        # The server's own arithmetic.
        with np.errstate(all="ignore"):
            wide = given.astype(np.float64)
            whole = np.floor(wide)
            stored = whole + np.rint((wide - whole) * 10.0**places) / 10.0**places
            largest = 10.0 ** (digits - places) - 1 / 10.0**places
            # A double may come out a last bit away, and is still shown as it was given.
            changed = stored.astype(given.dtype) != given
        for row in np.flatnonzero(changed):
            changed[row] = Decimal(f"{stored[row]:.{places}f}") != Decimal(str(given[row]))
        found: Mask = changed | (np.abs(stored) > largest)
        return found

    return Rule(
        broken, f"has more than {digits - places} digits before the point or {places} after", rules.ROUND
    )


def _moment(declared: MySqlType, limits: ServerLimits) -> dict[str, Any] | None:
    places = declared.numbers[0] if declared.numbers else 0
    if declared.base == "date":
        lax = {"invalid": rf"^{_INVALID_DAY}(?: 00:00:00(?:\.0*)?)?$", "zero_date": "0000-00-00"}
        return {"type": pa.date32(), "rules": (_four_digit_year(pa.int32(), 1),), "is_finite": True, **lax}
    if declared.base == "time":
        fraction = rules.matching(
            rf"^[^.]*(\.\d{{0,{places}}}0*)?$",
            f"has more than {places} digits after the seconds",
            rules.ROUND,
        )
        checks = (rules.matching(_TIME, "is not a time from -838:59:59 to 838:59:59"), fraction)
        return {"type": pa.string(), "rules": checks, "places": places}
    if declared.base not in ("datetime", "timestamp"):
        return None
    span = (limits.timestamp_span,) if declared.base == "timestamp" else ()
    return {
        "type": pa.timestamp("us"),
        "rules": (_four_digit_year(pa.int64(), 86_400_000_000), *span, rules.fraction_digits(places)),
        "places": places,
        "zone": limits.zone if declared.base == "timestamp" else None,
        "invalid": rf"^{_INVALID_DAY}(?: (?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{{0,{places}}}0*)?)?$"
        if declared.base == "datetime"
        else r"^0000-00-00(?: 00:00:00(?:\.0*)?)?$",
        "zero_date": "0000-00-00 00:00:00",
        "is_finite": True,
    }


def _four_digit_year(stored_as: pa.DataType, units_per_day: int) -> Rule:
    epoch = dt.date(1970, 1, 1)
    first, last = (dt.date.min - epoch).days - 366, (dt.date.max - epoch).days

    def broken(array: pa.Array) -> Mask:
        days = as_numbers(array, stored_as) // units_per_day
        outside: Mask = (days < first) | (days > last)
        return outside

    return Rule(broken, "is outside the years 0 to 9999", rules.CORRECT)


def _bytes(declared: MySqlType) -> dict[str, Any] | None:
    base = declared.base
    if base == "binary":
        size = declared.numbers[0]
        exact = Rule(
            lambda array: as_mask(pc.not_equal(pc.binary_length(array), size)),
            f"is not {size} bytes long, and would be padded or cut",
            "Use VARBINARY",
        )
        return {"type": pa.binary(), "rules": (exact,), "keeps_empty": not size}
    if base == "varbinary" or base.endswith("blob"):
        limit = declared.numbers[0] if base == "varbinary" else _LOB_BYTES[base.removesuffix("blob")]
        return {"type": pa.binary(), "rules": (rules.at_most_bytes(limit),), "keeps_empty": True}
    return {"type": pa.binary()} if _OTHER_BINARY.fullmatch(base) else None


def _text(declared: MySqlType, limits: ServerLimits) -> dict[str, Any]:
    base, charset = declared.base, declared.charset or ""
    if base in ("enum", "set"):
        members = declared.members
        keeps_empty = base == "set" or "" in members
        # In place of a value that is no member, a lax mode stores ''.
        empty = {"keeps_empty": keeps_empty, "invalid": None if keeps_empty else "^$"}
        return {"type": pa.string(), "rules": (_member(members, base == "set"),), **empty}
    if base in ("char", "varchar"):
        size = declared.numbers[0]
        sizes = [rules.at_most_characters(size), *([_unpadded(size)] if base == "char" else [])]
    elif base.endswith("text"):
        # In a character set of varying width, the server finds what this lets through.
        at_most = rules.at_most_bytes if charset.startswith("utf8") else rules.at_most_characters
        sizes = [at_most(_LOB_BYTES[base.removesuffix("text")])]
    else:
        return {"type": pa.string(), "rules": (rules.parsed_json(),) if base == "json" else ()}
    checks = (*sizes, *limits.charset_rules(charset))
    return {
        "type": pa.string(),
        "rules": checks,
        "keeps_empty": True,
        "keeps_spelling": base != "char",
        "is_latin1": charset == "latin1",
        "takes_bytes": True,
    }


def _member(members: set[str], several: bool) -> Rule:
    def accepts(value: str) -> bool:
        # SHOW COLUMNS gives "?" for a character beyond three bytes. The server checks which one it is.
        parts = (value.split(",") if value else []) if several else [value]
        return all(part in members or re.sub("[^\0-\uffff]", "?", part) in members for part in parts)

    return rules.each(accepts, "is not among the column's members", "Add the member, or correct the value")


def _unpadded(size: int) -> Rule:
    def broken(array: pa.Array) -> Mask:
        # Padded to the column's width, it is the very value that SQL says a CHAR holds.
        spaced = as_mask(pc.ends_with(array, " "))
        return spaced & as_mask(pc.less(pc.utf8_length(array), size)) if spaced.any() else spaced

    return Rule(broken, "ends in a space, which CHAR drops", "Trim the value, or use VARCHAR")
