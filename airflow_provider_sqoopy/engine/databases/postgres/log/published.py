"""A table with its partitions or heirs, and how a publication shows them."""

from dataclasses import dataclass, field

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.databases.base import Session
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.postgres import catalog
from airflow_provider_sqoopy.engine.databases.sql import Value, join, sql
from airflow_provider_sqoopy.engine.errors import OptionError

_TREE = """
    WITH RECURSIVE tree (oid) AS (
        SELECT {}::oid UNION SELECT inhrelid FROM pg_inherits, tree WHERE inhparent = oid),
    shown AS (
        SELECT format('%I.%I', schemaname, tablename)::regclass::oid oid, to_jsonb(p) ->> 'rowfilter' test
        FROM pg_publication_tables p WHERE pubname = {})
    SELECT c.oid, format('%s.%I', relnamespace::regnamespace, relname), relkind, relpersistence,
        relreplident = 'f' OR EXISTS (
            SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate
            AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END
            AND {} <@ ARRAY(
                SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey))),
        ARRAY(SELECT oid FROM shown WHERE oid = c.oid OR oid IN (SELECT pg_partition_ancestors(c.oid))),
        EXISTS (SELECT FROM shown WHERE oid = c.oid AND test IS NOT NULL),
        concat_ws(' ', relfilenode, pg_relation_filenode(c.oid), relreplident, relrowsecurity, ARRAY(
            SELECT concat_ws(' ', attnum, attname) FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum)),
        relrowsecurity
    FROM tree JOIN pg_class c USING (oid) ORDER BY c.oid <> {}, c.oid"""
# A value is spelled with the labels and fields of all the types within its own.
_TYPES = """
    WITH RECURSIVE used (oid) AS (
        SELECT atttypid FROM pg_attribute WHERE attrelid = {}
        UNION SELECT unnest(ARRAY[typelem, typbasetype]
            || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid)
            || ARRAY(SELECT rngsubtype FROM pg_range WHERE rngtypid = oid))
        FROM used JOIN pg_type USING (oid))
    SELECT oid, ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY oid),
        ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid ORDER BY attnum)
    FROM used JOIN pg_type t USING (oid) ORDER BY oid"""
# A row of these is written anew whenever the publication, or a table's part in it, changes.
# A transaction that is older than such a change may have unpublished writes, so its end counts as one too.
_VERSIONS = """SELECT p.xmin::text, ARRAY(
        SELECT concat(oid, (txid_snapshot_xmin(txid_current_snapshot()) - r.xmin::text::bigint) & 2147483648)
        FROM pg_publication_rel r WHERE prpubid = p.oid AND prrelid = ANY ({}) ORDER BY oid)
    FROM pg_publication p WHERE pubname = {}"""


@dataclass(frozen=True, kw_only=True)
class PublishedTable:
    name: TableName = field(compare=False)
    oid: int
    key: tuple[str, ...]
    relations: frozenset[int]
    """The numbers under which the log may show its rows."""
    fingerprint: str
    """The log has no DDL. This changes with all that can change rows unlogged."""
    has_policies: bool
    missing_identities: tuple[str, ...]
    filtered: tuple[str, ...]
    is_missing: bool
    to_add: tuple[str, ...]


def published_table(
    session: Session, name: TableName, publication: str, key: tuple[str, ...] = ()
) -> PublishedTable:
    """The table's `key` is looked up unless it is given."""
    key, oid = key or session.table(name).key, catalog.find(session, name)[1]
    if not key:
        raise OptionError(f"{name} has no primary key, so its rows cannot be found from the log. Add one.")
    listed = sql("ARRAY[{}]::text[]", join(", ", map(Value.of, key)))
    parts = [_Part(*row) for row in session.fetch(sql(_TREE, oid, Value.of(publication), listed, oid))]
    for part in parts:
        if part.kind not in "rp" or part.persistence != "p":
            remedy = f"Run: ALTER TABLE {part.name} SET LOGGED;" if part.kind in "rp" else "Copy it whole."
            raise OptionError(f"The changes of {part.name} are not in the log. {remedy}")
    leaves = [part for part in parts if part.kind == "r"]
    relations = frozenset({part.oid for part in parts}.union(*(part.shown_as for part in parts)))
    numbers = f"'{{{','.join(map(str, relations))}}}'::oid[]"
    versions = session.fetch(sql(_VERSIONS, numbers, Value.of(publication)))
    versions += session.fetch(sql(_TYPES, oid))
    missing = [part for part in leaves if not part.shown_as or part.is_filtered]
    # A new partition inherits no identity but a primary key, and published without one it refuses updates.
    is_partitioned = (
        parts[0].kind == "p" and parts[0].has_identity and not any(part.is_filtered for part in parts)
    )
    return PublishedTable(
        name=name,
        oid=int(oid),
        key=key,
        relations=relations,
        fingerprint=serial.digest([[(part.oid, part.definition) for part in parts], versions]),
        has_policies=parts[0].has_policies,
        missing_identities=tuple(
            f"ALTER TABLE {p.name} REPLICA IDENTITY FULL" for p in leaves if not p.has_identity
        ),
        filtered=tuple(part.name for part in parts if part.is_filtered),
        is_missing=bool(missing),
        to_add=(parts[0].name,) if is_partitioned else tuple(f"ONLY {part.name}" for part in missing),
    )


@dataclass(frozen=True)
class _Part:
    oid: int
    name: str
    kind: str
    persistence: str
    has_identity: bool
    shown_as: list[int]
    is_filtered: bool
    definition: str
    has_policies: bool
