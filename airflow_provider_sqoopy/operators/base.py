"""What the import, export and diff operators share."""

import inspect
import time
from collections.abc import Sequence
from typing import Any, ClassVar

from airflow.sdk import Context, TaskGroup

from airflow_provider_sqoopy.engine.errors import OptionError
from airflow_provider_sqoopy.engine.jobs.imports.job import DEFAULT_MAPPERS, ImportJob
from airflow_provider_sqoopy.engine.jobs.kinds import Kind, steps_of
from airflow_provider_sqoopy.engine.jobs.options import Throttle, build_job, option_names
from airflow_provider_sqoopy.engine.plurals import counted
from airflow_provider_sqoopy.operators.engine_task import EngineTask, failing_for_good, max_mapped_tasks
from airflow_provider_sqoopy.operators.group import CommitOperator, Handover, TransferOperator
from airflow_provider_sqoopy.operators.periods import period_lines
from airflow_provider_sqoopy.operators.wiring import Wiring

_GROUP_ARGUMENTS = ("dag", "default_args", "tooltip")
_PLAN_ONLY = ("trigger_rule", "inlets", "depends_on_past", "wait_for_downstream", "max_active_tis_per_dag")
_COMMIT_ONLY = ("outlets", "on_success_callback")


class SqoopyOperator(EngineTask):
    """A subclass keeps each option of its `job_type` in an attribute of the same name."""

    job_type: ClassVar[type[Any]]
    template_fields: Sequence[str] = (
        "conn_id",
        "storage_conn_id",
        "metastore_conn_id",
        "hive_table",
        "catalog_conn_id",
        "iceberg_table",
        "iceberg_catalog",
        "num_mappers",
    )
    template_ext: Sequence[str] = (".sql",)
    _transfers_at_once: int | None = None

    def __init__(
        self,
        *,
        conn_id: str | Sequence[str],
        storage_conn_id: str | None = None,
        metastore_conn_id: str | None = None,
        hive_table: str | None = None,
        catalog_conn_id: str | None = None,
        iceberg_table: str | None = None,
        iceberg_catalog: str | None = None,
        num_mappers: int | str | None = None,
        throttle: Throttle | None = None,
        validate: bool = False,
        plan_only: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.conn_id = conn_id
        self.storage_conn_id = storage_conn_id
        self.metastore_conn_id = metastore_conn_id
        self.hive_table = hive_table
        self.catalog_conn_id = catalog_conn_id
        self.iceberg_table = iceberg_table
        self.iceberg_catalog = iceberg_catalog
        self.num_mappers = num_mappers
        self.throttle = throttle
        self.validate = validate
        self.plan_only = plan_only

    def kind(self, job: Any) -> Kind:
        raise NotImplementedError

    def load_options(self, job: Any) -> Any:
        """The part of a job that has `num_mappers` and `throttle`."""
        return job

    def job_options(self, context: Context) -> dict[str, Any]:
        return {name: getattr(self, name) for name in option_names(self.job_type) if name != "run_dates"}

    def wiring_options(self, context: Context) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("conn_id", "storage_conn_id", "metastore_conn_id")}

    @property
    def job_name(self) -> str:
        """The task's id, or its group's."""
        return self.task_id.rpartition(".")[0] if self.plan_only else self.task_id

    def execute(self, context: Context) -> Any:
        with failing_for_good():
            job = build_job(self.job_type, self.job_options(context))
            wiring = self._wiring(job, context)
            for line in period_lines(job.periods) if isinstance(job, ImportJob) else ():
                self.log.info("%s", line)
        kind = self.kind(job)
        steps = steps_of(kind)
        if not self.plan_only:
            started = time.monotonic()
            summary = self.publish(wiring, lambda run: steps.whole(job, run))
            self.log_result(job, summary, time.monotonic() - started)
            self.announce(job, summary, context)
            return dict(summary)
        plan = self.call_engine(wiring, lambda run: steps.plan(job, run))
        at_once = min(self._transfers_at_once or len(plan.labels), len(plan.labels))
        with failing_for_good():
            _require_within_mappers(self.load_options(job).num_mappers, at_once)
        Handover(kind, wiring, plan).push(context)
        self.log.info("Planned %s, to run %d at a time.", counted(len(plan.labels), "transfer task"), at_once)
        return [{"index": index, "label": label} for index, label in enumerate(plan.labels)]

    def _wiring(self, job: Any, context: Context) -> Wiring:
        instance = context["ti"]
        throttle = self.load_options(job).throttle
        index = "" if instance.map_index in (None, -1) else f"[{instance.map_index}]"
        options = {
            **self.wiring_options(context),
            "run_key": f"{instance.dag_id}/{instance.run_id}/{self.job_name}{index}",
            "uses_hive": bool(self.hive_table),
            "catalog_conn_id": (
                self.catalog_conn_id or (None if self.iceberg_catalog else self.metastore_conn_id)
            )
            if self.iceberg_table
            else None,
            "replica_conn_ids": throttle and throttle.replica_conn_ids,
            "max_tasks": max_mapped_tasks() if self.plan_only else None,
        }
        return build_job(Wiring, options)

    @classmethod
    def as_task_group(cls, *, group_id: str, **arguments: Any) -> TaskGroup:
        """The same job as plan >> transfer >> commit, with one mapped transfer task for each split.

        Airflow's own arguments go to all three tasks, except that outlets and on_success_callback go to
        commit, and those that decide whether to start go to plan.
        """
        if "task_id" in arguments:
            raise OptionError("as_task_group names its own tasks. Give group_id instead of task_id.")
        group_arguments = {name: arguments.pop(name) for name in _GROUP_ARGUMENTS if name in arguments}
        commit_only = {name: arguments.pop(name) for name in _COMMIT_ONLY if name in arguments}
        own = {name for kind in cls.__mro__ if issubclass(kind, SqoopyOperator) for name in _parameters(kind)}
        shared = {name: value for name, value in arguments.items() if name not in (*own, *_PLAN_ONLY)}
        group = TaskGroup(group_id, parent_group=arguments.pop("task_group", None), **group_arguments)
        place = {"task_group": group, "dag": group.dag}
        plan = cls(task_id="plan", plan_only=True, **{**arguments, **place})
        later = {**shared, **place, "plan_task_id": plan.task_id}
        at_once = int(str(plan.num_mappers)) if str(plan.num_mappers).isdecimal() else DEFAULT_MAPPERS
        plan._transfers_at_once = later.get("max_active_tis_per_dagrun") or at_once
        transfer = TransferOperator.partial(
            **{**later, "max_active_tis_per_dagrun": plan._transfers_at_once},
            task_id="transfer",
            trigger_rule="all_success",
            map_index_template="{{ task.split.label }}",
        ).expand(split=plan.output)
        # This rule runs it after zero splits, skips it with the plan, and stops it on a failed split.
        commit = CommitOperator(
            task_id="commit",
            results=transfer.output,
            trigger_rule="none_failed_min_one_success",
            **later,
            **commit_only,
        )
        commit.set_upstream([plan, transfer])
        return group


def _require_within_mappers(num_mappers: int | None, at_once: int) -> None:
    limit = num_mappers or DEFAULT_MAPPERS
    if at_once > limit:
        raise OptionError(
            f"{at_once} transfer tasks would run at once, but num_mappers allows {limit} connections. "
            "Airflow fixes that number before templates are rendered. Give num_mappers as a plain number, "
            "and max_active_tis_per_dagrun no higher."
        )


def _parameters(kind: type[Any]) -> list[str]:
    return list(inspect.signature(kind.__init__).parameters)
