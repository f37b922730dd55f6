"""`#COBALT`."""

from collections.abc import Iterator, Mapping

from clusters.schedulers.scripts.base import JOB_NUMBER, NO_JOB, Dialect, Header
from clusters.schedulers.scripts.options import Option, count, path_word, seconds

_EXPANSIONS = {"$jobid": JOB_NUMBER, "$COBALT_JOBID": JOB_NUMBER}


class CobaltDialect(Dialect):
    prefix = "#COBALT"
    title = "Cobalt"
    schedulers = ("cobalt",)
    rule = "right below the #! line, with no other line between them"
    stand_in_variables = {
        "COBALT_JOBID": '"$QBOARD_JOB_ID"',
        "COBALT_NODEFILE": '"$QBOARD_HOSTFILE"',
        "COBALT_PARTSIZE": "1",
    }

    def directive_lines(self, lines: list[str]) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(lines, 1):
            if line.startswith(self.prefix):
                yield number, line.removeprefix(self.prefix)
            elif number > 1 or not line.startswith("#!"):
                return

    def interpret(self, options: list[Option], site: Mapping[str, str]) -> Header:
        header = Header(appends=True)
        for option in options:
            _take(header, option)
        return header


def _take(header: Header, option: Option) -> None:
    match option.name:
        case "--jobname":
            header.name = option.value
        case "-q" | "--queue":
            header.queue = option.value
        case "-A" | "--project":
            header.allocation = option.value
        case "-n" | "--nodecount":
            if not (nodes := count(option.value)):
                raise option.error("is not a number of nodes")
            header.nodes = nodes
        case "-t" | "--time":
            # 10:00 is ten hours, seconds are dropped, and 0 is the queue's maximum.
            units = (60,), (3600, 60), (3600, 60, 0), (86400, 3600, 60, 0)
            if (walltime := seconds(option.value, *units)) is None:
                raise option.error("is not a time. Write minutes, or HH:MM:SS")
            header.walltime = walltime or None
        case "-O" | "--outputprefix":
            prefix = path_word(option.value, _EXPANSIONS)
            header.stdout = header.stdout or f"{prefix}.output"
            header.stderr = header.stderr or f"{prefix}.error"
        case "-o" | "--output":
            header.stdout = path_word(option.value, _EXPANSIONS)
        case "-e" | "--error":
            header.stderr = path_word(option.value, _EXPANSIONS)
        case "-i" | "--input_file":
            header.stdin = path_word(option.value, _EXPANSIONS)
        case "--cwd":
            header.directory = path_word(option.value, {})
        case "-I" | "--interactive":
            raise option.error(NO_JOB)
        case name if name not in ("--mode", "--debuglog"):
            header.pass_on(option)
