"""Quoting for bash, and running a script so that only its own output comes back."""

import re
import secrets
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from clusters.errors import CommandInterrupted
from clusters.transports.base import Transport

DEFAULT_TIMEOUT = 60.0
DEFAULT_CAP = 32 * 2**20

_LEADING_VARIABLE = re.compile(r"\$(\{)?([A-Za-z_]\w*)(?(1)\})(?=/|\Z)", re.ASCII)
# csh stops at the unknown variable, and other shells at the `exec`.
_ONLY_BASH = 'test -n "$BASH_VERSION" || exec echo no BASH_VERSION'


def _code_of(name: str) -> str:
    text = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return re.sub(r"(?m)^ *(#.*)?\n", "", text).rstrip()


READ_PROFILE = _code_of("profile.sh")
PLAIN_SHELL = _code_of("plain_shell.sh")


@dataclass(frozen=True)
class Result:
    exit_code: int
    stdout: bytes
    stderr: bytes
    noise: bytes = b""  # what the user's start-up files printed

    @property
    def error_text(self) -> str:
        """The end of what a failed command said, for a message."""
        said = self.stderr.strip() or self.stdout.strip()
        return decode_output(said[-2000:]) or f"exit code {self.exit_code}"


def quote(text: str) -> str:
    """One bash word that stands for exactly `text`, also inside a job script."""
    if "\0" in text:
        raise ValueError("A shell cannot carry the NUL character.")
    # sbatch refuses a script that holds CRLF, and Grid Engine obeys `#$` at the start of any line.
    return shlex.quote(text).replace("\r", "'$'\\r''").replace("\n#", "\n''#")


def path(text: str) -> str:
    """One bash word for a path that may start with `~/`, or with a variable such as `$SCRATCH`.

    Only a login shell has a site's variables. The shell exits if the variable is empty.
    """
    if text.startswith("~/"):
        return f'"$HOME"/{quote(text[2:])}'
    if found := _LEADING_VARIABLE.match(text):
        return f'"${{{found[2]}:?is not set on the cluster}}"{quote(text[found.end() :])}'
    return quote(text)


def join(words: Iterable[str]) -> str:
    return " ".join(quote(word) for word in words)


def decode_output(raw: bytes) -> str:
    """A cluster's bytes as text that any database and page can hold."""
    return raw.decode(errors="replace").replace("\0", "\ufffd")


def run(
    transport: Transport,
    script: str,
    *,
    stdin: Iterable[bytes] = (),
    login: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    cap: int = DEFAULT_CAP,
) -> Result:
    """Run `script` with bash. Markers delimit its output, since login shells print banners.

    The script travels on standard input, so it has no length limit, is not shown by `ps`, and
    never meets the user's own shell. Bash runs nothing until it has read the closing brace, so a
    cut connection cannot run half a script; what follows that line is the script's own input.
    """
    mark = f"qboard-{secrets.token_hex(16)}"
    # `:` keeps an empty script valid.
    fenced = (
        f"{_ONLY_BASH}\nshopt -u expand_aliases\n"
        f"{{ printf {mark}; {READ_PROFILE}\n{PLAIN_SHELL}\n"
        f"printf '{mark}<'; printf '{mark}<' >&2; ( :\n{script}\n)\n"
        f"printf '>{mark}:%d:' $?; printf '>{mark}:0:' >&2; exit; }}\n"
    )
    output = transport.bash(chain([fenced.encode()], stdin), login=login, timeout=timeout, cap=cap)
    stdout, stderr = _split_at_markers(output.stdout, mark), _split_at_markers(output.stderr, mark)
    if stdout is None:
        raise CommandInterrupted(_why_unfinished(output.stdout + output.stderr, mark))
    noise, body, exit_code = stdout
    noise = noise.replace(mark.encode(), b"")
    if stderr is None:  # a start-up file redirected standard error
        return Result(exit_code, body, output.stderr, noise)
    return Result(exit_code, body, stderr[1], noise + stderr[0])


def _why_unfinished(printed: bytes, mark: str) -> str:
    said = decode_output(re.sub(f"{mark}<?".encode(), b"", printed)[-500:]).strip()
    only_in_terminals = "Put that line inside: if [[ $- == *i* ]]; then ...; fi"
    if f"{mark}<".encode() in printed:
        why = "The shell on the cluster ended before its command did."
    elif mark.encode() in printed:
        why = (
            "A start-up file on the cluster, such as ~/.bash_profile, ends the shell with `exit` "
            f"or an error. {only_in_terminals}\n"
        )
    elif "BASH_VERSION" in said:
        return f"~/.bashrc on the cluster starts another shell. {only_in_terminals}"
    else:
        why = (
            "The cluster did not run the command. Check that the account has a shell and no "
            "forced command, and that ~/.bashrc does not exit."
        )
    return f"{why} {said}".strip()


def _split_at_markers(stream: bytes, mark: str) -> tuple[bytes, bytes, int] | None:
    """The output before the start marker, the output between the markers, and the exit code."""
    opening, closing = f"{mark}<".encode(), f">{mark}:".encode()
    if (opened := stream.find(opening)) < 0:
        return None
    start = opened + len(opening)
    end = stream.rfind(closing, start)
    code = re.match(rb"(\d+):", stream[end + len(closing) :]) if end >= 0 else None
    return (stream[:opened], stream[start:end], int(code[1])) if code else None
