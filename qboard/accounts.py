"""Finding the user's accounts, and following their self-tests and sign-ins."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from getpass import getpass
from math import inf

from qboard import polling
from qboard.connection import Connection
from qboard.errors import PortalError, Refused
from qboard.json_type import Json

Ask = Callable[[str, bool], str]  # gets a prompt, and whether the answer may be shown
OnStep = Callable[[Json], None]


def ask_user(prompt: str, echo: bool) -> str:
    """Works in a terminal and in Jupyter."""
    return input(prompt) if echo else getpass(prompt)


def find(rows: list[Json], key: str, name: str, missing: str) -> Json:
    """The row of that name. As in an experiment file, case counts only if two names need it."""
    matches = [row for row in rows if row[key].lower() == name.lower()]
    if not matches:
        choices = f" Choose from {', '.join(row[key] for row in rows)}." if rows else ""
        raise Refused(f"{missing} {name}.{choices}", 404)
    return next((row for row in matches if row[key] == name), matches[0])


def follow(
    api: Connection, request: Json, ask: Ask, on_step: OnStep | None = None, patience: float = inf
) -> Json:
    """Answer the request's questions, and return it when it is done.

    A self-test is also returned once the scheduler has had its job for `patience` seconds.
    """
    route, reported, deadline = f"requests/{request['id']}/", list[Json](), inf
    for now in polling.answers(partial(api.get, route)):
        for step in now["steps"]:
            if step["outcome"] == "running":
                deadline = min(deadline, time.monotonic() + patience)
            if on_step and step not in reported:
                reported.append(step)
                on_step(step)
        if now["finished"] or time.monotonic() > deadline:
            break
        if now["question"]:
            _answer(api, route, now["question"], ask)
    if now["error"]:
        raise PortalError(now["error"])
    return now


def outcome(self_test: Json) -> Json:
    steps = self_test["steps"]
    return {"passed": all(step["outcome"] != "failed" for step in steps), "steps": steps}


def _answer(api: Connection, route: str, question: Json, ask: Ask) -> None:
    heading = "".join(f"{it}\n" for it in (question["title"], question["instructions"]) if it)
    try:
        answers = [
            ask(("" if number else heading) + prompt["text"], prompt["echo"])
            for number, prompt in enumerate(question["prompts"])
        ]
    except BaseException:
        with suppress(PortalError):
            api.post(f"{route}give-up/")
        raise
    api.post(f"{route}answer/", {"key": question["key"], "answers": answers})
