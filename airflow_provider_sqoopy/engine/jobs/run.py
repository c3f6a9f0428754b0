"""One run of a job: its identity, what it can reach, and the three steps that every job has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, Protocol, TypeVar

from airflow_provider_sqoopy.engine.control import Control
from airflow_provider_sqoopy.engine.databases.base import Database, SpareSession
from airflow_provider_sqoopy.engine.errors import PermanentError
from airflow_provider_sqoopy.engine.progress import Progress, log_progress
from airflow_provider_sqoopy.engine.storage.resolve import Storage
from airflow_provider_sqoopy.engine.tables.base import Access, Change, Receipt, Snapshot, Table, open_table
from airflow_provider_sqoopy.engine.tables.hive.settings import MetastoreSettings
from airflow_provider_sqoopy.engine.tables.iceberg.settings import CatalogSettings
from airflow_provider_sqoopy.engine.tables.options import TargetOptions

Summary = dict[str, Any]
"""A small JSON object with at least "rows"."""

ExecutionMode = Literal["one_task", "task_group", "dry_run"]
"""Whether one process does a whole job, each split is a task of its own, or nothing may be written."""


class EarlierSummary(Summary):
    """The unchanged summary of an earlier try, which had already done the work."""


class LastValue(Protocol):
    """Where people see and edit an increment's last value, such as an Airflow Variable."""

    @property
    def name(self) -> str:
        """Tells this increment from others that share its target."""

    def read(self) -> str | None: ...

    def write(self, text: str) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Run:
    key: str
    """The same for every try of a task in a DAG run, and for all tasks of its group."""
    database: Database
    storage: Storage = field(default_factory=Storage)
    metastore: MetastoreSettings | None = None
    catalog: CatalogSettings | None = None
    replicas: tuple[Database, ...] = ()
    shard_databases: Mapping[str, Database] = field(default_factory=dict)
    """Where shards are, by the names that their rows' origins get, if not only in `database`."""
    mask_secret: str | None = field(default=None, repr=False)
    last_value: LastValue | None = None
    instance: str = ""
    """Tells the instances of a mapped task apart, where the name of `last_value` may not."""
    templates: Mapping[str, str] = field(default_factory=dict)
    """The options that name the source and its partition, as they were before rendering."""
    mirrors: bool = False
    """Whether a copy of a whole table also empties the partitions that get no rows, as it does in Iceberg."""
    connection: str = ""
    """What a sync file calls the server of `database`, whatever its address is."""
    mode: ExecutionMode = "one_task"
    max_tasks: int = 1024
    """In a task group, the most splits that there may be."""
    control: Control = field(default_factory=Control)
    show_progress: Callable[[Progress], None] = log_progress
    """Called about once a second while rows move."""
    show_plan: Callable[["Plan"], None] = lambda plan: None
    """Called with each plan that is about to be carried out."""
    before_change: Callable[[], None] = lambda: None
    """Called before the target can change. Until then, a failure has left it as it was."""

    def under(self, control: Control) -> "Run":
        return replace(self, control=control)

    @contextmanager
    def reusing_a_session(self) -> Iterator["Run"]:
        """This run, in which the session that planned goes on to read."""
        with closing(SpareSession()) as spare:
            yield replace(self, database=self.database.with_spare(spare))

    @property
    def is_task_group(self) -> bool:
        return self.mode == "task_group"

    def table(self, options: TargetOptions, url: str | None = None, scope: str = "") -> Table:
        access = Access(
            run_key=self.key,
            storage=self.storage,
            control=self.control,
            metastore=self.metastore,
            catalog=self.catalog,
            read_only=self.mode == "dry_run",
        )
        return open_table(options, access, url, scope)

    def commit(self, table: Table, plan_id: str, draft: Callable[[Snapshot], Change | Receipt]) -> Receipt:
        """`table.commit`, with a call of `before_change` once `draft` has raised no objection."""

        def announced(snapshot: Snapshot) -> Change | Receipt:
            change = draft(snapshot)
            self.before_change()
            return change

        return table.commit(plan_id, announced)


def dag_run_of(run_key: str) -> str:
    """An operator's run key is DAG/RUN/TASK, with [INDEX] if it is mapped. A command's is its own DAG run."""
    return "/".join(run_key.split("/")[:2])


def task_of(run_key: str) -> str:
    """The same in every DAG run, and for every index of a mapped task."""
    parts = run_key.split("/")
    return "/".join([parts[0], *parts[2:3]]).partition("[")[0]


class Plan(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def labels(self) -> Sequence[str]:
        """One for each split."""


class SplitResult(Protocol):
    @property
    def plan_id(self) -> str: ...

    @property
    def split(self) -> int: ...


J = TypeVar("J")
P = TypeVar("P", bound=Plan)
R = TypeVar("R", bound=SplitResult)


@dataclass(frozen=True, kw_only=True)
class Steps(Generic[J, P, R]):
    """A kind of job, as the operators, the task groups and the command call it."""

    plan_type: type[P]
    result_type: type[R]
    plan: Callable[[J, Run], P]
    transfer: Callable[[P, int, Run], R]
    commit: Callable[[P, Sequence[R], Run], Summary]
    """Takes whatever results there are, and is harmless when repeated."""
    whole: Callable[[J, Run], Summary]
    """All three in one process."""


def one_result_each(plan: Plan, results: Sequence[R]) -> list[R]:
    """The results of this plan's splits, in order. Those left by an earlier plan are dropped."""
    by_split = {result.split: result for result in results if result.plan_id == plan.id}
    if missing := [label for split, label in enumerate(plan.labels) if split not in by_split]:
        raise PermanentError(
            f"Nothing was committed: {len(missing)} of {len(plan.labels)} splits have no result for the "
            f"current plan, the first being {missing[0]!r}. They were marked as successful without running, "
            "or the plan was made again after them. Clear the transfer task with its downstream."
        )
    return [by_split[split] for split in range(len(plan.labels))]
