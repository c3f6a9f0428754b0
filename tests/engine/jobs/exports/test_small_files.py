"""Many tiny files are read and sent together, with the same result as one by one."""

import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_sqoopy.engine.errors import DataError
from airflow_provider_sqoopy.engine.jobs.exports.feed import Feed
from tests.engine.jobs.exports.helpers import Exporter, rejects_of


def test_small_files_are_sent_together_and_a_refused_row_keeps_its_place(mariadb, tmp_path):
    mariadb.run("SET GLOBAL local_infile = 1; CREATE TABLE t (id INT PRIMARY KEY, n INT CHECK (n <> 7))")
    export = Exporter(mariadb, tmp_path)
    for number in range(30):
        export.parquet(f"{number:02}.parquet", id=[2 * number, 2 * number + 1], n=[0, number])
    with export.counting("Com_load") as moved:
        summary = export(max_rejects=1)
    assert moved["Com_load"] == 1
    assert [(reject["file"][-10:], reject["row"]) for reject in rejects_of(summary)] == [("07.parquet", 2)]
    assert export.rows("id") == [(id,) for id in range(60) if id != 15]


def write_small(export, kind, name, **columns):
    if kind == "text":
        export.text(
            "".join("\1".join(map(str, row)) + "\n" for row in zip(*columns.values(), strict=True)), name
        )
    else:
        getattr(export, kind)(name, **columns)


@pytest.mark.parametrize("kind", ["parquet", "orc", "text"])
def test_files_that_are_read_as_one_keep_their_order_folders_and_places(mariadb, tmp_path, monkeypatch, kind):
    mariadb.run("CREATE TABLE t (id INT PRIMARY KEY, n TINYINT CHECK (n <> 7), day INT)")
    export = Exporter(mariadb, tmp_path)
    for day in range(10, 40):
        write_small(export, kind, f"day={day}/000000_0", id=[0, day], n=[day, day - 10])
    expected = [(0, 39, 39), *((day, day - 10, day) for day in range(10, 40) if day != 17)]
    with monkeypatch.context() as patch:
        patch.delattr(Feed, "_read")  # No file is read alone.
        summary = export(mode="upsert", max_rejects=1)
    assert [(reject["file"][-11:], reject["row"]) for reject in rejects_of(summary)] == [("17/000000_0", 2)]
    assert export.rows() == expected

    write_small(export, kind, "day=12/000000_0", id=[1, 2], n=[0, 300])
    with pytest.raises(DataError, match=r"day=12/000000_0, (row|line) 2 \(id = 2\), column 'n'"):
        export(mode="upsert")


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_a_small_file_that_differs_or_is_damaged_is_not_taken_for_its_neighbours(mariadb, tmp_path, kind):
    mariadb.run("CREATE TABLE t (id INT, a INT, b INT)")
    export = Exporter(mariadb, tmp_path)
    for number, column in enumerate("aabaa"):
        write_small(export, kind, f"{number}.{kind}", **{"id": [number], column: [1]})
    export()
    assert export.rows() == [(0, 1, None), (1, 1, None), (2, None, 1), (3, 1, None), (4, 1, None)]
    damaged = export.path(f"1.{kind}")
    damaged.write_bytes(damaged.read_bytes()[:-3])
    with pytest.raises(DataError, match=rf"1\.{kind} is cut short or damaged"):
        export()


def test_small_files_keep_the_digits_of_their_int96_timestamps(mariadb, tmp_path):
    mariadb.run("CREATE TABLE t (at DATETIME(6))")
    export = Exporter(mariadb, tmp_path)
    moments = [dt.datetime(year, 1, 2, 3, 4, 5, year) for year in (1600, 2024, 9999)]
    for at in moments:
        pq.write_table(
            pa.table({"at": [at]}), export.path(str(at.year)), use_deprecated_int96_timestamps=True
        )
    export()
    assert export.rows() == [(at,) for at in moments]


def test_a_small_text_file_starts_and_ends_as_it_would_alone(mariadb, tmp_path):
    mariadb.run("CREATE TABLE t (id INT, s TEXT)")
    export = Exporter(mariadb, tmp_path)
    contents = [
        "0\1a\n",
        "1\1b\n",
        "2\1c",
        "3\1d\n",
        "\ufeff4\1e\n",
        "5\1f\r6\1g\r",
        "sep=;\n7;h\n",
        "8\1i\n",
    ]
    for number, content in enumerate(contents):
        export.text(content, f"{number:06}_0")
    export()
    assert export.rows() == list(enumerate("abcdefghi"))
