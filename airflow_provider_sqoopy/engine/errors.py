"""Every error that sqoopy raises on purpose. A message names the cause and the remedy."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


class SqoopyError(Exception):
    """The root of sqoopy's errors."""


class PermanentError(SqoopyError):
    """Trying again cannot help, so the task fails without retries."""


class TransientError(SqoopyError):
    """Trying again may help: a lost connection, a deadlock, a full disk."""

    retry_at_once = True


class CancelledError(SqoopyError):
    """The task was killed or timed out, or another part of it failed."""


class OptionError(PermanentError):
    """An argument or a connection setting is wrong."""


class DataError(PermanentError):
    """The data cannot be moved exactly."""


class SourceChangedError(DataError):
    """A file was changed or removed between its listing and its reading."""


class ValidationError(DataError):
    """`validate` found that what is about to be published differs from its source."""


class TargetExistsError(PermanentError):
    """The target holds data and the job may neither replace it nor add to it."""


class UnknownOutcomeError(PermanentError):
    """A commit may or may not have happened, and a person has to look."""


class BadValueError(DataError):
    """One value of a batch cannot be kept exactly. The job adds which table or file, and which row."""

    def __init__(self, column: str, row: int, problem: str, remedy: str) -> None:
        super().__init__(column, row, problem, remedy)
        self.column = column
        self.row = row
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"Column {self.column!r}: {self.problem}. {self.remedy}."


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turn what a store raises into sqoopy's errors."""
    try:
        yield
    except PermissionError as error:
        raise PermanentError(
            f"{error}. The worker needs access to the target, and to its parent for staging."
        ) from error
    except OSError as error:
        raise TransientError(f"Storage failed: {error}. Run the task again once that is mended.") from error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise OptionError(
            f"This needs sqoopy's extra {extra!r} ({error}). "
            f"Install it with: pip install 'airflow-provider-sqoopy[{extra}]'"
        ) from error
