"""People who keep pages open, and people who submit and cancel."""

import heapq
import random
import threading
import time
from typing import Any, NamedTuple

import httpx

# For each kind of page: what it asks for again and again, and how many seconds apart
PAGES = (
    {"/": 3},
    {
        "/experiments/{experiment}/": 3,
        "/api/v1/overlay/?experiment={experiment}&group=true": 3,
        "/api/v1/experiments/{experiment}/analysis/": 10,
    },
    {"/runs/{run}/": 2, "/api/v1/runs/{run}/charts/": 3, "/runs/{run}/logs/{log}/?from=0": 1.5},
)
ACTION_PAUSE = 1.5
_CLIENT: dict[str, Any] = {"timeout": 120, "trust_env": False, "verify": False}  # plain HTTP

User = dict[str, Any]  # from `live.centre`


class Answer(NamedTuple):
    at: float
    seconds: float
    is_unchanged: bool


def browse(site: str, user: User, page: dict[str, float], stop: threading.Event) -> list[Answer]:
    answers, tags = [], dict[str, str]()
    due = sorted((time.time() + random.uniform(0, every), path) for path, every in page.items())
    with httpx.Client(base_url=site, cookies=user["cookies"], **_CLIENT) as browser:
        while not stop.wait(max(due[0][0] - time.time(), 0)):
            path, began = due[0][1], time.time()
            headers = {} if path.startswith("/api/") else {"HX-Request": "true"}
            headers |= {"If-None-Match": tags[path]} if path in tags else {}
            answer = browser.get(path.format(**user), headers=headers)
            if answer.status_code != 304 and "ETag" in answer.raise_for_status().headers:
                tags[path] = answer.headers["ETag"]
            answers.append(Answer(began, time.time() - began, answer.status_code == 304))
            heapq.heapreplace(due, (max(began + page[path], time.time()), path))
    return answers


def act(site: str, users: list[User], stop: threading.Event) -> dict[tuple[str, str], float]:
    """Each user submits or cancels once. Returns when, by scheduler's command and login."""
    asked = {}
    with httpx.Client(base_url=f"{site}/api/v1/", **_CLIENT) as client:
        for number, user in enumerate(users):
            if stop.wait(random.uniform(0.5, 1.5) * ACTION_PAUSE):
                break
            headers = {"Authorization": f"Bearer {user['token']}"}
            document = {"name": "new", "cluster": user["cluster"], "command": "train"}
            asked["qdel" if number % 2 else "qsub", user["login"]] = time.time()
            if number % 2:
                client.post(f"runs/{user['run']}/cancel/", headers=headers).raise_for_status()
            else:
                client.post("experiments/", json=document, headers=headers).raise_for_status()
    return asked
