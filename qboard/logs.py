"""A run's logs as lines, read by offset."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from qboard import polling
from qboard.connection import Connection
from qboard.errors import Invalid
from qboard.json_type import Json

CUT = "[The log passed its size cap. Its end follows.]"
_KINDS = ("job_log", "launch_log", "log")


@dataclass(frozen=True)
class Line:
    text: str
    kind: str  # `log` for a rank's, `launch_log` or `job_log`
    rank: int | None
    host: str
    attempt: int | None  # None for a job's


class _LogReader:
    def __init__(self, get: Callable[..., Json], route: str) -> None:
        self.get, self.route = get, route
        self.offset, self.unfinished, self.is_done = 0, "", False

    def read(self, log: Json, *, last: bool) -> Iterator[str]:
        if self.is_done or not (last or self.offset < log["size"]):
            return
        while True:
            piece = self.get(self.route, offset=self.offset)
            moved, self.offset = piece["next_offset"] > self.offset, piece["next_offset"]
            *lines, rest = (self.unfinished + piece["text"]).split("\n")
            self.unfinished = _after_last_carriage_return(rest) + "\r" * rest.endswith("\r")
            yield from map(_after_last_carriage_return, lines)
            if not moved or self.offset >= piece["size"]:
                break
        if last:
            self.is_done = True
            if self.unfinished:
                yield _after_last_carriage_return(self.unfinished)
            if piece["tail"]:
                yield CUT
                yield from map(
                    _after_last_carriage_return, piece["tail"].removesuffix("\n").split("\n")
                )


def lines(
    api: Connection, run: Json, rank: int | None, attempt: int | None, *, follow: bool
) -> Iterator[Line]:
    def get(route: str, **query: Any) -> Json:
        ask = partial(api.get, route, **query)
        return next(polling.answers(ask)) if follow else ask()

    def poll() -> tuple[Json, list[Json]]:
        """The state is asked first, so that the last lines are not missed."""
        return api.get(route), list(api.rows(f"{route}logs/"))

    route, readers = f"runs/{run['id']}/", dict[int, _LogReader]()
    first = attempt or _latest(run)
    for now, logs in polling.answers(poll) if follow else [(run, list(api.rows(f"{route}logs/")))]:
        latest = _latest(now)
        is_over = not follow or now["finished"] or (attempt is not None and attempt < latest)
        wanted = [it for it in now["attempts"] if first <= it["number"] <= (attempt or latest)]
        if is_over and attempt and not wanted:
            raise Invalid(f"Run {run['id']} has no attempt {attempt}; it has had {latest}.")
        logs = _of_attempts(logs, wanted)
        for log in logs:
            if rank is None or (log["kind"], log["rank"]) == ("log", rank):
                reader = readers.setdefault(log["id"], _LogReader(get, f"{route}logs/{log['id']}/"))
                last = is_over or log["finished"] or (log["attempt"] or latest) < latest
                for text in reader.read(log, last=last):
                    yield Line(text, log["kind"], log["rank"], log["host"], log["attempt"])
        if is_over:
            ranks = [
                log["rank"] for log in logs if log["kind"] == "log" and log["rank"] is not None
            ]
            if ranks and not readers:
                raise Invalid(f"Run {run['id']} has no rank {rank}; its last is {max(ranks)}.")
            return


def _latest(run: Json) -> int:
    return max((it["number"] for it in run["attempts"]), default=0)


def _of_attempts(logs: list[Json], attempts: list[Json]) -> list[Json]:
    """Their logs and their jobs', in the order in which they began."""
    numbers = {it["number"] for it in attempts}
    by_job = {it["job"]: it["number"] for it in reversed(attempts)}

    def number(log: Json) -> int:
        return int(log["attempt"] or by_job.get(log["job"], 0))

    chosen = [log for log in logs if number(log) in numbers]
    return sorted(chosen, key=lambda it: (number(it), _KINDS.index(it["kind"]), it["rank"] or 0))


def _after_last_carriage_return(line: str) -> str:
    """A progress bar redraws its line after each carriage return. Keep the last version."""
    return line.rstrip("\r").rpartition("\r")[2]
