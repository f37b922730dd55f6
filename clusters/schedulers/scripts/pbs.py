"""`#PBS`, for PBS Pro and for Torque. Each one's way to ask for nodes or an array is read."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from clusters.schedulers.scripts.base import (
    ARRAY_ID,
    ARRAY_INDEX,
    CODE,
    JOB_NAME,
    JOB_NUMBER,
    NO_JOB,
    Dialect,
    Header,
    is_command,
    read_array,
)
from clusters.schedulers.scripts.options import (
    Option,
    count,
    megabytes,
    path_word,
    seconds,
    settings,
)

_LAYOUT = ("select", "nodes", "procs", "ncpus", "ngpus", "mem", "pmem", "place")
_EXPANSIONS = {
    "^array_index^": ARRAY_INDEX,
    **{
        spelling % name: f'"${name}"'
        for name in ("PBS_JOBID", "PBS_JOBNAME", "PBS_ARRAYID", "PBS_O_WORKDIR", "HOME", "USER")
        for spelling in ("$%s", "${%s}")
    },
}


class PbsDialect(Dialect):
    prefix = "#PBS"
    title = "PBS"
    schedulers = ("pbspro", "torque")
    rule = "before the first command"
    stand_in_variables = {"PBS_JOBID": '"$QBOARD_JOB_ID"', "PBS_NODEFILE": '"$QBOARD_HOSTFILE"'}

    def directive_lines(self, lines: list[str]) -> Iterator[tuple[int, str]]:
        numbered = enumerate(lines, 1)
        for number, line in numbered:
            if is_command(line) and not line.startswith(":"):
                return
            if re.match(r"\s*#PBS\s*-", line):
                while line.endswith("\\"):
                    line = line[:-1] + next(numbered, (0, ""))[1]
                yield number, line.lstrip().removeprefix(self.prefix)

    def interpret(self, options: list[Option], site: Mapping[str, str]) -> Header:
        header = Header(starts_at_home=True)
        header.variables = {"PBS_O_WORKDIR": CODE, "PBS_JOBNAME": JOB_NAME}
        for option in options:
            if option.name in ("-J", "-t"):
                _take_array(header, option)
        resources: dict[str, str] = {}
        for option in options:
            if option.name in ("-l", "-W"):
                for name, value, own in settings(option):
                    resources[name] = value
                    _take_setting(header, name, value, own)
            elif option.name == (site.get("allocation_flag", "").strip() or "-A"):
                header.take_name("allocation", option)
            elif option.name not in ("-J", "-t", "-k", "-z", "-C"):
                _take(header, option)
        if header.is_joined:
            joins_to_error = any(it.name == "-j" and it.value == "eo" for it in options)
            header.stdout, header.stderr = header.stderr if joins_to_error else header.stdout, ""
        _count(header, resources, site)
        return header


def _take_array(header: Header, option: Option) -> None:
    header.array = read_array(option)
    if option.name == "-J":
        header.variables |= {"PBS_ARRAY_INDEX": ARRAY_INDEX, "PBS_ARRAY_ID": ARRAY_ID}
    else:
        header.variables |= {
            "PBS_ARRAYID": ARRAY_INDEX,
            "PBS_JOBNAME": f"{JOB_NAME}-{ARRAY_INDEX}",
        }


def _take(header: Header, option: Option) -> None:
    match option.name:
        case "-N":
            header.name = option.value
        case "-q":
            header.take_name("queue", option)
        case "-o":
            header.stdout = _file(option.value, "o")
        case "-e":
            header.stderr = _file(option.value, "e")
        case "-j":
            header.is_joined = option.value in ("oe", "eo")
        case "-d":
            header.directory = path_word(option.value, _EXPANSIONS)
        case "-S":
            header.shell = option.value.split(",")[0].partition("@")[0]
        case "-I":
            raise option.error(NO_JOB)
        case "-m" if header.array and not set(option.value) & set("jn"):
            header.notes.append(
                f"{option.typed} is left out, as PBS would send mail for each task of the array. "
                "qboard can notify you instead."
            )
        case "-m":  # PBS Pro takes `j` only for an array
            header.pass_on(replace(option, typed=option.typed.replace("j", "")))
        case _:
            header.pass_on(option, "layout" if option.name == "-L" else "")


def _take_setting(header: Header, name: str, value: str, option: Option) -> None:
    if name == "walltime":
        units = (1,), (60, 1), (3600, 60, 1), (86400, 3600, 60, 1)
        header.take_walltime(option, seconds(value.partition(".")[0], *units))
    elif name == "max_run_subjobs" and header.array:
        header.array = replace(header.array, throttle=count(value) or None)
    elif name != "block":
        header.pass_on(option, "layout" if name in _LAYOUT else "")


def _file(path: str, letter: str) -> str:
    word = path_word(re.sub(r"^[\w.-]+:", "", path), _EXPANSIONS)
    return f'"$(qboard_output_file {word} {JOB_NAME}.{letter}{JOB_NUMBER})"'


def _count(header: Header, given: Mapping[str, str], site: Mapping[str, str]) -> None:
    """Where chunks or nodes differ, the first stands for all."""
    chunks = [it.split(":") for it in (given.get("select") or given.get("nodes", "")).split("+")]
    first = {**given, **dict(it.split("=", 1) for it in chunks[0] if "=" in it)}
    header.nodes = sum(count(chunk[0], 1) for chunk in chunks) or 1
    if "select" in given:
        header.has_exact_nodes = header.nodes == 1 or "scatter" in given.get("place", "")
        header.ranks_per_node = count(first.get("mpiprocs")) or 1
        header.memory_mb = megabytes(first.get("mem"), "b")
    else:
        header.has_exact_nodes = "procs" not in given
        header.ranks_per_node = count(first.get("ppn") or first.get("procs")) or 1
        whole, each = (megabytes(given.get(name), "b") or 0 for name in ("mem", "pmem"))
        header.memory_mb = -(-whole // header.nodes) or each * header.ranks_per_node or None
    header.cpus_per_rank = count(first.get("ncpus")) // header.ranks_per_node or 1
    gpus = (first.get(name) for name in (site.get("gpu_resource", ""), "ngpus", "gpus"))
    header.gpus_per_node = 0 if site.get("gpu_resource") == "ppn" else max(map(count, gpus))
    header.gpus_in_all = 0 if given.keys() & {"select", "nodes"} else count(given.get("ngpus"))
