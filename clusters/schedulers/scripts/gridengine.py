"""`#$`. Checked against Son of Grid Engine 8.1.9."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from clusters.schedulers.scripts.base import (
    ARRAY_INDEX,
    CODE,
    JOB_NAME,
    JOB_NUMBER,
    NO_JOB,
    Dialect,
    Header,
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

_EXPANSIONS = {
    "$JOB_ID": JOB_NUMBER,
    "$JOB_NAME": JOB_NAME,
    "$TASK_ID": '"${QBOARD_ARRAY_INDEX:-undefined}"',
    **{f"${name}": f'"${name}"' for name in ("HOME", "USER", "HOSTNAME")},
}
_ABOUT_QSUB = ("-sync", "-terse", "-verbose", "-C", "-b", "-clear")  # and not about the job
_ONE_NODE = re.compile(r"smp|thread|openmp|^omp|shared|serial|local|single", re.IGNORECASE)


class GridEngineDialect(Dialect):
    prefix = "#$"
    title = "Grid Engine"
    schedulers = ("gridengine",)
    rule = "at the start of a line"
    stand_in_variables = {"JOB_ID": '"$QBOARD_JOB_ID"', "NSLOTS": "{cpus_per_node}"}

    def directive_lines(self, lines: list[str]) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(lines, 1):  # also below the first command
            if re.match(r"#\$\s*[-\u2010-\u2015]", line):
                yield number, line.removeprefix(self.prefix)

    def split(self, word: str) -> tuple[str, str | None]:
        return word, None

    def interpret(self, options: list[Option], site: Mapping[str, str]) -> Header:
        # It starts a shell as a login shell, and adds to the files for a job's output.
        header = Header(starts_at_home=True, appends=True, is_login=True)
        cleared = max((n for n, it in enumerate(options) if it.name == "-clear"), default=0)
        options = options[cleared:]
        hard: list[Option] = []
        is_soft = False
        for option in options:
            is_soft = option.name == "-soft" or (is_soft and option.name != "-hard")
            if is_soft and option.name in ("-l", "-q"):  # and what follows is hard again
                header.pass_on(replace(option, typed=f"-soft {option.typed} -hard"))
            elif option.name not in ("-soft", "-hard", *_ABOUT_QSUB):
                hard.append(option)
        queues = [option for option in hard if option.name == "-q"]
        for option in hard:
            if option.name == "-q" and len(queues) > 1:  # they add up
                header.pass_on(option, "queue")
            elif option.name == (site.get("allocation_flag") or "-P"):
                header.take_name("allocation", option)
            else:
                _take(header, option)
        _count(header, hard, site)
        header.variables = {
            **dict.fromkeys(("SGE_O_WORKDIR", "SGE_CWD_PATH"), CODE),
            **dict.fromkeys(("JOB_NAME", "REQUEST"), JOB_NAME),
        }
        if header.is_joined:
            header.stderr = ""
        if array := header.array:
            limits = [count(option.value) or None for option in hard if option.name == "-tc"]
            header.array = replace(array, throttle=limits[-1] if limits else None)
            header.variables |= {
                "SGE_TASK_ID": ARRAY_INDEX,
                "SGE_TASK_FIRST": str(array.indices[0]),
                "SGE_TASK_LAST": str(array.indices[-1]),
                "SGE_TASK_STEPSIZE": str(array.step),
            }
        return header


def _take(header: Header, option: Option) -> None:
    match option.name:
        case "-N":
            header.name = option.value
        case "-q":
            header.take_name("queue", option)
        case "-l":
            for name, value, own in settings(option):
                if name == "h_rt":
                    header.take_walltime(own, _walltime(value))
                else:
                    header.pass_on(own)
        case "-t":
            header.array = read_array(option)
        case "-i":
            header.stdin = _path(option.value)
        case "-o":
            header.stdout = _file(option.value, "o")
        case "-e":
            header.stderr = _file(option.value, "e")
        case "-j":
            header.is_joined = option.value.lower().startswith("y")
        case "-cwd":
            header.starts_at_home, header.directory = False, ""
        case "-wd":
            header.directory = _path(option.value)
        case "-S":
            header.shell = option.value.split(",")[0].rpartition(":")[2]
        case "-verify" | "-help":
            raise option.error(NO_JOB)
        case "-@":
            raise option.error("cannot be used. Copy that file's options into the script")
        case name if name != "-tc":
            header.pass_on(option, "layout" if name == "-pe" else "")


def _walltime(text: str) -> int | None:
    """Seconds, or H:M:S in which a part may be empty."""
    if text.count(":") == 1:
        return None
    return seconds(":".join(it or "0" for it in text.split(":")), (1,), (), (3600, 60, 1))


def _path(path: str) -> str:
    path = re.sub(r"^[\w.-]*:", "", path.split(",")[0])
    return path_word(re.sub(r"^~(?=/|$)", "$HOME", path), _EXPANSIONS)


def _file(path: str, letter: str) -> str:
    name = f'{JOB_NAME}.{letter}{JOB_NUMBER}"${{QBOARD_ARRAY_INDEX:+.$QBOARD_ARRAY_INDEX}}"'
    return f'"$(qboard_output_file {_path(path)} {name})"'


def _count(header: Header, options: list[Option], site: Mapping[str, str]) -> None:
    slots = 1
    for option in options:
        if option.name == "-pe" and len(option.values) == 2:
            environment, asked = option.values
            slots = count(asked.partition("-")[0]) or 1
            is_one_node = environment == site.get("smp_pe") or _ONE_NODE.search(environment)
            header.has_exact_nodes = bool(is_one_node)
            header.ranks_per_node, header.cpus_per_rank = (1, slots) if is_one_node else (slots, 1)
    given = {name: value for it in options if it.name == "-l" for name, value, _ in settings(it)}
    each = megabytes(given.get(site.get("memory_resource") or "h_vmem"), "b")
    header.memory_mb = each and each * slots
    gpus = count(given.get(site.get("gpu_resource") or "gpu"))
    header.gpus_in_all = gpus * slots if site.get("gpus_per") == "slot" else 0
    header.gpus_per_node = header.gpus_in_all or gpus
