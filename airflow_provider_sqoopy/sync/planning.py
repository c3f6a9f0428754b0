"""From a sync file and its databases to the list of tables. Planning writes nothing.

What is wrong with one table becomes its `problem`. Only a mistake that could leak data stops them all.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.dialect import TableName
from airflow_provider_sqoopy.engine.errors import OptionError, PermanentError, SqoopyError, TransientError
from airflow_provider_sqoopy.engine.hints import did_you_mean
from airflow_provider_sqoopy.engine.jobs.imports.job import DEFAULT_MAPPERS, ReadingJob
from airflow_provider_sqoopy.engine.jobs.imports.source import Source
from airflow_provider_sqoopy.engine.jobs.shards.patterns import ShardPatterns
from airflow_provider_sqoopy.engine.plurals import counted
from airflow_provider_sqoopy.sync.arguments import Options, job_of
from airflow_provider_sqoopy.sync.batches import is_small
from airflow_provider_sqoopy.sync.columns import WITHHOLDING, ColumnRule
from airflow_provider_sqoopy.sync.entries import SOURCES, SyncEntry, is_skipped, merged_options
from airflow_provider_sqoopy.sync.file import SyncFile
from airflow_provider_sqoopy.sync.inventory import DatabasesOf, Inventory
from airflow_provider_sqoopy.sync.names import matches, spelled
from airflow_provider_sqoopy.sync.sources import shard_patterns, source_of, with_rules
from airflow_provider_sqoopy.sync.tables import Render, SyncedTable, rendered
from airflow_provider_sqoopy.sync.targets import claims_of, clashes

ONE_RUN = ("full_refresh", "accept_changes")
"""Arguments that a run can be given, without an edit of the file."""

_CHOOSE_TABLES = ("conn_id", "table", "shards")


def plan_tables(
    file: SyncFile, databases_of: DatabasesOf, render: Render, control: Control
) -> list[SyncedTable]:
    with ExitStack() as stack:
        return _Planner(file, databases_of, render, control, stack).tables()


def chosen(tables: Sequence[SyncedTable], patterns: Sequence[str], once: Sequence[str]) -> list[SyncedTable]:
    """Those that a run was asked for by name or pattern, or all. `once` has the `ONE_RUN` that are on."""

    def is_meant(table: SyncedTable, pattern: str) -> bool:
        return matches(pattern, table.name) or matches(pattern, table.name.replace("`", ""))

    for pattern in patterns:
        if not any(is_meant(table, pattern) for table in tables):
            hint = did_you_mean(pattern, (table.name for table in tables), "Check the name.")
            raise OptionError(f"The file copies no table called {pattern!r}. {hint}")
    return [
        replace(
            table,
            options=table.options | dict.fromkeys(once if table.options.get("incremental") else (), True),
            takes_over=bool(once),
        )
        for table in tables
        if not patterns or any(is_meant(table, pattern) for pattern in patterns)
    ]


@dataclass
class _Candidate:
    """A table or a label that the file selects."""

    name: TableName
    schema: str = ""
    named_by: list[SyncEntry] = field(default_factory=list)
    reads: list[TableName] = field(default_factory=list)
    """The tables whose rows it gets, with their schemas."""
    error: SqoopyError | None = None
    is_missing: bool = False


@contextmanager
def _failing_alone(candidate: _Candidate) -> Iterator[None]:
    try:
        yield
    except (PermanentError, TransientError) as error:
        candidate.error = candidate.error or error


def _raise_common_cause(failed: Sequence[_Candidate]) -> None:
    """Such as a wrong password, which is no table's fault and need not be told for each."""
    errors = [candidate.error for candidate in failed if candidate.error]
    is_one_cause = len(set(map(str, errors))) == 1 and not any(c.reads or c.is_missing for c in failed)
    if is_one_cause or all(isinstance(error, TransientError) for error in errors):
        raise errors[0]


class _Planner:
    def __init__(
        self, file: SyncFile, databases_of: DatabasesOf, render: Render, control: Control, stack: ExitStack
    ) -> None:
        self._file, self._databases_of, self._render = file, databases_of, render
        self._control, self._stack = control, stack
        self._patterns = [entry for entry in file.entries if entry.is_pattern]
        self._order = {entry.name: number for number, entry in enumerate(file.entries)}
        self._withholding = [entry for entry in file.entries if any(rule.withholds for rule in entry.rules)]
        self._inventories: dict[str, Inventory] = {}
        self._by_connection: dict[str, dict[str, Inventory]] = {}
        self._candidates: dict[TableName, _Candidate] = {}
        self._renamed: set[tuple[str, TableName]] = set()
        self._sharded: list[tuple[SyncEntry, Inventory, ShardPatterns, ShardPatterns]] = []
        """For each server of each `shards`: its patterns, and the same without those that leave out."""
        self._columns_of_rule: dict[ColumnRule, set[str]] = defaultdict(set)
        self._columns: dict[str, set[str]] = {}
        """Those that each table would copy, in lower case."""
        self._jobs: dict[str, tuple[ReadingJob, Options]] = {}

    def tables(self) -> list[SyncedTable]:
        for entry in self._file.entries:
            if not entry.is_pattern:
                self._add_named(entry)
        for entry in self._patterns:
            self._add_matching(entry)
        wanted = [candidate for candidate in self._candidates.values() if not self._is_skipped(candidate)]
        tables = [self._planned(candidate) for candidate in wanted]
        failed = [candidate for candidate in wanted if candidate.error]
        if failed and len(failed) == len(wanted):
            _raise_common_cause(failed)
        else:
            self._require_columns(failed)
        if not tables:
            raise self._file.entries[0].place.error(
                "the file selects no table. Check its patterns, and the connection's database or schema."
            )
        found = clashes(
            {name: claims_of(*both) for name, both in self._jobs.items()},
            {name: job.target.partition for name, (job, _) in self._jobs.items()},
        )
        found |= self._in_doubt(wanted, tables)
        return [replace(t, problem=f"{t.place}: {found[t.name]}") if t.name in found else t for t in tables]

    def _entries(self, candidate: _Candidate) -> list[SyncEntry]:
        """Those that apply, in order."""
        name = TableName(candidate.name.name, candidate.schema or candidate.name.schema)
        own = [*candidate.named_by, *(entry for entry in self._patterns if entry.matches(name))]
        return [self._file.defaults, *sorted(own, key=lambda entry: self._order[entry.name])]

    def _is_skipped(self, candidate: _Candidate) -> bool:
        return is_skipped(self._entries(candidate))

    def _choosing(self, entries: Sequence[SyncEntry]) -> Options:
        given = {name: e.options[name] for e in entries for name in _CHOOSE_TABLES if name in e.options}
        return rendered(given, self._render)

    def _inventories_of(self, options: Options) -> dict[str, Inventory]:
        key = repr((options.get("conn_id"), bool(options.get("shards"))))
        if key not in self._by_connection:
            self._by_connection[key] = {
                server: self._inventories.setdefault(
                    f"{server or options.get('conn_id')} {database.label}",
                    Inventory(database, self._control, self._stack),
                )
                for server, database in self._databases_of(options).items()
            }
        return self._by_connection[key]

    def _inventory_of(self, options: Options) -> Inventory:
        if not (inventory := self._inventories_of(options).get("")):
            raise OptionError("conn_id can be a list only with shards. Give this table one connection.")
        return inventory

    def _add_named(self, entry: SyncEntry) -> None:
        candidate = _Candidate(entry.name, entry.name.schema or "", [entry])
        with _failing_alone(candidate):
            options = self._choosing(self._entries(candidate))
            if options.get("shards"):
                self._find_shards(candidate, options)
            elif entry.options.get("query"):
                candidate.schema = entry.name.schema or self._inventory_of(options).schema
            else:
                self._find(candidate, options.get("table"), self._inventory_of(options))
        if candidate.is_missing and entry.holds_back and self._patterns:
            raise OptionError(
                f"{candidate.error} Nothing was written, as a pattern might copy what this entry holds back."
            )
        if known := self._candidates.get(candidate.name):
            known.named_by.append(entry)
        else:
            self._candidates[candidate.name] = candidate

    def _find(self, candidate: _Candidate, table: str | None, inventory: Inventory) -> None:
        typed = TableName.parse(table) if table else candidate.name
        if not (found := inventory.find(typed)):
            candidate.is_missing = True
            hint = did_you_mean(typed.name, inventory.names_beside(typed), "Correct the name, or remove it.")
            raise candidate.named_by[0].place.error(f"the database has no table {str(typed)!r}. {hint}")
        candidate.reads = [inventory.in_full(found)]
        candidate.schema = (table and candidate.name.schema) or found.schema or inventory.schema
        if table:
            self._renamed.add((inventory.server, candidate.reads[0]))
        else:
            candidate.name = found

    def _find_shards(self, candidate: _Candidate, options: Options) -> None:
        entry, texts = candidate.named_by[0], shard_patterns(options)
        wanted = [text for text in texts if not text.startswith("!")]
        on_servers = [
            (entry, inventory, ShardPatterns(texts, server), ShardPatterns(wanted, server))
            for server, inventory in self._inventories_of(options).items()
        ]
        self._sharded += on_servers
        for _, inventory, patterns, _ in on_servers:
            candidate.schema = candidate.schema or inventory.schema
            with inventory.session() as session:
                candidate.reads += map(inventory.in_full, patterns.tables(session))
        if not candidate.reads:
            candidate.is_missing = True
            raise entry.place.error(f"no table matches shards ({', '.join(texts)}). Letter case counts.")

    def _add_matching(self, entry: SyncEntry) -> None:
        failed = _Candidate(entry.name, named_by=[entry])
        with _failing_alone(failed):
            inventory = self._inventory_of(self._choosing([self._file.defaults, entry]))
            for name in inventory.matching(entry.name):
                full = inventory.in_full(name)
                if name not in self._candidates and not self._is_covered(full, inventory):
                    self._candidates[name] = _Candidate(name, full.schema or "", reads=[full])
        if failed.error:
            self._candidates[entry.name] = failed

    def _is_covered(self, table: TableName, inventory: Inventory) -> bool:
        """Shards go by pattern, not by listing, so that one which appears meanwhile is not copied alone."""
        return (inventory.server, table) in self._renamed or any(
            other.is_beside(inventory) and _is_shard(table, wanted, other.schema)
            for _, other, _, wanted in self._sharded
        )

    def _rules(self, candidate: _Candidate) -> list[ColumnRule]:
        """What any entry withholds from a table stays withheld, under whatever name its rows are copied."""
        own = self._entries(candidate)
        others = [e for e in self._withholding if e not in own and any(map(e.matches, candidate.reads))]
        for entry, _, _, wanted in self._sharded:
            if entry not in (*own, *others) and any(_is_shard(t, wanted, t.schema) for t in candidate.reads):
                others.append(entry)
        lent = [
            replace(rule, is_required=False) for entry in others for rule in entry.rules if rule.withholds
        ]
        # Only the table's own entry can change what another has lent.
        columns = [rule.column for rule in lent]
        named = [rule for entry in candidate.named_by for rule in entry.rules if rule.among(columns)]
        return [*(rule for entry in own for rule in entry.rules), *lent, *named]

    def _table(self, candidate: _Candidate) -> SyncedTable:
        entries = self._entries(candidate)
        return SyncedTable(
            name=str(candidate.name) if candidate.name in self._pattern_names else spelled(candidate.name),
            place=(candidate.named_by or entries)[-1].place,
            schema=candidate.schema,
            options=merged_options(entries),
            rules=tuple(self._rules(candidate)),
        )

    @property
    def _pattern_names(self) -> list[TableName]:
        return [entry.name for entry in self._patterns]

    def _source(self, table: SyncedTable, options: Options) -> Source | None:
        for server, inventory in self._inventories_of(options).items():
            with inventory.session() as session:
                if source := source_of(options, server, session):
                    for rule in table.rules:
                        self._columns_of_rule[rule].update(column.name for column in source.available)
                    return source
        return None

    def _planned(self, candidate: _Candidate) -> SyncedTable:
        table = self._table(candidate)
        with _failing_alone(candidate):
            if candidate.error:
                raise candidate.error
            options = table.rendered(self._render)
            source = self._source(table, options)
            whole = with_rules(table, options, source)
            job = job_of(whole)
            claims_of(job, whole)  # It checks the target's name.
            size = source.size.bytes if source and source.size and not options.get("shards") else None
            table = replace(table, size=size, options=table.options | self._connections(job, size))
            self._require_skips_outside(candidate)
            self._jobs[table.name] = job, whole
            if source and not options.get("query"):
                self._columns[table.name] = {name.lower() for name in source.contents}
            return table
        message = str(candidate.error)
        is_placed = message.startswith(table.place.file) or not isinstance(candidate.error, OptionError)
        problem = message if is_placed else f"{table.place}: {message}"
        return replace(table, problem=problem, may_pass=isinstance(candidate.error, TransientError))

    def _require_skips_outside(self, candidate: _Candidate) -> None:
        if any(entry in candidate.named_by for entry, *_ in self._sharded):
            shards = set(candidate.reads)
            for other in self._candidates.values():
                is_plain = other.named_by and not other.named_by[-1].options.keys() & SOURCES
                if is_plain and shards.intersection(other.reads) and self._is_skipped(other):
                    raise OptionError(
                        f"{other.name} is skipped, but is a shard here. Add '!{other.name}' to shards, "
                        "or remove its skip."
                    )

    def _in_doubt(self, candidates: Sequence[_Candidate], tables: Sequence[SyncedTable]) -> dict[str, str]:
        """A backup, a renamed table or a child has another table's columns, and no entry hides them there.

        One that only shares a column's name with it, as many do, is not in doubt.
        """
        hidden = {
            rule.column.lower(): rule for entry in self._withholding for rule in entry.rules if rule.withholds
        }
        originals = defaultdict(list)
        for table in tables:
            for rule in (rule for rule in table.rules if rule.withholds and table.name in self._columns):
                originals[rule.column.lower()].append(self._columns[table.name])
        found = {}
        for candidate, table in zip(candidates, tables, strict=True):
            own = self._columns.get(table.name, set())
            settled = {rule.column.lower() for rule in table.rules if rule.argument in WITHHOLDING}
            for name in sorted(own & hidden.keys() - settled):
                others = [other for other in originals[name] if name in other]
                is_part = not candidate.named_by and (not others or any(own <= other for other in others))
                if is_part or any(other <= own for other in others):
                    found[table.name] = (
                        f"{table.name} has a column {name!r}, which line {hidden[name].place.line} "
                        f"hides in another table. Give {table.name} an entry that masks or excludes it too, "
                        f"or that says mask: {{{name}: clear}}."
                    )
        return found

    def _connections(self, job: ReadingJob, size: int | None) -> Options:
        most, asked = self._file.connections_per_table, job.splitting.num_mappers
        if asked and asked > most:
            raise OptionError(
                f"num_mappers is {asked}, but a template may give at most {most}. Write it out."
            )
        if not asked and is_small(size):
            return {"num_mappers": 1}
        return {} if asked or most >= DEFAULT_MAPPERS else {"num_mappers": most}

    def _require_columns(self, failed: Sequence[_Candidate]) -> None:
        """A shared name that no table has is a typo, behind which the real column would go out as it is."""
        shared = [rule for entry in (self._file.defaults, *self._patterns) for rule in entry.rules]

        def unmatched() -> list[ColumnRule]:
            return [rule for rule in shared if not rule.among(self._columns_of_rule[rule])]

        for candidate in self._candidates.values() if unmatched() else ():
            if self._is_skipped(candidate) or candidate.error:
                with _failing_alone(replace(candidate)):
                    table = self._table(candidate)
                    choosing = {
                        k: v
                        for k, v in table.options.items()
                        if k in (*_CHOOSE_TABLES, "query", "parameters")
                    }
                    self._source(table, replace(table, options=choosing).rendered(self._render))
        if rules := unmatched():
            message = " ".join(map(self._unmatched, rules[:10]))
            if failed:
                message += f" {counted(len(failed), 'table')} could not be checked: {failed[0].error}"
            may_pass = any(isinstance(candidate.error, TransientError) for candidate in failed)
            raise (TransientError if may_pass else OptionError)(f"{message} Nothing was written.")

    def _unmatched(self, rule: ColumnRule) -> str:
        entry = next(entry for entry in (self._file.defaults, *self._patterns) if rule in entry.rules)
        if not any(entry in self._entries(candidate) for candidate in self._candidates.values()):
            hint = did_you_mean(str(entry.name), map(str, self._candidates), "Correct it, or remove it.")
            return f"{entry.place}: {str(entry.name)!r} matches no table for its {rule.argument}. {hint}"
        where = "any table" if entry is self._file.defaults else f"any table that {str(entry.name)!r} matches"
        return rule.unmatched(where, self._columns_of_rule[rule])


def _is_shard(table: TableName, shards: ShardPatterns, current_schema: str | None) -> bool:
    return shards.match(table) or (table.schema == current_schema and shards.match(TableName(table.name)))
