"""Lists the errors in a log, with tracebacks and messages of several lines read as one error."""

import re
from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice, takewhile

from experiments.diagnosis.causes import cause_of
from experiments.diagnosis.severity import (
    EXCEPTION,
    SECONDARY,
    Severity,
    secondary_severity,
    severity_of,
)

MAX_LINE = 500
_MAX_MESSAGE_LINES = 300  # TensorFlow puts a whole stack between an error's heading and its text
_FRAME_LINES = 12  # at most, with its source lines and the marks below them

_NO_SPACE = "No space left on device"
_SHARED_MEMORY_MODULE = re.compile(r"multiprocessing/(?:synchronize|shared_memory)\.py")
_RANK_PREFIX = re.compile(
    r"(?:\w{3} \w{3} [ \d]\d [\d:]{8} \d{4})?\[(?:[^\s,\]]{1,64},)?(\d{1,6})\]<std(?:out|err)>:"
    r"|\[(?:rank|default)(\d{1,6})\]: ?|\[(\d{1,4})\] | {0,4}(\d{1,4}): "
)
_OPEN_MPI_TAG = re.compile(r"(\[[^\s,\]]{1,64},\d{1,6}\]<std(?:out|err)>:)")
_RAY_PREFIX = re.compile(r"^\([\w.<> ]{0,80}pid=\d+[^)]{0,40}\) ")
_TRACEBACK = re.compile(r"(?:Exception Group )?Traceback \(most recent call last\)")
_EXCEPTION_NAME = re.compile(r"(?:(?:[\w<>]+\.)+\w+|_?[A-Z]+[a-z]\w*)(?:\(\w+\))?(?:: |:?$)")
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct")
_IGNORED = re.compile(r"Exception ignored|Error in atexit|Error in sys\.exitfunc|--- Logging error")
_THREAD = re.compile(r"Exception in thread [^\"]")
# Java and Julia print the root cause last.
_CAUSED_BY = re.compile(r"[Cc]aused by: |\s+nested task error: ")
_HEADING = re.compile(
    r":$|Exception encountered when calling|root error\(s\) found|cannot open the connection$"
)
_WRAPPED = re.compile(
    r"Lmod has detected|not enough slots|^(?:mpi\w+|prterun|ORTE|PRTE) (?:was|has l)"
)
_FRAME = re.compile(r"\s*(?:File \"|Detected at node|Node: '|Stacktrace:|Calls: |\u2139)")
_PROGRESS = re.compile(
    r"(?i)(?:\b|_)(?:loss|epoch|step|iter|iteration|batch|round|episode|acc|accuracy|reward|score"
    r"|auc|f1|rmse|mse|mae|error|result)['\"]?[\s:=\[(#]{1,6}-?\d|\b100%\|"
)
# Lines that do not show that the program went on: rules, the rest of a message, last messages of
# libraries, and the unfinished progress bar that tqdm draws once more at exit.
_FILLER = re.compile(
    r"^(?:\s|\W*$|wandb: |Process \S+:$|Original Traceback|Stack ?trace|frame #\d|Calls: "
    r"|in expression starting|Exception raised from|Set the environment variable|\[\S+:\d+\] )"
    r"|(?<!\d)\d{1,2}%\||Warning\b|^\[?W\d{3,4} "
)


@dataclass
class LogError:
    severity: Severity
    line: str
    rank: int | None = None  # as a launcher's prefix gives it
    position: int = 0  # its line's number in the log
    is_traceback: bool = False
    group: int = 0  # shared by a process's errors that have no other output between them
    led_to: str = ""  # the last exception of the chain that this one began
    lines_after: int = 0  # of other output
    progress_after: int = 0  # lines that report training


def without_prefix(line: str) -> tuple[int | None, str]:
    rank = None
    while prefix := _RANK_PREFIX.match(line):
        rank, line = int(prefix[prefix.lastindex or 0]), line[prefix.end() :]
    return rank, _RAY_PREFIX.sub("", line)


def _whole_lines(text: str) -> list[str]:
    """Open MPI tags each write, and an unbuffered Python writes one line in several parts."""
    first, *tagged = _OPEN_MPI_TAG.split(text)
    parts = [first]
    unfinished: dict[str, str] = {}
    for tag, written in zip(tagged[::2], tagged[1::2], strict=True):
        unfinished[tag] = unfinished.get(tag, tag) + written
        if "\n" in written:
            parts.append(unfinished.pop(tag))
    return ("".join(parts) + "\n".join(unfinished.values())).splitlines()


def last_output(text: str, count: int) -> list[str]:
    """The last lines that are no error, stack frame or rule, back to the last line of training."""
    lines = [without_prefix(line[:MAX_LINE])[1].rstrip() for line in _whole_lines(text)]
    errors = scan(text)
    end = next((it.position for it in errors if not it.progress_after), len(lines))
    since_training = takewhile(lambda line: not _PROGRESS.search(line), reversed(lines[:end]))
    messages = (it for it in since_training if not (_FILLER.search(it) or _TRACEBACK.search(it)))
    return list(islice(messages, count))[::-1]


def scan(text: str) -> list[LogError]:
    """In the order of the log. Each rank's lines are read on their own, as ranks interleave."""
    by_rank: dict[int | None, list[tuple[int, str]]] = defaultdict(list)
    for position, whole in enumerate(_whole_lines(text)):
        rank, line = without_prefix(whole[: 4 * MAX_LINE])
        by_rank[rank].append((position, line.rstrip()))
    scanners = {rank: _Scanner(rank, lines) for rank, lines in by_rank.items()}
    errors = [error for scanner in scanners.values() for error in scanner.errors]
    # What looks like a rank's prefix may be an epoch's number, so all output counts.
    everyone = (
        sorted(position for scanner in scanners.values() for position in scanner.output),
        sorted(position for scanner in scanners.values() for position in scanner.progress),
    )
    for error in errors:
        own = scanners[error.rank]
        output, progress = everyone if error.rank is None else (own.output, own.progress)
        error.lines_after = len(output) - bisect(output, error.position)
        error.progress_after = len(progress) - bisect(progress, error.position)
    return sorted(errors, key=lambda error: error.position)


class _Scanner:
    """Reads the lines of one rank."""

    def __init__(self, rank: int | None, lines: list[tuple[int, str]]) -> None:
        self.errors: list[LogError] = []
        self.output: list[int] = []  # the positions of lines that belong to no error
        self.progress: list[int] = []
        self._rank = rank
        self._positions = [position for position, _ in lines]
        self._lines = _without_traceback_margins([line for _, line in lines])
        self._next = 0
        self._in_traceback = self._is_chained = False
        self._introduction = self._chain_introduction = ""  # such as "Exception ignored in"
        while self._next < len(self._lines):
            self._next += 1
            self._read(self._lines[self._next - 1], self._positions[self._next - 1])

    def _read(self, line: str, position: int) -> None:
        if _IGNORED.search(line) or _THREAD.match(line):
            self._introduction = line
        elif _CHAINED.search(line):
            self._is_chained, self._introduction = True, self._chain_introduction
        elif _TRACEBACK.search(line):
            self._in_traceback = True
        elif self._ends_traceback(line):
            place = self._shared_memory_place() if line.endswith(_NO_SPACE) else ""
            self._add_exception(self._message(line.strip()) + place, position)
        elif self._in_traceback and line.startswith((" ", "\u2502")):
            return
        elif (cause := _CAUSED_BY.match(line)) and self.errors:
            self._add(Severity.FATAL, line[cause.end() :], position, replaces_last=True)
        elif severity := severity_of(line):
            message = self._message(line.strip())
            self._add(severity_of(message) or severity, message, position)
        elif not _FILLER.search(line):
            self.output.append(position)
            if _PROGRESS.search(line):
                self.progress.append(position)
                self._in_traceback, self._introduction = False, ""

    def _shared_memory_place(self) -> str:
        """When /dev/shm is full, `multiprocessing` names no file, so only the last frame tells."""
        before = reversed(self._lines[max(self._next - _FRAME_LINES, 0) : self._next])
        module = _SHARED_MEMORY_MODULE.search(next(filter(_FRAME.match, before), ""))
        return f" (in {module[0]})" if module else ""

    def _ends_traceback(self, line: str) -> bool:
        if not self._in_traceback:
            return bool(self._introduction and EXCEPTION.match(line))
        if EXCEPTION.match(line.removeprefix("  ")):  # torchrun indents its copy of a traceback
            return True
        return bool(_EXCEPTION_NAME.match(line)) and not _PROGRESS.match(line)

    def _add_exception(self, message: str, position: int) -> None:
        introduction, is_chained = self._introduction, self._is_chained
        self._introduction, self._chain_introduction = "", introduction
        # Ray goes on with the worker's frames and exception, under no heading.
        self._in_traceback, self._is_chained = "RayTaskError" in message, False
        if _IGNORED.search(introduction):
            return
        # A program outlives an exception in one of its threads.
        severity = secondary_severity(message) or (
            Severity.LOGGED if introduction else Severity.FATAL
        )
        root = next((it for it in reversed(self.errors) if it.is_traceback), None)
        if is_chained and root and not _is_better(message, severity, root):
            root.position = position
            root.group = len(self.output)
            if severity not in SECONDARY and message != root.line:
                root.led_to = message[:MAX_LINE]
            return
        if is_chained and root:
            self.errors.remove(root)
        self._add(severity, message, position)
        self.errors[-1].is_traceback = True

    def _add(
        self, severity: Severity, line: str, position: int, *, replaces_last: bool = False
    ) -> None:
        error = LogError(severity, line[:MAX_LINE], self._rank, position, group=len(self.output))
        if replaces_last:
            last = self.errors.pop()
            error.led_to = "" if last.severity in SECONDARY else last.led_to or last.line
        self.errors.append(error)

    def _message(self, first: str) -> str:
        """`first`, and the later line that says what is wrong if `first` does not."""
        if secondary_severity(first) is Severity.LAUNCHER:
            return first
        following = self._lines[self._next : self._next + _MAX_MESSAGE_LINES]
        if _WRAPPED.search(first):
            rest = list(takewhile(_continues_sentence, following[:3]))
            self._next += len(rest)
            return " ".join([first, *rest])
        skipped = 0
        if "NCCL" in first and "Last error:" in following[:4]:
            skipped = following.index("Last error:") + 1
            following = following[: skipped + 1]
        elif not _HEADING.search(first):
            return first
        index = _first_detail(following[skipped:])
        if index is None:
            return first
        self._next += skipped + index + 1
        return f"{first[: MAX_LINE // 2]} {following[skipped + index].strip()}"


def _continues_sentence(line: str) -> bool:
    return bool(re.match(r"[a-z\"]", line)) and not severity_of(line)


def _first_detail(lines: list[str]) -> int | None:
    """The index of the first line that is no stack frame, source line, rule or heading."""
    source_indent = None
    for index, line in enumerate(lines):
        indent = len(line) - len(line.lstrip())
        if _TRACEBACK.search(line) or _CHAINED.search(line) or _PROGRESS.match(line):
            return None
        if _FRAME.match(line):
            source_indent = indent + 1 if "File" in line else None
        elif source_indent is None or indent < source_indent:
            source_indent = None
            if re.search(r"\w", line) and not _HEADING.search(line):
                return index
    return None


def _is_better(message: str, severity: Severity, root: LogError) -> bool:
    """Whether a chained exception says more than the one that began the chain."""
    if severity != root.severity:
        return severity > root.severity
    # Code that tries one thing and falls back on another catches these.
    is_lookup = root.line.startswith(("KeyError", "AttributeError", "IndexError"))
    return is_lookup and cause_of(message) is not None


def _without_traceback_margins(lines: list[str]) -> list[str]:
    """Drops what a logger or an exception group puts before every line of a traceback."""
    margin, stripped = "", []
    for line in lines:
        if start := _TRACEBACK.search(line):
            margin = _shape(line[: start.start()])
        elif margin and _shape(line[: len(margin)]).ljust(len(margin)) != margin:
            margin = ""
        stripped.append(line[len(margin) :])
    return stripped


def _shape(margin: str) -> str:
    return re.sub(r"\d", "0", margin).replace("+", "|")
