"""The small programs that need no task: they print something, or look after logs and scratch files."""

import posixpath
import re
from collections.abc import Callable, Sequence
from getopt import GetoptError
from typing import TYPE_CHECKING

from airflow_provider_sqoopy.sqoop.placeholders import has_placeholder
from airflow_provider_sqoopy.sqoop.shell.braces import require_few_words
from airflow_provider_sqoopy.sqoop.translate.bash.filters import FILTERS, grep
from airflow_provider_sqoopy.sqoop.translate.bash.gnu_date import date_output
from airflow_provider_sqoopy.sqoop.translate.bash.local_files import is_log
from airflow_provider_sqoopy.sqoop.translate.bash.patterns import NotKnownError
from airflow_provider_sqoopy.sqoop.translate.bash.state import ExitStatus
from airflow_provider_sqoopy.sqoop.translate.dates import is_zone, lone_field

if TYPE_CHECKING:
    from airflow_provider_sqoopy.sqoop.translate.bash.interpreter import Interpreter

_ONLY_PRINT = {
    *("hostname", "id", "uname", "ls", "ps", "df", "du", "stat", "printenv", "env", "tput", "clear"),
    *("bc", "rev", "paste", "base64", "md5sum", "jq", "uuidgen", "klist", "jps", "logname", "nproc"),
}
_LOOK_FOR = ("which", "type", "command", "pgrep")
_HOUSEKEEPING = ("sleep", "logger", "sync")
_GREPS = {"grep": (), "egrep": ("-E",), "fgrep": ("-F",)}
_CHANGES_SOMETHING = {
    "sed": re.compile(r"(^| )(-[a-zA-Z]*i|--in-place)|[;/ ][wW] "),
    "awk": re.compile(r"system|print[^;}]*[>|]|getline|(^| )-[fi]"),
    "sort": re.compile(r"(^| )(-[a-z]*o|--output)"),
    "xargs": re.compile(r"^(?!(-n ?1)? ?(echo)?$)"),
    "date": re.compile(r"(^| )(-s|--set)"),
}
_GENERATED = re.compile(r".*\.(java|class|avsc)|(.*/)?(metastore_db|derby\.log)/?")


def run_utility(name: str, arguments: list[str], shell: "Interpreter") -> ExitStatus | None:
    """None if the program is not one of these, or is asked to change something."""
    if name in _CHANGES_SOMETHING and _CHANGES_SOMETHING[name].search(" ".join(arguments)):
        return None
    if name in _HOUSEKEEPING or name in _FILE_TOOLS:
        operands = [word for word in arguments if not word.startswith("-")]
        if name in _FILE_TOOLS and not _FILE_TOOLS[name](operands, arguments, shell):
            return None
        shell.translation.left_to_airflow.append(shell.place)
        return 0
    if not (
        name in FILTERS or name in _GREPS or name in _PRINTERS or name in _ONLY_PRINT or name in _LOOK_FOR
    ):
        return None
    arguments = shell.files.arguments(arguments)
    try:
        output, status = _output(name, arguments, shell)
    except (NotKnownError, GetoptError, ValueError, LookupError):
        doubt = shell.values.fresh(f"the output of {name} on {shell.place.in_words}")
        shell.write(shell.values.add(doubt))
        return doubt if name in _GREPS or name in _LOOK_FOR else 0
    shell.write(output)
    return status


def _output(name: str, arguments: list[str], shell: "Interpreter") -> tuple[str, int]:
    def known(text: str) -> str:
        if shell.values.doubt(text):
            raise NotKnownError
        return shell.values.plain(text)

    def read(names: Sequence[str]) -> str:
        text = _cat(list(names), shell)
        doubts = filter(None, map(shell.values.doubt, set(text)))
        takes_lines = name in ("head", "tail") and all(doubt.is_one_line for doubt in doubts)
        return text if takes_lines else known(text)

    if name in ("which", "command", "type") and shell.programs.knows(arguments[-1]):
        return (shell.computed() if name == "type" else arguments[-1]) + "\n", 0
    if name in _PRINTERS:
        output = _PRINTERS[name](arguments, shell)
        return output, int(name == "expr" and output == "0\n")
    if name in _GREPS:
        return grep([*_GREPS[name], *map(known, arguments)], read)
    return FILTERS[name](list(map(known, arguments)), read), 0


def _cat(names: list[str], shell: "Interpreter") -> str:
    if any(re.match("-.", name) for name in names):
        raise NotKnownError
    return "".join(shell.read_all() if name == "-" else shell.files.contents(name) for name in names or ["-"])


def _date(arguments: list[str], shell: "Interpreter") -> str:
    zone, words = shell.state.exported.get("TZ"), list(map(shell.values.plain, arguments))
    if zone is not None and not is_zone(zone):
        raise NotKnownError
    if (output := date_output(words, zone, shell.settle_timezone(), shell.values)) is None:
        raise NotKnownError
    return output + "\n"


def _sequence(arguments: list[str], shell: "Interpreter") -> str:
    flags = {}
    numbers = [word for word in arguments if word != "-w"]
    while numbers[0] in ("-f", "-s"):
        flags[numbers[0]], numbers = numbers[1], numbers[2:]
    if not (form := re.fullmatch(r"([^%]*)%(?:0([0-9]))?(?:g|\.0f)([^%]*)", flags.get("-f", "%g"))):
        raise NotKnownError
    if not 0 < len(numbers) < 4:
        raise NotKnownError
    first, step, last = map(
        int, {1: ["1", "1", *numbers], 2: [numbers[0], "1", numbers[-1]]}.get(len(numbers), numbers)
    )
    width = max(len(numbers[0]), len(numbers[-1])) if "-w" in arguments else int(form[2] or 0)
    items = range(first, last + (1 if step > 0 else -1), step)
    require_few_words(items)
    if "-f" in flags and max(abs(first), abs(last)) >= 10**6:
        raise NotKnownError  # %g has an exponent there.
    return flags.get("-s", "\n").join(f"{form[1]}{item:0{width}}{form[3]}" for item in items) + "\n" * bool(
        items
    )


def _expr(arguments: list[str], shell: "Interpreter") -> str:
    words = list(map(shell.values.plain, arguments))
    if words[0] == "substr" and len(words) == 4 and int(words[2]) > 0 and not shell.values.doubt(words[1]):
        return words[1][int(words[2]) - 1 :][: max(int(words[3]), 0)] + "\n"
    if not all(
        re.fullmatch("-?[0-9]{1,18}|[-+*/%()]", word) or lone_field(word, shell.values) for word in words
    ):
        raise NotKnownError
    return shell.variables.calculate(" ".join(re.sub(r"\b0+(?=[0-9])", "", word) for word in words)) + "\n"


def _basename(arguments: list[str], shell: "Interpreter") -> str:
    path, *suffix = [word for word in arguments if word != "--"]
    name = posixpath.basename(path.rstrip("/")) or path[:1]
    if path.startswith("-") or shell.values.doubt(name, *suffix):
        raise NotKnownError
    return (name.removesuffix("".join(suffix)) or name) + "\n"


def _dirname(arguments: list[str], shell: "Interpreter") -> str:
    (path,) = (word for word in arguments if word != "--")
    if shell.values.doubt(posixpath.basename(path.rstrip("/"))):
        raise NotKnownError
    return (posixpath.dirname(path.rstrip("/")) or ("/" if path.startswith("/") else ".")) + "\n"


def _real_path(arguments: list[str], shell: "Interpreter") -> str:
    (name,) = (word for word in arguments if word not in ("-f", "-e", "-m", "--"))
    path = shell.files.absolute(name)
    return (path if has_placeholder(path) else posixpath.realpath(path)) + "\n"


def _make_folders(names: list[str], arguments: list[str], shell: "Interpreter") -> bool:
    for name in names:
        shell.files.make_folder(name)
    return True


def _remove(names: list[str], arguments: list[str], shell: "Interpreter") -> bool:
    return all(shell.files.remove(name) or is_log(name) or _GENERATED.fullmatch(name) for name in names)


def _touch(names: list[str], arguments: list[str], shell: "Interpreter") -> bool:
    for name in names:
        shell.files.opened(name, appends=True)
    return True


def _tee(names: list[str], arguments: list[str], shell: "Interpreter") -> bool:
    text = shell.read_all()
    for name in names:
        stream = shell.files.opened(name, appends="-a" in arguments)
        shell.files.append(stream, text, is_data=False)
    shell.write(text)
    return True


def _tidy_logs(names: list[str], arguments: list[str], shell: "Interpreter") -> bool:
    removes = "-delete" in arguments or "-exec rm " in " ".join(arguments)
    return removes and any(is_log(f"{name}/") or is_log(name) for name in names)


def _scratch_name(arguments: list[str], shell: "Interpreter") -> str:
    return "/tmp/" + shell.values.unknown("the name that mktemp makes up") + "\n"


_PRINTERS: dict[str, Callable[[list[str], "Interpreter"], str]] = {
    "cat": _cat,
    "date": _date,
    "seq": _sequence,
    "expr": _expr,
    "basename": _basename,
    "dirname": _dirname,
    "readlink": _real_path,
    "realpath": _real_path,
    "mktemp": _scratch_name,
    "whoami": lambda _, shell: shell.variables.items("USER").get(0, "") + "\n",
    "pwd": lambda _, shell: shell.state.folder + "\n",
}
_FILE_TOOLS: dict[str, Callable[[list[str], list[str], "Interpreter"], bool]] = {
    "mkdir": _make_folders,
    "rm": _remove,
    "touch": _touch,
    "tee": _tee,
    "find": _tidy_logs,
    **dict.fromkeys(("mv", "cp", "gzip"), lambda names, *_: all(map(is_log, names))),
    "chmod": lambda names, _, shell: all(is_log(n) or n.endswith(".sh") for n in names[1:]),
}
