"""Adds calls of `remote/watch.sh` to a bash script, each on the line that it is about.

Unlike the checks of a `command`, they change nothing about what runs: a script goes on after a
crash to copy its results back, and may read `$?`. They only note how each program ended, and make
sure that its output reaches the log with its rank.
"""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import takewhile, zip_longest
from typing import NamedTuple

from clusters.shell import quote
from experiments.spec.batch.programs import ProgramKind, base_name, is_launcher, kind_of, name_index
from experiments.spec.checks import MAX_SHOWN, own_signals, with_insertions
from experiments.spec.syntax import AndOrList, Command, Pipeline, parse_command

_STATUS = re.compile(r"\$\?|\$\{\?\}|PIPESTATUS")
_LEAVES_LOOP = re.compile(r"\b(?:break|exit 0)\b")
_LEAVES_INPUT = re.compile(r"head\b|[ef]?grep .*-\w*[qm]")
_ECHO = re.compile(r"(?m)^\s*(?:echo|#).*")
_LOG_NAME = re.compile(r"log|\.(?:out|txt|o)\b", re.IGNORECASE)
_OWN_OUTPUT_FLAG = re.compile(r"--?(?:u?lu?|label|tag-output|prepend-rank|o|output(?:[=-].*)?)")


class Watched(NamedTuple):
    text: str
    labels_ranks: bool


@lru_cache(maxsize=32)
def watched(script: str, *, has_ranks: bool) -> Watched:
    """`has_ranks` if the job has several tasks. Raises `QuotingError` for what it cannot follow."""
    lists = parse_command(script)
    writer = _ScriptWriter(script, has_ranks)
    writer.body(lists, _ScriptContext())
    if len(writer.logging_in_background) == 1:  # the lines of several would be mixed
        writer.show_output(writer.logging_in_background[0], "qboard_exec_followed")
    if not writer.insertions:
        return Watched(script, False)
    load = f'source "$QBOARD_BIN/watch.sh" {own_signals(script)}; '
    insertions = [(lists[0].pipelines[0].start, load), *writer.insertions]
    return Watched(with_insertions(script, insertions), writer.labels_ranks)


@dataclass(frozen=True)
class _ScriptContext:
    is_handled: bool = False  # the script acts on a failure here
    is_retry: bool = False  # this may run because an earlier program failed
    is_parsed: bool = False  # another command reads the output
    is_beside_others: bool = False  # inside a compound command in the background
    is_repeated: bool = False  # in a loop or a function
    has_log_file: bool = False  # the output goes to a log of the script's own


@dataclass
class _ScriptWriter:
    text: str
    has_ranks: bool
    insertions: list[tuple[int, str]] = field(default_factory=list)
    functions: set[str] = field(default_factory=set)
    labels_ranks: bool = False
    logging_in_background: list[Command] = field(default_factory=list)

    def body(self, lists: list[AndOrList], place: _ScriptContext) -> None:
        for one, following in zip_longest(lists, lists[1:]):
            is_read = following and _STATUS.search(self._first_line(following))
            operators = [pipeline.operator for pipeline in one.pipelines]
            for index, pipeline in enumerate(one.pipelines):
                is_handled = is_read or pipeline.is_negated or "||" in operators[index:]
                here = replace(
                    place,
                    is_handled=place.is_handled or bool(is_handled),
                    is_retry=place.is_retry or "||" in operators[:index],
                )
                self._pipeline(pipeline, here, one)

    def _first_line(self, one: AndOrList) -> str:
        line = self.text[one.pipelines[0].start : one.pipelines[-1].end].partition("\n")[0]
        return "" if line.startswith(("echo", "printf")) else line

    def _pipeline(self, pipeline: Pipeline, place: _ScriptContext, one: AndOrList) -> None:
        for index, command in enumerate(pipeline.commands):
            readers = [it.words for it in pipeline.commands[index + 1 :]]
            files = [word for words in readers for word in words[1:] if word[0] != "-"]
            is_parsed = (
                place.is_parsed
                or any(words[:1] != ["tee"] for words in readers)
                or self._is_read(
                    "grep|awk|sed|cut|sort|wc|python", files + command.outputs, command
                )
            )
            may_be_cut = any(_LEAVES_INPUT.match(" ".join(words)) for words in readers)
            here = replace(place, is_parsed=is_parsed, is_handled=place.is_handled or may_be_cut)
            here = replace(here, has_log_file=place.has_log_file or self._has_log_file(command))
            is_beside_others = place.is_beside_others or one.after_ampersand is not None
            if command.words == ["exec"] and here.has_log_file:
                self.insertions.append((command.end, " && { qboard_follow $$; } 2>/dev/null"))
            elif command.bodies:
                self._compound(command, replace(here, is_beside_others=is_beside_others))
            elif (kind := kind_of(command.words)) and command.words[0] not in self.functions:
                if kind is not ProgramKind.HELPER and not is_parsed:
                    self._label_ranks(command)
                is_alone = len(one.pipelines) == len(pipeline.commands) == 1
                self._program(command, kind, here, one.after_ampersand, is_alone=is_alone)

    def _is_read(self, readers: str, files: list[str], writer: Command) -> bool:
        """Whether one of these programs is later given one of the files."""
        lines = (
            re.findall(rf"\b(?:{readers})[\d.]* [^\n>]*", self.text[writer.end :]) if files else []
        )
        return any(file.strip("\"'") in line for file in files for line in lines)

    def _compound(self, command: Command, place: _ScriptContext) -> None:
        text = self.text[command.start : command.end]
        if name := command.defines:
            self.functions.add(name)
            call = rf"(?:\$\(|`) *{re.escape(name)}\b|\b{re.escape(name)}\b[^\n(|]*\|(?!\|| *tee)"
            place = _ScriptContext(is_parsed=bool(re.search(call, self.text)))
        is_loop = text.startswith(("for", "while", "until"))
        place = replace(place, is_repeated=place.is_repeated or is_loop or bool(name))
        if is_loop and (_LEAVES_LOOP.search(text) or re.match(r"until|while +!", text)):
            place = replace(place, is_handled=True, is_retry=True)
        for condition in command.conditions:
            self.body(condition, replace(place, is_handled=True))
        for lists in command.bodies:
            self.body(lists, replace(place, is_retry=place.is_retry or text.startswith("if")))

    def _program(
        self,
        command: Command,
        kind: ProgramKind,
        place: _ScriptContext,
        ampersand: int | None,
        *,
        is_alone: bool,
    ) -> None:
        part = " ".join(self.text[command.start : command.end].replace("\\\n", "").split())
        flags = kind + "H" * place.is_handled + "R" * place.is_retry
        about = f"{flags} {quote(part[:MAX_SHOWN])}"
        is_shown = kind in (ProgramKind.TRAINING, ProgramKind.PROGRAM) and place.has_log_file
        if ampersand is not None and is_alone:  # left so that `$!` stays the program's id
            self.logging_in_background += [command] * is_shown * (1 + place.is_repeated)
            self.insertions.append((ampersand, f" {{ qboard_started {about}; }} 2>/dev/null;"))
            return
        if "exec" in command.words[: name_index(command.words)]:
            return
        self.insertions.append((command.start, "{ "))
        if is_shown and ampersand is None and not place.is_beside_others:
            self.show_output(command, "qboard_shown")
        # Under `set -e` the note must still be made. An unknown name may be a function, inside
        # which && would switch `set -e` off, as it would inside `eval`.
        guard = (
            ""
            if kind is ProgramKind.UNKNOWN or "eval" in command.words
            else " && { :; } 2>/dev/null"
        )
        self.insertions.append(
            (command.end, f'{guard}; {{ qboard_ran {about} "$?"; }} 2>/dev/null; }}')
        )

    def _has_log_file(self, command: Command) -> bool:
        """One that the script later prints reaches the run's log by itself."""
        files = [file for file in command.outputs if not file.startswith(">(")]
        is_joined = re.search(r"2>&1\Z|&>", self.text[command.start : command.end])
        is_log = files and (is_joined or any(map(_LOG_NAME.search, files)))
        return bool(is_log) and not self._is_read("cat", files, command)

    def show_output(self, command: Command, function: str) -> None:
        for word, end in zip(command.words, command.word_ends, strict=True):
            if not re.match(r"\w+=", word):
                if word not in ("eval", "exec", "command"):
                    self.insertions.append((end - len(word), f"{function} "))
                return

    def _label_ranks(self, command: Command) -> None:
        index = name_index(command.words)
        if index == len(command.words):
            return
        launcher, end = command.words[index], command.word_ends[index]
        arguments = command.words[index + 1 :]
        if variable := re.fullmatch(r"\$\{?(\w+)\}?", launcher):  # as in CMD="srun ..."; $CMD
            given = list(re.finditer(rf'\b{variable[1]}="([\w./]+)([^"]*)"', self.text[:end]))
            if (
                not given
                or len(re.findall(rf"\$\{{?{variable[1]}\b", _ECHO.sub("", self.text))) > 1
            ):
                return
            launcher, end = given[-1][1], given[-1].end(1)
            arguments = [*given[-1][2].split(), *arguments]
        if not is_launcher(launcher):
            return
        flags = takewhile(_may_be_for_launcher, arguments)
        if any(map(_OWN_OUTPUT_FLAG.fullmatch, flags)):
            self.labels_ranks |= self.has_ranks
        elif base_name(launcher).startswith("mpi"):
            self.insertions.append((end, f" $(qboard_label_flag {launcher})"))
            self.labels_ranks |= self.has_ranks
        elif base_name(launcher) == "srun" and self.has_ranks:
            self.insertions.append((end, " --label"))
            self.labels_ranks = True


def _may_be_for_launcher(word: str) -> bool:
    """False for the program's name, after which the flags are its own."""
    return bool(re.match(r"""[-\d$"'\\]|\w+=""", word)) or kind_of([word]) is ProgramKind.UNKNOWN
