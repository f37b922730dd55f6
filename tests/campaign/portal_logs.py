"""Tracebacks in the portal's logs, and exits of its processes. A fault must explain each."""

import json
import re
from dataclasses import dataclass
from datetime import datetime

AFTERMATH = 60  # seconds after a fault in which a process may still find its connection broken

_DATABASE_LOST = (
    r"^(The database cannot be used|(django\.db\.utils|psycopg[\w.]*)\."
    r"(OperationalError|InterfaceError|InternalError|AdminShutdown|IdleInTransaction\w+))"
    r"(?!.*deadlock)"
)
_BROKER_LOST = (
    r"^(The broker at REDIS_URL|redis\.exceptions\.ConnectionError"
    r"|(kombu\.exceptions\.Operational|celery\.beat\.Scheduling)Error.*(Connection|connecting))"
)
EXPLAINS = {
    "restart-postgresql": _DATABASE_LOST,
    "fill-portal-disk": f"{_DATABASE_LOST}|No space left on device",
    "freeze-worker": _DATABASE_LOST,  # PostgreSQL ends the transaction that it has left open
    "restart-redis": _BROKER_LOST,
    "kill-worker-process": "^The worker process exited with code -9",
}
_CHILD_EXIT = re.compile(r"The \w+ process exited|Worker \(pid|WORKER TIMEOUT")
_RAISED = re.compile(r"^[\w.]+(?::.*)?$", re.MULTILINE)


@dataclass
class Incident:
    process: str
    kind: str  # traceback or exit
    at: float
    cause: str
    text: str

    def explanation(self, faults):
        """`faults` has the name, the start and the end of each that was injected."""
        for name, start, end in faults:
            is_its_kind = name in EXPLAINS and re.search(EXPLAINS[name], self.cause)
            if is_its_kind and start <= self.at <= end + AFTERMATH:
                return name
        return None


def incidents(processes):
    for name, process in processes.items():
        for at, code, last_line in process.exits:
            cause = last_line.removeprefix("Error: ")
            yield Incident(name, "exit", at, cause, f"Exit code {code}, after: {last_line}")
        yield from _logged(name, process.log.read_text(errors="replace"))


def violations(processes, faults):
    """One for each cause."""
    unexplained = [it for it in incidents(processes) if not it.explanation(faults)]
    for it in {(it.kind, it.cause): it for it in unexplained}.values():
        count = sum((one.kind, one.cause) == (it.kind, it.cause) for one in unexplained)
        yield f"No fault explains this {it.kind} of {it.process} ({count} in all): {it.text}"


def _logged(name, log):
    for line in log.splitlines():
        try:
            record = json.loads(line)
            at, message = datetime.fromisoformat(record["time"]).timestamp(), record["message"]
        except (ValueError, TypeError, KeyError):
            if "Traceback (most recent call last)" in line:
                yield Incident(name, "traceback", 0, "", "It is outside the log's records.")
            continue
        if "Traceback (most recent call last)" in (text := record.get("traceback", message)):
            last = text.rpartition("Traceback (most recent call last):")[2]
            cause = next(iter(_RAISED.findall(last)), "")
            yield Incident(name, "traceback", at, cause, f"{record['time']} {message[:200]}{last}")
        elif _CHILD_EXIT.match(message):
            yield Incident(name, "exit", at, message, f"{record['time']} {message}")
