"""Saved jobs: a JSON file for each, under $SQOOPY_HOME/jobs. None holds a password."""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from airflow_provider_sqoopy.engine import serial
from airflow_provider_sqoopy.engine.errors import OptionError, PermanentError
from airflow_provider_sqoopy.sqoop.command import Command, parse
from airflow_provider_sqoopy.sqoop.jdbc.url import without_password

VERSION = 1

_NAME = re.compile(r"\w[\w.@+=:-]{0,59}")
_SECRET_PROPERTY = re.compile(r"password|secret|token|(account|access|encryption)\.key", re.IGNORECASE)
_LOCAL_FILES = ("connection-param-file",)


@dataclass(frozen=True)
class _Record(serial.Versioned):
    command: Command
    last_value: str | None
    unfinished: tuple[str, str] | None = None
    """The key and the directory of a run that has not noted its last value."""


def jobs_folder() -> Path:
    return Path(os.environ.get("SQOOPY_HOME") or "~/.sqoopy").expanduser() / "jobs"


def job_names() -> list[str]:
    return sorted(path.stem for path in jobs_folder().glob("*.json"))


def command_to_save(job: Command, folder: Path = Path()) -> Command:
    """What follows -- in `job --create`, with the store and the properties that stand before it."""
    given = parse(job.extras, folder)
    store = {"fs": job.flags["fs"]} if "fs" in job else {}
    return Command(given.tool, store, job.properties).overridden_by(given)


def overrides_of(job: Command, saved: Command, folder: Path = Path()) -> Command:
    """What `job --exec` changes in the saved command, for one run."""
    given = parse([saved.tool, *job.extras], folder)
    return replace(given, properties=job.properties | given.properties)


def without_secrets(command: Command) -> tuple[Command, list[str]]:
    """The command as it may be saved, and what was left out. A password is asked for instead."""
    flags = {name: value for name, value in command.flags.items() if name != "password"}
    if "connect" in flags:
        flags["connect"] = without_password(flags["connect"])
    left_out = [f"-D {key}" for key in command.properties if _SECRET_PROPERTY.search(key)]
    if flags != command.flags:
        left_out.append("the password")
        flags |= {} if "password-file" in flags else {"P": ""}
    flags |= {name: os.path.abspath(flags[name]) for name in _LOCAL_FILES if name in flags}
    properties = {key: value for key, value in command.properties.items() if not _SECRET_PROPERTY.search(key)}
    return replace(command, flags=flags, properties=properties), left_out


@dataclass(frozen=True)
class SavedJob:
    """It is also where an increment's last value is kept."""

    name: str

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise OptionError("A job's name is up to 60 letters, digits and the marks _ . - @ + = :")

    @property
    def _path(self) -> Path:
        return jobs_folder() / f"{self.name}.json"

    def exists(self) -> bool:
        return self._path.exists()

    def create(self, command: Command) -> None:
        flags = {name: value for name, value in command.flags.items() if name != "last-value"}
        with self.locked():
            if self.exists():
                raise OptionError(f"A job named {self.name} exists. Remove it first, with job --delete.")
            self._save(_Record(VERSION, replace(command, flags=flags), command.get("last-value")))

    def command(self) -> Command:
        return self._load().command

    def read(self) -> str | None:
        return self._load().last_value

    def write(self, text: str) -> None:
        self._save(replace(self._load(), last_value=text, unfinished=None))

    def unfinished(self) -> tuple[str, str] | None:
        return self._load().unfinished

    def begin(self, run_key: str, directory: str) -> None:
        self._save(replace(self._load(), unfinished=(run_key, directory)))

    def delete(self) -> None:
        with self.locked():
            self._require()
            self._path.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        jobs_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._path.with_suffix(".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise PermanentError(f"The job {self.name} is running. Wait until it ends.") from None
            yield

    def _require(self) -> None:
        if not self.exists():
            raise OptionError(
                f"There is no job named {self.name} in {jobs_folder()}. Sqoop's own saved jobs are not read: "
                "save it again with job --create, and its current --last-value."
            )

    def _load(self) -> _Record:
        self._require()
        data = self._path.read_bytes()
        try:
            if serial.loads(serial.Versioned, data).version > VERSION:
                raise OptionError(f"{self._path} was written by a newer sqoopy. Upgrade this one.")
            return serial.loads(_Record, data)
        except msgspec.DecodeError as error:
            raise OptionError(
                f"{self._path} is damaged ({error}). Delete the job and create it again."
            ) from None

    def _save(self, record: _Record) -> None:
        with tempfile.NamedTemporaryFile(dir=jobs_folder(), prefix=".", delete=False) as draft:
            draft.write(msgspec.json.format(serial.dumps(record)) + b"\n")
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, self._path)
