"""The shards that a job has now, and whether those of its last run are still among them."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.databases.base import Database, Session
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.databases.labels import server_of
from airflow_provider_sqoopy.engine.databases.sql import Value, sql
from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.job import DEFAULT_SHARD_COLUMN, ReadingJob
from airflow_provider_sqoopy.engine.jobs.run import Run
from airflow_provider_sqoopy.engine.jobs.shards.patterns import ShardPatterns
from airflow_provider_sqoopy.engine.plurals import counted

J = TypeVar("J", bound=ReadingJob)

MAX_SHARDS = 100_000


@dataclass(frozen=True)
class Shard:
    server: str
    """The name of its connection, or "" if the job has only its own."""
    table: TableName

    def __str__(self) -> str:
        """What its rows have in the origin column. It is also a pattern for just this shard."""
        return f"{self.server}/{self.quoted}" if self.server else self.quoted

    @property
    def quoted(self) -> str:
        parts = filter(None, (self.table.schema, self.table.name))
        return ".".join(
            "`" + part.replace("`", "``") + "`" if set(part) & set('.`"[/ ') else part for part in parts
        )

    def job(self, job: J, constants: Mapping[str, Value] | None = None) -> J:
        """The job for this table alone. `constants` stand for its added columns, with one load time."""
        column = job.source.shard_column or DEFAULT_SHARD_COLUMN
        added = {**(job.source.add_columns if constants is None else constants), column: Value.of(str(self))}
        source = replace(job.source, table=self.quoted, shards=(), shard_column=column, add_columns=added)
        return replace(
            job, source=source, splitting=replace(job.splitting, num_mappers=1, rows_per_split=None)
        )

    def run(self, run: Run) -> Run:
        alone = replace(run, database=servers_of(run)[self.server], last_value=None, instance="")
        return replace(alone, mode="one_task") if run.is_task_group else alone


def servers_of(run: Run) -> Mapping[str, Database]:
    return run.shard_databases or {"": run.database}


def list_shards(job: ReadingJob, run: Run) -> list[Shard]:
    """The shards in natural order, server by server."""
    shards: dict[tuple[str, TableName], Shard] = {}
    for server, database in servers_of(run).items():
        with database.session(run.control) as session:
            default = session.current_schema()
            tables = ShardPatterns(job.source.shards, server).tables(session)
            _require_no_heirs(tables, default, session)
        # In MySQL, a connection's database is only its default schema.
        place = server_of(database.label) if database.dialect.product == "mysql" else database.label
        for shard in (Shard(server, table) for table in tables):
            twin = shards.setdefault(
                (place, TableName(shard.table.name, shard.table.schema or default)), shard
            )
            if twin != shard:
                raise OptionError(
                    f"The shards {twin} and {shard} are one table, whose rows would be doubled. "
                    "Remove a connection or a pattern."
                )
    if not shards:
        raise OptionError(
            f"No table matches shards ({', '.join(job.source.shards)}). Letter case counts, views do not, "
            "and a pattern without a dot looks in the connection's own schema."
        )
    for text in (text for text in job.source.shards if not text.startswith("!")):
        left_out = [other[1:] for other in job.source.shards if other.startswith("!")]
        own = {server: ShardPatterns([text], server) for server in servers_of(run)}
        is_name = not set(text) & set("*?[") and text not in left_out
        if is_name and not any(own[shard.server].match(shard.table) for shard in shards.values()):
            raise OptionError(
                f"shards names {text!r}, which is no table. Correct it, or add '!{text}' to shards."
            )
    if len(shards) > MAX_SHARDS:
        raise OptionError(f"shards matches over {MAX_SHARDS:,} tables. Divide them among several jobs.")
    return list(shards.values())


def _require_no_heirs(tables: Sequence[TableName], default: str | None, session: Session) -> None:
    if not session.dialect.list_heirs:
        return
    listed = {(table.schema or default, table.name): table for table in tables}
    for row in session.fetch(sql(session.dialect.list_heirs)):
        if (parent := listed.get(row[:2])) and (heir := listed.get(row[2:])):
            raise OptionError(f"The shard {parent} also shows the rows of {heir}. Add '!{parent}' to shards.")


def require_none_gone(job: ReadingJob, run: Run, earlier: Sequence[Shard], shards: Sequence[Shard]) -> None:
    """A shard that the job no longer asks for was retired on purpose."""
    patterns = {server: ShardPatterns(job.source.shards, server) for server in servers_of(run)}
    present = set(shards)
    gone = [
        s for s in earlier if s not in present and s.server in patterns and patterns[s.server].match(s.table)
    ]
    if gone:
        others = f", like {counted(len(gone) - 1, 'other')}" if len(gone) > 1 else ""
        raise OptionError(
            f"Nothing was written: the shard {gone[0]} was imported before, and is gone{others}. Restore it, "
            f"or the privilege to read it. If it is retired, add '!{gone[0]}' to shards."
        )


def packed(shards: Sequence[Shard]) -> str:
    """Small enough for plans and records, since the names differ so little."""
    columns = [[s.server for s in shards], [s.table.schema for s in shards], [s.table.name for s in shards]]
    return base64.b64encode(zlib.compress(serial.dumps(columns), 9)).decode()


def unpacked(text: str) -> list[Shard]:
    if not text:
        return []
    columns = serial.loads(
        tuple[list[str], list[str | None], list[str]], zlib.decompress(base64.b64decode(text))
    )
    return [Shard(server, TableName(name, schema)) for server, schema, name in zip(*columns, strict=True)]
