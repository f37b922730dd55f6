"""Picking from a log the line that says why its program died."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

MAX_LINE = 500
_PROGRESS_AFTER_HANDLED = 3  # lines of training that show that an error was survived


class Weight(IntEnum):
    ECHO = 1  # only says that something else has died
    COMPLAINT = 2
    SIGNAL = 3
    FATAL = 4


class Error(NamedTuple):
    weight: Weight
    line: str
    rank: int | None  # as a launcher's prefix gives it


_PREFIX = re.compile(
    r"(?:\w{3} \w{3} [ \d]\d [\d:]{8} \d{4})?\[(?:[^\s,\]]{1,64},)?(\d{1,6})\]<std(?:out|err)>:"
    r"|\[(?:rank|default)(\d{1,6})\]: ?|\[(\d{1,4})\] | {0,4}(\d{1,4}): "
)
_ECHO = re.compile(
    r"Horovod has been shut down|Horovod detected that one or more processes"
    r"|ChildFailedError|SignalException|ProcessExitedException|ProcessRaisedException"
    r"|CalledProcessError|BrokenPipeError|DataLoader worker .* exited unexpectedly"
    r"|(?i:gloo|nccl|tcpstore|c10d|Dist\w+Error|HorovodInternalError).*"
    r"(?:[Cc]onnection (?:closed|reset)|[Bb]roken pipe|abort|[Tt]imed? ?out|remote process exit)"
    r"|Connection closed by peer|ncclRemoteError|(?:mpirun|mpiexec|prterun) (?:has )?detected that"
    r"|srun: error: .*(?:Exited with exit code|Terminated)|MPI_ABORT was invoked|BAD TERMINATION"
    r"|\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED|failed \(exitcode: "
)
_EXCEPTION = re.compile(
    r"(?:[\w.]+\.)?(?:_?[A-Z]\w*)?(?:Error|Exception|Interrupt|Exceeded|NotFound)(?:: |:?$)"
)
_LAST_OF_TRACEBACK = re.compile(r"[A-Za-z_][\w.]*(?::|$)")
_FATAL = re.compile(
    r"^\s*what\(\): |: command not found|: \d+: \S+: not found$|can't open file|: No module named "
    r"|^\S*sh: .*: (?:No such file or directory|Permission denied|cannot execute|bad interpreter)"
    r"|error while loading shared libraries|symbol lookup error|^\S+: error: (?:argument|the foll"
    r"|unrecognized)|Disk quota exceeded|No space left on device|^Error(?: in .*)?: |^F\d{4} |: F "
    r"|Lmod has detected the following error|Unable to locate a modulefile|oom[-_]kill"
    r"|Could not find conda environment|not enough slots|job killed: |Assertion .* failed"
    r"|^\s*OOM when allocating|line \d+: (?:syntax error|unexpected EOF)"
)
_SIGNAL = re.compile(
    r"Segmentation fault|Bus error|Illegal instruction|Floating point exception|core dumped"
    r"|(?:^|\d )(?:Killed|Aborted)\b|: Killed$|exited on signal|Fatal Python error|Out Of Memory"
)
_COMPLAINT = re.compile(r"(?i:\b(?:error|fatal)\b\s?[:\]!](?!\s*[\d.]+\W*$))|\b(?:ERROR|FATAL)\b")
# Each pattern above needs one of these; most lines have none.
_SUSPICIOUS = re.compile(
    r"error|exce|interrupt|found|fault|fatal|fail|kill|abort|signal|illegal|dumped|horovod|denied"
    r"|what\(|no such|no module|no space|can't|cannot|could not|unable|slots|memory|detected"
    r"|cancelled|oom |bad |closed|nccl|gloo|unexpected|^f\d|: f "
)
_HARMLESS = re.compile(
    r"Warning\b|\bWARN|^[WI]\d{4} |: [WI] |dso_loader|Unable to register cu|failed call to cuInit"
    r"|pip's dependency resolver|error_file"
)
_MEASURED_ERROR = re.compile(r"\w*Error: \d*\.\d+\S*$")
_PROGRESS = re.compile(r"(?i)\b(?:loss|epoch|step|iter)\W{1,4}\d")


def first_error(text: str) -> str | None:
    """The one line that best says why the log's program died."""
    error = worst_error(text)
    return error.line if error else None


def is_echo(line: str) -> bool:
    return bool(_ECHO.search(line))


def worst_error(text: str) -> Error | None:
    """Of equally weighty errors, a process's last is what ended it; of ranks, the first counts."""
    by_rank: dict[int | None, list[tuple[int, str]]] = {}
    for number, line in enumerate(text.splitlines()):
        rank, line = without_prefix(line[: 4 * MAX_LINE])
        by_rank.setdefault(rank, []).append((number, line.rstrip()))
    last_words = [
        max(errors, key=lambda found: (found[1].weight, found[0]))
        for rank, lines in by_rank.items()
        if (errors := _unhandled(lines, rank))
    ]
    if not last_words:
        return None
    return max(last_words, key=lambda found: (found[1].weight, -found[0]))[1]


def without_prefix(line: str) -> tuple[int | None, str]:
    rank = None
    while prefix := _PREFIX.match(line):
        rank, line = int(prefix[prefix.lastindex or 0]), line[prefix.end() :]
    return rank, line


def _unhandled(lines: list[tuple[int, str]], rank: int | None) -> list[tuple[int, Error]]:
    errors: list[tuple[int, Error]] = []
    progress = 0
    for number, line, weight in _weighed(lines):
        if weight:
            errors.append((number, Error(weight, line.strip()[:MAX_LINE], rank)))
            progress = 0
        elif errors and _PROGRESS.search(line):
            progress += 1
            if progress >= _PROGRESS_AFTER_HANDLED:
                errors.clear()
    return errors


def _weighed(lines: list[tuple[int, str]]) -> Iterator[tuple[int, str, Weight | None]]:
    in_traceback = ignored = False
    for number, line in lines:
        if line.startswith(("Exception ignored", "Error in atexit", "--- Logging error")):
            ignored = True
        elif "Traceback (most recent call last):" in line:
            in_traceback = True
        elif not in_traceback:
            yield number, line, _weight(line)
        elif _LAST_OF_TRACEBACK.match(line):
            if not ignored:
                yield number, line, Weight.ECHO if _ECHO.search(line) else Weight.FATAL
            in_traceback = ignored = False


def _weight(line: str) -> Weight | None:
    if not _SUSPICIOUS.search(line.lower()) or _MEASURED_ERROR.match(line):
        return None
    if _ECHO.search(line):
        return Weight.ECHO
    if _EXCEPTION.match(line):
        return Weight.FATAL
    if _HARMLESS.search(line):
        return None
    if _FATAL.search(line):
        return Weight.FATAL
    if _SIGNAL.search(line):
        return Weight.SIGNAL
    return Weight.COMPLAINT if _COMPLAINT.search(line) else None
