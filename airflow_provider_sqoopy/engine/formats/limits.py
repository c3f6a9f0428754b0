"""How large and how deep a file's parts may be. docs/export.md lists these limits."""

MAX_BYTES = 256 << 20
"""The most bytes of a row, and of a block once it is decompressed."""
MAX_IMPORTED_BYTES = 1280 << 20
"""The same in a file that an import wrote, where a row may be as large as MySQL's largest packet."""
MAX_FIELDS = 16_384
MAX_DEPTH = 100
MAX_ITEMS = 5_000_000
"""The most items in the lists and maps of one row."""


class LimitError(Exception):
    """A part of a file is past a limit. The reader adds which file."""


def check_bytes(what: str, size: int, limit: int = MAX_BYTES) -> int:
    if size > limit:
        raise LimitError(f"{what} of more than {limit >> 20:,} MiB")
    return size


def check_block(size: int) -> int:
    return check_bytes("a block", size)


def check_fields(count: int) -> int:
    if count > MAX_FIELDS:
        raise LimitError(f"a row of more than {MAX_FIELDS:,} fields")
    return count


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise LimitError(f"a type that holds itself, or nests more than {MAX_DEPTH} deep")


def check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise LimitError(f"a row with more than {MAX_ITEMS:,} items in its lists and maps")
