"""`#SBATCH`. Checked against sbatch 22.05."""

import re
from collections.abc import Iterator, Mapping

from clusters.schedulers.scripts.base import (
    ARRAY_ID,
    ARRAY_INDEX,
    CODE,
    JOB_NAME,
    NO_JOB,
    Dialect,
    Header,
    is_command,
    read_array,
)
from clusters.schedulers.scripts.options import (
    Option,
    count,
    getopt_split,
    megabytes,
    path_word,
    seconds,
)
from clusters.schedulers.slurm_resources import gres
from clusters.shell import quote
from clusters.text import LineError

_SHORT = {
    "-A": "--account",
    "-a": "--array",
    "-c": "--cpus-per-task",
    "-D": "--chdir",
    "-d": "--dependency",
    "-e": "--error",
    "-G": "--gpus",
    "-i": "--input",
    "-J": "--job-name",
    "-N": "--nodes",
    "-n": "--ntasks",
    "-o": "--output",
    "-p": "--partition",
    "-Q": "--quiet",
    "-t": "--time",
    "-v": "--verbose",
    "-W": "--wait",
    "-w": "--nodelist",
    "--workdir": "--chdir",
    "--tasks-per-node": "--ntasks-per-node",  # their earlier names
}
_KEYS = {
    "--nodes": "nodes",
    "--nodelist": "hosts",
    "--cpus-per-task": "cpus_per_rank",
    **dict.fromkeys(("--ntasks", "--ntasks-per-node"), "ranks_per_node"),
    **dict.fromkeys(("--gpus", "--gpus-per-node", "--gpus-per-task"), "gpus_per_node"),
    **dict.fromkeys(("--mem", "--mem-per-cpu", "--mem-per-gpu"), "memory"),
}
_ABOUT_SBATCH = ("--parsable", "--quiet", "--verbose", "--wait")  # and not about the job
_KNOWN = {*_SHORT.values(), *_KEYS, *_ABOUT_SBATCH}
_KNOWN |= {"--gres", "--mail-type", "--open-mode", "--test-only", "--wrap"}
_REPLACEMENTS = {
    "nodes": "--nodes={}",
    "hosts": "--nodelist={}",
    "ranks_per_node": "--ntasks-per-node={}",
    "cpus_per_rank": "--cpus-per-task={}",
}
_NO_ARRAY = "4294967294"  # what %a gives outside one


class SlurmDialect(Dialect):
    prefix = "#SBATCH"
    title = "Slurm"
    schedulers = ("slurm",)
    comment = "#"
    rule = "at the start of a line, before the first command"
    stand_in_variables = {
        "SLURM_JOB_ID": '"$QBOARD_JOB_ID"',
        "SLURM_CPUS_PER_TASK": "{cpus_per_rank}",
    }

    def directive_lines(self, lines: list[str]) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(lines, 1):
            if is_command(line):
                return
            if re.match(r"#SBATCH\s+(hetjob|packjob)\b", line):
                raise LineError(number, "qboard cannot follow a heterogeneous job")
            if line.startswith(self.prefix):
                yield number, line.removeprefix(self.prefix)

    def split(self, word: str) -> tuple[str, str | None]:
        name, value = getopt_split(word)
        longer = [known for known in _KNOWN if known.startswith(name) and len(name) > 2]
        return _SHORT.get(name) or (longer[0] if len(longer) == 1 else name), value

    def replacement(self, key: str, value: object, site: Mapping[str, str]) -> str:
        if key == "gpus_per_node":
            return f"--gres={wanted}" if (wanted := gres(count(str(value)), site)) else ""
        return _REPLACEMENTS[key].format(",".join(value) if isinstance(value, list) else value)

    def interpret(self, options: list[Option], site: Mapping[str, str]) -> Header:
        last = {option.name: option for option in options}  # the last one wins
        header = Header(array=read_array(last["--array"]) if "--array" in last else None)
        header.is_joined = "--error" not in last
        for option in options:
            _take(header, option)
        _count(header, {name: it.value for name, it in last.items() if len(it.values) == 1})
        header.variables = {"SLURM_SUBMIT_DIR": CODE, "SLURM_JOB_NAME": JOB_NAME}
        if array := header.array:
            header.variables |= {
                "SLURM_ARRAY_JOB_ID": ARRAY_ID,
                "SLURM_ARRAY_TASK_ID": ARRAY_INDEX,
                "SLURM_ARRAY_TASK_COUNT": str(len(array.indices)),
                "SLURM_ARRAY_TASK_MIN": str(array.indices[0]),
                "SLURM_ARRAY_TASK_MAX": str(array.indices[-1]),
                "SLURM_ARRAY_TASK_STEP": str(array.step),
            }
        return header


def _take(header: Header, option: Option) -> None:
    match option.name:
        case "--job-name":
            header.name = option.value
        case "--partition":
            header.take_name("queue", option)
        case "--account":
            header.take_name("allocation", option)
        case "--time":
            header.take_walltime(option, _walltime(option.value))
        case "--input":
            header.stdin = _file(option.value)
        case "--output":
            header.stdout = _file(option.value)
        case "--error":
            header.stderr = _file(option.value)
        case "--open-mode":
            header.appends = option.value.lower().startswith("a")
        case "--chdir":
            header.directory = quote(option.value)
        case "--wrap" | "--test-only":
            raise option.error(NO_JOB)
        case "--mail-type" if header.array and "ARRAY_TASKS" not in option.value.upper():
            header.notes.append(
                f"{option.typed} is left out, as Slurm would send mail for each task of the array. "
                "qboard can notify you instead."
            )
        case "--dependency" if option.value == "singleton":  # which goes by the job's name
            header.is_singleton = True
            header.notes.append(
                f"With {option.typed}, this experiment runs one job at a time. It does not wait "
                "for other jobs of the same name."
            )
        case "--gres":
            header.pass_on(option, "gpus_per_node" if option.value.startswith("gpu") else "")
        case name if name != "--array" and name not in _ABOUT_SBATCH:
            header.pass_on(option, _KEYS.get(name, ""))


def _walltime(text: str) -> int | None:
    """Slurm rounds up to minutes."""
    days, dash, clock = text.rpartition("-")
    if dash:
        within = seconds(clock, (3600,), (3600, 60), (3600, 60, 1))
        total = None if within is None or not days.isdecimal() else count(days) * 86400 + within
    else:
        total = seconds(clock, (60,), (60, 1), (3600, 60, 1), (86400, 3600, 60, 1))
    return total and -(-total // 60) * 60


def _file(pattern: str) -> str:
    if pattern.lower() == "none":
        return "/dev/null"
    numbers = {
        **dict.fromkeys("jJ", "$QBOARD_JOB_ID"),
        **dict.fromkeys("nt", "0"),
        "A": "${QBOARD_ARRAY_ID:-$QBOARD_JOB_ID}",
        "a": f"${{QBOARD_ARRAY_INDEX:-{_NO_ARRAY}}}",
    }
    texts = {"%": "%", "x": JOB_NAME, "u": '"$USER"', "N": '"$QBOARD_HOST"', "s": "batch"}
    expansions = {}
    for found in re.finditer(r"%([0-9]?[0-9]?)(.)", pattern):
        if number := numbers.get(found[2]):
            expansions[found[0]] = f'"$(printf %0{min(count(found[1]), 10)}d "{number}")"'
        elif found[2] in texts:
            expansions[found[0]] = texts[found[2]]
    return path_word(pattern, expansions)


def _count(header: Header, given: Mapping[str, str]) -> None:
    def gpus(name: str) -> int:
        return count(given.get(name, "").rpartition(":")[2])

    least, _, most = given.get("--nodes", "").partition("-")
    tasks, per_node = count(given.get("--ntasks")), count(given.get("--ntasks-per-node"))
    header.nodes = count(least) or (tasks and per_node and -(-tasks // per_node)) or 1
    is_open = bool(not least and (tasks > 1 or gpus("--gpus") > 1 or "--nodelist" in given))
    header.has_exact_nodes = most in ("", least) and not is_open
    header.ranks_per_node = -(-tasks // header.nodes) or per_node or 1
    header.cpus_per_rank = count(given.get("--cpus-per-task")) or 1
    asked = re.search(r"(?:^|,)(?:gres[:/])?gpu((?::[^,]*)?)(?:,|$)", given.get("--gres", ""))
    header.gpus_per_node = (
        (count(asked[1].rpartition(":")[2], 1) if asked else 0)
        or gpus("--gpus-per-node")
        or gpus("--gpus-per-task") * header.ranks_per_node
        or -(-gpus("--gpus") // header.nodes)
    )
    if not (asked or gpus("--gpus-per-node")):
        header.gpus_in_all = gpus("--gpus") or gpus("--gpus-per-task") * tasks
    shares = {
        "--mem": 1,
        "--mem-per-cpu": header.ranks_per_node * header.cpus_per_rank,
        "--mem-per-gpu": header.gpus_per_node,
    }
    sizes = ((megabytes(given.get(name), "m") or 0) * share for name, share in shares.items())
    header.memory_mb = max(sizes) or None
