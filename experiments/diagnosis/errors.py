"""Picks from a log the error that is the root cause of its program's failure."""

from dataclasses import replace

from experiments.diagnosis.causes import cause_of
from experiments.diagnosis.scanning import LogError, last_output, scan
from experiments.diagnosis.severity import Severity, secondary_severity

_PROGRESS_AFTER_HANDLED = 3  # lines of training that show that the program survived an error
_PROGRESS_BEFORE_STOPPED = 50  # that other ranks may print before their launcher stops them
_LINES_AFTER_FATAL = 10  # the rest of its message, and what the job's script prints at its end
_LINES_AFTER_LOGGED = 1


def first_error(text: str) -> str | None:
    """The one line that best says why the log's program died."""
    error = root_error(text)
    return error.line if error else None


def final_error(text: str) -> str:
    """The error that a log ends in, or "". For a program that exited 0, so in doubt it is ""."""
    error = ending_error(text)
    return error.line if error else ""


def last_message(text: str) -> str:
    """For a log with no known error: its last line that is no rule, frame or line of training."""
    return "".join(last_output(text, 1))


def is_secondary(line: str) -> bool:
    """Whether an error only reports that another process has failed or does not answer."""
    return secondary_severity(line) is not None


def root_error(text: str) -> LogError | None:
    errors = scan(text)
    root = _root([it for it in errors if it.progress_after < _PROGRESS_AFTER_HANDLED])
    if root and root.severity is Severity.LAUNCHER:
        recent = [it for it in errors if it.progress_after < _PROGRESS_BEFORE_STOPPED]
        return (
            _root([it for it in recent if it.is_traceback and it.severity > root.severity]) or root
        )
    return root


def ending_error(text: str) -> LogError | None:
    errors = [it for it in scan(text) if not it.progress_after]
    return _root(errors) if any(map(_is_at_the_end, errors)) else None


def _is_at_the_end(error: LogError) -> bool:
    if error.severity is Severity.LOGGED:
        return error.lines_after <= _LINES_AFTER_LOGGED
    return error.lines_after <= _LINES_AFTER_FATAL


def _root(errors: list[LogError]) -> LogError | None:
    """Of the errors that ended each rank, the most severe, and of those the first."""
    by_rank: dict[int | None, list[LogError]] = {}
    for error in errors:
        by_rank.setdefault(error.rank, []).append(error)
    root = max(
        map(_root_of_rank, by_rank.values()),
        key=lambda it: (it.severity, it.rank is not None, -it.position),
        default=None,
    )
    return root and _explained(root, errors)


def _root_of_rank(errors: list[LogError]) -> LogError:
    """A process ends with a burst of errors, of which the first causes the others."""
    least = min(max(it.severity for it in errors), Severity.SIGNAL)
    serious = [it for it in errors if it.severity >= least]
    burst = [it for it in serious if it.group == serious[-1].group]
    return max(burst, key=_preference)


def _preference(error: LogError) -> tuple[Severity, bool, bool, int]:
    cause = cause_of(error.line)
    # Scripts print the traceback of an optional import, and go on.
    is_import = cause is not None and cause.code == "missing_import"
    is_specific = error.is_traceback or cause is not None
    return error.severity, is_specific, not is_import, -error.position


def _explained(root: LogError, errors: list[LogError]) -> LogError:
    """A module that failed to load is why an import failed, though the script went on."""
    effect = cause_of(root.line)
    for error in errors:
        cause = cause_of(error.line)
        if cause and effect and effect.code in cause.explains:
            rank = root.rank if error.rank is None else error.rank
            return replace(error, severity=root.severity, rank=rank, led_to=root.line)
    return root
