"""Decides whether one line of a log reports an error, and how likely it is to be the cause."""

import builtins
import re
from enum import IntEnum


class Severity(IntEnum):
    LAUNCHER = 1  # a launcher or a wrapping exception says only that something else failed
    ABORT = 2  # SIGABRT, which a program raises after it has printed the real error
    PEER = 3  # a process has lost its connection to another, which may have died first
    LOGGED = 4  # a message that a program or a shell script may well go on after
    TIMEOUT = 5  # a rank timed out waiting for the others
    SIGNAL = 6
    FATAL = 7


SECONDARY = (Severity.LAUNCHER, Severity.PEER, Severity.TIMEOUT)

COLLECTIVE_TIMEOUT = (
    r"Watchdog caught collective operation timeout|Timed out waiting \d+ms for (?:recv|send)"
    r"|Timed out (?:initializing process group|after \d+ seconds waiting for clients)"
    r"|failed to pass monitoredBarrier|(?:Dist\w+Error|RuntimeError): .*(?:Socket|wait) [Tt]imeout"
    r"|(?:Dist\w+Error|\[c10d\]).*timed out|RendezvousTimeoutError|DEADLINE_EXCEEDED: Barrier"
)
EXCEPTION = re.compile(
    r"(?:[\w.]+\.)?(?:_?[A-Z]\w*)?(?:Error|Exception|Interrupt|Exceeded|NotFound)(?:: |:?$)"
)
_LAUNCHER = re.compile(
    r"ChildFailedError|SignalException|ProcessRaisedException|failed \(exitcode: (?:\d|-15|-2\))"
    r"|ProcessExitedException.*(?:exit code|SIGTERM)|CalledProcessError(?!.*died with)"
    r"|Caught \w+ in (?:DataLoader worker|replica|pin memory)|RemoteTraceback|ExceptionGroup: "
    r"|RayTaskError|TuneError|TrainingFailedError|Trial task failed|SimplifiedTraceback"
    r"|UnfilteredStackTrace|JaxStackTraceBeforeTransformation|^Error executing job with overrides"
    r"|(?:mpirun|mpiexec|prterun) (?:has )?detected that|Horovod detected that one or more"
    r"|srun: error: .*(?:Exited with exit code|Terminated)|MPI_ABORT was invoked|BAD TERMINATION"
    r"|called MPI_Abort|\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED|exits with return code = \d"
    r"|^Primary job +terminated normally|^ERROR: (?:LoadError: )?TaskFailedException"
    r"|^Execution halted|^make(?:\[\d+\])?: \*\*\* \[|`conda run .*` failed"
    r"|^(?:StopIteration|_?queue\.Empty|GeneratorExit|SystemExit(?:: \d+)?)$"
)
_PEER = re.compile(
    r"Horovod has been shut down|BrokenPipeError|^EOFError$|^KeyboardInterrupt|^ConnectionReset"
    r"|(?:DataLoader worker .*|Pin memory thread) exited unexpectedly|BrokenProcessPool"
    r"|DataLoader worker .* killed by signal: (?:Terminated|Aborted)"
    r"|(?i:gloo|nccl|tcpstore|c10d|Dist\w+Error|HorovodInternalError).{0,400}"
    r"(?:[Cc]onnection (?:closed|reset|was likely closed)|[Bb]roken pipe|was aborted"
    r"|remote process exit)|Connection closed by peer|ncclRemoteError|RendezvousConnectionError"
    r"|NCCL operations have failed or timed out|taking the entire process down"
    r"|(?:failure detected by watchdog|(?:[Tt]imeout|Exception \(.*\) detected by watchdog)) at "
)
_ABORT = re.compile(
    r"(?:^|\d +|: )Aborted\b|SIGABRT|exitcode: -6\)|signal 6\b|return code = -6|^terminate called"
)
_SIGNAL = re.compile(
    r"Segmentation fault|Bus error|Illegal instruction|Floating point exception|core dumped"
    r"|(?:^|\d )Killed\b|exited on signal|exitcode: -\d+\)|exits with return code = -\d"
    r"|(?:with|by|received|[Cc]aught) (?:<Signals\.|signal:? )SIG(?:KILL|SEGV|BUS|ILL|FPE)"
    r"|\*\*\* caught segfault|KILLED BY SIGNAL|^=  +EXIT CODE: (?:9|11|137|139)$"
    r"|(?:CPU time|File size) limit exceeded"
)
_FATAL = re.compile(
    r"^\s*what\(\): |can't open file|: No module named |error while loading shared libraries"
    r"|symbol lookup error|version `\w+_[\d.]+' not found|^\S+: error: (?:argument|the foll"
    r"|unrecognized)|^Error(?: in .*?)? ?:(?: |$)|^F\d{4} |: F |oom[-_]kill|not enough slots"
    r"|job killed: |Assertion .* failed|^\s*OOM when allocating|: Out Of Memory$"
    r"|Exceeded (?:job|step) memory limit|^Fatal Python error|^ERROR: (?:LoadError|\w+Error\b)"
    r"|^Exception in thread \"main\" |^thread '.*' .*panicked at|^panic: |^forrtl: severe"
    r"|^Fortran runtime error|^(?:free|malloc|realloc|munmap_chunk)\(\): |^double free or corr"
    r"|^corrupted (?:size|double)|\*\*\* (?:stack smashing|buffer overflow)|ERROR: AddressSan"
    r"|Unable to satisfy cpu bind|^\*\*\* An error occurred in MPI_|[Ff]atal error in P?MPI_"
    r"|^OMP: Error|^LLVM ERROR|^Could not (?:override '|(?:append to|delete from) config)"
    r"|^In '.*': Could not (?:find|load)"
    r"|^Cannot find primary config|^Primary config \w+ not found|^Error (?:parsing|merging) overr"
    r"|^(?:no viable alternative at|mismatched|extraneous) input '|^missing \w+ at '"
    r"|^(?:mpirun|mpiexec|prterun) (?:was unable to|has detected an attempt)"
    r"|^(?:ORTE|PRTE) (?:was unable to|has lost)|^An? (?:ORTE|PRTE) daemon has unexpectedly"
    r"|pthread_create failed|Thread creation failed"
    r"|^The application appears to have been direct launched"
)
# What shells, module systems and command-line tools print. They start with the tool's name.
_TOOL_ERROR = re.compile(
    r": command not found|: Command not found|: \d+: .*: not found$|^\S*sh: .*: not found$"
    r"|^[^\s:]+: (?:.*: )?(?:No such file or directory|Permission denied|Is a directory"
    r"|Not a directory|Read-only file system|Argument list too long|Stale file handle)"
    r"|: (?:cannot execute|bad interpreter|unbound variable|parameter not set|[Bb]ad substitution"
    r"|ambiguous redirect|invalid option|Illegal option|[Ss]yntax error|unexpected EOF|can't cd)"
    r"|^: (?:not found|No such file)"  # a CR in the command's name has hidden the line's start
    r"|fork: (?:retry: )?Resource temporarily unavailable"
    r"|Disk quota exceeded|No space left on device|Lmod has detected the following error"
    r"|Unable to locate a modulefile|Could not find conda environment|^srun: .*: Killed$"
    r"|shell has not been properly configured|^Can't locate \S+ in @INC| at \S+\.p[lm] line \d+\.$"
)
_LOGGED = re.compile(
    r"(?i:\b(?:error|fatal)\b\s?[:\]!]\s*\S)|\b(?:ERROR|FATAL|CRITICAL)\s*(?:[:\]|)\[]|- )"
    r"|(?:^|\d |: )(?:ERROR|FATAL|CRITICAL) |(?:^|\]:)\[?E\d{3,4} \d|^Error (?:while|[a-z]+ing) "
)
# "test error: 0.12", "ERROR RATE = 3%", "MeanAbsoluteError: tensor(0.3)"
_MEASUREMENT = re.compile(
    r"(?i)^error (?:in|on|at|after) [\w ]+[:=] \d*\.\d+\S*$"
    r"|error(?:[ _]rate)?\s*[:=|]?\s*(?:tensor\(|array\(|np\.float\d+\(|\[)*\s*[-+]?"
    r"(?:\d*\.\d+(?![\d.:])|(?:\d+(?:e-?\d+)?|nan|inf|none|n/a)"
    r"(?:\s*(?:$|[%,;|/±]|\(\d|\+/?-)|\s+\w+\s*[:=]))"
)
_WARNING = re.compile(
    r"Warning\b|\bWARN|^warning\b|(?:^|\]:)\[?[WI]\d{3,4} |: [WI] |\b(?:INFO|DEBUG)\b(?!=)"
    r"|dso_loader|Unable to register cu|failed call to cuInit|pip's dependency resolver"
    r"|^\s*error_file|cannot be preloaded"
)
# Every pattern above needs one of these, and most lines have none.
_KEYWORD = re.compile(
    r"error|exce|interrupt|found|fault|fatal|fail|kill|abort|sig|illegal|dumped|horovod|denied"
    r"|what\(|no such|no module|no space|can't|cannot|could not|unable|slots|memory|detected|bad "
    r"|cancelled|oom |closed|nccl|gloo|unexpected|[ef]\d{3}|: f |time|trace|halted|terminat|\*\*\*"
    r"|panic|forrtl|\(\): |corrupt|critical|directory|variable|not set|option|redirect|too long"
    r"|read-only|stale|configured|return code|rte |launched| line \d|stopiter|empty|exit|broken"
    r"|input '| at '|fork: "
)
_SECONDARY_PATTERNS = (
    (re.compile(COLLECTIVE_TIMEOUT), Severity.TIMEOUT),
    (_PEER, Severity.PEER),
    (_LAUNCHER, Severity.LAUNCHER),
)


def secondary_severity(line: str) -> Severity | None:
    """Set for an error that usually follows from the failure of another process."""
    return next((level for pattern, level in _SECONDARY_PATTERNS if pattern.search(line)), None)


def severity_of(line: str) -> Severity | None:
    """For a line outside any traceback. None if it reports no error."""
    if not _KEYWORD.search(line.lower()):
        return None
    is_exception = EXCEPTION.match(line)
    if not is_exception and _WARNING.search(line):
        return None
    if secondary := secondary_severity(line):
        return secondary
    is_builtin = is_exception and hasattr(builtins, line.partition(":")[0])
    if _MEASUREMENT.search(line) and not is_builtin:
        return None
    if is_exception:
        return Severity.FATAL
    if _ABORT.search(line):
        return Severity.ABORT
    if _FATAL.search(line):
        return Severity.FATAL
    if _SIGNAL.search(line):
        return Severity.SIGNAL
    return Severity.LOGGED if _TOOL_ERROR.search(line) or _LOGGED.search(line) else None
