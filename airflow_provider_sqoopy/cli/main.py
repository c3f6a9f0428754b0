"""The `sqoopy` command and its launchers."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from airflow_provider_sqoopy.cli.help import overview, tool_help
from airflow_provider_sqoopy.cli.terminal import Terminal
from airflow_provider_sqoopy.engine.errors import PermanentError, SqoopyError, storage_errors
from airflow_provider_sqoopy.sqoop.command import Command, parse, without_program
from airflow_provider_sqoopy.sqoop.flags import TOOLS


class _NoPandas:
    """Arrow would import pandas, if it is installed, only to ask whether a list is one of its objects."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The sqoopy command does not load pandas.", name=name)


def launch() -> int:
    """The console scripts. One named sqoopy-TOOL, or linked to as sqoop-TOOL, runs that tool."""
    # A fifth of a short command's time goes to NumPy's idle threads and to collecting modules' objects.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(5000)  # With much more, garbage that holds Arrow's buffers would pile up.
    sys.meta_path.insert(0, _NoPandas())
    status = main(without_program(sys.argv) or sys.argv[1:])
    gc.freeze()
    return status


def main(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status: as in Sqoop, 0 or 1."""
    first, second, *_ = [*arguments, "", ""]
    if first in ("", "help", "--help", "-h"):
        print(tool_help(second) if second in TOOLS else overview())
        return 0 if first else 1
    if first in ("version", "--version"):
        from importlib.metadata import version

        print(f"sqoopy {version('airflow-provider-sqoopy')}")
        return 0
    with Terminal().attached() as log:
        try:
            command = parse(arguments)
            if "verbose" in command:
                log.setLevel(logging.DEBUG)
            with _stopping_on_sigterm(), storage_errors(), _until_output_closes():
                _run(command)
        except KeyboardInterrupt:
            log.error("Stopped before the end.")
        except Exception as error:
            is_verbose = log.isEnabledFor(logging.DEBUG)
            if isinstance(error, SqoopyError):
                log.error("%s", error, exc_info=is_verbose)
            else:
                log.error("%s: %s. --verbose shows where.", type(error).__name__, error, exc_info=is_verbose)
        else:
            return 0
    return 1


def _run(command: Command) -> None:
    # Imported here, so that --help and mistakes need not wait for Arrow.
    if "help" in command:
        print(tool_help(command.tool))
    elif command.tool == "translate":
        from airflow_provider_sqoopy.sqoop.translate.tool import translate

        translate(command)
    elif command.tool == "sync":
        from airflow_provider_sqoopy.cli.sync_tool import sync

        sync(command)
    elif command.tool == "init":
        from airflow_provider_sqoopy.cli.init_tool import init

        init(command)
    else:
        from airflow_provider_sqoopy.cli.tools import run_tool

        run_tool(command)


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """SIGTERM then does what Ctrl-C does, which kills the running queries."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _until_output_closes() -> Iterator[None]:
    """A reader such as head may stop early."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit.
        raise PermanentError("A pipe was closed before the end.") from None
