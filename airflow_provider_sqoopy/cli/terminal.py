"""What the command writes to standard error: its log, its errors and its progress bar."""

import logging
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from airflow_provider_sqoopy.engine.progress import Progress, log_progress
from airflow_provider_sqoopy.sqoop.command import Command
from airflow_provider_sqoopy.sqoop.flags import flags_of

_PACKAGE = __name__.partition(".")[0]
_BAR_WIDTH = 24
_REPORTS_PER_LINE = 10
_CLEAR_LINE = "\r\x1b[K"
_OVERWRITE = r"""if_exists=["']overwrite["']"""
_TYPE_OVERRIDE = re.compile(r"map_column(_hive)?=\{'([^']+)': '(\w+)'\}")
_PHRASES = {
    _OVERWRITE: "--delete-target-dir",
    r"Set if_exists to 'overwrite' or 'append'": "Add --delete-target-dir or --append",
    r"file_format": "file format",
    r"full_refresh=True": "--full-refresh",
    r"""if_exists=["']append["']""": "--append",
    r"""mode=["']upsert["']""": "--update-mode allowinsert",
    r"""mode=["']update["']""": "--update-key",
    **{f"incremental='{mode}'": f"--incremental {mode}" for mode in ("append", "lastmodified", "log")},
    r"atomic=False": "--non-atomic",
    **{
        f"{name}=True": "--" + name.replace("_", "-")
        for name in ("allow_rounding", "allow_invalid_values", "nonfinite_as_null", "instants")
    },
    r"repeated_hour='earlier' or 'later'": "--repeated-hour earlier or later",
    r"repair=True": "--repair",
    r"consistent=False": "--follow-split-by",
    r"the task(?:'s arguments)?": "the command",
    r"storage_conn_id": "-fs",
    r"metastore_conn_id": "--metastore",
    r"the connection's login, password and schema": "--username, the password and --connect",
    r"the connection's schema": "the database in --connect",
    r"the connection's host and port": "the host and port in --connect",
    r"the connection's host and its ssl extra": "the host and the TLS parameters in --connect",
    r"the connection's host": "--connect",
}
_QUOTED = r"""(?<!\w)'[^'\n]*'|"[^"\n]*"|\S*/\S*"""


def in_flags(message: str, command: Command | None) -> str:
    """The engine names the operators' arguments. This names the flags, outside quotes and paths."""
    if command is None:
        return message
    phrases = dict(_PHRASES)
    for flag in flags_of(command.tool).values():
        argument = re.sub(r"Text\((\w+)=\)", r"\1", flag.argument)
        # Of the flags that share an argument, the one named like it is meant.
        is_best = flag.name == argument.replace("_", "-") or argument not in phrases
        if is_best and re.fullmatch(r"\w+_\w+", argument) and argument != "conn_id":
            phrases[argument] = str(flag)
            phrases = {f"{argument}=True": str(flag), **phrases}
    if command.given("hive-import", "hcatalog-table"):
        phrases[_OVERWRITE] = "--hive-overwrite"
    if "hcatalog-table" in command:
        phrases |= {"hive_table": "--hcatalog-table", "create_hive_table": "--create-hcatalog-table"}
    message = _TYPE_OVERRIDE.sub(_type_override, message)
    pattern = "|".join(rf"(?<![\w.])({phrase})(?!\w)" for phrase in phrases)
    flags = list(phrases.values())
    return re.sub(f"{pattern}|{_QUOTED}", lambda m: flags[m.lastindex - 1] if m.lastindex else m[0], message)


def _type_override(match: re.Match[str]) -> str:
    if match[1]:
        return f"--map-column-hive {match[2]}={match[3]}"
    return f"--map-column-java {match[2]}={'BytesWritable' if match[3] == 'binary' else match[3].title()}"


def naming_flags_of(command: Command) -> None:
    """From now on, messages name this command's flags."""
    for handler in logging.getLogger(_PACKAGE).handlers:
        if isinstance(handler, Terminal):
            handler.command = command


class Terminal(logging.Handler):
    command: Command | None = None

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        start = _CLEAR_LINE if sys.stderr.isatty() else ""
        print(f"{start}{prefix}{in_flags(self.format(record), self.command)}", file=sys.stderr, flush=True)

    @contextmanager
    def attached(self) -> Iterator[logging.Logger]:
        logger = logging.getLogger(_PACKAGE)
        before = logger.level, logger.propagate
        logger.setLevel(logging.INFO)
        logger.propagate = False
        logger.addHandler(self)
        try:
            yield logger
        finally:
            logger.removeHandler(self)
            logger.setLevel(before[0])
            logger.propagate = before[1]


def show_progress(progress: Progress, prefix: str = "") -> None:
    if sys.stderr.isatty():
        _show_bar(progress.share, f"{prefix}{progress}")
    elif not prefix:
        log_progress(progress)
    elif progress.report_number % _REPORTS_PER_LINE == 0:
        logging.getLogger(__name__).info("%s%s", prefix, progress)


def show_tables_done(done_of_all: tuple[int, int] | None) -> None:
    """None takes the bar away."""
    if sys.stderr.isatty():
        done, total = done_of_all or (0, 0)
        _show_bar(done / total if total else None, f"{done:,} of {total:,} tables" if total else "")


def _show_bar(share: float | None, text: str) -> None:
    bar = "" if share is None else f"[{'#' * int(share * _BAR_WIDTH):<{_BAR_WIDTH}}] "
    line = f"{bar}{text}"[: shutil.get_terminal_size().columns - 1]
    print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)
