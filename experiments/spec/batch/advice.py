"""What to tell the user about a batch script, and about a command that is one in disguise."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from clusters.schedulers.scripts import dialects_in
from clusters.text import decode, line_at
from experiments.spec.attachments import read_file
from experiments.spec.batch.script import BATCH_SUFFIXES, BatchScript, placeholders_in
from experiments.spec.errors import SpecError
from experiments.spec.placeholders import placeholders
from experiments.spec.quoting import QuotingError
from experiments.spec.syntax import parse_command

_RUNS_SHELL_SCRIPT = re.compile(r"(?m)^[ \t]*+(?!source\b|\.\s)[^#\n]*?\.(?:ba)?sh(?![\w./-])")

_START = r"(?m)(?:^|[;&|(`]|\bthen|\bdo)[ \t]*"
_SUBMITS = re.compile(rf"{_START}(sbatch|qsub)[ \t]+([^\n;&|)]*)")
_RUNS_FILE = re.compile(
    rf"{_START}(?:(?:(?:ba)?sh|source|\.)[ \t]+(?:-\w+[ \t]+)*|(?=\./))([\w./-]+)"
)
_CHANGES_DIRECTORY = re.compile(rf"{_START}cd[ \t]+([^\s;&|)]+)")
_OUTSIDE = re.compile(r"""["']?(?:/|~|\$\{?(?:HOME|WORK|SCRATCH|PROJECT)\b)""")
_COPIES = re.compile(r"\b(?:cp|rsync|tar) ")


def use_script(filename: str) -> str:
    return (
        f"To run it with its directives, write `script: {filename}` in place of command, or use "
        f"`qboard submit {filename} --cluster NAME`."
    )


def refuse_submitting_command(command: str) -> None:
    """Its run would succeed at once, having done nothing. Raises `SpecError`."""
    found = _SUBMITS.search(command)
    is_all = found and re.fullmatch(r"(?:cd \S+\s*(?:&&|;|\n)\s*)?", command[: found.start(1)])
    if found and is_all and not re.search(r"--wait\b|-W\b|-sync\b|block=", found[2]):
        cause = f"{found[1]} would queue a second job, which qboard does not follow."
        raise SpecError.at("command", f"{cause} {use_script(_submitted_file(found[2]))}")


def about_files_run(command: str, code: Path) -> Iterator[str]:
    """For batch scripts that `about_command` cannot tell by their names."""
    for name in _files_run_by(command):
        with suppress(ValueError):
            if not name.endswith(BATCH_SUFFIXES) and dialects_in(decode(read_file(code / name))):
                yield _ignored_directives(name)


def _files_run_by(command: str) -> list[str]:
    return list(dict.fromkeys(_RUNS_FILE.findall(command)))


def _ignored_directives(filename: str) -> str:
    return (
        f"The command runs {filename}, whose directives then have no effect. {use_script(filename)}"
    )


def about_command(command: str) -> Iterator[str]:
    if found := _SUBMITS.search(command):
        cause = f"The command's {found[1]} queues a second job, which qboard does not follow."
        yield f"{cause} {use_script(_submitted_file(found[2]))}"
    yield from (
        _ignored_directives(it) for it in _files_run_by(command) if it.endswith(BATCH_SUFFIXES)
    )
    if re.search(r"(?m)^#(?:SBATCH|PBS|COBALT|\$) +-", command):
        yield "Directives in a command have no effect. Give this text as `script`."


def about_script(script: BatchScript, template: str) -> Iterator[str]:
    name, header = script.filename, script.header
    yield from (f"{name}: {note}" for note in header.notes)
    text = _without_comments(script)
    if found := _SUBMITS.search(text):
        yield f"{name} calls {found[1]}. To follow the jobs that it queues, attach them."
    if outside := outside_directory(script):
        yield (
            f"{name} changes to {outside}. Code that it runs from there is not the frozen copy, "
            "and metrics files that it writes there are read only if metrics.paths names their "
            "folder."
        )
    filled = placeholders(template)
    if own := [it for it in placeholders_in(text) if it.strip("{ }") not in filled]:
        yield f"{name}: {own[0]} names no parameter, and stays as it is."
    if cause := _why_unwatched(script):
        yield (
            f"{name} {cause}, so qboard cannot see how each of its commands ends. The run fails "
            "if the script does, or if its log ends in an error."
        )


def outside_directory(script: BatchScript) -> str:
    """One that it changes to without copying the code there, as it is written."""
    text = _without_comments(script)
    changes = [] if _COPIES.search(text) else _CHANGES_DIRECTORY.findall(text)
    return next(filter(_OUTSIDE.match, [script.header.directory, *changes]), "")


def first_directory(script: BatchScript) -> str:
    """Where its first `cd` leads, if that is a plain relative path."""
    found = _CHANGES_DIRECTORY.search(_without_comments(script))
    is_made = found and re.search(rf"mkdir .*{re.escape(found[1])}", script.text)
    return found[1] if found and not is_made and re.fullmatch(r"\w[\w./-]*", found[1]) else ""


def is_watched(script: BatchScript) -> bool:
    """Whether qboard sees the exit code of each program. It does not inside another script."""
    return not _why_unwatched(script) and not _RUNS_SHELL_SCRIPT.search(script.text)


def _why_unwatched(script: BatchScript) -> str:
    if script.language != "bash":
        return f"is run by {script.language}"
    try:
        parse_command(script.text)
    except QuotingError as error:
        return f"has bash that qboard cannot follow on line {line_at(script.text, error.position)}"
    return ""


def _without_comments(script: BatchScript) -> str:
    return re.sub(r"(?m)^[ \t]*#.*", "", script.text)


def _submitted_file(arguments: str) -> str:
    words = arguments.split()
    named = (word for word in words if word.endswith((*BATCH_SUFFIXES, ".sh")))
    return next(named, words[-1] if words else "FILE")
