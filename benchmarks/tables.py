"""The tables that are moved."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: str
    values: str
    """Expressions of `seq`, the row's number."""
    charset: str = "utf8mb4"

    @property
    def has_key(self):
        return "PRIMARY KEY" in self.columns

    @property
    def postgres_columns(self):
        return self.columns.replace("DOUBLE", "float8").replace("DATETIME", "timestamp")


def _keyed(rows, kinds):
    """`kinds` holds each further column's type and value, where {n} is the column's number."""
    columns = "".join(f", c{n} {kind}" for n, (kind, _) in enumerate(kinds))
    values = "".join(f", {value.format(n=n)}" for n, (_, value) in enumerate(kinds))
    return Shape(rows, f"id BIGINT PRIMARY KEY{columns}", f"seq{values}")


_ORDER_COLUMNS = """id BIGINT PRIMARY KEY, customer_id INT NOT NULL, status VARCHAR(16) NOT NULL,
    amount DECIMAL(12,2) NOT NULL, discount DECIMAL(5,4), qty SMALLINT NOT NULL, weight DOUBLE,
    ordered_at DATETIME NOT NULL, ship_date DATE, city VARCHAR(64), email VARCHAR(128), note VARCHAR(255)"""

TOTALS = "SELECT COUNT(*), SUM(id), SUM(amount), SUM(CHAR_LENGTH(note)) FROM {}"
"""What MariaDB and PostgreSQL can both say of `orders`."""


def orders(rows, key="seq", ordered_at="'2024-01-01' + INTERVAL seq * 15 SECOND"):
    values = f"""{key}, CRC32(seq) % 500000, ELT(1 + seq % 4, 'new', 'paid', 'shipped', 'refunded'),
        (CRC32(seq + 1) % 10000000) / 100, IF(seq % 3 = 0, NULL, (CRC32(seq) % 5000) / 10000),
        1 + CRC32(seq + 2) % 40, (CRC32(seq + 3) % 100000) / 7e0, {ordered_at},
        IF(seq % 11 = 0, NULL, '2024-01-03' + INTERVAL seq DIV 5760 DAY),
        ELT(1 + CRC32(seq) % 5, '北京', 'Zürich', 'São Paulo', 'Oslo', '上海'),
        CONCAT('u', CRC32(seq), '@example.com'),
        IF(seq % 5 = 0, NULL, CONCAT(MD5(seq), IF(seq % 50 = 1, '\\nline "two", \\\\ tab\\t', ' '),
           LEFT(SHA1(seq), seq % 40)))"""
    return Shape(rows, _ORDER_COLUMNS, values)


_MIXED = [
    ("INT", "CRC32(seq + {n}) % 100000"),
    ("VARCHAR(16)", "HEX(CRC32(seq * {n}))"),
    ("DOUBLE", "CRC32(seq - 1 + {n}) / 7e0"),
    ("DECIMAL(10,2)", "CRC32(seq + {n}) % 1000000 / 100"),
    ("DATETIME", "'2024-01-01' + INTERVAL seq * {n} SECOND"),
]

SHAPES = {
    "orders": orders(2_000_000),
    "strings": Shape(
        2_000_000,
        ", ".join(f"{name} VARCHAR(32)" for name in "abcdefg"),
        """seq, CRC32(seq) % 900000, LEFT(MD5(seq), 12), ELT(1 + seq % 3, '北京', 'Oslo', '上海'),
        '2018-01-22', IF(seq % 7 = 0, NULL, seq % 24), IF(seq % 3000 = 0, '', CRC32(seq + 1) % 60000)""",
        "utf8mb3",
    ),
    "wide": _keyed(100_000, (_MIXED * 40)[:199]),
    "integers": _keyed(4_000_000, [("INT", "CRC32(seq) % 1000000"), ("INT", "seq % 100")]),
    "nulls": _keyed(
        1_000_000, [(kind, f"IF(CRC32(seq + {{n}}) % 20, NULL, {value})") for kind, value in _MIXED * 8]
    ),
    "blobs": _keyed(4_000, [("MEDIUMBLOB", f"CONCAT({', '.join(['RANDOM_BYTES(1024)'] * 100)})")]),
    "skewed": orders(2_000_000, key="IF(seq % 100, seq, seq * 1000000)"),
}
