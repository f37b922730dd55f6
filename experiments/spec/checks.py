"""Makes a failing part of a command fail the whole, by adding calls of `remote/command.sh`.

`set -e -o pipefail` is not enough. It misses `a && b` before another line and `a & wait`, and it
fails on `nvidia-smi | head -1`, a `grep` that finds nothing, and the inside of `conda activate`.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import dropwhile, zip_longest

from clusters.shell import quote
from experiments.spec.quoting import QuotingError
from experiments.spec.syntax import AndOrList, Command, Pipeline, parse_command

MAX_SHOWN = 100  # characters of a part in a message
# After a `source`, bash would fork for the last program, whose process id names the rank's files.
_LOAD = 'eval "$(<"$QBOARD_BIN/command.sh")"'

# Their exit code 1 means "no" or "nothing", and is no failure.
_QUERIES = (
    r"[ef]?grep|pgrep|pkill|killall|kill|which|type|hash|command -[vV]|diff|cmp|read|let|expr"
)
_QUERY = re.compile(
    rf"(?:{_QUERIES}|\(\()(?: |\Z)"
    r"|(?:source|\.) \S*(?:bashrc|profile)\b"  # these end with whatever their last test gave
    rf"|\w+=\"?(?:\$\(|`)(?:.*\| *)?(?:{_QUERIES}) [^|]*\Z"
)
_TESTS = ("[", "[[", "test")  # a query before &&, and an assertion elsewhere
_PARTIAL_READER = re.compile(r"head(?: |\Z)|[ef]?grep (?:.* )?-(?:[a-zA-Z]*[qm]|-quiet|-max-count)")
_CANNOT_FAIL = ("exit", "return", "break", "continue", "set", "true", ":")
_ASSIGNMENT = re.compile(r"\w+\+?=")
_LOOP = re.compile(r"(?:for|while|until)\b")
_BREAK = re.compile(r"break|\{.*[;\n]\s*break[;\s]+\}", re.DOTALL)
_STATUS = re.compile(r"\$\?|\$\{\?\}|PIPESTATUS")


def with_checks(command: str) -> str:
    """A command that needs no check comes back as it is."""
    try:
        lists = parse_command(command)
    except QuotingError:
        return f"set -e -o pipefail; {command}"
    handled: set[str] = set()
    while True:  # a function's body comes before the calls that show whether it is handled
        writer = _Writer(command, set(handled))
        writer.body(lists, _Context(is_used=True, is_last=True))
        if writer.handled_functions == handled:
            break
        handled = writer.handled_functions
    if not writer.insertions:
        return command
    begin = f"{_LOAD}; qboard_begin {own_signals(command)} || exit; "
    return begin + with_insertions(command, writer.insertions)


def with_insertions(command: str, insertions: list[tuple[int, str]]) -> str:
    """Those at one position keep their order."""
    pieces, at = [], 0
    for position, text in sorted(insertions, key=lambda insertion: insertion[0]):
        pieces += [command[at:position], text]
        at = position
    return "".join(pieces) + command[at:]


def own_signals(command: str) -> str:
    """The signals that `wait` may report because the command itself sends or traps them."""
    names = ["HUP", "INT", "TERM", "USR1", "USR2"] * bool(re.search(r"kill|\btrap ", command))
    names += ["KILL"] * bool(re.search(r"kill\w* +-(s +)?(9|(SIG)?KILL)\b", command))
    return quote(" ".join(names))


@dataclass(frozen=True)
class _Context:
    is_handled: bool = False  # the command deals with a failure here
    is_used: bool = False  # the exit code matters to what follows, even if it is only a "no"
    is_last: bool = False  # a failure becomes the exit code of the whole command without a check
    loop: Command | None = None  # the innermost around it


@dataclass
class _Writer:
    text: str
    handled_functions: set[str]
    insertions: list[tuple[int, str]] = field(default_factory=list)
    functions: dict[str, bool] = field(default_factory=dict)  # whether each ends with a query
    tries: dict[int, str] = field(default_factory=dict)  # the part that a loop repeats, by start
    options: dict[str, bool] = field(default_factory=lambda: {"errexit": True, "pipefail": True})

    def body(self, lists: list[AndOrList], place: _Context) -> None:
        for one, following in zip_longest(lists, lists[1:]):
            here = _Context(place.is_handled, loop=place.loop) if following else place
            if one.after_ampersand is not None:
                self._background(one, one.after_ampersand)
            elif following and (reader := self._status_reader(following)):
                self._and_or_list(one, _Context(True, True), keeps_status="PIPESTATUS" in reader)
            elif place.loop and not place.is_handled and self._is_try(one):
                self._try(one, place.loop)
            else:
                self._and_or_list(one, here)

    def _is_try(self, one: AndOrList) -> bool:
        """As in `train && break`, where the loop tries again after a failure."""
        *tried, last = one.pipelines
        return (
            {pipeline.operator for pipeline in tried} == {"&&"}
            and bool(_BREAK.fullmatch(self.text[last.start : last.end]))
            and self.options["errexit"]
            and not self._has_query(one)
        )

    def _try(self, one: AndOrList, loop: Command) -> None:
        """Keeps the exit code, so that the loop fails if its last try did."""
        start, code = one.pipelines[0].start, f"qboard_try_{loop.start}"
        self.tries[loop.start] = " ".join(self.text[start : one.pipelines[-2].end].split())
        self.insertions.append((start, f"{{ {code}=0; "))
        self._and_or_list(one, _Context(is_handled=True, is_used=True))
        keep = f" || {{ {code}=$?; (exit ${code}) && :; }} 2>/dev/null; }}"
        self.insertions.append((one.pipelines[-1].end, keep))

    def _background(self, one: AndOrList, after_ampersand: int) -> None:
        if not re.search(r"\bwait\b", self.text):
            return
        is_alone = len(one.pipelines) == 1  # such a program is left so that `$!` stays its id
        self._and_or_list(one, _Context(is_used=is_alone, is_last=is_alone))
        self.insertions.append((after_ampersand, " qboard_started;"))

    def _status_reader(self, following: AndOrList) -> str:
        """Its text, if it acts on the exit code before it. Printing that is not enough."""
        start = following.pipelines[0].start
        statement = re.split(r"[;\n]", self.text[start : following.pipelines[-1].end])[0]
        if not _STATUS.search(statement) or re.match(r"(echo|printf) ", statement):
            return ""
        if saved := re.match(r"(?:(?:local|export|declare) +)?(\w+)=", statement):
            use = rf"(?:\[ |\(\(|\b(?:test|case|exit|return|if) )[^;\n]*\b{saved[1]}\b"
            return statement if re.search(use, self.text[start + len(statement) :]) else ""
        return statement

    def _and_or_list(self, one: AndOrList, place: _Context, *, keeps_status: bool = False) -> None:
        operators = [pipeline.operator for pipeline in one.pipelines]
        for index, pipeline in enumerate(one.pipelines):
            is_handled = place.is_handled or pipeline.is_negated or "||" in operators[index:]
            is_used = place.is_used or is_handled or bool(pipeline.operator)
            here = _Context(is_handled, is_used, place.is_last, place.loop)
            self._pipeline(pipeline, here, keeps_status=keeps_status)
        if not (place.is_used or place.is_handled) and self._has_query(one) and self._is_strict():
            # Otherwise a query's exit code 1 would fail the loop or subshell that it ends.
            self.insertions.append((one.pipelines[-1].end, " || :"))

    def _is_strict(self) -> bool:
        """Whether these checks alone decide, and not `set +e` or the command's own `set -e`."""
        return self.options["errexit"] and not re.search(r"\bset +-(\w*e|o +errexit)", self.text)

    def _pipeline(self, pipeline: Pipeline, place: _Context, *, keeps_status: bool) -> None:
        first, *others = pipeline.commands
        kinds = "".join(self._kind(pipeline, command) for command in pipeline.commands)
        stops = self.options["errexit"] and not place.is_handled
        if others:
            is_checked = stops or not (keeps_status or kinds[-1] in "qh" or pipeline.is_negated)
        elif first.bodies:
            is_checked = stops and first.is_subshell and not place.is_last
        else:
            is_checked = stops and not place.is_last and _name(first) not in _CANNOT_FAIL
        if is_checked:
            self.insertions.append((pipeline.start, "{ "))
        for command, kind in zip(pipeline.commands, kinds, strict=True):
            if kind == "h" and is_checked:
                self.insertions += [(command.start, "{ "), (command.end, "; qboard_left_input; }")]
            self._command(command, place, is_piped=bool(others))
        if is_checked:
            part = " ".join(self.text[pipeline.start : pipeline.end].split())[:MAX_SHOWN]
            call = f"qboard_check {quote(part)}" if stops else "qboard_status"
            check = f'; {{ {call} {kinds} "${{PIPESTATUS[@]}}" "$_"; }} 2>/dev/null; }}'
            self.insertions.append((pipeline.end, check))

    def _command(self, command: Command, place: _Context, *, is_piped: bool) -> None:
        name, options = _name(command), dict(self.options)
        if name == "set":
            self._set(command.words[1:])
        elif command.words[:1] == ["wait"] and self.options["errexit"]:
            if self.text.startswith("wait", command.start):
                self.insertions.append((command.start, "qboard_"))
        elif name in self.functions and place.is_handled and not is_piped:
            self.handled_functions.add(name)
        elif command.defines:
            body = command.bodies[0][0].pipelines[0].commands[0].bodies
            ends = [lists[-1] for lists in body if lists]
            self.functions[command.defines] = any(map(self._has_query, ends))
            place = _Context(command.defines in self.handled_functions, is_used=True)
        is_forked = is_piped or command.is_subshell  # so a check in it ends only this command
        place = replace(place, is_handled=place.is_handled and not is_forked, is_last=False)
        for condition in command.conditions:
            self.body(condition, _Context(is_handled=True, is_used=True))
        if command.bodies and _LOOP.match(self.text, command.start):
            place = replace(place, loop=command)
        elif is_forked:
            place = replace(place, loop=None)
        for lists in command.bodies:
            self.body(lists, place)
        if part := self.tries.pop(command.start, ""):
            code = f"qboard_try_{command.start}"
            check = f'qboard_check {quote(part[:MAX_SHOWN])} p ${code} "$_"'
            self.insertions.append((command.start, f"{{ {code}=0; "))
            self.insertions.append((command.end, f"; {{ {check}; }} 2>/dev/null; }}"))
        if is_forked:
            self.options = options

    def _set(self, words: list[str]) -> None:
        for word, following in zip_longest(words, words[1:]):
            if re.fullmatch(r"[-+][a-zA-Z]+", word):
                for option in ["errexit"] * ("e" in word) + [following] * ("o" in word):
                    self.options[option] = word[0] == "-"

    def _has_query(self, one: AndOrList) -> bool:
        return any(
            pipeline.is_negated or self._kind(pipeline, pipeline.commands[-1]) in "qh"
            for pipeline in one.pipelines
        )

    def _kind(self, pipeline: Pipeline, command: Command) -> str:
        """One letter, as `remote/command.sh` lists them."""
        name, is_alone = _name(command), len(pipeline.commands) == 1
        text = " ".join(_without_assignments(command) or command.words)
        if not (self.options["pipefail"] or command is pipeline.commands[-1]):
            return "i"
        is_fed = command is not pipeline.commands[0]
        if is_fed and _PARTIAL_READER.match(text) and "pipefail" not in self.text:
            return "h"
        if _QUERY.match(text) or (name in _TESTS and pipeline.operator):
            return "q"
        if is_alone and self.functions.get(name):
            return "q"
        return "w" if name == "wait" else "p"


def _without_assignments(command: Command) -> list[str]:
    return list(dropwhile(_ASSIGNMENT.match, command.words))


def _name(command: Command) -> str:
    return "".join(_without_assignments(command)[:1])
