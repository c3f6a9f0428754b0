"""What every task that calls the engine has in common: being killed, failing and reporting."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from airflow.providers.common.compat.sdk import AirflowFailException, AirflowTaskTimeout, conf
from airflow.sdk import BaseOperator, Context

from airflow_provider_sqoopy.engine.control import Control, supervise
from airflow_provider_sqoopy.engine.errors import (
    CancelledError,
    PermanentError,
    SqoopyError,
    TransientError,
    storage_errors,
)
from airflow_provider_sqoopy.engine.jobs.imports.job import ReadingJob
from airflow_provider_sqoopy.operators.failures import log_failure
from airflow_provider_sqoopy.operators.freshness import send_freshness
from airflow_provider_sqoopy.operators.reporting import (
    Job,
    fill_asset_events,
    is_repeat,
    send_metrics,
    summary_lines,
)
from airflow_provider_sqoopy.operators.wiring import Wiring

if TYPE_CHECKING:
    from airflow_provider_sqoopy.engine.jobs.run import Plan, Run, Summary

log = logging.getLogger(__name__)

R = TypeVar("R")

_UNCHANGED = "This try published nothing, so the target keeps the data that it had."
_MAY_HAVE_CHANGED = "This try had begun to publish, so the target may have changed."


def max_mapped_tasks() -> int:
    return int(conf.getint("core", "max_map_length", fallback=1024))


@contextmanager
def failing_for_good(outcome: Callable[[], str] = str) -> Iterator[None]:
    """Log why the block failed, and the `outcome` for the target. A permanent error is not retried."""
    try:
        with storage_errors():
            yield
    except AirflowTaskTimeout:
        log_failure("The task ran past its execution_timeout, and was stopped.", outcome())
        raise
    except SqoopyError as error:
        is_permanent = isinstance(error, PermanentError)
        no_retry = "Airflow will not retry, since another try cannot help." if is_permanent else ""
        log.debug("Where it failed:", exc_info=error)
        log_failure(str(error), outcome(), no_retry)
        # A new error, since the engine's frames would push those lines off the screen.
        retried = CancelledError if isinstance(error, CancelledError) else TransientError
        raise (AirflowFailException if is_permanent else retried)(str(error)) from None


@dataclass(repr=False)
class _Outcome:
    """What a task that changes the target has come to know, for lineage."""

    run: "Run"
    plan: "Plan"
    summary: "Summary | None" = None


class KillableTask(BaseOperator):
    """A task whose queries end when Airflow kills it."""

    ui_color = "#d9ecf7"
    _control: Control | None = None

    def on_kill(self) -> None:
        if self._control:
            self._control.cancel()


class EngineTask(KillableTask):
    _outcome: _Outcome | None = None

    def call_engine(self, wiring: Wiring, step: Callable[["Run"], R]) -> R:
        self._control = control = Control()
        changing = threading.Event()
        try:
            with failing_for_good(lambda: _MAY_HAVE_CHANGED if changing.is_set() else _UNCHANGED):
                run = replace(wiring.run(control), before_change=changing.set)
                return supervise(lambda inner: step(replace(run, control=inner)), control)
        finally:
            self._control = None

    def publish(self, wiring: Wiring, step: Callable[["Run"], R]) -> R:
        """Call a step that changes the target, and keep the plan that it shows."""

        def watched(run: "Run") -> R:
            def keep(plan: "Plan") -> None:
                self._outcome = _Outcome(run, plan)

            return step(replace(run, show_plan=keep))

        self._outcome = None
        return self.call_engine(wiring, watched)

    def log_result(self, job: Job, summary: "Summary", seconds: float | None) -> None:
        if self._outcome:
            self._outcome.summary = summary
        for line in summary_lines(job, summary, seconds):
            self.log.info("%s", line)

    def announce(self, job: Job, summary: "Summary", context: Context) -> None:
        """Tell Airflow of a job that has ended. Of a group's tasks, only the last does."""
        tags = {"dag_id": self.dag_id, "task_id": self.task_id}
        send_metrics(job, summary, tags)
        if self._outcome and isinstance(job, ReadingJob) and not is_repeat(summary):
            is_backfill = "dag_run" in context and context["dag_run"].run_type == "backfill"
            send_freshness(job, self._outcome.plan.id, is_backfill, tags)
        if self._outcome:
            fill_asset_events(self.outlets, job, summary, self._outcome.run, context)

    def get_openlineage_facets_on_complete(self, task_instance: object) -> Any:
        from airflow_provider_sqoopy.operators.lineage import lineage_of

        outcome = self._outcome
        return outcome and lineage_of(outcome.plan, outcome.run, outcome.summary)
