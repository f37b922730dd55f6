"""Runs an `ssh` login, and relays its questions and those of its jump hosts to a function."""

import os
import select
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from clusters.errors import CommandInterrupted
from clusters.shell import decode_output
from clusters.transports.base import Output
from clusters.transports.limits import APPROVAL_TIMEOUT, READ_SIZE, Capture
from clusters.transports.process import Children

PROGRAM = Path(__file__).with_name("askpass.sh")
LONGEST_LOGIN = 3600.0
LARGEST_LOG = 2**20


def run(
    argv: Sequence[str], variables: Mapping[str, str], answer: Callable[[str], str], timeout: float
) -> Output:
    """`timeout` bounds each wait for ssh, not the time that `answer` takes.

    `answer` is called in this thread. Whatever it raises ends ssh before that has sent anything,
    since a site would count an empty password as a wrong one.
    """
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="qboard-askpass-"))
        questions, answers = (_open_pipe(stack, directory, it) for it in ("question", "answer"))
        children = Children(
            {
                **variables,
                "SSH_ASKPASS": str(PROGRAM),
                "SSH_ASKPASS_REQUIRE": "force",
                "DISPLAY": os.environ.get("DISPLAY") or "none",  # OpenSSH before 8.4 needs one
                "ASKPASS_PIPES": directory,
            }
        )

        def log_in() -> Output:
            try:
                return children.run(argv, (), Capture(LONGEST_LOGIN, LARGEST_LOG))
            finally:
                os.write(questions, b"\0")

        login = stack.enter_context(ThreadPoolExecutor(1)).submit(log_in)
        stack.callback(children.close)
        while question := _read_question(questions, timeout):
            os.write(answers, answer(question).partition("\n")[0].encode() + b"\n")
            timeout = max(timeout, APPROVAL_TIMEOUT)
        return login.result()


def _open_pipe(stack: ExitStack, directory: str, name: str) -> int:
    """Open at both ends, so that neither side waits for the other to open it."""
    os.mkfifo(path := Path(directory, name), 0o600)
    pipe = os.open(path, os.O_RDWR)
    stack.callback(os.close, pipe)
    return pipe


def _read_question(pipe: int, timeout: float) -> str:
    """Empty once ssh has exited."""
    received, waiting = b"", select.poll()
    waiting.register(pipe, select.POLLIN)
    while not received.endswith(b"\0"):
        if not waiting.poll(timeout * 1000):
            raise CommandInterrupted(f"ssh neither asked nor ended within {timeout:g} seconds.")
        received += os.read(pipe, READ_SIZE)
    return "" if received.endswith(b"\0\0") else decode_output(received[:-1])
