"""Converts uploaded scripts that were saved on Windows to what a Unix shell can run.

A shell takes the CR of a CRLF as part of the command, and the kernel takes it as part of the
interpreter's name. A byte order mark hides the `#!` line.
"""

import codecs
import posixpath
import re
from dataclasses import replace
from functools import partial
from io import BytesIO

from clusters.text import from_bytes
from experiments.spec.members import Member, MemberType

MAX_SCRIPT_BYTES = 8 * 2**20  # a larger one is an installer that carries an archive

_SCRIPT_NAME = re.compile(
    r"(?i).*\.(?:(?:ba|da|z|k|c|tc)?sh|sbatch|slurm|pbs|qsub|sge|lsf|bsub|cobalt|env|envrc|mk"
    r"|bashrc|profile)|(?:GNU)?makefile"
)
_SCRIPT_START = re.compile(rb"#(?:!|SBATCH|PBS|BSUB|COBALT|\$ -)|(?:module load|export \w+=|set -)")
_START_BYTES = 128


def with_unix_line_ends(member: Member) -> Member:
    """`member` itself, unless it is a script that needs converting. Reads it once, forwards."""
    if member.kind is not MemberType.FILE or member.size > MAX_SCRIPT_BYTES:
        return member
    with member.open() as file:
        saved = file.read(min(member.size, _START_BYTES))
        if not _is_script(member.name, saved):
            return member
        saved += file.read(member.size - len(saved))
    converted = _converted(saved)
    if converted == saved:
        return member
    return replace(member, size=len(converted), open=partial(BytesIO, converted))


def _is_script(name: str, start: bytes) -> bool:
    letters = start.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16).replace(b"\0", b"")
    return bool(_SCRIPT_NAME.fullmatch(posixpath.basename(name)) or _SCRIPT_START.match(letters))


def _converted(saved: bytes) -> bytes:
    """Only line ends and the mark change, so accented letters keep their bytes."""
    script = saved
    if b"\0" in saved:  # UTF-16, which no shell reads, or binary data
        try:
            script = from_bytes(saved).encode()
        except ValueError:
            return saved
    if b"\0" in script:  # binary data, whose bytes are not line ends
        return saved
    script = script.removeprefix(codecs.BOM_UTF8)
    # A CR inside a line is meant, as in a progress bar, unless the file has no other line ends.
    line_end = rb"(?<!\r)\r++(?:\n|\Z)" if b"\n" in script else rb"\r"
    return re.sub(line_end, b"\n", script)
