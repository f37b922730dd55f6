"""A self-test's steps and a server's questions, in a terminal."""

import sys
import textwrap
from typing import Any

import click

from qboard import PortalError
from qboard.cli.terminal import plain, show_message

_INDENT = " " * 26


def ask(prompt: str, echo: bool) -> str:
    """From the terminal, or else the next line of stdin."""
    if sys.stdin.isatty():
        answer: str = click.prompt(
            plain(prompt), "", hide_input=not echo, prompt_suffix="", show_default=False, err=True
        )
        return answer
    show_message(prompt)
    if not (line := sys.stdin.readline()):
        raise PortalError("No answer came on stdin. Run this in a terminal.")
    return line.rstrip("\r\n")


def show_step(step: dict[str, Any]) -> None:
    text = f"{step['detail']}\n{step['remedy']}".strip()
    heading = f"{step['outcome']:9}{step['step']}".ljust(len(_INDENT))
    show_message(heading + textwrap.indent(text, _INDENT).lstrip())
