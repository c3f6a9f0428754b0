"""Parquet, ORC and Avro as other writers leave them."""

import json
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as pq
import pyorc
import pytest

from airflow_provider_sqoopy.engine.errors import BadValueError, DataError
from airflow_provider_sqoopy.engine.formats import clocks
from airflow_provider_sqoopy.engine.formats.data_file import ReadOptions
from airflow_provider_sqoopy.engine.formats.decoder import BATCH_BYTES
from airflow_provider_sqoopy.engine.formats.listing import list_files
from airflow_provider_sqoopy.engine.formats.orc import reader as orc_reader
from airflow_provider_sqoopy.engine.formats.orc.events import EventDecoder
from airflow_provider_sqoopy.engine.formats.shared_file import SharedFile
from tests.engine.formats.helpers import at, avro_format, declare, read, reader_of, tuples, write

WRITERS = pytest.mark.parametrize("library", [pq, orc], ids=["parquet", "orc"])


def stored(folder, library, columns, **options):
    library.write_table(pa.table(columns), folder / "000000_0", **options)
    return folder / "000000_0"


def spark_parquet(folder, columns, properties):
    table = pa.table(columns)
    path = folder / "000000_0"
    with pq.ParquetWriter(
        path, table.schema, use_deprecated_int96_timestamps=True, store_schema=False
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(properties)
    path.write_bytes(path.read_bytes().replace(b"parquet-cpp-arrow", b"parquet-mr -arrow"))
    return path


def avro_file(folder, fields, records):
    with (folder / "000000_0").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "t", "fields": fields}, records)
    return folder / "000000_0"


@pytest.mark.parametrize("huge", [0, orc_reader.HUGE_STRIPE_BYTES])
def test_every_stripe_is_read_with_timestamps_beyond_arrows_range(tmp_path, monkeypatch, huge):
    monkeypatch.setattr(orc_reader, "HUGE_STRIPE_BYTES", huge)
    moments = [datetime(2020, 1, 1)] * 199_997 + [
        datetime(9999, 12, 31, 1, 2, 3, 4),
        None,
        datetime(1600, 1, 1),
    ]
    ids = np.random.default_rng(0).permutation(200_000).tolist()
    path = stored(tmp_path, orc, {"at": moments, "id": ids}, stripe_size=64 * 1024)
    assert orc.ORCFile(path).nstripes >= 3
    assert read(path) == list(zip(moments, ids, strict=True))
    assert read(path, only={"at"})[-3:] == [(moment,) for moment in moments[-3:]]


def test_far_timestamps_inside_nested_orc(tmp_path):
    far = datetime(9999, 12, 31, tzinfo=UTC)
    with (
        (tmp_path / "0").open("wb") as file,
        pyorc.Writer(file, "struct<m:map<int,struct<a:array<timestamp>,d:date>>>") as writer,
    ):
        writer.write(({1: ([far, None], far.date())},))
    assert json.loads(read(tmp_path / "0")[0][0]) == {
        "1": {"a": ["9999-12-31 00:00:00", None], "d": "9999-12-31"}
    }


@WRITERS
def test_batches_are_bounded_in_bytes(tmp_path, library):
    path = stored(tmp_path, library, {"s": ["x" * 20_000] * 3000})
    batches = [(rows.batch.nbytes, rows.numbers) for rows in reader_of(path).read()]
    assert max(size for size, _ in batches) <= 2 * BATCH_BYTES
    assert np.concatenate([numbers for _, numbers in batches]).tolist() == list(range(1, 3001))


@WRITERS
def test_files_older_than_their_table(tmp_path, library):
    declared = declare(id="int", a="char(3)", b="string")
    assert read(stored(tmp_path, library, {"_col0": [1], "_col1": ["x  "]}), declared=declared) == [
        (1, "x", None)
    ]
    path = stored(tmp_path, library, {"B": [b"z"], "gone": [0], "Id": [2]})
    assert read(path, declared=declared) == [(2, None, "z")]
    assert read(path, only={"a"}, declared=declared) == [(None,)]
    with pytest.raises(DataError, match="none of them"):
        read(stored(tmp_path, library, {"other": [1]}), declared=declared)


@WRITERS
def test_nested_values_become_json(tmp_path, library):
    kind = pa.struct(
        {"s": pa.string(), "l": pa.list_(pa.float64()), "m": pa.map_(pa.int32(), pa.decimal128(30, 2))}
    )
    values = [
        {"s": 'a"\\\n\x01中', "l": [0.1, None, float("inf")], "m": [(1, Decimal("1234567890123456789.01"))]},
        None,
        {"l": []},
    ]
    rows = read(stored(tmp_path, library, {"a.b": pa.array(values, kind), "id": [1, 2, 3]}))
    assert [value and json.loads(value, parse_float=str) for value, _ in rows] == [
        {"s": 'a"\\\n\x01中', "l": ["0.1", None, "Infinity"], "m": {"1": "1234567890123456789.01"}},
        None,
        {"s": None, "l": [], "m": None},
    ]


def test_nanoseconds_are_never_dropped(tmp_path):
    columns = {"t": pa.array([1_000_000_001, 0, None], pa.timestamp("ns"))}
    expected = [("1970-01-01 00:00:01.000000001",), ("1970-01-01 00:00:00",), (None,)]
    assert read(stored(tmp_path, pq, columns, use_deprecated_int96_timestamps=True)) == expected
    assert read(stored(tmp_path, orc, columns)) == expected


def test_nested_nanoseconds_are_never_dropped(tmp_path):
    moment = pa.timestamp("ns")
    kind = pa.map_(pa.string(), pa.struct([("n", pa.int8()), ("at", pa.list_(moment))]))
    columns = {"m": pa.array([None, [("k", (1, [1_000_000_001, None, -1]))]], kind)}
    none, (text,) = read(stored(tmp_path, pq, columns, use_deprecated_int96_timestamps=True))
    assert none == (None,)
    assert json.loads(text)["k"]["at"] == [
        "1970-01-01 00:00:01.000000001",
        None,
        "1969-12-31 23:59:59.999999999",
    ]


class SecondsAndNanoseconds(pyorc.converters.ORCConverter):
    @staticmethod
    def to_orc(value, *_):
        return value


def test_nanoseconds_beside_far_years_in_nested_and_transactional_orc(tmp_path):
    events = "operation:int,originalTransaction:bigint,bucket:int,rowId:bigint,currentTransaction:bigint"
    converters = {pyorc.TypeKind.TIMESTAMP: SecondsAndNanoseconds}
    with (tmp_path / "0").open("wb") as file:
        schema = f"struct<{events},row:struct<t:timestamp,a:array<timestamp>>>"
        with pyorc.Writer(file, schema, converters=converters) as writer:
            writer.write((0, 1, 0, 0, 1, ((1, 1), [(253402300799, 999_999_999)])))
    (listed,) = list_files(at(tmp_path / "0"))
    with (tmp_path / "0").open("rb") as file:
        (rows,) = EventDecoder(SharedFile(file), at(tmp_path / "0"), listed, ReadOptions()).read([1, 0])
    assert tuples(rows.batch) == [('["9999-12-31 23:59:59.999999999"]', "1970-01-01 00:00:01.000000001")]


def test_int96_beyond_nanosecond_range(tmp_path):
    moments = [
        datetime(9999, 12, 31, 23, 59, 59, 999_999),
        datetime(1000, 1, 1),
        datetime(1969, 12, 31, 1, 1, 1, 5),
    ]
    path = stored(tmp_path, pq, {"t": moments}, use_deprecated_int96_timestamps=True)
    assert read(path, timezone="Asia/Shanghai") == [(moment,) for moment in moments]


def test_java_writers_store_instants(tmp_path):
    columns = {"t": [datetime(2020, 7, 9, 4)]}
    assert read(spark_parquet(tmp_path, columns, {}), timezone="Asia/Shanghai") == [
        (datetime(2020, 7, 9, 12),)
    ]
    path = spark_parquet(tmp_path, columns, {"writer.time.zone": "GMT-05:00"})
    assert read(path, timezone="Asia/Shanghai") == [(datetime(2020, 7, 8, 23),)]


@pytest.mark.parametrize(("version", "day"), [("2.4.8", 1), ("3.5.0", 6)])
def test_the_writer_decides_the_calendar(tmp_path, version, day):
    columns = {"d": [date(1000, 1, 6)], "t": [datetime(1000, 1, 6, 12)]}
    path = spark_parquet(tmp_path, columns, {"org.apache.spark.version": version})
    assert read(path) == [(date(1000, 1, day), datetime(1000, 1, day, 12))]


def test_the_hybrid_calendar_meets_ours():
    def moved(day):
        return clocks.from_hybrid_calendar(np.array([day], "datetime64[D]").view(np.int64)).astype(
            "datetime64[D]"
        )[0]

    pairs = {
        "1582-10-15": "1582-10-15",
        "1582-10-14": "1582-10-04",
        "0000-12-30": "0001-01-01",
        "1500-03-11": "1500-03-01",
    }
    assert {day: str(moved(day)) for day in pairs} == pairs


@pytest.mark.parametrize("name", ["America/New_York", "Australia/Lord_Howe"])
def test_wall_clocks_agree_with_python(name):
    rng, zone = random.Random(0), ZoneInfo(name)
    instants = [rng.randint(-(10**9), 10**10) for _ in range(3000)]
    expected = [s + datetime.fromtimestamp(s, zone).utcoffset() // timedelta(seconds=1) for s in instants]
    assert clocks.wall_clock(np.array(instants), zone, old_java=False).tolist() == expected


def test_arrows_own_types_come_out_plain(tmp_path):
    columns = {
        "t": [time(1, 2, 30), time(1, 2, 3, 500_000)],
        "d": pa.array(["a", "a"]).dictionary_encode(),
        "z": pa.array([0, None], pa.timestamp("ms", "Asia/Tokyo")),
        "n": pa.nulls(2),
    }
    assert read(stored(tmp_path, pq, columns)) == [
        ("01:02:30", "a", datetime(1970, 1, 1), None),
        ("01:02:03.5", "a", None, None),
    ]


def test_a_file_of_a_transactional_table_is_refused(tmp_path):
    names = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"]
    with pytest.raises(DataError, match="transactional"):
        read(stored(tmp_path, orc, {name: [1] for name in names}))


def test_avro_that_sqoop_wrote(tmp_path):
    kinds = {
        "pay": ("string", 3),
        "day": ("long", 91),
        "clock": ("long", 92),
        "at": ("long", 93),
        "n": ("long", -5),
    }
    fields = [
        {"name": name, "type": ["null", kind], "columnName": name + "?", "sqlType": str(sql)}
        for name, (kind, sql) in kinds.items()
    ]
    midnight = int(datetime(2020, 1, 2, tzinfo=ZoneInfo("Asia/Shanghai")).timestamp()) * 1000
    record = {"pay": "1.50", "day": midnight, "clock": -8 * 3_600_000 + 1000, "at": midnight + 120, "n": 7}
    path = avro_file(tmp_path, fields, [record, dict.fromkeys(record)])
    assert reader_of(path).names() == ("pay?", "day?", "clock?", "at?", "n?")
    assert read(path, timezone="Asia/Shanghai") == [
        ("1.50", date(2020, 1, 2), "00:00:01", datetime(2020, 1, 2, 0, 0, 0, 120_000), 7),
        (None,) * 5,
    ]
    with pytest.raises(DataError, match=r"row 1: .*timezone"):
        read(path)


def test_avros_named_and_nested_types(tmp_path):
    size = {"type": "enum", "name": "a.size", "symbols": ["s", "m"]}
    fields = [
        {"name": "one", "type": size},
        {"name": "many", "type": {"type": "map", "values": {"type": "array", "items": "a.size"}}},
        {"name": "either", "type": ["int", "string"]},
    ]
    path = avro_file(tmp_path, fields, [{"one": "s", "many": {"k": ["m"]}, "either": 1}])
    assert read(path, only={"one", "many"}) == [("s", '{"k":["m"]}')]
    with pytest.raises(DataError, match="union"):
        read(path)


def test_other_programs_read_our_avro(tmp_path):
    row = {
        "n": -(2**63),
        "d": Decimal("-1.50"),
        "day": date(1, 1, 1),
        "at": datetime(9999, 12, 31, 0, 0, 0, 1),
    }
    with write(tmp_path, avro_format(), pa.Table.from_pylist([row])).open("rb") as file:
        assert list(fastavro.reader(file)) == [row]


def test_names_that_avro_forbids_are_kept(tmp_path):
    names = ("名字", "年龄", "__", "1st")
    assert reader_of(write(tmp_path, avro_format(), pa.table([[1]] * 4, names=list(names)))).names() == names


@pytest.mark.parametrize("value", [datetime(2020, 1, 1, 0, 0, 0, 1), date(1582, 10, 10)])
def test_avro_for_hive_refuses_what_hive_would_change(tmp_path, value):
    with pytest.raises(BadValueError, match="Hive"):
        write(tmp_path, avro_format(for_hive=True), pa.table({"v": [value]}))


@pytest.mark.parametrize("codec", ["zlib", "snappy", "zstd", "lz4"])
def test_every_orc_codec(tmp_path, codec):
    columns = {f"column_{n}": ["value"] for n in range(40)}
    assert read(stored(tmp_path, orc, columns, compression=codec)) == [("value",) * 40]
