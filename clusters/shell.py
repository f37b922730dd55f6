"""Quoting for bash, and running a script so that only its own output comes back."""

import re
import secrets
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from clusters.errors import CommandInterrupted
from clusters.transports.base import Transport

DEFAULT_TIMEOUT = 60.0
DEFAULT_CAP = 32 * 2**20

_LEADING_VARIABLE = re.compile(r"\$(\{)?([A-Za-z_]\w*)(?(1)\})(?=/|\Z)", re.ASCII)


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
    # Start-up files may set shell options, and `:` keeps an empty script valid.
    fenced = (
        "{ set +Cefux +o pipefail; shopt -u failglob nullglob; unset IFS\n"
        f"printf '{mark}<'; printf '{mark}<' >&2; ( :\n{script}\n)\n"
        f"printf '>{mark}:%d:' $?; printf '>{mark}:0:' >&2; exit; }}\n"
    )
    output = transport.bash(chain([fenced.encode()], stdin), login=login, timeout=timeout, cap=cap)
    stdout, stderr = _split_at_markers(output.stdout, mark), _split_at_markers(output.stderr, mark)
    if stdout is None:
        printed = output.stdout + output.stderr
        said = decode_output(printed.replace(f"{mark}<".encode(), b"")[-500:]).strip()
        if mark.encode() in printed:
            raise CommandInterrupted(
                f"The shell on the cluster ended before its command did. {said}".strip()
            )
        raise CommandInterrupted(
            "The cluster did not run the command. Check that the account has a shell and no "
            f"forced command. {said}".strip()
        )
    noise, body, exit_code = stdout
    if stderr is None:  # a start-up file redirected standard error
        return Result(exit_code, body, output.stderr, noise)
    return Result(exit_code, body, stderr[1], noise + stderr[0])


def _split_at_markers(stream: bytes, mark: str) -> tuple[bytes, bytes, int] | None:
    """The output before the start marker, the output between the markers, and the exit code."""
    opening, closing = f"{mark}<".encode(), f">{mark}:".encode()
    if (opened := stream.find(opening)) < 0:
        return None
    start = opened + len(opening)
    end = stream.rfind(closing, start)
    code = re.match(rb"(\d+):", stream[end + len(closing) :]) if end >= 0 else None
    return (stream[:opened], stream[start:end], int(code[1])) if code else None
