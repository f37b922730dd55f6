"""What a batch script's directives say, whatever their dialect.

Directives go to the scheduler as they were typed. qboard takes over only those for the job's name,
files, directory and array, which it must set itself, and those that an experiment file may replace.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from clusters.resources import ResourceError
from clusters.schedulers.scripts.options import Option, count, getopt_split, read_options

MAX_TASKS = 100_000
NO_JOB = "cannot be used, as qboard must queue the script as a batch job"
JOB_NAME = '"$QBOARD_JOB_NAME"'  # these are set by `remote/batch.sh`
JOB_NUMBER = '"${QBOARD_JOB_ID%%.*}"'
ARRAY_ID = '"$QBOARD_ARRAY_ID"'
ARRAY_INDEX = '"$QBOARD_ARRAY_INDEX"'
CODE = '"$PWD"'

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([0-9]{1,9}))?)?")
_PLAIN_NAMES = {
    "queue": re.compile(r"\w[\w.+-]*", re.ASCII),
    "allocation": re.compile(r"\w[\w.+@/:-]*", re.ASCII),
}


@dataclass(frozen=True)
class Array:
    indices: tuple[int, ...]
    step: int
    throttle: int | None


@dataclass
class Header:
    name: str = ""
    queue: str = ""
    allocation: str = ""
    walltime: int | None = None
    array: Array | None = None
    is_singleton: bool = False
    passed: list[Option] = field(default_factory=list)  # on to the scheduler
    # Of the passed options, those that set a key of `resources`, by that key
    setters: dict[str, list[Option]] = field(default_factory=dict)
    # What the passed options come to, for limits and pages
    nodes: int = 1
    ranks_per_node: int = 1
    cpus_per_rank: int = 1
    gpus_per_node: int = 0
    gpus_in_all: int = 0  # if they are asked for so, however many nodes the job gets
    memory_mb: int | None = None
    has_exact_nodes: bool = True  # or else the scheduler chooses how many
    # Bash words, or empty
    stdin: str = ""
    stdout: str = ""
    stderr: str = ""
    directory: str = ""
    is_joined: bool = False  # standard error goes where standard output does
    appends: bool = False
    starts_at_home: bool = False
    shell: str = ""
    is_login: bool = False
    variables: dict[str, str] = field(default_factory=dict)  # the scheduler's, as bash words
    notes: list[str] = field(default_factory=list)

    @property
    def max_concurrent(self) -> int | None:
        return 1 if self.is_singleton else self.array.throttle if self.array else None

    def pass_on(self, option: Option, key: str = "") -> None:
        if "{{" in option.typed:
            raise option.error(
                "cannot have a placeholder, as all runs ask for the same resources. Write the "
                "value, or give it under resources"
            )
        self.passed.append(option)
        if key:
            self.setters.setdefault(key, []).append(option)

    def take_name(self, key: str, option: Option) -> None:
        """The queue or the allocation. A list or a pattern is left to the scheduler."""
        self._drop(key)
        is_plain = _PLAIN_NAMES[key].fullmatch(option.value)
        setattr(self, key, option.value if is_plain else "")
        if not is_plain:
            self.pass_on(option, key)

    def take_walltime(self, option: Option, walltime: int | None) -> None:
        """One that is unlimited, or cannot be read, is left to the scheduler."""
        self._drop("walltime")
        self.walltime = walltime or None
        if not walltime:
            self.pass_on(option, "walltime")

    def passed_without(self, keys: Iterable[str]) -> list[Option]:
        dropped = [option for key in keys for option in self.setters.get(key, ())]
        return [option for option in self.passed if option not in dropped]

    def _drop(self, key: str) -> None:
        self.passed = self.passed_without([key])
        self.setters.pop(key, None)


class Dialect(ABC):
    prefix: str
    title: str
    schedulers: tuple[str, ...]
    comment = r"(?<=\s)#"  # where a comment begins on a directive's line
    rule: str  # ends the sentence "... reads directives only ..."
    # For a cluster with no scheduler, as bash words. They may name the keys of `resources`.
    stand_in_variables: Mapping[str, str]

    def is_in(self, text: str) -> bool:
        return bool(self._candidates(text))

    def read(self, text: str, site: Mapping[str, str] | None = None) -> Header:
        """`site` has the cluster's scheduler options. Raises `LineError`."""
        lines = dict(self.directive_lines(text.split("\n")))
        options = [
            option
            for number, line in lines.items()
            for option in read_options(line, number, self.split, comment=self.comment)
        ]
        header = self.interpret(options, site or {})
        if unread := [number for number in self._candidates(text) if number not in lines]:
            header.notes.append(
                f"The {self.prefix} on line {unread[0]} has no effect, as {self.title} reads "
                f"directives only {self.rule}."
            )
        return header

    def split(self, word: str) -> tuple[str, str | None]:
        return getopt_split(word)

    def replacement(self, key: str, value: object, site: Mapping[str, str]) -> str:
        """The directive for a key of `resources` that replaces the script's own request."""
        raise ResourceError(
            f"resources.{key}",
            f"The script's {self.prefix} lines ask for nodes, CPUs, GPUs and memory. Change it "
            "there.",
        )

    @abstractmethod
    def directive_lines(self, lines: list[str]) -> Iterator[tuple[int, str]]:
        """The number of each line that the scheduler reads, and what follows its prefix."""

    @abstractmethod
    def interpret(self, options: list[Option], site: Mapping[str, str]) -> Header: ...

    def _candidates(self, text: str) -> list[int]:
        looks_like_one = re.compile(rf"[ \t]*{re.escape(self.prefix)}\s*[-\u2010-\u2015]+[\w@]")
        return [n for n, line in enumerate(text.split("\n"), 1) if looks_like_one.match(line)]


def is_command(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def read_array(option: Option) -> Array:
    """Numbers and ranges between commas, such as `1,5-9:2`, and perhaps `%` and a throttle."""
    listed, sign, throttle = option.value.partition("%")
    indices: set[int] = set()
    for part in listed.strip("[]").split(","):
        found = _RANGE.fullmatch(part)
        first, last, step = (found[1], found[2] or found[1], found[3] or "1") if found else "100"
        if int(first) > int(last) or not int(step) or (sign and not throttle.isdecimal()):
            raise option.error("is not an array. Write it as 1-10, 1-10:2 or 1,3,7-9")
        tasks = range(int(first), int(last) + 1, int(step))
        if len(indices) + len(tasks) > MAX_TASKS:
            raise option.error(f"has more than {MAX_TASKS:,} tasks, which is the limit")
        indices.update(tasks)
    return Array(tuple(sorted(indices)), 1 if "," in listed else int(step), count(throttle) or None)
