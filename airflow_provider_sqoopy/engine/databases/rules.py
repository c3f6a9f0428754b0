"""What a column can keep unchanged, beyond what its Arrow type says. Servers round and cut silently."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_sqoopy.engine.casting import prints_as
from airflow_provider_sqoopy.engine.formats.buffers import Mask, as_mask, as_numbers, unpack

WIDEN = "Widen the column"
ROUND = "Give the column more digits, or set allow_rounding=True"
CORRECT = "Correct the value"
NOT_FINITE = "Correct the value, or set nonfinite_as_null=True"


@dataclass(frozen=True)
class Rule:
    broken: Callable[[pa.Array], Mask]
    """Which values break it. NULL never does."""
    problem: str
    """What follows the value in a sentence, such as "is too long"."""
    remedy: str


def between(low: Any, high: Any, remedy: str = WIDEN) -> Rule:
    def broken(array: pa.Array) -> Mask:
        least, most = pa.scalar(low, array.type), pa.scalar(high, array.type)
        return as_mask(pc.or_(pc.less(array, least), pc.greater(array, most)))

    return Rule(broken, f"is outside {low} to {high}", remedy)


def at_most_bytes(limit: int) -> Rule:
    return Rule(
        lambda array: as_mask(pc.greater(pc.binary_length(array), limit)),
        f"is longer than {limit:,} bytes",
        WIDEN,
    )


def at_most_characters(limit: int) -> Rule:
    in_bytes = at_most_bytes(limit)

    def broken(array: pa.Array) -> Mask:
        doubtful = in_bytes.broken(array)
        return as_mask(pc.greater(pc.utf8_length(array), limit)) if doubtful.any() else doubtful

    return Rule(broken, f"is longer than {limit:,} characters", WIDEN)


def finite() -> Rule:
    return Rule(lambda array: as_mask(pc.invert(pc.is_finite(array))), "is not a finite number", NOT_FINITE)


def fraction_digits(places: int) -> Rule:
    """For timestamps in microseconds."""
    return Rule(
        lambda array: as_numbers(array, pa.int64()) % 10 ** (6 - places) != 0,
        f"has more than {places} digits after the seconds",
        ROUND,
    )


def matching(pattern: str, problem: str, remedy: str = CORRECT) -> Rule:
    return Rule(lambda array: as_mask(pc.invert(pc.match_substring_regex(array, pattern))), problem, remedy)


def lacking(pattern: str, problem: str, remedy: str = CORRECT) -> Rule:
    return Rule(lambda array: as_mask(pc.match_substring_regex(array, pattern)), problem, remedy)


def each(accepts: Callable[[Any], bool], problem: str, remedy: str = CORRECT) -> Rule:
    """A test in Python, made once for each distinct value."""

    def broken(array: pa.Array) -> Mask:
        refused = [value for value in array.drop_null().unique().to_pylist() if not accepts(value)]
        return as_mask(pc.is_in(array, pa.array(refused, array.type)))

    return Rule(broken, problem, remedy)


def within_repertoire(code_points: Collection[int], charset: str, remedy: str) -> Rule:
    allowed = np.zeros(0x110000, np.bool_)
    allowed[np.fromiter(code_points, np.int64)] = True
    # Every character below the first one missing is allowed, and UTF-8 sorts as code points do.
    safe_below = chr(int(allowed.argmin())).encode(errors="surrogatepass")[0]

    def broken(array: pa.Array) -> Mask:
        data, offsets = unpack(array)
        found = np.zeros(len(array), np.bool_)
        if data.max(initial=0) >= safe_below:
            points = np.frombuffer(data.tobytes().decode(errors="replace").encode("utf-32-le"), np.uint32)
            starts = np.flatnonzero(data & 0xC0 != 0x80)
            found[np.searchsorted(offsets, starts[~allowed[points]], "right") - 1] = True
        return found & as_mask(array.is_valid())

    return Rule(broken, f"has a character that {charset} lacks", remedy)


def parsed_json() -> Rule:
    """For a server that keeps JSON as a tree of 64-bit numbers and unique keys."""
    problem = "is not JSON, or has a repeated key or a number that the server would round"
    return _json(problem, parse_float=_double, parse_int=_integer)


def unique_json_keys() -> Rule:
    """For a server that keeps JSON's numbers, but only the last value of a key."""
    return _json("is not JSON, or has a repeated key", parse_float=str, parse_int=str)


def _json(problem: str, **numbers: Any) -> Rule:
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_constant=_double, **numbers)

    def accepts(text: str) -> bool:
        try:
            decoder.decode(text)
        except (ValueError, RecursionError):
            return False
        return True

    return each(accepts, problem, "Correct the value, or use a text column")


def _unique_keys(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a repeated key")


def _double(text: str) -> None:
    exact = Decimal(text)
    if not (exact.is_finite() and prints_as(float(text), exact)):
        raise ValueError("not a double")


def _integer(text: str) -> None:
    if not -(2**63) <= int(text) < 2**64:
        _double(text)
