"""What is computed for many values at once equals what the plain way gives for each."""

import random
import zlib
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from airflow_provider_sqoopy.engine.databases.checksums import crcs
from airflow_provider_sqoopy.engine.databases.decimal_digits import parse_short_decimals
from airflow_provider_sqoopy.engine.databases.row_bytes import as_utf8


def parsed(texts, kind, rng):
    data, starts, ends = bytearray(rng.randbytes(24)), [], []
    for text in texts:
        starts.append(len(data))
        data += (text or "").encode()
        ends.append(len(data))
        data += bytes(rng.choices(b"-.09\xff", k=rng.randrange(3)))
    present = np.array([text is not None for text in texts]) if None in texts else None
    block = np.frombuffer(data + bytes(32), np.uint8)
    array = parse_short_decimals(block, np.array(starts), np.array(ends), present, kind)
    return array and array.to_pylist()


@pytest.mark.parametrize("scale", range(17))
def test_short_decimals(scale):
    rng = random.Random(scale)
    for digits in range(scale + 1, 18):
        numbers = [10**digits - 1, 0, *(rng.randrange(10 ** rng.randint(1, digits)) for _ in range(50))]
        values = [Decimal(number * rng.choice([1, -1])).scaleb(-scale) for number in numbers]
        values += [None] * rng.randrange(2)
        kind = rng.choice([pa.decimal128(digits, scale), pa.decimal256(60, scale)])
        assert parsed([None if v is None else f"{v:f}" for v in values], kind, rng) == values


@pytest.mark.parametrize(
    "text",
    [
        "",
        "-",
        "1",
        "1.5",
        "1.500",
        "1234",
        "1/50",
        "1-50",
        "1e2.50",
        "--1.50",
        "NaN",
        "1.5\xff",
        "10000.00",
        "1.2.50",
    ],
)
def test_other_spellings_are_left_to_the_exact_parser(text):
    assert parsed(["1.50", text], pa.decimal128(6, 2), random.Random(0)) is None


@pytest.mark.parametrize("longest", [0, 1, 8, 9, 33, 40, 41])
def test_crcs(longest):
    rng = random.Random(longest)
    values = [bytes(rng.choices([0, 0, *range(256)], k=rng.randint(0, longest))) for _ in range(600)]
    assert crcs(pa.array([b"x", None, *values])[1:]).tolist() == list(map(zlib.crc32, values))


@pytest.mark.parametrize(
    "bad", [[b"\xff"], [b"\xc3", b"\xa9"], [b"\xc3", b"", None, b"\xa9"], [b"a\xe2\x82"]]
)
def test_text_is_checked_value_by_value(bad):
    good = ["é€", "", None, "a"] * 600 + [""]
    encoded = [None if text is None else text.encode() for text in good]
    assert as_utf8(pa.array(encoded, pa.binary())[1:]).to_pylist() == good[1:]
    assert as_utf8(pa.array(encoded + bad, pa.binary())).type == pa.binary()
