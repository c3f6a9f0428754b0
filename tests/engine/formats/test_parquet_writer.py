import pyarrow.parquet as pq
import pytest

from tests.helpers import data_files, read_table, run_import


@pytest.mark.parametrize(
    ("options", "of_noise"), [({}, "UNCOMPRESSED"), ({"compression": "snappy"}, "SNAPPY")]
)
def test_only_the_default_codec_passes_over_what_it_cannot_shrink(mariadb, target, options, of_noise):
    mariadb.run(f"""CREATE TABLE t AS SELECT RANDOM_BYTES(1000) noise, CONCAT(seq, REPEAT('a', 99)) words,
        IF(seq > 4000, REPEAT('b', 99), NULL) late FROM {mariadb.numbers(5000)}""")
    run_import(mariadb, target, **options)
    (file,) = data_files(target)
    group = pq.read_metadata(target / file).row_group(0)
    assert [group.column(n).compression for n in range(3)] == [of_noise, "SNAPPY", "SNAPPY"]
    assert read_table(target)["noise"].to_pylist() == [row[0] for row in mariadb.run("SELECT noise FROM t")]
